"""The fully connected CRF of Krähenbühl and Koltun (2011), and mean field in it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...core.inputs import numbers, positive
from ...core.labels import Axis, check_same_index, index_of
from ...core.potentials import log
from ...errors import ModelError
from ...inference.options import check_counts
from ...inference.progress import Progress
from ...kernels import filtering
from ...kernels.label_rows import Table, for_rows
from ...kernels.threads import parallel_map
from .features import Feature, channels, colours, positions
from .filters import GaussianFilter, bands, filter_class
from .unaries import energy_of_labels, read_unaries

_LARGEST_WEIGHT = 1e15  # sums of messages then stay well within float32


class _Kernel(NamedTuple):
    filter: GaussianFilter
    weight: float
    compatibility: Table | None  # None is Potts
    features: list[Feature]  # what the filter was made from, which is what a file holds

    def messages(self, tables: list[Table]) -> Table:
        """Return the energy that each vertex hands to its points, given what the bands splatted.

        The compatibility transform is linear, so it is done here: there are fewer vertices than points.
        """
        merged = self.filter.merge(tables)
        tables.clear()
        if self.compatibility is None:  # a cost for differing is, up to a constant, a reward for agreeing
            return self.filter.blur(merged, -self.weight)
        mixed = np.empty_like(merged)
        for_rows(filtering.transform, 2 * merged.size, merged.shape[1])(merged, self.compatibility, mixed)
        return self.filter.blur(mixed, self.weight)

    def expected_energy(self, q: Table) -> float:
        matrix = 1 - np.eye(q.shape[1]) if self.compatibility is None else self.compatibility
        pairs = np.einsum("ia,ib->ab", q, self.filter.apply(q), dtype=float)
        return self.weight / 2 * float((pairs * matrix).sum())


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
        self, energy: Any = None, *, probabilities: Any = None, spacing: Any = 1.0, filter: str = "lattice"
    ) -> None:
        self._make_filter, self.filter = filter_class(filter), filter
        self._labels, self._points = Axis("the labels"), index_of(probabilities if energy is None else energy)
        self.shape, self._energy, self._offset = read_unaries(energy, probabilities, self._labels)
        self.states = self._energy.shape[1]
        self._spacing = positive(spacing, "spacing", len(self.shape))
        self._kernels: list[_Kernel] = []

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
        check_same_index(self._points, index_of(image), "the unaries and the image")
        features = positions(self.shape, sigma, self._spacing) + colours(image, self.shape, color_sigma)
        self._add(features, weight, compatibility)

    def add_kernel(self, features: Any, sigma: Any = 1.0, weight: float = 1.0, *, compatibility: Any = None) -> None:
        """Add a kernel on any features[*points, d], such as the coordinates of a point cloud.

        >>> field = fg.DenseCRF.from_labels([0, 1, -1])
        >>> field.add_kernel([[0, 0, 0], [5, 5, 5], [5, 5, 4.5]], sigma=1, weight=3)
        >>> field.infer().argmax(axis=-1)
        array([0, 1, 1])
        """
        check_same_index(self._points, index_of(features), "the unaries and the features")
        self._add(channels(features, self.shape, sigma, "features", "sigma"), weight, compatibility)

    def infer(self, iterations: int = 10) -> np.ndarray:
        """Return the marginals [*points, labels] after so many iterations of mean field. They are approximate.

        >>> fg.DenseCRF(energy=[[0, math.log(3)]]).infer().round(3)
        array([[0.75, 0.25]], dtype=float32)
        """
        check_counts(0, iterations=iterations)
        with Progress("mean field", iterations + 1) as progress:
            for q in self._mean_field(iterations):  # noqa: B007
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
        for iteration, q in enumerate(self._mean_field(iterations)):
            change, before = np.inf if before is None else np.abs(q - before).max(), q.copy()
            yield DenseStep(iteration, q.reshape(*self.shape, -1).copy(), self._free_energy(q), float(change))

    def _mean_field(self, iterations: int) -> Iterator[Table]:
        """Yield Q at the start and after each update Q_i <- softmin(U_i + messages_i). One array is reused."""
        q, kernels, pieces = np.empty_like(self._energy), tuple(self._kernels), bands(len(self._energy))
        softmin = for_rows(filtering.softmin, 15 * len(q) * (iterations + 1), self.states)

        def update(messages: list[Table], senders: tuple[_Kernel, ...], b: int) -> list[Table]:
            """Slice, normalise and splat one band, while it is in the cache."""
            energy, own = self._energy[pieces[b]], q[pieces[b]]
            for kernel, table in zip(kernels, messages):
                kernel.filter.bands[b].slice(table, energy, own)
                energy = own
            softmin(energy, own)
            return [kernel.filter.bands[b].splat(own) for kernel in senders]

        messages: list[Table] = []
        for iteration in range(iterations + 1):
            senders = kernels if iteration < iterations else ()
            by_band = parallel_map(partial(update, messages, senders), range(len(pieces)))
            splatted = [list(tables) for tables in zip(*by_band)]
            del by_band  # each kernel frees its tables once it has merged them
            messages.clear()
            yield q
            messages = parallel_map(lambda pair: pair[0].messages(pair[1]), [*zip(senders, splatted)])

    def _free_energy(self, q: Table) -> float:
        """Return the expected energy less the entropy. It is KL(Q || P) - log Z, which mean field lowers."""
        possible = q > 0
        unary = (q[possible] * (self._energy[possible] + log(q[possible]))).sum(dtype=float)
        return self._offset + float(unary) + sum(kernel.expected_energy(q) for kernel in self._kernels)

    def _add(self, features: list[Feature], weight: Any, compatibility: Any) -> None:
        weight = read_weight(weight)
        matrix = None if compatibility is None else read_compatibility(compatibility, self.states, weight, self._labels)
        features = [Feature(values.copy(), sigma) for values, sigma in features]  # the image may change later
        self._kernels.append(_Kernel(self._make_filter(features), weight, matrix, features))

    def __repr__(self) -> str:
        return f"<DenseCRF: shape {self.shape}, {self.states} labels, {len(self._kernels)} kernels>"


def read_weight(weight: Any) -> float:
    size = numbers(weight, "weight")
    if size.shape or not abs(float(size)) <= _LARGEST_WEIGHT:
        raise ModelError(f"weight must be one number within ±{_LARGEST_WEIGHT:g}, not {weight!r}")
    return float(size)


def read_compatibility(compatibility: Any, states: int, weight: float = 1.0, labels: Axis | None = None) -> Table:
    labels = labels or Axis("the labels")
    matrix = numbers(compatibility, "compatibility", [labels, labels]).astype(float)
    if matrix.shape != (states, states):
        raise ModelError(f"the compatibility has shape {matrix.shape}, but there are {states} labels")
    if not np.abs(matrix).max() <= _LARGEST_WEIGHT / max(abs(weight), 1):
        raise ModelError(f"the compatibility must be finite, and within ±{_LARGEST_WEIGHT:g} when weighted")
    if np.abs(matrix - matrix.T).max() > 1e-6 * np.abs(matrix).max():
        raise ModelError("the compatibility must be symmetric, because a pair of points has no order")
    return matrix.astype(np.float32, order="C")
