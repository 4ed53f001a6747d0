"""What else may lie in a folder that is written to."""

from collections.abc import Mapping, Sequence

from evenlex import progress, storage
from evenlex.errors import UserError, listing
from evenlex.text.companions import MODEL_CONFIG, imposed_class, other_tokenizer_files
from evenlex.text.pretrained import TOKENIZER, TRANSFORMERS_CONFIG

_PAGE_MARK = b'<p class="brand">evenlex report</p>'


def taken(folder: str, reason: str) -> UserError:
    return UserError(
        f"{storage.redact(folder)} {reason}. Choose another output, or replace it with --overwrite."
    )


def refuse_files(folder: str, names: Sequence[str]) -> None:
    if names:
        raise UserError(
            f"{storage.redact(folder)} holds {listing(names)}, which would be lost or be loaded "
            "with the new files. Choose another folder, or pass --overwrite to give that up."
        )


def sole_tokenizer(folder: str, files: Mapping[str, bytes]) -> dict[str, bytes | None]:
    """`files` with tokenizer.json last, and None for all else that transformers would load."""
    absent = dict.fromkeys([*other_tokenizer_files(folder), TRANSFORMERS_CONFIG])
    others = {name: data for name, data in files.items() if name != TOKENIZER}
    return {**absent, **others, TOKENIZER: files.get(TOKENIZER)}


def check_model_config(folder: str, overwrite: bool) -> None:
    """A model's config.json is no part of a tokenizer, so it is never removed."""
    if name := imposed_class(folder):
        problem = (
            f"Because of the {MODEL_CONFIG} in {storage.redact(folder)}, AutoTokenizer applies the "
            f"text rules of {name} to any {TOKENIZER} there."
        )
        if not overwrite:
            raise UserError(f"{problem} Choose another folder, or pass --overwrite to accept that.")
        progress.warn(f"{problem} To keep this one's, load it with PreTrainedTokenizerFast.")


def is_report(page: bytes) -> bool:
    """Whether evenlex wrote this page."""
    return _PAGE_MARK in page
