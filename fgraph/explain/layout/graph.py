"""The graph that layouts work on: numbered boxes and the pairs that are joined."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...kernels.arrays import Floats


@dataclass
class Graph:
    """Boxes of given sizes [nodes, 2], to be kept `gap` apart, with `reach` (across, down) along an edge."""

    sizes: Floats
    pairs: list[tuple[int, int]]
    gap: float = 16.0
    reach: Floats = field(default_factory=lambda: np.array([28.0, 28.0]))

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

    def part(self, nodes: Sequence[int]) -> "Graph":
        """Return the subgraph on these nodes, numbered in the order given."""
        number = {node: i for i, node in enumerate(nodes)}
        pairs = [(number[a], number[b]) for a, b in self.pairs if a in number and b in number]
        return Graph(self.sizes[list(nodes)], pairs, self.gap, self.reach)


class Layout(NamedTuple):
    """The centre of each node, and for some edges a list of points that is a clear way between their ends."""

    centres: Floats
    ways: dict[tuple[int, int], Floats] = {}


def spread(graph: Graph, points: Floats) -> Floats:
    """Scale distinct points, keeping their shape, until no boxes touch and every edge can be seen."""
    if len(graph) < 2:
        return points
    needed = (graph.sizes[:, None] + graph.sizes) / 2 + graph.gap / 2
    for a, b in graph.pairs:
        needed[a, b] += graph.reach - graph.gap / 2
    room = (abs(points[:, None] - points) / needed).max(axis=-1)  # apart along either axis is enough
    np.fill_diagonal(room, np.inf)
    return points / room.min()
