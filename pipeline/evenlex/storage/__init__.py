"""Reads, writes, lists and deletes files, on the local disk or at any fsspec URL.

Temporary faults of a store are retried, and every other failure is a `UserError`. Names are always
taken literally, never as patterns.
"""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import compress
from typing import Any, BinaryIO, cast

from evenlex.errors import UserError
from evenlex.storage import local, remote
from evenlex.storage.faults import Exists, Missing, Unreachable, attempt, be_patient
from evenlex.storage.hub import is_pinned, pin
from evenlex.storage.remote import adopt_settings, is_shared, map_files, settings
from evenlex.storage.urls import File, absolute, is_local, join, redact


def _call[T](
    url: str, verb: str, on_disk: Callable[..., T], in_store: Callable[..., T], *more: Any
) -> T:
    """Call the function that suits the URL, with retries. `verb` names the action in errors."""
    return attempt(
        url, verb, lambda: (on_disk if is_local(url) else in_store)(absolute(url), *more)
    )


def read_bytes(url: str) -> bytes:
    """The content of a file. Raises `Missing`, which is a `FileNotFoundError` too."""
    return _call(url, "read", local.read, remote.read)


def read_if_there(url: str) -> bytes | None:
    with suppress(Missing):
        return read_bytes(url)
    return None


def write_bytes(url: str, data: bytes | memoryview, exclusive: bool = False) -> None:
    """Make a file, and its folders. Readers see all of it or none.

    An exclusive write raises `Exists`, a `FileExistsError`, if other content is there. The same
    content is no conflict, since a retry finds it if the first answer was lost. Where a store has
    no conditional writes, two exclusive writes at the same moment may both succeed.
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
    with suppress(Missing):
        return _call(url, "read", local.describe, remote.describe)
    return None


def exists(url: str) -> bool:
    """Whether there is a file at `url`. A folder is not one."""
    return describe(url) is not None


def existing(folder: str, names: Sequence[str]) -> list[str]:
    """Those of these names that are files in the folder."""
    found = map_files(folder, exists, [join(folder, name) for name in names])
    return list(compress(names, found))


def list_files(url: str, wanted: Callable[[str, bool], bool] | None = None) -> list[File]:
    """The files below a folder, at any depth, sorted. A folder that does not exist has none.

    `wanted(relative_name, is_folder)` says which files to return and which folders to enter.
    """
    with suppress(Missing):
        return sorted(_call(url, "list", local.find, remote.find, wanted))
    return []


def remove(url: str) -> None:
    """Delete a file, or a folder and all below it, if it is there."""
    if not is_local(url) and (below := list_files(url)):
        remove_files(url, [file.url.removeprefix(join(url, "")) for file in below])
    elif is_local(url) or exists(url):
        _remove_one(url)


def remove_files(folder: str, names: Iterable[str]) -> None:
    """Delete some of a folder's files, if they are there. A store takes many in one request."""
    urls = sorted(join(folder, name) for name in names)
    if len(urls) > 1 and not is_local(folder):
        # Some stores have no bulk delete, and s3fs drops the errors of one. Whatever is left is
        # deleted singly, which either works or gives the reason.
        try:
            attempt(folder, "remove", lambda: remote.remove_in_bulk(urls))
        except Unreachable:
            raise
        except UserError:
            pass
        urls = sorted({file.url for file in list_files(folder)}.intersection(urls))
    map_files(folder, _remove_one, urls)


def _remove_one(url: str) -> None:
    with suppress(Missing):
        _call(url, "remove", local.remove, remote.remove)


def check_writable(folder: str) -> None:
    """Refuse a folder in which files cannot be listed, written, read and deleted."""
    if is_local(folder):
        attempt(folder, "write", lambda: local.try_writing(absolute(folder)))
        return
    trial = join(folder, f".{os.urandom(8).hex()}.tmp")
    list_files(trial)
    _remove_one(trial)  # first, so that a store that forbids it is left with no file
    write_bytes(trial, b"evenlex", exclusive=True)
    try:
        read_bytes(trial)
    finally:
        _remove_one(trial)
    if read_if_there(trial) is not None:
        raise UserError(
            f"{redact(trial)} is still there after it was deleted. A run must remove its partial "
            "files, so choose a folder in which deletes take effect."
        )


def open_file(file: str | File) -> BinaryIO:
    """A seekable file to read. Each read of a remote one is a request for just those bytes."""
    url = file if isinstance(file, str) else file.url
    if is_local(url):
        return attempt(url, "read", lambda: local.open_file(absolute(url)))
    found = attempt(url, "read", lambda: remote.describe(url)) if isinstance(file, str) else file
    if found is None:
        raise UserError(f"Cannot read {redact(url)}: it is a folder. Name a file.")
    return cast(BinaryIO, remote.RemoteFile(found))
