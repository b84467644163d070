"""Sugiyama's method for directed acyclic graphs: choose layers, order each one, then place the nodes."""

import random
from bisect import bisect_right, insort
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

import numpy as np

from ...errors import ModelError
from ...runtime.arrays import Floats
from .graph import Layout, LayoutGraph

NodeLists = list[list[int]]


def layered_layout(graph: LayoutGraph) -> Layout:
    """Put every parent above its children. An edge that skips layers gets a lane of its own in each."""
    layer = _layers(graph)
    chains = {pair: _chain(*pair, layer) for pair in graph.pairs}
    above: NodeLists = [[] for _ in layer]
    below: NodeLists = [[] for _ in layer]
    for a, b in (step for chain in chains.values() for step in pairwise(chain)):
        below[a].append(b)
        above[b].append(a)
    rows: NodeLists = [[] for _ in range(max(layer) + 1)]
    for v, k in enumerate(layer):
        rows[k].append(v)
    sizes = np.vstack([graph.sizes, np.zeros((len(layer) - len(graph), 2))])
    upper, lower = np.array([(u, v) for u, its in enumerate(below) for v in its]).T
    placings = [_place(order, above, below, sizes[:, 0], graph.gap + 4) for order in _orders(rows, above, below)]
    x = min(placings, key=lambda x: round(np.log1p(((x[upper] - x[lower]) ** 2).sum()), 2))
    heights = np.array([sizes[row, 1].max() for row in rows])
    runs = np.array([max((abs(x[v] - x[u]) for v in row for u in above[v]), default=0) for row in rows])
    drops = np.clip(0.14 * runs + 0.2 * heights, graph.reach[1], 4 * graph.reach[1])  # flat edges read badly
    y = heights / 2 - np.cumsum(heights + drops)

    starts, ends = _ports(below, x, sizes), _ports(above, x, sizes)
    insets = np.maximum(sizes[:, 1] / 2 - 14, 0) * (sizes[:, 0] > sizes[:, 1])  # circles are met head on

    def way(chain: list[int]) -> Floats:
        """Go straight down through each layer, and sideways only in the empty bands between them."""
        a, b = chain[0], chain[-1]
        lanes = [starts[a, chain[1]], *x[chain[1:-1]], ends[b, chain[-2]]]
        points = np.array(
            [
                (lane, y[layer[v]] + side * (heights[layer[v]] / 2 + 7))
                for v, lane in zip(chain, lanes)
                for side in (1, -1)
            ]
        )
        points[[0, -1], 1] = y[layer[a]] - insets[a], y[layer[b]] + insets[b]
        return points

    centres = np.column_stack([x, y[layer]])[: len(graph)]
    return Layout(centres, {pair: way(chain) for pair, chain in chains.items()})


def _ports(neighbours: NodeLists, x: Floats, sizes: Floats) -> dict[tuple[int, int], float]:
    """Spread the edges along a wide node, each towards its other end, so that arrowheads do not pile up."""
    ports = {}
    for v in np.flatnonzero(sizes[:, 0]).tolist():
        others = sorted(neighbours[v], key=lambda u: x[u])
        slack = max(sizes[v, 0] / 2 - 14, 0) if sizes[v, 0] > sizes[v, 1] else 0.0
        fan = np.linspace(-1, 1, len(others)) if len(others) > 1 else 0
        offsets = slack * (0.65 * np.tanh((x[others] - x[v]) / 100) + 0.35 * fan)
        ports.update({(v, u): x[v] + offset for u, offset in zip(others, offsets)})
    return ports


def _layers(graph: LayoutGraph) -> list[int]:
    """Start from the longest path to each node, then move groups of nodes down to shorten the edges."""
    parents: NodeLists = [[] for _ in range(len(graph))]
    children: NodeLists = [[] for _ in parents]
    for a, b in graph.pairs:
        parents[b].append(a)
        children[a].append(b)
    try:
        order = list(TopologicalSorter(dict(enumerate(parents))).static_order())
    except CycleError:
        raise ModelError("a directed graph with a cycle has no layers; use layout='spring'") from None
    layer = [0] * len(graph)
    for v in order:
        layer[v] = max((layer[u] + 1 for u in parents[v]), default=0)
    while _lower_groups(layer, order[::-1], parents, children):
        pass
    top = min(layer)
    return [k - top for k in layer]


def _lower_groups(layer: list[int], order: list[int], parents: NodeLists, children: NodeLists) -> bool:
    """Move down each group that has more edges to shorten than to lengthen. Say whether any moved.

    A node's group is the nodes that it would push, or else those together with all that they could pull.
    """
    surplus = [len(below) - len(above) for above, below in zip(parents, children)]
    both = [above + below for above, below in zip(parents, children)]
    moved, stuck = False, set[int]()
    for v in order:
        group = _tied_to(v, layer, children) if surplus[v] > 0 else set()
        if sum(surplus[u] for u in group) <= 0 and v not in stuck:
            group = _tied_to(v, layer, both)
            stuck |= group
        if sum(surplus[u] for u in group) > 0:
            moved = True
            slack = min(layer[w] - layer[u] - 1 for u in group for w in children[u] if w not in group)
            for u in group:
                layer[u] += slack
    return moved


def _tied_to(v: int, layer: list[int], neighbours: NodeLists) -> set[int]:
    """Return the nodes that can be reached by edges that skip no layer."""
    group, queue = {v}, [v]
    for u in queue:
        for w in neighbours[u]:
            if w not in group and abs(layer[w] - layer[u]) == 1:
                group.add(w)
                queue.append(w)
    return group


def _chain(parent: int, child: int, layer: list[int]) -> list[int]:
    """Add a dummy node for each layer that an edge skips, and return the path through them."""
    first = len(layer)
    layer.extend(range(layer[parent] + 1, layer[child]))
    return [parent, *range(first, len(layer)), child]


def _orders(rows: NodeLists, above: NodeLists, below: NodeLists) -> list[NodeLists]:
    """Return a few orders with the fewest crossings that were found, from several starts."""
    shuffler, effort = random.Random(0), max(1, min(40, 3000 // len(above)))
    found = [(_crossings(rows, below), [row[:] for row in rows])]
    for _ in range(effort):
        for sweep in range(6):
            if not found[-1][0]:
                return [found[-1][1]]
            place = _sort_by_barycentre(rows[::-1], below) if sweep % 2 else _sort_by_barycentre(rows, above)
            _swap_neighbours(rows, place, above, below, on_ties=sweep % 3 == 1)
            if (new := (_crossings(rows, below), [row[:] for row in rows])) not in found:
                found.append(new)
        for row in rows:
            shuffler.shuffle(row)
    fewest = min(count for count, _ in found)
    return [order for count, order in found if count == fewest][: 1 + effort // 4]


def _sort_by_barycentre(rows: NodeLists, earlier: NodeLists) -> dict[int, int]:
    """Sort each row in turn by the mean place of its neighbours in the row before."""
    place = {v: i for row in rows for i, v in enumerate(row)}
    for row in rows:
        row.sort(key=lambda v: sum(place[u] for u in earlier[v]) / len(earlier[v]) if earlier[v] else place[v])
        place.update(zip(row, range(len(row))))
    return place


def _swap_neighbours(rows: NodeLists, place: dict[int, int], above: NodeLists, below: NodeLists, on_ties: bool) -> None:
    def crossings(left: int, right: int) -> int:
        return sum(place[a] > place[b] for side in (above, below) for a in side[left] for b in side[right])

    for row in rows * 3:
        for i in range(len(row) - 1):
            u, v = row[i : i + 2]
            if crossings(v, u) < crossings(u, v) + on_ties:
                row[i : i + 2], place[u], place[v] = (v, u), i + 1, i


def _crossings(rows: NodeLists, below: NodeLists) -> int:
    place, count = {v: i for row in rows for i, v in enumerate(row)}, 0
    for row in rows:
        seen: list[int] = []
        for end in (end for v in row for end in sorted(place[u] for u in below[v])):
            count += len(seen) - bisect_right(seen, end)
            insort(seen, end)
    return count


def _place(rows: NodeLists, above: NodeLists, below: NodeLists, widths: Floats, gap: float) -> Floats:
    """Move each layer in turn as near to its neighbours as its order allows. Long edges pull hardest."""
    x, dummy = [0.0] * len(widths), (widths == 0).tolist()
    pulls = [[(u, (1, 2, 8)[dummy[u] + dummy[v]]) for u in above[v] + below[v]] for v in range(len(x))]
    weights = [sum(pull for _, pull in its) or 1 for its in pulls]
    packed = [(np.cumsum(widths[row] + gap) - widths[row] / 2).tolist() for row in rows]
    for row, offsets in [*zip(rows, packed), *zip(rows[::-1], packed[::-1])] * 40:
        wanted = [sum(x[u] * pull for u, pull in pulls[v]) / weights[v] - at for v, at in zip(row, offsets)]
        for v, at, shift in zip(row, offsets, _isotonic(wanted, [weights[v] for v in row])):
            x[v] = at + shift
    return np.array(x)


def _isotonic(values: list[float], weights: list[int]) -> list[float]:
    """Return the nearest increasing sequence, by pooling adjacent violators."""
    pools: list[tuple[float, int, int]] = []  # mean, weight, length
    for mean, weight in zip(values, weights):
        length = 1
        while pools and pools[-1][0] > mean:
            other, its_weight, its_length = pools.pop()
            mean = (mean * weight + other * its_weight) / (weight + its_weight)
            weight, length = weight + its_weight, length + its_length
        pools.append((mean, weight, length))
    return [mean for mean, _, length in pools for _ in range(length)]
