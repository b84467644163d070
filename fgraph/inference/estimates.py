"""Bayes estimates: the labelling that has the least expected loss."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.evidence import Findings
from ..core.model import ModelLike, pack
from ..core.results import Assignment, Marginals, state_array
from ..core.text import listing
from ..core.variables import Names
from ..errors import ModelError, OptionError
from .automatic import infer
from .map.automatic import most_probable
from .map.cuts import graph_cut
from .map.moves import alpha_expansion
from .map.reweighted import trws
from .propagation.loopy import loopy_bp

LOSSES = ("map", "mpm", "mean")


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """An array of `values`, with the `model` and the solver's `result` that it came from. NumPy takes it as an array.

    >>> estimate = fg.denoise(np.tri(8, dtype=bool))
    >>> estimate.values.shape, estimate.model, estimate.result.exact
    ((8, 8), <MarkovNetwork: 64 variables, 274 factors>, True)
    """

    values: np.ndarray
    model: Any
    result: Marginals | Assignment

    @property
    def method(self) -> str:
        """The solver's name."""
        return self.result.method

    @property
    def exact(self) -> bool:
        """Whether the solver's answer is exact."""
        return self.result.exact

    @property
    def converged(self) -> bool:
        """Whether the solver converged."""
        return self.result.converged

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the values."""
        return self.values.shape

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.values, dtype, copy=copy)

    def __repr__(self) -> str:
        return f"<Estimate: {self.values.dtype} of shape {self.shape} ({self.result._status()})>"


def bayes_estimate(
    model: ModelLike,
    evidence: Findings = None,
    *,
    loss: str = "map",
    variables: Names = "x",
    solver: Callable[..., Any] | None = None,
    **options: Any,
) -> Estimate:
    """Return the best guess at an array of `variables`, which depends on how errors are counted.

    - "map": any error costs the same, so take the most probable assignment (of all the model's variables).
    - "mpm": each wrong site costs 1, so take each site's most probable state (the maximiser of posterior marginals).
    - "mean": errors are squared, so take each site's posterior mean. The states must be numbers.

    The `solver` gets the other options. By default it is the exact `most_probable` or `infer`; on a large model, give
    a `time_limit`, or a solver such as `alpha_expansion` for "map" and `loopy_bp` or `gibbs` for the others.

    >>> g = fg.FactorGraph()
    >>> g.add_factor(g.add_variables("x", shape=2), [[0.4, 0.0], [0.3, 0.3]])
    >>> [fg.bayes_estimate(g, loss=loss).values for loss in ("map", "mpm", "mean")]
    [array([0, 0]), array([1, 0]), array([0.6, 0.3])]
    """
    if loss not in LOSSES:
        raise OptionError(f"loss must be one of {listing(LOSSES)}, not {loss!r}")
    array = pack(model).variables.array(variables, ModelError)
    if array is None:
        raise ModelError(f"there is no array of variables named {variables!r}")
    states = state_array(array.declaration.states)
    if loss == "mean" and np.array(array.declaration.states).dtype.kind not in "biuf":
        raise ModelError(f"a mean needs states that are numbers, but {variables!r} has {listing(states.tolist())}")
    result = (solver or (most_probable if loss == "map" else infer))(model, evidence, **options)
    needed: Any = Assignment if loss == "map" else Marginals
    if isinstance(result, dict):
        result = needed.from_dict(result, model=model, evidence=evidence)
    if not isinstance(result, needed):
        raise OptionError(f"loss={loss!r} needs a solver that returns {needed.__name__}, not {type(result).__name__}")
    if loss == "map":
        return Estimate(result[array], model, result)
    p = result[array]
    values = states[p.argmax(-1)] if loss == "mpm" else (p * states.astype(float)).sum(-1)
    return Estimate(values, model, result)


def solve(model: ModelLike, loss: str, solver: Callable[..., Any] | None) -> Estimate:
    return bayes_estimate(model, loss=loss, solver=solver or (_minimise if loss == "map" else _marginals))


def _minimise(model: Any, evidence: Any) -> Assignment:
    """Use the strongest method that takes the energy."""
    try:
        return (graph_cut if model.pack().cards.max() <= 2 else alpha_expansion)(model, evidence)
    except ModelError:
        return trws(model, evidence, gap=0.005)


def _marginals(model: ModelLike, evidence: Findings) -> Any:
    return loopy_bp(model, evidence, tolerance=1e-3)
