"""L-BFGS (Nocedal, 1980), and for an L1 penalty its orthant-wise form, OWL-QN (Andrew and Gao, 2007)."""

import math
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from ..core.training import STILL_IMPROVING, Training
from ..errors import ModelError
from ..runtime.arrays import Floats
from ..runtime.progress import Progress
from .conditioning import search_directions

Objective = Callable[[Floats], tuple[float, Floats]]  # weights -> (loss, a new array with its gradient)
Amounts = Any  # one number, or one for each weight

_PATIENCE = 10  # iterations over which progress is judged, since a single step may be short by chance
_SUFFICIENT = 1e-4  # Armijo's share of the decrease that the slope promises
_ROUNDING = 1e-13


class _Point(NamedTuple):
    weights: Floats
    loss: float  # with both penalties
    gradient: Floats  # of the smooth part, which is all but the L1 penalty


class _Change(NamedTuple):
    """One step s, the change y that it made to the gradient, and s . y."""

    s: Floats
    y: Floats
    curvature: float


def lbfgs(
    objective: Objective,
    start: Floats,
    *,
    l1: Amounts = 0.0,
    l2: Amounts = 0.0,
    feature_sizes: Floats | None = None,
    designs: Iterable[Any] = (),
    max_iterations: int = 1000,
    tolerance: float = 1e-6,
    memory: int = 6,
) -> tuple[Floats, Training]:
    """Minimise objective(w) + l1 sum |w| + l2 sum w^2. Return the weights and the record of the fit.

    It has converged when ten iterations lower the loss by less than `tolerance` times its size, or when no
    step can lower it beyond rounding. With tolerance=0, only the second ends it early.

    A feature in the thousands beside others near 1 would stall it, and pass for convergence. So given the largest
    size of each weight's feature, it searches in units where those are all 1. Given the features themselves as
    `designs`, it also allows for one that is nearly constant; see `search_directions`.

    >>> target = np.array([3.0, 0.2])
    >>> weights, training = lbfgs(lambda w: (((w - target) ** 2).sum(), 2 * (w - target)), np.zeros(2), l1=1)
    >>> weights.round(6), training.converged
    (array([2.5, 0. ]), True)
    """
    if feature_sizes is None:
        return _descend(objective, np.array(start, float), l1, l2, max_iterations, tolerance, memory)
    if not (np.any(l1) or np.isin(feature_sizes, (0, 1)).all()):
        directions = search_directions(designs, np.broadcast_to(l2, len(start)))
        if directions is not None:
            return _descend_along(objective, start, directions, l2, max_iterations, tolerance, memory)
    # A small feature is enlarged only as far as its penalty allows, which would otherwise dominate.
    units = 1 / np.maximum(np.where(feature_sizes > 0, feature_sizes, 1), np.clip(np.sqrt(l2), 1e-150, 1))

    def in_units(scaled: Floats) -> tuple[float, Floats]:
        loss, gradient = objective(scaled * units)
        return loss, gradient * units

    penalties = l1 * units, l2 * units * units
    scaled, training = _descend(in_units, start / units, *penalties, max_iterations, tolerance, memory)
    return scaled * units, training


def _descend_along(
    objective: Objective, start: Floats, directions: Floats, l2: Amounts, *stopping: Any
) -> tuple[Floats, Training]:
    """Minimise objective(w) + l2 sum w^2, with the columns of `directions` for axes."""

    def along(steps: Floats) -> tuple[float, Floats]:
        weights = start + directions @ steps
        loss, gradient = objective(weights)
        return loss + (l2 * weights * weights).sum(), (gradient + 2 * l2 * weights) @ directions

    steps, training = _descend(along, np.zeros(len(start)), 0.0, 0.0, *stopping)
    return start + directions @ steps, training


def _descend(
    objective: Objective, start: Floats, l1: Amounts, l2: Amounts, max_iterations: int, tolerance: float, memory: int
) -> tuple[Floats, Training]:
    has_l1 = bool(np.any(l1))

    def evaluate(weights: Floats) -> _Point:
        (loss, gradient), pull = objective(weights), l2 * weights
        gradient += 2.0 * pull
        penalty = _dot(pull, weights) + (has_l1 and (l1 * abs(weights)).sum())
        return _Point(weights, float(loss + penalty), gradient)

    here = evaluate(start)
    if not math.isfinite(here.loss + _dot(here.gradient, here.gradient)):
        raise ModelError("the loss or its gradient is not finite at the starting weights")
    changes: deque[_Change] = deque(maxlen=memory)
    history, converged, reason = [here.loss], False, STILL_IMPROVING
    with Progress("L-BFGS", max_iterations) as progress:
        while len(history) <= max_iterations and not converged:
            slope = _pseudo_gradient(here, l1) if has_l1 else here.gradient
            there = _line_search(evaluate, here, slope, _direction(slope, changes), has_l1)
            if there is None and changes:
                changes.clear()  # the remembered curvature may mislead, so try straight downhill
            elif there is None:
                converged = _dot(slope, slope) <= 1e-8 * max(1.0, abs(here.loss)) ** 2
                though = "" if converged else ", though its gradient is not zero"
                reason = f"no step lowers the loss{though}"
                break
            else:
                s, y = there.weights - here.weights, there.gradient - here.gradient
                if (curvature := _dot(s, y)) > 0 and _dot(y, y) > 0:
                    changes.append(_Change(s, y, curvature))
                here = there
                history.append(here.loss)
                progress.advance(1)
                recent = history[-_PATIENCE - 1] - here.loss if len(history) > _PATIENCE else math.inf
                if recent < tolerance * max(1.0, abs(here.loss)):
                    converged, reason = True, "the loss fell by less than the tolerance"
    return here.weights, Training("OWL-QN" if has_l1 else "L-BFGS", np.array(history), converged, reason)


def _direction(slope: Floats, changes: deque[_Change]) -> Floats:
    """The two-loop recursion: minus the gradient, times the inverse Hessian that recent changes suggest."""
    direction, shares = -slope, []
    for s, y, curvature in reversed(changes):
        shares.append(_dot(s, direction) / curvature)
        direction -= shares[-1] * y
    if changes:
        direction *= changes[-1].curvature / _dot(changes[-1].y, changes[-1].y)
    else:
        direction /= math.sqrt(_dot(slope, slope)) or 1.0
    for s, y, curvature in changes:
        direction += (shares.pop() - _dot(y, direction) / curvature) * s
    return direction


def _pseudo_gradient(point: _Point, l1: Amounts) -> Floats:
    """The slope with the L1 penalty. A weight at zero stays there unless its gradient outweighs the penalty."""
    weights, _, gradient = point
    return gradient + np.where(weights == 0, -gradient.clip(-l1, l1), np.copysign(l1, weights))


def _line_search(
    evaluate: Callable[[Floats], _Point], here: _Point, slope: Floats, direction: Floats, orthant: bool
) -> _Point | None:
    """Shorten the step until the loss falls enough. With `orthant`, a weight that would cross zero stops there."""
    if orthant:
        direction *= direction * slope < 0
    step, descent = 1.0, _dot(slope, direction)
    while -step * descent > _ROUNDING * max(1.0, abs(here.loss)):
        weights = here.weights.copy()
        weights += step * direction
        if orthant:
            weights[weights * here.weights < 0] = 0.0
        promised = _dot(slope, weights - here.weights) if orthant else step * descent
        there = evaluate(weights)
        if there.loss < here.loss + _SUFFICIENT * promised:
            return there
        # Go to the bottom of the parabola that fits what is known, within safe limits.
        excess = there.loss - here.loss - promised
        step *= min(max(-promised / (2 * excess), 0.1), 0.5) if 0 < excess < math.inf else 0.1
    return None


def _dot(a: Floats, b: Floats) -> float:
    """`a @ b` would go to BLAS, which leaves its threads spinning and so slows the objective's own."""
    return float(np.einsum("i,i", a, b))
