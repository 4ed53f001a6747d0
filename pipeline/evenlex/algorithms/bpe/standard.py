"""Standard BPE, and the steps before and after merging that parity BPE shares with it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from evenlex import progress
from evenlex.algorithms.bpe.alphabet import build_alphabet
from evenlex.algorithms.bpe.engine import MergeEngine, Policy, Vocabulary, take_turns
from evenlex.algorithms.bpe.layout import lay_out_words
from evenlex.algorithms.bpe.options import MergeOptions
from evenlex.counts.tables import Expendable, Tables, add_tables
from evenlex.encoding.models import apply_merges
from evenlex.kernels.arrays import Int32s, Int64s
from evenlex.kernels.bpe import ID_BITS
from evenlex.model import Merges, Model
from evenlex.model.start import check_size
from evenlex.process import release_memory

MANY_LANGUAGES = 64  # so many share enough words that it pays to lay each out only once


class MergeInput:
    """Tables with their alphabet, from which engines start. Texts are the corpus, then dev sets."""

    def __init__(
        self, corpus: Tables, dev: Tables, options: MergeOptions, base: Model | None
    ) -> None:
        self.options, self._corpus, self._dev = options, corpus, dev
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
        self.wanted = self._wanted()

    def _wanted(self) -> int:
        size = self.options.vocab_size
        if size is None:
            return self.options.num_merges or 0
        check_size(size, self.first_size)
        return size - self.first_size

    def count_first_tokens_as_merges(self) -> None:
        if self.options.num_merges is not None:
            size = max(self.options.num_merges, self.first_size)
            self.options = replace(self.options, vocab_size=size, num_merges=None)
            self.wanted = self._wanted()

    def _premerge(self, symbols: Int32s, bounds: Int64s) -> tuple[Int32s, Int64s]:
        return apply_merges(symbols[: bounds[-1]], bounds, self._inherited)

    def _vocabulary(self) -> Vocabulary:
        tokens = list(self._alphabet.ids)
        symbols = [int(token in self._alphabet.symbols) for token in tokens]
        for token in self._inherited[:, 2].tolist():
            bare = tokens[token - 1].removeprefix(self.options.prefix)
            symbols[token - 1] = max(1, len(bare.removesuffix(self.options.suffix)))
        keys = self._inherited[:, 0].astype(np.int64) << ID_BITS | self._inherited[:, 1]
        return Vocabulary(tokens, symbols, frozenset(keys.tolist()))

    def start(self, options: MergeOptions | None = None) -> MergeEngine:
        """An engine on unmerged words, in which a corpus word weighs its count."""
        tables = [*self._corpus.values(), *self._dev.values()]
        premerge = self._premerge if len(self._inherited) else None
        words = lay_out_words(tables, self._alphabet, self.options, premerge)
        words.runs["weight"] = words.runs["count"] * (words.runs["text"] < len(self._corpus))
        return MergeEngine(words, self._vocabulary(), options or self.options, self.wanted)

    def model(
        self, engine: MergeEngine, languages: Sequence[str | None], unowned: int = 0
    ) -> Model:
        """The result. Merges after the first `unowned` are credited to `languages`."""
        tokens, log, base = engine.tokens(), engine.merges(), self._base
        owners = [languages[i] for i in log["language"][unowned:].tolist()]
        merges = Merges(
            base.left + [tokens[i] for i in log["left"].tolist()],
            base.right + [tokens[i] for i in log["right"].tolist()],
            [None] * len(base.left) + log["count"].tolist(),
            [None] * (len(base.left) + len(log["left"]) - len(owners)) + owners,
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
        return Model(tokens[1:], merges, warnings=warnings, details=details)


def train_bpe(corpus: Tables, options: MergeOptions, base: Model | None = None) -> Model:
    """Merge the most frequent pair of all the text, again and again, extending `base`."""
    if len(corpus) >= MANY_LANGUAGES and not options.has_budget:
        summed = Expendable(all=add_tables(corpus.values()))
        _free_tables(corpus)
        corpus = summed
    training = MergeInput(corpus, {}, options, base)
    with progress.stage("Merging", training.wanted, "merges") as advance:
        engine = training.start()
        _free_tables(corpus)
        engine.run(Policy(take_turns()), advance)
    return training.model(engine, [None])


def _free_tables(corpus: Tables) -> None:
    """Free the tables if nothing needs them after training."""
    if isinstance(corpus, Expendable):
        corpus.clear()
        release_memory()
