"""Loopy belief propagation.

Only factor-to-variable messages and beliefs are stored. The message from a variable to a factor is its
belief divided by what that factor sent. Taking 0 / 0 = 0 there changes no belief, because it affects only
states that are already ruled out.
"""

import heapq
from typing import NamedTuple

import numpy as np

from .arrays import Floats, Ints, Offsets
from .jit import kernel
from .message_rules import TRELLIS, apply_rule, fill
from .semiring import IN_LOGS, one, over, plus, times, zero

REWEIGHTED = False  # tree-reweighted: a belief takes each message to the power rho. Needs logs.
RUNNING, SETTLED, NEEDS_LOGS, IMPOSSIBLE = range(4)
MEASURE, SEND, SEND_AND_BELIEVE = range(3)
KIND, LANES, ROWS, WORK_ROWS, LAYOUT, MESSAGES, SLOTS, PARAMS, PARAM_ROWS, PARAM_LANES = range(10)
TOTAL, PEAK, RATIO, RISE = range(4)  # rows of running results, with one number for each lane
_ROUNDING = 1e-14  # a rise in a log belief that is below this share of it is noise
_LOWEST = -1e100  # on a loop of hard constraints a log message can fall for ever, but must not reach log 0


class Network(NamedTuple):
    """A factor graph, with like factors in batches. A batch's messages are [all states of all axes, lanes]."""

    batches: Ints  # [batches, 10] with the columns named above
    layouts: Ints
    params: Floats
    slot_state: Offsets  # for each batch, [axes, lanes]: the first state of the variable there
    slot_rho: Floats
    state_start: Ints  # [variables + 1]
    edge_start: Ints  # [variables + 1] each variable's edges, in the next three arrays
    edge_message: Offsets  # where the message for state 0 is
    edge_stride: Offsets  # how much further on the next state's is
    edge_rho: Floats
    scratch_size: int


class State(NamedTuple):
    prior: Floats  # [all states] evidence times the one-variable factors
    beliefs: Floats  # [all states]
    messages: Floats
    floor: float  # with probabilities, anything above zero must stay above this, or products might underflow


class Settings(NamedTuple):
    damping: float
    tolerance: float
    sequential: bool  # a factor's messages count at once, and every other sweep goes backwards
    stop_at_codeword: bool


@kernel
def sweep(
    net: Network,
    state: State,
    settings: Settings,
    part: tuple[int, int, int, int],
    done: int,
    residuals: Floats,
) -> tuple[int, int, float]:
    """Make up to len(residuals) sweeps over the batches and then the variables in `part`.

    `done` sweeps came before. With done = -1 no message changes, and the sum of the log normalisers is the
    Bethe estimate. Return the status, the number of sweeps made, and that sum.
    """
    first, stop, first_variable, stop_variable = part
    scratch, log_z = np.empty(net.scratch_size), 0.0
    mode = MEASURE if done < 0 else SEND_AND_BELIEVE if settings.sequential else SEND
    for i in range(len(residuals)):
        residuals[i] = 0.0
        for b in range(first, stop):
            batch = first + stop - 1 - b if settings.sequential and (done + i) % 2 else b
            residual, log_total = update_factors(net, state, batch, settings.damping, mode, scratch)
            if residual < 0:
                return NEEDS_LOGS, i, log_z
            residuals[i], log_z = max(residuals[i], residual), log_z + log_total
        status, log_total = _update_beliefs(net, state, first_variable, stop_variable, done < 0)
        log_z += log_total
        if status != RUNNING:
            return status, i, log_z
        if residuals[i] < settings.tolerance or (
            settings.stop_at_codeword and is_codeword(net, state.beliefs)
        ):
            return SETTLED, i + 1, log_z
    return RUNNING, len(residuals), log_z


@kernel
def update_factors(
    net: Network, state: State, batch: int, damping: float, mode: int, scratch: Floats
) -> tuple[float, float]:
    """Recompute the messages of one batch. Return its residual (-1 if it needs logs) and its log normalisers.

    The residual is the most nats by which a factor's belief in a state is above the variable's own. It is
    relative, because a state that is negligible now may be on its way up.
    """
    info = net.batches[batch]
    lanes, rows, layout = info[LANES], info[ROWS], net.layouts[info[LAYOUT] :]
    space = scratch[: (3 * rows + 4 + info[WORK_ROWS]) * lanes].reshape(-1, lanes)
    incoming, outgoing, inverse = space[:rows], space[rows : 2 * rows], space[2 * rows : 3 * rows]
    sums, work = space[3 * rows : 3 * rows + 4], space[3 * rows + 4 :]
    messages = state.messages[info[MESSAGES] : info[MESSAGES] + rows * lanes].reshape(rows, lanes)
    params = net.params[info[PARAMS] : info[PARAMS] + info[PARAM_ROWS] * info[PARAM_LANES]]
    slots = net.slot_state[info[SLOTS] : info[SLOTS] + layout[0] * lanes].reshape(-1, lanes)

    _gather(layout, slots, state.beliefs, messages, incoming, inverse)
    apply_rule(info[KIND], layout, params.reshape(-1, info[PARAM_LANES]), incoming, outgoing, work)
    fill(sums, RISE, RISE + 1, one())
    row, log_total, in_range = 0, 0.0, True
    for axis in range(layout[0]):
        stop = row + layout[1 + axis]
        _compare(incoming, outgoing, inverse, row, stop, sums)
        if mode == MEASURE:
            log_total += _log_normalisers(info[KIND], axis, incoming, row, stop, sums)
        else:
            if REWEIGHTED and mode == SEND_AND_BELIEVE:
                _reweigh(incoming, messages, row, stop, net.slot_rho[info[SLOTS] + axis * lanes :], 1.0)
            _damp(outgoing, messages, row, stop, sums, damping)
            if REWEIGHTED and mode == SEND_AND_BELIEVE:
                _reweigh(incoming, messages, row, stop, net.slot_rho[info[SLOTS] + axis * lanes :], -1.0)
            if mode == SEND_AND_BELIEVE:
                in_range &= _believe(incoming, messages, row, stop, slots[axis], sums, state)
        row = stop
    rise = one()
    for lane in range(lanes):
        rise = max(rise, sums[RISE, lane])
    return (rise if IN_LOGS else np.log(rise)) if in_range else -1.0, log_total


@kernel
def _gather(
    layout: Ints, slots: Offsets, beliefs: Floats, messages: Floats, incoming: Floats, inverse: Floats
) -> None:
    """incoming = belief / message, and inverse = 1 / message. Both are zero for a state that is ruled out."""
    row = 0
    for axis in range(layout[0]):
        for s in range(layout[1 + axis]):
            shifted = beliefs[s:]
            for lane in range(slots.shape[1]):
                incoming[row, lane] = shifted[slots[axis, lane]]
            for lane in range(slots.shape[1]):
                belief, reciprocal = (
                    incoming[row, lane],
                    -messages[row, lane] if IN_LOGS else 1 / messages[row, lane],
                )
                reciprocal = reciprocal if belief > zero() else zero()
                incoming[row, lane] = times(belief, reciprocal)
                inverse[row, lane] = reciprocal + _ROUNDING * belief if IN_LOGS else reciprocal
            row += 1


@kernel
def _compare(incoming: Floats, new: Floats, inverse: Floats, first: int, stop: int, sums: Floats) -> None:
    """For one axis, find the factor's normaliser TOTAL and 1 / the PEAK of its message, and update RISE."""
    lanes, ruled_out = incoming.shape[1], False
    fill(sums, TOTAL, RISE, zero())
    for row in range(first, stop):
        for lane in range(lanes):
            message = new[row, lane]
            sums[TOTAL, lane] = plus(sums[TOTAL, lane], times(incoming[row, lane], message))
            sums[PEAK, lane] = max(sums[PEAK, lane], message)
            sums[RATIO, lane] = max(sums[RATIO, lane], times(message, inverse[row, lane]))
            ruled_out |= (message == zero()) & (inverse[row, lane] > zero())
    for lane in range(lanes):
        sums[PEAK, lane] = over(one(), sums[PEAK, lane])
        sums[RISE, lane] = max(sums[RISE, lane], over(sums[RATIO, lane], sums[TOTAL, lane]))
    if ruled_out:  # a new zero counts as one nat, so that zeros finish spreading
        sums[RISE, 0] = max(sums[RISE, 0], 1.0 if IN_LOGS else np.e)


@kernel
def _log_normalisers(kind: int, axis: int, incoming: Floats, first: int, stop: int, sums: Floats) -> float:
    """Return this axis's part of the sum of log Z_f, where Z_f = sum of f times all its incoming messages."""
    total = 0.0
    for lane in range(incoming.shape[1]):
        if axis == 0:
            total += sums[TOTAL, lane] if IN_LOGS else np.log(sums[TOTAL, lane])
        elif kind == TRELLIS and not IN_LOGS:  # that rule divides each input by its sum
            scale = 0.0
            for row in range(first, stop):
                scale += incoming[row, lane]
            total += np.log(scale)
    return total


@kernel
def _damp(new: Floats, messages: Floats, first: int, stop: int, sums: Floats, damping: float) -> None:
    """message = new^(1 - damping) * message^damping. Averaging logs keeps zeros exact and crosses any range quickly."""
    lanes = new.shape[1]
    for row in range(first, stop):
        if IN_LOGS:
            for lane in range(lanes):
                fresh, old = new[row, lane] + sums[PEAK, lane], messages[row, lane]
                value = max(fresh, _LOWEST) * (1 - damping) + max(old, _LOWEST) * damping
                messages[row, lane] = value if min(fresh, old) > -np.inf else -np.inf
        elif damping == 0:
            for lane in range(lanes):
                messages[row, lane] = new[row, lane] * sums[PEAK, lane]
        elif damping == 0.5:
            for lane in range(lanes):
                messages[row, lane] = np.sqrt(new[row, lane] * sums[PEAK, lane] * messages[row, lane])
        else:
            for lane in range(lanes):
                fresh = new[row, lane] * sums[PEAK, lane]
                messages[row, lane] = fresh * over(messages[row, lane], fresh) ** damping


@kernel
def _reweigh(incoming: Floats, messages: Floats, first: int, stop: int, rho: Floats, sign: float) -> None:
    """Allow for a belief that holds only the power rho of a message: once for the old one, once for the new."""
    for row in range(first, stop):
        for lane in range(incoming.shape[1]):
            incoming[row, lane] += sign * (1 - rho[lane]) * max(messages[row, lane], _LOWEST)


@kernel
def _believe(
    incoming: Floats, messages: Floats, first: int, stop: int, slots: Offsets, sums: Floats, state: State
) -> bool:
    """Put new messages into the beliefs at once. Return False if that needs logs."""
    lanes, too_small = len(slots), 0
    fill(sums, TOTAL, TOTAL + 1, zero())
    for row in range(first, stop):
        for lane in range(lanes):
            incoming[row, lane] = times(incoming[row, lane], messages[row, lane])
            sums[TOTAL, lane] = plus(sums[TOTAL, lane], incoming[row, lane])
    for row in range(first, stop):
        for lane in range(lanes):
            belief = incoming[row, lane] = over(incoming[row, lane], sums[TOTAL, lane])
            if not IN_LOGS:
                too_small += (belief > 0) & (min(belief, messages[row, lane]) < state.floor)
        shifted = state.beliefs[row - first :]
        for lane in range(lanes):
            shifted[slots[lane]] = incoming[row, lane]
    return too_small == 0


@kernel
def _update_beliefs(net: Network, state: State, first: int, stop: int, measure: bool) -> tuple[int, float]:
    """belief = prior * the product of the messages, normalised. Return the status and the sum of log normalisers."""
    prior, beliefs, messages, floor = state
    where, stride, log_total = net.edge_message, net.edge_stride, 0.0
    for v in range(np.uint64(first), np.uint64(stop)):
        states = range(np.uint64(net.state_start[v]), np.uint64(net.state_start[v + np.uint64(1)]))
        edges = range(np.uint64(net.edge_start[v]), np.uint64(net.edge_start[v + np.uint64(1)]))
        total, low, shift = zero(), one(), 0.0
        for s in states:
            product, offset = prior[s], s - np.uint64(states.start)
            for e in edges:
                message = messages[where[e] + offset * stride[e]]
                product = times(product, net.edge_rho[e] * message if REWEIGHTED else message)
            beliefs[s], total, low = product, plus(total, product), min(low, product)
        if not IN_LOGS and low < floor:  # a zero, a hub, or a real lack of range
            total, shift = _careful_product(net, state, v)
            if total < 0:
                return NEEDS_LOGS, log_total
        if total == zero():
            return IMPOSSIBLE, log_total
        scale = over(one(), total)
        for s in states:
            beliefs[s] = times(beliefs[s], scale)
        if measure:
            log_total += shift + (total if IN_LOGS else np.log(total))
    return RUNNING, log_total


@kernel
def _careful_product(net: Network, state: State, v: int) -> tuple[float, float]:
    """Multiply one variable's messages without underflow. Return their sum (-1 if that needs logs) and its log scale."""
    prior, beliefs, messages, floor = state
    first, stop, peak, total = net.state_start[v], net.state_start[v + np.uint64(1)], -np.inf, 0.0
    for s in range(first, stop):
        product, logs = prior[s], 0.0
        for e in range(net.edge_start[v], net.edge_start[v + np.uint64(1)]):
            message = messages[net.edge_message[e] + (s - first) * net.edge_stride[e]]
            if 0 < message < floor and product > 0:
                return -1.0, 0.0
            product *= message
            if 0 < product < floor:
                product, logs = 1.0, logs + np.log(product)
        beliefs[s] = logs + np.log(product) if product > 0 else -np.inf
        peak = max(peak, beliefs[s])
    for s in range(first, stop):
        if -np.inf < beliefs[s] < peak + np.log(floor):
            return -1.0, 0.0
        beliefs[s] = np.exp(beliefs[s] - peak) if beliefs[s] > -np.inf else 0.0
        total += beliefs[s]
    return total, peak


@kernel
def is_codeword(net: Network, beliefs: Floats) -> bool:
    """Return whether each variable's best state, taken together, passes every parity check."""
    for info in net.batches:
        lanes, arity = info[LANES], net.layouts[info[LAYOUT]]
        odd = net.layouts[info[LAYOUT] - 1]  # the word before a layout is the parity that it wants, or -1
        for lane in range(lanes if odd >= 0 else 0):
            parity = odd
            for axis in range(arity):
                s = net.slot_state[info[SLOTS] + axis * lanes + lane]
                if beliefs[s + 1] == beliefs[s]:
                    return False
                parity ^= beliefs[s + 1] > beliefs[s]
            if parity:
                return False
    return True


@kernel
def residual_sweep(
    net: Network, state: State, settings: Settings, neighbours: tuple[Ints, Ints, Ints, Ints]
) -> float:
    """Make as many updates as there are factors, always of the one that would change most (Elidan et al., 2006).

    Batches must hold one factor each. `neighbours` has two ragged arrays: the variables of each batch, and the
    batches of each variable. Return the largest residual at the start, or -1 if it needs logs.
    """
    scope_start, scope, on_start, on = neighbours
    scratch, pending = np.empty(net.scratch_size), np.empty(len(net.batches))
    heap = [(0.0, -1)]
    for f in range(len(pending)):
        pending[f] = update_factors(net, state, f, 0.0, MEASURE, scratch)[0]
        heapq.heappush(heap, (-pending[f], f))
    largest = -heap[0][0]
    for _ in range(len(pending)):
        while heap[0][1] >= 0 and -heap[0][0] != pending[heap[0][1]]:  # skip entries that are out of date
            heapq.heappop(heap)
        if heap[0][1] < 0 or -heap[0][0] < settings.tolerance:
            break
        f = heapq.heappop(heap)[1]
        if update_factors(net, state, f, settings.damping, SEND_AND_BELIEVE, scratch)[0] < 0:
            return -1.0
        for v in scope[scope_start[f] : scope_start[f + 1]]:
            for g in on[on_start[v] : on_start[v + 1]]:
                pending[g] = update_factors(net, state, g, 0.0, MEASURE, scratch)[0]
                heapq.heappush(heap, (-pending[g], g))
    return largest


@kernel
def decimate(net: Network, state: State, on_start: Ints, on: Ints, order: Ints, chosen: Ints) -> None:
    """Fix the variables in `order` one at a time, each at its best state given those before.

    This is backtracking for graphs with loops: it keeps the choices at ties consistent. Batches must hold one
    factor each, and `on` lists the batches of each variable.
    """
    scratch = np.empty(net.scratch_size)
    for v in order:
        for f in on[on_start[v] : on_start[v + 1]]:
            update_factors(net, state, f, 0.0, SEND_AND_BELIEVE, scratch)
        beliefs = state.beliefs[net.state_start[v] : net.state_start[v + 1]]
        for s in range(len(beliefs)):
            if beliefs[s] > beliefs[chosen[v]]:
                chosen[v] = s
        for s in range(len(beliefs)):
            beliefs[s] = 0.0 if s == chosen[v] else -np.inf
