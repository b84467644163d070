"""The sum-product algorithm on a factor graph without loops (Kschischang, Frey and Loeliger, 2001).

    variable x to factor f:   m[x, f] = the product of m[g, x] over the other factors g of x
    factor f to variable x:   m[f, x] = f times m[y, f] for each other variable y of f, summed over those y

Once every edge has carried a message each way, the product of the messages into x is P(x, evidence).
"""

from typing import Any

from fgraph.core.algebra import product
from fgraph.core.evidence import Findings
from fgraph.core.factor import Factor
from fgraph.core.results import Marginals
from fgraph.core.variables import Name
from fgraph.textbook.support.graph import Graph
from fgraph.textbook.support.trees import Tree


def sum_product(
    model: Any, evidence: Findings = None, *, root: Name = None, schedule: Any = None, trace: bool = True
) -> Marginals:
    """Return every marginal of a tree or forest, and Z.

    Messages go from the leaves to the `root` and back, unless a `schedule` lists the (sender, receiver) pairs.

    >>> result = fg.textbook.sum_product(fg.examples.burglary(), {"J": 1, "M": 1})
    >>> round(result["B"][1], 4), result.trace.message("f_J", "A").values
    (0.2842, array([0.05, 0.9 ]))
    """
    graph = Graph(model, evidence)  # an observation is one more factor: 1 at the observed state, and 0 elsewhere
    tree = Tree(graph, root, schedule)  # a node sends once it has heard from all its other neighbours

    message: dict[tuple[Any, Any], Factor] = {}
    for sender, receiver in tree.schedule:
        incoming = [message[other, sender] for other in graph.neighbours[sender] if other != receiver]
        if sender in graph.variables:
            message[sender, receiver] = product(graph.ones(sender), *incoming)
        else:
            others = [y for y in sender.scope if y != receiver]
            message[sender, receiver] = product(sender.table, *incoming).sum_out(*others)

    belief = {}
    for x in graph.variables:
        belief[x] = product(graph.ones(x), *(message[f, x] for f in graph.neighbours[x]))

    # Any belief sums to Z. A forest has a root in each tree, and their sums multiply.
    z = product(graph.constant, *(belief[x].sum_out(x) for x in tree.roots))

    record = tree.trace(message, belief, z) if trace else None
    return graph.marginals(belief, z, "sum-product", record)  # each belief, normalised
