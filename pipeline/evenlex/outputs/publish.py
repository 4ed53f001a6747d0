"""Writing a run's files so that no failure, kill or second run loses a run or mixes two.

A writer first creates a claim, which only one can. Runs with the same id write the same bytes,
so they may share a claim, and that is also how a run resumes after a kill. The manifest is
written last, and until then the old one and its files open.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from pydantic_core import to_json

from evenlex import __version__, storage
from evenlex.digests import checksum
from evenlex.errors import UserError
from evenlex.model.companions import other_tokenizer_files
from evenlex.outputs import MANIFEST, METRICS, REPORT, Run, open_run, read_manifest
from evenlex.outputs.replacing import (
    OLD,
    check_model_config,
    conflicts,
    read_files,
    refuse_files,
    remove_copies,
    replace_files,
    sole_tokenizer,
)
from evenlex.text.pretrained import MERGES, TOKENIZER, TRANSFORMERS_CONFIG, VOCABULARY

CLAIM = ".writing"  # the run's id, and then the optional files that runs may have left
OPTIONAL_FILES = (MERGES, VOCABULARY, METRICS, REPORT)


def taken(folder: str, reason: str) -> UserError:
    return UserError(
        f"{storage.redact(folder)} {reason}. Choose another output, or replace it with --overwrite."
    )


def _read_claim(url: str) -> tuple[str | None, list[str]]:
    claim = storage.read_if_there(storage.join(url, CLAIM))
    if claim is None:
        return None, []
    claimant, *names = claim.decode(errors="replace").split("\n")
    return claimant, names


def _same_finished_run(url: str, run_id: str) -> Run | None:
    if (manifest := read_manifest(url)) is None:
        return None
    if manifest["id"] != run_id:
        maker = manifest.get("versions", {}).get("evenlex", __version__)
        if maker != __version__:
            raise taken(
                url, f"holds a run of another version of evenlex ({maker}, not {__version__})"
            )
        raise taken(url, "holds a finished run with other settings or data")
    return open_run(url)


def check_permissions(url: str, overwrite: bool) -> None:
    """Refuse an output that cannot be written, unless it holds a run that will not be replaced."""
    if overwrite or not storage.exists(storage.join(url, MANIFEST)):
        storage.check_writable(url)


def check_output(url: str, run_id: str, optional: Sequence[str]) -> Run | None:
    """Refuse an output that holds something else. Returns this very run if it is finished.

    `optional` are those of the optional files that the run will write.
    """
    # Read in the order of writing, so that a run at work is never taken for a stranger's files.
    names = [TOKENIZER, TRANSFORMERS_CONFIG, *optional]
    present = storage.existing(url, names)
    claimant, _ = _read_claim(url)
    run = _same_finished_run(url, run_id)
    is_in_place = run is not None and read_files(url, run.files) == run.files
    if not is_in_place and (run or claimant not in (None, run_id)):
        raise taken(url, "is being written by a different run, or was when that run was stopped")
    refuse_files(url, ([] if run or claimant else present) + other_tokenizer_files(url))
    if run is None:
        check_model_config(url, overwrite=False)
    elif claimant == run_id:  # it was killed just after writing the manifest
        with suppress(UserError):  # a finished run needs only to be read
            remove_copies(url)
            storage.remove_files(url, [CLAIM])
    return run


def publish(url: str, files: dict[str, bytes], manifest: dict[str, Any], overwrite: bool) -> Run:
    """Write the files and then their manifest, and return the run as it is read back."""
    run_id = manifest["id"]
    checksums = {name: checksum(data) for name, data in sorted(files.items())}
    text = to_json({**manifest, "checksums": checksums}, indent=1)
    (_replace if overwrite else _create)(url, run_id, files, text)
    if _read_claim(url)[0] == run_id:
        storage.remove_files(url, [CLAIM])
    if (run := _same_finished_run(url, run_id)) is None:
        raise taken(url, "has been taken over by a different run")
    return run


def _claim(url: str, run_id: str, names: Sequence[str], exclusive: bool) -> None:
    lines = [run_id, *(name for name in OPTIONAL_FILES if name in names)]
    storage.write_bytes(storage.join(url, CLAIM), "\n".join(lines).encode(), exclusive)


def _create(url: str, run_id: str, files: dict[str, bytes], manifest: bytes) -> None:
    try:
        _claim(url, run_id, list(files), exclusive=True)
    except FileExistsError, FileNotFoundError:
        raise taken(url, "is being written by a different run") from None
    if storage.exists(storage.join(url, MANIFEST)):  # another run has just finished
        return
    contents = sole_tokenizer(url, files)
    refuse_files(url, conflicts(url, contents))  # they have come since `check_output`
    for name, data in contents.items():
        if data is not None:
            storage.write_bytes(storage.join(url, name), data)
    with suppress(FileExistsError):
        storage.write_bytes(storage.join(url, MANIFEST), manifest, exclusive=True)


def _replace(url: str, run_id: str, files: dict[str, bytes], manifest: bytes) -> None:
    """Write over what is there. An optional file is removed only if an earlier run wrote it."""
    claimant, earlier = _read_claim(url)
    with suppress(UserError):  # a manifest that cannot be read lists nothing
        earlier += list((read_manifest(url) or {}).get("checksums", ()))
    check_model_config(url, overwrite=True)
    _claim(url, run_id, [*files, *earlier], exclusive=False)
    stale = dict.fromkeys(name for name in OPTIONAL_FILES if name in earlier)
    try:
        replace_files(url, {**stale, **sole_tokenizer(url, files), MANIFEST: manifest})
    except UserError:
        with suppress(UserError):
            if claimant is None and not storage.list_files(storage.join(url, OLD)):
                storage.remove(storage.join(url, CLAIM))  # all is as it was
        raise
