"""Maximum flow by two search trees (Boykov and Kolmogorov, 2004).

One tree grows from the source and one from the sink, along arcs with capacity to spare. Where they touch there
is a path, which is augmented. That saturates some tree arcs, and the orphans below them look for new parents.
When the source's tree cannot grow, it is the source side of a minimum cut.

Each kernel keeps to the nodes low <= v < high, so threads can solve parts of a network side by side. A last
search over all nodes takes up their trees, and has only the seams left to do (Liu and Sun, 2010).
"""

from typing import Any, NamedTuple

import numpy as np

from ...runtime.arrays import Flags, Floats, Ints, Offsets
from ...runtime.jit import kernel

SINK, SOURCE, FREE = 0, 1, 2  # numbered so that capacity[parent[v] ^ tree[v]] is in the direction of flow
PASSIVE, QUEUED, AT_SEAM = 0, 1, 2
ROOT, ORPHAN = 2**32 - 1, 2**32 - 2
FINISHED, PAUSED, UNBOUNDED = 0, 1, 2


class FlowNetwork(NamedTuple):
    """The residual network, with arcs as in `Pairwise`, and the search trees.

    In a `lattice`, such as an image, each node's arcs are those of node 0, shifted. No others are listed.
    """

    lattice: bool
    head: Offsets
    start: Offsets
    arcs: Offsets
    capacity: Floats  # [arcs] what is left of it
    excess: Floats  # [nodes] the capacity from the source if positive, and to the sink if negative
    tree: Any  # [nodes] SINK, SOURCE or FREE
    status: Any  # [nodes] PASSIVE, QUEUED or AT_SEAM
    parent: Offsets  # [nodes] the arc to its parent, or ROOT or ORPHAN
    above: Offsets  # [nodes] the parent itself, which halves the loads in a walk to the root
    depth: Offsets  # [nodes] its distance from the root, as of the time in `stamp`
    stamp: Offsets
    queue: Offsets  # [nodes] the active nodes, as a ring
    orphans: Offsets


@kernel
def lay_lattice(head: Offsets, direction: Offsets, taken: Flags, slots: Offsets, offsets: Ints) -> int:
    """Give each edge (u, v) its arc from v to u. Return the number of distinct offsets |v - u|.

    Arc 2 (d nodes + v) leads from v to v + offsets[d], and its pair is marked as `taken`. Return 0 if `offsets`
    cannot hold them all. `direction` comes zeroed, and gets d + 1 at each offset.
    """
    count = last = arc_of_first = 0
    for e in range(len(slots)):
        u, v = np.int64(head[2 * e]), np.int64(head[2 * e + 1])
        if v - u != last:  # like edges come in long runs
            last, offset = int(v - u), abs(v - u)
            if not direction[offset]:
                if count == len(offsets):
                    return 0
                offsets[count], direction[offset] = offset, count + 1
                count += 1
            arc_of_first = 2 * (int(direction[offset]) - 1) * len(direction) + (2 * last if v < u else 1)
        slots[e] = arc_of_first + 2 * u
        taken[slots[e] >> 1] = True
    return count


@kernel
def set_both_ways(slots: Offsets, weight: Floats, capacity: Floats) -> None:
    for e in range(len(slots)):
        capacity[slots[e]] = capacity[slots[e] ^ 1] = weight[e]


@kernel
def _around(net: FlowNetwork, v: int) -> range:
    """Return the places of v's arcs, for `_follow`."""
    row = 0 if net.lattice else np.int64(v)
    return range(np.uint64(net.start[row]), np.uint64(net.start[row + 1]))


@kernel
def _follow(net: FlowNetwork, v: int, i: int) -> tuple[Any, Any]:
    """Return an arc out of v, and the node that it leads to. In a lattice, that may be past the last node."""
    if net.lattice:
        return np.uint32(v + v + net.arcs[i]), np.uint32(v + net.head[i])
    return net.arcs[i], net.head[net.arcs[i]]


@kernel
def plant(net: FlowNetwork, low: int, high: int, noise: float, both: bool) -> None:
    """Fill the paths source -> v -> w -> sink, which need no search. Then root a tree at each terminal arc.

    The cut is read off the source's tree alone, so unless `both`, the sink's grows only where it is disturbed.
    A node that comes with the status PASSIVE keeps it.
    """
    excess, capacity = net.excess, net.capacity
    for v in range(low, high):
        spare = excess[v]
        if net.status[v] != PASSIVE and 0.0 < spare < np.inf:
            for i in _around(net, v):
                arc, w = _follow(net, v, i)
                if low <= w < high and excess[w] < 0.0:
                    flow = min(spare, capacity[arc], -excess[w])
                    spare -= flow
                    excess[w] += flow
                    capacity[arc] -= flow
                    capacity[arc ^ 1] += flow
            excess[v] = spare
    for v in range(low, high):
        net.tree[v] = SOURCE if excess[v] > noise else SINK if excess[v] < -noise else FREE
        net.status[v] &= (excess[v] > noise) | (both & (excess[v] < -noise))
        net.parent[v], net.depth[v], net.stamp[v] = ROOT, 1, 0


@kernel
def search(net: FlowNetwork, low: int, high: int, time: int, turn: int) -> tuple[int, int]:
    """Grow, augment and adopt for about `turn` steps. Return the outcome, and the time, which counts paths."""
    tree, status, queue = net.tree, net.status, net.queue
    front, waiting, steps = low, 0, 0
    for v in range(low, high):
        if status[v] != PASSIVE:
            status[v], queue[low + waiting] = QUEUED, v
            waiting += 1
    while waiting and steps < turn:
        v = queue[front]
        side, bridge, after = tree[v], -1, PASSIVE
        for i in _around(net, v):
            if side == FREE:
                break
            arc, w = _follow(net, v, i)
            back = arc ^ 1
            if not low <= w < high:
                after = AT_SEAM
            elif tree[w] != side and net.capacity[back ^ side] > 0.0:
                if tree[w] != FREE:
                    bridge = back ^ side
                    break
                tree[w], net.parent[w], net.above[w] = side, back, v
                net.depth[w], net.stamp[w] = net.depth[v] + 1, net.stamp[v]
                if status[w] != QUEUED:
                    status[w], queue[_ring(front + waiting, low, high)] = QUEUED, w
                    waiting += 1
        if bridge < 0:
            status[v], front, waiting = after, _ring(front + 1, low, high), waiting - 1
            continue
        time += 1
        orphans, length = _augment(net, bridge, v if side == SOURCE else w, w if side == SOURCE else v, low)
        if orphans < 0:
            return UNBOUNDED, time
        steps += length
        if orphans:
            woken, work = _adopt(net, orphans, low, high, front + waiting, time)
            waiting, steps = waiting + woken, steps + work
    return PAUSED if waiting else FINISHED, time


@kernel
def _ring(place: int, low: int, high: int) -> int:
    return place if place < high else place - (high - low)


@kernel
def _augment(net: FlowNetwork, bridge: int, tail: int, head: int, low: int) -> tuple[int, int]:
    """Fill the path through the arc `bridge`. Return the number of orphans (-1 if it never fills), and its length."""
    capacity, parent = net.capacity, net.parent
    flow, orphans, length = capacity[bridge], 0, 0
    for side in (SOURCE, SINK):
        v = tail if side == SOURCE else head
        while parent[v] != ROOT:
            flow, v, length = min(flow, capacity[parent[v] ^ side]), net.above[v], length + 1
        flow = min(flow, abs(net.excess[v]))
    if flow == np.inf:
        return -1, length
    capacity[bridge] -= flow
    capacity[bridge ^ 1] += flow
    for side in (SOURCE, SINK):
        v = tail if side == SOURCE else head
        while parent[v] != ROOT:
            arc, above = parent[v] ^ side, net.above[v]
            capacity[arc] -= flow
            capacity[arc ^ 1] += flow
            if capacity[arc] == 0.0:
                parent[v], net.orphans[low + orphans] = ORPHAN, v
                orphans += 1
            v = above
        net.excess[v] -= flow if side == SOURCE else -flow
        if net.excess[v] == 0.0:
            parent[v], net.orphans[low + orphans] = ORPHAN, v
            orphans += 1
    return orphans, length


@kernel
def _adopt(net: FlowNetwork, orphans: int, low: int, high: int, back: int, time: int) -> tuple[int, int]:
    """Give each orphan the parent nearest to a root, or else free it and orphan its children.

    Return how many nodes joined the `back` of the queue, and the work done.
    """
    tree, parent, depth, stamp = net.tree, net.parent, net.depth, net.stamp
    woken, work = 0, 0
    while orphans:
        orphans -= 1
        v = net.orphans[low + orphans]
        side, nearest = tree[v], ROOT
        for i in _around(net, v):
            arc, w = _follow(net, v, i)
            work += 1
            if not (low <= w < high and tree[w] == side and net.capacity[arc ^ side] > 0.0):
                continue
            above, distance = w, 0
            while stamp[above] != time and parent[above] < ORPHAN:
                above, distance = net.above[above], distance + 1
            if parent[above] == ORPHAN:
                continue
            distance += 1 if parent[above] == ROOT else depth[above]
            if distance < nearest:
                nearest, parent_arc, parent_node = distance, arc, w
            while w != above:  # note the distances, so that the next orphan need not walk this way again
                depth[w], stamp[w] = distance, time
                w, distance = net.above[w], distance - 1
        if nearest != ROOT:
            parent[v], net.above[v], depth[v], stamp[v] = parent_arc, parent_node, nearest + 1, time
            continue
        tree[v] = FREE
        for i in _around(net, v):
            arc, w = _follow(net, v, i)
            if low <= w < high and tree[w] == side:
                if net.capacity[arc ^ side] > 0.0 and net.status[w] != QUEUED:
                    net.status[w], net.queue[_ring(back + woken, low, high)] = QUEUED, w
                    woken += 1
                if parent[w] == arc ^ 1:
                    parent[w], net.orphans[low + orphans] = ORPHAN, w
                    orphans += 1
    return woken, work
