"""Naive mean field (Koller and Friedman, 2009, algorithm 11.7).

Among the distributions q that are a product of marginals, it looks for the one that maximises

    sum_f E_q[log f] + the entropy of q,      which is log Z - KL(q || p), and so a lower bound on log Z.

With the others fixed, the best q(x) is in proportion to exp sum_f E_q[log f | x], over the factors f of x.
"""

from typing import Any

from fgraph.core.algebra import all_but, log_total, product
from fgraph.core.evidence import Findings
from fgraph.core.results import Marginals
from fgraph.textbook.support.graph import Graph
from fgraph.textbook.support.orders import sweep_order
from fgraph.textbook.support.starts import starting_marginals
from fgraph.textbook.support.sweeps import Sweeps


def mean_field(
    model: Any,
    evidence: Findings = None,
    *,
    order: Any = None,
    start: Any = None,
    max_iterations: int = 1000,
    tolerance: float = 1e-8,
) -> Marginals:
    """Return independent marginals that locally maximise the bound, which is the result's `log_z`.

    Each sweep updates the variables in the given `order`. `start` maps each variable to its first marginal.

    >>> result = fg.textbook.mean_field(fg.examples.misconception())
    >>> result.log_z < fg.log_partition(fg.examples.misconception()), result.exact
    (True, False)
    """
    graph = Graph(model, evidence, reduce=True)
    order = sweep_order(graph, order)
    sweeps = Sweeps(graph, max_iterations, tolerance)
    q = starting_marginals(graph, start)

    while not sweeps.are_over:
        before = dict(q)
        for x in order:
            # f.geometric_mean(q[y], ...) is exp E[log f], where y, ... are drawn from q.
            terms = [f.table.geometric_mean(*(q[y] for y in all_but(f, x))) for f in graph.neighbours[x]]
            q[x] = product(*terms).normalize()

        energy = -sum(log_total(f.table.geometric_mean(*(q[x] for x in f.scope))) for f in graph.factors)
        entropy = -sum(log_total(q[x].geometric_mean(q[x])) for x in graph.variables)
        residual = max((before[x].distance(q[x]) for x in graph.variables), default=0.0)
        sweeps.record(residual, q, entropy - energy)

    return sweeps.marginals("mean field", is_lower_bound=True)
