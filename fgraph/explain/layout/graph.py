"""The graph that layouts work on: numbered boxes and the pairs that are joined."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...runtime.arrays import Floats


@dataclass
class LayoutGraph:
    """Boxes of given sizes [nodes, 2], with the size of the label on each joined pair that has one.

    Boxes are kept `gap` apart, and at least `length` of each edge stays in sight.
    """

    sizes: Floats
    pairs: list[tuple[int, int]]
    labels: dict[tuple[int, int], Floats] = field(default_factory=dict)
    length: float = 28.0
    gap: float = 16.0

    def span(self, a: int, b: int) -> Floats:
        """Return the room that an edge needs if it runs across, and if it runs down."""
        label = self.labels.get((a, b), self.labels.get((b, a), np.zeros(2)))
        return np.maximum(label + 18, self.length)

    @cached_property
    def reach(self) -> Floats:
        """The room that is enough for any edge."""
        return np.max([np.full(2, self.length), *(self.span(*pair) for pair in self.labels)], axis=0)

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def neighbours(self) -> list[list[int]]:
        found: list[list[int]] = [[] for _ in self.sizes]
        for a, b in self.pairs:
            found[a].append(b)
            found[b].append(a)
        return [sorted(set(others)) for others in found]

    def distances(self, start: int) -> dict[int, int]:
        """Return the number of edges to each node that can be reached, in breadth-first order."""
        depth, queue = {start: 0}, [start]
        for node in queue:
            for other in self.neighbours[node]:
                if other not in depth:
                    depth[other] = depth[node] + 1
                    queue.append(other)
        return depth

    def components(self) -> list[list[int]]:
        found: list[list[int]] = []
        seen: set[int] = set()
        for node in range(len(self)):
            if node not in seen:
                found.append(sorted(self.distances(node)))
                seen.update(found[-1])
        return found

    def part(self, nodes: Sequence[int]) -> "LayoutGraph":
        """Return the subgraph on these nodes, numbered in the order given."""
        number = {node: i for i, node in enumerate(nodes)}
        pairs = [(number[a], number[b]) for a, b in self.pairs if a in number and b in number]
        labels = {(number[a], number[b]): size for (a, b), size in self.labels.items() if a in number and b in number}
        return LayoutGraph(self.sizes[list(nodes)], pairs, labels, self.length, self.gap)


class Layout(NamedTuple):
    """The centre of each node, and for some edges a clear way, from inside one end to inside the other."""

    centres: Floats
    ways: dict[tuple[int, int], Floats] = {}

    def scaled(self, scale: float) -> "Layout":
        """Spread the layout out. The nodes do not grow, so the ends of a way keep their places in them."""
        ways = {pair: way * scale for pair, way in self.ways.items()}
        for pair, way in ways.items():
            way[[0, -1]] = self.ways[pair][[0, -1]] + (scale - 1) * self.centres[list(pair)]
        return Layout(self.centres * scale, ways)


def spread(graph: LayoutGraph, points: Floats) -> Floats:
    """Scale distinct points, keeping their shape, until no boxes touch and every edge can be seen."""
    if len(graph) < 2:
        return points
    needed = (graph.sizes[:, None] + graph.sizes) / 2 + graph.gap / 2
    for a, b in graph.pairs:
        needed[a, b] += graph.span(a, b) - graph.gap / 2
    room = np.maximum(*(abs(points[:, None] - points) / needed).T)  # apart along either axis is enough
    np.fill_diagonal(room, np.inf)
    return points / room.min()
