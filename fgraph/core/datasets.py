"""Tables of cases: data that users bring, and samples that are drawn."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import EvidenceError, UnknownKeyError
from . import frames
from .inputs import factorize, is_missing
from .labels import check_same_index, index_of
from .packing import Packed
from .results import state_array
from .text import Grid, Tabular, label, listing, more
from .variables import Name

if TYPE_CHECKING:
    import pandas as pd


class Dataset(Tabular):
    """A table of cases. Each column is kept as its distinct values, and a code for each row.

    Every method that takes rows makes one, so making it yourself only saves time when they are used again.
    It takes a data frame, a list of dicts, a dict of columns or `Samples`. None and NaN are missing values.

    >>> data = fg.Dataset({"A": ["yes", "no", None], "B": [1, 1, 2]})
    >>> len(data), data.names, next(data.rows())
    (3, ('A', 'B'), {'A': 'yes', 'B': 1})
    """

    labels: Sequence[Any]  # how errors refer to each row
    columns: dict[Any, tuple[np.ndarray, Any]]  # name -> (codes, values); the code -1 is a missing value
    source: str | None = None  # the file, if the cells are text that a person may have typed
    ragged = False  # whether each row names its own columns, so that a stray name is likely a slip
    literal = False  # whether every different cell is meant as a state of its own
    declared: frozenset[Any] = frozenset()  # the columns whose values are all their states, in order

    def __init__(self, rows: Any) -> None:
        if isinstance(rows, Dataset):
            vars(self).update(vars(rows), columns=dict(rows.columns))
        elif isinstance(rows, Samples):
            states = rows._packed.variables.states_by_name(range(len(rows)))
            self.labels, self.declared = range(rows.size), frozenset(states)
            self.columns = dict(zip(states, zip(rows._indices, states.values())))
        elif hasattr(rows, "columns") and hasattr(rows, "index"):
            self._read_frame(rows)
        elif isinstance(rows, Mapping) and rows and all(map(_is_column, rows.values())):
            self._read_columns(rows)
        else:
            self._read_dicts(rows)

    def _read_frame(self, frame: Any) -> None:
        if frame.columns.has_duplicates:
            raise EvidenceError(f"column {frame.columns[frame.columns.duplicated()][0]!r} appears twice")
        self.labels = frame.index
        self._set_columns(dict(frame.items()))

    def _read_columns(self, columns: Mapping[Any, Any]) -> None:
        if len(lengths := set(map(len, columns.values()))) > 1:
            raise EvidenceError(f"the columns have different lengths: {listing(sorted(lengths))}")
        indexes = [index for index in map(index_of, columns.values()) if index is not None]
        for index in indexes[1:]:
            check_same_index(indexes[0], index, "the columns")
        self.labels = indexes[0] if indexes else range(lengths.pop())
        self._set_columns(columns)

    def _set_columns(self, columns: Mapping[Any, Any]) -> None:
        self.declared = frozenset(name for name, column in columns.items() if _is_categorical(column))
        self.columns = {name: _read_column(column) for name, column in columns.items()}

    def _read_dicts(self, given: Any) -> None:
        rows = None if isinstance(given, (Mapping, str)) or not hasattr(given, "__iter__") else list(given)
        rows = rows and [dict(row.items()) if hasattr(row, "iloc") and row.ndim == 1 else row for row in rows]
        if rows is None or not all(issubclass(kind, Mapping) for kind in set(map(type, rows))):
            hint = "; to load a file, use fg.read_csv" if isinstance(given, (str, PathLike)) else ""
            raise EvidenceError(
                f"rows must be a pandas data frame, or a list with one dict for each case, or a dict of columns{hint}"
            )
        self.labels, self.ragged, names = range(len(rows)), True, dict.fromkeys(chain.from_iterable(rows))
        self.columns = {name: factorize([row.get(name) for row in rows]) for name in names}

    @property
    def names(self) -> tuple[Name, ...]:
        """The names of the columns."""
        return tuple(self.columns)

    def rows(self) -> Iterator[dict[Name, Any]]:
        """Yield each row as a dict. A missing value is None.

        >>> list(fg.Dataset({"A": ["yes", None]}).rows())
        [{'A': 'yes'}, {'A': None}]
        """
        for row in range(len(self)):
            cells = {name: None if at[row] < 0 else its[at[row]] for name, (at, its) in self.columns.items()}
            yield {name: None if is_missing(value) else value for name, value in cells.items()}

    def to_pandas(self) -> "pd.DataFrame":
        """Return a data frame with the same rows and columns.

        >>> fg.Dataset({"A": [1, None]}).to_pandas()["A"].tolist()
        [1, <NA>]
        """
        columns = {}
        for name, (codes, values) in self.columns.items():
            missing = np.array([*map(is_missing, values), True])[codes]
            read = frames.state_column if name in self.declared else frames.value_column
            columns[name] = read(np.where(missing, -1, codes.astype(np.int64)), values)
        return frames.frame(columns, self.labels)

    def __len__(self) -> int:
        return len(self.labels)

    def _grid(self, limit: int | None) -> Grid:
        names, shown = self.names[: limit and 12], list(islice(self.rows(), limit and 10))
        rows = [["" if row[name] is None else label(row[name]) for name in names] for row in shown]
        notes = more(len(self), len(rows), "rows"), more(len(self.columns), len(names), "columns")
        return Grid([*map(label, names)], rows, note=" ".join(filter(None, notes)))


def _is_categorical(column: Any) -> bool:
    return hasattr(getattr(column, "dtype", None), "categories")


def _read_column(column: Any) -> tuple[np.ndarray, list[Any]]:
    if _is_categorical(column):
        return getattr(column, "array", column).codes, column.dtype.categories.tolist()
    if hasattr(column, "columns"):  # a frame, with a row for each case of an array of variables
        return factorize([row for _, row in column.iterrows()])
    if not hasattr(column, "factorize"):
        return factorize(column)
    try:
        codes, values = column.factorize()
    except TypeError:  # its cells are arrays
        return factorize(column.tolist())
    return codes, values.tolist()


def _is_column(value: Any) -> bool:
    return isinstance(value, list) or getattr(value, "ndim", 0) > 0


class Samples(Tabular, Mapping[Name, np.ndarray]):
    """Draws from a model: a mapping from each variable to an array of its states, one for each draw.

    Indexing with an array of variables gives [draws, *its shape].

    >>> samples = fg.sample(fg.examples.sprinkler(), {"W": 1}, size=5, seed=0)
    >>> samples["W"], samples.size
    (array([1, 1, 1, 1, 1]), 5)
    """

    def __init__(self, packed: Packed, indices: np.ndarray, method: str, exact: bool, converged: bool = True) -> None:
        self._packed, self._indices = packed, indices  # [variables, draws]
        self.method, self.exact, self.converged = method, exact, converged
        self.size: int = indices.shape[1]

    def __getitem__(self, key: Any) -> np.ndarray:
        variables = self._packed.variables
        array = variables.array(key, UnknownKeyError)
        if array is not None:
            return state_array(array.declaration.states)[np.moveaxis(self._indices[array.numbers], -1, 0)]
        variable = variables.number(key, UnknownKeyError)
        return state_array(variables.states(variable))[self._indices[variable]]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        """[draws, variables]. Without this, NumPy and pandas would take the samples for a list of names."""
        columns = [self[name] for name in self]
        same = len({column.dtype.kind for column in columns}) == 1
        return np.array(columns, dtype or (None if same else object)).reshape(len(self), self.size).T

    def to_pandas(self) -> "pd.DataFrame":
        """Return a data frame with a row for each draw. Named states make categorical columns.

        >>> fg.sample(fg.examples.sprinkler(), size=5, seed=0).to_pandas().shape
        (5, 4)
        """
        return Dataset(self).to_pandas()

    def rows(self) -> Iterator[dict[Name, Any]]:
        """Yield each draw as a dict.

        >>> next(fg.sample(fg.examples.sprinkler(), {"W": 1}).rows())["W"]
        1
        """
        states = self._packed.variables.states_by_name(range(len(self)))
        for draw in self._indices.T:
            yield {name: its[i] for (name, its), i in zip(states.items(), draw.tolist())}

    def __iter__(self) -> Iterator[Name]:
        return iter(self._packed.variables)

    def __len__(self) -> int:
        return len(self._packed.variables)

    def _grid(self, limit: int | None) -> Grid:
        variables, draws = self._packed.variables, range(self.size)[: limit and 10]
        shown = range(len(self))[: limit and 12]
        rows = [[label(variables.states(v)[self._indices[v, draw]]) for v in shown] for draw in draws]
        notes = more(self.size, len(draws), "draws"), more(len(self), len(shown), "variables")
        return Grid([label(variables.name(v)) for v in shown], rows, note=" ".join(filter(None, notes)))
