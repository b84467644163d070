"""Loops over a sparse precision matrix J in compressed rows: checks on it, and Gaussian BP."""

import numpy as np

from ...runtime.arrays import Flags, Floats, Offsets
from ...runtime.jit import kernel
from .iterative_kernels import SparseRows

CLEARLY = 1e-6  # a share of the diagonal that rounding cannot explain


@kernel
def is_tidy(matrix: SparseRows, cursor: Offsets) -> bool:
    """Return whether it is symmetric, with its columns in order and no entry that is 0 or not finite.

    Going down the rows meets each column's entries in order. `cursor` is a copy of `start` that tracks them.
    """
    start, columns, values = matrix
    entry = np.uint64(0)
    for i in range(len(start) - 1):
        before = -1
        while entry < start[i + 1]:
            j = columns[entry]
            if not (before < j < len(start) - 1 and 0 < abs(values[entry]) < np.inf):
                return False
            mirror = cursor[j]
            if mirror == start[j + 1] or columns[mirror] != i or values[mirror] != values[entry]:
                return False
            cursor[j], before, entry = mirror + 1, j, entry + np.uint64(1)
    return True


@kernel
def survey(matrix: SparseRows, diagonal: Floats, sums: Floats) -> None:
    """Note each row's diagonal entry, and the sum of all its entries' sizes."""
    start, columns, values = matrix
    entry = np.uint64(0)
    for i in range(len(sums)):
        own = total = 0.0
        while entry < start[i + 1]:
            own += values[entry] if columns[entry] == i else 0.0
            total += abs(values[entry])
            entry += np.uint64(1)
        diagonal[i], sums[i] = own, total


@kernel
def spread(matrix: SparseRows, diagonal: Floats, reached: Flags, stack: Offsets) -> None:
    """Mark as `reached` each row that leads to one that is, by entries that are not lost in rounding."""
    start, columns, values = matrix
    for i in range(len(reached)):  # rows after i wait for their turn, which keeps the search in the cache
        stack[0], height = i, 1 if reached[i] else 0
        while height:
            height -= 1
            row = stack[height]
            for entry in range(np.uint64(start[row]), np.uint64(start[row + 1])):
                j = columns[entry]
                if not reached[j] and abs(values[entry]) >= CLEARLY * diagonal[j] > 0:
                    reached[j] = True
                    if j < i:
                        stack[height], height = j, height + 1
