"""Chow and Liu's (1968) most likely tree: the spanning tree with the most mutual information."""

import numpy as np

from ..core.data import Data
from ..runtime.arrays import Floats, Ints, starts
from ..runtime.threads import parallel_map
from . import count_kernels

Arc = tuple[int, int]
_ENTRIES_AT_ONCE = 2**20


def mutual_informations(data: Data, cards: Ints) -> Floats:
    """Return the empirical I(u; v) of every pair, from the rows that have both."""
    count, n = count_kernels.count.prepare(2 * data.codes.size * len(cards)), len(cards)
    information, step = np.zeros((n, n)), _ENTRIES_AT_ONCE // int(cards.max()) ** 2 + 1

    def measure(u: int) -> None:
        for others in np.split(np.arange(u), range(step, u, step)):
            # The tables of (v, u) lie one below the other, for each v of the others.
            first, scopes = starts(cards[others]), np.column_stack([others, np.full(len(others), u)]).ravel()
            joint, scope_start = np.zeros((first[-1], cards[u])), 2 * np.arange(len(first))
            count(data.codes, data.weights, cards, scope_start, scopes, first[:-1] * cards[u], joint.ravel())
            information[u, others] = information[others, u] = _informations(joint, first[:-1])

    parallel_map(measure, range(1, n))
    return information


def _informations(joint: Floats, first: Ints) -> Floats:
    """N I(u; v) = sum N(u, v) log N(u, v) - sum N(v) log N(v) - sum N(u) log N(u) + N log N, for each table."""
    by_u, by_v = np.add.reduceat(joint, first), joint.sum(axis=1)
    total = by_u.sum(axis=1)
    given_v = np.add.reduceat(_n_log_n(joint).sum(axis=1) - _n_log_n(by_v), first)
    return (given_v - _n_log_n(by_u).sum(axis=1) + _n_log_n(total)) / np.where(total > 0, total, 1.0)


def _n_log_n(counts: Floats) -> Floats:
    return counts * np.log(np.where(counts > 0, counts, 1.0))


def maximum_spanning_tree(weights: Floats, root: int) -> list[Arc]:
    """Prim's algorithm. The arcs point away from the root."""
    outside, nearest, arcs = np.arange(len(weights)) != root, np.full(len(weights), root), []
    every = np.arange(len(weights))
    while outside.any():
        new = int(np.where(outside, weights[nearest, every], -np.inf).argmax())
        arcs.append((int(nearest[new]), new))
        outside[new] = False
        nearest[weights[new] > weights[nearest, every]] = new
    return arcs
