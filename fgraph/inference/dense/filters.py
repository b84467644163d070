"""Gaussian filters in feature space: the fast one on a permutohedral lattice, and the exact one.

With K_ij = exp(-|f_i - f_j|^2 / 2) and D = diag(K 1), both multiply by D^(-1/2) K D^(-1/2).

Points are cut into bands. Each band splats onto its own copy of the vertices that it touches, so threads never
write to the same place, and sums come out the same however many threads there are.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...errors import OptionError, TooLargeError
from ...runtime.arrays import Offsets
from ...runtime.lanes import Matrix
from ...runtime.threads import parallel_map
from . import filter_kernels, permutohedral
from .coordinates import Feature, scaled
from .permutohedral import Codes

BAND = 2**15
MOST_EXACT_POINTS = 10_000  # they fit in one band


def bands(count: int) -> list[slice]:
    """Cut range(count) into one band, or an even number of equal ones."""
    size = math.ceil(count / (1 if count <= BAND // 2 else 2 * math.ceil(count / (2 * BAND))))
    return [slice(first, min(first + size, count)) for first in range(0, count, size)]


class Band(NamedTuple):
    points: slice
    corners: Offsets  # [points, corners]: rows of the band's own table of vertices
    weights: np.ndarray  # [points, corners]: barycentric weights, times D^(-1/2)
    vertices: Offsets  # the row of the filter's table that each row of the band's stands for

    def splat(self, values: Matrix) -> Matrix:
        """Return the band's own table of vertices, given values for its points."""
        table = np.zeros((len(self.vertices), values.shape[1]), values.dtype)
        self._prepare(filter_kernels.splat, values)(values, self.corners, self.weights, table)
        return table

    def slice(self, table: Matrix, base: Matrix, out: Matrix) -> None:
        """Set `out` to `base` plus the filter's table, read at the band's points."""
        own = table.take(self.vertices, axis=0)
        self._prepare(filter_kernels.slice_at, out)(own, self.corners, self.weights, base, out)

    def _prepare(self, function: Any, values: Matrix) -> Callable[..., None]:
        return function.prepare(4 * self.corners.size, WIDTH=values.shape[1])


class GaussianFilter(ABC):
    """Splat values onto vertices, blur them there, and slice the result at the points."""

    def __init__(self, parts: Sequence[Band], size: int) -> None:
        self.bands, self.size = parts, size
        degree = self.apply(np.ones((parts[-1].points.stop, 1), np.float32))
        parallel_map(lambda band: np.divide(band.weights, np.sqrt(degree[band.points]), band.weights), parts)

    def apply(self, values: Matrix, transposed: bool = False) -> Matrix:
        """Filter values[points, channels], which are contiguous float32 or float64."""
        tables = parallel_map(lambda band: band.splat(values[band.points]), self.bands)
        blurred, out = self.blur(self.merge(tables), 1.0, transposed), np.zeros(values.shape, values.dtype)
        parallel_map(lambda band: band.slice(blurred, out[band.points], out[band.points]), self.bands)
        return out

    def merge(self, tables: Sequence[Matrix]) -> Matrix:
        """Add up the bands' tables."""
        merged = np.zeros((self.size, tables[0].shape[1]), tables[0].dtype)
        for band, table in zip(self.bands, tables):
            filter_kernels.add_rows.prepare(2 * len(table), WIDTH=table.shape[1])(table, band.vertices, merged)
        return merged

    @abstractmethod
    def blur(self, table: Matrix, scale: float, transposed: bool = False) -> Matrix:
        """Return the blurred table times `scale`. The one given may be overwritten."""


class ExactFilter(GaussianFilter):
    """Each point is a vertex, and the blur is the whole matrix K: quadratic time and memory."""

    def __init__(self, features: list[Feature]) -> None:
        count = len(features[0].values)
        if count > MOST_EXACT_POINTS:
            raise TooLargeError(
                f"the exact filter takes up to {MOST_EXACT_POINTS:,} points, not {count:,}; use filter='lattice'"
            )
        from scipy.spatial.distance import cdist

        points = scaled(features, slice(None)).T
        exponent = cdist(points, points, "sqeuclidean")
        exponent *= -0.5
        self._matrix, own = np.exp(exponent, out=exponent), np.arange(count, dtype=np.uint32)
        whole = Band(slice(0, count), own[:, None], np.ones((count, 1), np.float32), own)
        super().__init__([whole], count)

    def blur(self, table: Matrix, scale: float, transposed: bool = False) -> Matrix:
        return (scale * (self._matrix @ table)).astype(table.dtype)


class LatticeFilter(GaussianFilter):
    """The vertices are those of the permutohedral lattice that touch a point: linear time and memory.

    Vertex 0 stands for all the absent ones, and its values stay 0.
    """

    def __init__(self, features: list[Feature]) -> None:
        shape, steps = (len(features[0].values), len(features) + 1), _steps(len(features))
        corners, weights, pieces = np.empty(shape, np.uint32), np.empty(shape, np.float32), bands(shape[0])
        found = parallel_map(lambda b: _locate(scaled(features, b), steps, corners[b], weights[b]), pieces)

        codes = np.concatenate(found)
        numbers = np.empty(len(codes), np.uint32)
        slots, known = _number(codes, numbers, len(codes))
        self._neighbours = np.zeros((len(steps), len(known), 2), np.uint32)
        link = permutohedral.link.prepare(4 * self._neighbours.size)
        parallel_map(lambda j: link(steps[j], slots, known, self._neighbours[j]), range(len(steps)))

        own = (np.insert(part, 0, 0) for part in np.split(numbers, np.cumsum([*map(len, found)])))
        super().__init__([Band(b, corners[b], weights[b], next(own)) for b in pieces], len(known))

    def blur(self, table: Matrix, scale: float, transposed: bool = False) -> Matrix:
        # Blurs along different axes do not commute where vertices are absent, so the transpose reverses them.
        blur = filter_kernels.blur.prepare(3 * self._neighbours.size, WIDTH=table.shape[1])
        spare = np.empty_like(table)
        for neighbours in self._neighbours[::-1] if transposed else self._neighbours:
            parallel_map(partial(blur, table, neighbours, scale, spare), _ranges(self.size))
            table, spare, scale = spare, table, 1.0
        return table


def filter_class(name: Any) -> Callable[[list[Feature]], GaussianFilter]:
    if not isinstance(name, str) or name not in ("lattice", "exact"):
        raise OptionError(f"filter must be 'lattice' or 'exact', not {name!r}")
    return LatticeFilter if name == "lattice" else ExactFilter


def _ranges(count: int) -> list[tuple[int, int]]:
    return [(band.start, band.stop) for band in bands(count)]


def _steps(dimensions: int) -> Codes:
    steps = np.random.PCG64(dimensions).random_raw(dimensions + 1)
    steps[-1:] -= steps.sum()
    return steps


def _locate(features: np.ndarray, steps: Codes, corners: Offsets, weights: np.ndarray) -> Codes:
    """Fill in a band's corners and weights, and return the codes of its vertices."""
    codes, scratch = np.empty(corners.shape, np.uint64), np.empty((3, len(steps), permutohedral.TILE))
    locate = permutohedral.locate.prepare((10 + len(steps)) * codes.size, DIMENSIONS=len(features))
    locate(features, steps, codes, weights, scratch)
    return _number(codes.ravel(), corners.ravel(), len(corners))[1][1:].copy()


def _number(codes: Codes, numbers: Offsets, expected: int) -> tuple[Offsets, Codes]:
    """Number the distinct codes. Return the hash table, and the code that has each number."""
    slots, known = np.zeros(2 << (expected - 1).bit_length(), np.uint32), np.empty(expected + 1, np.uint64)
    count = permutohedral.number.prepare(8 * len(codes))(codes, slots, known, numbers)
    return (slots, known[: count + 1]) if count else _number(codes, numbers, len(codes))
