"""Potentials: the numbers or the rule behind a block of factors."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ..errors import ModelError, TooLargeError
from ..runtime.arrays import Floats, Ints
from .inputs import as_floats
from .labels import Axes, Axis
from .rules import TABLE, Rule
from .text import listing
from .variables import States

Shape = tuple[int, ...]
_RULES = {
    "weight": "weights must be finite and not negative",
    "log weight": "log weights must be finite or -inf",
    "energy": "energies must be finite or +inf",
}
MAX_FUNCTION_CALLS = 2**24
MAX_TABLE_ENTRIES = 2**28
# Printed tables are rounded, as in (0.333, 0.333, 0.333). A row this near to 1 is rescaled, not refused.
ROW_TOLERANCE = 2e-3
RESIDUE = 1e-6  # a probability that was worked out as 1 - p - q, in single precision, may be this far below 0


def log(weights: Any) -> Floats:
    """Return natural logs, with log 0 = -inf and no warning about it."""
    with np.errstate(divide="ignore"):
        return np.log(weights)


def log_sum_exp(logs: Floats, axis: Any) -> Floats:
    """Return log(sum(exp(logs))). SciPy has this too, but takes longer to import than a query to run."""
    if logs.size <= 256:
        return np.logaddexp.reduce(logs, axis)
    peak = np.max(logs, axis, keepdims=True)
    peak = np.where(np.isfinite(peak), peak, 0.0)
    return log(np.exp(logs - peak).sum(axis)) + peak.squeeze(axis)


def read_values(
    weights: Any, logs: Any, energies: Any, axes: Axes = (), *, residue: float = 0.0
) -> tuple[Floats, bool]:
    """Check the one form of table that was given. Return its numbers, and whether they are logs.

    A labelled table is matched to the `axes`, and a function is called for every combination of their labels.
    A weight that is below 0 by no more than the `residue` is 0.
    """
    if (weights is None) + (logs is None) + (energies is None) != 2:
        raise ModelError("give exactly one of a table of weights, log= and energy=")
    kind = "weight" if weights is not None else "log weight" if logs is not None else "energy"
    source = weights if weights is not None else logs if logs is not None else energies
    if isinstance(source, type):
        raise ModelError(f"{source.__name__} is a class; call it, as in {source.__name__}(...)")
    if axes and callable(source):
        values = _tabulate(source, axes() if callable(axes) else axes)
    else:
        values = as_floats(source, axes)
    table = np.negative(values, out=values) if kind == "energy" else values
    floor = 0 if kind == "weight" else -np.inf
    if table.size and not _in_range(table, floor):
        if len(wrong := np.argwhere(~((table >= floor - residue) & (table < np.inf)))):
            position = tuple(wrong[0].tolist())
            given = -table[position] if kind == "energy" else table[position]
            raise ModelError(f"the {kind} at position ({listing(position)}) is {given}; {_RULES[kind]}")
        np.maximum(table, floor, out=table)
    return table, kind != "weight"


def _in_range(table: Floats, floor: float) -> bool:
    """Return whether floor <= table < inf, which NaN fails. On a few numbers Python is quicker than NumPy."""
    if table.size <= 32 and min(numbers := table.ravel().tolist()) >= floor and sum(numbers) < math.inf:
        return True
    return table.min() >= floor and table.max() < np.inf


def _tabulate(function: Callable[..., float], axes: Sequence[Axis | None]) -> Floats:
    states = [declared_states(axis) for axis in axes if axis and axis.strict]
    shape = tuple(map(len, states))
    if math.prod(shape) > MAX_FUNCTION_CALLS:
        raise ModelError(
            f"the function would be called {math.prod(shape):,} times, and the limit is "
            f"{MAX_FUNCTION_CALLS:,}; split it into smaller factors"
        )
    values = as_floats([function(*combination) for combination in product(*states)])
    if values.ndim != 1:
        raise ModelError("the function must return one number")
    return values.reshape(shape)


def declared_states(axis: Axis) -> States:
    """Return the states of a variable that only a table could have declared."""
    if axis.labels is None:
        raise ModelError(
            f"there is no variable {axis.name!r} yet; only a table declares one, "
            "so call add_variable first, or give a Factor its states="
        )
    return axis.labels


class Pieces(NamedTuple):
    """A wide factor as small tables over its own variables and hidden ones, which sum to it."""

    hidden: list[int]  # the state counts of the hidden variables, which are numbered after the factor's axes
    tables: list[tuple[list[int], "Table"]]
    one_path: bool = True  # each assignment has one setting of the hidden variables, so maxima are right too


class Potential(ABC):
    """What all the factors of a block compute."""

    conditional = False  # whether it is a distribution over its last variable
    may_change = False  # whether it runs a user's code, whose answers must not be kept from one query to the next

    @abstractmethod
    def table(self, shape: Shape) -> "Table":
        """Write the potential out in full, for variables with these numbers of states."""

    @abstractmethod
    def log_values(self, shape: Shape, states: Ints) -> Floats:
        """Return the log weight of each factor at its row of `states[factors, arity]`."""

    def matched(self, axes: Sequence[Axis]) -> "Potential":
        """Return the potential with any labelled parameters in the order of these variables and states."""
        return self

    def bind(self, layout: Shape, states: Sequence[States]) -> "Potential":
        """Check that it suits variables with these states, and flatten per-factor data laid out as `layout`."""
        return self

    def pick(self, factor: int) -> "Potential":
        """Return the potential of one factor of the block."""
        return self

    def table_count(self) -> int:
        """Return 1 if the factors share one table, else the number of factors."""
        return 1

    def tempered(self, shape: Shape, temperature: float) -> "Potential":
        """Return the potential with its energies divided by the temperature."""
        return Table(*read_values(None, self.table(shape).logs() / temperature, None))

    def rule(self, shape: Shape, maximize: bool) -> Rule:
        """Return its message rule. The default is that of its table."""
        outer_products = sum(math.prod(shape[:axis]) for axis in range(2, len(shape)))
        return Rule(TABLE, self.table(shape).logs(), outer_products, len(shape) - 1)

    def pieces(self, shape: Shape) -> Pieces | None:
        """Return a decomposition for exact inference, if it has one."""
        return None


def check_table_size(potential: Potential, shape: Shape, extra: int = 1) -> None:
    """Raise before a structured potential is written out as more entries than the limit."""
    entries = math.prod(shape) * potential.table_count()
    if entries * extra > MAX_TABLE_ENTRIES:
        raise TooLargeError(
            f"this needs {type(potential).__name__} over {len(shape)} variables as a table, "
            f"which would have 2^{math.log2(entries):.4g} entries"
        )


class Table(Potential):
    """Explicit numbers, `values[1 or factors, entries]`, with the last variable running fastest."""

    __slots__ = ("is_log", "values")

    def __init__(self, values: Floats, is_log: bool) -> None:
        self.values = values
        self.is_log = is_log

    def logs(self) -> Floats:
        return self.values if self.is_log else log(self.values)

    def has_zeros(self) -> bool:
        return bool(self.values.min() == (-np.inf if self.is_log else 0))

    def table(self, shape: Shape) -> "Table":
        return self

    def log_values(self, shape: Shape, states: Ints) -> Floats:
        entries = np.arange(len(states)) if len(self.values) > 1 else np.zeros(len(states), np.int64)
        for axis, k in enumerate(shape):
            entries *= k
            entries += states[:, axis]
        chosen = self.values.take(entries)
        return chosen if self.is_log else log(chosen)

    def pick(self, factor: int) -> "Table":
        return self if len(self.values) == 1 else Table(self.values[factor : factor + 1], self.is_log)

    def table_count(self) -> int:
        return len(self.values)


def per_factor(values: Floats, layout: Shape, shape: Shape) -> Floats:
    """Flatten data of `shape` that is shared, or given for each factor, to [1 or factors, entries]."""
    if values.shape not in (shape, layout + shape):
        expected = f"{shape} (shared) or {layout + shape} (one for each factor)" if layout else f"{shape}"
        raise ModelError(f"the values have shape {values.shape}, but the variables need {expected}")
    return values.reshape(-1, math.prod(shape))


class Block(NamedTuple):
    """Factors that share a shape and a potential. `add_factor` makes a block of one."""

    scopes: Ints  # [factors, arity] variable numbers
    shape: Shape  # the number of states on each axis
    potential: Potential
    name: str | None = None
    conditional: bool = False  # each table is P(last variable | the others), so it sums to 1


LARGEST_LOG = 1e250  # so that no sum along a path can overflow
