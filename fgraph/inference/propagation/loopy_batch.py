"""Loopy belief propagation for many rows of evidence."""

from typing import Any, NamedTuple

import numpy as np

from ...core.model import ModelLike
from ...core.packing import Packed
from ...core.potentials import log
from ...core.rows import BatchMarginals, EvidenceRows, check_impossible_option, read_rows
from ...core.training import warn_unsettled
from ...errors import ImpossibleEvidenceError
from ...runtime.arrays import Flags, Floats, Ints
from ...runtime.jobs import Job
from ...runtime.progress import Progress
from ..observing import observe
from .loopy import STAGE_SWEEPS, choose_stages, run_stages
from .message_updates import State
from .passing import ROUNDING, Options, Passing, Scheduler, scheduler_for
from .row_sweeps import sweep_rows
from .schedules import RUNNING, SETTLED

_TURN = 2**27  # the most work between returns to Python, where Ctrl-C is noticed
_WORTH_A_KERNEL = 64  # rows


def loopy_bp_many(
    model: ModelLike,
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
    found, chunks = _Answers.blank(packed, batch.count), batch.chunks()
    with Progress("rows", batch.count) as progress:
        for chunk, some in zip(chunks, Job(batch.solve, at_once=32).map(chunks)):
            for whole, part in zip(found, some):
                whole[chunk.start : chunk.stop] = part
            progress.advance(len(chunk))
    if unsettled := np.count_nonzero(~found.converged):
        residuals = np.broadcast_to(found.residuals[~found.converged].max(), stages[0].max_iterations)
        warn_unsettled(f"in {unsettled} of {batch.count} rows, loopy BP", residuals, "see `converged`")
    answers = found.beliefs.T, found.log_z, "loopy BP", False, found.converged
    return BatchMarginals(packed, checked, *answers)._check(impossible)


class _Answers(NamedTuple):
    beliefs: Floats  # [rows, all states]
    log_z: Floats
    residuals: Floats
    converged: Flags

    @classmethod
    def blank(cls, packed: Packed, rows: int) -> "_Answers":
        """Return the answers for rows that are impossible."""
        beliefs = np.zeros((rows, packed.state_start[-1]))
        return cls(beliefs, np.full(rows, -np.inf), np.zeros(rows), np.ones(rows, bool))


class _Batch:
    """Most rows go through one kernel call together. Any that need logs or more damping then get a run each."""

    def __init__(self, scheduler: Scheduler, stages: list[Options], rows: EvidenceRows) -> None:
        self.scheduler, self.stages, self.rows, self.count = scheduler, stages, rows, len(rows.labels)
        self.packed, self.wiring = scheduler.packed, scheduler.wiring(stages[0].schedule)
        self.sweeps = min(stages[0].max_iterations, STAGE_SWEEPS)
        plain = scheduler.factors.floor < 1 and stages[0].schedule != "residual"
        self.rows_in_turn = _TURN // (self.sweeps * (self.wiring.work + 2000)) if plain else 0

    def chunks(self) -> list[range]:
        size = max(min(self.rows_in_turn, self.count // 4, 256), 1) if self.count >= _WORTH_A_KERNEL else 1
        return [range(first, min(first + size, self.count)) for first in range(0, self.count, size)]

    def solve(self, chunk: range) -> _Answers:
        found = _Answers.blank(self.packed, len(chunk))
        for i in self._together(np.array(chunk), found) if len(chunk) > 1 else range(1):
            self._alone(chunk[i], found, i)
        return found

    def _together(self, chunk: Ints, found: _Answers) -> Ints:
        """Return the places in the chunk of the rows that are still open."""
        wiring, factors, first = self.wiring, self.scheduler.factors, self.stages[0]
        rows = np.ascontiguousarray(log(self.rows.weights(self.packed, chunk)).T + factors.log_prior)
        prior, beliefs, messages, scratch = wiring.blank_rows()
        state = State(prior, beliefs, messages, factors.floor)
        summary: Floats = np.empty((len(chunk), 3))
        sweep_rows.prepare(10 * len(chunk) * wiring.work, **wiring.constants)(
            wiring.net._replace(params=wiring.weights),
            state,
            (wiring.tasks, wiring.whole_batches, self.sweeps),
            self.scheduler.settings(first, done=0),
            (self.packed.state_start, wiring.belief_places, prior.copy()),
            rows,
            summary,
            scratch,
        )
        status, log_z, residuals = summary.T
        done = (status == SETTLED) | ((status == RUNNING) & (self.sweeps == first.max_iterations))
        found.beliefs[done], found.log_z[done] = rows[done], log_z[done] + factors.log_scale
        found.residuals[:] = residuals
        found.converged[done] = ((status == SETTLED) | (residuals < ROUNDING))[done]
        return np.flatnonzero(~done)

    def _alone(self, row: int, found: _Answers, i: int) -> None:
        try:
            passing = Passing(self.scheduler, self.rows.evidence(self.packed, row), threads=False)
            converged = run_stages(passing, self.stages)
            found.beliefs[i], found.log_z[i] = passing.probabilities(), passing.bethe_log_z()
        except ImpossibleEvidenceError:
            return
        found.converged[i], found.residuals[i] = converged, passing.residuals[-1]
