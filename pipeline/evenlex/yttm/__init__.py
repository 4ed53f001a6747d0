"""YouTokenToMe's commands and Python class, over any `tokenizer.json`."""

from evenlex.yttm.api import BPE, OutputType

__all__ = ["BPE", "OutputType"]
