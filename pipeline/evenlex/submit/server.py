"""The Ray Jobs API. A job's record holds its command and its packages, and never a credential."""

import logging
import os
import shlex
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from evenlex import progress, storage
from evenlex.counting.ray_engine import PACKAGE, check_reachable
from evenlex.errors import UserError
from evenlex.submit.probe import UNMET

POLL_SECONDS = 0.5
BUNDLE = "bundle.zip"


class State(NamedTuple):
    name: str  # pending, running, succeeded, failed or stopped
    exit_code: int | None
    reason: str

    @property
    def ended(self) -> bool:
        return self.name not in ("pending", "running")

    @property
    def exit_status(self) -> int:
        """What a command that waited for the job exits with."""
        return 0 if self.name == "succeeded" else 2 if self.exit_code == 2 else 1

    def __str__(self) -> str:
        if self.name != "failed":
            return self.name
        return (
            f"failed: exit status {self.exit_code}" if self.exit_code else f"failed: {self.reason}"
        )


class JobServer:
    def __init__(self, address: str) -> None:
        address = address if "://" in address else f"http://{address}"
        self.name = storage.redact(address)
        if not address.startswith(("http://", "https://")):
            raise UserError(f"{self.name} is not a job server. Give --address http://HEAD:8265.")
        check_reachable(address)
        from ray.job_submission import JobSubmissionClient

        logging.getLogger("ray.dashboard.modules.dashboard_sdk").setLevel(logging.WARNING)
        logging.getLogger("ray._private.runtime_env.packaging").setLevel(logging.WARNING)
        os.environ["RAY_API_SERVER_ADDRESS"] = address  # Ray prefers the environment to an argument
        with self._explained():
            self._client = JobSubmissionClient(address)

    @contextmanager
    def _explained(self, job: str | None = None) -> Iterator[None]:
        from ray.exceptions import AuthenticationError

        try:
            yield
        except AuthenticationError:
            raise UserError(
                f"The Ray cluster at {self.name} refused access. "
                "Set RAY_AUTH_TOKEN to its token, and RAY_AUTH_MODE=token."
            ) from None
        except (OSError, RuntimeError, KeyError) as error:
            if job and "status code 404" in str(error):
                raise UserError(f"{self.name} has no job {job}. Check the id.") from None
            raise UserError(
                f"The request to {self.name} failed: {storage.redact(str(error)).rstrip('.')}. "
                "Check that this is a running cluster's job server, usually on port 8265."
            ) from None

    def submit(self, bundle: bytes, requirements: Sequence[str], overwrite: bool) -> str:
        environment: dict[str, Any] = {"py_modules": [PACKAGE], "excludes": ["__pycache__"]}
        if not self._has(requirements, environment):
            progress.note(
                "The cluster lacks some of evenlex's dependencies, and will install them."
            )
            environment["pip"] = {"packages": list(requirements), "pip_check": False}
        command = ["evenlex", "train", BUNDLE, "--bundle", *["--overwrite"] * overwrite]
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, BUNDLE).write_bytes(bundle)
            return self._start("evenlex", command, environment | {"working_dir": folder})

    def _has(self, requirements: Sequence[str], environment: dict[str, Any]) -> bool:
        """Asked by a job of its own: given `pip`, Ray copies the environment on every node."""
        probe = self._start("evenlex-probe", ["evenlex.submit.probe", *requirements], environment)
        log = "".join(self.follow(probe))
        state = self.state(probe)
        with self._explained():
            self._client.delete_job(probe)
        if state.exit_status and state.exit_code != UNMET:
            raise UserError(
                f"A trial job on {self.name} {state}. The cluster needs Python 3.11 or later, "
                f"and Ray 2.61 or later. Its log:\n{log}"
            )
        return not state.exit_status

    def _start(
        self, kind: str, module_and_arguments: list[str], environment: dict[str, Any]
    ) -> str:
        job = f"{kind}-{os.urandom(5).hex()}"
        command = shlex.join(["python", "-u", "-m", *module_and_arguments])
        with self._explained():
            self._client.submit_job(entrypoint=command, submission_id=job, runtime_env=environment)
        return job

    def state(self, job: str) -> State:
        with self._explained(job):
            info = self._client.get_job_info(job)
        return State(info.status.value.lower(), info.driver_exit_code, info.message or "")

    def logs(self, job: str) -> str:
        with self._explained(job):
            return str(self._client.get_job_logs(job))

    def follow(self, job: str) -> Iterator[str]:
        """The log as it grows, until the job has ended."""
        seen = 0
        while True:
            ended, log = self.state(job).ended, self.logs(job)
            yield log[seen:]
            seen = len(log)
            if ended:
                return
            time.sleep(POLL_SECONDS)

    def stop(self, job: str) -> State:
        """Returns once the job has ended, so that it can be submitted again."""
        with self._explained(job):
            self._client.stop_job(job)
        while not (state := self.state(job)).ended:
            time.sleep(POLL_SECONDS)
        return state
