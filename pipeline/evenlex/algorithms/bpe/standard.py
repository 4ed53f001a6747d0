"""Standard BPE, and the steps before and after merging that parity BPE shares with it."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from evenlex import progress
from evenlex.algorithms.bpe.alphabet import build_alphabet
from evenlex.algorithms.bpe.engine import MergeEngine, Policy, Vocabulary, take_turns
from evenlex.algorithms.bpe.layout import lay_out_words
from evenlex.algorithms.bpe.options import MergeOptions
from evenlex.counts.tables import Expendable, Tables, add_tables
from evenlex.kernels.arrays import int64s
from evenlex.kernels.bpe import ID_BITS
from evenlex.kernels.bpe.words import Words
from evenlex.model import Merges, Model
from evenlex.model.start import check_size
from evenlex.model.vocabulary import uses_by_id
from evenlex.process import release_memory

MANY_LANGUAGES = 64  # so many share enough words that it pays to lay each out only once
LEAST_SAMPLE, SAMPLE_ONE_IN = 500, 32  # words


class MergeInput:
    """Tables with their alphabet, from which engines start.

    The engine's texts are the corpus, the dev sets, and any `further` tables.
    """

    def __init__(
        self,
        corpus: Tables,
        dev: Tables,
        options: MergeOptions,
        base: Model | None,
        further: Tables | None = None,
    ) -> None:
        self.options, self._corpus, self._dev = options, corpus, dev
        self._further, self._languages = further or {}, list(corpus)
        self._base = base.merges if base and base.merges else Merges([], [], [], [])
        self._alphabet = build_alphabet(corpus, dev, options, base.tokens if base else ())
        ids, prefix = self._alphabet.ids, options.prefix
        self._inherited = np.array(
            [
                (ids[left], ids[right], ids[left + right.removeprefix(prefix)])
                for left, right in zip(self._base.left, self._base.right, strict=True)
            ],
            np.int32,
        ).reshape(-1, 3)
        self.first_size = len(ids)
        if options.total_symbols and options.num_merges is not None:
            size = max(options.num_merges, self.first_size)
            self.options = replace(options, vocab_size=size, num_merges=None)
        if self.options.vocab_size is None:
            self.wanted = options.num_merges or 0
        else:
            check_size(self.options.vocab_size, self.first_size)
            self.wanted = self.options.vocab_size - self.first_size

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        tokens = list(self._alphabet.ids)
        symbols = [int(token in self._alphabet.symbols) for token in tokens]
        for token in self._inherited[:, 2].tolist():
            bare = tokens[token - 1].removeprefix(self.options.prefix)
            symbols[token - 1] = max(1, len(bare.removesuffix(self.options.suffix)))
        keys = self._inherited[:, 0].astype(np.int64) << ID_BITS | self._inherited[:, 1]
        return Vocabulary(tokens, symbols, frozenset(keys.tolist()))

    @property
    def tables(self) -> list[pa.Table]:
        return [*self._corpus.values(), *self._dev.values(), *self._further.values()]

    def with_corpus(self, corpus: Tables) -> MergeInput:
        """The same alphabet and sizes, for other tables of the same languages."""
        other = copy(self)
        other._corpus = corpus
        return other

    def words(self) -> Words:
        """The words laid out, with the inherited merges applied. A corpus word weighs its count."""
        words = lay_out_words(self.tables, self._alphabet, self.options, self._inherited)
        words.runs["weight"] = words.runs["count"] * (words.runs["text"] < len(self._corpus))
        return words

    def start(self, words: Words | None = None, is_standard: bool = False) -> MergeEngine:
        """An engine that merges these words in place, by default freshly laid out ones.

        A standard one has no rules on tokens, and goes on to the size after superwords.
        """
        options, wanted = self.options, self.wanted
        if is_standard:
            options = replace(options, whole_characters=False, require_support=False)
            wanted = options.full_size - self.first_size if options.full_size else wanted
        return MergeEngine(words or self.words(), self._vocabulary, options, wanted)

    def model(
        self, engine: MergeEngine, languages: Sequence[str | None], unowned: int = 0
    ) -> Model:
        """The result. Merges after the first `unowned` are credited to `languages`."""
        tokens, log, base = engine.tokens(), engine.merges(), self._base
        owners = [languages[i] for i in log["language"][unowned:].tolist()]
        merges = Merges(
            base.left + [tokens[i] for i in log["left"].tolist()],
            base.right + [tokens[i] for i in log["right"].tolist()],
            base.frequency + log["count"].tolist(),
            base.language + [None] * (len(log["left"]) - len(owners)) + owners,
        )
        warnings = []
        if engine.done < engine.wanted:
            warnings.append(
                f"The corpus ran out of pairs to merge at {len(tokens) - 1:,} tokens, "
                f"{engine.wanted - engine.done:,} short of what was asked. Add text, or lower "
                "the size or min_frequency."
            )
        unsupported = int(log["unsupported"].sum())
        details = {"unsupported_tokens": unsupported} if unsupported else {}
        uses = uses_by_id(engine.usage(self._languages)) if self.options.counts_uses else None
        return Model(tokens[1:], merges, warnings=warnings, details=details, uses=uses)


def train_bpe(corpus: Tables, options: MergeOptions, base: Model | None = None) -> Model:
    """Merge the most frequent pair of all the text, again and again, extending `base`."""
    samples = {}
    if len(corpus) >= MANY_LANGUAGES and not options.has_budget:
        samples = {name: _most_frequent(t) for name, t in corpus.items() if options.counts_uses}
        summed = Expendable(all=add_tables(corpus.values()))
        _free_tables(corpus)
        # The uses of summed tables are counted below, with the samples.
        corpus, options = summed, replace(options, counts_uses=False)
    training = MergeInput(corpus, {}, options, base, samples)
    with progress.stage("Merging", training.wanted, "merges") as advance:
        engine = training.start()
        _free_tables(corpus)
        engine.run(Policy(take_turns()), advance)
    model = training.model(engine, [None])
    if samples:
        uses = uses_by_id(engine.usage(["all"]), engine.usage(list(samples), first=1))
        return replace(model, uses=uses)
    return model


def _most_frequent(table: pa.Table) -> pa.Table:
    """The words that tell which tokens are a language's, once the tables have been summed."""
    counts, size = int64s(table["count"]), max(LEAST_SAMPLE, len(table) // SAMPLE_ONE_IN)
    return table.filter(counts > np.partition(counts, -size)[-size]) if len(table) > size else table


def _free_tables(corpus: Tables) -> None:
    """Free the tables if nothing needs them after training."""
    if isinstance(corpus, Expendable):
        corpus.clear()
        release_memory()
