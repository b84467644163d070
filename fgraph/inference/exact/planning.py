"""Decide how to solve a problem, and what that will cost, before any table is made."""

import math
from numbers import Real
from typing import Any, NamedTuple, TypedDict

import numpy as np

from ...core.text import Grid, Tabular, label, listing
from ...core.variables import Name
from ...errors import OptionError, TooLargeError
from ...runtime.arrays import Ints
from ...runtime.jobs import tasks_side_by_side
from ...runtime.memory import byte_size, default_memory_limit, read_memory_limit
from ...runtime.timing import clock
from ...structure.ordering import BEYOND_COUNTING, Hypergraph, Order, find_order, read_order
from .buckets import allocate, collect_steps, distribute_steps, widest_step
from .problem import NONE, Problem, select_factors

MAX_WORK = 3e11  # a few minutes on a laptop
_ALWAYS_FITS = 2**25  # below this many bytes, asking the system what is free would cost more than it is worth
_BEYOND_THE_CACHE = 30_000  # variables
_WORK_PER_SLICE, _WORK_PER_STEP = 1e5, 200  # overheads, as so many multiplications


class PlanOptions(TypedDict, total=False):
    """The options that every exact method takes. `plan` describes them."""

    order: Any
    memory_limit: float | str | None
    max_work: float
    deadline: float  # by `clock`; for callers that have a time limit


class Goal(NamedTuple):
    """What a plan has to deliver."""

    wanted: Ints = NONE  # variables whose marginals are needed
    kept: Ints = NONE  # variables that are never eliminated, so that the last table is over them
    last: Ints = NONE  # variables that are eliminated after all the others
    factors: bool = False  # the distribution of each factor's scope is needed too
    backtrack: bool = False  # keep every table, to choose an assignment afterwards
    one_by_one: bool = False  # eliminate a single variable in each step


class Plan(Tabular):
    """What an exact method will do, and at what cost. `fg.plan` makes one without running it.

    >>> fg.plan(fg.examples.misconception()).width
    2
    """

    def __init__(self, problem: Problem, goal: Goal, sequence: Ints, cards: Ints, cutset: Ints = NONE) -> None:
        self.problem, self.goal, self.sequence, self.cards, self.cutset = (problem, goal, sequence, cards, cutset)
        self.rank = np.empty_like(sequence)
        self.rank[sequence] = np.arange(len(sequence))
        self.slices = math.prod(cards[cutset].tolist())
        self._cause: str | None = None  # of its refusal
        self.deadline = math.inf
        self.later_passes: list[Plan] = []  # for other variables' marginals; the figures below include them
        if len(cutset):
            cards = cards.copy()
            cards[cutset] = 1
        self.wanted = goal.wanted[cards[goal.wanted] > 1]
        self._lay_out_steps(problem.structure(cards))

    def _lay_out_steps(self, graph: Hypergraph) -> None:
        goal, effort = self.goal, 30 * (len(graph.scope) + len(graph.start))
        self.eliminated = eliminated = len(graph.cards) - len(goal.kept)
        limit = np.arange(1, eliminated + 1)
        if not goal.one_by_one:
            limit[:] = eliminated
            limit[: eliminated - len(goal.last)] = eliminated - len(goal.last)
        collect = collect_steps.prepare(effort)
        steps, self.bucket = collect(graph.cards[self.sequence], graph.start, self.rank[graph.scope], eliminated, limit)
        self.root = len(steps.left) - 1
        self.down, self.results = NONE, np.array([self.root])
        if steps.work[-1] > BEYOND_COUNTING:
            raise _beyond_counting()
        if len(self.wanted) or goal.factors:
            distribute = distribute_steps.prepare(effort)
            steps, self.down, marginals = distribute(steps, self.rank[self.wanted], eliminated, goal.factors)
            factors = np.arange(1, len(graph.start) if goal.factors else 0)
            self.results = np.concatenate([marginals, factors, self.down[factors], [self.root]])
        self.steps = steps
        self.place, self.pool_size = allocate.prepare(effort)(steps, self.results, not goal.backtrack)

    @property
    def work(self) -> float:
        """The number of multiplications, in all slices and passes together."""
        return self.slices * float(self.steps.work.sum()) + sum(plan.work for plan in self.later_passes)

    @property
    def memory(self) -> float:
        """The bytes that its tables take at the peak."""
        return 8 * max(plan.pool_size for plan in (self, *self.later_passes))

    @property
    def largest_clique(self) -> float:
        """The number of entries that the largest step goes through. No table of that size is stored."""
        return max(float(plan.steps.work.max()) for plan in (self, *self.later_passes))

    @property
    def width(self) -> int:
        """The induced width: the most variables in one step, less one."""
        widest = widest_step.prepare(len(self.steps.scope))
        return max(int(widest(plan.steps)) for plan in (self, *self.later_passes)) - 1

    @property
    def order(self) -> tuple[Name, ...]:
        """The variables in order of elimination. Observed and barren ones are left out."""
        chosen = self.sequence[: self.eliminated]
        return self._names(chosen[self.steps.cards[: self.eliminated] > 1])

    @property
    def conditioned(self) -> tuple[Name, ...]:
        """The variables that are fixed to each of their states in turn, to save memory."""
        return self._names(self.cutset)

    @property
    def refusal(self) -> str | None:
        """Why it will not be run, if it is past a limit."""
        return self._cause and f"{self._cause}. {_ADVICE}"

    def _check(self) -> None:
        if self._cause is not None:
            raise TooLargeError(self._cause, _ADVICE)

    @property
    def feasible(self) -> bool:
        """Whether it is within the limits on work and memory."""
        return self.refusal is None

    def _scope(self, table: int) -> list[int]:
        """Return the variables of a table, in the order of its axes."""
        return self.sequence[self.steps.scope[self.steps.start[table] : self.steps.start[table + 1]]].tolist()

    def _names(self, variables: Ints) -> tuple[Name, ...]:
        named = self.problem.packed.variables
        return tuple(map(named.name, variables[variables < len(named)].tolist()))

    def _grid(self, limit: int | None) -> Grid:
        rows = [
            ["width", str(self.width)],
            ["largest clique", f"{self.largest_clique:.4g} entries"],
            ["work", f"{self.work:.3g} multiplications"],
            ["memory", byte_size(self.memory)],
            ["order", listing(self.order, 12 if limit else len(self.sequence), label)],
        ]
        if len(self.cutset):
            rows.append(["conditioned on", f"{listing(self.conditioned, show=label)} ({self.slices:,} slices)"])
        if self.later_passes:
            rows.append(["passes", f"{1 + len(self.later_passes)}, each for some of the variables"])
        return Grid(["plan", ""], rows, note=self.refusal or "")


def make_plan(
    problem: Problem,
    goal: Goal,
    *,
    order: Any = None,
    memory_limit: float | str | None = None,
    max_work: float = MAX_WORK,
    deadline: float = math.inf,
    **unknown: Any,
) -> Plan:
    """Choose an order, lay out the steps, and condition on variables until the tables fit."""
    if unknown:
        raise OptionError(
            f"there is no option {next(iter(unknown))!r} here. Beside its own, such as variables=, an exact method "
            "takes order, memory_limit and max_work. Evidence is a dict, and comes second"
        )
    if not (isinstance(max_work, Real) and max_work > 0):
        raise OptionError(f"max_work must be positive, not {max_work!r}")
    limit = None if memory_limit is None else read_memory_limit(memory_limit)
    cards = problem.cards()
    sequence = _choose_order(problem, goal, cards, order, max_work, deadline)
    if len(sequence) > _BEYOND_THE_CACHE and not goal.factors:
        problem, goal = _in_order_of_use(problem, goal, sequence)
    plan = Plan(problem, goal, sequence, cards)
    if plan.work > max_work:
        plan._cause = _refusal(plan, f"the limit is max_work={max_work:.3g}")
        return plan
    if limit is None:
        limit = default_memory_limit() / tasks_side_by_side() if plan.memory > _ALWAYS_FITS else math.inf
    sliced = plan
    while sliced.memory > limit:
        variable = _best_to_condition_on(sliced)
        if variable is not None:
            sliced = Plan(problem, goal, plan.sequence, cards, np.append(sliced.cutset, variable))
        overhead = sliced.slices * (_WORK_PER_SLICE + _WORK_PER_STEP * len(sliced.place))
        if variable is None or sliced.work + overhead > max_work:
            plan._cause = _refusal(plan, f"it cannot be cut to memory_limit={byte_size(limit)} within max_work")
            return plan
    sliced.deadline = deadline
    return sliced


def _choose_order(problem: Problem, goal: Goal, cards: Ints, order: Any, max_work: float, deadline: float) -> Ints:
    if isinstance(order, Order):  # one that we chose earlier; it serves unless the hidden variables differ
        if order.variables is not None and len(order.variables) == len(cards):
            return order.variables
        order = None
    stage, heuristic = read_order(problem.packed.variables, order, len(cards))
    stage[goal.last] += len(cards) + 1
    stage[goal.kept] = 2 * len(cards) + 2
    passes = 3 if len(goal.wanted) else 1
    found = find_order(
        problem.structure(cards), stage, heuristic, max_work / passes, deadline=clock() + (deadline - clock()) / 4
    )
    if found.variables is None:
        raise _beyond_counting()
    return found.variables


def _in_order_of_use(problem: Problem, goal: Goal, sequence: Ints) -> tuple[Problem, Goal]:
    """Sort the factors and the wanted variables as elimination meets them, so that memory is read in order."""
    tables, rank, wanted = problem.tables, np.empty_like(sequence), np.zeros(len(sequence), bool)
    rank[sequence], wanted[goal.wanted] = np.arange(len(sequence)), True
    bucket = np.minimum.reduceat(np.append(rank[tables.scope], len(rank)), tables.scope_start)[:-1]
    tables = select_factors(tables, np.argsort(bucket))
    return problem._replace(tables=tables), goal._replace(wanted=sequence[wanted[sequence]])


def _best_to_condition_on(plan: Plan) -> int | None:
    """Return the variable that is in the most table entries, or None if there is none to use."""
    steps, goal = plan.steps, plan.goal
    entries = np.bincount(steps.scope, np.repeat(steps.size, np.diff(steps.start)), len(steps.cards))
    entries[plan.eliminated :] = 0
    if len(goal.last):  # a maximum of sums can be split only on the variables that are maximised
        entries[: plan.eliminated - len(goal.last)] = 0
    return int(plan.sequence[entries.argmax()]) if entries.any() else None


_ADVICE = "For an approximate answer, try loopy_bp or loopy_max_product"


def _refusal(plan: Plan, why: str) -> str:
    clique = plan.largest_clique
    return (
        f"exact inference needs {plan.work:.3g} multiplications and {byte_size(plan.memory)} of memory, and {why}. "
        f"Its largest clique has 2^{math.log2(clique):.3g} entries ({byte_size(8 * clique)})"
    )


def _beyond_counting() -> TooLargeError:
    return TooLargeError("exact inference would need more than 2^50 multiplications", _ADVICE)
