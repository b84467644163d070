"""Solve J x = h by preconditioned conjugate gradient, for a J that is diagonally dominant."""

import math
from functools import partial
from typing import Any

import numpy as np

from ...runtime.arrays import Floats
from ...runtime.threads import parallel_map
from . import iterative_kernels as kernels
from .iterative_kernels import Part, SparseRows

TOLERANCE = 1e-13  # it goes on until it is about as accurate as a factorisation
_PART = 2**17  # rows for one thread at a time


def conjugate_gradient(matrix: SparseRows, diagonal: Floats, h: Floats) -> Floats | None:
    """Return x, or None once factorising would be quicker. The kernels' module has the notation."""
    size = len(h)
    steps: list[Any] = [kernels.factorize, kernels.solve_upper, kernels.solve_lower, kernels.descend]
    factorize, solve_upper, solve_lower, descend = (step.prepare(100 * size) for step in steps)
    parts = _empty_parts(matrix)

    def over_parts(function: Any, *arguments: Any) -> Any:
        return parallel_map(partial(function, *arguments), parts)

    def move(step: float) -> Floats:
        return np.sum(over_parts(lambda part: descend(step, pivots, t, s, x, r, part.first, part.last)), axis=0)

    pivots, s, x, r, t = np.zeros((5, size))
    over_parts(factorize, matrix, diagonal, pivots, s)
    p = h / pivots
    if not (unit := max(p.max(), -p.min())):
        return np.zeros(size)
    p /= unit  # so that no square overflows
    over_parts(solve_lower, diagonal, pivots, p, t, s)  # with t = 0, this gives s = (E + L)^-1 h
    weighted, keep = move(-1.0)[0], 0.0
    for _ in range(50 + 2 * math.isqrt(size)):
        over_parts(solve_upper, keep, r, p, t)
        curvature, before = sum(over_parts(solve_lower, diagonal, pivots, p, t, s)), weighted
        if not 0 < curvature < math.inf:  # the numbers are at the very edge of a float's range
            break
        weighted, rr, xx = move(weighted / curvature)
        if rr <= TOLERANCE**2 * xx:
            return x * unit
        keep = weighted / before
    return None


def _empty_parts(matrix: SparseRows) -> list[Part]:
    """Return room for each part's two triangles. It is cut from a few large arrays, which fault in quickly."""
    size, parts = len(matrix.start) - 1, []
    starts = np.empty((2, 2 * size), np.uint32)
    columns, values = np.empty((2, len(matrix.values)), np.uint32), np.empty((2, len(matrix.values)))
    for number, first in enumerate(range(0, size, _PART)):
        last = min(first + _PART, size)
        rows, entries = (slice(first + number, last + number + 1), slice(matrix.start[first], matrix.start[last]))
        upper, lower = (SparseRows(starts[i, rows], columns[i, entries], values[i, entries]) for i in (0, 1))
        parts.append(Part(first, last, upper, lower))
    return parts
