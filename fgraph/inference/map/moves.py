"""Large moves, each found by a minimum cut: alpha-expansion and alpha-beta swap (Boykov, Veksler and Zabih, 2001)."""

import math
from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from ...core.packing import Packed
from ...core.results import Assignment
from ...kernels.arrays import Floats, Offsets
from ...kernels.jit import clock
from ...kernels.moves import energy_change, unfit_labels
from ...kernels.pairwise import ROUNDING, Pairwise
from ..observing import observe
from ..options import check_counts
from ..progress import Progress
from .cuts import NO_SHIFTS, MinimumCut
from .pairwise import ANY_MODEL, edge_table, energy_of, factor_of, read_pairwise, refusal
from .starting import local_answer, penalty, starting_labels

_FLOW_MEMORY = 2**29  # the most bytes to spend on remembering flows


def alpha_expansion(
    model: Any, evidence: Any = None, *, initial: Any = None, max_iterations: int = 100
) -> Assignment:
    """Return an assignment that no expansion improves: no set of variables gains by all taking one label.

    Pair energies must be metrics, as `Potts` and `TruncatedLinear` are; in general, they need
    V(a, b) + V(x, x) <= V(a, x) + V(x, b). An iteration tries every label once. The search starts from the
    `initial` assignment, or else from each variable's best state alone.

    >>> g = fg.FactorGraph()
    >>> x = g.add_variables("x", shape=4, states=3)
    >>> g.add_factors([x], energy=[[0, 5, 5], [1, 0, 1], [1, 0, 1], [5, 5, 0]])
    >>> g.add_factors([x[:-1], x[1:]], fg.Potts([3.0, 4.0, 2.5]))
    >>> best = fg.alpha_expansion(g)
    >>> best[x], best.energy, best.exact
    (array([0, 0, 0, 2]), 4.5, False)
    """
    return _make_moves(model, evidence, initial, max_iterations, expanding=True)


def alpha_beta_swap(
    model: Any, evidence: Any = None, *, initial: Any = None, max_iterations: int = 100
) -> Assignment:
    """Return an assignment that no swap improves: nothing is gained by exchanges between any two labels.

    It needs only V(a, a) + V(b, b) <= V(a, b) + V(b, a), so it also takes `TruncatedQuadratic`. An iteration
    tries every pair of labels once. The options are those of `alpha_expansion`.

    >>> g = fg.FactorGraph()
    >>> x = g.add_variables("x", shape=3, states=4)
    >>> g.add_factors([x], energy=[[0, 9, 9, 9], [2, 2, 2, 0], [9, 9, 0, 9]])
    >>> g.add_factors([x[:-1], x[1:]], fg.TruncatedQuadratic(1.0, cap=9))
    >>> fg.alpha_beta_swap(g)[x]
    array([0, 1, 2])
    """
    return _make_moves(model, evidence, initial, max_iterations, expanding=False)


def _make_moves(model: Any, evidence: Any, initial: Any, max_iterations: int, expanding: bool) -> Assignment:
    check_counts(max_iterations=max_iterations)
    packed, observed = observe(model, evidence)
    solver = "alpha_expansion" if expanding else "alpha_beta_swap"
    g = read_pairwise(packed, observed, solver)
    check_moves(packed, g, solver, expanding)
    search = MoveSearch(g, starting_labels(packed, observed, g.log_unary, initial))
    converged = (search.expansions if expanding else search.swaps)(max_iterations)
    return local_answer(
        packed,
        observed,
        search.labels,
        energy_of(g, search.labels),
        method="alpha-expansion" if expanding else "alpha-beta swap",
        converged=converged,
        residuals=np.array(search.gains),
    )


def check_moves(packed: Packed, g: Pairwise, solver: str, expanding: bool) -> None:
    """Raise unless every move is submodular. One edge speaks for all with its form and its weight's sign."""
    kinds = np.where(g.weight == 0, -1, 2 * g.form.astype(np.int64) + (g.weight < 0))
    new = np.flatnonzero(np.diff(kinds, prepend=-1))
    for edge in np.sort(new[np.unique(kinds[new], return_index=True)[1]]).tolist():
        if g.weight[edge] == 0 or (
            g.weight[edge] > 0 and 0 < g.power[g.form[edge]] <= (1 if expanding else 2)
        ):
            continue  # truncated distances are metrics, and their squares are semi-metrics
        table = edge_table(g, edge) * np.sign(g.weight[edge])
        if table.shape[0] != table.shape[1]:
            needs, why = "neighbours with the same labels", f"has shape {table.shape}"
            raise refusal(packed, factor_of(packed, edge), solver, needs, why, ANY_MODEL)
        unfit = unfit_labels.prepare(len(table) ** 3)
        a, b, x = unfit(table, expanding)
        if a >= 0:
            why = f"has V({a}, {b}) + V({x}, {x}) > V({a}, {x}) + V({x}, {b}), so a move is not submodular"
            instead = f"alpha_beta_swap, or {ANY_MODEL}" if unfit(table, False)[0] < 0 else ANY_MODEL
            needs = "pair energies that are " + ("metrics" if expanding else "semi-metrics")
            raise refusal(packed, factor_of(packed, edge), solver, needs, why, instead)


class MoveSearch:
    """A labelling, which moves improve in place."""

    def __init__(self, g: Pairwise, labels: Any, deadline: float = math.inf) -> None:
        self.g, self.labels, self.deadline = _with_finite_edges(g), labels.astype(np.uint32), deadline
        self.cut, self.cards = MinimumCut(self.g), np.diff(g.state_start)
        self.gains: list[float] = []  # the fall in energy in each iteration
        self._most, self._fewest = int(self.cards.max(initial=0)), int(self.cards.min(initial=2**31))
        # Rebuilding a network round an old flow leaves specks of excess, each of which would start a search.
        tables = abs(g.tables[np.isfinite(g.tables) & (g.tables != 0)])
        self._noise = 100 * ROUNDING * _typical(tables) * _typical(abs(g.weight[np.isfinite(g.weight)]))

    def expansions(self, max_iterations: int) -> bool:
        """Expand each label in turn, until none helps. Return whether that point was reached."""
        edges = len(self.g.form)
        flows = np.empty((min(self._most, _FLOW_MEMORY // (8 * edges + 1)), edges))

        def expand(alpha: int) -> float:
            if len(self.gains) == 1 and alpha < len(flows):
                flows[alpha] = 0  # np.zeros would fault twice on each page: to read, then to write
            go = self._relabelled(np.full_like(self.labels, alpha), alpha)
            return self._move(self.labels, go, flows[alpha] if alpha < len(flows) else NO_SHIFTS)

        return self._cycle(expand, range(self._most), max_iterations)

    def swaps(self, max_iterations: int) -> bool:
        """Swap each pair of labels in turn, until none helps. Return whether that point was reached."""
        flow = np.zeros(len(self.g.form))

        def swap(pair: tuple[int, int]) -> float:
            alpha, beta = map(np.uint32, pair)
            either = (self.labels == alpha) | (self.labels == beta)
            if not either.any():
                return 0.0
            stay, go = (
                self._relabelled(np.where(either, label, self.labels), pair[1]) for label in (alpha, beta)
            )
            return self._move(stay, go, flow)

        return self._cycle(swap, list(combinations(range(self._most), 2)), max_iterations)

    def _relabelled(self, labels: Offsets, highest: int) -> Offsets:
        """Return the labels, but with no change for a variable that lacks the `highest` one."""
        return labels if highest < self._fewest else np.where(highest < self.cards, labels, self.labels)

    def _cycle(self, attempt: Callable[[Any], float], moves: Sequence[Any], max_iterations: int) -> bool:
        untried = len(moves)  # since the labels last changed
        with Progress("moves", 5 * len(moves)) as progress:
            while untried and len(self.gains) < max_iterations:
                self.gains.append(0.0)
                for move in moves:
                    if not untried or clock() > self.deadline:
                        return not untried
                    gain = attempt(move)
                    self.gains[-1] += gain
                    untried = len(moves) - 1 if gain else untried - 1
                    progress.advance(0.8 ** len(self.gains))
        return not untried

    def _move(self, stay: Offsets, go: Offsets, shifts: Floats) -> float:
        """Make the best choice between `stay` and `go`, if that lowers the energy. Return by how much."""
        self.cut.pose(stay, go, shifts)
        new = np.where(self.cut.solve(self._noise, lopsided=True), go, stay)
        if len(shifts):
            shifts -= self.cut.net.capacity[1::2]  # p = (C - A) - the capacity that is left
        change, size = energy_change.prepare(5 * len(new))(self.g, self.labels, new)
        if not change < -ROUNDING * size:
            return 0.0
        self.labels = new
        return -float(change)


def _typical(values: Floats) -> float:
    return float(np.median(values[:: len(values) // 1000 + 1])) if len(values) else 0.0


def _with_finite_edges(g: Pairwise) -> Pairwise:
    """Replace infinite pair energies by a penalty."""
    hard_entries, hard_edges = np.isinf(g.tables), np.isinf(g.weight)
    if not (hard_entries.any() or hard_edges.any()):
        return g
    large = penalty(g.log_unary, len(g.start), g.tables, abs(g.weight[~hard_edges]).sum())
    return g._replace(
        tables=np.where(hard_entries, large, g.tables), weight=np.where(hard_edges, large, g.weight)
    )
