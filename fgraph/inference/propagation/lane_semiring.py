"""The sum and quotient of `semiring.py` for `Lanes`, which cannot branch. `times`, `zero` and `one` serve both."""

import numpy as np

from ...runtime.jit import kernel
from ...runtime.lanes import LaneRows, Lanes, exp, log, maximum, minimum, splat, where
from ..semiring import IN_LOGS, MAXIMIZE, one, zero


@kernel
def plus(a: Lanes, b: Lanes) -> Lanes:
    if MAXIMIZE:
        return maximum(a, b)
    if not IN_LOGS:
        return a + b
    high, low = maximum(a, b), minimum(a, b)
    return high + log(1.0 + exp(where(low > -np.inf, low - high, low)))


@kernel
def over(a: Lanes, b: Lanes) -> Lanes:
    return a - b if IN_LOGS else a / b


@kernel
def inverse(a: Lanes, keep: Lanes) -> Lanes:
    """Return 1 / a where `keep` is not zero, and zero elsewhere."""
    return where(keep > zero(), over(splat(one()), a), zero())


@kernel
def clear(rows: LaneRows, count: int) -> None:
    for row in range(count):
        rows[row] = splat(zero())
