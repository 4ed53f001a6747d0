"""Write a SentencePiece model, and check it with that library."""

import math
from itertools import groupby
from typing import Any

from evenlex import progress
from evenlex.export.original import Files, Original
from evenlex.model import tokens_by_id, unknown_id
from evenlex.model.companions import special_tokens
from evenlex.model.consumers import Inexpressible, adds_first_space, check_sentencepiece
from evenlex.model.start import BYTE_TOKENS

SENTENCEPIECE = "tokenizer.model"
ROUNDING = 1e-6  # of a line's score, which SentencePiece sums in 32 bits


def sentencepiece_file(original: Original) -> Files:
    from sentencepiece import SentencePieceProcessor

    check_sentencepiece(original.rules, original.model)
    if (unknown := unknown_id(original.model)) < 0:
        raise Inexpressible("it needs an unknown token: set trainer.unk_token")
    proto = _proto(original, unknown)
    data = proto.SerializeToString()
    try:
        processor = SentencePieceProcessor(model_proto=data)
    except RuntimeError as error:
        raise Inexpressible(f"it cannot load the pieces ({error})") from None

    def are_same(old: list[int], new: list[int]) -> bool:
        """A run of unknown tokens counts as one, and Unigram's splits of equal score as equal."""
        if old == new:
            return True
        old, new = (
            [i for key, run in groupby(ids) for i in ([key] if key == unknown else run)]
            for ids in (old, new)
        )
        scores = (sum(proto.pieces[i].score for i in ids) for ids in (old, new))
        is_unigram = original.model["type"] == "Unigram"
        return math.isclose(*scores, rel_tol=ROUNDING) if is_unigram else old == new

    # SentencePiece never finds control tokens in text.
    controls = [token.content for token in original.rules.special_tokens if token.special]
    if any("\0" in token for token in tokens_by_id(original.tokenizer)):
        progress.note("SentencePiece cannot hold U+0000, so text with it gets other ids.")
        controls.append("\0")
    texts = [
        text.lstrip(" ▁") if adds_first_space(original.rules) else text
        for text in original.normalized(original.sample())
        if not any(name in text for name in controls)
    ]
    original.compare(processor.encode, texts, are_same)
    return {SENTENCEPIECE: data}


def _proto(original: Original, unknown: int) -> Any:
    from sentencepiece.sentencepiece_model_pb2 import ModelProto  # type: ignore[attr-defined]

    tokenizer, model = original.tokenizer, original.model
    roles = special_tokens(original.settings, tokenizer) | {
        "unk_token": tokenizer.id_to_token(unknown)
    }
    trainer = {"model_type": model["type"].upper(), "byte_fallback": model["byte_fallback"]}
    for role in ("unk", "bos", "eos", "pad"):
        name = roles.get(f"{role}_token")
        trainer |= {f"{role}_id": tokenizer.token_to_id(name) if name else -1}
        trainer |= {f"{role}_piece": name or ""}
    if model["type"] == "Unigram":
        scores = dict(model["vocab"])
    else:  # of the pairs that spell a piece, it merges the one whose piece scores highest
        ranked = reversed(list(enumerate(model["merges"])))
        scores = {left + right: -rank for rank, (left, right) in ranked}
    kinds = {
        token.content: "CONTROL" if token.special else "USER_DEFINED"
        for token in original.rules.special_tokens
    }
    kinds |= dict.fromkeys(BYTE_TOKENS if model["byte_fallback"] else (), "BYTE")
    kinds |= {"": "UNUSED", str(roles["unk_token"]): "UNKNOWN"}
    names = ("" if "\0" in name else name for name in tokens_by_id(tokenizer))
    pieces = [
        {"piece": name or f"<|unused_{i}|>", "score": scores.get(name, 0), "type": kinds.get(name)}
        for i, name in enumerate(names)
    ]
    normalizer = {
        "name": "identity",
        "add_dummy_prefix": adds_first_space(original.rules),
        "remove_extra_whitespaces": False,
    }
    trainer["vocab_size"] = len(pieces)
    return ModelProto(pieces=pieces, trainer_spec=trainer, normalizer_spec=normalizer)
