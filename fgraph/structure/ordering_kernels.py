"""Greedy elimination orders, and the graph search that sweeps and trees use."""

from typing import NamedTuple

import numpy as np

from ..runtime.arrays import Floats, Ints, filled, transpose
from ..runtime.jit import kernel
from ..runtime.lanes import borrowed

FINISHED, OUT_OF_ROOM, GAVE_UP = 0, 1, 2
_LAST = 2**62


class Heuristic(NamedTuple):
    """How to choose the next variable: the lowest stage first, then the lowest level, then the best score."""

    stage: Ints  # [variables] a hard constraint on the order
    level: Ints  # [variables] the distance from where a sweep starts
    free_below: float  # a variable whose clique has fewer bits than this need not wait for the sweep
    by_fill: bool  # score by the weight of the edges that elimination would add; else by the degree
    weight: Floats  # [variables] an edge weighs the product of its ends' weights
    noise: Floats  # [variables] multiplies the score, so that restarts differ


class _Graph(NamedTuple):
    head: Ints  # [variables] adjacency as linked lists; eliminated variables are unlinked lazily
    link: Ints
    target: Ints
    edge_set: Ints  # a hash set, so that testing an edge at a hub costs no more than elsewhere
    degree: Ints  # [variables] -1 once eliminated
    around: Floats  # [variables] the total weight of the neighbours
    fill: Floats  # [variables] the total weight of the missing edges between neighbours
    bits: Floats  # [variables] log2 of the table over the variable and its neighbours


@kernel
def greedy_order(
    log_cards: Floats, scope_start: Ints, scope: Ints, rule: Heuristic, give_up: float, room: int
) -> tuple[int, Ints, float, int]:
    """Eliminate the best-scoring variable, join its neighbours, and repeat.

    Return (status, order, entries in all cliques, steps taken). It gives up once the entries pass
    `give_up`. `room` is the most edges that the graph may ever hold, and a power of two. Scores are kept
    up to date edge by edge, so the time is close to linear in the size of the triangulated graph.
    """
    n = len(log_cards)
    graph = _Graph(
        filled(n, -1),
        np.empty(2 * room, np.int64),
        np.empty(2 * room, np.int64),
        filled(2 * room, -1),
        filled(n, 0),
        np.zeros(n),
        np.zeros(n),
        log_cards.copy(),
    )
    order, clique, spare = filled(n, 0), filled(n, 0), filled(n, 0)
    stale, is_stale = filled(n + 1, 0), filled(n, 0)  # whose score changed; stale[n] counts them
    edges, steps, entries = 0, 0, 0.0
    for f in range(len(scope_start) - 1):
        members = scope[scope_start[f] : scope_start[f + 1]]
        edges, cost = _join(graph, members, edges, log_cards, rule, spare, stale, is_stale)
        steps += cost
        if edges < 0:
            return OUT_OF_ROOM, order, entries, steps

    # A tournament tree finds the best variable: each node holds the better of its two children.
    tier, score, winner = filled(n, _LAST), np.zeros(n), filled(2 * n, 0)
    for v in range(n):
        winner[n + v] = v
        _mark(v, stale, is_stale)
    for node in range(n - 1, 0, -1):
        winner[node] = min(winner[2 * node], winner[2 * node + 1])

    for position in range(n):
        steps += 4 * stale[n]
        _rescore(graph, rule, stale, is_stale, tier, score, winner)
        v = order[position] = winner[1]
        entries += 2.0 ** graph.bits[v]
        if entries > give_up:
            return GAVE_UP, order, entries, steps
        members = clique[: _neighbours(graph, v, clique)]
        if not rule.by_fill or graph.fill[v] > 0:
            edges, cost = _join(graph, members, edges, log_cards, rule, spare, stale, is_stale)
            steps += cost
            if edges < 0:
                return OUT_OF_ROOM, order, entries, steps
        for u in members:
            # The neighbours of u that v does not share stop counting as missing edges to v.
            apart = graph.around[u] - rule.weight[v] - (graph.around[v] - rule.weight[u])
            graph.fill[u] -= rule.weight[v] * apart
            graph.around[u] -= rule.weight[v]
            graph.bits[u] -= log_cards[v]
            graph.degree[u] -= 1
            _mark(u, stale, is_stale)
        graph.degree[v] = -1
        _mark(v, stale, is_stale)
    return FINISHED, order, entries, steps


@kernel
def _join(
    graph: _Graph,
    members: Ints,
    edges: int,
    log_cards: Floats,
    rule: Heuristic,
    spare: Ints,
    stale: Ints,
    is_stale: Ints,
) -> tuple[int, int]:
    """Make `members` a clique. Return the new number of edges (-1 if out of room) and the steps taken."""
    graph, members, log_cards, rule = borrowed((graph, members, log_cards, rule))
    spare, stale, is_stale = borrowed((spare, stale, is_stale))
    head, link, target, edge_set, degree, around, fill, bits = graph
    weight, n, steps = rule.weight, len(head), 0
    for i in range(len(members)):
        steps += i
        for j in range(i):
            a, b = members[i], members[j]
            slot = _slot(edge_set, a, b, n)
            if edge_set[slot] >= 0:
                continue
            if 2 * edges == len(link):
                return -1, steps
            if degree[a] > degree[b]:
                a, b = b, a
            shared = 0.0
            if rule.by_fill:
                steps += degree[a]
                for k in range(_neighbours(graph, a, spare)):
                    c = spare[k]
                    if edge_set[_slot(edge_set, b, c, n)] >= 0:
                        fill[c] -= weight[a] * weight[b]
                        shared += weight[c]
                        _mark(c, stale, is_stale)
            edge_set[slot] = min(a, b) * n + max(a, b)
            for end in range(2 * edges, 2 * edges + 2):
                fill[a] += weight[b] * (around[a] - shared)
                around[a] += weight[b]
                bits[a] += log_cards[b]
                degree[a] += 1
                target[end], link[end], head[a] = b, head[a], end
                a, b = b, a
            edges += 1
    return edges, steps


@kernel
def _slot(edge_set: Ints, a: int, b: int, n: int) -> int:
    """Return where edge (a, b) is in the hash set, or the empty slot where it would go."""
    low, high, mask = min(a, b), max(a, b), len(edge_set) - 1
    slot = ((low * 0x9E3779B1 + high * 0x2545F491) >> 12) & mask
    while edge_set[slot] >= 0 and edge_set[slot] != low * n + high:
        slot = (slot + 1) & mask
    return slot


@kernel
def _neighbours(graph: _Graph, v: int, found: Ints) -> int:
    graph, found = borrowed((graph, found))
    head, link, target, degree = graph.head, graph.link, graph.target, graph.degree
    count, previous, end = 0, -1, head[v]
    while end >= 0:
        if degree[target[end]] >= 0:
            found[count], previous = target[end], end
            count += 1
        elif previous < 0:
            head[v] = link[end]
        else:
            link[previous] = link[end]
        end = link[end]
    return count


@kernel
def _mark(v: int, stale: Ints, is_stale: Ints) -> None:
    stale, is_stale = borrowed((stale, is_stale))
    if not is_stale[v]:
        is_stale[v], stale[stale[-1]] = 1, v
        stale[-1] += 1


@kernel
def _rescore(
    graph: _Graph, rule: Heuristic, stale: Ints, is_stale: Ints, tier: Ints, score: Floats, winner: Ints
) -> None:
    graph, rule, stale, is_stale = borrowed((graph, rule, stale, is_stale))
    tier, score, winner = borrowed((tier, score, winner))
    n = len(tier)
    for v in stale[: stale[n]]:
        is_stale[v] = 0
        level = rule.level[v] if graph.bits[v] >= rule.free_below else 0
        tier[v] = rule.stage[v] * n + level if graph.degree[v] >= 0 else _LAST
        size = graph.bits[v] / 256  # the smaller table breaks a tie
        score[v] = ((graph.fill[v] if rule.by_fill else graph.around[v]) + size) * rule.noise[v]
        node = (n + v) // 2
        while node:
            a, b = winner[2 * node], winner[2 * node + 1]
            if tier[b] < tier[a] or (tier[b] == tier[a] and (score[b] < score[a] or (score[b] == score[a] and b < a))):
                a = b
            if winner[node] == a and a != v:
                break
            winner[node] = a
            node //= 2
    stale[n] = 0


@kernel
def graph_search(n: int, scope_start: Ints, scope: Ints, roots: Ints, depth_first: bool) -> tuple[Ints, Ints, int]:
    """Search a factor graph from each root that has not been reached yet.

    Return the variables in the order reached, their distances from their root, and a factor that closes a
    loop (-1 if there is none).
    """
    on_start, on = transpose(scope_start, scope, n)
    order, waiting, distance, seen = (filled(n, 0), filled(n, 0), filled(n, -1), filled(len(scope_start) - 1, 0))
    count, front, back, loop = 0, 0, 0, -1
    for root in roots:
        if distance[root] < 0:
            distance[root], waiting[back] = 0, root
            back += 1
        while front < back:
            front, back = (front, back - 1) if depth_first else (front + 1, back)  # a stack or a queue
            v = order[count] = waiting[back if depth_first else front - 1]
            count += 1
            for f in on[on_start[v] : on_start[v + 1]]:
                for i in range(scope_start[f], 0 if seen[f] else scope_start[f + 1]):
                    if distance[scope[i]] < 0:
                        distance[scope[i]], waiting[back] = distance[v] + 1, scope[i]
                        back += 1
                    elif scope[i] != v and loop < 0:
                        loop = f
                seen[f] = 1
    return order[:count], distance, loop


@kernel
def spanning_forest(n: int, scope_start: Ints, scope: Ints, factors: Ints) -> Ints:
    """Take the `factors` in turn, and return those that close no loop with the ones taken before (Kruskal)."""
    leader, seen, taken, count = np.arange(n), filled(n, -1), np.empty(len(factors), np.int64), 0
    for f in factors:
        variables, closes_loop = scope[scope_start[f] : scope_start[f + 1]], False
        for v in variables:
            closes_loop |= seen[_leader(leader, v)] == f
            seen[_leader(leader, v)] = f
        if not closes_loop:
            for v in variables:
                leader[_leader(leader, v)] = _leader(leader, variables[0])
            taken[count] = f
            count += 1
    return taken[:count]


@kernel
def _leader(leader: Ints, v: int) -> int:
    while leader[v] != v:
        leader[v] = leader[leader[v]]
        v = leader[v]
    return v
