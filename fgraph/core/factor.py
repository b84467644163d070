"""`Factor`: a table over named variables, with the textbook algebra."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import islice, product
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import EvidenceError, ModelError, RangeError
from ..runtime.arrays import Floats
from . import frames
from .labels import Axis, Labelled
from .locking import HOW_TO_CHANGE, KeepsLocks, locked
from .potentials import Table, log_sum_exp, read_values
from .potentials import log as safe_log
from .text import Grid, Tabular, exp_text, label, listing, more, number
from .variables import Name, State, States, as_names, as_states, state_index

if TYPE_CHECKING:
    import pandas as pd


class Factor(Tabular, KeepsLocks):
    """A non-negative function of some discrete variables. Operations return a new factor.

    Give the table as weights, as `log` weights or as `energy` (which is -log), with one axis for each
    variable of `scope`. `states` maps a variable to the names of its states; they are 0, 1, ...
    otherwise. A factor changes to logs by itself where weights would overflow or underflow.

    >>> f = fg.Factor(["A", "B"], [[30, 5], [1, 10]], states={"A": ["no", "yes"]})
    >>> f["yes", 1]
    10.0
    >>> (f * fg.Factor(["B"], [1, 2])).sum_out("B")
    A    weight
    ---  ------
    no   40
    yes  21
    """

    _heading: str | None = None  # what its numbers are, where that is known

    def __init__(
        self,
        scope: Any,
        values: Any = None,
        *,
        log: Any = None,
        energy: Any = None,
        states: Mapping[Name, int | Iterable[State]] | None = None,
    ) -> None:
        if not isinstance(states, (Mapping, type(None))):
            raise ModelError(f"states must map each variable to its states, as in {{'A': {states!r}}}")
        names = as_names(scope, states or ())
        named = {name: as_states(name, given) for name, given in (states or {}).items()}
        try:
            if stray := [name for name in named if name not in names]:
                raise ModelError(f"states are given for {listing(stray)}, outside the scope")
            axes = [Axis(name, named.get(name)) for name in names]
            table, is_log = read_values(values, log, energy, axes)
            own_states = axis_states(axes, table.shape)
        except ModelError as error:
            raise ModelError(f"factor over ({listing(names)}): {error}") from None
        self._fill(dict(zip(names, own_states)), table, is_log)

    @classmethod
    def _of(cls, states: Mapping[Name, States], table: Floats, is_log: bool = False) -> "Factor":
        """Wrap numbers that are already known to be valid."""
        factor = object.__new__(cls)
        factor._fill(states, table, is_log)
        return factor

    @classmethod
    def _ones(cls, states: Mapping[Name, States]) -> "Factor":
        return cls._of(states, np.ones(math.prod(map(len, states.values()))))

    def _fill(self, states: Mapping[Name, States], table: Floats, is_log: bool) -> None:
        self._states, self._shape = states, tuple(map(len, states.values()))
        # One-state variables get no axis, so NumPy's limit on axes does not restrict the scope.
        self._table = np.asarray(table).reshape([k for k in self._shape if k > 1] if 1 in self._shape else self._shape)
        self._table.setflags(write=False)
        self._is_log = is_log

    @property
    def scope(self) -> tuple[Name, ...]:
        """The variables, in the order of the axes."""
        return tuple(self._states)

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of states of each variable."""
        return self._shape

    def states(self, name: Name) -> tuple[State, ...]:
        """Return the states of one variable.

        >>> f = fg.Factor(["A", "B"], [[30, 5], [1, 10]])
        >>> f.states("A")
        (0, 1)
        """
        self._require([name])
        return tuple(self._states[name])

    @property
    def values(self) -> Floats:
        """The weights, as a read-only array."""
        return locked(self._weights(self._table).reshape(self._shape))

    @property
    def log_values(self) -> Floats:
        """The natural logs of the weights, as a read-only array."""
        return locked(self._logs().reshape(self.shape))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.values, dtype=dtype, copy=copy)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        """NumPy's functions see the values, except that `array * factor` may not quietly match axes by position."""
        if ufunc in (np.multiply, np.divide) and method == "__call__":
            other = operands[operands[0] is self]
            return self * other if ufunc is np.multiply and isinstance(other, Real) else NotImplemented
        return getattr(ufunc, method)(*(np.asarray(x) if isinstance(x, Factor) else x for x in operands), **options)

    def __eq__(self, other: object) -> bool:
        """Factors are equal if they give every assignment the same weight, whatever the order of their axes."""
        if not isinstance(other, Factor):
            return NotImplemented
        if {n: set(s) for n, s in self._states.items()} != {n: set(s) for n, s in other._states.items()}:
            return False
        ours, theirs = (self._table, other._table) if self._is_log == other._is_log else (self._logs(), other._logs())
        return np.array_equal(ours, other._aligned(self._states, theirs))

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.values.tolist())

    def __float__(self) -> float:
        if self._table.size != 1:
            raise TypeError(f"a factor over ({listing(self.scope)}) is not a single number")
        return self._weights(self._table).item()

    def __getitem__(self, key: Any) -> float:
        """Look up a weight by state names: one for each variable in order, or a mapping."""
        key = dict(key.items()) if hasattr(key, "iloc") else key
        if not isinstance(key, Mapping):
            alone = not isinstance(key, tuple) or (len(self._states) == 1 and key in self.states(*self.scope))
            key = (key,) if alone else key
            if len(key) != len(self._states):
                raise EvidenceError(f"give one state for each of {listing(self.scope)}, not {key!r}")
            key = dict(zip(self.scope, key))
        if missing := [name for name in self.scope if name not in key]:
            raise EvidenceError(f"no state is given for {listing(missing)}")
        return float(self.reduce({name: key[name] for name in self.scope}))

    def __setitem__(self, key: Any, weight: float) -> None:
        raise ModelError(f"a Factor cannot be changed; take its values, {HOW_TO_CHANGE}")

    def items(self) -> Iterator[tuple[Any, float]]:
        """Yield (states, weight) pairs. For one variable, `states` is just the state.

        >>> f = fg.Factor(["A", "B"], [[30, 5], [1, 10]])
        >>> list(f.items())[:2]
        [((0, 0), 30.0), ((0, 1), 5.0)]
        """
        keys = self.states(*self.scope) if len(self._states) == 1 else product(*self._states.values())
        return zip(keys, self._weights(self._table).ravel().tolist())

    def to_dict(self) -> dict[Any, float]:
        """Return `items()` as a dict.

        >>> f = fg.Factor(["A", "B"], [[30, 5], [1, 10]])
        >>> f.sum_out("B").to_dict()
        {0: 35.0, 1: 11.0}
        """
        return dict(self.items())

    def to_pandas(self) -> "pd.Series":
        """Return the weights as a series, whose index has a level for each variable.

        >>> fg.Factor(["A", "B"], [[30, 5], [1, 10]]).to_pandas().unstack("B")
        B     0     1
        A
        0  30.0   5.0
        1   1.0  10.0
        """
        import pandas as pd

        return pd.Series(self._weights(self._table).flatten(), frames.product_index(self._states), name="weight")

    def __mul__(self, other: "Factor | float") -> "Factor":
        """Return the factor product. Variables and states are matched by name."""
        return self._combine(other, np.multiply, np.add)

    __rmul__ = __mul__

    def __truediv__(self, other: "Factor | float") -> "Factor":
        """Return the factor quotient, where 0 / 0 is 0."""
        return self._combine(other, lambda a, b: a / _divisor(a, b, 0), lambda a, b: a - _divisor(a, b, -np.inf))

    def sum_out(self, *names: Any) -> "Factor":
        """Sum over the named variables.

        >>> f = fg.Factor(["A", "B"], [[30, 5], [1, 10]])
        >>> f.sum_out("B").values
        array([35., 11.])
        """
        return self._eliminate(names, np.add.reduce, log_sum_exp)

    def max_out(self, *names: Any) -> "Factor":
        """Maximise over the named variables.

        >>> f = fg.Factor(["A", "B"], [[30, 5], [1, 10]])
        >>> f.max_out("B").values
        array([30., 10.])
        """
        return self._eliminate(names, np.maximum.reduce, np.maximum.reduce)

    def marginal(self, *names: Any) -> "Factor":
        """Sum over all but the named variables, and put those in the order given.

        >>> f = fg.Factor(["A", "B"], [[30, 5], [1, 10]])
        >>> f.marginal("B").values
        array([31., 15.])
        """
        kept = self._require(names)
        return self.sum_out(*(name for name in self.scope if name not in kept)).transpose(*kept)

    def reduce(self, evidence: Mapping[Name, State]) -> "Factor":
        """Fix some variables at the given states, and drop them from the scope.

        >>> f = fg.Factor(["A", "B"], [[30, 5], [1, 10]])
        >>> f.reduce({"A": 1}).values
        array([ 1., 10.])
        """
        self._require([name for name, _ in evidence.items()])
        fixed = {name: state_index(name, self._states[name], state) for name, state in evidence.items()}
        index = tuple(fixed.get(name, slice(None)) for name in self._axes())
        return Factor._of(self._without(fixed), self._table[index], self._is_log)

    def normalize(self) -> "Factor":
        """Scale the weights so that they sum to 1.

        >>> fg.Factor(["A"], [1, 3]).normalize().values
        array([0.25, 0.75])
        """
        total = self.sum_out(*self.scope)
        if total._logs() == -np.inf:
            raise ModelError(f"factor over ({listing(self.scope)}) is all zeros, so it cannot be normalised")
        return self / total

    def transpose(self, *names: Any) -> "Factor":
        """Put the axes in the given order.

        >>> f = fg.Factor(["A", "B"], [[30, 5], [1, 10]])
        >>> f.transpose("B", "A")[0, 1]
        1.0
        """
        order = self._require(names)
        if len(set(order)) != len(order) or len(order) != len(self._states):
            raise EvidenceError(f"name each of {listing(self.scope)} once, not {listing(order)}")
        states = {name: self._states[name] for name in order}
        return Factor._of(states, self._aligned(states, self._table), self._is_log)

    def argmax(self) -> dict[Name, State]:
        """Return the assignment with the largest weight. The first one wins a tie.

        >>> f = fg.Factor(["A", "B"], [[30, 5], [1, 10]])
        >>> f.argmax()
        {'A': 0, 'B': 0}
        """
        index = dict(zip(self._axes(), np.unravel_index(self._table.argmax(), self._table.shape)))
        return {name: states[int(index.get(name, 0))] for name, states in self._states.items()}

    def _as_table(self, states: Mapping[Name, States]) -> Table:
        """Return the numbers as a potential, with each variable's states in the order given."""
        return Table(self._aligned(states, self._table).reshape(1, -1), self._is_log)

    def _labelled(self) -> Labelled:
        return Labelled(np.asarray(self.values), list(self._states), list(self._states.values()))

    def _as_conditional(self, given: Sequence[Name]) -> "Factor":
        """Head its table P(the rest | given)."""
        rest = [name for name in self.scope if name not in given]
        self._heading = f"P({' | '.join(listing(part, show=label) for part in (rest, given) if part)})"
        return self

    def _axes(self) -> list[Name]:
        return [name for name, states in self._states.items() if len(states) > 1]

    def _without(self, names: Any) -> dict[Name, States]:
        return {name: states for name, states in self._states.items() if name not in names}

    def _logs(self) -> Floats:
        return self._table if self._is_log else safe_log(self._table)

    def _weights(self, table: Floats) -> Floats:
        if not self._is_log:
            return table
        if table.max() > 709 or -np.inf < table.max() < -708:
            raise RangeError(f"a float cannot hold the weight {exp_text(table.max())}; use log_values")
        return np.asarray(np.exp(table))

    def _require(self, names: Any) -> list[Name]:
        names = names[0] if len(names) == 1 and isinstance(names[0], (list, set)) else names
        for name in names:
            if name not in self._states:
                raise EvidenceError(f"factor over ({listing(self.scope)}) has no variable {name!r}")
        return list(names)

    def _aligned(self, states: Mapping[Name, States], table: Floats) -> Floats:
        """Rearrange our table so that it broadcasts against a table over `states`."""
        axes = self._axes()
        for name, ours in self._states.items():
            order = matching_states(name, ours, states[name])
            table = table if order is None else table.take(order, axes.index(name))
        table = table.transpose([axes.index(name) for name in states if name in axes])
        return table.reshape([len(s) if name in axes else 1 for name, s in states.items() if len(s) > 1])

    def _combine(self, other: Any, on_weights: Callable[..., Any], on_logs: Callable[..., Any]) -> "Factor":
        if not isinstance(other, (Factor, Real)):
            return NotImplemented
        other = other if isinstance(other, Factor) else Factor([], other)
        states = dict(self._states)
        for name, theirs in other._states.items():
            if name not in states or (isinstance(states[name], range) and len(theirs) == len(states[name])):
                states[name] = theirs
        return _compute(states, [self, other], lambda f, t: f._aligned(states, t), on_weights, on_logs)

    def _eliminate(self, names: Any, on_weights: Callable[..., Any], on_logs: Callable[..., Any]) -> "Factor":
        gone = self._require(names)
        axes = tuple(axis for axis, name in enumerate(self._axes()) if name in gone)
        return _compute(
            self._without(gone), [self], lambda _, t: t, lambda t: on_weights(t, axes), lambda t: on_logs(t, axes)
        )

    def _grid(self, limit: int | None) -> Grid:
        show = exp_text if self._is_log else number
        rows = islice(zip(product(*self._states.values()), self._table.flat), limit)
        sums_to_one = abs(log_sum_exp(self._logs(), None)) < 1e-9
        return Grid(
            [*map(label, self.scope), self._heading or ("probability" if sums_to_one else "weight")],
            [[*map(label, states), show(float(value))] for states, value in rows],
            note=more(math.prod(self.shape), limit, "rows"),
        )


def _compute(
    states: Mapping[Name, States],
    operands: list[Factor],
    arrange: Callable[[Factor, Floats], Floats],
    on_weights: Callable[..., Any],
    on_logs: Callable[..., Any],
) -> Factor:
    """Work on weights, which keeps whole numbers whole, unless they would leave the range of a float."""
    if not any(factor._is_log for factor in operands):
        try:
            with np.errstate(over="raise", under="raise"):
                return Factor._of(states, on_weights(*(arrange(f, f._table) for f in operands)))
        except FloatingPointError:
            pass
    return Factor._of(states, on_logs(*(arrange(f, np.asarray(f._logs())) for f in operands)), is_log=True)


def _divisor(a: Floats, b: Floats, zero: float) -> Floats:
    if np.any((b == zero) & (a != zero)):
        raise ModelError("the factor quotient would divide a positive weight by zero")
    return np.where(b == zero, 1.0, b)


def matching_states(name: Name, ours: States, theirs: States) -> list[int] | None:
    """Return where each of `theirs` is among `ours`, or None if they match as they stand."""
    if ours is theirs or tuple(ours) == tuple(theirs):
        return None
    if set(ours) == set(theirs):
        return [ours.index(state) for state in theirs]
    if isinstance(ours, range) and len(ours) == len(theirs):  # states without names go by position
        return None
    raise ModelError(f"variable {name!r} has states {listing(theirs)} in one place, {listing(ours)} in another")


def _repeated(names: list[Name]) -> int | None:
    """Return the place of the first name that has come before."""
    seen: set[Name] = set()
    for i, name in enumerate(names):
        if isinstance(name, Hashable):  # any other is refused when it is declared
            if name in seen:
                return i
            seen.add(name)
    return None


def axis_states(axes: Sequence[Axis], shape: tuple[int, ...]) -> list[States]:
    """Check a table's shape against its scope. A variable whose states are not known takes them from it."""
    names, known = [axis.name for axis in axes], [axis.labels for axis in axes]
    if len(shape) != len(names):
        wanted = ", ".join("any" if states is None else str(len(states)) for states in known)
        raise ModelError(f"the table has shape {shape}, but needs one axis for each variable: ({wanted})")
    if (twice := _repeated(names)) is not None:
        raise ModelError(f"variable {names[twice]!r} appears twice")
    for name, states, size in zip(names, known, shape):
        if states is not None and len(states) != size:
            fits = all(its is None or len(its) == k for its, k in zip(known, (*shape[1:], shape[0])))
            hint = "; the table looks transposed, as its axes must follow the variables" if fits else ""
            raise ModelError(f"variable {name!r} has {len(states)} states, but its axis has length {size}{hint}")
    return [states or as_states(name, size) for name, states, size in zip(names, known, shape)]
