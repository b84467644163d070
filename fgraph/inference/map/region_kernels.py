"""Choosing a region for a search over large neighbourhoods."""

from ...core.tables import Tables
from ...runtime.arrays import Flags, Floats, Ints
from ...runtime.jit import kernel


@kernel
def spread(tables: Tables, around: tuple[Ints, Ints], free: Flags, draws: Floats, region: Ints, queue: Ints) -> int:
    """Fill `region` by a ragged breadth-first search over the `free` variables. Return how many it found.

    `around` lists each variable's factors. Step i takes the waiting variable that is a share draws[i] of the way
    along the queue. When none is waiting, it takes the next free variable after region[0].
    """
    n, front, back, seed = len(free), 0, 0, region[0]
    for count in range(len(region)):
        for _ in range(n):
            if front < back:
                break
            if free[seed]:
                free[seed], queue[back], back = False, seed, back + 1
            seed = (seed + 1) % n
        if front == back:
            return count
        chosen = front + int(draws[count] * (back - front))
        v, queue[chosen] = queue[chosen], queue[front]
        region[count], front = v, front + 1
        for f in around[1][around[0][v] : around[0][v + 1]]:
            for u in tables.scope[tables.scope_start[f] : tables.scope_start[f + 1]]:
                if free[u]:
                    free[u], queue[back], back = False, u, back + 1
    return len(region)
