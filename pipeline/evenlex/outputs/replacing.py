"""Replace files in a folder so that a failure loses none, and refuse to replace others' files."""

import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

from evenlex import progress, storage
from evenlex.digests import checksum
from evenlex.errors import UserError, listing
from evenlex.model.companions import (
    MODEL_CONFIG,
    imposed_class,
    is_loaded_with_tokenizer,
    other_tokenizer_files,
)
from evenlex.text.pretrained import TOKENIZER, TRANSFORMERS_CONFIG

# Folders that hold copies of files, named by checksum, while `replace_files` runs or was killed.
OLD, NEW = ".old", ".new"

Contents = Mapping[str, bytes | None]  # by name; None stands for no file


def read_files(folder: str, names: Collection[str]) -> dict[str, bytes | None]:
    urls = [storage.join(folder, name) for name in names]
    return dict(zip(names, storage.map_files(folder, storage.read_if_there, urls), strict=True))


def conflicts(folder: str, files: Contents) -> list[str]:
    """The files whose content `replace_files` would lose."""
    return [
        name for name, old in read_files(folder, files).items() if old not in (None, files[name])
    ]


def replace_files(folder: str, files: Contents) -> None:
    """Write and remove files, in this order. After a failure the old ones are put back.

    Nothing is touched until the old files have been copied to `OLD` and, on a disk, the new ones
    written to `NEW`. There only renames follow, which need no space.
    """
    present = read_files(folder, files)
    new = _changes(present, files)
    old = {name: present[name] for name in new}
    was_stopped = bool(storage.list_files(storage.join(folder, OLD)))
    is_touched = False
    try:
        _copy(old, storage.join(folder, OLD))
        if storage.is_local(folder):
            _copy(new, storage.join(folder, NEW))
        is_touched = True
        _put(folder, new, NEW)
    except BaseException:
        with suppress(UserError):  # then the copies stay
            storage.remove(storage.join(folder, NEW))
            if is_touched:
                _put_back(folder, old)
            if not was_stopped:
                storage.remove(storage.join(folder, OLD))
        raise
    remove_copies(folder)


def remove_copies(folder: str) -> None:
    for copies in (NEW, OLD):
        storage.remove(storage.join(folder, copies))


def _changes(present: Contents, wanted: Contents) -> Contents:
    """The files that differ, and tokenizer.json if one that loads with it does: see `_put`."""
    names = {name for name, data in wanted.items() if data != present[name]}
    if any(map(is_loaded_with_tokenizer, names)):
        names.add(TOKENIZER)
    return {name: data for name, data in wanted.items() if name in names}


def _put_back(folder: str, old: Contents) -> None:
    """Restore the old files in reverse order, but with tokenizer.json last."""
    files = dict(reversed(list(old.items())))
    if TOKENIZER in files:
        files[TOKENIZER] = files.pop(TOKENIZER)
    _put(folder, _changes(read_files(folder, files), files), OLD)


def _copy(files: Contents, folder: str) -> None:
    for data in files.values():
        if data is not None:
            storage.write_bytes(storage.join(folder, checksum(data)), data)


def _put(folder: str, files: Contents, copies: str) -> None:
    """Put the files in place. tokenizer.json goes first, so old and new never load together."""
    if TOKENIZER in files and any(map(is_loaded_with_tokenizer, files)):
        storage.remove(storage.join(folder, TOKENIZER))
    for name, data in files.items():
        url = storage.join(folder, name)
        if data is None:
            storage.remove(url)
        elif not _renamed(storage.join(folder, copies, checksum(data)), url):
            storage.write_bytes(url, data)


def _renamed(copy: str, url: str) -> bool:
    if storage.is_local(url):
        with suppress(OSError):  # a write may still work, or else will name the cause
            os.replace(storage.absolute(copy), storage.absolute(url))
            return True
    return False


def refuse_files(folder: str, names: Sequence[str]) -> None:
    if names:
        raise UserError(
            f"{storage.redact(folder)} holds {listing(names)}, which would be lost or be loaded "
            "with the new files. Choose another folder, or pass --overwrite to give that up."
        )


def sole_tokenizer(folder: str, files: Mapping[str, bytes]) -> dict[str, bytes | None]:
    """`files` with tokenizer.json last, and None for all else that transformers would load."""
    absent = dict.fromkeys([*other_tokenizer_files(folder), TRANSFORMERS_CONFIG])
    others = {name: data for name, data in files.items() if name != TOKENIZER}
    return {**absent, **others, TOKENIZER: files.get(TOKENIZER)}


def check_model_config(folder: str, overwrite: bool) -> None:
    """Refuse a folder whose config.json overrides the text rules, or with `overwrite` warn."""
    if name := imposed_class(folder):
        problem = (
            f"Because of the {MODEL_CONFIG} in {storage.redact(folder)}, AutoTokenizer applies the "
            f"text rules of {name} to any {TOKENIZER} there."
        )
        if not overwrite:
            raise UserError(f"{problem} Choose another folder, or pass --overwrite to accept that.")
        progress.warn(f"{problem} To keep this one's, load it with PreTrainedTokenizerFast.")


def is_report(page: bytes) -> bool:
    """Whether evenlex wrote this page."""
    return b'<p class="brand">evenlex report</p>' in page
