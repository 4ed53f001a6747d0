"""The merge engine's kernels. `loop.py` shows how the parts fit together."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Records = NDArray[Any]  # a structured array; compiled code reads its fields as attributes


def record(*integers: str, floats: tuple[str, ...] = ()) -> np.dtype[Any]:
    """A record type of 64-bit fields."""
    fields = [(name, "i8") for name in integers] + [(name, "f8") for name in floats]
    return np.dtype(fields, align=True)
