"""The steps that build a junction tree: moralise, triangulate, find the cliques, and join them."""

import math
from collections.abc import Iterable
from functools import partial
from itertools import islice, starmap
from typing import Any

from ...core.clique_traces import JunctionTreeTrace
from ...core.variables import Name
from ..layout import arrange
from ..parts import Edge, Node, Note, Scene
from ..scene import CliqueKey, SeparatorKey, clique_lines, junction_tree_scene
from .diagrams import MAX_EDGES, elimination_light, marked, readable, variable_diagram, whole
from .notation import Math, Sub, Text, joined, plain, variable, variables
from .steps import SHOW_ALL, Diagram, Link, Step, StepTable, View, counted

MAX_ORDER = 120  # variables listed in the elimination order


def clique_symbol(i: int) -> Sub:
    return Sub("C", str(i + 1))


def clique_entries(trace: JunctionTreeTrace, i: int) -> int:
    """Return the size of a table over a clique."""
    packed = trace._packed
    return math.prod(int(packed.cards[packed.variables.number(name)]) for name in trace.cliques[i])


def tree_diagram(trace: JunctionTreeTrace, roots: list[int]) -> Diagram | None:
    """The cliques, with a separator on each edge."""
    if not readable(2 * len(trace.cliques)):
        return None
    keys: Any = {i: CliqueKey(i) for i in range(len(trace.cliques))}
    between: Any = {link: SeparatorKey(*link) for link in trace.separators}
    spelled = [[plain(variable(name)) for name in clique] for clique in trace.cliques]
    shared = {link: [plain(variable(name)) for name in names] for link, names in trace.separators.items()}
    draw = partial(junction_tree_scene, spelled, shared, numbered=True, roots=[keys[i] for i in roots])
    return Diagram(draw, keys=keys, between=between)


def _clique_graph(trace: JunctionTreeTrace, weights: dict[tuple[int, int], int]) -> Scene:
    """Only a few cliques leave room for their variables."""
    nodes = []
    for i, clique in enumerate(trace.cliques):
        name, spelled = plain(clique_symbol(i)), [plain(variable(name)) for name in clique]
        lines = clique_lines(spelled, f"{name}: ") if len(trace.cliques) <= 8 else [name]
        nodes.append(Node.fitted(i, "clique", lines))
    return arrange(nodes, [Edge(i, j, notes=(Note(str(weight)),)) for (i, j), weight in weights.items()])


class Stages:
    """Each method makes the steps of one stage."""

    def __init__(self, trace: JunctionTreeTrace, view: View) -> None:
        self.trace, self.view = trace, view
        self.fill: dict[Link, Name] = {(a, b): cause for cause, a, b in trace.fill_edges}
        self.graph = variable_diagram(trace, trace.moral_edges, list(self.fill))

    def sections(self) -> dict[str, list[Step]]:
        """Return the stages that built the tree. One that was given has none."""
        if self.trace.cliques and not self.trace.order:
            table = self.overlap_table(sorted(self.trace.separators), len(self.trace.separators), "separator")
            text = "It covers every factor, and the cliques that hold any one variable are connected."
            light = whole(tree_diagram(self.trace, []))
            return {
                "Clique tree": [Step("The tree that was given", text, (), [*self.cliques()[0].tables, table], light)]
            }
        return {
            "Moral graph": self.moral_graph(),
            "Triangulation": self.triangulation(),
            "Clique tree": self.cliques() + self.spanning_tree(),
        }

    def edges(self, links: Any) -> Math:
        return joined((Math(variable(a), "–", variable(b)) for a, b in links), limit=self.view.list_limit)

    def moral_graph(self) -> list[Step]:
        edges, packed = self.trace.moral_edges, self.trace._packed
        text: list[Any] = ["Two variables are joined if some factor has both. "]
        married: list[Link] = []
        if packed.conditional.all():
            families = [node.scope for node in self.trace.factors if not node.is_evidence]
            arcs = {frozenset((parent, family[-1])) for family in families for parent in family[:-1]}
            married = [link for link in edges if frozenset(link) not in arcs]
        if married:
            text.append("In a Bayesian network, that drops the arrows and marries the parents of each child, ")
            text += ["which adds ", self.edges(married), "."]
        light = whole(self.graph, edges=marked("hidden", self.fill) | marked("lit", married))
        around: dict[Name, list[Name]] = {name: [] for name in packed.variables}
        for a, b in edges:
            around[a].append(b)
            around[b].append(a)
        rows: Any = ([variable(a), variables(b, limit=self.view.list_limit)] for a, b in around.items())
        table = self.view.table(["variable", "neighbours"], rows, len(around))
        return [Step(f"The moral graph has {counted(len(edges), 'edge')}", text, (), [table], light)]

    def triangulation(self) -> list[Step]:
        order = self.trace.order
        added: dict[Name, list[Link]] = {}
        for link, cause in self.fill.items():
            added.setdefault(cause, []).append(link)
        causes = list(added)

        def eliminate(i: int) -> Step:
            gone, links = order[: order.index(causes[i]) + 1], added[causes[i]]
            title: Text = ["Eliminating ", variable(causes[i]), f" adds {counted(len(links), 'fill edge')}"]
            return Step(title, "", [self.edges(links)], light=elimination_light(self.graph, gone, self.fill))

        text = "Take the variables in this order. Join the remaining neighbours of each, and then remove it. "
        text += f"That needs {counted(len(self.fill), 'fill edge')}."
        light = whole(self.graph, False, edges=marked("hidden", self.fill))
        limit = None if self.view.full else MAX_ORDER
        if limit and len(order) > limit:
            text += f" Only the first {limit} variables are listed. {SHOW_ALL}"
        first = Step("The elimination order", text, [variables(order, limit=limit)], light=light)
        return [first, *self.view.steps(len(causes), eliminate, "variables that add edges")]

    def cliques(self) -> list[Step]:
        cliques = self.trace.cliques
        sizes = [clique_entries(self.trace, i) for i in range(len(cliques))]
        rows: Any = ([Math(clique_symbol(i)), variables(c), f"{sizes[i]:,}"] for i, c in enumerate(cliques))
        width = max(map(len, cliques), default=1) - 1
        text = f"The graph is now chordal, with width {width}. The tables have {sum(sizes):,} entries in all."
        table = self.view.table(["clique", "variables", "entries"], rows, len(cliques))
        light = whole(self.graph, bool(self.fill), edges=marked("lit", self.fill))
        return [Step(counted(len(cliques), "maximal clique"), text, (), [table], light)]

    def spanning_tree(self) -> list[Step]:
        trace, tree = self.trace, sorted((min(link), max(link)) for link in self.trace.separators)
        if not tree:
            return []
        weights = dict(islice(trace._overlaps(), MAX_EDGES + 1))
        drawn = readable(2 * len(trace.cliques), 3 * len(weights))  # the weights need room too
        graph = Diagram(partial(_clique_graph, trace, weights)) if drawn else None

        count = len(weights) if len(weights) <= MAX_EDGES else None
        table = self.overlap_table((link for link, _ in trace._overlaps()), count, "shared")
        text = "Cliques that overlap are joined. An edge's weight is the number of variables that they share."
        first = Step("The weighted clique graph", text, (), [table], whole(graph))

        table = self.overlap_table(tree, len(tree), "separator")
        text = (
            f"Its weight is {sum(map(len, trace.separators.values())):,}. Other trees may tie with it, but none "
            "is heavier. That makes it a junction tree: the cliques that hold any one variable are connected."
        )
        light = whole(graph, edges=marked("faded", weights) | marked("lit", tree))
        return [first, Step("A maximum spanning tree", text, (), [table], light)]

    def overlap_table(self, links: Iterable[tuple[int, int]], count: int | None, heading: str) -> StepTable:
        def row(i: int, j: int) -> list[Text]:
            shared = [name for name in self.trace.cliques[i] if name in self.trace.cliques[j]]
            return [Math(clique_symbol(i), "–", clique_symbol(j)), variables(shared), str(len(shared))]

        return self.view.table(["edge", heading, "weight"], starmap(row, links), count)
