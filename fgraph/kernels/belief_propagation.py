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
from .semiring import IN_LOGS, MAXIMIZE, as_weight, one, over, plus, times, zero

REWEIGHTED = False  # tree-reweighted: a belief takes each message to the power rho. Needs logs.
RUNNING, SETTLED, NEEDS_LOGS, IMPOSSIBLE = range(4)
MEASURE, SEND, SEND_AND_BELIEVE = range(3)
KIND, LANES, ROWS, WORK_ROWS, LAYOUT, MESSAGES, SLOTS, PARAMS, PARAM_ROWS, PARAM_LANES = range(10)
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

    The residual is how far a factor's belief about a variable is from the variable's own.
    """
    info = net.batches[batch]
    lanes, rows, layout = info[LANES], info[ROWS], net.layouts[info[LAYOUT] :]
    space = scratch[: (2 * rows + 3 + info[WORK_ROWS]) * lanes].reshape(-1, lanes)
    incoming, outgoing, sums, work = (
        space[:rows],
        space[rows : 2 * rows],
        space[2 * rows : 2 * rows + 3],
        space[2 * rows + 3 :],
    )
    messages = state.messages[info[MESSAGES] : info[MESSAGES] + rows * lanes].reshape(rows, lanes)
    params = net.params[info[PARAMS] : info[PARAMS] + info[PARAM_ROWS] * info[PARAM_LANES]].reshape(
        -1, info[PARAM_LANES]
    )
    slots = net.slot_state[info[SLOTS] : info[SLOTS] + layout[0] * lanes].reshape(-1, lanes)

    row = 0
    for axis in range(layout[0]):
        for s in range(layout[1 + axis]):
            beliefs = state.beliefs[s:]
            for lane in range(lanes):
                incoming[row, lane] = beliefs[slots[axis, lane]]
            for lane in range(lanes):
                incoming[row, lane] = over(incoming[row, lane], messages[row, lane])
            row += 1
    apply_rule(info[KIND], layout, params, incoming, outgoing, work)

    fill(sums, 2, 3, 0.0)
    row, log_total, in_range = 0, 0.0, True
    for axis in range(layout[0]):
        stop = row + layout[1 + axis]
        _compare(incoming, outgoing, messages, row, stop, sums)
        if mode == MEASURE:
            log_total += _log_normalisers(info[KIND], axis, incoming, row, stop, sums)
        else:
            _damp(outgoing, messages, row, stop, sums, damping)
            if mode == SEND_AND_BELIEVE:
                rho = net.slot_rho[info[SLOTS] + axis * lanes :] if REWEIGHTED else net.slot_rho
                in_range &= _believe(incoming, outgoing, messages, row, stop, slots[axis], rho, state)
            for r in range(row, stop):
                for lane in range(lanes):
                    messages[r, lane] = outgoing[r, lane]
        row = stop
    residual = 0.0
    for lane in range(lanes):
        residual = max(residual, sums[2, lane])
    return residual if in_range else -1.0, log_total


@kernel
def _compare(incoming: Floats, new: Floats, old: Floats, first: int, stop: int, sums: Floats) -> None:
    """Set sums[0] to 1 / the factor's normaliser and sums[1] to 1 / the message's peak. Raise sums[2] to the residual."""
    lanes = incoming.shape[1]
    fill(sums, 0, 2, zero())
    for row in range(first, stop):
        for lane in range(lanes):
            sums[0, lane] = plus(sums[0, lane], times(incoming[row, lane], new[row, lane]))
            sums[1, lane] = max(sums[1, lane], new[row, lane])
    for lane in range(lanes):
        sums[0, lane], sums[1, lane] = over(one(), sums[0, lane]), over(one(), sums[1, lane])
    for row in range(first, stop):
        for lane in range(lanes):
            theirs = times(incoming[row, lane], times(new[row, lane], sums[0, lane]))
            ours = times(incoming[row, lane], old[row, lane])
            if MAXIMIZE:  # in logs; a state 40 nats behind is out of the running
                gap = max(theirs, -40.0) - max(ours, -40.0)
            else:
                gap = as_weight(theirs) - as_weight(ours)
            sums[2, lane] = max(sums[2, lane], abs(gap))


@kernel
def _log_normalisers(kind: int, axis: int, incoming: Floats, first: int, stop: int, sums: Floats) -> float:
    """Return this axis's part of the sum of log Z_f, where Z_f = sum of f times all its incoming messages."""
    total = 0.0
    for lane in range(incoming.shape[1]):
        if axis == 0:
            inverse = sums[0, lane] if IN_LOGS else np.log(sums[0, lane])
            total += -inverse if inverse > -np.inf else -np.inf
        elif kind == TRELLIS and not IN_LOGS:  # that rule divides each input by its sum
            scale = 0.0
            for row in range(first, stop):
                scale += incoming[row, lane]
            total += np.log(scale)
    return total


@kernel
def _damp(new: Floats, old: Floats, first: int, stop: int, sums: Floats, damping: float) -> None:
    """new = new^(1 - damping) * old^damping. Averaging the logs keeps zeros exact and crosses any range quickly."""
    lanes = new.shape[1]
    for row in range(first, stop):
        for lane in range(lanes):
            new[row, lane] = times(new[row, lane], sums[1, lane])
        if IN_LOGS:
            for lane in range(lanes):
                value = max(new[row, lane], _LOWEST) * (1 - damping) + max(old[row, lane], _LOWEST) * damping
                new[row, lane] = value if min(new[row, lane], old[row, lane]) > -np.inf else -np.inf
        elif damping == 0.5:
            for lane in range(lanes):
                new[row, lane] = np.sqrt(new[row, lane] * old[row, lane])
        elif damping > 0:
            for lane in range(lanes):
                new[row, lane] *= over(old[row, lane], new[row, lane]) ** damping


@kernel
def _believe(
    incoming: Floats,
    new: Floats,
    old: Floats,
    first: int,
    stop: int,
    slots: Offsets,
    rho: Floats,
    state: State,
) -> bool:
    """Put new messages into the beliefs at once. Return False if that needs logs."""
    in_range = True
    for lane in range(len(slots)):
        total = zero()
        for row in range(first, stop):
            message = new[row, lane]
            if REWEIGHTED and message > -np.inf:
                message = old[row, lane] + rho[lane] * (message - old[row, lane])
            incoming[row, lane] = times(incoming[row, lane], message)
            total = plus(total, incoming[row, lane])
        scale = over(one(), total)
        for row in range(first, stop):
            belief = state.beliefs[slots[lane] + row - first] = times(incoming[row, lane], scale)
            if not IN_LOGS:
                in_range &= (belief == 0) | (min(belief, new[row, lane]) >= state.floor)
    return in_range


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
