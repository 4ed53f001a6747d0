"""The files of a `datasets` data set: on the Hub, in a folder, or written by `save_to_disk`.

`load_dataset` would read the card and list the files again for each subset, and there can be
thousands. So the card is read once here, its patterns are matched against one listing, and the
files are then read like any others.
"""

import json
import os
import posixpath
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection
from itertools import takewhile
from typing import Any

import yaml
from fsspec.utils import glob_translate

from evenlex import storage
from evenlex.config.source import LANGUAGE, Source
from evenlex.errors import UserError, did_you_mean, listing
from evenlex.sources.formats import implied_format
from evenlex.sources.formats.fields import steps_to
from evenlex.sources.formats.memory import DatasetRows
from evenlex.sources.languages import Languages
from evenlex.sources.patterns import Match, is_output, is_table_file, is_visible, name_pattern
from evenlex.storage.remote import MOST_FOLDERS_LISTED_APART

_FRONT_MATTER = re.compile(r"\ufeff?\s*---\r?\n(.*?)\n---", re.DOTALL)
_BY_RANK = ("parquet", "arrow", "jsonl", "csv", "text")  # breaks a tie between formats
_METADATA = re.compile(r"(.*/)?metadata\.csv")  # `datasets` gives it no say in the format
# Builder options that would be ignored in silence. Others change no text, or end in a refusal.
_CHANGING_ROWS = {
    "filters",
    "nrows",
    "skiprows",
    "skipfooter",
    "comment",
    "escapechar",
    "quotechar",
}
_HUB_NAME = re.compile(r"\w[\w.-]*/[\w.-]+")


def find_dataset_files(source: Source, languages: Languages) -> list[Match]:
    if not isinstance(source.dataset, str):
        return [_in_memory(source)]
    root = _root(source)
    if saved := _saved_files(root, source):
        return saved
    subsets = _subsets(root)
    chosen = _choose_subsets(subsets, source, languages)
    patterns = {name: _patterns(root, name, subsets[name], source) for name in chosen}
    files = _list(root, [pattern for some in patterns.values() for pattern in some])
    names = sorted(files)
    matches = []
    for name, language in chosen.items():
        found = _data_files(names, patterns[name])
        if not found:
            raise UserError(
                f"{source.dataset} has no data files for subset {name} ({listing(patterns[name])})."
                " Choose another subset, or name the files with path."
            )
        matches += [Match(files[file], language) for file in found]
    return matches


def _root(source: Source) -> str:
    """The data set's folder. As in `load_dataset`, a local one wins over the Hub."""
    name = source.dataset.removeprefix("hf://datasets/").rstrip("/")
    if "://" in name or (
        name == source.dataset.rstrip("/") and os.path.isdir(storage.absolute(name))
    ):
        if source.revision:
            raise UserError(f"{name} is a folder, and has no revisions. Remove revision.")
        return storage.absolute(name)
    if not _HUB_NAME.fullmatch(name.partition("@")[0]):
        raise UserError(
            f"The dataset {name} is neither a folder nor a Hub name such as owner/name. "
            "For files, use path."
        )
    revision = f"@{source.revision.replace('/', '%2F')}" if source.revision else ""
    return storage.pin(f"hf://datasets/{name}{revision}")


def _choose_split(splits: Collection[str], source: Source, where: str) -> str:
    split = source.split or (next(iter(splits)) if len(splits) == 1 else "train")
    if split not in splits:
        raise UserError(
            f"{where} has no split {split}, only {listing(splits)}.{did_you_mean(split, splits)}"
            " Set split, or leave that subset out with exclude."
        )
    return split


def _in_memory(source: Source) -> Match:
    from datasets import Dataset, DatasetDict

    dataset = source.dataset
    if isinstance(dataset, DatasetDict):
        dataset = dataset[_choose_split(list(dataset), source, "The DatasetDict")]
    if not isinstance(dataset, Dataset) or dataset.format["type"] == "custom":
        raise UserError(
            "A streamed data set, or one with a transform, cannot be shared among workers or "
            "recognised again. Give its Hub name, or a Dataset made with map."
        )
    if source.subset or source.revision:
        raise UserError("A Dataset object has no subsets or revisions. Remove those keys.")
    needed = {source.text_column, source.language_column, source.count_column}
    needed = {name and steps_to(name, dataset.column_names)[0] for name in needed}
    columns = [name for name in dataset.column_names if name in needed or name == "id"]
    is_complete = needed <= {*columns, None}  # if not, the refusal should list all there are
    rows = dataset.with_format("arrow", columns=columns if is_complete else None)
    file = storage.File("Dataset", len(dataset), dataset._fingerprint)
    return Match(file, None, DatasetRows(rows, 0, len(dataset)))


def _saved_files(root: str, source: Source) -> list[Match]:
    """The files that `save_to_disk` listed, which leaves out the caches of `map` beside them."""
    if splits := _listed(root, "dataset_dict.json", "splits"):
        root = storage.join(root, _choose_split(splits, source, root))
    names = [entry["filename"] for entry in _listed(root, "state.json", "_data_files")]
    if names and source.subset:
        raise UserError(f"{root} was written by save_to_disk, and has no subsets. Remove subset.")
    files = {file.url: file for file in storage.list_files(root)} if names else {}
    urls = [storage.join(root, name) for name in names]
    if missing := [url for url in urls if url not in files]:
        raise UserError(f"{listing(missing, 2)}: listed in state.json, but missing. Copy it again.")
    return [Match(files[url], None) for url in urls]


def _listed(root: str, name: str, key: str) -> list[Any]:
    url = storage.join(root, name)
    try:
        return list(json.loads(storage.read_bytes(url))[key]) if storage.exists(url) else []
    except json.JSONDecodeError, UnicodeError, KeyError, TypeError:
        raise UserError(f"{url} is not as save_to_disk writes it. Save the data again.") from None


def _subsets(root: str) -> dict[str, dict[str, Any]]:
    """The `configs` of the data set's card, by name."""
    url = storage.join(root, "README.md")
    card = storage.read_bytes(url).decode(errors="replace") if storage.exists(url) else ""
    header = _FRONT_MATTER.match(card)
    try:
        # Every value stays a string, so Norwegian's subset is still called "no".
        fields = header and yaml.load(header[1], getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        subsets = {config["config_name"]: config for config in (fields or {}).get("configs") or []}
    except yaml.YAMLError, KeyError, TypeError, AttributeError:
        raise UserError(f"{url}: the configs in its header are malformed. Mend them.") from None
    return subsets or {"default": {}}


def _choose_subsets(
    subsets: dict[str, dict[str, Any]], source: Source, languages: Languages
) -> dict[str, str | None]:
    """The subsets to read, each with the language that its name gives."""
    defaults = [
        name
        for name, config in subsets.items()
        if len(subsets) == 1 or name == "default" or config.get("default", "").lower() == "true"
    ]
    wanted = source.subset or next(iter(defaults), "")
    pattern = name_pattern(wanted)
    found = {m[0]: next(iter(m.groups()), None) for m in map(pattern.fullmatch, subsets) if m}
    if not found:
        raise UserError(
            f"{source.dataset} has no {f'subset {wanted}' if wanted else 'default subset'}."
            f"{did_you_mean(wanted, subsets)} Set subset to one of {listing(subsets)}."
        )
    if LANGUAGE in wanted:
        languages.check_found(set(filter(None, found.values())), source.dataset)
    return {name: found[name] for name in sorted(found) if languages.rename(found[name])}


def _patterns(root: str, name: str, config: dict[str, Any], source: Source) -> list[str]:
    """A subset's glob patterns for the wanted split, relative to the root."""
    from datasets.data_files import get_data_patterns, sanitize_patterns

    folder, where = config.get("data_dir", "").strip("/"), f"{source.dataset}, subset {name},"
    if options := sorted(_CHANGING_ROWS.intersection(config)):
        raise UserError(
            f"{where} sets {listing(options)} in its card, which evenlex does not apply. "
            "Name its files with path, or load it with `datasets` and pass the Dataset."
        )
    try:
        if "data_files" in config:
            splits = sanitize_patterns(config["data_files"])
        else:
            base = storage.join(root, folder).rstrip("/")
            splits = storage.attempt(base, "list", lambda: get_data_patterns(base))
    except (ValueError, TypeError) as error:
        if isinstance(error, UserError):
            raise
        raise UserError(f"{where} names its files wrongly: {error}") from None
    splits = {str(split): patterns for split, patterns in splits.items()}
    patterns = splits[_choose_split(splits, source, where)]
    return [f"{folder}/{pattern.removeprefix('./')}".lstrip("/") for pattern in patterns]


def _literal_start(pattern: str) -> str:
    return re.split(r"[*?\[]", pattern)[0]


def _list(root: str, patterns: list[str]) -> dict[str, storage.File]:
    """By relative name, the files in the folders where the patterns can match."""
    folders = {_literal_start(pattern).rpartition("/")[0] for pattern in patterns}
    if len(folders) > MOST_FOLDERS_LISTED_APART:
        folders = {posixpath.commonpath(folders)}
    files = {
        file.url.removeprefix(f"{root}/"): file
        for folder in folders
        for file in storage.list_files(storage.join(root, folder).rstrip("/"), is_visible)
    }
    return {n: file for n, file in files.items() if not (is_table_file(n) or is_output(n, files))}


def _data_files(names: list[str], patterns: list[str]) -> list[str]:
    """Those of the sorted `names` that match. As in `datasets`, the commonest format wins."""
    found: set[str] = set()
    for pattern in patterns:
        start = _literal_start(pattern)
        later = map(names.__getitem__, range(bisect_left(names, start), len(names)))
        candidates = takewhile(lambda name, start=start: name.startswith(start), later)  # type: ignore[misc]
        found.update(filter(re.compile(glob_translate(pattern)).match, candidates))
    found = {name for name in found if not _METADATA.fullmatch(name)} or found
    formats = Counter(filter(None, map(implied_format, sorted(found))))
    commonest = max(formats, key=lambda kind: (formats[kind], -_BY_RANK.index(kind)), default=None)
    return [name for name in sorted(found) if implied_format(name) == commonest]
