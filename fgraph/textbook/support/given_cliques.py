"""Check a clique tree that the user gives, and say what keeps it from being a junction tree."""

from collections.abc import Iterable
from itertools import combinations
from typing import TYPE_CHECKING, Any

from ...core.clique_traces import clique_number, cliques_holding
from ...core.text import label, listing
from ...core.variables import Name
from ...errors import OptionError, UnknownKeyError
from .graph import Graph

if TYPE_CHECKING:
    import networkx as nx

Clique = tuple[Name, ...]


def read_clique_tree(graph: Graph, cliques: Any, edges: Any) -> tuple[list[Clique], list[tuple[int, int]]]:
    """Return the cliques, and the edges from the leaves inwards. Without `edges`, it takes a maximum spanning tree."""
    import networkx as nx

    if isinstance(cliques, nx.Graph):
        cliques, edges = list(cliques), list(cliques.edges)
    if isinstance(cliques, str) or not isinstance(cliques, Iterable):
        raise OptionError(f"cliques must be a list with the variables of each clique, not {cliques!r:.60}")
    members = [graph.in_order({*map(graph.names.name, graph.names.numbers(its, OptionError))}) for its in cliques]
    _check_covers(graph, members)
    tree = nx.empty_graph(len(members))
    if edges is None:
        shared = ((i, j, len({*a} & {*b})) for (i, a), (j, b) in combinations(enumerate(members), 2))
        tree.add_weighted_edges_from(edge for edge in shared if edge[2])
        tree = nx.maximum_spanning_tree(tree)
    else:
        tree.add_edges_from(_read_edge(members, edge) for edge in edges)
    if cycle := next(iter(nx.cycle_basis(tree)), None):
        raise OptionError(f"the edges must make a tree, but they make a cycle through {_shown(members, cycle)}")
    _check_running_intersection(tree, members, were_given=edges is not None)
    outward = [edge for part in nx.connected_components(tree) for edge in nx.bfs_edges(tree, max(part))]
    return members, [(j, i) for i, j in reversed(outward)]


def _shown(cliques: list[Clique], numbers: Iterable[int]) -> str:
    return listing(numbers, show=lambda i: f"C{i + 1} ({listing(cliques[i], show=label)})")


def _read_edge(cliques: list[Clique], edge: Any) -> tuple[int, int]:
    if not (isinstance(edge, (tuple, list)) and len(edge) == 2):
        raise OptionError(f"an edge must be a pair of cliques, not {edge!r:.60}")
    try:
        return clique_number(cliques, edge[0]), clique_number(cliques, edge[1])
    except UnknownKeyError as error:
        raise OptionError(f"the edge {edge!r:.60}: {error}") from None


def _check_covers(graph: Graph, cliques: list[Clique]) -> None:
    sets = [set(clique) for clique in cliques]
    if missing := graph.variables.keys() - set().union(*sets):
        raise OptionError(f"no clique has {listing(graph.in_order(missing))}")
    for f in graph.factors:
        if f.scope and not any(clique.issuperset(f.scope) for clique in sets):
            raise OptionError(
                f"the tree is not family-preserving: no clique has all the variables of {f.name}, "
                f"which are {listing(f.scope)}"
            )


def _check_running_intersection(tree: "nx.Graph", cliques: list[Clique], were_given: bool) -> None:
    import networkx as nx

    for x, (first, *others) in cliques_holding(cliques).items():
        joined = nx.node_connected_component(tree.subgraph([first, *others]), first)
        if apart := [i for i in others if i not in joined]:
            gap = "no path joins them"
            if nx.has_path(tree, first, apart[0]):
                lacking = [i for i in nx.shortest_path(tree, first, apart[0]) if x not in cliques[i]]
                gap = f"not in {_shown(cliques, lacking)} between them"
            raise OptionError(
                f"the running intersection property fails: {x!r} is in {_shown(cliques, [first])} and "
                f"{_shown(cliques, apart[:1])}, but {gap}"
                + ("" if were_given else ". No tree of these cliques has it; triangulate the graph first")
            )
