"""Iterative scaling: GIS (Darroch and Ratcliff, 1972), IIS (Della Pietra et al., 1997), and IPF.

Each bounds the loss by a function in which the weights are separate, and moves every weight to its own minimum.
With f#(x) the sum of all features, which must not be negative, the step d of feature i solves

    E[f_i exp(d f#)] + 2 l2 (w_i + d) = observed_i.

GIS puts a constant bound in the place of f#. IPF is GIS on one table at a time, where that bound is 1.
"""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from ..core.potentials import log
from ..core.training import STILL_IMPROVING, Training
from ..runtime.arrays import Floats
from ..runtime.progress import Progress
from .likelihood import Moments

_SHIFTS = np.array([-9.0, -3.0, -1.0, 0.0, 1.0, 3.0, 9.0])  # where IIS looks, in units of GIS's longest step
_LONGEST = 50.0  # nats, for the most that one step changes an assignment's weight by


class Scalable(Protocol):
    """What the trainers need of an objective. `Likelihood` describes the methods."""

    def moments(self, weights: Floats) -> Moments: ...
    def tilted(self, weights: Floats, shifts: Floats) -> Floats: ...
    def most_active(self, chosen: slice) -> float: ...


def iterative_scaling(
    objective: Scalable,
    start: Floats,
    method: str,
    *,
    groups: Sequence[slice],
    l2: Floats,
    max_iterations: int,
    tolerance: Floats,
) -> tuple[Floats, Training]:
    """Minimise the loss + sum l2 w^2 by "GIS", "IIS" or "IPF", which goes through the `groups` of weights in turn.

    It has converged when no component of the gradient is larger than its `tolerance`.
    """
    groups = groups if method == "IPF" else [slice(None)]
    bounds = [objective.most_active(group) or 1.0 for group in groups]
    weights, history = start.copy(), []
    moments = objective.moments(weights)
    with Progress(method, max_iterations) as progress:
        while True:
            pull = 2 * l2 * np.where(l2 > 0, weights, 0.0)  # with no penalty, a weight may be -inf
            history.append(moments.loss + (pull * np.where(l2 > 0, weights, 0.0)).sum() / 2)
            converged = bool((abs(moments.expected - moments.observed + pull) <= tolerance).all())
            if converged or len(history) > max_iterations:
                break
            for group, bound in zip(groups, bounds):
                own = weights[group], l2[group], moments.observed[group]
                steps = _gis_steps(*own, moments.expected[group], bound)
                weights[group] += _iis_steps(objective, *own, steps) if method == "IIS" else steps
                moments = objective.moments(weights)
            progress.advance(1)
    reason = "the model's moments match the data's" if converged else STILL_IMPROVING
    return weights, Training(method, np.array(history), converged, reason)


def _gis_steps(weights: Floats, l2: Floats, observed: Floats, expected: Floats, bound: float) -> Floats:
    """With no penalty, the step is log(observed / expected) / bound: -inf for a feature that never occurs."""
    steps = log(np.divide(observed, expected, out=np.ones(len(weights)), where=expected > 0)) / bound
    if l2.any():
        solved = _solve(lambda d: expected * np.exp(bound * d), weights, l2, observed, _LONGEST / bound)
        steps = np.where(l2 > 0, solved, steps)
    return steps


def _iis_steps(objective: Scalable, weights: Floats, l2: Floats, observed: Floats, gis: Floats) -> Floats:
    """Find log E[f_i exp(d f#)] at a few d, for all i at once, and join those points by straight lines.

    The function is convex, so the lines lie above it. They still bound the loss, which therefore always falls.
    """
    moving = np.isfinite(gis) & (gis != 0)
    if not moving.any():
        return gis
    shifts = _SHIFTS * abs(gis[moving]).max()
    logs = objective.tilted(weights, shifts).T[moving].clip(-1e4)
    every = np.arange(len(logs))

    def total(d: Floats) -> Floats:
        at = np.searchsorted(shifts[1:-1], d)
        share = (d - shifts[at]) / (shifts[at + 1] - shifts[at])
        return np.exp(np.minimum((1 - share) * logs[every, at] + share * logs[every, at + 1], 700))

    steps = gis.copy()
    steps[moving] = _solve(total, weights[moving], l2[moving], observed[moving], shifts[-1])
    return steps


def _solve(total: Callable[[Floats], Floats], weights: Floats, l2: Floats, observed: Floats, reach: float) -> Floats:
    """Solve total(d) + 2 l2 (w + d) = observed by bisection, for each weight. The left side only rises."""
    steps, target = np.zeros(len(weights)), observed - 2 * l2 * np.where(l2 > 0, weights, 0.0)
    for halving in range(1, 54):
        steps += np.sign(target - total(steps) - 2 * l2 * steps) * (reach / 2**halving)
    return steps
