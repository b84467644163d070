"""`Emission`: what inference and Baum-Welch ask of the distribution of an HMM's readings."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import Any, Self

import numpy as np

from ..core.inputs import as_floats, as_states_array, is_missing, numbers
from ..core.labels import Axis
from ..core.potentials import LARGEST_LOG
from ..core.sequences import Sequences
from ..core.variables import States
from ..errors import ModelError
from ..runtime.arrays import Flags, Floats, Ints, Offsets
from .em import twins
from .rows import Prior


class Emission(ABC):
    """P(reading | state). For a kind of your own, set `state_count` and write `log_likelihoods`.

    Add `fit` for Baum-Welch, and `sample` to draw sequences. They never see a reading that is missing.

    >>> class Exponential(fg.Emission):
    ...     def __init__(self, rates):
    ...         self.rates, self.state_count = np.array(rates), len(rates)
    ...
    ...     def log_likelihoods(self, readings):
    ...         return np.log(self.rates) - np.outer(readings, self.rates)
    >>> fg.HMM([0.5, 0.5], [[0.9, 0.1], [0.1, 0.9]], Exponential([10, 0.1])).viterbi([0.1, None, 0.2, 9]).states
    [0, 0, 0, 1]
    """

    state_count: int
    symbols: States = ()
    columns: States | None = None  # the names of a reading's coordinates, if a labelled table gave them
    _state_names: States | None = None  # those on the rows of its parameters, until an HMM has matched them
    _parts: tuple[str, ...] = ()  # those that `fit` can freeze on their own

    @abstractmethod
    def log_likelihoods(self, readings: Any) -> Floats:
        """Return log P(reading t | state i) as [T, K], for an array with a number, a name or a row for each reading.

        >>> np.exp(fg.CategoricalEmission([[0.5, 0.5], [0.9, 0.1]]).log_likelihoods([1]))
        array([[0.5, 0.1]])
        """

    def fit(self, readings: Any, weights: Any) -> Self:
        """Return the most likely emission, where weights[t, i] is the probability that state i gave reading t.

        >>> fg.PoissonEmission([1, 1]).fit([2, 4, 9], [[1, 0], [1, 0], [0, 1]])
        PoissonEmission(rates=[3.0, 9.0])
        """
        raise ModelError(f'{type(self).__name__} has no fit method; write one, or pass frozen="emission"')

    def sample(self, states: Any, random: "np.random.Generator") -> np.ndarray:
        """Draw a reading for each of an array of states, which are numbered from 0.

        >>> fg.CategoricalEmission([[0, 1], [1, 0]]).sample([0, 0, 1], np.random.default_rng(0))
        array([1, 1, 0])
        """
        raise ModelError(f"{type(self).__name__} has no sample method, so this HMM cannot draw readings")

    # The engines call the rest. Here they check what the methods above return. The built-in kinds have faster ones.

    def _encode(self, readings: Sequences) -> np.ndarray:
        """Check the user's readings, and return them as an array with time on its first axis."""
        try:
            return as_floats(readings.items, gaps=True)
        except ModelError:
            return as_states_array(readings.items)

    def _log_likelihoods(self, x: np.ndarray) -> tuple[Floats, Offsets | None]:
        """Return rows of log P(reading | state), and the row for each position unless each has its own."""
        seen, logs, what = _present(x), np.zeros((len(x), self.state_count)), f"{type(self).__name__}.log_likelihoods"
        if seen.any():
            given = numbers(self.log_likelihoods(x[seen]), f"result of {what}")
            if given.shape != (wanted := (int(seen.sum()), self.state_count)):
                raise ModelError(f"{what} returned the shape {given.shape}, but (readings, states) is {wanted}")
            logs[seen] = given
        if len(wrong := np.argwhere(~(logs <= LARGEST_LOG))):
            t, state = wrong[0]
            raise ModelError(f"{what} gives {logs[t, state]} for the reading {x[t]} in state {state}")
        return logs, None

    def _statistics(self, x: np.ndarray, gamma: Floats) -> Any:
        """Return what the M step needs, given P(state) at each position. Those of several sequences add up."""
        return [(x[seen := _present(x)], gamma[seen])]

    def _estimate(self, statistics: Any, prior: Prior) -> Self:
        """The M step. It works on a copy, in case `fit` changes its own parameters."""
        fitted = copy.deepcopy(self).fit(*map(np.concatenate, zip(*statistics)))
        if not isinstance(fitted, Emission):
            raise ModelError(f"{type(self).__name__}.fit must return an Emission, not {fitted!r:.60}")
        return fitted

    def _randomized(self, x: np.ndarray, random: "np.random.Generator", frozen: Collection[str]) -> Self:
        """Return another starting point for learning. Each state is fitted to a random part of the readings."""
        if "emission" in frozen:
            return self
        weights = random.exponential(size=(len(x), self.state_count)) ** 8
        return self._estimate(self._statistics(x, weights / weights.max(axis=0)), Prior(0.0, set(), None))

    def _sample(self, path: Ints, random: "np.random.Generator") -> np.ndarray:
        return np.asarray(self.sample(path, random))

    def _resolution(self, x: np.ndarray) -> Any:
        """Return how finely these readings were measured, if the M step needs that."""
        return None

    def _twins(self, x: np.ndarray) -> Flags:
        """Return which states emit nearly as another does."""
        return twins(self._log_likelihoods(x[:1000])[0].clip(-1e9).T, 5.0)

    def _mixed_with(self, other: Self, taken: Flags) -> Self:
        """Return an emission with the `other`'s parameters for these states, or for all if they cannot be mixed."""
        return other

    def _column_axis(self, states: States) -> Axis | None:
        """Return what the columns of a data frame of readings are matched to, if they matter."""
        return None

    def _log_prior(self, pseudo_count: float) -> float:
        """What the pseudo-counts add to the objective of learning."""
        return 0.0


def _present(x: np.ndarray) -> Flags:
    """A reading of several numbers is missing only if they all are."""
    gaps = np.isnan(x) if x.dtype.kind == "f" else np.vectorize(is_missing, [bool])(x)
    return ~gaps.all(axis=tuple(range(1, x.ndim)))
