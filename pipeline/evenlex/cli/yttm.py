"""YouTokenToMe's four commands, with its flags."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Literal

from typer import Option

from evenlex.errors import UserError

ModelName = Annotated[str, Option(help="A run or a tokenizer.json, by path or URL.")]
Threads = Annotated[int, Option("--n_threads", help="The number of threads; -1 for all cores.")]
Stream = Annotated[bool, Option("--stream", help="Answer each line before waiting for the next.")]


@contextmanager
def _as_a_filter() -> Iterator[None]:
    """Ctrl-C ends the process, rather than waiting for a thread that is busy with a huge word."""
    before = signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


def bpe(
    data: Annotated[str, Option(help="A text file, by path or URL.")],
    model: Annotated[str, Option(help="The file to write. It is a tokenizer.json.")],
    vocab_size: Annotated[int, Option("--vocab_size", help="The number of tokens.")],
    coverage: Annotated[float, Option(help="The share of the text that has to stay known.")] = 1.0,
    n_threads: Threads = -1,
    pad_id: Annotated[int, Option("--pad_id", help="The id of <PAD>; -1 for none.")] = 0,
    unk_id: Annotated[int, Option("--unk_id", help="The id of <UNK>.")] = 1,
    bos_id: Annotated[int, Option("--bos_id", help="The id of <BOS>; -1 for none.")] = 2,
    eos_id: Annotated[int, Option("--eos_id", help="The id of <EOS>; -1 for none.")] = 3,
) -> None:
    """Train BPE on a text file, without a config."""
    from evenlex.yttm.training import train

    ids = {"pad": pad_id, "unk": unk_id, "bos": bos_id, "eos": eos_id}
    train(data, model, vocab_size, coverage, n_threads, ids)


def encode(
    model: ModelName,
    output_type: Annotated[
        Literal["id", "subword"], Option("--output_type", help="What to print.")
    ],
    n_threads: Threads = -1,
    bos: Annotated[bool, Option("--bos", help="Add the token that begins a sentence.")] = False,
    eos: Annotated[bool, Option("--eos", help="Add the token that ends a sentence.")] = False,
    reverse: Annotated[bool, Option("--reverse", help="Print the tokens last to first.")] = False,
    stream: Stream = False,
    dropout_prob: Annotated[
        float, Option("--dropout_prob", help="The chance of skipping a merge.")
    ] = 0.0,
) -> None:
    """Encode the lines of standard input."""
    from evenlex.yttm import commands
    from evenlex.yttm.model import LoadedModel, threads

    workers, loaded = threads(n_threads), LoadedModel(model)
    options = loaded.options(output_type == "subword", bos, eos, reverse, dropout_prob)
    with _as_a_filter():
        commands.encode(loaded, options, workers, stream)


def decode(
    model: ModelName,
    ignore_ids: Annotated[
        list[str] | None, Option("--ignore_ids", help="Ids to leave out, like 2,3.")
    ] = None,
    n_threads: Threads = -1,
    stream: Stream = False,
) -> None:
    """Decode the lines of ids on standard input."""
    listed = ",".join(filter(None, ignore_ids or ()))
    try:
        ignored = [int(part) for part in listed.split(",")] if listed else []
    except ValueError:
        raise UserError(f"--ignore_ids is {listed!r}. Give ids with commas, like 2,3.") from None
    from evenlex.yttm import commands
    from evenlex.yttm.model import LoadedModel, threads

    with _as_a_filter():
        commands.decode(LoadedModel(model), ignored, threads(n_threads), stream)


def vocab(
    model: ModelName,
    verbose: Annotated[bool, Option("--verbose", help="Show the merges too.")] = False,
) -> None:
    """List a tokenizer's ids and tokens."""
    from evenlex.yttm import commands
    from evenlex.yttm.model import LoadedModel

    commands.vocab(LoadedModel(model), verbose)


COMMANDS = [bpe, encode, decode, vocab]
