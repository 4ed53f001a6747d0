"""YouTokenToMe's commands and Python class, over any `tokenizer.json`.

`model` answers short input through `tokenizers`, which starts at once. `blocks` takes the rest,
with kernels. `api` and `commands` choose between the two.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evenlex.yttm.api import BPE, OutputType

__all__ = ["BPE", "OutputType"]


def __getattr__(name: str) -> Any:
    """The class is loaded on first use, since the commands start without its libraries."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.api"), name)
