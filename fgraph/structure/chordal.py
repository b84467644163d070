"""Cliques, chordality and triangulation. A directed graph is moralised first."""

import heapq
from dataclasses import dataclass
from itertools import combinations, groupby, islice
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.errors import TooLargeError
from ..core.text import Grid, Tabular, label, listing, more
from ..core.variables import Name
from .clique_tree import clique_tree, fill_edges
from .graphs import Structure, read_structure
from .ordering import Hypergraph, find_order, read_order
from .statements import names_text

if TYPE_CHECKING:
    import networkx as nx

MAX_EXTRA_CLIQUES = 100_000


def maximal_cliques(model: Any) -> list[tuple[Name, ...]]:
    """Return the sets of variables that are all joined to each other, and lie in no larger such set.

    A graph can have exponentially many. It is refused if they outnumber its nodes and edges by over 100,000.

    >>> fg.maximal_cliques(fg.examples.student())
    [('D', 'I', 'G'), ('I', 'S'), ('G', 'L')]
    """
    import networkx as nx

    structure = read_structure(model).moralized()
    limit = len(structure.graph) + structure.graph.number_of_edges() + MAX_EXTRA_CLIQUES
    cliques = list(islice(nx.find_cliques(structure.graph), limit + 1))
    if len(cliques) > limit:
        raise TooLargeError(f"the graph has more than {limit:,} maximal cliques")
    return [structure.names(clique) for clique in sorted(map(sorted, cliques))]


@dataclass(frozen=True, eq=False, repr=False)
class Chordality(Tabular):
    """The answer of `is_chordal`. It is true or false in an `if`, and prints its reason.

    A chordal graph has an `order` of elimination that adds no edge. Any other has a `cycle` with no chord.

    >>> answer = fg.is_chordal(fg.examples.misconception())
    >>> bool(answer), answer.cycle, answer.order
    (False, ('A', 'B', 'C', 'D'), None)
    """

    order: tuple[Name, ...] | None
    cycle: tuple[Name, ...] | None

    def __bool__(self) -> bool:
        return self.cycle is None

    def _grid(self, limit: int | None) -> Grid:
        names = self.cycle or self.order or ()
        text = listing(names, len(names) if limit is None else limit, label)
        if self:
            return Grid([], [], f"Chordal: eliminating in the order {text} adds no edge")
        return Grid([], [], f"Not chordal: the cycle {text} has no chord")


def is_chordal(model: Any) -> Chordality:
    """Decide whether every cycle of four or more variables has a chord: an edge that cuts across it.

    >>> fg.is_chordal(fg.examples.asia())
    Not chordal: the cycle S, L, E, B has no chord
    >>> fg.is_chordal(fg.examples.sprinkler())
    Chordal: eliminating in the order W, R, S, C adds no edge
    """
    structure = read_structure(model).moralized()
    graph, visited = structure.graph, _maximum_cardinality_search(structure.graph)
    for v, rank in visited.items():
        earlier = sorted((u for u in graph[v] if visited[u] < rank), key=visited.__getitem__)
        # These must be a clique. So are the last one's earlier neighbours, so checking against it is enough.
        if not all(graph.has_edge(u, earlier[-1]) for u in earlier[:-1]):
            return Chordality(None, structure.names(_chordless_cycle(graph, v, earlier)))
    return Chordality(structure.names(reversed(visited)), None)


def _maximum_cardinality_search(graph: "nx.Graph") -> dict[int, int]:
    """Rank the nodes, taking next the one with the most ranked neighbours (Tarjan and Yannakakis, 1984)."""
    rank: dict[int, int] = {}
    count = dict.fromkeys(graph, 0)
    queue = [(0, v) for v in sorted(graph)]
    while queue:
        _, v = heapq.heappop(queue)
        if v not in rank:
            rank[v] = len(rank)
            for u in graph[v]:
                count[u] += 1
                heapq.heappush(queue, (-count[u], u))
    return rank


def _chordless_cycle(graph: "nx.Graph", v: int, neighbours: list[int]) -> list[int]:
    """Join two neighbours of v by a shortest path that avoids its other neighbours, and so has no chord."""
    import networkx as nx

    for a, b in combinations(neighbours, 2):
        rest = nx.restricted_view(graph, {v, *graph[v]} - {a, b}, [])
        if not graph.has_edge(a, b) and nx.has_path(rest, a, b):
            cycle = [v, *nx.shortest_path(rest, a, b)]
            first = cycle.index(min(cycle))
            cycle = cycle[first:] + cycle[:first]
            return min(cycle, cycle[:1] + cycle[:0:-1])
    raise AssertionError("the first node to fail maximum cardinality search lies on a chordless cycle")


class Triangulation(Tabular):
    """The answer of `triangulate`: the chordal `graph`, and the `order`, `fill_edges` and maximal `cliques`.

    >>> result = fg.triangulate(fg.examples.misconception(), order=["A"])
    >>> result.fill_edges, result.cliques, result.width
    ([('B', 'D')], [('A', 'B', 'D'), ('B', 'C', 'D')], 2)
    """

    def __init__(self, structure: Structure, order: list[int]) -> None:
        edges = list(structure.graph.edges)
        self._added = [structure.names(fill) for fill in fill_edges(edges, order)]
        self.order = structure.names(order)
        self.fill_edges = [(a, b) for _, a, b in self._added]
        self.cliques = [structure.names(sorted(clique)) for clique in clique_tree(edges, order).cliques]
        self.width = max(map(len, self.cliques), default=1) - 1
        self.graph = structure.to_networkx()
        self.graph.add_edges_from(self.fill_edges, fill=True)

    def _grid(self, limit: int | None) -> Grid:
        rows = [
            [label(variable), listing(added, show=lambda fill: f"{label(fill[1])} - {label(fill[2])}")]
            for variable, added in groupby(self._added, key=lambda fill: fill[0])
        ]
        title = f"Triangulation of width {self.width}, by the order {names_text(self.order)}"
        if not rows:
            return Grid([], [], title, "No fill edges are needed")
        return Grid(["eliminating", "adds"], rows[:limit], title, more(len(rows), limit, "variables"))


def triangulate(model: Any, order: Any = "min-fill") -> Triangulation:
    """Make a graph chordal: eliminate the variables in turn, each time joining the neighbours that remain.

    `order` is the name of a heuristic or a list of variables, as for `plan`. In the new graph, added edges
    have the attribute `fill=True`. An order whose cliques would hold over 2^100 entries is refused.

    >>> fg.triangulate(fg.examples.misconception(), order=["B", "A"])
    Triangulation of width 2, by the order B, A, C, D
    eliminating  adds
    -----------  -----
    B            A - C
    """
    structure = read_structure(model).moralized()
    return Triangulation(structure, _elimination_order(structure, "min-fill" if order is None else order))


def _elimination_order(structure: Structure, order: Any) -> list[int]:
    stage, heuristic = read_order(structure.variables, order, len(structure.graph))
    ends = np.array(structure.graph.edges, np.int64).ravel()
    cards = np.maximum(structure.variables.cardinalities(), 2)  # here even a one-state variable is a node
    graph = Hypergraph(cards, np.arange(0, len(ends) + 1, 2, dtype=np.int64), ends)
    found = find_order(graph, stage, heuristic).variables
    if found is None:
        raise TooLargeError("the cliques of this triangulation would hold more than 2^100 entries")
    return found.tolist()
