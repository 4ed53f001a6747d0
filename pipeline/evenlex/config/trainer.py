"""The `trainer` section, for every type but `parity_bpe`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import regex
from pydantic import AfterValidator, Discriminator, Field, Tag, model_validator

from evenlex.config.base import ByteSize, Count, Location, PositiveCount, Section, type_of

MAX_VOCAB_SIZE = 2_000_000
MAX_PIECE_LENGTH = 255
SECTIONS: dict[str, type[TrainerConfig]] = {}  # by `type`
# ISO 15924 codes that are not Unicode's name for one script.
_UNICODE_SCRIPTS = {"Hans": "Hani", "Hant": "Hani", "Jpan": "Hani Hira Kana", "Kore": "Hang Hani"}


def _within_limit(size: int) -> int:
    if size > MAX_VOCAB_SIZE:
        raise ValueError(f"a vocabulary holds at most {MAX_VOCAB_SIZE:,} tokens")
    return size


Size = Annotated[PositiveCount, AfterValidator(_within_limit)]
SizeOrZero = Annotated[Count, AfterValidator(_within_limit)]
Text = Annotated[str, Field(min_length=1)]
TokenList = list[Text] | Location
Coverage = Annotated[float, Field(gt=0, le=1)]


class SpecialToken(Section):
    """A token with the flags of `tokenizers.AddedToken`. A bare string stands for `content`."""

    content: Text
    """The token's text."""
    single_word: bool = False
    """Match only where it is not part of a longer word."""
    lstrip: bool = False
    """Swallow the whitespace on its left."""
    rstrip: bool = False
    """Swallow the whitespace on its right."""
    normalized: bool = False
    """Match in the normalized text, rather than in the original."""
    special: bool = True
    """Leave it out when decoding with `skip_special_tokens`."""

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        if isinstance(value, list):
            raise ValueError('expected text; in YAML, put quotes around a token like "[UNK]"')
        if hasattr(value, "single_word"):  # an AddedToken, in a config built in Python
            value.special = True  # as trainers do; `normalized` then defaults to False
            return {name: getattr(value, name) for name in cls.model_fields}
        return value if isinstance(value, dict) else {"content": value}


class TokensLike(Section):
    """The special tokens of a model that exists."""

    like: Location
    """A run, file, URL or Hub name. Its roles, post-processor and chat templates come too."""


def _list_or_like(value: Any) -> str:
    return "[like]" if isinstance(value, dict | TokensLike) else "[list]"


SpecialTokens = Annotated[
    Annotated[list[SpecialToken], Tag("[list]")] | Annotated[TokensLike, Tag("[like]")],
    Discriminator(_list_or_like),
]


def _known_script(code: str) -> str:
    try:
        script_pattern([code])
    except regex.error:
        raise ValueError(f"{code} is no script; give codes such as Ethi, Taml or Hani") from None
    return code


Scripts = list[Annotated[str, Field(pattern=r"^\w+$"), AfterValidator(_known_script)]]


def script_pattern(codes: Iterable[str]) -> str:
    """A regular expression for one character of these ISO 15924 scripts."""
    names = (name for code in codes for name in _UNICODE_SCRIPTS.get(code, code).split())
    return regex.compile(f"[{''.join(rf'\p{{Script={name}}}' for name in names)}]").pattern


class TrainerConfig(Section):
    """Settings of every trainer. A subclass that gives `type` a value becomes a section."""

    if TYPE_CHECKING:
        type: str

    vocab_size: Size | None = None
    """The exact number of tokens, special ones included. The default is 30,000 (Unigram: 8,000)."""
    special_tokens: SpecialTokens = Field(default=[])
    """Tokens that take the first ids and are cut out of the text: a list, or `{like: MODEL}`."""
    unk_token: Text | None = None
    """Stands for unknown text. The default is `[UNK]`, or none where bytes spell any text."""
    bos_token: Text | None = None
    """Begins a sequence. Like each role, it follows the special tokens if it is not among them."""
    eos_token: Text | None = None
    """Ends a sequence."""
    pad_token: Text | None = None
    """Fills a batch."""
    cls_token: Text | None = None
    """Stands for the whole sequence."""
    sep_token: Text | None = None
    """Separates two sequences."""
    mask_token: Text | None = None
    """Hides a token."""
    template: Text | None = None
    """The special tokens that encoding puts around a sequence, such as `<s> $A </s>`."""
    pair_template: Text | None = None
    """The same for two sequences, such as `[CLS] $A [SEP] $B:1 [SEP]:1`."""
    reserved_tokens: Annotated[Count, Field(le=100_000)] = 0
    """This many spare special tokens, from `<|reserved_0|>` on, follow the others."""
    initial_vocab: TokenList = Field(default=[])
    """Ordinary tokens that come next, whatever the corpus: a list, or a file with one a line."""
    pad_to_multiple_of: Annotated[PositiveCount, Field(le=65_536)] = 1
    """After training, add special tokens, from `<|padding_0|>` on, up to a multiple of this."""
    show_progress: bool = True
    """Report the progress of training."""
    progress_format: Literal["indicatif", "json", "silent"] = "indicatif"
    """How training reports: bars (plain lines in a log), JSON lines, or not at all."""
    memory: ByteSize | None = None
    """A budget for the driver process, or with threads the whole run. Tables are thinned to fit."""

    @classmethod
    def __pydantic_init_subclass__(cls, **_: Any) -> None:
        if kind := type_of(cls):
            SECTIONS.setdefault(kind, cls)

    def _refuse_together(self, key: str, *others: str) -> None:
        """Goes by values, not by which keys were written, so that a dumped config loads again."""
        fields = type(self).model_fields
        given = [name for name in (key, *others) if getattr(self, name) != fields[name].default]
        if len(given) > 1 and given[0] == key:
            raise ValueError(f"{key} cannot be combined with {given[1]}; remove one of them")

    @model_validator(mode="after")
    def _scripts_extend(self) -> Self:
        if getattr(self, "only_scripts", None) and not getattr(self, "extend", None):
            raise ValueError("only_scripts needs extend")
        return self

    @model_validator(mode="after")
    def _pair_follows_single(self) -> Self:
        if self.pair_template and not self.template:
            raise ValueError("pair_template needs template as well")
        return self


class MergeConfig(TrainerConfig):
    """Settings of the trainers that merge pairs."""

    num_merges: SizeOrZero | None = None
    """The number of merges, instead of `vocab_size`."""
    min_frequency: Count = 0
    """Pairs that occur less often are never merged."""
    limit_alphabet: PositiveCount | None = None
    """Keep only this many characters, the most frequent."""
    coverage: Coverage = 1.0
    """Drop the rarest characters, as long as the rest make up more than this share of the text."""
    initial_alphabet: list[Text] = Field(default=[])
    """Characters to include even if the corpus lacks them."""
    continuing_subword_prefix: str | None = None
    """Marks tokens that do not start a word."""

    @model_validator(mode="after")
    def _has_one_size(self) -> Self:
        self._refuse_together("vocab_size", "num_merges")
        return self


class Superwords(Section):
    """Tokens that span words. A bare number stands for `share`."""

    share: Annotated[float, Field(gt=0, lt=1)] = 0.15
    """The share of the merges, the last ones, that may join words."""
    max_words: PositiveCount | None = 4
    """The most words in a token. `null` lifts the limit."""
    max_bytes: ByteSize = 10**9
    """The most text, of all languages together, in which phrases are counted."""
    pre_tokenizer: dict[str, Any] | None = None
    """The split of the second stage and of the output. The default is that of `phrases`."""

    @model_validator(mode="before")
    @classmethod
    def _from_number(cls, value: Any) -> Any:
        return value if isinstance(value, dict) else {"share": value}


class BpeConfig(MergeConfig):
    """Standard BPE."""

    type: Literal["bpe"] = "bpe"
    end_of_word_suffix: str | None = None
    """Marks tokens that end a word."""
    max_token_length: PositiveCount | None = None
    """The most characters in a token (bytes, where text is byte level), affixes not counted."""
    whole_characters: bool | None = None
    """Never join part of a character to another character. By default, on only in `balanced`."""
    require_support: bool | None = None
    """Make no long token of text that is rare in the corpus. By default, on only in `balanced`."""
    superwords: Superwords | None = None
    """Let the last merges join words. By default, on only with the preset `phrases`."""
    byte_fallback: bool = False
    """Add `<0x00>` to `<0xFF>`, which spell the characters that have no token."""
    dropout: Annotated[float, Field(ge=0, le=1)] | None = None
    """The chance that encoding skips a merge. It does not affect training."""
    fuse_unk: bool = False
    """Encode a run of unknown characters as one unknown token."""
    ignore_merges: bool = False
    """Encode a word that is a token as that token. `initial_vocab` turns this on."""
    extend: Location | None = None
    """A tokenizer of this type (run, file, URL or Hub name) whose ids and text rules are kept."""
    only_scripts: Scripts = Field(default=[])
    """With `extend`: every new token has a character of these scripts, such as `[Ethi, Taml]`."""

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        self._refuse_together("only_scripts", "ignore_merges", "fuse_unk")
        affixes = ("continuing_subword_prefix", "end_of_word_suffix")
        # `tokenizers` would spell the affix in bytes too.
        self._refuse_together("byte_fallback", *affixes)
        # These would change how the old tokenizer's own tokens are used.
        self._refuse_together("extend", *affixes, "unk_token", "byte_fallback", "initial_vocab")
        self._refuse_together("superwords", *affixes)
        if self.extend and self.superwords:
            raise ValueError(
                "superwords would change the text rules that extend keeps; remove one of them. "
                "A tokenizer that has superwords gets more of them by extend alone"
            )
        if self.extend and self.vocab_size is None and self.num_merges is None:
            raise ValueError("extend needs num_merges (how many to add) or vocab_size (the total)")
        return self


class WordPieceConfig(MergeConfig):
    """WordPiece: trained as BPE is, and encoded by longest match."""

    type: Literal["wordpiece"]
    continuing_subword_prefix: str | None = "##"
    """Marks tokens that do not start a word."""
    max_input_chars_per_word: PositiveCount = 100
    """Longer words are encoded as the unknown token."""
    fixed_vocab: TokenList = Field(default=[])
    """The whole vocabulary, instead of training one: a list, or a file with one token a line."""

    @model_validator(mode="before")
    @classmethod
    def _has_no_suffix(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        if value.get("end_of_word_suffix"):
            raise ValueError("WordPiece cannot encode with end_of_word_suffix; use type: bpe")
        return {key: item for key, item in value.items() if key != "end_of_word_suffix"}

    @model_validator(mode="after")
    def _fixed_is_not_trained(self) -> Self:
        sizes = ("vocab_size", "num_merges", "min_frequency")
        alphabet = ("limit_alphabet", "coverage", "initial_alphabet")
        self._refuse_together("fixed_vocab", "initial_vocab", *sizes, *alphabet)
        return self


class WordLevelConfig(TrainerConfig):
    """One token for each of the most frequent words."""

    type: Literal["wordlevel"]
    vocab_size: PositiveCount | None = None
    """The most tokens, special ones included. The default is 30,000, and there is no limit."""
    min_frequency: Count = 0
    """Words that occur less often get no token."""
    fixed_vocab: TokenList = Field(default=[])
    """The whole vocabulary, instead of training one: a list, or a file with one token a line."""

    @model_validator(mode="after")
    def _fixed_is_not_trained(self) -> Self:
        self._refuse_together("fixed_vocab", "initial_vocab", "vocab_size", "min_frequency")
        return self


class UnigramConfig(TrainerConfig):
    """A unigram language model, as in SentencePiece."""

    type: Literal["unigram"]
    initial_alphabet: list[Text] = Field(default=[])
    """Characters to include even if the corpus lacks them."""
    coverage: Coverage = 1.0
    """Drop the rarest characters, as long as the rest make up more than this share of the text."""
    byte_fallback: bool = False
    """Add `<0x00>` to `<0xFF>`, which spell the characters that have no token."""
    shrinking_factor: Annotated[float, Field(gt=0, lt=1)] = 0.75
    """The share of the pieces that each round of pruning keeps."""
    max_piece_length: Annotated[PositiveCount, Field(le=MAX_PIECE_LENGTH)] = 16
    """The most characters in a piece (bytes, where text is byte level)."""
    n_sub_iterations: Annotated[PositiveCount, Field(le=100)] = 2
    """Rounds of expectation maximisation between two rounds of pruning."""
    extend: Location | None = None
    """A tokenizer of this type (run, file, URL or Hub name) whose ids and text rules are kept."""
    only_scripts: Scripts = Field(default=[])
    """With `extend`: every new token has a character of these scripts, such as `[Ethi, Taml]`."""

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        self._refuse_together("extend", "unk_token", "byte_fallback", "initial_vocab")
        if self.extend and self.vocab_size is None:
            raise ValueError("extend needs vocab_size (the total, with the old pieces)")
        return self
