"""The flow network of a choice between two labellings, and its minimum cut."""

from typing import Any

import numpy as np

from ...runtime.arrays import Flags, Floats, Ints, Offsets
from ...runtime.threads import parallel_map
from .maxflow import PAUSED, SOURCE, FlowNetwork, lay_lattice, plant, search, set_both_ways
from .move_kernels import set_arcs, set_terminals
from .pairwise import linked
from .pairwise_kernels import Pairwise

_PART = 10_000  # with fewer nodes than this, a part is not worth a thread
_TURN = 5_000_000  # steps between returns to Python, where Ctrl-C is noticed
_PARTS = 8, 2  # before the whole; not the number of cores, so that every machine gives the same answer
NO_SHIFTS: Floats = np.empty(0)


class MinimumCut:
    """The network of a pairwise energy. It is laid out once, and serves for any number of moves.

    Edge e is the arc slots[e], from its second variable to its first, and the reverse of that. Unless the
    graph is known to be `irregular`, it is laid out as a lattice if it is one.
    """

    def __init__(self, g: Pairwise, irregular: bool = False) -> None:
        nodes, edges = len(g.state_start) - 1, len(g.form)
        self.g, self._work = g, 5 * nodes + 10 * edges
        found = None if irregular else _as_lattice(g.head, nodes)
        self.slots, self._offsets, capacity = found or _as_listed(edges)
        if lattice := len(self._offsets) > 0:
            layout = _lattice_arcs(self._offsets, nodes)
        else:
            g = linked(g)
            layout = g.head, g.start, g.arcs
        trees: list[Any] = [np.empty(nodes, kind) for kind in 2 * [np.uint8] + 6 * [np.uint32]]
        self.net = FlowNetwork(lattice, *layout, capacity, np.empty(nodes), *trees)
        self._more_excess = np.empty(nodes)
        self._stages = [count for count in _PARTS if _splits_well(g.head, nodes, count)] + [1]

    def pose(self, stay: Offsets, go: Offsets, shifts: Floats = NO_SHIFTS) -> int:
        """Set the capacities for a choice between two labellings. Return an edge that is not submodular, or -1."""
        g, net, edges = self.g, self.net, len(self.slots)
        terminals, arcs = set_terminals.prepare(self._work), set_arcs.prepare(self._work)
        if len(stay) < 2 * _PART:
            terminals(g, stay, go, net.excess)
            return arcs(g, stay, go, shifts, 0, edges, self.slots, net.capacity, net.excess)
        middle = int(0.42 * edges)

        def first() -> int:
            terminals(g, stay, go, net.excess)
            return arcs(g, stay, go, shifts, 0, middle, self.slots, net.capacity, net.excess)

        def second() -> int:
            self._more_excess.fill(0)
            return arcs(g, stay, go, shifts, middle, edges, self.slots, net.capacity, self._more_excess)

        faults = parallel_map(lambda task: task(), [first, second])
        with np.errstate(invalid="ignore"):  # infinities that clash show in the energy of the answer
            np.add(net.excess, self._more_excess, out=net.excess)
        return next((edge for edge in faults if edge >= 0), -1)

    def pose_potts(self) -> None:
        """Set the capacities of a binary Potts model, where an edge's weight is its capacity in both directions."""
        np.subtract(self.g.log_unary[1::2], self.g.log_unary[0::2], out=self.net.excess)
        set_both_ways.prepare(self._work)(self.slots, self.g.weight, self.net.capacity)

    def solve(self, noise: float = 0.0, lopsided: bool = False) -> Flags:
        """Return the smallest set of variables that go in a best choice.

        An excess within `noise` counts as 0. `lopsided` is a hint that most variables will stay.
        """
        nodes, time = len(self.net.excess), 0
        sow, grow = plant.prepare(self._work), search.prepare(self._work)
        self.net.status[:] = self._unsettled(self._stages[0]) if self.net.lattice and not lopsided else True

        def advance(part: tuple[int, int, int]) -> tuple[int, int]:
            low, high, now = part
            if now == 0:
                sow(self.net, low, high, noise, not lopsided)
            return grow(self.net, low, high, now + 1, _TURN)

        for count in self._stages:
            parts = [(nodes * i // count, nodes * (i + 1) // count, time) for i in range(count)]
            while parts:
                outcomes = parallel_map(advance, parts)
                time = max(time, *(now for _, now in outcomes))
                parts = [(*part[:2], now) for part, (end, now) in zip(parts, outcomes) if end == PAUSED]
                grow = search.prepare(_TURN) if parts else grow  # a long search is worth compiling
        return self.net.tree == SOURCE

    def _unsettled(self, parts: int) -> Flags:
        """Return the nodes of a lattice within two steps of one that leans another way, or one step of a seam.

        A search from any other node would find nothing, so those can sleep until one reaches them.
        """
        excess, offsets = self.net.excess, self._offsets.tolist()
        leaning = (excess > 0).view(np.int8) - (excess < 0).view(np.int8)
        border = np.zeros(len(excess), bool)
        for offset in offsets:
            differs = leaning[offset:] != leaning[:-offset]
            border[offset:] |= differs
            border[:-offset] |= differs
        near = border.copy()
        for offset in offsets:
            near[offset:] |= border[:-offset]
            near[:-offset] |= border[offset:]
        for seam in (len(excess) * i // parts for i in range(1, parts)):
            near[max(seam - max(offsets), 0) : seam + max(offsets)] = True
        return near


def _splits_well(head: Offsets, nodes: int, parts: int) -> bool:
    """Return whether most of a sample of the edges lie within a part. Otherwise the parts' trees only mislead."""
    if nodes < parts * _PART:
        return False
    ends = head.reshape(-1, 2)[:: len(head) // 1000 | 1].astype(np.int64) * parts // nodes
    return bool(np.count_nonzero(ends[:, 0] != ends[:, 1]) <= 0.3 * len(ends))


def _as_lattice(head: Offsets, nodes: int) -> tuple[Offsets, Ints, Floats] | None:
    """Return the edges' slots, the differences between their ends' numbers, and capacities, if those are few."""
    edges = len(head) // 2
    most = 3 * edges // (2 * nodes + 1)  # so that at most a third of the slots stay empty
    if not 0 < 2 * most * nodes < 2**32 - 2:
        return None
    slots, offsets = np.empty(edges, np.uint32), np.empty(most, np.int64)
    direction, taken = np.zeros(nodes, np.uint32), np.zeros(most * nodes, bool)
    count = lay_lattice.prepare(5 * edges)(head, direction, taken, slots, offsets)
    if not count or np.count_nonzero(taken) < edges:  # or two edges join the same nodes
        return None
    capacity = np.empty((count * nodes, 2))
    capacity[np.flatnonzero(~taken[: count * nodes])] = 0
    return slots, offsets[:count], capacity.ravel()


def _as_listed(edges: int) -> tuple[Offsets, Ints, Floats]:
    return np.arange(0, 2 * edges, 2, dtype=np.uint32), np.empty(0, np.int64), np.empty(2 * edges)


def _lattice_arcs(offsets: Ints, nodes: int) -> tuple[Offsets, Offsets, Offsets]:
    """Return `head`, `start` and `arcs` for node 0. Negative numbers wrap round, as they do in the kernels."""
    forward = 2 * nodes * np.arange(len(offsets))
    head, arcs = np.column_stack([offsets, -offsets]), np.column_stack([forward, forward - 2 * offsets + 1])
    return head.ravel().astype(np.uint32), np.array([0, head.size], np.uint32), arcs.ravel().astype(np.uint32)
