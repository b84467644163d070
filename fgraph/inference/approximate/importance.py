"""Importance sampling: likelihood weighting for Bayesian networks, and annealing for any model."""

import math
from typing import Any

import numpy as np

from ...core.errors import ModelError
from ...core.evidence import Evidence
from ...core.packing import Packed
from ...kernels.backtracking import ancestral_sample
from ...kernels.gibbs import gibbs_sweeps
from ...kernels.jit import clock
from ...kernels.threads import parallel_map
from ..exact.problem import NONE, barren_cpds
from ..observing import observe
from ..options import check_counts, generator, spawn
from ..progress import Progress
from .estimates import SampledMarginals, WeightedSums
from .sites import draw_from_prior, make_sites, sweep_work
from .zeros import soft_zero

_CHUNK_ENTRIES, _TURN = 2**19, 2**25


def likelihood_weighting(
    model: Any, evidence: Any = None, *, size: int = 100_000, seed: Any = None
) -> SampledMarginals:
    """Sample a Bayesian network from parents to children, with the evidence fixed and its probability as the weight.

    >>> result = fg.likelihood_weighting(fg.examples.sprinkler(), {"W": 1}, size=2000, seed=0)
    >>> round(result["R"][1], 1), round(result.z, 1)
    (0.7, 0.6)
    """
    check_counts(size=size)
    packed, observed = observe(model, evidence)
    n, parents_first = len(packed.cards), barren_cpds(packed, observe(packed, None)[1], NONE)[::-1].copy()
    if not len(parents_first) == packed.factor_count == n:
        raise ModelError("likelihood weighting needs a Bayesian network; try annealed_importance_sampling")
    random, sums, chunk = (
        generator(seed),
        WeightedSums(packed, observed),
        _CHUNK_ENTRIES // (n + 1) + 16,
    )
    kernel = ancestral_sample.prepare(10 * n * size)
    with Progress("likelihood weighting", size) as progress:
        for done in range(0, size, chunk):
            states = np.zeros((n, min(chunk, size - done)), np.int64)
            log_weights = kernel(
                packed.tables, parents_first, observed.weights, random.random(states.shape), states
            )
            sums.add(states, log_weights)
            progress.advance(chunk)
    return sums.result("likelihood weighting")


def annealed_importance_sampling(
    model: Any, evidence: Any = None, *, runs: int = 100, steps: int = 1000, seed: Any = None
) -> SampledMarginals:
    """Estimate Z by turning the factors on slowly (Neal, 2001). The estimate is unbiased for Z, so log Z tends low.

    Each run starts from the one-variable factors alone, and makes a Gibbs sweep at each of `steps` powers of the
    others. Its weight is the product of the ratios between successive distributions.

    >>> result = fg.annealed_importance_sampling(fg.examples.misconception(), runs=40, steps=50, seed=0)
    >>> abs(result.log_z - math.log(7201840)) < 4 * result.log_z_error < 1
    True
    """
    check_counts(runs=runs, steps=steps)
    return anneal(*observe(model, evidence), runs, steps, seed).result("annealed importance sampling")


def anneal(
    packed: Packed, observed: Evidence, runs: int, steps: int, seed: Any, deadline: float = math.inf
) -> WeightedSums:
    sites, constant = make_sites(packed, observed)
    order, work, log_zero = np.arange(len(packed.cards)), sweep_work(sites), soft_zero(sites)
    kernel, turn = gibbs_sweeps.prepare(work * runs * steps), max(_TURN // work, 1)
    base_log_z = constant + (
        float(np.logaddexp.reduceat(sites.prior, packed.state_start[:-1]).sum()) if len(order) else 0
    )
    # Small powers change the distribution most, so the steps are finest there. Zeros are finite until the end.
    betas, extra = np.linspace(0, 1, steps + 1) ** 2, max(steps // 10, 1)

    def run(random: Any) -> tuple[Any, float]:
        states, counts, gains = (
            draw_from_prior(sites, random),
            np.zeros(len(sites.prior), np.int64),
            np.empty(steps),
        )
        for i in range(0, steps, turn):
            kernel(sites, order, states, betas[1 + i : 1 + i + turn], log_zero, random, counts, gains[i:])
            progress.advance(min(turn, steps - i))
        last = packed.log_weight(states) + observed.log_weight(packed, states)
        if last == -math.inf:
            return 0.0 * counts, last
        last -= constant + float(sites.prior[packed.state_start[:-1] + states].sum())
        before = last - np.cumsum(gains[::-1])[::-1]  # the annealed factors' log weight before each sweep
        counts[:] = 0
        kernel(sites, order, states, np.ones(extra), -np.inf, random, counts, np.empty(extra))
        return counts / extra, base_log_z + float((np.diff(betas) * before).sum())

    sums, generators = WeightedSums(packed, observed), spawn(generator(seed), runs)
    with Progress("annealing", runs * steps) as progress:
        for first in range(0, runs, 8):
            for frequencies, log_weight in parallel_map(run, generators[first : first + 8]):
                sums.add_frequencies(frequencies, log_weight)
            if clock() > deadline:
                break
    return sums
