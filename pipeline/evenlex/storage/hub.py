"""Pins Hugging Face Hub URLs to commits, and fetches byte ranges within the Hub's rate limit.

The Hub counts an account's requests in fixed windows, and each answer says how many are left. All
workers thus see one count, and pause together shortly before it runs out.
"""

import re
import time
from typing import Any
from urllib.parse import unquote

import huggingface_hub as hf

from evenlex import progress
from evenlex.storage.faults import attempt

RESERVE = 0.05  # of a window's requests: for those under way, and the account's other uses

_URL = re.compile(r"hf://(?:(dataset|space|model)s/)?([^/@]+/[^/@]+)(?:@([^/]+))?(/.*)?")
_resume_at = 0.0


def pin(url: str) -> str:
    """A Hub URL with its branch replaced by that branch's present commit. Others are unchanged."""
    match = _URL.fullmatch(url)
    if not match or url.startswith("hf://buckets/") or is_pinned(url):
        return url
    kind, name, branch, path = match.groups()
    options: dict[str, Any] = {"repo_type": kind, "revision": branch and unquote(branch)}
    commit = attempt(url, "read", lambda: hf.HfApi().repo_info(name, **options).sha)
    return f"{url[: match.end(2)]}@{commit}{path or ''}"


def is_pinned(url: str) -> bool:
    match = _URL.fullmatch(url)
    return bool(match and re.fullmatch("[0-9a-f]{40}", match[3] or ""))


def fetch(pinned: str, start: int, stop: int, options: dict[str, Any]) -> bytes:
    """The bytes from `start` up to `stop` of the file at a pinned URL. `options` are fsspec's.

    `HfFileSystem` would ask the API about the repository again on each thread, copy its listings
    there, and hide the answer's headers.
    """
    kind, repository, commit, path = _URL.findall(pinned)[0]
    url = hf.hf_hub_url(
        repository,
        path[1:],
        repo_type=kind or None,
        revision=commit,
        endpoint=options.get("endpoint"),
    )
    headers = hf.utils.build_hf_headers(token=options.get("token"))  # type: ignore[attr-defined]
    headers["range"] = f"bytes={start}-{stop - 1}"
    timeout = hf.constants.HF_HUB_DOWNLOAD_TIMEOUT
    while True:
        time.sleep(max(0, _resume_at - time.monotonic()))
        answer = hf.get_session().get(url, headers=headers, timeout=timeout)
        # A large file's answer comes from another host, after a redirect that has the count.
        is_paused = _pause_if_spent([*answer.history, answer][0].headers)
        if not (is_paused and answer.status_code == 429):
            hf.hf_raise_for_status(answer)
            return answer.content if answer.status_code == 206 else answer.content[start:stop]


def _pause_if_spent(headers: Any) -> bool:
    global _resume_at
    count = hf.utils.parse_ratelimit_headers(headers)  # type: ignore[attr-defined]
    if count is None or count.remaining > RESERVE * (count.limit or 0):
        return False
    if _resume_at < time.monotonic():
        progress.note(f"Waiting {count.reset_in_seconds} s for the Hub's limit on requests.")
    _resume_at = time.monotonic() + count.reset_in_seconds + 1  # which is given in whole seconds
    return True
