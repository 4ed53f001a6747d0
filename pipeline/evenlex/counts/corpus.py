"""A corpus: its stored word tables, counted if they are missing, and loaded for a trainer."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

from evenlex import progress, storage
from evenlex.config.source import Source
from evenlex.counts.budget import Footprint
from evenlex.counts.counter import Amounts
from evenlex.counts.load import Loaded, Weighted, find_thresholds, load_tables, verify_tables
from evenlex.counts.reduce import reduce_tables
from evenlex.counts.store import (
    RECORD,
    DamagedPiece,
    ShardGroup,
    Table,
    commit,
    file_names,
    find_table,
    group_shards,
    released,
)
from evenlex.counts.tasks import LARGEST_TASK, Counted, CountTask, PartialTable
from evenlex.errors import UserError
from evenlex.process import release_memory
from evenlex.runtime import Runtime
from evenlex.runtime.local import threads_enough
from evenlex.runtime.tasks import Engine, run_bundled
from evenlex.sources.languages import check_language_count, check_rows_included
from evenlex.sources.plan import Plan, measure_on
from evenlex.sources.quotas import NO_QUOTAS, Quotas
from evenlex.text import TextRules

# Shares of a task's memory. A sum takes about six times the bytes of its pieces, and
# must have room for two of the pieces that full counters become.
COUNTER_SHARE = 1 / 8
SUM_SHARE = 1 / 7
# Workers beyond the cores help only to wait for a store. From so many bytes of local files up, the
# further pieces that they would make cost noticeable time.
LARGE_COUNT = 32 * 10**6


class Corpus:
    """The tables of some sources under some rules, kept in `location`. It lists the files at once.

    `memory` is the budget of the driver, which with threads is also that of the counting.
    """

    def __init__(
        self,
        sources: Sequence[Source],
        rules: TextRules,
        location: str,
        runtime: Runtime,
        memory: int | None = None,
        quotas: Quotas = NO_QUOTAS,
    ) -> None:
        self.sources, self._rules, self.location = sources, rules, location
        self._runtime, self._engine, self._memory = runtime, runtime.engine, memory
        self._plan = Plan(sources, quotas=quotas)
        self.groups = group_shards(self._plan.shards, rules.digest)
        check_language_count(len(self.named_languages), "The corpus")
        self.tables: dict[str, Table] = {}  # by folder
        self.counted: set[str] = set()  # the folders whose tables this run has made

    @property
    def named_languages(self) -> list[str]:
        """All but those that only a column names."""
        return sorted({group.language for group in self.groups if group.language})

    @property
    def known_languages(self) -> list[str] | None:
        """All the languages, or None if only counting will tell them."""
        return self.named_languages if all(group.language for group in self.groups) else None

    @property
    def empty_languages(self) -> list[str]:
        """Those that are known to have no text, because all their files have no bytes."""
        filled = {f.language for f in self.groups if any(s.file.size or s.nbytes for s in f.shards)}
        return [language for language in self.known_languages or () if language not in filled]

    def folder(self, group: ShardGroup) -> str:
        return storage.join(self.location, group.name)

    def figures(self) -> Amounts:
        """Once counted: by language, what was read and how many words it holds."""
        tally = Amounts()
        for group in self.groups:
            tally.add(self.tables[self.folder(group)].languages)
        return tally

    def sizes(self) -> dict[str, int]:
        """Once counted: by language, the bytes that were read."""
        return {language: own["bytes"] for language, own in sorted(self.figures().items())}

    def count(self, verify: bool = False) -> None:
        """Make the tables that are not stored yet. `load` verifies the others in any case."""
        self._recounting_damage(self._verify if verify else self._count)

    def load(self, footprint: Footprint) -> Loaded:
        """The weighted tables by language, thinned until a trainer of this footprint fits."""
        return self._recounting_damage(lambda: self._load(footprint))

    def check_location(self) -> None:
        """Refuse a location that cannot be written, unless all the tables are there already."""
        try:
            storage.check_writable(self.location)
        except UserError:
            records = [storage.join(self.folder(group), RECORD) for group in self.groups]
            if not all(storage.map_files(self.location, storage.exists, records)):
                raise

    def _recounting_damage[Result](self, step: Callable[[], Result]) -> Result:
        """Run a step. If it meets a damaged piece, delete that, and run it again to recount it."""
        for _ in range(len(self.groups) + 8):
            try:
                return step()
            except DamagedPiece as damage:
                [url] = damage.args
                storage.remove(url)
                self.tables.pop(url.rpartition("/")[0], None)
        raise UserError(
            f"Files in {storage.redact(self.location)} keep changing or vanishing once written. "
            "Set `counts` to sound storage that every worker shares."
        )

    def _count(self) -> None:
        wanted = {
            self.folder(group): group for group in self.groups
        }  # equal groups are counted once

        def look_up(folder: str) -> Table | set[str]:
            names = file_names(folder)
            return find_table(folder, names) or names

        folders = [folder for folder in wanted if folder not in self.tables]
        found = dict(zip(folders, storage.map_files(self.location, look_up, folders), strict=True))
        self.tables |= {folder: item for folder, item in found.items() if isinstance(item, Table)}
        if begun := {folder: item for folder, item in found.items() if isinstance(item, set)}:
            self.counted.update(begun)
            partials = self._count_rounds({folder: wanted[folder] for folder in begun}, begun)
            engine = self._engine
            summed = reduce_tables(partials, engine, int(engine.task_memory * SUM_SHARE))
            self.tables |= {t.folder: t for t in storage.map_files(self.location, commit, summed)}
            del partials
            release_memory()
        check_language_count(len(self.figures()), "The corpus")
        for index, source in enumerate(self.sources):
            own = (
                self.tables[self.folder(group)] for group in self.groups if group.source == index
            )
            if source.language_column:
                check_rows_included(source, {name for table in own for name in table.languages})

    def _count_rounds(
        self, groups: Mapping[str, ShardGroup], names: Mapping[str, set[str]]
    ) -> dict[str, Counted]:
        """By folder, all that is still to be summed. Only a sample can take a second round."""
        folders = {group.shards[0].key: folder for folder, group in groups.items()}
        drawn = self._plan.samples(folders, lambda groups: measure_on(self._engine, groups))
        samples = {folders[key]: sample for key, sample in drawn.items()}
        pending = {
            folder: group.shards for folder, group in groups.items() if folder not in samples
        }
        partials = {folder: Counted() for folder in samples}
        while pending := pending | {f: one.pending for f, one in samples.items() if one.pending}:
            unfinished = {f: PartialTable(f, shards, names[f]) for f, shards in pending.items()}
            for folder, counted in self._count_shards(unfinished).items():
                if folder in samples:
                    samples[folder].take(counted, counted.sampled)
                else:
                    partials[folder] = counted
            pending = {}
        for folder, sample in samples.items():
            for counted in sample.results:
                partials[folder].add(counted)
        return partials

    def _count_shards(self, unfinished: dict[str, PartialTable]) -> dict[str, Counted]:
        """What is counted in each folder, but for tables that one task has finished."""
        engine = self._engine
        if done := sum(sum(table.done) for table in unfinished.values()):
            progress.note(f"Resuming: {done:,} shards are already counted.")
        nbytes = sum(table.nbytes for table in unfinished.values())
        urls = (shard.file.url for table in unfinished.values() for shard in table.shards)
        if (
            not self._runtime.is_on_ray
            and nbytes > LARGE_COUNT
            and all(map(storage.is_local, urls))
        ):
            engine = self._runtime.on_cores
        tasks = self._tasks(unfinished.values(), nbytes, engine)
        room = engine.task_memory // 2
        for task, result in run_bundled(engine, "Counting", tasks):
            room -= sum(piece.nbytes for piece in result.pieces)
            if room < 0:
                result.pieces[:] = released(result.pieces)
            if isinstance(result, Table):
                self.tables[task.folder] = result
                del unfinished[task.folder]
            else:
                unfinished[task.folder].counted.add(result)
        release_memory()
        return {folder: table.counted for folder, table in unfinished.items()}

    def _tasks(
        self, tables: Collection[PartialTable], nbytes: int, engine: Engine
    ) -> list[CountTask]:
        limit = int(engine.task_memory * COUNTER_SHARE)
        # Under a budget, or if they prove large, tables may not fit until they are thinned.
        hold = not self._runtime.is_on_ray and not self._memory and nbytes < LARGEST_TASK
        budget = None if self._runtime.is_on_ray else self._memory

        def cut(share: float) -> list[CountTask]:
            return [
                CountTask(table.folder, shards, checkpoint, self._rules, limit, hold, budget)
                for table in tables
                for shards, checkpoint in table.ranges(share)
            ]

        # Threads that share one task end together, and their sum needs no files.
        is_alone = sum(not all(table.done) for table in tables) == 1
        workers, whole = engine.workers, cut(math.inf) if hold and is_alone else []
        if len(whole) == 1 and threads_enough(whole[0].effort, workers) == workers:
            return [replace(whole[0], threads=min(workers, len(whole[0].shards)))]
        return cut(max(nbytes / workers, 2))

    def _verify(self) -> None:
        self._count()
        reused = [table for folder, table in self.tables.items() if folder not in self.counted]
        if reused:
            verify_tables(reused, self._engine)

    def _load(self, footprint: Footprint) -> Loaded:
        self._count()  # again, if a table has turned out to be damaged
        sources = [
            Weighted(self.tables[self.folder(group)], self.sources[group.source].weight)
            for group in self.groups
        ]
        byte_level = self._rules.byte_level
        thresholds = find_thresholds(sources, footprint, self._memory, byte_level, self._engine)
        # Workers thin the tables, so that only what is kept reaches the driver.
        tables = load_tables(
            sources, thresholds, self._engine if thresholds else self._runtime.local
        )
        for table in self.tables.values():
            table.pieces[:] = released(table.pieces)
        release_memory()
        return Loaded(tables, thresholds)
