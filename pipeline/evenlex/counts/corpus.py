"""A config's corpus, from its shards to its stored tables and on to a trainer's input."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Self, TypeVar

from evenlex import progress, storage
from evenlex.config import Config
from evenlex.counts.load import Loaded, Weighted, load_tables, verify_tables
from evenlex.counts.reduce import reduce_tables
from evenlex.counts.store import (
    DamagedPiece,
    ShardGroup,
    Table,
    Tally,
    commit,
    file_names,
    find_table,
    group_shards,
)
from evenlex.counts.tasks import (
    LARGEST_TASK,
    Counted,
    CountTask,
    MeasureTask,
    PartialTable,
    run_bundled,
)
from evenlex.errors import UserError
from evenlex.runtime.local import Engine, LocalEngine
from evenlex.runtime.machine import cores, release_memory
from evenlex.runtime.ray_engine import RayEngine, in_ray_environment
from evenlex.sources.languages import check_language_count, check_rows_included
from evenlex.sources.plan import Plan
from evenlex.sources.quotas import Quotas
from evenlex.sources.sampling import Totals
from evenlex.sources.shard import Shard
from evenlex.text import TextRules

# Shares of a task's memory. A sum takes about six times the bytes of its pieces, and
# must have room for two of the pieces that full counters become.
COUNTER_SHARE = 1 / 8
SUM_SHARE = 1 / 7

Result = TypeVar("Result")


class Corpus:
    """Planning happens at once. Use it in a `with` block, which may have to shut Ray down."""

    def __init__(self, config: Config, rules: TextRules) -> None:
        self._config, self._rules = config, rules
        self.location = storage.absolute(config.counts_location)
        self._plan = Plan(config.corpus, quotas=Quotas.given(config))
        self.groups = group_shards(self._plan.shards, rules.digest)
        check_language_count(len(self.named_languages), "The corpus")
        self.cores = min(config.workers or cores(), cores())
        self.tables: dict[str, Table] = {}  # by folder
        self.counted: set[str] = set()  # the folders whose tables this run has made
        self._here = LocalEngine(config.workers or self.cores, config.trainer.memory)
        self._engine: Engine = self._here
        if config.engine == "ray" or (config.engine == "auto" and in_ray_environment()):
            self._engine = RayEngine(config.workers, self.location)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if error is not KeyboardInterrupt:  # stopping Ray is slow, and it ends with the process
            self._engine.close()

    @property
    def is_on_ray(self) -> bool:
        return self._engine is not self._here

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

    def figures(self) -> Tally:
        """Once counted: by language, what was read and how many words it holds."""
        tally = Tally()
        for group in self.groups:
            tally.add(self.tables[self.folder(group)].languages)
        return tally

    def count(self, verify: bool = False) -> None:
        """Make the tables that are not stored yet. `load` verifies the others in any case."""
        self._mending(self._verify if verify else self._count)

    def load(self) -> Loaded:
        return self._mending(self._load)

    def _mending(self, step: Callable[[], Result]) -> Result:
        """Without a damaged piece, the table or checkpoint that lists it is void and is made again."""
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
            release_memory()
        check_language_count(len(self.figures()), "The corpus")
        for index, source in enumerate(self._config.corpus):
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
        samples = {folders[k]: v for k, v in self._plan.samples(folders, self._measure).items()}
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

    def _measure(self, groups: list[list[Shard]]) -> list[Totals]:
        sums = [Totals() for _ in groups]
        tasks = [MeasureTask(index, shard) for index, group in enumerate(groups) for shard in group]
        for task, totals in self._engine.run("Measuring", tasks) if tasks else ():
            sums[task.group].add(totals)
        return sums

    def _count_shards(self, unfinished: dict[str, PartialTable]) -> dict[str, Counted]:
        """What is counted in each folder, but for tables that one task has finished."""
        engine = self._engine
        if done := sum(sum(table.done) for table in unfinished.values()):
            progress.note(f"Resuming: {done:,} shards are already counted.")
        nbytes = sum(table.nbytes for table in unfinished.values())
        share = max(nbytes / engine.workers, 2)
        limit = int(engine.task_memory * COUNTER_SHARE)
        # Under a budget, or if they prove large, tables may not fit until they are thinned.
        hold = not self.is_on_ray and not self._config.trainer.memory and nbytes < LARGEST_TASK
        budget = None if self.is_on_ray else self._config.trainer.memory
        tasks = [
            CountTask(folder, shards, checkpoint, self._rules, limit, hold, budget)
            for folder, table in unfinished.items()
            for shards, checkpoint in table.ranges(share)
        ]
        room = engine.task_memory // 2
        for task, result in run_bundled(engine, tasks):
            if isinstance(result, Table):
                room -= result.pieces[0].nbytes
                self.tables[task.folder] = result if room > 0 else replace(result, held=None)
                del unfinished[task.folder]
            else:
                unfinished[task.folder].counted.add(result)
        release_memory()
        return {folder: table.counted for folder, table in unfinished.items()}

    def _verify(self) -> None:
        self._count()
        reused = [table for folder, table in self.tables.items() if folder not in self.counted]
        if reused:
            verify_tables(reused, self._engine)

    def _weighted(self, group: ShardGroup) -> Weighted:
        table, weight = self.tables[self.folder(group)], self._config.corpus[group.source].weight
        return Weighted(table, dict.fromkeys(table.languages, weight))

    def _load(self) -> Loaded:
        self._count()  # again, if a table has turned out to be damaged
        sources = list(map(self._weighted, self.groups))
        trainer, byte_level = self._config.trainer, self._rules.byte_level
        loaded = load_tables(sources, trainer, byte_level, self._engine, self._here)
        self.tables = {folder: replace(table, held=None) for folder, table in self.tables.items()}
        del sources
        release_memory()
        return loaded
