"""Factor-to-variable messages: m_{f->i}(x_i) = sum over the other variables of f(x) * prod_{j != i} m_{j->f}(x_j).

Each rule handles a batch of like factors at once, one in each column (a "lane"), so that the innermost loop
is over factors and vectorises. `incoming` and `outgoing` are [all states of all axes, lanes]. `params` is
[parameters, lanes], or [parameters, 1] if the factors share them. `layout` is the arity, the number of
states on each axis, and then whatever else the rule needs. `work` is scratch space, [rows, lanes].
"""

import numpy as np

from .arrays import Floats, Ints
from .jit import kernel
from .semiring import IN_LOGS, MAXIMIZE, one, over, plus, times, zero

TABLE, BANDED, LINEAR, QUADRATIC, TRELLIS, GIVEN = range(6)
STRUCTURED = True  # False leaves out every rule but the table's, which shortens compiling


@kernel
def apply_rule(
    kind: int, layout: Ints, params: Floats, incoming: Floats, outgoing: Floats, work: Floats
) -> None:
    fill(outgoing, 0, len(outgoing), zero())
    if kind == TABLE:
        _table(layout, params, incoming, outgoing, work)
    if not STRUCTURED:
        return
    if kind == TRELLIS:
        _trellis(layout, params, incoming, outgoing, work)
    elif kind == GIVEN:  # the user's own rule has left its messages in `params`
        fill(work, 0, 1, one())
        for row in range(len(outgoing)):
            _add_weighted(outgoing, row, params, row, work, 0)
    elif kind != TABLE:
        k = layout[1]
        for source in range(2):
            message, result = (
                incoming[source * k : source * k + k],
                outgoing[k - source * k : 2 * k - source * k],
            )
            if kind == BANDED:
                _banded(params, message, result, work)
            elif MAXIMIZE:
                distance_transform(kind, params, message, result, work)


@kernel
def fill(array: Floats, first: int, stop: int, value: float) -> None:
    for row in range(first, stop):
        for lane in range(array.shape[1]):
            array[row, lane] = value


@kernel
def _add_weighted(out: Floats, o: int, params: Floats, p: int, a: Floats, i: int) -> None:
    """out[o] += params[p] * a[i]"""
    if params.shape[1] == 1:
        weight = params[p, 0]
        for lane in range(out.shape[1]):
            out[o, lane] = plus(out[o, lane], times(weight, a[i, lane]))
    else:
        for lane in range(out.shape[1]):
            out[o, lane] = plus(out[o, lane], times(params[p, lane], a[i, lane]))


@kernel
def _table(layout: Ints, table: Floats, incoming: Floats, outgoing: Floats, work: Floats) -> None:
    """Find all the messages of a table in about three passes over it, whatever its arity.

    `before` is the outer product of the messages on the axes before j, and `after` is the table with the axes
    after j summed out. The message on axis j is their product, summed over the axes before j.
    """
    arity, lanes = layout[0], incoming.shape[1]
    before, after = work[: len(work) // 2], work[len(work) // 2 :]
    fill(before, 0, 1, one())
    level, size, row = 0, 1, 0  # the rows for axis j start at `level`, and number `size`
    for j in range(arity - 1):
        k = layout[1 + j]
        for p in range(size):
            for s in range(k):
                for lane in range(lanes):
                    before[level + size + p * k + s, lane] = times(
                        before[level + p, lane], incoming[row + s, lane]
                    )
        level, size, row = level + size, size * k, row + k
    fill(after, 0, level + size, zero())
    for j in range(arity - 1, -1, -1):
        k = layout[1 + j]
        summed = table if j == arity - 1 else after[level + size :]
        for p in range(size):
            for s in range(k):
                _add_weighted(outgoing, row + s, summed, p * k + s, before, level + p)
                if j:
                    _add_weighted(after, level + p, summed, p * k + s, incoming, row + s)
        if j:
            size //= layout[j]
            level, row = level - size, row - layout[j]


@kernel
def _banded(weights: Floats, message: Floats, result: Floats, work: Floats) -> None:
    """The weight depends on the distance between two states, and is constant from the last one listed."""
    k, band = len(message), len(weights) - 1
    for s in range(k):
        for t in range(max(s - band + 1, 0), min(s + band, k)):
            _add_weighted(result, s, weights, abs(s - t), message, t)
    for direction in range(2):  # running sums give everything that lies beyond the band, on each side
        fill(work, 0, 1, zero())
        for i in range(k - band):
            t, s = (i, i + band) if direction else (k - 1 - i, k - 1 - i - band)
            for lane in range(message.shape[1]):
                work[0, lane] = plus(work[0, lane], message[t, lane])
            _add_weighted(result, s, weights, band, work, 0)


@kernel
def distance_transform(kind: int, params: Floats, message: Floats, result: Floats, work: Floats) -> None:
    """result[s] = max over t of message[t] - min(w * |s - t|^p, cap), in time linear in the states.

    `params` holds (0, -w, -cap). The method is Felzenszwalb and Huttenlocher's (2006).
    """
    k = len(message)
    for lane in range(message.shape[1]):
        column = min(lane, params.shape[1] - 1)
        w, far = -params[1, column], -np.inf
        for s in range(k):
            far = max(far, message[s, lane] + params[2, column])
        if kind == QUADRATIC and w > 0:
            _upper_envelope(w, message[:, lane], result[:, lane], work[:, lane])
        else:
            best = -np.inf
            for s in range(k):
                best = result[s, lane] = max(best - w, message[s, lane])
            for s in range(k - 2, -1, -1):
                best = result[s, lane] = max(best - w, result[s, lane])
        for s in range(k):
            result[s, lane] = max(result[s, lane], far)


@kernel
def _upper_envelope(w: float, heights: Floats, result: Floats, work: Floats) -> None:
    """Keep a stack of the parabolas heights[t] - w (s - t)^2 that are highest somewhere, and from where."""
    k, top = len(heights), 0
    for t in range(k):
        if heights[t] == -np.inf:
            continue
        crossing = -np.inf
        while top:
            u = int(work[top - 1])
            crossing = (t + u) / 2 + (heights[u] - heights[t]) / (2 * w * (t - u))
            if crossing > work[k + top - 1]:
                break
            top, crossing = top - 1, -np.inf
        work[top], work[k + top] = t, crossing
        top += 1
    i = 0
    for s in range(k):
        while i + 1 < top and work[k + i + 1] < s:
            i += 1
        result[s] = heights[int(work[i])] - w * (s - work[i]) ** 2 if top else -np.inf


@kernel
def _trellis(layout: Ints, weights: Floats, incoming: Floats, outgoing: Floats, work: Floats) -> None:
    """Forward-backward on a trellis whose paths spell out the factor's assignments.

    The layout ends with the node count and then (from, row of `incoming`, to) for each arc, layer by layer.
    Paths run from the first node to the last.
    """
    arity, lanes = layout[0], incoming.shape[1]
    nodes, arcs = layout[arity + 1], layout[arity + 2 :]
    forward, backward, scaled = work[:nodes], work[nodes : 2 * nodes], work[2 * nodes + 1 :]
    total, row = 2 * nodes, 0
    # Inputs that sum to 1 keep a long path in range. That changes only the scale of the messages.
    for j in range(arity):
        fill(work, total, total + 1, one() if IN_LOGS else zero())
        for s in range(row, row if IN_LOGS else row + layout[1 + j]):
            for lane in range(lanes):
                work[total, lane] += incoming[s, lane]
        for s in range(row, row + layout[1 + j]):
            for lane in range(lanes):
                scaled[s, lane] = over(incoming[s, lane], work[total, lane])
        row += layout[1 + j]
    fill(work, 0, 2 * nodes, zero())
    fill(forward, 0, 1, one())
    fill(backward, nodes - 1, nodes, one())
    shared = weights.shape[1] == 1
    for arc in range(len(weights)):
        a, s, b, common = arcs[3 * arc], arcs[3 * arc + 1], arcs[3 * arc + 2], weights[arc, 0]
        for lane in range(lanes):
            weight = common if shared else weights[arc, lane]
            forward[b, lane] = plus(forward[b, lane], times(forward[a, lane], times(weight, scaled[s, lane])))
    for arc in range(len(weights) - 1, -1, -1):
        a, s, b, common = arcs[3 * arc], arcs[3 * arc + 1], arcs[3 * arc + 2], weights[arc, 0]
        for lane in range(lanes):
            onward = times(common if shared else weights[arc, lane], backward[b, lane])
            backward[a, lane] = plus(backward[a, lane], times(onward, scaled[s, lane]))
            outgoing[s, lane] = plus(outgoing[s, lane], times(onward, forward[a, lane]))
