"""Random walks on a table of transitions."""

from typing import Any

import numpy as np

from ...runtime.arrays import Floats, Ints, starts
from ...runtime.jit import kernel


@kernel
def walk(first: Ints, targets: Ints, chances: Floats, state: int, draws: Floats, out: Ints) -> None:
    """Take a step for each uniform draw. State i moves to targets[m] with chances[m] > 0, for m from first[i]."""
    for t in range(len(draws)):
        m, left = first[state], draws[t]
        while m + 1 < first[state + 1] and left >= chances[m]:
            left -= chances[m]
            m += 1
        out[t] = state = targets[m]


def random_walk(table: Any, state: int, steps: int, random: "np.random.Generator") -> Ints:
    """Return the states that follow `state`, by a dense or sparse table of transitions."""
    if isinstance(table, np.ndarray):
        rows, targets = np.nonzero(table)
        moves = starts(np.bincount(rows, minlength=len(table))), targets.copy(), table[rows, targets]
    else:
        moves = table.indptr.astype(np.int64), table.indices.astype(np.int64), table.data.copy()
    path, size = np.empty(steps, np.int64), 2**26 // int(np.diff(moves[0]).max() + 16) + 1
    for low in range(0, steps, size):
        part = path[low : low + size]
        walk.prepare(4 * len(part))(*moves, state, random.random(len(part)), part)
        state = int(part[-1])
    return path
