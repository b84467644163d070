"""Gibbs sampling (Geman and Geman, 1984), with several chains and a check that they agree."""

import math
import warnings
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ...core.datasets import Samples
from ...core.evidence import Findings
from ...core.model import ModelLike
from ...core.results import ENOUGH_SAMPLES
from ...errors import ConvergenceWarning
from ...runtime.arrays import Floats, Ints, spans, starts
from ...runtime.jobs import Job
from ...runtime.memory import check_memory
from ...runtime.options import Seed, check_counts, generator, spawn
from ...runtime.progress import Progress
from ..observing import observe
from .estimates import SampledMarginals, error_floor
from .site_kernels import Neighbourhoods, colours, gibbs_odds, gibbs_sweeps
from .sites import make_sites, spread_out_states, sweep_work
from .zeros import make_possible, possible_trap

R_HAT_LIMIT = 1.05
_BATCHES = 20  # each chain is cut into this many, and the spread of their means gives the standard error
_TURN = 2**28


def gibbs(
    model: ModelLike,
    evidence: Findings = None,
    *,
    sweeps: int | None = None,
    burn_in: int | None = None,
    chains: int = 4,
    keep: int = 1,
    seed: Seed = None,
) -> SampledMarginals:
    """Estimate marginals by redrawing each variable in turn given its neighbours. It gives no log Z.

    Each chain makes `burn_in` sweeps (by default a fifth more) that are not counted, and then `sweeps` (by default
    from 1,000 to 10,000, by the model's size). `keep` draws from each chain, evenly spaced, go in `.samples`.

    The result is `converged` if several chains agree (R-hat below 1.05), are worth 50 independent samples,
    and provably cannot be trapped by zeros. Otherwise it warns.

    >>> result = fg.gibbs(fg.examples.student(), {"G": "g3"}, sweeps=500, seed=0)
    >>> round(result["D"][1], 1), result.converged, result.exact
    (0.6, True, False)
    """
    packed, observed = observe(model, evidence)
    sites, _ = make_sites(packed, observed)
    work = sweep_work(sites)
    sweeps = min(max(10**8 // work, 1000), 10_000) if sweeps is None else sweeps
    check_counts(sweeps=sweeps, chains=chains)
    burn_in = sweeps // 5 if burn_in is None else burn_in
    check_counts(0, burn_in=burn_in, keep=keep)
    turns = (sweeps + burn_in) // max(_TURN // work, 1)
    records = chains * (min(keep, sweeps) * (8 * len(packed.cards) + 400) + 40 * len(sites.prior) + 2000)
    check_memory(400 * turns + records, f"{chains:,} chains of {sweeps:,} sweeps that keep {keep:,} draws each")
    random = generator(seed)
    first = spread_out_states(sites, chains, random)
    if (sites.values == -np.inf).any() or len(sites.arcs):
        make_possible(packed, observed, sites, first, random)
    runs = [_Chain(len(sites.prior), states, own) for states, own in zip(first, spawn(random, chains))]
    job, keep = Job(_Sampler(sites, work * chains).advance), min(keep, sweeps)
    with Progress("Gibbs sampling", sweeps + burn_in) as progress:
        for steps in _turns(burn_in, sweeps, keep, max(_TURN // work, 1)):
            runs = list(job.map(runs, steps))
            progress.advance(sum(step.sweeps for step in steps))

    p, errors, size, r_hat = _diagnose(runs)
    trap = possible_trap(packed, observed)
    if trap is not None:
        problem = f"zeros around {packed.variables.name(trap)!r} may trap its chains; try infer or loopy_bp"
    elif chains < 2:
        problem = "one chain cannot show that it has missed no mode; use several"
    elif not (r_hat < R_HAT_LIMIT and size >= ENOUGH_SAMPLES):
        problem = f"R-hat is {r_hat:.3g} and the effective sample size {size:.3g}; try more sweeps"
    else:
        problem = ""
    if problem:
        warnings.warn(
            f"Gibbs sampling cannot be trusted to have converged: {problem}", ConvergenceWarning, stacklevel=2
        )
    kept = np.array([states for chain in runs for states in chain.kept]).reshape(chains * keep, len(first[0]))
    return SampledMarginals(
        packed,
        observed,
        p,
        None,
        method="Gibbs sampling",
        exact=False,
        converged=not problem,
        _errors=np.maximum(errors, error_floor(packed, observed, size)),
        effective_sample_size=size,
        r_hat=r_hat,
        samples=Samples(
            packed, kept.T.astype(np.min_scalar_type(packed.cards.max(initial=1))), "Gibbs sampling", False, not problem
        ),
    )


class _Step(NamedTuple):
    """Some sweeps, and what to record after them."""

    sweeps: int
    burning: bool
    half: int | None  # if they end a batch, the half of the chain that it belongs to
    keep: bool


def _turns(burn_in: int, sweeps: int, keep: int, longest: int) -> list[list[_Step]]:
    """Cut a chain into turns of at most `longest` sweeps, and those into steps."""
    batch_ends = set(np.linspace(0, sweeps, min(_BATCHES, sweeps) + 1).astype(int)[1:].tolist())
    kept_at = set(np.linspace(0, sweeps, keep + 1).astype(int)[1:].tolist())
    turns: dict[int, list[_Step]] = {first: [] for first in range(-burn_in, sweeps, longest)}
    for done, stop in pairwise(sorted({*turns, 0, *batch_ends, *kept_at})):
        half = int(2 * stop > sweeps) if stop in batch_ends else None
        turns[done - (done + burn_in) % longest].append(_Step(stop - done, stop <= 0, half, stop in kept_at))
    return list(turns.values())


class _Sampler:
    """What the chains share: the order of the sweep, and the kernel that suits the model."""

    def __init__(self, sites: Neighbourhoods, work: float) -> None:
        self.sites, self.work, first = sites, work, sites.state_start[:-1]
        free = np.diff(starts(sites.prior > -np.inf)[sites.state_start]) > 1
        by_colour = np.argsort(np.where(free, colours.prepare(len(sites.other))(sites), len(first)), kind="stable")
        self.everything, self.order, self.fixed = by_colour, by_colour[: free.sum()], by_colour[free.sum() :]
        self.odds = self._as_odds() if len(first) and (np.diff(sites.state_start) == 2).all() else None

    def _as_odds(self) -> tuple[Any, ...] | None:
        """Return the arrays for `gibbs_odds`, unless some factor is not a pair or the odds could overflow."""
        sites, order = self.sites, self.order
        if len(sites.other) != len(sites.first) or not np.isfinite(sites.values).all():
            return None
        degrees = np.diff(sites.edge_start)[order]
        edges = spans(sites.edge_start[order], degrees)
        entries = sites.first[edges, None] + sites.other_stride[edges, None] * np.arange(2)
        logs = sites.scale[edges, None] * (sites.values[entries + sites.stride[edges, None]] - sites.values[entries])
        prior = sites.prior[2 * order + 1] - sites.prior[2 * order]
        owner = np.repeat(np.arange(len(order)), degrees)
        if (abs(prior) + np.bincount(owner, abs(logs[:, 0]) + abs(logs[:, 1]), len(order))).max(initial=0) > 600:
            return None
        place = np.empty(len(self.everything), np.uint32)
        place[self.everything] = np.arange(len(place))
        return (np.exp(prior), starts(degrees).astype(np.uint32), place[sites.other[edges]], np.exp(logs).ravel())

    def advance(self, chain: "_Chain", steps: list[_Step]) -> "_Chain":
        """Move a chain on, and count the states that it visits."""
        sites, states, counts = self.sites, chain.states, chain.counts
        work = self.work * sum(step.sweeps for step in steps)
        kernel: Any = (gibbs_sweeps if self.odds is None else gibbs_odds).prepare(work)
        for step in steps:
            sweeps, random = step.sweeps, chain.random
            if self.odds is None:
                kernel(sites, self.order, states, np.ones(sweeps), -np.inf, random, counts, np.empty(sweeps))
            else:
                kernel(*self.odds, self.everything, states, sweeps, random.integers(2**64, dtype="u8"), counts)
            counts[sites.state_start[self.fixed] + states[self.fixed]] += sweeps
            chain.record(step)
        return chain


class _Chain:
    def __init__(self, state_count: int, states: Ints, random: "np.random.Generator") -> None:
        self.states, self.random = states, random
        self.counts, self._length = np.zeros(state_count, np.int64), 0  # of the batch under way
        self.halves, self.half_lengths = np.zeros((2, state_count)), np.zeros(2)
        self.squares, self.batches = np.zeros(state_count), 0  # sum over batches of length * mean^2
        self.kept: list[Ints] = []

    def record(self, step: _Step) -> None:
        sweeps, burning, half, keep = step
        self._length += sweeps
        if half is not None:
            self.halves[half] += self.counts
            self.half_lengths[half] += self._length
            self.squares += self.counts**2 / self._length
            self.batches += 1
        if burning or half is not None:
            self.counts[:] = self._length = 0
        if keep:
            self.kept.append(self.states.copy())


def _diagnose(chains: list[_Chain]) -> tuple[Floats, Floats, float, float]:
    """Return the estimates, their standard errors by batch means, the effective sample size, and split R-hat."""
    lengths = np.concatenate([chain.half_lengths for chain in chains])
    counts = np.concatenate([chain.halves for chain in chains])
    batches = sum(c.batches for c in chains)
    total = lengths.sum()
    p = counts.sum(axis=0) / total
    if not lengths.all():  # too short to tell
        return p, np.full(len(p), 0.5), 1.0, math.inf
    variance = np.maximum(sum(chain.squares for chain in chains) / total - p**2, 0) / (batches - 1)
    means, varies = counts / lengths[:, None], (p > 0) & (p < 1)
    within, between = (means * (1 - means)).mean(axis=0)[varies], means.var(axis=0, ddof=1)[varies]
    with np.errstate(divide="ignore"):
        r_hat, size = np.sqrt(1 + between / within), (p * (1 - p))[varies] / variance[varies]
    return p, np.sqrt(variance), float(size.min(initial=total)), float(r_hat.max(initial=1))
