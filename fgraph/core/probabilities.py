"""Tables whose rows are distributions: checking them, estimating them and drawing from them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..errors import ModelError
from ..runtime.arrays import Floats
from .labels import Axis
from .locking import locked
from .potentials import RESIDUE, ROW_TOLERANCE, read_values
from .variables import States


def read_table(what: str, values: Any, axes: Sequence[Axis | None]) -> Floats:
    """Copy a table of numbers that are finite and not negative."""
    try:
        if callable(values):
            raise ModelError("it must be a table of numbers")
        table, _ = read_values(
            values.toarray() if hasattr(values, "toarray") else values, None, None, axes, residue=RESIDUE
        )
    except ModelError as error:
        raise ModelError(f"{what}: {'it is missing' if values is None else error}") from None
    if table.ndim != len(axes) or not table.size:
        wanted = "a list of numbers" if len(axes) == 1 else "a table with a row for each state"
        raise ModelError(f"{what} must be {wanted}, but it has the shape {table.shape}")
    return table


def check_row_sums(what: str, sums: Floats, states: States | None, column_sums: Any = 0.0) -> None:
    """Raise unless every sum is 1, as nearly as a table printed with three digits can be."""
    if (wrong := abs(sums - 1) > ROW_TOLERANCE).any():
        i = int(wrong.argmax())
        row = what if states is None else f"{what}: the row for state {states[i]!r}"
        transposed = states is not None and np.all(abs(column_sums - 1) <= ROW_TOLERANCE)
        hint = "; the table looks transposed, as each row must be a distribution" if transposed else ""
        raise ModelError(f"{row} sums to {sums[i]:.6g}, not 1{hint}")


def unit_rows(what: str, table: Floats, states: States | None = None) -> Floats:
    """Check that a vector, or each row of a table, is a distribution. Slight errors are scaled away."""
    sums = table.sum(axis=-1, keepdims=True)
    check_row_sums(what, sums.ravel(), states, table.sum(axis=0))
    return locked(rescaled_rows(table, sums))


_ROUNDING = 1e-14


def rescaled_rows(values: Floats, sums: Floats) -> Floats:
    """Divide by the row sums, except where they are 1 up to rounding: there the user's numbers stay as given."""
    return values / np.where(abs(sums - 1) > _ROUNDING, sums, 1.0)
