"""The most probable assignment, by the junction tree algorithm (Dawid, 1992).

The messages are those of `junction_tree`, with a maximum for each sum. Each clique then chooses its best states,
given those that the cliques nearer the root have chosen.
"""

from typing import Any

from fgraph.core.algebra import all_but, product
from fgraph.core.evidence import Findings
from fgraph.core.factor import Factor
from fgraph.core.results import Assignment
from fgraph.core.variables import Name, State
from fgraph.textbook.junction_tree import calibrate
from fgraph.textbook.support.cliques import Cliques
from fgraph.textbook.support.graph import Graph


def max_onto(factor: Factor, *kept: Name) -> Factor:
    return factor.max_out(*all_but(factor, *kept))


def max_junction_tree(model: Any, evidence: Findings = None, *, trace: bool = True, **tree_options: Any) -> Assignment:
    """Return a most probable assignment. The options are those of `junction_tree`.

    >>> dict(fg.textbook.max_junction_tree(fg.examples.misconception()))
    {'A': 0, 'B': 1, 'C': 1, 'D': 0}
    """
    graph = Graph(model, evidence)
    tree = Cliques(graph, **tree_options)
    message, beta = calibrate(tree, tree.potentials(f.table for f in graph.factors), max_onto)

    belief = {x: max_onto(beta[tree.holding(x)], x) for x in graph.variables}
    best_weight = product(graph.constant, *(max_onto(beta[i]) for i in tree.roots))

    best: dict[Name, State] = {}
    for i in tree.outwards:
        chosen = {x: best[x] for x in beta[i].scope if x in best}
        best.update(beta[i].reduce(chosen).argmax())

    record = tree.trace(message, belief, best_weight, best) if trace else None
    return graph.assignment(best, best_weight, "junction tree", record)
