"""`evenlex export`."""

from typing import Annotated, Literal

from typer import Argument, Option


def export(
    run: Annotated[str, Argument(metavar="RUN", help="A run or a tokenizer.json, by path or URL.")],
    to: Annotated[str, Option(metavar="DIR", help="The folder to write to, by path or URL.")],
    format: Annotated[
        Literal["tokenizer.json", "vocab.json", "vocab.txt", "tiktoken"],
        Option(help="vocab.json comes with merges.txt; vocab.txt is for WordPiece."),
    ] = "tokenizer.json",
    vocab_size: Annotated[
        int | None, Option("--vocab_size", "--vocab-size", help="Cut a BPE model to this size.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace files that differ.")] = False,
) -> None:
    """Write a tokenizer in another format, or a smaller one."""
    from evenlex.export.writing import export

    print(*export(run, format, to, vocab_size, overwrite), sep="\n")


COMMANDS = [export]
