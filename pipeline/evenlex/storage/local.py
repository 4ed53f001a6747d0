"""Files on the local disk.

fsspec's local file system will not do: its writes are not atomic, its listings do not follow links
to folders, it reads some names as patterns, and it gives no change time in nanoseconds.
"""

import os
import stat
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from evenlex.errors import UserError
from evenlex.storage.urls import File


def read(path: str) -> bytes:
    return Path(path).read_bytes()


def open_file(path: str) -> BinaryIO:
    if stat.S_ISFIFO(os.stat(path).st_mode):
        raise UserError(f"{path} is a pipe, which cannot be read twice. Write it to a file first.")
    return open(path, "rb")


def write(path: str, data: bytes | memoryview, exclusive: bool) -> None:
    target = Path(path)
    with suppress(FileExistsError):  # a file in the folder's place: the write will say so
        target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{os.urandom(8).hex()}.tmp")
    try:
        draft.write_bytes(data)
        if exclusive:
            _claim(draft, target)
        else:
            draft.replace(target)
    finally:
        with suppress(OSError):
            draft.unlink()


def _claim(draft: Path, target: Path) -> None:
    try:
        os.link(draft, target)
    except OSError:  # it exists, or this disk has no hard links (exFAT, mounted buckets)
        if target.exists():
            raise FileExistsError(target) from None
        draft.replace(target)


def try_writing(folder: str) -> None:
    """Write a temporary file in the folder or, if that does not exist, in its nearest parent."""
    nearest = next(path for path in (Path(folder), *Path(folder).parents) if path.exists())
    with tempfile.TemporaryFile(dir=nearest, prefix=".", buffering=0) as file:
        file.write(b"evenlex")


def describe(path: str) -> File | None:
    status = os.stat(path)
    return None if stat.S_ISDIR(status.st_mode) else _file(path, status)


def _file(path: str, status: os.stat_result) -> File:
    # Archives and image layers set the modification time. Nobody can set the change time.
    return File(path, status.st_size, f"{status.st_mtime_ns}-{status.st_ctime_ns}")


def find(folder: str, wanted: Callable[[str, bool], bool] | None) -> list[File]:
    wanted = wanted or (lambda *_: True)
    return list(_walk(folder, "", wanted, ())) if os.path.isdir(folder) else []


def _walk(
    folder: str, prefix: str, wanted: Callable[[str, bool], bool], above: tuple[str, ...]
) -> Iterator[File]:
    real = os.path.realpath(folder)
    if real in above:  # a link back up the tree
        return
    try:
        entries = list(os.scandir(folder))
    except FileNotFoundError:  # removed since its parent was listed
        return
    for entry in entries:
        is_folder = entry.is_dir()
        if not wanted(prefix + entry.name, is_folder):
            continue
        if is_folder:
            yield from _walk(entry.path, f"{prefix}{entry.name}/", wanted, (*above, real))
            continue
        try:
            yield _file(entry.path, entry.stat())
        except FileNotFoundError:
            if entry.is_symlink():  # dangling: data is missing, and reading it will say so
                yield _file(entry.path, entry.stat(follow_symlinks=False))


def remove(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        for name in os.listdir(path):
            with suppress(FileNotFoundError):
                remove(os.path.join(path, name))
        with suppress(OSError):  # another process has just written there
            os.rmdir(path)
    else:
        os.unlink(path)
