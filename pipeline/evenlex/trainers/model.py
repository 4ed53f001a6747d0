"""What trainers return."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Merges(NamedTuple):
    """Columns with one entry per merge, in rank order."""

    left: list[str]
    right: list[str]
    frequency: list[int | None]  # None for the merges of a tokenizer that was extended
    language: list[str | None]  # the language it was chosen for; None if for all


@dataclass(frozen=True)
class Model:
    tokens: list[str]  # by id
    merges: Merges | None = None  # BPE and WordPiece
    scores: list[float] | None = None  # Unigram, by id
    warnings: list[str] = field(default_factory=list)  # for the user, and the manifest
    details: dict[str, Any] = field(default_factory=dict)  # for the manifest
