"""To and from networkx graphs that carry a model's states and factors as attributes."""

from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core.factor import Factor
from ...core.factor_graph import FactorGraph
from ...core.model import Model, refuse_foreign
from ...core.potentials import MAX_TABLE_ENTRIES
from ...core.text import listing
from ...core.variables import Name
from ...errors import ModelError, TooLargeError
from ...models.bayesian import BayesianNetwork
from ...models.chains.markov import MarkovChain
from ...models.markov import MarkovNetwork
from .common import check_model, check_parents, keep_edges

if TYPE_CHECKING:
    import networkx as nx

_STATE_DIAGRAM = "Markov chain"


def to_networkx(model: Any) -> "nx.Graph":
    """Return a model's graph, with its numbers. Each variable's node has its `states`, and its `pos` if it has one.

    - A Bayesian network is a `DiGraph`, with each node's CPD as its `factor`.
    - A Markov network is a `Graph`, with the list `graph.graph["factors"]`.
    - A factor graph is bipartite. Factor i is the node ("factor", i), with `bipartite=1`, its `factor` and its `name`.
    - A Markov chain is its state diagram: a `DiGraph` with each state's `start` probability, and an edge for each
      possible step, whose `weight` is its probability.

    >>> graph = fg.to_networkx(fg.examples.sprinkler())
    >>> list(graph.predecessors("W")), graph.nodes["W"]["factor"].scope
    (['S', 'R'], ('S', 'R', 'W'))
    """
    import networkx as nx

    if isinstance(model, MarkovChain):
        return _state_diagram(model)
    check_model(model, "to_networkx")
    if None in model.variables:
        raise ModelError("networkx cannot hold a variable named None")
    graph = model.to_networkx() if isinstance(model, (BayesianNetwork, MarkovNetwork)) else nx.Graph()
    graph.add_nodes_from((name, {"states": model.states(name)}) for name in model.variables)
    nx.set_node_attributes(graph, model.positions, "pos")
    if isinstance(model, BayesianNetwork):
        nx.set_node_attributes(graph, {name: model.cpd(name) for name in model.variables}, "factor")
    elif isinstance(model, MarkovNetwork):
        graph.graph["factors"] = list(model.factors)
    else:
        nx.set_node_attributes(graph, 0, "bipartite")
        _add_factor_nodes(graph, model)
    return graph


def _state_diagram(chain: MarkovChain) -> "nx.DiGraph":
    import networkx as nx
    from scipy.sparse import find

    if None in (states := list(chain.states)):
        raise ModelError("networkx cannot hold a state named None")
    graph = nx.DiGraph(kind=_STATE_DIAGRAM)
    graph.add_nodes_from((state, {"start": p}) for state, p in zip(states, chain.start.tolist()))
    steps = zip(*(column.tolist() for column in find(chain.transition)))
    graph.add_weighted_edges_from((states[i], states[j], p) for i, j, p in steps)
    return graph


def _add_factor_nodes(graph: "nx.Graph", model: Model) -> None:
    packed = model.pack()
    for i, factor in enumerate(model.factors):
        if (node := ("factor", i)) in graph:
            raise ModelError(f"the variable {node!r} has the name that a factor's node needs")
        name = None if packed.locate(i)[0].name is None else packed.factor_name(i)
        graph.add_node(node, bipartite=1, factor=factor, name=name)
        graph.add_edges_from((node, variable) for variable in factor.scope)


def from_networkx(graph: Any, states: Any = 2, *, edge_factor: Any = None) -> Any:
    """Return the model of a graph that `to_networkx` made, or of a plain one.

    A node without `states` of its own gets these. A `factor` is a `Factor`, or what `add_factor` takes.

    - A `DiGraph` gives a Bayesian network. A node's table has an axis for each predecessor, in the graph's order,
      and then its own. If no node has a `factor`, the CPDs are uniform, ready for `fit`.
    - A `Graph` gives a Markov network, with the `factor` of each node and edge, and `graph.graph["factors"]`. An edge
      without one gets `edge_factor`, or else ones. An edge's axes are in the order of `graph.edges`.
    - If nodes with `bipartite=1` have a `factor`, it gives a factor graph. Their axes follow their neighbours.
    - If `graph.graph["kind"]` is "Markov chain", it gives that, with a sparse matrix of the edges' `weight`s.

    >>> import networkx as nx
    >>> colourings = fg.from_networkx(nx.petersen_graph(), states=3, edge_factor=1 - np.eye(3))
    >>> fg.partition_function(colourings)
    120.0
    """
    import networkx as nx

    refuse_foreign(graph)
    if not isinstance(graph, nx.Graph) or graph.is_multigraph():
        raise ModelError(f"from_networkx takes a Graph or a DiGraph, not {type(graph).__name__}")
    if graph.graph.get("kind") == _STATE_DIAGRAM:
        return _markov_chain(graph)
    nodes = graph.nodes(data=True)
    factors = {n: its for n, its in nodes if its.get("bipartite") == 1 and "factor" in its and "states" not in its}
    if not (graph.is_directed() or factors):
        return _markov_network(graph, states, edge_factor)
    if edge_factor is not None or "factors" in graph.graph or nx.get_edge_attributes(graph, "factor"):
        raise ModelError("in a directed or a bipartite graph, only nodes can have factors")
    return _bayesian_network(graph, states) if graph.is_directed() else _factor_graph(graph, states, factors)


def _markov_chain(graph: Any) -> MarkovChain:
    import networkx as nx

    if not graph:
        raise ModelError("a Markov chain needs at least one state")
    given = nx.get_node_attributes(graph, "start")
    start = [given.get(state, 0.0) for state in graph] if given else None
    return MarkovChain(nx.to_scipy_sparse_array(graph, dtype=float), start, states=list(graph))


def _declare(model: Any, graph: Any, names: Any, states: Any) -> Any:
    for name in names:
        its = graph.nodes[name]
        factor = its.get("factor")
        known = factor._states.get(name, states) if isinstance(factor, Factor) else states
        model.add_variable(name, its.get("states", known))
        if "pos" in its and np.shape(its["pos"]) == (2,) and np.asarray(its["pos"]).dtype.kind in "iuf":
            model.positions[name] = tuple(map(float, its["pos"]))
    return model


def _bayesian_network(graph: Any, states: Any) -> BayesianNetwork:
    network, tables = _declare(BayesianNetwork(), graph, graph, states), dict(graph.nodes(data="factor"))
    missing = [name for name, table in tables.items() if table is None]
    if 0 < len(missing) < len(tables):
        raise ModelError(f"some nodes have a factor, but not {listing(missing)}")
    for name, table in tables.items():
        parents = list(graph.predecessors(name))
        if table is None:
            table = _uniform(network, [*parents, name])
        elif isinstance(table, Factor):
            parents = [other for other in table.scope if other != name]
            check_parents(name, parents, graph.predecessors(name))
        network.add_cpd(name, parents, table)
    return network


def _uniform(network: BayesianNetwork, scope: list[Name]) -> np.ndarray:
    shape = [len(network.states(name)) for name in scope]
    if np.prod(shape, dtype=float) > MAX_TABLE_ENTRIES:
        raise TooLargeError(f"{scope[-1]!r} has {len(scope) - 1} parents, which are too many for a table")
    return np.full(shape, 1 / shape[-1])


def _markov_network(graph: Any, states: Any, edge_factor: Any) -> MarkovNetwork:
    network = _declare(MarkovNetwork(), graph, graph, states)
    for factor in graph.graph.get("factors", ()):
        if not isinstance(factor, Factor):
            raise ModelError(f"the graph's factors must be Factors, not {type(factor).__name__}")
        present = all(name in graph for name in factor.scope)
        if not (present and all(graph.has_edge(*pair) for pair in combinations(factor.scope, 2))):
            raise ModelError(f"the factor over ({listing(factor.scope)}) is not on a clique of the graph")
        network.add_factor(factor)
    on_nodes, on_edges = graph.nodes(data="factor"), graph.edges(data="factor", default=edge_factor)
    for *scope, factor in [*on_nodes, *on_edges]:
        if factor is not None:
            network.add_factor(scope, factor)
    keep_edges(network, graph.edges)
    return network


def _factor_graph(graph: Any, states: Any, factors: dict[Any, Any]) -> FactorGraph:
    variables = [node for node in graph if node not in factors]
    if odd := [edge for edge in graph.edges if (edge[0] in factors) == (edge[1] in factors)]:
        raise ModelError(f"the edge {odd[0]!r} does not join a variable and a factor")
    if odd := [n for n in variables if graph.nodes[n].get("bipartite") == 1 or "factor" in graph.nodes[n]]:
        raise ModelError(f"the node {odd[0]!r} needs both bipartite=1 and a factor, or neither")
    model = _declare(FactorGraph(), graph, variables, states)
    for node, its in factors.items():
        factor, scope = its["factor"], list(graph[node])
        if isinstance(factor, Factor) and set(factor.scope) == set(scope):
            scope = list(factor.scope)
        model.add_factor(scope, factor, name=its.get("name"))
    return model
