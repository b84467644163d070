"""The one way in for the numbers that users give, and the checks on them."""

import math
from typing import Any

import numpy as np

from ..errors import ModelError
from ..runtime.arrays import Floats, Ints
from .labels import Axes, in_order

_MISSING_KINDS = frozenset({"NoneType", "NAType", "NaTType", "MaskedConstant"})


def is_missing(value: Any) -> bool:
    """Return whether a value is None, NaN, masked, or pandas's NA or NaT."""
    if isinstance(value, (float, np.floating, np.datetime64, np.timedelta64)):
        return bool(value != value)
    return type(value).__name__ in _MISSING_KINDS


def read_array(values: Any, axes: Axes = (), *, gaps: bool = False, leading: bool = False) -> np.ndarray:
    """Return an array of real numbers, without copying one that already is. `in_order` explains the axes.

    With `gaps`, what is missing or masked becomes NaN. Otherwise a mask is refused.
    """
    if type(values) is np.ndarray and values.dtype.kind in "biuf":
        return values
    values = in_order(values, axes, leading)
    try:
        if isinstance(values, dict):
            raise ValueError("not a dict; use nested lists, or a function of the states")
        if hasattr(values, "recordmask") and np.ma.is_masked(values):
            if not gaps:
                raise ValueError("some entries are masked; fill them in")
            return np.where(values.mask, np.nan, _real(np.asarray(values.filled(0))))
        return _real(np.asarray(values))
    except (TypeError, ValueError, OverflowError) as error:
        raise ModelError(f"the values must be a rectangular array of real numbers ({error})") from None


def _real(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind in "biuf":
        return array
    if array.dtype.kind != "O":
        raise ValueError(f"they have type {array.dtype.name}")
    if any(isinstance(item, (str, bytes)) for item in array.flat):
        raise ValueError("some are text")
    return np.array([np.nan if is_missing(item) else item for item in array.flat], float).reshape(array.shape)


def as_floats(values: Any, axes: Axes = (), *, gaps: bool = False, leading: bool = False) -> Floats:
    """Copy a user's numbers, so that changing them later does not change a model."""
    return read_array(values, axes, gaps=gaps, leading=leading).astype(np.float64, order="C")


def as_states_array(values: Any, axes: Axes = (), *, leading: bool = False) -> np.ndarray:
    """Return an array of states or other names, with None where one is masked. Lists keep their items' types."""
    values = in_order(values, axes, leading)
    if hasattr(values, "recordmask"):
        return np.where(values.mask, np.array(None), values.data) if np.ma.is_masked(values) else values.data
    return np.asarray(values, None if hasattr(values, "dtype") else object)


def numbers(values: Any, what: str, axes: Axes = (), *, gaps: bool = False, leading: bool = False) -> np.ndarray:
    """Return `read_array`, with errors that say `what` was being read."""
    try:
        return read_array(values, axes, gaps=gaps, leading=leading)
    except ModelError as error:
        raise ModelError(f"the {what}: {error}") from None


def finite(
    values: Any,
    what: str,
    *shapes: tuple[int, ...],
    axes: Axes = (),
    leading: bool = False,
    gaps: bool = False,
    largest: float = math.inf,
) -> Floats:
    """Return a copy as finite floats, which must have one of the `shapes` if any are given.

    With `gaps`, NaN is allowed too. No number may be further from 0 than the `largest`.
    """
    array = numbers(values, what, axes, gaps=gaps, leading=leading).astype(float, order="C")
    if shapes and array.shape not in shapes:
        raise ModelError(f"the {what} has shape {array.shape}, but needs {' or '.join(map(str, shapes))}")
    check_finite(array, what, gaps, largest)
    return array


def check_finite(array: np.ndarray, what: str, gaps: bool = False, largest: float = math.inf) -> None:
    if not array.size or -largest < array.min() <= array.max() < largest:
        return
    wrong = np.isinf(array) | (abs(array) > largest) | (np.isnan(array) & (not gaps))
    if wrong.any():
        place = tuple(np.argwhere(wrong)[0].tolist())
        limit = f", and the limit is {largest:g}; rescale it" if np.isfinite(array[place]) else "; it must be finite"
        verb = "reaches" if np.isfinite(array[place]) else "has"
        raise ModelError(f"the {what} {verb} {array[place]:g}{f' at {place}' if place else ''}{limit}")


def positive(values: Any, name: str, count: int) -> Floats:
    """Return `count` positive numbers, given one or all of them."""
    array = numbers(values, name)
    if array.shape not in ((), (count,)) or not ((array > 0) & (array < math.inf)).all():
        several = f", or {count} of them" if count > 1 else ""
        raise ModelError(f"{name} must be a positive number{several}, not {values!r}")
    return np.broadcast_to(array.astype(float), count)


def factorize(values: Any) -> tuple[Ints, list[Any]]:
    """Return a code for each value, and the distinct values that the codes stand for."""
    if hasattr(values, "recordmask"):
        values = as_states_array(values)
    if isinstance(values, np.ndarray) and values.dtype.kind in "Mm":
        values = list(values)  # `tolist` would make integers of fine times
    if isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind in "iubf":
        distinct = np.unique(values)
        return np.searchsorted(distinct, values), distinct.tolist()
    values = values.tolist() if getattr(values, "ndim", 0) == 1 else list(values)
    try:
        code = {value: i for i, value in enumerate(dict.fromkeys(values))}
    except TypeError:  # arrays and lists cannot be told apart by hashing, so each row keeps its own
        return np.arange(len(values)), values
    return np.fromiter(map(code.__getitem__, values), np.int64, len(values)), list(code)
