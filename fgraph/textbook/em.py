"""Expectation-maximisation for a Bayesian network (Lauritzen, 1995; Koller and Friedman, 2009, algorithm 19.2).

    E step:  N(parents, x) = the sum over rows of P(parents, x | what the row observes)
    M step:  P(x | parents) = N(parents, x) / N(parents)

No step lowers the likelihood of the rows.
"""

from typing import Any

from fgraph.core.algebra import log_total
from fgraph.core.factor import Factor
from fgraph.runtime.options import check_iteration_options
from fgraph.textbook.junction_tree import calibrate, sum_onto
from fgraph.textbook.support.cliques import Cliques
from fgraph.textbook.support.graph import Graph
from fgraph.textbook.support.rows import DistinctRow, distinct_rows, fitted_copy


def expect(tree: Cliques, cpds: list[Factor], rows: list[DistinctRow]) -> tuple[list[Factor], float]:
    """Return the expected counts of each family, and the log-likelihood."""
    counts = [0 * cpd for cpd in cpds]
    log_likelihood = 0.0
    for row in rows:
        _, beta = calibrate(tree, tree.potentials([*cpds, *row.observations]), sum_onto)
        log_likelihood += row.copies * row.check_possible(sum(log_total(beta[i]) for i in tree.roots))
        for i, cpd in enumerate(cpds):
            family = beta[tree.holding(*cpd.scope)].marginal(*cpd.scope)
            counts[i] += row.copies * family.normalize()
    return counts, log_likelihood


def maximize(counts: list[Factor]) -> list[Factor]:
    """Return the CPDs. The child is the last variable of each family."""
    return [family / family.sum_out(family.scope[-1]) for family in counts]


def em(network: Any, rows: Any, *, weights: Any = None, max_iterations: int = 200, tolerance: float = 1e-8) -> Any:
    """Return a copy of a Bayesian network, fitted to rows with gaps. Its `training` has the log-likelihood's history.

    It starts from the network's own tables, so hidden states that start alike stay alike. It stops when a step gains
    less than `tolerance` for each row.

    >>> coin = fg.BayesianNetwork()
    >>> coin.add_cpd("Heads", table=[0.5, 0.5])
    >>> round(fg.textbook.em(coin, {"Heads": [1, 1, 1, 0, None]}).cpd("Heads")[1], 3)
    0.75
    """
    check_iteration_options(max_iterations, tolerance)
    rows = distinct_rows(network, rows, weights)
    least_gain = tolerance * sum(row.copies for row in rows)
    tree = Cliques(Graph(network))
    cpds = list(network.factors)

    counts, log_likelihood = expect(tree, cpds, rows)
    history = [log_likelihood]
    converged = False
    while not converged and len(history) <= max_iterations:
        cpds = maximize(counts)
        counts, log_likelihood = expect(tree, cpds, rows)
        converged = abs(log_likelihood - history[-1]) < least_gain
        history.append(log_likelihood)

    return fitted_copy(network, cpds, history, converged, tolerance)
