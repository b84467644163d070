"""The max-product algorithm: sum-product with a maximum for each sum, and then backtracking (Bishop, 2006, 8.4.5).

The product of the messages into x is its max-marginal: for each state, the weight of the best assignment that has it.
Where assignments tie, the best states of the max-marginals need not go together. Backtracking makes them agree.
"""

from typing import Any

from fgraph.core.algebra import product
from fgraph.core.evidence import Findings
from fgraph.core.factor import Factor
from fgraph.core.results import Assignment
from fgraph.core.variables import Name
from fgraph.textbook.support.graph import Graph
from fgraph.textbook.support.trees import Tree


def max_product(
    model: Any, evidence: Findings = None, *, root: Name = None, schedule: Any = None, trace: bool = True
) -> Assignment:
    """Return a most probable assignment of a tree or forest. The options are those of `sum_product`.

    >>> dict(fg.textbook.max_product(fg.examples.burglary(), {"J": 1, "M": 1}))
    {'B': 0, 'E': 0, 'A': 1, 'J': 1, 'M': 1}
    """
    graph = Graph(model, evidence)
    tree = Tree(graph, root, schedule)

    message: dict[tuple[Any, Any], Factor] = {}
    for sender, receiver in tree.schedule:
        incoming = [message[other, sender] for other in graph.neighbours[sender] if other != receiver]
        if sender in graph.variables:
            message[sender, receiver] = product(graph.ones(sender), *incoming)
        else:
            others = [y for y in sender.scope if y != receiver]
            message[sender, receiver] = product(sender.table, *incoming).max_out(*others)

    belief = {}
    for x in graph.variables:
        belief[x] = product(graph.ones(x), *(message[f, x] for f in graph.neighbours[x]))
    best_weight = product(graph.constant, *(belief[x].max_out(x) for x in tree.roots))

    # Choose each root's best state. Then go outwards: each factor chooses for its children, given its parent.
    best = {}
    for x in tree.roots:
        best.update(belief[x].argmax())
    for parent, f, children in tree.outwards:
        scores = product(f.table, *(message[child, f] for child in children))
        best.update(scores.reduce({parent: best[parent]}).argmax())

    record = tree.trace(message, belief, best_weight, best) if trace else None
    return graph.assignment(best, best_weight, "max-product", record)
