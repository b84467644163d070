"""Belief propagation in a Gaussian field (Weiss and Freeman, 2001)."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np

from ...errors import ConvergenceWarning, ModelError
from ...inference.options import check_iteration_options
from ...inference.progress import Progress
from ...kernels.arrays import Floats
from ...kernels.gaussian import send_messages
from .gaussian import GaussianMRF
from .precision import unsigned

_RUNAWAY = 1e6  # a step this many times the size of the first is divergence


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
    from scipy import sparse

    if not isinstance(model, GaussianMRF):
        raise ModelError(f"gaussian_bp needs a GaussianMRF, not {type(model).__name__}; see loopy_bp")
    check_iteration_options(max_iterations, tolerance, damping)
    model = model if evidence is None else model.condition(evidence)
    precision = model._precision
    precision.check()  # BP can settle on an answer even where there is no distribution
    own = np.column_stack([precision.diagonal, model._information])
    moments = own[:, 1] / own[:, 0], 1 / own[:, 0]
    edges = (precision.matrix - sparse.diags_array(precision.diagonal)).tocsr()
    if not edges.nnz:
        return GaussianBeliefs(True, True, False, 0, model, moments)

    components = sparse.csgraph.connected_components(edges, connection="strong")[0]
    exact = bool(edges.nnz // 2 == len(own) - components)  # it is a forest
    converged, first, iterations = False, 0.0, 0
    sweeps = _sweeps(edges, own, 0.0 if exact else float(damping), on_forest=exact)
    with Progress("Gaussian BP", max_iterations) as progress:
        for latest in islice(sweeps, int(max_iterations)):
            step = abs(latest[0] - moments[0]).max()
            size = abs(latest[0]).max()
            first = first or max(step, size)
            if not step <= _RUNAWAY * first:
                break
            settled = step <= tolerance * size and abs(latest[1] / moments[1] - 1).max() <= tolerance
            settled = settled and _each_is_settled(precision.matrix, moments[0], *latest, tolerance)
            moments, iterations = latest, iterations + 1
            converged = exact or bool(tolerance and settled)
            if converged:
                break
            progress.advance(1)
    diverged = not converged and iterations < max_iterations
    if diverged or (tolerance and not converged):
        outcome = "diverged" if diverged else "had not converged"
        message = f"Gaussian BP {outcome} after {iterations} iterations; the field's own mean() is exact"
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return GaussianBeliefs(exact and converged, converged, diverged, iterations, model, moments)


def _each_is_settled(precision: Any, before: Floats, means: Floats, variances: Floats, tolerance: float) -> bool:
    """Judge each mean by its own standard deviation, which neither the origin nor another variable's units change."""
    rounding = 1e-14 * (abs(precision) @ abs(means)) * variances
    return bool((abs(means - before) <= tolerance * np.sqrt(variances) + rounding).all())


def _sweeps(edges: Any, own: Floats, damping: float, on_forest: bool) -> Iterator[tuple[Floats, Floats]]:
    """Yield the means and variances after each iteration, for as long as every belief is a Gaussian."""
    from scipy import sparse

    edges.sort_indices()
    inwards = unsigned(sparse.csgraph.reverse_cuthill_mckee(edges, True) if on_forest else np.arange(len(own)))
    order, start = np.concatenate([inwards, inwards[::-1]]), unsigned(edges.indptr)
    reverse = np.argsort(edges.indices, kind="stable").astype(np.uint32)
    messages, beliefs = np.zeros((edges.nnz, 2)), own.copy()
    arguments = order, start, edges.data, reverse, own, damping, messages, beliefs
    while send_messages.prepare(10 * edges.nnz)(*arguments):
        yield beliefs[:, 1] / beliefs[:, 0], 1 / beliefs[:, 0]
