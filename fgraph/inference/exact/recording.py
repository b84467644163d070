"""Run an exact method without its shortcuts, and read its trace from the tables that it leaves."""

import math
from functools import partial
from typing import Any

import numpy as np

from ...core.evidence import Evidence
from ...core.factor import Factor
from ...core.packing import Packed
from ...core.results import Marginals
from ...core.text import label
from ...core.traces import (
    Choice,
    EliminationStep,
    EliminationTrace,
    FactorNode,
    JunctionTreeTrace,
    Message,
    MessageTrace,
    Trace,
)
from ...errors import TooLargeError
from ...runtime.arrays import Ints, starts
from ...structure.clique_tree import clique_tree, fill_edges
from ...structure.graphs import Structure
from .assignment import scored
from .marginals import asked_for
from .planning import Goal, PlanOptions, make_plan
from .problem import Problem, as_written, reduced
from .propagation import Propagation


class _Run:
    """One finished propagation that kept all its tables."""

    def __init__(self, problem: Problem, goal: Goal, maximize: bool, options: PlanOptions) -> None:
        self.problem, self.maximize = problem, maximize
        self.packed, self.variables = problem.packed, problem.packed.variables
        self.plan = plan = make_plan(problem, goal, **options)
        if plan.slices > 1:
            raise TooLargeError("a trace keeps every table, and they do not fit in memory; leave out trace=True")
        (self.tables,) = Propagation(plan, maximize).slices()
        if self.tables.log_total == -math.inf:
            raise problem.evidence.impossible()
        self.steps = range(len(problem.tables.first) + 1, plan.root + 1)
        self.bucket_result = {plan.bucket[t]: t for t in self.steps}  # the last step of each bucket wins
        self.best: Ints | None = None
        if maximize:
            self.best = self.tables.choose(np.zeros((len(plan.rank), 1)))[0][:, 0]

    def names(self, variables: Any) -> tuple[Any, ...]:
        return tuple(map(self.variables.name, sorted(variables)))

    def factor(self, table: int) -> Factor:
        return self.tables.factor(table).transpose(*self.names(self.plan._scope(table)))

    def states(self, variables: Any, indices: Ints) -> dict[Any, Any]:
        return {self.variables.name(v): self.variables.states(v)[indices[v]] for v in sorted(variables)}

    def passing(self, nodes: dict[int, FactorNode], messages: list[Message]) -> dict[str, Any]:
        """Return the fields that every trace of message passing has."""
        wanted = zip(self.plan.wanted.tolist(), self.plan.results)
        return {
            "_packed": self.packed,
            "evidence": self.problem.evidence.given,
            "maximize": self.maximize,
            "factors": [*nodes.values()],
            "messages": messages,
            "total": self.factor(self.plan.root),
            "beliefs": {self.variables.name(v): self.factor(t) for v, t in wanted},
        }

    def result_of(self, variable: int) -> int:
        """Return the table that eliminating this variable made."""
        return self.bucket_result[self.plan.rank[variable]]

    def nodes(self, reduced: bool = False) -> dict[int, FactorNode]:
        """Name the tables that it started from, except the all-ones ones that stand in for no evidence."""
        packed, nodes = self.packed, {}
        for f in range(packed.factor_count):
            table = packed.factor(f)
            if reduced:
                kept = self.factor(f + 1)
                table = kept.transpose(*(name for name in table.scope if name in kept.scope))
            nodes[f + 1] = FactorNode(packed.factor_name(f), table, f)
        for t, variable in enumerate(self.problem.weighted.tolist(), packed.factor_count + 1):
            weights = self.problem.evidence.weights[packed.states_of(variable)]
            name = label(self.variables.name(variable))
            if (weights == 1).all():
                if reduced:  # only a variable that is in no factor has one here, and Z counts its states
                    nodes[t] = FactorNode(f"1({name})", self.factor(t))
            elif weights.sum() == weights.max() == 1:
                name = f"δ({name}={label(self.variables.states(variable)[int(weights.argmax())])})"
                nodes[t] = FactorNode(name, self.factor(t), is_evidence=True)
            else:
                nodes[t] = FactorNode(f"λ({name})", self.factor(t), is_evidence=True)
        return nodes

    def answer(self, method: str, trace: Trace, **facts: Any) -> Any:
        evidence = self.problem.evidence
        if self.best is not None:
            return scored(self.packed, evidence, self.best, method=method, exact=True, trace=trace)
        marginals, log_z = self.tables.marginals(), self.tables.log_total
        return Marginals(self.packed, evidence, marginals, log_z, method=method, exact=True, trace=trace, **facts)


def traced_tree(packed: Packed, evidence: Evidence, order: Any, maximize: bool) -> Any:
    """Run sum-product or max-product, in an order that goes from the leaves to the roots."""
    everything = np.arange(len(packed.cards))
    run = _Run(as_written(packed, evidence, everything), Goal(everything, traced=True), maximize, {"order": order})
    nodes, plan = run.nodes(), run.plan
    consumer = {operand: t for t in run.steps for operand in (plan.steps.left[t], plan.steps.right[t])}
    # A factor's table absorbs one child variable's message in each step, until only its parent is left.
    sent: list[tuple[int, Any, Any, int]] = []  # (when, source, target, table)
    below: dict[FactorNode, tuple[int, list[int]]] = {}  # each factor's parent and children
    for t, node in nodes.items():
        *children, parent = plan._scope(t) or [-1]
        for child in children:
            product = plan.steps.left[consumer[t]] + plan.steps.right[consumer[t]] - t
            sent.append((2 * plan.rank[child] + 1, run.variables.name(child), node, product))
            t = consumer[t]
        if parent >= 0:
            when = 2 * plan.rank[children[-1]] + 1 if children else 2 * plan.rank[parent]
            sent.append((when, node, run.variables.name(parent), t))
            below[node] = parent, children
    sent.sort(key=lambda entry: entry[0])
    inward = [Message(source, target, run.factor(t), True) for _, source, target, t in sent]
    outward = [Message(target, source, run.factor(plan.down[t]), False) for _, source, target, t in sent[::-1]]

    roots = [v for v in plan.sequence[::-1].tolist() if not plan._scope(run.result_of(v))]
    choices = []
    if (best := run.best) is not None:
        states = partial(run.states, indices=best)
        inner = [m.target for m in outward if isinstance(m.target, FactorNode) and below[m.target][1]]
        choices = [Choice(None, {}, states([root])) for root in roots]
        choices += [Choice(node, states([below[node][0]]), states(below[node][1])) for node in inner]
    names = list(map(run.variables.name, roots))
    trace = MessageTrace(**run.passing(nodes, inward + outward), roots=names, backtracking=choices)
    return run.answer("max-product" if maximize else "sum-product", trace)


def traced_elimination(packed: Packed, evidence: Evidence, variables: Any, options: PlanOptions) -> Marginals:
    """Run variable elimination, one variable at a time and with the query variables last."""
    wanted, known = asked_for(packed, variables)
    query = wanted[:0] if known is None else wanted
    goal = Goal(wanted, last=query, backtrack=True, one_by_one=True)
    run = _Run(reduced(packed, evidence), goal, False, options)
    plan, waiting = run.plan, run.nodes(reduced=True)
    factors = [*waiting.values()]
    steps: list[EliminationStep] = []
    operands: dict[int, list[int]] = {}
    for t in run.steps:
        operands.setdefault(plan.bucket[t], []).extend((plan.steps.left[t], plan.steps.right[t]))
    for rank, variable in enumerate(plan.sequence[: len(plan.sequence) - len(query)].tolist()):
        if rank in operands:
            t = run.result_of(variable)
            used = tuple(waiting.pop(operand) for operand in sorted(operands[rank]) if operand in waiting)
            waiting[t] = new = FactorNode(f"τ{len(steps) + 1}", run.factor(t))
            involved = run.names([variable, *plan._scope(t)])
            steps.append(EliminationStep(run.variables.name(variable), used, involved, new, int(plan.steps.work[t])))
    live, cards = np.flatnonzero(run.problem.alive), run.problem.cards()
    first_live = live[starts(cards)[:-1]] - packed.state_start[:-1]
    observed = run.states(np.flatnonzero(cards == 1).tolist(), first_live)
    trace = EliminationTrace(
        packed, evidence.given, factors, steps, [*waiting.values()], run.names(query.tolist()), observed
    )
    return run.answer("variable elimination", trace, _known=known)


def traced_junction_tree(
    packed: Packed, evidence: Evidence, variables: Any, maximize: bool, options: PlanOptions
) -> Any:
    """Run the junction tree algorithm, with evidence entered as factors."""
    goal = Goal(np.arange(len(packed.cards)), traced=True)
    run = _Run(as_written(packed, evidence), goal, maximize, options)
    plan, scopes, order, name = run.plan, packed.scope_lists(), run.plan.sequence.tolist(), run.variables.name
    tree, nodes = clique_tree(scopes, order), run.nodes()
    assignment: list[list[FactorNode]] = [[] for _ in tree.cliques]
    for t, node in nodes.items():
        if plan._scope(t):  # a constant factor only scales Z
            assignment[tree.home[plan._scope(t)[0]]].append(node)
    edges = [(i, j, run.result_of(tree.last[i])) for i, j in enumerate(tree.parent) if j is not None]
    edges.sort(key=lambda edge: edge[2])
    inward = [Message(i, j, run.factor(t), True) for i, j, t in edges]
    outward = [Message(j, i, run.factor(plan.down[t]), False) for i, j, t in edges[::-1]]
    moral = Structure(run.variables, scopes, directed=False).edges
    trace = JunctionTreeTrace(
        **run.passing(nodes, inward + outward),
        moral_edges=[(name(a), name(b)) for a, b in moral],
        order=tuple(map(name, order)),
        fill_edges=[(name(v), name(a), name(b)) for v, a, b in fill_edges(scopes, order)],
        cliques=[run.names(clique) for clique in tree.cliques],
        separators={(i, j): run.names(plan._scope(t)) for i, j, t in edges},
        assignment=assignment,
        best={} if run.best is None else run.states(order, run.best),
    )
    return run.answer("junction tree", trace, _known=asked_for(packed, variables)[1])
