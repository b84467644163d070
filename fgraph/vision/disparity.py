"""Stereo: the labels are disparities, which are inversely proportional to depth."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.pixels import read_image, value_range
from ..core.smoothness import TruncatedLinear
from ..errors import ModelError
from ..inference.estimates import Estimate, solve
from ..models.images.sites import Sites
from ..models.markov import MarkovNetwork
from ..runtime.arrays import Floats
from ..runtime.options import check_counts
from .checks import check_size, check_weight

# In grey levels, out of the 255 that the pair's range is scaled to.
_WORST_MATCH = 12.0  # an occluded pixel matches nothing, and must not outweigh its neighbours
_FLAT = 8.0  # a smaller step in colour is unlikely to be a step in depth


def stereo(
    left: ArrayLike, right: ArrayLike, disparities: int, *, solver: Callable[..., Any] | None = None, **settings: Any
) -> Estimate:
    """Return how far to the left each pixel of the `left` image lies in the `right` one. See `stereo_model`.

    >>> left = np.random.default_rng(0).random((6, 30))
    >>> fg.stereo(left, np.roll(left, -2, axis=1), disparities=5).values[0, 10:20]
    array([2, 2, 2, 2, 2, 2, 2, 2, 2, 2])
    """
    return solve(stereo_model(left, right, disparities, **settings), "map", solver)


def stereo_model(
    left: ArrayLike, right: ArrayLike, disparities: int, *, smoothness: float = 3.0, cap: float = 2
) -> MarkovNetwork:
    """Return the field "x" of disparities 0, 1, ..., for a rectified pair of grey or colour images.

    The data term is `matching_costs`. Neighbours cost smoothness * min(|difference|, cap), and twice that where the
    left image is flat. With `cap=1` that is the Potts model.

    >>> fg.stereo_model(np.eye(4), np.eye(4), disparities=3)
    <MarkovNetwork: 16 variables, 40 factors>
    """
    costs, sites = matching_costs(left, right, disparities), Sites.grid(np.shape(left)[:2])
    scaled = _read_pair(left, right)[0]
    flat = sites.squared_steps(scaled) < _FLAT**2 * scaled.shape[2]
    return sites.mrf(costs, TruncatedLinear(check_weight(smoothness) * np.where(flat, 2.0, 1.0), cap))


def matching_costs(left: ArrayLike, right: ArrayLike, disparities: int) -> Floats:
    """Return costs [rows, columns, disparities] for matching left[i, j] with right[i, j - d].

    The cost is Birchfield and Tomasi's (1998), which forgives a shift of half a pixel. It is averaged over colours,
    on a scale where the images' range is 255, and truncated at 12. A match outside the image costs half of that.

    >>> fg.matching_costs([[0, 0, 0, 255]], [[0, 0, 255, 255]], 2)[0, 0]
    array([0., 6.])
    """
    check_counts(disparities=disparities)
    pair = _read_pair(left, right)
    rows, columns, _ = pair[0].shape
    check_size(rows * columns, disparities, "fewer disparities")
    ours, theirs = (_with_range(np.moveaxis(image, 2, 0).astype(np.float32, order="C")) for image in pair)
    costs = np.full((disparities, rows, columns), _WORST_MATCH / 2, np.float32)
    for d in range(min(disparities, columns)):
        a, b = ours[..., d:], theirs[..., : columns - d]
        costs[d, :, d:] = np.minimum(np.minimum(_outside(a, b), _outside(b, a)).mean(axis=0), _WORST_MATCH)
    return np.moveaxis(costs, 0, 2).astype(float, order="C")


def _with_range(image: np.ndarray) -> np.ndarray:
    """Stack each pixel with the lowest and the highest value within half a pixel of it along its row."""
    padded = np.pad(image, [(0, 0), (0, 0), (1, 1)], mode="edge")
    near = np.stack([image, (image + padded[..., :-2]) / 2, (image + padded[..., 2:]) / 2])
    return np.stack([image, near.min(axis=0), near.max(axis=0)])


def _outside(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return how far a's values lie outside b's ranges."""
    return np.maximum(np.maximum(b[1] - a[0], a[0] - b[2]), 0)


def _read_pair(left: ArrayLike, right: ArrayLike) -> tuple[Floats, Floats]:
    a, b = read_image(left, "left image"), read_image(right, "right image", like=left)
    if a.shape != b.shape or a.ndim not in (2, 3):
        raise ModelError(
            f"the images need the same shape, (rows, columns) with or without colours, not {a.shape} and {b.shape}"
        )
    low, high = value_range(np.stack([a, b]))
    scale = 255 / (high - low or 1)
    return np.atleast_3d((a - low) * scale), np.atleast_3d((b - low) * scale)
