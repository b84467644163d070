"""Exact marginals for one set of evidence: the path that `infer` and its named variants share."""

from collections.abc import Iterator
from typing import Unpack

import numpy as np

from ...core.evidence import Evidence
from ...core.packing import Packed
from ...core.results import Marginals
from ...core.variables import Names
from ...errors import TooLargeError
from ...runtime.arrays import Ints
from ...structure.ordering import Order
from .planning import MAX_WORK, Goal, Plan, PlanOptions, make_plan
from .problem import barren_cpds, children, simplify
from .slices import sum_slices

_WORTH_SPLITTING = 2**30
_WORK_PER_PLAN, _WORK_PER_FACTOR = 2**20, 2**12  # what planning costs, as so many multiplications


def exact_marginals(
    packed: Packed, evidence: Evidence, variables: Names, method: str, /, **options: Unpack[PlanOptions]
) -> Marginals:
    """Return the marginals of the named `variables`, or of all if that is None."""
    wanted, known = asked_for(packed, variables)
    plans = plans_for(packed, evidence, wanted, known is None, options)
    marginals, log_z = sum_slices(plans[0])
    for plan in plans[1:]:
        covered = np.repeat(np.isin(np.arange(len(packed.cards)), plan.goal.wanted), packed.cards)
        marginals[covered] = sum_slices(plan)[0][covered]
    return Marginals(packed, evidence, marginals, log_z, method=method, exact=True, _known=known)


def asked_for(packed: Packed, variables: Names) -> tuple[Ints, Ints | None]:
    """Return the numbers of the variables in rising order, and in the order given (None if all are meant)."""
    if variables is None:
        return np.arange(len(packed.cards)), None
    given = packed.variables.distinct_numbers(variables)
    return np.sort(given), given


def plans_for(packed: Packed, evidence: Evidence, wanted: Ints, everything: bool, options: PlanOptions) -> list[Plan]:
    """Return one plan for all the marginals, or several that cost less together."""
    try:
        whole = make_plan(simplify(packed, evidence, None if everything else wanted), Goal(wanted), **options)
    except TooLargeError:
        if parts := _within(_leaf_by_leaf(packed, evidence, wanted, options), options.get("max_work", MAX_WORK)):
            return parts
        raise
    if whole.feasible and whole.slices == 1 and whole.work < _WORTH_SPLITTING:
        return [whole]
    best, budget = [whole], whole.work if whole.feasible else options.get("max_work", MAX_WORK)
    candidates = [_leaf_by_leaf(packed, evidence, wanted, options)]
    if whole.slices > 1 or (not whole.feasible and whole.work <= budget):  # memory is what it lacks
        candidates += [_in_groups(whole, groups, options) for groups in (2, 4, 8, 16, 32, 64) if groups <= len(wanted)]
    for candidate in candidates:
        if plans := _within(candidate, budget):
            best, budget = plans, sum(plan.work for plan in plans)
    return best


def _within(plans: Iterator[Plan], budget: float) -> list[Plan]:
    """Return the plans, or [] as soon as one is refused or together they pass the budget."""
    made = []
    for plan in plans:
        made.append(plan)
        budget -= plan.work + _WORK_PER_PLAN + _WORK_PER_FACTOR * plan.problem.packed.factor_count
        if budget < 0 or not plan.feasible:
            return []
    return made


def _in_groups(whole: Plan, groups: int, options: PlanOptions) -> Iterator[Plan]:
    """Plan for one stretch of the elimination order at a time. Only that stretch's tables must be kept.

    On a long grid, going over it several times is far cheaper than conditioning, which helps only locally.
    """
    steps, wanted = whole.steps, whole.goal.wanted[np.argsort(whole.rank[whole.goal.wanted])]
    made = whole.bucket >= 0
    stored = np.cumsum(
        np.bincount(whole.bucket[made], steps.size[: len(made)][made], len(whole.rank))[whole.rank[wanted]]
    )
    same_order: PlanOptions = {**options, "order": Order(whole.sequence, 0.0)}
    for group in np.split(wanted, np.searchsorted(stored, stored[-1] * np.arange(1, groups) / groups)):
        if len(group):
            yield make_plan(whole.problem, Goal(np.sort(group)), **same_order)


def _leaf_by_leaf(packed: Packed, evidence: Evidence, wanted: Ints, options: PlanOptions) -> Iterator[Plan]:
    """Plan for each unobserved leaf of a Bayesian network and its ancestors, with the other leaves barren.

    In a diagnosis network the unobserved findings tie all the diseases together, yet each alone is cheap.
    """
    remaining = np.isin(np.arange(len(packed.cards)), wanted)
    for leaf in children(packed, barren_cpds(packed, evidence, wanted[:0])).tolist():
        if remaining[leaf]:
            problem, covered = simplify(packed, evidence, np.array([leaf])), remaining.copy()
            covered[children(packed, problem.barren)] = False
            remaining &= ~covered
            yield make_plan(problem, Goal(np.flatnonzero(covered)), **options)
