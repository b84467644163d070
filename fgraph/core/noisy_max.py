"""The noisy-max gate (Henrion, 1989; Díez, 1993)."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

from ..errors import ModelError
from ..runtime.arrays import Floats
from .inputs import as_floats
from .labels import Axis
from .locking import locked
from .potentials import RESIDUE, ROW_TOLERANCE, Shape, log
from .trellis import Move, Trellis
from .variables import States


class NoisyMax(Trellis):
    """P(last variable | the others), where each cause draws a level on its own and the highest level wins.

    `effects[i][s]` is the distribution of the level that cause i draws in its state s, and `leak` is that of a
    cause that is always there. The levels are the last variable's states, from the lowest to the highest, or with
    `reverse=True` from the highest to the lowest. Sums over it take time that is linear in the number of causes.

    >>> bn = fg.BayesianNetwork()
    >>> bn.add_cpd("flu", table=[0.9, 0.1])
    >>> bn.add_variable("fever", ["none", "mild", "high"])
    >>> bn.add_cpd("fever", ["flu"], fg.NoisyMax([[[1, 0, 0], [0.2, 0.5, 0.3]]], leak=[0.9, 0.1, 0]))
    >>> bn.cpd("fever").values.round(6)
    array([[0.9 , 0.1 , 0.  ], [0.18, 0.52, 0.3 ]])
    """

    conditional = True
    one_path = False
    binary = False

    def __init__(self, effects: Any, leak: Any, reverse: bool = False) -> None:
        self._levels, self._causes = Axis("the levels"), Axis("the causes")
        if hasattr(effects, "keys"):
            self._causes.labels, effects = tuple(effects.keys()), [rows for _, rows in effects.items()]
        effects = list(effects)
        self._states = [Axis(f"the states of cause {i}") for i in range(len(effects))]
        self.leak = _distributions(leak, [self._levels], "the leak")
        self.reverse = bool(reverse)
        self.effects = tuple(
            _distributions(rows, [states, self._levels], f"effects[{i}]")
            for i, (rows, states) in enumerate(zip(effects, self._states))
        )

    def matched(self, axes: Sequence[Axis]) -> Self:
        if len(axes) != len(self.effects) + 1:
            return self
        *parents, child = axes
        levels = child.order(self._levels)
        causes = np.arange(len(parents))[Axis("the causes", [axis.name for axis in parents]).order(self._causes)]
        effects = [self.effects[i][parent.order(self._states[i])][:, levels] for i, parent in zip(causes, parents)]
        return self._changed(effects=tuple(effects), leak=self.leak[levels])

    def bind(self, layout: Shape, states: Sequence[States]) -> Self:
        given = [*(rows.shape for rows in self.effects), self.leak.shape]
        wanted = [*((len(its), len(states[-1])) for its in states[:-1]), *((len(its),) for its in states[-1:])]
        if given != wanted:
            raise ModelError(f"the effects and leak of NoisyMax have shapes {given}, but the variables need {wanted}")
        return Trellis.bind(self, layout, states)

    def moves(self, axis: int, arity: int, memories: list[Any]) -> Iterator[Move]:
        """The memory is the highest level so far. A cause leaves it as it is, or raises it."""
        is_child = axis == arity - 1
        rows = (self.leak[None] if is_child else self.effects[axis])[:, :: -1 if self.reverse else 1]
        top = rows.shape[1] - 1
        for state, (draws, at_most) in enumerate(zip(log(rows).tolist(), log(rows.cumsum(axis=1)).tolist())):
            for level in memories:
                for new, weight in enumerate([at_most[level], *draws[level + 1 :]], level):
                    if weight > -np.inf:
                        yield level, (top - new if self.reverse else new) if is_child else state, new, weight


def _distributions(values: Any, axes: list[Axis], what: str) -> Floats:
    rows, dimensions = as_floats(values, axes), len(axes)
    if rows.ndim != dimensions or not rows.size:
        raise ModelError(f"in NoisyMax, {what} must be {'a row for each state' if dimensions > 1 else 'one row'}")
    in_range = rows.min() >= -RESIDUE and rows.max() < 2
    if not (in_range and abs((sums := rows.sum(-1, keepdims=True)) - 1).max() < ROW_TOLERANCE):
        raise ModelError(f"in NoisyMax, each row of {what} must be probabilities that sum to 1")
    return locked(rows.clip(0) / np.where(abs(sums - 1) > 1e-12, sums, 1.0))
