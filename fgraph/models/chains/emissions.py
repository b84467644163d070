"""What a hidden state emits: symbols, counts, or readings whose log-likelihoods the user works out."""

from collections.abc import Collection, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ...core.inputs import as_floats, finite, is_missing, numbers
from ...core.labels import Axis
from ...core.locking import Fixed, locked
from ...core.potentials import LARGEST_LOG, log
from ...core.probabilities import read_table, unit_rows
from ...core.results import state_array
from ...core.sequences import ONE_OR_MANY, Numbering, Sequences, axis_names, names_axis, one_sequence
from ...core.variables import States
from ...errors import EvidenceError, ModelError
from ...learning.em import twins
from ...learning.emission import Emission
from ...learning.rows import Prior, estimate_rows, log_prior, random_rows
from ...runtime.arrays import Flags, Floats, Ints, Offsets
from .emission_kernels import add_moments, add_rows

LARGEST_READING = 1e100


class BuiltInEmission(Emission, Fixed):
    """It works on encoded readings and on sufficient statistics, from which the public methods follow."""

    def log_likelihoods(self, readings: Any) -> Floats:
        rows, row_of = self._log_likelihoods(self._encode(one_sequence(readings)))
        return rows if row_of is None else rows[row_of]

    def fit(self, readings: Any, weights: Any) -> Self:
        x = self._encode(one_sequence(readings))
        gamma = finite(weights, "table of weights", (len(x), self.state_count))
        return self._estimate(self._statistics(x, gamma), Prior(0.0, set(), self._resolution(x)))

    def sample(self, states: Any, random: "np.random.Generator") -> np.ndarray:
        return self._sample(one_sequence(states).numbered("state", range(self.state_count)), random)

    def _tables(self) -> list[Floats]:
        """Return the parameters, each with a first axis for the states."""
        return []

    def _with(self, *tables: Floats) -> Self:
        """Return the same kind of emission with other parameters."""
        return self

    def _twins(self, x: np.ndarray) -> Flags:
        if not (tables := self._tables()):
            return np.zeros(self.state_count, bool)
        rows = np.hstack([table.reshape(self.state_count, -1) for table in tables])
        return twins(rows, abs(rows))

    def _mixed_with(self, other: Self, taken: Flags) -> Self:
        pairs = zip(other._tables(), self._tables())
        return self._with(*(np.where(taken, new.T, old.T).T for new, old in pairs))


class CategoricalEmission(BuiltInEmission):
    """Each state emits one of some symbols: table[i, m] is P(symbol m | state i).

    >>> coins = fg.CategoricalEmission([[0.5, 0.5], [0.9, 0.1]], symbols=["heads", "tails"])
    >>> fg.HMM([0.5, 0.5], np.eye(2), coins).filter(["tails"]).round(3)
    array([[0.833, 0.167]])
    """

    def __init__(self, table: Any, symbols: Any = None, *, states: States | None = None) -> None:
        axes = [Axis("the states", states), names_axis("symbols", symbols)]
        table = read_table("emission", table, axes)
        self.state_count, count = table.shape
        self._state_names = axes[0].labels
        self.table = unit_rows("emission", table, self._state_names or range(self.state_count))
        self.symbols = axis_names("symbols", axes[1], count)
        self._numbering = Numbering("symbol", self.symbols)
        self._logs = np.zeros((count + 1, self.state_count))  # the last row is for a missing reading
        self._logs[:-1] = log(self.table.T)

    def _encode(self, readings: Sequences) -> Offsets:
        return self._numbering(readings.items, readings.where, missing=True)

    def _log_likelihoods(self, x: Offsets) -> tuple[Floats, Offsets | None]:
        return (self._logs[x], None) if len(x) < len(self._logs) else (self._logs, x)

    def _statistics(self, x: Offsets, gamma: Floats) -> Floats:
        counts = np.zeros(self._logs.shape)
        add_rows.prepare(gamma.size)(counts, x, gamma)
        return counts[:-1].T

    def _estimate(self, statistics: Floats, prior: Prior) -> Self:
        return self._with(estimate_rows(statistics, self.table, prior.pseudo_count))

    def _randomized(self, x: Offsets, random: "np.random.Generator", frozen: Collection[str]) -> Self:
        return self._with(random_rows(self.table, random))

    def _tables(self) -> list[Floats]:
        return [self.table]

    def _with(self, *tables: Floats) -> Self:
        return type(self)(tables[0], None if type(self.symbols) is range else self.symbols)

    def _sample(self, path: Ints, random: "np.random.Generator") -> np.ndarray:
        drawn = np.empty(len(path), np.int64)
        for state, row in enumerate(self.table):
            here = np.flatnonzero(path == state)
            drawn[here] = random.choice(len(row), len(here), p=row)
        return state_array(self.symbols)[drawn]

    def _log_prior(self, pseudo_count: float) -> float:
        return log_prior(self.table, pseudo_count)

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.array(self.table, dtype)

    def __repr__(self) -> str:
        return f"<CategoricalEmission: {self.state_count:,} states, {len(self.symbols):,} symbols>"


class NumericEmission(BuiltInEmission):
    """An emission whose readings are `_width` numbers."""

    _width: int

    def _keep_labels(self, states: Axis, columns: Axis) -> None:
        self._state_names = states.labels
        if self._width > 1 and not isinstance(columns.labels, range | None):
            self.columns = columns.labels

    def _with(self, *tables: Floats) -> Self:
        shaped = [table.reshape(own.shape) for table, own in zip(tables, self._tables())]
        return type(self)(*shaped)._changed(columns=self.columns)

    def _column_axis(self, states: States) -> Axis | None:
        return Axis("the emission's columns", self.columns) if self._width > 1 else None


class PoissonEmission(NumericEmission):
    """Each state emits a count with its own mean: `rates` is [K], or [K, D] for D independent counts.

    >>> hmm = fg.HMM([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], fg.PoissonEmission([2, 10]))
    >>> hmm.viterbi([1, 3, 12, 9]).states
    [0, 0, 1, 1]
    """

    def __init__(self, rates: ArrayLike) -> None:
        axes = Axis("the states"), Axis("the columns")
        self.rates = read_parameters("rates", rates, axes)
        if self.rates.min() < 0:
            raise ModelError(f"rates cannot be negative, but one is {self.rates.min()}")
        self.state_count = len(self.rates)
        self._rates = np.asarray(self.rates).reshape(self.state_count, -1)
        self._width = self._rates.shape[1]
        self._keep_labels(*axes)

    def _tables(self) -> list[Floats]:
        return [self.rates]

    def _encode(self, readings: Sequences) -> Floats:
        x = read_numbers(readings, self._rates.shape[1])
        check_readings(readings, x, (x < 0) | (x > np.floor(x)) | (x > 2**53), "a whole number from 0 up")
        return x

    def _log_likelihoods(self, x: Floats) -> tuple[Floats, Offsets | None]:
        from scipy.special import gammaln, xlogy

        logs = np.zeros((len(x), self.state_count))
        for column, rates in zip(x.T, self._rates.T):
            counts, row_of = np.unique(column, return_inverse=True)  # few differ, and logs are slow
            table = xlogy(counts[:, None], rates) - rates - gammaln(counts + 1)[:, None]
            table[np.isnan(counts)] = 0.0
            if x.shape[1] == 1:
                return table, row_of.astype(np.uint32)
            logs += table[row_of]
        return logs, None

    def _statistics(self, x: Floats, gamma: Floats) -> Floats:
        return weighted_moments(x, np.zeros(self._rates.shape), gamma)

    def _estimate(self, statistics: Floats, prior: Prior) -> Self:
        weights, sums, _ = statistics
        rates = np.divide(sums, weights, out=self._rates.copy(), where=weights > 0)
        return self._with(rates)

    def _randomized(self, x: Floats, random: "np.random.Generator", frozen: Collection[str]) -> Self:
        rates = random_readings(x, self._rates, random) + random.uniform(0.1, 1, self._rates.shape)
        return self._with(rates)

    def _sample(self, path: Ints, random: "np.random.Generator") -> np.ndarray:
        return random.poisson(self.rates[path])

    def __repr__(self) -> str:
        return f"PoissonEmission(rates={self.rates.round(6).tolist()})"


class OwnEmission(BuiltInEmission):
    """No model of the readings: a sequence is the user's own array of log P(reading t | state i), [T, K]."""

    def __init__(self, state_count: int) -> None:
        self.state_count = state_count

    def _column_axis(self, states: States) -> Axis | None:
        return Axis("the states", states, strict=not isinstance(states, range))

    def _encode(self, readings: Sequences) -> Floats:
        x = read_numbers(readings, self.state_count)
        x[np.isnan(x).all(axis=1)] = 0.0
        check_readings(readings, x, ~(x <= LARGEST_LOG), "a log-likelihood: finite or -inf")
        return x

    def _log_likelihoods(self, x: Floats) -> tuple[Floats, Offsets | None]:
        return x, None

    def _statistics(self, x: Floats, gamma: Floats) -> Floats:
        return np.zeros(0)

    def _estimate(self, statistics: Floats, prior: Prior) -> Self:
        return self

    def _randomized(self, x: Floats, random: "np.random.Generator", frozen: Collection[str]) -> Self:
        return self

    def _sample(self, path: Ints, random: "np.random.Generator") -> np.ndarray:
        raise ModelError("this HMM has no emission model, so it cannot draw readings")

    def __repr__(self) -> str:
        return "<log-likelihoods given by the user>"


def read_parameters(what: str, values: Any, axes: Sequence[Axis]) -> Floats:
    """Copy an array that has a number, a vector or a matrix for each state."""
    array = numbers(values, what, axes, leading=True).astype(float, order="C")
    if not (1 <= array.ndim <= len(axes) and array.size):
        raise ModelError(f"{what} needs one entry for each state, but it has the shape {array.shape}")
    if (wrong := ~(abs(array) <= LARGEST_READING**2)).any():
        raise ModelError(f"{what} must be finite, but state {np.argwhere(wrong)[0, 0]} has {array[wrong][0]}")
    return locked(array)


def read_numbers(readings: Sequences, width: int) -> Floats:
    """Return a copy of the readings as [T, width], with NaN for whatever is missing."""
    try:
        x = as_floats(readings.items, gaps=True)
    except ModelError:
        x = np.array([_one_reading(readings, t, width) for t in range(len(readings.items))])
    if len(x) and x.shape[1:] != (width,) and not (x.ndim == width == 1):
        hint = f"; {ONE_OR_MANY}" if not readings.many and x.ndim > 1 + (width > 1) else ""
        raise EvidenceError(f"a sequence needs the shape (positions, {width}), not {x.shape}{hint}")
    return x.reshape(-1, width)


def _one_reading(readings: Sequences, t: int, width: int) -> Floats:
    item = readings.items[t]
    try:
        parts = [item] * width if is_missing(item) else np.ravel(item).tolist()
        return as_floats([np.nan if is_missing(part) else part for part in parts]).reshape(width)
    except ValueError:
        wanted = "a number" if width == 1 else f"{width} numbers"
        raise EvidenceError(f"the reading at {readings.where(t)} must be {wanted}, not {item!r:.60}") from None


def check_readings(readings: Sequences, x: Floats, wrong: np.ndarray, wanted: str) -> None:
    """Raise an error that names the first reading that is marked wrong."""
    if wrong.any():
        t, d = np.argwhere(wrong)[0]
        raise EvidenceError(f"the reading at {readings.where(t)} is {x[t, d]}, but must be {wanted}")


def weighted_moments(x: Floats, centres: Floats, gamma: Floats) -> Floats:
    """Return sum_t gamma[t, k] (x[t, d] - centres[k, d])^n as [n, k, d], for n = 0, 1, 2."""
    moments = np.zeros((3, *centres.T.shape))
    add_moments.prepare(3 * gamma.size * x.shape[1])(x, centres.T.copy(), gamma, moments)
    return moments.transpose(0, 2, 1)


def random_readings(x: Floats, otherwise: Floats, random: "np.random.Generator") -> Floats:
    """Pick one reading for each state, a different one where there are enough, and fill in what it misses."""
    seen = x[~np.isnan(x).all(axis=1)]
    if not len(seen):
        return otherwise
    picked = seen[random.choice(len(seen), len(otherwise), replace=len(seen) < len(otherwise))]
    return np.where(np.isnan(picked), otherwise, picked)
