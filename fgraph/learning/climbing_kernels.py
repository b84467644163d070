"""Loops for hill climbing: the scores of families, and the best change to one arc.

The rows must be complete. arcs[u, v] says that u is a parent of v, and gains[u, v] is what the score gains if u
joins or leaves v's parents.
"""

import math

import numpy as np

from ..runtime.arrays import Flags, Floats, Ints, Offsets
from ..runtime.jit import kernel

MOST_ENTRIES = 2**20  # a family with a larger table is not considered


@kernel
def _score(counts: Floats, size: int, k: int, prior: float, penalty: float) -> float:
    """Score the first `size` counts, in rows of k. With no `prior` it is BIC, which charges for each parameter:

    sum N(parents, x) log (N(parents, x) / N(parents)) - penalty * parameters.

    BDeu is the log marginal likelihood, under Dirichlet priors that spread `prior` evenly over the table.
    """
    score, alpha = 0.0 if prior else -penalty * (size // k) * (k - 1), prior / size
    for row in range(0, size, k):
        total = 0.0
        for i in range(row, row + k):
            total += counts[i]
        for i in range(row, row + k):
            if prior and counts[i] > 0:
                score += math.lgamma(alpha + counts[i]) - math.lgamma(alpha)
            elif 0 < counts[i] < total:
                score += counts[i] * math.log(counts[i] / total)
        if prior and total > 0:
            score += math.lgamma(k * alpha) - math.lgamma(k * alpha + total)
    return score


@kernel
def score_family(
    codes: np.ndarray,
    weights: Floats,
    cards: Ints,
    modes: Ints,
    unusual_start: Ints,
    unusual: Offsets,
    prior: float,
    penalty: float,
    family: Ints,
    extras: Ints,
    gains: Floats,
) -> float:
    """Return the score of a family (parents, then the child), and set the gain of each extra as one more parent.

    `unusual` lists, for each variable, the rows where it is not in its commonest state, `modes[v]`. Only those
    need counting, since the family's own counts give the rest.
    """
    entries, size, k = np.empty(len(weights), np.uint32), 1, cards[family[-1]]
    for row in range(len(weights)):
        entries[row] = 0
    for v in family:
        card, size = np.uint32(cards[v]), size * cards[v]
        for row in range(len(weights)):
            entries[row] = entries[row] * card + np.uint32(codes[v, row])
    own = np.zeros(size)
    for row in range(len(weights)):
        own[entries[row]] += weights[row]
    score = _score(own, size, k, prior, penalty)
    for v in extras:
        # Scores are negative, so a parent is of no use if its penalty alone is more than there is to gain.
        if size * cards[v] > MOST_ENTRIES or (not prior and -penalty * (size // k) * (k - 1) * cards[v] < score):
            continue
        counts = np.zeros(size * cards[v])
        for m in range(unusual_start[v], unusual_start[v + 1]):
            row = unusual[np.uint64(m)]
            counts[np.uint64(entries[row] + size * int(codes[v, row]))] += weights[row]
        for entry in range(size):
            rest = own[entry]
            for state in range(cards[v]):
                rest -= counts[state * size + entry]
            counts[modes[v] * size + entry] = rest
        gains[v] = _score(counts, len(counts), k, prior, penalty) - score
    return score


@kernel
def find_paths(arcs: Flags, far: Flags) -> None:
    """Set far[u, v] to whether a path of two or more arcs leads from u to v. Children go before their parents."""
    n, count = len(arcs), 0
    waiting, order = np.zeros(n, np.int64), np.zeros(n, np.int64)
    for u in range(n):
        for v in range(n):
            far[u, v] = False
            waiting[u] += arcs[u, v]
        if not waiting[u]:
            order[count], count = u, count + 1
    for i in range(n):
        v = order[i]
        for u in range(n):
            if arcs[u, v]:
                for w in range(n):
                    far[u, w] |= arcs[v, w] | far[v, w]
                waiting[u] -= 1
                if not waiting[u]:
                    order[count], count = u, count + 1


@kernel
def best_move(arcs: Flags, far: Flags, gains: Floats, least: float) -> tuple[int, int, bool]:
    """Return (u, v, reverse): reverse u -> v, or else add or delete it. u is -1 if no move gains `least`.

    Equivalent graphs tie. Taking the first, whatever the rounding, makes the result repeatable, and
    points an arc from the earlier column to the later one.
    """
    find_paths(arcs, far)
    best, move = 0.0, (-1, -1, False)
    for u in range(len(arcs)):
        for v in range(len(arcs)):
            if gains[u, v] > best + least and not (arcs[v, u] or far[v, u]):
                best, move = gains[u, v], (u, v, False)
            if arcs[u, v] and not far[u, v] and gains[u, v] + gains[v, u] > best + least:
                best, move = gains[u, v] + gains[v, u], (u, v, True)
    return move
