"""Search for a directed graph by hill climbing, on a score that is a sum over families.

A greedy climb must direct its first arcs at random, and later adds arcs to make up for wrong guesses. No change to
one arc undoes that. So at each local maximum, it also tries turning an arc round with new parents for both ends.
"""

import math
from functools import cache, partial
from itertools import product

import numpy as np

from ..core.data import Data
from ..runtime.arrays import Flags, Floats, Ints, starts
from ..runtime.progress import Progress
from ..runtime.threads import parallel_map
from .climbing_kernels import MOST_ENTRIES, best_move, score_family

Parents = frozenset[int]
_WORTH_SHARING = 2**19  # cells of data
_CLEAR_GAIN = 10.0  # nats, which chance does not give
_NO_EXTRAS, _NO_GAINS = np.empty(0, np.int64), np.empty(0)


class FamilyScores:
    """BIC, or BDeu if `prior` (its equivalent sample size) is not 0, for complete data. Nothing is counted twice.

    A family that breaks a rule scores -inf. required[u, v] and forbidden[u, v] are about the arc u -> v.
    """

    def __init__(
        self, data: Data, cards: np.ndarray, prior: float, max_parents: int, required: Flags, forbidden: Flags
    ) -> None:
        self.required, self.forbidden = _parent_sets(required), _parent_sets(forbidden)
        self.rounding = 1e-11 * max(data.size, 1.0)
        self._cards, self._max_parents, self._cells = cards.tolist(), max_parents, data.codes.size
        modes = np.array([np.bincount(states).argmax() for states in data.codes])
        unusual = [np.flatnonzero(states != mode).astype(np.uint32) for states, mode in zip(data.codes, modes)]
        rows = data.codes, data.weights, cards, modes, starts([*map(len, unusual)]), np.concatenate(unusual)
        self._arguments = *rows, prior, math.log(data.size) / 2
        self._kernel = score_family.prepare(4 * self._cells * len(cards))
        self.score, self.gains, self.pruned = cache(self._score), cache(self._gains), cache(self._pruned)

    def _score(self, child: int, parents: Parents) -> float:
        if not self._is_allowed(child, parents):
            return -math.inf
        return self._kernel(*self._arguments, np.array([*parents, child]), _NO_EXTRAS, _NO_GAINS)

    def _is_allowed(self, child: int, parents: Parents) -> bool:
        entries = math.prod([self._cards[v] for v in (*parents, child)])
        return parents == self.required[child] or (
            parents > self.required[child]
            and parents.isdisjoint(self.forbidden[child])
            and len(parents) <= self._max_parents
            and entries <= MOST_ENTRIES
        )

    def _gains(self, child: int, parents: Parents) -> Floats:
        """Return, for each variable, what the score gains if it joins or leaves the child's parents."""
        count, family = len(self._cards), np.array([*parents, child])
        others = {*range(count)} - parents - self.forbidden[child] - {child}
        extras = np.array([*others] if len(parents) < self._max_parents else [], np.int64)
        gains = np.full(count, -np.inf)
        halves = np.array_split(extras, 2) if self._cells > _WORTH_SHARING else [extras]
        score, *_ = parallel_map(lambda some: self._kernel(*self._arguments, family, some, gains), halves)
        for parent in parents:
            gains[parent] = self.score(child, parents - {parent}) - score
        return gains

    def _pruned(self, child: int, parents: Parents, kept: int | None) -> Parents:
        """Drop the least useful parent until none is worth dropping."""
        fewer = [parents - {parent} for parent in sorted(parents) if parent != kept]
        best = max([parents, *fewer], key=partial(self.score, child))
        return best if best is parents else self.pruned(child, best, kept)


def _parent_sets(arcs: Flags) -> list[Parents]:
    parents: list[Parents] = [frozenset()] * len(arcs)
    for u, v in np.argwhere(arcs).tolist():
        parents[v] |= {u}
    return parents


class _Climb:
    """The present graph. `climbing_kernels.py` describes `arcs`, `far` and `gains`."""

    def __init__(self, scores: FamilyScores, progress: Progress) -> None:
        n = len(scores.required)
        self.scores, self.parents, self._progress = scores, list(scores.required), progress
        self.arcs, self.far, self.gains = np.zeros((n, n), bool), np.zeros((n, n), bool), np.empty((n, n))
        self._best_move = best_move.prepare(10 * n**3)
        for v, parents in enumerate(scores.required):
            self.set_parents(v, parents)

    def set_parents(self, v: int, parents: Parents) -> None:
        for u in self.parents[v] | parents:
            self.arcs[u, v] = u in parents
        self.parents[v], self.gains[:, v] = parents, self.scores.gains(v, parents)
        self._progress.advance(1)

    def total(self) -> float:
        return sum(self.scores.score(*family) for family in enumerate(self.parents))

    def edges(self) -> list[tuple[int, int]]:
        return [(u, v) for v, parents in enumerate(self.parents) for u in sorted(parents)]

    def go_uphill(self) -> None:
        """Add, delete or reverse the arc that gains most, until none gains."""
        while True:
            u, v, reverse = self._best_move(self.arcs, self.far, self.gains, self.scores.rounding)
            if u < 0:
                return
            self.set_parents(v, self.parents[v] ^ {u})
            if reverse:
                self.set_parents(u, self.parents[u] | {v})

    def turn_each_arc(self) -> None:
        """Turn every arc that can be, once. One turn often frees the next arcs along, so those go first."""
        waiting, turned = self.edges()[::-1], set()
        while waiting:
            u, v = waiting.pop()
            if (u, v) not in turned and self._try_turning(u, v):
                turned |= {(u, v), (v, u)}
                waiting += [(end, w) for end in (u, v) for w in self.arcs[end].nonzero()[0].tolist()]

    def _try_turning(self, u: int, v: int) -> bool:
        """Reverse u -> v, give both ends the parents of either, and prune those. Climb on if that loses nothing."""
        scores, old_u, old_v = self.scores, self.parents[u], self.parents[v]
        if u not in old_v or self.far[u, v]:  # another path from u to v would become a cycle
            return False
        shared = (old_u | old_v) - {u}
        new_u = scores.pruned(u, shared - scores.forbidden[u] | {v}, v)
        new_v = scores.pruned(v, shared - scores.forbidden[v], None)
        before = scores.score(u, old_u) + scores.score(v, old_v)
        if scores.score(u, new_u) + scores.score(v, new_v) < before - scores.rounding:
            return False
        self.set_parents(v, new_v)
        self.set_parents(u, new_u)
        self.go_uphill()
        return True


def hill_climb(scores: FamilyScores, patience: int) -> list[tuple[int, int]]:
    """Climb, and then try turning each arc, until `patience` such rounds in a row have gained nothing."""
    with Progress("hill climbing", 6 * len(scores.required)) as progress:
        climb, idle_rounds = _Climb(scores, progress), 0
        climb.go_uphill()
        best, edges = climb.total(), climb.edges()
        while idle_rounds < patience:
            climb.turn_each_arc()
            idle_rounds += 1
            if climb.total() > best + scores.rounding:
                best, edges, idle_rounds = climb.total(), climb.edges(), 0
    return edges


def hidden_by_fine_levels(data: Data, cards: Ints, values: dict[int, Floats]) -> tuple[int, int] | None:
    """Return a numeric variable and another that clearly depends on it, if its many states would hide that arc.

    `values` has the number that each state stands for. BIC charges for every state, so it compares the gain of the arc
    with its gain once the numbers are cut at their quartiles.
    """
    coarse = {v: _quartiles(data.codes[v], numbers) for v, numbers in values.items()}
    for v, other in product(coarse, range(len(cards))):
        if v != other and _gain(coarse[v], coarse.get(other, data.codes[other]), data.weights) > _CLEAR_GAIN:
            is_too_large = cards[v] * cards[other] > 100 * len(data.weights)
            if is_too_large or _gain(data.codes[v], data.codes[other], data.weights) <= 0:
                return v, other
    return None


def _quartiles(codes: np.ndarray, numbers: Floats) -> Ints:
    return np.searchsorted(np.quantile(numbers[codes], [0.25, 0.5, 0.75]), numbers)[codes]


def _gain(a: np.ndarray, b: np.ndarray, weights: Floats) -> float:
    """Return what one arc between two columns adds to BIC."""
    rows, columns = int(a.max()) + 1, int(b.max()) + 1
    counts = np.bincount(a.astype(int) * columns + b, weights, rows * columns).reshape(rows, columns)
    seen, size = counts > 0, counts.sum()
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / size
    information = (counts[seen] * np.log(counts[seen] / expected[seen])).sum()
    return information - np.log(size) / 2 * (rows - 1) * (columns - 1)
