"""A model's graph, and the neighbourhoods in it."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, Any

from ..core.evidence import Jeffrey, Likelihood
from ..core.inputs import is_missing
from ..core.model import pack, refuse_foreign
from ..core.text import label, listing
from ..core.variables import Name, Names, Variables
from ..errors import EvidenceError, ModelError

if TYPE_CHECKING:
    import networkx as nx


def interaction_graph(model: Any) -> "nx.Graph":
    """Return the graph that joins variables which share a factor: for a Bayesian network, the moral graph.

    >>> sorted(fg.interaction_graph(fg.examples.misconception())["A"])
    ['B', 'D']
    """
    return _structure_of(model).moral.to_networkx()


def moral_graph(model: Any) -> "nx.Graph":
    """Join the parents of each variable of a Bayesian network or directed graph, and drop the directions.

    >>> sorted(fg.moral_graph(fg.examples.sprinkler())["S"])
    ['C', 'R', 'W']
    """
    structure = read_structure(model)
    if not structure.directed:
        raise ModelError("only a directed graph can be moralised; use interaction_graph")
    return structure.moral.to_networkx()


def markov_blanket(model: Any, variables: Names) -> tuple[Name, ...]:
    """Return the smallest set that separates a variable, or a list of them, from all the others.

    In an undirected graph that is the neighbours. In a directed one it is the parents, the children and the
    children's other parents, which are the neighbours in the moral graph.

    >>> fg.markov_blanket(fg.examples.student(), "I")
    ('D', 'G', 'S')
    """
    structure = read_structure(model).moral
    inside = _number_set(structure.variables, variables)
    return structure.names(sorted(set().union(*(structure.neighbours[v] for v in inside)) - inside))


class Structure:
    """A graph whose nodes are the numbers of variables, so that sorting gives the order of declaration.

    In an undirected graph, each scope is a clique. In a directed one, it is some parents and then their child.
    """

    def __init__(self, variables: Variables, scopes: Sequence[Sequence[int]], directed: bool) -> None:
        self.variables, self.scopes, self.directed = variables, scopes, directed
        self.nodes = range(len(variables))

    def names(self, numbers: Iterable[int]) -> tuple[Name, ...]:
        return tuple(map(self.variables.names().__getitem__, numbers))

    @cached_property
    def moral(self) -> "Structure":
        """The graph without directions, in which a family is a clique."""
        return Structure(self.variables, self.scopes, directed=False) if self.directed else self

    @cached_property
    def edges(self) -> list[tuple[int, int]]:
        """Each edge once: as (parent, child), or with the lower number first."""
        if self.directed:
            return [(parent, family[-1]) for family in self.scopes for parent in family[:-1]]
        return [(v, u) for v in self.nodes for u in sorted(self.neighbours[v]) if v < u]

    @cached_property
    def neighbours(self) -> list[set[int]]:
        """The nodes that an edge joins to each, whichever way it points."""
        found: list[set[int]] = [set() for _ in self.nodes]
        for clique in self.edges if self.directed else self.scopes:
            for v in clique:
                found[v].update(clique)
        for v in self.nodes:
            found[v].discard(v)
        return found

    @cached_property
    def parents(self) -> list[Sequence[int]]:
        found: list[Sequence[int]] = [()] * len(self.nodes)
        for family in self.scopes if self.directed else ():
            found[family[-1]] = family[:-1]
        return found

    @cached_property
    def children(self) -> list[list[int]]:
        found: list[list[int]] = [[] for _ in self.nodes]
        for child, parents in enumerate(self.parents):
            for parent in parents:
                found[parent].append(child)
        return found

    def to_networkx(self, numbered: bool = False) -> "nx.Graph":
        """Return a new graph, whose nodes are the variables' names or their numbers."""
        import networkx as nx

        nodes = self.nodes if numbered else self.variables.names()
        graph = nx.DiGraph() if self.directed else nx.Graph()
        graph.add_nodes_from(nodes)
        graph.add_edges_from([(nodes[a], nodes[b]) for a, b in self.edges])
        return graph


def read_structure(model: Any) -> Structure:
    """Return a Bayesian network's arcs, any other model's interaction graph, or a networkx graph as it is."""
    if hasattr(model, "to_factor_graph"):
        return _structure_of(model)
    if not hasattr(model, "is_multigraph"):
        refuse_foreign(model)
        raise ModelError(f"expected a model or a networkx graph, not {type(model).__name__}")
    _check_loops(model)
    variables = Variables()
    number = {node: variables.add(node, range(2)).first for node in model}
    if not model.is_directed():
        return Structure(variables, [(number[a], number[b]) for a, b in model.edges()], directed=False)
    families = [[number[v] for v in (*parents, child)] for child, parents in model.pred.items()]
    return Structure(variables, families, directed=True)


def _structure_of(model: Any) -> Structure:
    """It is kept until the model changes, so a question costs only as much as the part that it looks at."""
    packed = pack(model)
    if Structure not in packed.cache:
        packed.cache[Structure] = Structure(packed.variables, packed.scope_lists(), hasattr(model, "parents"))
    return packed.cache[Structure]


def _check_loops(graph: "nx.Graph") -> None:
    import networkx as nx

    if looped := list(nx.nodes_with_selfloops(graph)):
        raise ModelError(f"the graph joins {looped[0]!r} to itself")
    if graph.is_directed() and not nx.is_directed_acyclic_graph(graph):
        cycle = [edge[0] for edge in nx.find_cycle(graph)]
        raise ModelError(f"the graph has the directed cycle {' -> '.join(map(label, [*cycle, cycle[0]]))}")


def observations(variables: Variables, evidence: Mapping[Any, Any]) -> dict[Any, Any]:
    """Return evidence without its missing values. Evidence that leaves several states open is refused."""

    def is_soft(value: Any) -> bool:
        return isinstance(value, (Likelihood, Jeffrey)) or (isinstance(value, set) and len(value) != 1)

    def is_seen(name: Any, value: Any) -> bool:
        if not is_missing(value):
            return True
        return value is None and name in variables and None in variables.states(variables.number(name))

    if soft := [name for name, value in evidence.items() if is_soft(value)]:
        raise EvidenceError(f"soft evidence on {listing(soft)} does not count as observing it")
    states = {name: next(iter(value)) if isinstance(value, set) else value for name, value in evidence.items()}
    return {name: state for name, state in states.items() if is_seen(name, state)}


def read_groups(variables: Variables, x: Any, y: Any, given: Any) -> list[set[int]]:
    """Return the numbers of the three groups of variables in a statement. They may not overlap."""
    if hasattr(given, "items"):
        given = list(observations(variables, given))
    groups = [_number_set(variables, group) for group in (x, y, [] if given is None else given)]
    if not (groups[0] and groups[1]):
        raise EvidenceError(f"{'y' if groups[0] else 'x'} needs at least one variable")
    if len(set.union(*groups)) < sum(map(len, groups)):
        for (one, first), (other, second) in combinations(zip(("x", "y", "given"), groups), 2):
            if shared := first & second:
                raise EvidenceError(f"variable {variables.name(min(shared))!r} is in both {one} and {other}")
    return groups


def _number_set(variables: Variables, names: Any) -> set[int]:
    """Plain names are looked up directly, since this is much of a query's time. `numbers` reads everything else."""
    found: Any = set(map(variables.find, names if type(names) is list else [names]))
    return set(variables.numbers(names).tolist()) if None in found else found
