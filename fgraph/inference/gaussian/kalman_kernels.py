"""The Kalman filter and smoother in square-root form (Kailath, Sayed and Hassibi, 2000, chapter 12).

The state is kept as x = mean + L z, where z is white noise. One step writes the readings y, the next state and
the old z as sums of z, the process noise and the observation noise, and rotates those into new white noises:

         z     process  observation            e   new z  rest
    y  [ C A L   C Q^½     R^½ ]             [ S     0     0 ]
    x  [  A L     Q^½       0  ]     ->      [ K   new L   0 ]
    z  [   I       0        0  ]             [ J     G     H ]

The readings fix e, the innovation. The last row says how the old z follows from the new one, which is all that
the smoother needs. No covariance is ever subtracted or inverted, so any may be singular, and units do not matter.
"""

import math
from typing import NamedTuple

import numpy as np

from ...runtime.arrays import Floats
from ...runtime.jit import kernel

_LOG_ROOT_TAU = math.log(math.tau) / 2
_ROUNDING, _CLOSE = 1e-13, 1e-8


class Dynamics(NamedTuple):
    """x_t = A x_(t-1) + noise, and y_t = C x_t + noise. The roots of the covariances are lower triangular."""

    transition: Floats
    emission: Floats
    process_root: Floats
    observation_root: Floats
    is_singular: bool  # whether some sum of the readings has no noise


class Track(NamedTuple):
    """What the filter leaves for each time. Row 0 is for before the first."""

    means: Floats  # [T + 1, n]
    roots: Floats  # [T + 1, n, n] L
    shifts: Floats  # [T + 1, n] J e
    links: Floats  # [T + 1, n, 2 n] G and H


@kernel
def filter_steps(model: Dynamics, y: Floats, track: Track, first: int, stop: int) -> tuple[float, int]:
    """Filter these times. Return their log likelihood, and the first time whose readings are impossible, or -1."""
    m, n = model.emission.shape
    array, known, sizes = np.empty((m + 2 * n, m + 2 * n)), np.empty(m + 2 * n), np.empty(m + n)
    log_likelihood = 0.0
    for t in range(first, stop):
        _predict(model, track.means[t], track.roots[t], array, known, sizes)
        column = 0
        for i in range(m):
            if np.isnan(y[t, i]):
                continue
            deviation = _rotate(array, i, column, 2 * n + i + 1, _ROUNDING * sizes[i])
            surprise = y[t, i] - known[i]
            if deviation == 0:  # the reading was certain, so it teaches nothing
                if abs(surprise) > _CLOSE * sizes[i] + _ROUNDING * _size_of_terms(model, track.means[t], i):
                    return log_likelihood, t
                continue
            innovation = surprise / deviation
            log_likelihood -= innovation * innovation / 2 + math.log(abs(deviation)) + _LOG_ROOT_TAU
            for row in range(i + 1, m + 2 * n):
                known[row] += array[row, column] * innovation
            column += 1
        for j in range(2 * n):
            _rotate(array, m + j, column + j, m + 2 * n, _ROUNDING * sizes[m + j] if j < n else 0.0)
        for j in range(n):
            track.means[t + 1, j] = known[m + j]
            track.shifts[t + 1, j] = known[m + n + j]
            for k in range(n):
                track.roots[t + 1, j, k] = array[m + j, column + k]
            for k in range(2 * n):
                track.links[t + 1, j, k] = array[m + n + j, column + k]
    return log_likelihood, -1


@kernel
def _predict(model: Dynamics, mean: Floats, root: Floats, array: Floats, known: Floats, sizes: Floats) -> None:
    """Fill in the array on the left, and the mean of each row.

    Where a row may come out as exactly 0, `sizes` gets the size of its terms, to tell that from rounding.
    """
    m, n = model.emission.shape
    array[:] = 0.0
    known[:] = 0.0
    sizes[:] = 0.0
    for i in range(n):
        array[m + n + i, i] = 1.0
        for j in range(n):
            a = model.transition[i, j]
            known[m + i] += a * mean[j]
            array[m + i, n + j] = model.process_root[i, j]
            for k in range(j + 1):
                array[m + i, k] += a * root[j, k]
            if model.is_singular:
                sizes[m + i] += abs(model.process_root[i, j])
                for k in range(j + 1):
                    sizes[m + i] += abs(a * root[j, k])
    for i in range(m):
        for j in range(n):
            c = model.emission[i, j]
            known[i] += c * known[m + j]
            sizes[i] += abs(c) * sizes[m + j]
            for k in range(2 * n):
                array[i, k] += c * array[m + j, k]
        for k in range(i + 1):
            array[i, 2 * n + k] = model.observation_root[i, k]
            sizes[i] += abs(array[i, 2 * n + k]) if model.is_singular else 0.0


@kernel
def _size_of_terms(model: Dynamics, mean: Floats, reading: int) -> float:
    """Return |C| |A| |mean| for one reading, with room for the rounding of many steps."""
    size = 0.0
    for i in range(len(mean)):
        for j in range(len(mean)):
            size += abs(model.emission[reading, i] * model.transition[i, j] * mean[j])
    return 1e3 * size


@kernel
def _rotate(array: Floats, row: int, first: int, stop: int, negligible: float) -> float:
    """Turn the columns from `first` to `stop`, so that in this row only the first is not 0. Return that entry.

    It is Householder's reflection. The largest entry is swapped to the front, so that small ones keep their digits.
    """
    own, largest = array[row, first:stop], 0
    for j in range(len(own)):
        if abs(own[j]) > abs(own[largest]):
            largest = j
    pivot = own[largest]
    if abs(pivot) <= negligible:
        own[:] = 0.0
        return 0.0
    own[largest] = own[0]
    own[0] = pivot
    squares = 0.0
    for j in range(len(own)):
        own[j] /= pivot
        squares += own[j] * own[j]
    length = math.sqrt(squares)
    own[0] += length
    scale = 1 / (length * own[0])
    for below in range(row + 1, len(array)):
        other = array[below, first:stop]
        other[0], other[largest] = other[largest], other[0]
        along = 0.0
        for j in range(len(own)):
            along += other[j] * own[j]
        along *= scale
        for j in range(len(own)):
            other[j] -= along * own[j]
    own[:] = 0.0
    own[0] = -length * pivot
    return own[0]


@kernel
def smooth_steps(track: Track, centre: Floats, root: Floats, first: int, stop: int) -> None:
    """Turn the filter's means and roots at these times into the smoother's, going backwards.

    Given all the readings, z has the mean `centre`, and a covariance with this `root`.
    """
    n = len(centre)
    array, product, moved = np.empty((n, 2 * n)), np.empty((n, n)), np.empty(n)
    for t in range(stop, first, -1):
        own, link = track.roots[t], track.links[t]
        product[:] = 0.0
        array[:] = 0.0
        for i in range(n):
            moved[i] = track.shifts[t, i]
            for j in range(n):
                track.means[t, i] += own[i, j] * centre[j]
                moved[i] += link[i, j] * centre[j]
                array[i, n + j] = link[i, n + j]
                for k in range(j + 1):
                    product[i, k] += own[i, j] * root[j, k]
                    array[i, k] += link[i, j] * root[j, k]
        for i in range(n):
            _rotate(array, i, i, 2 * n, 0.0)
            centre[i] = moved[i]
            for j in range(n):
                own[i, j] = product[i, j]
                root[i, j] = array[i, j]
