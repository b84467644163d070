"""Binary moves: each variable either stays at the label stay[v] or goes to go[v].

A graph cut, an expansion and a swap differ only in those two arrays. The move's energy on an edge is the table
[[A, B], [C, D]], with rows for u staying or going and columns for v. For any p,

    [[A, B], [C, D]] = A + p [u goes] + (D - A - p) [v goes] + [[0, p - (D - B)], [(C - A) - p, 0]].

The last table is a pair of arcs, if neither entry is negative: D - B <= p <= C - A. Such a p exists just when the
table is submodular (Kolmogorov and Zabih, 2004). Pushing flow along the edge only changes p, so the p that a
similar move ended with is a head start.
"""

import numpy as np

from ...runtime.arrays import Floats, Offsets
from ...runtime.jit import kernel
from .pairwise_kernels import Pairwise, exceeds, pair_energy, weighted


@kernel
def set_terminals(g: Pairwise, stay: Offsets, go: Offsets, excess: Floats) -> None:
    """The source side goes, so a variable's excess is what it would save by going."""
    for v in range(len(stay)):
        first = g.state_start[v]
        excess[v] = g.log_unary[first + go[v]] - g.log_unary[first + stay[v]] if go[v] != stay[v] else 0.0


@kernel
def set_arcs(
    g: Pairwise,
    stay: Offsets,
    go: Offsets,
    shifts: Floats,
    low: int,
    high: int,
    slots: Offsets,
    capacity: Floats,
    excess: Floats,
) -> int:
    """Add the edges low <= e < high to the network. Return the first that is not submodular, or -1.

    If `shifts` is not empty it has the p to aim for on each edge, and is left holding C - A.
    """
    faulty = -1
    for e in range(max(low, 0), high):  # the compiler then knows that no index is negative
        u, v, form, w = g.head[2 * e], g.head[2 * e + 1], g.form[e], g.weight[e]
        top, bottom = g.first[form] + stay[u] * g.columns[form], g.first[form] + go[u] * g.columns[form]
        a, b = weighted(w, g.tables[top + stay[v]]), weighted(w, g.tables[top + go[v]])
        c, d = weighted(w, g.tables[bottom + stay[v]]), weighted(w, g.tables[bottom + go[v]])
        if not a + d <= b + c or a + d == np.inf:
            a, b, c, d, u_saves, v_saves = _without_infinite_lines(a, b, c, d)
            excess[u] += u_saves
            excess[v] += v_saves
            if faulty < 0 and exceeds(a, d, b, c):
                faulty = e
        aim, least, most = shifts[e] if len(shifts) else 0.0, d - b, c - a
        # Each case avoids the entries that may be huge, whose rounding would swallow the small ones.
        p = min(max(aim, least), most)
        q = b - a if p > aim and p == least else d - c if p < aim and p == most else d - a - p
        if least >= most:  # if it is short of submodular by rounding, the larger of A and D gives way
            p = least = most = most if d >= a else least
            q = b - a if d >= a else d - c
        capacity[slots[e]], capacity[slots[e] ^ 1] = max(p - least, 0.0), max(most - p, 0.0)
        excess[u] -= p
        excess[v] -= q
        if len(shifts):
            shifts[e] = most
    return faulty


@kernel
def _without_infinite_lines(a: float, b: float, c: float, d: float) -> tuple[float, float, float, float, float, float]:
    """A row or column that is all infinite concerns one variable. Also return what u and v save by going."""
    u_saves = v_saves = 0.0
    if min(a, b, c, d) == np.inf:  # no choice helps, as the energy of the answer will show
        return 0.0, 0.0, 0.0, 0.0, u_saves, v_saves
    if min(a, b) == np.inf:
        a, b, u_saves = c, d, np.inf
    elif min(c, d) == np.inf:
        c, d, u_saves = a, b, -np.inf
    if min(a, c) == np.inf:
        a, c, v_saves = b, d, np.inf
    elif min(b, d) == np.inf:
        b, d, v_saves = a, c, -np.inf
    return a, b, c, d, u_saves, v_saves


@kernel
def energy_change(g: Pairwise, old: Offsets, new: Offsets) -> tuple[float, float]:
    """Return E(new) - E(old), from just the terms that differ, and the size of those terms."""
    change = size = 0.0
    for v in range(len(old)):
        if old[v] == new[v]:
            continue
        before, after = -g.log_unary[g.state_start[v] + old[v]], -g.log_unary[g.state_start[v] + new[v]]
        for i in range(g.start[v], g.start[v + 1]):
            e, other = g.arcs[i] >> 1, g.head[g.arcs[i]]
            if other > v or old[other] == new[other]:  # count each edge once
                left, right = g.head[2 * e], g.head[2 * e + 1]
                before += pair_energy(g, e, old[left], old[right])
                after += pair_energy(g, e, new[left], new[right])
        change, size = change + (after - before), size + abs(before) + abs(after)
    return change, size


@kernel
def restrict(
    g: Pairwise, labels: Offsets, members: Offsets, alpha: int, beta: int, place: Offsets, part: Pairwise
) -> int:
    """Write into `part` the energy of the members' choice between alpha (0) and beta (1). Return its edge count.

    An edge to any other variable becomes a unary term. `place` is scratch space, and may hold anything.
    """
    for i in range(len(members)):
        place[members[i]] = i
    edges = 0
    for i in range(len(members)):
        v = members[i]
        at_alpha, at_beta = g.log_unary[g.state_start[v] + alpha], g.log_unary[g.state_start[v] + beta]
        for j in range(g.start[v], g.start[v + 1]):
            e, other, is_first = g.arcs[j] >> 1, g.head[g.arcs[j]], g.arcs[j] & 1
            if not (place[other] < len(members) and members[place[other]] == other):
                fixed = np.int64(labels[other])
                at_alpha -= pair_energy(g, e, alpha, fixed) if is_first else pair_energy(g, e, fixed, alpha)
                at_beta -= pair_energy(g, e, beta, fixed) if is_first else pair_energy(g, e, fixed, beta)
            elif is_first:
                part.head[2 * edges], part.head[2 * edges + 1] = i, place[other]
                for entry in range(4):
                    a, b = beta if entry & 2 else alpha, beta if entry & 1 else alpha
                    part.tables[4 * edges + entry] = pair_energy(g, e, a, b)
                edges += 1
        part.log_unary[2 * i], part.log_unary[2 * i + 1] = at_alpha, at_beta
    return edges


@kernel
def unfit_labels(table: Floats, expanding: bool) -> tuple[int, int, int]:
    """Return labels for which a move on this square table is not submodular, or -1s.

    Expanding x needs V(a, b) + V(x, x) <= V(a, x) + V(x, b). Swapping needs the same just for b = a.
    """
    for x in range(len(table)):
        for a in range(len(table)):
            for b in range(0 if expanding else a, len(table) if expanding else a + 1):
                if exceeds(table[a, b], table[x, x], table[a, x], table[x, b]):
                    return a, b, x
    return -1, -1, -1
