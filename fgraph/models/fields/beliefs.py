"""`gaussian_bp`, and its beliefs by the names of a field's variables."""

import warnings
from dataclasses import dataclass, field
from typing import Any

from ...errors import ConvergenceWarning, ModelError
from ...inference.gaussian.propagation import propagate
from ...runtime.arrays import Floats
from ...runtime.options import check_iteration_options
from .gaussian import GaussianMRF


@dataclass(frozen=True, eq=False)
class GaussianBeliefs:
    """The answer of `gaussian_bp`. If it `converged`, the means are right; the variances are if it is `exact`.

    >>> fg.gaussian_bp(fg.GaussianMRF.from_sites(5))
    GaussianBeliefs(exact=True, converged=True, diverged=False, iterations=1)
    """

    exact: bool
    converged: bool
    diverged: bool
    iterations: int
    _model: GaussianMRF = field(repr=False)
    _moments: tuple[Floats, Floats] = field(repr=False)
    method: str = field(default="Gaussian BP", repr=False)

    def mean(self, variable: Any = None) -> Any:
        """Return the beliefs' means, for the whole field or for one variable.

        >>> fg.gaussian_bp(fg.GaussianMRF.from_sites(3, values=[8, 0, 0])).mean().round(9)
        array([5., 2., 1.])
        """
        return self._model._spread(self._moments[0], self._model._observed)[self._model._places(variable)]

    def variances(self, variable: Any = None) -> Any:
        """Return the beliefs' variances, for the whole field or for one variable.

        >>> float(fg.gaussian_bp(fg.GaussianMRF.from_sites(3)).variances(1).round(9))
        0.5
        """
        return self._model._spread(self._moments[1], 0.0)[self._model._places(variable)]


def gaussian_bp(
    model: GaussianMRF,
    evidence: Any = None,
    *,
    max_iterations: int = 1000,
    tolerance: float = 1e-10,
    damping: float = 0.0,
) -> GaussianBeliefs:
    """Pass Gaussian messages between scalar entries, and return their `GaussianBeliefs`.

    An iteration sweeps over the entries and back: on a tree from the leaves inwards, so that one is exact. With
    loops, it converges if J is diagonally dominant. If it diverges or runs out of iterations, it warns.

    >>> field = fg.GaussianMRF.from_sites((3, 3), values=np.eye(3))
    >>> beliefs = fg.gaussian_bp(field)
    >>> beliefs.converged, beliefs.exact, np.allclose(beliefs.mean(), field.mean())
    (True, False, True)
    """
    if not isinstance(model, GaussianMRF):
        raise ModelError(f"gaussian_bp needs a GaussianMRF, not {type(model).__name__}; see loopy_bp")
    check_iteration_options(max_iterations, tolerance, damping)
    model = model if evidence is None else model.condition(evidence)
    precision = model._precision
    precision.check()  # BP can settle on an answer even where there is no distribution
    moments, iterations, converged, exact = propagate(precision, model._information, max_iterations, tolerance, damping)
    diverged = not converged and iterations < max_iterations
    if diverged or (tolerance and not converged):
        outcome = "diverged" if diverged else "had not converged"
        message = f"Gaussian BP {outcome} after {iterations} iterations; the field's own mean() is exact"
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return GaussianBeliefs(exact and converged, converged, diverged, iterations, model, moments)
