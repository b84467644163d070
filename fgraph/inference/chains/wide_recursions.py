"""Forward-backward in numbers that cannot underflow, for chains where one scale for each position is not enough.

In a left-to-right model, a state that was left long ago is ever less likely, yet later readings may bring it
back. So each weight is a *wide number*, mantissa * BASE^exponent. That has the range of a logarithm, but a sum
needs no exp or log. Zero has the exponent -inf.

Arrays are named as in `chains.py`. A wide table has the shape [rows, 2, K]: mantissas, and then exponents.

- `arriving` has a row for each table of edges and each state j, with the weights edge(i, j).
- `bands[j]` is the range of the states i that can lead to j, so a banded table costs only its band.
- `work` is [4, K]. Its first two rows are the mantissas and exponents of alpha at one position.
"""

import math
from typing import Any

import numpy as np

from ...runtime.arrays import Floats, Ints, Offsets
from ...runtime.jit import inlined, kernel, short_loops

BASE = 2.0**256
LOG_BASE = math.log(BASE)
# A mantissa is within BASE^±1/2, and a term of a sum has two. So four steps down, it is lost to rounding.
_POWERS = np.array([1.0, BASE**-1, BASE**-2, BASE**-3, 0.0])
_ROOT = 2.0**128
_NEGLIGIBLE = 1e-150  # a marginal below this is not passed back, which spares most of a left-to-right model


def as_wide(logs: Floats) -> Floats:
    """Return the wide table for some rows of log weights."""
    wide = np.empty((len(logs), 2, logs.shape[1]))
    wide[:, 1] = exponents = np.rint(logs / LOG_BASE)
    # fmax replaces the NaN of -inf + inf, and bounds the rounding of a huge log.
    with np.errstate(invalid="ignore"):
        wide[:, 0] = np.exp(np.fmin(np.fmax(logs - exponents * LOG_BASE, -LOG_BASE / 2), LOG_BASE / 2))
    return wide


def as_logs(mantissas: Floats, exponents: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(mantissas) + exponents * LOG_BASE


@inlined
@kernel
def set_alpha(work: Floats, mantissas: Floats, exponents: Floats, t: Any, nodes: Floats, row: Any) -> None:
    """alpha_t(j) = predicted_t(j) node_t(j), with its mantissa brought back within BASE^±1/2."""
    for j in range(work.shape[1]):
        mantissa, exponent = mantissas[t, j] * nodes[row, 0, j], exponents[t, j] + nodes[row, 1, j]
        while mantissa > _ROOT:
            mantissa, exponent = mantissa * (1 / BASE), exponent + 1
        while 0 < mantissa < 1 / _ROOT:
            mantissa, exponent = mantissa * BASE, exponent - 1
        work[0, j], work[1, j] = mantissa, exponent


@kernel
def in_units(mantissa: float, exponent: float, top: float) -> float:
    """Return a wide number as a multiple of BASE^top, where top is at least its exponent."""
    gap = top - exponent  # it is NaN if both are -inf
    return mantissa * _POWERS[np.uint32(gap if gap < 4.0 else 4.0)]


@short_loops
@kernel
def finish(work: Floats, ends: Floats) -> float:
    """Apply the stop weights to alpha. Return log Z, and leave the last position's marginals in work[0]."""
    top, total = -np.inf, 0.0
    for i in range(work.shape[1]):
        top = max(top, work[1, i] + ends[1, 1, i])
    for i in range(work.shape[1]):
        work[0, i] = in_units(work[0, i] * ends[1, 0, i], work[1, i] + ends[1, 1, i], top)
        total += work[0, i]
    for i in range(work.shape[1]):
        work[0, i] /= total
    return np.log(total) + top * LOG_BASE


@short_loops
@kernel
def forward(
    first: Ints,
    low: int,
    high: int,
    node_of: Offsets,
    nodes: Floats,
    arriving: Floats,
    per_step: int,
    ends: Floats,
    bands: Offsets,
    work: Floats,
    mantissas: Floats,
    exponents: Floats,
    log_z: Floats,
) -> None:
    """predicted_t(j) = sum_i alpha_{t-1}(i) edge_t(i, j), and alpha_t(j) = predicted_t(j) node_t(j).

    The predictions go into `mantissas` and `exponents`. Those have only one row if Z alone is wanted.
    """
    states, mask = len(bands), 0 if len(mantissas) == 1 else -1
    for s in range(len(first) - 1):
        for t in range(max(first[s], low), min(first[s + 1], high)):
            now = np.uint64(t & mask)
            for j in range(states):
                total, top = ends[0, 0, j], ends[0, 1, j]
                if t > first[s]:
                    total, top, row = 0.0, -np.inf, np.uint64(t * per_step * states + j)
                    for i in range(bands[j, 0], bands[j, 1]):
                        term, exponent = work[0, i] * arriving[row, 0, i], work[1, i] + arriving[row, 1, i]
                        if exponent > top:
                            total, top = in_units(total, top, exponent), exponent
                        total += in_units(term, exponent, top)
                mantissas[now, j], exponents[now, j] = total, top
            set_alpha(work, mantissas, exponents, now, nodes, node_of[t])
            if t == first[s + 1] - 1:
                log_z[s] = finish(work, ends)


@short_loops
@kernel
def backward(
    first: Ints,
    low: int,
    high: int,
    node_of: Offsets,
    nodes: Floats,
    arriving: Floats,
    per_step: int,
    ends: Floats,
    bands: Offsets,
    work: Floats,
    gamma: Floats,
    exponents: Floats,
    counts: Floats,
) -> None:
    """gamma_t(i) = alpha_t(i) sum_j edge_{t+1}(i, j) gamma_{t+1}(j) / predicted_{t+1}(j), in place of the mantissas.

    Each term is the marginal of a pair, which `counts[table, j, i]` gains unless it is empty. These are all
    probabilities, so underflow loses nothing that could come back.
    work[3] keeps a position's predicted mantissas, and work[2] its marginals divided by those.
    """
    states = len(bands)
    for s in range(len(first) - 2, -1, -1):
        for t in range(min(first[s + 1], high) - 1, max(first[s], low) - 1, -1):
            now, table = np.uint64(t), (t + 1) * per_step
            set_alpha(work, gamma, exponents, now, nodes, node_of[t])
            for i in range(states):
                work[3, i], gamma[now, i] = gamma[now, i], 0.0
            if t == first[s + 1] - 1:
                finish(work, ends)
                for i in range(states):
                    gamma[now, i] = work[0, i]
            else:
                for j in range(states):
                    if work[2, j] > 0.0:
                        top, row = exponents[np.uint64(t + 1), j], np.uint64(table * states + j)
                        for i in range(bands[j, 0], bands[j, 1]):
                            term = work[0, i] * arriving[row, 0, i]
                            pair = in_units(term, work[1, i] + arriving[row, 1, i], top) * work[2, j]
                            gamma[now, i] += pair
                            if len(counts):
                                counts[table, j, i] += pair
            for j in range(states):
                work[2, j] = gamma[now, j] / work[3, j] if gamma[now, j] > _NEGLIGIBLE else 0.0
