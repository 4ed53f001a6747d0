"""Running a task in another process than the driver's, on Ray or on this machine."""

from typing import Any

from evenlex import progress, storage
from evenlex.counting.machine import configure_libraries
from evenlex.counting.pieces import DamagedPiece
from evenlex.errors import UserError


def outcome_of(task: Any, advance: progress.Advance) -> Any:
    """On the worker. An expected error is returned, so that no traceback is wrapped around it."""
    configure_libraries(threads=1)
    storage.be_patient()  # the driver has reached the stores, so silence means an outage
    try:
        return task.run(advance)
    except (UserError, DamagedPiece) as error:
        return error


def result_of(outcome: Any) -> Any:
    """On the driver. Raises an error that came back."""
    if isinstance(outcome, Exception):
        raise outcome
    return outcome
