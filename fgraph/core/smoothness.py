"""Pairwise potentials whose energy grows with the distance between two states' positions."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from ..errors import ModelError
from ..runtime.arrays import Floats, Ints
from .labels import index_of
from .locking import Fixed, locked
from .potentials import Potential, Shape, Table, check_table_size, per_factor, read_values
from .rules import BANDED, LINEAR, QUADRATIC, Rule
from .text import listing
from .variables import States


class Smoothness(Potential, Fixed):
    """Energy = weight * min(distance^power, cap). The weight is one number, or one for each factor."""

    power = 1

    def __init__(self, weight: Any, cap: float = math.inf) -> None:
        if not cap > 0:
            raise ModelError(f"the cap of {type(self).__name__} must be positive, not {cap!r}")
        if (index := index_of(weight)) is not None and index.dtype.kind not in "iuM":
            raise ModelError(
                f"the weights of {type(self).__name__} go by position, so their labels {listing(index, 3)} cannot be "
                "matched; put them in the order of the factors, and pass to_numpy()"
            )
        logs = read_values(None, None, weight)[0]
        self.weight: Floats = locked(np.negative(logs, out=logs))
        self.cap = float(cap)

    def _with(self, weight: Floats) -> Self:
        return self._changed(weight=weight)

    def _logs(self, weight: Floats, distance: Ints) -> Floats:
        cost = np.minimum(abs(distance) ** self.power, self.cap)
        return -np.where(cost > 0, weight, 0.0) * cost  # an infinite weight costs nothing at distance 0

    def bind(self, layout: Shape, states: Sequence[States]) -> Self:
        if len(states) != 2 or len(states[0]) != len(states[1]):
            sizes = tuple(map(len, states))
            raise ModelError(f"{type(self).__name__} joins two variables with equally many states, not sizes {sizes}")
        if tuple(states[0]) != tuple(states[1]) and set(states[0]) == set(states[1]):
            raise ModelError(f"{type(self).__name__} compares positions, but the same states come in two orders")
        return self._with(per_factor(np.asarray(self.weight), layout, ()).ravel())

    def table(self, shape: Shape) -> Table:
        check_table_size(self, shape)
        positions = np.arange(shape[0])
        return Table(self._logs(self.weight[:, None], (positions[:, None] - positions).ravel()), is_log=True)

    def unit_energies(self, shape: Shape) -> Floats:
        """Return the table [1, entries] of the energies for a weight of 1."""
        return -self._with(np.ones(1)).table(shape).values

    def log_values(self, shape: Shape, states: Ints) -> Floats:
        return self._logs(self.weight, states[:, 0] - states[:, 1])

    def pick(self, factor: int) -> Self:
        return self if len(self.weight) == 1 else self._with(self.weight[factor : factor + 1])

    def table_count(self) -> int:
        return len(self.weight)

    def tempered(self, shape: Shape, temperature: float) -> Self:
        return self._with(self.weight / temperature)

    def rule(self, shape: Shape, maximize: bool) -> Rule:
        k = shape[0]
        if k <= 2:
            return super().rule(shape, maximize)
        band = math.ceil(min(self.cap ** (1 / self.power), k - 1))  # from this distance on, the energy is flat
        if maximize and band > 4 and 0 <= self.weight.min() <= self.weight.max() < np.inf:
            params = -self.weight[:, None] * [0, 1, min(self.cap, k**self.power)]
            return Rule(LINEAR if self.power == 1 else QUADRATIC, params, 2 * k, 1)
        return Rule(BANDED, self._logs(self.weight[:, None], np.arange(band + 1)), 0, 1)


class Potts(Smoothness):
    """Energy `weight` where two variables differ, and 0 where they agree.

    The weight is one number, or an array with one number for each factor.

    >>> g = fg.FactorGraph()
    >>> x = g.add_variables("x", shape=3, states=4)
    >>> g.add_factors([x[:-1], x[1:]], fg.Potts([2.0, 5.0]))
    >>> g.energy({x: [3, 3, 1]})
    5.0
    """

    def __init__(self, weight: Any) -> None:
        super().__init__(weight, cap=1)


class TruncatedLinear(Smoothness):
    """Energy weight * min(|a - b|, cap), where a and b are the positions of the two states.

    >>> g = fg.FactorGraph()
    >>> x = g.add_variables("x", shape=3, states=10)
    >>> g.add_factors([x[:-1], x[1:]], fg.TruncatedLinear(2.0, cap=4))
    >>> g.energy({x: [0, 3, 9]})
    14.0
    """


class TruncatedQuadratic(Smoothness):
    """Energy weight * min((a - b)^2, cap), where a and b are the positions of the two states.

    >>> g = fg.FactorGraph()
    >>> x = g.add_variables("x", shape=3, states=10)
    >>> g.add_factors([x[:-1], x[1:]], fg.TruncatedQuadratic(1.0, cap=20))
    >>> g.energy({x: [0, 3, 9]})
    29.0
    """

    power = 2
