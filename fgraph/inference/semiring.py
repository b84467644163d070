"""The arithmetic that turns one algorithm into several.

| MAXIMIZE | IN_LOGS | plus        | times |
|----------|---------|-------------|-------|
| False    | False   | +           | *     |
| False    | True    | log-sum-exp | +     |
| True     | False   | max         | *     |
| True     | True    | max         | +     |

Both flags are fixed when a kernel is prepared, so the compiler removes the branches below.
"""

import numpy as np

from ..runtime.jit import kernel

MAXIMIZE = False
IN_LOGS = False

# Plain probabilities are much faster than logs. Kernels use them while no product can fall below
# this, so that a zero is always a true zero, and otherwise report that the work needs logs.
TINY = 1e-280


@kernel
def zero() -> float:
    return -np.inf if IN_LOGS else 0.0


@kernel
def one() -> float:
    return 0.0 if IN_LOGS else 1.0


@kernel
def plus(a: float, b: float) -> float:
    if MAXIMIZE:
        return a if a > b else b
    if not IN_LOGS:
        return a + b
    high, low = (a, b) if a > b else (b, a)
    # Beyond 40 nats the smaller term is lost to rounding. The test also covers low = -inf.
    return high + np.log(1.0 + np.exp(low - high)) if low > high - 40.0 else high


@kernel
def times(a: float, b: float) -> float:
    return a + b if IN_LOGS else a * b


@kernel
def over(a: float, b: float) -> float:
    """Return a / b, where 0 / 0 is 0."""
    if IN_LOGS:
        return a - b if b > -np.inf else -np.inf
    return a / b if b > 0.0 else 0.0


@kernel
def as_weight(a: float) -> float:
    return np.exp(a) if IN_LOGS else a
