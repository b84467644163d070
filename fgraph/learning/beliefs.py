"""Expected counts from loopy or tree-reweighted BP, for graphs that are too wide for a junction tree."""

import math
from typing import Any

import numpy as np

from ..core.data import Data
from ..core.evidence import Evidence
from ..core.packing import Packed
from ..core.potentials import Block, Shape, log
from ..errors import ImpossibleEvidenceError
from ..inference.bounds.reweighted import cover_with_forests
from ..inference.propagation.loopy import choose_stages, run_stages
from ..inference.propagation.network import divided
from ..inference.propagation.passing import Passing, Scheduler
from ..inference.propagation.rules import sort_factors
from ..runtime.arrays import Floats, Ints, starts
from .cases import Case
from .counts import evidence_weights

_TOLERANCE = 1e-7
_MESSAGES_KEPT = 2**24


class BeliefCounts:
    """A stand-in for `ExpectedCounts`, with the Bethe or the tree-reweighted estimate of log Z.

    At a fixed point of the messages, the gradient of that estimate is the factors' beliefs, just as the
    gradient of the true log Z is their marginals. `converged` says whether the last call reached one.
    """

    def __init__(self, case: Case, data: Data, reweighted: bool, max_sweeps: int) -> None:
        self.case, self.data, self.max_sweeps, self.converged = case, data, max_sweeps, True
        self.rho, self._starts = np.empty(0), dict[int, Floats]()
        if reweighted:
            forests = cover_with_forests(case.packed)
            self.rho = np.bincount(np.concatenate(forests), minlength=case.packed.factor_count) / len(forests)

    def __call__(self, logs: Floats) -> tuple[Floats, Floats]:
        packed, self.converged = self.case.with_logs(logs), True
        scheduler = Scheduler(sort_factors(packed, False, self.rho), maximize=False)
        stages = choose_stages(scheduler, None, None, self.max_sweeps, _TOLERANCE)
        log_z, counts = np.full(len(self.data.weights), -np.inf), np.zeros(len(logs))
        for row, weight in enumerate(self.data.weights):
            allowed = evidence_weights(packed, self.data.codes[:, row : row + 1])[:, 0]
            passing = Passing(scheduler, Evidence(allowed, {}, {}), self._starts.get(row))
            try:
                self.converged &= bool(run_stages(passing, stages))
            except ImpossibleEvidenceError:
                continue
            messages = passing.log_messages()
            # The reweighted problem has one solution, so the last one is a safe start. Loopy BP may have several.
            if len(self.rho) and (row + 1) * len(messages) < _MESSAGES_KEPT:
                self._starts[row] = np.maximum(messages, -30.0)
            log_z[row], beliefs = self._read(packed, scheduler.factors.log_prior + log(allowed), messages)
            counts += weight * beliefs
        return log_z, counts

    def _read(self, packed: Packed, log_prior: Floats, messages: Floats) -> tuple[float, Floats]:
        """Return log Z = sum_f rho_f log Z_f + sum_v (1 - sum_f rho_f) log Z_v, and each factor's belief.

        Z_v normalises b_v = prior * prod_f m_fv^rho_f, and Z_f normalises b_f = f^(1 / rho_f) * prod_v b_v / m_fv.
        With each b_v normalised first, the terms -rho_f log Z_v are already inside Z_f.
        """
        rho = np.split(self.rho if len(self.rho) else np.ones(packed.factor_count), packed.block_start[1:-1])
        sizes = [len(block.scopes) * sum(block.shape) * (len(block.shape) > 1) for block in packed.blocks]
        sent, nodes = np.split(messages, np.cumsum(sizes)[:-1]), log_prior
        states = [_states_of(packed, block) for block in packed.blocks]
        for places, own, share in zip(states, sent, rho):
            if len(own):
                nodes = nodes + np.bincount(places.ravel(), own * share.repeat(places.shape[1]), len(nodes))
        log_z_v = np.logaddexp.reduceat(nodes, packed.state_start[:-1])
        nodes, log_z, beliefs = divided(nodes, np.repeat(log_z_v, packed.cards)), log_z_v.sum(), [np.empty(0)]
        for block, places, own, share in zip(packed.blocks, states, sent, rho):
            logs = block.potential.table(block.shape).values
            if not block.shape:
                more, belief = logs.sum(), np.ones(len(logs))
            elif len(block.shape) == 1:  # such a factor is part of its variable's prior
                more, belief = 0.0, np.exp(nodes[places])
            else:
                cavities = divided(nodes[places], own.reshape(places.shape))
                more, belief = _factor_beliefs(logs, block.shape, cavities, share)
            if more == -math.inf:
                return -math.inf, np.zeros(len(self.case.base))
            log_z += more
            beliefs.append(belief)
        return float(log_z), np.concatenate(beliefs, None)


def _states_of(packed: Packed, block: Block) -> Ints:
    """Return a row for each factor, with the places of all its variables' states."""
    by_axis = [packed.state_start[v, None] + np.arange(k) for v, k in zip(block.scopes.T, block.shape)]
    return np.hstack(by_axis or [block.scopes])


def _factor_beliefs(logs: Floats, shape: Shape, cavities: Floats, rho: Floats) -> tuple[Any, Floats]:
    """Return sum_f rho_f log Z_f and each b_f, given each factor's log table and its log b_v / m_fv."""
    logs = np.ascontiguousarray(logs.T) / rho  # factors run fastest, since NumPy likes long rows
    for first, state in zip(starts(shape), np.indices(shape).reshape(len(shape), -1)):
        logs += cavities.T[first + state]
    if (peaks := logs.max(axis=0)).min() == -np.inf:
        return -math.inf, logs
    weights = np.exp(logs - peaks)
    totals = weights.sum(axis=0)
    return (rho * (peaks + np.log(totals))).sum(), (weights / totals).T
