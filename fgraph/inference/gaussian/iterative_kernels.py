"""Conjugate gradient on J x = h, preconditioned by a modified incomplete Cholesky factorisation.

Write J = L + D + L^T + C, where D is the diagonal and C joins rows of different parts. The preconditioner is
(E + L) E^-1 (E + L^T), with pivots E. Iterating on (E + L)^-1 J (E + L^T)^-1 costs only the two triangular solves,
because J = (E + L) + (E + L^T) + (D - 2E) + C (Eisenstat, 1981). Each kernel works on one part's rows.
"""

from typing import NamedTuple

import numpy as np

from ...runtime.arrays import Floats, Offsets
from ...runtime.jit import kernel

_RELAXATION = 0.95  # the share of the dropped fill-in that goes to the pivots; below 1, they stay positive


class SparseRows(NamedTuple):
    """Row i has the entries values[start[i]:start[i + 1]], in those `columns`."""

    start: Offsets
    columns: Offsets
    values: Floats


class Part(NamedTuple):
    """The rows first <= i < last, each divided by its pivot. `start` counts from the first."""

    first: int
    last: int
    upper: SparseRows  # of L^T
    lower: SparseRows  # of L and C


@kernel
def factorize(matrix: SparseRows, diagonal: Floats, pivots: Floats, shed: Floats, part: Part) -> None:
    """Fill in the part and its pivots, which give the preconditioner nearly the row sums of J. `shed` is scratch."""
    first, last, upper, lower = part
    above = below = upper.start[0] = lower.start[0] = 0
    for i in range(max(first, 0), last):
        entries, pivot = range(np.uint64(matrix.start[i]), np.uint64(matrix.start[i + 1])), diagonal[i]
        for entry in entries:
            if first <= matrix.columns[entry] < i:
                pivot -= matrix.values[entry] * shed[matrix.columns[entry]]
        pivots[i], scale, total = pivot, 1 / pivot, 0.0
        for entry in entries:
            j, value = matrix.columns[entry], matrix.values[entry] * scale
            if i < j < last:
                upper.columns[above], upper.values[above] = j, value
                above, total = above + 1, total + value
            elif j != i:
                lower.columns[below], lower.values[below] = j, value
                below += 1
        shed[i], upper.start[i - first + 1], lower.start[i - first + 1] = _RELAXATION * total, above, below


@kernel
def solve_upper(keep: float, r: Floats, p: Floats, t: Floats, part: Part) -> None:
    """Turn to the direction p = r + keep p, and set t = (E + L^T)^-1 E p, which is the direction for x."""
    first, last, (start, columns, values), _ = part
    entry = np.uint64(start[last - first])
    for row in range(last - first - 1, -1, -1):
        i = np.uint64(first + row)
        total = p[i] = r[i] + keep * p[i]
        while entry > start[np.uint64(row)]:
            entry -= np.uint64(1)
            total -= values[entry] * t[columns[entry]]
        t[i] = total


@kernel
def solve_lower(diagonal: Floats, pivots: Floats, p: Floats, t: Floats, s: Floats, part: Part) -> float:
    """Set s so that t + s = (E + L)^-1 J t, and return the curvature t . J t."""
    first, last, _, (start, columns, values) = part
    curvature, entry = 0.0, np.uint64(0)
    for row in range(last - first):
        i = np.uint64(first + row)
        total = p[i] + (diagonal[i] / pivots[i] - 2) * t[i]
        while entry < start[row + 1]:
            j = columns[entry]
            if first <= j < last:
                total -= values[entry] * s[j]
            else:
                total += values[entry] * t[j]
            entry += np.uint64(1)
        s[i] = total
        curvature += pivots[i] * p[i] * (t[i] + total)
    return curvature


@kernel
def descend(
    step: float, pivots: Floats, t: Floats, s: Floats, x: Floats, r: Floats, first: int, last: int
) -> tuple[float, float, float]:
    """Move x along t, and update the residual r = (E + L)^-1 (h - J x). Return r . E r, r . r and x . x."""
    weighted = rr = xx = 0.0
    for i in range(max(first, 0), last):
        x[i] += step * t[i]
        r[i] -= step * (t[i] + s[i])
        weighted, rr, xx = weighted + pivots[i] * r[i] * r[i], rr + r[i] * r[i], xx + x[i] * x[i]
    return weighted, rr, xx
