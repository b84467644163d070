"""Gaussian Markov random fields, and exact inference in them."""

import copy
import math
from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...core.inputs import finite, numbers
from ...core.labels import Axis, index_of
from ...core.text import listing
from ...errors import EvidenceError, ModelError, RangeError
from ...inference.gaussian.precision import Precision, read_precision
from ...runtime.arrays import Floats, Ints
from ...runtime.memory import check_memory
from ...runtime.options import Seed, check_counts, generator
from ..images.sites import Sites, as_sites, on_edges, on_sites
from .factors import LinearGaussian, Residuals, stack

_MOST_CORRECTIONS = 4


class _Canonical(NamedTuple):
    """The log weight h . x - x . J x / 2."""

    precision: Any
    information: Floats

    def log_weight(self, x: Floats) -> float:
        return float((x * (self.information - self.precision @ x / 2)).sum())

    def gradient(self, x: Floats) -> Floats:
        return self.information - self.precision @ x


class _Centred(NamedTuple):
    """The log weight -(x - mean) . J (x - mean) / 2."""

    precision: Any
    mean: Floats

    def log_weight(self, x: Floats) -> float:
        return -float(((x - self.mean) * (self.precision @ (x - self.mean))).sum()) / 2

    def gradient(self, x: Floats) -> Floats:
        return self.precision @ (self.mean - x)


class GaussianMRF:
    """Real variables with the weight exp(h . x - x . J x / 2). Two are neighbours where J is not 0.

    J is the `precision`, a SciPy sparse matrix or an array, and h is the `information`. Given a `mean` instead,
    the weight is exp(-(x - mean) . J (x - mean) / 2). Answers have the shape of whichever is given, or `shape`.
    They are exact, and raise `ModelError` unless J is positive definite once the evidence is in.

    >>> field = fg.GaussianMRF([[2, -1], [-1, 2]], information=[1, 1])
    >>> field.mean(), field.variances().round(3)
    (array([1., 1.]), array([0.667, 0.667]))
    >>> field.condition({0: 3.0}).mean()
    array([3., 2.])
    """

    def __init__(self, precision: Any, information: Any = None, *, mean: Any = None, shape: Any = None) -> None:
        if information is not None and mean is not None:
            raise ModelError("give the information or the mean, not both")
        axis = Axis("the variables")
        matrix = read_precision(precision, axis)
        size, what = matrix.shape[0], "information" if mean is None else "mean"
        given = next(v for v in (mean, information, 0.0) if v is not None)
        given = finite(given, what, axes=lambda: [axis] if np.ndim(given) == 1 else [])
        if given.ndim and given.size != size:
            raise ModelError(f"the {what} has shape {given.shape}, but the precision has {size} rows")
        try:
            self._index = np.arange(size).reshape((given.shape or size) if shape is None else shape)
        except (TypeError, ValueError):
            raise ModelError(f"the shape {shape!r} does not fit {size} variables") from None
        vector = np.broadcast_to(given.ravel(), size)
        self.shape = self._index.shape
        self._weight: Any = (_Canonical if mean is None else _Centred)(matrix, vector)
        self._names: dict[Hashable, Any] = {}
        self._entries: dict[Hashable, Axis] = {}  # the labels of each vector's entries
        if isinstance(axis.labels, tuple):
            self._names = dict(zip(axis.labels, self._index.ravel()))
        # J and h cover only the variables that are `_free`; `_observed` has the others' values, and 0 for those.
        self._precision, self._information = Precision(matrix), vector if mean is None else matrix @ vector
        self._free, self._observed = np.ones(size, bool), np.zeros(size)

    @classmethod
    def from_sites(
        cls, sites: Any, coupling: ArrayLike | None = None, precision: Any = 1.0, values: Any = 0.0
    ) -> "GaussianMRF":
        """Return the field with energy sum_v precision (x_v - values_v)^2 / 2 + sum_uv coupling (x_u - x_v)^2 / 2.

        `sites` is a `Sites`, a grid's shape or a networkx graph, whose nodes then name the variables. The others
        are one number, or one for each edge or site. The coupling is by default the edges' strength.

        >>> fg.GaussianMRF.from_sites((1, 3), coupling=1, values=[[8, 0, 0]]).mean()
        array([[5., 2., 1.]])
        """
        from scipy import sparse

        sites = as_sites(sites)
        coupling = on_edges(sites, sites.strength if coupling is None else coupling, "coupling")
        precision, values = on_sites(sites, precision, "precision"), on_sites(sites, values, "values")
        if (coupling < 0).any() or (precision < 0).any():
            raise ModelError("the coupling and the precision must not be negative")
        entries = np.outer(np.sqrt(coupling), [1, -1]).ravel()  # a row x_u - x_v for each edge
        start = np.arange(0, len(entries) + 1, 2)
        steps = sparse.csr_array((entries, sites.pairs.ravel(), start), (len(coupling), len(values)))
        rows = sparse.vstack([steps, sparse.diags_array(np.sqrt(precision), format="csr")])
        target = np.r_[np.zeros(len(coupling)), np.sqrt(precision) * values]
        return cls._from_residuals(Residuals(rows, target), sites.shape)._named(sites)

    @classmethod
    def from_factors(cls, factors: Iterable[LinearGaussian]) -> "GaussianMRF":
        """Return the product of `LinearGaussian` factors. Each is a density, so log Z is a log likelihood.

        >>> prior = fg.LinearGaussian({"position": 1}, mean=[0, 0], covariance=4)
        >>> sensor = fg.LinearGaussian({"reading": 1, "position": [-1, -1]})
        >>> fg.GaussianMRF.from_factors([prior, sensor]).condition({"reading": 9}).mean("position")
        array([4., 4.])
        """
        residuals, places, entries = stack(factors)
        field = cls._from_residuals(residuals)
        field._names, field._entries = places, entries
        return field

    @classmethod
    def _from_residuals(cls, residuals: Residuals, shape: Any = None) -> "GaussianMRF":
        transposed = residuals.matrix.T.tocsr()
        precision = transposed @ residuals.matrix
        precision.sort_indices()
        field = cls(precision, transposed @ residuals.target, shape=shape)
        field._weight = residuals
        return field

    def _named(self, sites: Sites) -> "GaussianMRF":
        self._names = dict(zip(sites.names, self._index.ravel()))
        return self

    @property
    def variables(self) -> tuple[Hashable, ...]:
        """The names, in the order of their entries. A field without names is indexed like an array.

        >>> fg.GaussianMRF.from_factors([fg.LinearGaussian({"b": 1, "a": -2})]).variables
        ('b', 'a')
        """
        return tuple(self._names)

    @property
    def precision(self) -> Any:
        """A copy of J, over the entries that are not observed, as a SciPy sparse array.

        >>> fg.GaussianMRF.from_sites(2).precision.toarray()
        array([[ 2., -1.], [-1.,  2.]])
        """
        return self._precision.matrix.copy()

    @property
    def information(self) -> Floats:
        """A copy of h, over the entries that are not observed.

        >>> fg.GaussianMRF([[4]], mean=[2]).information
        array([8.])
        """
        return self._information.copy()

    def condition(self, evidence: Any) -> "GaussianMRF":
        """Return the field given some values: a mapping from names or indices, or an array with NaN for unknown.

        Observed variables stay in the answers, with variance 0, and log Z includes their weight.

        >>> fg.GaussianMRF.from_sites(4, precision=0).condition([0, np.nan, np.nan, 6]).mean().round(9)
        array([0., 2., 4., 6.])
        """
        values = self._read_evidence(evidence)
        seen = ~np.isnan(values)
        if (seen & ~self._free & (values != self._observed)).any():
            raise EvidenceError("a variable is already observed, with another value")
        keep, matrix, field = ~seen[self._free], self._precision.matrix, copy.copy(self)
        field._free, field._observed = self._free & ~seen, np.where(seen, values, self._observed)
        field._information = (self._information - matrix @ field._observed[self._free])[keep]
        field._precision = Precision(matrix[keep][:, keep])
        for answer in "_mean", "_variances":
            vars(field).pop(answer, None)
        return field

    def mean(self, variable: Any = None) -> Any:
        """Return the mean, which is also the most probable value, of the whole field or of one variable.

        >>> float(fg.GaussianMRF([[4]], [2]).mean(0))
        0.5
        """
        return self._mean[self._places(variable)]

    def variances(self, variable: Any = None) -> Any:
        """Return the marginal variances, the diagonal of J^-1, of the whole field or of one variable.

        >>> fg.GaussianMRF.from_sites(3).variances().round(3)
        array([0.625, 0.5  , 0.625])
        """
        return self._variances[self._places(variable)]

    def covariance(self, first: Any, second: Any = None) -> Any:
        """Return the covariance between two variables, or of one with itself. It takes a solve for each entry.

        >>> float(fg.GaussianMRF.from_sites(3).covariance(0, 2).round(3))
        0.125
        """
        rows, columns = self._places(first), self._places(first if second is None else second)
        units = np.zeros((self._index.size, columns.size))
        units[columns.ravel(), np.arange(columns.size)] = 1
        solved = self._spread(self._precision.solve_directly(units[self._free]).T, 0.0)
        return solved.T[rows].reshape(rows.shape + columns.shape)[()]

    def log_z(self) -> float:
        """Return the log of the weight's integral over the variables that are not observed.

        >>> math.isclose(fg.GaussianMRF([[1]]).log_z(), math.log(2 * math.pi) / 2)
        True
        """
        volume = self._precision.size * math.log(math.tau) - self._precision.log_determinant()
        return self._weight.log_weight(self._mean) + volume / 2

    def log_density(self, values: Any) -> float:
        """Return the log density of an array of the field's shape. Its observed entries are not read.

        >>> round(fg.GaussianMRF([[1]]).log_density([1]), 4)
        -1.4189
        """
        x = np.where(self._free, finite(values, "values", self.shape, axes=self._axes()).ravel(), self._observed)
        return self._weight.log_weight(x) - self.log_z()

    def sample(self, count: int = 1, variable: Any = None, *, seed: Seed = None) -> Floats:
        """Return independent samples [count, *shape] of the whole field, or of one variable.

        >>> fg.GaussianMRF.from_sites((4, 5)).sample(3, seed=0).shape
        (3, 4, 5)
        """
        check_counts(count=count)
        check_memory(40 * count * self._index.size, f"{count:,} samples of {self._index.size:,} variables")
        noise = self._precision.correlate(generator(seed).normal(size=(count, self._precision.size)).T)
        return (self._mean + self._spread(noise.T, 0.0))[:, self._places(variable)]

    @cached_property
    def _mean(self) -> Floats:
        x = self._spread(self._precision.solve(self._information), self._observed)
        # Forming h loses digits when x is far from 0. The weight's own gradient has them, and corrects the answer.
        if self._precision.size and (self._precision.is_factored or abs(x).max() > 1e3 * np.ptp(x)):
            for _ in range(_MOST_CORRECTIONS):
                step = self._spread(self._precision.solve(self._weight.gradient(x)[self._free]), 0.0)
                x = x + step
                if abs(step).max() <= 1e-13 * abs(x).max():
                    break
        return x

    @cached_property
    def _variances(self) -> Floats:
        every = np.arange(self._precision.size)
        return self._spread(self._precision.inverse_at(every, every), 0.0)

    def _spread(self, free: Floats, observed: Any) -> Floats:
        """Return values for all entries, given those for the free ones along the last axis."""
        if not np.isfinite(free).all():
            raise RangeError("the answer is too large for a float; rescale the variables")
        if self._free.all():
            return free
        result = np.full((*free.shape[:-1], len(self._free)), observed)
        result[..., self._free] = free
        return result

    def _places(self, variable: Any) -> Ints:
        try:
            if variable is None:
                return self._index
            return np.asarray(self._names[variable] if self._names else self._index[variable])
        except (KeyError, IndexError, TypeError):
            known = f"variables are {listing(self._names)}" if self._names else f"shape is {self.shape}"
            raise EvidenceError(f"the field has no variable {variable!r}; its {known}") from None

    def _axes(self, variable: Any = None) -> list[Axis]:
        if variable is not None:
            if not self._names:
                return []
            labels = self._entries[variable].labels if variable in self._entries else None
            return [Axis(f"the entries of {variable!r}", labels or range(np.size(self._names[variable])))]
        are_scalars = len(self._names) == self._index.size == len(self._index)
        return [Axis("the variables", list(self._names))] if are_scalars else []

    def _read_evidence(self, evidence: Any) -> Floats:
        values = np.full(self._index.size, np.nan)
        if self._names and index_of(evidence) is not None and all(name in self._names for name in evidence.index):
            evidence = dict(evidence.items())
        for name, value in evidence.items() if isinstance(evidence, Mapping) else [(None, evidence)]:
            places, what = self._places(name), "evidence" if name is None else f"evidence for {name!r}"
            try:
                value = numbers(value, what, self._axes(name), gaps=True)
            except ModelError as error:
                raise EvidenceError(str(error)) from None
            if value.shape != places.shape or np.isinf(value).any():
                raise EvidenceError(f"the {what} has shape {value.shape}; it needs {places.shape} and no infinity")
            if (abs(values[places] - value) > 0).any():
                raise EvidenceError(f"the {what} contradicts another part of it")
            values[places] = np.where(np.isnan(value), values[places], value)
        return values

    def __repr__(self) -> str:
        return f"<GaussianMRF: shape {self.shape}, {np.count_nonzero(~self._free):,} observed>"


def adjacency(sites: Sites, weights: Floats) -> Any:
    """Return the symmetric sparse matrix that has these weights on the edges."""
    from scipy import sparse

    half = sparse.csr_array((weights, tuple(sites.pairs.T)), (math.prod(sites.shape),) * 2)
    return half + half.T
