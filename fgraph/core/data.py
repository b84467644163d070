"""Match rows of data to a model's variables, as an array of state indices."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ..errors import EvidenceError, ModelError
from ..runtime.arrays import Flags, Floats
from .datasets import Dataset
from .evidence import MISSING, state_indices
from .inputs import as_floats, as_states_array, is_missing
from .labels import check_same_index, index_of
from .states import plain, spelled_otherwise
from .text import label
from .variables import Name, States, VariableArray, Variables, state_index


class Data(NamedTuple):
    """Checked cases."""

    codes: np.ndarray  # [variables, rows] state indices, or MISSING
    weights: Floats  # [rows]
    labels: Any  # how errors refer to each row

    @classmethod
    def one_empty_row(cls, variables: int) -> "Data":
        """Return the data whose expected counts are the model's own marginals."""
        return cls(np.full((variables, 1), MISSING, np.int8), np.ones(1), [0])

    @property
    def size(self) -> float:
        """The number of cases that the rows stand for."""
        return float(self.weights.sum())

    @property
    def hidden(self) -> Flags:
        """For each variable, whether no row has it."""
        return self.codes.max(axis=1, initial=MISSING) == MISSING

    def is_complete(self) -> bool:
        return bool(self.codes.min(initial=0) > MISSING)

    def check_complete(self, variables: Variables, reason: str) -> None:
        if not self.is_complete():
            row, v = np.argwhere(self.codes.T == MISSING)[0].tolist()
            raise EvidenceError(f"row {label(self.labels[row])} has no value for {variables.name(v)!r}, and {reason}")

    def select(self, rows: Any) -> "Data":
        rows = np.arange(len(self.weights))[rows]
        return Data(self.codes.take(rows, axis=1), self.weights[rows], _Picked(self.labels, rows))

    def distinct(self) -> "Data":
        """Return each different row once, with the weights of its copies added up."""
        if len(self.weights) < 2 or not len(self.codes):
            return self
        rows = np.ascontiguousarray(self.codes.T)
        _, first, same = np.unique(rows.view(f"V{rows[0].nbytes}").ravel(), True, True)
        return self.select(first)._replace(weights=np.bincount(same, self.weights).astype(float))

    def for_fitting(self) -> "Data":
        if not self.size > 0 or (len(self.codes) and self.hidden.all()):
            raise EvidenceError("there is nothing to learn from: no row has both a value and a weight above 0")
        return self


class _Picked:
    def __init__(self, labels: Any, rows: np.ndarray) -> None:
        self._labels, self._rows = labels, rows

    def __getitem__(self, row: int) -> Any:
        return self._labels[int(self._rows[row])]


def read_data(variables: Variables, rows: Any, weights: Any = None) -> Data:
    """Check rows against a model. A variable with no column is hidden. Rows of weight 0 count for nothing."""
    if isinstance(rows, Data):
        return rows
    table, amounts = split_weights(as_dataset(rows, variables), weights)
    narrow = variables.cardinalities().max(initial=0) < 128
    codes = np.full((len(variables), len(table)), MISSING, np.int8 if narrow else np.int32)
    for column, key in match_columns(table, variables, strict=table.ragged).items():
        (at, values), array = table.columns[column], variables.array(key)
        if array is None:
            number = variables.number(key)
            find = state_finder(table, key, variables.states(number))
            lookup = np.array(convert_column(table, column, find, MISSING), codes.dtype)
            codes[number] = at if (lookup[:-1] == np.arange(len(values))).all() else lookup[at]
        else:
            cells = convert_column(table, column, partial(array_codes, array), np.full(array.size, MISSING))
            codes[array.numbers.ravel()] = np.array(cells)[at].T
    data = Data(codes, amounts, table.labels)
    return data if amounts.all() else data.select(amounts > 0)


def read_case(variables: Variables, row: Any) -> Data:
    """Read a single row, whose errors then need no row number."""
    table = as_dataset(row, variables)
    table.labels = [None]
    return read_data(variables, table)


def as_dataset(rows: Any, variables: Variables | None = None) -> Dataset:
    """Also take an array [rows, variables], or [rows, *shape] for a model that is one array of variables."""
    if isinstance(rows, list) and rows and isinstance(rows[0], (list, tuple, np.ndarray)):
        try:
            rows = np.ma.stack(rows) if isinstance(rows[0], np.ndarray) else as_states_array(rows)
        except ValueError:
            raise EvidenceError("the rows have different shapes") from None
    if not isinstance(rows, np.ndarray):
        return Dataset(rows)
    if rows.dtype.names:
        return Dataset({name: rows[name] for name in rows.dtype.names})
    rows = as_states_array(rows)
    if not variables and rows.ndim == 2:
        return Dataset(dict(enumerate(rows.T)))
    if variables and (whole := variables.declaration(0)).shape == rows.shape[1:]:
        return Dataset({whole.name: rows})
    if not variables or rows.shape[1:] != (len(variables),):
        raise EvidenceError(f"the rows have shape {rows.shape}, but need (rows, {len(variables or ()) or 'variables'})")
    return Dataset(dict(zip(variables, rows.T)))


def split_weights(table: Dataset, weights: Any) -> tuple[Dataset, Floats]:
    """Return the table without its column of weights, if `weights` names one, and a weight for each row."""
    if isinstance(weights, str):
        column = spelled_like(weights, table.columns)
        if column is None:
            raise EvidenceError(f"{_prefix(table)}there is no column {weights!r} to take the weights from")
        weights = np.array(convert_column(table, column, _number, np.nan))[table.columns[column][0]]
        table = Dataset(table)
        table.columns = {name: its for name, its in table.columns.items() if name != column}
    return table, read_weights(weights, table.labels, _prefix(table))


def read_weights(weights: Any, labels: Any, prefix: str = "") -> Floats:
    """Check a weight for each row. By default they are all 1."""
    if weights is None:
        return np.ones(len(labels))
    check_same_index(labels, index_of(weights), "the rows and their weights")
    try:
        amounts = as_floats(weights.array if hasattr(labels, "equals") and hasattr(weights, "array") else weights)
    except ModelError as error:
        raise EvidenceError(f"the weights: {error}") from None
    if amounts.shape != (len(labels),):
        raise EvidenceError(f"the weights have shape {amounts.shape}, but there are {len(labels)} rows")
    if len(bad := np.flatnonzero(~((amounts >= 0) & (amounts < 1e100)))):
        where = f"{prefix}row {label(labels[int(bad[0])])}"
        raise EvidenceError(f"{where}: the weight must be a number from 0 to 1e100, not {amounts[bad[0]]}")
    return amounts


def _number(cell: Any) -> float:
    try:
        return float(cell)
    except (TypeError, ValueError):
        raise EvidenceError(f"the weight {cell!r} is not a plain number, such as 1234.5") from None


def _prefix(table: Dataset) -> str:
    return f"{table.source}: " if table.source else ""


def convert_column(table: Dataset, column: Name, convert: Callable[[Any], Any], missing: Any) -> list[Any]:
    """Convert each distinct value of a column, and add `missing` for the code -1.

    A fault is reported at the first row that has it. A category that no row has does no harm.
    """
    (at, values), converted = table.columns[column], []
    for code, value in enumerate(values):
        try:
            converted.append(missing if is_missing(value) else convert(value))
        except EvidenceError as error:
            if (used := at == code).any():
                row = table.labels[int(used.argmax())]
                where = "" if row is None else f"row {label(row)}, "
                raise EvidenceError(f"{_prefix(table)}{where}column {column!r}: {error}") from None
            converted.append(missing)
    return [*converted, missing]


def match_columns(table: Dataset, variables: Variables, strict: bool, overlaps: bool = False) -> dict[Name, Any]:
    """Return {column: variable or array}.

    Unless it is `strict`, other columns are ignored if no variable lacks one. Otherwise a misspelt name would hide one.
    """
    matched, strays, covered = {}, [], np.zeros(len(variables), bool)
    for column in table.columns:
        key = column
        if column not in variables and variables.array(column) is None:
            key = spelled_like(column, variables) if table.source else None
        if key is None:
            strays.append(column)
            continue
        array = variables.array(key)
        numbers = variables.number(key) if array is None else array.numbers
        if covered[numbers].any() and not overlaps:
            raise EvidenceError(f"{_prefix(table)}column {column!r} is the second one for variable {key!r}")
        matched[column], covered[numbers] = key, True
    if strays and (strict or not covered.all()):
        try:
            variables.number(strays[0])
        except EvidenceError as error:
            raise EvidenceError(f"{_prefix(table)}column {strays[0]!r}: {error}") from None
    return matched


def spelled_like(text: Any, names: Iterable[Any]) -> Any:
    """Return the name that is spelled as `text`, or else the only one that nearly is, or else None."""
    near = [name for name in names if plain(name) == plain(text)]
    near = [name for name in near if label(name).strip() == label(text)] or near
    return near[0] if len(near) == 1 else None


def state_finder(table: Dataset, name: Name, states: States) -> Callable[[Any], int]:
    """Return the function from a cell to its state index. In typed text, "Yes" finds "yes" and "1.0" finds 1."""
    typed = table.source is not None

    def find(cell: Any) -> int:
        try:
            return state_index(name, states, cell)
        except TypeError:  # a tuple that holds a list
            return state_index(name, states, repr(cell))
        except EvidenceError:
            if typed and (state := spelled_like(cell, states)) is not None:
                return states.index(state)
            if isinstance(cell, str) and len(alike := spelled_otherwise(cell, states)) == 1:
                return states.index(alike[0])
            with suppress(TypeError, ValueError):
                if typed and all(isinstance(state, Real) for state in states):
                    return states.index(float(cell))
            raise

    return find


def array_codes(array: VariableArray, cell: Any) -> np.ndarray:
    """Return the state indices, flat, that one case gives to an array of variables."""
    if (shape := np.shape(cell) if hasattr(cell, "shape") else np.array(cell, object).shape) != array.shape:
        raise EvidenceError(f"the states have shape {shape}, but {array!r} needs {array.shape}")
    return state_indices(array, cell).ravel().astype(np.int32)
