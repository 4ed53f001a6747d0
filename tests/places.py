"""Files at a path or URL, handled without evenlex. Names are never taken for patterns."""

from pathlib import Path

import fsspec


def _store(url):
    return fsspec.filesystem(url.partition("://")[0], use_listings_cache=False)


def write_file(url, data):
    if "://" in (url := str(url)):
        _store(url).pipe_file(url, data)
    else:
        Path(url).parent.mkdir(parents=True, exist_ok=True)
        Path(url).write_bytes(data)


def read_file(url):
    return _store(url).cat_file(url) if "://" in (url := str(url)) else Path(url).read_bytes()


def files_under(folder):
    """The sorted paths of its files at any depth, relative to it."""
    if "://" in (folder := str(folder)):
        inside = folder.partition("://")[2]
        return sorted(path.partition(f"{inside}/")[2] for path in _store(folder).find(folder))
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return sorted(path.relative_to(folder).as_posix() for path in paths)
