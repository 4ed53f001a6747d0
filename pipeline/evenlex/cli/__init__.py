"""The `evenlex` command. Commands parse, call and print; they import their work when they run."""

import ctypes
import gc
import sys
from importlib import import_module
from pkgutil import iter_modules

import typer

from evenlex.errors import UserError

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from malloc.h


def application() -> typer.Typer:
    app = typer.Typer(
        help="Train multilingual tokenizers, fast and fairly, on a laptop or a Ray cluster.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,  # they would print local variables, secrets among them
        rich_markup_mode=None,
    )
    for module in iter_modules(__path__):
        for command in getattr(import_module(f"{__name__}.{module.name}"), "COMMANDS", ()):
            app.command()(command)
    return app


def _tune_process() -> None:
    """Settings of the whole process, which the library leaves alone when others call it."""
    gc.set_threshold(200_000)  # imports make many objects and no garbage
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        # glibc would give each batch's memory back to the system, and fault it in again.
        mallopt(M_TRIM_THRESHOLD, 128 << 20)
        mallopt(M_MMAP_THRESHOLD, 32 << 20)


def main() -> None:
    _tune_process()
    try:
        application()(prog_name="evenlex")
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    finally:
        gc.freeze()  # or exit would search them all once more
