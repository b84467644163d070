"""Belief propagation for one row of evidence after another, without returning to Python in between."""

import numpy as np

from ...runtime.arrays import Floats, Ints
from ...runtime.jit import kernel
from ...runtime.lanes import exp, rows_of, splat
from .message_updates import MEASURE, MessageGraph, State
from .schedules import IMPOSSIBLE, NEEDS_LOGS, RUNNING, SETTLED, Settings, factor_stage, variable_stage, verdict
from .wiring import seat_prior, unseat


@kernel
def sweep_rows(
    net: MessageGraph,
    state: State,
    schedule: tuple[Ints, Ints, int],
    settings: Settings,
    seats: tuple[Ints, Ints, Floats],
    rows: Floats,
    summary: Floats,
    scratch: Floats,
) -> None:
    """Replace each of `rows`, a log prior for every state, by its beliefs. It works with probabilities only.

    `schedule` is (the tasks of a sweep, the whole batches, the most sweeps). `seats` is (state_start, the places of
    the beliefs, the log prior of the empty lanes). summary[row] gets the status, Bethe log Z and last residual.
    """
    (tasks, whole, most), (state_start, places, blank) = schedule, seats
    prior, messages, variables = rows_of(state.prior), rows_of(state.messages), len(net.variable_batches)
    report, measuring = np.zeros((1, 2, 1, 3)), Settings(MEASURE, 0.0, 0.0, False, 0)
    for row in range(len(rows)):
        log_z, lowest = seat_prior(state_start, places, rows[row], blank.reshape(-1))
        for i in range(len(blank)):
            prior[i] = exp(rows_of(blank)[i])
        for i in range(len(state.messages)):
            messages[i] = splat(1.0)
        status = IMPOSSIBLE if log_z == -np.inf else NEEDS_LOGS if lowest <= np.log(state.floor) else RUNNING
        for sweep in range(-1, most + 1):  # the first only finds the beliefs, and the last only measures
            if status > SETTLED:
                break
            last = status == SETTLED or sweep == most
            now, count = whole if last else tasks, len(whole) if last else len(tasks) * (sweep >= 0)
            factors = factor_stage(net, state, now, 0, count, measuring if last else settings, sweep, scratch)
            beliefs = variable_stage(net, state, 0, variables, last, scratch)
            if last:
                log_z += factors[1] + beliefs[1]
                break
            for j in range(3):
                report[0, 0, 0, j], report[0, 1, 0, j] = factors[j], beliefs[j]
            status = verdict(net, state, settings, report, 0) if sweep >= 0 else int(beliefs[2])
        summary[row, 0], summary[row, 1], summary[row, 2] = status, log_z, report[0, 0, 0, 0]
        unseat(state_start, places, state.beliefs.reshape(-1), rows[row])
