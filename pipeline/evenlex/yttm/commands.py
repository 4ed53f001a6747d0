"""The output of `encode`, `decode` and `vocab`, in YouTokenToMe's formats.

Kernels are imported only once the input proves long, or holds what only they handle.
"""

from collections.abc import Collection

from evenlex.encoding.library import saved_model
from evenlex.yttm.model import Model, Options
from evenlex.yttm.pipe import Convert, filter_lines, write

MERGE_COLUMN = 50

_ESCAPES = str.maketrans({"\t": r"\t", "\n": r"\n", "\r": r"\r"})


def encode(model: Model, options: Options, workers: int, stream: bool) -> None:
    """A line for each line, in which a space follows every token."""

    def one_line(line: bytes) -> str | None:
        try:
            tokens = model.encode(line.decode(), options)
        except UnicodeDecodeError:
            return None
        return None if tokens is None else "".join([f"{token} " for token in tokens])

    def in_bulk() -> Convert:
        from evenlex.yttm.lines import encoding

        return encoding(model, options)

    filter_lines(one_line, in_bulk, "Encoding", workers, stream)


def decode(model: Model, ignored: Collection[int], workers: int, stream: bool) -> None:
    def one_line(line: bytes) -> str | None:
        fields = line.split()
        if not all(field.isdigit() and len(field) < 10 for field in fields):
            return None
        return model.decode([index for index in map(int, fields) if index not in ignored])

    def in_bulk() -> Convert:
        from evenlex.yttm.lines import decoding

        return decoding(model, ignored)

    filter_lines(one_line, in_bulk, "Decoding", workers, stream)


def vocab(model: Model, verbose: bool) -> None:
    """Id, tab, token; and if verbose, the first merge that makes the token."""
    tokens = [token.translate(_ESCAPES) for token in model.tokens]
    lines = list(tokens)
    if verbose and (saved := saved_model(model.tokenizer))["type"] == "BPE":
        from evenlex.encoding.bpe import merge_ids

        for left, right, result in reversed(merge_ids(saved).tolist()):
            rule = f"{tokens[result]}={tokens[left]}+{tokens[right]}"
            lines[result] = f"{rule:{MERGE_COLUMN - 2}}  {left}+{right}"
    write("".join(f"{index}\t{line}\n" for index, line in enumerate(lines)).encode())
