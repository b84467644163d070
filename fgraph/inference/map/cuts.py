"""Minimum cuts: the exact minimum of a binary submodular energy (Greig, Porteous and Seheult, 1989)."""

import math
from typing import Any

import numpy as np

from ...core.errors import ModelError
from ...core.evidence import Evidence
from ...core.packing import Packed
from ...core.results import Assignment
from ...kernels.arrays import Flags, Floats, Offsets
from ...kernels.maxflow import PAUSED, SOURCE, Network, plant, search
from ...kernels.moves import set_arcs, set_terminals
from ...kernels.pairwise import Pairwise, two_states
from ...kernels.threads import parallel_map
from ..observing import observe
from .pairwise import ANY_MODEL, energy_of, factor_of, link, read_pairwise, refusal
from .starting import no_possible_state

_PART = 10_000  # with fewer nodes than this, a part is not worth a thread
_TURN = 5_000_000  # steps between returns to Python, where Ctrl-C is noticed
_PARTS = 8, 2  # before the whole; not the number of cores, so that every machine gives the same answer
NO_SHIFTS: Floats = np.empty(0)


def graph_cut(model: Any, evidence: Any = None) -> Assignment:
    """Return a best assignment of a binary model whose neighbours prefer to agree.

    Each variable may have two possible states, and each factor two variables. Every pair's energy must be
    submodular: E(0, 0) + E(1, 1) <= E(0, 1) + E(1, 0). Otherwise a `ModelError` names the fault. Energies are
    any floats, and may be infinite.

    >>> g = fg.FactorGraph()
    >>> x = g.add_variables("x", shape=5)
    >>> g.add_factors([x], energy=[[0, 4], [1, 0], [0, 3], [3, 0], [2, 0]])
    >>> g.add_factors([x[:-1], x[1:]], fg.Potts(1.5))
    >>> best = fg.graph_cut(g)
    >>> best[x], best.energy, best.exact
    (array([0, 0, 0, 1, 1]), 2.5, True)
    """
    packed, observed = observe(model, evidence)
    g = read_pairwise(packed, observed, "graph_cut", linked=False)
    stay, go = _two_states(packed, observed, g)
    cut = MinimumCut(g)
    if (edge := cut.pose(stay, go, linking=True)) >= 0:
        why = "is not submodular: E(0, 0) + E(1, 1) > E(0, 1) + E(1, 0)"
        raise refusal(packed, factor_of(packed, edge), "graph_cut", "submodular energies", why, ANY_MODEL)
    labels = np.where(cut.solve(), go, stay)
    del cut  # the answer can reuse its memory
    energy = energy_of(g, labels)
    if energy == math.inf:
        raise observed.impossible()
    return Assignment(packed, observed, labels.astype(np.int64), 0.0 - energy, method="graph cut", exact=True)


def _two_states(packed: Packed, evidence: Evidence, g: Pairwise) -> tuple[Offsets, Offsets]:
    """Return each variable's first and last possible state, which must be its only ones."""
    stay, go = np.empty((2, len(packed.cards)), np.uint32)
    if (v := two_states.prepare(len(g.log_unary))(g, stay, go)) < 0:
        return stay, go
    if not (count := np.count_nonzero(g.log_unary[packed.states_of(v)] > -np.inf)):
        raise no_possible_state(packed, evidence, v)
    raise ModelError(
        f"graph_cut needs binary variables, but {packed.variables.name(v)!r} has {count} possible states; "
        f"use alpha_expansion, or {ANY_MODEL}"
    )


class MinimumCut:
    """The flow network of a pairwise energy. It is laid out once, and serves for any number of moves."""

    def __init__(self, g: Pairwise) -> None:
        self.g, nodes = g, len(g.state_start) - 1
        trees: list[Any] = [np.empty(nodes, kind) for kind in 2 * [np.uint8] + 6 * [np.uint32]]
        self.net = Network(g.head, g.start, g.arcs, np.empty(len(g.head)), np.empty(nodes), *trees)
        self._more_excess = np.empty(nodes)
        self._work = 5 * (nodes + len(g.head))

    def pose(self, stay: Offsets, go: Offsets, shifts: Floats = NO_SHIFTS, linking: bool = False) -> int:
        """Set the capacities for a choice between two labellings. Return an edge that is not submodular, or -1."""
        g, net, edges = self.g, self.net, len(self.g.form)
        terminals, arcs = set_terminals.prepare(self._work), set_arcs.prepare(self._work)
        # A second thread links the arcs if that is still to do. Else it takes over half of the edges.
        middle = edges if linking or len(stay) < 2 * _PART else int(0.42 * edges)

        def first() -> int:
            terminals(g, stay, go, net.excess)
            return arcs(g, stay, go, shifts, 0, middle, net.capacity, net.excess)

        def second() -> int:
            if linking:
                link(g)
                return -1
            self._more_excess.fill(0)
            return arcs(g, stay, go, shifts, middle, edges, net.capacity, self._more_excess)

        faults = parallel_map(lambda task: task(), [first, second] if linking or middle < edges else [first])
        if middle < edges:
            with np.errstate(invalid="ignore"):  # infinities that clash show in the energy of the answer
                np.add(net.excess, self._more_excess, out=net.excess)
        return next((edge for edge in faults if edge >= 0), -1)

    def solve(self, noise: float = 0.0, lopsided: bool = False) -> Flags:
        """Return the smallest set of variables that go in a best choice.

        An excess within `noise` counts as 0. `lopsided` is a hint that most variables will stay.
        """
        nodes, time = len(self.net.excess), 0
        sow, grow = plant.prepare(self._work), search.prepare(self._work)

        def advance(part: tuple[int, int, int]) -> tuple[int, int]:
            if part[2] == 0:
                sow(self.net, part[0], part[1], noise, not lopsided)
            return grow(self.net, part[0], part[1], part[2] + 1, _TURN)

        for count in [count for count in _PARTS if nodes >= count * _PART] + [1]:
            parts = [(nodes * i // count, nodes * (i + 1) // count, time) for i in range(count)]
            while parts:
                outcomes = parallel_map(advance, parts)
                time = max(time, *(now for _, now in outcomes))
                parts = [(*part[:2], now) for part, (end, now) in zip(parts, outcomes) if end == PAUSED]
        return self.net.tree == SOURCE
