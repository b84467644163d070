"""Tidy trees: each parent centred over its children, and subtrees as close as their outlines allow."""

import numpy as np

from .graph import Graph, Layout


def tree_layout(graph: Graph, root: int | None = None) -> Layout:
    """Lay out a connected graph by its breadth-first tree, from `root` or else from its middle."""
    depth = graph.distances(_middle(graph) if root is None else root)
    children: dict[int, list[int]] = {node: [] for node in depth}
    for node in list(depth)[1:]:
        children[next(other for other in graph.neighbours[node] if depth[other] < depth[node])].append(node)
    shifts, centres = _shifts(graph, children), np.zeros((len(graph), 2))
    heights = np.zeros(max(depth.values()) + 1)
    np.maximum.at(heights, list(depth.values()), graph.sizes[list(depth), 1])
    # A wide fan needs more height, or its outer edges would skim over the nodes between.
    drops = np.full(len(heights), graph.reach[1])
    np.maximum.at(drops, list(depth.values()), [0.16 * abs(shifts[node]) for node in depth])
    levels = heights / 2 - np.cumsum(heights + drops)
    for node, level in depth.items():
        centres[node, 1] = levels[level]
        centres[children[node], 0] = centres[node, 0] + shifts[children[node]]
    return Layout(centres)


def _middle(graph: Graph) -> int:
    """Return the middle of a longest path, which as the root makes the tree least deep."""
    from_one_end = graph.distances(list(graph.distances(0))[-1])
    from_other_end = graph.distances(list(from_one_end)[-1])
    return min(range(len(graph)), key=lambda node: max(from_one_end[node], from_other_end[node]))


def _shifts(graph: Graph, children: dict[int, list[int]]) -> np.ndarray:
    """Return how far each node is to the right of its parent, working from the leaves up."""
    shifts = np.zeros(len(graph))
    outlines: dict[int, list[tuple[float, float]]] = {}  # a subtree's left and right edge on each level
    for node in reversed(children):
        below: list[tuple[float, float]] = []
        for child in children[node]:
            outline = outlines.pop(child)
            overlap = (right + graph.gap - left for (_, right), (left, _) in zip(below, outline))
            shifts[child] = shift = max(overlap, default=0.0)
            moved = [(left + shift, right + shift) for left, right in outline]
            shared = [(old[0], new[1]) for old, new in zip(below, moved)]
            below = shared + below[len(shared) :] + moved[len(shared) :]
        middle = shifts[children[node][-1]] / 2 if children[node] else 0.0
        shifts[children[node]] -= middle
        half = graph.sizes[node, 0] / 2
        outlines[node] = [(-half, half), *((left - middle, right - middle) for left, right in below)]
    return shifts
