"""Train multilingual tokenizers, fast and fairly, on a laptop or a Ray cluster."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from evenlex.errors import UserError
from evenlex.process import library_call

if TYPE_CHECKING:
    from evenlex.outputs import Run, open_run
    from evenlex.run import count, train
    from evenlex.shards import tokenize
    from evenlex.yttm import BPE, OutputType

__version__ = "0.2.0"
__all__ = ["BPE", "OutputType", "Run", "UserError", "count", "open_run", "tokenize", "train"]

# Loaded on first use, so that the command line can tune polars before it is imported.
_HOMES = {
    "yttm": ("BPE", "OutputType"),
    "outputs": ("Run", "open_run"),
    "run": ("count", "train"),
    "shards": ("tokenize",),
}


@library_call()
def __getattr__(name: str) -> Any:
    if name == "trainers":
        return import_module("evenlex.trainers")
    for home in (home for home, names in _HOMES.items() if name in names):
        return getattr(import_module(f"evenlex.{home}"), name)
    raise AttributeError(f"module 'evenlex' has no attribute {name!r}")
