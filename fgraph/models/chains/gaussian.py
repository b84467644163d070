"""Gaussian readings for a hidden Markov model."""

from collections.abc import Collection, Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ...core.labels import Axis
from ...core.sequences import Sequences
from ...errors import ModelError
from ...learning.em import twins
from ...learning.rows import Prior
from ...runtime.arrays import Flags, Floats, Ints, Offsets
from .emission_kernels import normal_logs
from .emissions import (
    LARGEST_READING,
    NumericEmission,
    check_readings,
    random_readings,
    read_numbers,
    read_parameters,
    weighted_moments,
)

# A state that settles on one value would get variance 0 and infinite likelihood. So in learning, its standard
# deviation stays above this share of the smallest step between two readings. Real spread is always wider than that.
LEAST_SHARE = 1e-3
_ROUNDING = 1e-14


class GaussianEmission(NumericEmission):
    """Each state emits a number or a vector from its own normal distribution.

    `means` is [K] or [K, D]. `variances` has the same shape for independent coordinates, or is [K, D, D] for
    full covariance matrices. Any coordinate of a reading may be missing.

    >>> hmm = fg.HMM([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], fg.GaussianEmission([0, 5], variances=[1, 4]))
    >>> hmm.viterbi([0.3, -1.0, None, 0.2, 6.1]).states
    [0, 0, 0, 0, 1]
    """

    _parts = ("means", "variances")

    def __init__(self, means: ArrayLike, variances: ArrayLike) -> None:
        states, columns = Axis("the states"), Axis("the columns")
        self.means = read_parameters("means", means, [states, columns])
        self.variances = read_parameters("variances", variances, [states, columns, columns])
        self.state_count = len(self.means)
        self._means = np.asarray(self.means).reshape(self.state_count, -1)
        self._width, self._is_full = self._means.shape[1], self.variances.ndim == 3
        shapes = self.means.shape, (self.state_count, self._width, self._width)
        if self.variances.shape not in shapes:
            raise ModelError(f"variances must have the shape {shapes[0]} or {shapes[1]}, not {self.variances.shape}")
        self._keep_labels(states, columns)
        self._variances = np.asarray(self.variances if self._is_full else self.variances.reshape(self._means.shape))
        for state, variance in enumerate(self._variances):
            if not _is_positive(variance):
                wanted = "symmetric and positive definite" if self._is_full else "positive"
                raise ModelError(f"the variance of state {state} must be {wanted}, not {variance.tolist()}")

    def _encode(self, readings: Sequences) -> Floats:
        x = read_numbers(readings, self._width)
        check_readings(readings, x, abs(x) > LARGEST_READING, f"between ±{LARGEST_READING}")
        return x

    def _log_likelihoods(self, x: Floats) -> tuple[Floats, Offsets | None]:
        logs = np.zeros((len(x), self.state_count))
        if not self._is_full:
            variances = self._variances.T.copy()
            peaks = -0.5 * np.log(2 * np.pi * variances)
            normal_logs.prepare(logs.size * self._width)(x, self._means.T.copy(), 1 / variances, peaks, logs)
            return logs, None
        for rows, seen in _patterns(x):
            part = x[rows][:, seen]
            for k, (mean, covariance) in enumerate(zip(self._means, self._variances)):
                root = np.linalg.cholesky(covariance[np.ix_(seen, seen)])
                white = np.einsum("td,ed->te", part - mean[seen], np.linalg.inv(root))
                peak = -np.log(np.sqrt(2 * np.pi) * root.diagonal()).sum()
                logs[rows, k] = peak - 0.5 * np.einsum("te,te->t", white, white)
        return logs, None

    def _statistics(self, x: Floats, gamma: Floats) -> Floats:
        """Return moments about the present means, which loses no digits when the readings are far from 0."""
        if not self._is_full:
            return weighted_moments(x, self._means, gamma)
        size = self._width + 1  # of the vector (1, x - mean)
        moments = np.zeros((self.state_count, size, size))
        for rows, seen in _patterns(x):
            part, hidden = x[rows][:, seen], 1 + np.flatnonzero(~seen)
            for k, (mean, covariance) in enumerate(zip(self._means, self._variances)):
                # A missing coordinate counts with its mean and variance given the others.
                across, weights = covariance[np.ix_(seen, ~seen)], gamma[rows, k]
                slopes = np.linalg.solve(covariance[np.ix_(seen, seen)], across)
                gaps = np.ones((len(part), size))
                gaps[:, 1 + np.flatnonzero(seen)] = part - mean[seen]
                gaps[:, hidden] = np.einsum("td,de->te", part - mean[seen], slopes)
                moments[k] += np.einsum("td,te->de", gaps * weights[:, None], gaps)
                unexplained = covariance[np.ix_(~seen, ~seen)] - across.T @ slopes
                moments[k][np.ix_(hidden, hidden)] += weights.sum() * unexplained
        return moments

    def _estimate(self, statistics: Floats, prior: Prior) -> Self:
        if self._is_full:
            weights, first, second = statistics[:, :1, 0], statistics[:, 0, 1:], statistics[:, 1:, 1:]
        else:
            weights, first, second = statistics
        used = weights > 1e-200  # a state that explains no reading stays as it was
        safe = np.where(used, weights, 1.0)
        shift = np.zeros(first.shape) if "means" in prior.frozen else first / safe * used
        means = self._means + shift
        if "variances" in prior.frozen:
            return self._with(means, self._variances)
        # Smaller variances than these would be lost in the rounding of the sums, or of the means.
        squares = (np.einsum("kdd->kd", second) if self._is_full else second) / safe
        least = np.maximum(_ROUNDING * squares + (_ROUNDING * means) ** 2, (LEAST_SHARE * prior.resolution) ** 2)
        if not self._is_full:
            variances = np.maximum(squares - shift**2, np.minimum(least, self._variances))
            return self._with(means, np.where(used, variances, self._variances))
        spreads = second / safe[:, None] - shift[:, :, None] * shift[:, None]
        covariances = np.array([*map(_best_covariance, spreads, least, self._variances)])
        return self._with(means, np.where(used[:, None], covariances, self._variances))

    def _resolution(self, x: Floats) -> Floats:
        """Return each coordinate's smallest step between readings, or the model's width if they are all equal."""
        steps = np.diff(np.sort(x, axis=0), axis=0)
        smallest = steps.min(axis=0, initial=np.inf, where=steps > 0)
        return np.where(smallest < np.inf, smallest, self._deviations().min(axis=0)).clip(1e-140)

    def _deviations(self) -> Floats:
        return np.sqrt(np.einsum("kdd->kd", self._variances) if self._is_full else self._variances)

    def _tables(self) -> list[Floats]:
        return [self.means, self.variances]

    def _twins(self, x: Floats) -> Flags:
        deviations = self._deviations()
        return twins(np.hstack([self._means, deviations]), np.hstack([deviations, deviations]))

    def _randomized(self, x: Floats, random: "np.random.Generator", frozen: Collection[str]) -> Self:
        means = self._means if "means" in frozen else random_readings(x, self._means, random)
        spread = np.ma.masked_invalid(x).var(axis=0).filled(0.0)
        if "variances" in frozen or not spread.min() > 0:
            return self._with(means, self._variances)
        return self._with(means, np.array([np.diag(spread) if self._is_full else spread] * self.state_count))

    def _sample(self, path: Ints, random: "np.random.Generator") -> np.ndarray:
        noise = random.standard_normal((len(path), self._width))
        for k, variance in enumerate(self._variances):
            root = np.linalg.cholesky(variance if self._is_full else np.diag(variance))
            noise[path == k] = np.einsum("te,de->td", noise[path == k], root)
        return self.means[path] + noise.reshape(len(path), *self.means.shape[1:])

    def __repr__(self) -> str:
        means, variances = (np.array2string(a, separator=", ") for a in (self.means, self.variances))
        return f"GaussianEmission(means={means}, variances={variances})"


def _is_positive(variance: Floats) -> bool:
    diagonal = variance if variance.ndim == 1 else variance.diagonal()
    if diagonal.min() < 1e-300 or variance.ndim == 1:
        return diagonal.min() >= 1e-300
    correlation = variance / np.outer(np.sqrt(diagonal), np.sqrt(diagonal))
    return abs(correlation - correlation.T).max() < 1e-9 and np.linalg.eigvalsh(correlation)[0] > 1e-14


def _patterns(x: Floats) -> Iterator[tuple[Any, Flags]]:
    """Group the readings by which coordinates they have. Yield (rows, seen), but not for those with none."""
    present = ~np.isnan(x)
    if present.all():
        yield slice(None), np.ones(x.shape[1], bool)
        return
    patterns, group = np.unique(present, axis=0, return_inverse=True)
    yield from ((group.ravel() == g, seen) for g, seen in enumerate(patterns) if seen.any())


def _best_covariance(spread: Floats, least: Floats, before: Floats) -> Floats:
    """Return the readings' covariance, with any direction in which they hardly vary made a little wider.

    If that fits them worse than the covariance `before`, that one stays, so the likelihood never falls.
    """
    deviations = np.sqrt(np.maximum(least, 1e-10 * spread.diagonal()))
    units = np.outer(deviations, deviations)
    values, vectors = np.linalg.eigh(spread / units)
    if values[0] >= 1:
        return (spread + spread.T) / 2
    widened = (vectors * np.maximum(values, 1.0)) @ vectors.T

    def misfit(covariance: Floats) -> float:
        return np.linalg.slogdet(covariance)[1] + np.trace(np.linalg.solve(covariance, spread / units))

    return widened * units if misfit(widened) < misfit(before / units) else before
