"""Gaussian filtering by splat, blur and slice, and the steps of dense mean field between two filterings.

Every table has WIDTH columns. `corners` and `weights` are [points, d + 1]: see `permutohedral.py`.
"""

import numpy as np

from ...runtime.arrays import Offsets
from ...runtime.jit import kernel
from ...runtime.lanes import Matrix, exp, load, smallest, store, total

WIDTH = 1  # of the rows, fixed anew in each compiled variant


@kernel
def splat(values: Matrix, corners: Offsets, weights: np.ndarray, vertices: Matrix) -> None:
    """Share each point's values among the corners of its simplex."""
    for i in range(len(corners)):
        row = load(values, i, WIDTH)
        for k in range(corners.shape[1]):
            vertex = corners[i, k]
            store(vertices, vertex, load(vertices, vertex, WIDTH) + row * weights[i, k])


@kernel
def add_rows(values: Matrix, places: Offsets, sums: Matrix) -> None:
    for i in range(len(places)):
        store(sums, places[i], load(sums, places[i], WIDTH) + load(values, i, WIDTH))


@kernel
def blur(vertices: Matrix, neighbours: Offsets, scale: float, out: Matrix, part: tuple[int, int]) -> None:
    """Convolve with scale * (1/2, 1, 1/2) along one axis of the lattice."""
    for v in range(part[0], part[1]):
        sides = load(vertices, neighbours[v, 0], WIDTH) + load(vertices, neighbours[v, 1], WIDTH)
        store(out, v, (load(vertices, v, WIDTH) + sides * 0.5) * scale)


@kernel
def slice_at(vertices: Matrix, corners: Offsets, weights: np.ndarray, base: Matrix, out: Matrix) -> None:
    """Interpolate the vertices' values at each point, and add `base`."""
    for i in range(len(corners)):
        row = load(base, i, WIDTH)
        for k in range(corners.shape[1]):
            row = row + load(vertices, corners[i, k], WIDTH) * weights[i, k]
        store(out, i, row)


@kernel
def transform(values: Matrix, matrix: Matrix, out: Matrix) -> None:
    """out = values @ matrix. BLAS would leave its threads spinning."""
    for i in range(len(values)):
        row = load(matrix, 0, WIDTH) * values[i, 0]
        for label in range(1, WIDTH):
            row = row + load(matrix, label, WIDTH) * values[i, label]
        store(out, i, row)


@kernel
def softmin(energy: Matrix, out: Matrix) -> None:
    """Make each row of `out` proportional to exp(-energy). Three short loops overlap better than one long one."""
    for first in range(0, len(energy), 64):
        points = range(first, min(first + 64, len(energy)))
        for i in points:
            row = load(energy, i, WIDTH)
            store(out, i, row - smallest(row))
        for i in points:
            store(out, i, exp(0.0 - load(out, i, WIDTH)))
        for i in points:
            row = load(out, i, WIDTH)
            store(out, i, row * (np.float32(1) / total(row)))


@kernel
def lower_to_zero(energy: Matrix, out: Matrix) -> float:
    """Take each row's least energy from it, and return their sum: NaN if a row has NaN, -inf or only +inf."""
    taken = 0.0
    for i in range(len(energy)):
        row = load(energy, i, WIDTH)
        least = smallest(row)
        store(out, i, row - least)
        taken += np.float64(least) if total(row - least) >= 0 else np.nan
    return taken
