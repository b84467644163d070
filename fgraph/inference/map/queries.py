"""Exact questions about the best assignments, beyond the single best one."""

import heapq
import math
from collections.abc import Iterator
from functools import partial
from itertools import count, islice
from typing import Any, Unpack

import numpy as np

from ...core.evidence import Findings
from ...core.factor import Factor
from ...core.model import ModelLike
from ...core.results import Assignment
from ...core.variables import Name, Names
from ...errors import OptionError
from ...runtime.arrays import Ints
from ...runtime.options import check_counts
from ..exact.assignment import scored
from ..exact.marginals import asked_for
from ..exact.planning import Goal, PlanOptions, make_plan
from ..exact.problem import simplify
from ..exact.propagation import Propagation
from ..exact.slices import best_of_slices, fold_slices
from ..observing import observe

Ranked = list[tuple[float, Ints]]  # log weights, with the state indices that have them


def max_marginals(model: ModelLike, evidence: Findings = None, **options: Unpack[PlanOptions]) -> dict[Name, Factor]:
    """For each state of each variable, return the weight of the best full assignment that has that state.

    >>> fg.max_marginals(fg.examples.misconception())["A"].values.round()
    array([5000000., 1000000.])
    """
    packed, observed = observe(model, evidence)
    plan = make_plan(simplify(packed, observed, summing=False), Goal(np.arange(len(packed.cards))), **options)
    logs: Any = fold_slices(plan, _log_max_marginals, np.maximum, maximize=True)
    if len(logs) and logs.max() == -math.inf:
        raise observed.impossible()
    return {
        name: Factor._of(packed.variables.states_by_name([v]), logs[packed.states_of(v)], is_log=True)
        for v, name in enumerate(packed.variables)
    }


def _log_max_marginals(part: Propagation) -> Any:
    return part.marginals(as_logs=True) + part.log_total


def marginal_map(
    model: ModelLike, evidence: Findings = None, *, variables: Names, **options: Unpack[PlanOptions]
) -> Assignment:
    """Return the most probable states of some `variables`, with the others summed out.

    This is neither part of the overall best assignment, nor each variable's own best state:

    >>> bn = fg.BayesianNetwork()
    >>> bn.add_cpd("A", table=[0.4, 0.6])
    >>> bn.add_cpd("B", parents=["A"], table=[[0.1, 0.9], [0.55, 0.45]])
    >>> fg.marginal_map(bn, variables=["A"])["A"], fg.most_probable(bn)["A"]
    (1, 0)
    """
    packed, observed = observe(model, evidence)
    chosen, known = asked_for(packed, variables)
    if not len(chosen):
        raise OptionError("marginal_map needs at least one variable")
    plan = make_plan(simplify(packed, observed, chosen), Goal(last=chosen, backtrack=True), **options)
    return Assignment(packed, observed, *best_of_slices(plan), method="marginal MAP", exact=True, _known=known)


def k_most_probable(
    model: ModelLike, evidence: Findings = None, *, k: int, **options: Unpack[PlanOptions]
) -> list[Assignment]:
    """Return the k best assignments, best first; fewer if fewer are possible.

    They cover every variable. To rank the states of just a few, use `joint`.

    >>> [round(best.weight) for best in fg.k_most_probable(fg.examples.misconception(), k=3)]
    [5000000, 1000000, 300000]
    """
    check_counts(k=k)
    packed, observed = observe(model, evidence)
    plan = make_plan(simplify(packed, observed, summing=False), Goal(backtrack=True, one_by_one=True), **options)
    found = fold_slices(plan, partial(_k_best, k), partial(_k_best_of_both, k), maximize=True)
    if not found:
        raise observed.impossible()
    ranked = [scored(packed, observed, indices, method="k most probable", exact=True) for _, indices in found]
    ranked.sort(key=lambda assignment: -assignment.log_weight)
    for assignment in ranked:
        assignment._bound = ranked[0].log_weight
    return ranked


def _k_best(k: int, part: Propagation) -> Ranked:
    return list(islice(_best_first(part, k), k))


def _k_best_of_both(k: int, a: Ranked, b: Ranked) -> Ranked:
    return heapq.nlargest(k, a + b, key=lambda pair: pair[0])


def _best_first(tables: Propagation, k: int) -> Iterator[tuple[float, Ints]]:
    """Yield assignments from the best down, all from one max-product pass (after Lawler and Nilsson).

    An assignment is named by the rank of its choice at each step of backtracking. Its successors take the
    next choice at its own last departure from the best, or at a later step, so each is reached once.
    """
    n, ticket = len(tables.plan.rank), count()
    queue: list[tuple[float, int, tuple[int, ...]]] = [(-tables.log_total, next(ticket), ())]
    while queue and queue[0][0] < math.inf:
        cost, _, departures = heapq.heappop(queue)
        picks = np.bincount(np.array(departures, np.int64), minlength=n).astype(float)
        indices, gaps = tables.choose(picks[:, None])
        yield -cost, indices[:, 0]
        gaps = gaps[: departures[-1] + 1] if departures else gaps  # backtracking goes from the last step down
        for step in np.argsort(gaps, kind="stable")[:k].tolist():
            if gaps[step] < math.inf:
                heapq.heappush(queue, (cost + gaps[step], next(ticket), (*departures, step)))
        if len(queue) > 4 * k:
            queue = heapq.nsmallest(k, queue)
