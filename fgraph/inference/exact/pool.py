"""The memory that exact inference works in, and the copying of factors into and out of it."""

import math
from typing import NamedTuple

import numpy as np

from ...core.tables import Tables
from ...runtime.arrays import Flags, Floats, Ints, filled
from ...runtime.jit import kernel
from ...runtime.lanes import borrowed
from ..semiring import IN_LOGS, TINY, as_weight, one, over, plus, times, zero
from .buckets import Steps


class Pool(NamedTuple):
    """The numbers of all tables. Each is stored rescaled, so that long products stay in range.

    The true table is stored * 2**scale, or in logs, stored + scale. Scaling by powers of two rounds nothing.
    """

    values: Floats
    place: Ints  # [tables] where each starts in `values`
    scale: Floats  # [tables]
    peak: Floats  # [tables] the largest stored entry
    low: Floats  # [tables] the smallest stored entry that is not zero


@kernel
def load(tables: Tables, alive: Flags, rank: Ints, steps: Steps, pool: Pool) -> bool:
    """Copy the factors into the pool, with only their live states and with axes in elimination order.

    Return False if some factor's range needs logs.
    """
    tables, alive, rank, steps, pool = borrowed((tables, alive, rank, steps, pool))
    entries, axes = _scratch(tables, steps)
    pool.values[0] = pool.peak[0] = pool.low[0] = one()
    pool.scale[0] = 0.0
    for f in range(len(tables.first)):
        size = _live_entries(tables, alive, rank, steps, f, entries, axes)
        table, source = (pool.values[pool.place[f + 1] : pool.place[f + 1] + size], tables.values[tables.first[f] :])
        for j in range(size):
            table[j] = source[entries[j]]
        if not _convert(table, tables.is_log[f], pool, f + 1):
            return False
    return True


@kernel
def unload_beliefs(
    tables: Tables, alive: Flags, rank: Ints, steps: Steps, pool: Pool, down: Ints, first: Ints, beliefs: Floats
) -> bool:
    """Write the distribution of each factor's scope to beliefs[first[f]:], laid out like the factor.

    Return False if that needs logs.
    """
    entries, axes = _scratch(tables, steps)
    for f in range(len(tables.first)):
        size = _live_entries(tables, alive, rank, steps, f, entries, axes)
        own, rest, total = pool.values[pool.place[f + 1] :], pool.values[pool.place[down[f + 1]] :], zero()
        if not IN_LOGS and pool.low[f + 1] * pool.low[down[f + 1]] < TINY:
            return False
        for j in range(size):
            total = plus(total, times(own[j], rest[j]))
        for j in range(size):
            beliefs[first[f] + entries[j]] = as_weight(over(times(own[j], rest[j]), total))
    return True


@kernel
def _scratch(tables: Tables, steps: Steps) -> tuple[Ints, Ints]:
    largest = 1
    for t in range(len(tables.first) + 1):
        largest = max(largest, int(steps.size[t]))
    return filled(largest, 0), np.empty((len(tables.cards), 2), np.int64)


@kernel
def _live_entries(tables: Tables, alive: Flags, rank: Ints, steps: Steps, f: int, entries: Ints, axes: Ints) -> int:
    """List where each entry of factor f's pool table lies in the factor's own table. Return their number."""
    cards, state_start = tables.cards, tables.state_start
    step, entries[0] = 1, 0
    for i in range(tables.scope_start[f + 1] - 1, tables.scope_start[f] - 1, -1):
        v = tables.scope[i]
        axes[rank[v], 0], axes[rank[v], 1] = v, step
        for s in range(cards[v] if steps.cards[rank[v]] == 1 else 0):  # observed: its state picks a slice
            entries[0] += s * step * alive[state_start[v] + s]
        step *= cards[v]
    size = 1
    for i in range(steps.start[f + 2] - 1, steps.start[f + 1] - 1, -1):
        v, step, live = axes[steps.scope[i], 0], axes[steps.scope[i], 1], steps.cards[steps.scope[i]]
        copy = live
        for s in range(cards[v] - 1, -1 if live > 1 else cards[v], -1):
            if alive[state_start[v] + s]:
                copy -= 1
                for j in range(size):
                    entries[copy * size + j] = entries[j] + s * step
        size *= live
    return size


@kernel
def _convert(table: Floats, is_log: bool, pool: Pool, t: int) -> bool:
    """Turn a factor's own numbers into rescaled weights or logs."""
    nothing = -np.inf if is_log else 0.0
    peak, low = nothing, np.inf
    for value in table:
        peak, low = max(peak, value), min(low, value if value > nothing else np.inf)
    if peak == nothing:
        peak = low = 0.0 if is_log else 1.0
    if IN_LOGS:
        shift = peak if is_log else np.log(peak)
        for j in range(len(table)):
            table[j] = (table[j] if is_log else np.log(table[j])) - shift
        pool.scale[t], pool.peak[t], pool.low[t] = shift, 0.0, 0.0
        return True
    if is_log:
        for j in range(len(table)):
            table[j] = np.exp(table[j] - peak)
        pool.scale[t], pool.peak[t], pool.low[t] = peak / np.log(2.0), 1.0, np.exp(low - peak)
    else:
        exponent = max(math.frexp(peak)[1], -1000)
        gain = math.ldexp(1.0, -exponent)
        for j in range(len(table)):
            table[j] *= gain
        pool.scale[t], pool.peak[t], pool.low[t] = exponent, peak * gain, low * gain
    return pool.low[t] >= TINY
