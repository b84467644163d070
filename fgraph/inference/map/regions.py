"""Improve an assignment by solving part of the model exactly while the rest stays as it is."""

import numpy as np

from ...core.evidence import Evidence
from ...core.packing import Packed, log_terms
from ...core.variables import Variables
from ...runtime.arrays import Flags, Ints, spans
from ...runtime.timing import clock
from ...structure.ordering import find_order
from ..exact.planning import Goal, Plan
from ..exact.problem import NONE, Problem, select_factors, simplify
from ..exact.slices import best_of_slices
from ..sampling.sites import best_states
from .region_kernels import spread
from .starting import as_energies, factors_around, penalty


class Regions:
    """A model as tables in which hard constraints are penalties, so that every region has a best setting.

    Labels here also cover the hidden variables that wide factors are split over.
    """

    def __init__(self, packed: Packed, evidence: Evidence) -> None:
        problem = simplify(packed, evidence, summing=False)
        tables = as_energies(problem.tables)
        large = penalty(tables.values[:0], 0, tables.values, len(tables.first))
        self.tables = tables._replace(values=-np.minimum(tables.values, large))
        self.evidence, self.alive, self.own = evidence, problem.alive, len(packed.cards)
        self.is_open = problem.cards() > 1
        self._first_alive = best_states(tables.state_start, self.alive.astype(float))
        self.around = factors_around(tables)
        self._sizes: dict[float, float] = {}  # of the next region, for each limit on work

    def complete(self, labels: Ints) -> Ints:
        """Return labels for the hidden variables too. A state that is proven impossible is replaced."""
        full = np.append(labels, self._first_alive[self.own :])
        full = np.where(self.alive[self.tables.state_start[:-1] + full], full, self._first_alive)
        if len(full) > self.own:
            self.solve(full, np.arange(self.own, len(full)), 1e8)
        return full

    def _factors(self, variables: Ints) -> Ints:
        start, factors = self.around
        return np.unique(factors[spans(start[variables], start[variables + 1] - start[variables])])

    def grow(self, size: int, random: "np.random.Generator") -> Ints:
        """Return up to `size` variables that lie around a random one."""
        n = len(self.is_open)
        region = np.full(size, random.integers(n))
        draws = random.random(size) * random.choice([0.1, 0.5, 1.0])
        search, queue = spread.prepare(50 * size + n), np.empty(n, np.int64)
        return region[: search(self.tables, self.around, self.is_open.copy(), draws, region, queue)]

    def improve(
        self, labels: Ints, work: float, patience: float, random: "np.random.Generator", deadline: float
    ) -> None:
        """Re-solve random regions, until `patience` passes over the model have brought nothing."""
        fruitless, count = 0.0, max(int(self.is_open.sum()), 1)
        while fruitless < patience * count and clock() < deadline:
            size = self._sizes.get(work, max(self._sizes.values(), default=16))
            region = self.grow(max(round(size), 1), random)
            gain = self.solve(labels, region, work)
            self._sizes[work] = max(size / 1.2, 1) if gain is None else min(size * 1.1, count)
            fruitless = 0 if gain else fruitless + max(len(region), 1) * (0.2 if gain is None else 1)

    def fuse(self, labels: Ints, other: Ints, work: float) -> bool:
        """Take the best mixture of two labellings, if they differ on a narrow enough part. Say whether they do."""
        return self.solve(labels, np.flatnonzero(labels != other), work, other) is not None

    def solve(self, labels: Ints, region: Ints, work: float, other: Ints | None = None) -> float | None:
        """Set the region's labels to the best, or the best of these and the `other` ones. Return the gain.

        If that would take more than this much work, change nothing and return None.
        """
        if not len(region):
            return 0.0
        problem, variables = self._conditioned(labels, region, other)
        cards = problem.cards()
        order = find_order(problem.structure(cards), np.zeros(len(cards), np.int64), "min-fill")
        if order.variables is None or order.entries > 4 * work:
            return None
        plan = Plan(problem, Goal(backtrack=True), order.variables, cards)
        if plan.work > work:
            return None
        found, before = best_of_slices(plan)[0], log_terms(problem.tables, labels[variables])
        labels[variables], after = found, log_terms(problem.tables, found)
        gain = float((after - before).sum())
        return gain if gain > 1e-12 * abs(before[before != after]).sum() else 0.0

    def _conditioned(self, labels: Ints, region: Ints, other: Ints | None) -> tuple[Problem, Ints]:
        """Return the problem of just the factors on the region, and the variables that its numbers stand for."""
        tables = select_factors(self.tables, self._factors(region))
        by_number = np.union1d(tables.scope, region)
        by_states = np.argsort(tables.cards[by_number], kind="stable")
        variables, declared = by_number[by_states], Variables()
        for k, count in zip(*np.unique(tables.cards[variables], return_counts=True)):
            declared.add(k, range(k), (int(count),))
        part, inside = Packed(declared, ()), np.isin(variables, region)
        alive: Flags = self.alive[spans(tables.state_start[variables], part.cards)]
        alive &= np.repeat(inside & (other is None), part.cards)
        for choice in labels, labels if other is None else other:
            alive[part.state_start[:-1] + np.where(inside, choice[variables], labels[variables])] = True
        scope = np.argsort(by_states)[np.searchsorted(by_number, tables.scope)]
        tables = tables._replace(cards=part.cards, state_start=part.state_start, scope=scope)
        return Problem(part, self.evidence, tables, alive, NONE), variables
