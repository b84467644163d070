"""Importance sampling: likelihood weighting for Bayesian networks, and annealing for any model."""

import math
from functools import partial
from typing import Any

import numpy as np

from ...core.evidence import Evidence, Findings
from ...core.model import ModelLike
from ...core.packing import Packed
from ...errors import ModelError
from ...runtime.arrays import Floats, Ints
from ...runtime.jobs import Job
from ...runtime.memory import check_memory
from ...runtime.options import Seed, check_counts, generator, spawn
from ...runtime.progress import Progress
from ...runtime.threads import stop_if_abandoned
from ...runtime.timing import clock
from ..exact.backtracking import ancestral_sample
from ..exact.problem import NONE, barren_cpds
from ..observing import observe
from ..propagation.passing import Options, Passing, scheduler_for
from .estimates import SampledMarginals, SampleSums, WeightedSums
from .site_kernels import gibbs_sweeps
from .sites import draw_from_prior, make_sites, spread_out_states, sweep_work
from .zeros import soft_zero

_CHUNK_ENTRIES, _TURN = 2**19, 2**23
_BACKWARD_RUNS = 4


def likelihood_weighting(
    model: ModelLike, evidence: Findings = None, *, size: int = 100_000, seed: Seed = None
) -> SampledMarginals:
    """Sample a Bayesian network from parents to children, with the evidence fixed and its probability as the weight.

    >>> result = fg.likelihood_weighting(fg.examples.sprinkler(), {"W": 1}, size=2000, seed=0)
    >>> abs(result["R"][1] - 0.7079) < 0.05, abs(result.z - 0.6471) < 0.05
    (True, True)
    """
    check_counts(size=size)
    packed, observed = observe(model, evidence)
    n, parents_first = len(packed.cards), barren_cpds(packed, observe(packed, None)[1], NONE)[::-1].copy()
    if not len(parents_first) == packed.factor_count == n:
        raise ModelError("likelihood weighting needs a Bayesian network; try annealed_importance_sampling")
    chunk, sums = _CHUNK_ENTRIES // (n + 1) + 16, WeightedSums(packed, observed)
    check_memory(2000 * (size // chunk), f"the plan for {size:,} samples")
    sizes = [min(chunk, size - done) for done in range(0, size, chunk)]
    job = Job(partial(_weighted_samples, packed, observed, parents_first), at_once=32)
    with Progress("likelihood weighting", size) as progress:
        for moments in job.map([*zip(sizes, spawn(generator(seed), len(sizes)))]):
            sums.merge(moments)
            progress.advance(chunk)
    sums.missed_a_mode = _missed_a_rare_cause(sums)
    return sums.result("likelihood weighting")


def _missed_a_rare_cause(sums: WeightedSums) -> bool:
    """Evidence that is rare may be explained by a state too rare to be drawn. Then belief propagation finds more Z."""
    packed, weights = sums.packed, sums.evidence.weights
    if not (sums.has_enough and (sums.by_state[0] == 0)[weights > 0].any()):
        return False
    log_heaviest = np.log(np.maximum.reduceat(weights, packed.state_start[:-1])).sum()
    if sums.log_z > log_heaviest + math.log(100 / sums.count):
        return False
    passing = Passing(scheduler_for(packed, maximize=False), sums.evidence)
    passing.run(Options("sequential", 0.0, 30, 1e-3))
    return passing.converged and passing.bethe_log_z() > sums.log_z + 1 + 5 / math.sqrt(sums.effective_size)


def _weighted_samples(packed: Packed, observed: Evidence, order: Ints, draws: tuple[int, Any]) -> SampleSums:
    size, random = draws
    states, kernel = np.zeros((len(order), size), np.int64), ancestral_sample.prepare(10 * len(order) * size)
    log_weights = kernel(packed.tables, order, observed.weights, random.random(states.shape), states)
    return SampleSums.of_samples(packed, states, log_weights)


def annealed_importance_sampling(
    model: ModelLike, evidence: Findings = None, *, runs: int = 100, steps: int = 1000, seed: Seed = None
) -> SampledMarginals:
    """Estimate Z by turning the factors on slowly (Neal, 2001). The estimate is unbiased for Z, so log Z tends low.

    Each run starts from the one-variable factors alone, and makes a Gibbs sweep at each of `steps` powers of the
    others. Its weight is the product of the ratios between successive distributions. A few more runs go backwards,
    from states that are far apart. If one shows a heavy mode that the others missed, the result has not converged.

    >>> result = fg.annealed_importance_sampling(fg.examples.misconception(), runs=40, steps=50, seed=0)
    >>> abs(result.log_z - math.log(7201840)) < 4 * result.log_z_error < 1
    True
    """
    check_counts(runs=runs, steps=steps)
    check_memory(2000 * runs + 100 * steps, f"{runs:,} runs of {steps:,} steps")
    return anneal(*observe(model, evidence), runs, steps, seed).result("annealed importance sampling")


def anneal(
    packed: Packed, observed: Evidence, runs: int, steps: int, seed: Seed, deadline: float = math.inf
) -> WeightedSums:
    sums, annealing, random = WeightedSums(packed, observed), _Annealing(packed, observed, steps), generator(seed)
    with Progress("annealing", runs) as progress:
        for moments in Job(annealing.run, at_once=8).map(spawn(random, runs)):
            sums.merge(moments)
            progress.advance(1)
            if sums.count % 8 == 0 and clock() > deadline:
                break
    if sums.has_enough:
        # Such a run has the weight that it would have had forwards, had any run gone that way.
        starts = spread_out_states(annealing.sites, _BACKWARD_RUNS, random)
        heaviest = max(Job(annealing.run_backwards).map([*zip(starts, spawn(random, len(starts)))]))
        sums.missed_a_mode = heaviest > sums.peak + math.log(sums.total * max(20 / sums.count, 0.2))
    return sums


class _Annealing:
    def __init__(self, packed: Packed, observed: Evidence, steps: int) -> None:
        self.packed, self.observed, self.steps = packed, observed, steps
        self.sites, self.constant = make_sites(packed, observed)
        self.work, self.log_zero = sweep_work(self.sites), soft_zero(self.sites)
        self.base_log_z = self.constant + float(np.logaddexp.reduceat(self.sites.prior, packed.state_start[:-1]).sum())
        # Small powers change the distribution most, so the steps are finest there. Zeros are finite until the end.
        self.betas = np.linspace(0, 1, steps + 1) ** 2

    def run(self, random: "np.random.Generator") -> SampleSums:
        """Anneal once. The states that it visits in a few more sweeps count as one weighted sample."""
        states = draw_from_prior(self.sites, random)
        gains, counts = self._sweep(states, self.betas[1:], self.log_zero, random)
        if (last := self._log_weight(states)) == -math.inf:
            return SampleSums.of_frequencies(np.zeros(len(counts)), last)
        before = last - np.cumsum(gains[::-1])[::-1]  # the annealed factors' log weight before each sweep
        extra = self.steps // 10 or 1
        _, counts = self._sweep(states, np.ones(extra), -np.inf, random)
        return SampleSums.of_frequencies(counts / extra, self.base_log_z + float((np.diff(self.betas) * before).sum()))

    def run_backwards(self, start: tuple[Ints, Any]) -> float:
        """Settle into the nearest mode, and turn the factors off again. Return the log weight of that path."""
        states, random = start
        self._sweep(states, np.ones(self.steps // 10 or 1), self.log_zero, random)
        if (first := self._log_weight(states)) == -math.inf:
            return first
        gains, _ = self._sweep(states, self.betas[:0:-1].copy(), self.log_zero, random)
        return self.base_log_z + float((np.diff(self.betas)[::-1] * (first + np.cumsum(gains))).sum())

    def _sweep(
        self, states: Ints, betas: Floats, log_zero: float, random: "np.random.Generator"
    ) -> tuple[Floats, Ints]:
        """Make a sweep at each power. Return what each added to the log weight, and how often each state was met."""
        kernel, turn = gibbs_sweeps.prepare(8 * self.work * len(betas)), max(_TURN // self.work, 1)
        order, counts, gains = np.arange(len(states)), np.zeros(len(self.sites.prior), np.int64), np.empty(len(betas))
        for i in range(0, len(betas), turn):
            stop_if_abandoned()
            kernel(self.sites, order, states, betas[i : i + turn], log_zero, random, counts, gains[i:])
        return gains, counts

    def _log_weight(self, states: Ints) -> float:
        """Return the log weight of the factors that are annealed, which are those on several variables."""
        total = self.packed.log_weight(states) + self.observed.log_weight(self.packed, states)
        if total == -math.inf:
            return total
        return total - self.constant - float(self.sites.prior[self.packed.state_start[:-1] + states].sum())
