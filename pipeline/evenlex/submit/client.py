"""Ray's job client, with retries for the faults of a network or a proxy."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ray.job_submission import JobSubmissionClient

from evenlex import progress

PATIENCE_SECONDS = 300
FIRST_PATIENCE_SECONDS = 10  # until the server has answered, the address may be wrong
SILENCE_SECONDS = 120  # a connection that is silent for this long may be dead
TEMPORARY_STATUSES = (429, 502, 503, 504)


class Unavailable(OSError):
    """A request kept failing, and the job server is known to have been there."""


def pauses(longest: float) -> Iterator[float]:
    """Seconds to wait between tries, doubling."""
    pause = 0.5
    while True:
        yield pause
        pause = min(2 * pause, longest)


class Client(JobSubmissionClient):  # type: ignore[misc]
    _has_answered = False

    def _do_request(self, method: str, endpoint: str, **options: Any) -> Any:
        """Send any request of Ray's, with retries. A repeated one may have taken effect before."""
        timeout = None if options.get("data") else SILENCE_SECONDS  # an upload takes its time
        patience = PATIENCE_SECONDS if self._has_answered else FIRST_PATIENCE_SECONDS
        deadline, waits, has_said = time.monotonic() + patience, pauses(10), False
        while True:
            try:
                response = super()._do_request(method, endpoint, timeout=timeout, **options)
                if not _is_temporary(response):
                    self._has_answered = True
                    return response
                fault = f"{response.status_code} {response.reason}"
            except OSError as error:
                fault = str(error)
            if time.monotonic() >= deadline:
                raise (Unavailable if self._has_answered else OSError)(fault)
            if self._has_answered and not has_said:
                progress.note(f"The job server is unavailable. Trying again for {patience} s.")
                has_said = True
            time.sleep(next(waits))

    def stream_log(self, job: str) -> Iterator[str]:
        """The log from its start, until the job ends or the WebSocket fails for any reason."""
        pieces = self.tail_job_logs(job)
        with asyncio.Runner() as runner, suppress(Exception):
            while True:
                yield runner.run(asyncio.wait_for(anext(pieces), SILENCE_SECONDS))


def _is_temporary(response: Any) -> bool:
    is_starting = response.status_code == 500 and "No available agent" in response.text
    return is_starting or response.status_code in TEMPORARY_STATUSES
