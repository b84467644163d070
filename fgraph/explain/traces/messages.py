"""The steps of sum-product and max-product."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ...core.traces import FactorNode, Message, MessageTrace
from ...core.variables import Name, State
from .diagrams import belief_light, factor_diagram, marked, message_light, whole
from .factors import FactorNames, assignment_step, evidence_line, factors_step, total_step
from .notation import Math, Part, Sub, Text, call, variable, variables
from .steps import Lesson, Step, View
from .working import Term, best_states, equation


def message_lesson(trace: MessageTrace, view: View) -> Lesson:
    """The factors, both passes, the beliefs, Z and, for max-product, the backtracking."""
    steps = _Steps(trace, view)
    beliefs = "Max-marginals" if trace.maximize else "Beliefs"
    sections = {
        "Factors": [factors_step(view, steps.names, trace.factors, whole(steps.diagram))],
        **passes(view, trace.messages, steps.message, ["The root is ", variables(trace.roots[:1]), ". "]),
        beliefs: view.steps(len(trace.beliefs), steps.belief, beliefs.lower()),
        "Backtracking": view.steps(len(trace.backtracking), steps.choice, "choices"),
        "Result": steps.result(),
    }
    return Lesson("Max-product" if trace.maximize else "Sum-product", evidence_line(view, trace), sections)


def passes(
    view: View, messages: Sequence[Message], make: Callable[[int], Step], root: list[Any]
) -> dict[str, list[Step]]:
    """Return the sections for the messages to the root and back. The first of each says what its pass does."""
    half = len(messages) // 2
    if not all(message.inward for message in messages[:half]):  # the user's own schedule
        return {"Messages": view.steps(len(messages), make, "messages")}
    inward = view.steps(half, make, "messages")
    outward = view.steps(half, lambda i: make(half + i), "messages")
    if half:
        inward[0].text = [*root, "A node sends towards it once it has heard from all its other neighbours."]
        outward[0].text = "The root has heard from every side, so messages now go back along each edge."
    return {"Inward pass": inward, "Outward pass": outward}


def message_term(source: Part, target: Part, message: Message) -> Term:
    """Return μ_{source→target}(its variables)."""
    scope = message.values.scope
    return Term(call(Sub("μ", Math(source, "→", target)), scope), scope, message.values, scalable=True)


def choice_title(chosen: Mapping[Name, State], given: Mapping[Name, State]) -> Text:
    title: list[str | Math] = ["Choose ", variables(chosen)]
    return [*title, " given ", variables(given, given)] if given else title


class _Steps:
    def __init__(self, trace: MessageTrace, view: View) -> None:
        self.trace, self.view, self.variables = trace, view, list(trace.beliefs)
        self.names = FactorNames(trace, trace.factors)
        self.diagram = factor_diagram(trace, self.names, trace.factors, trace.roots)

    def symbol(self, node: Any) -> Part:
        return self.names.symbol(node) if isinstance(node, FactorNode) else variable(node)

    def term(self, message: Message) -> Term:
        return message_term(self.symbol(message.source), self.symbol(message.target), message)

    def belief_term(self, name: Any) -> Term:
        return Term(call("b", [name]), [name], self.trace.beliefs[name], scalable=True)

    def message(self, i: int) -> Step:
        message = self.trace.messages[i]
        inputs = self.trace.inputs(message)
        own = []
        if isinstance(message.source, FactorNode):
            own = [self.names.term(message.source)]
            inputs.sort(key=lambda other: message.source.scope.index(other.source))
        title: Text = [f"Message {i + 1}: ", Math(self.symbol(message.source), " → ", self.symbol(message.target))]
        step = equation(self.view, title, self.term(message), [*own, *map(self.term, inputs)], self.trace.maximize)
        step.light = message_light(self.diagram, self.trace.messages, i, inputs)
        return step

    def belief(self, i: int) -> Step:
        name, maximize = self.variables[i], self.trace.maximize
        arriving = self.trace.arriving(name)
        title: Text = ["Max-marginal of " if maximize else "Belief at ", variable(name)]
        share = "" if maximize else "probability"
        step = equation(self.view, title, self.belief_term(name), [*map(self.term, arriving)], share=share)
        step.light = belief_light(self.diagram, name, arriving)
        return step

    def choice(self, i: int) -> Step:
        factor, given, chosen = self.trace.backtracking[i]
        if factor is None:
            terms = [*map(self.belief_term, chosen)]
        else:
            below = [message for message in self.trace.arriving(factor) if message.source in chosen]
            terms = [self.names.term(factor, given), *map(self.term, below)]
        step = best_states(self.view, choice_title(chosen, given), terms, chosen)
        if self.diagram:
            settled = (name for choice in self.trace.backtracking[:i] for name in choice.chosen)
            links = [(name, factor) for name in given] + [(factor, name) for name in chosen if factor]
            nodes = marked("done", settled) | marked("lit", chosen)
            step.light = whole(self.diagram, False, nodes=nodes, edges=marked("lit", links), arrows=links)
        return step

    def result(self) -> list[Step]:
        trace, light = self.trace, whole(self.diagram, False)
        constants = [self.names.term(node) for node in trace.factors if not node.scope]
        parts = [*map(self.belief_term, trace.roots), *constants]
        total = total_step(self.view, trace, parts, trace.total, trace.maximize)
        total.light = light
        if not trace.maximize:
            return [total]
        best = {name: state for choice in trace.backtracking for name, state in choice.chosen.items()}
        return [assignment_step(self.view, {name: best[name] for name in self.variables}, light), total]
