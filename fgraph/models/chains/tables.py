"""Tables whose rows are distributions: checking them, estimating them and drawing from them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.labels import Axis
from ...core.locking import locked
from ...core.potentials import RESIDUE, ROW_TOLERANCE, log, read_values
from ...core.variables import States
from ...errors import ModelError
from ...kernels.arrays import Floats, Ints, starts
from ...kernels.emissions import walk
from ..bayesian import rescaled_rows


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


def estimate_rows(counts: np.ndarray, before: Floats, pseudo_count: float) -> Floats:
    """Normalise counts. An entry that was zero gets no pseudo-count, and a row with no counts stays as it was."""
    counts = counts + pseudo_count * (before > 0)
    sums = counts.sum(axis=-1, keepdims=True)
    return np.divide(counts, sums, out=np.array(before), where=sums > 0)


def log_prior(table: Floats, pseudo_count: float) -> float:
    """The log of the Dirichlet density that pseudo-counts stand for, up to a constant."""
    return pseudo_count and pseudo_count * float(log(table[table > 0]).sum())


def random_rows(like: Floats, random: np.random.Generator) -> Floats:
    """Draw each row uniformly from the distributions that have the same zeros."""
    return estimate_rows(random.exponential(size=like.shape) * (like > 0), like, 0.0)


def random_walk(table: Any, state: int, steps: int, random: np.random.Generator) -> Ints:
    """Return the states that follow `state`, by a dense or sparse table of transitions."""
    if isinstance(table, np.ndarray):
        rows, targets = np.nonzero(table)
        moves = starts(np.bincount(rows, minlength=len(table))), targets.copy(), table[rows, targets]
    else:
        moves = table.indptr.astype(np.int64), table.indices.astype(np.int64), table.data.copy()
    path, size = np.empty(steps, np.int64), 2**26 // int(np.diff(moves[0]).max() + 16) + 1
    for low in range(0, steps, size):
        part = path[low : low + size]
        walk.prepare(4 * len(part))(*moves, state, random.random(len(part)), part)
        state = int(part[-1])
    return path
