"""What UAI and libDAI files share: variables that are only numbers, and factors that are only tables."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, groupby

import numpy as np

from ..core.model import Model
from ..core.potentials import Block, Table
from ..runtime.arrays import Floats
from .numerals import as_lines


def fill(
    model: Model, cards: dict[int, int], scopes: list[list[int]], shapes: list[tuple[int, ...]], values: Floats
) -> None:
    """Declare {name: state count}, and add checked tables that lie end to end. Like neighbours share a block."""
    for name, card in cards.items():
        model._variables.add(name, range(card))
    flat, at, first = np.fromiter(chain.from_iterable(scopes), np.int64), 0, 0
    for shape, run in groupby(shapes):
        count, size = len(list(run)), math.prod(shape)
        rows = flat[at : (at := at + count * len(shape))].reshape(count, len(shape))
        tables = values[first : (first := first + count * size)].reshape(count, size)
        model._add_block(Block(rows, shape, Table(tables, is_log=False)))


def table_texts(blocks: Iterable[Block], tables: list[Floats], spell: Callable[[str], str]) -> Iterator[str]:
    """Yield `spell(numbers)` for each factor. A shared table is spelled once."""
    for block, table in zip(blocks, tables):
        yield from [*map(spell, as_lines(table))] * (len(block.scopes) // len(table))
