"""Exact marginals for many rows of evidence.

The row is treated as one more variable, which is never eliminated and is every table's fastest axis. The
ordinary steps then handle a whole chunk of rows at once.
"""

import copy
from functools import partial
from typing import Any

import numpy as np

from ...core.rows import EvidenceRows
from ...errors import ImpossibleEvidenceError
from ...runtime.arrays import Floats
from ...runtime.jobs import Job
from ...runtime.progress import Progress
from ...structure.ordering import Order
from .planning import Goal, Plan, PlanOptions, make_plan
from .problem import Problem, add_tables, simplify
from .propagation import Propagation
from .slices import sum_slices

_CHUNK_ENTRIES = 2**19  # a chunk's tables should stay in the cache
_MOST_ROWS, _FEWEST_ROWS = 256, 8


def marginals_by_row(plan: Plan, rows: EvidenceRows, options: PlanOptions) -> tuple[Floats, Floats]:
    """Return marginals [all states, rows] and log Z [rows], given the plan for no evidence."""
    count, packed = len(rows.labels), plan.problem.packed
    marginals, log_z = np.zeros((packed.state_start[-1], count)), np.full(count, -np.inf)
    solve: Any
    if (chunk := rows_per_chunk(plan, count)) > 1:
        goal = Goal(plan.goal.wanted, kept=np.array([len(plan.cards)]))
        solve = partial(_solve_chunk, plan_with_rows(plan, with_row_variable(plan.problem, chunk), goal), rows)
    else:
        solve = partial(_solve_row, plan, rows, options)
    # One row at a time keeps to the memory limit, and its large steps use all cores anyway.
    job = Job(solve, at_once=32 if plan.memory < 2**26 and "memory_limit" not in options else 1)
    with Progress("rows", count) as progress:
        for first, found in zip(range(0, count, chunk), job.map(range(0, count, chunk))):
            marginals[:, first : first + chunk], log_z[first : first + chunk] = found
            progress.advance(chunk)
    return marginals, log_z


def _solve_row(plan: Plan, rows: EvidenceRows, options: PlanOptions, row: int) -> tuple[Floats | float, float]:
    packed = plan.problem.packed
    try:
        found = sum_slices(make_plan(simplify(packed, rows.evidence(packed, row)), plan.goal, **options))
    except ImpossibleEvidenceError:
        return 0.0, -np.inf
    return found[0][:, None], found[1]


def rows_per_chunk(plan: Plan, count: int) -> int:
    """Return how many rows to handle at once. A large model gains more from each row's own, smaller tables."""
    chunk = min(int(_CHUNK_ENTRIES / plan.pool_size), _MOST_ROWS, count)
    return 1 if chunk < _FEWEST_ROWS or plan.slices > 1 or not len(plan.problem.packed.cards) else chunk


def with_row_variable(problem: Problem, chunk: int) -> Problem:
    """Add the row as a last variable, and a factor over (variable, row) for each variable's evidence."""
    tables, states, named = problem.tables, problem.tables.state_start, problem.packed.state_start
    every = np.arange(len(named) - 1)
    scopes = np.column_stack([every, 0 * every + len(tables.cards)])
    tables = add_tables(tables, scopes, chunk * named[:-1], np.ones(chunk * named[-1]))
    tables = tables._replace(cards=np.append(tables.cards, chunk), state_start=np.append(states, states[-1] + chunk))
    return problem._replace(tables=tables, alive=np.append(problem.alive, np.ones(chunk, bool)))


def plan_with_rows(plan: Plan, problem: Problem, goal: Goal) -> Plan:
    """Plan for a problem that has the row variable, in the order of the `plan` that has none."""
    order = Order(np.append(plan.sequence, len(plan.cards)), 0.0)
    return make_plan(problem, goal, order=order, memory_limit=np.inf)


def with_values(template: Plan, values: Floats) -> Plan:
    """Return the same plan for other numbers in the tables."""
    plan = copy.copy(template)
    plan.problem = plan.problem._replace(tables=plan.problem.tables._replace(values=values))
    return plan


def _solve_chunk(template: Plan, rows: EvidenceRows, first: int) -> tuple[Floats, Floats]:
    tables = template.problem.tables
    chosen = np.arange(first, min(first + tables.cards[-1], len(rows.labels)))
    weights = rows.weights(template.problem.packed, np.resize(chosen, tables.cards[-1]))  # repeats fill it
    plan = with_values(template, np.concatenate([tables.values[: -weights.size], weights.ravel()]))
    (done,) = Propagation(plan).slices()
    return done.marginals()[:, : len(chosen)], done.log_table(plan.root)[: len(chosen)]
