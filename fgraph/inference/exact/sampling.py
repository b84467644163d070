"""Exact, independent samples."""

from typing import Unpack

import numpy as np

from ...core.datasets import Samples
from ...core.evidence import Findings
from ...core.model import ModelLike
from ...runtime.memory import check_memory
from ...runtime.options import Seed, check_counts, generator
from ..observing import observe
from .backtracking import ancestral_sample
from .planning import Goal, PlanOptions, make_plan
from .problem import NONE, children, simplify
from .propagation import Propagation

_CHUNK_ENTRIES = 2**20


def sample(
    model: ModelLike, evidence: Findings = None, *, size: int = 1, seed: Seed = None, **options: Unpack[PlanOptions]
) -> Samples:
    """Draw independent samples from the exact distribution given the evidence.

    The variables that bear on the evidence are eliminated and then drawn in reverse order. The rest of a
    Bayesian network is drawn from parents to children, so with no evidence any network is cheap.

    >>> samples = fg.sample(fg.examples.sprinkler(), {"W": 1}, size=20_000, seed=1)
    >>> bool(abs(samples["R"].mean() - 0.7079) < 0.01)
    True
    """
    check_counts(0, size=size)
    packed, observed = observe(model, evidence)
    kind = np.min_scalar_type(packed.cards.max(initial=1))
    check_memory(size * (len(packed.cards) * kind.itemsize + 32), f"{size:,} samples", "draw them in batches")
    split = packed.in_pieces(summing=True)  # a CPD that is in pieces has no table to draw from
    needed = NONE if split is packed else children(packed, split.owner[packed.factor_count :])
    problem, random = simplify(packed, observed, needed), generator(seed)
    plan = make_plan(problem, Goal(backtrack=True, one_by_one=True), **options)
    propagation, n = Propagation(plan), len(packed.cards)
    logs = np.array([part.log_total for part in propagation.slices()])
    if logs.max() == -np.inf:
        raise observed.impossible()
    weights = np.exp(logs - logs.max())
    slice_of = random.choice(len(logs), size, p=weights / weights.sum()) if len(logs) > 1 else np.zeros(size, int)
    used = np.unique(slice_of).tolist()

    indices = np.empty((n, size), kind)
    parents_first, chunk = problem.barren[::-1].copy(), max(_CHUNK_ENTRIES // max(n, 1), 64)
    for number, part in zip(used, propagation.slices(used) if len(logs) > 1 else [propagation]):
        draws = np.flatnonzero(slice_of == number)
        for some in np.split(draws, range(chunk, len(draws), chunk)):
            states = np.zeros((n, len(some)), np.int64)
            if len(parents_first) < n:
                states = part.choose(random.random((len(plan.rank), len(some))))[0]
            uniforms = random.random((len(parents_first), len(some)))
            ancestral_sample.prepare(10 * uniforms.size)(
                split.tables, parents_first, np.array(observed.weights), uniforms, states
            )
            indices[:, some if len(logs) > 1 else slice(some[0], some[-1] + 1)] = states
    return Samples(packed, indices, "exact sampling", exact=True)
