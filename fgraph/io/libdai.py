"""libDAI's .fg format. Variables are named by their labels, which are whole numbers, in rising order.

After the factor count, each factor gives its arity, its labels, their state counts, the number of entries that
are not zero, and those as (index, value) pairs. In the index, the first variable runs fastest.
"""

import math
from itertools import groupby

import numpy as np

from ..core.factor_graph import FactorGraph
from ..core.model import Model
from ..core.potentials import Block, Table
from ..runtime.arrays import Floats, spans, starts
from .numbered import fill, table_texts
from .source import MAX_AXES, MAX_ENTRIES, Source
from .spelling import weights
from .words import Words


def read_libdai(source: Source) -> FactorGraph:
    """Read a factor graph."""
    words, cards, total = Words(source), dict[int, int](), 0
    scopes, shapes, firsts, counts = [], [], [], []
    for f in range(words.integer("the factor count")):
        arity = words.integer(f"the variable count of factor {f}", 0, MAX_AXES)
        scopes.append(words.integers(arity, f"a label in factor {f}", 0, 2**64))
        if len(set(scopes[-1])) < arity:
            raise words.error(f"a variable appears twice in factor {f}")
        shapes.append(tuple(words.integers(arity, f"a state count in factor {f}", 1)))
        for name, card in zip(scopes[-1], shapes[-1]):
            if cards.setdefault(name, card) != card:
                raise words.error(f"variable {name} has {card} states in factor {f}, but {cards[name]} before")
        if (total := total + (size := math.prod(shapes[-1]))) > MAX_ENTRIES:
            raise words.error(f"with factor {f} the tables would be past the limit of {MAX_ENTRIES:,} entries")
        counts.append(words.integer(f"the entry count of factor {f}", 0, size))
        firsts.append(words.at)
        words.take(2 * counts[-1], f"factor {f}")
    words.finish("the last factor")
    graph, cards = FactorGraph(), dict(sorted(cards.items()))
    number = {name: v for v, name in enumerate(cards)}
    values = _tables(words, shapes, firsts, counts)
    fill(graph, cards, [[number[name] for name in scope] for scope in scopes], shapes, values)
    return graph


def _tables(words: Words, shapes: list[tuple[int, ...]], firsts: list[int], counts: list[int]) -> Floats:
    """Return all the tables end to end, each with its last variable running fastest."""
    words.at, sizes = 0, np.array([*map(math.prod, shapes)], np.int64)
    numbers, owner = words.weights(words.left, "the entries"), np.arange(len(shapes)).repeat(counts)
    at = np.array(firsts, np.int64)[owner] + 2 * spans(0 * sizes, np.array(counts, np.int64))
    indices, first = numbers[at], starts(sizes)
    for i in np.flatnonzero((indices >= sizes[owner]) | (indices % 1 > 0))[:1]:
        cause = f"an index of factor {owner[i]} must be from 0 to {sizes[owner[i]] - 1}, not {indices[i]:g}"
        raise words.error(cause, int(at[i]))
    rest, places = indices.astype(np.int64), np.zeros(len(at), np.int64)
    for axis in range(max(map(len, shapes), default=0)):  # reverse the digits of each index
        radix = np.array([shape[axis] if axis < len(shape) else 1 for shape in shapes])[owner]
        places, rest = places * radix + rest % radix, rest // radix
    places += first[owner]
    order = places.argsort(kind="stable")
    for i in order[1:][np.diff(places[order]) == 0][:1]:
        raise words.error(f"factor {owner[i]} gives index {indices[i]:.0f} twice", int(at[i]))
    values = np.zeros(first[-1])
    values[places] = numbers[at + 1]
    return values


def write_libdai(model: Model) -> str:
    """Return the factors in order. A variable exists only in a factor, so one that has none gets a factor of 1s."""
    packed = model.pack()
    alone = np.setdiff1d(np.arange(len(packed.cards)), packed.scopes[1])
    blocks = list(packed.blocks)
    for k, run in groupby(alone.tolist(), packed.cards.item):
        blocks.append(Block(np.array([*run])[:, None], (k,), Table(np.ones((1, k)), is_log=False)))
    tables = [
        table.reshape(-1, *(k for k in block.shape if k > 1)).T.reshape(-1, len(table)).T
        for block, table in zip(blocks, weights(packed, blocks))
    ]
    heads = (
        f"\n{len(scope)}\n{' '.join(map(str, scope))}\n{cards}\n"
        for block in blocks
        for cards in [" ".join(map(str, block.shape))]
        for scope in block.scopes.tolist()
    )
    factors = [*map(str.__add__, heads, table_texts(blocks, tables, _entries))]
    return "".join([f"{len(factors)}\n", *factors])


def _entries(numbers: str) -> str:
    lines = [f"{index} {word}\n" for index, word in enumerate(numbers.split()) if word != "0.0"]
    return f"{len(lines)}\n{''.join(lines)}"
