"""The steps of the junction tree algorithm, in the form of Shafer and Shenoy or of Hugin."""

from collections.abc import Callable
from typing import Any

from ...core.algebra import restricted
from ...core.clique_traces import HuginTrace, JunctionTreeTrace
from ...core.factor import Factor
from ...core.traces import Message
from .clique_stages import Stages, clique_entries, clique_symbol, tree_diagram
from .diagrams import belief_light, marked, message_light, whole
from .factors import FactorNames, assignment_step, evidence_line, factors_step, total_step
from .messages import choice_title, message_term, passes
from .notation import Math, Sub, Text, call, variable, variables
from .steps import Lesson, Step, View
from .working import MAX_ENTRIES, Term, best_states, equation, factor_table, product_of


def junction_tree_lesson(trace: JunctionTreeTrace, view: View) -> Lesson:
    """The stages that build the tree, then both passes and the calibrated beliefs."""
    stages, count = Stages(trace, view), len(trace.cliques)
    steps = _HuginSteps(trace, view) if isinstance(trace, HuginTrace) else _Steps(trace, view)
    before = whole(stages.graph, False, edges=marked("hidden", stages.fill))
    root = ["The root is ", Math(*map(clique_symbol, steps.roots[:1])), ". "]
    sections = {
        "Factors": [factors_step(view, steps.names, trace.factors, before, {})],
        **stages.sections(),
        "Potentials": [steps.assignment(), *view.steps(count, steps.potential, "potentials")],
        **passes(view, trace.messages, steps.message, root),
        "Calibrated beliefs": view.steps(count, steps.belief, "clique beliefs")
        + view.steps(len(steps.links), steps.separator, "separator beliefs"),
        "Backtracking": view.steps(count, steps.choice, "choices") if trace.maximize else [],
        "Result": steps.result(),
    }
    title = "Junction tree" + ", maximising" * trace.maximize + ", in the Hugin form" * isinstance(trace, HuginTrace)
    return Lesson(title, evidence_line(view, trace), sections)


class _Steps:
    def __init__(self, trace: JunctionTreeTrace, view: View) -> None:
        self.trace, self.view, self.names = trace, view, FactorNames(trace, trace.factors)
        self.links = list(trace.separators)
        self.parent = dict(self.links)
        self.roots = [i for i in range(len(trace.cliques)) if i not in self.parent][::-1]
        self.diagram = tree_diagram(trace, self.roots)
        self.downwards = self.roots + [m.target for m in trace.messages if not m.inward]

    def over_clique(self, letter: str, i: int, make: Callable[[int], Factor]) -> Term:
        scope, small = self.trace.cliques[i], clique_entries(self.trace, i) <= MAX_ENTRIES
        table = make(i) if small or self.view.full else None
        return Term(call(Sub(letter, str(i + 1)), scope), scope, table, scalable=letter == "β")

    def psi(self, i: int) -> Term:
        return self.over_clique("ψ", i, self.trace.potential)

    def beta(self, i: int) -> Term:
        return self.over_clique("β", i, self.trace.belief)

    def mu(self, message: Message) -> Term:
        return message_term(str(message.source + 1), str(message.target + 1), message)

    def factors_of(self, i: int) -> list[Term]:
        return [*map(self.names.term, self.trace.assignment[i])]

    def assignment(self) -> Step:
        rows: Any = (
            [Math(clique_symbol(i)), variables(clique), product_of(self.view, self.factors_of(i))]
            for i, clique in enumerate(self.trace.cliques)
        )
        table = self.view.table(["clique", "variables", "factors"], rows, len(self.trace.cliques))
        text: Text = [
            "Each factor goes to one clique that holds all its variables. Their product is the clique's potential ",
            Math("ψ"),
            ".",
        ]
        return Step("Assign the factors", text, (), [table], whole(self.diagram))

    def potential(self, i: int) -> Step:
        step = equation(self.view, ["Potential of ", Math(clique_symbol(i))], self.psi(i), self.factors_of(i))
        step.light = belief_light(self.diagram, i, [])
        return step

    def message(self, i: int) -> Step:
        message = self.trace.messages[i]
        inputs = self.trace.inputs(message)
        title: Text = [f"Message {i + 1}: ", Math(clique_symbol(message.source), " → ", clique_symbol(message.target))]
        terms = [self.psi(message.source), *map(self.mu, inputs)]
        step = equation(self.view, title, self.mu(message), terms, self.trace.maximize)
        step.light = message_light(self.diagram, self.trace.messages, i, inputs)
        return step

    def belief_step(self, title: Text, left: Term, right: list[Term]) -> Step:
        return equation(self.view, title, left, right, share="" if self.trace.maximize else "probability")

    def belief(self, i: int) -> Step:
        arriving = self.trace.arriving(i)
        step = self.belief_step(
            ["Belief at ", Math(clique_symbol(i))], self.beta(i), [self.psi(i), *map(self.mu, arriving)]
        )
        step.light = belief_light(self.diagram, i, arriving)
        return step

    def separator(self, k: int) -> Step:
        i, j = sorted(self.links[k])
        both = [m for a, b in ((i, j), (j, i)) for m in self.trace.arriving(b) if m.source == a]
        table = self.trace.separator_belief(i, j)
        left = Term(call(Sub("β", f"{i + 1},{j + 1}"), table.scope), table.scope, table, scalable=True)
        title: Text = ["Belief at the separator ", Math(clique_symbol(i), "–", clique_symbol(j))]
        step = self.belief_step(title, left, [*map(self.mu, both)])
        verb = "Maximising" if self.trace.maximize else "Summing"
        same = "this table, once normalised" if self.view.normalized else "this same table"
        step.text = f"{verb} the belief of either clique down to the separator gives {same}."
        step.light = whole(self.diagram, False, nodes=marked("near", (i, j)), edges={(i, j): "lit"})
        return step

    def choice(self, k: int) -> Step:
        i, best = self.downwards[k], self.trace.best
        given = {name: best[name] for name in self.trace.separators.get((i, self.parent.get(i, i)), ())}
        chosen = {name: best[name] for name in self.trace.cliques[i] if name not in given}
        belief = self.beta(i)
        table = belief.shown(self.view)
        math = call(Sub("β", str(i + 1)), belief.scope, given)
        term = Term(math, list(chosen), None if table is None else restricted(table, given))
        title = choice_title(chosen, given)
        step = best_states(self.view, title, [term], chosen)
        step.light = whole(self.diagram, False, nodes=marked("done", self.downwards[:k]) | {i: "lit"})
        return step

    def marginal(self, name: Any, i: int) -> Step:
        left = Term(call("b", [name]), [name], self.trace.beliefs[name], scalable=True)
        step = self.belief_step(["Marginal of ", variable(name)], left, [self.beta(i)])
        step.light = belief_light(self.diagram, i, [])
        return step

    def result(self) -> list[Step]:
        trace, light = self.trace, whole(self.diagram, False)
        constants = [self.names.term(node) for node in trace.factors if not node.scope]
        roots = self.roots[: self.view.list_limit and self.view.list_limit + 1]
        total = total_step(self.view, trace, [*map(self.beta, roots), *constants], trace.total, trace.maximize)
        total.light = light
        if trace.maximize:
            return [assignment_step(self.view, trace.best, light), total]
        largest_first = sorted(range(len(trace.cliques)), key=lambda i: -clique_entries(trace, i))
        smallest = {name: i for i in largest_first for name in trace.cliques[i]}
        names = list(trace._packed.variables)
        marginals = self.view.steps(len(names), lambda v: self.marginal(names[v], smallest[names[v]]), "marginals")
        return [*marginals, total]


class _HuginSteps(_Steps):
    """A message is the ratio of a separator's new table to its old one."""

    trace: HuginTrace

    def message(self, i: int) -> Step:
        message, now = self.trace.messages[i], self.trace.absorptions[i]
        source, target = str(message.source + 1), str(message.target + 1)
        edge = ",".join(str(k + 1) for k in sorted(message[:2]))

        def term(letter: str, below: str, table: Factor) -> Term:
            return Term(call(Sub(letter, below), table.scope), table.scope, table)

        new, old = term("φ*", edge, now.new_separator), term("φ", edge, now.old_separator)
        ratio = self.mu(message)._replace(scalable=False)
        title: Text = [f"Message {i + 1}: ", Math(clique_symbol(message.source), " → ", clique_symbol(message.target))]
        step = equation(self.view, title, new, [term("β", source, now.sender)])
        update = equation(self.view, "", term("β*", target, now.after), [term("β", target, now.before), ratio])
        step.formulas = [*step.formulas, Math(ratio.math, " = ", new.math, " / ", old.math), *update.formulas]
        step.tables = [
            step.tables[0]._replace(title=new.math),
            factor_table(self.view, ratio.math, message.values),
            update.tables[0]._replace(title=call(Sub("β*", target), now.after.scope)),
        ]
        step.light = message_light(self.diagram, self.trace.messages, i, [])
        return step
