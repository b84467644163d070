"""Exact marginals for many rows of evidence.

The row is treated as one more variable, which is never eliminated and is every table's fastest axis. The
ordinary steps then handle a whole chunk of rows at once.
"""

import copy

import numpy as np

from ...core.errors import ImpossibleEvidenceError
from ...core.rows import Rows
from ...kernels.arrays import Floats
from ...kernels.threads import parallel_map
from ...structure.ordering import Order
from ..progress import Progress
from .planning import Goal, Plan, PlanOptions, make_plan
from .problem import add_tables, simplify
from .propagation import Propagation, sum_slices

_CHUNK_ENTRIES = 2**19  # a chunk's tables should stay in the cache
_MOST_ROWS, _FEWEST_ROWS = 256, 8


def marginals_by_row(plan: Plan, rows: Rows, options: PlanOptions) -> tuple[Floats, Floats]:
    """Return marginals [all states, rows] and log Z [rows], given the plan for no evidence."""
    count, packed = len(rows.labels), plan.problem.packed
    marginals, log_z = np.zeros((packed.state_start[-1], count)), np.full(count, -np.inf)
    chunk = min(int(_CHUNK_ENTRIES / plan.pool_size), _MOST_ROWS, count)
    if chunk < _FEWEST_ROWS or plan.slices > 1 or not len(packed.cards):
        chunk = 1  # a large model gains more from cutting its tables down to each row's evidence
    template = _with_row_variable(plan, chunk) if chunk > 1 else plan

    def solve(first: int) -> None:
        done = slice(first, min(first + chunk, count))
        if chunk > 1:
            marginals[:, done], log_z[done] = _solve_chunk(template, rows, np.arange(done.start, done.stop))
        else:
            marginals[:, first], log_z[first] = _solve_row(plan, rows, first, options)
        progress.advance(chunk)

    with Progress("rows", count) as progress:
        if plan.memory < 2**26 and "memory_limit" not in options:
            parallel_map(solve, range(0, count, chunk))
        else:  # one row at a time keeps to the memory limit, and its large steps use all cores anyway
            for first in range(0, count, chunk):
                solve(first)
    return marginals, log_z


def _solve_row(plan: Plan, rows: Rows, row: int, options: PlanOptions) -> tuple[Floats | float, float]:
    packed = plan.problem.packed
    try:
        return sum_slices(make_plan(simplify(packed, rows.evidence(packed, row)), plan.goal, **options))
    except ImpossibleEvidenceError:
        return 0.0, -np.inf


def _with_row_variable(plan: Plan, chunk: int) -> Plan:
    """Plan for the model with one more factor on each variable, over (variable, row), for the evidence."""
    problem, n = plan.problem, len(plan.cards)
    tables, states = problem.tables, problem.tables.state_start
    wanted, named = plan.goal.wanted, problem.packed.state_start
    tables = add_tables(
        tables, np.column_stack([wanted, 0 * wanted + n]), chunk * named[:-1], np.ones(chunk * named[-1])
    )
    tables = tables._replace(
        cards=np.append(tables.cards, chunk), state_start=np.append(states, states[-1] + chunk)
    )
    problem = problem._replace(tables=tables, alive=np.append(problem.alive, np.ones(chunk, bool)))
    goal = Goal(wanted, kept=np.array([n]))
    return make_plan(problem, goal, order=Order(np.append(plan.sequence, n), 0.0), memory_limit=np.inf)


def _solve_chunk(template: Plan, rows: Rows, chosen: np.ndarray) -> tuple[Floats, Floats]:
    plan, tables = copy.copy(template), template.problem.tables
    weights = rows.weights(
        plan.problem.packed, np.resize(chosen, tables.cards[-1])
    )  # repeats fill a short chunk
    values = np.concatenate([tables.values[: -weights.size], weights.ravel()])
    plan.problem = plan.problem._replace(tables=tables._replace(values=values))
    (done,) = Propagation(plan).slices()
    return done.marginals()[:, : len(chosen)], done.log_table(plan.root)[: len(chosen)]
