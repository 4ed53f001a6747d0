"""Makes a run's vocabulary.parquet."""

import polars as pl
from tokenizers import AddedToken, Tokenizer

from evenlex.algorithms.base import TrainingInput
from evenlex.encoding import Encoder
from evenlex.encoding.usage import table_usage
from evenlex.job import Job
from evenlex.model import Model
from evenlex.model.files import added_tokens, parquet_file, tokenizer_files
from evenlex.model.vocabulary import token_table, uses_by_id
from evenlex.text.pretrained import TOKENIZER


def vocabulary_file(job: Job, given: TrainingInput, model: Model) -> bytes:
    added, uses = added_tokens(model, job.rules), model.uses
    if uses is None:
        saved = tokenizer_files(model, job.start, job.rules)[TOKENIZER]
        encoder = Encoder(Tokenizer.from_buffer(saved), given.workers)
        uses = uses_by_id(table_usage(encoder, (given.phrases or given).corpus))
    uses = uses.collect().lazy()  # first, as it needs no GIL while tokenizer.json is being made
    rows = token_table(model.tokens, added, job.rules.maps_bytes, job.start.settings).lazy()
    rows = rows.join(uses, "id", "left", maintain_order="left")
    rows = rows.with_columns(pl.col("uses").fill_null(0))
    if old := job.algorithm.extended:
        ids = _old_ids(model, len(old.model.tokens), old.tokenizer, added, job.start.prefix)
        rows = rows.with_columns(old_ids=pl.Series(ids, dtype=pl.List(pl.Int64)))
    return parquet_file(rows)


def _old_ids(
    model: Model, old_size: int, old: Tokenizer, added: list[AddedToken], prefix: str
) -> list[list[int] | None]:
    """By id, a new token's ids under the old tokenizer, and None for an old token."""
    pieces = {token: [i] for i, token in enumerate(model.tokens[:old_size])}
    for name in {token.content for token in added} - pieces.keys():
        pieces[name] = old.encode(name, add_special_tokens=False).ids

    def pieces_of(token: str) -> list[int]:
        return pieces.get(token) or [piece.id for piece in old.model.tokenize(token)]

    for left, right in zip(*model.merges[:2], strict=True) if model.merges else ():
        if (token := left + right.removeprefix(prefix)) not in pieces:
            pieces[token] = pieces_of(left) + pieces_of(right)
    return [None] * old_size + list(map(pieces_of, model.tokens[old_size:]))
