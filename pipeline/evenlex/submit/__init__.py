"""Submits, follows and stops Ray jobs. A job's record never holds a credential."""

import json
import logging
import os
import shlex
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from ray.exceptions import AuthenticationError

from evenlex import progress, storage
from evenlex.errors import UserError, listing
from evenlex.runtime.ray_connection import refused_access, setup_failure
from evenlex.runtime.ray_engine import PACKAGE, check_reachable
from evenlex.submit import probe
from evenlex.submit.bundle import supported_pythons
from evenlex.submit.client import Client, Unavailable, pauses

BUNDLE = "bundle.zip"
CHATTY_LOGGERS = (
    "ray.dashboard.modules.dashboard_sdk",
    "ray.dashboard.modules.job.sdk",
    "ray._private.runtime_env.packaging",
)


class State(NamedTuple):
    name: str  # pending, running, succeeded, failed or stopped
    exit_code: int | None
    reason: str

    @property
    def ended(self) -> bool:
        return self.name not in ("pending", "running")

    @property
    def failed_in_setup(self) -> bool:
        return self.reason.startswith("runtime_env setup failed")

    @property
    def exit_status(self) -> int:
        """What a command that waited for the job exits with."""
        if self.name == "succeeded":
            return 0
        return 2 if self.exit_code == 2 or self.failed_in_setup else 1

    def __str__(self) -> str:
        if self.name != "failed":
            return self.name
        if self.exit_code:
            return f"failed: exit status {self.exit_code}"
        return f"failed: {setup_failure(self.reason) if self.failed_in_setup else self.reason}"


class JobServer:
    def __init__(self, address: str) -> None:
        address = address if "://" in address else f"http://{address}"
        self.name = storage.redact(address)
        if not address.startswith(("http://", "https://")):
            raise UserError(f"{self.name} is not a job server. Give --address http://HEAD:8265.")
        check_reachable(address)
        for name in CHATTY_LOGGERS:
            logging.getLogger(name).setLevel(logging.WARNING)
        os.environ["RAY_API_SERVER_ADDRESS"] = address  # Ray prefers the environment to an argument
        with self._explained():
            self._client = Client(address)

    @contextmanager
    def _explained(self, job: str | None = None) -> Iterator[None]:
        try:
            yield
        except AuthenticationError:
            raise UserError(refused_access(self.name)) from None
        except Unavailable as error:
            fix = f"evenlex logs {job} --follow --address {self.name}"
            raise UserError(
                f"The job server at {self.name} stopped answering: {storage.redact(str(error))}. "
                + (f"The job may be going on. To see: {fix}" if job else "Submit again later.")
            ) from None
        except (OSError, RuntimeError, KeyError) as error:
            if job and "status code 404" in str(error):
                raise UserError(f"{self.name} has no job {job}. Check the id.") from None
            raise UserError(
                f"The request to {self.name} failed: {storage.redact(str(error)).rstrip('.')}. "
                "Check that this is a running cluster's job server, usually on port 8265."
            ) from None

    def submit(self, bundle: bytes, requirements: Sequence[str], command: Sequence[str]) -> str:
        """Start `evenlex` with these arguments and then the bundle, and return the job's id."""
        environment: dict[str, Any] = {"py_modules": [PACKAGE], "excludes": ["__pycache__"]}
        python, unmet = self._probe(requirements)
        if not supported_pythons().contains(python, prereleases=True):
            needed = " and ".join(sorted(map(str, supported_pythons()), reverse=True))
            raise UserError(
                f"The Ray cluster at {self.name} has Python {python}, and evenlex needs Python "
                f"{needed}. Start its nodes from an image such as rayproject/ray:2.61.0-py311."
            )
        if unmet:
            progress.note(f"The cluster lacks {listing(unmet)}. Ray will install them with pip.")
            environment["pip"] = {"packages": list(requirements), "pip_check": False}
        arguments = ["-m", "evenlex", *command, BUNDLE, "--bundle"]
        return self._start("evenlex", arguments, {BUNDLE: bundle}, environment)

    def _probe(self, requirements: Sequence[str]) -> tuple[str, list[str]]:
        """The head's Python version, and the requirements that it does not meet.

        A job of its own asks, because given `pip`, Ray copies the environment on every node.
        """
        files = {"probe.py": Path(probe.__file__).read_bytes()}
        job = self._start("evenlex-probe", ["probe.py", *requirements], files, {})
        state, log = self._wait(job), self.logs(job)
        with suppress(OSError, RuntimeError):  # its record does no harm
            self._client.delete_job(job)
        if state.exit_status or probe.PREFIX not in log:
            raise UserError(f"A trial job on {self.name} {state}\n{log}".rstrip())
        found = json.loads(log.rpartition(probe.PREFIX)[2].splitlines()[0])
        return found["python"], found["unmet"]

    def _start(
        self, kind: str, arguments: list[str], files: dict[str, bytes], environment: dict[str, Any]
    ) -> str:
        """Start a job that runs Python in a folder that holds `files`, and return its id."""
        job = f"{kind}-{os.urandom(5).hex()}"
        with tempfile.TemporaryDirectory() as folder, self._explained():
            for name, content in files.items():
                Path(folder, name).write_bytes(content)
            try:
                self._client.submit_job(
                    entrypoint=shlex.join(["python", "-u", *arguments]),
                    submission_id=job,
                    runtime_env=environment | {"working_dir": folder},
                )
            except RuntimeError as error:
                if f"{job} already exists" not in str(error):  # else only the answer was lost
                    raise
        return job

    def state(self, job: str) -> State:
        with self._explained(job):
            info = self._client.get_job_info(job)
        return State(info.status.value.lower(), info.driver_exit_code, info.message or "")

    def logs(self, job: str) -> str:
        with self._explained(job):
            return str(self._client.get_job_logs(job))

    def follow(self, job: str) -> Iterator[str]:
        """The log as it grows, until the job has ended.

        Ray has no request for part of a log. It is streamed, and fetched whole after each stream:
        once, unless a proxy drops WebSockets or lets none through.
        """
        shown, waits = 0, pauses(30)
        while True:
            streamed = 0
            for text in self._client.stream_log(job):
                yield text[shown - streamed :]
                streamed += len(text)
                shown = max(shown, streamed)
            ended, log = self.state(job).ended, self.logs(job)
            yield log[shown:]
            shown = max(shown, len(log))
            if ended:
                return
            time.sleep(next(waits))

    def stop(self, job: str) -> State:
        """Stop a job, and wait until it has ended, so that it can be submitted again."""
        with self._explained(job):
            self._client.stop_job(job)
        return self._wait(job)

    def _wait(self, job: str) -> State:
        waits = pauses(1)
        while not (state := self.state(job)).ended:
            time.sleep(next(waits))
        return state
