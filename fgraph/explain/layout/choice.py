"""Which layout suits a graph, and how its components share the page."""

from collections.abc import Sequence

import numpy as np

from ...errors import OptionError
from ..parts import Node
from .graph import Layout, LayoutGraph, spread
from .grids import Places, fill_in, places_by_index, places_by_shape
from .layers import layered_layout
from .springs import circle_layout, spring_layout
from .trees import middle, tree_layout


def choose_layout(graph: LayoutGraph, nodes: Sequence[Node], style: str, directed: bool, roots: list[int]) -> Layout:
    """Place the nodes. The style "auto" prefers a grid, then layers, then a tree, and last springs."""
    if style == "circle":
        return circle_layout(graph)
    names = {i: node.key for i, node in enumerate(nodes) if node.kind == "variable"}
    if style in ("auto", "grid") and (places := places_by_index(names)):
        return _on_grid(graph, places)
    parts = []
    for members in graph.components():
        root = next((members.index(root) for root in roots if root in members), None)
        kinds = [nodes[i].kind for i in members]
        parts.append((members, _connected(graph.part(members), kinds, style, directed, root)))
    return _side_by_side(graph, parts)


def _connected(graph: LayoutGraph, kinds: list[str], style: str, directed: bool, root: int | None) -> Layout:
    if style == "spring" or len(graph) == 1:
        return spring_layout(graph)
    places = places_by_shape(graph, [kind == "factor" for kind in kinds])
    if places and (style == "grid" or (style == "auto" and _suits_grid(graph, places, directed))):
        return _on_grid(graph, _folded(places))
    if style == "grid":
        raise OptionError("the graph is neither a grid nor a chain; choose another layout, or give positions")
    if style == "layers" and not directed:
        raise OptionError("layout='layers' needs a Bayesian network or a directed graph; try layout='tree'")
    if style == "layers" or (style == "auto" and directed):
        return layered_layout(graph)
    if style == "auto" and len(graph.pairs) >= len(graph):
        return spring_layout(graph)
    candidates = [node for node, kind in enumerate(kinds) if kind != "separator"]
    return tree_layout(graph, middle(graph, candidates) if root is None else root)


def _suits_grid(graph: LayoutGraph, places: Places, directed: bool) -> bool:
    """Arrows must all run right or down, and a long row of wide boxes is better folded as a tree."""
    if directed:
        arcs = [(places[a], places[b]) for a, b in graph.pairs if a in places and b in places]
        return len(places) > 4 and all(x0 <= x1 and y0 >= y1 for (x0, y0), (x1, y1) in arcs)
    cell = graph.sizes[:, 0].mean() + graph.reach[0]
    return len(places) < 4 or any(y for _, y in places.values()) or cell < 90 or cell * len(graph) < 900


def _folded(places: Places) -> Places:
    """Wind a long chain to and fro, so that it is not a thin strip."""
    width = max(16, round(1.5 * len(places) ** 0.5))
    if len(places) <= width or any(y for _, y in places.values()):
        return places
    cells = {node: divmod(x, width) for node, (x, _) in places.items()}
    return {node: (width - 1 - x if row % 2 else x, -row) for node, (row, x) in cells.items()}


def _on_grid(graph: LayoutGraph, places: Places) -> Layout:
    cell = graph.sizes[list(places)].max(axis=0) + graph.reach
    return Layout(spread(graph, fill_in(graph, places) * cell))


def _side_by_side(graph: LayoutGraph, parts: list[tuple[list[int], Layout]]) -> Layout:
    """Set the components out like words on a page that is a little wider than it is tall."""
    bounds = []
    for members, (centres, ways) in parts:
        corners = np.vstack([centres - graph.sizes[members] / 2, centres + graph.sizes[members] / 2, *ways.values()])
        bounds.append((corners.min(axis=0), corners.max(axis=0) + 1.5 * graph.gap))
    page = max(400, 1.5 * np.sqrt(sum(np.prod(high - low) for low, high in bounds)))
    whole, x, top, bottom = Layout(np.zeros((len(graph), 2)), {}), 0.0, 0.0, 0.0
    for (members, (centres, ways)), (low, high) in zip(parts, bounds):
        if x and x + high[0] - low[0] > max(page, *(b[0] - a[0] for a, b in bounds)):
            x, top = 0.0, bottom
        shift = np.array([x - low[0], top - high[1]])
        whole.centres[members] = centres + shift
        whole.ways.update({(members[a], members[b]): way + shift for (a, b), way in ways.items()})
        x, bottom = x + high[0] - low[0], min(bottom, low[1] + shift[1])
    return whole
