"""A frozen copy of a model as flat arrays, which is what the algorithms read."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import TooLargeError
from ..runtime.arrays import Flags, Floats, Ints, spans, starts
from ..runtime.memory import check_memory
from .factor import Factor
from .potentials import MAX_TABLE_ENTRIES, Block, Table, log
from .tables import Tables
from .text import label
from .variables import VariableArray, Variables

_NARROW = 256  # a structured factor with no more entries than this is simply written out


def log_terms(tables: Tables, assignment: Ints) -> Floats:
    """Return each factor's log weight, given the state index of every variable."""
    arity, entries = np.diff(tables.scope_start), np.zeros(len(tables.first), np.int64)
    for axis in range(arity.max(initial=0)):
        factors = np.flatnonzero(arity > axis)
        variables = tables.scope[tables.scope_start[factors] + axis]
        entries[factors] = entries[factors] * tables.cards[variables] + assignment[variables]
    values = tables.values[tables.first + entries]
    values[~tables.is_log] = log(values[~tables.is_log])
    return values


class Packed:
    """Variables are numbered in order of declaration, and factors in the order that they were added.

    Data with one number for each state of each variable, such as evidence and marginals, lies in one
    flat array, where variable v has the slice state_start[v]:state_start[v + 1].
    """

    def __init__(self, variables: Variables, blocks: Sequence[Block]) -> None:
        self.variables = variables
        self.blocks = blocks
        self.cards = variables.cardinalities()
        self.state_start = starts(self.cards)
        check_memory(8 * int(self.state_start[-1]), f"a model with {self.state_start[-1]:,} states in all")
        self._counts = np.array([len(block.scopes) for block in blocks], np.int64)
        self.factor_count = int(self._counts.sum())
        self.cache: dict[object, Any] = {}  # what algorithms have derived from it, and may use again
        self.positions: dict[Any, Any] = {}  # the model's, so that its results are drawn as it is
        self._in_pieces: dict[bool, Packed | None] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"cache": {}}  # an algorithm's working memory is no part of a result

    @cached_property
    def may_change(self) -> bool:
        """Whether some factor could give other values the next time that it is asked."""
        return any(block.potential.may_change for block in self.blocks)

    @cached_property
    def owner(self) -> Ints:
        """The user's factor that each is, or is a piece of."""
        return np.arange(self.factor_count)

    def states_of(self, variable: int) -> slice:
        return slice(self.state_start[variable], self.state_start[variable + 1])

    def view_of(self, flat: Floats, array: VariableArray) -> Floats | None:
        """Return an array's part of some flat data as a view, with an axis for the states, unless it is scattered."""
        if not array.is_whole:
            return None
        first, k = self.state_start[array.declaration.first], len(array.declaration.states)
        return flat[first : first + array.size * k].reshape(*array.shape, k)

    def states_of_array(self, array: VariableArray) -> Ints:
        """Return the places of an array's states, with the array's shape and one more axis."""
        first, k = self.state_start[array.numbers], len(array.declaration.states)
        return np.stack([first + s for s in range(k)], axis=-1) if k < 8 else first[..., None] + np.arange(k)

    def _for_each_factor(self, by_block: Sequence[object], dtype: type) -> np.ndarray:
        values: np.ndarray = np.array(by_block, dtype)
        return values if self.factor_count == len(values) else np.repeat(values, self._counts)

    @cached_property
    def scopes(self) -> tuple[Ints, Ints]:
        """The scope of every factor, as a ragged array (start, variables)."""
        arities = self._for_each_factor([len(block.shape) for block in self.blocks], np.int64)
        return starts(arities), np.concatenate([np.empty(0, np.int64), *(b.scopes for b in self.blocks)], None)

    def scope_lists(self) -> list[list[int]]:
        return [scope for block in self.blocks for scope in block.scopes.tolist()]

    @cached_property
    def conditional(self) -> Flags:
        """For each factor, whether it sums to 1 over its last variable."""
        return self._for_each_factor([block.conditional for block in self.blocks], bool)

    @property
    def is_normalized(self) -> bool:
        """Whether it is a Bayesian network's, so that Z is the probability of the evidence."""
        return self.factor_count == len(self.cards) and bool(self.conditional.all())

    @cached_property
    def tables(self) -> Tables:
        """Every factor as an explicit table. A shared table is stored once."""
        sizes = [math.prod(block.shape) for block in self.blocks]
        stored = [size * block.potential.table_count() for size, block in zip(sizes, self.blocks)]
        if sum(stored) > MAX_TABLE_ENTRIES:
            raise TooLargeError(
                f"written out as tables, the factors alone would have 2^{math.log2(sum(stored)):.4g} entries; "
                "try loopy_bp or loopy_max_product"
            )
        tables = [block.potential.table(block.shape) for block in self.blocks]
        first = starts(stored)[:-1]
        if self.factor_count > len(tables):
            step = np.repeat(np.where(np.equal(stored, sizes), 0, sizes), self._counts)
            first = np.repeat(first, self._counts) + step * spans(0 * self._counts, self._counts)
        values = np.concatenate([np.empty(0), *(table.values for table in tables)], None)
        is_log = self._for_each_factor([table.is_log for table in tables], bool)
        return Tables(self.cards, self.state_start, *self.scopes, first, is_log, values)

    def in_pieces(self, summing: bool) -> "Packed":
        """Return the model with each wide structured factor split into small tables over hidden variables.

        Variables and factors keep their numbers, and the new ones come after them. Unless the hidden variables
        are only to be summed over, a factor is split only if they are a function of its own variables.
        """
        if summing not in self._in_pieces:
            self._in_pieces[summing] = self._split(summing)
        return self._in_pieces[summing] or self

    def _split(self, summing: bool) -> "Packed | None":
        wide = [i for i, b in enumerate(self.blocks) if type(b.potential) is not Table and math.prod(b.shape) > _NARROW]
        variables, blocks, owners = self.variables.copy() if wide else self.variables, list(self.blocks), []
        for i in wide:
            scopes, shape, potential, *_ = self.blocks[i]
            pieces = potential.pieces(shape)
            if pieces is None or not (summing or pieces.one_path):
                continue
            hidden = [variables.add(object(), range(k), (len(scopes),)) for k in pieces.hidden]
            columns = np.column_stack([scopes, *(array.first + np.arange(len(scopes)) for array in hidden)])
            sizes = (*shape, *pieces.hidden)
            blocks[i] = Block(scopes[:, :0], (), Table(np.ones((1, 1)), is_log=False))
            blocks += [Block(columns[:, axes], tuple(sizes[a] for a in axes), table) for axes, table in pieces.tables]
            owners += [np.arange(self.block_start[i], self.block_start[i + 1])] * len(pieces.tables)
        if not owners:
            return None
        split = Packed(variables, blocks)
        split.owner = np.concatenate([split.owner[: self.factor_count], *owners])
        return split

    def log_weight(self, assignment: Ints) -> float:
        """Return the log of the product of all factors, given the state index of every variable."""
        if not self._is_many_small_tables:
            return math.fsum(b.potential.log_values(b.shape, assignment[b.scopes]).sum() for b in self.blocks)
        return float(log_terms(self.tables, assignment).sum())

    @cached_property
    def _is_many_small_tables(self) -> bool:
        """Whether going block by block would be mostly overhead."""
        few_in_each = 16 * len(self.blocks) > self.factor_count > 8
        return few_in_each and all(type(b.potential) is Table and b.potential.values.size < 2**20 for b in self.blocks)

    @cached_property
    def block_start(self) -> Ints:
        return starts(self._counts)

    def locate(self, factor: int) -> tuple[Block, int]:
        """Return the block of a factor, and its row there."""
        index = int(np.searchsorted(self.block_start, factor, side="right")) - 1
        return self.blocks[index], factor - int(self.block_start[index])

    def factor(self, factor: int) -> Factor:
        block, row = self.locate(factor)
        table = block.potential.pick(row).table(block.shape)
        return Factor._of(self.variables.states_by_name(block.scopes[row].tolist()), table.values, table.is_log)

    def headed_factor(self, factor: int) -> Factor:
        """Return a factor that prints as P(child | parents) if it is a CPD."""
        table = self.factor(factor)
        return table._as_conditional(table.scope[:-1]) if self.locate(factor)[0].conditional else table

    def factor_name(self, factor: int) -> str:
        """Return the name that the user gave, or P(child | parents), or f1, f2, ..."""
        block, row = self.locate(factor)
        if block.name is not None:
            return block.name if len(block.scopes) == 1 else f"{block.name}[{row}]"
        if block.conditional:
            *parents, child = (label(self.variables.name(v)) for v in block.scopes[row].tolist())
            return f"P({child} | {', '.join(parents)})" if parents else f"P({child})"
        return f"f{factor + 1}"

    def normalized(self, weights: np.ndarray) -> Floats:
        """Scale a flat array so that each variable's states sum to 1."""
        if not len(weights):
            return weights
        totals = np.add.reduceat(weights, self.state_start[:-1])
        return weights / np.repeat(np.where(totals > 0, totals, 1.0), self.cards)
