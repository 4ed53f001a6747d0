"""The commands that make and show runs: `init`, `check`, `count`, `train`, `sweep` and `show`."""

import json
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evenlex.cli.arguments import ConfigFile, Overrides, Overwrite
from evenlex.errors import UserError, listing
from evenlex.process import tune_libraries

if TYPE_CHECKING:
    from evenlex.config import Config

STARTER = Path(__file__).parent.parent / "starter"


GRACE_SECONDS = 1.0


def init(
    folder: Annotated[str, typer.Argument(metavar="[FOLDER]", help="Where to write them.")] = ".",
) -> None:
    """Write a commented evenlex.yaml, and the sample text that it trains on."""
    from evenlex import storage

    files = {
        storage.join(folder, path.relative_to(STARTER).as_posix()): path.read_bytes()
        for path in sorted(STARTER.rglob("*"))
        if path.is_file()
    }
    taken = [url for url in files if storage.exists(url) and storage.read_bytes(url) != files[url]]
    if taken:
        raise UserError(
            f"Nothing was written, so as not to replace {listing(taken, 3)}. "
            "Name another folder: evenlex init FOLDER"
        )
    for url, content in files.items():
        storage.write_bytes(url, content, exclusive=True)
    run = "Run" if folder == "." else f"In {folder}, run"
    print(f"Wrote evenlex.yaml and sample/. {run}: evenlex train evenlex.yaml")


def tuned_config(config: str, overrides: list[str] | None) -> Config:
    """Load a config, and tune the libraries for it before the work imports them."""
    from evenlex.config.load import load_config

    loaded = load_config(config, overrides or ())
    tune_libraries(loaded.workers)
    return loaded


def _exit_stopped() -> None:
    print(
        "\nStopped. The same command resumes from whatever is stored.", file=sys.stderr, flush=True
    )
    import psutil

    for child in psutil.Process().children(recursive=True):  # those of a private Ray cluster
        with suppress(psutil.Error):
            child.kill()
    os._exit(130)


def _watch(signals: socket.socket) -> None:
    """Python raises KeyboardInterrupt only between calls, and one into Ray can take seconds."""
    with signals:
        while number := signals.recv(1):
            if number[0] == signal.SIGINT:
                time.sleep(GRACE_SECONDS)
                _exit_stopped()


@contextmanager
def stopping_at_once() -> Iterator[None]:
    """An ordinary exit would wait for threads. None needs to finish: all writes are atomic."""
    receiver, sender = socket.socketpair()
    sender.setblocking(False)
    threading.Thread(target=_watch, args=(receiver,), daemon=True).start()
    before = signal.set_wakeup_fd(sender.fileno())
    try:
        yield
    except KeyboardInterrupt:
        _exit_stopped()
    finally:
        signal.set_wakeup_fd(before)
        sender.close()


def train(
    config: ConfigFile,
    overrides: Overrides = None,
    overwrite: Overwrite = False,
    bundle: Annotated[bool, typer.Option("--bundle", hidden=True)] = False,  # sent by `submit`
) -> None:
    """Count, train and evaluate. Resumes, and reuses stored counts."""

    with stopping_at_once():
        if bundle:
            tune_libraries(None)
            from evenlex.submit.bundle import unpack

            loaded, _ = unpack(config)
        else:
            loaded = tuned_config(config, overrides)
        from evenlex import run
        from evenlex.outputs.manifest import summarize

        print(summarize(run.train(loaded, overwrite=overwrite)))


def count(config: ConfigFile, overrides: Overrides = None) -> None:
    """Store the word-count tables, and stop."""

    with stopping_at_once():
        loaded = tuned_config(config, overrides)
        from evenlex import run
        from evenlex.outputs.manifest import summarize_counts

        print(summarize_counts(run.count(loaded)))


def show(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run's output, by path or URL.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print the whole manifest.")] = False,
) -> None:
    """Check a finished run's files, and sum it up."""
    from evenlex.outputs import open_run
    from evenlex.outputs.manifest import summarize

    found = open_run(run)
    print(json.dumps(found.manifest, indent=1) if as_json else summarize(found))


def check(config: ConfigFile, overrides: Overrides = None) -> None:
    """Look a config's inputs over on a sample, without training."""

    loaded = tuned_config(config, overrides)
    from evenlex.check.survey import survey

    with stopping_at_once():
        print(survey(loaded))


def sweep(
    config: ConfigFile,
    choices: Annotated[
        list[str],
        typer.Argument(
            metavar="KEY=A,B...", help="Values to try, such as trainer.vocab_size=32000,64000."
        ),
    ],
    overwrite: Overwrite = False,
) -> None:
    """Train every combination of some settings from one count, and compare them."""
    from evenlex.config.load import read_settings

    workers = read_settings(config, [c for c in choices if c.startswith("workers=")]).get("workers")
    tune_libraries(workers if isinstance(workers, int) else None)
    from evenlex.sweep import sweep

    with stopping_at_once():
        print(sweep(config, choices, overwrite))


COMMANDS = [init, check, count, train, sweep, show]
