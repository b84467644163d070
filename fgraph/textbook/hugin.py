"""The junction tree algorithm, in the Hugin form (Jensen, Lauritzen and Olesen, 1990).

Each clique holds a table beta, and each separator a table phi. The model is always the product of all beta over the
product of all phi. When clique j absorbs from clique i,

    phi* = beta[i], summed onto the separator          beta[j] becomes beta[j] phi* / phi

Division spares a clique from multiplying its messages again for each neighbour. It takes 0 / 0 to be 0.
"""

from typing import Any

from fgraph.core.algebra import product, quotient
from fgraph.core.clique_traces import Absorption
from fgraph.core.evidence import Findings
from fgraph.core.results import Marginals
from fgraph.textbook.junction_tree import sum_onto
from fgraph.textbook.support.cliques import Cliques
from fgraph.textbook.support.graph import Graph


def hugin(model: Any, evidence: Findings = None, *, trace: bool = True, **tree_options: Any) -> Marginals:
    """Return every marginal, and Z. The options are those of `junction_tree`.

    >>> result = fg.textbook.hugin(fg.examples.misconception(), order=["A", "C", "B", "D"])
    >>> result.trace.absorptions[-1].new_separator.values
    array([[ 600200., 1300130.],
           [5100510.,  201000.]])
    """
    graph = Graph(model, evidence)
    tree = Cliques(graph, **tree_options)
    beta = tree.potentials(f.table for f in graph.factors)
    phi = {frozenset(edge): graph.ones(*names) for edge, names in tree.separator.items()}

    steps = []
    for i, j in tree.schedule:  # collect evidence to the root, and then distribute it
        edge = frozenset((i, j))
        new = sum_onto(beta[i], *tree.separator[i, j])
        updated = product(beta[j], quotient(new, phi[edge]))
        steps.append(Absorption(beta[i], phi[edge], new, beta[j], updated))
        phi[edge] = new
        beta[j] = updated

    belief = {x: sum_onto(beta[tree.holding(x)], x) for x in graph.variables}
    z = product(graph.constant, *(sum_onto(beta[i]) for i in tree.roots))

    record = tree.hugin_trace(steps, belief, z) if trace else None
    return graph.marginals(belief, z, "Hugin", record)
