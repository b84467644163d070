"""Where things go. `arrange` places the nodes, routes the edges round them and finds room for the labels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...core.text import listing
from ...errors import OptionError, TooLargeError
from ...runtime.arrays import Floats
from ..parts import PAD, SMALL_FONT, Edge, Key, Node, Scene, text_size
from .boxes import Boxes, Path
from .choice import choose_layout
from .graph import Layout, LayoutGraph, spread
from .grids import Places, fill_in
from .labels import with_room_for_labels
from .routes import route

MAX_NODES, MAX_EDGES = 500, 1000
LAYOUTS = ("auto", "layers", "tree", "grid", "spring", "circle")
UNPLACED = "graphviz"  # no layout at all, for a program that makes its own


def check_size(nodes: int, edges: int = 0, layout: str = "auto") -> None:
    """Refuse a picture that nobody could read, before any time is spent on it."""
    most_nodes, most_edges = (100 * limit if layout == UNPLACED else limit for limit in (MAX_NODES, MAX_EDGES))
    if nodes > most_nodes or edges > most_edges:
        size = f"{nodes:,} nodes" if nodes > most_nodes else f"{edges:,} edges"
        raise TooLargeError(
            f"the picture would have at least {size}, and the limit is {most_nodes:,} nodes and "
            f"{most_edges:,} edges; draw only some of the variables"
            + ("" if layout == UNPLACED else ", or export it as DOT")
        )


def arrange(
    nodes: Sequence[Node],
    edges: Sequence[Edge],
    *,
    layout: str = "auto",
    positions: Mapping[Key, Any] | None = None,
    roots: Sequence[Key] = (),
    downhill: bool = False,
    caption: str = "",
) -> Scene:
    """Return the scene of these nodes and edges, with nothing overlapping.

    `positions` maps keys to (x, y) in any unit, with y up; their shape is kept, and nodes that it leaves
    out go near their neighbours. Trees hang from `roots`. With `downhill`, sources go above their
    targets even where edges have no arrows. The same input always gives the same scene.

    >>> scene = arrange([Node.fitted(key, "clique", [key]) for key in "AB"], [Edge("A", "B")])
    >>> scene.node("A").x < scene.node("B").x
    True
    """
    check_size(len(nodes), len(edges), layout)
    if layout == UNPLACED:
        return Scene(tuple(nodes), tuple(edges), 0.0, 0.0, caption)
    if layout not in LAYOUTS:
        raise OptionError(f"there is no layout {layout!r}; the layouts are {listing(LAYOUTS)}")
    if not nodes:
        return framed([], [], caption)
    number = {node.key: i for i, node in enumerate(nodes)}
    pairs = [(number[edge.source], number[edge.target]) for edge in edges]
    labels = {pair: np.array(edge.label_size) for pair, edge in zip(pairs, edges) if edge.notes}
    in_halves = any(node.kind in ("factor", "separator") for node in nodes)  # two edges make one link
    graph = LayoutGraph(np.array([(n.width, n.height) for n in nodes]), pairs, labels, 18 if in_halves else 30)
    directed = downhill or any(edge.directed for edge in edges)
    if positions is not None:
        found = Layout(_at_positions(graph, _read_positions(positions, number)))
    else:
        found = choose_layout(graph, nodes, layout, directed, [number[key] for key in roots])
    return framed(*_connect(nodes, edges, graph, found), caption)


def _read_positions(positions: Mapping[Key, Any], number: dict[Key, int]) -> Places:
    if not isinstance(positions, Mapping) or not positions:
        raise OptionError("positions must map the names of nodes to (x, y)")
    owners: dict[tuple[float, float], Key] = {}
    for key, place in positions.items():
        if key not in number:
            raise OptionError(f"positions names {key!r}, which is not in the picture; it has {listing(number, 10)}")
        try:
            x, y = np.asarray_chkfinite(place, float).reshape(2).tolist()
        except (TypeError, ValueError):
            raise OptionError(f"the position of {key!r} must be two finite numbers, not {place!r}") from None
        if owners.setdefault((x, y), key) != key:
            raise OptionError(f"{owners[x, y]!r} and {key!r} have the same position")
    return {number[key]: place for place, key in owners.items()}


def _at_positions(graph: LayoutGraph, places: Places) -> Floats:
    points = fill_in(graph, places)
    roomy, tight = spread(graph, points), spread(replace(graph, length=10, gap=4), points)
    least, given, wanted = (np.ptp(each, axis=0).max() for each in (tight, points, roomy))
    if wanted > 1e5:
        raise OptionError("some positions are so much closer than the rest that no node could be seen")
    return points if least <= given <= 4 * wanted else roomy  # those from another scene must not move


def _connect(
    nodes: Sequence[Node], edges: Sequence[Edge], graph: LayoutGraph, found: Layout
) -> tuple[list[Node], list[Edge]]:
    """Route the edges and place their labels."""

    def at_scale(scale: float) -> tuple[Boxes, list[Path]]:
        centres, ways = found.scaled(scale)
        boxes = Boxes(centres, graph.sizes, [node.radius for node in nodes])
        return boxes, [route(boxes, ends, ways.get(ends)) for ends in graph.pairs]

    return with_room_for_labels(nodes, edges, at_scale)


def framed(nodes: list[Node], edges: list[Edge], caption: str) -> Scene:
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
