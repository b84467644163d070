"""Variable elimination (Koller and Friedman, 2009, algorithms 9.1 and 9.2).

To sum a variable out of a product, only the factors that mention it need to be multiplied:

    sum_x f(x, y) g(x, z) h(y, z)  =  h(y, z) tau(y, z),   where   tau(y, z) = sum_x f(x, y) g(x, z)
"""

from collections import defaultdict
from typing import Any

from fgraph.core.algebra import product
from fgraph.core.evidence import Findings
from fgraph.core.results import Marginals
from fgraph.core.traces import FactorNode
from fgraph.core.variables import Name, Names
from fgraph.textbook.support.graph import Graph
from fgraph.textbook.support.orders import Eliminated, elimination_order, elimination_trace, query_variables


def eliminate(factors: list[FactorNode], order: list[Name]) -> tuple[list[FactorNode], list[Eliminated]]:
    """Sum out these variables in turn. Return the factors that are left, and what each step did."""
    remaining = dict.fromkeys(factors)  # a set that keeps its order
    mentioning = defaultdict(list)
    for f in factors:
        for y in f.scope:
            mentioning[y].append(f)

    steps: list[Eliminated] = []
    for x in order:
        used = [f for f in mentioning[x] if f in remaining]
        psi = product(*(f.table for f in used))
        tau = FactorNode(f"τ{len(steps) + 1}", psi.sum_out(x))

        for f in used:
            del remaining[f]
        remaining[tau] = None
        for y in tau.scope:
            mentioning[y].append(tau)
        steps.append(Eliminated(x, used, tau))
    return list(remaining), steps


def variable_elimination(
    model: Any, evidence: Findings = None, *, variables: Names = None, order: Any = None, trace: bool = True
) -> Marginals:
    """Return the marginals of the query `variables`, or of all, and Z. Each marginal takes an elimination of its own.

    `order` lists the variables that are neither observed nor asked for, or names a heuristic such as "min-fill".

    >>> result = fg.textbook.variable_elimination(fg.examples.misconception(), variables=["D"], order=["A", "B", "C"])
    >>> [step.involved for step in result.trace.steps], round(result.z)
    ([('A', 'B', 'D'), ('B', 'C', 'D'), ('C', 'D')], 7201840)
    """
    graph = Graph(model, evidence, reduce=True)  # each factor is cut down to the observed states
    query = query_variables(graph, variables)
    order = elimination_order(graph, order, last=query)

    remaining, steps = eliminate(graph.factors, [x for x in order if x not in query])
    constants, _ = eliminate(remaining, [x for x in order if x in query])
    z = product(graph.ones(), *(f.table for f in constants))

    belief = {}
    for x in graph.variables if variables is None else query:
        left, _ = eliminate(graph.factors, [y for y in order if y != x])
        belief[x] = product(*(f.table for f in left))

    record = elimination_trace(graph, steps, remaining, variables) if trace else None
    return graph.marginals(belief, z, "variable elimination", record, variables=variables)
