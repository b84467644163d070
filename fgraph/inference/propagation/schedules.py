"""The orders in which loopy belief propagation makes its updates."""

import heapq
from typing import NamedTuple

import numpy as np

from ...runtime.arrays import Floats, Ints
from ...runtime.jit import kernel
from ...runtime.lanes import (
    LANES,
    any_lane,
    borrowed,
    fetch_add,
    fetch_max,
    gather,
    give_way,
    lane,
    lane_numbers,
    maximum,
    peek,
    rows_of,
    splat,
    where,
)
from ..semiring import IN_LOGS, one
from .message_updates import (
    LAYOUT,
    MEASURE,
    ODDS,
    SEND_AND_BELIEVE,
    SLOTS,
    MessageGraph,
    State,
    largest,
    send_odds,
    summed,
    update_factors,
    update_variables,
)

RUNNING, SETTLED, IMPOSSIBLE, NEEDS_LOGS = range(4)
STAGE, STATUS, FINISHED, CLAIMS = 0, 1, 8, 16  # counters that threads share; each part has its own claim
RESIDUAL, LOG_Z, FAULT = range(3)


class Settings(NamedTuple):
    mode: int  # SEND is the parallel schedule, and SEND_AND_BELIEVE the sequential one
    damping: float
    tolerance: float
    stop_at_codeword: bool
    done: int  # the sweeps so far; a sequential schedule goes backwards in every other one, unless this is -1


@kernel
def sweeps(
    net: MessageGraph,
    state: State,
    tasks: Ints,
    cuts: Ints,
    settings: Settings,
    counters: Ints,
    report: Floats,
    home: int,
    scratch: Floats,
) -> None:
    """Make up to len(report) sweeps. Each updates the `tasks`, (batch, first lane, stop lane), and then the beliefs.

    Any number of threads may call this together. cuts[0] splits the tasks into parts and cuts[1] the variable
    batches. A thread claims what parts it can, starting at its `home` so that its cache stays useful, and waits
    only for parts that others have begun. Each part writes to report[sweep, 0 or 1, part].
    """
    parts = cuts.shape[1] - 1
    for stage in range(2 * len(report)):
        while peek(counters, STAGE) < stage:
            give_way()
        if peek(counters, STATUS) != RUNNING:
            return
        sweep, half = stage // 2, stage % 2
        for i in range(parts):
            part = (home + i) % parts
            if fetch_max(counters, CLAIMS + part, stage + 1) > stage:
                continue
            if half == 0:
                found = factor_stage(net, state, tasks, cuts[0, part], cuts[0, part + 1], settings, sweep, scratch)
            else:
                found = variable_stage(net, state, cuts[1, part], cuts[1, part + 1], settings.mode == MEASURE, scratch)
            for j in range(3):
                report[sweep, half, part, j] = found[j]
            if fetch_add(counters, FINISHED, 1) == (stage + 1) * parts - 1:  # the last to finish opens the next stage
                fetch_add(counters, STATUS, verdict(net, state, settings, report, sweep) if half else RUNNING)
                fetch_add(counters, STAGE, 1)


@kernel
def factor_stage(
    net: MessageGraph, state: State, tasks: Ints, first: int, stop: int, settings: Settings, sweep: int, scratch: Floats
) -> tuple[float, float, float]:
    net, state, scratch = borrowed((net, state, scratch))
    backwards = settings.mode == SEND_AND_BELIEVE and settings.done >= 0 and (settings.done + sweep) % 2 == 1
    rises, log_z = splat(one()), splat(0.0)
    for i in range(first, stop):
        t = first + stop - 1 - i if backwards else i
        if ODDS:
            rise, share = send_odds(net, state, tasks[t, 0], settings.damping, settings.mode)
            share = where(lane_numbers() < tasks[t, 2], share, 0.0) if settings.mode == MEASURE else share
        else:
            rise, share = update_factors(
                net, state, tasks[t, 0], tasks[t, 1], tasks[t, 2], settings.damping, settings.mode, rows_of(scratch)
            )
        rises, log_z = maximum(rises, rise), log_z + share
    residual = largest(rises) if IN_LOGS else np.log(largest(rises))
    return residual, summed(log_z), float(NEEDS_LOGS if residual == np.inf else RUNNING)


@kernel
def variable_stage(
    net: MessageGraph, state: State, first: int, stop: int, measure: bool, scratch: Floats
) -> tuple[float, float, float]:
    net, state, scratch = borrowed((net, state, scratch))
    log_z = splat(0.0)
    for batch in range(first, stop):
        share, needs_logs = update_variables(net, state, batch, measure, rows_of(scratch))
        if needs_logs:
            return 0.0, 0.0, float(NEEDS_LOGS)
        log_z = log_z + share
    return 0.0, summed(log_z), float(IMPOSSIBLE if any_lane(log_z == -np.inf) else RUNNING)


@kernel
def verdict(net: MessageGraph, state: State, settings: Settings, report: Floats, sweep: int) -> int:
    """Return the status after a sweep."""
    residual, fault = 0.0, 0.0
    for part in range(report.shape[2]):
        residual = max(residual, report[sweep, 0, part, RESIDUAL])
        fault = max(fault, max(report[sweep, 0, part, FAULT], report[sweep, 1, part, FAULT]))
    if fault:
        return int(fault)
    settled = residual < settings.tolerance or (settings.stop_at_codeword and _is_codeword(net, state))
    return SETTLED if settled else RUNNING


@kernel
def _is_codeword(net: MessageGraph, state: State) -> bool:
    """Return whether each variable's best state, taken together, passes every parity check."""
    info, beliefs = net.factor_batches, rows_of(state.beliefs)
    for batch in range(len(info)):
        odd = net.layouts[info[batch, LAYOUT] - 1]  # the word before a layout is the parity that it wants, or -1
        sign = splat(-1.0 if odd == 1 else 1.0)  # positive where the check holds, and 0 at a tie
        for slot in range(info[batch, SLOTS], info[batch, SLOTS] + net.layouts[info[batch, LAYOUT]] * (odd >= 0)):
            false, true = gather(beliefs, net.slots, slot), gather(beliefs[1:], net.slots, slot)
            sign = where(false > true, sign, where(true > false, 0.0 - sign, 0.0))
        if any_lane(sign < 1.0):
            return False
    return True


@kernel
def _update_one(net: MessageGraph, state: State, seat: int, damping: float, mode: int, scratch: Floats) -> float:
    """Update the factor in seat batch * LANES + lane, and return its residual."""
    net, state, scratch = borrowed((net, state, scratch))
    batch, i = seat // LANES, seat % LANES
    rise = lane(update_factors(net, state, batch, i, i + 1, damping, mode, rows_of(scratch))[0], i)
    return rise if IN_LOGS else np.log(rise)


@kernel
def residual_sweep(
    net: MessageGraph,
    state: State,
    seats: Ints,
    neighbours: tuple[Ints, Ints, Ints, Ints],
    settings: Settings,
    scratch: Floats,
) -> float:
    """Make as many updates as there are factors, always of the one that would change most (Elidan et al., 2006).

    A factor's seat is -1 if it sends no messages. `neighbours` has two ragged arrays: each factor's variables, and
    each variable's factors. Return the largest residual at the start, which is infinite if the work needs logs.
    """
    scope_start, scope, on_start, on = neighbours
    pending, heap = np.zeros(len(seats)), [(0.0, -1)]
    for f in range(len(seats)):
        if seats[f] >= 0:
            pending[f] = _update_one(net, state, seats[f], 0.0, MEASURE, scratch)
            heapq.heappush(heap, (-pending[f], f))
    at_start = -heap[0][0]
    for _ in range(len(heap) - 1):
        while heap[0][1] >= 0 and -heap[0][0] != pending[heap[0][1]]:  # skip entries that are out of date
            heapq.heappop(heap)
        if heap[0][1] < 0 or -heap[0][0] < settings.tolerance:
            break
        f = heapq.heappop(heap)[1]
        if _update_one(net, state, seats[f], settings.damping, SEND_AND_BELIEVE, scratch) == np.inf:
            return np.inf
        for i in range(scope_start[f], scope_start[f + 1]):
            for j in range(on_start[scope[i]], on_start[scope[i] + 1]):
                if seats[on[j]] >= 0:
                    pending[on[j]] = _update_one(net, state, seats[on[j]], 0.0, MEASURE, scratch)
                    heapq.heappush(heap, (-pending[on[j]], on[j]))
    return at_start


@kernel
def decimate(
    net: MessageGraph,
    state: State,
    seats: Ints,
    on_start: Ints,
    on: Ints,
    variables: Ints,
    chosen: Ints,
    scratch: Floats,
) -> None:
    """Fix variables one at a time, each at its best state given those before.

    This is backtracking for graphs with loops: it keeps the choices at ties consistent. Each row of `variables`
    is (the variable, its number of states, the place of its belief), and `on` lists each variable's factors.
    """
    for i in range(len(variables)):
        v, k, row, column = (variables[i, 0], variables[i, 1], variables[i, 2] // LANES, variables[i, 2] % LANES)
        for j in range(on_start[v], on_start[v + 1]):
            if seats[on[j]] >= 0:
                _update_one(net, state, seats[on[j]], 0.0, SEND_AND_BELIEVE, scratch)
        for s in range(k):
            if state.beliefs[row + s, column] > state.beliefs[row + chosen[v], column]:
                chosen[v] = s
        for s in range(k):
            state.beliefs[row + s, column] = 0.0 if s == chosen[v] else -np.inf
