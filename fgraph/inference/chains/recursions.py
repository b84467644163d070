"""Forward, backward and Viterbi on chains: the kernels that HMMs and linear-chain CRFs share.

A path y has the weight start(y_0) node_0(y_0) prod_t edge_t(y_{t-1}, y_t) node_t(y_t) stop(y_last). With K states:

- `first[s]` is where sequence s begins; the sequences lie end to end. A call does positions `low` to `high`.
- `nodes[node_of[t]]` is node_t, so that positions with the same symbol share a row.
- `edges` holds one K x K table, or with `per_step` = 1 one for each position, in the layout of `in_lanes`.
- `ends` is (start, stop).
- `work` is [3, K rounded up to whole lanes], and `work_lanes` is the same memory as rows of lanes.
"""

import threading
from typing import Any

import numpy as np

from ...runtime.arrays import Floats, Ints, Offsets
from ...runtime.jit import kernel
from ...runtime.lanes import LANES, LaneRows, Lanes, exp, lane, maximum, minimum, rows_of, splat, where
from ..semiring import MAXIMIZE, times, zero

# Underflow drops at most 1e-308 from a message. That cannot matter while each state is still predicted with
# more than this probability, and each reading keeps more than this share of the total.
FLOOR = 1e-100
PRECISE_SCORE = 1e8  # below this, a sum of log weights has eight digits after the point
_per_thread = threading.local()


def lane_rows(count: int) -> Floats:
    """Return [count, LANES] numbers, not yet set. They start on a cache line and share none with other data."""
    memory = np.empty((count + 2) * LANES)
    skip = LANES - memory.__array_interface__["data"][0] // 8 % 8
    return memory[skip : skip + count * LANES].reshape(count, LANES)


def workspace(strips: int) -> tuple[Floats, Floats]:
    """Return this thread's `work` and `work_lanes`. Making them anew would be a tenth of tagging a sentence."""
    kept: dict[Any, tuple[Floats, Floats]] = vars(_per_thread)
    if strips not in kept:
        lanes = lane_rows(3 * strips)
        lanes.fill(0.0)
        kept[strips] = lanes.reshape(3, -1), lanes
    return kept[strips]


def in_lanes(log_tables: Floats) -> Floats:
    """Cut tables [E, K, K] into strips of LANES columns, [E, strips, K] rows in all, padded with log 0."""
    count, states, _ = log_tables.shape
    strips = -(-states // LANES)
    result = lane_rows(count * strips * states)
    result.fill(-np.inf)
    for b in range(strips):
        columns = log_tables[:, :, b * LANES : (b + 1) * LANES]
        result.reshape(count, strips, states, LANES)[:, b, :, : columns.shape[2]] = columns
    return result


def from_lanes(rows: Floats, states: int) -> Floats:
    """Undo `in_lanes`."""
    strips = -(-states // LANES)
    tables = rows.reshape(-1, strips, states, LANES).transpose(0, 2, 1, 3)
    return tables.reshape(-1, states, strips * LANES)[:, :, :states]


@kernel
def exponentiate(logs: Floats, shifts: Floats, out: Floats, out_lanes: Floats) -> float:
    """Set out = exp(logs - shifts), each row shifted by its largest entry. Return the least finite exponent."""
    for r in range(len(logs)):
        top = -np.inf
        for j in range(logs.shape[1]):
            top = logs[r, j] if logs[r, j] > top else top
        shifts[r] = top = top if top > -np.inf else 0.0
        for j in range(logs.shape[1]):
            out[r, j] = logs[r, j] - top
    rows, lowest, least = rows_of(out_lanes), splat(0.0), 0.0
    for r in range(len(out_lanes)):
        lowest = minimum(lowest, where(rows[r] > -np.inf, rows[r], 0.0))
        rows[r] = exp(rows[r])
    for i in range(LANES):
        least = min(least, lane(lowest, i))
    return least


@kernel
def column_sums(strip: LaneRows, source: Floats, row: Any, states: int) -> Lanes:
    """Return sum_i source[row, i] strip[i], or with MAXIMIZE its largest term, for sixteen columns at once."""
    total = splat(zero())
    for i in range(states):
        term = times(strip[i], source[row, i])
        total = maximum(total, term) if MAXIMIZE else total + term
    return total


@kernel
def propagate(source: Floats, row: Any, edges: Floats, table: int, states: int, work_lanes: Floats) -> None:
    """Set work[0, j] = sum_i source[row, i] edge(i, j), for sixteen j at a time."""
    strips, out, rows = (states + LANES - 1) // LANES, rows_of(work_lanes), rows_of(edges)
    for b in range(strips):
        out[b] = column_sums(rows[(table * strips + b) * states :], source, row, states)


@kernel
def forward(
    first: Ints,
    low: int,
    high: int,
    node_of: Offsets,
    nodes: Floats,
    edges: Floats,
    per_step: int,
    ends: Floats,
    work: Floats,
    work_lanes: Floats,
    alpha: Floats,
    scale: Floats,
    shifts: Floats,
    true_zeros: bool,
    log_z: Floats,
) -> bool:
    """alpha_t(j) = node_t(j) sum_i alpha_{t-1}(i) edge_t(i, j) / scale_{t-1}, and scale_t = sum_j alpha_t(j).

    Z is the product of the scales. `alpha` has a row for each position, or only two if Z alone is wanted.
    Return False if underflow may have lost a state that matters, so that the work needs `wide_chains.py`.
    """
    states, mask = nodes.shape[1], 1 if len(alpha) == 2 else -1
    lowest = 0.0 if true_zeros else -1.0
    for s in range(len(first) - 1):
        product, logs = 1.0, 0.0
        for t in range(max(first[s], low), min(first[s + 1], high)):
            now, r = np.uint64(t & mask), node_of[t]
            if t == first[s]:
                rescale = 1.0
                for j in range(states):
                    work[0, j] = ends[0, j]
            else:
                before = np.uint64((t - 1) & mask)
                rescale = 1.0 / scale[before]
                propagate(alpha, before, edges, t * per_step, states, work_lanes)
            total, faint = 0.0, 0
            for j in range(states):
                predicted = work[0, j] * rescale
                faint += (lowest < predicted) & (predicted < FLOOR)
                alpha[now, j] = value = predicted * nodes[r, j]
                total += value
            if t == first[s + 1] - 1:
                total = 0.0
                for j in range(states):
                    alpha[now, j] *= ends[1, j]
                    total += alpha[now, j]
            scale[now] = total
            if total < FLOOR or (faint and t > first[s]):
                return False
            # A logarithm at every step would cost as much as the step.
            product, logs = product * total, logs + shifts[r]
            if not FLOOR < product < 1 / FLOOR:
                product, logs = 1.0, logs + np.log(product)
        log_z[s] += logs + np.log(product)
    return True


@kernel
def propagate_and_count(
    edges: Floats, table: int, states: int, work: Floats, work_lanes: Floats, counts: Floats
) -> None:
    """`propagate` work[1], and add each of its terms, times work[2], to `counts`: those are the pair marginals."""
    strips, lanes = (states + LANES - 1) // LANES, rows_of(work_lanes)
    for b in range(strips):
        top = (table * strips + b) * states
        strip, counted = rows_of(edges)[top:], rows_of(counts)[top:]
        alpha, total = lanes[2 * strips + b], splat(0.0)
        for j in range(states):
            term = strip[j] * work[1, j]
            counted[j] = counted[j] + term * alpha
            total = total + term
        lanes[b] = total


@kernel
def backward(
    first: Ints,
    low: int,
    high: int,
    node_of: Offsets,
    nodes: Floats,
    edges: Floats,
    per_step: int,
    ends: Floats,
    work: Floats,
    work_lanes: Floats,
    alpha: Floats,
    scale: Floats,
    counts: Floats,
) -> None:
    """beta_{t-1}(i) = sum_j edge_t(i, j) node_t(j) beta_t(j) / scale_{t-1}, and alpha_t becomes alpha_t beta_t.

    With the scales of `forward` that product is the marginal. Here `edges` is transposed, and so is `counts`,
    which gains the marginals of neighbouring pairs unless it is empty. Beta itself is kept in work[0].
    """
    states = nodes.shape[1]
    for s in range(len(first) - 2, -1, -1):
        for t in range(min(first[s + 1], high) - 1, max(first[s], low) - 1, -1):
            now, r, is_last = np.uint64(t), node_of[t], t == first[s + 1] - 1
            if is_last:
                for j in range(states):
                    work[0, j] = 1.0 / scale[now]
            rescale = 1.0 / scale[t - 1] if t > first[s] else 1.0
            for j in range(states):
                ahead = work[0, j] * nodes[r, j] * rescale
                work[1, j] = ahead if alpha[now, j] > 0.0 else 0.0  # else it might overflow
                alpha[now, j] *= work[0, j]
            if is_last:
                for j in range(states):
                    work[1, j] *= ends[1, j]
            if t > first[s] and len(counts):
                for i in range(states):
                    work[2, i] = alpha[np.uint64(t - 1), i]
                propagate_and_count(edges, t * per_step, states, work, work_lanes, counts)
            elif t > first[s]:
                propagate(work, 1, edges, t * per_step, states, work_lanes)


@kernel
def viterbi(
    first: Ints,
    low: int,
    high: int,
    node_of: Offsets,
    nodes: Floats,
    edges: Floats,
    per_step: int,
    ends: Floats,
    work: Floats,
    work_lanes: Floats,
    delta: Floats,
    path: Ints,
    best: Floats,
) -> None:
    """delta_t(j) = node_t(j) + max_i (delta_{t-1}(i) + edge_t(i, j)). Prepare it with MAXIMIZE and IN_LOGS.

    The last row of a sequence includes `stop`. Its best entry goes into `best`, and its state into `path`.
    """
    states = nodes.shape[1]
    for s in range(len(first) - 1):
        for t in range(max(first[s], low), min(first[s + 1], high)):
            now, r = np.uint64(t), node_of[t]
            if t == first[s]:
                for j in range(states):
                    work[0, j] = ends[0, j]
            else:
                propagate(delta, np.uint64(t - 1), edges, t * per_step, states, work_lanes)
            for j in range(states):
                delta[now, j] = work[0, j] + nodes[r, j]
            if t == first[s + 1] - 1:
                best[s], path[now] = -np.inf, 0
                for j in range(states):
                    delta[now, j] += ends[1, j]
                    if delta[now, j] > best[s]:
                        best[s], path[now] = delta[now, j], j


@kernel
def backtrack(first: Ints, arriving: Floats, per_step: int, delta: Floats, path: Ints) -> None:
    """Complete each path from its last state: y_{t-1} = argmax_i delta_{t-1}(i) + arriving[t, y_t, i].

    Finding the one pointer that is needed is cheaper than storing all K of them on the way forward.
    """
    for s in range(len(first) - 1):
        for t in range(first[s + 1] - 1, first[s], -1):
            table, before, j = np.uint64(t * per_step), np.uint64(t - 1), np.uint64(path[t])
            top, choice = -np.inf, 0
            for i in range(delta.shape[1]):
                score = delta[before, i] + arriving[table, j, i]
                if score > top:
                    top, choice = score, i
            path[before] = choice
