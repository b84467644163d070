"""Where things go. `arrange` places the nodes, routes the edges round them and finds room for the labels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...core.errors import OptionError, TooLargeError
from ...core.text import listing
from ...kernels.arrays import Floats
from ..parts import PAD, SMALL_FONT, Edge, Key, Node, Scene, text_size
from .graph import Graph, Layout, spread
from .grids import Places, fill_in, places_by_index, places_by_shape
from .layers import layered_layout
from .routes import Boxes, place_labels, route
from .springs import circle_layout, spring_layout
from .trees import tree_layout

MAX_NODES, MAX_EDGES = 500, 1000
LAYOUTS = ("auto", "layers", "tree", "grid", "spring", "circle")


def check_size(nodes: int, edges: int = 0) -> None:
    """Refuse a picture that nobody could read, before any time is spent on it."""
    if nodes > MAX_NODES or edges > MAX_EDGES:
        size = f"{nodes:,} nodes" if nodes > MAX_NODES else f"at least {edges:,} edges"
        raise TooLargeError(
            f"the picture would have {size}, and the limit is {MAX_NODES} nodes and {MAX_EDGES:,} edges; "
            "draw a part of the model with variables=[...]"
        )


def arrange(
    nodes: Sequence[Node],
    edges: Sequence[Edge],
    *,
    layout: str = "auto",
    positions: Mapping[Key, Any] | None = None,
    roots: Sequence[Key] = (),
    caption: str = "",
) -> Scene:
    """Return the scene of these nodes and edges, with nothing overlapping.

    `positions` maps keys to (x, y) in any unit, with y up; their shape is kept, and nodes that it leaves
    out go near their neighbours. Trees hang from `roots`. The same input always gives the same scene.

    >>> scene = arrange([Node.fitted(key, "clique", [key]) for key in "AB"], [Edge("A", "B")])
    >>> scene.node("A").x < scene.node("B").x
    True
    """
    check_size(len(nodes), len(edges))
    if layout not in LAYOUTS:
        raise OptionError(f"there is no layout {layout!r}; the layouts are {listing(LAYOUTS)}")
    if not nodes:
        return _framed([], [], caption)
    number = {node.key: i for i, node in enumerate(nodes)}
    sizes, labels = np.array([(n.width, n.height) for n in nodes]), np.array([e.label_size for e in edges])
    graph = Graph(sizes, [(number[edge.source], number[edge.target]) for edge in edges])
    directed = any(edge.directed for edge in edges)
    if not directed and any(node.kind in ("factor", "separator") for node in nodes):
        graph.reach -= 10  # it takes two edges to get anywhere
    if labels.any():
        graph.reach = np.maximum(graph.reach, labels.max(axis=0) + 20)
    if positions is not None:
        found = Layout(_at_positions(graph, nodes, _read_positions(positions, number)))
    else:
        found = _whole_layout(graph, nodes, layout, directed, [number[key] for key in roots])
    return _framed(*_connect(nodes, edges, graph, found), caption)


def _read_positions(positions: Mapping[Key, Any], number: dict[Key, int]) -> Places:
    if not isinstance(positions, Mapping) or not positions:
        raise OptionError("positions must map the names of nodes to (x, y)")
    owners: dict[tuple[float, float], Key] = {}
    for key, place in positions.items():
        if key not in number:
            raise OptionError(
                f"positions names {key!r}, which is not in the picture; it has {listing(number, 10)}"
            )
        try:
            x, y = np.asarray_chkfinite(place, float).reshape(2).tolist()
        except (TypeError, ValueError):
            raise OptionError(f"the position of {key!r} must be two finite numbers, not {place!r}") from None
        if owners.setdefault((x, y), key) != key:
            raise OptionError(f"{owners[x, y]!r} and {key!r} have the same position")
    return {number[key]: place for place, key in owners.items()}


def _at_positions(graph: Graph, nodes: Sequence[Node], places: Places) -> Floats:
    points = fill_in(graph, places)
    centres = spread(graph, points)
    if np.ptp(centres) > 1e5:
        raise OptionError(
            "some positions are so close, compared with the rest, that the nodes cannot be seen"
        )
    # Positions from another scene are roomy enough already, and must not move.
    return points if np.ptp(centres) <= np.ptp(points) <= 4 * np.ptp(centres) else centres


def _whole_layout(
    graph: Graph, nodes: Sequence[Node], style: str, directed: bool, roots: list[int]
) -> Layout:
    if style == "circle":
        return circle_layout(graph)
    names = {i: node.key for i, node in enumerate(nodes) if node.kind == "variable"}
    if style in ("auto", "grid") and (places := places_by_index(names)):
        return _on_grid(graph, places)
    parts = []
    for members in graph.components():
        root = next((members.index(root) for root in roots if root in members), None)
        factors = [nodes[i].kind == "factor" for i in members]
        parts.append((members, _connected_layout(graph.part(members), factors, style, directed, root)))
    return _side_by_side(graph, parts)


def _connected_layout(
    graph: Graph, factors: list[bool], style: str, directed: bool, root: int | None
) -> Layout:
    if style == "spring" or len(graph) == 1:
        return spring_layout(graph)
    is_tree, places = len(graph.pairs) < len(graph), places_by_shape(graph, factors)
    if style == "grid":
        if not places:
            raise OptionError(
                "the graph is neither a grid nor a chain; choose another layout, or give positions"
            )
        return _on_grid(graph, places)
    if style == "auto" and places and _suits_grid(graph, places, directed):
        return _on_grid(graph, places)
    if style == "layers" and not directed:
        raise OptionError("layout='layers' needs a directed graph; try layout='tree'")
    if style == "layers" or (style == "auto" and directed):
        return layered_layout(graph)
    return tree_layout(graph, root) if style == "tree" or is_tree else spring_layout(graph)


def _suits_grid(graph: Graph, places: Places, directed: bool) -> bool:
    """A long chain of wide boxes is better folded, and arrows must all run right or down."""
    if not directed:
        return (
            len(graph) < 4
            or any(y for _, y in places.values())
            or graph.sizes[:, 0].mean() < 60
            or graph.sizes[:, 0].sum() < 700
        )
    return len(graph) > 4 and all(
        places[a][0] <= places[b][0] and places[a][1] >= places[b][1] for a, b in graph.pairs
    )


def _on_grid(graph: Graph, places: Places) -> Layout:
    cell = graph.sizes[list(places)].max(axis=0) + graph.reach
    return Layout(spread(graph, fill_in(graph, places) * cell))


def _side_by_side(graph: Graph, parts: list[tuple[list[int], Layout]]) -> Layout:
    """Set the components out like words on a page that is a little wider than it is tall."""
    bounds = []
    for members, (centres, ways) in parts:
        corners = np.vstack(
            [centres - graph.sizes[members] / 2, centres + graph.sizes[members] / 2, *ways.values()]
        )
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


def _connect(
    nodes: Sequence[Node], edges: Sequence[Edge], graph: Graph, found: Layout
) -> tuple[list[Node], list[Edge]]:
    """Route the edges and place their labels, spreading the picture out until the labels have room."""
    radii, labels = (
        np.array([n.radius for n in nodes]),
        np.array([e.label_size for e in edges]).reshape(-1, 2),
    )
    for attempt in range(10):
        scale = 1.15**attempt
        boxes = Boxes(found.centres * scale, graph.sizes, radii)
        paths = [
            route(boxes, ends, found.ways[ends] * scale if ends in found.ways else None)
            for ends in graph.pairs
        ]
        spots, touching, hiding = place_labels(boxes, paths, labels)
        if not touching and (not hiding or attempt >= 4):
            break
    return (
        [replace(node, x=x, y=y) for node, (x, y) in zip(nodes, boxes.centres.tolist())],
        [
            replace(e, route=tuple(map(tuple, p.tolist())), label_at=(x, y))
            for e, p, (x, y) in zip(edges, paths, spots.tolist())
        ],
    )


def _framed(nodes: list[Node], edges: list[Edge], caption: str) -> Scene:
    """Move the picture so that it starts at (0, 0), with a margin and room for the caption."""
    boxes = [(node.x, node.y, node.width, node.height) for node in nodes] or [(0.0, 0.0, 0.0, 0.0)]
    boxes += [(*edge.label_at, *edge.label_size) for edge in edges if edge.notes]
    boxes += [(x, y, 0.0, 0.0) for edge in edges for x, y in edge.route]
    centres, sizes = np.hsplit(np.array(boxes), 2)
    low, high = (centres - sizes / 2).min(axis=0) - PAD, (centres + sizes / 2).max(axis=0) + PAD
    caption_width, caption_height = text_size([caption, ""], SMALL_FONT) if caption else (0.0, 0.0)
    width, height = max(high[0] - low[0], caption_width + 2 * PAD), high[1] - low[1] + caption_height
    dx, dy = float(width - low[0] - high[0]) / 2, float(caption_height - low[1])

    def moved(point: tuple[float, float]) -> tuple[float, float]:
        return point[0] + dx, point[1] + dy

    return Scene(
        tuple(replace(node, x=node.x + dx, y=node.y + dy) for node in nodes),
        tuple(replace(e, route=tuple(map(moved, e.route)), label_at=moved(e.label_at)) for e in edges),
        float(width),
        float(height),
        caption,
    )
