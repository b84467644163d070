"""Carry out a plan: load the factors, run the steps, and read the answers."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ...core.factor import Factor
from ...core.potentials import log
from ...runtime.arrays import Flags, Floats, Ints, spans, starts
from ...runtime.progress import Progress
from ...runtime.threads import parallel_map
from ...runtime.timing import clock
from .backtracking import backtrack
from .contraction import KEPT, NEEDS_LOGS, SUMMED, run
from .planning import Plan
from .pool import Pool, load, unload_beliefs
from .problem import table_sizes

_SHARED = 2**19  # a step with this much work is worth waking other threads for
_TURN = 2**24  # the work between returns to Python, where Ctrl-C is noticed
_STEP = 100  # the overhead of a step, as so many multiplications
_WHOLE = (KEPT, 0, 1)


class OutOfTime(Exception):
    """A plan ran past its deadline. Whoever set that catches this, and turns to another method."""

    def __init__(self, log_z: float | None) -> None:
        self.log_z = log_z  # known if it got as far as the root


class Propagation:
    """The tables of one slice of a plan. Most plans have just one slice.

    With `maximize`, sums become maxima: for the goal's `last` variables if it has any, else for all.
    """

    def __init__(self, plan: Plan, maximize: bool = False) -> None:
        plan._check()
        self.plan, self.maximize, self.in_logs = plan, maximize, maximize
        self.alive: Flags = plan.problem.alive
        self.pool = Pool(np.empty(int(plan.pool_size)), plan.place, *np.empty((3, len(plan.place))))
        self.beliefs: Floats = np.empty(0)  # of each factor's scope, if the goal asks for them
        self._first = len(plan.problem.tables.first) + 1
        self._first_max = self._first if maximize else len(plan.place)
        if maximize and len(plan.goal.last):
            self._first_max = int(np.searchsorted(plan.bucket, plan.eliminated - len(plan.goal.last)))

    def slices(self, chosen: Sequence[int] | None = None) -> Iterator["Propagation"]:
        """Compute each slice in turn, or those whose number is `chosen`. Each overwrites the one before."""
        plan, alive = self.plan, self.plan.problem.alive
        first, chosen = plan.problem.tables.state_start, range(plan.slices) if chosen is None else chosen
        choices = [first[v] + np.flatnonzero(alive[first[v] : first[v + 1]]) for v in plan.cutset]
        each = plan.work / plan.slices + _STEP * len(plan.place)
        with Progress("exact inference", len(chosen) * each) as progress:
            for number in chosen:
                if choices:
                    places = np.unravel_index(number, plan.cards[plan.cutset])
                    self.alive = alive.copy()
                    self.alive[np.concatenate(choices)] = False
                    self.alive[[states[i] for states, i in zip(choices, places)]] = True
                if not self._compute(progress):
                    self.in_logs = True  # something might have underflowed, so start again in logs
                    self._compute(progress)
                yield self

    def _compute(self, progress: Progress) -> bool:
        plan, tables, steps = self.plan, self.plan.problem.tables, self.plan.steps
        work = plan.work + 10 * len(plan.place)
        copying = 3 * float(steps.size[: self._first].sum()) + 40 * self._first
        fill = load.prepare(plan.slices * copying, IN_LOGS=self.in_logs)
        if not fill(tables, self.alive, plan.rank, steps, self.pool):
            return False
        for maximize, first, stop in ((False, self._first, self._first_max), (True, self._first_max, len(plan.place))):
            if first == stop:
                continue
            kernel = run.prepare(2 * work + 40 * len(plan.place), MAXIMIZE=maximize, IN_LOGS=self.in_logs)
            for low, high, amount in self._turns(first, stop):
                if high - low == 1 and steps.work[low] >= _SHARED:
                    done = self._share_step(kernel, low, maximize)
                else:
                    done = kernel(steps, self.pool, low, high, _WHOLE, self.pool.values)[0] != NEEDS_LOGS
                if not done:
                    return False
                progress.advance(amount)
                if clock() > plan.deadline and (high < len(plan.place) or plan.slices > 1):
                    raise OutOfTime(self.log_total if high > plan.root and plan.slices == 1 else None)
        if not plan.goal.factors:
            return True
        start = starts(table_sizes(tables))
        self.beliefs, unload = np.zeros(start[-1]), unload_beliefs.prepare(2 * copying, IN_LOGS=self.in_logs)
        return unload(tables, self.alive, plan.rank, steps, self.pool, plan.down, start, self.beliefs)

    def _turns(self, first: int, stop: int) -> list[tuple[int, int, float]]:
        """Cut a range of steps into runs of small steps and single large ones, as (first, stop, work)."""
        work = self.plan.steps.work[first:stop]
        if (total := work.sum() + _STEP * len(work)) < _SHARED:
            return [(first, stop, total)]
        done = np.concatenate([[0], np.cumsum(work + _STEP)])
        large = np.flatnonzero(work >= _SHARED)
        regular = np.flatnonzero(np.diff(done // _TURN))
        cuts = sorted({0, len(work), *large.tolist(), *(large + 1).tolist(), *regular.tolist()})
        return [(first + low, first + high, done[high] - done[low]) for low, high in zip(cuts, cuts[1:])]

    def _share_step(self, kernel: Any, t: int, maximize: bool) -> bool:
        """Run one large step on all cores. The parts do not depend on how many cores there are."""
        steps, pool = self.plan.steps, self.pool
        work, size = steps.work[t], int(steps.size[t])
        parts = int(max(min(work / _SHARED * 2, 8), work / _TURN))
        side = KEPT if size * size >= work else SUMMED
        zero = -np.inf if self.in_logs else 0.0
        if side == KEPT:
            found = parallel_map(lambda i: kernel(steps, pool, t, t + 1, (side, i, parts), pool.values), range(parts))
            pool.peak[t], pool.low[t] = max(f[1] for f in found), min(f[2] for f in found)
            return found[0][0] != NEEDS_LOGS
        total, plus = self._stored(t), np.maximum if maximize else np.logaddexp if self.in_logs else np.add
        total[:] = zero
        for low in range(0, parts, 32):
            terms = np.empty((min(32, parts - low), size))
            calls = [(steps, pool, t, t + 1, (side, low + i, parts), term) for i, term in enumerate(terms)]
            if parallel_map(lambda call: kernel(*call), calls)[0][0] == NEEDS_LOGS:
                return False
            plus(total, plus.reduce(terms), out=total)
        pool.peak[t], pool.low[t] = total.max(), total.min(where=total > zero, initial=np.inf)
        return True

    def _stored(self, table: int) -> Floats:
        return self.pool.values[self.plan.place[table] :][: int(self.plan.steps.size[table])]

    def log_table(self, table: int) -> Floats:
        """Return the logs of a table's true entries, flat."""
        if self.in_logs:
            return self._stored(table) + self.pool.scale[table]
        return log(self._stored(table)) + self.pool.scale[table] * math.log(2)

    @property
    def log_total(self) -> float:
        """log Z of this slice, or with `maximize` the best log weight."""
        value, scale = (self.pool.values.item(self.plan.place[self.plan.root]), self.pool.scale.item(self.plan.root))
        if self.in_logs:
            return value + scale
        if value == 0:
            return -math.inf
        return math.log(value * 2**scale) if abs(scale) < 64 else math.log(value) + scale * math.log(2)

    def factor(self, table: int) -> Factor:
        """Return a table as a factor over its live states. Whole numbers stay whole where floats allow."""
        packed, scale = self.plan.problem.packed, self.pool.scale[table]
        states = {
            packed.variables.name(v): _live(packed.variables.states(v), self.alive[packed.states_of(v)])
            for v in self.plan._scope(table)
        }
        if self.in_logs or abs(scale) > 900 or self.pool.low[table] * 2.0**scale < 1e-300:
            return Factor._of(states, self.log_table(table), is_log=True)
        return Factor._of(states, self._stored(table) * 2.0**scale)

    def marginals(self, as_logs: bool = False) -> Floats:
        """Return, flat over all states, each wanted variable's marginal divided by this slice's total.

        With a kept variable, the result has a column for each of its states.
        """
        plan, first = self.plan, self.plan.problem.tables.state_start
        columns, cards = int(plan.steps.size[plan.root]), plan.steps.cards[plan.rank[plan.wanted]]
        result = np.repeat(self.alive[:, None].astype(float), columns, axis=1)
        result = log(result) if as_logs else result
        if len(cards):
            start = starts(cards)
            values = self.pool.values[1 : 1 + start[-1] * columns].reshape(-1, columns)
            if self.in_logs:
                peaks = np.maximum.reduceat(values, start[:-1])
                values = values - np.repeat(np.where(peaks > -np.inf, peaks, 0), cards, axis=0)
                values = values if as_logs else np.exp(values)
            if not self.maximize:
                totals = np.add.reduceat(values, start[:-1])
                values = values / np.repeat(np.where(totals > 0, totals, 1), cards, axis=0)
            places = spans(first[plan.wanted], plan.problem.tables.cards[plan.wanted])
            result[places[self.alive[places]]] = values
        result = result[: plan.problem.packed.state_start[-1]]
        return result if len(plan.goal.kept) else result[:, 0]

    def choose(self, picks: Floats) -> tuple[Ints, Floats]:
        """Backtrack once for each column of picks[variables, draws]; see the `backtrack` kernel.

        Return the state indices [variables, draws], and the gaps. Picks and gaps go in order of elimination.
        """
        plan = self.plan
        states, gaps = np.zeros(picks.shape, np.int64), np.full(len(picks), np.inf)
        kernel = backtrack.prepare(plan.work + 30 * picks.size, MAXIMIZE=self.maximize, IN_LOGS=self.in_logs)
        kernel(
            plan.steps, self.pool, self._first_max if self.maximize else self._first, plan.root + 1, picks, states, gaps
        )
        return plan.problem.state_indices(states[plan.rank], self.alive), gaps


def _live(states: Any, alive: Flags) -> Any:
    return states if alive.all() else tuple(state for state, possible in zip(states, alive) if possible)
