"""Pictures of sequence models: the state diagram, and the trellis. Both have a fixed shape, so they need no layout."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..core.chain_results import TrellisTrace
from ..core.text import exp_text, label
from ..errors import OptionError, TooLargeError
from ..models.chains.emissions import CategoricalEmission
from ..models.chains.hmm import HMM
from ..models.chains.linear import LinearChain
from ..models.chains.markov import MarkovChain
from .layout import UNPLACED, framed
from .layout.boxes import Boxes, Path
from .layout.labels import with_room_for_labels
from .layout.routes import parabola
from .parts import Bar, Edge, Node, Note, Scene

MAX_STATES, MAX_POSITIONS, _MOST_SYMBOLS = 12, 12, 8
DRAWN = (MarkovChain, HMM, LinearChain, TrellisTrace)


def chain_scene(thing: Any, evidence: Any, options: Mapping[str, Any]) -> Scene:
    """Return a model's state diagram, or the trellis of a trace, of a chain or of an HMM with its readings."""
    for name, value in options.items():
        if not (value is None or value is False or value is UNPLACED):
            raise OptionError(f"a state diagram or a trellis has no option {name!r}")
    if not (evidence is None or (isinstance(evidence, Mapping) and not evidence)):
        if not isinstance(thing, HMM):
            raise OptionError(f"a {type(thing).__name__} takes no evidence")
        thing = thing.chain(evidence)
    if isinstance(thing, (MarkovChain, HMM)):
        return state_diagram(thing)
    return trellis_scene(thing.viterbi(trace=True).trace if isinstance(thing, LinearChain) else thing)


def _check_states(count: int) -> None:
    if count > MAX_STATES:
        raise TooLargeError(f"{count:,} states are too many for a picture; the limit is {MAX_STATES}")


def state_diagram(model: MarkovChain | HMM) -> Scene:
    """Put the states on a circle, with an arrow for each move that is possible. Bars show what an HMM emits.

    >>> scene = state_diagram(fg.MarkovChain([[0.9, 0.1], [1, 0]], states=["sun", "rain"]))
    >>> [(edge.source, edge.target, edge.notes[0].text) for edge in scene.edges]
    [('sun', 'sun', '0.9'), ('sun', 'rain', '0.1'), ('rain', 'sun', '1')]
    """
    states, count = model.states, len(model.states)
    _check_states(count)
    table = model.transition.toarray() if hasattr(model.transition, "toarray") else model.transition
    nodes = _same_size([_state_node(model, i) for i in range(count)])
    moves = [(i, j) for i, j in np.argwhere(table > 0).tolist()]
    edges = [Edge(states[i], states[j], True, notes=(Note(f"{table[i, j]:.3g}"),)) for i, j in moves]
    sizes = np.array([(node.width, node.height) for node in nodes])
    angles = math.pi * (1 - 2 * np.arange(count) / count)
    outward = np.column_stack([np.cos(angles), np.sin(angles)])
    radius = (np.hypot(*sizes[0]) + 70) / (2 * math.sin(math.pi / max(count, 2)))

    def at_scale(scale: float) -> tuple[Boxes, list[Path]]:
        boxes = Boxes(outward * radius * scale, sizes, [node.radius for node in nodes])
        return boxes, [_loop(boxes, i) if i == j else _arc(boxes, i, j, table[j, i] > 0) for i, j in moves]

    return framed(*with_room_for_labels(nodes, edges, at_scale), "")


def _state_node(model: Any, i: int) -> Node:
    lines, bars, emission = [label(model.states[i])], [], getattr(model, "emission", None)
    if isinstance(emission, CategoricalEmission) and len(emission.symbols) <= _MOST_SYMBOLS:
        bars = [Bar(label(symbol), p) for symbol, p in zip(emission.symbols, emission.table[i].tolist())]
    for title, name in ("mean", "means"), ("rate", "rates"):
        if 0 < len(values := np.ravel(getattr(emission, name, [()] * (i + 1))[i])) <= 3:
            lines.append(f"{title} " + ", ".join(f"{value:.3g}" for value in values))
    if getattr(model, "stop", None) is not None and model.stop[i]:
        lines.append(f"stop {model.stop[i]:.3g}")
    return Node.fitted(model.states[i], "variable", lines, bars=bars)


def _same_size(nodes: list[Node]) -> list[Node]:
    width, height = max(node.width for node in nodes), max(node.height for node in nodes)
    if all(node.is_circle for node in nodes):
        return [replace(node, width=width, height=width, radius=width / 2) for node in nodes]
    radius = min(node.radius for node in nodes)
    return [replace(node, width=width, height=height, radius=radius) for node in nodes]


def _arc(boxes: Boxes, i: int, j: int, is_two_way: bool) -> Path:
    """An arrow bends to its left if another comes back."""
    start, end = boxes.centres[i], boxes.centres[j]
    control = (start + end) / 2 + 40j * (end - start) / abs(end - start)
    return boxes.between(parabola(start, control, end, 24) if is_two_way else [start, end], (i, j))


def _loop(boxes: Boxes, i: int) -> Path:
    """A circle that leaves a state and comes back, on the side away from the others."""
    centre = boxes.centres[i]
    outward = centre / abs(centre)
    border = boxes.trim([centre, centre + 1e4 * outward], i)[0]
    circle = border + outward * (15 - 20 * np.exp(-1j * np.linspace(0, 2 * math.pi, 41)))
    return boxes.between(circle.tolist(), (i, i))


def trellis_scene(trace: TrellisTrace, numbers: bool = True) -> Scene:
    """Put a column of states at each position. The key of a node is (position, the state's number).

    Viterbi's trace shows delta, with an arrow from each node's best predecessor and the best path shaded.
    That of forward-backward shows the marginals. Without `numbers`, it is the bare trellis.

    >>> scene = trellis_scene(fg.examples.umbrella().viterbi([1, 0], trace=True).trace)
    >>> scene.node((1, 1)).lines, scene.node((1, 1)).shade
    (('0.108',), 1.0)
    """
    chain, count = trace.chain, len(trace.chain.states)
    _check_states(count)
    length, by_viterbi = min(len(chain), MAX_POSITIONS), numbers and trace.maximize
    logs = trace.log_delta if trace.maximize else trace.log_alpha + trace.log_beta - trace.log_z
    text, delta = ("{:.3g}".format, "δ, as a score") if trace.maximize and chain.as_scores else (_short, "δ")
    cells = [(t, j) for t in range(length) for j in range(count)]
    nodes = [
        Node.fitted((t, j), "variable", [text(logs[t, j])] * numbers, float(by_viterbi and trace.path.indices[t] == j))
        for t, j in cells
    ]
    heads = [Node.fitted(("position", t), "separator", _heading(chain.inputs, t)) for t in range(length)]
    names = [Node.fitted(("state", j), "clique", [label(name)]) for j, name in enumerate(chain.states)]
    nodes, names = nodes and _same_size(nodes), _same_size(names)
    wide, tall = (max((getattr(n, side) for n in nodes), default=32) for side in ("width", "height"))
    dx, dy = max([wide + 26 + 6 * count, *(head.width + 8 for head in heads)]), tall + 16
    nodes = [replace(node, x=t * dx, y=-j * dy) for node, (t, j) in zip(nodes, cells)]
    edges = [
        _step(nodes[(t - 1) * count + i], nodes[t * count + j], by_viterbi)
        for t, j in cells[count:]
        for i in ([trace.pointers[t - 1, j]] if by_viterbi else range(count))
        if chain.edges[t - 1, i, j] > -np.inf and not (by_viterbi and logs[t, j] == -np.inf)
    ]
    nodes += [replace(head, x=t * dx, y=(tall + head.height) / 2 + 12) for t, head in enumerate(heads)]
    nodes += [replace(name, x=-(wide + name.width) / 2 - 14, y=-j * dy) for j, name in enumerate(names)]
    caption = [f"{delta}; the best path is shaded" if by_viterbi else "P(state | whole sequence)"] * numbers
    caption += [f"the first {length} of {len(chain):,} positions"] * (length < len(chain))
    return framed(nodes, edges, "; ".join(caption))


def _heading(inputs: Any, t: int) -> list[str]:
    return [f"t = {t}", *([] if inputs is None else [input_text(inputs[t])])]


def input_text(value: Any) -> str:
    """Return a reading as a few characters."""
    text = "missing" if value is None else f"{value:.4g}" if isinstance(value, float) else label(value)
    return text if len(text) <= 24 else text[:23] + "…"


def _short(log_value: float) -> str:
    digits, _, exponent = exp_text(log_value).partition("e")
    return f"{float(digits):.3g}" + (f"e{int(exponent)}" if exponent else "")


def _step(source: Node, target: Node, directed: bool) -> Edge:
    """Join the facing sides of two nodes, so that even a steep edge stays between their columns."""
    start, end = (source.x + source.width / 2, source.y), (target.x - target.width / 2, target.y)
    return Edge(source.key, target.key, directed, route=(start, end))
