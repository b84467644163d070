"""Many queries at once: rows of evidence going in, and rows of marginals coming out."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..errors import ImpossibleEvidenceError, OptionError, UnknownKeyError
from ..runtime.arrays import Floats, Ints
from . import frames
from .data import as_dataset, convert_column, match_columns, state_finder
from .datasets import Dataset
from .evidence import Evidence, array_weights, state_weights
from .inputs import factorize
from .packing import Packed
from .results import Marginals
from .text import Grid, Tabular, label, listing, more, number
from .variables import Name

if TYPE_CHECKING:
    import pandas as pd


class _Column(NamedTuple):
    places: Any  # the states that it covers: one variable's, or an array's
    options: Floats  # [distinct values + 1, places] weights; the last is all ones, for a missing value
    codes: Ints  # [rows] which option each row has


class EvidenceRows(NamedTuple):
    """Checked evidence for many cases."""

    labels: Sequence[Any]  # how errors refer to each row: a data frame's index, or the position
    columns: list[_Column]

    def weights(self, packed: Packed, chosen: Any) -> Floats:
        """Return the weights [all states, rows] of the chosen rows."""
        weights = np.ones((packed.state_start[-1], len(chosen)))
        for places, options, codes in self.columns:
            weights[places] *= options[codes[chosen]].T
        return weights

    def evidence(self, packed: Packed, row: int) -> Evidence:
        return Evidence(self.weights(packed, [row])[:, 0], {}, {})


def read_rows(packed: Packed, rows: Any) -> EvidenceRows:
    """Read rows of evidence. None, NaN and an absent key all mean "not observed"."""
    table = as_dataset(rows, packed.variables)
    matched = match_columns(table, packed.variables, strict=True, overlaps=True)
    return EvidenceRows(table.labels, [_read_column(packed, table, column, key) for column, key in matched.items()])


def _read_column(packed: Packed, table: Dataset, column: Name, key: Any) -> _Column:
    array = packed.variables.array(key)
    variable = packed.variables.number(key) if array is None else -1
    places = np.r_[packed.states_of(variable)] if array is None else packed.states_of_array(array).ravel()

    def weights(cell: Any) -> Floats:
        if array is not None:
            return array_weights(array, cell).ravel()
        states = packed.variables.states(variable)
        return state_weights(key, states, states[state_finder(table, key, states)(cell)] if table.source else cell)

    options = convert_column(table, column, weights, np.ones(len(places)))
    return _Column(places, np.array(options), table.columns[column][0])


class BatchMarginals(Tabular, Mapping[Name, Floats]):
    """Marginals for many rows of evidence: a mapping from each variable to an array [rows, states].

    `log_z` has one number for each row, and so has `converged`. `impossible` lists the rows whose evidence
    has weight zero; their `log_z` is -inf and their marginals are all zero.

    >>> batch = fg.JunctionTree(fg.examples.sprinkler()).infer_many([{"W": 1}, {"W": 1, "R": 1}, {}])
    >>> batch["S"][:, 1].round(4), np.exp(batch.log_z).round(4)
    (array([0.4298, 0.1945, 0.3   ]), array([0.6471, 0.4581, 1.    ]))
    """

    def __init__(
        self,
        packed: Packed,
        rows: EvidenceRows,
        probabilities: Floats,
        log_z: Floats,
        method: str,
        exact: bool,
        converged: Any = True,
    ) -> None:
        self._packed, self._rows, self._probabilities = packed, rows, probabilities
        self.log_z, self.method, self.exact = log_z, method, exact
        self.converged = np.broadcast_to(converged, len(log_z))
        failed = np.flatnonzero(log_z == -np.inf)
        probabilities[:, failed] = 0
        self.impossible = [rows.labels[row] for row in failed.tolist()]

    def _check(self, impossible: str) -> "BatchMarginals":
        if self.impossible and impossible == "raise":
            raise ImpossibleEvidenceError(
                f"the evidence is impossible in row {listing(self.impossible, show=label)}; "
                "pass impossible='mark' to get the other rows' answers"
            )
        return self

    def row(self, position: int) -> Marginals:
        """Return one row's answer as `Marginals`.

        >>> batch = fg.JunctionTree(fg.examples.sprinkler()).infer_many([{}, {"W": 1}])
        >>> round(batch.row(1).z, 4)
        0.6471
        """
        if self.log_z[position] == -np.inf:
            raise ImpossibleEvidenceError(f"the evidence is impossible in row {label(self._rows.labels[position])}")
        return Marginals(
            self._packed,
            self._rows.evidence(self._packed, position),
            self._probabilities[:, position].copy(),
            float(self.log_z[position]),
            method=self.method,
            exact=self.exact,
            converged=bool(self.converged[position]),
        )

    def to_pandas(self) -> "pd.DataFrame":
        """Return a data frame with the evidence's index, and a column (variable, state) for each probability.

        >>> fg.JunctionTree(fg.examples.sprinkler()).infer_many([{"W": 1}, {}]).to_pandas()["S"].round(2)
        state     0     1
        0      0.57  0.43
        1      0.70  0.30
        """
        import pandas as pd

        variables = self._packed.variables
        codes, states = factorize([state for v in range(len(self)) for state in variables.states(v)])
        levels = [frames.index(self), frames.index(states)]
        owners = np.arange(len(self)).repeat(self._packed.cards)
        columns = pd.MultiIndex(levels, [owners, codes], names=["variable", "state"])
        table = frames.with_status(pd.DataFrame(self._probabilities.T, self._rows.labels, columns, copy=True), self)
        table.attrs["converged"] = bool(self.converged.all())
        return table

    def __getitem__(self, key: Any) -> Floats:
        array = self._packed.variables.array(key, UnknownKeyError)
        if array is None:
            return self._probabilities[self._packed.states_of(self._packed.variables.number(key, UnknownKeyError))].T
        return np.moveaxis(self._probabilities[self._packed.states_of_array(array)], -1, 0)

    def __iter__(self) -> Iterator[Name]:
        return iter(self._packed.variables)

    def __len__(self) -> int:
        return len(self._packed.variables)

    def _grid(self, limit: int | None) -> Grid:
        shown = range(len(self.log_z))[: limit and 10]
        title = f"Marginals of {len(self):,} variables ({self.method}, {'exact' if self.exact else 'approximate'})"
        rows = [[label(self._rows.labels[row]), number(self.log_z[row])] for row in shown]
        return Grid(["row", "log Z"], rows, title, more(len(self.log_z), len(shown), "rows"))


def check_impossible_option(impossible: str) -> None:
    if impossible not in ("raise", "mark"):
        raise OptionError(f"impossible must be 'raise' or 'mark', not {impossible!r}")
