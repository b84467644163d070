"""Sequential tree-reweighted message passing (Kolmogorov, 2006 and 2015).

Messages move energy between terms without changing any assignment's total. So the sum of each term's minimum
is a lower bound, and no sweep lowers it. A sweep visits the variables in order, forwards or backwards. At v it
gathers the belief, and hands a share of it to each factor that has a variable still to come. The share is one over
the number of chains through v: the larger of its numbers of earlier and later factors.

An infinite belief proves that its state is impossible, and the state stays so.
"""

import numpy as np

from ...core.tables import Tables
from ...runtime.arrays import Floats, Ints, Offsets
from ...runtime.jit import kernel
from ...runtime.lanes import borrowed
from ..propagation.message_rules import upper_envelope
from .pairwise_kernels import Pairwise, weighted

CHOICE, BELIEF, SOURCE = range(3)  # rows of scratch space


@kernel
def sweep_edges(
    g: Pairwise, messages: Floats, place: Ints, order: Ints, step: int, labels: Offsets, work: Floats, stack: Floats
) -> float:
    """Visit the variables in `order`, which rises or falls by `step`. Return their part of the bound.

    An edge keeps one message, at messages[place[e]], for whichever end is visited next. A forward sweep also
    chooses each label, given the labels before it and the messages from after it.
    """
    g, messages, work, stack = borrowed((g, messages, work, stack))
    bound, choice, belief, source = 0.0, work[CHOICE], work[BELIEF], work[SOURCE]
    for v in order:
        k, earlier, later = g.state_start[v + 1] - g.state_start[v], 0, 0
        unary = g.log_unary[g.state_start[v] :]
        for s in range(k):
            choice[s] = belief[s] = -unary[s]
        for i in range(g.start[v], g.start[v + 1]):
            arc = g.arcs[i]
            message = messages[place[arc >> 1] :]
            if (g.head[arc] - v) * step > 0:
                later += 1
                for s in range(k):
                    belief[s] += message[s]
                    choice[s] += message[s]
                continue
            earlier += 1
            for s in range(k):
                belief[s] += message[s]
            if step > 0:
                _add_pair_energies(g, arc, labels[g.head[arc]], k, choice)
        if step > 0:
            labels[v] = _first_lowest(choice, k)
        share = 1.0 / max(earlier, later, 1)
        if later < max(earlier, 1):  # what is not handed on stays at v
            bound += (1.0 - share * later) * _lowest(belief, k)
        for i in range(g.start[v], g.start[v + 1]):
            arc = g.arcs[i]
            if (g.head[arc] - v) * step > 0:
                message = messages[place[arc >> 1] :]
                for s in range(k):
                    source[s] = share * belief[s] - message[s] if belief[s] < np.inf else np.inf
                bound += _send(g, arc, source, k, message, stack)
        if bound == np.inf:
            break
    return bound


@kernel
def _lowest(values: Floats, k: int) -> float:
    a = b = c = d = np.inf  # four running minima, so that no comparison waits for the one before
    for quad in range(k >> 2):
        s = 4 * quad
        a, b, c, d = min(a, values[s]), min(b, values[s + 1]), min(c, values[s + 2]), min(d, values[s + 3])
    for s in range(k & ~3, k):
        a = min(a, values[s])
    return min(min(a, b), min(c, d))


@kernel
def _first_lowest(values: Floats, k: int) -> int:
    lowest = _lowest(values, k)
    for s in range(k):
        if values[s] == lowest:
            return s
    return 0


@kernel
def _add_pair_energies(g: Pairwise, arc: int, label: int, k: int, totals: Floats) -> None:
    """Add the edge's energy for each state of the arc's tail, with its head at `label`."""
    form, w = g.form[arc >> 1], g.weight[arc >> 1]
    if g.power[form] or not arc & 1:  # a symmetric table can be read along a row from either end
        row = g.tables[g.first[form] + label * g.columns[form] :]
        for s in range(k):
            totals[s] += weighted(w, row[s])
    else:
        for s in range(k):
            totals[s] += weighted(w, g.tables[g.first[form] + s * g.columns[form] + label])


@kernel
def _send(g: Pairwise, arc: int, source: Floats, k: int, message: Floats, stack: Floats) -> float:
    """Set message[t] = min_s source[s] + V(s, t), less a constant that keeps it small. Return the constant."""
    form, w, lowest = g.form[arc >> 1], g.weight[arc >> 1], _lowest(source, k)
    if lowest == np.inf:
        return lowest
    if g.power[form] and k > 1 and 0.0 < w < np.inf:
        near, far = g.tables[g.first[form] + 1], g.tables[g.first[form] + k - 1]
        _distance_transform(0 if near == far else g.power[form], w, w * far, source, lowest, k, message, stack)
        return lowest
    states = g.state_start[g.head[arc] + 1] - g.state_start[g.head[arc]]
    across, along = (g.columns[form], 1) if arc & 1 else (1, g.columns[form])
    for t in range(states):
        best = np.inf
        for s in range(k):
            if source[s] < np.inf:
                best = min(best, source[s] + weighted(w, g.tables[g.first[form] + s * across + t * along]))
        message[t] = best
    lowest = _lowest(message, states)
    for t in range(states):
        message[t] -= lowest
    return lowest


@kernel
def _distance_transform(
    power: int, w: float, ceiling: float, source: Floats, lowest: float, k: int, message: Floats, stack: Floats
) -> None:
    """The message of min(w |s - t|^power, ceiling), in time linear in k. Power 0 is the Potts model."""
    for s in range(k):
        message[s] = min(source[s] - lowest, ceiling)
    if power == 1:
        for s in range(1, k):
            message[s] = min(message[s], message[s - 1] + w)
        for s in range(k - 2, -1, -1):
            message[s] = min(message[s], message[s + 1] + w)
    elif power == 2:
        for s in range(k):  # the envelope maximises, and skips the parabolas that cannot matter
            stack[s, 0] = -message[s] if message[s] < ceiling else -np.inf
        upper_envelope(k, w, stack, stack[k:], stack[2 * k :], 0)
        for s in range(k):
            message[s] = min(-stack[k + s, 0], ceiling)


@kernel
def sweep_factors(
    t: Tables,
    unary: Floats,
    around: tuple[Ints, Ints],
    messages: Floats,
    place: Ints,
    order: Ints,
    step: int,
    labels: Offsets,
    work: Floats,
    sums: Floats,
) -> float:
    """`sweep_edges` for tables of energies over any number of variables.

    `around` lists each variable's factors. The variable at scope[i] has given its factor messages[place[i]:].
    """
    t, around, messages, place, labels, work, sums = borrowed((t, around, messages, place, labels, work, sums))
    bound, choice, belief, marginal = 0.0, work[CHOICE], work[BELIEF], work[SOURCE]
    for v in order:
        k, earlier, later = t.cards[v], 0, 0
        for s in range(k):
            choice[s] = belief[s] = unary[t.state_start[v] + s]
        for f in around[1][around[0][v] : around[0][v + 1]]:
            own, before, after = _position(t, f, v, step)
            earlier, later = earlier + before, later + after
            _min_marginal(t, f, v, messages, place, labels, 0, sums, marginal)
            for s in range(k):
                belief[s] += marginal[s]
                messages[place[own] + s] = -marginal[s]
            if step > 0 and before:
                _min_marginal(t, f, v, messages, place, labels, v, sums, marginal)
            for s in range(k):
                choice[s] += marginal[s]
        if step > 0:
            labels[v] = _first_lowest(choice, k)
        share, lowest = 1.0 / max(earlier, later, 1), _lowest(belief, k)
        bound += lowest
        if bound == np.inf:
            break
        for f in around[1][around[0][v] : around[0][v + 1]]:
            own, before, after = _position(t, f, v, step)
            for s in range(k):
                given = messages[place[own] + s] + after * share * (belief[s] - lowest)
                messages[place[own] + s] = given if belief[s] < np.inf else np.inf
    return bound


@kernel
def _position(t: Tables, f: int, v: int, step: int) -> tuple[int, int, int]:
    """Return v's place in `scope`, and 1 or 0 for whether the factor has variables before it, and after it."""
    own = before = after = 0
    for i in range(t.scope_start[f], t.scope_start[f + 1]):
        ahead = (t.scope[i] - v) * step
        own, before, after = i if ahead == 0 else own, 1 if ahead < 0 else before, 1 if ahead > 0 else after
    return own, before, after


@kernel
def _min_marginal(
    t: Tables, f: int, v: int, messages: Floats, place: Ints, labels: Offsets, fixed: int, sums: Floats, out: Floats
) -> None:
    """For each state of v, minimise the factor plus what it was given. Variables below `fixed` keep their labels."""
    t, messages, place, labels, sums, out = borrowed((t, messages, place, labels, sums, out))
    size, run, sums[0] = 1, 1, 0.0
    for i in range(t.scope_start[f + 1] - 1, t.scope_start[f] - 1, -1):  # an outer sum, from the fastest axis
        u = t.scope[i]
        run = size if u == v else run
        for s in range(t.cards[u] - 1, -1, -1):
            given = 0.0 if u == v else messages[place[i] + s] if u >= fixed or s == labels[u] else np.inf
            for entry in range(size):
                sums[s * size + entry] = sums[entry] + given
        size *= t.cards[u]
    for s in range(t.cards[v]):
        best = np.inf
        for first in range(s * run, size, t.cards[v] * run):
            for entry in range(first, first + run):
                best = min(best, sums[entry] + t.values[t.first[f] + entry])
        out[s] = best
