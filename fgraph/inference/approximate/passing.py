"""One run of loopy belief propagation, for sums or for maxima."""

import math
import time
import warnings
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from ...core.errors import ConvergenceWarning, OptionError
from ...core.evidence import Evidence
from ...core.packing import Packed
from ...core.potentials import log
from ...core.results import Marginals
from ...core.text import listing
from ...kernels import belief_propagation as bp
from ...kernels.arrays import Floats, Ints, spans, starts, transpose
from ...kernels.message_rules import GIVEN
from ...kernels.threads import parallel_map, thread_count
from ...structure.ordering import Hypergraph, visit
from ..progress import Progress
from .network import Factors, Wiring, divided

SCHEDULES = ("parallel", "sequential", "residual")
_SHARED = 2**18  # a sweep with this much work is worth waking other threads for
_TURN = 2**24  # the work between returns to Python, where Ctrl-C is noticed


class Options(NamedTuple):
    schedule: str
    damping: float
    max_iterations: int
    tolerance: float
    stop_at_codeword: bool = False
    deadline: float = math.inf  # by time.monotonic


def check_iteration_options(max_iterations: int, tolerance: float, damping: float = 0.0) -> None:
    if not 0 <= damping < 1:
        raise OptionError(f"damping must be at least 0 and below 1, not {damping!r}")
    if not (isinstance(max_iterations, Integral) or float(max_iterations).is_integer()) or max_iterations < 1:
        raise OptionError(f"max_iterations must be a whole number from 1 up, not {max_iterations!r}")
    if not tolerance >= 0:
        raise OptionError(f"tolerance must be 0 or more, not {tolerance!r}")


def warn_unsettled(method: str, residuals: Any, advice: str, stacklevel: int = 3) -> None:
    message = f"{method} did not converge in {len(residuals)} sweeps (residual {residuals[-1]:.3g}); {advice}"
    warnings.warn(message, ConvergenceWarning, stacklevel=stacklevel)


class Scheduler:
    """What the runs on one model share: its structure, and its wiring for each schedule."""

    def __init__(self, factors: Factors, maximize: bool) -> None:
        self.factors, self.packed, self.maximize = factors, factors.packed, maximize
        self._wirings: dict[str, Wiring] = {}
        self._neighbours: Any = None
        self._search: tuple[Ints, Ints, int] | None = None

    def search(self) -> tuple[Ints, Ints, int]:
        if self._search is None:
            self._search = visit(
                Hypergraph(self.packed.cards, *self.packed.scopes), np.arange(len(self.packed.cards))
            )
        return self._search

    def is_forest(self) -> bool:
        start, scope = self.packed.scopes
        return len(scope) - len(start) < len(self.packed.cards) and bool(self.search()[2] < 0)

    def wiring(self, schedule: str) -> Wiring:
        if schedule not in SCHEDULES:
            raise OptionError(f"schedule must be one of {listing(SCHEDULES)}, not {schedule!r}")
        if schedule not in self._wirings:
            sequence = self._sequence() if schedule == "sequential" else None
            self._wirings[schedule] = Wiring(self.factors, sequence, singly=schedule == "residual")
        return self._wirings[schedule]

    def _sequence(self) -> Ints:
        """Return the factors as added; on a forest, from the leaves up, so that two sweeps are exact."""
        start, scope = self.packed.scopes
        if not self.is_forest():
            return np.arange(len(start) - 1)
        depth = np.minimum.reduceat(np.append(self.search()[1][scope], len(scope)), start)[:-1]
        return np.argsort(-depth, kind="stable")

    def neighbours(self) -> tuple[Ints, Ints, Ints, Ints]:
        """Return the variables of each one-factor batch, and the batches of each variable."""
        if self._neighbours is None:
            (start, scope), order = self.packed.scopes, self.wiring("residual").order
            arities = np.diff(start)[order]
            scopes = starts(arities), scope[spans(start[order], arities)]
            self._neighbours = *scopes, *transpose.prepare(2 * len(scope))(*scopes, len(self.packed.cards))
        return self._neighbours


class Passing:
    """The messages and beliefs of one run. It uses probabilities while they have the range, and else logs."""

    def __init__(
        self,
        scheduler: Scheduler,
        evidence: Evidence,
        log_messages: Floats | None = None,
        threads: bool = True,
    ) -> None:
        self.scheduler, self.evidence, self.packed = scheduler, evidence, scheduler.packed
        self.residuals: list[float] = []
        self.settled, self._threads = False, threads
        self._start = log_messages  # in the order of the model's factors
        factors = scheduler.factors
        prior = (
            factors.log_prior + log(evidence.weights)
            if evidence.given or (evidence.weights != 1).any()
            else factors.log_prior
        )
        peaks = variable_peaks(self.packed, prior)
        self._log_scale = factors.log_scale + float(peaks.sum())
        if self._log_scale == -math.inf:
            raise evidence.impossible()
        self._log_prior = prior - np.repeat(peaks, self.packed.cards)
        lowest = self._log_prior.min(where=self._log_prior > -np.inf, initial=0)
        self.in_logs = scheduler.maximize or len(factors.rho) > 0 or lowest <= math.log(factors.floor)

    def run(self, options: Options, after_sweep: Any = None) -> None:
        """Sweep until the messages settle or `max_iterations` more sweeps are made. It may be called again."""
        if self.residuals:
            self._start = self.log_messages()
        self.options, self.wiring = options, self.scheduler.wiring(options.schedule)
        before = len(self.residuals)
        while (status := self._attempt(after_sweep)) == bp.NEEDS_LOGS:
            self.in_logs = True
            del self.residuals[before:]
        if status == bp.IMPOSSIBLE:
            raise self.evidence.impossible()
        self.settled = status == bp.SETTLED

    def _attempt(self, after_sweep: Any) -> int:
        options, wiring = self.options, self.wiring
        messages = np.zeros(wiring.size)
        if self._start is not None:
            messages[wiring.message_places()] = self._start
        self.net, prior = wiring.net, self._log_prior
        if not self.in_logs:
            if messages.min(where=messages > -np.inf, initial=0) < math.log(wiring.factors.floor):
                return bp.NEEDS_LOGS
            self.net, prior = self.net._replace(params=wiring.weights), np.exp(prior)
            messages = np.ones(wiring.size) if self._start is None else np.exp(messages)
        self._custom = np.flatnonzero(self.net.batches[:, bp.KIND] == GIVEN)
        if len(self._custom):
            self.net = self.net._replace(params=self.net.params.copy())
        self.state = bp.State(prior, np.empty(len(prior)), messages, wiring.factors.floor)
        status, done = self._believe(), 0
        with Progress("belief propagation", options.max_iterations) as progress:
            while (
                status == bp.RUNNING
                and done < options.max_iterations
                and (not done or time.monotonic() < options.deadline)
            ):
                # Short turns at first let a quick job finish before it is worth compiling for.
                count = int(max(min(options.max_iterations - done, _TURN // (wiring.work + 1), done + 4), 1))
                status, residuals = self._sweeps(1 if after_sweep or len(self._custom) else count, done)
                self.residuals += residuals
                done += len(residuals)
                progress.advance(len(residuals))
                if after_sweep and status in (bp.RUNNING, bp.SETTLED):
                    after_sweep(self)
        return status

    def constants(self) -> dict[str, bool]:
        flags = {
            "MAXIMIZE": self.scheduler.maximize,
            "IN_LOGS": self.in_logs,
            "STRUCTURED": self.wiring.structured,
        }
        return flags | {"REWEIGHTED": len(self.wiring.factors.rho) > 0}

    def _sweep(
        self, part: tuple[int, int, int, int], done: int, residuals: Floats, stop_early: bool = False
    ) -> tuple[int, int, float]:
        options = self.options
        tolerance, codeword = (options.tolerance, options.stop_at_codeword) if stop_early else (0, False)
        settings = bp.Settings(
            float(options.damping), float(tolerance), options.schedule == "sequential", codeword
        )
        work = (self.wiring.work if part[1] else 0) + 5 * len(self.state.prior)
        return bp.sweep.prepare(2 * work * len(residuals), **self.constants())(
            self.net, self.state, settings, part, done, residuals
        )

    def _believe(self) -> int:
        return self._sweep((0, 0, 0, len(self.packed.cards)), 0, np.empty(1))[0]

    def _sweeps(self, count: int, done: int) -> tuple[int, list[float]]:
        """Make up to `count` sweeps. Return the status and their residuals."""
        options, batches, variables = self.options, len(self.net.batches), len(self.packed.cards)
        self._ask_custom_factors()
        if options.schedule == "residual":
            kernel = bp.residual_sweep.prepare(20 * self.wiring.work, **self.constants())
            settings = bp.Settings(float(options.damping), float(options.tolerance), True, False)
            residual = kernel(self.net, self.state, settings, self.scheduler.neighbours())
            status = bp.NEEDS_LOGS if residual < 0 else self._believe()
        elif (
            options.schedule == "parallel"
            and self._threads
            and self.wiring.work > _SHARED
            and thread_count() > 1
        ):
            status, residual = self._shared_sweep()
        else:
            residuals = np.empty(count)
            status, count, _ = self._sweep((0, batches, 0, variables), done, residuals, stop_early=True)
            return status, residuals[:count].tolist()
        if status == bp.RUNNING and (
            residual < options.tolerance or (options.stop_at_codeword and self.is_codeword())
        ):
            status = bp.SETTLED
        return status, [float(residual)]

    def _shared_sweep(self) -> tuple[int, float]:
        """Update all factors and then all beliefs, each on all cores. No number depends on who computes it."""
        parts = max(thread_count(), int(self.wiring.work // _TURN))
        residuals = np.zeros((parts, 1))
        batch, variable = self.wiring.cuts(parts)
        parallel_map(lambda i: self._sweep((batch[i], batch[i + 1], 0, 0), 0, residuals[i]), range(parts))
        found = parallel_map(
            lambda i: self._sweep((0, 0, variable[i], variable[i + 1]), 0, np.empty(1)), range(parts)
        )
        return max(status for status, _, _ in found), float(residuals.max())

    def is_codeword(self) -> bool:
        return bool(bp.is_codeword.prepare(len(self.net.slot_state))(self.net, self.state.beliefs))

    def _ask_custom_factors(self) -> None:
        self.wiring.ask_custom_factors(self.net, self.state, self._custom, self.scheduler.maximize)

    def bethe_log_z(self) -> float:
        """Return the Bethe estimate of log Z, as the sum of the log normalisers of the factors and the variables."""
        self._ask_custom_factors()
        log_z = self._sweep((0, len(self.net.batches), 0, len(self.packed.cards)), -1, np.empty(1))[2]
        if log_z == -math.inf:
            raise self.evidence.impossible()
        return float(log_z + self._log_scale)

    def probabilities(self) -> Floats:
        """Return the beliefs, flat. Those of max-product are scaled to sum to 1 as well."""
        return (
            self.packed.normalized(np.exp(self.state.beliefs)) if self.in_logs else self.state.beliefs.copy()
        )

    def beliefs(self, method: str) -> Marginals:
        """Return the beliefs as they are now."""
        log_z = None if self.scheduler.maximize else self.bethe_log_z()
        return Marginals(self.packed, self.evidence, self.probabilities(), log_z, method=method, exact=False)

    def log_messages(self, items: Any = None) -> Floats:
        """Return the factor-to-variable messages for these items of the packed scopes, by default all."""
        messages = self.state.messages[self.wiring.message_places(items)]
        return messages if self.in_logs else log(messages)

    def log_beliefs(self, states: Any = slice(None)) -> Floats:
        return self.state.beliefs[states] if self.in_logs else log(self.state.beliefs[states])

    def log_cavities(self, items: Ints) -> Floats:
        """Return the variable-to-factor messages for these items of the packed scopes."""
        variables = self.packed.scopes[1][items]
        beliefs = self.log_beliefs(spans(self.packed.state_start[variables], self.packed.cards[variables]))
        return divided(beliefs, self.log_messages(items))


def variable_peaks(packed: Packed, values: Floats) -> Floats:
    """Return the largest of each variable's values in a flat array."""
    return np.maximum.reduceat(values, packed.state_start[:-1]) if len(values) else values
