"""The settings of a tokenizer that bulk encoding does not apply."""

from tokenizers import Tokenizer


def made_plain(tokenizer: Tokenizer) -> Tokenizer:
    """The same object, changed so that its ids depend on the text alone."""
    tokenizer.no_padding()
    tokenizer.no_truncation()
    if getattr(tokenizer.model, "dropout", None):
        tokenizer.model.dropout = None
    return tokenizer
