"""A file as a listing shows it."""

from typing import NamedTuple


class File(NamedTuple):
    url: str
    size: int
    version: str
    """Changes when the content does: an ETag, a blob id, or modification and change times."""
