"""Variable elimination, and the partition function, which is what is left when every variable is gone."""

import math
from operator import attrgetter
from typing import Any, Unpack

import numpy as np

from ...core.evidence import Findings, read_evidence
from ...core.model import ModelLike
from ...core.results import Marginals, checked_exp
from ...core.variables import Names
from ...errors import EvidenceError, ImpossibleEvidenceError
from ..observing import observe
from .marginals import exact_marginals
from .planning import Goal, PlanOptions, make_plan
from .problem import NONE, simplify
from .propagation import Propagation
from .slices import fold_slices
from .tracing import traced_elimination


def variable_elimination(
    model: ModelLike,
    evidence: Findings = None,
    *,
    variables: Names = None,
    trace: bool = False,
    **options: Unpack[PlanOptions],
) -> Marginals:
    """Sum out one variable at a time, multiplying only the factors that mention it.

    `variables` names the marginals wanted (by default all), and `order` is a list of variables or the name
    of a heuristic; see `plan`. Further marginals reuse the factors made on the way, rather than start again.
    With `trace=True`, the result's `.trace` holds each step.

    >>> bn = fg.examples.student()
    >>> round(fg.variable_elimination(bn, {"I": 0}, variables=["L"], order=["S", "D", "G"])["L"][1], 4)
    0.3886
    """
    if trace:
        return traced_elimination(*observe(model, evidence), variables, options)
    return exact_marginals(*observe(model, evidence), variables, "variable elimination", **options)


def log_partition(model: ModelLike, evidence: Findings = None, **options: Unpack[PlanOptions]) -> float:
    """Return log Z exactly: the log of the total weight of the assignments that agree with the evidence.

    It is -inf if there are none. For a Bayesian network it is log P(evidence).

    >>> round(fg.log_partition(fg.examples.misconception()), 6)
    15.789847
    """
    return _total(model, evidence, options)[0]


def partition_function(model: ModelLike, evidence: Findings = None, **options: Unpack[PlanOptions]) -> float:
    """Return Z exactly, or raise `RangeError` if a float cannot hold it.

    >>> fg.partition_function(fg.examples.misconception())
    7201840.0
    """
    log_z, z = _total(model, evidence, options)
    from_log = checked_exp(log_z, "Z", "log_partition")
    return from_log if z is None else z


def probability(model: ModelLike, evidence: Findings, *, given: Any = None, **options: Unpack[PlanOptions]) -> float:
    """Return P(evidence), or P(evidence | given), in any kind of model.

    >>> round(fg.probability(fg.examples.misconception(), {"B": 1}, given={"C": 0}), 4)
    0.0594
    """
    packed, condition = observe(model, given)
    event = read_evidence(packed, evidence)
    if not event.is_event:
        raise EvidenceError("an event is made of states, or of likelihoods up to 1; other weights belong in `given`")
    below = log_partition(packed, condition, **options)
    if below == -math.inf:
        raise condition.impossible()
    above = log_partition(packed, event._replace(weights=event.weights * condition.weights), **options)
    return checked_exp(above - below, "the probability", "log_partition")


def _total(model: ModelLike, evidence: Findings, options: PlanOptions) -> tuple[float, float | None]:
    """Return log Z, and Z itself if that is at hand without the rounding of exp(log Z)."""
    try:
        plan = make_plan(simplify(*observe(model, evidence), needed=NONE), Goal(), **options)
    except ImpossibleEvidenceError:
        return -math.inf, 0.0
    if plan.slices > 1:
        return float(fold_slices(plan, attrgetter("log_total"), np.logaddexp)), None
    (done,) = Propagation(plan).slices()
    return done.log_total, float(done.factor(plan.root)) if abs(done.log_total) < 700 else None
