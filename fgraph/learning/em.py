"""Expectation-maximisation, for any model that can take the two steps."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..core.training import SMALL_GAIN, STILL_IMPROVING, Training
from ..runtime.arrays import Flags, Floats
from ..runtime.jobs import Job
from ..runtime.options import check_iteration_options
from ..runtime.progress import Progress

M = TypeVar("M")


class Expectation(NamedTuple):
    """What an E step finds. EM never lowers log_likelihood + log_prior."""

    log_likelihood: float
    log_prior: float
    statistics: Any


def expectation_maximization(
    starts: Iterable[M],
    expect: Callable[[M, bool], Expectation],
    maximize: Callable[[M, Any], M],
    *,
    size: float,
    max_iterations: int,
    tolerance: float,
    method: str = "EM",
    untie: Callable[[M], list[M]] | None = None,
) -> tuple[M, Training]:
    """Climb from each starting model, and return the best result with the history of its log-likelihood.

    `expect(model, needed)` may leave out the statistics if they are not needed. A climb ends when a step
    gains less than `tolerance` for each of the `size` observations; with 0 it never ends early.
    Hidden states that start alike stay alike, which is a saddle point and no maximum. So `untie` sees the result,
    and may return further starts.

    A coin showed 3 heads and 1 tail, and 4 more tosses were not seen:

    >>> def expect(p, needed):
    ...     return Expectation(3 * math.log(p) + math.log(1 - p), 0.0, 3 + 4 * p)
    >>> p, training = expectation_maximization(
    ...     [0.1], expect, lambda p, heads: heads / 8, size=4, max_iterations=50, tolerance=1e-12
    ... )
    >>> round(p, 4), training.converged
    (0.75, True)
    """
    check_iteration_options(max_iterations, tolerance)
    climb = partial(_climb, expect, maximize, method, max_iterations, tolerance * size)
    job = Job(climb, at_once=1)
    objective, model, training = max(job.map(list(starts)), key=lambda result: result[0])
    if untie and tolerance and training.converged:
        for found in job.map(untie(model)):
            if found[0] > objective + tolerance * size:
                objective, model, training = found
    return model, training


def twins(rows: Floats, scale: Any) -> Flags:
    """Return which rows are so near another, for numbers of this `scale`, that EM may not have parted them."""
    return np.array([(abs(rows - row) <= 0.02 * scale).all(axis=1).sum() > 1 for row in rows])


def _climb(
    expect: Callable[[M, bool], Expectation],
    maximize: Callable[[M, Any], M],
    method: str,
    max_iterations: int,
    least_gain: float,
    model: M,
) -> tuple[float, M, Training]:
    found = expect(model, True)
    history, objective, gain = [found.log_likelihood], found.log_likelihood + found.log_prior, np.inf
    with Progress(method, max_iterations) as progress:
        while len(history) <= max_iterations and not (least_gain and gain <= least_gain):
            model = maximize(model, found.statistics)
            found = expect(model, len(history) < max_iterations)
            history.append(found.log_likelihood)
            before, objective = objective, found.log_likelihood + found.log_prior
            gain = abs(objective - before)
            progress.advance(1)
    converged = bool(gain <= least_gain)
    reason = SMALL_GAIN if converged else STILL_IMPROVING
    return objective, model, Training(method, np.array(history), converged, reason)
