"""Counts and expected counts: the sufficient statistics of every model with tables.

Counts, like the log weights that go in, have one number for each entry of each factor, end to end.
"""

import copy
import math
from contextlib import suppress
from operator import attrgetter

import numpy as np

from ..core.data import Data
from ..core.evidence import MISSING, Evidence
from ..core.packing import Packed
from ..core.potentials import log
from ..core.text import label
from ..errors import ImpossibleEvidenceError, TooLargeError
from ..inference.exact.batch import plan_with_rows, rows_per_chunk, with_row_variable, with_values
from ..inference.exact.planning import Goal, Plan, make_plan
from ..inference.exact.problem import add_tables, as_written, entry_logs, reduced, table_sizes
from ..inference.exact.propagation import Propagation
from ..inference.exact.slices import sum_slices
from ..runtime.arrays import Floats, spans, starts
from ..runtime.jobs import Job
from ..runtime.threads import parallel_map
from . import count_kernels

_ROWS_PER_TASK = 2**17
_WORTH_BATCHING = 2**21  # multiplications for one row
_PLANS_KEPT = 64


def observed_counts(packed: Packed, data: Data) -> Floats:
    """Return the weight of the rows at each entry. A factor counts the rows that have all its variables."""
    first, scopes = starts(table_sizes(packed.tables)), packed.scopes
    count = count_kernels.count.prepare(len(data.weights) * (len(scopes[1]) + 1) * 2)
    parts = min(len(data.weights) // _ROWS_PER_TASK + 1, packed.factor_count, 8)
    counts, cuts = np.zeros(first[-1]), np.linspace(0, packed.factor_count, parts + 1).astype(int)

    def some_factors(i: int) -> None:
        low, high = cuts[i], cuts[i + 1]
        count(data.codes, data.weights, packed.cards, scopes[0][low:], scopes[1], first[low:high], counts)

    parallel_map(some_factors, range(parts))
    return counts


def weighted_sum(counts: Floats, logs: Floats) -> float:
    """Return the sum of counts * logs, where 0 log 0 is 0."""
    return float((counts * np.where(counts != 0, logs, 0.0)).sum())


def evidence_weights(packed: Packed, codes: np.ndarray) -> Floats:
    """Return [all states, rows]: 0 for a state that the row rules out, and else 1."""
    seen = np.repeat(codes, packed.cards, axis=0)
    return ((seen == spans(0 * packed.cards, packed.cards)[:, None]) | (seen == MISSING)).astype(float)


class ExpectedCounts:
    """The E step by exact inference: sum over rows of weight * P(entry | row). It plans once, for any tables.

    A chunk of rows takes two passes. The first finds Z(row). The second puts the factor weight / Z(row) on the
    row variable and sums that out too, so that each factor's belief is its expected count, up to their total.
    """

    def __init__(self, packed: Packed, data: Data) -> None:
        self.data, self.packed, sizes = data, copy.copy(packed), table_sizes(packed.tables)
        self.entries, self._plans = int(sizes.sum()), dict[tuple[int, bool], Plan]()
        self.packed.tables = packed.tables._replace(
            first=starts(sizes)[:-1], is_log=np.ones(len(sizes), bool), values=np.zeros(self.entries)
        )
        self.chunk = 1
        if len(data.weights) > 1:
            with suppress(TooLargeError):
                self._plan_chunks()
        # Large plans have their own threads and memory limit.
        self._job = Job(self._share, at_once=16 if self.chunk > 1 else 1)

    def _plan_chunks(self) -> None:
        problem = as_written(self.packed, Evidence(np.ones(self.packed.state_start[-1]), {}, {}))
        plan = make_plan(problem, Goal(factors=True), max_work=_WORTH_BATCHING)
        self.chunk = rows_per_chunk(plan, len(self.data.weights)) if plan.feasible else 1
        if self.chunk > 1:
            self._fixed, row = problem.tables.values[self.entries :], np.array([len(plan.cards)])
            problem = with_row_variable(problem, self.chunk)
            self._collect = plan_with_rows(plan, problem, Goal(kept=row))
            tables = add_tables(problem.tables, row[None], 0 * row, np.zeros(self.chunk), is_log=True)
            self._distribute = plan_with_rows(plan, problem._replace(tables=tables), Goal(factors=True))

    def __call__(self, logs: Floats, needed: bool = True) -> tuple[Floats, Floats]:
        """Return each row's log Z, and the counts if they are `needed`. An impossible row adds no counts."""
        firsts = range(0, len(self.data.weights), self.chunk)
        shares = [firsts[i : i + 4] for i in range(0, len(firsts), 4)]  # fixed, so that the rounding is too
        log_z, counts = [np.empty(0)], np.zeros(self.entries)
        for by_row, more in self._job.map(shares, logs, needed):
            log_z.append(by_row)
            counts += more
        return np.concatenate(log_z), counts

    def _share(self, firsts: range, logs: Floats, needed: bool) -> tuple[Floats, Floats]:
        log_z, counts = [], np.zeros(self.entries)
        for first in firsts:
            rows = slice(first, first + self.chunk)
            by_row, more = (self._chunk if self.chunk > 1 else self._row)(logs, rows, needed)
            log_z.append(by_row)
            counts += more
        return np.concatenate(log_z, None), counts

    def _chunk(self, logs: Floats, rows: slice, needed: bool) -> tuple[Floats, Floats | float]:
        weights, codes = self.data.weights[rows], self.data.codes[:, rows]
        if len(weights) < self.chunk:
            codes = codes[:, np.arange(self.chunk) % len(weights)]  # repeats of weight 0 fill it
        values = np.concatenate([logs, self._fixed, evidence_weights(self.packed, codes).ravel()])
        (done,) = Propagation(with_values(self._collect, values)).slices()
        log_z = done.log_table(self._collect.root)[: len(weights)]
        possible, shares = np.flatnonzero(log_z > -np.inf), np.full(self.chunk, -np.inf)
        if not (needed and len(possible)):
            return log_z, 0.0
        shares[possible] = log(weights[possible]) - log_z[possible]
        (done,) = Propagation(with_values(self._distribute, np.concatenate([values, shares]))).slices()
        return log_z, done.beliefs[: self.entries] * weights[possible].sum()

    def _row(self, logs: Floats, rows: slice, needed: bool) -> tuple[float, Floats | float]:
        plan = self._plans.get((rows.start, needed))
        if plan is None:
            evidence = Evidence(evidence_weights(self.packed, self.data.codes[:, rows])[:, 0], {}, {})
            plan = make_plan(reduced(self.packed, evidence), Goal(factors=needed))
            if len(self._plans) < _PLANS_KEPT:
                self._plans[rows.start, needed] = plan
        plan = with_values(plan, np.concatenate([logs, plan.problem.tables.values[self.entries :]]))
        try:
            beliefs, log_z = sum_slices(plan, attrgetter("beliefs"))
        except ImpossibleEvidenceError:
            return -math.inf, 0.0
        return log_z, beliefs[: self.entries] * self.data.weights[rows.start] if needed else 0.0


def check_possible(log_z: Floats, data: Data, under: str) -> None:
    if len(failed := np.flatnonzero(log_z == -np.inf)):
        raise ImpossibleEvidenceError(f"row {label(data.labels[int(failed[0])])} is impossible under {under}")


def log_weight_of_rows(packed: Packed, data: Data) -> float:
    """Return the weighted sum of each row's log Z, in which its missing values are summed out."""
    split = packed.in_pieces(summing=True)
    if split is packed and data.is_complete():
        return weighted_sum(observed_counts(packed, data), entry_logs(packed.tables))
    data = data.distinct()
    codes = np.pad(data.codes, ((0, len(split.cards) - len(packed.cards)), (0, 0)), constant_values=MISSING)
    log_z, _ = ExpectedCounts(split, data._replace(codes=codes))(entry_logs(split.tables), needed=False)
    return weighted_sum(data.weights, log_z)
