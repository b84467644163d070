"""Search for a directed graph: Chow-Liu trees, and hill climbing on a score that is a sum over families."""

from collections import deque
from collections.abc import Iterable
from itertools import combinations
from typing import Any

import numpy as np

from ..inference.progress import Progress
from ..kernels import counting
from ..kernels.arrays import Flags, Floats, Ints
from ..kernels.threads import parallel_map
from .counts import weighted_sum
from .data import Data

Arc = tuple[int, int]
_MOST_ENTRIES = 2**20  # a family with a larger table is not considered
_WORTH_SHARING = 2**18


def mutual_informations(data: Data, cards: Ints) -> Floats:
    """Return the empirical I(u; v) of every pair, from the rows that have both."""
    count = counting.count.prepare(2 * data.codes.size * len(cards))
    start, information = np.array([0, 2]), np.zeros((len(cards),) * 2)

    def measure(pair: Arc) -> None:
        joint = np.zeros(cards[list(pair)])
        count(data.codes, data.weights, cards, start, np.array(pair), start[:1], joint.reshape(-1))
        joint /= joint.sum() or 1.0
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = np.log(joint / np.outer(joint.sum(axis=1), joint.sum(axis=0)))
        information[pair] = information[pair[::-1]] = weighted_sum(joint, ratios)

    parallel_map(measure, list(combinations(range(len(cards)), 2)))
    return information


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


class FamilyScores:
    """BIC, or BDeu if `prior` (its equivalent sample size) is not 0, for complete data."""

    def __init__(self, data: Data, cards: Ints, prior: float, max_parents: int) -> None:
        self.data, self.cards, self.prior, self.max_parents = data, cards, prior, max_parents
        self._known: dict[tuple[int, bytes], Floats] = {}

    def with_extras(self, child: int, parents: Ints, extras: Ints) -> Floats:
        """Return the family's score with each of the `extras` as one more parent, where -1 stands for none."""
        work = len(self.data.weights) * (len(extras) + len(parents))
        kernel, family = counting.family_scores.prepare(work), np.append(parents, child)
        scores, half = np.empty(len(extras)), len(extras) // 2
        parallel_map(
            lambda part: kernel(*self.data[:2], self.cards, family, extras[part], self.prior, scores[part]),
            [slice(half), slice(half, None)] if half and work > _WORTH_SHARING else [slice(None)],
        )
        return scores

    def gains(self, child: int, is_parent: Flags) -> Floats:
        """Return, for each variable, what the score gains if it joins or leaves the child's parents."""
        if (key := (child, is_parent.tobytes())) not in self._known:
            parents, none = np.flatnonzero(is_parent), np.array([-1])
            entries = self.cards[parents].prod(dtype=float) * self.cards[child] * self.cards
            fits = ~is_parent & (entries <= _MOST_ENTRIES) & (len(parents) < self.max_parents)
            fits[child], scores = False, np.full(len(self.cards) + 1, -np.inf)
            extras = np.append(np.flatnonzero(fits), none)
            scores[extras] = self.with_extras(child, parents, extras)
            for parent in parents:
                scores[parent] = self.with_extras(child, parents[parents != parent], none)[0]
            self._known[key] = scores[:-1] - scores[-1]
        return self._known[key]


def hill_climb(scores: FamilyScores, required: Flags, forbidden: Flags, tabu: int) -> list[Arc]:
    """Make the best move until none gains, or until `tabu` more have not found a better graph.

    arcs[u, v] says that u is a parent of v. A move changes one or two families, and only those are scored again.
    """
    arcs, recent = required.copy(), deque[Arc](maxlen=tabu)
    gains = np.column_stack([scores.gains(v, arcs[:, v]) for v in range(len(arcs))])
    best, lead, patience = arcs.copy(), 0.0, tabu
    reach = _extended(np.eye(len(arcs), dtype=bool), np.argwhere(arcs))
    rounding = 1e-11 * max(scores.data.size, 1.0)
    with Progress("hill climbing", 2 * len(arcs)) as progress:
        while True:
            moves = _legal_moves(arcs, reach, gains, required, forbidden)
            for u, v in recent:  # a recent move may be undone only to reach a better graph than any before
                pair = moves[:, [u, v], [v, u]]
                moves[:, [u, v], [v, u]] = np.where(lead + pair > rounding, pair, -np.inf)
            gain = moves.max()
            if gain == -np.inf or (lead + gain <= rounding and not patience):
                return [(u, v) for v, u in np.argwhere(best.T).tolist()]
            # Equivalent graphs tie. Taking the first, whatever the rounding, makes the result repeatable.
            reverse, u, v = np.argwhere(moves >= gain - rounding / 2)[0].tolist()
            for parent, child in [(u, v), (v, u)][: 1 + reverse]:
                arcs[parent, child] ^= True
                gains[:, child] = scores.gains(child, arcs[:, child])
            if arcs[u, v]:
                reach = _extended(reach, [(u, v)])
            else:
                reach = _extended(np.eye(len(arcs), dtype=bool), np.argwhere(arcs))
            recent.append((u, v))
            lead, patience = lead + gain, patience - 1
            if lead > rounding:
                best, lead, patience = arcs.copy(), 0.0, tabu
            progress.advance(1)


def _legal_moves(arcs: Flags, reach: Flags, gains: Floats, required: Flags, forbidden: Flags) -> Floats:
    """Return the gain [2, u, v] of adding or deleting u -> v, and of reversing it; -inf where that is barred."""
    moves, (u, v) = np.full((2, *arcs.shape), -np.inf), np.nonzero(arcs & ~required)
    np.copyto(moves[0], gains, where=~(arcs | reach.T | forbidden))
    moves[0, u, v] = gains[u, v]
    no_other_path = (reach[u] & arcs.T[v]).sum(axis=1) == 1
    moves[1, u, v] = np.where(no_other_path & ~forbidden[v, u], gains[u, v] + gains[v, u], -np.inf)
    return moves


def _extended(reach: Flags, arcs: Iterable[Any]) -> Flags:
    """Update reach[u, v], which says that u is v or has a path to it, for these new arcs."""
    for u, v in arcs:
        reach[reach[:, u]] |= reach[v]
    return reach
