"""Hidden Markov models: evaluation, decoding and learning, the three problems of Rabiner (1989)."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ...core.chain_results import ChainMarginals, StatePath, checked_table
from ...core.factor_graph import FactorGraph
from ...core.labels import Axis
from ...core.locking import Fixed
from ...core.potentials import log
from ...core.probabilities import read_table, unit_rows
from ...core.results import state_array
from ...core.sequences import (
    Sequences,
    axis_names,
    check_same_items,
    check_same_lengths,
    distinct,
    many_sequences,
    names_axis,
    one_sequence,
    read_names,
)
from ...core.training import Training, warn_if_unsettled
from ...errors import ModelError, OptionError
from ...inference.chains.batch import Batch, piece_size, pieces, split
from ...inference.chains.links import Links
from ...inference.sampling.walks import random_walk
from ...learning.baum_welch import BaumWelch
from ...learning.em import expectation_maximization
from ...learning.emission import Emission
from ...learning.rows import random_rows
from ...runtime.arrays import Floats, Ints, Offsets
from ...runtime.memory import check_memory
from ...runtime.options import Seed, check_counts, generator, spawn
from ...runtime.threads import parallel_map
from ..bayesian import BayesianNetwork
from .emissions import CategoricalEmission, NumericEmission
from .hmm_tables import check_table_sizes, checked_moves, flat_start, read_emission
from .linear import LinearChain

R = TypeVar("R")


class HMM(Fixed):
    """A hidden Markov model. start[i] is P(y_0 = i), and transition[i, j] is P(y_{t+1} = j | y_t = i).

    `emission` is a table of P(symbol | state) with a row for each state, a `GaussianEmission`, a `PoissonEmission`
    or an `Emission` of your own. Without it, a sequence is your own [T, K] array of log-likelihoods. With `stop`, a
    sequence ends after state i with probability stop[i], and each row of `transition` sums to 1 - stop[i].
    None or NaN is a missing reading. Positions count from 0.

    >>> hmm = fg.HMM([0.6, 0.4], [[0.7, 0.3], [0.4, 0.6]], [[0.9, 0.1], [0.2, 0.8]], states=["dry", "wet"])
    >>> round(hmm.log_likelihood([0, None, 1]), 4), hmm.viterbi([0, 1, 1]).states
    (-1.4427, ['dry', 'wet', 'wet'])
    """

    def __init__(
        self,
        start: Any,
        transition: ArrayLike,
        emission: Any = None,
        *,
        stop: Any = None,
        states: Any = None,
        symbols: Any = None,
    ) -> None:
        axis = names_axis("states", states)
        self.start = unit_rows("start", read_table("start", start, [axis]))
        k = len(self.start)
        transition = read_table("transition", transition, [axis, axis])
        stop = None if stop is None else read_table("stop", stop, [axis])
        self.emission = read_emission(emission, symbols, axis, k)
        self.states = axis_names("states", axis, k)
        self._moves = checked_moves(transition, stop, self.states)  # `stop`, if any, is its last column
        self.transition, self.stop = self._moves[:, :k], None if stop is None else self._moves[:, k]
        self.symbols = self.emission.symbols
        self.training: Training | None = None
        self._links = Links(log(self.transition), log(self.start), 0.0 if stop is None else log(self.stop))

    @classmethod
    def random(cls, states: Any, symbols: Any, *, seed: Seed = None) -> "HMM":
        """Return an HMM with random tables, from which `fit` can start. Give counts or names.

        >>> fg.HMM.random(3, "ACGT", seed=0)
        <HMM: 3 states, 4 symbols>
        """
        k, m, random = len(read_names("states", states)), len(read_names("symbols", symbols)), generator(seed)
        check_table_sizes(k, m)
        start, transition, emission = (random_rows(np.ones(shape), random) for shape in (k, (k, k), (k, m)))
        return cls(start, transition, emission, states=states, symbols=symbols)

    @classmethod
    def from_labelled(
        cls,
        sequences: Any,
        labels: Any,
        *,
        states: Any = None,
        symbols: Any = None,
        pseudo_count: float = 0.0,
        stop: bool = False,
    ) -> "HMM":
        """Learn by counting, by default over the names that occur. With `stop`, learn where sequences end.

        >>> hmm = fg.HMM.from_labelled([["a", "cat"], ["a", "dog", "bed"]], [["D", "N"], ["D", "N", "N"]])
        >>> hmm.states, hmm.symbols, hmm.emission.table[0]
        (('D', 'N'), ('a', 'bed', 'cat', 'dog'), array([1., 0., 0., 0.]))
        """
        states = () if states is None else read_names("states", states)
        symbols = () if symbols is None else read_names("symbols", symbols)
        check_same_items(sequences, labels)
        readings, paths = many_sequences(sequences, None, symbols), many_sequences(labels, None, states)
        check_same_lengths(readings.first, paths.first, "readings")
        states, symbols = (states or distinct(paths.items, "labels"), symbols or distinct(readings.items, "symbols"))
        check_table_sizes(len(states), len(symbols))
        flat = cls(**flat_start(states, symbols, stop))
        return flat.fit(readings.items, paths.items, lengths=np.diff(readings.first), pseudo_count=pseudo_count)

    def log_likelihood(self, sequence: Any) -> float:
        """Return log P(readings) by the forward algorithm. It is -inf if they are impossible.

        >>> round(math.exp(fg.examples.boxes_and_balls().log_likelihood(["red", "white", "red"])), 6)
        0.130218
        """
        return float(self._one(sequence).log_z()[0])

    def forward(self, sequence: Any, *, log: bool = False) -> Floats:
        """Return alpha[t, i] = P(readings up to t, y_t = i), or with `log` its logarithm.

        >>> fg.examples.boxes_and_balls().forward(["red", "white"])
        array([[0.1   , 0.16  , 0.28  ],
               [0.077 , 0.1104, 0.0606]])
        """
        logs = self.chain(sequence).log_alpha()
        return logs if log else checked_table(logs, "alpha", "log=True")

    def backward(self, sequence: Any, *, log: bool = False) -> Floats:
        """Return beta[t, i] = P(readings after t | y_t = i), or with `log` its logarithm.

        >>> fg.examples.boxes_and_balls().backward(["white", "red"])[0]
        array([0.54, 0.49, 0.57])
        """
        logs = self.chain(sequence).log_beta()
        return logs if log else checked_table(logs, "beta", "log=True")

    def filter(self, sequence: Any) -> Floats:
        """Return P(y_t | readings up to t) as [T, K]. The sequence is not taken to have ended.

        >>> fg.examples.umbrella().filter([1, 1])[:, 0].round(3)
        array([0.818, 0.883])
        """
        return self._one(sequence, Links(log(self.transition), log(self.start))).filtered()

    def smooth(self, sequence: Any) -> Floats:
        """Return P(y_t | all the readings) as [T, K].

        >>> fg.examples.umbrella().smooth([1, 1])[:, 0].round(3)
        array([0.883, 0.883])
        """
        return self._one(sequence).posterior().nodes

    def predict(self, sequence: Any, steps: int = 1) -> Floats:
        """Return P(state | readings) for each of the next steps, as [steps, K], given that it gets that far.

        >>> fg.examples.umbrella().predict([1], steps=2)[:, 0].round(3)
        array([0.627, 0.551])
        """
        check_counts(steps=steps)
        check_memory(40 * steps * len(self.states), f"a forecast of {steps:,} steps")
        x = self.emission._encode(one_sequence(sequence, self._columns()))
        rows, row_of = self.emission._log_likelihoods(x)
        unseen = np.zeros((steps, len(self.states)))
        nodes = np.concatenate([rows if row_of is None else rows[row_of], unseen])
        batch = Batch(Links(log(self.transition), log(self.start)), nodes, None, np.array([0, len(nodes)]))
        return batch.filtered()[len(x) :]

    def forward_backward(self, sequence: Any, *, trace: bool = False) -> ChainMarginals:
        """Return the log-likelihood with the marginals of states (gamma) and of pairs (xi).

        >>> result = fg.examples.umbrella().forward_backward([1, 0], trace=True)
        >>> result.edges.shape, result.trace.alpha[0]
        ((1, 2, 2), array([0.45, 0.1 ]))
        """
        return self.chain(sequence).forward_backward(trace=trace)

    def viterbi(self, sequence: Any, *, trace: bool = False) -> StatePath:
        """Return the most probable path. Its `log_weight` is log P(path, readings).

        >>> fg.examples.healthy_or_fever().viterbi(["normal", "cold", "dizzy"])
        StatePath(['healthy', 'healthy', 'fever'], log_weight=-4.19174)
        """
        return self.chain(sequence).viterbi(trace=True) if trace else self._paths(self._one(sequence))[0]

    def k_best(self, sequence: Any, k: int) -> list[StatePath]:
        """Return the k most probable paths in order, or all that are possible if those are fewer.

        >>> [path.states for path in fg.examples.boxes_and_balls().k_best(["red", "white", "red"], 3)]
        [[3, 3, 3], [3, 2, 2], [2, 2, 2]]
        """
        return self.chain(sequence).k_best(k)

    def posterior_decode(self, sequence: Any) -> StatePath:
        """Return the likeliest state at each position. Together they may be a poor path, or an impossible one.

        >>> fg.examples.boxes_and_balls().posterior_decode(["red", "white", "red"]).states
        [3, 2, 3]
        """
        return self.chain(sequence).posterior_decode()

    def log_likelihood_many(self, sequences: Any, lengths: Any = None) -> Floats:
        """Return each sequence's log-likelihood, using all cores. With `lengths`, they are given end to end.

        >>> fg.examples.umbrella().log_likelihood_many([[1], [], [1, 1]]).round(3)
        array([-0.598,  0.   , -1.046])
        """
        return np.concatenate(self._many(sequences, lengths, Batch.log_z))

    def smooth_many(self, sequences: Any, lengths: Any = None) -> list[Floats]:
        """Return `smooth` of each sequence, using all cores.

        >>> [gamma.shape for gamma in fg.examples.umbrella().smooth_many([1, 0, 1], lengths=[1, 2])]
        [(1, 2), (2, 2)]
        """
        parts = self._many(sequences, lengths, lambda batch: split(batch.posterior().nodes, batch.first))
        return [gamma for part in parts for gamma in part]

    def viterbi_many(self, sequences: Any, lengths: Any = None) -> list[StatePath]:
        """Return `viterbi` of each sequence, using all cores.

        >>> [path.states for path in fg.examples.umbrella().viterbi_many([[0], [1, 1]])]
        [['dry'], ['rain', 'rain']]
        """
        return [path for part in self._many(sequences, lengths, self._paths) for path in part]

    def fit(
        self,
        sequences: Any,
        labels: Any = None,
        *,
        lengths: ArrayLike | None = None,
        pseudo_count: float = 0.0,
        frozen: Collection[str] = (),
        restarts: int = 0,
        max_iterations: int = 1000,
        tolerance: float = 1e-7,
        seed: Seed = 0,
    ) -> "HMM":
        """Return a copy fitted to a list of sequences by Baum-Welch. Its `training` has the likelihood's history.

        - `labels` gives the states that are known, with None for a position or a sequence that has none.
        - `pseudo_count` is added to every count. An entry that is zero in this model stays zero.
        - `frozen` may hold "start", "transition", "stop" and "emission", or a Gaussian's "means" or "variances".
        - `restarts` adds that many random starting points to this model, and the best result is kept.
        - It stops when a step gains less than `tolerance` per reading, and warns if `max_iterations` comes first.

        >>> fitted = fg.examples.ice_cream().fit([fg.examples.ICE_CREAM_DIARY], max_iterations=1, tolerance=0)
        >>> fitted.start.round(4), fitted.training.history.round(2)
        (array([0.1291, 0.8709]), array([-41.54, -36.74]))
        """
        check_same_items(sequences, labels)
        columns = self._columns()
        steps = BaumWelch(self, many_sequences(sequences, lengths, self.symbols, columns), pseudo_count, frozen)
        if labels is not None:
            steps.observe(labels, lengths)
        check_counts(0, restarts=restarts)
        emission = self.emission
        if isinstance(emission, NumericEmission) and columns and isinstance(columns.labels, tuple):
            emission = emission._changed(columns=columns.labels)  # later frames are matched to this one
        first, random = self._with(self.start, self._moves, emission), generator(seed)
        starts = [first, *(steps.randomized(first, own) for own in spawn(random, restarts))]
        stopping: Any = {"size": len(steps.x), "max_iterations": max_iterations, "tolerance": tolerance}
        fitted, training = expectation_maximization(
            starts, steps.expect, steps.maximize, method="Baum-Welch", untie=partial(steps.untied, random), **stopping
        )
        warn_if_unsettled(training, tolerance)
        fitted.training = training
        return fitted

    def sample(self, length: int | None = None, *, seed: Seed = None) -> tuple[np.ndarray, np.ndarray]:
        """Draw (states, readings). A model with `stop` ends by itself, and `length` is then only a limit.

        >>> states, rolls = fg.examples.dishonest_casino().sample(30_000, seed=0)
        >>> round(float((rolls[states == "loaded"] == 6).mean()), 1)
        0.5
        """
        if length is None and self.stop is None:
            raise OptionError("give a length, since this HMM has no stop probabilities")
        random, k = generator(seed), len(self.states)
        limit = 10**7 if length is None else length
        check_counts(0, length=limit)
        if self.stop is None:
            check_memory(64 * limit, f"a sequence of length {limit:,}")
        moves = np.zeros((k + 2, k + 1))  # state k has stopped, and state k + 1 has not begun
        moves[:k, : self._moves.shape[1]], moves[k, k], moves[k + 1, :k] = self._moves, 1.0, self.start
        path = random_walk(moves, k + 1, min(limit, 64), random)
        while len(path) < limit and path[-1] != k:
            more = random_walk(moves, int(path[-1]), min(limit - len(path), 3 * len(path)), random)
            path = np.concatenate([path, more])
        if length is None and path[-1] != k:
            raise ModelError(f"the sequence had not stopped after {limit:,} steps; give a length")
        path = path[path < k]
        return state_array(self.states)[path], self.emission._sample(path, random)

    def chain(self, sequence: Any) -> LinearChain:
        """Return P(path, readings) for these readings, as a chain of log weights.

        >>> round(math.exp(fg.examples.umbrella().chain([1, 1]).score(["rain", "rain"])), 4)
        0.2835
        """
        readings = one_sequence(sequence, self._columns())
        batch = self._batch(self.emission._encode(readings), readings)
        inputs = list(readings.items) if self.symbols or np.ndim(readings.items[:1]) == 1 else None
        nodes, links = batch.nodes[batch.node_of], self._links
        return LinearChain(nodes, links.edges[0], *links.ends, states=self._names, inputs=inputs, as_scores=False)

    def to_factor_graph(self, sequence: Any = None) -> FactorGraph:
        """Unroll the model on some readings. The states are the array "y", and Z is P(readings).

        >>> graph = fg.examples.umbrella().to_factor_graph([1, 1])
        >>> fg.infer(graph)["y"][:, 0].round(3)
        array([0.883, 0.883])
        """
        if sequence is None:
            raise ModelError("an HMM is a factor graph only for given readings; use hmm.to_factor_graph(readings)")
        return self.chain(sequence).to_factor_graph()

    def to_bayesian_network(self, length: int) -> BayesianNetwork:
        """Unroll a model of symbols, without `stop`, into the states ("y", t) and the readings ("x", t).

        >>> network = fg.examples.umbrella().to_bayesian_network(2)
        >>> round(fg.infer(network, {("x", 0): 1, ("x", 1): 1})["y", 0]["rain"], 3)
        0.883
        """
        if not isinstance(self.emission, CategoricalEmission) or self.stop is not None:
            raise ModelError("only an HMM of symbols with no stop is a Bayesian network; use to_factor_graph")
        check_counts(0, length=length)
        check_memory(2000 * length, f"a network of length {length:,}")
        network = BayesianNetwork()
        for t in range(length):
            network.add_variable(("y", t), self.states)
            network.add_variable(("x", t), self.symbols)
            parents, table = ([("y", t - 1)], self.transition) if t else ([], self.start)
            network.add_cpd(("y", t), parents=parents, table=table)
            network.add_cpd(("x", t), parents=[("y", t)], table=self.emission.table)
        return network

    @property
    def _names(self) -> Any:
        return None if type(self.states) is range else self.states

    def _columns(self) -> Axis | None:
        return self.emission._column_axis(self.states)

    def _with(self, start: Floats, moves: Floats, emission: Emission) -> Self:
        k = len(self.states)
        stop = None if self.stop is None else moves[:, k]
        return type(self)(start, moves[:, :k], emission, stop=stop, states=self._names)

    def _batch(self, x: np.ndarray, readings: Sequences, links: Links | None = None) -> Batch:
        rows, row_of = self.emission._log_likelihoods(x)
        return Batch(links or self._links, rows, row_of, readings.first)

    def _one(self, sequence: Any, links: Links | None = None) -> Batch:
        readings = one_sequence(sequence, self._columns())
        return self._batch(self.emission._encode(readings), readings, links)

    def _many(self, sequences: Any, lengths: ArrayLike, answer: Callable[[Batch], R]) -> list[R]:
        readings = many_sequences(sequences, lengths, self.symbols, self._columns())
        x, first = self.emission._encode(readings), readings.first
        return parallel_map(lambda ends: answer(self._piece(x, first, *ends)), self._pieces(first))

    def _pieces(self, first: Ints) -> list[tuple[int, int]]:
        return pieces(first, max(piece_size(len(self.states)), len(self.symbols)))

    def _piece(self, x: np.ndarray, first: Ints, low: int, high: int, known: Offsets | None = None) -> Batch:
        """Return the sequences from `low` up to `high`. A state that is `known` rules out the others."""
        k, span = len(self.states), slice(first[low], first[high])
        rows, row_of = self.emission._log_likelihoods(x[span])
        if known is not None:
            allowed = (known[span, None] == np.arange(k)) | (known[span, None] == k)
            rows, row_of = np.where(allowed, rows if row_of is None else rows[row_of], -np.inf), None
        return Batch(self._links, rows, row_of, first[low : high + 1] - first[low], low)

    def _paths(self, batch: Batch) -> list[StatePath]:
        paths, best = batch.viterbi()
        return [StatePath(self.states, *found) for found in zip(split(paths, batch.first), best.tolist())]

    def __repr__(self) -> str:
        readings = f"{len(self.symbols):,} symbols" if self.symbols else type(self.emission).__name__
        return f"<HMM: {len(self.states):,} states, {readings}>"
