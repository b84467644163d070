"""A junction tree, built from an elimination order or given by the user, and the trace of its messages."""

from collections.abc import Iterable, Mapping
from typing import Any

from ...core.algebra import product, quotient
from ...core.clique_traces import (
    Absorption,
    HuginTrace,
    JunctionTreeTrace,
    clique_number,
    cliques_holding,
    turned_towards,
)
from ...core.factor import Factor
from ...core.text import listing
from ...core.traces import FactorNode, Message
from ...core.variables import Name, State
from ...errors import OptionError
from ...structure.clique_tree import clique_tree, fill_edges
from ...structure.graphs import Structure
from .given_cliques import read_clique_tree
from .graph import Graph
from .orders import check_tables_fit, elimination_order, numbered_scopes
from .trees import check_degrees

Messages = dict[tuple[int, int], Factor]


class Cliques:
    """Cliques are numbered from 0. `schedule` has each edge towards the roots and then each edge back.

    `outwards` has the cliques with each after its neighbour towards the root.
    """

    def __init__(
        self, graph: Graph, order: Any = None, cliques: Any = None, edges: Any = None, root: Any = None, **unknown: Any
    ) -> None:
        if unknown:
            raise OptionError(f"there is no option {listing(unknown)}; a tree takes order, cliques, edges and root")
        self.graph, self.order = graph, []
        if cliques is None and edges is None:
            self.order = elimination_order(graph, order)
            inward = self._eliminate()
        elif order is None:
            self.cliques, inward = read_clique_tree(graph, cliques, edges)
            check_tables_fit(graph, (map(graph.names.number, clique) for clique in self.cliques))
            self._holders = cliques_holding(self.cliques)
        else:
            raise OptionError("give an order or the cliques, not both")
        self._link(inward if root is None else turned_towards(inward, clique_number(self.cliques, root)))

    def _eliminate(self) -> list[tuple[int, int]]:
        """Make the cliques. Return the edges, each as soon as the variables of its first clique alone are gone."""
        graph, self._rank = self.graph, {x: i for i, x in enumerate(self.order)}
        tree = clique_tree(numbered_scopes(graph), [graph.variables[x] for x in self.order])
        self.cliques = [tuple(map(graph.names.name, sorted(clique))) for clique in tree.cliques]
        self._home = {graph.names.name(v): i for v, i in tree.home.items()}
        edges = [(i, j) for i, j in enumerate(tree.parent) if j is not None]
        return sorted(edges, key=lambda edge: self._rank[graph.names.name(tree.last[edge[0]])])

    def _link(self, inward: list[tuple[int, int]]) -> None:
        self.schedule = inward + [(j, i) for i, j in reversed(inward)]
        self.separator = {(i, j): tuple(x for x in self.cliques[i] if x in self.cliques[j]) for i, j in self.schedule}
        self.neighbours: list[list[int]] = [[] for _ in self.cliques]
        for i, j in self.schedule:
            self.neighbours[j].append(i)
        check_degrees(self.neighbours)
        self.roots = sorted(set(range(len(self.cliques))) - {i for i, _ in inward})
        self.outwards = self.roots + [i for i, _ in reversed(inward)]

    def holding(self, *names: Name) -> int:
        """Return a clique that has all these variables: that in which the first is eliminated, or else the first."""
        if self.order:
            return self._home[min(names, key=self._rank.__getitem__)]
        return next(i for i in self._holders[names[0]] if set(names) <= set(self.cliques[i]))

    def potentials(self, factors: Iterable[Factor]) -> list[Factor]:
        """Give each factor to a clique, and return the product in each. A constant goes to none."""
        psi = [self.graph.ones(*clique) for clique in self.cliques]
        for factor in factors:
            if factor.scope:
                i = self.holding(*factor.scope)
                psi[i] = product(psi[i], factor)
        return psi

    def trace(
        self, message: Messages, beliefs: dict[Name, Factor], total: Factor, best: Mapping[Name, State] | None = None
    ) -> JunctionTreeTrace:
        graph, name, scopes = self.graph, self.graph.names.name, numbered_scopes(self.graph)
        inward = self.schedule[: len(self.schedule) // 2]
        assignment: list[list[FactorNode]] = [[] for _ in self.cliques]
        for f in graph.factors:
            if f.scope:
                assignment[self.holding(*f.scope)].append(f)
        fill = fill_edges(scopes, [graph.variables[x] for x in self.order]) if self.order else []
        return JunctionTreeTrace(
            graph.packed,
            graph.given,
            maximize=best is not None,
            factors=graph.factors,
            messages=[Message(*edge, message[edge], i < len(inward)) for i, edge in enumerate(self.schedule)],
            total=total,
            beliefs=beliefs,
            moral_edges=[(name(a), name(b)) for a, b in Structure(graph.names, scopes, directed=False).edges],
            order=tuple(self.order),
            fill_edges=[(name(v), name(a), name(b)) for v, a, b in fill],
            cliques=self.cliques,
            separators={edge: self.separator[edge] for edge in inward},
            assignment=assignment,
            best={x: best[x] for x in graph.variables} if best else {},
        )

    def hugin_trace(self, steps: list[Absorption], beliefs: dict[Name, Factor], total: Factor) -> HuginTrace:
        ratios = [quotient(step.new_separator, step.old_separator) for step in steps]
        return HuginTrace(**vars(self.trace(dict(zip(self.schedule, ratios)), beliefs, total)), absorptions=steps)
