"""The one door to files, on the local disk or at any fsspec URL.

Passing faults of a store are retried, and every other failure is a `UserError`. Names are always
taken literally, never as patterns.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import BinaryIO, TypeVar, cast

from evenlex.errors import UserError
from evenlex.storage import local, remote
from evenlex.storage.faults import Exists, Missing, Unreachable, attempt, be_patient
from evenlex.storage.file import File
from evenlex.storage.remote import adopt_settings, is_pinned, is_shared, settings
from evenlex.storage.urls import absolute, is_local, join, redact

__all__ = [
    "Exists",
    "File",
    "Missing",
    "Unreachable",
    "absolute",
    "adopt_settings",
    "attempt",
    "be_patient",
    "describe",
    "exists",
    "is_local",
    "is_pinned",
    "is_shared",
    "join",
    "list_files",
    "map_files",
    "open_file",
    "pin",
    "read_bytes",
    "read_if_there",
    "redact",
    "remove",
    "settings",
    "write_bytes",
]

T = TypeVar("T")
R = TypeVar("R")

REQUESTS_AT_ONCE = 32


def read_bytes(url: str) -> bytes:
    """A whole file. Raises `Missing`, which is a `FileNotFoundError` too."""
    read = local.read if is_local(url) else remote.read
    return attempt(url, "read", lambda: read(absolute(url)))


def read_if_there(url: str) -> bytes | None:
    with suppress(Missing):
        return read_bytes(url)
    return None


def write_bytes(url: str, data: bytes | memoryview, exclusive: bool = False) -> None:
    """Make a file, and its folders. Readers see all of it or none.

    An exclusive write raises `Exists`, a `FileExistsError`, if other content is there. The same
    content is no conflict: it may be this very write, whose answer was lost.
    """
    write = local.write if is_local(url) else remote.write

    def write_once() -> None:
        try:
            write(absolute(url), data, exclusive)
        except FileExistsError:
            if read_bytes(url) != bytes(data):
                raise Exists(f"{redact(url)} already exists.") from None

    attempt(url, "write", write_once)


def describe(url: str) -> File | None:
    """The file at `url` as it is now; None if there is a folder, or nothing."""
    look = local.describe if is_local(url) else remote.describe
    with suppress(Missing):
        return attempt(url, "read", lambda: look(absolute(url)))
    return None


def exists(url: str) -> bool:
    """Whether there is a file at `url`. A folder is not one."""
    return describe(url) is not None


def list_files(url: str, wanted: Callable[[str, bool], bool] = lambda *_: True) -> list[File]:
    """The files below a folder, at any depth, sorted. A folder that does not exist has none.

    `wanted(relative_name, is_folder)` picks files, and spares the listing of needless folders.
    """
    find = local.find if is_local(url) else remote.find
    with suppress(Missing):
        return sorted(attempt(url, "list", lambda: find(absolute(url), wanted)))
    return []


def remove(url: str) -> None:
    """Delete a file, or a folder and all below it, if it is there."""
    delete = local.remove if is_local(url) else remote.remove
    with suppress(Missing):
        attempt(url, "remove", lambda: delete(absolute(url)))


def open_file(file: str | File) -> BinaryIO:
    """A seekable file to read. Each read of a remote one is a request for just those bytes."""
    url = file if isinstance(file, str) else file.url
    if is_local(url):
        return attempt(url, "read", lambda: local.open_file(absolute(url)))
    found = attempt(url, "read", lambda: remote.describe(url)) if isinstance(file, str) else file
    if found is None:
        raise UserError(f"Cannot read {redact(url)}: it is a folder. Name a file.")
    return cast(BinaryIO, remote.Ranges(found))


def pin(url: str) -> str:
    """A Hub URL with its branch replaced by that branch's present commit. Others are unchanged."""
    return attempt(url, "read", lambda: remote.pin(url)) if url.startswith("hf://") else url


def map_files(url: str, function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Map a function that opens files in the store of `url`. Requests to a remote one overlap."""
    if len(items) < 2 or is_local(url):
        return list(map(function, items))
    from multiprocessing.pool import ThreadPool  # whose threads do not hold up a Ctrl-C

    with ThreadPool(min(len(items), REQUESTS_AT_ONCE)) as pool:
        return list(pool.imap(function, items))
