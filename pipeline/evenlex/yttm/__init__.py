"""YouTokenToMe's Python class, over any `tokenizer.json`. `commands` has its commands."""

import os
from array import array
from collections.abc import Collection, Iterable, Sequence
from enum import Enum
from functools import cached_property
from itertools import chain, pairwise
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from evenlex.encoding.rows import Rows, map_blocks
from evenlex.errors import UserError
from evenlex.kernels.arrays import offsets_of, string_column, strings
from evenlex.process import library_call
from evenlex.yttm import training
from evenlex.yttm.model import BadRow, LoadedModel, Options, threads

Location = str | os.PathLike[str]


class OutputType(Enum):
    ID = 1
    SUBWORD = 2


class BPE:
    """Encodes and decodes with a tokenizer: a run, a `tokenizer.json`, or the URL of either."""

    def __init__(self, model: Location, n_threads: int = -1) -> None:
        self._workers = threads(n_threads)
        self._model = LoadedModel(os.fspath(model))

    @staticmethod
    @library_call()
    def train(
        data: Location,
        model: Location,
        vocab_size: int,
        coverage: float = 1.0,
        n_threads: int = -1,
        pad_id: int = 0,
        unk_id: int = 1,
        bos_id: int = 2,
        eos_id: int = 3,
    ) -> BPE:
        """Train on the lines of `data`, and write a `tokenizer.json` under the name `model`."""
        ids = {"pad": pad_id, "unk": unk_id, "bos": bos_id, "eos": eos_id}
        training.train(os.fspath(data), os.fspath(model), vocab_size, coverage, n_threads, ids)
        return BPE(model, n_threads)

    def encode(
        self,
        sentences: str | Iterable[str],
        output_type: OutputType = OutputType.ID,
        bos: bool = False,
        eos: bool = False,
        reverse: bool = False,
        dropout_prob: float = 0,
    ) -> list[Any]:
        """A list of ids or subwords for each sentence; for a single string, just that list."""
        if not isinstance(output_type, OutputType):
            raise TypeError(f"output_type must be an evenlex.OutputType, not {output_type!r}")
        subwords = output_type is OutputType.SUBWORD
        options = self._model.options(subwords, bos, eos, reverse, dropout_prob)
        if isinstance(sentences, str):
            return self._encode([sentences], options)[0]
        return self._encode(list(sentences), options)

    @library_call()
    def _encode(self, texts: list[str], options: Options) -> list[list[Any]]:
        def block(first: int, stop: int) -> list[list[Any]]:
            (ids, offsets), unknown = self._model.encode(string_column(texts[first:stop]), options)
            objects = self._subwords if options.subwords else self._ids
            if unknown:
                objects = np.concatenate([objects, np.array(unknown, object)])
            chosen = objects.take(ids)
            return [chosen[a:b].tolist() for a, b in pairwise(offsets.tolist())]

        return list(chain.from_iterable(map_blocks(block, offsets_of(texts), self._workers)))

    def decode(
        self,
        ids: Sequence[int] | Sequence[Sequence[int]],
        ignore_ids: Collection[int] | None = None,
    ) -> list[str]:
        """The text of each list of ids. A single list gives a list of one text."""
        lists: Sequence[Any] = [ids] if len(ids) and np.ndim(ids[0]) == 0 else ids
        ignored = [] if ignore_ids is None else list(ignore_ids)

        def block(first: int, stop: int) -> list[str]:
            try:
                text = self._model.decode(_id_rows(lists[first:stop]), ignored)
            except BadRow as bad:
                raise UserError(f"ids[{first + bad.row}]: {bad}") from None
            return cast(list[str], strings(*text).to_pylist())

        return list(chain.from_iterable(map_blocks(block, offsets_of(lists), self._workers)))

    def vocab(self) -> list[str]:
        return list(self._model.tokens)

    def vocab_size(self) -> int:
        return len(self._model.tokens)

    def subword_to_id(self, subword: str) -> int:
        """Its id; or else that of the unknown token, or -1 if the model has none."""
        found = self._model.tokenizer.token_to_id(subword)
        return self._model.unknown if found is None else found

    def id_to_subword(self, id: int) -> str:
        if not 0 <= id < self.vocab_size():
            raise UserError(self._model.out_of_range(id))
        return self._model.tokens[id]

    # Results share one Python object per token, which saves most of their time and memory.
    @cached_property
    def _ids(self) -> NDArray[Any]:
        return np.arange(self.vocab_size()).astype(object)

    @cached_property
    def _subwords(self) -> NDArray[Any]:
        return np.array(self._model.tokens, object)


def _id_rows(lists: Sequence[Sequence[int]]) -> Rows:
    ids = array("q")  # refuses what is not an integer, where NumPy would round it
    for row in lists:
        ids.fromlist(row if isinstance(row, list) else list(row))
    return np.frombuffer(ids, np.int64), offsets_of(lists)
