"""Running a task in another process than the driver's, on Ray or on this machine.

An outcome travels as pickled bytes, so that the driver's copy owns its memory. Ray would hand over
arrays as views of its object store, which other jobs overwrite once the connection has closed.
"""

import pickle
from typing import Any

from evenlex import progress, storage
from evenlex.counts.store import DamagedPiece
from evenlex.errors import UserError
from evenlex.runtime.machine import configure_libraries


def outcome_of(task: Any, advance: progress.Advance) -> bytes:
    """On the worker. An expected error is returned, so that no traceback is wrapped around it."""
    configure_libraries(threads=1)
    storage.be_patient()  # the driver has reached the stores, so silence means an outage
    try:
        return pickle.dumps((task.run(advance), None), pickle.HIGHEST_PROTOCOL)
    except (UserError, DamagedPiece) as error:
        return failure(error)
    except MemoryError:
        return failure(MemoryError())


def failure(error: Exception) -> bytes:
    """The outcome of a task that raised this error."""
    return pickle.dumps((None, error))


def result_of(outcome: bytes) -> Any:
    """On the driver: what the task returned, which may be anything. Raises what it raised."""
    result, error = pickle.loads(outcome)
    if error is not None:
        raise error
    return result
