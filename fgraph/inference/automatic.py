"""The calls to start with: they choose the method."""

from typing import Unpack

from ..core.evidence import Findings
from ..core.model import ModelLike
from ..core.results import Marginals
from ..core.variables import Names
from ..errors import OptionError
from .exact.marginals import asked_for, exact_marginals, plans_for
from .exact.planning import Plan, PlanOptions
from .observing import observe


def infer(
    model: ModelLike,
    evidence: Findings = None,
    *,
    variables: Names = None,
    time_limit: float | None = None,
    trace: bool = False,
    **options: Unpack[PlanOptions],
) -> Marginals:
    """Return the exact marginal of every variable, or of the named `variables`, and log Z.

    It raises `TooLargeError`, before allocating, if that is out of reach. The options are those of `plan`.
    With `trace=True`, the result's `.trace` holds each stage of the junction tree algorithm.

    With a `time_limit` in seconds, it is exact if that fits. Otherwise it returns the best estimate that it
    reaches, with `exact` false and guaranteed `log_z_bounds`. Compiling, which happens once, is not counted.

    >>> result = fg.infer(fg.examples.burglary(), {"J": 1, "M": 1})
    >>> round(result["B"][1], 3), result.exact
    (0.284, True)
    """
    if time_limit is not None:
        if trace:
            raise OptionError("trace=True needs the exact method, so it cannot go with a time_limit")
        from .anytime import infer_within  # it loads every approximate method

        return infer_within(*observe(model, evidence), variables, time_limit, options)
    if trace:
        from .exact.tracing import traced_junction_tree

        return traced_junction_tree(*observe(model, evidence), variables, False, options)
    return exact_marginals(*observe(model, evidence), variables, "junction tree", **options)


def plan(
    model: ModelLike, evidence: Findings = None, *, variables: Names = None, **options: Unpack[PlanOptions]
) -> Plan:
    """Return the plan for `infer`, with its width, work and memory, without running it.

    Every exact method takes these options:

    - `order`: "min-fill", "weighted-min-fill", "min-degree", "sweep", or a list of variables (any that it
      leaves out come last). By default it searches, for longer where more work can be saved. The same model
      always gets the same order.
    - `memory_limit`: bytes, or text such as "8 GB". The default is half of what is free. To keep within it,
      a plan conditions on a few variables and adds up the slices, or makes several passes.
    - `max_work`: the most multiplications to attempt. The default, 3e11, takes a few minutes.

    >>> g = fg.FactorGraph()
    >>> x = g.add_variables("x", shape=(20, 20), states=2)
    >>> g.add_factors([x[1:], x[:-1]], fg.Potts(1.0))
    >>> g.add_factors([x[:, 1:], x[:, :-1]], fg.Potts(1.0))
    >>> fg.plan(g, order="sweep").width
    20
    """
    packed, observed = observe(model, evidence)
    wanted, known = asked_for(packed, variables)
    first, *later = plans_for(packed, observed, wanted, known is None, options)
    first.later_passes = later
    return first
