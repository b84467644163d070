"""`Factor`: a table over named variables, with the textbook algebra."""

import math
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import islice, product
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import EvidenceError, ModelError, RangeError
from ..runtime.arrays import Floats
from ..runtime.options import Seed, generator
from . import frames
from .labels import Axis, Labelled
from .locking import HOW_TO_CHANGE, KeepsLocks, locked
from .potentials import Table, log_sum_exp, read_values
from .potentials import log as safe_log
from .scopes import axis_states, matching_states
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

    _given: Sequence[Name] | None = None  # what it is conditional on, if it is known to be a conditional distribution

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
        if not self._is_over_the_same(other):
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

    def __add__(self, other: "Factor") -> "Factor":
        """Return the sum of two factors, as of counts."""
        return self._combine(other, np.add, np.logaddexp) if isinstance(other, Factor) else NotImplemented

    def __pow__(self, power: float) -> "Factor":
        """Raise each weight to a positive power, as damping and tempering do."""
        if not (isinstance(power, Real) and 0 < float(power) < math.inf):
            raise ModelError(f"the power of a factor must be a positive number, not {power!r}")
        return _compute(self._states, [self], lambda _, t: t, lambda t: t**power, lambda t: t * power)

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

    def geometric_mean(self, *distributions: "Factor") -> "Factor":
        """Eliminate the variables of some independent distributions q, by exp E_q[log f]. Mean field does this.

        >>> f = fg.Factor(["A", "B"], [[4, 9], [1, 1]])
        >>> f.geometric_mean(fg.Factor(["A"], [0.5, 0.5])).values.round(9)
        array([2., 3.])
        """
        mean = self
        for q in distributions:
            gone, weights = mean._require(q.scope), q._aligned(mean._states, q._weights(q._table))
            terms = np.multiply(weights, mean._logs(), out=np.zeros(mean._table.shape), where=weights > 0)
            mean = Factor._of(mean._without(gone), terms.sum(mean._axes_of(gone)), is_log=True)
        return mean

    def marginal(self, *names: Any) -> "Factor":
        """Sum over all but the named variables, and put those in the order given.

        >>> f = fg.Factor(["A", "B"], [[30, 5], [1, 10]])
        >>> f.marginal("B").values
        array([31., 15.])
        """
        kept = self._listed(names)
        return self.sum_out([name for name in self.scope if name not in kept]).transpose(kept)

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
        order = self._listed(names)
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

    def sample(self, seed: Seed = None) -> dict[Name, State]:
        """Draw an assignment, with probability in proportion to its weight. `seed` may be a NumPy Generator.

        >>> fg.Factor(["A", "B"], [[0, 5], [0, 0]]).sample()
        {'A': 0, 'B': 1}
        """
        logs = self._logs()
        if logs.max() == -np.inf:
            raise ModelError(f"factor over ({listing(self.scope)}) is all zeros, so nothing can be drawn from it")
        noisy = logs + generator(seed).gumbel(size=logs.shape)  # the largest of these has just that probability
        return Factor._of(self._states, noisy, is_log=True).argmax()

    def allclose(self, other: "Factor", rtol: float = 1e-5, atol: float | None = None) -> bool:
        """Return whether |self - other| <= atol + rtol |other| everywhere, with variables and states matched by name.

        By default `atol` is 1e-8 of the largest weight, so that the scale of the factors does not matter.

        >>> f = fg.Factor(["A", "B"], [[30, 5], [1, 10]])
        >>> f.allclose(f.transpose("B", "A") * 1.000001), f.allclose(f.normalize())
        (True, False)
        """
        if not isinstance(other, Factor):
            raise ModelError(f"allclose compares a Factor with another, not with a {type(other).__name__}")
        if not self._is_over_the_same(other):
            return False
        ours, theirs = self._logs(), other._aligned(self._states, other._logs())
        peak = max(ours.max(), theirs.max(), -np.finfo(float).max)
        slack = 1e-8 if atol is None else math.exp(min(float(safe_log(atol) - peak), 1.0))
        return np.allclose(np.exp(ours - peak), np.exp(theirs - peak), rtol, slack)

    def distance(self, other: "Factor") -> float:
        """Return the largest difference between the logs of two factors' weights, which sees the small ones too.

        >>> round(fg.Factor(["A"], [0, 1e-9, 1]).distance(fg.Factor(["A"], [0, 2e-9, 1])), 4)
        0.6931
        """
        if not self._is_over_the_same(other):
            raise ModelError(f"factor over ({listing(self.scope)}) has other variables or states than the second")
        ours, theirs = self._logs(), other._aligned(self._states, other._logs())
        return float(abs(np.subtract(ours, theirs, out=np.zeros(ours.shape), where=ours != theirs)).max())

    def _is_over_the_same(self, other: "Factor") -> bool:
        return {n: set(s) for n, s in self._states.items()} == {n: set(s) for n, s in other._states.items()}

    def _as_table(self, states: Mapping[Name, States]) -> Table:
        """Return the numbers as a potential, with each variable's states in the order given."""
        return Table(self._aligned(states, self._table).reshape(1, -1), self._is_log)

    def _labelled(self) -> Labelled:
        return Labelled(np.asarray(self.values), list(self._states), list(self._states.values()))

    def _as_conditional(self, given: Sequence[Name]) -> "Factor":
        """Head its table P(the rest | given)."""
        self._given = given
        return self

    def _heading(self) -> str:
        if self._given is None:
            return "probability" if abs(log_sum_exp(self._logs(), None)) < 1e-9 else "weight"
        rest = [name for name in self.scope if name not in self._given]
        return f"P({' | '.join(listing(part, show=label) for part in (rest, self._given) if part)})"

    def _axes(self) -> list[Name]:
        return [name for name, states in self._states.items() if len(states) > 1]

    def _axes_of(self, names: list[Name]) -> tuple[int, ...]:
        return tuple(axis for axis, name in enumerate(self._axes()) if name in names)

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

    def _listed(self, arguments: tuple[Any, ...]) -> list[Name]:
        """Read variables that are given one by one, or as one collection."""
        is_collection = len(arguments) == 1 and _are_several(arguments[0], self._states)
        return self._require(arguments[0] if is_collection else arguments)

    def _require(self, names: Collection[Name]) -> list[Name]:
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
        if self._states is other._states or list(self._states.items()) == list(other._states.items()):
            return _compute(self._states, [self, other], lambda _, t: t, on_weights, on_logs)
        states = dict(self._states)
        for name, theirs in other._states.items():
            if name not in states or (isinstance(states[name], range) and len(theirs) == len(states[name])):
                states[name] = theirs
        return _compute(states, [self, other], lambda f, t: f._aligned(states, t), on_weights, on_logs)

    def _eliminate(self, names: Any, on_weights: Callable[..., Any], on_logs: Callable[..., Any]) -> "Factor":
        gone = self._listed(names)
        axes = self._axes_of(gone)
        return _compute(
            self._without(gone), [self], lambda _, t: t, lambda t: on_weights(t, axes), lambda t: on_logs(t, axes)
        )

    def _grid(self, limit: int | None) -> Grid:
        show = exp_text if self._is_log else number
        rows = islice(zip(product(*self._states.values()), self._table.flat), limit)
        return Grid(
            [*map(label, self.scope), self._heading()],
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


def _are_several(names: Any, known: Mapping[Name, States]) -> bool:
    """A tuple, such as another factor's scope, is several names unless it is itself the name of a variable."""
    if not isinstance(names, Hashable):
        return isinstance(names, Iterable)
    return isinstance(names, (tuple, frozenset)) and names not in known and all(name in known for name in names)


def _divisor(a: Floats, b: Floats, zero: float) -> Floats:
    if np.any((b == zero) & (a != zero)):
        raise ModelError("the factor quotient would divide a positive weight by zero")
    return np.where(b == zero, 1.0, b)
