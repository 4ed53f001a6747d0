"""Retries temporary faults of a store, and turns other failures into messages for the user."""

import errno
import os
import random
import textwrap
import time
from collections.abc import Callable, Iterator

from evenlex import progress
from evenlex.errors import UserError
from evenlex.storage.urls import is_local, protocol, redact, service, without_password

PATIENCE_SECONDS = 300.0
FIRST_PATIENCE_SECONDS = 5.0  # a store that never answered is more often misnamed than down

_TEMPORARY_STATUSES = {408, 429, 500, 502, 503, 504}
# By name, since the clients are optional.
_BROKEN_CONNECTIONS = {
    *("ConnectionError", "TimeoutError"),  # Python, botocore, requests
    *("HTTPClientError", "IncompleteReadError", "ResponseParserError"),  # botocore
    *("ClientConnectionError", "ClientPayloadError"),  # aiohttp
    *("ServiceRequestError", "ServiceResponseError"),  # Azure
    *("TransportError", "Timeout", "ChunkedEncodingError"),  # httpx, google-auth, requests
}
_NO_CREDENTIALS = {
    *("PermissionError", "NoCredentialsError", "PartialCredentialsError", "ProfileNotFound"),
    *("DefaultCredentialsError", "RefreshError", "ClientAuthenticationError"),
}
_CREDENTIALS = {
    "s3": "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE",
    "gcs": "GOOGLE_APPLICATION_CREDENTIALS",
    "azure": "AZURE_STORAGE_ACCOUNT_NAME and AZURE_STORAGE_ACCOUNT_KEY",
    "hf": "HF_TOKEN; a gated data set also needs its terms accepted",
}
_S3_ACTIONS = {
    "list": "s3:ListBucket",
    "read": "s3:GetObject and s3:ListBucket",  # without which S3 refuses to say "not found"
    "write": "s3:PutObject",
    "remove": "s3:DeleteObject",
}

_answered: set[str] = set()  # protocols whose store has answered this process
_patient = False


class Missing(UserError, FileNotFoundError):
    """There is no such file."""


class Exists(UserError, FileExistsError):
    """An exclusive write found other content in its place."""


class Unreachable(UserError):
    """The store kept failing for longer than we wait."""


def be_patient() -> None:
    """Retry in full even a store that has never answered. For workers: the driver reached it."""
    global _patient
    _patient = True


def attempt[T](url: str, verb: str, action: Callable[[], T], *, known: bool = False) -> T:
    """Run a repeatable `action` on `url`. `known` says that the store is known to exist."""
    start, pause, store = time.monotonic(), 0.25, protocol(url)
    while True:
        try:
            result = action()
        except UserError:
            raise
        except Exception as error:
            if is_local(url) and not isinstance(error, OSError):
                raise
            if http_status(error) or isinstance(error, FileNotFoundError):
                _answered.add(store)
            if is_local(url) or not _is_temporary(error):
                raise _explained(url, verb, error) from None
            waited = time.monotonic() - start
            if waited >= _patience(known or _patient or store in _answered):
                raise Unreachable(
                    f"Cannot {verb} {redact(url)}: the store is unreachable, after trying for "
                    f"{waited:.0f} s ({_reason(error, url)}). Check its address and the network, "
                    "then run the same command again."
                ) from None
            if pause == 1.0:
                progress.note(f"Waiting for {redact(url)}: {_reason(error, url)}")
            time.sleep(pause * random.SystemRandom().uniform(0.5, 1.0))
            pause = min(2 * pause, 8.0)
        else:
            _answered.add(store)
            return result


def http_status(error: BaseException) -> int | None:
    """The HTTP status of an error or of its causes. Each client keeps it in another place."""
    for cause in _causes(error):
        response = getattr(cause, "response", None)
        if isinstance(response, dict):  # botocore
            status = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
        elif hasattr(response, "status_code"):  # the Hub, Azure
            status = response.status_code  # type: ignore[union-attr]
        else:  # aiohttp, gcsfs
            status = getattr(cause, "status", None) or getattr(cause, "code", None)
        if isinstance(status, int) and status >= 400:
            return status
    return None


def _patience(known: bool) -> float:
    try:
        seconds = float(os.environ.get("EVENLEX_STORE_PATIENCE") or PATIENCE_SECONDS)
    except ValueError:
        raise UserError("Set EVENLEX_STORE_PATIENCE to a number of seconds, such as 300.") from None
    return seconds if known else min(seconds, FIRST_PATIENCE_SECONDS)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__


def _kinds(error: BaseException) -> set[str]:
    return {kind.__name__ for cause in _causes(error) for kind in type(cause).__mro__}


def _is_temporary(error: Exception) -> bool:
    status = http_status(error)
    return status in _TEMPORARY_STATUSES if status else bool(_kinds(error) & _BROKEN_CONNECTIONS)


def _reason(error: Exception, url: str) -> str:
    text = getattr(error, "strerror", None) or str(error).strip() or type(error).__name__
    return textwrap.shorten(without_password(text, url), 200, placeholder=" ...").rstrip(". ")


def _explained(url: str, verb: str, error: Exception) -> UserError:
    problem = f"Cannot {verb} {redact(url)}"
    if isinstance(error, NotADirectoryError) and verb == "write":
        return Missing(f"{problem}: a file stands where a folder is needed. Check the path.")
    if isinstance(error, FileNotFoundError | NotADirectoryError):
        reason = "it does not exist" if is_local(url) else f"not found ({_reason(error, url)})"
        return Missing(f"{problem}: {reason}. Check the path.")
    if type(error).__name__ in ("RepositoryNotFoundError", "RevisionNotFoundError"):
        return Missing(
            f"{problem}: not found on the Hub. Check the name and revision; "
            "if it is private, set HF_TOKEN."
        )
    problem = f"{problem}: {_reason(error, url)}."
    if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT) or http_status(error) == 507:
        return UserError(f"{problem} Free some space, then run the same command again.")
    if is_local(url):
        return UserError(f"{problem} Check the path and its permissions.")
    forbidden = http_status(error) in (401, 403) or str(error).startswith("Forbidden")  # gcsfs
    if forbidden or _kinds(error) & _NO_CREDENTIALS:
        hint = f" ({_CREDENTIALS[store]})" if (store := service(url)) else ""
        if store == "s3" and verb in _S3_ACTIONS:
            hint += f", and that they allow {_S3_ACTIONS[verb]}"
        return UserError(f"{problem} Check the credentials in the environment{hint}.")
    return UserError(f"{problem} Check the URL and the store's settings in the environment.")
