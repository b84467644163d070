"""Arithmetic on a short vector of numbers at once, so that a rule written for one factor updates sixteen.

A `Lanes` value has one number for each factor of a batch, or for each label of a pixel. As plain Python it is a small
NumPy array, and the functions below say what each operation means. Compiled, it is a few vector registers: see
`lowering.py`.
"""

import time
from typing import Any, TypeAlias, TypeVar

import numpy as np

from .arrays import Floats, Ints, Offsets

T = TypeVar("T")
LANES = 16
Lanes: TypeAlias = Any
LaneRows: TypeAlias = Any  # rows[i] is a Lanes value, rows[i, lane] one number, and rows[i:] the later rows
Matrix: TypeAlias = np.ndarray  # contiguous rows of float32 or float64


def load(table: Matrix, i: int, width: int) -> Lanes:
    """Return a whole row. Its `width` must be a constant."""
    return table[i].copy()


def store(table: Matrix, i: int, row: Lanes) -> None:
    table[i] = row


def rows_of(array: Floats) -> LaneRows:
    """View an array of shape [rows, LANES]. Compiled, this is a bare pointer, so the array must outlive it."""
    return array


def borrowed(arguments: T) -> T:
    """Return a tuple of a kernel's own arguments, whose arrays numba will then not count references to.

    Otherwise every slice, and every call of another kernel, may cost two atomic operations. The caller keeps the
    arrays alive, so the kernel must not return them or a view of them.
    """
    return arguments


def splat(value: float) -> Lanes:
    return np.full(LANES, value)


def lane_numbers() -> Lanes:
    return np.arange(float(LANES))


def gather(rows: LaneRows, places: Offsets, i: int) -> Lanes:
    """Fetch one number for each lane, from the flat positions places[i]."""
    return rows.reshape(-1)[places[i]]


def lane(value: Lanes, i: int) -> float:
    return value[i]


def maximum(a: Lanes, b: Lanes) -> Lanes:
    return np.maximum(a, b)


def minimum(a: Lanes, b: Lanes) -> Lanes:
    return np.minimum(a, b)


def where(condition: Lanes, a: Lanes, b: Lanes) -> Lanes:
    return np.where(condition, a, b)


def any_lane(condition: Lanes) -> bool:
    return condition.any()


def smallest(a: Lanes) -> float:
    return a.min()


def total(a: Lanes) -> float:
    return a.sum()


def sqrt(a: Lanes) -> Lanes:
    return np.sqrt(a)


def exp(a: Lanes) -> Lanes:
    """Compiled, a result below 1e-307 is 0, and so is one below 1e-30 in float32."""
    return np.exp(a)


def log(a: Lanes) -> Lanes:
    return np.log(a)


def fetch_add(counters: Ints, i: int, amount: int) -> int:
    """Add to a counter and return what it was. Compiled, this is atomic, so threads can share the counter."""
    counters[i] += amount
    return counters[i] - amount


def fetch_max(counters: Ints, i: int, value: int) -> int:
    """Raise a counter to at least `value` and return what it was, atomically."""
    before, counters[i] = counters[i], max(counters[i], value)
    return before


def peek(counters: Ints, i: int) -> int:
    """Read a counter that another thread may be changing."""
    return counters[i]


def give_way() -> None:
    """Let another thread have this core, as the one that is being waited for may need it."""
    time.sleep(0)
