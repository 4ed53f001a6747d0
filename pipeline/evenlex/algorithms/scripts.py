"""The characters and bytes that new tokens may be made for, under `only_scripts`."""

from collections.abc import Callable, Sequence

import numpy as np
import regex

from evenlex.config.trainer import script_pattern
from evenlex.kernels.strings import CODE_POINTS
from evenlex.text.bytelevel import ALPHABET, printable, to_bytes


def characters_of(scripts: Sequence[str]) -> list[str]:
    everything = np.arange(CODE_POINTS, dtype="<u4").tobytes().decode("utf-32-le", "ignore")
    return regex.findall(script_pattern(scripts), everything)


def needed_bytes(scripts: Sequence[str] | None) -> tuple[str, ...]:
    """The byte tokens that spell these scripts, or without scripts all of them."""
    if not scripts:
        return ALPHABET
    needed = set(printable("".join(characters_of(scripts))))
    return tuple(byte for byte in ALPHABET if byte in needed)


def token_filter(scripts: Sequence[str], spells_bytes: bool) -> Callable[[str], bool]:
    """Whether a token has a whole character of these scripts. Without scripts, any passes."""
    if not scripts:
        return lambda _: True
    search = regex.compile(script_pattern(scripts)).search
    return lambda t: bool(search(to_bytes(t).decode(errors="replace") if spells_bytes else t))
