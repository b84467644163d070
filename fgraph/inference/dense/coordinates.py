"""The features of a dense field's points: what its Gaussian kernels measure distance in."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...core.inputs import check_finite, numbers, positive
from ...core.labels import Axis, by_row_order, in_order
from ...core.pixels import check_channels, value_range
from ...errors import ModelError
from ...runtime.arrays import Floats

Shape = tuple[int, ...]
_MOST_WIDTHS = 1e12  # further from 0 than this, a float cannot place a point within its simplex


class Feature(NamedTuple):
    """One number for each point, kept in the type that it came in, and the kernel's width along it."""

    values: np.ndarray
    sigma: float


def positions(shape: Shape, sigma: ArrayLike, spacing: Floats | float = 1.0) -> list[Feature]:
    """Return the coordinates of a grid's points. The last axis comes first, as x does before y."""
    sigmas = positive(sigma, "sigma", len(shape)) / spacing
    _check_reach(np.array(shape), sigmas, "sigma")
    coordinates = np.indices(shape, np.min_scalar_type(max(shape))).reshape(len(shape), -1)
    return [*map(Feature, coordinates, sigmas)][::-1]


def channels(values: Any, shape: Shape, sigma: ArrayLike, what: str, sigma_name: str) -> list[Feature]:
    """Return the channels of an array that has a number or a vector for each point."""
    names = Axis(f"the {what}")
    array = numbers(by_row_order(values), what, [names] if hasattr(values, "columns") and len(shape) == 1 else ())
    check_channels(array, shape, what)
    columns = array.reshape(math.prod(shape), -1).T
    sigmas = positive(in_order(sigma, [names]), sigma_name, len(columns))
    check_finite(array, what)
    reach = np.abs([float(array.min()), float(array.max())]).max()
    if reach / _MOST_WIDTHS > sigmas.min():
        _check_reach(np.abs(columns.astype(float)).max(axis=1), sigmas, sigma_name)
    return [*map(Feature, columns, sigmas)]


def grey_level(image: ArrayLike) -> float:
    """Return the size of one step out of 255, in the image's units."""
    values = numbers(image, "image")
    check_finite(values, "image")
    black, white = value_range(values) if values.size else (0, 0)
    return (white - black) / 255 or 1.0


def colours(image: Any, shape: Shape, sigma: Any) -> list[Feature]:
    """Return an image's channels. The default width is Krähenbühl and Koltun's."""
    return channels(
        image, shape, 13 * grey_level(by_row_order(image)) if sigma is None else sigma, "image", "color_sigma"
    )


def _check_reach(reach: np.ndarray, sigmas: Floats, name: str) -> None:
    if (reach / _MOST_WIDTHS > sigmas).any():
        raise ModelError(f"{name} is too small: values reach more than {_MOST_WIDTHS:g} times it")


def scaled(features: list[Feature], points: slice) -> Floats:
    """Return [features, points], in units of the kernel's widths."""
    result = np.empty((len(features), len(features[0].values[points])))
    for row, (values, sigma) in zip(result, features):
        np.divide(values[points], sigma, out=row, dtype=float)
    return result
