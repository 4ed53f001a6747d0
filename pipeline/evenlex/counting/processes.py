"""A process that runs tasks for one of the local engine's threads, with a GIL of its own.

The standard library's pools would import the user's main script again, and outlive a killed driver.
This one talks in pickles over its standard streams, and ends when they close.
"""

import os
import pickle
import subprocess
import sys
import time
from contextlib import suppress
from typing import IO, Any

from evenlex import progress, storage
from evenlex.counting.outcomes import outcome_of, result_of
from evenlex.errors import UserError
from evenlex.interpreter import own_process

SECONDS_BETWEEN_REPORTS = 0.2


def _send(pipe: IO[bytes] | None, message: object) -> None:
    assert pipe
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


class WorkerProcess:
    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            start_new_session=True,  # Ctrl-C is the driver's to handle
        )
        self._settings = storage.settings()

    def run(self, task: Any, advance: progress.Advance) -> Any:
        assert self._process.stdout
        try:
            _send(self._process.stdin, (self._settings, task))
            outcome = None
            while outcome is None:
                done, outcome = pickle.load(self._process.stdout)
                advance(done)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            raise UserError(
                f"A worker process ended with status {self._process.wait()}, most likely for lack "
                "of memory. Lower `workers`. The same command resumes the run."
            ) from None
        return result_of(outcome)

    def close(self) -> None:
        """Nothing needs to finish: all writes are atomic."""
        self._process.kill()
        with suppress(BrokenPipeError), self._process:
            pass


def _answer(task: Any, answers: IO[bytes]) -> None:
    """Send `(bytes done, None)` now and then, and last `(bytes done, outcome)`."""
    unreported, due = 0, time.monotonic() + SECONDS_BETWEEN_REPORTS

    def advance(done: int) -> None:
        nonlocal unreported, due
        unreported += done
        if time.monotonic() > due:
            _send(answers, (unreported, None))
            unreported, due = 0, time.monotonic() + SECONDS_BETWEEN_REPORTS

    outcome = outcome_of(task, advance)
    _send(answers, (unreported, outcome))


@own_process()
def _serve() -> None:
    answers = open(os.dup(sys.stdout.fileno()), "wb")  # noqa: SIM115
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a library may print
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError), progress.using("silent"):
        while True:
            settings, task = pickle.load(sys.stdin.buffer)
            storage.adopt_settings(settings)
            _answer(task, answers)
    os._exit(0)  # the driver is gone, so there is nobody to flush to


if __name__ == "__main__":
    _serve()
