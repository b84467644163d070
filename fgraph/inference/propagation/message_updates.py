"""The two updates of belief propagation: a batch of factors sends messages, and a batch of variables multiplies them.

Only factor-to-variable messages and beliefs are stored. The message from a variable to a factor is its belief
divided by what that factor sent. Taking 0 / 0 = 0 there changes no belief, because it affects only states that
are already ruled out.
"""

from typing import NamedTuple

import numpy as np

from ...core.rules import TRELLIS
from ...runtime.arrays import Floats, Ints, Offsets
from ...runtime.jit import kernel
from ...runtime.lanes import (
    LANES,
    LaneRows,
    Lanes,
    any_lane,
    exp,
    gather,
    lane,
    lane_numbers,
    log,
    maximum,
    minimum,
    rows_of,
    splat,
    sqrt,
    where,
)
from ..semiring import IN_LOGS, MAXIMIZE, one, times, zero
from .lane_semiring import inverse, over, plus
from .message_rules import ARITY, STATES, STRUCTURED, apply_rule, arity_of, states_of

REWEIGHTED = False  # tree-reweighted: a belief takes each message to the power rho. Needs logs.
POSITIVE = False  # no table has a weight near zero, so no message has, and nothing need look for one
ODDS = False  # two-state variables in pairs, with no zeros: a message is (1, odds), which halves the work
MEASURE, SEND, SEND_AND_BELIEVE = range(3)
KIND, LAYOUT, ROWS, PARAM_ROWS, MESSAGES, SLOTS, PARAMS = range(7)  # the columns of `factor_batches`
CARD, DEGREE, BELIEFS, EDGES = range(4)  # the columns of `variable_batches`
_ROUNDING = 1e-14  # a rise in a log belief that is below this share of it is noise
_NEGLIGIBLE = -30.0
_LOWEST = -1e100  # on a loop of hard constraints a log message can fall for ever, but must not reach log 0


class MessageGraph(NamedTuple):
    """A factor graph, with like factors in batches, and like variables too. Arrays of rows are [rows, LANES].

    A batch has consecutive rows of messages or beliefs, one for each state. A place is a flat index into
    such an array; it is that of state 0, and each further state is one row on.
    """

    factor_batches: Ints
    layouts: Ints
    params: Floats  # rows
    slots: Offsets  # a row for each axis of each factor batch: the place of that variable's belief
    slot_rho: Floats
    variable_batches: Ints
    edges: Offsets  # a row for each edge of each variable batch: the place of its message, or of a constant 1
    edge_rho: Floats


class State(NamedTuple):
    prior: Floats  # rows: evidence times the one-variable factors
    beliefs: Floats  # rows
    messages: Floats  # rows
    floor: float  # with probabilities, anything above zero must stay above this, or products might underflow


@kernel
def update_factors(
    net: MessageGraph, state: State, batch: int, first: int, stop: int, damping: float, mode: int, scratch: LaneRows
) -> tuple[Lanes, Lanes]:
    """Recompute the messages of a batch's lanes first..stop-1. Return each lane's residual and log normaliser.

    The residual is the largest ratio of the factor's belief in a state to the variable's own. It is relative,
    because a state that is negligible now may be on its way up. It is infinite if the work needs logs.
    The normaliser, the sum of the factor times all its incoming messages, is found only to MEASURE.
    """
    info, layouts, slots, beliefs = net.factor_batches, net.layouts, net.slots, rows_of(state.beliefs)
    at = info[batch, LAYOUT]
    rows = ARITY * STATES if ARITY * STATES else info[batch, ROWS]
    slot = info[batch, SLOTS]
    kind = info[batch, KIND]
    messages = rows_of(state.messages)[info[batch, MESSAGES] :]
    incoming, outgoing, reciprocal = scratch, scratch[rows:], scratch[2 * rows :]
    chosen = (lane_numbers() >= first) & (lane_numbers() < stop)

    row = 0
    for axis in range(arity_of(layouts, at)):
        for s in range(states_of(layouts, at, axis)):
            belief = gather(beliefs[s:], slots, slot + axis)
            undo = inverse(messages[row], belief)
            incoming[row], reciprocal[row] = (times(belief, undo), undo + _ROUNDING * belief if IN_LOGS else undo)
            row += 1
    params = rows_of(net.params)[info[batch, PARAMS] :]
    apply_rule(kind, layouts, at, params, info[batch, PARAM_ROWS], incoming, outgoing, scratch[3 * rows :])

    row, rise, log_total = 0, splat(one()), splat(0.0)
    for axis in range(arity_of(layouts, at)):
        k = states_of(layouts, at, axis)
        heard, sent, old = incoming[row:], outgoing[row:], messages[row:]
        total, peak, ratio = _compare(k, heard, sent, reciprocal[row:], state.floor)
        rise = where(ratio > rise, ratio, rise)
        if mode == MEASURE:
            log_total = log_total + _log_share(kind, axis, k, heard, total)
        else:
            scale = over(splat(one()), peak) if POSITIVE else inverse(peak, peak)
            for s in range(k):
                message = _damped(times(sent[s], scale), old[s], damping)
                if REWEIGHTED:  # the belief holds only the power rho of the change
                    change = maximum(old[s], _LOWEST) - maximum(message, _LOWEST)
                    heard[s] = heard[s] + (1.0 - rows_of(net.slot_rho)[slot + axis]) * change
                old[s] = message if stop - first == LANES else where(chosen, message, old[s])
            if mode == SEND_AND_BELIEVE:
                lowest = _believe(k, heard, old, beliefs, slots, slot + axis, first, stop)
                rise = rise if IN_LOGS else where(lowest < state.floor, np.inf, rise)
        row += k
    return rise if stop - first == LANES else where(chosen, rise, one()), where(
        chosen, log_total, 0.0
    ) if mode == MEASURE else log_total


@kernel
def send_odds(net: MessageGraph, state: State, batch: int, damping: float, mode: int) -> tuple[Lanes, Lanes]:
    """Do what `update_factors` does for a whole batch, where only the messages for state 1 ever change."""
    info, beliefs = net.factor_batches, rows_of(state.beliefs)
    table, messages = (rows_of(net.params)[info[batch, PARAMS] :], rows_of(state.messages)[info[batch, MESSAGES] :])
    a0, a1 = (gather(beliefs, net.slots, info[batch, SLOTS]), gather(beliefs[1:], net.slots, info[batch, SLOTS]))
    b0, b1 = (
        gather(beliefs, net.slots, info[batch, SLOTS] + 1),
        gather(beliefs[1:], net.slots, info[batch, SLOTS] + 1),
    )
    # The message from a is (a0, a1 / odds). Scaling it by the odds spares a division.
    from_a0, from_b0 = times(a0, messages[1]), times(b0, messages[3])
    to_a0, to_a1 = _dot(table[0], from_b0, table[1], b1), _dot(table[2], from_b0, table[3], b1)
    to_b0, to_b1 = _dot(table[0], from_a0, table[2], a1), _dot(table[1], from_a0, table[3], a1)
    if mode == MEASURE:
        total = over(_dot(from_a0, to_a0, a1, to_a1), times(messages[1], messages[3]))
        return splat(one()), total if IN_LOGS else log(total)
    rise_a = _revise(messages[1:], to_a0, to_a1, a0, a1, damping)
    return maximum(rise_a, _revise(messages[3:], to_b0, to_b1, b0, b1, damping)), splat(0.0)


@kernel
def _dot(a: Lanes, x: Lanes, b: Lanes, y: Lanes) -> Lanes:
    return plus(times(a, x), times(b, y))


@kernel
def _revise(odds: LaneRows, new0: Lanes, new1: Lanes, belief0: Lanes, belief1: Lanes, damping: float) -> Lanes:
    """Move odds[0] towards new1 / new0, and return the residual."""
    change = over(new1, times(new0, odds[0]))
    highest = maximum(where(belief0 > zero(), one(), zero()), where(belief1 > zero(), change, zero()))
    odds[0] = times(odds[0], _damped(change, splat(one()), damping))
    total = plus(belief0, times(belief1, change))
    if MAXIMIZE:
        return maximum(highest - total, maximum(_fall(belief0, 0.0 - total), _fall(belief1, change - total)))
    return over(highest, total)


@kernel
def _fall(log_belief: Lanes, change: Lanes) -> Lanes:
    """Return how far a max-marginal falls, up to one nat.

    Probabilities sum to 1, so one cannot fall unless another rises, but max-marginals can. A state that is
    already negligible does not count, because on a loop it may sink for ever.
    """
    return where(log_belief > _NEGLIGIBLE, minimum(0.0 - change, 1.0), 0.0)


@kernel
def _compare(k: int, heard: LaneRows, sent: LaneRows, reciprocal: LaneRows, floor: float) -> tuple[Lanes, Lanes, Lanes]:
    """For one axis, return the factor's normaliser, the new message's peak, and the residual."""
    total, peak, least, ratio = times(heard[0], sent[0]), sent[0], sent[0], times(sent[0], reciprocal[0])
    for s in range(1, k):
        total, ratio = plus(total, times(heard[s], sent[s])), maximum(ratio, times(sent[s], reciprocal[s]))
        peak, least = maximum(peak, sent[s]), minimum(least, sent[s])
    ratio = over(ratio, total)
    if MAXIMIZE:
        for s in range(k):
            ratio = maximum(ratio, _fall(heard[s] - reciprocal[s], sent[s] + reciprocal[s] - total))
    if not POSITIVE and any_lane(least == -np.inf if IN_LOGS else floor * peak >= least):
        ratio = where(total > zero(), ratio, one())
        for s in range(k):  # a new zero counts as one nat, so that zeros finish spreading before it stops
            ratio = where(
                (sent[s] == zero()) & (reciprocal[s] > zero()), maximum(ratio, 1.0 if IN_LOGS else np.e), ratio
            )
            if not IN_LOGS:
                ratio = where((sent[s] > 0.0) & (sent[s] < floor * peak), np.inf, ratio)
    return total, peak, ratio


@kernel
def _log_share(kind: int, axis: int, k: int, heard: LaneRows, total: Lanes) -> Lanes:
    """Return this axis's part of the factor's log normaliser. A trellis divides each input by its sum."""
    if IN_LOGS:
        return total if axis == 0 else splat(0.0)
    scale = splat(0.0)
    for s in range(k):
        scale = scale + heard[s]
    return log(total if axis == 0 else scale) if axis == 0 or (STRUCTURED and kind == TRELLIS) else splat(0.0)


@kernel
def _damped(new: Lanes, old: Lanes, damping: float) -> Lanes:
    """Return new^(1 - damping) * old^damping. Averaging logs keeps zeros exact and crosses any range quickly."""
    if IN_LOGS and POSITIVE:
        return new + damping * (old - new)
    if IN_LOGS:
        mean = maximum(new * (1 - damping) + maximum(old, _LOWEST) * damping, _LOWEST)
        return where(minimum(new, old) > -np.inf, mean, -np.inf)
    if damping == 0:
        return new
    if damping == 0.5:
        return sqrt(new * old)
    return where(new > 0.0, new * exp(damping * log(old / new)), 0.0)


@kernel
def _believe(
    k: int, heard: LaneRows, messages: LaneRows, beliefs: LaneRows, slots: Offsets, slot: int, first: int, stop: int
) -> Lanes:
    """Put new messages into one axis's beliefs at once. Return the lowest belief above zero."""
    total, lowest = splat(zero()), splat(1.0)
    for s in range(k):
        heard[s] = times(heard[s], messages[s])
        total = plus(total, heard[s])
    scale = inverse(total, total)
    for s in range(k):
        belief = heard[s] = times(heard[s], scale)
        lowest = minimum(lowest, where(belief > zero(), belief, 1.0))
        for i in range(first, stop):
            beliefs[s + slots[slot, i] // LANES, slots[slot, i] % LANES] = heard[s, i]
    return lowest


@kernel
def update_variables(
    net: MessageGraph, state: State, batch: int, measure: bool, scratch: LaneRows
) -> tuple[Lanes, bool]:
    """belief = prior * the product of the messages, normalised. Return the log normalisers, and if logs are needed.

    A normaliser of -inf proves that Z = 0. The others are found only to `measure`.
    """
    info, edges, messages, floor = net.variable_batches, net.edges, rows_of(state.messages), state.floor
    k, first_edge, first_row = (STATES if STATES else info[batch, CARD], info[batch, EDGES], info[batch, BELIEFS])
    prior, beliefs = rows_of(state.prior)[first_row:], rows_of(state.beliefs)[first_row:]
    total, shift, rescaled = splat(zero()), splat(0.0), False
    for s in range(k):
        product, logs = prior[s], splat(0.0)
        for edge in range(first_edge, first_edge + (0 if ODDS and s == 0 else info[batch, DEGREE])):
            message = gather(messages[s:], edges, edge)
            product = times(product, rows_of(net.edge_rho)[edge] * message if REWEIGHTED else message)
            if not IN_LOGS and _out_of_range(product, floor):  # as happens at a hub
                product, logs, rescaled = where(product > 0.0, 1.0, 0.0), logs + log(product), True
        beliefs[s], scratch[s], total = product, logs, plus(total, product)
    if not IN_LOGS and rescaled:
        total, shift = _rescale(k, beliefs, scratch, floor)
        if any_lane(total < 0.0):
            return total, True
    scale = inverse(total, total)
    for s in range(k):
        beliefs[s] = times(beliefs[s], scale)
    if IN_LOGS:
        return total, False
    return shift + log(total) if measure else where(total > 0.0, 0.0, -np.inf), False


@kernel
def _out_of_range(product: Lanes, floor: float) -> bool:
    if ODDS and any_lane(product * floor > 1.0):
        return True
    return any_lane(product < floor) and any_lane((product < floor) & (product > 0.0))


@kernel
def _rescale(k: int, beliefs: LaneRows, logs: LaneRows, floor: float) -> tuple[Lanes, Lanes]:
    """Turn beliefs * exp(logs) into plain numbers. Return their sum, negative if that needs logs, and its log scale."""
    peak, total = splat(_LOWEST), splat(0.0)
    for s in range(k):
        logs[s] = logs[s] + log(beliefs[s])
        peak = maximum(peak, logs[s])
    for s in range(k):
        beliefs[s] = exp(logs[s] - peak)
        total = where((beliefs[s] < floor) & (logs[s] > -np.inf), -np.inf, total + beliefs[s])
    return total, peak


@kernel
def largest(values: Lanes) -> float:
    result = lane(values, 0)
    for i in range(1, LANES):
        result = max(result, lane(values, i))
    return result


@kernel
def summed(values: Lanes) -> float:
    result = 0.0
    for i in range(LANES):
        result += lane(values, i)
    return result
