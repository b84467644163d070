"""`FactorGraph`: the model that every other model converts to."""

import math
from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from ..errors import ModelError, OptionError
from ..runtime.arrays import Ints
from ..runtime.memory import check_memory
from .factor import Factor
from .labels import Axis
from .model import Model
from .potentials import Block, Potential, Table, declared_states, per_factor, read_values
from .scopes import axis_states
from .text import listing
from .variables import Name, State, States, VariableArray, as_names, as_states


class FactorGraph(Model):
    """A distribution p(x) = (1/Z) prod_a f_a(x_a), as variables and the factors that join them.

    >>> g = fg.FactorGraph()
    >>> g.add_variable("A", states=["no", "yes"])
    >>> g.add_factor(["A", "B"], [[30, 5], [1, 10]])
    >>> fg.partition_function(g)
    46.0
    """

    def add_factor(
        self, scope: Any, values: Any = None, *, log: Any = None, energy: Any = None, name: str | None = None
    ) -> None:
        """Add a factor over the variables in `scope`, or add a `Factor` that is given in its place.

        Give weights, `log` weights or an `energy` (which is -log). Each may be a table with one axis for
        each variable, or a function of the state names. `values` may also be a potential such as `Potts`.
        A table declares any variable that is new. `name` labels the factor in traces and pictures.

        >>> g = fg.FactorGraph()
        >>> g.add_factor(["A"], log=[0.0, 1.5])
        >>> g.add_variable("B", states=["low", "high"])
        >>> g.add_factor(["A", "B"], lambda a, b: 2.0 if a and b == "high" else 1.0)
        >>> g.factors[1][1, "high"]
        2.0
        """
        if isinstance(scope, Factor) and values is None:
            scope, values = list(scope.scope), scope
        names = as_names(scope, self._variables)
        numbers, known = self._variables.look_up(names)
        try:
            states, potential = _read_factor([*map(Axis, names, known)], values, log, energy)
            scopes = self._declare(names, numbers, states)
        except ModelError as error:
            raise ModelError(f"factor over ({listing(names)}): {error}") from None
        self._add_block(Block(scopes, tuple(map(len, states)), potential, name))

    def add_variables(self, name: Name, shape: int | Sequence[int], states: int | Iterable[State] = 2) -> VariableArray:
        """Declare an array of variables with the same states. No object is made for each element.

        >>> g = fg.FactorGraph()
        >>> x = g.add_variables("x", shape=(2, 2), states=3)
        >>> g.variables
        (('x', 0, 0), ('x', 0, 1), ('x', 1, 0), ('x', 1, 1))
        """
        sizes = np.atleast_1d(shape)
        if sizes.ndim != 1 or sizes.dtype.kind not in "iu" or (sizes < 0).any():
            raise ModelError(f"array {name!r}: the shape must be whole numbers from 0 up, not {shape!r}")
        check_memory(8 * math.prod(sizes.tolist()), f"an array of variables of shape {shape}")
        self._packed = None
        return VariableArray(self._variables.add(name, as_states(name, states), tuple(sizes.tolist())))

    def array(self, name: Name) -> VariableArray:
        """Return the array of variables with this name, as `add_variables` did.

        >>> g = fg.FactorGraph()
        >>> _ = g.add_variables("x", shape=(2, 3))
        >>> g.array("x").shape
        (2, 3)
        """
        array = self._variables.array(name, ModelError)
        if array is None:
            raise ModelError(f"there is no array of variables named {name!r}")
        return array

    def add_factors(
        self, scopes: Any, values: Any = None, *, log: Any = None, energy: Any = None, name: str | None = None
    ) -> None:
        """Add many factors at once. `scopes` has one array of variables for each axis of the factors.

        The arrays broadcast against each other, and each element gives one factor. The values are as for
        `add_factor`: one shared table, or one for each factor, stacked in the shape of the arrays.

        >>> g = fg.FactorGraph()
        >>> x = g.add_variables("x", shape=(30, 40), states=5)
        >>> g.add_factors([x], energy=np.zeros((30, 40, 5)))
        >>> g.add_factors([x[:, :-1], x[:, 1:]], fg.Potts(20.0))
        >>> g
        <FactorGraph: 1,200 variables, 2,370 factors>
        """
        if isinstance(scopes, (VariableArray, str)) or not len(scopes):
            raise ModelError("add_factors takes a list with an array of variables for each axis, such as [x]")
        try:
            columns, axes = zip(*map(self._read_column, scopes))
            layout, rows = self._stack(columns)
            states = [axis.labels for axis in axes]
            shape = tuple(map(len, states))
            if isinstance(values, Potential) and log is None and energy is None:
                potential = values.matched(axes).bind(layout, states)
            else:
                table, is_log = read_values(values, log, energy, [*stacking(scopes, layout), *axes])
                potential = Table(per_factor(table, layout, shape), is_log)
        except ModelError as error:
            shown = listing(scopes, show=lambda column: f"{column!r:.60}")
            raise ModelError(f"factors over ({shown}): {error}") from None
        self._add_block(Block(rows, shape, potential, name))

    def _read_column(self, column: Any) -> tuple[Ints, Axis]:
        """Return the variable numbers and the states for one axis of many factors."""
        array = self._variables.array(column, ModelError)
        if array is not None:
            return array.numbers, Axis(array.declaration.name, array.declaration.states)
        numbers = self._variables.numbers(column, ModelError)
        states = {tuple(self._variables.states(number)) for number in numbers.tolist()}
        if len(states) != 1:
            raise ModelError("each axis needs at least one variable, and all must have the same states")
        if column in self._variables:
            return numbers.reshape(()), Axis(column, states.pop())
        return numbers, Axis("the variables", states.pop())

    def _stack(self, columns: Sequence[Ints]) -> tuple[tuple[int, ...], Ints]:
        try:
            stacked = np.stack(np.broadcast_arrays(*columns), axis=-1)
        except ValueError:
            raise ModelError(f"the shapes {listing(c.shape for c in columns)} do not match") from None
        rows = np.ascontiguousarray(stacked.reshape(-1, len(columns)))
        for left, right in combinations(rows.T, 2):
            if (same := left == right).any():
                twice = self._variables.name(left[same][0])
                raise ModelError(f"variable {twice!r} appears twice in factor {same.argmax()}")
        return stacked.shape[:-1], rows

    def to_factor_graph(self) -> "FactorGraph":
        """Return a copy. Every model has this method.

        >>> fg.examples.misconception().to_factor_graph()
        <FactorGraph: 4 variables, 4 factors>
        """
        return self._as(FactorGraph)

    def at_temperature(self, temperature: float) -> "FactorGraph":
        """Return the model of the Gibbs distribution exp(-energy / temperature) / Z.

        >>> g = fg.FactorGraph()
        >>> g.add_factor(["A"], [1, 9])
        >>> fg.infer(g.at_temperature(2))["A"].values
        array([0.25, 0.75])
        """
        if not 0 < temperature < math.inf:
            raise OptionError(f"the temperature must be positive and finite, not {temperature}")
        other = self._as(type(self))
        for i, (scopes, shape, potential, name, _) in enumerate(self._blocks):
            other._blocks[i] = Block(scopes, shape, potential.tempered(shape, temperature), name)
        return other


def stacking(scopes: Any, layout: tuple[int, ...]) -> list[Axis]:
    """A table with a row for each of some single variables may name them in its index."""
    if len(scopes) == len(layout) == 1:
        return [Axis("the factors", scopes[0], strict=False)]
    return []


def _read_factor(axes: list[Axis], values: Any, log: Any, energy: Any) -> tuple[list[States], Potential]:
    """Return the states and the potential of one factor. The axis of a variable that is new has no labels."""
    if type(values) is not np.ndarray and log is None and energy is None:
        if isinstance(values, Factor):
            return factor_as_table(values, axes)
        if isinstance(values, Potential):
            states = axis_states(axes, tuple(len(declared_states(axis)) for axis in axes))
            return states, values.matched(axes).bind((), states)
    table, is_log = read_values(values, log, energy, axes)
    return axis_states(axes, table.shape), Table(table.reshape(1, -1), is_log)


def factor_as_table(factor: Factor, axes: list[Axis]) -> tuple[list[States], Table]:
    """Match a `Factor` to the variables. Unlike other labelled tables, it may hold logs, and must name every axis."""
    if len(axes) != len(factor.scope) or not all(axis.name in factor.scope for axis in axes):
        raise ModelError(f"the Factor is over ({listing(factor.scope)}) instead")
    states = {axis.name: axis.labels or factor._states[axis.name] for axis in axes}
    if len(states) < len(axes):
        raise ModelError("a variable appears twice")
    return list(states.values()), factor._as_table(states)
