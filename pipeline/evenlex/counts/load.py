"""From stored tables to what a trainer takes: weighted, thinned to a budget, one per language."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from evenlex.config import TrainerConfig
from evenlex.counts import budget
from evenlex.counts.budget import THRESHOLDS, Footprint
from evenlex.counts.store import Piece, Table, read_piece, read_verified
from evenlex.counts.tables import add_tables, check_total, sample
from evenlex.kernels.arrays import Int64s, int64s, string_buffers
from evenlex.kernels.strings import count_characters
from evenlex.progress import Advance, amount, warn
from evenlex.runtime.local import Engine
from evenlex.runtime.machine import free_memory

PIECE_COPIES = 6  # what a task holds and leaves behind, in multiples of the piece that it reads


class Weighted(NamedTuple):
    table: Table
    weights: Mapping[str, float]  # by language


class Loaded(NamedTuple):
    tables: dict[str, pa.Table]  # ordered by language
    thresholds: dict[str, int]  # of the languages that were thinned


@dataclass(frozen=True)
class _PieceTask:
    source: int
    folder: str
    piece: Piece
    weights: Mapping[str, float]

    @property
    def nbytes(self) -> int:
        return self.piece.nbytes


@dataclass(frozen=True)
class ProfileTask(_PieceTask):
    """Sums up a piece by language, as `budget.cost_curve` describes. Integers add in any order."""

    footprint: Footprint
    byte_level: bool

    def run(self, advance: Advance) -> list[tuple[str, Int64s]]:
        groups = read_piece(self.folder, self.piece)
        profiles = [(name, self._profile(table, self.weights[name])) for name, table in groups]
        advance(self.nbytes)
        return profiles

    def _profile(self, table: pa.Table, weight: float) -> Int64s:
        data, offsets = string_buffers(table["word"])
        counts, symbols = int64s(table["count"]), np.diff(offsets)
        if not self.byte_level:
            count_characters(data, offsets, symbols)
        costs = self.footprint.cost(1, np.diff(offsets), symbols)
        bins = np.searchsorted(THRESHOLDS, counts * weight, side="right")
        profile = np.zeros((2, len(THRESHOLDS) + 1), np.int64)
        np.add.at(profile[0], bins, costs)
        np.add.at(profile[1], bins, costs * counts)
        return profile


@dataclass(frozen=True)
class LoadTask(_PieceTask):
    thresholds: Mapping[str, int]
    totals: Mapping[str, int]  # as salts they part the sources, but depend on no name or order
    held: Mapping[str, pa.Table] | None

    def run(self, advance: Advance) -> list[tuple[str, pa.Table]]:
        groups = self.held.items() if self.held else read_piece(self.folder, self.piece)
        weights, thresholds = self.weights, self.thresholds
        tables = [
            (name, sample(table, weights[name], thresholds[name], [name, self.totals[name]]))
            for name, table in groups
        ]
        advance(self.nbytes)
        return tables


class VerifyTask(_PieceTask):
    def run(self, advance: Advance) -> bool:
        read_verified(self.folder, self.piece)
        advance(self.nbytes)
        return True


def verify_tables(tables: Sequence[Table], engine: Engine) -> None:
    tasks = [VerifyTask(0, table.folder, piece, {}) for table in tables for piece in table.pieces]
    list(engine.run("Checking", tasks))


def _task_memory(sources: Sequence[Weighted]) -> int:
    return PIECE_COPIES * max(piece.nbytes for table, _ in sources for piece in table.pieces)


def _cost_curves(
    sources: Sequence[Weighted], footprint: Footprint, byte_level: bool, engine: Engine
) -> dict[str, Int64s]:
    tasks = [
        ProfileTask(index, table.folder, piece, weights, footprint, byte_level)
        for index, (table, weights) in enumerate(sources)
        for piece in table.pieces
    ]
    profiles: dict[tuple[int, str], Int64s] = {}
    for task, results in engine.run("Measuring", tasks, _task_memory(sources)):
        for language, profile in results:
            profiles[task.source, language] = profile + profiles.get((task.source, language), 0)
    curves: dict[str, Int64s] = {}
    for (index, language), profile in profiles.items():
        curve = budget.cost_curve(profile, sources[index].weights[language])
        curves[language] = curve + curves.get(language, 0)
    return curves


def _thresholds(
    sources: Sequence[Weighted], trainer: TrainerConfig, byte_level: bool, engine: Engine
) -> dict[str, int]:
    """Free memory can refuse a run, but never changes its thresholds."""
    footprint, free = Footprint.of(trainer), free_memory()
    # The estimate is generous, so a small corpus is always worth a try.
    available = max(footprint.room(free), budget.LEAST_ROOM)
    room = footprint.room(trainer.memory) if trainer.memory else available
    at_most = sum(
        footprint.cost(size["distinct_words"], size["distinct_bytes"], size["distinct_bytes"])
        for table, _ in sources
        for size in table.languages.values()
    )
    if at_most <= min(room, available):
        return {}
    curves = _cost_curves(sources, footprint, byte_level, engine)
    chosen = budget.choose_thresholds(curves, room) if trainer.memory else dict.fromkeys(curves, 1)
    cost = sum(int(curves[name][THRESHOLDS.searchsorted(chosen[name])]) for name in curves)
    if cost > available and (not trainer.memory or trainer.memory > footprint.advised(free)):
        raise budget.does_not_fit(trainer, cost, free)
    thinned = {language: chosen[language] for language in sorted(chosen) if chosen[language] > 1}
    if thinned and trainer.memory and footprint.fixed + room < trainer.memory:
        warn(
            f"The trainers hold at most {budget.MOST_SYMBOLS:,} symbols, so the tables are "
            f"thinned to {amount(footprint.fixed + room)}, which is less than trainer.memory."
        )
    return thinned


def load_tables(
    sources: Sequence[Weighted],
    trainer: TrainerConfig,
    byte_level: bool,
    engine: Engine,
    here: Engine,
) -> Loaded:
    """Tables to be thinned are read by `engine`, so that only what is kept reaches the driver."""
    totals = [{name: size["words"] for name, size in t.languages.items()} for t, _ in sources]
    check_total(sum(w[name] * t.languages[name]["words"] for t, w in sources for name in w))
    thresholds = _thresholds(sources, trainer, byte_level, engine)
    tasks = []
    for index, (table, weights) in enumerate(sources):
        own = {language: thresholds.get(language, 1) for language in table.languages}
        tasks += [
            LoadTask(index, table.folder, p, weights, own, totals[index], table.held)
            for p in table.pieces
        ]
    parts: dict[str, dict[int, list[pa.Table]]] = defaultdict(lambda: defaultdict(list))
    reader = engine if thresholds else here
    for task, results in reader.run("Loading", tasks, _task_memory(sources)):
        for language, rows in results:
            if len(rows):
                parts[language][task.source].append(rows)
    tables = {}
    for language in sorted(parts):  # one table's pieces share no word; only sources need summing
        by_source = [pa.concat_tables(chunks) for chunks in parts.pop(language).values()]
        tables[language] = add_tables(by_source).combine_chunks()
    return Loaded(tables, thresholds)
