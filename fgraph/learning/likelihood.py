"""The negative log-likelihood of a log-linear model: the sum over rows of log Z - log Z(what the row observes).

Its gradient is the features' expectation under the model, less their expectation given the data.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core.data import Data
from ..core.evidence import MISSING
from ..core.potentials import log
from ..errors import ImpossibleEvidenceError
from ..runtime.arrays import Floats
from ..runtime.jobs import Team
from .beliefs import BeliefCounts
from .cases import Case
from .counts import ExpectedCounts, check_possible, observed_counts, weighted_sum


class Moments(NamedTuple):
    """The loss, and each feature's total in the data and under the model."""

    loss: float
    observed: Floats
    expected: Floats
    unsettled: int = 0  # the number of cases in which BP did not converge


class _Part:
    """One case. Complete rows are counted once, and the others need inference at every step."""

    def __init__(self, case: Case, engine: Any, known: dict[bytes, Any] | None) -> None:
        complete = (case.data.codes > MISSING).all(axis=0)
        self.case, self.counts = case, observed_counts(case.packed, case.data.select(complete))
        self.clamped = None if complete.all() else engine(case, case.data.select(~complete).distinct())
        nothing = Data.one_empty_row(len(case.packed.cards))
        known, key = {} if known is None else known, case.structure()
        self.free = known[key] = known.get(key) or engine(case, nothing)

    def moments(self, weights: Floats) -> Moments:
        logs, size, transposed = self.case.log_weights(weights), self.case.data.size, self.case.features.T
        (log_z,), beliefs = self.free(logs)
        score, counts = weighted_sum(self.counts, logs), self.counts
        if self.clamped is not None:
            by_row, filled_in = self.clamped(logs)
            check_possible(by_row, self.clamped.data, "the model")
            score, counts = score + weighted_sum(self.clamped.data.weights, by_row), counts + filled_in
        if log_z == -math.inf:
            raise ImpossibleEvidenceError("the model gives every assignment weight zero")
        settled = all(getattr(engine, "converged", True) for engine in (self.free, self.clamped))
        return Moments(size * log_z - score, transposed @ counts, size * (transposed @ beliefs), not settled)

    def tilted(self, weights: Floats, shifts: Floats) -> Floats:
        runs = [self.free(self.case.log_weights(weights + shift)) for shift in (0.0, *shifts)]
        logs = [log(self.case.features.T @ beliefs) + log_z for log_z, beliefs in runs[1:]]
        return np.array(logs) + math.log(self.case.data.size) - runs[0][0]


class LikelihoodLoss:
    """The objective, by "exact" inference, "loopy" BP or tree-reweighted BP ("trw")."""

    def __init__(self, cases: Sequence[Case], inference: str = "exact", max_sweeps: int = 1000) -> None:
        def engine(case: Case, data: Data) -> Any:
            if inference == "exact":
                return ExpectedCounts(case.packed, data)
            return BeliefCounts(case, data, inference == "trw", max_sweeps)

        known: Any = {} if inference == "exact" else None  # equal graphs share a plan
        self.cases, self.parts = cases, Team([_Part(case, engine, known) for case in cases])
        self.calls, self.failures, self.settled = 0, 0, True  # of the inner inference

    def moments(self, weights: Floats) -> Moments:
        total = Moments(*map(sum, zip(*self.parts.each("moments", weights))))  # type: ignore[arg-type]
        self.settled = not total.unsettled
        self.calls, self.failures = self.calls + 1, self.failures + (not self.settled)
        return total

    def __call__(self, weights: Floats) -> tuple[float, Floats]:
        loss, observed, expected, _ = self.moments(weights)
        return float(loss), expected - observed

    def tilted(self, weights: Floats, shifts: Floats) -> Floats:
        """Return [shifts, features]: the log of the total of E[f_i exp(shift * f#)], where f# = sum_i f_i.

        Multiplying by exp(shift * f#) just adds the shift to every weight, so it is one more run of inference.
        """
        return np.logaddexp.reduce(self.parts.each("tilted", weights, shifts))

    def most_active(self, chosen: slice) -> float:
        """Return a bound on the sum of the chosen features, over all assignments of every case."""
        bounds = [0.0]
        for case in self.cases:
            sums = case.features[:, chosen].sum(axis=1)
            bounds.append(np.maximum.reduceat(sums, case.packed.tables.first).sum() if len(sums) else 0.0)
        return float(max(bounds))
