"""`evenlex sweep`."""

from typing import Annotated

import typer

from evenlex.cli.arguments import ConfigFile, Overwrite
from evenlex.cli.train import stopping_at_once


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
    from evenlex.sweep import sweep

    with stopping_at_once():
        print(sweep(config, choices, overwrite))


COMMANDS = [sweep]
