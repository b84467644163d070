"""With `trace=True`, an engine chooses the order and checks the limits, and the textbook's own code does the work."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...core.evidence import Evidence
from ...core.packing import Packed
from ...core.results import Marginals
from ...core.variables import Name, Names
from ...errors import TooLargeError
from .marginals import asked_for, exact_marginals
from .planning import Goal, PlanOptions, make_plan
from .problem import Problem, as_written, reduced


def _order(problem: Problem, goal: Goal, options: PlanOptions) -> list[Name]:
    plan = make_plan(problem, goal._replace(backtrack=True, one_by_one=True), **options)
    plan._check()
    if plan.slices > 1:
        raise TooLargeError("a trace keeps every table, and they do not fit in memory; leave out trace=True")
    return [*map(problem.packed.variables.name, plan.sequence.tolist())]


def traced_elimination(packed: Packed, evidence: Evidence, variables: Names, options: PlanOptions) -> Marginals:
    """The trace is of one elimination. The textbook would repeat that for each marginal, so the engine finds those."""
    from ... import textbook  # only a trace should wait for it to load

    wanted, known = asked_for(packed, variables)
    query = wanted[:0] if known is None else wanted
    order = _order(reduced(packed, evidence), Goal(wanted, last=query), options)
    names = [*map(packed.variables.name, query.tolist())]
    trace = textbook.variable_elimination(packed, evidence, variables=names, order=order).trace
    return replace(exact_marginals(packed, evidence, variables, "variable elimination", **options), trace=trace)


def traced_junction_tree(
    packed: Packed, evidence: Evidence, variables: Names, maximize: bool, options: PlanOptions
) -> Any:
    from ... import textbook

    order = _order(as_written(packed, evidence), Goal(np.arange(len(packed.cards))), options)
    if maximize:
        return textbook.max_junction_tree(packed, evidence, order=order)
    result = textbook.junction_tree(packed, evidence, order=order)
    return result if variables is None else result.only(variables)
