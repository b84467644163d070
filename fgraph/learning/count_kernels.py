"""Count how often each entry of a table occurs in data.

codes[v, row] is the state index of variable v, or -1 if it is missing.
"""

import numpy as np

from ..runtime.arrays import Floats, Ints
from ..runtime.jit import kernel

_BLOCK = 2048  # rows at a time, so that their entries stay in the fastest cache


@kernel
def find_entries(codes: np.ndarray, cards: Ints, scope: Ints, low: int, entries: Ints) -> None:
    """entries[i] = where row low + i lies in the table over `scope`, or -1 if the row lacks a variable."""
    for i in range(len(entries)):
        entries[i] = 0
    for v in scope:
        states, card = codes[v, low:], cards[v]
        for i in range(len(entries)):
            entries[i] = entries[i] * card + states[i] if entries[i] >= 0 and states[i] >= 0 else -1


@kernel
def count(
    codes: np.ndarray, weights: Floats, cards: Ints, start: Ints, scope: Ints, first: Ints, counts: Floats
) -> None:
    """Add each row's weight to its entry in each factor's table, which begins at counts[first[f]]."""
    room = np.empty(_BLOCK, np.int64)
    for low in range(0, len(weights), _BLOCK):
        entries, own = room[: min(_BLOCK, len(weights) - low)], weights[low:]
        for f in range(len(first)):
            find_entries(codes, cards, scope[start[f] : start[f + 1]], low, entries)
            table = counts[first[f] :]
            for i in range(len(entries)):
                if entries[i] >= 0:
                    table[np.uint64(entries[i])] += own[i]
