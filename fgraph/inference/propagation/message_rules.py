"""Factor-to-variable messages: m_{f->i}(x_i) = sum over the others of f(x) * prod_{j != i} m_{j->f}(x_j).

Each rule reads as if for one factor, but every number in it is a `Lanes` value, so it serves a batch of like
factors. `incoming` and `outgoing` have a row for each state of each axis. layouts[at] is the arity; the number
of states on each axis follows, and then whatever else the rule needs. `work` is scratch space.
"""

import numpy as np

from ...core.rules import BANDED, GIVEN, QUADRATIC, TABLE, TRELLIS
from ...runtime.arrays import Ints
from ...runtime.jit import kernel
from ...runtime.lanes import LANES, LaneRows, maximum, splat
from ..semiring import IN_LOGS, MAXIMIZE, one, times, zero
from .lane_semiring import clear, inverse, plus

STRUCTURED = True  # False leaves out every rule but the table's, which shortens compiling
ARITY = STATES = 0  # if all factors or all variables agree on these, fixing them lets the compiler unroll the loops


@kernel
def arity_of(layouts: Ints, at: int) -> int:
    return ARITY if ARITY else layouts[at]


@kernel
def states_of(layouts: Ints, at: int, axis: int) -> int:
    return STATES if STATES else layouts[at + 1 + axis]


@kernel
def apply_rule(
    kind: int,
    layouts: Ints,
    at: int,
    params: LaneRows,
    count: int,
    incoming: LaneRows,
    outgoing: LaneRows,
    work: LaneRows,
) -> None:
    """Compute all the messages of a factor that has `count` parameters."""
    if kind == TABLE or not STRUCTURED:
        _table(layouts, at, params, incoming, outgoing, work)
    if not STRUCTURED:
        return
    if kind == TRELLIS:
        _trellis(layouts, at, params, count, incoming, outgoing, work)
    elif kind == GIVEN:  # the user's own rule has left its messages in `params`
        for row in range(count):
            outgoing[row] = params[row]
    elif kind != TABLE:
        k = layouts[at + 1]
        for source in range(2):
            message, result = incoming[source * k :], outgoing[k - source * k :]
            if kind == BANDED:
                _banded(k, params, count - 1, message, result)
            elif MAXIMIZE:
                _distance_transform(kind, k, params, message, result, work)


@kernel
def _table(layouts: Ints, at: int, table: LaneRows, incoming: LaneRows, outgoing: LaneRows, work: LaneRows) -> None:
    """Find all the messages of a table in about two passes over it, whatever its arity.

    Seen as a matrix [earlier axes, last axis], the table gives the last axis's message when multiplied by the
    product of the earlier messages. Multiplied by the last message, it gives a table with one axis fewer.
    """
    arity, size, row, used = arity_of(layouts, at), states_of(layouts, at, 0), states_of(layouts, at, 0), 0
    for axis in range(1, arity - 1):  # the outer products of the first 2, 3, ... messages, end to end in `work`
        k, before = states_of(layouts, at, axis), work[used - size :] if used else incoming
        for p in range(size):
            for s in range(k):
                work[used + p * k + s] = times(before[p], incoming[row + s])
        used, size, row = used + size * k, size * k, row + k
    for axis in range(arity - 1, 0, -1):
        k, used = states_of(layouts, at, axis), used - size
        before = work[used:] if axis > 1 else incoming
        for s in range(k):
            total = times(table[s], before[0])
            for p in range(1, size):
                total = plus(total, times(table[p * k + s], before[p]))
            outgoing[row + s] = total
        smaller = before if axis > 1 else outgoing  # that outer product is no longer needed
        for p in range(size):
            total = times(table[p * k], incoming[row])
            for s in range(1, k):
                total = plus(total, times(table[p * k + s], incoming[row + s]))
            smaller[p] = total
        table, size, row = (smaller, size // states_of(layouts, at, axis - 1), row - states_of(layouts, at, axis - 1))


@kernel
def _banded(k: int, weights: LaneRows, band: int, message: LaneRows, result: LaneRows) -> None:
    """The weight depends on the distance between two states, and is constant from `band` on."""
    beyond = splat(zero())  # running sums give everything that lies beyond the band, on each side in turn
    for s in range(k):
        if s >= band:
            beyond = plus(beyond, message[s - band])
        total = times(weights[band], beyond)
        for t in range(max(s - band + 1, 0), min(s + band, k)):
            total = plus(total, times(weights[abs(s - t)], message[t]))
        result[s] = total
    beyond = splat(zero())
    for s in range(k - 1 - band, -1, -1):
        beyond = plus(beyond, message[s + band])
        result[s] = plus(result[s], times(weights[band], beyond))


@kernel
def _distance_transform(
    kind: int, k: int, params: LaneRows, message: LaneRows, result: LaneRows, work: LaneRows
) -> None:
    """result[s] = max over t of message[t] - min(w * |s - t|^p, cap), in time linear in the states.

    `params` holds (0, -w, -cap). The method is Felzenszwalb and Huttenlocher's (2006).
    """
    best, far = splat(-np.inf), splat(-np.inf)
    for s in range(k):
        best = result[s] = maximum(best + params[1], message[s])
        far = maximum(far, message[s] + params[2])
    for s in range(k - 2, -1, -1):
        best = result[s] = maximum(best + params[1], result[s])
    for lane in range(LANES if kind == QUADRATIC else 0):
        if params[1, lane] < 0:
            upper_envelope(k, -params[1, lane], message, result, work, lane)
    for s in range(k):
        result[s] = maximum(result[s], far)


@kernel
def upper_envelope(k: int, w: float, heights: LaneRows, result: LaneRows, work: LaneRows, lane: int) -> None:
    """Keep a stack of the parabolas heights[t] - w (s - t)^2 that are highest somewhere, and from where."""
    centre, onset, top = work, work[k:], 0
    for t in range(k):
        if heights[t, lane] == -np.inf:
            continue
        crossing = -np.inf
        while top:
            u = int(centre[top - 1, lane])
            crossing = (t + u) / 2 + (heights[u, lane] - heights[t, lane]) / (2 * w * (t - u))
            if crossing > onset[top - 1, lane]:
                break
            top, crossing = top - 1, -np.inf
        centre[top, lane], onset[top, lane] = t, crossing
        top += 1
    i = 0
    for s in range(k if top else 0):
        while i + 1 < top and onset[i + 1, lane] < s:
            i += 1
        result[s, lane] = heights[int(centre[i, lane]), lane] - w * (s - centre[i, lane]) ** 2


@kernel
def _trellis(
    layouts: Ints, at: int, weights: LaneRows, arcs: int, incoming: LaneRows, outgoing: LaneRows, work: LaneRows
) -> None:
    """Forward-backward on a trellis whose paths spell out the factor's assignments.

    The layout ends with the node count and then (from, row of `incoming`, to) for each arc, layer by layer.
    Paths run from the first node to the last.
    """
    arity, row = layouts[at], 0
    nodes, first_arc = layouts[at + arity + 1], at + arity + 2
    forward, backward, scaled = work, work[nodes:], work[2 * nodes :]
    for axis in range(arity):  # inputs that sum to 1 keep a long path in range, and change only the messages' scale
        stop, scale = row + states_of(layouts, at, axis), splat(one())
        if not IN_LOGS:
            total = splat(0.0)
            for s in range(row, stop):
                total = total + incoming[s]
            scale = inverse(total, total)
        for s in range(row, stop):
            scaled[s] = times(incoming[s], scale)
        row = stop
    clear(outgoing, row)
    clear(work, 2 * nodes)
    forward[0] = backward[nodes - 1] = splat(one())
    for arc in range(arcs):
        a, s, b = (layouts[first_arc + 3 * arc], layouts[first_arc + 3 * arc + 1], layouts[first_arc + 3 * arc + 2])
        forward[b] = plus(forward[b], times(forward[a], times(weights[arc], scaled[s])))
    for arc in range(arcs - 1, -1, -1):
        a, s, b = (layouts[first_arc + 3 * arc], layouts[first_arc + 3 * arc + 1], layouts[first_arc + 3 * arc + 2])
        onward = times(weights[arc], backward[b])
        backward[a] = plus(backward[a], times(onward, scaled[s]))
        outgoing[s] = plus(outgoing[s], times(onward, forward[a]))
