"""Geometry for the charts, which templates/charts.jinja draws.

They are SVG with live text. Horizontal positions are percentages, so a chart fills any width while
its labels keep their size. Plotting libraries either scale the labels too, or add a megabyte of
script to each page.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

NARROWEST = 230  # pixels of a plot on a phone
LABEL_GAP, DOT_GAP = 25, 16  # from the centre of a label to that of another, and to a point


@dataclass(frozen=True)
class Scale:
    """Maps values between the first and last tick to positions; by default to percentages."""

    ticks: Sequence[float]
    start: float = 0
    end: float = 100
    logarithmic: bool = False

    def __call__(self, value: float) -> float:
        warp = math.log if self.logarithmic else float
        low, high = warp(self.ticks[0]), warp(self.ticks[-1])
        share = (warp(value) - low) / (high - low) if high > low else 0.5
        return round(self.start + share * (self.end - self.start), 2)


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
    """Ticks for a logarithmic axis: `low`, `high`, and up to four of `high`'s halves between."""
    span = math.log2(high / low)
    stride = max(1, math.ceil(round(span) / 5))
    steps = range(stride, math.ceil(span - 0.7 * stride), stride)
    return [low, *(round(high / 2**step) for step in reversed(steps)), high]


def points(xs: Iterable[float], ys: Iterable[float], x: Scale, y: Scale) -> str:
    """The `points` of a polyline."""
    return " ".join(f"{x(a):g},{y(b):g}" for a, b in zip(xs, ys, strict=True))


def columns(xs: Sequence[float], x: Scale) -> list[tuple[float, float]]:
    """For each of ascending values, the start and width of the strip that is nearest to it."""
    edges = [-2, *((x(a) + x(b)) / 2 for a, b in pairwise(xs)), 102]
    return [(round(start, 2), round(end - start, 2)) for start, end in pairwise(edges)]


def label_places(
    xs: Sequence[float], ys: Sequence[float], x: Scale, y: Scale
) -> list[tuple[float, float]]:
    """For each point, the nearest place for a label that hides no other label and no point.

    Places are apart at the narrowest width, and so at any. There is room for all if the plot is
    13 pixels high for each point.
    """
    across, down = np.mgrid[0 : NARROWEST + 1 : 2, y.end : y.start : 2].reshape(2, -1)
    dots = [(x(a) * NARROWEST / 100, y(b)) for a, b in zip(xs, ys, strict=True)]
    taken = np.zeros(len(across), bool)
    for left, top in dots:
        taken |= (across - left) ** 2 + (down - top) ** 2 < DOT_GAP**2
    places = []
    for left, top in dots:
        # On a wider page, a step sideways is longer.
        best = np.where(taken, np.inf, 4 * (across - left) ** 2 + (down - top) ** 2).argmin()
        taken |= (across - across[best]) ** 2 + (down - down[best]) ** 2 < LABEL_GAP**2
        places.append((round(100 * float(across[best]) / NARROWEST, 2), float(down[best])))
    return places


def skyline(heights: Sequence[float]) -> str:
    """A path of adjacent bars, each one unit wide, the tallest 100 high."""
    tallest = max(heights) or 1
    bars = "".join(f"V{100 - math.ceil(100 * height / tallest)}h1" for height in heights)
    return f"M0 100{bars}V100z"


def short(number: float) -> str:
    """An axis label: `0.05`, `120`, `32k`."""
    return f"{number / 1000:.3g}k" if number >= 1000 else f"{number:.4g}"
