"""Checked access to the fields of a file, and the parts that several kinds of model have."""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from ...core.training import Training
from ...errors import FormatError
from ...runtime.arrays import starts

Fields = dict[str, Any]


class Kind(NamedTuple):
    """A class of model: its name in a file, and the functions to its fields and back."""

    name: str
    type: type
    fields: Callable[[Any], Fields]
    model: Callable[[Fields], Any]


def require(condition: Any, fault: str) -> None:
    if not condition:
        raise FormatError(f"it is damaged: {fault}")


def value(fields: Fields, key: str, *types: type) -> Any:
    """Return a field, which must have one of these types."""
    require(type(fields[key]) in types, f"its field {key!r} has the wrong type")
    return fields[key]


def listed(fields: Fields, key: str, length: int) -> list[Any]:
    require(len(value(fields, key, list)) == length, f"its field {key!r} needs {length:,} items")
    return fields[key]


def array(fields: Fields, key: str, dtype: Any, *shape: int | None) -> np.ndarray:
    """Return an array of this type, unless that is None, and of this shape, in which None is any length."""
    found = value(fields, key, np.ndarray)
    fits = found.ndim == len(shape) and all(n in (None, its) for n, its in zip(shape, found.shape))
    require(fits and (dtype is None or found.dtype == dtype), f"its array {key!r} has the wrong type or shape")
    return found


def indices(fields: Fields, key: str, length: int | None, stop: int, first: int = 0) -> np.ndarray:
    """Return a vector of integers from `first` to below `stop`."""
    found = array(fields, key, np.int64, length)
    require(((found >= first) & (found < stop)).all(), f"its array {key!r} refers to what does not exist")
    return found


def read_shape(sizes: Any) -> tuple[int, ...]:
    fine = type(sizes) is list and len(sizes) <= 32 and all(type(n) is int and n >= 0 for n in sizes)
    require(fine and math.prod(n or 1 for n in sizes) < 2**48, "a shape is not a list of sizes")
    return tuple(sizes)


def integers(items: Iterable[int]) -> np.ndarray:
    return np.fromiter(items, np.int64)


def joined(arrays: Iterable[Any], dtype: type) -> np.ndarray:
    """Lay arrays end to end, so that a model of many small parts takes few entries of the archive."""
    return np.concatenate([np.empty(0, dtype), *arrays], axis=None)


def cut(flat: np.ndarray, sizes: Any, what: str) -> list[np.ndarray]:
    """Undo `joined`."""
    sizes = np.asarray(sizes, float)  # a float sum cannot wrap round
    require((sizes >= 0).all() and sizes.sum() == len(flat), f"the sizes of its {what} do not add up")
    ends = starts(sizes.astype(np.int64)).tolist()
    return [flat[low:high] for low, high in zip(ends, ends[1:])]


def sparse_fields(matrix: Any) -> Fields:
    entries = matrix.tocsr().sorted_indices().tocoo()
    return {"rows": entries.row, "columns": entries.col, "values": entries.data}


def sparse_from(fields: Fields, height: int, width: int) -> Any:
    from scipy.sparse import csr_array

    values = array(fields, "values", float, None)
    require(np.isfinite(values).all(), "a matrix is not finite")
    places = indices(fields, "rows", len(values), height), indices(fields, "columns", len(values), width)
    return csr_array((values, places), (height, width))


def training_fields(training: Training | None) -> Fields | None:
    keys = "method", "history", "converged", "reason"
    return {key: getattr(training, key) for key in keys} if training else None


def training_from(model: Fields) -> Training | None:
    if (fields := model["training"]) is None:
        return None
    require(len(history := array(fields, "history", float, None)), "its training has no history")
    method, reason = value(fields, "method", str), value(fields, "reason", str)
    return Training(method, history, value(fields, "converged", bool), reason)
