"""Pack a model for the methods that change one variable at a time."""

import math

import numpy as np

from ...core.evidence import Evidence
from ...core.packing import Packed
from ...core.potentials import Block, log
from ...core.smoothness import Smoothness
from ...core.trellis import Trellis
from ...runtime.arrays import Floats, Ints, spans, starts
from ..propagation.rules import unary_logs
from .site_kernels import Neighbourhoods

_NARROW = 2**12  # a trellis with no more assignments than this is quicker as a table


def make_sites(packed: Packed, evidence: Evidence) -> tuple[Neighbourhoods, float]:
    """Return the factors around each variable, and the sum of the logs of the constant factors."""
    prior, constant = unary_logs(packed)
    prior += log(evidence.weights)
    if constant == -math.inf or (len(prior) and np.maximum.reduceat(prior, packed.state_start[:-1]).min() == -np.inf):
        raise evidence.impossible()
    (start, scope), count = packed.scopes, packed.factor_count
    first, scale, strides = np.zeros(count, np.int64), np.ones(count), np.zeros(len(scope), np.int64)
    values, arcs, stored, words = [np.empty(0)], [np.empty(0, np.int64)], 0, 0
    for block, low, high in zip(packed.blocks, packed.block_start, packed.block_start[1:]):
        if len(block.shape) < 2:
            continue
        if is_wide(block):
            logs, layouts = _trellis(block, stored)
            first[low:high], steps = (
                -1 - words - layouts.shape[1] * np.arange(len(layouts)),
                list(range(len(block.shape))),
            )
            arcs.append(layouts.ravel())
            words += layouts.size
        else:
            logs, scale[low:high] = _scaled_table(block)
            first[low:high] = stored + logs.shape[1] * np.arange(len(logs))
            steps = [math.prod(block.shape[axis + 1 :]) for axis in range(len(block.shape))]
        strides[start[low] : start[high]].reshape(high - low, -1)[:] = steps
        values.append(logs.ravel())
        stored += logs.size

    arity = np.diff(start)
    factor = np.repeat(np.arange(count), arity)
    items = np.flatnonzero(arity[factor] > 1)
    items = items[np.argsort(scope[items], kind="stable")]  # the edges, variable by variable
    factor = factor[items]
    others = spans(start[factor], arity[factor] - 1)
    others += others >= np.repeat(items, arity[factor] - 1)
    edge_start = starts(np.bincount(scope[items], minlength=len(packed.cards)))
    edges = (first[factor], strides[items], scale[factor], starts(arity[factor] - 1), scope[others], strides[others])
    return Neighbourhoods(
        packed.state_start, prior, edge_start, *edges, np.concatenate(values), np.concatenate(arcs)
    ), constant


def is_wide(block: Block) -> bool:
    return isinstance(block.potential, Trellis) and math.prod(block.shape) > _NARROW


def _scaled_table(block: Block) -> tuple[Floats, Floats | float]:
    potential = block.potential
    if isinstance(potential, Smoothness) and np.isfinite(potential.weight).all():
        return potential._with(np.ones(1)).table(block.shape).logs(), potential.weight
    return potential.table(block.shape).logs(), 1.0


def _trellis(block: Block, stored: int) -> tuple[Floats, Ints]:
    """Return the arcs' log weights, and for each row of those its part of `Neighbourhoods.arcs`."""
    rule, row_start = block.potential.rule(block.shape, maximize=False), starts(block.shape)
    source, row, target = np.reshape(rule.layout[1:], (-1, 3)).T
    axis = np.searchsorted(row_start, row, side="right") - 1
    arcs = np.column_stack([source, axis, row - row_start[axis], target]).ravel()
    layouts = np.tile(np.concatenate([[rule.layout[0], len(row), 0], arcs]), (len(rule.params), 1))
    layouts[:, 2] = stored + len(row) * np.arange(len(layouts))
    return rule.params, layouts


def sweep_work(sites: Neighbourhoods) -> int:
    """Return the number of steps in one sweep."""
    states = sites.state_start[1:] - sites.state_start[:-1]
    wide = int(sites.arcs[-sites.first[sites.first < 0]].sum())
    return (
        4 * len(sites.prior) + int(((states + 2) * np.diff(sites.edge_start)).sum()) + len(sites.other) + 2 * wide + 1
    )


def draw_from_prior(sites: Neighbourhoods, random: "np.random.Generator") -> Ints:
    """Draw each variable from its own factors and evidence alone, by the Gumbel trick."""
    return best_states(sites.state_start, sites.prior + random.gumbel(size=len(sites.prior)))


def spread_out_states(sites: Neighbourhoods, count: int, random: "np.random.Generator") -> list[Ints]:
    """Return assignments that are far apart, so that separate modes show: all first states, all last, then random."""
    ramp, is_possible = np.arange(len(sites.prior), dtype=float), sites.prior > -np.inf
    scores = [(-ramp, ramp)[i] if i < 2 else random.random(len(ramp)) for i in range(count)]
    return [best_states(sites.state_start, np.where(is_possible, its, -np.inf)) for its in scores]


def best_states(state_start: Ints, scores: Floats) -> Ints:
    """Return each variable's first state of highest score."""
    first = state_start[:-1]
    if not len(first):
        return first
    cards = np.diff(state_start)
    if cards.min() == cards.max():
        return scores.reshape(len(first), -1).argmax(axis=1)
    tops = np.flatnonzero(scores == np.repeat(np.maximum.reduceat(scores, first), cards))
    return tops[np.searchsorted(tops, first)] - first
