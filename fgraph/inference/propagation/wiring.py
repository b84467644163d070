"""Lay a factor graph out for belief propagation."""

import numpy as np

from ...runtime.arrays import Floats, Ints, Offsets, filled
from ...runtime.jit import kernel
from ...runtime.lanes import LANES
from .message_updates import EDGES, MESSAGES, PARAM_ROWS, PARAMS, SLOTS, MessageGraph


@kernel
def levels(n: int, scope_start: Ints, scope: Ints, factors: Ints) -> Ints:
    """Put each factor one level after the last earlier one that it shares a variable with.

    Factors of one level are independent, so updating level by level gives the same numbers as one by one.
    """
    reached, level = filled(n, 0), filled(len(factors), 0)
    for i in range(len(factors)):
        variables = scope[scope_start[factors[i]] : scope_start[factors[i] + 1]]
        for v in variables:
            level[i] = max(level[i], reached[v])
        for v in variables:
            reached[v] = level[i] + 1
    return level


@kernel
def layers(n: int, scope_start: Ints, scope: Ints, factors: Ints) -> Ints:
    """Put each factor in the first layer that has none of its variables yet, so that it has few and wide `levels`."""
    used = filled(n, 0)  # a bit for each layer; the last takes any overflow
    layer = filled(len(factors), 0)
    for i in range(len(factors)):
        variables, taken = scope[scope_start[factors[i]] : scope_start[factors[i] + 1]], 0
        for v in variables:
            taken |= used[v]
        while layer[i] < 62 and taken >> layer[i] & 1:
            layer[i] += 1
        for v in variables:
            used[v] |= 1 << layer[i]
    return layer


@kernel
def wire(
    net: MessageGraph,
    scope_start: Ints,
    scope: Ints,
    cards: Ints,
    seated: Ints,
    variable_seats: Ints,
    belief_places: Ints,
    rho: Floats,
    message_places: Offsets,
) -> None:
    """Fill in the network's slots and edges, and the place of the message for each item of `scope`.

    `seated` has the factor in each lane of each batch. An empty lane (-1) copies the lane before, and is not heard.
    """
    info, slots, edges = net.factor_batches, net.slots.reshape(-1), net.edges.reshape(-1)
    free, f = filled(len(cards), 0), 0  # the place in `edges` for each variable's next edge
    for v in range(len(cards)):
        free[v] = net.variable_batches[variable_seats[v] // LANES, EDGES] * LANES + variable_seats[v] % LANES
    for batch in range(len(info)):
        for lane in range(LANES):
            heard = seated[batch * LANES + lane] >= 0
            f = seated[batch * LANES + lane] if heard else f
            message, slot = info[batch, MESSAGES] * LANES + lane, np.uint64(info[batch, SLOTS] * LANES + lane)
            for item in range(np.uint64(scope_start[f]), np.uint64(scope_start[f + 1])):
                v = scope[item]
                slots[slot] = belief_places[v]
                if heard:
                    edges[np.uint64(free[v])] = message_places[item] = message
                    if len(rho):
                        net.slot_rho[int(slot) // LANES, lane] = net.edge_rho[free[v] // LANES, free[v] % LANES] = rho[
                            f
                        ]
                    free[v] += LANES
                message, slot = message + cards[v] * LANES, slot + np.uint64(LANES)


@kernel
def seat_parameters(net: MessageGraph, seated: Ints, params: Floats, param_first: Ints, writes: Ints) -> None:
    """Copy each factor's parameters, params[param_first[factor]:], into its lane of the batches in `writes`."""
    f = 0
    for batch in writes:
        row = net.factor_batches[batch, PARAMS]
        for lane in range(LANES):
            f = seated[batch * LANES + lane] if seated[batch * LANES + lane] >= 0 else f
            for p in range(net.factor_batches[batch, PARAM_ROWS]):
                net.params[row + p, lane] = params[param_first[f] + p]


@kernel
def seat_prior(state_start: Ints, belief_places: Ints, logs: Floats, prior: Floats) -> tuple[float, float]:
    """Copy each variable's log prior to its place, with a peak of 0. Return the peaks' sum and the lowest log."""
    total, lowest = 0.0, 0.0
    for v in range(len(belief_places)):
        peak = -np.inf
        for s in range(state_start[v], state_start[v + 1]):
            peak = max(peak, logs[s])
        for s in range(state_start[v], state_start[v + 1]):
            value = logs[s] - peak if logs[s] > -np.inf else -np.inf
            prior[belief_places[v] + (s - state_start[v]) * LANES] = value
            lowest = min(lowest, value if value > -np.inf else 0.0)
        total += peak
    return total, lowest


@kernel
def unseat(start: Ints, places: Ints, rows: Floats, flat: Floats) -> None:
    """Copy what lies at each place and in the rows after it to flat[start[i]:start[i + 1]]."""
    for i in range(len(places)):
        for s in range(start[i], start[i + 1]):
            flat[s] = rows[places[i] + (s - start[i]) * LANES]
