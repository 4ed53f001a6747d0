"""Superwords: BPE on words, and then on phrases, whose split no longer parts words at spaces."""

import random
from collections.abc import Callable, Mapping
from dataclasses import replace

import polars as pl

from evenlex.algorithms.base import Stages, TrainingInput
from evenlex.algorithms.bpe.options import MergeOptions
from evenlex.algorithms.bpe.standard import MergeInput
from evenlex.config.trainer import Superwords
from evenlex.errors import UserError
from evenlex.model import Model
from evenlex.text import TextRules
from evenlex.text.bytelevel import spans_words
from evenlex.text.components import checked, load
from evenlex.text.presets import PRESETS, WORDS_OF_PHRASES, Component

PHRASES = checked("pre_tokenizer", PRESETS["phrases"]["pre_tokenizer"], "phrases")
PROBES = 3000
# One character or more of each class that split patterns tell apart.
_PROBE_PARTS = [
    *"abAÉǅʰ日กि\u0301 1٣½.,'/-€😀\t\n\r\u00a0\u200b",
    " ",
    " ",
    "'s",
    "'LL",
    "123",
    "the",
]

Merge = Callable[[TrainingInput, MergeOptions, Model | None], Model]


def stages_of(rules: TextRules, settings: Superwords | None) -> Stages | None:
    """The stages for the rules of the `tokenizer` section, or None if there is only one."""
    is_phrases = rules.pre_tokenizer == PHRASES
    if not (settings or is_phrases):
        return None
    settings, key = settings or Superwords(), "trainer.superwords.pre_tokenizer"
    first = checked("pre_tokenizer", WORDS_OF_PHRASES, key) if is_phrases else rules.pre_tokenizer
    second = checked("pre_tokenizer", settings.pre_tokenizer or PHRASES, key)
    stages = Stages(
        replace(rules, pre_tokenizer=first), replace(rules, pre_tokenizer=second), settings
    )
    if len({(each.byte_level, each.maps_bytes) for each in stages[:2]}) > 1:
        raise UserError(
            f"One split of superwords works on bytes, and the other on characters. Set {key} to "
            "a split like that of the tokenizer section, or set tokenizer.preset to phrases."
        )
    _check_coarser(first, second)
    return stages


def _splitter(split: Component | None) -> Callable[[str], list[tuple[int, int]]]:
    """A function that gives the start and end of each word of a text."""
    loaded = load("pre_tokenizer", split or {"type": "Sequence", "pretokenizers": []})
    return lambda text: [span for _, span in loaded.pre_tokenize_str(text)]


def _check_coarser(first: Component | None, second: Component | None) -> None:
    """Refuse a second split that cuts a word of the first, whose tokens it would make useless."""
    rng, splits = random.Random(0), (_splitter(first), _splitter(second))
    probes = ["".join(rng.choices(_PROBE_PARTS, k=rng.randint(2, 8))) for _ in range(PROBES)]
    for text in ["In 2024 it's done.\n\n", *sorted(probes, key=len)]:
        words, phrases = (split(text) for split in splits)
        for start, end in words:
            if any(start < edge < end for span in phrases for edge in span):
                raise UserError(
                    "The second split of superwords may only remove boundaries of the first. But "
                    f"it cuts {text!r} into {[text[a:b] for a, b in phrases]}, where the first "
                    f"keeps {text[start:end]!r} whole. Set tokenizer.preset to phrases, or give "
                    "trainer.superwords.pre_tokenizer a split that suits the first."
                )


def joins_words(rules: TextRules) -> bool:
    """Whether the rules split text, but not at the space between two words."""
    return _splitter(rules.pre_tokenizer)("of the, 1")[:1] in ([(0, 6)], [(0, 7)])


def phrase_caps(sizes: Mapping[str, int], most: int) -> dict[str, int]:
    """Each language's bytes in a sample of `most`, or nothing if all the text fits.

    A language gets its part of the corpus, or if that is less, up to half of an even share.
    """
    if sum(sizes.values()) <= most:
        return {}
    size = pl.col("size")
    least = size.clip(upper_bound=most / (2 * len(sizes)))
    cap = least + (size - least) * (most - least.sum()) / (size - least).sum()
    caps = pl.DataFrame({"size": list(sizes.values())}, {"size": pl.Float64}).select(cap.ceil())
    return dict(zip(sizes, map(int, caps["size"].clip(1)), strict=True))


def train_superwords(
    merge: Merge, given: TrainingInput, options: MergeOptions, settings: Superwords
) -> Model:
    """Train on `given`, and with the last `share` of the merges on `given.phrases`."""
    assert given.phrases
    plan = MergeInput(given.corpus, given.dev, options, None)
    size = plan.first_size + plan.wanted
    options = replace(options, num_merges=None, vocab_size=size, full_size=size)
    first = merge(
        given, replace(options, vocab_size=size - round(settings.share * plan.wanted)), None
    )
    options = replace(options, max_words=settings.max_words)
    if not options.byte_level:  # the alphabet is settled
        options = replace(options, limit_alphabet=0, coverage=1.0)
    model = merge(given.phrases, options, first)
    details = dict(model.details)
    if unsupported := sum(each.details.get("unsupported_tokens", 0) for each in (first, model)):
        details["unsupported_tokens"] = unsupported
    later = model.tokens[len(first.tokens) :]
    details["superwords"] = {"first_id": len(first.tokens), "tokens": sum(map(spans_words, later))}
    return replace(model, details=details)
