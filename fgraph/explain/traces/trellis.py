"""The steps of forward-backward and of Viterbi, one position at a time."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from ...core.chain_results import TrellisTrace
from ...core.text import exp_text, label, number
from ...runtime.arrays import Floats
from ..chains import MAX_POSITIONS, MAX_STATES, input_text, trellis_scene
from .diagrams import marked, whole
from .notation import Math, Probability, Sub, Text, Word
from .steps import Diagram, Lesson, Step, StepTable, View, counted

_MOST_TERMS = 6


def trellis_lesson(trace: TrellisTrace, view: View) -> Lesson:
    """The recursions with their arithmetic, and then the whole tables."""
    steps, length = _Steps(trace, view), len(trace.chain)
    if not length:
        sections = {"Result": [Step("The sequence is empty", "Its one path has no states, and the weight 1.")]}
    elif trace.maximize:
        sections = {
            "Trellis": [steps.introduction()],
            "Recursion": view.steps(length, steps.forward, "positions"),
            "Backtracking": [steps.best_path()],
        }
    else:
        sections = {
            "Trellis": [steps.introduction()],
            "Forward": view.steps(length, steps.forward, "positions"),
            "Backward": view.steps(length, lambda i: steps.backward(length - 1 - i), "positions"),
            "Result": [steps.marginals()],
        }
    subtitle = f"{counted(length, 'position')}, {counted(len(trace.chain.states), 'state')}"
    return Lesson("Viterbi" if trace.maximize else "Forward-backward", subtitle, sections)


def _at(symbol: str, t: int | str, argument: str) -> Math:
    return Math(Sub(symbol, str(t)), f"({argument})")


def _score(value: float) -> str:
    return number(value) if value > -np.inf else "-∞"


class _Steps:
    def __init__(self, trace: TrellisTrace, view: View) -> None:
        self.trace, self.view, self.chain = trace, view, trace.chain
        self.names = [Math(Word(label(state))) for state in self.chain.states]
        self.count, self.last = len(self.names), len(self.chain) - 1
        self.in_scores = trace.maximize and self.chain.as_scores  # then logs are shown, and they add
        self.text = _score if self.in_scores else exp_text
        self.times, self.dot = (" + ", " + ") if self.in_scores else (" ", "·")
        self.has_stop = bool(self.chain.stop.any())
        self.diagram = Diagram(partial(trellis_scene, trace, False)) if self.count <= MAX_STATES else None

    def introduction(self) -> Step:
        whole_path = "score is the sum" if self.in_scores else "weight is the product"
        rest = ", b for each state and ω for its last" if self.has_stop else " and b for each state"
        text = "A path picks one state at each position. "
        text += f"Its {whole_path} of π for its first state, a for each step{rest}."
        if not self.in_scores:
            text += " In an HMM, b is the likelihood of the reading there. In a CRF, a and b are exp of the scores."
        return Step("Paths and their weights", text, light=whole(self.diagram))

    def forward(self, t: int) -> Step:
        trace, chain = self.trace, self.chain
        symbol, logs = ("δ", trace.log_delta) if trace.maximize else ("α", trace.log_alpha)
        if not t:
            formula = Math(_at(symbol, 0, "j"), " = π(j)", self.times, _at("b", 0, "j"))
            work = (self._product(*pair) for pair in zip(chain.start, chain.nodes[0]))
            return self._step(t, formula, symbol, logs[t], work, [])
        operator = Sub("max" if trace.maximize else "Σ", "i")
        inside = Math(operator, " ", _at(symbol, t - 1, "i"), self.times, _at("a", t, "i, j"))
        formula = Math(_at(symbol, t, "j"), " = [", inside, "]", self.times, _at("b", t, "j"))
        edges = chain.edges[t - 1]
        work = (
            f"{'max' * trace.maximize}({self._terms(logs[t - 1], edges[:, j])}){self.dot}{self.text(chain.nodes[t, j])}"
            for j in range(self.count)
        )
        links = [(i, j) for i, j in self._links(t) if not trace.maximize or i == trace.pointers[t - 1, j]]
        return self._step(t, formula, symbol, logs[t], work, [((t - 1, i), (t, j)) for i, j in links])

    def backward(self, t: int) -> Step:
        logs, chain = self.trace.log_beta, self.chain
        if t == self.last:
            formula = Math(_at("β", t, "i"), " = ω(i)" if self.has_stop else " = 1")
            return self._step(t, formula, "β", logs[t], map(exp_text, logs[t]), [])
        ahead = Math(_at("a", t + 1, "i, j"), " ", _at("b", t + 1, "j"), " ", _at("β", t + 1, "j"))
        formula = Math(_at("β", t, "i"), " = ", Sub("Σ", "j"), " ", ahead)
        work = (self._terms(row, chain.nodes[t + 1], logs[t + 1]) for row in chain.edges[t])
        return self._step(t, formula, "β", logs[t], work, [((t + 1, j), (t, i)) for i, j in self._links(t + 1)])

    def best_path(self) -> Step:
        trace, path = self.trace, self.trace.path
        y, stop = path.indices.tolist(), f"{self.times}ω(j)" * self.has_stop
        best = Math(Sub("max", "j"), " ", _at("δ", self.last, "j"), f"{stop} = {self.text(path.log_weight)}")
        text = "Take the best last state, and follow each state's best predecessor back to the start."
        tables = [self._whole("δ", trace.log_delta, [self.names[j] for j in y])]
        cells = [*enumerate(y[:MAX_POSITIONS])]
        links = [*zip(cells[1:], cells)]
        light = whole(self.diagram, False, nodes=marked("lit", cells), edges=marked("lit", links), arrows=links)
        return Step("The best path", text, [best], tables, light)

    def marginals(self) -> Step:
        trace, stop = self.trace, " ω(j)" * self.has_stop
        total = Math("Z = ", Sub("Σ", "j"), " ", _at("α", self.last, "j"), f"{stop} = {exp_text(trace.log_z)}")
        formula = Math(_at("γ", "t", "j"), " = ", _at("α", "t", "j"), " ", _at("β", "t", "j"), " / Z")
        logs = {"α": trace.log_alpha, "β": trace.log_beta, "γ": trace.log_alpha + trace.log_beta - trace.log_z}
        text = "Z is the total weight of all paths: for an HMM, the likelihood. γ is each state's probability."
        tables = [self._whole(*pair) for pair in logs.items()]
        return Step("The marginals", text, [total, formula], tables, whole(self.diagram, False))

    def _product(self, *logs: float) -> str:
        return self.dot.join(map(self.text, logs))

    def _terms(self, *factors: Floats) -> str:
        terms = [
            self._product(*logs) for logs in zip(*(row[: None if self.view.full else _MOST_TERMS] for row in factors))
        ]
        return (", " if self.trace.maximize else " + ").join(terms + ["…"] * (len(terms) < self.count))

    def _links(self, t: int) -> list[list[int]]:
        """Return the steps into position t that the picture has."""
        return np.argwhere(self.chain.edges[t - 1] > -np.inf).tolist() if self.diagram and t < MAX_POSITIONS else []

    def _step(self, t: int, formula: Math, symbol: str, logs: Floats, work: Iterable[str], links: list) -> Step:
        header: list[Text] = ["state", Math(Sub(symbol, str(t))), "working"]
        columns: list[Iterable[Text]] = [self.names, map(self.text, logs), map(Math, work)]
        if self.view.normalized:
            header.insert(2, "normalised")
            columns.insert(2, map(exp_text, logs - np.logaddexp.reduce(logs)))
        if symbol == "δ" and t:
            header.insert(2, "from")
            pointers = zip(self.trace.pointers[t - 1], logs)
            columns.insert(2, (self.names[i] if value > -np.inf else "" for i, value in pointers))
        title: list[str | Math] = [f"Position {t}"]
        title += [] if self.chain.inputs is None else [": ", Math(Word(input_text(self.chain.inputs[t])))]
        nodes = marked("lit", [(t, j) for j in range(self.count) if t < MAX_POSITIONS])
        light = whole(self.diagram, False, nodes=nodes, edges=marked("lit", links))
        return Step(title, "", [formula], [self.view.table(header, zip(*columns), self.count, "", True)], light)

    def _whole(self, symbol: str, logs: Floats, path: Sequence[Math] = ()) -> StepTable:
        """A row for each position, and a column for each state that there is room for."""
        shown = self.names[: None if self.view.full else MAX_STATES]
        gap = ["…"] * (len(shown) < self.count)

        def cell(value: float) -> Text:
            return Probability(exp_text(value), float(np.exp(value))) if symbol == "γ" else self.text(value)

        rows = ([str(t), *map(cell, row[: len(shown)]), *gap, *path[t : t + 1]] for t, row in enumerate(logs))
        header: list[Text] = ["t", *shown, *map(Math, gap), *["path"] * bool(path)]
        return self.view.table(header, rows, len(logs), Math(symbol), True)
