"""Tidy trees: each parent centred over its children, and subtrees as close as their outlines allow."""

import numpy as np

from ...runtime.arrays import Floats
from .graph import Layout, LayoutGraph


def tree_layout(graph: LayoutGraph, root: int) -> Layout:
    """Lay out a connected graph by its breadth-first tree."""
    depth, widths = graph.distances(root), graph.sizes[:, 0].copy()
    parents = {v: next(u for u in graph.neighbours[v] if depth[u] < depth[v]) for v in list(depth)[1:]}
    children: dict[int, list[int]] = {node: [] for node in depth}
    for node, parent in parents.items():
        children[parent].append(node)
    for node, parent in parents.items():  # halfway up, where labels go, siblings' edges are half as far apart
        if (label := graph.span(node, parent)[0]) > graph.length:
            widths[node] = max(widths[node], label * (1.6 if len(children[parent]) > 1 else 1) - graph.gap)
    shifts, heights = _shifts(children, widths, graph.gap), np.zeros(max(depth.values()) + 1)
    drops, centres = np.zeros_like(heights), np.zeros((len(graph), 2))
    np.maximum.at(heights, list(depth.values()), graph.sizes[list(depth), 1])
    for node, parent in parents.items():  # a wide fan needs more height, or it would skim over its nodes
        drops[depth[node]] = max(drops[depth[node]], graph.span(node, parent)[1], 0.16 * abs(shifts[node]))
    levels = heights / 2 - np.cumsum(heights + drops)
    for node, level in depth.items():
        centres[node, 1] = levels[level]
        centres[children[node], 0] = centres[node, 0] + shifts[children[node]]
    return Layout(centres)


def middle(graph: LayoutGraph, candidates: list[int]) -> int:
    """Return the candidate nearest to the middle of a longest path. As the root, it gives the least depth."""
    from_one_end = graph.distances(list(graph.distances(0))[-1])
    from_other_end = graph.distances(list(from_one_end)[-1])
    return min(candidates, key=lambda node: max(from_one_end[node], from_other_end[node]))


def _shifts(children: dict[int, list[int]], widths: Floats, gap: float) -> Floats:
    """Return how far each node is to the right of its parent, working from the leaves up."""
    shifts = np.zeros(len(widths))
    outlines: dict[int, list[tuple[float, float]]] = {}  # a subtree's left and right edge on each level
    for node in reversed(children):
        below: list[tuple[float, float]] = []
        for child in children[node]:
            outline = outlines.pop(child)
            overlap = (right + gap - left for (_, right), (left, _) in zip(below, outline))
            shifts[child] = shift = max(overlap, default=0.0)
            moved = [(left + shift, right + shift) for left, right in outline]
            shared = [(old[0], new[1]) for old, new in zip(below, moved)]
            below = shared + below[len(shared) :] + moved[len(shared) :]
        centre = shifts[children[node][-1]] / 2 if children[node] else 0.0
        shifts[children[node]] -= centre
        half = widths[node] / 2
        outlines[node] = [(-half, half), *((left - centre, right - centre) for left, right in below)]
    return shifts
