"""Build a Bayesian network from a file's tables, converting and checking all their numbers at once."""

from collections.abc import Iterable

import numpy as np

from ..core.errors import ModelError
from ..core.potentials import Block, Table
from ..core.variables import Variables
from ..kernels.arrays import Floats
from ..models.bayesian import ROW_TOLERANCE, BayesianNetwork, rescaled_rows
from .source import Source, as_numbers


class Families:
    """The CPDs of a file as they were written. NumPy's overhead for each table would cost more than parsing it."""

    def __init__(self, source: Source, variables: Variables) -> None:
        self.source, self.variables = source, variables
        self.words: list[str] = []
        self._row_places: list[int] = []  # where each row that was read belongs
        self._row_widths: list[int] = []
        self._scopes: list[int] = []
        self._families: list[tuple[list[int], list[int], slice, int]] = []

    def add(
        self, scope: list[int], shape: list[int], rows: Iterable[int], words: list[str], position: int
    ) -> None:
        """Add the CPD of scope[-1]. `rows` says which combination of parents each row of `words` is for."""
        first, width = len(self.words), shape[-1]
        self.words += words
        self._row_places += [first + row * width for row in rows]
        self._row_widths += [width] * (len(words) // width)
        self._scopes += scope
        self._families.append((scope, shape, slice(first, len(self.words)), position))

    def network(self, declared_at: list[int]) -> BayesianNetwork:
        """Return the network, or raise a `FormatError` at the line of its first fault."""
        network, (values, valid) = BayesianNetwork(), self._values()
        network._variables, scopes, at = self.variables, np.array([self._scopes], np.int64), 0
        for scope, shape, entries, position in self._families:
            try:
                if (
                    not valid or len(set(scope)) < len(scope) or not network._accepts(scope)
                ):  # add_cpd will say what is wrong
                    *parents, child = map(self.variables.name, scope)
                    network.add_cpd(child, parents, values[0, entries].reshape(shape))
                else:
                    block = Block(
                        scopes[:, at : at + len(scope)],
                        tuple(shape),
                        Table(values[:, entries], False),
                        None,
                        True,
                    )
                    network._set_cpd(scope, block)
            except ModelError as error:
                raise self.source.error(position, str(error).split("; pass replace")[0]) from None
            at += len(scope)
        if len(self._families) < len(declared_at):
            missing = min(set(range(len(declared_at))) - {scope[-1] for scope, *_ in self._families})
            raise self.source.error(
                declared_at[missing], f"variable {self.variables.name(missing)!r} has no probabilities"
            )
        return network

    def _values(self) -> tuple[Floats, bool]:
        """Return all the tables end to end, as one row, and whether they are all distributions."""
        try:
            read = as_numbers(self.words)
        except ValueError as error:
            raise self.source.error(self._first_non_number(), error) from None
        if not len(read):
            return read[None], True
        widths = np.array(self._row_widths)
        first = widths.cumsum() - widths
        with np.errstate(invalid="ignore", over="ignore"):
            sums = np.add.reduceat(read, first)
        valid = read.min() >= 0 and abs(sums - 1).max() <= ROW_TOLERANCE
        values = np.empty((1, len(read)))
        values[0, (self._row_places - first).repeat(widths) + np.arange(len(read))] = (
            rescaled_rows(read, sums.repeat(widths)) if valid else read
        )
        return values, valid

    def _first_non_number(self) -> int:
        for _, _, entries, position in self._families:
            for word in self.words[entries]:
                try:
                    float(word)
                except ValueError:
                    return self.source.text.index(word, position)
        return 0
