"""The best answer that a given time allows, with guaranteed bounds on log Z."""

import contextlib
import math
from dataclasses import replace
from functools import partial

import numpy as np

from ..core.evidence import Evidence
from ..core.packing import Packed
from ..core.potentials import log
from ..core.results import ENOUGH_SAMPLES, Marginals
from ..core.rules import GIVEN, TRELLIS
from ..core.variables import Names
from ..errors import ImpossibleEvidenceError, ModelError, TooLargeError
from ..runtime.arrays import Ints, spans
from ..runtime.jobs import run_on
from ..runtime.options import check_time_limit
from ..runtime.threads import parallel_map
from ..runtime.timing import clock
from ..structure.ordering import Order, find_order
from .bounds.mean_field import fit_mean_field
from .bounds.mini_buckets import MiniBuckets
from .bounds.regions import JoinGraph
from .bounds.reweighted import fit_reweighted
from .bounds.weighted_buckets import WeightedMiniBuckets
from .exact.marginals import asked_for, exact_marginals
from .exact.planning import MAX_WORK, Goal, PlanOptions, make_plan
from .exact.problem import simplify
from .exact.propagation import OutOfTime
from .exact.slices import sum_slices
from .exact.variable_elimination import log_partition
from .propagation.loopy import choose_stages, run_stages
from .propagation.passing import Options, Passing, scheduler_for
from .propagation.rules import Factors
from .sampling.estimates import SampleSums, WeightedSums
from .sampling.importance import anneal
from .sampling.sites import make_sites, sweep_work
from .sampling.zeros import has_zeros
from .timed import MULTIPLICATIONS_PER_SECOND, TimedSearch

# Cautious rates, used only to choose what to try. The clock decides when to stop.
_CLUSTER_ENTRIES_PER_SECOND = 1e7
_SWEEP_STEPS_PER_SECOND = 5e8
_RUNS = 32
_FACTORS_PER_SECOND = {"exact": 2e5, "mini-bucket": 2e3, "reweighted": 2e4, "mean field": 5e5}


@run_on(None)  # its deadlines go by this process's clock
def infer_within(
    packed: Packed, evidence: Evidence, variables: Names, seconds: float, options: PlanOptions
) -> Marginals:
    """Answer exactly if that fits in the time. Else combine an estimate with an upper and a lower bound."""
    check_time_limit(seconds)
    end, known = clock() + seconds, asked_for(packed, variables)[1]
    search = _MarginalSearch(packed, evidence, end)
    if packed.factor_count < max(_FACTORS_PER_SECOND["exact"] * seconds, 1000):
        try:
            return search.exactly(variables, options)
        except TooLargeError:
            search.log_z_alone(options)
        except OutOfTime as stop:
            search.know(stop.log_z)
    estimate = search.by_clusters() or search.by_messages()
    lower = min(search.lower, search.upper)  # they can cross only by rounding
    return replace(
        estimate, log_z=min(max(estimate.log_z, lower), search.upper), _bounds=(lower, search.upper), _known=known
    )


class _MarginalSearch(TimedSearch):
    def __init__(self, packed: Packed, evidence: Evidence, end: float) -> None:
        super().__init__(packed, evidence, end)
        self.lower, self.upper = -math.inf, math.inf
        self.sequence: Ints | None = None

    def _affordable(self, method: str) -> bool:
        return self.packed.factor_count + len(self.packed.cards) < _FACTORS_PER_SECOND[method] * (self.left() + 0.05)

    def _limits(self, options: PlanOptions, share: float) -> PlanOptions:
        limits = self.exact_options(options, share)
        if self.sequence is not None:
            limits["order"] = Order(self.sequence, 0.0)
        return limits

    def exactly(self, variables: Names, options: PlanOptions) -> Marginals:
        if variables is None and options.get("order") is None:  # a good order helps the mini-buckets too
            problem = simplify(self.packed, self.evidence)
            graph = problem.structure(problem.cards())
            found = find_order(graph, 0 * graph.cards, max_entries=MAX_WORK, deadline=self.after(0.25))
            self.sequence = found.variables
        limits = self._limits(options, 0.85)
        return exact_marginals(self.packed, self.evidence, variables, "junction tree", **limits)

    def log_z_alone(self, options: PlanOptions) -> None:
        """log Z takes a third of the marginals' work, and much less memory, so it may still be in reach."""
        with contextlib.suppress(TooLargeError, OutOfTime):
            self.know(log_partition(self.packed, self.evidence, **self._limits(options, 0.65)))

    def know(self, log_z: float | None) -> None:
        if log_z == -math.inf:
            raise self.evidence.impossible()
        if log_z is not None:
            self.lower = self.upper = log_z

    def by_clusters(self) -> Marginals | None:
        """Bound with mini-buckets, and sample from them. If the samples are poor, pass messages between clusters."""
        if not self._affordable("mini-bucket"):
            return None
        try:
            problem = simplify(self.packed, self.evidence)
        except TooLargeError:
            return None
        buckets = WeightedMiniBuckets(
            problem, sequence=self.sequence, entries=min(0.1 * _CLUSTER_ENTRIES_PER_SECOND * self.left(), 2**26)
        )
        self.upper = min(self.upper, buckets.tighten(10, self.after(0.35)))
        sums = WeightedSums(self.packed, self.evidence)
        best = self._sample(buckets, sums, self.after(0.35))
        if best is not None and self.lower < self.upper:
            self._condition_on(best, buckets.sequence)
        if sums.effective_size >= ENOUGH_SAMPLES:
            return sums.result("mini-bucket importance sampling", warn=False)
        self._mean_field(self.after(0.15))
        if (annealed := self._anneal()) and annealed.effective_size > sums.effective_size:
            return annealed.result("annealed importance sampling", warn=False)
        if sums.effective_size < 5 and self.left():
            entries = 0.01 * _CLUSTER_ENTRIES_PER_SECOND * self.left()
            passed = JoinGraph(MiniBuckets(problem, entries, sequence=buckets.sequence)).calibrate(
                0.3, 200, 1e-5, self.after(0.7)
            )
            if not sums.total or (passed.residual < 0.01 and self.lower <= passed.log_z <= self.upper):
                return passed
        if not sums.total:
            return None
        self._sample(buckets, sums, self.after(0.95))
        return sums.result("mini-bucket importance sampling", warn=False)

    def _sample(self, buckets: WeightedMiniBuckets, sums: WeightedSums, deadline: float) -> Ints | None:
        """Add importance samples to the sums. Return the state indices of the heaviest."""
        random, best, peak = np.random.default_rng(sums.count), None, -math.inf
        size, took = 64, 0.0
        while not sums.count or (clock() + 2 * took < deadline and sums.effective_size < 1e5):
            began = clock()
            for states, log_weights in parallel_map(partial(buckets.sample, size), random.spawn(2)):
                sums.merge(SampleSums.of_samples(self.packed, states, log_weights))
                if log_weights.max() > peak:
                    best, peak = states[:, log_weights.argmax()].copy(), log_weights.max()
            size, took = min(4 * size, 2**23 // len(buckets.cards) + 64, 8192), clock() - began
        return best

    def _condition_on(self, states: Ints, sequence: Ints) -> None:
        """Fix the variables that are eliminated last, as few as time allows, and sum the rest exactly: part of Z."""
        packed, n = self.packed, len(self.packed.cards)
        self.lower = max(self.lower, packed.log_weight(states) + self.evidence.log_weight(packed, states))
        count, own = 8, sequence[sequence < n]
        while count < 2 * n and self.left():
            fixed, weights = own[-count:], self.evidence.weights.copy()
            chosen = packed.state_start[fixed] + states[fixed]
            weights[spans(packed.state_start[fixed], packed.cards[fixed])] = 0
            weights[chosen] = self.evidence.weights[chosen]
            work = 0.125 * MULTIPLICATIONS_PER_SECOND * self.left() + 1
            with contextlib.suppress(TooLargeError, OutOfTime):
                problem = simplify(packed, self.evidence._replace(weights=weights))
                plan = make_plan(problem, Goal(), order=Order(sequence, 0.0), max_work=work, deadline=self.after(0.3))
                self.lower = max(self.lower, sum_slices(plan)[1])
                return
            count += count // 2

    def _anneal(self) -> WeightedSums | None:
        """Spend most of the time left on annealed importance sampling, unless zeros or the size rule it out."""
        if not self._affordable("mean field") or any(map(has_zeros, self.packed.blocks)):
            return None
        work = sweep_work(make_sites(self.packed, self.evidence)[0])
        steps = int(_SWEEP_STEPS_PER_SECOND * 0.6 * self.left() / _RUNS / work)
        return anneal(self.packed, self.evidence, _RUNS, steps, 0, self.after(0.8)) if steps >= 50 else None

    def _mean_field(self, deadline: float) -> None:
        if not self._affordable("mean field"):
            return
        try:
            fitted = fit_mean_field(self.packed, self.evidence, 200, 1e-4, deadline=deadline)
        except ImpossibleEvidenceError:
            raise
        except (ModelError, TooLargeError):  # it found no place to start, or the tables are too large
            return
        self.lower = max(self.lower, fitted.log_z)

    def by_messages(self) -> Marginals:
        """On a model too large for clusters, estimate with loopy BP, and bound with its cheap relatives."""
        scheduler = scheduler_for(self.packed, maximize=False)
        passing, deadline = Passing(scheduler, self.evidence), self.after(0.4)
        run_stages(
            passing, [stage._replace(deadline=deadline) for stage in choose_stages(scheduler, None, None, 1000, 1e-7)]
        )
        self.upper = min(self.upper, _largest_possible_log_z(scheduler.factors, self.evidence))
        if self._affordable("reweighted"):
            with contextlib.suppress(TooLargeError):
                options = Options("sequential", 0.3, 200, 1e-4, deadline=self.after(0.3))
                self.upper = min(self.upper, fit_reweighted(self.packed, self.evidence, options).log_z)
        self._mean_field(self.after(0.3))
        if not passing.converged and passing.residuals[-1] > 0.01 and (annealed := self._anneal()):
            return annealed.result("annealed importance sampling", warn=False)
        return replace(passing.beliefs("loopy BP"), converged=passing.converged, residuals=np.array(passing.residuals))


def _largest_possible_log_z(factors: Factors, evidence: Evidence) -> float:
    """Bound log Z by giving every assignment the largest weight of each factor on several variables."""
    packed, rules = factors.packed, [rule for _, rule in factors.groups]
    if any(rule.kind == GIVEN or (rule.kind == TRELLIS and factors.params.max() > 0) for rule in rules):
        return math.inf  # their largest weights are not at hand
    return factors.log_scale + float(
        np.logaddexp.reduceat(factors.log_prior + log(evidence.weights), packed.state_start[:-1]).sum()
    )
