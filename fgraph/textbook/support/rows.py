"""Rows of data as factors, and the network that EM returns."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ...core.data import read_data
from ...core.evidence import MISSING
from ...core.factor import Factor
from ...core.text import label
from ...core.training import SMALL_GAIN, STILL_IMPROVING, Training, warn_if_unsettled
from ...core.variables import Variables
from ...errors import ImpossibleEvidenceError, ModelError


class DistinctRow(NamedTuple):
    observations: list[Factor]  # each is 1 at the observed state, and 0 elsewhere
    copies: float
    name: str

    def check_possible(self, log_probability: float) -> float:
        if log_probability == -math.inf:
            raise ImpossibleEvidenceError(f"row {self.name} is impossible in the starting tables, and zeros stay zero")
        return log_probability


def distinct_rows(network: Any, rows: Any, weights: Any) -> list[DistinctRow]:
    """Return each different row once, with how often it occurs."""
    if not hasattr(network, "add_cpd"):
        raise ModelError(f"this EM fits a BayesianNetwork, not a {type(network).__name__}")
    variables = network.pack().variables
    data = read_data(variables, rows, weights).for_fitting().distinct()
    return [
        DistinctRow([*_observations(variables, codes)], float(data.weights[i]), label(data.labels[i]))
        for i, codes in enumerate(data.codes.T.tolist())
    ]


def _observations(variables: Variables, codes: list[int]) -> Iterator[Factor]:
    for v, code in enumerate(codes):
        if code != MISSING:
            yield Factor._of(variables.states_by_name([v]), np.eye(1, len(variables.states(v)), code))


def fitted_copy(network: Any, cpds: list[Factor], history: list[float], converged: bool, tolerance: float) -> Any:
    """Return the network with these tables. Parents' states that no row could have keep their old probabilities."""
    fitted = network.copy()
    for old, new in zip(network.factors, cpds):
        table = np.where(new.values.sum(axis=-1, keepdims=True) > 0, new.values, old.values)
        fitted.add_cpd(old.scope[-1], list(old.scope[:-1]), table, replace=True)
    reason = SMALL_GAIN if converged else STILL_IMPROVING
    fitted.training = Training("EM", np.array(history), converged, reason)
    warn_if_unsettled(fitted.training, tolerance)
    return fitted
