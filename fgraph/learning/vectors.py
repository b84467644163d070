"""Vector arithmetic for trainers. BLAS would leave its threads spinning, which slows the objective's own."""

from ..runtime.arrays import Floats
from ..runtime.jit import kernel


@kernel
def inner(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@kernel
def add_multiple(target: Floats, factor: float, source: Floats) -> None:
    for i in range(len(target)):
        target[i] += factor * source[i]
