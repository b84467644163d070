"""Arithmetic on a whole row of an array at once, such as one pixel's number for each label.

As plain Python a `Row` is a small NumPy array, and the functions below say what each operation means.
Compiled, it is a few vector registers: see `label_rows_lowering.py`.
"""

from typing import Any, TypeAlias

import numpy as np

from .jit import Kernel, is_compiled
from .label_rows_lowering import teach_numba

Row: TypeAlias = Any
Table: TypeAlias = np.ndarray  # [rows, WIDTH], contiguous, of float32 or float64
WIDTH = 1  # fixed anew in each compiled variant


def load(table: Table, i: int, width: int) -> Row:
    return table[i].copy()


def store(table: Table, i: int, row: Row) -> None:
    table[i] = row


def smallest(row: Row) -> float:
    return row.min()


def total(row: Row) -> float:
    return row.sum()


def decay(row: Row) -> Row:
    """Return exp(-row), for float32 numbers from 0 up. Compiled, results below 1e-30 are 0."""
    return np.exp(-row)


def for_rows(function: Kernel, work: float, width: int) -> Any:
    """Return the version of a kernel to call for tables of this width."""
    prepared = function.prepare(work, WIDTH=width)
    if is_compiled(prepared):
        teach_numba(load, store, smallest, total, decay)
    return prepared
