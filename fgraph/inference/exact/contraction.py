"""Run the steps that `buckets.py` plans. One loop does all the arithmetic of exact inference."""

import math

import numpy as np

from ...runtime.arrays import Floats, Ints, Offsets
from ...runtime.jit import kernel
from ...runtime.lanes import borrowed
from ..semiring import IN_LOGS, TINY, plus, times, zero
from .buckets import Steps
from .pool import Pool

TILE = 2048  # the innermost loops cover about this many entries, which stay in the fastest cache
KEPT, SUMMED = 0, 1
NEEDS_LOGS = -1


@kernel
def run(
    steps: Steps, pool: Pool, first: int, stop: int, share: tuple[int, int, int], out: Floats
) -> tuple[int, float, float]:
    """Make tables first..stop-1. Return (`stop` or NEEDS_LOGS, and the peak and low of what it wrote last).

    `share` = (side, part, parts) does only one part of the KEPT or the SUMMED range, so that threads can
    share a large step. A part of the sum goes to `out`, and the caller adds the parts up.
    """
    steps, pool, out = borrowed((steps, pool, out))
    widest, most_states = 1, 1
    for t in range(first, stop):
        for table in (t, steps.left[t], steps.right[t]):
            widest = max(widest, steps.start[table + 1] - steps.start[table])
    for card in steps.cards:
        most_states = max(most_states, card)
    tile = np.empty((2, 2, max(TILE, 16 * most_states)), np.uint32)
    outer = np.empty((2, 2 * widest + 1, 3), np.int64)

    values, place, peak, low = pool.values, pool.place, 0.0, 0.0
    for t in range(first, stop):
        a, b = steps.left[t], steps.right[t]
        # Divide by the operands' peaks, so that the result is neither tiny nor huge.
        if IN_LOGS:
            shift = pool.peak[a] + pool.peak[b] if min(pool.peak[a], pool.peak[b]) > -np.inf else 0.0
            gain = -shift
        else:
            exponent = math.frexp(pool.peak[a] * pool.peak[b])[1]
            if pool.low[a] * pool.low[b] < TINY * max(1.0, pool.peak[a] * pool.peak[b]):
                return NEEDS_LOGS, peak, low
            shift, gain = float(exponent), math.ldexp(1.0, -exponent)
        target = out if share[0] == SUMMED else values[place[t] :]
        kept, summed = _lay_out(steps, t, tile, outer)
        peak, low = _contract(values[place[a] :], values[place[b] :], target, gain, tile, outer, kept, summed, share)
        pool.scale[t], pool.peak[t], pool.low[t] = pool.scale[a] + pool.scale[b] + shift, peak, low
    return stop, peak, low


@kernel
def _lay_out(steps: Steps, t: int, tile: Offsets, outer: Ints) -> tuple[int, int]:
    """Sort the axes of step t into KEPT and SUMMED, and each of those into a tile and the outer axes.

    tile[side, operand] lists the offset of every combination of the fastest axes. outer[side, 1:] lists the
    other axes as (length, stride in left, stride in right), and outer[side, 0] holds (their number,
    their combinations). Return the size of the tile on each side.
    """
    cards, start, scope, a, b = steps.cards, steps.start, steps.scope, steps.left[t], steps.right[t]
    i, j, k = start[a + 1], start[b + 1], start[t + 1]
    kept, summed, next_a, next_b, in_tile = 1, 1, 1, 1, True
    for side in range(2):
        tile[side, 0, 0] = tile[side, 1, 0] = outer[side, 0, 0] = 0
        outer[side, 0, 1] = 1
    while i > start[a] or j > start[b] or k > start[t]:
        in_a = scope[i - 1] if i > start[a] else -1
        in_b = scope[j - 1] if j > start[b] else -1
        in_t = scope[k - 1] if k > start[t] else -1
        v = max(in_a, in_b, in_t)
        card, stride_a, stride_b = cards[v], 0, 0
        if in_a == v:
            i, stride_a, next_a = i - 1, next_a, next_a * card
        if in_b == v:
            j, stride_b, next_b = j - 1, next_b, next_b * card
        side = KEPT if in_t == v else SUMMED
        k -= in_t == v
        in_tile = in_tile and (kept * summed * card <= TILE or kept * summed < 16)
        short_sum = side == SUMMED and summed == 1 and card < 8 and max(next_a, next_b) < 2**32
        if in_tile or short_sum:  # a short sum is best done in one pass, wherever its axis lies
            size = kept if side == KEPT else summed
            for n in range(size, size * card):
                tile[side, 0, n] = tile[side, 0, n - size] + stride_a
                tile[side, 1, n] = tile[side, 1, n - size] + stride_b
            kept, summed = (kept * card, summed) if side == KEPT else (kept, summed * card)
        else:
            n = outer[side, 0, 0] = outer[side, 0, 0] + 1
            outer[side, n, 0], outer[side, n, 1], outer[side, n, 2] = card, stride_a, stride_b
            outer[side, 0, 1] *= card
    return kept, summed


@kernel
def _outer_offsets(outer: Ints, side: int, index: int) -> tuple[int, int]:
    a, b, axis = 0, 0, 1
    while index:
        state, index = index % outer[side, axis, 0], index // outer[side, axis, 0]
        a, b, axis = a + state * outer[side, axis, 1], b + state * outer[side, axis, 2], axis + 1
    return a, b


@kernel
def _my_range(outer: Ints, side: int, share: tuple[int, int, int]) -> tuple[int, int]:
    count = outer[side, 0, 1]
    return (count * share[1] // share[2], count * (share[1] + 1) // share[2]) if share[0] == side else (0, count)


@kernel
def _contract(
    left: Floats,
    right: Floats,
    out: Floats,
    gain: float,
    tile: Offsets,
    outer: Ints,
    kept: int,
    summed: int,
    share: tuple[int, int, int],
) -> tuple[float, float]:
    """out[k] = gain * sum over s of left[k, s] * right[k, s]. Return the peak and low of what it wrote."""
    peak, low = zero(), np.inf
    first_block, stop_block = _my_range(outer, KEPT, share)
    first_term, stop_term = _my_range(outer, SUMMED, share)
    for block in range(first_block, stop_block):
        total = out[block * kept : (block + 1) * kept]
        for k in range(kept):
            total[k] = zero()
        block_a, block_b = _outer_offsets(outer, KEPT, block)
        for term in range(first_term, stop_term):
            term_a, term_b = _outer_offsets(outer, SUMMED, term)
            a, b = np.uint64(block_a + term_a), np.uint64(block_b + term_b)
            if summed >= 8 or summed > kept:  # the longer loop goes inside
                for k in range(kept):
                    i, j, value = a + tile[KEPT, 0, k], b + tile[KEPT, 1, k], zero()
                    for s in range(summed):
                        value = plus(value, times(left[i + tile[SUMMED, 0, s]], right[j + tile[SUMMED, 1, s]]))
                    total[k] = plus(total[k], value)
                continue
            for s in range(0, summed - 1, 2):  # two terms at a time halve the passes over `total`
                i, j = a + tile[SUMMED, 0, s], b + tile[SUMMED, 1, s]
                p, q = a + tile[SUMMED, 0, s + 1], b + tile[SUMMED, 1, s + 1]
                for k in range(kept):
                    x, y = tile[KEPT, 0, k], tile[KEPT, 1, k]
                    total[k] = plus(total[k], plus(times(left[i + x], right[j + y]), times(left[p + x], right[q + y])))
            if summed % 2:
                i, j = a + tile[SUMMED, 0, summed - 1], b + tile[SUMMED, 1, summed - 1]
                for k in range(kept):
                    total[k] = plus(total[k], times(left[i + tile[KEPT, 0, k]], right[j + tile[KEPT, 1, k]]))
        for k in range(kept):
            total[k] = times(total[k], gain)
        peak, low = _widen(total, peak, low)
    return peak, low


@kernel
def _widen(values: Floats, peak: float, low: float) -> tuple[float, float]:
    """Extend the largest value so far, and the smallest that is not zero. Logs have no use for the second."""
    if IN_LOGS:
        for k in range(len(values)):
            peak = max(peak, values[k])
        return peak, low
    # Weights sort like their bits, and only integer maxima vectorise. Taking 1 off sends zero round to the top.
    bits, unit = values.view(np.uint64), np.uint64(1)
    high, least = np.float64(peak).view(np.uint64), np.float64(low).view(np.uint64) - unit
    for k in range(len(bits)):
        high, least = max(high, bits[k]), min(least, bits[k] - unit)
    return np.uint64(high).view(np.float64), np.uint64(least + unit).view(np.float64)
