"""Geometry for the charts, which templates/charts.jinja draws.

They are plain SVG with live text. A plotting library would take longer to import than a small run
takes, and would lay labels out with its own fonts, which lack most of the world's scripts.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Scale:
    """Maps values between the first and last tick to pixels."""

    ticks: Sequence[float]
    start: float
    end: float
    logarithmic: bool = False

    def __call__(self, value: float) -> float:
        warp = math.log if self.logarithmic else float
        low, high = warp(self.ticks[0]), warp(self.ticks[-1])
        return round(self.start + (warp(value) - low) / (high - low) * (self.end - self.start), 1)


def round_ticks(values: Iterable[float], zero: bool = False, most: int = 5) -> list[float]:
    """At least two evenly spaced round numbers that enclose the values."""
    numbers = [*values, 0.0] if zero else list(values)
    low, high = min(numbers), max(numbers)
    rough = (high - low or high / 10 or 1) / most
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    first = math.floor(low / step)
    last = max(math.ceil(high / step), first + 1)
    return [round(index * step, 10) for index in range(first, last + 1)]


def halvings(low: float, high: float) -> list[float]:
    """Ticks for a logarithmic axis from `low` to `high`, each about twice the one before."""
    steps = max(1, round(math.log2(high / low)))
    return [round(low * (high / low) ** (step / steps)) for step in range(steps + 1)]


def points(xs: Iterable[float], ys: Iterable[float], x: Scale, y: Scale) -> str:
    """The `points` of a polyline."""
    return " ".join(f"{x(a):g},{y(b):g}" for a, b in zip(xs, ys, strict=True))


def skyline(heights: Sequence[float]) -> str:
    """A path of adjacent bars, each one unit wide, the tallest 100 high."""
    tallest = max(heights) or 1
    bars = "".join(f"V{100 - math.ceil(100 * height / tallest)}h1" for height in heights)
    return f"M0 100{bars}V100z"


def short(number: float) -> str:
    """An axis label: `0.05`, `120`, `32k`."""
    return f"{number / 1000:.3g}k" if number >= 1000 else f"{number:.4g}"
