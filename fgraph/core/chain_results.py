"""Answers about one sequence: a path, the marginals, and the tables behind them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import RangeError
from ..runtime.arrays import Floats, Ints
from . import frames
from .results import checked_exp, state_array
from .text import Grid, Tabular, exp_text, label, listing, more, number
from .traces import Trace
from .variables import State, States

if TYPE_CHECKING:
    import pandas as pd


def checked_table(logs: Floats, name: str, instead: str) -> Floats:
    """Return exp(logs), or raise rather than pass off an underflow as 0."""
    if (outside := np.isfinite(logs) & (abs(logs) > 708)).any():
        t, j = np.argwhere(outside)[0]
        raise RangeError(f"{name} at position {t} is {exp_text(logs[t, j])}, which a float cannot hold; use {instead}")
    return np.exp(logs)


class StatePath(Sequence[State]):
    """A state for each position. It reads like a list of their names, and `indices` has their numbers.

    `log_weight` is log P(path, readings) for an HMM, and the path's score for a CRF.

    >>> best = fg.examples.umbrella().viterbi([1, 1, 0])
    >>> best == ["rain", "rain", "dry"], best.indices, round(best.weight, 5)
    (True, array([0, 0, 1]), 0.06804)
    """

    __slots__ = ("_names", "indices", "log_weight", "method", "trace")
    exact = converged = True

    def __init__(self, names: States, indices: Ints, log_weight: float, method: str = "Viterbi") -> None:
        self._names, self.indices, self.log_weight, self.method = names, indices, log_weight, method
        self.trace: Any = None

    @property
    def states(self) -> list[State]:
        """The names, as a plain list."""
        return list(self)

    @property
    def weight(self) -> float:
        """exp(log_weight)."""
        return checked_exp(self.log_weight, "the weight", "log_weight")

    def to_pandas(self) -> "pd.Series":
        """Return a series of states, indexed by position.

        >>> fg.examples.umbrella().viterbi([1, 1, 0]).to_pandas().value_counts().to_dict()
        {'rain': 2, 'dry': 1}
        """
        import pandas as pd

        states = frames.state_column(self.indices.astype(np.int64), self._names)
        return pd.Series(states, name="state").rename_axis("position")

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, index: Any) -> Any:
        chosen = self.indices[index]
        return [self._names[i] for i in chosen.tolist()] if chosen.ndim else self._names[chosen]

    def __iter__(self) -> Iterator[State]:
        return map(self._names.__getitem__, self.indices.tolist())

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.asarray(state_array(self._names)[self.indices], dtype)

    def __eq__(self, other: object) -> bool:
        return list(self) == list(other) if isinstance(other, (StatePath, list, tuple)) else NotImplemented

    def __repr__(self) -> str:
        return f"StatePath([{listing(self)}], log_weight={self.log_weight:.6g})"


@dataclass(eq=False, repr=False)
class ChainMarginals(Tabular):
    """What forward-backward finds: `nodes[t, i]` is P(y_t = i), and `edges[t, i, j]` is P(y_t = i, y_{t+1} = j).

    For an HMM these are gamma and xi, and `log_z` is the log-likelihood.

    >>> fg.examples.umbrella().forward_backward([1, 1])
    Marginals (forward-backward, exact), log Z = -1.045545568
    position  rain      dry
    --------  --------  --------
    0         0.883357  0.116643
    1         0.883357  0.116643
    """

    states: States
    log_z: float
    nodes: Floats
    _find_edges: Callable[[], Floats]  # they take K times the memory, so they wait until they are asked for
    trace: Any = None  # a TrellisTrace, if one was asked for
    method: str = "forward-backward"
    exact: bool = True
    converged: bool = True

    @property
    def z(self) -> float:
        """The total weight of all paths."""
        return checked_exp(self.log_z, "Z", "log_z")

    @cached_property
    def edges(self) -> Floats:
        """The marginals of neighbouring pairs, [T - 1, K, K]."""
        return self._find_edges()

    def to_pandas(self) -> "pd.DataFrame":
        """Return `nodes` as a data frame, with a row for each position and a column for each state.

        >>> fg.examples.umbrella().forward_backward([1, 1]).to_pandas()["rain"].round(3).tolist()
        [0.883, 0.883]
        """
        import pandas as pd

        columns = frames.index(self.states, "state")
        return pd.DataFrame(self.nodes, columns=columns, copy=True).rename_axis("position")

    def _grid(self, limit: int | None) -> Grid:
        rows = [[str(t), *map(number, row)] for t, row in enumerate(self.nodes[:limit].tolist())]
        title = f"Marginals (forward-backward, exact), log Z = {self.log_z:.10g}"
        return Grid(["position", *map(label, self.states)], rows, title, more(len(self.nodes), limit, "rows"))


@dataclass(eq=False, repr=False)
class TrellisTrace(Trace):
    """The tables `alpha`, `beta` and `delta`, each [T, K] and unscaled, as the textbooks print them.

    On a long sequence use `log_alpha`, `log_beta` and `log_delta`. `fg.draw` shows the trellis.

    >>> trace = fg.examples.boxes_and_balls().viterbi(["red", "white", "red"], trace=True).trace
    >>> trace.alpha[1], trace.delta[1], trace.beta[1]
    (array([0.077 , 0.1104, 0.0606]), array([0.028 , 0.0504, 0.042 ]), array([0.54, 0.49, 0.57]))
    """

    maximize: bool  # whether it came from Viterbi
    chain: Any  # the LinearChain

    # The algorithm fills in the tables that it made. The chain works out the others if they are asked for.

    @cached_property
    def log_z(self) -> float:
        """The log of the total weight of all paths."""
        return self.chain.log_z

    @cached_property
    def log_alpha(self) -> Floats:
        """The logs of `alpha`."""
        return self.chain.log_alpha()

    @cached_property
    def log_beta(self) -> Floats:
        """The logs of `beta`."""
        return self.chain.log_beta()

    @cached_property
    def log_delta(self) -> Floats:
        """The logs of `delta`."""
        return self.chain.log_delta()

    @cached_property
    def path(self) -> StatePath:
        """The best path."""
        return self.chain.viterbi()

    @property
    def alpha(self) -> Floats:
        """alpha[t, j]: the total weight of the paths up to position t that end in state j."""
        return checked_table(self.log_alpha, "alpha", "log_alpha")

    @property
    def beta(self) -> Floats:
        """beta[t, i]: the total weight of the ways to go on from state i at position t."""
        return checked_table(self.log_beta, "beta", "log_beta")

    @property
    def delta(self) -> Floats:
        """delta[t, j]: the weight of the best path up to position t that ends in state j."""
        return checked_table(self.log_delta, "delta", "log_delta")

    @cached_property
    def pointers(self) -> Ints:
        """pointers[t - 1, j]: the number of the state before j on that best path. The books call it psi."""
        rows = [(delta[:, None] + edge).argmax(0) for delta, edge in zip(self.log_delta, self.chain.edges)]
        return np.array(rows, np.int64).reshape(-1, len(self.chain.states))
