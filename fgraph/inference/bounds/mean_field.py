"""Naive mean field: the best fully factorised distribution, found by coordinate ascent."""

import math
from typing import Any

import numpy as np

from ...core.evidence import Evidence, Findings
from ...core.model import ModelLike
from ...core.packing import Packed
from ...core.results import Marginals
from ...core.training import warn_unsettled
from ...runtime.arrays import Floats, Ints, spans
from ...runtime.options import Seed, check_iteration_options, generator
from ...runtime.progress import Progress
from ...runtime.timing import clock
from ..exact.problem import with_hidden
from ..observing import observe
from ..sampling.site_kernels import Neighbourhoods, mean_field_sweep
from ..sampling.sites import best_states, make_sites, sweep_work
from ..sampling.zeros import make_possible, soft_zero


def mean_field(
    model: ModelLike,
    evidence: Findings = None,
    *,
    max_iterations: int = 1000,
    tolerance: float = 1e-8,
    seed: Seed = None,
) -> Marginals:
    """Return independent marginals q that locally maximise E_q[log weight] + entropy, a lower bound on log Z.

    It starts from nearly uniform marginals, or from random ones if given a `seed`. The marginals tend to be too sure of
    themselves. `log_z` is the bound, which holds whether or not it converged.

    >>> result = fg.mean_field(fg.examples.misconception())
    >>> result.log_z_bounds[0] == result.log_z < math.log(7201840)
    True
    """
    check_iteration_options(max_iterations, tolerance)
    result = fit_mean_field(*observe(model, evidence), int(max_iterations), tolerance, seed)
    if not result.converged:
        warn_unsettled("mean field", result.residuals, "try more iterations")
    return result


def fit_mean_field(
    packed: Packed,
    evidence: Evidence,
    max_iterations: int,
    tolerance: float,
    seed: Seed = None,
    deadline: float = math.inf,
) -> Marginals:
    whole, weights = with_hidden(packed, evidence)
    sites, constant = make_sites(whole, weights)
    residuals: list[float] = []
    # Exactly uniform marginals are a fixed point of a symmetric model, even where they are the worst one.
    tilt = 1 + 0.01 * spans(0 * whole.cards, whole.cards) / np.repeat(whole.cards, whole.cards)
    noise = tilt if seed is None else generator(seed).random(len(sites.prior))
    q = whole.normalized(noise * (sites.prior > -np.inf))
    work = sweep_work(sites)
    sweep = mean_field_sweep.prepare(20 * (work + len(sites.values)))
    if sweep(sites, q, False)[1] == -math.inf:
        q = _one_possible_assignment(whole, weights, sites, q, sweep)
    with Progress("mean field", max_iterations) as progress:
        while not residuals or (len(residuals) < max_iterations and residuals[-1] >= tolerance and clock() < deadline):
            residuals.append(float(mean_field_sweep.prepare(work)(sites, q, True)[0]))
            progress.advance(1)
    bound = float(sweep(sites, q, False)[1]) + constant
    return Marginals(
        packed,
        evidence,
        q[: len(evidence.weights)],
        bound,
        method="mean field",
        exact=False,
        converged=residuals[-1] < max(tolerance, 1e-14),
        residuals=np.array(residuals),
        _bounds=(bound, math.inf),
    )


def _one_possible_assignment(
    packed: Packed, evidence: Evidence, sites: Neighbourhoods, q: Floats, sweep: Any
) -> Floats:
    """Marginals that give any weight to a zero have the bound -inf. From one possible assignment, none ever will."""
    soft = sites._replace(values=np.maximum(sites.values, soft_zero(sites)))
    for _ in range(10):
        sweep(soft, q, True)
    states: Ints = best_states(packed.state_start, q)
    make_possible(packed, evidence, sites, [states], np.random.default_rng(0))
    return np.bincount(packed.state_start[:-1] + states, minlength=len(q)).astype(float)
