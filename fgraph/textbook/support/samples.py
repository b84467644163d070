"""From samples to estimates, with a judgement of whether to trust them."""

import math
import warnings
from collections.abc import Sequence
from graphlib import TopologicalSorter
from typing import Any

import numpy as np

from ...core.factor import Factor
from ...core.results import ENOUGH_SAMPLES, Marginals
from ...core.traces import FactorNode
from ...core.variables import Name, State
from ...errors import ConvergenceWarning, ModelError
from ...runtime.arrays import Floats
from .graph import Beliefs, Graph
from .starts import has_zeros

Sample = dict[Name, State]
_MOST_DISAGREEMENT = 0.1  # between the frequencies of a state in parts of a run


def parents_first(graph: Graph) -> list[FactorNode]:
    """Return the CPDs of a Bayesian network in an order that can be sampled, and then any soft evidence.

    A list of factors of your own type is taken to be in such an order.
    """
    if graph.packed is None:
        return graph.factors
    if not graph.packed.is_normalized:
        raise ModelError("likelihood weighting needs a Bayesian network")
    families = graph.packed.scope_lists()
    cpd = {family[-1]: f for family, f in zip(families, graph.factors)}
    order = TopologicalSorter({family[-1]: family[:-1] for family in families}).static_order()
    return [*map(cpd.__getitem__, order), *graph.factors[len(families) :]]


def _frequencies(graph: Graph, samples: Sequence[Sample], weights: Any = None) -> dict[Name, Factor]:
    found = {}
    for x, v in graph.variables.items():
        states = graph.names.states(v)
        counts = np.bincount([states.index(sample[x]) for sample in samples], weights, len(states))
        found[x] = Factor._of({x: states}, counts / counts.sum())
    return found


def _estimates(
    graph: Graph, samples: Sequence[Sample], weights: Floats, log_z: float | None, method: str, doubt: str
) -> Any:
    if doubt:
        warnings.warn(f"{method} may be far off: {doubt}", ConvergenceWarning, stacklevel=4)
    facts: dict[str, Any] = {"method": method, "exact": False, "converged": not doubt}
    if graph.packed is None:
        draws = {x: np.array([sample[x] for sample in samples]) for x in graph.variables}
        return Beliefs(draws, weights=weights / weights.sum(), log_z=log_z, **facts)
    return graph.result(_frequencies(graph, samples, weights), log_z, None, **facts)


def chain_estimates(graph: Graph, runs: list[list[Sample]], method: str) -> Marginals:
    """Return the frequencies over all the chains."""
    samples = [sample for run in runs for sample in run]
    return _estimates(graph, samples, np.ones(len(samples)), None, method, _doubt_about(graph, runs))


def _doubt_about(graph: Graph, runs: list[list[Sample]]) -> str:
    if graph.packed is None:
        return "chains over factors of your own type are not checked"
    if has_zeros(graph, least_variables=2):
        return "the model has zeros, which can trap a chain; fg.gibbs checks that, and moves several variables at once"
    if len(runs) < 2 or len(runs[0]) < ENOUGH_SAMPLES:
        return f"checking it takes two chains of {ENOUGH_SAMPLES} sweeps"
    found = [_frequencies(graph, run) for run in runs]
    for x in graph.variables:
        if np.ptp([its[x].values for its in found], axis=0).max() > _MOST_DISAGREEMENT:
            return f"the chains disagree about {x!r}"
        if all(its[x].values.max() == 1 for its in found) and any(len(f.scope) > 1 for f in graph.neighbours[x]):
            return f"{x!r} never changed"
    return ""


def weighted_estimates(graph: Graph, samples: list[Sample], log_weights: list[float], method: str) -> Marginals:
    """Return the weighted frequencies, and the log of the mean weight as log Z."""
    if (peak := max(log_weights)) == -math.inf:
        raise ModelError(f"all {len(samples):,} samples have weight zero; the evidence is rare or impossible")
    weights = np.exp(np.array(log_weights) - peak)
    worth = weights.sum() ** 2 / (weights**2).sum()  # the effective sample size
    doubt = "" if worth >= ENOUGH_SAMPLES else f"its {len(samples):,} samples are worth only {worth:.1f}"
    return _estimates(graph, samples, weights, peak + math.log(weights.mean()), method, doubt)
