"""One run of loopy belief propagation, for sums or for maxima."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ...core.evidence import Evidence
from ...core.packing import Packed
from ...core.potentials import log
from ...core.results import Marginals
from ...core.text import listing
from ...errors import OptionError
from ...runtime.arrays import Floats, Ints, transpose
from ...runtime.jit import is_compiled
from ...runtime.lanes import LANES
from ...runtime.progress import Progress
from ...runtime.threads import parallel_map, thread_count
from ...runtime.timing import clock
from ...structure.ordering import Hypergraph, visit
from . import schedules
from .message_updates import MEASURE, SEND, SEND_AND_BELIEVE, State
from .network import Wiring, divided, empty_rows
from .rules import Factors, lowest_finite, sort_factors
from .schedules import IMPOSSIBLE, NEEDS_LOGS, RUNNING, SETTLED, Settings
from .wiring import layers, seat_prior

SCHEDULES = ("parallel", "sequential", "residual")
ROUNDING = 1e-12
_SHARED = 2**16  # a sweep with this much work is worth sharing between threads
_TURN = 2**27  # the work between returns to Python, where Ctrl-C is noticed
_WORTH_KEEPING = 2**21
_PARTS = 8  # fixed, so that not even rounding depends on the number of threads


class Options(NamedTuple):
    schedule: str
    damping: float
    max_iterations: int
    tolerance: float
    stop_at_codeword: bool = False
    deadline: float = math.inf  # by `clock`


class Scheduler:
    """What the runs on one model share: its structure, and its wiring for each schedule."""

    def __init__(self, factors: Factors, maximize: bool) -> None:
        self.factors, self.packed, self.maximize = factors, factors.packed, maximize
        self.is_code = any(rule.parity >= 0 for _, rule in factors.groups)
        self._wirings: dict[bool, Wiring] = {}
        self._search: tuple[Ints, Ints, int] | None = None

    def search(self) -> tuple[Ints, Ints, int]:
        if self._search is None:
            self._search = visit(Hypergraph(self.packed.cards, *self.packed.scopes), np.arange(len(self.packed.cards)))
        return self._search

    def is_forest(self) -> bool:
        start, scope = self.packed.scopes
        return len(scope) - len(start) < len(self.packed.cards) and bool(self.search()[2] < 0)

    def wiring(self, schedule: str) -> Wiring:
        if schedule not in SCHEDULES:
            raise OptionError(f"schedule must be one of {listing(SCHEDULES)}, not {schedule!r}")
        sequential = schedule == "sequential"
        if sequential not in self._wirings:
            self._wirings[sequential] = Wiring(self.factors, self._sequence() if sequential else None)
        return self._wirings[sequential]

    def settings(self, options: Options, done: int) -> Settings:
        """Return the options as the kernels take them, after `done` sweeps."""
        mode = SEND if options.schedule == "parallel" else SEND_AND_BELIEVE
        done = -1 if self.is_code and not self.is_forest() else done  # turning round slows a decoder
        return Settings(mode, float(options.damping), float(options.tolerance), options.stop_at_codeword, done)

    def _sequence(self) -> Ints:
        """Return the factors as added; in a code, by layers; on a forest, leaves first, so two sweeps are exact."""
        start, scope = self.packed.scopes
        if not self.is_forest():
            factors = np.arange(len(start) - 1)
            if not self.is_code:
                return factors
            return np.argsort(
                layers.prepare(5 * len(scope))(len(self.packed.cards), start, scope, factors), kind="stable"
            )
        depth = np.minimum.reduceat(np.append(self.search()[1][scope], len(scope)), start)[:-1]
        return np.argsort(-depth, kind="stable")

    @cached_property
    def neighbours(self) -> tuple[Ints, Ints, Ints, Ints]:
        """The variables of each factor, and the factors of each variable, as ragged arrays."""
        start, scope = self.packed.scopes
        return start, scope, *transpose.prepare(2 * len(scope))(start, scope, len(self.packed.cards))


def scheduler_for(packed: Packed, maximize: bool) -> Scheduler:
    """Return a scheduler. That of a model that is not huge is kept, for the next call with other evidence."""
    scheduler = packed.cache.get((Scheduler, maximize)) or Scheduler(sort_factors(packed, maximize), maximize)
    if len(scheduler.factors.params) + len(packed.scopes[1]) * packed.cards.max(initial=0) < _WORTH_KEEPING:
        packed.cache[Scheduler, maximize] = scheduler
    return scheduler


class Passing:
    """The messages and beliefs of one run. It uses probabilities while they have the range, and else logs."""

    def __init__(
        self, scheduler: Scheduler, evidence: Evidence, log_messages: Floats | None = None, threads: bool = True
    ) -> None:
        self.scheduler, self.evidence, self.packed = scheduler, evidence, scheduler.packed
        self.residuals: list[float] = []
        self.settled, self._threads = False, threads
        self.in_logs = scheduler.maximize or len(scheduler.factors.rho) > 0
        self._start = log_messages  # in the order of the model's factors

    def run(self, options: Options, after_sweep: Any = None) -> None:
        """Sweep until the messages settle or `max_iterations` more sweeps are made. It may be called again."""
        if self.residuals:
            self._start = self.log_messages()
        self.options, self.wiring = options, self.scheduler.wiring(options.schedule)
        self._odds = options.schedule == "parallel" and self._start is None and self.wiring.suits_odds()
        before = len(self.residuals)
        while (status := self._set_up() or self._iterate(after_sweep)) == NEEDS_LOGS:
            self.in_logs = True
            del self.residuals[before:]
        if status == IMPOSSIBLE:
            raise self.evidence.impossible()
        self.settled = bool(status == SETTLED)

    @property
    def converged(self) -> bool:
        """Whether it stopped by itself or, as tolerance=0 never lets it, reached a fixed point up to rounding."""
        return self.settled or self.residuals[-1] < ROUNDING

    def _set_up(self) -> int:
        """Make the prior, the first messages and the beliefs that follow from them. Return the status."""
        wiring, factors, weights = self.wiring, self.wiring.factors, self.evidence.weights
        prior, beliefs, messages, self._scratch = wiring.blank_rows()
        logs = factors.log_prior + log(weights) if (weights != 1).any() else factors.log_prior
        seat = seat_prior.prepare(2 * len(logs))
        peaks, lowest = seat(self.packed.state_start, wiring.belief_places, logs, prior.reshape(-1))
        self._log_scale = factors.log_scale + peaks
        if self._log_scale == -math.inf:
            return IMPOSSIBLE
        self.net, messages[:] = wiring.net, 0.0 if self.in_logs else 1.0
        if not self.in_logs:
            lowest = lowest if self._start is None else min(lowest, lowest_finite(self._start))
            if lowest <= math.log(factors.floor):
                return NEEDS_LOGS
            self.net, prior = self.net._replace(params=wiring.weights), np.exp(prior, out=prior)
        if self._start is not None:
            messages.reshape(-1)[wiring.places()[0]] = self._start if self.in_logs else np.exp(self._start)
        self.custom = wiring.custom
        if len(self.custom):
            self.net = self.net._replace(params=self.net.params.copy())
        self.state = State(prior, beliefs, messages, factors.floor)
        return self._sweeps(wiring.tasks[:0], Settings(SEND, 0.0, 0.0, False, 0))[0]

    def _iterate(self, after_sweep: Any) -> int:
        options, status, done = self.options, RUNNING, 0
        longest_turn = 1 if after_sweep or len(self.custom) else max(_TURN // (self.wiring.work + 2000), 1)
        with Progress("belief propagation", options.max_iterations) as progress:
            while status == RUNNING and done < options.max_iterations:
                # Short turns at first let a quick job finish before it is worth compiling for.
                count = min(options.max_iterations - done, longest_turn, 2 * done + 16)
                status, residuals = self._turn(self.scheduler.settings(options, done), count)
                self.residuals += residuals
                done += len(residuals)
                progress.advance(len(residuals))
                if after_sweep and status in (RUNNING, SETTLED):
                    after_sweep(self)
                if clock() > options.deadline:
                    break
        return status

    def _turn(self, settings: Settings, count: int) -> tuple[int, list[float]]:
        """Make up to `count` sweeps. Return the status and their residuals."""
        self.wiring.ask_custom_factors(self.net, self.state, self.custom, self.scheduler.maximize)
        if self.options.schedule == "residual":
            return self._residual_sweep(settings)
        status, report = self._sweeps(self.wiring.tasks, settings, count)
        return status, report[:, 0, :, schedules.RESIDUAL].max(axis=1).tolist()

    def prepare(self, kernel: Any, sweeps: float) -> Any:
        """Return the version of a kernel for this run's semiring and rules."""
        work = self.wiring.work + 4 * LANES * self.wiring.belief_rows
        work += 1000 * max(len(self.wiring.tasks) - 20, 0)  # in Python, a task for one lane takes as long as for all
        return kernel.prepare(
            sweeps * work / 2,
            MAXIMIZE=self.scheduler.maximize,
            IN_LOGS=self.in_logs,
            **self.wiring.constants,
            ODDS=self._odds and kernel is schedules.sweeps,
        )

    def _sweeps(self, tasks: Ints, settings: Settings, count: int = 1) -> tuple[int, Floats]:
        """Make up to `count` sweeps over the tasks. Return the status, and the kernel's report on each."""
        kernel, wiring = self.prepare(schedules.sweeps, count), self.wiring
        parts = (
            _PARTS * (1 + wiring.work // 2**24) if wiring.work > _SHARED and settings.mode != SEND_AND_BELIEVE else 1
        )
        counters, report = np.zeros(schedules.CLAIMS + parts, np.int64), np.empty((count, 2, parts, 3))
        threads = min(parts, thread_count()) if parts > 1 and self._threads and is_compiled(kernel) else 1
        scratch = [self._scratch, *(empty_rows(wiring.scratch_rows) for _ in range(1, threads))]
        arguments = self.net, self.state, tasks, wiring.cuts(parts, len(tasks)), settings, counters, report
        parallel_map(lambda i: kernel(*arguments, i * parts // threads, scratch[i]), range(threads))
        return counters[schedules.STATUS], report[: counters[schedules.STAGE] // 2]

    def _residual_sweep(self, settings: Settings) -> tuple[int, list[float]]:
        wiring, kernel = self.wiring, self.prepare(schedules.residual_sweep, 10 * LANES)
        residual = float(kernel(self.net, self.state, wiring.seats, self.scheduler.neighbours, settings, self._scratch))
        # A sweep with no tasks refreshes the beliefs, and looks for a codeword.
        status = (
            NEEDS_LOGS if residual == math.inf else self._sweeps(wiring.tasks[:0], settings._replace(tolerance=0.0))[0]
        )
        return SETTLED if status == RUNNING and residual < settings.tolerance else status, [residual]

    def bethe_log_z(self) -> float:
        """Return the Bethe estimate of log Z, as the sum of the log normalisers of the factors and the variables."""
        self.wiring.ask_custom_factors(self.net, self.state, self.custom, self.scheduler.maximize)
        _, report = self._sweeps(self.wiring.whole_batches, Settings(MEASURE, 0.0, 0.0, False, 0))
        log_z = float(report[..., schedules.LOG_Z].sum() + self._log_scale)
        if log_z == -math.inf:
            raise self.evidence.impossible()
        return log_z

    def probabilities(self) -> Floats:
        """Return the beliefs, flat. Those of max-product are scaled to sum to 1 as well."""
        beliefs = self.wiring.flat_beliefs(self.state.beliefs)
        return self.packed.normalized(np.exp(beliefs)) if self.in_logs else beliefs

    def beliefs(self, method: str) -> Marginals:
        """Return the beliefs as they are now."""
        log_z = None if self.scheduler.maximize else self.bethe_log_z()
        return Marginals(self.packed, self.evidence, self.probabilities(), log_z, method=method, exact=False)

    def _logs(self, rows: Floats, places: Ints) -> Floats:
        return rows.reshape(-1)[places] if self.in_logs else log(rows.reshape(-1)[places])

    def log_messages(self) -> Floats:
        """Return all the factor-to-variable messages, in the order of the packed scopes."""
        logs = self._logs(self.state.messages, self.wiring.places()[0])
        return logs - np.repeat(np.maximum(logs[1::2], 0), 2) if self._odds else logs  # with a peak of 1, like the rest

    def log_cavities(self, items: Ints | None = None) -> Floats:
        """Return the variable-to-factor messages for these items of the packed scopes, by default all."""
        messages, beliefs = self.wiring.places(items)
        return divided(self._logs(self.state.beliefs, beliefs), self._logs(self.state.messages, messages))
