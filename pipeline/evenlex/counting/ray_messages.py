"""Ray's failures as their cause and their fix, without its tracebacks."""

import re

from evenlex import storage

MOST_CAUSES = 4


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
