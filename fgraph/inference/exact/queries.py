"""Joint and conditional distributions, and the numbers that follow from them."""

import math
from collections.abc import Callable
from itertools import product
from operator import attrgetter, methodcaller
from typing import Any, Unpack

import numpy as np

from ...core.evidence import Evidence, Findings
from ...core.factor import Factor
from ...core.model import ModelLike
from ...core.packing import Packed
from ...core.potentials import MAX_TABLE_ENTRIES
from ...core.text import listing
from ...core.variables import Names
from ...errors import EvidenceError, ModelError, OptionError, TooLargeError
from ...runtime.arrays import Ints
from ..observing import observe, observe_both
from .planning import Goal, PlanOptions, make_plan
from .problem import NONE, entry_logs, simplify, without_unrelated
from .slices import fold_slices, sum_slices


def joint(model: ModelLike, evidence: Findings = None, *, variables: Names, **options: Unpack[PlanOptions]) -> Factor:
    """Return P(variables | evidence) as one table. The variables need not share a factor or a clique.

    >>> fg.joint(fg.examples.misconception(), variables=["A", "B"]).values.round(3)
    array([[0.125, 0.694],
           [0.139, 0.042]])
    """
    packed, observed = observe(model, evidence)
    return _joint(packed, observed, packed.variables.numbers(variables), options)


def _joint(packed: Packed, evidence: Evidence, kept: Ints, options: PlanOptions) -> Factor:
    states = packed.variables.states_by_name(kept.tolist())
    if len(states) < len(kept):
        raise EvidenceError(f"a variable is named twice among {listing(map(packed.variables.name, kept))}")
    if (bits := np.log2(packed.cards[kept]).sum()) > math.log2(MAX_TABLE_ENTRIES):
        raise TooLargeError(
            f"a table over ({listing(states)}) would have 2^{bits:.4g} entries; ask for fewer variables"
        )
    problem = without_unrelated(simplify(packed, evidence, kept), kept)
    plan = make_plan(problem, Goal(kept=kept), **options)
    logs = fold_slices(plan, methodcaller("log_table", plan.root), np.logaddexp)
    if logs.max() == -np.inf:
        raise evidence.impossible()
    # Put back the states that were ruled out, and the axes in the order asked for.
    axes = [v for v in plan.sequence[plan.eliminated :].tolist() if packed.cards[v] > 1]
    table = np.full(packed.cards[axes], -np.inf)
    live = [np.flatnonzero(problem.alive[packed.states_of(v)]) for v in axes]
    table[np.ix_(*live)] = (logs - logs.max()).reshape([len(indices) for indices in live])
    table = table.transpose([axes.index(v) for v in kept.tolist() if v in axes])
    return Factor._of(states, table, is_log=True).normalize()


def conditional(
    model: ModelLike, evidence: Findings = None, *, variables: Names, given: Any, **options: Unpack[PlanOptions]
) -> Factor:
    """Return P(variables | given, evidence) for every state of the `given` variables, whose axes come first.

    Where the given states are impossible, the distribution is undefined and the entries are 0.

    >>> fg.conditional(fg.examples.student(), variables=["L"], given=["I"]).values.round(4)
    array([[0.6114, 0.3886],
           [0.2323, 0.7677]])
    """
    packed, observed, condition = _observe_given(model, evidence, given)
    table = _joint(packed, observed, np.concatenate([condition, packed.variables.numbers(variables)]), options)
    names = table.scope[: len(condition)]
    return (table / table.marginal(*names))._as_conditional(names)


def expectation(
    model: ModelLike,
    evidence: Findings = None,
    *,
    function: Callable[..., Any],
    variables: Names,
    **options: Unpack[PlanOptions],
) -> Any:
    """Return the mean of function(*states of the variables), which may give numbers or arrays.

    The function is called only for combinations that are possible.

    >>> agree = lambda a, b: a == b
    >>> round(fg.expectation(fg.examples.misconception(), function=agree, variables=["A", "B"]), 4)
    0.1666
    """
    table = joint(model, evidence, variables=variables, **options)
    pairs = zip(product(*map(table.states, table.scope)), np.exp(table._logs()).ravel().tolist())
    mean = sum(p * np.asarray(function(*states), float) for states, p in pairs if p > 0)
    if np.isnan(mean).any():
        raise ModelError(f"the function of ({listing(table.scope)}) has no mean: it gives NaN, or both infinities")
    return mean if np.ndim(mean) else float(mean)


def entropy(
    model: ModelLike,
    evidence: Findings = None,
    *,
    variables: Names = None,
    given: Any = (),
    base: float = math.e,
    **options: Unpack[PlanOptions],
) -> float:
    """Return H(variables | given), in nats or in another `base`. By default it is that of all variables.

    The entropy of all variables is log Z minus the mean log weight, so it needs no joint table.

    >>> g = fg.FactorGraph()
    >>> x = g.add_variables("x", shape=1000, states=2)
    >>> round(fg.entropy(g, base=2), 6), round(fg.entropy(g, variables=x[:3], base=2), 6)
    (1000.0, 3.0)
    """
    unit = _nats_per_unit(base)
    packed, observed, condition = _observe_given(model, evidence, given)
    if variables is None:
        whole = _entropy_of_all(packed, observed, options)
    else:
        whole = _entropy(_joint(packed, observed, np.union1d(packed.variables.numbers(variables), condition), options))
    part = _entropy(_joint(packed, observed, np.unique(condition), options)) if len(condition) else 0.0
    return max(whole - part, 0.0) / unit


def mutual_information(
    model: ModelLike,
    evidence: Findings = None,
    *,
    between: tuple[Any, Any],
    given: Any = (),
    base: float = math.e,
    **options: Unpack[PlanOptions],
) -> float:
    """Return I(X; Y | given), where `between` is (X, Y) and each is a variable or a list of variables.

    >>> g = fg.FactorGraph()
    >>> g.add_factor(["A", "B", "C"], [[[1, 0], [0, 1]], [[0, 1], [1, 0]]])  # C is A xor B
    >>> [round(fg.mutual_information(g, between=("A", "B"), given=seen, base=2), 9) for seen in ([], ["C"])]
    [0.0, 1.0]
    """
    unit = _nats_per_unit(base)
    packed, observed, condition = _observe_given(model, evidence, given)
    if isinstance(between, str) or len(between) != 2:
        raise OptionError(f"between must be a pair (X, Y) of variables or lists of them, not {between!r}")
    (x, y), z = (packed.variables.numbers(group).tolist() for group in between), condition.tolist()
    table = _joint(packed, observed, np.unique(np.array(x + y + z, np.int64)), options)

    def h(numbers: list[int]) -> float:
        return _entropy(table.marginal(list(map(packed.variables.name, set(numbers)))))

    return max(h(x + z) + h(y + z) - h(x + y + z) - h(z), 0.0) / unit


def _observe_given(model: ModelLike, evidence: Findings, given: Any) -> tuple[Packed, Evidence, Ints]:
    """Read `given`: either variables to condition on, or a mapping, which is more evidence."""
    if hasattr(given, "items"):
        return *observe_both(model, evidence, given), NONE
    packed, observed = observe(model, evidence)
    return packed, observed, packed.variables.numbers(given)


def _nats_per_unit(base: float) -> float:
    if not 1 < base < math.inf:
        raise OptionError(f"the base must be above 1, not {base}")
    return math.log(base)


def _entropy(distribution: Factor) -> float:
    logs = distribution._logs().ravel()
    logs = logs[logs > -np.inf]
    return -float((np.exp(logs) * logs).sum())


def _entropy_of_all(packed: Packed, evidence: Evidence, options: PlanOptions) -> float:
    problem = simplify(packed, evidence, summing=False)
    beliefs, log_z = sum_slices(make_plan(problem, Goal(factors=True), **options), attrgetter("beliefs"))
    used = beliefs > 0
    return log_z - math.fsum(beliefs[used] * entry_logs(problem.tables)[used])
