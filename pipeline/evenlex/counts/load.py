"""From stored tables to what a trainer takes: weighted, thinned to a budget, one per language."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl
import pyarrow as pa

from evenlex.counts import budget
from evenlex.counts.budget import Footprint
from evenlex.counts.store import Piece, Table, read_piece, read_verified
from evenlex.counts.tables import add_tables, check_total, sample
from evenlex.progress import Advance, amount, warn
from evenlex.runtime.machine import free_memory
from evenlex.runtime.tasks import Engine

PIECE_COPIES = 6  # what a task holds and leaves behind, in multiples of the piece that it reads


class Weighted(NamedTuple):
    table: Table
    weight: float


class Loaded(NamedTuple):
    tables: dict[str, pa.Table]  # ordered by language
    thresholds: dict[str, int]  # of the languages that were thinned


@dataclass(frozen=True)
class VerifyTask:
    """Checks a piece against its checksum. Its subclasses go on to read the piece."""

    source: int
    folder: str
    piece: Piece
    weight: float

    @property
    def nbytes(self) -> int:
        return self.piece.nbytes

    def run(self, advance: Advance) -> Any:
        read_verified(self.folder, self.piece)
        advance(self.nbytes)


@dataclass(frozen=True)
class CostTask(VerifyTask):
    """Returns a piece's rows for `budget.cost_curves`."""

    footprint: Footprint
    byte_level: bool

    def run(self, advance: Advance) -> list[pl.DataFrame]:
        costs = [
            budget.costs_by_step(table, self.weight, self.footprint, self.byte_level).with_columns(
                source=self.source, language=pl.lit(language), weight=self.weight
            )
            for language, table in read_piece(self.folder, self.piece)
        ]
        advance(self.nbytes)
        return costs


@dataclass(frozen=True)
class LoadTask(VerifyTask):
    """Returns a piece's tables with their languages, weighted and thinned."""

    thresholds: Mapping[str, int]
    totals: Mapping[str, int]  # as salts they differ between sources, but depend on no name

    def run(self, advance: Advance) -> list[tuple[str, pa.Table]]:
        tables = [
            (name, sample(table, self.weight, self.thresholds[name], [name, self.totals[name]]))
            for name, table in read_piece(self.folder, self.piece)
        ]
        advance(self.nbytes)
        return tables


def verify_tables(tables: Sequence[Table], engine: Engine) -> None:
    tasks = [VerifyTask(0, table.folder, piece, 1) for table in tables for piece in table.pieces]
    list(engine.run("Checking", tasks))


def _task_memory(sources: Sequence[Weighted]) -> int:
    return PIECE_COPIES * max(piece.nbytes for table, _ in sources for piece in table.pieces)


def find_thresholds(
    sources: Sequence[Weighted],
    footprint: Footprint,
    memory: int | None,
    byte_level: bool,
    engine: Engine,
) -> dict[str, int]:
    """The threshold of each language that must be thinned for training to fit in `memory`.

    Too little free memory raises an error, and never changes a threshold.
    """
    figures = [(w, size) for table, w in sources for size in table.languages.values()]
    check_total(sum(weight * size["words"] for weight, size in figures))
    free = free_memory()
    # The estimate is generous, so a small corpus is always worth a try.
    available = max(footprint.room(free), budget.LEAST_ROOM)
    room = footprint.room(memory) if memory else available
    at_most = sum(
        footprint.cost(size["distinct_words"], size["distinct_bytes"], size["distinct_bytes"])
        for _, size in figures
    )
    if at_most <= min(room, available):
        return {}
    tasks = [
        CostTask(index, table.folder, piece, weight, footprint, byte_level)
        for index, (table, weight) in enumerate(sources)
        for piece in table.pieces
    ]
    results = engine.run("Measuring", tasks, _task_memory(sources))
    curves = budget.cost_curves(pl.concat(rows for _, costs in results for rows in costs))
    chosen = budget.choose_thresholds(curves, room) if memory else curves.filter(step=0)
    cost = int(chosen["cost"].sum())
    if cost > available and (not memory or memory > footprint.advised(free)):
        raise budget.does_not_fit(footprint, memory, cost, free)
    thinned = dict(chosen.filter(pl.col("threshold") > 1).select("language", "threshold").rows())
    if thinned and memory and footprint.fixed + room < memory:
        warn(
            f"The trainers hold at most {budget.MOST_SYMBOLS:,} symbols, so the tables are "
            f"thinned to {amount(footprint.fixed + room)}, which is less than trainer.memory."
        )
    return thinned


def load_tables(
    sources: Sequence[Weighted], thresholds: Mapping[str, int], engine: Engine
) -> dict[str, pa.Table]:
    """One table for each language, in order."""
    tasks = []
    for index, (table, weight) in enumerate(sources):
        own = {language: thresholds.get(language, 1) for language in table.languages}
        totals = {language: size["words"] for language, size in table.languages.items()}
        tasks += [
            LoadTask(index, table.folder, piece, weight, own, totals) for piece in table.pieces
        ]
    parts: dict[str, dict[int, list[pa.Table]]] = defaultdict(lambda: defaultdict(list))
    for task, results in engine.run("Loading", tasks, _task_memory(sources)):
        for language, rows in results:
            if len(rows):
                parts[language][task.source].append(rows)
    # One table's pieces share no word, so only sources need summing.
    return {
        language: add_tables(map(pa.concat_tables, parts.pop(language).values())).combine_chunks()
        for language in sorted(parts)
    }
