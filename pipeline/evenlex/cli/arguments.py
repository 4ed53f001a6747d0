"""Arguments that several commands take."""

from collections import Counter
from typing import Annotated, Any

import typer
from typer.core import TyperCommand


class Command(TyperCommand):
    """Refuses a second value for an option that takes one. Typer would drop the first."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            if times > 1 and not (option.multiple or getattr(option, "is_flag", False)):
                ctx.fail(f"{option.opts[0]} takes one value, and is given {times} times.")
        return super().parse_args(ctx, args)


def _each_key_once(overrides: list[str] | None) -> list[str] | None:
    keys = Counter(text.partition("=")[0].strip() for text in set(overrides or ()) if "=" in text)
    if twice := sorted(key for key, times in keys.items() if times > 1):
        raise typer.BadParameter(f"{twice[0]} is given different values. For a list, write [a, b].")
    return overrides


ConfigFile = Annotated[str, typer.Argument(metavar="CONFIG", help="A YAML file, by path or URL.")]
Overrides = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[KEY=VALUE]...",
        help="Changes to it, such as trainer.vocab_size=32000.",
        callback=_each_key_once,
    ),
]
Overwrite = Annotated[
    bool,
    typer.Option("--overwrite", help="Replace a different run, or other files, in the output."),
]
