"""Linear-Gaussian factors, and the sparse least-squares system that a list of them adds up to."""

import math
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...core.inputs import finite
from ...core.labels import Axis
from ...errors import ModelError
from ...inference.gaussian.covariances import whitening
from ...runtime.arrays import Floats, Ints


class Residuals(NamedTuple):
    """The log weight constant - |A x - b|^2 / 2. Kept in this form, it loses no digits when x is far from 0."""

    matrix: Any
    target: Floats
    constant: float = 0.0

    def log_weight(self, x: Floats) -> float:
        return self.constant - float(np.square(self.matrix @ x - self.target).sum()) / 2

    def gradient(self, x: Floats) -> Floats:
        return self.matrix.T @ (self.target - self.matrix @ x)


def read_covariance(covariance: ArrayLike, size: int, what: str, axis: Axis) -> Floats:
    """Return a symmetric matrix, given that, its diagonal, or one variance for all."""
    matrix = finite(covariance, what, (), (size,), (size, size), axes=[axis, axis])
    matrix = matrix if matrix.ndim == 2 else matrix * np.eye(size)
    deviations = np.sqrt(abs(matrix.diagonal()))
    if (abs(matrix - matrix.T) > 1e-8 * np.outer(deviations, deviations)).any():
        raise ModelError(f"the {what} must be symmetric, not {matrix.tolist()}")
    return matrix


class LinearGaussian:
    """The factor N(sum_v A_v x_v; mean, covariance), where `terms` maps each variable's name to its A_v.

    A matrix makes its variable a vector, with an entry for each column. A vector is a matrix of one row. A number
    multiplies a variable of the factor's own size, which is a scalar unless a matrix or the mean says otherwise.

    >>> fg.LinearGaussian({"b": 1, "a": -2}, mean=3, covariance=0.25)  # b = 2 a + 3 + noise
    <LinearGaussian over 'b', 'a'>
    """

    def __init__(self, terms: Mapping[Hashable, Any], mean: Any = 0.0, covariance: ArrayLike = 1.0) -> None:
        if not isinstance(terms, Mapping) or not terms:
            raise ModelError(f"the terms must map at least one variable to its coefficient, not {terms!r}")
        rows = Axis("the rows")
        mean = finite(mean, "mean", axes=[rows])
        self._columns = {name: Axis(name) for name in terms}
        given = {
            name: finite(a, f"coefficient of {name!r}", axes=[rows, self._columns[name]]) for name, a in terms.items()
        }
        shapes = [a.shape[:-1] for a in given.values()]
        shapes += [mean.shape, finite(covariance, "covariance", axes=[rows, rows]).shape]
        own = next((shape[:1] for shape in shapes if shape), ())
        size = math.prod(own)
        white, self._constant = whitening(read_covariance(covariance, size, "covariance", rows))
        self._target = white @ np.broadcast_to(finite(mean, "mean", (), (size,)), size)
        for name, a in given.items():
            if not a.ndim:  # the variable's entries are then the factor's rows
                self._columns[name] = Axis(name, rows.labels)
        self._terms: dict[Hashable, tuple[tuple[int, ...], Floats]] = {}
        for name, a in given.items():
            if a.ndim > 2 or (a.ndim and len(np.atleast_2d(a)) != size):
                raise ModelError(f"the coefficient of {name!r} has shape {a.shape}, but the factor has {size} rows")
            self._terms[name] = (a.shape[-1:], white @ np.atleast_2d(a)) if a.ndim else (own, white * a)

    def __repr__(self) -> str:
        return f"<LinearGaussian over {', '.join(map(repr, self._terms))}>"


def stack(factors: Iterable[LinearGaussian]) -> tuple[Residuals, dict[Hashable, Ints], dict[Hashable, Axis]]:
    """Return the rows of all the factors as one system, and each variable's columns in it, and their labels."""
    from scipy import sparse

    factors, height, width = list(factors), 0, 0
    if not factors or not all(isinstance(factor, LinearGaussian) for factor in factors):
        raise ModelError("expected a list of one or more LinearGaussian factors")
    places: dict[Hashable, Ints] = {}
    entries, axes = [], dict[Hashable, Axis]()
    for factor in factors:
        for name, (shape, block) in factor._terms.items():
            if name not in places:
                places[name], width = width + np.arange(block.shape[1]).reshape(shape), width + block.shape[1]
            if places[name].size != block.shape[1]:
                raise ModelError(f"variable {name!r} has size {places[name].size}, but {block.shape[1]} in {factor}")
            block = block[:, axes.setdefault(name, Axis(name)).order(factor._columns[name])]
            rows, columns = np.nonzero(block)
            entries.append((block[rows, columns], height + rows, places[name].ravel()[columns]))
        height += len(factor._target)
    labelled = {name: axis for name, axis in axes.items() if axis.labels}
    values, rows, columns = map(np.concatenate, zip(*entries))
    matrix = sparse.csr_array((values, (rows, columns)), (height, width))
    target = np.concatenate([factor._target for factor in factors])
    return Residuals(matrix, target, sum(factor._constant for factor in factors)), places, labelled
