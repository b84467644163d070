"""The steps of loopy belief propagation: one for each sweep."""

from dataclasses import replace
from itertools import islice, starmap
from typing import Any

from ...core.factor import Factor
from ...core.text import label, number
from ...core.traces import LoopyTrace, ModelFactor, Sweep
from ..parts import Bar, Scene
from ..scene import SceneOptions, bayesian_scene, undirected_scene
from .diagrams import factor_diagram, readable, variable_looks, whole
from .factors import FactorNames, evidence_line, factors_step
from .notation import Math, Probability, Sub, Text, Word, variable
from .steps import Diagram, Lesson, Step, StepTable, View, counted

MAX_BARS = 160  # in one picture
MAX_COLUMNS = 8  # of states, in a table of beliefs


def loopy_lesson(trace: LoopyTrace, view: View) -> Lesson:
    """The factors, the update rules, the messages and beliefs after each sweep, and whether they settled."""
    diagram, count = _belief_diagram(trace), len(trace.sweeps)

    def sweep(i: int) -> Step:
        now = trace.sweeps[i]
        figures = [Math(Word("residual"), f" = {number(now.residual)}")]
        if now.log_z is not None:
            figures.append(Math("ln ", Sub("Z", Word("Bethe")), f" = {now.log_z:.10g}"))
        light = whole(diagram, i == count - 1, bars=_bars(now)) if diagram else None
        return Step(f"Sweep {i + 1}", "", figures, [*_messages(trace, view, i), _beliefs(view, now)], light)

    sections = {
        "Factors": _introduction(trace, view),
        "Sweeps": view.steps(count, sweep, "sweeps"),
        "Result": [_convergence(trace, view)],
    }
    title = "Loopy max-product" if trace.maximize else "Loopy belief propagation"
    return Lesson(title, evidence_line(view, trace), sections)


def _introduction(trace: LoopyTrace, view: View) -> list[Step]:
    packed = trace._packed
    small = readable(len(packed.cards) + packed.factor_count)
    numbers = range(packed.factor_count)[: None if small else view.step_limit]
    factors = [ModelFactor(packed, f) for f in numbers]
    names = FactorNames(trace, factors)
    diagram = factor_diagram(trace, names, factors) if small else None
    residual = "the most by which a factor's belief in a state exceeds the variable's own"
    if trace.residual_is_change:
        residual = "the largest change of a message"
    text = (
        "The rules are those for a tree, applied again and again. Evidence, and factors on one variable, count "
        f"from the start. The residual is {residual}, as a difference of logs. "
        "Each sweep lists the other factors' messages, scaled to sum "
        "to 1" + ("." if view.full else f", if there are at most {view.list_limit}.")
    )
    return [
        factors_step(view, names, factors, whole(diagram), count=packed.factor_count),
        Step("The update rules", text, _rules(trace.maximize), light=whole(diagram, False)),
    ]


def _rules(maximize: bool) -> list[Math]:
    def mu(source: str, target: str, over: str) -> Math:
        return Math(Sub("μ", f"{source}→{target}"), f"({over})")

    others = Sub("max" if maximize else "Σ", "~{x}")
    return [
        Math(mu("x", "f", "x"), " ∝ ", Sub("Π", "g≠f"), " ", mu("g", "x", "x")),
        Math(mu("f", "x", "x"), " ∝ ", others, " f(x, …) ", Sub("Π", "y≠x"), " ", mu("y", "f", "y")),
        Math("b(x) ∝ ", Sub("Π", "f"), " ", mu("f", "x", "x")),
    ]


def _messages(trace: LoopyTrace, view: View, sweep: int) -> list[StepTable]:
    """List the messages if all of them fit. A part of them could not be checked against anything."""
    if trace.sweeps[sweep].messages is None:
        return []
    sent = list(islice(trace.messages(sweep), view.list_limit and view.list_limit + 1))
    if not sent or len(sent) > (view.list_limit or len(sent)):
        return []
    names = FactorNames(trace, list(dict.fromkeys(node for node, _, _ in sent)))
    rows = [(Math(names.symbol(node), " → ", variable(name)), values) for node, name, values in sent]
    return [_distributions(view, "message", "μ", rows, len(rows))]


def _beliefs(view: View, sweep: Sweep) -> StepTable:
    rows = [(variable(name), belief) for name, belief in islice(sweep.beliefs.items(), view.list_limit)]
    return _distributions(view, "variable", "b", rows, len(sweep.beliefs))


def _distributions(view: View, heading: str, symbol: str, rows: list[tuple[Math, Factor]], count: int) -> StepTable:
    """Give each a row. The states head the columns if all have the same, and otherwise join the cells."""
    kinds = {values.states(*values.scope) for _, values in rows}
    columns = max(map(len, kinds), default=0)
    if columns > MAX_COLUMNS:
        entries: Any = (
            [title, label(state), Probability(number(p), p)] for title, values in rows for state, p in values.items()
        )
        total = sum(len(values) for _, values in rows) if count == len(rows) else None
        return view.table([heading, "state", Math(symbol)], entries, total)

    def row(title: Math, values: Factor) -> list[Text]:
        cells: list[Text] = [title]
        for state, p in values.items():
            cells.append(Probability(number(p) if len(kinds) == 1 else f"{label(state)}: {number(p)}", p))
        return cells + [""] * (columns + 1 - len(cells))

    header: list[Text] = ["" if i else Math(symbol) for i in range(columns)]
    if len(kinds) == 1:
        header = [Math(f"{symbol}(", Word(label(state)), ")") for state in next(iter(kinds))]
    return view.table([heading, *header], starmap(row, rows), count)


def _convergence(trace: LoopyTrace, view: View) -> Step:
    """Of a long run, list sweeps at even intervals, so that the table still shows the whole of it."""
    count = len(trace.sweeps)
    stride = -(-count // (view.row_limit or count)) if count else 1
    rows = [
        [str(i + 1), number(sweep.residual), *([] if sweep.log_z is None else [f"{sweep.log_z:.10g}"])]
        for i, sweep in list(enumerate(trace.sweeps))[(count - 1) % stride :: stride]
    ]
    header: list[Any] = ["sweep", "residual", *([] if trace.maximize else [Math("ln ", Sub("Z", Word("Bethe")))])]
    note = f"One sweep in {stride} is listed (full=True)" if stride > 1 else ""
    verdict = "Converged" if trace.converged else "NOT converged"
    text = (
        f"The last sweep used the {trace.schedule} schedule, with damping {number(trace.damping)}. "
        "On a graph with loops, even a fixed point is only an approximation."
    )
    return Step(f"{verdict} after {counted(count, 'sweep')}", text, (), [StepTable(header, rows, note=note)])


def _bars(sweep: Sweep) -> dict[Any, list[Bar]]:
    return {name: [Bar(label(s), p) for s, p in belief.items()] for name, belief in sweep.beliefs.items()}


def _belief_diagram(trace: LoopyTrace) -> Diagram | None:
    packed = trace._packed
    if not trace.sweeps or not 0 < packed.cards.sum() <= MAX_BARS:
        return None
    if not readable(len(packed.cards), sum(len(scope) * (len(scope) - 1) // 2 for scope in packed.scope_lists())):
        return None

    def draw() -> Scene:
        last = _bars(trace.sweeps[-1])
        # Every sweep uses this one layout, so it leaves room for the widest percentage.
        widest = {name: [Bar(bar.state, 0.9999) for bar in bars] for name, bars in last.items()}
        options: SceneOptions = {**variable_looks(trace), "bars": widest}
        if packed.conditional.all():
            names = list(packed.variables)
            arcs = [(names[parent], names[s[-1]]) for s in packed.scope_lists() for parent in s[:-1]]
            scene = bayesian_scene(names, arcs, **options)
        else:
            scene = undirected_scene(packed, **options)
        return replace(scene, nodes=tuple(replace(node, bars=tuple(last[node.key])) for node in scene.nodes))

    return Diagram(draw)
