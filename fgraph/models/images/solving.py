"""What the ready-made calls share: checks before a large model is built, and the choice of a solver."""

import math
from collections.abc import Callable
from numbers import Real
from typing import Any

from ...core.results import Assignment
from ...errors import ModelError, OptionError
from ...inference.approximate.loopy import loopy_bp
from ...inference.map.cuts import graph_cut
from ...inference.map.moves import alpha_expansion
from ...inference.map.reweighted import trws
from ...kernels.memory import check_memory
from .estimates import Estimate, bayes_estimate


def check_weight(smoothness: Any) -> float:
    if not (isinstance(smoothness, Real) and 0 <= float(smoothness) < math.inf):
        raise OptionError(f"smoothness must be a finite number from 0 up, not {smoothness!r}")
    return float(smoothness)


def check_size(pixels: int, labels: int, advice: str) -> None:
    needed = pixels * (400 + 24 * labels)  # the edges and their flow network, and three copies of the costs
    check_memory(needed, f"{pixels:,} pixels with {labels} labels", f"use a smaller image or {advice}")


def solve(model: Any, loss: str, solver: Callable[..., Any] | None) -> Estimate:
    return bayes_estimate(model, loss=loss, solver=solver or (_minimise if loss == "map" else _marginals))


def _minimise(model: Any, evidence: Any) -> Assignment:
    """Use the strongest method that takes the energy."""
    try:
        return (graph_cut if model.pack().cards.max() <= 2 else alpha_expansion)(model, evidence)
    except ModelError:
        return trws(model, evidence, gap=0.005)


def _marginals(model: Any, evidence: Any) -> Any:
    return loopy_bp(model, evidence, tolerance=1e-3)
