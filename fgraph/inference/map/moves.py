"""Large moves, each found by a minimum cut: alpha-expansion and alpha-beta swap (Boykov, Veksler and Zabih, 2001)."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from ...core.evidence import Findings
from ...core.model import ModelLike
from ...core.packing import Packed
from ...core.results import Assignment
from ...runtime.arrays import Floats, Offsets, spans
from ...runtime.options import check_counts
from ...runtime.progress import Progress
from ...runtime.timing import clock
from ..observing import observe
from .flow import NO_SHIFTS, MinimumCut
from .move_kernels import energy_change, restrict, unfit_labels
from .pairwise import ANY_MODEL, UNLISTED, edge_table, energy_of, factor_of, linked, read_pairwise, refusal
from .pairwise_kernels import ROUNDING, Pairwise
from .starting import local_answer, penalty, starting_labels

_FLOW_MEMORY = 2**29  # the most bytes to spend on remembering flows


def alpha_expansion(
    model: ModelLike, evidence: Findings = None, *, initial: Any = None, max_iterations: int = 100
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
    model: ModelLike, evidence: Findings = None, *, initial: Any = None, max_iterations: int = 100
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


def _make_moves(model: ModelLike, evidence: Findings, initial: Any, max_iterations: int, expanding: bool) -> Assignment:
    check_counts(max_iterations=max_iterations)
    packed, observed = observe(model, evidence)
    solver = "alpha_expansion" if expanding else "alpha_beta_swap"
    g = read_pairwise(packed, observed, solver)
    check_moves(packed, g, solver, expanding)
    search = (Expansions if expanding else Swaps)(g, starting_labels(packed, observed, g.log_unary, initial))
    facts: Any = {"converged": search.run(max_iterations), "residuals": np.array(search.gains)}
    method = "alpha-expansion" if expanding else "alpha-beta swap"
    return local_answer(packed, observed, search.labels, energy_of(g, search.labels), method, **facts)


def check_moves(packed: Packed, g: Pairwise, solver: str, expanding: bool) -> None:
    """Raise unless every move is submodular. One edge speaks for all with its form and its weight's sign."""
    kinds = np.where(g.weight == 0, -1, 2 * g.form.astype(np.int64) + (g.weight < 0))
    new = np.flatnonzero(np.diff(kinds, prepend=-1))
    for edge in np.sort(new[np.unique(kinds[new], return_index=True)[1]]).tolist():
        truncated = g.weight[edge] > 0 and 0 < g.power[g.form[edge]] <= (1 if expanding else 2)
        if truncated or g.weight[edge] == 0:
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


class MoveSearch(ABC):
    """A labelling, which moves improve."""

    moves: Sequence[Any]

    def __init__(self, g: Pairwise, labels: Any) -> None:
        self.g, self.labels = _with_finite_edges(linked(g)), labels.astype(np.uint32)
        self.cards = np.diff(g.state_start)
        self.gains: list[float] = []  # the fall in energy in each iteration

    @abstractmethod
    def attempt(self, move: Any) -> float:
        """Make the best move of this kind, if that lowers the energy. Return by how much."""

    def run(self, max_iterations: int, deadline: float = math.inf) -> bool:
        """Try each move in turn, until none helps. Return whether that point was reached."""
        untried = len(self.moves)  # since the labels last changed
        with Progress("moves", 5 * len(self.moves)) as progress:
            while untried and len(self.gains) < max_iterations:
                self.gains.append(0.0)
                for move in self.moves:
                    if not untried or clock() > deadline:
                        return not untried
                    gain = self.attempt(move)
                    self.gains[-1] += gain
                    untried = len(self.moves) - 1 if gain else untried - 1
                    progress.advance(0.8 ** len(self.gains))
        return not untried


class Expansions(MoveSearch):
    """Any variable may take the label alpha. Each cut starts from the flow that the same label ended with."""

    def __init__(self, g: Pairwise, labels: Any) -> None:
        super().__init__(g, labels)
        self.moves, self._cut = range(self.cards.max(initial=0)), MinimumCut(self.g)
        self._backward = self._cut.slots ^ 1
        self._flows = np.empty((min(len(self.moves), _FLOW_MEMORY // (8 * len(g.form) + 1)), len(g.form)))
        self._shared = self.cards.min(initial=2**31)  # every variable has so many labels
        # Rebuilding a network round an old flow leaves specks of excess, each of which would start a search.
        tables = abs(g.tables[np.isfinite(g.tables) & (g.tables != 0)])
        self._noise = 100 * ROUNDING * _typical(tables) * _typical(abs(g.weight[np.isfinite(g.weight)]))

    def attempt(self, move: int) -> float:
        stay, go = self.labels, np.full_like(self.labels, move)
        go = go if move < self._shared else np.where(move < self.cards, go, stay)
        shifts = self._flows[move] if move < len(self._flows) else NO_SHIFTS
        if len(self.gains) == 1:
            shifts.fill(0)  # np.zeros would fault twice on each page: to read, then to write
        self._cut.pose(stay, go, shifts)
        new = np.where(self._cut.solve(self._noise, lopsided=True), go, stay)
        if len(shifts):
            shifts -= self._cut.net.capacity.take(self._backward)  # p = (C - A) - the capacity that is left
        if gain := _gain(self.g, stay, new):
            self.labels = new
        return gain


class Swaps(MoveSearch):
    """The variables labelled alpha or beta may take either. The cut sees no others, so many labels cost little."""

    def __init__(self, g: Pairwise, labels: Any) -> None:
        super().__init__(g, labels)
        counts = np.bincount(self.labels, minlength=self.cards.max(initial=0))
        self.moves = list(combinations(range(len(counts)), 2))
        self._holders = np.split(np.argsort(self.labels, kind="stable").astype(np.uint32), counts.cumsum())
        self._place, self._room = np.zeros_like(self.labels), _binary_energy(len(self.labels), len(g.form))
        self._settled = np.zeros((len(counts), len(counts)), bool)  # nothing near these pairs changed since their try

    def attempt(self, move: tuple[int, int]) -> float:
        if self._settled[move]:
            return 0.0
        alpha, beta = move
        self._settled[move] = True
        holders = np.concatenate([self._holders[alpha], self._holders[beta]])
        members = np.sort(holders[self.cards[holders] > beta], kind="stable")
        if not len(members):
            return 0.0
        part, old = self._restricted(members, alpha, beta), (self.labels[members] == beta).astype(np.uint32)
        cut = MinimumCut(part, irregular=True)
        cut.pose(np.zeros_like(old), np.ones_like(old))
        new = cut.solve().astype(np.uint32)
        if gain := _gain(part, old, new):
            self.labels[members] = np.where(new, beta, alpha)
            for label in move:
                self._holders[label] = np.sort(holders[self.labels[holders] == label], kind="stable")
            self._unsettle(members[new != old], move)
        return gain

    def _unsettle(self, changed: Offsets, move: tuple[int, int]) -> None:
        first, last = (self.g.start[changed + i].astype(np.int64) for i in (0, 1))
        near = np.union1d(self.labels[self.g.head[self.g.arcs[spans(first, last - first)]]], move)
        self._settled[near] = self._settled[:, near] = False
        self._settled[move] = True

    def _restricted(self, members: Offsets, alpha: int, beta: int) -> Pairwise:
        room, write = self._room, restrict.prepare(50 * len(members))
        edges = write(self.g, self.labels, members, alpha, beta, self._place, room)
        state_start, head, form = (room.state_start[: len(members) + 1], room.head[: 2 * edges], room.form[:edges])
        return linked(room._replace(state_start=state_start, head=head, form=form))


def _binary_energy(variables: int, edges: int) -> Pairwise:
    """Return room for an energy of binary variables, in which each edge has a table of its own."""
    numbers = np.arange(edges, dtype=np.uint32)
    return Pairwise(
        state_start=2 * np.arange(variables + 1),
        log_unary=np.empty(2 * variables),
        head=np.empty(2 * edges, np.uint32),
        start=UNLISTED,
        arcs=UNLISTED,
        weight=np.ones(edges),
        form=numbers,
        first=4 * numbers,
        columns=np.full_like(numbers, 2),
        power=np.zeros_like(numbers),
        tables=np.empty(4 * edges),
        constant=0.0,
    )


def _gain(g: Pairwise, old: Offsets, new: Offsets) -> float:
    """Return how much lower the energy of the new labels is, or 0 if it is not lower by more than rounding."""
    change, size = energy_change.prepare(5 * len(new))(g, old, new)
    return -float(change) if change < -ROUNDING * size else 0.0


def _typical(values: Floats) -> float:
    return float(np.median(values[:: len(values) // 1000 + 1])) if len(values) else 0.0


def _with_finite_edges(g: Pairwise) -> Pairwise:
    """Replace infinite pair energies by a penalty."""
    hard_entries, hard_edges = np.isinf(g.tables), np.isinf(g.weight)
    if not (hard_entries.any() or hard_edges.any()):
        return g
    large = penalty(g.log_unary, len(g.start), g.tables, abs(g.weight[~hard_edges]).sum())
    return g._replace(tables=np.where(hard_entries, large, g.tables), weight=np.where(hard_edges, large, g.weight))
