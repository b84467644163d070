"""What the traces share: how factors are named and listed, the evidence, and Z."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice
from math import prod
from typing import Any

from ...core.algebra import restricted
from ...core.evidence import Jeffrey, Likelihood, read_evidence
from ...core.factor import Factor
from ...core.text import label
from ...core.traces import FactorNode, ModelFactor, Trace
from ...core.variables import Name, State
from .notation import Math, Part, Sub, Text, Word, call, joined, variable, variables
from .steps import SHOW_ALL, Light, Step, StepTable, View, counted
from .working import MAX_ENTRIES, Term, entry, factor_table, operator


class FactorNames:
    """Gives each factor a short symbol, for subscripts and pictures, and a term, for formulas."""

    def __init__(self, trace: Trace, factors: Sequence[FactorNode]) -> None:
        self._packed, self._uses = trace._packed, Counter(node.name for node in factors)

    def _declared(self, node: FactorNode) -> tuple[Sequence[Name], bool]:
        """Return the scope before any evidence was entered, and whether to write P(child | parents)."""
        if node.number is None:
            return node.scope, False
        block, row = self._packed.locate(node.number)
        scope = [*map(self._packed.variables.name, block.scopes[row].tolist())]
        return scope, block.conditional and block.name is None

    def entries(self, node: ModelFactor) -> int:
        return prod(self._packed.locate(node.number)[0].shape)

    def symbol(self, node: FactorNode) -> Part:
        """Return f1, τ2 or the user's own name; f_A for the CPD of A; δ_A or λ_A for evidence on A."""
        scope, is_cpd = self._declared(node)
        if is_cpd:
            return Sub("f", variable(scope[-1]))
        if node.number is None and not node.name.startswith("τ"):
            return Sub(node.name[0], variable(scope[0]) if scope else Word(node.name[2:-1], italic=True))
        if node.number is not None and self._uses[node.name] > 1:
            return Word(f"{label(node.name)}#{node.number + 1}", italic=True)
        if re.fullmatch("[fτ][0-9]+", node.name):
            return Sub(node.name[0], node.name[1:])
        return Word(label(node.name), italic=True)

    def term(self, node: FactorNode, fixed: Mapping[Name, State] | None = None) -> Term:
        """Return the factor with its arguments, some of which may be `fixed` at a state."""
        scope, is_cpd = self._declared(node)
        math = call(self.symbol(node), scope, fixed)
        if is_cpd:
            given = Math(" | ", variables(scope[:-1], fixed)) if len(scope) > 1 else ""
            math = Math("P(", variables(scope[-1:], fixed), given, ")")
        table = restricted(node.table, fixed or {})
        return Term(math, table.scope, table, scalable=node.number is None and node.name.startswith("τ"))


def factors_step(
    view: View,
    names: FactorNames,
    factors: Sequence[FactorNode],
    light: Light | None,
    fixed: Mapping[Name, State] | None = None,
    count: int | None = None,
) -> Step:
    """List the tables that the algorithm starts from. Without `fixed`, a CPD's symbol is explained too.

    `count` is the number of factors, if only the first of them are given.
    """
    limit, count, tables = view.step_limit, count or len(factors), []
    for node in factors[:limit]:
        if isinstance(node, ModelFactor) and names.entries(node) > MAX_ENTRIES:
            tables.append(StepTable(["too large to write out"], [], call(names.symbol(node), node.scope)))
            continue
        title = names.term(node, fixed).math
        if fixed is None and title.parts[0] == "P(":
            title = Math(names.symbol(node), " = ", title)
        tables.append(factor_table(view, title, node.table))
    text: list[str | Math] = []
    kinds = {node.name[0] for node in factors if node.is_evidence}
    if fixed:
        text += ["Each is reduced to the observed states. "]
    if "δ" in kinds:
        text += ["An observation is a factor ", Math("δ"), ", which is 1 at the observed state and 0 elsewhere. "]
    if "λ" in kinds:
        text += ["Soft evidence is a factor ", Math("λ"), ". "]
    if count > len(tables):
        text += [f"Only the first {limit} are shown. {SHOW_ALL} "]
    return Step(counted(count, "factor"), text + _no_picture(light), (), tables, light)


def _no_picture(light: Light | None) -> list[str | Math]:
    return [] if light else ["The graph is too large to draw."]


def evidence_line(view: View, trace: Trace) -> Text:
    """Say what was observed."""
    known = trace._packed.variables

    def one(name: Any, seen: Any) -> Math:
        array, soft = known.array(name), isinstance(seen, (Likelihood, Jeffrey))
        if soft or array is not None:
            names = [name] if array is None else map(known.name, map(int, array.numbers.flat))
            kind = type(seen).__name__ if soft else "observed"
            return Math(variables(names, limit=8), Word(f" ({kind})"))
        if isinstance(seen, set):
            states = (Word(label(state)) for state in sorted(seen, key=label))
            return Math(variable(name), " ∈ {", joined(states, limit=8), "}")
        return variables([name], {name: seen})

    if not trace.evidence:
        return "No evidence"
    return ["Evidence: ", joined((one(*item) for item in trace.evidence.items()), limit=view.list_limit)]


def total_step(view: View, trace: Trace, parts: Sequence[Term], total: Factor, maximize: bool = False) -> Step:
    """Show Z, or the best weight, as a product with one term for each independent part of the model."""
    base, shown = "max" if maximize else "Σ", list(islice(parts, view.list_limit and view.list_limit + 1))
    sums = [Math(operator(base, part.scope), part.math) for part in shown]
    if len(parts) > 1:
        sums = [Math("(", s, ")") if part.scope else s for s, part in zip(sums, shown)]
    sides: list[Part] = [Word("best weight") if maximize else "Z"]
    sides += [joined(sums, " ", view.list_limit)] if sums else []
    tables = [part.table for part in shown if part.table is not None]
    if len(parts) > 1 and len(tables) == len(shown):
        totals = ((table.max_out if maximize else table.sum_out)(*table.scope) for table in tables)
        sides.append(joined(map(entry, totals), "·", view.list_limit))
    log_total = Math("ln ", Word("best weight") if maximize else "Z", f" = {float(total.log_values) + 0:.10g}")

    packed, text = trace._packed, ""
    if trace.evidence and not maximize and packed.is_normalized:
        if read_evidence(packed, trace.evidence).is_event:
            text += "In a Bayesian network, this is the probability of the evidence. "
        else:
            text += "With this soft evidence, Z is only a total weight. "
    if view.normalized:
        text += "Normalising loses the scale, so this step uses the raw numbers."
    title = "The best weight" if maximize else "The partition function"
    return Step(title, text, [joined([*sides, entry(total)], " = "), log_total])


def assignment_step(view: View, best: Mapping[Name, State], light: Light | None) -> Step:
    """List the states that backtracking chose."""
    rows: Any = ([variable(name), label(state)] for name, state in best.items())
    return Step(
        "The most probable assignment", tables=[view.table(["variable", "state"], rows, len(best))], light=light
    )
