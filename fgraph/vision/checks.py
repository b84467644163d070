"""What the ready-made calls share: checks before a large model is built."""

import math
from numbers import Real
from typing import Any

from ..errors import OptionError
from ..runtime.memory import check_memory


def check_weight(smoothness: Any) -> float:
    if not (isinstance(smoothness, Real) and 0 <= float(smoothness) < math.inf):
        raise OptionError(f"smoothness must be a finite number from 0 up, not {smoothness!r}")
    return float(smoothness)


def check_size(pixels: int, labels: int, advice: str) -> None:
    needed = pixels * (400 + 24 * labels)  # the edges and their flow network, and three copies of the costs
    check_memory(needed, f"{pixels:,} pixels with {labels} labels", f"use a smaller image or {advice}")
