"""Chooses and scores the pieces that are added to a Unigram tokenizer.

Old pieces keep their scores. A new one scores as the median old one does, or just above its split
into old pieces if that is more. So it is used where it saves tokens. The far higher scores that a
corpus of few languages gives would also let it break up old pieces, and cost other text more.
"""

import numpy as np
import pyarrow as pa
from tokenizers import Tokenizer

from evenlex.algorithms.base import TrainingInput
from evenlex.encoding import Encoder
from evenlex.encoding.models import WordModel, code_points
from evenlex.encoding.rows import Rows
from evenlex.encoding.usage import word_uses
from evenlex.kernels.arrays import Int64s, offsets_of
from evenlex.model import Model
from evenlex.model.files import tokenizer_files
from evenlex.model.start import shortfall
from evenlex.text.pretrained import TOKENIZER

ADVANTAGE = 0.001  # of a piece over its split, for each character
OUT = -1e9  # the score of a candidate that is not to be used
KEPT_PER_ROUND = 0.75


def extended(
    first: Model, candidates: list[str], size: int, table: pa.Table, given: TrainingInput
) -> Model:
    """`first`, and up to `size` in all the candidates that save the table most tokens."""
    assert first.scores
    tokens, typical = first.tokens + candidates, np.median(first.scores)
    everything = Model(tokens, scores=first.scores + [0.0] * len(candidates))
    saved = tokenizer_files(everything, given.start, given.rules)[TOKENIZER]
    encoder = Encoder(Tokenizer.from_buffer(saved), given.workers)
    scores, ids = encoder.model.scores, np.arange(len(first.tokens), len(tokens))
    scores[ids] = OUT
    parts, bounds = _split(encoder.model, candidates)
    margins = ADVANTAGE * np.diff(offsets_of(candidates))
    split_scores = np.add.reduceat(scores[parts], bounds[:-1]) + margins
    scores[ids] = np.maximum(typical, split_scores).round(6)
    wanted, is_settled = size - len(first.tokens), False
    while not is_settled:
        saving = word_uses(encoder, table)[ids] * _tokens_saved(encoder.model, tokens, ids)
        kept = min(int(np.count_nonzero(saving)), max(wanted, int(KEPT_PER_ROUND * len(ids))))
        is_settled, ranked = kept <= wanted, ids[np.argsort(-saving, kind="stable")]
        ids, dropped = np.split(ranked, [wanted if is_settled else kept])
        scores[dropped] = OUT
    tokens = first.tokens + [tokens[i] for i in ids]
    return Model(tokens, None, first.scores + scores[ids].tolist(), shortfall(len(tokens), size))


def _split(model: WordModel, pieces: list[str]) -> Rows:
    return model.encode(code_points("".join(pieces)), offsets_of(pieces))


def _tokens_saved(model: WordModel, tokens: list[str], ids: Int64s) -> Int64s:
    """For each of these pieces, how many more tokens its text would take without it."""
    lengths, saved = np.array([len(tokens[i]) for i in ids]), np.zeros_like(ids)
    for length in np.unique(lengths):  # pieces of one length are no parts of each other
        some = ids[lengths == length]
        own, model.scores[some] = model.scores[some], OUT
        saved[lengths == length] = np.diff(_split(model, [tokens[i] for i in some])[1]) - 1
        model.scores[some] = own
    return saved
