"""Run on a cluster, where only Ray may be installed: exits with 3 if a requirement is not met."""

import sys
from importlib.metadata import PackageNotFoundError, version

from packaging.requirements import Requirement

UNMET = 3


def is_met(requirement: Requirement) -> bool:
    try:
        return requirement.specifier.contains(version(requirement.name), prereleases=True)
    except PackageNotFoundError:
        return False


if __name__ == "__main__":
    sys.exit(0 if all(is_met(Requirement(text)) for text in sys.argv[1:]) else UNMET)
