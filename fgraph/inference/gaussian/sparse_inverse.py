"""Entries of the inverse of J = L D L^T, without forming it, by Takahashi's recurrence.

The entries of S = J^-1 where L may be nonzero depend only on each other. L is held by columns, without its diagonal.
"""

import numpy as np

from ...runtime.arrays import Floats, Ints, filled
from ...runtime.jit import kernel


@kernel
def fill_in(start: Ints, columns: Ints, cursor: Ints, rows: Ints) -> None:
    """Find where L may be nonzero, given J's pattern below the diagonal by rows.

    Row i of L is the union of the paths in the elimination tree from J's entries up to i. Each entry of column j
    goes in rows[cursor[j]], which then advances. If `rows` is empty, that only counts them.
    """
    parent, seen = filled(len(cursor), -1), filled(len(cursor), -1)
    for i in range(len(cursor)):
        seen[i] = i
        for entry in range(start[i], start[i + 1]):
            j = columns[entry]
            while seen[j] != i:
                seen[j] = i
                if len(rows):
                    rows[cursor[j]] = i
                cursor[j] += 1
                if parent[j] < 0:
                    parent[j] = i
                j = parent[j]


@kernel
def takahashi(
    start: Ints, rows: Ints, entries: Floats, diagonal: Floats, scratch: Floats, first: int, last: int
) -> None:
    """Turn columns first to last - 1 of L and D into those of S, in place, once the later ones are done.

    S_ij = -sum_k S_ik L_kj for i > j, and S_jj = 1 / D_j - sum_k S_jk L_kj. scratch[0] is zero between columns.
    """
    column, sums = scratch[0], scratch[1]
    for j in range(last - 1, first - 1, -1):
        own = range(start[j], start[j + 1])
        for entry in own:
            column[rows[entry]], sums[rows[entry]] = entries[entry], 0.0
        for entry in own:
            k, factor = rows[entry], entries[entry]
            total = diagonal[k] * factor
            for below in range(np.uint64(start[k]), np.uint64(start[k + 1])):  # S_ik is also S_ki
                i = np.uint64(rows[below])
                sums[i] += entries[below] * factor
                total += entries[below] * column[i]
            sums[k] += total
        diagonal[j] = 1 / diagonal[j]
        for entry in own:
            diagonal[j] += entries[entry] * sums[rows[entry]]
            entries[entry], column[rows[entry]] = -sums[rows[entry]], 0.0
