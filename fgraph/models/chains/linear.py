"""`LinearChain`: what an HMM or a CRF becomes once its input is known."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import product
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ...core.chain_results import ChainMarginals, StatePath
from ...core.factor_graph import FactorGraph
from ...core.labels import Axis, in_order
from ...core.locking import Fixed, locked
from ...core.potentials import LARGEST_LOG, log, read_values
from ...core.probabilities import read_table
from ...core.sequences import as_sequence, axis_names, names_axis, one_sequence, read_names
from ...errors import EvidenceError, ModelError
from ...inference.chains.batch import Batch, normalized_logs
from ...inference.chains.k_best import k_best_paths
from ...inference.chains.links import Links
from ...runtime.arrays import Floats, Ints
from ...runtime.options import check_counts

Weighted = Iterable[tuple[float, Callable[..., float]]]


class LinearChain(Fixed):
    """A distribution over paths y, in proportion to exp(score(y)). All the arguments are log weights:

        score(y) = start[y_0] + sum_t nodes[t, y_t] + sum_t edges[t, y_t, y_{t+1}] + stop[y_last]

    `nodes` is [T, K]. `edges` is one [K, K] table, or [T - 1, K, K] if it depends on the position or the
    input. -inf forbids a state or a step. The last two options are only for traces:
    `inputs` labels the positions, and `as_scores` shows Viterbi as sums of scores, not products of weights.

    >>> chain = fg.LinearChain([[1, 0], [0, 2]], [[0.5, 0], [0, 0.5]], states=["noun", "verb"])
    >>> chain.viterbi(), round(chain.log_z, 4)
    (StatePath(['noun', 'verb'], log_weight=3), 3.631)
    """

    def __init__(
        self,
        nodes: ArrayLike,
        edges: Any,
        start: Any = None,
        stop: Any = None,
        *,
        states: Any = None,
        inputs: Sequence[Any] | None = None,
        as_scores: bool = True,
    ) -> None:
        axis = names_axis("states", states)
        nodes = as_sequence(nodes, "nodes", axis) if hasattr(nodes, "iloc") else nodes
        nodes, edges = _read_logs("nodes", nodes, [axis]), _read_logs("edges", edges, [axis, axis])
        if nodes.ndim != 2 or not nodes.shape[1]:
            raise ModelError(f"nodes must have the shape (positions, states), not {nodes.shape}")
        length, k = nodes.shape
        steps = (max(length - 1, 0), k, k)
        if edges.shape not in ((k, k), steps):
            raise ModelError(f"edges must have the shape {(k, k)} or {steps}, not {edges.shape}")
        ends = [np.zeros(k) if end is None else _read_logs("start or stop", end, [axis]) for end in (start, stop)]
        if any(end.shape != (k,) for end in ends):
            raise ModelError(f"start and stop need one log weight for each of the {k} states")
        inputs = None if inputs is None else list(inputs)
        if inputs is not None and len(inputs) != length:
            raise ModelError(f"there are {len(inputs)} inputs for {length} positions")
        self.states, self.inputs, self.as_scores = axis_names("states", axis, k), inputs, as_scores
        self.nodes, self.edges = locked(nodes.view()), np.broadcast_to(edges, steps)
        self.start, self.stop = map(locked, ends)
        into = edges if edges.ndim == 2 else np.concatenate([np.zeros((1, k, k)), edges])
        self._batch = Batch(Links(into, *ends), nodes, None, np.array([0, length]))

    @classmethod
    def from_features(cls, x: Sequence[Any], states: Any, state: Weighted = (), transition: Weighted = ()) -> Self:
        """Return the CRF p(y | x) of some (weight, feature function) pairs, as the textbooks write them.

        A state feature is s(y_t, x, t), and a transition feature is f(y_{t-1}, y_t, x, t). Positions count from 0.

        >>> chain = fg.LinearChain.from_features(
        ...     ["they", "fish"], ["noun", "verb"],
        ...     state=[(1.0, lambda y, x, t: y == "noun")],
        ...     transition=[(2.0, lambda before, y, x, t: x[t - 1] == "they" and y == "verb")],
        ... )
        >>> chain.viterbi()
        StatePath(['noun', 'verb'], log_weight=3)
        """
        x = x.to_numpy() if hasattr(x, "to_numpy") else x  # x[t] must go by position
        names, length = read_names("states", states), len(x)
        state, transition, k = list(state), list(transition), len(names)
        nodes = [sum(w * s(y, x, t) for w, s in state) for t in range(length) for y in names]
        steps = product(range(1, length), names, names)
        edges = [sum(w * f(a, b, x, t) for w, f in transition) for t, a, b in steps]
        return cls(np.reshape(nodes, (-1, k)), np.reshape(edges, (-1, k, k)), states=names, inputs=list(x))

    @classmethod
    def from_matrices(cls, first: Any, matrices: Sequence[Any], last: Any = None, *, states: Any = None) -> Self:
        """Return the chain in matrix form. These are weights, not logs, and Z = first M_1 ... M_n last.

        >>> round(fg.LinearChain.from_matrices([1, 1], [[[1, 2], [3, 4]]]).forward_backward().z)
        10
        """
        axis = names_axis("states", states)
        start = log(read_table("first", first, [axis]))
        k, stop = len(start), None if last is None else log(read_table("last", last, [axis]))
        edges = log(read_table("matrices", matrices, [None, axis, axis])) if len(matrices) else np.zeros((0, k, k))
        states = None if axis.labels in (None, range(k)) else axis.labels
        return cls(np.zeros((len(edges) + 1, k)), edges, start, stop, states=states, as_scores=False)

    @cached_property
    def log_z(self) -> float:
        """The log of the total weight of all paths."""
        return float(self._batch.log_z()[0])

    def score(self, path: Any) -> float:
        """Return the log weight of a path of named states.

        >>> round(fg.examples.li_hang_crf().score([1, 2, 2]), 1)
        3.2
        """
        return float(self._batch.log_weights(self._numbered(path))[0])

    def _numbered(self, path: Any) -> Ints:
        given = one_sequence(path)
        if len(given.items) != len(self):
            raise EvidenceError(f"the path has {len(given.items)} labels, but there are {len(self)} positions")
        return given.numbered("label", self.states)

    def log_probability(self, path: Any) -> float:
        """Return score(path) - log Z.

        >>> round(math.exp(fg.examples.li_hang_matrices().log_probability([1, 2, 1])), 2)
        0.21
        """
        return float(self._batch.log_probabilities(self._numbered(path))[0])

    def forward_backward(self, *, trace: bool = False) -> ChainMarginals:
        """Return log Z, and the marginals of each position and of each pair of neighbours.

        >>> fg.examples.li_hang_crf().forward_backward().nodes[:, 0].round(4)
        array([0.6597, 0.5396, 0.5245])
        """
        log_z, nodes, _ = self._batch.posterior()
        result = ChainMarginals(self.states, float(log_z[0]), nodes, self.edge_marginals)
        if trace:
            from ... import textbook

            result.trace = textbook.forward_backward(self).trace
        return result

    def marginals(self, *, log: bool = False) -> Floats:
        """Return P(y_t = i) as [T, K]. With `log`, return logs that are right however small the probability.

        >>> fg.LinearChain([[1e4, 0]], np.zeros((2, 2))).marginals(log=True)
        array([[     0., -10000.]])
        """
        if not log:
            return self._batch.posterior().nodes
        level, _ = self._batch.levelled()
        level.check_in_range(level.log_z())
        return normalized_logs(level.log_predictions() + level.nodes + self._log_beta(level.nodes))

    def edge_marginals(self) -> Floats:
        """Return P(y_t = i, y_{t+1} = j) as [T - 1, K, K].

        >>> fg.examples.li_hang_matrices().edge_marginals()[0]
        array([[0.15, 0.35],
               [0.35, 0.15]])
        """
        apart = LinearChain(self.nodes, self.edges, self.start, self.stop)  # with a table for each step
        return apart._batch.posterior(pairs=True).pairs[1:].copy()

    def viterbi(self, *, trace: bool = False) -> StatePath:
        """Return the best path. Among equals it is always the same one.

        >>> fg.examples.li_hang_crf().viterbi()
        StatePath([1, 2, 1], log_weight=4.3)
        """
        path, best = self._batch.viterbi()
        if trace:
            from ... import textbook

            return textbook.viterbi(self)
        return StatePath(self.states, path, float(best[0]))

    def k_best(self, k: int) -> list[StatePath]:
        """Return the k best paths in order, or all that are possible if those are fewer.

        >>> fg.examples.li_hang_crf().k_best(2)
        [StatePath([1, 2, 1], log_weight=4.3), StatePath([1, 1, 2], log_weight=3.9)]
        """
        check_counts(k=k)
        return [StatePath(self.states, *found, "k best") for found in k_best_paths(self._batch, k)]

    def posterior_decode(self) -> StatePath:
        """Return the likeliest state at each position. Together they may be a poor path, or an impossible one.

        >>> fg.examples.li_hang_crf().posterior_decode()
        StatePath([1, 1, 1], log_weight=3.2)
        """
        path = self.marginals().argmax(axis=1)
        return StatePath(self.states, path, float(self._batch.log_weights(path)[0]), "posterior decoding")

    def log_alpha(self) -> Floats:
        """Return the logs of the forward table, [T, K]. The stop weights belong to beta.

        >>> np.exp(fg.examples.li_hang_matrices().log_alpha()[-1])
        array([0.55, 0.45])
        """
        return self._batch.log_predictions() + self.nodes

    def log_beta(self) -> Floats:
        """Return the logs of the backward table, [T, K].

        >>> np.exp(fg.examples.li_hang_matrices().log_beta()[0])
        array([1., 1.])
        """
        return self._log_beta(self.nodes)

    def log_delta(self) -> Floats:
        """Return the logs of Viterbi's table, [T, K], without the stop weights.

        >>> fg.LinearChain([[0, 1], [2, 0]], [[0, -5], [-5, 0]]).log_delta()
        array([[0., 1.],
               [2., 1.]])
        """
        links = self._batch.links
        edges = links.edges if links.per_step else links.edges[0]
        return Batch(Links(edges, self.start), self._batch.nodes, None, self._batch.first).best_scores()[0]

    def _log_beta(self, nodes: Floats) -> Floats:
        """The backward recursion is the forward one, on the chain read from its end."""
        links = self._batch.links
        edges = (self.edges[::-1] if links.per_step else links.edges[0]).swapaxes(-1, -2)
        return LinearChain(nodes[::-1], edges, self.stop)._batch.log_predictions()[::-1]

    def to_factor_graph(self) -> FactorGraph:
        """Return the same distribution over the array of variables "y".

        >>> round(fg.log_partition(fg.examples.li_hang_crf().to_factor_graph()), 6)
        5.564463
        """
        graph, nodes, links = FactorGraph(), self.nodes.copy(), self._batch.links
        nodes[:1] += self.start
        nodes[-1:] += self.stop
        y = graph.add_variables("y", len(self), len(self.states) if type(self.states) is range else self.states)
        if len(self):
            graph.add_factors([y], log=nodes)
        if len(self) > 1:
            graph.add_factors([y[:-1], y[1:]], log=self.edges if links.per_step else links.edges[0])
        return graph

    def __len__(self) -> int:
        return len(self.nodes)

    def __repr__(self) -> str:
        return f"<LinearChain: {len(self):,} positions, {len(self.states):,} states>"


def _read_logs(what: str, values: Any, axes: list[Axis]) -> Floats:
    try:
        table, _ = read_values(None, in_order(values, axes), None)
    except ModelError as error:
        raise ModelError(f"{what}: {error}") from None
    if table.size and table.max() > LARGEST_LOG:
        raise ModelError(f"{what}: the log weight {table.max()} is above the limit of {LARGEST_LOG}")
    return table
