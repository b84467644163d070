"""Jeffrey's rule: tilt the distribution so that some variables have the marginals that the evidence gives them.

The nearest such distribution is p(x) exp(sum_v t_v(x_v)), where the tilts t minimise the convex function
log Z(t) - t . targets. Its gradient is the marginals less the targets.
"""

from operator import methodcaller

import numpy as np

from ...core.evidence import Evidence
from ...core.packing import Packed
from ...core.potentials import Block, Table, log, log_sum_exp
from ...core.text import listing
from ...errors import EvidenceError, ImpossibleEvidenceError
from ...runtime.arrays import Floats, spans, starts
from .planning import Goal, make_plan
from .problem import simplify
from .slices import fold_slices, sum_slices

_TOLERANCE = 1e-12
_MOST_ROUNDS = 100
_AS_WEIGHTS = 300  # larger tilts than this stay logs, since a product of two such weights could overflow


def apply_jeffreys_rule(packed: Packed, evidence: Evidence) -> tuple[Packed, Evidence]:
    """Return the model and the evidence with the tilts in them. Z stays that of the other evidence."""
    tilting = _Tilting(packed, evidence)
    tilts = np.zeros(len(tilting.targets))
    tilting.fit_in_turn(tilts)
    if len(evidence.targets) > 1:
        tilting.settle(tilts)
    if abs(tilts[tilts > -np.inf]).max() > _AS_WEIGHTS:
        return tilting.model(tilts), evidence
    evidence.weights[tilting.places] *= np.exp(tilts)
    return packed, evidence


class _Tilting:
    """Tilts and targets have a number for each state of the target variables, end to end."""

    def __init__(self, packed: Packed, evidence: Evidence) -> None:
        self.packed, self.evidence = packed, evidence
        self.variables = np.array(sorted(evidence.targets))
        self.targets = np.concatenate([(its := evidence.targets[v]) / its.sum() for v in self.variables.tolist()])
        cards = packed.cards[self.variables]
        self.places = spans(packed.state_start[self.variables], cards)
        self.parts = [*map(slice, starts(cards), starts(cards)[1:])]
        self.log_z: float | None = None  # with no tilts

    def model(self, tilts: Floats) -> Packed:
        """Return the model with one more factor for each variable's tilts."""
        blocks = [
            Block(np.array([[v]]), (len(tilts[part]),), Table(tilts[None, part].copy(), is_log=True), "Jeffrey")
            for v, part in zip(self.variables, self.parts)
        ]
        tilted = Packed(self.packed.variables, (*self.packed.blocks, *blocks))
        tilted.positions = self.packed.positions
        return tilted

    def fit_in_turn(self, tilts: Floats) -> float:
        """Give each variable its target in turn (iterative proportional fitting). Return the largest change."""
        largest = 0.0
        for v, part in zip(self.variables, self.parts):
            logs, target = self._log_weights(tilts, v), self.targets[part]
            if (lost := (target > 0) & (logs == -np.inf)).any():
                name, state = self.packed.variables.name(v), self.packed.variables.states(v)[lost.argmax()]
                raise ImpossibleEvidenceError(
                    f"Jeffrey evidence gives weight to {name!r} = {state!r}, which is impossible"
                )
            log_z = float(log_sum_exp(logs, None))
            self.log_z = log_z if self.log_z is None else self.log_z
            tilts[part] += log(target) + self.log_z - np.where(target > 0, logs, 0.0)
            largest = max(largest, abs(np.exp(logs - log_z) - target).max())
        return largest

    def settle(self, tilts: Floats) -> None:
        """Fitting in turn crawls where the variables nearly determine each other, so Newton's method then helps."""
        before, reach = np.inf, 1.0
        for _ in range(_MOST_ROUNDS):
            change = self.fit_in_turn(tilts)
            size = abs(self.log_z or 0) + abs(tilts[tilts > -np.inf]).max()
            if change < _TOLERANCE + 1e-15 * size and change < 1e-7:
                return
            if change > before / 3:
                reach = self._newton_step(tilts, reach)
            before = change
        names = listing(map(self.packed.variables.name, self.variables))
        raise EvidenceError(f"no distribution agrees with all the Jeffrey evidence on {names}; it contradicts itself")

    def _newton_step(self, tilts: Floats, reach: float) -> float:
        """Move no tilt further than the `reach`. Return how far the next step may go."""
        marginals, log_z = self._marginals(tilts)
        gradient, live = marginals - self.targets, np.flatnonzero(marginals > 0).tolist()
        covariance = np.array([marginals[i] * (self._marginals(tilts, i)[0] - marginals) for i in live])[:, live]
        values, vectors = np.linalg.eigh((covariance + covariance.T) / 2)
        slopes, step = gradient[live] @ vectors, np.zeros(len(tilts))
        slopes[abs(slopes) < _TOLERANCE / 100] = 0.0  # rounding, along which nothing changes
        step[live] = vectors @ (-slopes / np.maximum(values, abs(slopes) / reach + 1e-300))
        for share in 0.5 ** np.arange(12):
            there, log_z_there = self._marginals(tilts + share * step)
            is_still_downhill = (there - self.targets) @ step <= 0
            if is_still_downhill or log_z_there - share * step @ self.targets < log_z:
                tilts += share * step
                return min(2 * share * reach, 1e6) if share == 1 else max(share * reach, 1.0)
        return 1.0

    def _log_weights(self, tilts: Floats, variable: int) -> Floats:
        """Return the log of each state's share of Z, however small that is."""
        kept = np.array([variable])
        problem = simplify(self.model(tilts), self.evidence, kept)
        plan = make_plan(problem, Goal(kept=kept))
        logs = np.full(self.packed.cards[variable], -np.inf)
        logs[problem.alive[self.packed.states_of(variable)]] = fold_slices(
            plan, methodcaller("log_table", plan.root), np.logaddexp
        )
        if logs.max() == -np.inf:
            raise self.evidence.impossible()
        return logs

    def _marginals(self, tilts: Floats, given: int | None = None) -> tuple[Floats, float]:
        """Return the target variables' marginals and log Z, perhaps `given` one of their states."""
        if given is not None:
            part = next(part for part in self.parts if given < part.stop)
            tilts = tilts.copy()
            tilts[part] = np.where(np.arange(part.start, part.stop) == given, 0.0, -np.inf)
        problem = simplify(self.model(tilts), self.evidence, self.variables)
        marginals, log_z = sum_slices(make_plan(problem, Goal(self.variables)))
        return marginals[self.places], log_z
