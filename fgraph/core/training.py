"""The record of a fit, and the warnings of iterations that did not settle."""

import warnings
from dataclasses import dataclass
from typing import Any

from ..errors import ConvergenceWarning
from ..runtime.arrays import Floats

SMALL_GAIN = "a step gained less than the tolerance"
STILL_IMPROVING = "it was still improving at max_iterations"


@dataclass(frozen=True, eq=False, repr=False)
class Training:
    """How a fit went. `history` has the objective at the start and after each iteration.

    EM raises a log-likelihood, and L-BFGS lowers a loss. `reason` says why it stopped.

    >>> fitted = fg.examples.umbrella().fit([[1, 1, 0, 1, 1]], max_iterations=2, tolerance=0)
    >>> fitted.training.history.round(2), fitted.training.converged
    (array([-3.37, -2.46, -2.38]), False)
    """

    method: str
    history: Floats
    converged: bool
    reason: str

    @property
    def iterations(self) -> int:
        """The number of steps taken."""
        return len(self.history) - 1

    def __repr__(self) -> str:
        state = "converged" if self.converged else "NOT converged"
        change = f"from {self.history[0]:.8g} to {self.history[-1]:.8g}"
        return f"<Training: {self.method}, {state} after {self.iterations} iterations, {change}>"


def warn_if_unsettled(training: Training, tolerance: float) -> None:
    """Warn the caller of `fit`, unless tolerance=0 asked for a fixed number of iterations."""
    if tolerance and not training.converged:
        message = f"{training.method} did not converge in {training.iterations} iterations: {training.reason}"
        warnings.warn(message, ConvergenceWarning, stacklevel=3)


def warn_unsettled(method: str, residuals: Any, advice: str, stacklevel: int = 3) -> None:
    message = f"{method} did not converge in {len(residuals)} sweeps (residual {residuals[-1]:.3g}); {advice}"
    warnings.warn(message, ConvergenceWarning, stacklevel=stacklevel)
