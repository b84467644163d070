"""The junction tree algorithm, in the form of Shafer and Shenoy (1990).

The variables are grouped into cliques, which form a tree even where the model has loops. Each factor goes to one
clique, whose potential psi is the product of its factors. Then clique i sends to its neighbour j

    m[i, j] = psi[i] times m[k, i] for each other neighbour k, summed over the variables that j lacks
"""

from collections.abc import Callable
from typing import Any

from fgraph.core.algebra import all_but, product
from fgraph.core.evidence import Findings
from fgraph.core.factor import Factor
from fgraph.core.results import Marginals
from fgraph.core.variables import Name
from fgraph.textbook.support.cliques import Cliques, Messages
from fgraph.textbook.support.graph import Graph


def sum_onto(factor: Factor, *kept: Name) -> Factor:
    return factor.sum_out(*all_but(factor, *kept))


def calibrate(tree: Cliques, psi: list[Factor], onto: Callable[..., Factor]) -> tuple[Messages, list[Factor]]:
    """Pass messages to the root and back. Return them, and the belief of each clique."""
    message: Messages = {}
    for i, j in tree.schedule:
        incoming = [message[k, i] for k in tree.neighbours[i] if k != j]
        message[i, j] = onto(product(psi[i], *incoming), *tree.separator[i, j])
    beta = [product(psi[i], *(message[k, i] for k in tree.neighbours[i])) for i in range(len(psi))]
    return message, beta


def junction_tree(model: Any, evidence: Findings = None, *, trace: bool = True, **tree_options: Any) -> Marginals:
    """Return every marginal, and Z.

    The tree comes from an elimination `order`, or is your own list of `cliques`, with `edges` between them if you
    wish. `root` is the clique that the messages go to first.

    >>> cliques = [["A", "B", "D"], ["B", "C", "D"]]
    >>> fg.textbook.junction_tree(fg.examples.misconception(), cliques=cliques).trace.separator_belief(0, 1).values
    array([[ 600200., 1300130.],
           [5100510.,  201000.]])
    """
    graph = Graph(model, evidence)
    tree = Cliques(graph, **tree_options)
    message, beta = calibrate(tree, tree.potentials(f.table for f in graph.factors), sum_onto)

    belief = {x: sum_onto(beta[tree.holding(x)], x) for x in graph.variables}
    z = product(graph.constant, *(sum_onto(beta[i]) for i in tree.roots))

    record = tree.trace(message, belief, z) if trace else None
    return graph.marginals(belief, z, "junction tree", record)
