"""The features of a dense field's points: what its Gaussian kernels measure distance in."""

import math
from typing import Any, NamedTuple

import numpy as np

from ...core.errors import ModelError
from ...core.potentials import as_floats
from ...kernels.arrays import Floats

Shape = tuple[int, ...]
_MOST_WIDTHS = 1e12  # further from 0 than this, a float cannot place a point within its simplex


class Feature(NamedTuple):
    """One number for each point, kept in the type that it came in, and the kernel's width along it."""

    values: np.ndarray
    sigma: float


def numbers(values: Any, what: str) -> np.ndarray:
    """Return an array of real numbers, without copying one that already is."""
    try:
        plain = type(values) is np.ndarray and values.dtype.kind in "biuf"
        return values if plain else as_floats(values)
    except ModelError as error:
        raise ModelError(f"the {what}: {error}") from None


def positive(values: Any, name: str, count: int) -> Floats:
    """Return `count` positive numbers, given one or all of them."""
    array = numbers(values, name)
    if array.shape not in ((), (count,)) or not ((array > 0) & (array < math.inf)).all():
        several = f", or {count} of them" if count > 1 else ""
        raise ModelError(f"{name} must be a positive number{several}, not {values!r}")
    return np.broadcast_to(array.astype(float), count)


def positions(shape: Shape, sigma: Any, spacing: Floats | float = 1.0) -> list[Feature]:
    """Return the coordinates of a grid's points. The last axis comes first, as x does before y."""
    sigmas = positive(sigma, "sigma", len(shape)) / spacing
    _check_reach(np.array(shape), sigmas, "sigma")
    coordinates = np.indices(shape, np.min_scalar_type(max(shape))).reshape(len(shape), -1)
    return [*map(Feature, coordinates, sigmas)][::-1]


def channels(values: Any, shape: Shape, sigma: Any, what: str, sigma_name: str) -> list[Feature]:
    """Return the channels of an array that has a number or a vector for each point."""
    array = numbers(values, what)
    if shape not in (array.shape, array.shape[:-1]) or not array.size:
        raise ModelError(
            f"the {what}: its shape is {array.shape}, but the field's is {shape}; "
            "only a last axis of channels may be added"
        )
    columns = array.reshape(math.prod(shape), -1).T
    sigmas = positive(sigma, sigma_name, len(columns))
    reach = np.abs([float(array.min()), float(array.max())]).max()
    if not np.isfinite(reach):
        place = tuple(np.argwhere(~np.isfinite(array))[0].tolist())
        raise ModelError(f"the {what}: there is {array[place]} at {place}")
    if reach / _MOST_WIDTHS > sigmas.min():
        _check_reach(np.abs(columns.astype(float)).max(axis=1), sigmas, sigma_name)
    return [*map(Feature, columns, sigmas)]


def _check_reach(reach: np.ndarray, sigmas: Floats, name: str) -> None:
    if (reach / _MOST_WIDTHS > sigmas).any():
        raise ModelError(f"{name} is too small: values reach more than {_MOST_WIDTHS:g} times it")


def scaled(features: list[Feature], points: slice) -> Floats:
    """Return [features, points], in units of the kernel's widths."""
    result = np.empty((len(features), len(features[0].values[points])))
    for row, (values, sigma) in zip(result, features):
        np.divide(values[points], sigma, out=row, dtype=float)
    return result
