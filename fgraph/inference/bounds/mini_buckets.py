"""Mini-buckets: variable elimination in which a bucket that is too large is split (Dechter and Rish, 2003)."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...core.potentials import log_sum_exp
from ...errors import OptionError
from ...runtime.arrays import Floats, Ints, starts
from ...runtime.memory import read_memory_limit
from ...structure.ordering import find_order, visit
from ..exact.problem import Problem, entry_logs, table_sizes

DEFAULT_ENTRIES = 2**22
_COPIES = 4  # the tables, their beliefs and the temporaries, in multiples of the tables


@dataclass(eq=False)
class Cluster:
    """One mini-bucket. Variables are numbered in order of elimination, so scope[0] is the one that it eliminates."""

    scope: tuple[int, ...]
    factors: list[int]
    children: list["Cluster"]
    parent: "Cluster | None" = None
    table: Floats = field(default_factory=lambda: np.zeros(()))  # logs, with an axis for each variable of the scope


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
            high -= max(min(math.log2(self._entries() / max(entries, 1)), high / 2), 0.6)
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
                        growth.append((self._size(union) / self._size(cluster.scope), len(growth), cluster, union))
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
            own = probabilities[tables.state_start[self.sequence[rank]] : tables.state_start[self.sequence[rank] + 1]]
            own[own > 0] = np.exp(table - table.max())
        return packed.normalized(probabilities[: packed.state_start[-1]])
