"""Train a model with YouTokenToMe's words, alphabet and ids, and our merge engine."""

import re
from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import polars as pl
import pyarrow as pa
from tokenizers import models

from evenlex import progress, storage
from evenlex.algorithms.bpe.alphabet import count_characters, kept_characters
from evenlex.algorithms.bpe.options import MergeOptions
from evenlex.algorithms.bpe.standard import train_bpe
from evenlex.config.source import Source
from evenlex.config.trainer import MAX_VOCAB_SIZE
from evenlex.counts.counter import count_streams, streams_of
from evenlex.counts.tables import add_tables, rows_of, sum_rows
from evenlex.errors import UserError
from evenlex.kernels.arrays import string_buffers
from evenlex.sources.plan import plan_shards
from evenlex.sources.read import Batch
from evenlex.text import TextRules
from evenlex.yttm.model import CONVERT, SPACE, SPECIALS, check_replaceable, threads, untrained


def train(
    data: str, model: str, vocab_size: int, coverage: float, n_threads: int, ids: Mapping[str, int]
) -> None:
    """Train on `data` and write `model`. `ids` is by role, and -1 leaves a token out."""
    workers, specials = threads(n_threads), _specials(ids, vocab_size)
    if not 0 < coverage <= 1:
        raise UserError(f"coverage is {coverage}. Give a number above 0, and at most 1.")
    tokenizer = untrained()
    words, characters = _count(data, model, TextRules.from_tokenizer(tokenizer), workers)
    options = MergeOptions(
        vocab_size=vocab_size,
        first_tokens=(*specials.values(), *_alphabet(words, characters, coverage)),
        limit_alphabet=0,  # beyond the first tokens
        has_unknown=True,
        workers=workers,
    )
    trained = train_bpe({"und": _parted(words, list(specials.values()))}, options)
    for warning in trained.warnings:
        progress.warn(warning)

    if max(specials) >= len(trained.tokens):
        raise UserError(
            f"The text yields only {len(trained.tokens):,} tokens, so {specials[max(specials)]} "
            f"cannot have the id {max(specials)}. Give it a lower one, or add text."
        )
    tokens = trained.tokens[len(specials) :]
    for index, token in specials.items():
        tokens.insert(index, token)
    assert trained.merges is not None
    tokenizer.model = models.BPE(
        {token: index for index, token in enumerate(tokens)},
        list(zip(trained.merges.left, trained.merges.right, strict=True)),
        unk_token=SPECIALS["unk"],
        fuse_unk=True,
    )
    storage.write_bytes(model, tokenizer.to_str().encode())
    progress.note(f"Saved {len(tokens):,} tokens to {storage.redact(model)}")


def _specials(ids: Mapping[str, int], vocab_size: int) -> dict[int, str]:
    """The special tokens by id, in ascending order."""
    if not 0 < vocab_size <= MAX_VOCAB_SIZE:
        raise UserError(f"vocab_size is {vocab_size}. Give one from 1 to {MAX_VOCAB_SIZE:,}.")
    roles: dict[int, str] = {}
    for role, index in ids.items():
        if index == -1 and role != "unk":
            continue
        if not 0 <= index < vocab_size:
            none = "" if role == "unk" else ", or -1 for no such token"
            raise UserError(f"{role}_id is {index}. Give an id from 0 to {vocab_size - 1}{none}.")
        if roles.setdefault(index, role) != role:
            raise UserError(f"{roles[index]}_id and {role}_id are both {index}. Change one.")
    return {index: SPECIALS[roles[index]] for index in sorted(roles)}


def _count(data: str, model: str, rules: TextRules, workers: int) -> tuple[pa.Table, int]:
    """The words of the text, and the number of its characters, whitespace included."""
    shards, characters = plan_shards([Source(path=data, format="text")]), []
    if storage.absolute(model) in {shard.file.url for shard in shards}:
        raise UserError(f"The model would replace the text in {model}. Give it another name.")
    check_replaceable(model)

    def measured(stream: Iterable[Batch]) -> Iterator[Batch]:
        for batch in stream:
            text, offsets = string_buffers(batch.documents)
            first_bytes = text[offsets[0] : offsets[-1]].view(np.int8) >= -64
            characters.append(int(np.count_nonzero(first_bytes)))
            yield batch

    with progress.stage("Counting", sum(shard.nbytes for shard in shards)) as advance:
        try:
            tables = count_streams(
                rules, map(measured, streams_of(shards)), workers, advance
            ).tables
        except UserError as error:  # its advice may be to change a config, and here is none
            problem, advice, _ = str(error).partition("Give the source")
            raise UserError(problem + (CONVERT if advice else "")) from None
    if not any(map(len, tables.values())):
        raise UserError(f"{storage.redact(data)} holds no words. Give a file of text.")
    return add_tables(tables.values()), sum(characters)


def _alphabet(words: pa.Table, characters: int, coverage: float) -> list[str]:
    """The space, then the characters that coverage keeps, the most frequent first."""
    counts = {c: sum(forms) for c, forms in count_characters([words], False).items() if c != SPACE}
    whitespace = {SPACE: characters - sum(counts.values())}
    kept = set(kept_characters(counts | whitespace, SPACE, None, coverage)) - {SPACE}
    return [SPACE, *sorted(kept, key=lambda c: (counts[c], c), reverse=True)]


def _parted(words: pa.Table, specials: list[str]) -> pa.Table:
    """Words cut inside each special token that they spell, so that no merge takes its id."""
    if not re.search("|".join(specials).encode(), string_buffers(words["word"])[0].data):
        return words
    parts = pl.col("word").str.replace_many({token: f"< {token[1:]}" for token in specials})
    return sum_rows(rows_of([words]).with_columns(parts.str.split(" ")).explode("word"))
