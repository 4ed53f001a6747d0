"""Arguments that several commands take."""

from typing import Annotated

import typer

ConfigFile = Annotated[str, typer.Argument(metavar="CONFIG", help="A YAML file, by path or URL.")]
Overrides = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[KEY=VALUE]...", help="Changes to it, such as trainer.vocab_size=32000."
    ),
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace a different finished run in the output.")
]
