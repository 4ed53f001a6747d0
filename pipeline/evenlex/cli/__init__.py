"""The `evenlex` command. Commands parse, call and print; they import their work when they run."""

import sys

import typer

from evenlex.cli import jobs, models, runs, shards, yttm
from evenlex.cli.arguments import Command
from evenlex.errors import UserError, explaining_memory_errors
from evenlex.process import own_process


def application() -> typer.Typer:
    app = typer.Typer(
        help="Train multilingual tokenizers, fast and fairly, on a laptop or a Ray cluster.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,  # they would print local variables, secrets among them
        rich_markup_mode=None,
    )
    for module in (runs, models, shards, jobs, yttm):
        for command in module.COMMANDS:
            app.command(cls=Command)(command)
    return app


@own_process()
def main() -> None:
    try:
        with explaining_memory_errors():
            application()(prog_name="evenlex")
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
