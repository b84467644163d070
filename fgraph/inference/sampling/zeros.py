"""Hard zeros, which methods that change one variable at a time cannot always cross."""

import math

import numpy as np

from ...core.constraints import NoisyOr
from ...core.evidence import Evidence
from ...core.noisy_max import NoisyMax
from ...core.packing import Packed
from ...core.potentials import Block
from ...core.smoothness import Smoothness
from ...errors import ModelError
from ...runtime.arrays import Ints
from ..bounds.weighted_buckets import WeightedMiniBuckets
from ..exact.problem import simplify
from .site_kernels import Neighbourhoods, gibbs_sweeps
from .sites import is_wide, sweep_work


def soft_zero(sites: Neighbourhoods) -> float:
    """Return a finite stand-in for log 0 that is below every other log weight of a factor."""
    lowest = abs(sites.values[np.isfinite(sites.values)]).max(initial=0) * abs(sites.scale).max(initial=1)
    return -20.0 - float(lowest)


def is_possible(packed: Packed, evidence: Evidence, states: Ints) -> bool:
    return packed.log_weight(states) + evidence.log_weight(packed, states) > -math.inf


def make_possible(
    packed: Packed, evidence: Evidence, sites: Neighbourhoods, starts: list[Ints], random: "np.random.Generator"
) -> None:
    """Replace each assignment whose weight is zero by one whose weight is not.

    It first anneals with the zeros as finite penalties, and then samples from mini-buckets, which see further.
    """
    work, log_zero, pending = sweep_work(sites), soft_zero(sites), []
    order = np.arange(len(packed.cards))
    counts = np.zeros(len(sites.prior), np.int64)
    betas = np.geomspace(0.02, 1, 20)
    for states in starts:
        for _ in range(min(5, 10**8 // work + 1)):
            if is_possible(packed, evidence, states):
                break
            gibbs_sweeps.prepare(20 * work)(sites, order, states, betas, log_zero, random, counts, np.empty(20))
        if not is_possible(packed, evidence, states):
            pending.append(states)
    for entries in 2**16, 2**20, 2**24:
        if not pending:
            return
        buckets = WeightedMiniBuckets(simplify(packed, evidence), entries=entries)
        buckets.tighten(2)
        drawn, log_weights = buckets.sample(max(2**20 // len(buckets.cards), 8), random)
        found = np.flatnonzero(log_weights > -np.inf)
        while pending and len(found):
            pending.pop()[:] = drawn[:, random.choice(found)]
    if pending:
        raise ModelError("found no assignment with a weight above zero to start from; the evidence may be impossible")


def possible_trap(packed: Packed, evidence: Evidence) -> int | None:
    """Return a variable at which zeros might trap a chain, or None if single changes provably reach everything.

    A state is safe if moving to it never makes a positive weight zero. Every chain can make that move, so it is
    enough to look at what is left with the variable fixed there. If no zeros are left in the end, all chains meet.
    """
    suspects = [block for block in packed.blocks if has_zeros(block)]
    if not suspects:
        return None
    alive = simplify(packed, evidence).alive
    tables: list[tuple[list[int], np.ndarray]] = []
    for block in suspects:
        if is_wide(block):
            return int(block.scopes[0, 0])
        allowed = block.potential.table(block.shape).logs().reshape(-1, *block.shape) > -np.inf
        for row, scope in enumerate(block.scopes.tolist()):
            tables.append((scope, allowed[row % len(allowed)][np.ix_(*(alive[packed.states_of(v)] for v in scope))]))
    around: dict[int, list[int]] = {}
    for t, (scope, _) in enumerate(tables):
        for v in scope:
            around.setdefault(v, []).append(t)
    waiting = dict.fromkeys(around)
    while waiting:
        v = waiting.popitem()[0]
        safe = np.logical_and.reduce([_safe_states(tables[t][1], tables[t][0].index(v)) for t in around[v]])
        if len(safe) > 1 and safe.any():
            for t in around[v]:
                scope, allowed = tables[t]
                tables[t] = scope, allowed.take([safe.argmax()], scope.index(v))
                waiting.update(dict.fromkeys(scope))
    return next((scope[int(np.argmax(allowed.shape))] for scope, allowed in tables if not allowed.all()), None)


def has_zeros(block: Block) -> bool:
    """Return whether a block rules out some combination of several variables."""
    if len(block.shape) < 2:
        return False
    potential = block.potential
    if isinstance(potential, Smoothness):
        return bool(np.isinf(potential.weight).any())
    if isinstance(potential, NoisyMax) and is_wide(block):
        lowest = -1 if potential.reverse else 0  # if every cause may stay there, the leak may draw any level
        return not (potential.leak.all() and all(rows[:, lowest].all() for rows in potential.effects))
    if isinstance(potential, NoisyOr):
        return bool(np.isin(potential.leak, (0, 1)).any() or (potential.probabilities == 1).any())
    return is_wide(block) or potential.table(block.shape).has_zeros()


def _safe_states(allowed: np.ndarray, axis: int) -> np.ndarray:
    by_state = np.moveaxis(allowed, axis, 0).reshape(allowed.shape[axis], -1)
    return (by_state | ~by_state.any(axis=0)).all(axis=1)
