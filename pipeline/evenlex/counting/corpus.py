"""A config's corpus, from its shards to its stored tables and on to a trainer's input."""

from collections.abc import Callable
from dataclasses import replace
from typing import Self, TypeVar

from evenlex import progress, storage
from evenlex.config.run import Config
from evenlex.counting import machine
from evenlex.counting.bundles import run_bundled
from evenlex.counting.engines import Engine, LocalEngine
from evenlex.counting.load import Loaded, Weighted, load_tables, verify_tables
from evenlex.counting.pieces import DamagedPiece, Tally
from evenlex.counting.ray_engine import RayEngine, in_ray_environment
from evenlex.counting.reduce import reduce_tables
from evenlex.counting.tables import Feed, Table, commit, file_names, find_table, group_feeds
from evenlex.counting.tasks import LARGEST_TASK, Backlog, CountTask
from evenlex.errors import UserError
from evenlex.sources.languages import check_language_count, check_rows_included
from evenlex.sources.plan import plan_shards
from evenlex.text.rules import TextRules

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
        self.feeds = group_feeds(plan_shards(config.corpus, quotas=config.quotas), rules.digest)
        check_language_count(len(self.named_languages), "The corpus")
        self.cores = min(config.workers or machine.cores(), machine.cores())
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
        return sorted({feed.language for feed in self.feeds if feed.language})

    @property
    def known_languages(self) -> list[str] | None:
        """All the languages, or None if only counting will tell them."""
        return self.named_languages if all(feed.language for feed in self.feeds) else None

    @property
    def empty_languages(self) -> list[str]:
        """Those that are known to have no text, because all their files have no bytes."""
        filled = {f.language for f in self.feeds if any(s.file.size or s.nbytes for s in f.shards)}
        return [language for language in self.known_languages or () if language not in filled]

    def folder(self, feed: Feed) -> str:
        return storage.join(self.location, feed.name)

    def figures(self) -> Tally:
        """Once counted: by language, what was read and how many words it holds."""
        tally = Tally()
        for feed in self.feeds:
            tally.add(self.tables[self.folder(feed)].languages)
        return tally

    def count(self, verify: bool = False) -> None:
        """Make the tables that are not stored yet. `load` verifies the others in any case."""
        self._mending(self._verify if verify else self._count)

    def load(self) -> Loaded:
        return self._mending(self._load)

    def _mending(self, step: Callable[[], Result]) -> Result:
        """Without a damaged piece, the table or receipt that lists it is void and is made again."""
        for _ in range(len(self.feeds) + 8):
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
        wanted = {self.folder(feed): feed for feed in self.feeds}  # equal feeds are counted once

        def look_up(folder: str) -> Table | Backlog:
            names = file_names(folder)
            return find_table(folder, names) or Backlog(folder, wanted[folder].shards, names)

        found = storage.map_files(
            self.location, look_up, [f for f in wanted if f not in self.tables]
        )
        self.tables |= {table.folder: table for table in found if isinstance(table, Table)}
        if backlogs := {item.folder: item for item in found if isinstance(item, Backlog)}:
            self.counted.update(backlogs)
            self._work_off(backlogs)
            machine.release_memory()
        check_language_count(len(self.figures()), "The corpus")
        for index, source in enumerate(self._config.corpus):
            own = (self.tables[self.folder(feed)] for feed in self.feeds if feed.source == index)
            if source.language_column:
                check_rows_included(source, {name for table in own for name in table.languages})

    def _work_off(self, backlogs: dict[str, Backlog]) -> None:
        engine = self._engine
        if done := sum(sum(backlog.done) for backlog in backlogs.values()):
            progress.note(f"Resuming: {done:,} shards are already counted.")
        nbytes = sum(backlog.nbytes for backlog in backlogs.values())
        share = max(nbytes / engine.workers, 2)
        limit = int(engine.task_memory * COUNTER_SHARE)
        # Under a budget, or if they prove large, tables may not fit until they are thinned.
        hold = not self.is_on_ray and not self._config.trainer.memory and nbytes < LARGEST_TASK
        tasks = [
            CountTask(folder, shards, receipt, self._rules, limit, hold)
            for folder, backlog in backlogs.items()
            for shards, receipt in backlog.ranges(share)
        ]
        room = engine.task_memory // 2
        for task, result in run_bundled(engine, tasks):
            if isinstance(result, Table):
                room -= result.pieces[0].nbytes
                self.tables[task.folder] = result if room > 0 else replace(result, held=None)
                del backlogs[task.folder]
            else:
                backlogs[task.folder].counted.add(result)
        machine.release_memory()
        partials = {folder: backlog.counted for folder, backlog in backlogs.items()}
        summed = reduce_tables(partials, engine, int(engine.task_memory * SUM_SHARE))
        self.tables |= {t.folder: t for t in storage.map_files(self.location, commit, summed)}

    def _verify(self) -> None:
        self._count()
        reused = [table for folder, table in self.tables.items() if folder not in self.counted]
        if reused:
            verify_tables(reused, self._engine)

    def _weighted(self, feed: Feed) -> Weighted:
        table, thinning = self.tables[self.folder(feed)], feed.shards[0].thinning
        weight = self._config.corpus[feed.source].weight
        weights = {
            name: weight * (thinning.correction(name, read["bytes"]) if thinning else 1)
            for name, read in table.languages.items()
        }
        return Weighted(table, weights)

    def _load(self) -> Loaded:
        self._count()  # again, if a table has turned out to be damaged
        sources = list(map(self._weighted, self.feeds))
        trainer, byte_level = self._config.trainer, self._rules.byte_level
        loaded = load_tables(sources, trainer, byte_level, self._engine, self._here)
        self.tables = {folder: replace(table, held=None) for folder, table in self.tables.items()}
        del sources
        machine.release_memory()
        return loaded
