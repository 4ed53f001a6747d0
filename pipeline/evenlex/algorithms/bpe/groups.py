"""The groups that share the vocabulary, and their costs. Most groups are a single language."""

from collections import defaultdict
from statistics import mean

import numpy as np
import pyarrow as pa

from evenlex.algorithms.bpe.options import ParityOptions
from evenlex.counts.tables import Tables, alike
from evenlex.errors import UserError, listing
from evenlex.kernels.arrays import Floats, Int64s
from evenlex.sources.languages import english


class LanguageGroups:
    """A group is measured on its dev set if it has one, else on its corpus.

    The engine's texts are the groups' corpora, in order, and then the dev sets.
    """

    def __init__(self, corpus: Tables, dev: Tables, parity: ParityOptions) -> None:
        dev = {language: dev[language] for language in corpus if language in dev}
        for kind, tables in (("training", corpus), ("dev", dev)):
            if empty := [language for language, table in tables.items() if len(table) == 0]:
                raise UserError(
                    f"There is no {kind} text for {listing(empty)}. Add some, or leave it out."
                )
        self.parity, self.languages, self.language_dev = parity, corpus, dev
        self.members = defaultdict(list)
        for language in corpus:
            self.members[parity.groups.get(language, language)].append(language)
        self.corpus, self.dev = self._pooled(corpus), self._pooled(dev)
        self.names = list(self.corpus)
        dev_text = {name: len(self.names) + i for i, name in enumerate(self.dev)}
        self._dev_texts = np.array([dev_text.get(name, -1) for name in self.names])
        self._dev_sets = np.array([len(dev.keys() & own) for own in self.members.values()])
        self.on_dev = (self._dev_sets > 0) & (not parity.derive_ratios)
        self.judged_texts = np.where(self.on_dev, self._dev_texts, np.arange(len(self.names)))

    def _pooled(self, tables: Tables) -> Tables:
        """A word that two members share stands twice, which changes no pair's count."""
        return {
            name: pa.concat_tables(alike(present))
            for name, members in self.members.items()
            if (present := [tables[language] for language in members if language in tables])
        }

    def judged(self, group: int) -> pa.Table:
        return (self.dev if self.on_dev[group] else self.corpus)[self.names[group]]

    def refuse_unspelled(self, first_lengths: Int64s) -> None:
        if lost := [
            n for n, i in zip(self.names, self.judged_texts, strict=True) if not first_lengths[i]
        ]:
            raise UserError(f"The alphabet holds no character of {listing(lost)}. Raise its limit.")

    def scales(self, first_lengths: Int64s) -> tuple[Floats, Floats]:
        """Each group's `(first, ratio)`: its cost is its judged text's length / first * ratio.

        Beside dev sets, a ratio of 1 means the length of the English one, or else of the shortest.
        """
        self.refuse_unspelled(first_lengths)
        own, ratios = first_lengths[self.judged_texts].astype(np.float64), self.parity.ratio
        given = np.array(
            [mean(ratios.get(name, 1.0) for name in each) for each in self.members.values()]
        )
        if not self.dev:
            return (own if ratios else np.ones_like(own)), given
        has_dev = self._dev_sets > 0
        parallel = first_lengths[self._dev_texts] / np.maximum(self._dev_sets, 1)
        name = english(self.dev)
        unit = parallel[self.names.index(name)] if name else parallel[has_dev].min()
        ratio = np.where(has_dev, parallel / unit, given)
        return np.where(self.on_dev, unit * self._dev_sets, own), np.where(self.on_dev, 1.0, ratio)
