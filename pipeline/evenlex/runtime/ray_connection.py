"""Connecting to Ray, or starting it, and afterwards undoing what that changed in this process."""

import faulthandler
import logging
import os
import random
import re
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from evenlex import storage
from evenlex.errors import UserError
from evenlex.process import restoring_variable

LOOPBACK_ONLY = "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"  # if 0, on Linux too
UV_RUN = "RAY_ENABLE_UV_RUN_RUNTIME_ENV"  # unless 0, `uv run` makes Ray upload the current folder
# Ray reads these variables into constants when imported, which the caller may have done already.
CONSTANTS = {LOOPBACK_ONLY: "ENABLE_RAY_CLUSTER", UV_RUN: UV_RUN}
# A task on a node that falls silent fails only once a ping to its worker does, by default after
# seven minutes, long after Ray has declared the node dead. Workers allow one ping a minute.
PINGS = {
    "RAY_grpc_client_keepalive_time_ms": "60000",
    "RAY_grpc_client_keepalive_timeout_ms": "30000",
}


MOST_CAUSES = 4


@contextmanager
def connection(options: dict[str, Any]) -> Iterator[Any]:
    """The `ray` module, after `ray.init(**options)`. Variables that the user has set prevail."""
    private = {LOOPBACK_ONLY: "0", "RAY_USAGE_STATS_ENABLED": "0"}
    variables = {UV_RUN: "0", **(private if options["address"] == "local" else PINGS)}
    with ExitStack() as undo:
        undo.callback(setattr, sys, "excepthook", sys.excepthook)
        import ray
        from ray._private import ray_constants

        _restore_later(undo)
        for name, value in variables.items():
            undo.enter_context(restoring_variable(name))
            os.environ.setdefault(name, value)
            if name in CONSTANTS and os.environ[name] == "0":
                constant = CONSTANTS[name]
                undo.callback(setattr, ray_constants, constant, getattr(ray_constants, constant))
                setattr(ray_constants, constant, False)
        undo.callback(_restoring_random()(ray.shutdown))
        _init(ray, options)
        yield ray


@contextmanager
def _restoring_random() -> Iterator[None]:
    """Ray draws ports and folders from the generator that callers seed."""
    state = random.getstate()
    try:
        yield
    finally:
        random.setstate(state)


@_restoring_random()
def _init(ray: Any, options: dict[str, Any]) -> None:
    address = options["address"]
    try:
        ray.init(logging_level=logging.ERROR, log_to_driver=False, **options)
    except ray.exceptions.AuthenticationError:
        raise UserError(refused_access(address)) from None
    except ray.exceptions.RuntimeEnvSetupError as error:
        raise UserError(setup_failure(str(error))) from None
    except (ConnectionError, RuntimeError) as error:
        action = "start Ray" if address == "local" else f"join the Ray cluster at {address}"
        cause = " ".join(str(error).split()).rstrip(".")
        if cause.startswith("Version mismatch"):
            cause += ". Use the cluster's versions here, or run there with `evenlex submit`"
        raise UserError(storage.redact(f"Cannot {action}: {cause}.")) from None


def _restore_later(undo: ExitStack) -> None:
    """All that `ray.init` sets and `ray.shutdown` leaves."""
    import resource

    undo.enter_context(restoring_variable("PYTHONBREAKPOINT"))
    open_files = resource.RLIMIT_NOFILE
    undo.callback(resource.setrlimit, open_files, resource.getrlimit(open_files))
    if not faulthandler.is_enabled():
        undo.callback(faulthandler.disable)
    on_termination = signal.getsignal(signal.SIGTERM)
    if on_termination is not None and threading.current_thread() is threading.main_thread():
        undo.callback(signal.signal, signal.SIGTERM, on_termination)
    logger = logging.getLogger("ray")
    undo.callback(logger.setLevel, logger.level)
    for handler in logger.handlers:
        undo.callback(handler.setFormatter, handler.formatter)


def refused_access(cluster: str) -> str:
    """A client without a token is refused before it connects, so either fix may be the one."""
    return (
        f"The Ray cluster at {storage.redact(cluster)} refused access. If it has token "
        "authentication, set RAY_AUTH_TOKEN to its token and RAY_AUTH_MODE=token. If it has none, "
        "as was the default before Ray 2.61, set RAY_AUTH_MODE=disabled."
    )


def setup_failure(ray_text: str) -> str:
    """From the text of a `RuntimeEnvSetupError`, or of a job that failed with one."""
    lines = [line.strip() for line in ray_text.splitlines() if line.strip()]
    from_pip = [line.removeprefix("ERROR: ") for line in lines if line.startswith("ERROR: ")]
    raised = [line for line in lines if re.match(r"[\w.]+(Error|Exception): ", line)]
    if "SubprocessCalledProcessError" in ray_text:  # the command's output, which is last, says why
        raised = []
    causes = list(dict.fromkeys(from_pip))[:MOST_CAUSES] or raised[-1:] or lines[-1:]
    cause = storage.redact("; ".join(line.rstrip(".") for line in causes))
    fix = (
        "Let every node reach a package index, or install evenlex's dependencies in their image."
        if from_pip
        else "Check that every node has pip, free disk space and a route to the head. With "
        "evenlex's dependencies in the nodes' image, Ray has nothing to install."
    )
    return f"Ray could not set up the job's environment on a node: {cause}. {fix}"


def import_failure(ray_text: str) -> str | None:
    """From the text of a task's error, if its worker could not import a module."""
    causes = re.findall(r"^(?:ModuleNotFound|Import)Error: (.*?)\.?$", ray_text, re.MULTILINE)
    if not causes:
        return None
    return (
        f"A Ray worker cannot import what evenlex needs: {storage.redact(causes[-1])}. "
        "Give every node the packages that the driver has, as by running one image on all."
    )
