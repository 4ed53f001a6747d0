"""Prints a line of JSON: this Python's version, and which of its arguments are unmet requirements.

It runs alone on a cluster's head, which may have an old Python and nothing but Ray.
"""

import json
import platform
import sys
from importlib.metadata import PackageNotFoundError, version

from packaging.requirements import Requirement

PREFIX = "Found: "


def is_met(requirement: Requirement) -> bool:
    try:
        return requirement.specifier.contains(version(requirement.name), prereleases=True)
    except PackageNotFoundError:
        return False


if __name__ == "__main__":
    unmet = [text for text in sys.argv[1:] if not is_met(Requirement(text))]
    print(PREFIX + json.dumps({"python": platform.python_version(), "unmet": unmet}))
