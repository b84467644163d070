"""Minimum cuts: the exact minimum of a binary submodular energy (Greig, Porteous and Seheult, 1989)."""

import math

import numpy as np

from ...core.evidence import Evidence, Findings
from ...core.model import ModelLike
from ...core.packing import Packed
from ...core.results import Assignment
from ...errors import ModelError
from ...runtime.arrays import Flags, Offsets
from ..observing import observe
from .flow import MinimumCut
from .pairwise import ANY_MODEL, energy_of, factor_of, read_pairwise, refusal
from .pairwise_kernels import ROUNDING, Pairwise, two_states
from .starting import largest_finite, no_possible_state

_NEGLIGIBLE = 1e-9  # what a cut that is called exact may lose on an edge
_NOT_SUBMODULAR = "is not submodular: E(0, 0) + E(1, 1) > E(0, 1) + E(1, 0)"


def graph_cut(model: ModelLike, evidence: Findings = None) -> Assignment:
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
    g = read_pairwise(packed, observed, "graph_cut")
    labels = _cut_potts(g) if _is_binary_potts(packed, g) else _cut(packed, observed, g)
    energy = energy_of(g, labels)
    if energy == math.inf:
        raise observed.impossible()
    return Assignment(packed, observed, labels.astype(np.int64), 0.0 - energy, method="graph cut", exact=True)


def _is_binary_potts(packed: Packed, g: Pairwise) -> bool:
    """Return whether the model is the usual kind, whose capacities need no working out."""
    binary = len(g.form) > 0 and packed.cards.min() == packed.cards.max() == 2
    if not (binary and g.power.all() and (g.tables[1::4] == 1).all() and g.weight.min() >= 0):
        return False
    return g.log_unary.min() > -np.inf or np.maximum(g.log_unary[0::2], g.log_unary[1::2]).min() > -np.inf


def _cut_potts(g: Pairwise) -> Offsets:
    cut = MinimumCut(g)
    cut.pose_potts()
    return cut.solve().astype(np.uint32)


def _cut(packed: Packed, evidence: Evidence, g: Pairwise) -> Offsets:
    stay, go = _two_states(packed, evidence, g)
    cut = MinimumCut(g)
    if (edge := cut.pose(stay, go)) >= 0:
        raise refusal(packed, factor_of(packed, edge), "graph_cut", "submodular energies", _NOT_SUBMODULAR, ANY_MODEL)
    goes = cut.solve()
    if (edge := _relaxed_edge(g, stay, go, goes)) >= 0:
        raise refusal(packed, factor_of(packed, edge), "graph_cut", "submodular energies", _NOT_SUBMODULAR, ANY_MODEL)
    return np.where(goes, go, stay)


def _relaxed_edge(g: Pairwise, stay: Offsets, go: Offsets, goes: Flags) -> int:
    """Return an edge on which the cut's energy is below the true one, or -1. Only then is its answer not proven.

    A table that misses submodularity by its own rounding has its larger diagonal entry lowered. If that entry
    is huge, the loss need not be small.
    """
    if largest_finite(g.tables) * largest_finite(g.weight) < _NEGLIGIBLE / ROUNDING / 4:
        return -1
    u, v = g.head[0::2], g.head[1::2]
    with np.errstate(invalid="ignore"):
        a, b, c, d = (
            g.weight * g.tables[g.first[g.form] + row[u] * g.columns[g.form] + column[v]]
            for row in (stay, go)
            for column in (stay, go)
        )
        # Huge energies cancel first, so that they do not swallow the small ones.
        shortfall = (np.maximum(a, d) - np.maximum(b, c)) + (np.minimum(a, d) - np.minimum(b, c))
    is_used = (goes[u] == goes[v]) & (goes[u] == (d >= a))
    edges = np.flatnonzero(is_used & (shortfall > _NEGLIGIBLE))
    return int(edges[0]) if len(edges) else -1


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
