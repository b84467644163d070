"""Mini-buckets: variable elimination in which a bucket that is too large is split (Dechter and Rish, 2003)."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...core.errors import OptionError
from ...core.factor import log_sum_exp
from ...kernels.arrays import Floats, Ints, starts
from ...kernels.jit import clock
from ...structure.ordering import find_order, visit
from ..exact.problem import Problem, entry_logs, table_sizes
from ..memory import read_memory_limit
from .network import divided

DEFAULT_ENTRIES = 2**22
_COPIES = 4  # the tables, their beliefs and the temporaries, in multiples of the tables


@dataclass(eq=False)
class Cluster:
    """One mini-bucket. Variables are numbered in order of elimination, so scope[0] is the one that it eliminates."""

    scope: tuple[int, ...]
    factors: list[int]
    children: list["Cluster"]
    parent: "Cluster | None" = None
    table: Floats = field(
        default_factory=lambda: np.zeros(())
    )  # logs, with an axis for each variable of the scope


def spread(table: Floats, scope: Any, over: tuple[int, ...]) -> Floats:
    """Give a table the extra axes that let it be added to one `over` more variables."""
    sizes = dict(zip(scope, table.shape))
    return table.reshape([sizes.get(v, 1) for v in over])


def summed_to(table: Floats, scope: tuple[int, ...], kept: Any) -> Floats:
    """Sum a log table over all but the `kept` variables."""
    axes = [axis for axis, v in enumerate(scope) if v not in kept]
    if not axes:
        return table
    if table.size <= 256:
        return np.asarray(log_sum_exp(table, tuple(axes)))
    # NumPy is far quicker along one long first axis than along many short ones.
    moved = np.ascontiguousarray(np.moveaxis(table, axes, range(len(axes))))
    shape = moved.shape[len(axes) :]
    matrix = moved.reshape(-1, math.prod(shape))
    matrix, axis = (matrix, 0) if len(matrix) <= matrix.shape[1] else (np.ascontiguousarray(matrix.T), 1)
    return np.asarray(log_sum_exp(matrix, axis)).reshape(shape)


def size_limit(i_bound: int | None, memory_limit: float | str | None, default: float) -> dict[str, Any]:
    """Read the options that say how large the mini-buckets may be."""
    if i_bound is not None and (not isinstance(i_bound, (int, np.integer)) or i_bound < 1):
        raise OptionError(f"i_bound must be a whole number from 1 up, not {i_bound!r}")
    entries = default if memory_limit is None else read_memory_limit(memory_limit) / 8 / _COPIES
    return {"i_bound": i_bound, "entries": 2**27 if i_bound is not None and memory_limit is None else entries}


class MiniBuckets:
    """The clusters, with at most `i_bound` variables each and about `entries` table entries in all.

    A factor that is larger than that by itself still gets a cluster.
    """

    def __init__(
        self, problem: Problem, entries: float, i_bound: int | None = None, sequence: Ints | None = None
    ) -> None:
        self.problem, cards = problem, problem.cards()
        self.sequence = self._order(cards, entries) if sequence is None else sequence
        self.rank, self.cards = np.argsort(self.sequence), cards[self.sequence].tolist()
        self._read_factors()
        low, high = 0.0, math.log2(max(entries, 2))  # search for the largest clusters whose total fits
        self.buckets = self._partition(2**high, i_bound or 64)
        while high - low > 0.7 and self._entries() > entries:
            high -= max(min(math.log2(self._entries() / entries), high / 2), 0.6)
            self.buckets = self._partition(2**high, i_bound or 64)
        self.clusters = [cluster for bucket in self.buckets for cluster in bucket]
        self.is_exact = all(len(bucket) <= 1 for bucket in self.buckets)

    def _order(self, cards: Ints, entries: float) -> Ints:
        graph = self.problem.structure(cards)
        order = find_order(graph, 0 * cards, effort=8 * entries).variables
        return visit(graph, np.arange(len(cards)))[0][::-1].copy() if order is None else order

    def _read_factors(self) -> None:
        """Cut each factor down to its live states, with its axes in order of elimination."""
        tables, alive = self.problem.tables, self.problem.alive
        logs, first = entry_logs(tables), starts(table_sizes(tables))
        self.factors: list[tuple[tuple[int, ...], Floats]] = []
        self.constant = 0.0
        for f in range(len(tables.first)):
            scope = [
                v
                for v in tables.scope[tables.scope_start[f] : tables.scope_start[f + 1]].tolist()
                if tables.cards[v] > 1
            ]
            table = logs[first[f] : first[f + 1]].reshape(tables.cards[scope])
            for axis, v in enumerate(scope):
                if self.cards[self.rank[v]] < table.shape[axis]:
                    table = table.compress(alive[tables.state_start[v] : tables.state_start[v + 1]], axis)
            ranks = [int(self.rank[v]) for v, k in zip(scope, table.shape) if k > 1]
            if ranks:
                self.factors.append((tuple(sorted(ranks)), table.squeeze().transpose(np.argsort(ranks))))
            else:
                self.constant += table.item()

    def _size(self, scope: Any) -> int:
        return math.prod(map(self.cards.__getitem__, scope))

    def _entries(self) -> int:
        return sum(self._size(cluster.scope) for bucket in self.buckets for cluster in bucket)

    def _partition(self, most_entries: float, most_variables: int) -> list[list[Cluster]]:
        """Go through the buckets in order, and put each table, largest first, where it adds the least."""
        waiting: list[list[tuple[tuple[int, ...], Any]]] = [[] for _ in self.cards]
        for f, (scope, _) in enumerate(self.factors):
            waiting[scope[0]].append((scope, f))
        buckets: list[list[Cluster]] = []
        for tables in waiting:
            buckets.append([])
            for scope, source in sorted(tables, key=lambda pair: -self._size(pair[0])):
                growth: list[tuple[float, int, Cluster, set[int]]] = []
                for cluster in buckets[-1][-16:]:
                    union = {*cluster.scope, *scope}
                    if len(union) == len(cluster.scope) or (
                        len(union) <= most_variables and self._size(union) <= most_entries
                    ):
                        growth.append(
                            (self._size(union) / self._size(cluster.scope), len(growth), cluster, union)
                        )
                if growth:
                    _, _, cluster, union = min(growth)
                    cluster.scope = tuple(sorted(union))
                else:
                    buckets[-1].append(cluster := Cluster(scope, [], []))
                if isinstance(source, Cluster):
                    source.parent = cluster
                    cluster.children.append(source)
                else:
                    cluster.factors.append(source)
            for cluster in buckets[-1]:
                if len(cluster.scope) > 1:
                    waiting[cluster.scope[1]].append((cluster.scope[1:], cluster))
        return buckets

    def product(self, cluster: Cluster, more: Any = ()) -> Floats:
        """Return the log product of a cluster's factors and some `more` (scope, table) pairs."""
        total = np.zeros(())
        for scope, table in sorted(
            [*map(self.factors.__getitem__, cluster.factors), *more], key=lambda pair: pair[1].size
        ):
            total = total + spread(table, scope, cluster.scope)
        return np.broadcast_to(total, [self.cards[v] for v in cluster.scope])

    def flat(self, logs: dict[int, Floats]) -> Floats:
        """Return the marginals, flat, given log marginals over the live states of the variables that have several."""
        packed, tables = self.problem.packed, self.problem.tables
        probabilities = 1.0 * self.problem.alive
        for rank, table in logs.items():
            own = probabilities[
                tables.state_start[self.sequence[rank]] : tables.state_start[self.sequence[rank] + 1]
            ]
            own[own > 0] = np.exp(table - table.max())
        return packed.normalized(probabilities[: packed.state_start[-1]])


class WeightedMiniBuckets(MiniBuckets):
    """An upper bound on log Z by Hölder's inequality (Liu and Ihler, 2011).

    A bucket's sum of a product is at most the product of its clusters' power sums, (sum f^(1/w))^w, for weights
    w that add up to 1. Shifting weight between the clusters until their beliefs agree tightens the bound.
    """

    def __init__(self, problem: Problem, **options: Any) -> None:
        super().__init__(problem, **options)
        self.bounds: list[float] = []
        self._weight = {cluster: 1 / len(bucket) for bucket in self.buckets for cluster in bucket}
        self._shift: dict[Cluster, tuple[tuple[int, ...], Floats]] = {}
        self._up: dict[Cluster, Floats] = {}
        self._down: dict[Cluster, Floats] = {}

    def tighten(self, iterations: int, deadline: float = math.inf) -> float:
        """Make some forward passes, with a backward pass between each two. Return the best bound."""
        for _ in range(1 if self.is_exact else iterations):
            began = clock()
            if self.bounds:
                self.backward()
            self.bounds.append(self._forward())
            if self.bounds[-1] == -math.inf:
                raise self.problem.evidence.impossible()
            if 2 * clock() - began > deadline or (
                len(self.bounds) > 1 and abs(self.bounds[-2] - self.bounds[-1]) < 1e-6
            ):
                break
        return min(self.bounds)

    def _forward(self) -> float:
        """Eliminate. Each cluster's table is left as the log distribution of its variable given the rest."""
        bound = self.constant
        for bucket in self.buckets:
            for cluster in bucket:
                more = [(child.scope[1:], self._up[child]) for child in cluster.children]
                cluster.table = self.product(
                    cluster, more + ([self._shift[cluster]] if cluster in self._shift else [])
                )
            if len(bucket) > 1:
                self._match(bucket)
            for cluster in bucket:
                weight = self._weight[cluster]
                powered = cluster.table / weight
                total = np.asarray(log_sum_exp(powered, 0))
                cluster.table, self._up[cluster] = (
                    powered - np.where(total > -np.inf, total, 0.0),
                    weight * total,
                )
                bound += float(self._up[cluster]) if cluster.parent is None else 0.0
        return bound

    def _match(self, bucket: list[Cluster]) -> None:
        """Move each cluster's belief about the shared variables to the geometric mean. The shifts cancel."""
        shared = tuple(sorted(set.intersection(*(set(cluster.scope) for cluster in bucket))))
        beliefs = []
        for cluster in bucket:
            table = cluster.table + self._down[cluster] if cluster in self._down else cluster.table
            beliefs.append(summed_to(table / self._weight[cluster], cluster.scope, shared))
        mean = sum(self._weight[cluster] * belief for cluster, belief in zip(bucket, beliefs))
        for cluster, belief in zip(bucket, beliefs):
            shift = self._weight[cluster] * divided(np.asarray(mean), belief)
            cluster.table = cluster.table + spread(shift, shared, cluster.scope)
            self._shift[cluster] = (
                shared,
                shift + (self._shift[cluster][1] if cluster in self._shift else 0.0),
            )

    def backward(self) -> Floats:
        """Multiply the conditionals back together, from the last variable to the first. Return the marginals."""
        above: dict[Cluster, Floats] = {}
        marginals: dict[int, Floats] = {}
        for cluster in self.clusters[::-1]:
            belief, v = cluster.table + above.pop(cluster, 0.0), cluster.scope[0]
            own = summed_to(belief, cluster.scope, (v,)) + math.log(self._weight[cluster])
            marginals[v] = np.logaddexp(marginals.get(v, -np.inf), own)
            for child in cluster.children:
                above[child] = summed_to(belief, cluster.scope, child.scope[1:])
                self._down[child] = divided(self._weight[child] * above[child], self._up[child])
        return self.flat(marginals)

    def sample(self, size: int, random: Any) -> tuple[Ints, Floats]:
        """Draw from the mixture of each bucket's conditionals. Return states [variables, size] and log weights."""
        states, log_weights = np.zeros((len(self.cards), size), np.int64), np.full(size, self.constant)
        for v, bucket in reversed([*enumerate(self.buckets)]):
            if not bucket:
                continue
            chances = sum(self._weight[c] * np.exp(self._rows(c.table, c.scope, states)) for c in bucket)
            running = np.cumsum(np.broadcast_to(chances, (self.cards[v], size)), axis=0)
            states[v] = (
                (running[:-1] <= running[-1] * random.random(size)) & (running[:-1] < running[-1])
            ).sum(axis=0)
            chosen = np.broadcast_to(chances, running.shape)[states[v], np.arange(size)]
            log_weights -= np.log(np.where(chosen > 0, chosen, 1.0) / np.where(chosen > 0, running[-1], 1.0))
            log_weights[chosen == 0] = -np.inf
        for scope, table in self.factors:
            log_weights += table[tuple(states[list(scope)])]
        return self.problem.state_indices(states[self.rank]), log_weights

    def _rows(self, table: Floats, scope: tuple[int, ...], states: Ints) -> Floats:
        """Return table[:, the sampled states of the other variables], as [states, samples or 1]."""
        index: Any = [0]
        for v in scope[1:]:
            index = states[v] if v == scope[1] else index * self.cards[v] + states[v]
        return table.reshape(len(table), -1).take(index, axis=1)
