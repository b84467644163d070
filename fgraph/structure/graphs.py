"""A model's structure as a networkx graph."""

from itertools import combinations
from typing import TYPE_CHECKING, Any

from ..core.model import pack

if TYPE_CHECKING:
    import networkx as nx


def interaction_graph(model: Any) -> "nx.Graph":
    """Return the graph that joins variables which share a factor: for a Bayesian network, the moral graph.

    >>> sorted(fg.interaction_graph(fg.examples.misconception())["A"])
    ['B', 'D']
    """
    import networkx as nx

    packed = pack(model)
    names = packed.variables.names()
    graph = nx.Graph()
    graph.add_nodes_from(names)
    for scope in packed.scope_lists():
        graph.add_edges_from(combinations([names[variable] for variable in scope], 2))
    return graph
