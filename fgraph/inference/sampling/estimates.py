"""Monte Carlo estimates, with their errors."""

import math
import warnings
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

import numpy as np

from ...core.datasets import Samples
from ...core.evidence import Evidence
from ...core.packing import Packed
from ...core.results import ENOUGH_SAMPLES, Marginals
from ...errors import ConvergenceWarning, ModelError
from ...runtime.arrays import Floats, Ints
from ...runtime.jit import kernel


@dataclass(eq=False, repr=False)
class SampledMarginals(Marginals):
    """`Marginals` that were estimated from samples, with the means to judge them.

    - `standard_error(name)` is indexed like the marginals themselves. `log_z_error` is that of log Z, if there is one.
    - `effective_sample_size` is how many independent samples they are worth, for the worst variable.
    - From `gibbs`: `r_hat`, the worst variable's, is near 1 if the chains agree; `samples` has the draws kept.

    >>> result = fg.gibbs(fg.examples.sprinkler(), {"W": 1}, sweeps=500, seed=0)
    >>> bool(abs(result["R"][1] - 0.7079) < 4 * result.standard_error("R")[1] < 0.1), result.r_hat < 1.05
    (True, True)
    """

    _: KW_ONLY
    _errors: Floats
    effective_sample_size: float
    log_z_error: float | None = None
    r_hat: float | None = None
    samples: Samples | None = None

    def standard_error(self, key: Any) -> Floats:
        """Return the standard error of each probability of a variable, or of an array of variables.

        >>> result = fg.likelihood_weighting(fg.examples.sprinkler(), size=2500, seed=0)
        >>> result.standard_error("C").round(3)
        array([0.01, 0.01])
        """
        return np.asarray(Marginals(self._packed, self._evidence, self._errors, None, method="", exact=False)[key])

    def _status(self) -> str:
        r_hat = "" if self.r_hat is None else f", R-hat {self.r_hat:.3f}"
        return f"{super()._status()}, effective sample size {self.effective_sample_size:,.0f}{r_hat}"


def error_floor(packed: Packed, evidence: Evidence, size: float) -> Floats:
    """A state that no sample has may still have a probability near 1 / size. Only an observed one is certain."""
    possible = evidence.weights > 0
    return np.where(packed.normalized(1.0 * possible) % 1 > 0, min(1 / size, 0.5), 0.0)


class SampleSums(NamedTuple):
    """Sums over importance samples, with weights w that are relative to the largest."""

    size: int
    peak: float  # the largest log weight
    total: float  # of w
    squares: float  # of w^2
    by_state: Floats  # [3, all states]: the sums of w f, w^2 f and w^2 f^2, where f says how much a sample is there

    @classmethod
    def of_samples(cls, packed: Packed, states: Ints, log_weights: Floats) -> "SampleSums":
        """Sum the samples in states[variables, draws]."""
        peak, sums = float(log_weights.max()), np.zeros((3, packed.state_start[-1]))
        weights = np.exp(log_weights - peak) if peak > -math.inf else np.zeros(len(log_weights))
        tally.prepare(2 * states.size)(packed.state_start, states, weights, sums)
        sums[2] = sums[1]
        return cls(len(weights), peak, float(weights.sum()), float((weights**2).sum()), sums)

    @classmethod
    def of_frequencies(cls, frequencies: Floats, log_weight: float) -> "SampleSums":
        """Take one sample that stands for a run of states, by how often it was in each."""
        return cls(1, log_weight, 1.0, 1.0, np.array([frequencies, frequencies, frequencies**2]))


class WeightedSums:
    """Running `SampleSums`, and the estimates that follow from them."""

    def __init__(self, packed: Packed, evidence: Evidence) -> None:
        self.packed, self.evidence = packed, evidence
        self.count, self.peak, self.total, self.squares = 0, -math.inf, 0.0, 0.0
        self.by_state = np.zeros((3, len(evidence.weights)))
        self.missed_a_mode = False  # whether some state is known to outweigh the samples, so that they mislead

    def merge(self, more: SampleSums) -> None:
        self.count += more.size
        if more.peak > -math.inf:
            peak, powers = max(self.peak, more.peak), np.array([[1], [2], [2]])
            old, new = math.exp(self.peak - peak), math.exp(more.peak - peak)
            self.peak, self.total = peak, old * self.total + new * more.total
            self.squares = old**2 * self.squares + new**2 * more.squares
            self.by_state = old**powers * self.by_state + new**powers * more.by_state

    @property
    def log_z(self) -> float:
        return self.peak + math.log(self.total / self.count)

    @property
    def effective_size(self) -> float:
        return self.total**2 / self.squares if self.total else 0.0

    @property
    def has_enough(self) -> bool:
        return self.effective_size >= min(ENOUGH_SAMPLES, self.count / 2) and self.effective_size > 5

    def result(self, method: str, warn: bool = True) -> SampledMarginals:
        if not self.total:
            raise ModelError(
                f"all {self.count:,} samples of {method} have weight zero; the evidence is rare or impossible"
            )
        size, (first, mixed, second) = self.effective_size, self.by_state
        p = first / self.total
        errors = np.sqrt(np.maximum(second - 2 * p * mixed + p**2 * self.squares, 0)) / self.total
        converged = self.has_enough and not self.missed_a_mode
        if warn and not converged:
            fault = "missed a heavy mode" if self.missed_a_mode else f"are worth only {size:.1f}"
            message = f"the {self.count:,} samples of {method} {fault}, so the answer may be far off"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return SampledMarginals(
            self.packed,
            self.evidence,
            self.packed.normalized(p),
            self.log_z,
            method=method,
            exact=False,
            converged=converged,
            _errors=np.maximum(errors, error_floor(self.packed, self.evidence, size)),
            effective_sample_size=size,
            log_z_error=math.inf if self.missed_a_mode else math.sqrt(max(1 / size - 1 / self.count, 0)),
        )


@kernel
def tally(state_start: Ints, states: Ints, weights: Floats, sums: Floats) -> None:
    """Add each draw's weight to sums[0], and its square to sums[1], at the states in states[variables, draws]."""
    for v in range(len(states)):
        for i in range(len(weights)):
            place = state_start[v] + states[v, i]
            sums[0, place] += weights[i]
            sums[1, place] += weights[i] * weights[i]
