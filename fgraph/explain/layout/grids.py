"""Grids and chains, and the placing of factors and leaves among nodes whose places are known."""

from collections.abc import Hashable, Sequence
from itertools import combinations

import numpy as np

from ...runtime.arrays import Floats
from .graph import LayoutGraph

Places = dict[int, tuple[float, float]]

_SIDES = [(0.0, 0.5), (0.0, -0.5), (-0.5, 0.0), (0.5, 0.0)]
_CORNERS = [(-0.4, 0.4), (0.4, 0.4), (-0.4, -0.4), (0.4, -0.4)]


def places_by_index(names: dict[int, Hashable]) -> Places | None:
    """Read places from names such as ("x", row, column) or (row, column). A second array sits just aside."""
    indexed = {
        node: name
        for node, name in names.items()
        if isinstance(name, tuple) and [type(part) is int for part in name] in ([True] * 2, [False, True, True])
    }
    arrays = list(dict.fromkeys(name[:-2] for name in indexed.values()))
    if len(arrays) > 2 or 2 * len(indexed) <= len(names):
        return None
    rows, columns = (sorted({name[axis] for name in indexed.values()}) for axis in (-2, -1))
    aside = {node: 0.4 * arrays.index(name[:-2]) for node, name in indexed.items()}
    return {v: (columns.index(name[-1]) + aside[v], -rows.index(name[-2]) - aside[v]) for v, name in indexed.items()}


def places_by_shape(graph: LayoutGraph, factors: Sequence[bool]) -> Places | None:
    """Return places for the variables of a connected grid or chain, which may have a leaf on every node."""
    scopes = [graph.neighbours[node] for node in range(len(graph)) if factors[node]]
    direct = [(a, b) for a, b in graph.pairs if not (factors[a] or factors[b])]
    joined = LayoutGraph(graph.sizes, direct + [pair for scope in scopes for pair in combinations(scope, 2)])
    variables = [node for node in range(len(graph)) if not factors[node]]
    if variables and (places := _lattice(joined, variables)):
        return places
    inner = [node for node in variables if len(joined.neighbours[node]) > 1]
    leaves = {joined.neighbours[leaf][0]: leaf for leaf in variables if len(joined.neighbours[leaf]) == 1}
    if not (len(variables) == 2 * len(inner) == 2 * len(leaves) > 4 and (places := _lattice(joined, inner))):
        return None
    across, down = (0.4, 0.4) if any(y for _, y in places.values()) else (0.0, 1.0)
    return places | {leaves[node]: (x + across, y - down) for node, (x, y) in places.items()}


def _lattice(whole: LayoutGraph, nodes: list[int]) -> Places | None:
    """In a grid, the distances from two neighbouring corners give each node's row and column."""
    graph = whole.part(nodes)
    degrees = [len(others) for others in graph.neighbours]
    first, *others = (node for node, degree in enumerate(degrees) if degree == min(degrees))
    near = graph.distances(first)
    for corner in others if len(others) in (1, 3) else ():
        far, width = graph.distances(corner), near[corner]
        cells = [((near[v] - far[v] + width) // 2, (near[v] + far[v] - width) // 2) for v in range(len(graph))]
        rows, columns = max(row for _, row in cells) + 1, width + 1
        steps = {abs(cells[a][0] - cells[b][0]) + abs(cells[a][1] - cells[b][1]) for a, b in graph.pairs}
        is_full = len(set(cells)) == len(cells) == rows * columns
        is_grid = is_full and steps == {1} and sum(degrees) == 2 * (2 * rows * columns - rows - columns)
        if is_grid and not rows > columns == 2:  # a ladder should lie on its side
            return {node: (float(column), float(-row)) for node, (column, row) in zip(nodes, cells)}
    return None


def fill_in(graph: LayoutGraph, places: Places) -> Floats:
    """Place each other node amid its placed neighbours, or beside its only one, wherever there is room."""
    points = np.full((len(graph), 2), np.nan)
    points[list(places)] = known = np.array(list(places.values()))
    apart = np.hypot(*(known[:, None] - known).T) + np.diag(np.full(len(known), np.inf))
    unit = float(np.median(apart.min(axis=0))) if len(known) > 1 else 1.0
    # In a grid, only a corner is free for every node, and they should all look alike.
    steps = unit * np.array(_CORNERS + _SIDES if np.ptp(known[:, 1]) > 1.5 * unit else _SIDES + _CORNERS)
    waiting = [node for node in range(len(graph)) if node not in places]
    while waiting:
        placed = ~np.isnan(points[:, 0])
        node = max(waiting, key=lambda v: min(2, sum(placed[u] for u in graph.neighbours[v])))
        points[node] = _free_spot(graph, points, node, steps, 0.3 * unit)
        waiting.remove(node)
    return points


def _free_spot(graph: LayoutGraph, points: Floats, node: int, steps: Floats, room: float) -> Floats:
    placed = ~np.isnan(points[:, 0])
    anchors = points[[other for other in graph.neighbours[node] if placed[other]]]
    centre = anchors.mean(axis=0) if len(anchors) else points[placed].min(axis=0)
    ends = points[np.array(graph.pairs, int).reshape(-1, 2)]
    taken = np.vstack([points[placed], ends.mean(axis=1)[~np.isnan(ends).any(axis=(1, 2))]])
    spots, ring = centre[None], 0
    while not (free := np.hypot(*(taken[:, None] - spots).T).min(axis=1) > room).any():
        ring += 1
        spots = centre + ring * steps
    return spots[free.argmax()]
