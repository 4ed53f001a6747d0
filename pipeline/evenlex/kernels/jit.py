"""The decorators that compile kernels, and the disk cache that spares later runs the wait.

Both turn reference counting off, so compiled code can neither allocate nor return an array.
"""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching
from numba.core.runtime import rtsys

from evenlex import progress
from evenlex.cache import cache_folder, sources_digest

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: F) -> F:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    compiled._cache = _Cache(function)
    return cast(F, compiled)


def helper(function: F) -> F:
    """Compile a function that only other compiled functions call. Python must never call it."""
    return cast(F, numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))


@functools.cache
def _sources_digest() -> str:
    """Numba watches only a function's own file, but kernels inline helpers from other files."""
    settings = f"{numba.__version__} {numba.config.BOUNDSCHECK}"
    return sources_digest(settings, Path(__file__).parent.rglob("*.py"))


@functools.cache
def _announce_compilation() -> None:
    progress.note("Compiling kernels, as this is their first use here. Later runs skip this.")


class _Locator(caching.UserProvidedCacheLocator):  # type: ignore[misc]
    """Finds compiled code by the sources' content, wherever the package is installed."""

    def get_cache_path(self) -> str:
        return str(cache_folder(f"kernels-{_sources_digest()}"))

    def get_source_stamp(self) -> str:
        return _sources_digest()

    @classmethod
    def from_function(cls, function: Callable[..., Any], file: str) -> "_Locator":
        return cls(function, file)


class _Store(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_Locator,)


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _Store

    def load_overload(self, signature: Any, context: Any) -> Any:
        # The base class first imports all that Numba can compile, which loading does not need.
        rtsys.initialize(context)
        loaded = self._load_overload(signature, context)
        if loaded is None:
            _announce_compilation()
        return loaded
