"""Lists a source's files, each as one shard that spans it, and opens many files at once."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice
from threading import Event

from evenlex import progress, storage
from evenlex.config.source import LANGUAGE, Source
from evenlex.errors import UserError
from evenlex.sources.dataset import find_dataset_files
from evenlex.sources.formats import reader, recognize
from evenlex.sources.languages import Languages, check_language_count, check_name
from evenlex.sources.patterns import Match, find_files, partition_value
from evenlex.sources.shard import Reading, Shard
from evenlex.storage.remote import REQUESTS_AT_ONCE

USUAL_COMPRESSION = 3
LARGE_FILE = 10**9
LARGE_FOOTERS_AT_ONCE = 12  # a large parquet file's footer may take tens of MB of memory


def whole_files(source: Source, index: int = 0) -> list[Shard]:
    """A shard for each file, in order of name. Sizes are guessed, as no file is opened."""
    languages = Languages.of(source)
    if source.path:
        matches = find_files(source.path, languages, counts=bool(source.count_column))
    else:
        matches = find_dataset_files(source, languages)

    share = functools.cache(lambda reading: reading)  # equal settings are held once
    shards, partitions = [], set()
    for match in matches:
        partition = _partition(match.file.url, source.language_column)
        column = None if partition else source.language_column
        language = languages.rename(partition or match.language or source.language)
        partitions.add(partition)
        if column or language:
            check_name(language or "", match.file.url)
            reading = share(_reading(match, source, column, languages))
            packed = reading.compression or reading.format == "parquet"
            nbytes = match.file.size * (USUAL_COMPRESSION if packed else 1)
            shard = Shard(index, language, match.file, reading, nbytes, rows=match.rows)
            shards.append(replace(shard, language=None) if column else shard)
    named = set(filter(None, partitions))
    if None not in partitions:
        languages.check_found(named, source.location)
    elif source.language_column:
        mixed = [shard for shard in shards if shard.language is None]
        languages.check_used(_languages_in_rows(mixed, languages, named), source.location)
    elif LANGUAGE not in (source.path or source.subset or ""):
        languages.check_used([source.language], source.location)
    check_language_count(len({shard.language for shard in shards}), source.location)
    return shards


def _languages_in_rows(files: list[Shard], languages: Languages, named: set[str]) -> set[str]:
    """Read the language column until every name in `aliases` and `exclude` is met, or to its end.

    The start of each file comes first, as files are often sorted or divided by language.
    """
    found, all_met = set(named), Event()
    if not languages.unused(found):
        return found

    def look(whole: Shard, most_batches: int | None) -> None:
        if all_met.is_set():
            return
        column = whole.reading.language_column
        assert column
        # Lists of languages are read item by item, and what is invalid is refused in counting.
        reading = replace(whole.reading, text_column=column, count_column=None, skip_invalid=True)
        whole = replace(whole, reading=reading)
        for rows in islice(reader(whole).read(whole, ()), most_batches):
            if new := {name or "" for name in rows.text.unique().to_pylist()} - found:
                found.update(new)
                check_language_count(len(found), whole.file.url)
                if not languages.unused(found.copy()):
                    all_met.set()
            if all_met.is_set():
                return

    look_into(lambda whole: look(whole, 1), files)
    if unused := languages.unused(found):
        key, name = unused[0]
        progress.note(f"Looking through the rows for {name}, which {key} names.")
        look_into(lambda whole: look(whole, None), files)
    return found


def _partition(url: str, column: str | None) -> str | None:
    """The value of a column that a hive folder, `column=value`, holds for the whole file."""
    if column is None or f"/{column}=" not in url.rpartition("/")[0]:
        return None
    return partition_value(url.rpartition(f"/{column}=")[2].partition("/")[0])


def _reading(match: Match, source: Source, column: str | None, languages: Languages) -> Reading:
    url = match.file.url
    kind, compression = ("arrow", None) if match.rows else recognize(url, source.format)
    if kind == "text" and column:
        raise UserError(
            f"{url} is plain text, so it has no column {column}. Instead of language_column, "
            "set language or put {language} in the path."
        )
    if kind == "text" and source.count_column:
        raise UserError(f"{url} is plain text. Give ready counts in a format that has columns.")
    if kind in ("parquet", "arrow") and source.encoding != "utf-8":
        raise UserError(f"{url} is {kind}, whose text is always UTF-8. Remove encoding.")
    return Reading(
        kind,
        compression,
        source.encoding,
        source.text_column,
        source.count_column,
        source.skip_invalid,
        column,
        languages if column else None,
        *((source.delimiter, source.quote) if kind == "csv" else ()),
    )


def look_into[R](function: Callable[[Shard], R], files: Sequence[Shard]) -> list[R]:
    """`function` of each of `files`, which lie in one store. Requests to a remote one overlap."""
    are_large = any(f.reading.format == "parquet" and f.file.size > LARGE_FILE for f in files)
    most = LARGE_FOOTERS_AT_ONCE if are_large else REQUESTS_AT_ONCE
    return storage.map_files(files[0].file.url, function, files, most) if files else []
