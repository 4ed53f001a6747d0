"""Who shares the vocabulary (languages, or groups of them), and how each one's cost is measured."""

from collections import defaultdict

import numpy as np
import pyarrow as pa

from evenlex.counting.words import alike
from evenlex.errors import UserError, listing
from evenlex.kernels.arrays import Floats, Int64s, int64s
from evenlex.sources.languages import english
from evenlex.trainers.options import ParityOptions, Tables


class Parties:
    """A party is measured on its dev set if it has one, else on its corpus.

    The engine's texts are the parties' corpora, in order, and then the dev sets.
    """

    def __init__(self, corpus: Tables, dev: Tables, parity: ParityOptions) -> None:
        dev = {language: dev[language] for language in corpus if language in dev}
        for kind, tables in (("training", corpus), ("dev", dev)):
            if empty := [language for language, table in tables.items() if len(table) == 0]:
                raise UserError(
                    f"There is no {kind} text for {listing(empty)}. Add some, or leave it out."
                )
        self._parity = parity
        self.corpus, self.dev = self._pooled(corpus), self._pooled(dev)
        self.names = list(self.corpus)
        dev_text = {name: len(self.names) + i for i, name in enumerate(self.dev)}
        self._dev_texts = np.array([dev_text.get(name, -1) for name in self.names])
        members = [set(parity.groups.get(name, [name])) for name in self.names]
        self._dev_sets = np.array([len(dev.keys() & own) for own in members])
        self.on_dev = (self._dev_sets > 0) & (not parity.derive_ratios)
        self.judged_texts = np.where(self.on_dev, self._dev_texts, np.arange(len(self.names)))

    def _pooled(self, tables: Tables) -> Tables:
        """A word that two members share stands twice, which changes no pair's count."""
        group_of = {name: key for key, names in self._parity.groups.items() for name in names}
        pooled = defaultdict(list)
        for language, table in tables.items():
            pooled[group_of.get(language, language)].append(table)
        return {name: pa.concat_tables(alike(members)) for name, members in pooled.items()}

    def words(self, party: int) -> int:
        """The words in a party's judged text: the fewest tokens that it could ever take."""
        tables = self.dev if self.on_dev[party] else self.corpus
        return int(int64s(tables[self.names[party]]["count"]).sum())

    def scales(self, first_lengths: Int64s) -> tuple[Floats, Floats]:
        """Each party's `(first, ratio)`: its cost is its judged text's length / first * ratio.

        Beside dev sets, a ratio of 1 means the length of the English one, or else of the shortest.
        """
        own = first_lengths[self.judged_texts].astype(np.float64)
        if not own.all():
            lost = listing(name for name, length in zip(self.names, own, strict=True) if not length)
            raise UserError(f"The alphabet holds no character of {lost}. Raise its limit.")
        given = np.array([self._parity.ratio.get(name, 1.0) for name in self.names])
        if not self.dev:
            return (own if self._parity.ratio else np.ones_like(own)), given
        has_dev = self._dev_sets > 0
        parallel = first_lengths[self._dev_texts] / np.maximum(self._dev_sets, 1)
        name = english(self.dev)
        unit = parallel[self.names.index(name)] if name else parallel[has_dev].min()
        ratio = np.where(has_dev, parallel / unit, given)
        return np.where(self.on_dev, unit * self._dev_sets, own), np.where(self.on_dev, 1.0, ratio)
