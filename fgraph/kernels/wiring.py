"""Lay a factor graph out for belief propagation."""

from .arrays import Floats, Ints, Offsets, filled
from .belief_propagation import LANES, MESSAGES, PARAM_LANES, PARAM_ROWS, PARAMS, SLOTS, Network
from .jit import kernel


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
def wire(
    net: Network, scope_start: Ints, scope: Ints, factors: Ints, params: Floats, param_first: Ints, rho: Floats,
    edge_of: Offsets,
) -> None:  # fmt: skip
    """Fill in the network's arrays, given its batches and the `factors` in them, lane by lane.

    A factor's parameters start at params[param_first[factor]]. `edge_of` gets the edge of each item of `scope`.
    """
    cursor, i = net.edge_start.copy(), 0
    for info in net.batches:
        lanes = info[LANES]
        for lane in range(lanes):
            f, row = factors[i], 0
            i += 1
            for axis in range(scope_start[f + 1] - scope_start[f]):
                v, slot = scope[scope_start[f] + axis], info[SLOTS] + axis * lanes + lane
                edge = edge_of[scope_start[f] + axis] = cursor[v]
                cursor[v] += 1
                net.slot_state[slot] = net.state_start[v]
                net.edge_message[edge], net.edge_stride[edge] = info[MESSAGES] + row * lanes + lane, lanes
                if len(rho):
                    net.slot_rho[slot] = net.edge_rho[edge] = rho[f]
                row += net.state_start[v + 1] - net.state_start[v]
            for p in range(info[PARAM_ROWS] if info[PARAM_LANES] > 1 else 0):
                net.params[info[PARAMS] + p * lanes + lane] = params[param_first[f] + p]
