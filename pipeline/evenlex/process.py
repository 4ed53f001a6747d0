"""Settings of a whole process. Lasting ones are for the command line and its workers alone."""

import gc
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

OBJECTS_BETWEEN_COLLECTIONS = 1_000_000
POLARS_ALLOCATOR = "_RJEM_MALLOC_CONF"

_is_own = False


@contextmanager
def few_collections() -> Iterator[None]:
    """Collect garbage rarely. Vocabularies are many objects, and this saves 8% of a run."""
    before = gc.get_threshold()
    if not 0 < before[0] < OBJECTS_BETWEEN_COLLECTIONS:  # off, or another call has seen to it
        yield
        return
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*before)


@contextmanager
def restoring_variable(name: str) -> Iterator[None]:
    """Afterwards the environment variable is as it was before."""
    before = os.environ.get(name)
    try:
        yield
    finally:
        if before is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = before


@contextmanager
def library_call() -> Iterator[None]:
    """For public functions: collect rarely, and undo the variable that importing polars sets."""
    with few_collections(), nullcontext() if _is_own else restoring_variable(POLARS_ALLOCATOR):
        yield


def reuse_freed_memory() -> None:
    """Stop glibc from returning each batch's memory to the system. That saves a tenth of a run.

    glibc keeps blocks as large as the largest that has been freed, up to 32 MB.
    """
    bytes(31 << 20)


def is_own_process() -> bool:
    """Whether this process runs evenlex alone, as against a program that calls it."""
    return _is_own


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """False for aiohttp's traceback on a lost connection, after which storage tries again."""
    is_reset = record.exc_info and isinstance(record.exc_info[1], ConnectionResetError)
    return not (is_reset and "ClientRequest.write_bytes" in record.getMessage())


def claim_process() -> None:
    """Declare that this process runs evenlex alone, and tune it."""
    global _is_own
    _is_own = True
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy's would spin on every core
    logging.getLogger("asyncio").addFilter(_is_worth_logging)


@contextmanager
def own_process() -> Iterator[None]:
    """For the command line: claim the process, and collect garbage rarely."""
    claim_process()
    with few_collections():
        try:
            yield
        finally:
            gc.freeze()  # or exit would search all objects once more


def tune_libraries(threads: int | None) -> None:
    """Limit polars' threads, and have it and Arrow return freed memory at once.

    That lowers the peak under a budget by a quarter. Call it before polars is imported.
    """
    import pyarrow as pa

    pa.set_memory_pool(pa.system_memory_pool())
    os.environ.setdefault(POLARS_ALLOCATOR, "dirty_decay_ms:0,muzzy_decay_ms:0")
    if threads:
        os.environ["POLARS_MAX_THREADS"] = str(threads)


def release_memory() -> None:
    """Return Arrow's freed memory to the system. For the system's pool, that is `malloc_trim`."""
    import pyarrow as pa

    for pool in (pa.default_memory_pool(), pa.system_memory_pool()):
        pool.release_unused()
