"""Names for the array types that kernels take, and helpers for ragged arrays.

A ragged array is a flat array of items plus `start`: row i is items[start[i]:start[i + 1]].
"""

from typing import Any, TypeAlias

import numpy as np

from .jit import kernel

Floats: TypeAlias = np.ndarray[Any, np.dtype[np.float64]]
Ints: TypeAlias = np.ndarray[Any, np.dtype[np.int64]]
Flags: TypeAlias = np.ndarray[Any, np.dtype[np.bool_]]
# Hot loops index with unsigned numbers, which spares numba its check for a negative index.
Offsets: TypeAlias = np.ndarray[Any, np.dtype[np.uint32]]


def starts(lengths: Any) -> Ints:
    """Return the `start` array for rows of these lengths."""
    start = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, out=start[1:], dtype=np.int64)
    return start


def spans(first: Ints, lengths: Ints) -> Ints:
    """Return range(first[i], first[i] + lengths[i]) for every i, end to end."""
    start = starts(lengths)
    return np.repeat(first - start[:-1], lengths) + np.arange(start[-1])


@kernel
def filled(size: int, value: int) -> Ints:
    """Return `size` copies of an integer. It compiles several times faster than np.full."""
    array = np.empty(size, np.int64)
    for i in range(size):
        array[i] = value
    return array


@kernel
def transpose(start: Ints, items: Ints, count: int) -> tuple[Ints, Ints]:
    """For each item in range(count), list the rows that hold it. Both sides are ragged arrays."""
    first = filled(count + 2, 0)
    for item in items:
        first[item + 2] += 1
    for item in range(count):
        first[item + 2] += first[item + 1]
    rows = np.empty(len(items), np.int64)
    for row in range(len(start) - 1):
        for i in range(start[row], start[row + 1]):
            rows[first[items[i] + 1]] = row
            first[items[i] + 1] += 1
    return first[: count + 1], rows
