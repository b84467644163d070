"""The two methods that work on mini-buckets: an upper bound, and belief propagation between clusters."""

import math
from typing import Any

import numpy as np

from ...core.evidence import Findings
from ...core.model import ModelLike
from ...core.potentials import log_sum_exp
from ...core.results import Marginals
from ...core.training import warn_unsettled
from ...runtime.arrays import Floats
from ...runtime.options import check_iteration_options
from ...runtime.progress import Progress
from ...runtime.timing import clock
from ..exact.problem import simplify
from ..observing import observe
from ..propagation.network import divided
from .mini_buckets import DEFAULT_ENTRIES, Cluster, MiniBuckets, size_limit, spread, summed_to
from .weighted_buckets import WeightedMiniBuckets


def mini_bucket(
    model: ModelLike,
    evidence: Findings = None,
    *,
    i_bound: int | None = None,
    memory_limit: float | str | None = None,
    max_iterations: int = 5,
) -> Marginals:
    """Return an upper bound on log Z, and approximate marginals, by weighted mini-bucket elimination.

    No table is over more than `i_bound` variables, and together they fit `memory_limit` (by default 128 MiB). More
    of either tightens the bound, which is exact once no bucket has to be split. `log_z` is the bound.

    >>> results = [fg.mini_bucket(fg.examples.misconception(), i_bound=i) for i in (2, 3)]
    >>> results[0].log_z > results[1].log_z, round(results[1].z), results[1].exact
    (True, 7201840, True)
    """
    check_iteration_options(max_iterations, 0.0)
    packed, observed = observe(model, evidence)
    buckets = WeightedMiniBuckets(simplify(packed, observed), **size_limit(i_bound, memory_limit, DEFAULT_ENTRIES))
    bound = buckets.tighten(int(max_iterations))
    facts: dict[str, Any] = {"method": "weighted mini-bucket", "exact": buckets.is_exact, "_bounds": (-math.inf, bound)}
    return Marginals(packed, observed, buckets.backward(), bound, **facts)


def join_graph_bp(
    model: ModelLike,
    evidence: Findings = None,
    *,
    i_bound: int | None = None,
    memory_limit: float | str | None = None,
    damping: float = 0.3,
    max_iterations: int = 200,
    tolerance: float = 1e-7,
) -> Marginals:
    """Pass messages between clusters of up to `i_bound` variables (Dechter, Kask and Mateescu, 2002).

    Short loops then lie inside a cluster and are handled exactly, so this lies between loopy BP and the junction
    tree. The clusters fit `memory_limit` (by default 8 MiB). `log_z` is the Kikuchi estimate, and not a bound.

    >>> results = [fg.join_graph_bp(fg.examples.misconception(), i_bound=i) for i in (2, 3)]
    >>> [round(result["A"][1], 4) for result in results], results[1].exact
    ([0.4344, 0.1806], True)
    """
    check_iteration_options(max_iterations, tolerance, damping)
    clusters = MiniBuckets(
        simplify(*observe(model, evidence)), **size_limit(i_bound, memory_limit, DEFAULT_ENTRIES / 16)
    )
    result = JoinGraph(clusters).calibrate(damping, int(max_iterations), tolerance)
    if not result.converged:
        warn_unsettled("join-graph BP", result.residuals, "try more damping or larger clusters")
    return result


class JoinGraph:
    """Each cluster is joined to the one that gets its message, and to the next one in its bucket.

    The model is always the product of the cluster beliefs over the product of the separator beliefs.
    """

    def __init__(self, clusters: MiniBuckets) -> None:
        self.clusters = clusters
        self.beliefs = {cluster: clusters.product(cluster) for cluster in clusters.clusters}
        self.edges: list[tuple[Cluster, Cluster, tuple[int, ...]]] = []
        for bucket in clusters.buckets:
            self.edges += [(a, b, a.scope[:1]) for a, b in zip(bucket, bucket[1:])]
            self.edges += [(b, a, a.scope[:1]) for a, b in zip(bucket, bucket[1:])][::-1]
            self.edges += [(cluster, cluster.parent, cluster.scope[1:]) for cluster in bucket if cluster.parent]
        self.separators = {
            frozenset((a, b)): np.zeros([clusters.cards[v] for v in scope]) for a, b, scope in self.edges
        }

    def calibrate(self, damping: float, max_iterations: int, tolerance: float, deadline: float = math.inf) -> Marginals:
        clusters, exact = self.clusters, self.clusters.is_exact
        residuals: list[float] = []
        schedule = self.edges + [(b, a, scope) for a, b, scope in self.edges[::-1]]
        with Progress("join-graph BP", max_iterations) as progress:
            while not residuals or (
                len(residuals) < max_iterations and residuals[-1] >= tolerance and clock() < deadline
            ):
                # The first sweep is not damped: on a tree it is the junction tree algorithm.
                changes = [self._send(*edge, damping if residuals else 0.0) for edge in schedule]
                residuals.append(0.0 if exact else max(changes))
                progress.advance(1)
        log_z = clusters.constant + math.fsum(map(_log_total, self.beliefs.values()))
        if log_z == -math.inf:
            raise clusters.problem.evidence.impossible()
        marginals = {c.scope[0]: summed_to(self.beliefs[c], c.scope, c.scope[:1]) for c in clusters.clusters}
        return Marginals(
            clusters.problem.packed,
            clusters.problem.evidence,
            clusters.flat(marginals),
            log_z - math.fsum(map(_log_total, self.separators.values())),
            method="join-graph BP",
            exact=exact,
            converged=residuals[-1] < max(tolerance, 1e-14),
            residuals=np.array(residuals),
        )

    def _send(self, source: Cluster, target: Cluster, scope: tuple[int, ...], damping: float) -> float:
        """Make the target agree with the source on their separator. Return how far it was off."""
        edge = frozenset((source, target))
        old, new = self.separators[edge], summed_to(self.beliefs[source], source.scope, scope)
        if (total := _log_total(new)) == -math.inf:
            raise self.clusters.problem.evidence.impossible()
        change = float(abs(np.exp(new - total) - np.exp(old - _log_total(old))).max())
        self.separators[edge] = new = (1 - damping) * (new - total) + damping * old if damping else new - total
        self.beliefs[target] = self.beliefs[target] + spread(divided(new, old), scope, target.scope)
        return change


def _log_total(table: Floats) -> float:
    return float(log_sum_exp(table.ravel(), 0))
