"""Finds the mistakes in a run's inputs that would spoil its tokenizer without raising an error.

`train` calls `preflight` and `review`. `evenlex check` calls `survey`, which runs both on a sample
of the corpus, and adds the checks that need whole documents.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import pyarrow as pa

from evenlex.algorithms.base import Algorithm, TrainingInput
from evenlex.check import contents, labels
from evenlex.check.profiles import Profile
from evenlex.errors import listing
from evenlex.evaluate.alignment import misaligned, misalignment_warnings
from evenlex.evaluate.texts import Text
from evenlex.runtime.local import map_threads

MOST_OF_A_KIND = 5


def preflight(dev: Mapping[str, pa.Array], texts: Sequence[Text]) -> list[str]:
    """Warnings about the dev and evaluation texts, which need no counting."""
    warnings = misalignment_warnings(misaligned(dev), "dev text")
    warnings += [warning for text in texts for warning in text.warnings]
    if texts and (untested := [name for name in dev if name not in texts[0].lines]):
        warnings.append(
            f"The evaluation text lacks {listing(untested)}, so the mean, the worst cost and the "
            "Gini leave that out. If it goes by another name there, give `evaluate` aliases."
        )
    return warnings


def review(
    algorithm: Algorithm[Any], given: TrainingInput, partial: Collection[str] = ()
) -> list[str]:
    """Warnings from the word tables, which for the `partial` languages are of a sample."""
    corpus, dev = given.corpus, given.dev
    filled = [name for name, table in corpus.items() if len(table)]
    profiles = map_threads(lambda name: Profile(corpus[name]), filled, given.workers, len(filled))
    corpora = dict(zip(filled, profiles, strict=True))
    lists = contents.file_names(corpora)
    corpora = {name: profile for name, profile in corpora.items() if name not in lists}
    if not corpora:
        return condensed(lists)
    devs = {name: Profile(dev[name]) for name in corpora if name in dev and len(dev[name])}
    kinds = [
        lists,
        # A script that belies a name tells which side is wrong, so that message wins.
        labels.mismatches(corpora, devs)
        | labels.wrong_script(devs, "dev set")
        | labels.wrong_script(corpora, "corpus"),
        contents.tiny(corpora, algorithm.size, partial),
        contents.unicode_forms(corpora, devs),
        contents.overlaps(corpus, {name: dev[name] for name in devs}),
        contents.cut_at_marks(corpora),
    ]
    warnings = [warning for found in kinds for warning in condensed(found)]
    if given.rules.byte_level:
        ratios = algorithm.given_ratios([name for name in corpora if name not in devs])
        warnings += contents.equal_ratios(corpora, ratios)
    return warnings


def condensed(findings: Mapping[str, str]) -> list[str]:
    """The first few messages of one kind. The last of them names the other languages."""
    names = list(findings)
    messages = [findings[name] for name in names[:MOST_OF_A_KIND]]
    if rest := names[MOST_OF_A_KIND:]:
        messages[-1] += f" The same kind of fault is in {listing(rest, 40)}."
    return messages
