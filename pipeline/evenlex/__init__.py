"""Train multilingual tokenizers, fast and fairly, on a laptop or a Ray cluster."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from evenlex.errors import UserError
from evenlex.process import library_call

if TYPE_CHECKING:
    from evenlex.outputs import Run, open_run
    from evenlex.run import count, train
    from evenlex.yttm import BPE, OutputType

__version__ = "0.2.0"
__all__ = ["BPE", "OutputType", "Run", "UserError", "count", "open_run", "train"]

# Loaded on first use, so that `evenlex --help` imports neither Numba nor Arrow.
_HOMES = {
    "BPE": "yttm",
    "OutputType": "yttm",
    "Run": "outputs",
    "open_run": "outputs",
    "count": "run",
    "train": "run",
}


@library_call()
def __getattr__(name: str) -> Any:
    if name == "trainers":
        return import_module("evenlex.trainers")
    if name not in _HOMES:
        raise AttributeError(f"module 'evenlex' has no attribute {name!r}")
    return getattr(import_module(f"evenlex.{_HOMES[name]}"), name)
