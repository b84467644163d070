"""Methods that change one variable at a time, given its neighbours: Gibbs sampling and mean field."""

from typing import Any, NamedTuple

import numpy as np

from ...runtime.arrays import Floats, Ints, Offsets, filled
from ...runtime.jit import inlined, kernel, short_loops
from ..exact.backtracking import first_above


class Neighbourhoods(NamedTuple):
    """For each variable, the factors around it. An edge is one factor as seen from one of its variables."""

    state_start: Ints  # [variables + 1]
    prior: Floats  # [all states] logs of the evidence and the one-variable factors
    edge_start: Ints  # [variables + 1]
    first: Ints  # [edges] where the factor's log table starts in `values`; for a trellis, -1 - its place in `arcs`
    stride: Ints  # [edges] the step in that table for this variable's next state; for a trellis, its axis
    scale: Floats  # [edges] multiplies the table, so that factors can share one
    other_start: Ints  # [edges + 1] the factor's other variables
    other: Ints
    other_stride: Ints
    values: Floats
    arcs: Ints  # for each trellis factor: nodes, arcs, its place in `values`, then (from, axis, state, to) for each arc


@short_loops
@kernel
def gibbs_sweeps(
    sites: Neighbourhoods,
    order: Ints,
    states: Ints,
    betas: Floats,
    log_zero: float,
    random: Any,
    counts: Ints,
    gains: Floats,
) -> None:
    """For each beta, redraw the variables in `order` from p(x_v | the rest), where p = prior * factors^beta.

    An infinite beta takes the best state of prior * factors, which is ICM. A factor's log weight counts as at
    least `log_zero`. Each state drawn is added to `counts`, and gains[sweep] is the factors' gain in log weight.
    """
    most, nodes = 1, 0
    for e in range(len(sites.first) if len(sites.arcs) else 0):
        nodes = max(nodes, sites.arcs[-1 - sites.first[e]] if sites.first[e] < 0 else 0)
    for v in order:
        most = max(most, sites.state_start[v + 1] - sites.state_start[v])
    local, weights, forward = np.empty(most), np.empty(most), np.empty(nodes)
    for sweep in range(len(betas)):
        beta, gains[sweep] = betas[sweep], 0.0
        for v in order:
            first, k, best = sites.state_start[v], sites.state_start[v + 1] - sites.state_start[v], states[v]
            _local_logs(sites, v, k, states, log_zero, local, forward)
            for s in range(k):
                weights[s] = sites.prior[first + s] + (local[s] if beta == np.inf else beta * local[s])
            for s in range(k):
                best = s if weights[s] > weights[best] else best
            if beta < np.inf and weights[best] > -np.inf:
                peak, total = weights[best], 0.0
                for s in range(k):
                    total = weights[s] = total + (np.exp(weights[s] - peak) if s != best else 1.0)
                best = first_above(weights, 0, k, random.random())
            if best != states[v]:
                gains[sweep] += local[best] - local[states[v]]
            states[v] = best
            counts[first + best] += 1


@inlined
@short_loops
@kernel
def _local_logs(
    sites: Neighbourhoods, v: int, k: int, states: Ints, log_zero: float, local: Floats, forward: Floats
) -> None:
    """Set local[s] to the sum of the log factors around v, with v in state s and the others as they are."""
    for s in range(k):
        local[s] = 0.0
    for e in range(sites.edge_start[v], sites.edge_start[v + 1]):
        entry = sites.first[e]
        if entry < 0:
            for s in range(k):
                local[s] += max(_trellis_log(sites, e, s, states, forward), log_zero)
            continue
        for i in range(sites.other_start[e], sites.other_start[e + 1]):
            entry += states[sites.other[i]] * sites.other_stride[i]
        for s in range(k):
            local[s] += max(sites.scale[e] * sites.values[entry + s * sites.stride[e]], log_zero)


@kernel
def _trellis_log(sites: Neighbourhoods, e: int, own_state: int, states: Ints, forward: Floats) -> float:
    """Add up the paths that spell out the current assignment."""
    arcs, own = sites.arcs[-1 - sites.first[e] :], sites.stride[e]
    for node in range(arcs[0]):
        forward[node] = -np.inf if node else 0.0
    for arc in range(arcs[1]):
        source, target = arcs[3 + 4 * arc], arcs[6 + 4 * arc]
        axis, state = arcs[4 + 4 * arc], arcs[5 + 4 * arc]
        other = sites.other_start[e] + axis - (axis > own)
        current = own_state if axis == own else states[sites.other[other]]
        if state == current and forward[source] > -np.inf:
            forward[target] = np.logaddexp(forward[target], forward[source] + sites.values[arcs[2] + arc])
    return forward[arcs[0] - 1]


@short_loops
@kernel
def gibbs_odds(
    odds: Floats,
    edge_start: Offsets,
    other: Offsets,
    ratios: Floats,
    order: Ints,
    states: Ints,
    sweeps: int,
    seed: Any,
    counts: Ints,
) -> None:
    """`gibbs_sweeps` for binary variables in pairs, where the odds are a product of ratios[2 edge + other state].

    `order` has the len(odds) variables to redraw and then the others. The other arrays go by places in it.
    """
    current, ones = np.empty(len(order), np.uint8), np.zeros(len(odds), np.uint32)
    for i in range(len(order)):
        current[i] = states[order[i]]
    one, four = np.uint64(1), np.uint64(4)
    for _ in range(sweeps):
        e = np.uint64(0)
        for i in range(len(odds)):
            product, stop = odds[i], edge_start[np.uint64(i + 1)]
            while e + four <= stop:  # four at a time, which the compiler unrolls
                for _ in range(4):
                    product *= ratios[np.uint64(2) * e + current[other[e]]]
                    e += one
            while e < stop:
                product *= ratios[np.uint64(2) * e + current[other[e]]]
                e += one
            seed += np.uint64(0x9E3779B97F4A7C15)
            current[i] = drawn = _uniform(seed) * (1.0 + product) < product
            ones[i] += drawn
    for i in range(len(odds)):
        states[order[i]] = current[i]
        counts[2 * order[i]] += sweeps - ones[i]
        counts[2 * order[i] + 1] += ones[i]


@kernel
def _uniform(seed: Any) -> Any:
    """SplitMix64 (Steele, Lea and Flood, 2014). A call to NumPy's generator would take as long as the update."""
    seed = (seed ^ (seed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    seed = (seed ^ (seed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((seed ^ (seed >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@kernel
def colours(sites: Neighbourhoods) -> Ints:
    """Colour the variables so that neighbours differ. A sweep by colours never waits for the draw just made."""
    n = len(sites.edge_start) - 1
    colour, taken_by = filled(n, n), filled(n + 1, -1)
    for v in range(n):
        for i in range(sites.other_start[sites.edge_start[v]], sites.other_start[sites.edge_start[v + 1]]):
            taken_by[colour[sites.other[i]]] = v
        colour[v] = 0
        while taken_by[colour[v]] == v:
            colour[v] += 1
    return colour


@short_loops
@kernel
def mean_field_sweep(sites: Neighbourhoods, q: Floats, update: bool) -> tuple[float, float]:
    """Set each q_v in turn to exp(E[log p | x_v]), normalised. Return the largest change.

    Without `update`, return instead the bound E[log p] + entropy, as the second number.
    """
    start, change, bound = sites.state_start, 0.0, 0.0
    most, widest = 1, 0
    for v in range(len(start) - 1):
        most = max(most, start[v + 1] - start[v])
    for e in range(len(sites.first)):
        widest = max(widest, sites.other_start[e + 1] - sites.other_start[e])
    expected, row = np.empty(most), filled(widest, 0)
    for v in range(len(start) - 1):
        first, k = start[v], start[v + 1] - start[v]
        for s in range(k):
            expected[s] = sites.prior[first + s]
        for e in range(sites.edge_start[v], sites.edge_start[v + 1]):
            # In the bound, a factor is shared equally between its variables.
            share = 1.0 if update else 1.0 / (1 + sites.other_start[e + 1] - sites.other_start[e])
            _add_expected_log(sites, e, k, q, share * sites.scale[e], row, expected)
        peak, total = -np.inf, 0.0
        for s in range(k):
            peak = max(peak, expected[s])
            if not update and q[first + s] > 0:
                bound += q[first + s] * (expected[s] - np.log(q[first + s]))
        for s in range(k if update else 0):
            expected[s] = np.exp(expected[s] - peak)
            total += expected[s]
        for s in range(k if update else 0):
            change = max(change, abs(expected[s] / total - q[first + s]))
            q[first + s] = expected[s] / total
    return change, bound


@inlined
@short_loops
@kernel
def _add_expected_log(
    sites: Neighbourhoods, e: int, k: int, q: Floats, scale: float, row: Ints, expected: Floats
) -> None:
    others, count, done = sites.other_start[e], sites.other_start[e + 1] - sites.other_start[e], False
    while not done:  # `row` counts through the other variables' states, and ends as it began
        entry, chance, possible = sites.first[e], 1.0, True
        for i in range(count):
            p = q[sites.state_start[sites.other[others + i]] + row[i]]
            entry += row[i] * sites.other_stride[others + i]
            chance, possible = chance * p, possible & (p > 0)
        for s in range(k if possible else 0):
            value = sites.values[entry + s * sites.stride[e]]
            expected[s] += chance * scale * value if value > -np.inf else value
        done = True
        for i in range(count):
            u = sites.other[others + i]
            row[i] += 1
            if row[i] < sites.state_start[u + 1] - sites.state_start[u]:
                done = False
                break
            row[i] = 0
