"""Cliques, chordality and triangulation. A directed graph is moralised first."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, islice
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.text import Grid, Tabular, label, listing, more
from ..core.variables import Name
from ..errors import TooLargeError
from .clique_tree import clique_tree, fill_edges
from .graphs import Structure, read_structure
from .ordering import Hypergraph, find_order, read_order
from .statements import Verdict, names_text

if TYPE_CHECKING:
    import networkx as nx

Neighbours = list[set[int]]

MAX_EXTRA_CLIQUES = 100_000


def maximal_cliques(model: Any) -> list[tuple[Name, ...]]:
    """Return the sets of variables that are all joined to each other, and lie in no larger such set.

    A graph can have exponentially many. It is refused if they outnumber its nodes and edges by over 100,000.

    >>> fg.maximal_cliques(fg.examples.student())
    [('D', 'I', 'G'), ('I', 'S'), ('G', 'L')]
    """
    structure = read_structure(model).moral
    limit = len(structure.nodes) + sum(map(len, structure.neighbours)) // 2 + MAX_EXTRA_CLIQUES
    cliques = list(islice(_bron_kerbosch(structure.neighbours), limit + 1))
    if len(cliques) > limit:
        raise TooLargeError(f"the graph has more than {limit:,} maximal cliques")
    return [structure.names(clique) for clique in sorted(map(sorted, cliques))]


def _bron_kerbosch(neighbours: Neighbours) -> Iterator[list[int]]:
    """Grow cliques one node at a time, with the best-connected candidate as the pivot.

    Beside each clique are the nodes that could extend it: those still to try, and those whose cliques have been
    found.
    """
    done: set[int] = set()
    for first in sorted(range(len(neighbours)), key=lambda v: len(neighbours[v])):
        stack = [([first], neighbours[first] - done, neighbours[first] & done)]
        done.add(first)
        while stack:
            clique, untried, tried = stack.pop()
            if any(untried <= neighbours[v] for v in tried):
                continue  # whatever it grew into, that node would extend it
            joined = [untried & neighbours[v] for v in untried]
            if sum(map(len, joined)) == len(untried) * (len(untried) - 1):  # they are a clique themselves
                yield [*clique, *untried]
                continue
            # A maximal clique has the pivot, or else a node that is not joined to it.
            joined_to_pivot = max(joined, key=len)
            for v in untried - joined_to_pivot:
                stack.append(([*clique, v], untried & neighbours[v], tried & neighbours[v]))
                untried.remove(v)
                tried.add(v)


@dataclass(frozen=True, eq=False, repr=False)
class Chordality(Verdict):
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
    structure = read_structure(model).moral
    neighbours, rank = structure.neighbours, dict[int, int]()
    for v in _maximum_cardinality_search(neighbours):
        earlier = {u for u in neighbours[v] if u in rank}
        # These must be a clique. So are the last one's earlier neighbours, so checking against it is enough.
        if len(earlier) > 1 and len(earlier - neighbours[max(earlier, key=rank.__getitem__)]) > 1:
            return Chordality(None, structure.names(_chordless_cycle(neighbours, v, earlier)))
        rank[v] = len(rank)
    return Chordality(structure.names(reversed(rank)), None)


def _maximum_cardinality_search(neighbours: Neighbours) -> Iterator[int]:
    """Yield the nodes, taking next the one with the most neighbours taken (Tarjan and Yannakakis, 1984)."""
    waiting = dict.fromkeys(range(len(neighbours)), 0)  # each one's count of such neighbours
    for first in range(len(neighbours)):
        queue = [(0, first)]
        while queue:
            _, v = heapq.heappop(queue)
            if waiting.pop(v, None) is not None:
                yield v
                for u in neighbours[v]:
                    if u in waiting:
                        waiting[u] += 1
                        heapq.heappush(queue, (-waiting[u], u))


def _chordless_cycle(neighbours: Neighbours, v: int, earlier: set[int]) -> list[int]:
    """Join two neighbours of v by a shortest path that avoids its other neighbours, and so has no chord."""
    for start in sorted(earlier):
        ends = earlier - neighbours[start] - {start}
        if path := _shortest_path(neighbours, start, ends, avoiding=(neighbours[v] | {v}) - ends):
            cycle = [v, *path]
            first = cycle.index(min(cycle))
            cycle = cycle[first:] + cycle[:first]
            return min(cycle, cycle[:1] + cycle[:0:-1])
    raise AssertionError("the first node to fail maximum cardinality search lies on a chordless cycle")


def _shortest_path(neighbours: Neighbours, start: int, ends: set[int], avoiding: set[int]) -> list[int]:
    """Return the path backwards from the nearest of `ends`, or [] if none can be reached."""
    came_from, queue = {start: start}, [start]
    for v in queue if ends else ():
        if v in ends:
            path = [v]
            while path[-1] != start:
                path.append(came_from[path[-1]])
            return path
        new = sorted(u for u in neighbours[v] - avoiding if u not in came_from)
        came_from.update(dict.fromkeys(new, v))
        queue += new
    return []


class Triangulation(Tabular):
    """The answer of `triangulate`: the chordal `graph`, and the `order`, `fill_edges` and maximal `cliques`.

    >>> result = fg.triangulate(fg.examples.misconception(), order=["A"])
    >>> result.fill_edges, result.cliques, result.width
    ([('B', 'D')], [('A', 'B', 'D'), ('B', 'C', 'D')], 2)
    """

    def __init__(self, structure: Structure, order: list[int]) -> None:
        self._structure, self._order = structure, order
        self._added = [structure.names(fill) for fill in fill_edges(structure.edges, order)]
        self.order = structure.names(order)
        self.fill_edges = [(a, b) for _, a, b in self._added]

    @cached_property
    def cliques(self) -> list[tuple[Name, ...]]:
        """The maximal cliques of the chordal graph."""
        tree = clique_tree(self._structure.scopes, self._order)
        return [self._structure.names(sorted(clique)) for clique in tree.cliques]

    @property
    def width(self) -> int:
        """The size of the largest clique, less one."""
        return max(map(len, self.cliques), default=1) - 1

    @cached_property
    def graph(self) -> "nx.Graph":
        """The chordal graph. Its added edges have the attribute `fill=True`."""
        graph = self._structure.to_networkx()
        graph.add_edges_from(self.fill_edges, fill=True)
        return graph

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

    `order` is the name of a heuristic or a list of variables, as for `plan`. An order whose cliques would hold
    over 2^100 entries is refused. `draw` shows the result with its fill edges dashed.

    >>> fg.triangulate(fg.examples.misconception(), order=["B", "A"])
    Triangulation of width 2, by the order B, A, C, D
    eliminating  adds
    -----------  -----
    B            A - C
    """
    structure = read_structure(model).moral
    return Triangulation(structure, _elimination_order(structure, "min-fill" if order is None else order))


def _elimination_order(structure: Structure, order: Any) -> list[int]:
    stage, heuristic = read_order(structure.variables, order, len(structure.nodes))
    ends = np.array(structure.edges, np.int64).ravel()
    cards = np.maximum(structure.variables.cardinalities(), 2)  # here even a one-state variable is a node
    graph = Hypergraph(cards, np.arange(0, len(ends) + 1, 2, dtype=np.int64), ends)
    found = find_order(graph, stage, heuristic).variables
    if found is None:
        raise TooLargeError("the cliques of this triangulation would hold more than 2^100 entries")
    return found.tolist()
