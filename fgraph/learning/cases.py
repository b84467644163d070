"""A log-linear model with its data, as the objectives see it.

The log of every entry of every factor is  base + features @ weights,  for one sparse matrix of features. So the
expected features are  features.T @ beliefs,  whatever the graph, the sharing of weights and the inference.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..core.data import Data
from ..core.packing import Packed
from ..core.potentials import Block, Shape, Table
from ..core.variables import Variables
from ..runtime.arrays import Floats, Ints, starts
from .conditioning import without_constants

_JOINED_ENTRIES = 2**15


class Terms(NamedTuple):
    """Factors of one shape. Entry e of their tables, end to end, has lengths[e] of the features."""

    scopes: Ints  # [factors, arity]
    shape: Shape
    base: Floats  # [factors * entries] the log weights that are not learned
    lengths: Ints  # [factors * entries]
    columns: Ints  # for each feature, the weight that it multiplies
    values: Floats


class Example(NamedTuple):
    """One graph, and one or more rows of data on it."""

    cards: Ints
    terms: list[Terms]
    data: Data


class Case:
    """An example in flat arrays. Factors of one shape are merged into one block.

    If it is `centred`, each feature's total is short by its entry in `constants`, whatever the assignment.
    """

    def __init__(self, example: Example, weight_count: int, centred: bool) -> None:
        from scipy.sparse import csr_array

        self.data, by_shape = example.data, dict[Shape, list[Terms]]()
        for terms in example.terms:
            by_shape.setdefault(terms.shape, []).append(terms)
        self._scopes = {shape: np.concatenate([t.scopes for t in its]) for shape, its in by_shape.items()}
        ordered = [terms for its in by_shape.values() for terms in its]
        self.base, lengths, columns, values = (
            np.concatenate([np.empty(0, kind), *(terms[field] for terms in ordered)])
            for field, kind in zip(range(2, 6), (float, int, int, float))
        )
        self.features: Any = csr_array((values, columns, starts(lengths)), (len(lengths), weight_count))
        self.features.eliminate_zeros()
        self.constants = np.zeros(weight_count)
        if centred and self.features.nnz:
            self._centre()
        self._variables, runs = Variables(), np.flatnonzero(np.diff(example.cards, prepend=0, append=0))
        for low, high in zip(runs.tolist(), runs[1:].tolist()):
            self._variables.add(f"v{low}", range(example.cards[low]), (high - low,))

    def _centre(self) -> None:
        from scipy.sparse import vstack

        ends = starts([len(scopes) * math.prod(shape) for shape, scopes in self._scopes.items()]).tolist()
        blocks = [
            without_constants(self.features[low:high], math.prod(shape))
            for shape, low, high in zip(self._scopes, ends, ends[1:])
        ]
        if any(constants.any() for _, constants in blocks):
            self.features = vstack([features for features, _ in blocks], "csr")
            self.constants = np.sum([constants for _, constants in blocks], axis=0)

    def log_weights(self, weights: Floats) -> Floats:
        """Return the log of every entry."""
        return self.base + self.features @ weights

    def with_logs(self, logs: Floats) -> Packed:
        """Return the model whose entries have these logs."""
        blocks, at = [], 0
        for shape, scopes in self._scopes.items():
            own = logs[at : (at := at + len(scopes) * math.prod(shape))]
            blocks.append(Block(scopes, shape, Table(own.reshape(len(scopes), -1), is_log=True)))
        return Packed(self._variables, blocks)

    @cached_property
    def packed(self) -> Packed:
        """The model when every weight is 0."""
        return self.with_logs(self.base)

    def structure(self) -> bytes:
        """Return a key that is equal for cases with the same graph."""
        return b"|".join(array.tobytes() for array in (self.packed.cards, *self.packed.scopes))


def side_by_side(examples: Sequence[Example]) -> Iterator[Example]:
    """Join small examples of equal weight into one graph, of which each is a component.

    Their log-likelihoods add, and one call to inference then serves hundreds of them.
    """
    waiting: dict[float, tuple[int, list[Example]]] = {}
    for example in examples:
        if len(example.data.weights) != 1:
            yield example
            continue
        size, group = waiting.pop(example.data.size, (0, []))
        size += sum(len(terms.base) for terms in example.terms)
        group.append(example)
        if size < _JOINED_ENTRIES:
            waiting[example.data.size] = size, group
        else:
            yield _joined(group)
    yield from (_joined(group) for _, group in waiting.values())


def _joined(group: list[Example]) -> Example:
    if len(group) == 1:
        return group[0]
    offsets = starts([len(example.cards) for example in group])
    terms = [t._replace(scopes=t.scopes + at) for example, at in zip(group, offsets) for t in example.terms]
    labels = [f"{group[0].data.labels[0]} or one of the next {len(group) - 1} of its weight"]
    data = Data(np.concatenate([example.data.codes for example in group]), group[0].data.weights, labels)
    return Example(np.concatenate([example.cards for example in group]), terms, data)
