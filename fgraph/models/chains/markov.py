"""Markov chains whose states are seen."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ...core.factor_graph import FactorGraph
from ...core.locking import Fixed
from ...core.potentials import log
from ...core.probabilities import check_row_sums, read_table, rescaled_rows, unit_rows
from ...core.results import state_array
from ...core.sequences import (
    axis_names,
    check_has_steps,
    distinct,
    many_sequences,
    names_axis,
    one_sequence,
    read_names,
)
from ...core.text import listing
from ...core.variables import State
from ...errors import EvidenceError, ModelError
from ...inference.chains import stationary
from ...inference.sampling.walks import random_walk
from ...learning.rows import estimate_rows
from ...runtime.arrays import Floats, Ints
from ...runtime.memory import check_memory
from ...runtime.options import Seed, check_amounts, check_counts, generator
from .linear import LinearChain


class MarkovChain(Fixed):
    """transition[i, j] is P(next state j | state i), as a table or a SciPy sparse matrix.

    `start` is the distribution of the first state. By default it is uniform.

    >>> weather = fg.MarkovChain([[0.9, 0.1], [0.5, 0.5]], states=["sun", "rain"])
    >>> weather.n_step(2)[0], weather.stationary().round(4)
    (array([0.86, 0.14]), array([0.8333, 0.1667]))
    """

    def __init__(self, transition: ArrayLike, start: Any = None, *, states: Any = None) -> None:
        self.is_sparse = hasattr(transition, "tocsr")
        axis = names_axis("states", states)
        table: Any = transition if self.is_sparse else read_table("transition", transition, [axis, axis])
        k = table.shape[0]
        if table.shape != (k, k) or not k:
            raise ModelError(f"transition must be square, but it has the shape {table.shape}")
        start = np.full(k, 1 / k) if start is None else read_table("start", start, [axis])
        self.states = axis_names("states", axis, k)
        checked = _sparse_rows if self.is_sparse else unit_rows
        self.transition: Any = checked("transition", table, self.states)
        self.start = unit_rows("start", start)
        if len(self.start) != k:
            raise ModelError(f"transition has {k} states, but start has {len(self.start)}")

    @classmethod
    def fit(
        cls, sequences: Any, *, lengths: ArrayLike | None = None, states: Any = None, pseudo_count: float = 0.0
    ) -> Self:
        """Estimate a chain from a list of sequences, by counting. A state that is never left gets a uniform row.

        >>> chain = fg.MarkovChain.fit(["abab", "abb"], states="ab")
        >>> chain.states, chain.transition.round(2).tolist()
        (('a', 'b'), [[0.0, 1.0], [0.5, 0.5]])
        """
        check_amounts(pseudo_count=pseudo_count)
        names = () if states is None else read_names("states", states)
        given = many_sequences(sequences, lengths, names)
        if not len(given.items):
            raise EvidenceError("there are no states to learn from")
        check_has_steps(given.first)
        names = names or distinct(given.items, "states")
        path, k = given.numbered("state", names), len(names)
        check_memory(40 * k * k, f"a chain with {k:,} states")
        firsts = np.unique(given.first)[:-1]
        steps = np.delete(np.arange(len(path)), firsts)
        counts = np.bincount(path[steps - 1] * k + path[steps], minlength=k * k).reshape(k, k)
        table = np.vstack([counts, np.bincount(path[firsts], minlength=k)]).astype(float)
        table = estimate_rows(table, np.full(table.shape, 1 / k), pseudo_count)
        return cls(table[:k], table[k], states=names)

    def n_step(self, n: int) -> Any:
        """Return the table of P(state j after n steps | state i), by repeated squaring.

        >>> fg.MarkovChain([[0, 1], [1, 0]]).n_step(10**18 + 1)[0]
        array([0., 1.])
        """
        check_counts(0, n=n)
        if self.is_sparse:
            from scipy.sparse import eye_array

            result = eye_array(len(self.states), format="csr")
        else:
            result = np.eye(len(self.states))
        for bit in f"{n:b}":
            result = result @ result @ self.transition if bit == "1" else result @ result
            # Each squaring would double the rounding in the row sums.
            result = result / result.sum(axis=1)[:, None]
        return result.tocsr() if self.is_sparse else result

    def distribution(self, n: int) -> Floats:
        """Return the distribution of the state after n steps from `start`.

        >>> fg.MarkovChain([[0.9, 0.1], [0.5, 0.5]], start=[0, 1]).distribution(2)
        array([0.7, 0.3])
        """
        check_counts(0, n=n)
        k, now = len(self.states), np.array(self.start)
        if k**3 * int(n).bit_length() < int(n) * (self.transition.size + 1000):
            return now @ self.n_step(n)
        backwards = self.transition.T
        for _ in range(n):
            now = backwards @ now
        return now

    @cached_property
    def _closed(self) -> list[Ints]:
        return stationary.closed_classes(self.transition)

    @property
    def closed_classes(self) -> list[list[State]]:
        """The sets of states that reach each other and are never left. All other states are transient.

        >>> fg.MarkovChain([[1, 0, 0], [0.5, 0, 0.5], [0, 0, 1]], states=["lost", "on", "won"]).closed_classes
        [['lost'], ['won']]
        """
        return [[self.states[i] for i in members.tolist()] for members in self._closed]

    @property
    def is_irreducible(self) -> bool:
        """Whether every state can reach every other."""
        return len(self._closed[0]) == len(self.states)

    @property
    def period(self) -> int:
        """The number of steps in which the long run repeats itself. It is 1 if the distribution settles.

        >>> fg.MarkovChain([[0, 1], [1, 0]]).period
        2
        """
        return int(np.lcm.reduce([stationary.period(self._within(members)) for members in self._closed]))

    def stationary(self) -> Floats:
        """Return the distribution pi with pi P = pi. Transient states get 0. If there are several, it is an error.

        >>> fg.MarkovChain(np.eye(2)).stationary()
        Traceback (most recent call last):
        fgraph.ModelError: the chain is reducible, with 2 closed classes: {0}, {1}; ...
        """
        if len(self._closed) > 1:
            shown = listing(self.closed_classes, 5, lambda members: f"{{{listing(members, 5)}}}")
            raise ModelError(
                f"the chain is reducible, with {len(self._closed):,} closed classes: {shown}; "
                "each has its own stationary distribution, which stationary_distributions() gives"
            )
        return self.stationary_distributions()[0]

    def stationary_distributions(self) -> Floats:
        """Return a row for each closed class. Every stationary distribution is a mixture of these.

        >>> fg.MarkovChain(np.eye(2)).stationary_distributions().tolist()
        [[1.0, 0.0], [0.0, 1.0]]
        """
        rows = np.zeros((len(self._closed), len(self.states)))
        for row, members in zip(rows, self._closed):
            row[members] = stationary.solve_stationary(self._within(members))
        return rows

    def _within(self, members: Ints) -> Any:
        return self.transition[members][:, members]

    def log_likelihood(self, sequence: Any) -> float:
        """Return log P(sequence), which is -inf if it is impossible.

        >>> round(math.exp(fg.MarkovChain([[0.9, 0.1], [0.5, 0.5]]).log_likelihood([0, 0, 1])), 3)
        0.045
        """
        path = one_sequence(sequence).numbered("state", self.states)
        steps = log(self.transition[path[:-1], path[1:]]).sum() if len(path) > 1 else 0.0
        return float(log(self.start[path[:1]]).sum() + steps)

    def sample(self, length: int, *, seed: Seed = None) -> np.ndarray:
        """Draw a sequence of states.

        >>> fg.MarkovChain([[0, 1], [1, 0]], start=[1, 0], states="ab").sample(5).tolist()
        ['a', 'b', 'a', 'b', 'a']
        """
        check_counts(0, length=length)
        check_memory(32 * length, f"a sequence of length {length:,}")
        random, path = generator(seed), np.empty(length, np.int64)
        if length:
            path[0] = random.choice(len(self.states), p=self.start)
            path[1:] = random_walk(self.transition, int(path[0]), length - 1, random)
        return state_array(self.states)[path]

    def to_factor_graph(self, length: int | None = None) -> FactorGraph:
        """Unroll the chain into the array of variables "y".

        >>> graph = fg.MarkovChain([[0.9, 0.1], [0.5, 0.5]], start=[0, 1]).to_factor_graph(3)
        >>> fg.infer(graph)["y"][2]
        array([0.7, 0.3])
        """
        if length is None:
            raise ModelError("a Markov chain is a factor graph only for a given length; use to_factor_graph(length)")
        check_counts(0, length=length)
        check_memory(64 * length * len(self.states), f"a chain of length {length:,}")
        nodes = np.zeros((length, len(self.states)))
        edges = log(read_table("transition", self.transition, [None, None]))
        return LinearChain(nodes, edges, log(self.start), states=self.states).to_factor_graph()

    def __repr__(self) -> str:
        return f"<MarkovChain: {len(self.states):,} states{'' if self.is_irreducible else ', reducible'}>"


def _sparse_rows(what: str, matrix: Any, states: Any) -> Any:
    from scipy.sparse import csr_array

    table = csr_array(matrix, copy=True)
    table.sum_duplicates()
    table.eliminate_zeros()
    if (wrong := ~(np.isreal(table.data) & (table.data.real > 0) & np.isfinite(table.data))).any():
        row = np.searchsorted(table.indptr, wrong.argmax(), "right") - 1
        raise ModelError(f"{what}: the row for state {states[row]!r} holds {table.data[wrong][0]}")
    table = table.real.astype(float)
    check_row_sums(what, sums := table.sum(axis=1), states, table.sum(axis=0))
    table.data = rescaled_rows(table.data, np.repeat(sums, np.diff(table.indptr)))
    for array in table.data, table.indices, table.indptr:
        array.flags.writeable = False
    return table
