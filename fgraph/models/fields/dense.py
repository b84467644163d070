"""The fully connected CRF of Krähenbühl and Koltun (2011), and mean field in it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...core.inputs import numbers, positive
from ...core.labels import Axis, axes_of, check_same_index, index_of
from ...errors import ModelError
from ...inference.dense.coordinates import Feature, channels, colours, positions
from ...inference.dense.filters import filter_class
from ...inference.dense.mean_field import DenseKernel, free_energy, mean_field_steps
from ...inference.dense.unaries import energy_of_labels, read_unaries
from ...runtime.lanes import Matrix
from ...runtime.options import check_counts
from ...runtime.progress import Progress

_LARGEST_WEIGHT = 1e15  # sums of messages then stay well within float32


@dataclass(frozen=True, eq=False)
class DenseStep:
    """One iteration of mean field in a `DenseCRF`, with its objective and the largest change of a probability.

    >>> first, second = fg.DenseCRF(probabilities=[[0.2, 0.8]]).steps(1)
    >>> second.iteration, second.marginals.round(3), second.change
    (1, array([[0.2, 0.8]], dtype=float32), 0.0)
    """

    iteration: int
    marginals: np.ndarray
    free_energy: float
    change: float
    method = "mean field"
    exact = False

    @property
    def converged(self) -> bool:
        """Whether no probability changed by as much as 1e-4."""
        return self.change < 1e-4


class DenseCRF:
    """A random field in which every pair of points is joined, by a sum of Gaussian kernels.

    The energy is sum_i U_i(x_i) + 1/2 sum_ij sum_m w_m mu_m(x_i, x_j) k_m(i, j). Each kernel is normalised
    symmetrically, as D^(-1/2) K D^(-1/2), so weights and widths mean what they do in pydensecrf.

    Give the unaries as `energy` or as `probabilities`, of shape [*points, labels]. The points may be an image, a
    volume or a list. `spacing` is the distance between grid points along each axis, in the units of `sigma`.
    `filter="exact"` sums over all pairs, for small inputs, where the default approximates that on a lattice.

    >>> image = np.array([[0, 0, 0, 200, 200, 200]])
    >>> field = fg.DenseCRF.from_labels([[0, 1, 0, 1, 1, 1]], confidence=0.7)
    >>> field.add_gaussian(sigma=1, weight=1)
    >>> field.add_bilateral(image, sigma=80, color_sigma=13, weight=10)
    >>> field.infer(iterations=10).argmax(axis=-1)
    array([[0, 0, 0, 1, 1, 1]])
    >>> fg.DenseCRF(energy=np.zeros((4, 5, 3)))
    <DenseCRF: shape (4, 5), 3 labels, 0 kernels>
    """

    def __init__(
        self, energy: Any = None, *, probabilities: Any = None, spacing: ArrayLike = 1.0, filter: str = "lattice"
    ) -> None:
        self._make_filter, self.filter = filter_class(filter), filter
        given = probabilities if energy is None else energy
        self._labels, self._points = Axis("the labels"), index_of(given)
        self._axes = axes_of(given)[:-1] if hasattr(given, "dims") else []
        self.shape, self._energy, self._offset = read_unaries(energy, probabilities, self._labels)
        self.states = self._energy.shape[1]
        self._spacing = positive(spacing, "spacing", len(self.shape))
        self._kernels: list[DenseKernel] = []

    @classmethod
    def from_labels(
        cls,
        labels: Any,
        states: int | None = None,
        *,
        confidence: float = 0.7,
        unknown: int | None = -1,
        **options: Any,
    ) -> "DenseCRF":
        """Return a field whose unaries trust rough labels, 0 to `states` - 1, with probability `confidence`.

        A point that is marked `unknown` favours no label.

        >>> fg.DenseCRF.from_labels([0, 1, -1], confidence=0.9).infer().round(3)
        array([[0.9, 0.1], [0.1, 0.9], [0.5, 0.5]], dtype=float32)
        """
        return cls(energy_of_labels(labels, states, confidence, unknown), **options)

    def add_gaussian(self, sigma: Any = 3.0, weight: float = 3.0, *, compatibility: Any = None) -> None:
        """Add the smoothness kernel, on position alone. `sigma` is one width, or one for each axis.

        `compatibility` is a symmetric matrix mu of energies. By default it is Potts: 1 where labels differ.

        >>> field = fg.DenseCRF.from_labels([0, 0, 1, 0, 0])
        >>> field.add_gaussian(sigma=2, weight=3)
        >>> field.infer().argmax(axis=-1)
        array([0, 0, 0, 0, 0])
        """
        self._add(positions(self.shape, sigma, self._spacing), weight, compatibility)

    def add_bilateral(
        self, image: Any, sigma: Any = 80.0, color_sigma: Any = None, weight: float = 10.0, *, compatibility: Any = None
    ) -> None:
        """Add the appearance kernel, on position and colour. The image is grey, or has a last axis of channels.

        `color_sigma` is in the image's own units, whatever its type. By default it is 13/255 of the image's
        range, leaving out any hot or dead pixels.

        >>> field = fg.DenseCRF.from_labels([0, 1, -1, -1])
        >>> field.add_bilateral([0.1, 0.9, 0.1, 0.9])
        >>> field.infer().argmax(axis=-1)
        array([0, 1, 0, 1])
        """
        image = self._matched(image, "image")
        features = positions(self.shape, sigma, self._spacing) + colours(image, self.shape, color_sigma)
        self._add(features, weight, compatibility)

    def add_kernel(self, features: Any, sigma: Any = 1.0, weight: float = 1.0, *, compatibility: Any = None) -> None:
        """Add a kernel on any features[*points, d], such as the coordinates of a point cloud.

        >>> field = fg.DenseCRF.from_labels([0, 1, -1])
        >>> field.add_kernel([[0, 0, 0], [5, 5, 5], [5, 5, 4.5]], sigma=1, weight=3)
        >>> field.infer().argmax(axis=-1)
        array([0, 1, 1])
        """
        features = self._matched(features, "features")
        self._add(channels(features, self.shape, sigma, "features", "sigma"), weight, compatibility)

    def infer(self, iterations: int = 10) -> np.ndarray:
        """Return the marginals [*points, labels] after so many iterations of mean field. They are approximate.

        >>> fg.DenseCRF(energy=[[0, math.log(3)]]).infer().round(3)
        array([[0.75, 0.25]], dtype=float32)
        """
        check_counts(0, iterations=iterations)
        with Progress("mean field", iterations + 1) as progress:
            for q in mean_field_steps(self._energy, tuple(self._kernels), iterations):  # noqa: B007
                progress.advance(1)
        return q.reshape(*self.shape, -1)

    def steps(self, iterations: int = 10) -> Iterator[DenseStep]:
        """Yield a `DenseStep` for the unaries alone, and then one for each iteration.

        >>> field = fg.DenseCRF.from_labels([0, 0, 1, 0, 0], filter="exact")
        >>> field.add_gaussian(sigma=2, weight=3)
        >>> energies = [step.free_energy for step in field.steps(3)]
        >>> energies == sorted(energies, reverse=True)
        True
        """
        check_counts(0, iterations=iterations)
        before = None
        for iteration, q in enumerate(mean_field_steps(self._energy, tuple(self._kernels), iterations)):
            change, before = np.inf if before is None else np.abs(q - before).max(), q.copy()
            objective = self._offset + free_energy(self._energy, self._kernels, q)
            yield DenseStep(iteration, q.reshape(*self.shape, -1).copy(), objective, float(change))

    def _matched(self, values: Any, what: str) -> Any:
        """Put labelled points in the order of the unaries."""
        check_same_index(self._points, index_of(values), f"the unaries and the {what}")
        return numbers(values, what, self._axes, leading=True) if self._axes else values

    def _add(self, features: list[Feature], weight: Any, compatibility: Any) -> None:
        weight = read_weight(weight)
        matrix = None if compatibility is None else read_compatibility(compatibility, self.states, weight, self._labels)
        features = [Feature(values.copy(), sigma) for values, sigma in features]  # the image may change later
        self._kernels.append(DenseKernel(self._make_filter(features), weight, matrix, features))

    def __repr__(self) -> str:
        return f"<DenseCRF: shape {self.shape}, {self.states} labels, {len(self._kernels)} kernels>"


def read_weight(weight: Any) -> float:
    size = numbers(weight, "weight")
    if size.shape or not abs(float(size)) <= _LARGEST_WEIGHT:
        raise ModelError(f"weight must be one number within ±{_LARGEST_WEIGHT:g}, not {weight!r}")
    return float(size)


def read_compatibility(
    compatibility: ArrayLike, states: int, weight: float = 1.0, labels: Axis | None = None
) -> Matrix:
    labels = labels or Axis("the labels")
    matrix = numbers(compatibility, "compatibility", [labels, labels]).astype(float)
    if matrix.shape != (states, states):
        raise ModelError(f"the compatibility has shape {matrix.shape}, but there are {states} labels")
    if not np.abs(matrix).max() <= _LARGEST_WEIGHT / max(abs(weight), 1):
        raise ModelError(f"the compatibility must be finite, and within ±{_LARGEST_WEIGHT:g} when weighted")
    if np.abs(matrix - matrix.T).max() > 1e-6 * np.abs(matrix).max():
        raise ModelError("the compatibility must be symmetric, because a pair of points has no order")
    return matrix.astype(np.float32, order="C")
