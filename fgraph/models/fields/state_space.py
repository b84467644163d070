"""The Kalman filter and smoother: exact inference in a chain of linear-Gaussian factors."""

from dataclasses import dataclass
from dataclasses import field as dataclass_field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...core.inputs import finite
from ...core.labels import Axis
from ...core.sequences import as_sequence
from ...errors import ModelError, RangeError
from ...inference.gaussian.covariances import whitening
from ...inference.gaussian.kalman import StateSpace, run_filter, smooth
from ...inference.gaussian.kalman_kernels import Track
from ...runtime.arrays import Floats
from .factors import Residuals, read_covariance
from .gaussian import GaussianMRF


@dataclass(frozen=True, eq=False)
class SmoothedStates:
    """The states' `means` [T, n] and `covariances` [T, n, n], and the log density of the observations.

    From `kalman_smoother` they are given all the observations, and from `kalman_filter` those up to each time.

    >>> states = fg.kalman_smoother([1, 2], 1, 1, process_noise=1, observation_noise=1)
    >>> states.covariances.ravel().round(6), float(states.field.covariance((0, 0), (1, 0)).round(6))
    (array([0.4, 0.6]), 0.2)
    """

    means: Floats
    covariances: Floats
    log_likelihood: float
    method: str
    _model: StateSpace = dataclass_field(repr=False)
    exact: bool = True
    converged: bool = True

    @cached_property
    def field(self) -> GaussianMRF:
        """All the states given all the observations, as one field [T, n]. No covariance may be singular for that."""
        return _as_field(self._model)


def kalman_filter(
    observations: ArrayLike,
    transition: ArrayLike,
    emission: Any,
    *,
    process_noise: ArrayLike,
    observation_noise: ArrayLike,
    initial_mean: ArrayLike = 0.0,
    initial_covariance: ArrayLike = 1.0,
) -> SmoothedStates:
    """Return each state given the observations up to its time. The arguments are those of `kalman_smoother`.

    >>> fg.kalman_filter([1, 2], 1, 1, process_noise=1, observation_noise=1).means.ravel().round(6)
    array([0.5, 1.4])
    """
    model = _read(
        observations, transition, emission, process_noise, observation_noise, initial_mean, initial_covariance
    )
    return _result(model, *run_filter(model), "Kalman filter")


def kalman_smoother(
    observations: ArrayLike,
    transition: ArrayLike,
    emission: Any,
    *,
    process_noise: ArrayLike,
    observation_noise: ArrayLike,
    initial_mean: ArrayLike = 0.0,
    initial_covariance: ArrayLike = 1.0,
) -> SmoothedStates:
    """Return the `SmoothedStates` of x_t = transition x_(t-1) + noise, seen as y_t = emission x_t + noise.

    `observations` is [T, m], or [T] for single numbers, with NaN for each that is missing. The initial mean and
    covariance are those of the first observation's state. A covariance is a matrix, its diagonal, or one variance,
    and may be singular.

    >>> fg.kalman_smoother([1, 2], 1, 1, process_noise=1, observation_noise=1).means.ravel().round(6)
    array([0.8, 1.4])
    """
    model = _read(
        observations, transition, emission, process_noise, observation_noise, initial_mean, initial_covariance
    )
    track, log_likelihood = run_filter(model)
    smooth(track)
    return _result(model, track, log_likelihood, "Kalman smoother")


def _read(
    observations: ArrayLike, transition: ArrayLike, emission: Any, q: Any, r: Any, mean: Any, covariance: ArrayLike
) -> StateSpace:
    states, readings = Axis("the states"), Axis("the readings")
    what = "series of observations"
    y = finite(as_sequence(observations, f"the {what}", readings), what, gaps=True, largest=1e100)
    y = y[:, None] if y.ndim == 1 else y
    a = np.atleast_2d(finite(transition, "transition", axes=[states, states]))
    c = np.atleast_2d(finite(emission, "emission", axes=[readings, states]))
    if y.ndim != 2 or not (y.size and a.size) or a.shape != (len(a),) * 2 or c.shape != (y.shape[1], len(a)):
        raise ModelError(
            f"the observations, transition and emission have shapes {y.shape}, {a.shape} and {c.shape}, "
            "but need (T, m), (n, n) and (m, n)"
        )
    m, n = c.shape
    return StateSpace(
        y,
        a,
        c,
        read_covariance(q, n, "process noise", states),
        read_covariance(r, m, "observation noise", readings),
        np.broadcast_to(finite(mean, "initial mean", (), (n,), axes=[states]), n),
        read_covariance(covariance, n, "initial covariance", states),
    )


def _result(model: StateSpace, track: Track, log_likelihood: float, method: str) -> SmoothedStates:
    with np.errstate(over="ignore", invalid="ignore"):
        covariances = track.roots[1:] @ track.roots[1:].swapaxes(1, 2)
    if not (np.isfinite(covariances).all() and np.isfinite(track.means).all() and np.isfinite(log_likelihood)):
        raise RangeError("the states grow too large for a float; is the transition unstable?")
    return SmoothedStates(track.means[1:], covariances, float(log_likelihood), method, model)


def _as_field(model: StateSpace) -> GaussianMRF:
    from scipy import sparse

    y, a, c = model[:3]
    n, steps = len(a), sparse.eye_array(len(y), format="csr")

    def factors(terms: list[tuple[Any, Floats]], means: Floats, covariance: Floats, what: str) -> Residuals:
        """Return a factor for each row of `means`. A term is the times that it picks out, and their coefficient."""
        white, constant = whitening(covariance, f"{what} of a field")
        rows = sum(sparse.kron(times, white @ coefficient, "csr") for times, coefficient in terms)
        return Residuals(rows, (means @ white.T).ravel(), len(means) * constant)

    moves, no_drift = [(steps[1:], np.eye(n)), (steps[:-1], -a)], np.zeros((len(y) - 1, n))
    chain = [
        factors([(steps[:1], np.eye(n))], model.initial_mean[None], model.initial_covariance, "initial covariance"),
        factors(moves, no_drift, model.process_noise, "process noise"),
    ]
    patterns, pattern_at = np.unique(~np.isnan(y), axis=0, return_inverse=True)
    for number, seen in enumerate(patterns):  # steps that miss the same entries share one kind of factor
        if seen.any():
            times, noise = np.flatnonzero(pattern_at == number), model.observation_noise[np.ix_(seen, seen)]
            chain.append(factors([(steps[times], c[seen])], y[times][:, seen], noise, "observation noise"))
    rows, targets, constants = zip(*chain)
    whole = Residuals(sparse.vstack(rows, "csr"), np.concatenate(targets), sum(constants))
    return GaussianMRF._from_residuals(whole, (len(y), n))
