"""The commands that take a finished tokenizer: `evaluate` and `export`."""

import json
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from evenlex.cli.runs import stopping_at_once
from evenlex.errors import UserError


def evaluate(
    models: Annotated[
        list[str], typer.Argument(metavar="MODEL...", help="Runs, tokenizer files or Hub names.")
    ],
    text: Annotated[
        list[str],
        typer.Option(metavar="PATTERN", help="Such as 'test/{language}.txt'. May be repeated."),
    ],
    also: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="A further text, measured apart. May be repeated."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print all figures as JSON.")] = False,
    report: Annotated[
        str | None, typer.Option(metavar="FILE", help="Also write an HTML report there.")
    ] = None,
    cost: Annotated[
        Literal["auto", "line", "byte"],
        typer.Option(help="Count tokens per line or per byte; auto is per line on parallel text."),
    ] = "auto",
    text_column: Annotated[str, typer.Option(help="The column that holds the text.")] = "text",
    language_column: Annotated[
        str | None, typer.Option(help="The column that names each row's language.")
    ] = None,
    workers: Annotated[int | None, typer.Option(min=1, help="The default is all cores.")] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Let the report replace another HTML page.")
    ] = False,
) -> None:
    """Compare what any tokenizers cost in each language, and check their health."""
    from evenlex import progress, storage
    from evenlex.evaluate.compare import compare

    columns = {"text_column": text_column, "language_column": language_column}
    sources = [{"path": pattern, **columns} for pattern in dict.fromkeys(text)]
    others = [{"path": pattern, **columns} for pattern in also or ()]
    if report:
        _check_place(report, overwrite)
    with stopping_at_once():
        found = compare(models, sources, cost, workers, others)
    if as_json:
        print(json.dumps(found.results, indent=1, ensure_ascii=False))
    else:
        print(found)
    if report:
        from evenlex.report.page import comparison_page

        storage.write_bytes(report, comparison_page(found).html())
        progress.note(f"Wrote {storage.redact(report)}")


def _check_place(report: str, overwrite: bool) -> None:
    """Refuses a report that would replace another file, as `--report a.json b.json` would."""
    from evenlex import storage
    from evenlex.outputs import REPORT, is_run
    from evenlex.outputs.replacing import is_report

    folder, _, name = storage.absolute(report).rpartition("/")
    problem, exists = f"--report would replace {storage.redact(report)}", storage.exists(report)
    is_page = name.lower().endswith((".html", ".htm"))
    if (name == REPORT and is_run(folder)) or (exists and not is_page):
        raise UserError(f"{problem}. Name a new .html file.")
    if exists and not overwrite and not is_report(storage.read_bytes(report)):
        raise UserError(f"{problem}, which is no report. Name a new file, or pass --overwrite.")
    storage.check_writable(folder or "/")


def export(
    model: Annotated[str, Argument(metavar="MODEL", help="A run, a tokenizer file or a Hub name.")],
    to: Annotated[str, Option(metavar="DIR", help="The folder to write to, by path or URL.")],
    format: Annotated[
        Literal["tokenizer.json", "vocab.json", "vocab.txt", "tiktoken", "gguf", "sentencepiece"],
        Option(
            help="vocab.json comes with merges.txt; vocab.txt is for WordPiece; gguf for llama.cpp."
        ),
    ] = "tokenizer.json",
    vocab_size: Annotated[
        int | None, Option("--vocab_size", "--vocab-size", help="Cut a BPE model to this size.")
    ] = None,
    prune_to: Annotated[
        int | None,
        Option("--prune_to", "--prune-to", help="Keep the BPE tokens that --text needs most."),
    ] = None,
    text: Annotated[
        list[str] | None, Option(metavar="PATTERN", help="The text to prune for. May be repeated.")
    ] = None,
    text_column: Annotated[str, Option(help="The column that holds the text.")] = "text",
    pre: Annotated[
        str | None, Option(metavar="NAME", help="For gguf: llama.cpp's name for the split.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace files that differ.")] = False,
) -> None:
    """Write a tokenizer in another format, or a smaller one."""
    from evenlex.export import export

    sources = [{"path": path, "text_column": text_column} for path in dict.fromkeys(text or ())]
    urls = export(
        model, format, to, vocab_size, overwrite, prune_to=prune_to, text=sources, pre=pre
    )
    print(*urls, sep="\n")


COMMANDS = [evaluate, export]
