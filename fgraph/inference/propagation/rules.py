"""Sort a model's factors by the rule that computes their messages."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from ...core.packing import Packed
from ...core.potentials import Block, Potential
from ...core.rules import GIVEN, TRELLIS, Rule
from ...runtime.arrays import Floats, Ints, starts
from ...runtime.lanes import LANES
from ..semiring import TINY

_NO_RHO: Floats = np.empty(0)


class Factors(NamedTuple):
    """A model's factors, sorted by message rule. Those on one variable are folded into `log_prior`."""

    packed: Packed
    log_prior: Floats  # [all states]
    log_scale: float  # what was divided out of the parameters, and the constant factors
    groups: list[tuple[Block, Rule]]  # one example of each kind of factor
    group: Ints  # [factors] -1 if it is in the prior
    param_first: Ints  # [factors]
    params: Floats  # log weights
    floor: float  # the smallest probability that is safe to use; 1 means that it needs logs
    rho: Floats


def sort_factors(packed: Packed, maximize: bool, rho: Floats = _NO_RHO) -> Factors:
    """Find each factor's message rule. With `rho`, each is a table raised to the power 1 / rho."""
    log_prior, log_scale = unary_logs(packed)
    kinds: dict[Any, list[tuple[Block, Rule, int]]] = {}
    for block, first in zip(packed.blocks, packed.block_start.tolist()):
        if len(block.shape) > 1:
            if len(rho):
                rule = Potential.rule(block.potential, block.shape, maximize)
                rule = rule._replace(params=rule.params / rho[first : first + len(block.scopes), None])
            else:
                rule = block.potential.rule(block.shape, maximize)
            # A large block stays apart, so that its batches can share parameters.
            apart = id(block.potential) if rule.kind == GIVEN else first if len(block.scopes) > 8 * LANES else -1
            kinds.setdefault((block.shape, rule.params.shape[1], apart, rule.kind, *rule[2:]), []).append(
                (block, rule, first)
            )

    group, param_first = np.full(packed.factor_count, -1), np.zeros(packed.factor_count, np.int64)
    params, stored, floor = [np.empty(0)], 0, 0.0
    for number, members in enumerate(kinds.values()):
        counts, rows, firsts = np.array([(len(b.scopes), len(r.params), f) for b, r, f in members]).T
        logs, rule = np.concatenate([r.params for _, r, _ in members]), members[0][1]
        if rule.kind != TRELLIS:  # a trellis multiplies its parameters together, so it has no one scale
            peaks = _row_maxima(logs)
            log_scale += float((peaks * np.repeat(counts // rows, rows)).sum())  # `@` would leave BLAS threads spinning
            logs -= np.where(peaks > -np.inf, peaks, 0)[:, None]
        width, places = logs.shape[1], (stored + logs.shape[1] * starts(rows)).tolist()
        for first, count, own, place in zip(firsts.tolist(), counts.tolist(), (rows > 1).tolist(), places):
            group[first : first + count] = number
            param_first[first : first + count] = np.arange(place, place + count * width, width) if own else place
        params.append(logs.ravel())
        stored, floor = stored + logs.size, max(floor, _floor(rule, logs))
    examples = [members[0][:2] for members in kinds.values()]
    return Factors(
        packed,
        log_prior,
        log_scale,
        examples,
        group,
        param_first,
        params[1] if len(params) == 2 else np.concatenate(params),
        floor or 1e-100,
        rho,
    )


def _row_maxima(logs: Floats) -> Floats:
    # NumPy is slow to reduce a short last axis.
    return functools.reduce(np.maximum, logs.T).copy() if logs.shape[1] <= 16 else logs.max(axis=1)


def _floor(rule: Rule, logs: Floats) -> float:
    """Return how small beliefs and messages may be, if no product in this rule is to fall below TINY."""
    spread = -float(lowest_finite(-abs(logs) if rule.kind == TRELLIS else logs)) * (
        rule.depth if rule.kind == TRELLIS else 1
    )
    return 1.0 if rule.kind == GIVEN else math.exp(min(math.log(TINY) + spread, 0) / (2 * rule.depth + 1))


def lowest_finite(logs: Floats) -> float:
    """Return the lowest of some logs that is not log 0, or 0 if that is lower."""
    lowest = logs.min(initial=0)
    return lowest if lowest > -np.inf else logs[logs > -np.inf].min(initial=0)


def unary_logs(packed: Packed) -> tuple[Floats, float]:
    """Return the sum of the one-variable factors' logs for each state, and the sum of the constant factors'."""
    logs, constant = np.zeros(packed.state_start[-1]), 0.0
    for block in packed.blocks:
        if len(block.shape) == 1:
            places = packed.state_start[block.scopes] + np.arange(block.shape[0])
            np.add.at(
                logs, places.ravel(), np.broadcast_to(block.potential.table(block.shape).logs(), places.shape).ravel()
            )
        elif not block.shape:
            constant += float(block.potential.table(()).logs().sum())
    return logs, constant
