"""A model's structure as a networkx graph, and the neighbourhoods in it."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from typing import TYPE_CHECKING, Any, NamedTuple

from ..core.errors import EvidenceError, ModelError
from ..core.evidence import Jeffrey, Likelihood
from ..core.model import pack
from ..core.text import label, listing
from ..core.variables import Name, Variables

if TYPE_CHECKING:
    import networkx as nx


def interaction_graph(model: Any) -> "nx.Graph":
    """Return the graph that joins variables which share a factor: for a Bayesian network, the moral graph.

    >>> sorted(fg.interaction_graph(fg.examples.misconception())["A"])
    ['B', 'D']
    """
    packed = pack(model)
    return _join(packed.variables.names(), packed.scope_lists())


def moral_graph(model: Any) -> "nx.Graph":
    """Join the parents of each variable of a Bayesian network or directed graph, and drop the directions.

    >>> sorted(fg.moral_graph(fg.examples.sprinkler())["S"])
    ['C', 'R', 'W']
    """
    structure = read_structure(model)
    if not structure.directed:
        raise ModelError("only a directed graph can be moralised; use interaction_graph")
    return structure.moralized().to_networkx()


def markov_blanket(model: Any, variables: Any) -> tuple[Name, ...]:
    """Return the smallest set that separates a variable, or a list of them, from all the others.

    In an undirected graph that is the neighbours. In a directed one it is the parents, the children and the
    children's other parents, which are the neighbours in the moral graph.

    >>> fg.markov_blanket(fg.examples.student(), "I")
    ('D', 'G', 'S')
    """
    structure = read_structure(model).moralized()
    inside = set(structure.variables.numbers(variables).tolist())
    return structure.names(sorted({other for v in inside for other in structure.graph[v]} - inside))


class Structure(NamedTuple):
    """A graph whose nodes are the numbers of variables, so that sorting gives the order of declaration."""

    variables: Variables
    graph: "nx.Graph"

    @property
    def directed(self) -> bool:
        return self.graph.is_directed()

    def names(self, numbers: Iterable[int]) -> tuple[Name, ...]:
        return tuple(map(self.variables.name, numbers))

    def moralized(self) -> "Structure":
        import networkx as nx

        return self._replace(graph=nx.moral_graph(self.graph)) if self.directed else self

    def to_networkx(self) -> "nx.Graph":
        import networkx as nx

        return nx.relabel_nodes(self.graph, self.variables.name)


def read_variables(model: Any) -> Variables:
    """Return the variables of a model, or a binary variable for each node of a networkx graph."""
    import networkx as nx

    if not isinstance(model, nx.Graph):
        if not hasattr(model, "to_factor_graph"):
            raise ModelError(f"expected a model or a networkx graph, not {type(model).__name__}")
        return pack(model).variables
    variables = Variables()
    for node in model:
        variables.add(node, range(2))
    return variables


def read_structure(model: Any) -> Structure:
    """Return a Bayesian network's arcs, any other model's interaction graph, or a graph as it is."""
    import networkx as nx

    variables = read_variables(model)
    if not isinstance(model, nx.Graph) and not hasattr(model, "parents"):
        return Structure(variables, _join(range(len(variables)), pack(model).scope_lists()))
    given = model if isinstance(model, nx.Graph) else model.to_networkx()
    _check_loops(given)
    graph = nx.DiGraph() if given.is_directed() else nx.Graph()
    graph.add_nodes_from(range(len(variables)))
    graph.add_edges_from((variables.number(a), variables.number(b)) for a, b in given.edges())
    return Structure(variables, graph)


def _join(nodes: Sequence[Name], scopes: Iterable[Sequence[int]]) -> "nx.Graph":
    import networkx as nx

    graph = nx.Graph()
    graph.add_nodes_from(nodes)
    for scope in scopes:
        graph.add_edges_from(combinations([nodes[variable] for variable in scope], 2))
    return graph


def _check_loops(graph: "nx.Graph") -> None:
    import networkx as nx

    if looped := list(nx.nodes_with_selfloops(graph)):
        raise ModelError(f"the graph joins {looped[0]!r} to itself")
    if graph.is_directed() and not nx.is_directed_acyclic_graph(graph):
        cycle = [edge[0] for edge in nx.find_cycle(graph)]
        raise ModelError(f"the graph has the directed cycle {' -> '.join(map(label, [*cycle, cycle[0]]))}")


def read_groups(variables: Variables, x: Any, y: Any, given: Any) -> list[list[int]]:
    """Return the numbers of the three groups of variables in a statement. They may not overlap."""
    if isinstance(given, Mapping):
        if soft := [name for name, state in given.items() if isinstance(state, (Likelihood, Jeffrey))]:
            raise EvidenceError(f"soft evidence on {listing(soft)} does not count as observing it")
        given = list(given)
    groups = {"x": x, "y": y, "given": () if given is None else given}
    numbers = {role: sorted(set(variables.numbers(group).tolist())) for role, group in groups.items()}
    for role in ("x", "y"):
        if not numbers[role]:
            raise EvidenceError(f"{role} needs at least one variable")
    for one, other in combinations(numbers, 2):
        if shared := set(numbers[one]) & set(numbers[other]):
            raise EvidenceError(f"variable {variables.name(min(shared))!r} is in both {one} and {other}")
    return list(numbers.values())
