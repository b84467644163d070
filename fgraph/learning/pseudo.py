"""Besag's (1975) pseudo-likelihood: the product over variables of P(variable | all the others).

Each term is a logistic regression of a variable on its neighbours, so there is no Z and no inference.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.data import Data
from ..runtime.arrays import Floats
from ..runtime.jobs import Team
from .cases import Case
from .pseudo_kernels import softmax_loss

_STATES_PER_PART = 2**18


class PseudoLikelihood:
    """The objective: minus its log. The rows must be complete."""

    def __init__(self, cases: Sequence[Case]) -> None:
        self.parts = Team[_Regression]()
        for case in cases:
            data, step = case.data.distinct(), max(_STATES_PER_PART // max(case.packed.state_start[-1], 1), 1)
            for first in range(0, len(data.weights), step):
                rows = data.select(slice(first, first + step))
                self.parts += _regressions(case, rows)

    def __call__(self, weights: Floats) -> tuple[float, Floats]:
        losses, gradients = zip(*self.parts.each("evaluate", weights))
        return sum(losses), np.sum(gradients, axis=0)


class _Regression:
    """For each row and state, the score of that state given the rest is offsets + design @ weights."""

    def __init__(self, design: Any, offsets: Floats, cards: Any, data: Data) -> None:
        self.design, self.offsets, self.cards, self.data = design, offsets, cards, data
        if max(design.nnz, *design.shape) < 2**31:  # narrower indices leave less to read from memory
            design.indices, design.indptr = design.indices.astype(np.int32), design.indptr.astype(np.int32)

    def evaluate(self, weights: Floats) -> tuple[float, Floats]:
        scores = self.design @ weights
        scores += self.offsets
        loss = softmax_loss.prepare(3 * len(scores))(scores, self.cards, self.data.codes, self.data.weights)
        return loss, self.design.T @ scores


def _regressions(case: Case, data: Data) -> list[_Regression]:
    """Add up, once and for all, the features that bear on each state. One huge row is cut up for the threads."""
    entries, packed = _entries_by_state(case, data), case.packed
    design, offsets = entries @ case.features, entries @ case.base
    if len(data.weights) > 1:
        return [_Regression(design, offsets, packed.cards, data)]
    cuts = np.linspace(0, len(packed.cards), len(offsets) // _STATES_PER_PART + 2).astype(int)
    return [
        _Regression(design[a:b], offsets[a:b], packed.cards[low:high], data._replace(codes=data.codes[low:high]))
        for low, high, a, b in zip(cuts, cuts[1:], packed.state_start[cuts], packed.state_start[cuts[1:]])
    ]


def _entries_by_state(case: Case, data: Data) -> Any:
    """Return a sparse [rows * all states, entries]: the entries that apply if just that state is swapped in."""
    from scipy.sparse import csr_array

    packed, rows = case.packed, len(data.weights)
    states, entries, width = [np.empty(0, int)], [np.empty(0, int)], packed.state_start[-1]
    for block, factor in zip(packed.blocks, packed.block_start):
        strides = [math.prod(block.shape[axis + 1 :]) for axis in range(len(block.shape))]
        steps = [data.codes[v].astype(np.int64) * stride for v, stride in zip(block.scopes.T, strides)]
        seen = packed.tables.first[factor : factor + len(block.scopes), None] + sum(steps)  # [factors, rows]
        for v, k, stride, step in zip(block.scopes.T, block.shape, strides, steps):
            states.append(np.add.outer(np.arange(k), packed.state_start[v, None] + width * np.arange(rows)))
            entries.append(np.add.outer(stride * np.arange(k), seen - step))
    places = np.concatenate(states, None), np.concatenate(entries, None)
    return csr_array((np.ones(len(places[0])), places), (rows * width, len(case.base)))
