"""Put together the answers from the slices of a plan. Most plans have just one."""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import TypeVar

import numpy as np

from ...runtime.arrays import Floats, Ints
from ...runtime.jobs import Job, shares
from .planning import Plan
from .propagation import Propagation

R = TypeVar("R")


def fold_slices(
    plan: Plan, read: Callable[[Propagation], R], combine: Callable[[R, R], R], maximize: bool = False
) -> R:
    """Read an answer from each slice, and combine them all. Both functions may be sent to workers."""
    fold = partial(_fold, plan, read, combine, maximize)
    if plan.slices == 1:
        return fold(range(1))
    return reduce(combine, Job(fold, at_once=1).map(shares(plan.slices)))


def _fold(
    plan: Plan, read: Callable[[Propagation], R], combine: Callable[[R, R], R], maximize: bool, chosen: range
) -> R:
    return reduce(combine, map(read, Propagation(plan, maximize).slices(chosen)))


def sum_slices(plan: Plan, read: Callable[[Propagation], Floats] = Propagation.marginals) -> tuple[Floats, float]:
    """Return the marginals, or what else is `read` from a slice, and log Z. Raise if Z is 0."""
    marginals, log_z = fold_slices(plan, partial(_with_total, read), _mixture)
    if log_z == -math.inf:
        raise plan.problem.evidence.impossible()
    return marginals, log_z


def best_of_slices(plan: Plan) -> tuple[Ints, float]:
    """Return the state indices of a best assignment, and its log weight. Raise if there is none."""
    best, log_weight = fold_slices(plan, partial(_with_total, _best), _better, maximize=True)
    if log_weight == -math.inf:
        raise plan.problem.evidence.impossible()
    return best, log_weight


def _with_total(read: Callable[[Propagation], np.ndarray], part: Propagation) -> tuple[np.ndarray, float]:
    total = part.log_total
    return read(part) if total > -math.inf else np.empty(0), total


def _mixture(a: tuple[Floats, float], b: tuple[Floats, float]) -> tuple[Floats, float]:
    """Weigh two slices' distributions by their shares of Z."""
    (heavy, top), (light, lower) = (a, b) if a[1] >= b[1] else (b, a)
    if lower == -math.inf:
        return heavy, top
    ratio = math.exp(lower - top)
    return (heavy + ratio * light) / (1 + ratio), top + math.log1p(ratio)


def _best(part: Propagation) -> Ints:
    return part.choose(np.zeros((len(part.plan.rank), 1)))[0][:, 0]


def _better(a: tuple[Ints, float], b: tuple[Ints, float]) -> tuple[Ints, float]:
    return b if b[1] > a[1] else a
