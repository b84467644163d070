"""Exact marginals for one set of evidence: the path that `infer` and its named variants share."""

from typing import Any, Unpack

import numpy as np

from ...core.errors import TooLargeError
from ...core.evidence import Evidence
from ...core.packing import Packed
from ...core.results import Marginals
from ...kernels.arrays import Flags, Ints
from .planning import Goal, Plan, PlanOptions, make_plan
from .problem import barren_cpds, children, simplify
from .propagation import sum_slices

_WORTH_SPLITTING = 2**30
_WORK_PER_PLAN = 2**20


def exact_marginals(
    packed: Packed, evidence: Evidence, variables: Any, method: str, **options: Unpack[PlanOptions]
) -> Marginals:
    """Return the marginals of the named `variables`, or of all if that is None."""
    wanted, known = asked_for(packed, variables)
    plans = _plans(packed, evidence, wanted, known is None, options)
    marginals, log_z = sum_slices(plans[0])
    for plan in plans[1:]:
        covered = np.repeat(np.isin(np.arange(len(packed.cards)), plan.goal.wanted), packed.cards)
        marginals[covered] = sum_slices(plan)[0][covered]
    return Marginals(packed, evidence, marginals, log_z, method=method, exact=True, _known=known)


def asked_for(packed: Packed, variables: Any) -> tuple[Ints, Flags | None]:
    """Return the numbers of the variables in order, and a mask for them (None if all are meant)."""
    if variables is None:
        return np.arange(len(packed.cards)), None
    known = np.zeros(len(packed.cards), bool)
    known[packed.variables.numbers(variables)] = True
    return np.flatnonzero(known), known


def _plans(
    packed: Packed, evidence: Evidence, wanted: Ints, everything: bool, options: PlanOptions
) -> list[Plan]:
    """Return one plan for all the marginals, or several that cost less together."""
    try:
        whole = make_plan(simplify(packed, evidence, None if everything else wanted), Goal(wanted), **options)
    except TooLargeError:
        if parts := _leaf_by_leaf(packed, evidence, wanted, np.inf, options):
            return parts
        raise
    if whole.feasible and whole.work < _WORTH_SPLITTING:
        return [whole]
    return _leaf_by_leaf(packed, evidence, wanted, whole.work if whole.feasible else np.inf, options) or [
        whole
    ]


def _leaf_by_leaf(
    packed: Packed, evidence: Evidence, wanted: Ints, budget: float, options: PlanOptions
) -> list[Plan]:
    """Plan for each unobserved leaf of a Bayesian network and its ancestors, with the other leaves barren.

    In a diagnosis network the unobserved findings tie all the diseases together, yet each alone is cheap.
    Return [] if that does not beat the budget.
    """
    remaining = np.isin(np.arange(len(packed.cards)), wanted)
    plans: list[Plan] = []
    for leaf in children(packed, barren_cpds(packed, evidence, wanted[:0])).tolist():
        if not remaining[leaf]:
            continue
        problem = simplify(packed, evidence, np.array([leaf]))
        covered = remaining.copy()
        covered[children(packed, problem.barren)] = False
        plans.append(make_plan(problem, Goal(np.flatnonzero(covered)), **options))
        remaining &= ~covered
        budget -= plans[-1].work + _WORK_PER_PLAN
        if budget < 0 or not plans[-1].feasible:
            return []
    return plans
