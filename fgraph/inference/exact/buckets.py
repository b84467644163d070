"""Turn an elimination order into a list of steps, each of which multiplies two tables and sums.

Variables are numbered here by their place in the order. Table 0 is the number 1, tables 1..F are the
factors, and each later table t is made by one step:

    table[t] = sum of table[left[t]] * table[right[t]] over the variables that are not in scope[t]

The steps of variable elimination form a binary tree (Shenoy's binary join tree). Passing messages back
down it takes steps of the same kind, so nothing is divided and no clique's table is ever stored.
"""

from typing import NamedTuple

import numpy as np

from ...runtime.arrays import Floats, Ints, filled
from ...runtime.jit import kernel

UNIT = 0
_HELD = 8  # how many of a bucket's tables are compared when choosing which two to multiply next
_HOLES = 64


class Steps(NamedTuple):
    cards: Ints  # [variables]
    start: Ints  # [tables + 1] table t is over scope[start[t]:start[t + 1]], in increasing order
    scope: Ints
    left: Ints  # [tables] -1 for table 0 and the factors
    right: Ints  # [tables]
    size: Floats  # [tables] entries; floats, because a hopeless plan overflows an integer
    work: Floats  # [tables] multiplications in the step that makes it


@kernel
def collect_steps(cards: Ints, scope_start: Ints, scope: Ints, eliminated: int, limit: Ints) -> tuple[Steps, Ints]:
    """Plan bucket elimination of the first `eliminated` variables. Also return each step's bucket.

    Bucket v may sum out any variable below limit[v] that no other table still holds. The textbook has
    limit[v] = v + 1. A higher limit sums variables out before their turn, which keeps tables smaller.
    """
    factors = len(scope_start) - 1
    room = 2 * factors + eliminated + 4
    start, left, right, made_in = filled(room + 1, 0), filled(room, -1), filled(room, -1), filled(room, -1)
    size, work = np.ones(room), np.zeros(room)
    items = np.empty(4 * len(scope) + 16, np.int64)
    holders = filled(len(cards), 0)  # how many waiting tables hold each variable
    first, following = filled(eliminated + 1, -1), filled(room, -1)  # each bucket is a linked list

    for t in range(1, factors + 1):
        start[t + 1] = scope_start[t]
        for i in range(start[t], start[t + 1]):
            v, j = scope[i], i
            while j > start[t] and items[j - 1] > v:
                items[j] = items[j - 1]
                j -= 1
            items[j] = v
            holders[v] += 1
            size[t] *= cards[v]
    for t in range(factors, 0, -1):
        bucket = min(items[start[t]], eliminated) if start[t + 1] > start[t] else eliminated
        following[t], first[bucket] = first[bucket], t

    t, held = factors, filled(_HELD, 0)
    for bucket in range(eliminated + 1):
        waiting, count = first[bucket], 0
        if waiting < 0 and bucket < eliminated:
            continue
        while True:
            while waiting >= 0 and count < _HELD:
                held[count], waiting = waiting, following[waiting]
                count += 1
            while count < 2:
                held[count] = UNIT
                count += 1
            i, j = _cheapest_pair(cards, start, items, held, count)
            t += 1
            a, b = left[t], right[t] = held[i], held[j]
            items = _with_room(items, start[t] + start[a + 1] - start[a] + start[b + 1] - start[b])
            below = limit[bucket] if bucket < eliminated else 0
            size[t], work[t] = _merge_scopes(cards, start, items, a, b, t, holders, below)
            made_in[t] = bucket
            count -= 1
            held[i], held[j] = t, held[count]
            if count == 1 and waiting < 0:
                break
        if work[t] > 1e60:  # hopeless, and the scopes would soon fill the memory
            break
        parent = min(items[start[t]], eliminated) if start[t + 1] > start[t] else eliminated
        following[t], first[parent] = first[parent], t
    t += 1
    return Steps(cards, start[: t + 1], items[: start[t]], left[:t], right[:t], size[:t], work[:t]), made_in[:t]


@kernel
def _cheapest_pair(cards: Ints, start: Ints, items: Ints, held: Ints, count: int) -> tuple[int, int]:
    """Return the positions i < j of the two held tables whose product is smallest."""
    best, best_i, best_j = np.inf, 0, 1
    for j in range(1, count if count > 2 else 0):
        for i in range(j):
            p, p_end, q, q_end = start[held[i]], start[held[i] + 1], start[held[j]], start[held[j] + 1]
            size = 1.0
            while (p < p_end or q < q_end) and size < best:
                u, v = items[p] if p < p_end else len(cards), items[q] if q < q_end else len(cards)
                size *= cards[min(u, v)] + 1e-6  # of two equal sizes, the one with fewer variables
                p += u <= v
                q += v <= u
            if size < best:
                best, best_i, best_j = size, i, j
    return best_i, best_j


@kernel
def _merge_scopes(
    cards: Ints, start: Ints, items: Ints, a: int, b: int, t: int, holders: Ints, below: int
) -> tuple[float, float]:
    """Write the scope of the step t that multiplies a and b. Return its size and its work."""
    p, q, end, size, work = start[a], start[b], start[t], 1.0, 1.0
    while p < start[a + 1] or q < start[b + 1]:
        u, v = items[p] if p < start[a + 1] else len(cards), items[q] if q < start[b + 1] else len(cards)
        p += u <= v
        q += v <= u
        variable = min(u, v)
        holders[variable] -= u == v
        work *= cards[variable]
        if holders[variable] > 1 or variable >= below:
            items[end] = variable
            end += 1
            size *= cards[variable]
    start[t + 1] = end
    return size, work


@kernel
def _with_room(items: Ints, needed: int) -> Ints:
    if needed <= len(items):
        return items
    larger = np.empty(2 * needed, np.int64)
    for i in range(len(items)):
        larger[i] = items[i]
    return larger


@kernel
def distribute_steps(up: Steps, wanted: Ints, eliminated: int, everywhere: bool) -> tuple[Steps, Ints, Ints]:
    """Add the steps that pass messages back down the tree and read off the `wanted` marginals.

    down[t] is the product of the factors of t's component that are not below t, summed to the scope of t, so that
    table[t] * table[down[t]] is that scope's marginal. Only the messages that lead to a wanted variable
    are planned, unless `everywhere`. Return the steps, `down`, and the table of each wanted marginal.
    If a variable is never eliminated (the row of a batch), every marginal keeps it as its last axis.
    """
    cards, count = up.cards, len(up.left)
    source = filled(len(cards), -1)  # a marginal is read from the smallest table that holds its variable
    for t in range(1, count):
        if eliminated == len(cards) or (up.start[t + 1] > up.start[t] and up.scope[up.start[t + 1] - 1] >= eliminated):
            for v in up.scope[up.start[t] : up.start[t + 1]]:
                if source[v] < 0 or up.size[t] < up.size[source[v]]:
                    source[v] = t
    needed, first, following = filled(count, everywhere), filled(count, -1), filled(len(wanted), -1)
    for i in range(len(wanted)):
        t = source[wanted[i]]
        needed[t], following[i], first[t] = 1, first[t], i
    for t in range(count):
        if up.left[t] >= 0 and (needed[up.left[t]] or needed[up.right[t]]):
            needed[t] = 1

    room = 2 * count + len(wanted)
    start, items = filled(room + 1, 0), np.empty(2 * len(up.scope) + 2 * len(wanted), np.int64)
    left, right, size, work = filled(room, -1), filled(room, -1), np.ones(room), np.zeros(room)
    for t in range(count):
        start[t + 1], left[t], right[t], size[t], work[t] = (
            up.start[t + 1],
            up.left[t],
            up.right[t],
            up.size[t],
            up.work[t],
        )
    for i in range(len(up.scope)):
        items[i] = up.scope[i]

    down, marginal, new = filled(count, -1), filled(len(wanted), -1), count
    down[count - 1] = UNIT
    stack, top = filled(count, count - 1), 1  # depth first, so that few messages are alive at once
    while top:
        top -= 1
        t = stack[top]
        i = first[t]
        while i >= 0:
            items[start[new]], start[new + 1] = wanted[i], start[new] + 1
            left[new], right[new], size[new], work[new], marginal[i] = (t, down[t], cards[wanted[i]], size[t], new)
            if eliminated < len(cards):
                items[start[new + 1]] = eliminated
                start[new + 1] += 1
                size[new] *= cards[eliminated]
            new += 1
            i = following[i]
        child, sibling = left[t], right[t]
        for _ in range(2):
            if child > UNIT and start[child + 1] == start[child]:  # a whole component, which needs no message
                down[child], stack[top] = UNIT, child
                top += needed[child]
            elif child > UNIT and needed[child]:
                start[new + 1] = start[new] + start[child + 1] - start[child]
                for k in range(start[child + 1] - start[child]):
                    items[start[new] + k] = items[start[child] + k]
                left[new], right[new], size[new], work[new] = down[t], sibling, size[child], work[t]
                down[child], stack[top] = new, child
                new += 1
                top += 1
            child, sibling = sibling, child
    steps = Steps(cards, start[: new + 1], items[: start[new]], left[:new], right[:new], size[:new], work[:new])
    return steps, down, marginal


@kernel
def widest_step(steps: Steps) -> int:
    """Return the most variables that take part in one step."""
    seen, widest = filled(len(steps.cards), -1), 1
    for t in range(len(steps.left)):
        count = 0
        for operand in (steps.left[t], steps.right[t]):
            for i in range(steps.start[operand], steps.start[operand + 1] if operand >= 0 else 0):
                count += seen[steps.scope[i]] != t
                seen[steps.scope[i]] = t
        widest = max(widest, count)
    return widest


@kernel
def allocate(steps: Steps, results: Ints, reuse: bool) -> tuple[Ints, float]:
    """Give each table its place in one pool of memory. Return the places and the size of the pool.

    The `results` lie end to end from place 1. With `reuse`, the others give up their place after their last use.
    """
    count = len(steps.left)
    place, last_use, top = filled(count, -1), filled(count, -1), 1.0
    for t in range(count):
        if steps.left[t] >= 0:
            last_use[steps.left[t]] = last_use[steps.right[t]] = t
    place[UNIT], last_use[UNIT] = 0, -1
    for t in results:
        if t != UNIT:
            place[t], last_use[t] = int(min(top, 2.0**62)), -1
            top += steps.size[t]
    hole_start, hole_size, holes = np.zeros(_HOLES), np.zeros(_HOLES), 0
    for t in range(count):
        size, best = steps.size[t], -1
        if place[t] < 0:
            for h in range(holes if size >= _HOLES else 0):
                if hole_size[h] >= size and (best < 0 or hole_size[h] < hole_size[best]):
                    best = h
            place[t] = int(min(top if best < 0 else hole_start[best], 2.0**62))
            if best < 0:
                top += size
            else:
                hole_start[best] += size
                hole_size[best] -= size
        for operand in (steps.left[t], steps.right[t]):
            if reuse and operand >= 0 and last_use[operand] == t and steps.size[operand] >= _HOLES:
                holes = _release(hole_start, hole_size, holes, float(place[operand]), steps.size[operand])
    return place, top


@kernel
def _release(hole_start: Floats, hole_size: Floats, holes: int, start: float, size: float) -> int:
    """Add a hole, joined to any that it touches. A full list forgets its smallest hole."""
    for h in range(holes - 1, -1, -1):
        touches = hole_start[h] + hole_size[h] == start or start + size == hole_start[h]
        if touches:
            start, size = min(start, hole_start[h]), size + hole_size[h]
        if touches or hole_size[h] == 0:
            holes -= 1
            hole_start[h], hole_size[h] = hole_start[holes], hole_size[holes]
    slot = holes
    if holes == _HOLES:
        slot = 0
        for h in range(holes):
            if hole_size[h] < hole_size[slot]:
                slot = h
    hole_start[slot], hole_size[slot] = start, size
    return min(holes + 1, _HOLES)
