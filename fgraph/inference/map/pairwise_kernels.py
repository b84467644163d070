"""A pairwise energy as flat arrays: E(x) = constant + sum_v D_v(x_v) + sum_e V_e(x_u, x_v)."""

from typing import Any, NamedTuple

import numpy as np

from ...runtime.arrays import Floats, Ints, Offsets
from ...runtime.jit import kernel

ROUNDING = 1e-13  # two sums of a few energies count as equal if they are this close, relative to their size


class Pairwise(NamedTuple):
    """Edge e joins u = head[2e] and v = head[2e + 1]. Arc a leads to head[a], and a ^ 1 is its reverse.

    V_e is weight[e] times the table of form[e], so a million edges can share one table.
    """

    state_start: Ints  # [variables + 1]
    log_unary: Floats  # [all states] minus D, which is how the model stores it
    head: Offsets  # [2 * edges]
    start: Offsets  # [variables + 2] the arcs out of v are arcs[start[v]:start[v + 1]], once they are listed
    arcs: Offsets
    weight: Floats  # [edges]
    form: Offsets  # [edges]
    first: Offsets  # [forms] where its table starts in `tables`
    columns: Offsets  # [forms]
    power: Offsets  # [forms] p if the table is min(|a - b|^p, cap), else 0
    tables: Floats
    constant: float


@kernel
def list_arcs(head: Offsets, start: Offsets, arcs: Offsets) -> None:
    """Sort the arcs by the variable that they leave. `start` comes zeroed, with one place to spare."""
    for v in head:
        start[v + 2] += 1
    for v in range(2, len(start)):
        start[v] += start[v - 1]
    for arc in range(len(head)):
        tail = head[arc ^ 1] + 1
        arcs[start[tail]] = arc
        start[tail] += 1


@kernel
def two_states(g: Pairwise, stay: Offsets, go: Offsets) -> int:
    """Note each variable's first and last possible state. Return a variable that has none or over two, or -1."""
    for v in range(len(stay)):
        first, possible = g.state_start[v], 0
        for s in range(g.state_start[v + 1] - first):
            if g.log_unary[first + s] > -np.inf:
                stay[v], go[v], possible = stay[v] if possible else s, s, possible + 1
        if not 1 <= possible <= 2:
            return v
    return -1


@kernel
def weighted(weight: float, entry: float) -> float:
    return weight * entry if entry != 0.0 else 0.0  # an infinite weight costs nothing where the table is 0


@kernel
def pair_energy(g: Pairwise, e: int, a: Any, b: Any) -> float:
    """Return V_e(a, b)."""
    form = g.form[e]
    return weighted(g.weight[e], g.tables[g.first[form] + a * g.columns[form] + b])


@kernel
def total_energy(g: Pairwise, labels: Offsets) -> float:
    total = g.constant
    for v in range(len(labels)):
        total -= g.log_unary[g.state_start[v] + labels[v]]
    for e in range(len(g.form)):
        total += pair_energy(g, e, labels[g.head[2 * e]], labels[g.head[2 * e + 1]])
    return total


@kernel
def exceeds(a: float, d: float, b: float, c: float) -> bool:
    """Return whether a + d > b + c by more than rounding: if so, [[a, b], [c, d]] is not submodular."""
    if a + d <= b + c:
        return False
    return a + d == np.inf or a + d - (b + c) > ROUNDING * (abs(a) + abs(b) + abs(c) + abs(d))
