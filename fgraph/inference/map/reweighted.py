"""TRW-S: a good assignment, with a bound on how much better the best one can be (Kolmogorov, 2006)."""

import math
from abc import ABC, abstractmethod
from numbers import Real

import numpy as np

from ...core.evidence import Evidence, Findings
from ...core.model import ModelLike
from ...core.packing import Packed
from ...core.results import Assignment
from ...errors import OptionError
from ...runtime.arrays import Floats, Ints, starts
from ...runtime.options import check_iteration_options
from ...runtime.progress import Progress
from ...runtime.timing import clock
from ..exact.problem import select_factors, table_sizes, with_hidden
from ..observing import observe
from .pairwise import energy_of, is_pairwise, linked, read_pairwise
from .starting import (
    as_energies,
    energy_function,
    factors_around,
    largest_finite,
    local_answer,
    meets_bound,
    starting_labels,
    unary_terms,
)
from .trws_kernels import sweep_edges, sweep_factors

_TURN = 2**24  # steps between returns to Python, where Ctrl-C is noticed
_PATIENCE = 10


def trws(
    model: ModelLike, evidence: Findings = None, *, max_iterations: int = 200, tolerance: float = 1e-3, gap: float = 0.0
) -> Assignment:
    """Return the best assignment that sequential tree-reweighted message passing meets, and `log_weight_bound`.

    It takes any model. The answer is `exact` if it reaches the bound. Otherwise it has `converged` once the bound
    is within a share `gap` of the energy, or an iteration closes less than a share `tolerance` of what is between
    them. `residuals` has that difference after each iteration.

    >>> g = fg.FactorGraph()
    >>> x = g.add_variables("x", shape=3)
    >>> g.add_factors([x, x.roll(1)], energy=[[1, 0], [0, 1]])  # in a triangle, not all can differ
    >>> best = fg.trws(g)
    >>> best.energy, abs(best.log_weight_bound), best.exact
    (1.0, 0.0, False)
    """
    check_iteration_options(max_iterations, tolerance)
    if not (isinstance(gap, Real) and float(gap) >= 0):
        raise OptionError(f"gap must be 0 or more, not {gap!r}")
    packed, observed = observe(model, evidence)
    dual = make_dual(packed, observed)
    converged = dual.ascend(int(max_iterations), tolerance, gap)
    energy = dual.energy if dual.energy < math.inf else energy_function(packed, observed)(dual.labels)
    facts = {"converged": converged, "residuals": np.array(dual.gaps)}
    return local_answer(packed, observed, dual.labels, energy, "TRW-S", dual.bound, **facts)


def make_dual(packed: Packed, evidence: Evidence) -> "Dual":
    return (_OnEdges if is_pairwise(packed) else _OnFactors)(packed, evidence)


class Dual(ABC):
    """The messages, the highest lower bound on the energy so far, and the best labels so far."""

    constant: float
    rounding: float  # how far the sums in a sweep may be off

    def __init__(self, packed: Packed, evidence: Evidence, cards: Ints, log_unary: Floats, work: float) -> None:
        self.packed, self.evidence, self.work = packed, evidence, work
        self.labels = starting_labels(packed, evidence, log_unary[: packed.state_start[-1]], None)
        self.energy, self.bound = math.inf, -math.inf
        self.gaps: list[float] = []
        self._chosen, self._rows = np.zeros(len(cards), np.uint32), np.empty((3, cards.max(initial=0)))
        self._turns = np.array_split(np.arange(len(cards)), int(work // _TURN) + 1)

    @abstractmethod
    def _visit(self, variables: Ints, step: int) -> float:
        """Update the messages at these variables, and return their part of the bound."""

    @abstractmethod
    def _energy_of_chosen(self) -> float:
        """Return the energy of the labels that the last forward sweep chose."""

    def ascend(self, max_iterations: int, tolerance: float, gap: float = 0, deadline: float = math.inf) -> bool:
        """Sweep forwards and backwards in turn. Return whether that converged."""
        bounds = []
        with Progress("TRW-S", max_iterations) as progress:
            for _ in range(max_iterations):
                if not (self._sweep(1, deadline) and self._sweep(-1, deadline)):
                    return False
                bounds.append(self.bound)
                self.gaps.append(left := max(self.energy - self.bound, 0.0))
                if meets_bound(self.energy, self.bound) or left < gap * abs(self.energy):
                    return True
                if tolerance and len(bounds) > _PATIENCE:
                    rise = (self.bound - bounds[-1 - _PATIENCE]) / _PATIENCE
                    scale = left if left < math.inf else self.bound - bounds[0] + 1e-9
                    if rise < tolerance * scale:
                        return True
                progress.advance(1)
        return False

    def _sweep(self, step: int, deadline: float) -> bool:
        bound = self.constant
        for variables in self._turns[::step]:
            if clock() > deadline:
                return False
            bound += self._visit(np.ascontiguousarray(variables[::step]), step)
            if bound == math.inf:
                raise self.evidence.impossible()
        # A huge finite energy can pass through the messages and cancel, taking the small ones with it.
        doubtful = self.rounding > 1e-9 * max(abs(bound), 1)
        self.bound = max(self.bound, float(bound - self.rounding if doubtful else bound))
        if step > 0 and (energy := self._energy_of_chosen()) < self.energy:
            self.labels, self.energy = self._chosen[: len(self.labels)].astype(np.int64), energy
        return True


class _OnEdges(Dual):
    def __init__(self, packed: Packed, evidence: Evidence) -> None:
        self.g = g = linked(read_pairwise(packed, evidence, "trws"))
        sizes = np.maximum(packed.cards[g.head[0::2]], packed.cards[g.head[1::2]])
        power = g.power[g.form]  # a distance transform is linear in the labels, and a table is quadratic
        work = len(g.log_unary) + (sizes * np.where(power > 0, 4 * power, sizes + 4)).sum()
        super().__init__(packed, evidence, packed.cards, g.log_unary, work)
        self.rounding = _rounding(g.log_unary, g.tables, g.weight)
        self.constant, self._place = g.constant, starts(sizes)
        self._messages, self._stack = np.zeros(self._place[-1]), np.empty((4 * self._rows.shape[1], 1))

    def _visit(self, variables: Ints, step: int) -> float:
        sweep = sweep_edges.prepare(2 * self.work)
        return sweep(self.g, self._messages, self._place, variables, step, self._chosen, self._rows, self._stack)

    def _energy_of_chosen(self) -> float:
        return energy_of(self.g, self._chosen)


class _OnFactors(Dual):
    def __init__(self, packed: Packed, evidence: Evidence) -> None:
        split, extended = with_hidden(packed, evidence, summing=False)
        log_unary, log_constant = unary_terms(split, extended)
        tables = select_factors(as_energies(split.tables), np.flatnonzero(np.diff(split.scopes[0]) > 1))
        sizes = table_sizes(tables)
        work = len(log_unary) + 4 * (sizes * np.diff(tables.scope_start)).sum()
        super().__init__(packed, evidence, split.cards, log_unary, work)
        self.rounding = _rounding(log_unary, tables.values, np.ones(len(sizes)))
        self.constant, place = -log_constant, starts(split.cards[tables.scope])
        around = factors_around(tables)
        self._arrays = tables, -log_unary, around, np.zeros(place[-1]), place
        self._sums, self._energy = np.empty(sizes.max(initial=1)), energy_function(packed, evidence)

    def _visit(self, variables: Ints, step: int) -> float:
        sweep = sweep_factors.prepare(2 * self.work)
        return sweep(*self._arrays, variables, step, self._chosen, self._rows, self._sums)

    def _energy_of_chosen(self) -> float:
        return self._energy(self._chosen)


def _rounding(unary: Floats, entries: Floats, weights: Floats) -> float:
    """A message spans no more than its table does, unless a hard constraint lets a variable's own energy through."""
    span = largest_finite(entries) * float(abs(weights[np.isfinite(weights)]).sum())
    if np.isinf(entries).any() or np.isinf(weights).any():
        span += largest_finite(unary) * len(weights)
    return 1e-15 * span
