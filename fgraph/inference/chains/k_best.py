"""The k best paths of a chain, from one Viterbi pass.

Read from the end, any path is the best one with some detours. So each path that is found offers as
candidates its own tail, one more detour further left, and the best way to reach that. This is Lawler's (1972)
partition of the remaining paths, and delta gives each candidate's exact weight before it is built.
"""

import heapq
from collections.abc import Iterator
from itertools import count

import numpy as np

from ...runtime.arrays import Floats, Ints
from .batch import Batch


def k_best_paths(batch: Batch, k: int) -> list[tuple[Ints, float]]:
    """Return up to k (path, log weight) for a batch of one sequence, best first. None has weight zero."""
    delta, path, best = batch.precise_best_scores()
    if not batch.length:
        return [(path, 0.0)]
    ticket = count()  # breaks ties, the same way on every run
    # A candidate is (what it loses against the best, ticket, the path it leaves, where, to which state, free).
    waiting = [(0.0, next(ticket), path, batch.length - 1, int(path[-1]), batch.length)]
    found: list[tuple[Ints, float]] = []
    while waiting and len(found) < k:
        cost, _, parent, t, state, free = heapq.heappop(waiting)
        path = parent.copy()
        path[t] = state
        batch.backtrack(delta, path, np.array([0, t + 1]))
        found.append((path, float(best[0]) - cost))
        for loss, t, state in _detours(batch, delta, path, free, k - len(found)):
            heapq.heappush(waiting, (cost + loss, next(ticket), path, t, state, t))
    return found


def _detours(batch: Batch, delta: Floats, path: Ints, free: int, most: int) -> Iterator[tuple[float, int, int]]:
    """Yield the cheapest (loss, position, state) by which to leave a path, among its first `free` positions."""
    scores, here = delta[:free].copy(), np.arange(free)
    onward = here[: batch.length - 1] + 1
    scores[: len(onward)] += batch.links.arriving[batch.links.into(onward), path[onward]]
    losses = scores[here, path[:free], None] - scores
    losses[here, path[:free]] = np.inf
    flat = losses.ravel()
    for place in np.sort(np.argpartition(flat, most)[:most]) if most < len(flat) else range(len(flat)):
        if flat[place] < np.inf:
            t, state = divmod(int(place), batch.states)
            yield float(flat[place]), t, state
