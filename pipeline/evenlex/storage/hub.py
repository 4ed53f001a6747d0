"""Byte ranges of files on the Hugging Face Hub, fetched within its limit on requests.

The Hub counts an account's requests in fixed windows, and each answer says how many are left. All
workers thus see one count, and pause together shortly before it runs out.
"""

import time
from typing import Any

from evenlex import progress

RESERVE = 0.05  # of a window's requests: for those under way, and the account's other uses

_resume_at = 0.0


def fetch(parts: tuple[str, ...], start: int, stop: int, options: dict[str, Any]) -> bytes:
    """`parts` are a kind of repository, its name, a commit and a path. `options` are fsspec's.

    `HfFileSystem` would ask the API about the repository again on each thread, copy its listings
    there, and hide the answer's headers.
    """
    from huggingface_hub import constants, get_session, hf_hub_url, hf_raise_for_status, utils

    kind, repository, commit, path = parts
    url = hf_hub_url(
        repository, path[1:], repo_type=kind, revision=commit, endpoint=options.get("endpoint")
    )
    headers = utils.build_hf_headers(token=options.get("token"))  # type: ignore[attr-defined]
    headers["range"] = f"bytes={start}-{stop - 1}"
    while True:
        time.sleep(max(0, _resume_at - time.monotonic()))
        answer = get_session().get(url, headers=headers, timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT)
        # A large file's answer comes from another host, after a redirect that has the count.
        is_paused = _pause_if_spent([*answer.history, answer][0].headers)
        if not (is_paused and answer.status_code == 429):
            hf_raise_for_status(answer)
            return answer.content if answer.status_code == 206 else answer.content[start:stop]


def _pause_if_spent(headers: Any) -> bool:
    from huggingface_hub import utils

    global _resume_at
    count = utils.parse_ratelimit_headers(headers)  # type: ignore[attr-defined]
    if count is None or count.remaining > RESERVE * (count.limit or 0):
        return False
    if _resume_at < time.monotonic():
        progress.note(f"Waiting {count.reset_in_seconds} s for the Hub's limit on requests.")
    _resume_at = time.monotonic() + count.reset_in_seconds + 1  # which is given in whole seconds
    return True
