"""Loopy belief propagation for many rows of evidence."""

from typing import Any

import numpy as np

from ...core.errors import ImpossibleEvidenceError
from ...core.potentials import log
from ...core.rows import BatchMarginals, Rows, check_impossible_option, read_rows
from ...kernels.arrays import Floats, Ints
from ...kernels.message_updates import State
from ...kernels.row_sweeps import sweep_rows
from ...kernels.schedules import RUNNING, SETTLED
from ...kernels.threads import parallel_map
from ..observing import observe
from ..progress import Progress
from .loopy import STAGE_SWEEPS, choose_stages, run_stages
from .network import empty_rows
from .passing import ROUNDING, Options, Passing, Scheduler, scheduler_for, warn_unsettled

_TURN = 2**27  # the most work between returns to Python, where Ctrl-C is noticed
_WORTH_A_KERNEL = 64  # rows


def loopy_bp_many(
    model: Any,
    rows: Any,
    *,
    schedule: str | None = None,
    damping: float | None = None,
    max_iterations: int = 2000,
    tolerance: float = 1e-10,
    stop_at_codeword: bool = False,
    impossible: str = "raise",
) -> BatchMarginals:
    """Run `loopy_bp` for each row of evidence, on all cores. Rows are as for `JunctionTree.infer_many`.

    >>> batch = fg.loopy_bp_many(fg.examples.burglary(), [{"J": 1, "M": 1}, {}])
    >>> batch["B"][:, 1].round(4), batch.converged
    (array([0.2842, 0.001 ]), array([ True,  True]))
    """
    check_impossible_option(impossible)
    packed, _ = observe(model, None)
    checked = read_rows(packed, rows)
    scheduler = scheduler_for(packed, maximize=False)
    stages = choose_stages(scheduler, schedule, damping, max_iterations, tolerance, stop_at_codeword)
    batch = _Batch(scheduler, stages, checked)
    with Progress("rows", batch.count) as progress:
        parallel_map(lambda chunk: progress.advance(batch.solve(chunk)), batch.chunks())
    if unsettled := np.count_nonzero(~batch.converged):
        residuals = np.broadcast_to(batch.residuals[~batch.converged].max(), stages[0].max_iterations)
        warn_unsettled(f"in {unsettled} of {batch.count} rows, loopy BP", residuals, "see `converged`")
    answers = batch.beliefs.T, batch.log_z, "loopy BP", False, batch.converged
    return BatchMarginals(packed, checked, *answers)._check(impossible)


class _Batch:
    """Most rows go through one kernel call together. Any that need logs or more damping then get a run each."""

    def __init__(self, scheduler: Scheduler, stages: list[Options], rows: Rows) -> None:
        self.scheduler, self.stages, self.rows, self.count = scheduler, stages, rows, len(rows.labels)
        self.packed, self.wiring = scheduler.packed, scheduler.wiring(stages[0].schedule)
        self.beliefs = np.zeros((self.count, self.packed.state_start[-1]))
        self.log_z, self.residuals = np.full(self.count, -np.inf), np.zeros(self.count)
        self.converged = np.ones(self.count, bool)
        self.sweeps = min(stages[0].max_iterations, STAGE_SWEEPS)
        plain = scheduler.factors.floor < 1 and stages[0].schedule != "residual"
        self.rows_in_turn = _TURN // (self.sweeps * (self.wiring.work + 2000)) if plain else 0

    def chunks(self) -> list[Ints]:
        size = max(min(self.rows_in_turn, self.count // 4, 256), 1) if self.count >= _WORTH_A_KERNEL else 1
        return np.split(np.arange(self.count), range(size, self.count, size))

    def solve(self, chunk: Ints) -> int:
        for row in self._together(chunk) if len(chunk) > 1 else chunk:
            self._alone(row)
        return len(chunk)

    def _together(self, chunk: Ints) -> Ints:
        """Return the rows that are still open."""
        wiring, factors, first = self.wiring, self.scheduler.factors, self.stages[0]
        rows = np.ascontiguousarray(log(self.rows.weights(self.packed, chunk)).T + factors.log_prior)
        prior, beliefs, messages = map(
            empty_rows, (wiring.belief_rows, wiring.belief_rows, wiring.message_rows)
        )
        state = State(prior, beliefs, messages, factors.floor)
        summary: Floats = np.empty((len(chunk), 3))
        sweep_rows.prepare(10 * len(chunk) * wiring.work, **wiring.constants)(
            wiring.net._replace(params=wiring.weights),
            state,
            (wiring.tasks, wiring.whole_batches, self.sweeps),
            self.scheduler.settings(first, done=0),
            (self.packed.state_start, wiring.belief_places, wiring.blank_prior()),
            rows,
            summary,
            empty_rows(wiring.scratch_rows),
        )
        status, log_z, residuals = summary.T
        done = (status == SETTLED) | ((status == RUNNING) & (self.sweeps == first.max_iterations))
        self.beliefs[chunk[done]], self.log_z[chunk[done]] = rows[done], log_z[done] + factors.log_scale
        self.residuals[chunk] = residuals
        self.converged[chunk[done]] = ((status == SETTLED) | (residuals < ROUNDING))[done]
        return chunk[~done]

    def _alone(self, row: int) -> None:
        try:
            passing = Passing(self.scheduler, self.rows.evidence(self.packed, row), threads=False)
            converged = run_stages(passing, self.stages)
            self.beliefs[row], self.log_z[row] = passing.probabilities(), passing.bethe_log_z()
        except ImpossibleEvidenceError:
            return
        self.converged[row], self.residuals[row] = converged, passing.residuals[-1]
