"""Writing a run's files so that neither a kill nor a second run leaves a mix that looks finished.

A writer first creates a claim, which only one can. Runs with the same id write the same bytes,
so they may share a claim, and that is also how a run resumes after a kill.
"""

from contextlib import suppress
from typing import Any

from pydantic_core import to_json

from evenlex import storage
from evenlex.digests import checksum
from evenlex.errors import UserError
from evenlex.outputs.finished import (
    MANIFEST,
    MERGES,
    METRICS,
    REPORT,
    Run,
    open_run,
    read_manifest,
)
from evenlex.text.pretrained import TOKENIZER

CLAIM = ".writing"
OPTIONAL_FILES = (MERGES, METRICS, REPORT)


def _taken(url: str, reason: str) -> UserError:
    return UserError(
        f"{storage.redact(url)} {reason}. Choose another output, or replace it with --overwrite."
    )


def _claimant(url: str) -> str | None:
    with suppress(FileNotFoundError):
        return storage.read_bytes(storage.join(url, CLAIM)).decode(errors="replace")
    return None


def _same_finished_run(url: str, run_id: str) -> Run | None:
    if (manifest := read_manifest(url)) is None:
        return None
    if manifest["id"] != run_id:
        raise _taken(url, "holds a finished run with other settings or data")
    return open_run(url)


def check_output(url: str, run_id: str) -> Run | None:
    """Refuse an output that holds something else. Returns this very run if it is finished."""
    # Read in the order of writing, so that a run at work is never taken for a stranger's files.
    has_tokenizer, claimant = storage.exists(storage.join(url, TOKENIZER)), _claimant(url)
    if run := _same_finished_run(url, run_id):
        if claimant == run_id:  # it was killed just after writing the manifest
            storage.remove(storage.join(url, CLAIM))
        return run
    if claimant not in (None, run_id):
        raise _taken(url, "is being written by a different run, or was when that run was stopped")
    if has_tokenizer and claimant is None:
        raise _taken(url, f"holds a {TOKENIZER} that is not part of a finished run")
    return None


def publish(url: str, files: dict[str, bytes], manifest: dict[str, Any], overwrite: bool) -> Run:
    run_id, claim = manifest["id"], storage.join(url, CLAIM)
    try:
        storage.write_bytes(claim, run_id.encode(), exclusive=not overwrite)
    except (FileExistsError, FileNotFoundError):
        raise _taken(url, "is being written by a different run") from None
    if overwrite:
        for name in (MANIFEST, *(name for name in OPTIONAL_FILES if name not in files)):
            storage.remove(storage.join(url, name))
    if not storage.exists(storage.join(url, MANIFEST)):  # else another run has just finished
        for name, data in files.items():
            storage.write_bytes(storage.join(url, name), data)
        checksums = {name: checksum(data) for name, data in sorted(files.items())}
        text = to_json({**manifest, "checksums": checksums}, indent=1)
        with suppress(FileExistsError):
            storage.write_bytes(storage.join(url, MANIFEST), text, exclusive=True)
    if _claimant(url) == run_id:
        storage.remove(claim)
    run = _same_finished_run(url, run_id)
    if run is None:
        raise _taken(url, "has been taken over by a different run")
    return run
