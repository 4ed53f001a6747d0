"""Each language's ratio: how many symbols it takes to say what English says in one.

`byte-ratios.tsv` has measured ratios in bytes. `byte-ratios.LICENSE` gives their source.
"""

import csv
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from statistics import mean, median
from typing import NamedTuple

import langcodes
import pyarrow as pa
import pyarrow.compute as pc
import regex
from langcodes.data_dicts import MACROLANGUAGES
from langcodes.tag_parser import LanguageTagError

from evenlex.algorithms.bpe.groups import LanguageGroups
from evenlex.algorithms.bpe.options import MergeOptions
from evenlex.counts.tables import sample
from evenlex.kernels.arrays import int64s
from evenlex.sources.languages import english
from evenlex.text.bytelevel import ALPHABET, to_bytes

SAMPLE_WORDS = 2000
CODE_SHARE = 0.04  # source code has more of `_CODE_SIGN` among its characters, and prose far less
_CODE_SIGN = regex.compile(r"[(){}\[\]<>=_;$#\\]")
_CODE_NAME = regex.compile(r"(?i)(?<![a-z])code(?![a-z])")
# Writing systems whose ISO 15924 code is not that of the Unicode script which tells them apart.
_UNICODE_SCRIPT = {"Hans": "Hani", "Hant": "Hani", "Jpan": "Hira", "Kore": "Hang"}


class Ratio(NamedTuple):
    ratio: float
    origin: str


class _Row(NamedTuple):
    name: str
    language: str
    script: str
    ratio: float
    is_flores: bool  # the other rows come from the Bible or the UDHR, and are less exact


def group_ratios(groups: LanguageGroups, options: MergeOptions) -> dict[str, Ratio]:
    """From dev sets where there are any, else as given, else from the table.

    Beside dev sets, a ratio of 1 is the length of the English one, or else of the shortest.
    """
    lengths = {name: symbols(table, options) for name, table in groups.language_dev.items()}
    by_group = {
        group: mean(own)
        for group, members in groups.members.items()
        if (own := [lengths[name] for name in members if name in lengths])
    }
    name = english(lengths)
    unit = lengths[name] if name else min(by_group.values(), default=1)
    scale = 1.0  # English's ratio, by which the table's are multiplied
    if lengths and not name and len(by_group) < len(groups.names):
        scale = median(
            length / unit / default_ratio(name, groups.languages[name], options).ratio
            for name, length in lengths.items()
        )

    def without_dev(language: str) -> Ratio:
        if language in groups.parity.ratio:
            return Ratio(groups.parity.ratio[language], "given")
        ratio, origin = default_ratio(language, groups.languages[language], options)
        return Ratio(ratio * scale, origin)

    return {
        group: Ratio(by_group[group] / unit, "dev set")
        if group in by_group
        else _mean([without_dev(language) for language in members])
        for group, members in groups.members.items()
    }


def symbols(table: pa.Table, options: MergeOptions) -> int:
    """The length of a table's text: in bytes at byte level, else in characters."""
    lengths = (pc.binary_length if options.byte_level else pc.utf8_length)(table["word"])
    return int(int64s(lengths) @ int64s(table["count"]))


def symbol_bytes(table: pa.Table, options: MergeOptions) -> float:
    """The mean number of bytes in a symbol of a table's text."""
    if options.spells_bytes:
        return 1.0
    return int(int64s(pc.binary_length(table["word"])) @ int64s(table["count"])) / symbols(
        table, options
    )


def default_ratio(language: str, table: pa.Table, options: MergeOptions) -> Ratio:
    """The ratio of a language that has neither a dev set nor a given one."""
    tag = _tag(language)
    rows = _rows_of(tag, tag.script) if tag.script else []
    ratio, origin = _from_rows(rows) if rows else _by_text(language, _sample_text(table, options))
    return Ratio(ratio / symbol_bytes(table, options), origin)


def _by_text(language: str, text: str) -> Ratio:
    """For a name that does not give both a known language and its script."""
    scripts = sorted({_UNICODE_SCRIPT.get(row.script, row.script) for row in _table()})
    letters = {script: len(regex.findall(rf"\p{{Script={script}}}", text)) for script in scripts}
    letters["Hira"] *= 4  # Japanese can have more Han letters than hiragana
    script = max(letters, key=letters.__getitem__)
    is_code = script == "Latn" and len(_CODE_SIGN.findall(text)) > CODE_SHARE * len(text)
    if is_code or _CODE_NAME.search(language):
        return Ratio(1.0, "code")
    if 4 * letters[script] <= len(regex.findall(r"\p{L}", text)):
        return Ratio(len(text.encode()) / len(text), "bytes per character")
    if rows := _rows_of(_tag(language), script):
        return _from_rows(rows)
    rows = [row for row in _table() if _UNICODE_SCRIPT.get(row.script, row.script) == script]
    best = [row for row in rows if row.is_flores] or rows
    return Ratio(median(row.ratio for row in best), f"script {best[0].script}")


def _sample_text(table: pa.Table, options: MergeOptions) -> str:
    """Words drawn in proportion to their counts, whatever the order of the rows."""
    share = min(1.0, SAMPLE_WORDS / int(int64s(table["count"]).sum()))
    drawn = sample(table, share, 1, "script")
    words = pc.utf8_slice_codeunits(drawn["word"], 0, 64).to_pylist()
    text = "".join(word * count for word, count in zip(words, int64s(drawn["count"]), strict=True))
    if options.maps_bytes and not options.byte_level:  # the words are in printable form
        return to_bytes("".join(filter(ALPHABET.__contains__, text))).decode(errors="ignore")
    return text


def _tag(name: str) -> langcodes.Language:
    """A name as a language tag, in which `cmn` and `zho` are both `zh`. Empty if it is none."""
    try:
        return langcodes.Language.get(
            "en" if english([name]) and name.isalpha() else name
        ).prefer_macrolanguage()
    except LanguageTagError:
        return langcodes.Language.make()


def _rows_of(tag: langcodes.Language, script: str) -> list[_Row]:
    """A language's rows in a script, then those of its close varieties; the most exact first."""
    family = MACROLANGUAGES.get(tag.language or "", tag.language)
    rows = [
        row
        for row in _table()
        if MACROLANGUAGES.get(row.language, row.language) == family
        and _UNICODE_SCRIPT.get(row.script, row.script) == _UNICODE_SCRIPT.get(script, script)
    ]
    return sorted(
        rows,
        key=lambda row: (row.language != tag.language, not row.is_flores, row.script != script),
    )


def _from_rows(rows: Sequence[_Row]) -> Ratio:
    return Ratio(rows[0].ratio, f"table {rows[0].name}")


def _mean(ratios: Sequence[Ratio]) -> Ratio:
    origins = dict.fromkeys(ratio.origin for ratio in ratios)
    return Ratio(mean(ratio.ratio for ratio in ratios), ", ".join(origins))


@cache
def _table() -> list[_Row]:
    lines = (files(__package__) / "byte-ratios.tsv").read_text("utf-8").splitlines()
    return [
        _Row(name, _tag(name).language or name, name[-4:], float(ratio), text == "flores")
        for name, ratio, text in csv.reader(lines[1:], delimiter="\t")
    ]
