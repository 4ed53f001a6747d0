"""Where compiled kernels and automata are kept between runs. Anything there can be deleted."""

import atexit
import functools
import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path


@functools.cache
def cache_folder(name: str) -> Path:
    """A writable folder under the user's cache, or one for this process if that is read-only."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = Path(os.environ.get("EVENLEX_CACHE") or Path(home, "evenlex"), name)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        folder = Path(tempfile.mkdtemp(prefix="evenlex-"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def sources_digest(salt: str, files: Iterable[Path]) -> str:
    """Names what is derived from these source files, so that it is derived anew if one changes."""
    digest = hashlib.sha256(salt.encode())
    for file in sorted(files):
        digest.update(file.read_bytes())
    return digest.hexdigest()[:16]
