"""Forward-backward and Viterbi for a batch of chains that lie end to end."""

import math
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ...errors import ImpossibleEvidenceError, RangeError
from ...runtime.arrays import Floats, Ints, Offsets
from ...runtime.jit import begin_query
from ...runtime.lanes import LANES
from . import recursions, wide_recursions
from .links import Links, as_weights
from .wide_recursions import as_logs, as_wide

_WORK_PER_CALL = 2**25  # table entries; at most about 0.1 s, after which Ctrl-C gets its turn
# A product has one weight of each kind and one prediction above 1e-100, so with this it cannot underflow.
_SAFE_RANGE = math.log(1e-180)
_LARGEST_SCORE = 1e13  # a float this large has three digits after the point


class _Scaled(NamedTuple):
    """The forward pass on rescaled probabilities. alpha[t] sums to scale[t]."""

    log_z: Floats
    alpha: Floats
    scale: Floats
    nodes: Floats  # in the form that the pass used


class _Wide(NamedTuple):
    """The forward pass in wide numbers. They are the predictions: alpha without its own position's weights."""

    log_z: Floats
    mantissas: Floats
    exponents: Floats
    nodes: Floats


class Posterior(NamedTuple):
    """log Z for each sequence, P(y_t) as [T, K], and P(y_{t-1}, y_t) summed for each table of edges."""

    log_z: Floats
    nodes: Floats
    pairs: Floats


class Batch:
    """Chains with the log weights nodes[node_of[t]] at position t. Sequence s begins at first[s].

    `number` is the place of the first sequence among all that the user gave, or None if there was only one.
    """

    def __init__(
        self, links: Links, nodes: Floats, node_of: Offsets | None, first: Ints, number: int | None = None
    ) -> None:
        begin_query()
        self.links, self.nodes, self.first, self.number = links, nodes, first, number
        self.node_of = np.arange(len(nodes), dtype=np.uint32) if node_of is None else node_of
        self.length, self.states = len(self.node_of), links.states
        self._strips = -(-self.states // LANES)
        self._work = 4 * self.length * self.states * (self._strips + 1)

    def log_z(self) -> Floats:
        """Return the log of each sequence's total weight, which is -inf for an impossible one."""
        if scaled := self._scaled_forward(2):
            return scaled.log_z
        level, shifts = self.levelled()
        return level._wide_forward(1).log_z + shifts

    def filtered(self) -> Floats:
        """Return alpha with each row normalised. The links must have no stop weights."""
        if scaled := self._scaled_forward(self.length):
            return np.divide(scaled.alpha, scaled.scale[:, None], out=scaled.alpha)
        level, _ = self.levelled()
        log_z, mantissas, exponents, _ = level._wide_forward(self.length)
        level.check_in_range(log_z)
        exponents -= exponents.max(axis=1, keepdims=True)  # which is exact, however long the sequence
        return np.exp(normalized_logs(as_logs(mantissas, exponents) + level.nodes[self.node_of]))

    def log_predictions(self) -> Floats:
        """Return log sum_i alpha_{t-1}(i) edge_t(i, j) as [T, K], right however small it is."""
        _, mantissas, exponents, _ = self._wide_forward(self.length)
        return as_logs(mantissas, exponents)

    def posterior(self, pairs: bool = False) -> Posterior:
        """Run forward-backward on rescaled probabilities, or in wide numbers if those may have lost a state."""
        if scaled := self._scaled_forward(self.length):
            return self._scaled_backward(scaled, pairs)
        level, shifts = self.levelled()
        log_z, gamma, counts = level._wide_backward(level._wide_forward(self.length), pairs)
        return Posterior(log_z + shifts, gamma, counts)

    def levelled(self) -> tuple["Batch", Floats]:
        """Return the same chains with each position's best log weight at 0, and what each sequence lost by that.

        A wild reading, such as 1e20 for a missing one, would otherwise leave no digits for those that follow.
        """
        tops = self.nodes.max(axis=1)
        tops[tops == -np.inf] = 0.0
        level = Batch(self.links, self.nodes - tops[:, None], self.node_of, self.first, self.number)
        return level, self._by_sequence(tops[self.node_of])

    def _by_sequence(self, terms: Floats) -> Floats:
        """Add up a number for each position."""
        sums, filled = np.zeros(len(self.first) - 1), np.diff(self.first) > 0
        sums[filled] = np.add.reduceat(terms, self.first[:-1][filled])
        return sums

    def _scaled_forward(self, rows: int) -> _Scaled | None:
        alpha, scale, log_z = np.empty((rows, self.states)), np.empty(rows), np.zeros(len(self.first) - 1)
        nodes, edges, ends = as_weights(self.nodes), self.links.forward_weights, self.links.end_weights
        true_zeros = bool(nodes.least + edges.least + 2 * ends.least > _SAFE_RANGE)
        tables = self._in_lanes(nodes.values, edges.values.reshape(-1, LANES), ends.values)
        run = recursions.forward.prepare(self._work)
        if not self._sweep(run, *tables, alpha, scale, nodes.shifts, true_zeros, log_z):
            return None
        lengths = np.diff(self.first)
        log_z += np.where(lengths, (lengths - 1) * edges.shifts[0] + ends.shifts.sum(), 0.0)
        return _Scaled(log_z, alpha, scale, nodes.values)

    def _scaled_backward(self, passed: _Scaled, pairs: bool) -> Posterior:
        edges = self.links.backward_weights.values.reshape(-1, LANES)
        counts = recursions.lane_rows(len(edges) if pairs else 0)
        counts.fill(0.0)
        tables = self._in_lanes(passed.nodes, edges, self.links.end_weights.values)
        self._sweep(recursions.backward.prepare(self._work), *tables, passed.alpha, passed.scale, counts, step=-1)
        by_pair = recursions.from_lanes(counts, self.states).transpose(0, 2, 1)
        return Posterior(passed.log_z, passed.alpha, by_pair)

    def _wide_forward(self, rows: int) -> _Wide:
        mantissas, exponents = np.empty((rows, self.states)), np.empty((rows, self.states))
        log_z, nodes, work = np.zeros(len(self.first) - 1), as_wide(self.nodes), np.empty((4, self.states))
        run = wide_recursions.forward.prepare(self._work * self.states)
        self._sweep(run, nodes, *self.links.wide, work, mantissas, exponents, log_z)
        return _Wide(log_z, mantissas, exponents, nodes)

    def _wide_backward(self, passed: _Wide, pairs: bool) -> Posterior:
        log_z, gamma, exponents, nodes = passed
        self.check_in_range(log_z)
        counts = np.zeros((len(self.links.edges) if pairs else 0, self.states, self.states))
        run, work = wide_recursions.backward.prepare(self._work * self.states), np.empty((4, self.states))
        self._sweep(run, nodes, *self.links.wide, work, gamma, exponents, counts, step=-1)
        return Posterior(log_z, gamma, counts.transpose(0, 2, 1))

    def best_scores(self) -> tuple[Floats, Ints, Floats]:
        """Return log delta, the paths with only their last states filled in, and their log weights."""
        delta, path = np.empty((self.length, self.states)), np.empty(self.length, np.int64)
        best, links = np.zeros(len(self.first) - 1), self.links
        run = recursions.viterbi.prepare(self._work, MAXIMIZE=True, IN_LOGS=True)
        self._sweep(run, *self._in_lanes(self.nodes, links.forward_logs, links.ends), delta, path, best)
        return delta, path, best

    def precise_best_scores(self) -> tuple[Floats, Ints, Floats]:
        """Return `best_scores` of possible sequences. If it is huge, each row of delta is shifted to keep digits."""
        delta, path, best = self.best_scores()
        if abs(best).max(initial=0.0) < recursions.PRECISE_SCORE:
            return delta, path, best
        level, shifts = self.levelled()
        delta, path, best = level.best_scores()
        level.check_in_range(best)
        return delta, path, best + shifts

    def backtrack(self, delta: Floats, path: Ints, first: Ints) -> None:
        """Fill in the best way to the last state of each stretch that `first` marks out."""
        run = recursions.backtrack.prepare(delta.size)
        run(first, self.links.arriving, self.links.per_step, delta, path)

    def viterbi(self) -> tuple[Ints, Floats]:
        """Return the best paths, end to end, and their log weights."""
        delta, path, best = self.precise_best_scores()
        self.backtrack(delta, path, self.first)
        return path, best

    def log_weights(self, paths: Ints) -> Floats:
        """Return the log weight of one path through each sequence. They lie end to end."""
        links, lengths = self.links, np.diff(self.first)
        firsts, lasts = self.first[:-1][lengths > 0], self.first[1:][lengths > 0] - 1
        steps = np.delete(np.arange(self.length), firsts)
        terms = self.nodes[self.node_of, paths]
        terms[steps] += links.edges[links.into(steps), paths[steps - 1], paths[steps]]
        terms[firsts] += links.ends[0, paths[firsts]]
        terms[lasts] += links.ends[1, paths[lasts]]
        return self._by_sequence(terms)

    def log_probabilities(self, paths: Ints) -> Floats:
        """Return `log_weights` less log Z."""
        level, _ = self.levelled()
        level.check_in_range(log_z := level.log_z())
        return level.log_weights(paths) - log_z

    def check_possible(self, log_weights: Floats) -> None:
        """Raise an error that names the first position that no path can get through."""
        if -math.inf in log_weights.tolist():
            s = int(log_weights.argmin())
            delta = self.best_scores()[0][self.first[s] : self.first[s + 1]]
            t = int((delta.max(axis=1) == -np.inf).argmax())
            ending = t == len(delta) - 1 and self.links.ends[1].min() == -np.inf
            raise ImpossibleEvidenceError(
                f"{self._name(s)} is impossible: at position {t}, every state has probability zero"
                + (" or cannot end it" if ending else "")
            )

    def check_in_range(self, log_weights: Floats) -> None:
        """Raise unless these `levelled` sequences are possible, and floats can tell their paths apart."""
        self.check_possible(log_weights)
        if abs(log_weights).max(initial=0.0) > _LARGEST_SCORE:
            s = int(abs(log_weights).argmax())
            raise RangeError(
                f"the best paths through {self._name(s)} take a log weight of {log_weights[s]:.3g}, which leaves no "
                "digits to tell them apart; look for a wild reading, and use -inf to forbid a state or a step"
            )

    def _name(self, s: int) -> str:
        return "the sequence" if self.number is None else f"sequence {self.number + s}"

    def _in_lanes(self, nodes: Floats, edges: Floats, ends: Floats) -> tuple[Any, ...]:
        """Return the arguments that the kernels of `chains.py` share."""
        return nodes, edges, self.links.per_step, ends, *recursions.workspace(self._strips)

    def _sweep(self, run: Any, *arguments: Any, step: int = 1) -> bool:
        """Call a kernel on one stretch of positions after another, unless it gives up by returning False."""
        size = _WORK_PER_CALL // ((self.states + 4) * self._strips * LANES) + 1
        for low in range(0, self.length, size)[::step]:
            if run(self.first, low, low + size, self.node_of, *arguments) is False:
                return False
        return True


def normalized_logs(logs: Floats) -> Floats:
    """Shift each row so that its exponentials sum to 1."""
    logs = logs - logs.max(axis=1, keepdims=True)
    return logs - np.log(np.exp(logs).sum(axis=1, keepdims=True))


def piece_size(states: int, per_step: bool = False) -> int:
    """Return how many positions make a piece that is worth a thread's while, and still fits its cache."""
    entries = states * (states + LANES)
    return max(1, 2**19 // entries) if per_step else min(max(2**22 // entries, 2**10), 2**14)


def pieces(first: Ints, size: int) -> list[tuple[int, int]]:
    """Group whole sequences into ranges of about `size` positions.

    The cuts do not depend on the number of threads, so neither do sums over the pieces.
    """
    count = len(first) - 1
    if first[-1] <= size:
        return [(0, count)]
    return list(pairwise(sorted({0, *np.searchsorted(first, range(size, first[-1], size)).tolist(), count})))


def split(rows: Any, first: Ints) -> list[Any]:
    """Cut rows that lie end to end into one slice for each sequence."""
    return [rows[low:high] for low, high in pairwise(first.tolist())]
