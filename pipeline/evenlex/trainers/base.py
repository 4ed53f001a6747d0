"""What the trainer classes share: checked attributes, and changing a tokenizer in place."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar

from pydantic import ValidationError
from pydantic_core import to_json
from tokenizers import AddedToken, Tokenizer

from evenlex import progress
from evenlex.algorithms import algorithm_for
from evenlex.algorithms.base import TrainingInput
from evenlex.config.trainer import TrainerConfig
from evenlex.counts.tables import Tables, add_tables
from evenlex.errors import UserError, did_you_mean
from evenlex.model import Model, saved_model
from evenlex.model.files import model_section, token_ids
from evenlex.model.start import Start, first_characters
from evenlex.model.templates import with_ids
from evenlex.process import library_call
from evenlex.runtime.machine import cores
from evenlex.text import TextRules, as_special
from evenlex.text.bytelevel import ALPHABET

AFFIXES = ("continuing_subword_prefix", "end_of_word_suffix")


@dataclass(kw_only=True)
class Trainer:
    """The base of the trainer classes. Their arguments are attributes too, and can be changed."""

    MODEL: ClassVar[str]  # the type of model that it trains
    CONFIG: ClassVar[tuple[type[TrainerConfig], str]]  # the section that checks its arguments

    progress_format: str = "indicatif"
    _word_count: int = field(default=0, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        self._config()

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in (known := [entry.name for entry in fields(self)]):
            raise AttributeError(f"{type(self).__name__} has no {name}.{did_you_mean(name, known)}")
        if name == "special_tokens":
            value = _added_tokens(value or [])
        elif name == "initial_alphabet" and value is not None:
            value = list(first_characters(value))
        super().__setattr__(name, value)

    def get_word_count(self) -> int:
        """The number of distinct words in the last training's corpus."""
        return self._word_count

    def _config(self, **changes: Any) -> TrainerConfig:
        section, kind = self.CONFIG
        arguments = {entry.name: getattr(self, entry.name) for entry in fields(self) if entry.init}
        if arguments.get("initial_alphabet", ()) is None:
            del arguments["initial_alphabet"]
        try:
            return section.model_validate({"type": kind, **arguments, **changes})
        except ValidationError as error:
            problem = error.errors()[0]
            place = ".".join([type(self).__name__, *map(str, problem["loc"])])
            raise UserError(f"{place}: {problem['msg'].removeprefix('Value error, ')}.") from None

    @contextmanager
    def _rules(self, tokenizer: Tokenizer) -> Iterator[TextRules]:
        """Check all that can be checked before counting, and report progress as asked."""
        if not isinstance(tokenizer, Tokenizer):
            raise UserError(
                f"Expected a tokenizers.Tokenizer first, and got a {type(tokenizer).__name__}."
            )
        if (kind := type(tokenizer.model).__name__) != self.MODEL:
            raise UserError(
                f"{type(self).__name__} can only train a {self.MODEL} model, and this tokenizer's "
                f"is {kind}. Make it with Tokenizer(models.{self.MODEL}())."
            )
        with progress.using(algorithm_for(self._config()).progress_style), library_call():
            yield TextRules.from_tokenizer(tokenizer, getattr(self, "special_tokens", ()))

    def _fit(
        self, tokenizer: Tokenizer, rules: TextRules, corpus: Tables, dev: Tables, **changes: Any
    ) -> None:
        config = self._config(**changes)
        start = self._start(tokenizer, rules)
        model = algorithm_for(config).train(TrainingInput(start, rules, corpus, dev, cores()))
        _install(tokenizer, model, start.settings, rules)
        self._word_count = len(add_tables(corpus.values()))
        if rules.python_components:
            explain_saving(tokenizer)
        for message in model.warnings:
            warnings.warn(message, stacklevel=3)

    def _start(self, tokenizer: Tokenizer, rules: TextRules) -> Start:
        """The model keeps its options, but for the affixes, which are the trainer's."""
        saved = saved_model(tokenizer)
        settings = {key: saved[key] for key in saved if key not in ("vocab", "merges")}
        blank = None if self.MODEL == "BPE" else ""
        settings |= {key: getattr(self, key) or blank for key in AFFIXES if key in settings}
        tokens = [token.content for token in rules.special_tokens]
        if self.MODEL == "Unigram":  # the one model whose unknown token the trainer names
            unknown = settings["unk_token"] = getattr(self, "unk_token", None)
            tokens = [unknown, *tokens] if unknown and unknown not in tokens else tokens
        alphabet = getattr(self, "initial_alphabet", ())
        if alphabet is None and rules.byte_level and self._drops_unknown(settings):
            alphabet = ALPHABET
        return Start(tuple(tokens), tuple(alphabet or ()), settings)

    def _drops_unknown(self, settings: dict[str, Any]) -> bool:
        """Whether encoding would leave out what the alphabet lacks, which nobody asked for."""
        is_limited = getattr(self, "limit_alphabet", None) is not None
        return self.MODEL == "BPE" and not settings["unk_token"] and not is_limited


def _added_tokens(tokens: Any) -> list[AddedToken]:
    listed = list(tokens)  # a generator can be read only once
    if isinstance(tokens, str) or not all(isinstance(token, str | AddedToken) for token in listed):
        raise UserError("special_tokens must be a list of strings and AddedTokens.")
    return list(map(as_special, listed))


def _install(
    tokenizer: Tokenizer, model: Model, settings: dict[str, Any], rules: TextRules
) -> None:
    """Setting `tokenizer.model` would leave its added tokens their old ids, so all is set anew."""
    ids = token_ids(model)
    kept = ("normalizer", "pre_tokenizer", "decoder", "encode_special_tokens")
    attributes = {name: getattr(tokenizer, name) for name in kept}
    padding, truncation = tokenizer.padding, tokenizer.truncation
    state = {
        "post_processor": with_ids(rules.post_processor, ids),
        "model": model_section(model, ids, settings),
    }
    tokenizer.__setstate__(to_json(state))
    for name, value in attributes.items():
        setattr(tokenizer, name, value)
    tokenizer.add_tokens(list(rules.special_tokens))
    if padding:
        pad_id = ids.get(padding["pad_token"], padding["pad_id"])
        tokenizer.enable_padding(**padding | {"pad_id": pad_id})
    if truncation:
        tokenizer.enable_truncation(**truncation)


def explain_saving(tokenizer: Tokenizer) -> None:
    """Say it now, and have this one object's `save` and `to_str` say it when they are called."""
    progress.note(_obstacle(tokenizer))
    for method in ("save", "to_str"):
        setattr(tokenizer, method, _checked(getattr(Tokenizer, method), tokenizer))


def _checked(method: Callable[..., Any], tokenizer: Tokenizer) -> Callable[..., Any]:
    def call(*arguments: Any, **options: Any) -> Any:
        if obstacle := _obstacle(tokenizer):
            raise UserError(obstacle)
        return method(tokenizer, *arguments, **options)

    return call


def _obstacle(tokenizer: Tokenizer) -> str:
    return " ".join(
        f"The {kind} is written in Python, which tokenizer.json cannot hold. To save the "
        f"tokenizer, set its {kind} to None, and set it again after loading."
        for kind in TextRules.from_tokenizer(tokenizer).python_components
    )
