"""Weighted mini-buckets: an upper bound on log Z, and a proposal for importance sampling."""

import math
from typing import Any

import numpy as np

from ...core.potentials import log_sum_exp
from ...runtime.arrays import Floats, Ints
from ...runtime.timing import clock
from ..exact.problem import Problem
from ..propagation.network import divided
from .mini_buckets import Cluster, MiniBuckets, spread, summed_to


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
        """Make some forward passes, with a backward pass between each two. Return the bound."""
        step = 1.0
        for _ in range(1 if self.is_exact else iterations):
            began, shifts = clock(), dict(self._shift)
            if self.bounds:
                self.backward()
            bound = self._forward(step)
            if bound == -math.inf:
                raise self.problem.evidence.impossible()
            gain = self.bounds[-1] - bound if self.bounds else math.inf
            if gain < 0:  # on a dense model the shifts can overshoot together, so undo them and go more gently
                self._shift, step = shifts, step / 4
                bound = self._forward(0.0)
            self.bounds.append(bound)
            if 2 * clock() - began > deadline or abs(gain) < 1e-6:
                break
        return self.bounds[-1]

    def _forward(self, step: float) -> float:
        """Eliminate. Each cluster's table is left as the log distribution of its variable given the rest."""
        bound = self.constant
        for bucket in self.buckets:
            for cluster in bucket:
                more = [(child.scope[1:], self._up[child]) for child in cluster.children]
                cluster.table = self.product(cluster, more + ([self._shift[cluster]] if cluster in self._shift else []))
            if len(bucket) > 1 and step:
                self._match(bucket, step)
            for cluster in bucket:
                weight = self._weight[cluster]
                powered = cluster.table / weight
                total = np.asarray(log_sum_exp(powered, 0))
                cluster.table, self._up[cluster] = (powered - np.where(total > -np.inf, total, 0.0), weight * total)
                bound += float(self._up[cluster]) if cluster.parent is None else 0.0
        return bound

    def _match(self, bucket: list[Cluster], step: float) -> None:
        """Move each cluster's belief about the shared variables towards the geometric mean. The shifts cancel."""
        shared = tuple(sorted(set.intersection(*(set(cluster.scope) for cluster in bucket))))
        beliefs = []
        for cluster in bucket:
            table = cluster.table + self._down[cluster] if cluster in self._down else cluster.table
            beliefs.append(summed_to(table / self._weight[cluster], cluster.scope, shared))
        mean = sum(self._weight[cluster] * belief for cluster, belief in zip(bucket, beliefs))
        for cluster, belief in zip(bucket, beliefs):
            shift = step * self._weight[cluster] * divided(np.asarray(mean), belief)
            cluster.table = cluster.table + spread(shift, shared, cluster.scope)
            self._shift[cluster] = (shared, shift + (self._shift[cluster][1] if cluster in self._shift else 0.0))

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

    def sample(self, size: int, random: "np.random.Generator") -> tuple[Ints, Floats]:
        """Draw from the mixture of each bucket's conditionals. Return states [variables, size] and log weights."""
        states, log_weights = np.zeros((len(self.cards), size), np.int64), np.full(size, self.constant)
        for v, bucket in reversed([*enumerate(self.buckets)]):
            if not bucket:
                continue
            chances = sum(self._weight[c] * np.exp(self._rows(c.table, c.scope, states)) for c in bucket)
            running = np.cumsum(np.broadcast_to(chances, (self.cards[v], size)), axis=0)
            states[v] = ((running[:-1] <= running[-1] * random.random(size)) & (running[:-1] < running[-1])).sum(axis=0)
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
