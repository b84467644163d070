"""Run the Kalman filter and smoother over a whole series."""

from typing import NamedTuple

import numpy as np

from ...errors import ImpossibleEvidenceError
from ...runtime.arrays import Floats
from ...runtime.memory import check_memory
from ...runtime.progress import Progress
from .covariances import covariance_root
from .kalman_kernels import Dynamics, Track, filter_steps, smooth_steps

_TURN = 2**26  # the work between returns to Python, where Ctrl-C is noticed


class StateSpace(NamedTuple):
    """A checked model, with its observations."""

    y: Floats
    transition: Floats
    emission: Floats
    process_noise: Floats
    observation_noise: Floats
    initial_mean: Floats
    initial_covariance: Floats


def run_filter(model: StateSpace) -> tuple[Track, float]:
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


def smooth(track: Track) -> None:
    """Go back over the filter's track, and leave in it the means and roots given all the observations."""
    length, n = len(track.means) - 1, track.means.shape[1]
    centre, root, work = np.zeros(n), np.eye(n), 4 * n**3 + 20
    run, turn = smooth_steps.prepare(length * work), _TURN // work + 1
    for first in reversed(range(0, length, turn)):
        run(track, centre, root, first, min(first + turn, length))
