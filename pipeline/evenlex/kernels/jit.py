"""The decorators that compile kernels, and the disk cache that spares later runs the wait.

Both turn reference counting off, so compiled code can neither allocate nor return an array.
"""

import functools
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
from numba.core import caching, compiler, serialize
from numba.core.runtime import rtsys

from evenlex import progress
from evenlex.cache import cache_folder, read_entry, sources_digest, write_entry
from evenlex.digests import digest

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    compiled._cache = _Cache(function)
    return cast(F, compiled)


def helper[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that only other compiled functions call. Python must never call it."""
    return cast(F, numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))


@functools.cache
def _sources_digest() -> str:
    """Numba watches only a function's own file, but kernels inline helpers from other files."""
    settings = f"{numba.__version__} {numba.config.BOUNDSCHECK} {sys.implementation.cache_tag}"
    return sources_digest(settings, Path(__file__).parent.rglob("*.py"))


@functools.cache
def _announce_compilation() -> None:
    progress.note("Compiling kernels, as this is their first use here. Later runs skip this.")


@functools.cache
def _announce_unsaved(reason: str | None) -> None:
    progress.note(
        f"Cannot keep compiled kernels in {cache_folder('')}: {reason}. The next run compiles "
        "them again, unless you mend that or set EVENLEX_CACHE to another folder."
    )


class _Cache(caching.NullCache):  # type: ignore[misc]
    """A file for each function, signature and processor.

    Numba's own cache has no checksums, and numbers its files in an index. Two machines that write
    at once can take the same number, and one then loads code for the other's processor.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = f"{function.__module__}.{function.__qualname__}"

    def _path(self, signature: Any, codegen: Any) -> Path:
        variant = digest([repr(signature), codegen.magic_tuple()])
        return cache_folder(f"kernels-{_sources_digest()}") / f"{self._name}-{variant}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        if entry := read_entry(self._path(signature, context.codegen())):
            saved_signature, reduced = pickle.loads(entry)
            if saved_signature == signature:  # two types may have one repr
                # Loading needs this, but not all that Numba imports in order to compile.
                rtsys.initialize(context)
                return compiler.CompileResult._rebuild(context, *reduced)
        _announce_compilation()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        assert not compiled.library.has_dynamic_globals, "the code holds this process's addresses"
        entry = serialize.dumps((signature, compiled._reduce()))
        if error := write_entry(self._path(signature, compiled.codegen), entry):
            _announce_unsaved(error.strerror)
