"""The exact best assignment: the path that `most_probable` and its named variants share."""

from typing import Any, Unpack

from ...core.evidence import Evidence
from ...core.packing import Packed
from ...core.results import Assignment
from ...runtime.arrays import Ints
from .planning import Goal, PlanOptions, make_plan
from .problem import simplify
from .slices import best_of_slices


def exact_map(packed: Packed, evidence: Evidence, method: str, /, **options: Unpack[PlanOptions]) -> Assignment:
    """Eliminate every variable by maximising, and backtrack."""
    plan = make_plan(simplify(packed, evidence, summing=False), Goal(backtrack=True), **options)
    return scored(packed, evidence, best_of_slices(plan)[0], method=method, exact=True)


def scored(packed: Packed, evidence: Evidence, indices: Ints, **facts: Any) -> Assignment:
    """Return an assignment with its log weight, which is taken from the model and not from the solver."""
    log_weight = packed.log_weight(indices) + evidence.log_weight(packed, indices)
    return Assignment(packed, evidence, indices, log_weight, **facts)
