"""Files in object stores and on the Hub, through fsspec, and concurrent requests to them."""

import errno
import re
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import chain
from multiprocessing.pool import ThreadPool  # whose threads do not hold up a Ctrl-C
from typing import Any

import fsspec

from evenlex.errors import UserError
from evenlex.storage import hub
from evenlex.storage.faults import attempt, http_status
from evenlex.storage.urls import File, is_local, join, redact, service

MOST_FOLDERS_LISTED_APART = 16  # beyond this, one listing of everything takes fewer requests
REQUESTS_AT_ONCE = 32
S3_CONNECTIONS = 1000  # at most; one is opened only for a waiting request. botocore allows ten.

_VERSION_KEYS = (
    *("ETag", "generation", "etag", "blob_id", "xet_hash"),
    *("mtime", "created", "Last-Modified"),
)


_thread = threading.local()


def _locate(url: str) -> tuple[Any, str]:
    options = {}
    if service(url) == "s3":
        options["config_kwargs"] = {"max_pool_connections": S3_CONNECTIONS}
        for name in ("s3", "s3a"):  # fsspec would let ours replace the user's
            options["config_kwargs"] |= fsspec.config.conf.get(name, {}).get("config_kwargs") or {}
    try:
        # With the listings cache, other processes' writes would go unseen.
        return fsspec.url_to_fs(url, use_listings_cache=False, **options)
    except ImportError as error:
        extra = service(url)
        fix = error if extra in (None, "hf") else f"Run: pip install 'evenlex[{extra}]'"
        raise UserError(f"{redact(url)} needs a package that is not installed. {fix}") from None


def settings() -> dict[str, Any]:
    """fsspec's configuration, to which a program may have added credentials or endpoints."""
    return dict(fsspec.config.conf)


def adopt_settings(given: dict[str, Any]) -> None:
    fsspec.config.conf.update(given)


def is_shared(url: str) -> bool:
    """Whether another process finds the same files there, as it would not in `memory://`."""
    return is_local(url) or service(url) is not None


def read(url: str) -> bytes:
    filesystem, path = _locate(url)
    options = {"max_concurrency": 1} if service(url) == "s3" else {}  # else it asks the size first
    return bytes(filesystem.cat_file(path, **options))


def write(url: str, data: bytes | memoryview, exclusive: bool) -> None:
    filesystem, path = _locate(url)
    try:
        filesystem.pipe_file(path, bytes(data), mode="create" if exclusive else "overwrite")
    except OSError as error:
        if exclusive and http_status(error) == 412:  # s3fs knows only AWS's wording of it
            raise FileExistsError(url) from None
        if exclusive and http_status(error) == 409:  # S3 asks for a retry
            raise ConnectionError("another write is under way") from None
        if not (exclusive and (http_status(error) == 501 or error.errno == errno.ENOSYS)):
            raise
        with suppress(FileNotFoundError):  # the store has no conditional writes
            if describe(url):
                raise FileExistsError(url) from None
        write(url, data, exclusive=False)


def describe(url: str) -> File | None:
    filesystem, path = _locate(url)
    info = filesystem.info(path)  # `exists` would answer "no" to any failure
    return _file(url, info) if info["type"] == "file" else None


def _file(url: str, info: dict[str, Any]) -> File:
    version = next((info[key] for key in _VERSION_KEYS if info.get(key)), "")
    if isinstance(version, datetime):  # some stores list as a number what they describe as a date
        version = version.timestamp()
    return File(url, int(info["size"] or 0), str(version).strip('"'))


def find(url: str, wanted: Callable[[str, bool], bool] | None) -> list[File]:
    filesystem, path = _locate(url)
    prefix = path.rstrip("/") + "/"

    def below(infos: Any, kind: str) -> dict[str, dict[str, Any]]:
        """Entries by relative name. Consoles mark a folder with an object that ends in a slash."""
        named = ((info["name"], info) for info in infos if info["type"] == kind)
        return {
            name.removeprefix(prefix): info
            for name, info in named
            if name.startswith(prefix) and (kind != "file" or not name.endswith("/"))
        }

    def at_any_depth(folder: str) -> list[dict[str, Any]]:
        if service(url) != "s3":
            return list(filesystem.find(prefix + folder, detail=True).values())
        # Given as a path, a folder that does not exist would take two more requests.
        bucket, _, key = join(prefix + folder, "").partition("/")
        return list(filesystem.find(bucket, prefix=key, detail=True).values())

    entries, folders = [], [""]
    if wanted:
        entries = filesystem.ls(path, detail=True)
        folders = [name for name in below(entries, "directory") if name and wanted(name, True)]
    if len(folders) > MOST_FOLDERS_LISTED_APART:
        folders = [""]
    is_concurrent = filesystem.async_impl  # the other clients keep state for each thread
    listings = (
        map_files(url, at_any_depth, folders) if is_concurrent else map(at_any_depth, folders)
    )
    files = below(chain(entries, *listings), "file")
    names = [name for name in files if not wanted or wanted(name, False)]
    return [_file(join(url, name), files[name]) for name in names]


def remove(url: str) -> None:
    filesystem, path = _locate(url)
    filesystem.rm_file(path)


def remove_in_bulk(urls: list[str]) -> None:
    """Delete files in few requests. Skips names that `rm` would read as patterns."""
    filesystem, _ = _locate(urls[0])
    if plain := [url for url in urls if not re.search(r"[*?\[]", url)]:
        filesystem.rm(plain)


class RemoteFile(fsspec.spec.AbstractBufferedFile):  # type: ignore[misc]
    """A file to read that fetches exactly the bytes asked for, and retries each fetch."""

    def __init__(self, file: File) -> None:
        super().__init__(None, file.url, cache_type="none", size=file.size)

    def _fetch_range(self, start: int, end: int) -> bytes:
        stop = min(end, self.size)
        return attempt(self.path, "read", lambda: self._fetch(start, stop), known=True)

    def _fetch(self, start: int, stop: int) -> bytes:
        if hub.is_pinned(self.path):
            return hub.fetch(self.path, start, stop, settings().get("hf", {}))
        filesystem, path = _locate(self.path)
        # The Hub's client opens a file for this, which would list its folder and read ahead.
        options = {"size": self.size, "cache_type": "none"} if service(self.path) == "hf" else {}
        return bytes(filesystem.cat_file(path, start=start, end=stop, **options))


def map_files[T, R](
    url: str, function: Callable[[T], R], items: Sequence[T], most: int = REQUESTS_AT_ONCE
) -> list[R]:
    """`function` of each item, on up to `most` threads if `url` is in a remote store.

    A call from within `function` starts no further threads.
    """
    if len(items) < 2 or is_local(url) or hasattr(_thread, "is_in_pool"):
        return list(map(function, items))
    with ThreadPool(min(len(items), most), setattr, (_thread, "is_in_pool", True)) as pool:
        return list(pool.imap(function, items))
