"""Walk the steps of variable elimination backwards, and choose a state for each variable on the way."""

import numpy as np

from ...core.tables import Tables
from ...runtime.arrays import Floats, Ints, filled
from ...runtime.jit import kernel
from ..semiring import IN_LOGS, MAXIMIZE, as_weight, times, zero
from .buckets import Steps
from .pool import Pool


@kernel
def backtrack(steps: Steps, pool: Pool, first: int, stop: int, picks: Floats, states: Ints, gaps: Floats) -> None:
    """Fill states[variables, draws], going through tables stop-1 down to first.

    Each step chooses the variables that it eliminated, given the ones in its scope, which are chosen
    already. That is why ties cannot give an inconsistent assignment. With v the step's first variable:

    - sum-product draws in proportion to the weights, using the uniform number picks[v, draw];
    - max-product takes the choice ranked picks[v, draw] (0 is the best), and sets gaps[v] to the log weight
      that would be lost by taking the next one instead.
    """
    cards, start, scope, values = steps.cards, steps.start, steps.scope, pool.values
    stride, fixed, free = np.zeros((2, len(cards)), np.int64), filled(len(cards), 0), filled(len(cards), 0)
    for t in range(stop - 1, first - 1, -1):
        options = int(steps.work[t] / steps.size[t] + 0.5)
        if options == 1:
            continue
        given, operands = scope[start[t] : start[t + 1]], (steps.left[t], steps.right[t])
        for v in given:
            fixed[v] = t
        count = 0
        for side in range(2):
            step = 1
            for i in range(start[operands[side] + 1] - 1, start[operands[side]] - 1, -1):
                v = scope[i]
                if fixed[v] != t:
                    fixed[v], free[count] = t, v
                    count += 1
                stride[side, v] = step
                step *= cards[v]
        offsets, scores, size = np.zeros((2, options), np.int64), np.empty(options), 1
        for v in free[:count]:
            for n in range(size, size * cards[v]):
                offsets[0, n], offsets[1, n] = (
                    offsets[0, n - size] + stride[0, v],
                    offsets[1, n - size] + stride[1, v],
                )
            size *= cards[v]

        for draw in range(states.shape[1]):
            a, b = pool.place[operands[0]], pool.place[operands[1]]
            for v in given:
                a, b = a + states[v, draw] * stride[0, v], b + states[v, draw] * stride[1, v]
            for n in range(options):
                scores[n] = times(values[a + offsets[0, n]], values[b + offsets[1, n]])
            if MAXIMIZE:
                choice, gaps[free[0]] = _ranked(scores, int(picks[free[0], draw]))
            else:
                choice = _draw(scores, picks[free[0], draw])
            for v in free[:count]:
                states[v, draw], choice = choice % cards[v], choice // cards[v]
        for side in range(2):
            for v in scope[start[operands[side]] : start[operands[side] + 1]]:
                stride[side, v] = 0


@kernel
def _ranked(scores: Floats, rank: int) -> tuple[int, float]:
    """Return the choice with this rank among log scores, and its lead over the next one."""
    choice, value, best = 0, 0.0, 0
    for turn in range(rank + 2):
        best = 0
        for n in range(len(scores)):
            if scores[n] > scores[best]:
                best = n
        if turn <= rank:
            choice, value, scores[best] = best, scores[best], -np.inf
    return choice, value - scores[best]


@kernel
def _draw(scores: Floats, uniform: float) -> int:
    peak, total = zero(), 0.0
    for score in scores:
        peak = max(peak, score)
    for n in range(len(scores)):
        total += as_weight(scores[n] - peak) if IN_LOGS else scores[n]
        scores[n] = total
    return first_above(scores, 0, len(scores), uniform)


@kernel
def first_above(cumulative: Floats, first: int, count: int, uniform: float) -> int:
    """Turn a uniform number in [0, 1) into a choice, given running totals. A zero weight is never chosen."""
    total = cumulative[first + count - 1]
    choice = 0
    for n in range(first, first + count - 1):
        choice += (cumulative[n] <= uniform * total) & (cumulative[n] < total)
    return choice


@kernel
def ancestral_sample(tables: Tables, factors: Ints, evidence: Floats, uniforms: Floats, states: Ints) -> Floats:
    """Draw the last variable of each CPD in `factors` given its parents, which must come earlier.

    Each CPD is first multiplied by the `evidence` weights of its variable. Return the log of the product of the
    rows' sums, which is each draw's importance weight. states is [variables, draws], and uniforms [factors, draws].
    """
    cards, row, log_weights = tables.cards, filled(states.shape[1], 0), np.zeros(states.shape[1])
    for i in range(len(factors)):
        f = factors[i]
        scope = tables.scope[tables.scope_start[f] : tables.scope_start[f + 1]]
        child, rows = scope[-1], 1
        for draw in range(len(row)):
            row[draw] = 0
        for parent in scope[:-1]:
            rows *= cards[parent]
            for draw in range(len(row)):
                row[draw] = row[draw] * cards[parent] + states[parent, draw]
        width = cards[child]
        cumulative, log_sums = np.empty(rows * width), np.empty(rows)
        for r in range(rows):
            total = 0.0
            for s in range(width):
                value = tables.values[tables.first[f] + r * width + s]
                total += (np.exp(value) if tables.is_log[f] else value) * evidence[tables.state_start[child] + s]
                cumulative[r * width + s] = total
            log_sums[r] = np.log(total)
        for draw in range(len(row)):
            states[child, draw] = first_above(cumulative, row[draw] * width, width, uniforms[i, draw])
            log_weights[draw] += log_sums[row[draw]]
    return log_weights
