"""The Kalman filter and smoother: exact inference in a chain of linear-Gaussian factors."""

from dataclasses import dataclass
from dataclasses import field as dataclass_field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ...core.inputs import finite
from ...core.labels import Axis
from ...errors import ImpossibleEvidenceError, ModelError, RangeError
from ...inference.progress import Progress
from ...kernels.arrays import Floats
from ...kernels.kalman import Dynamics, Track, filter_steps, smooth_steps
from ...kernels.memory import check_memory
from ..chains.names import as_sequence
from .factors import Residuals, covariance_root, read_covariance, whitening
from .gaussian import GaussianMRF

_TURN = 2**26  # the work between returns to Python, where Ctrl-C is noticed


class _StateSpace(NamedTuple):
    """A checked model, with its observations."""

    y: Floats
    transition: Floats
    emission: Floats
    process_noise: Floats
    observation_noise: Floats
    initial_mean: Floats
    initial_covariance: Floats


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
    _model: _StateSpace = dataclass_field(repr=False)
    exact: bool = True
    converged: bool = True

    @cached_property
    def field(self) -> GaussianMRF:
        """All the states given all the observations, as one field [T, n]. No covariance may be singular for that."""
        return _as_field(self._model)


def kalman_filter(
    observations: Any,
    transition: Any,
    emission: Any,
    *,
    process_noise: Any,
    observation_noise: Any,
    initial_mean: Any = 0.0,
    initial_covariance: Any = 1.0,
) -> SmoothedStates:
    """Return each state given the observations up to its time. The arguments are those of `kalman_smoother`.

    >>> fg.kalman_filter([1, 2], 1, 1, process_noise=1, observation_noise=1).means.ravel().round(6)
    array([0.5, 1.4])
    """
    model = _read(
        observations, transition, emission, process_noise, observation_noise, initial_mean, initial_covariance
    )
    return _result(model, *_filter(model), "Kalman filter")


def kalman_smoother(
    observations: Any,
    transition: Any,
    emission: Any,
    *,
    process_noise: Any,
    observation_noise: Any,
    initial_mean: Any = 0.0,
    initial_covariance: Any = 1.0,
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
    track, log_likelihood = _filter(model)
    n, length = len(model.transition), len(model.y)
    centre, root, work = np.zeros(n), np.eye(n), 4 * n**3 + 20
    run = smooth_steps.prepare(length * work)
    for first in range(0, length, turn := _TURN // work + 1)[::-1]:
        run(track, centre, root, first, min(first + turn, length))
    return _result(model, track, log_likelihood, "Kalman smoother")


def _read(observations: Any, transition: Any, emission: Any, q: Any, r: Any, mean: Any, covariance: Any) -> _StateSpace:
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
    return _StateSpace(
        y,
        a,
        c,
        read_covariance(q, n, "process noise", states),
        read_covariance(r, m, "observation noise", readings),
        np.broadcast_to(finite(mean, "initial mean", (), (n,), axes=[states]), n),
        read_covariance(covariance, n, "initial covariance", states),
    )


def _filter(model: _StateSpace) -> tuple[Track, float]:
    length, (m, n) = len(model.y), model.emission.shape
    check_memory(32 * length * n * (n + 1), f"{length:,} steps of {n} states")
    track = Track(*(np.zeros((length + 1, n, *more)) for more in ((), (n,), (), (2 * n,))))
    track.means[0] = model.initial_mean
    noise, is_singular = covariance_root(model.observation_noise, "observation noise")
    moving = Dynamics(
        model.transition, model.emission, covariance_root(model.process_noise, "process noise")[0], noise, is_singular
    )
    # The first state is the initial mean, plus a step of noise.
    starting = moving._replace(
        transition=np.eye(n), process_root=covariance_root(model.initial_covariance, "initial covariance")[0]
    )
    work, total = 3 * n * (m + 2 * n) ** 2 + 50, 0.0
    run, cuts = filter_steps.prepare(length * work), [0, *range(1, length, _TURN // work + 1), length]
    with Progress("Kalman filter", length) as progress:
        for first, stop in zip(cuts, cuts[1:]):
            log_likelihood, impossible = run(moving if first else starting, model.y, track, first, stop)
            if impossible >= 0:
                raise ImpossibleEvidenceError(
                    f"the observation at position {impossible} is impossible: the model leaves no noise to explain it"
                )
            total += log_likelihood
            progress.advance(stop - first)
    return track, total


def _result(model: _StateSpace, track: Track, log_likelihood: float, method: str) -> SmoothedStates:
    with np.errstate(over="ignore", invalid="ignore"):
        covariances = track.roots[1:] @ track.roots[1:].swapaxes(1, 2)
    if not (np.isfinite(covariances).all() and np.isfinite(track.means).all() and np.isfinite(log_likelihood)):
        raise RangeError("the states grow too large for a float; is the transition unstable?")
    return SmoothedStates(track.means[1:], covariances, float(log_likelihood), method, model)


def _as_field(model: _StateSpace) -> GaussianMRF:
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
