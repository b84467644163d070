"""Tree-reweighted belief propagation (Wainwright, Jaakkola and Willsky, 2005)."""

import math
from operator import attrgetter

import numpy as np

from ...core.evidence import Evidence, Findings
from ...core.model import ModelLike
from ...core.packing import Packed
from ...core.potentials import MAX_TABLE_ENTRIES
from ...core.results import Marginals
from ...core.training import warn_unsettled
from ...errors import TooLargeError
from ...runtime.arrays import Floats, Ints, spans, starts
from ...runtime.options import check_iteration_options
from ...structure.ordering_kernels import spanning_forest
from ..exact.planning import Goal, make_plan
from ..exact.problem import NONE, Problem, add_tables, entry_logs, select_factors, table_sizes, with_hidden
from ..exact.slices import fold_slices
from ..observing import observe
from ..propagation.passing import Options, Passing, Scheduler
from ..propagation.rules import sort_factors


def trw_bp(
    model: ModelLike,
    evidence: Findings = None,
    *,
    damping: float = 0.3,
    max_iterations: int = 1000,
    tolerance: float = 1e-8,
) -> Marginals:
    """Return approximate marginals and an upper bound on log Z, from a mixture of spanning forests.

    log Z is convex, so if the model's log weights are an average of those of some forests, it is at most the
    average of their log Z. The messages tighten that bound. It is computed from the forests themselves, so it
    holds whether or not they converged. `log_z` is the bound.

    >>> result = fg.trw_bp(fg.examples.misconception())
    >>> result.log_z_bounds[1] == result.log_z > math.log(7201840)
    True
    """
    check_iteration_options(max_iterations, tolerance, damping)
    result = fit_reweighted(*observe(model, evidence), Options("sequential", damping, int(max_iterations), tolerance))
    if not result.converged:
        warn_unsettled("tree-reweighted BP", result.residuals, "its bound still holds")
    return result


def fit_reweighted(packed: Packed, evidence: Evidence, options: Options) -> Marginals:
    whole, weights = with_hidden(packed, evidence)
    if table_sizes(whole.tables).sum() > MAX_TABLE_ENTRIES // 4:
        raise TooLargeError("tree-reweighted BP needs a table for each factor, and they would not fit; try loopy_bp")
    forests = cover_with_forests(whole)
    rho = np.bincount(np.concatenate(forests), minlength=whole.factor_count) / len(forests)
    passing = Passing(Scheduler(sort_factors(whole, False, rho), maximize=False), weights)
    passing.run(options)
    bound = _mixture_bound(passing, forests, rho)
    return Marginals(
        packed,
        evidence,
        passing.probabilities()[: len(evidence.weights)],
        bound,
        method="tree-reweighted BP",
        exact=False,
        converged=passing.converged,
        residuals=np.array(passing.residuals),
        _bounds=(-math.inf, bound),
    )


def cover_with_forests(packed: Packed) -> list[Ints]:
    """Grow forests, each from the factors used least so far, until all are used; more, while that is cheap."""
    uses = np.zeros(packed.factor_count)
    random = np.random.default_rng(0)
    wanted = min(16, 10**5 // (packed.factor_count + 1))
    forests: list[Ints] = []
    while not forests or not uses.all() or uses.min(initial=wanted) < len(forests) < wanted:
        order = np.argsort(uses + random.random(len(uses)))
        forests.append(spanning_forest.prepare(10 * len(uses))(len(packed.cards), *packed.scopes, order))
        uses[forests[-1]] += 1
    return forests


def _mixture_bound(passing: Passing, forests: list[Ints], rho: Floats) -> float:
    """Average log Z over the forests, each of which has the log weights

        sum_v log belief_v + sum_{f in forest} (log f / rho_f - the log messages from f).

    With log belief = log prior + sum of rho * log message, their average is the model's for any messages.
    """
    packed, factors = passing.packed, passing.scheduler.factors
    (start, scope), sizes = packed.scopes, table_sizes(packed.tables)
    items = np.flatnonzero(passing.wiring.message_places)
    sender = np.repeat(np.repeat(np.arange(len(rho)), np.diff(start))[items], packed.cards[scope[items]])
    states = spans(packed.state_start[scope[items]], packed.cards[scope[items]])
    messages, count = passing.log_messages(), len(factors.log_prior)
    alive = (passing.evidence.weights > 0) & (np.bincount(states, messages == -np.inf, count) == 0)
    # Any finite messages give a bound. Huge ones would only lose it to rounding.
    messages = np.maximum(np.where(alive[states], messages, 0.0), -1e6)
    logs = entry_logs(packed.tables) / np.repeat(rho, sizes)
    tables = packed.tables._replace(first=starts(sizes)[:-1], is_log=np.ones(len(rho), bool), values=logs)
    log_evidence, total = np.log(np.where(alive, passing.evidence.weights, 1.0)), 0.0
    for forest in forests:
        weight = rho - np.bincount(forest, minlength=len(rho))
        unary: Floats = log_evidence + np.bincount(states, weight[sender] * messages, count)
        variables = np.arange(len(packed.cards))[:, None]
        tree = add_tables(select_factors(tables, forest), variables, packed.state_start[:-1], unary, is_log=True)
        problem = Problem(packed, passing.evidence, tree, alive, NONE)
        total += fold_slices(make_plan(problem, Goal()), attrgetter("log_total"), np.logaddexp)
    if total == -math.inf:
        raise passing.evidence.impossible()
    return total / len(forests)
