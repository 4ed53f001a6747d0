"""The Python and the packages that a job needs on the cluster."""

import re
from importlib.metadata import metadata, requires

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from evenlex.config.run import Config

_EXTRAS = {"s3": "s3", "s3a": "s3", "gs": "gcs", "gcs": "gcs"}
_EXTRAS |= dict.fromkeys(("abfs", "abfss", "az"), "azure")


def requirements(config: Config) -> list[str]:
    """evenlex's own, with the extras for the stores that the config names. Ray is there already."""
    protocols = re.findall(r'"(\w+)://', config.model_dump_json())
    extras = {"", *(_EXTRAS.get(protocol, "") for protocol in protocols)}
    return sorted(
        f"{package.name}{package.specifier}"
        for package in map(Requirement, requires("evenlex") or ())
        if package.name != "ray"
        and (not package.marker or any(package.marker.evaluate({"extra": e}) for e in extras))
    )


def supported_pythons() -> SpecifierSet:
    return SpecifierSet(metadata("evenlex")["Requires-Python"])
