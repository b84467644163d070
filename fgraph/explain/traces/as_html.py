"""Write a lesson as one page that needs no network. page.js does the stepping and page.css the looks."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from html import escape
from importlib.resources import files
from itertools import pairwise
from typing import Any

from ..marks import edge_marks
from ..parts import BAR_LENGTH, Key, Scene
from ..svg import scene_svg
from .notation import Math, Part, Probability, Sub, Text, Word, plain
from .steps import Diagram, Lesson, Light, Step, StepTable

_PAGE = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
{style}</style>
</head>
<body class="tex2jax_ignore mathjax_ignore">
<header>
<h1>{title}</h1><p>{subtitle}</p>
<div class="controls">
<button id="back" title="Left arrow">← Back</button>
<input id="slider" type="range" min="0" value="0" aria-label="Step">
<output id="position"></output>
<button id="next" title="Right arrow">Next →</button>
</div>
</header>
<nav>{buttons}</nav>
<main>
<div id="figures">{figures}</div>
<div id="steps" aria-live="polite">
{steps}
</div>
</main>
<script>
{script}</script>
</body>
</html>
"""


def write_html(lesson: Lesson) -> str:
    lights = (step.light for steps in lesson.sections.values() for step in steps if step.light)
    prefixes = {diagram: f"g{i}" for i, diagram in enumerate(dict.fromkeys(light.diagram for light in lights))}
    return _PAGE.format(
        title=escape(lesson.title),
        subtitle=_text(lesson.subtitle),
        buttons="".join(f"<button>{escape(heading)}</button>" for heading in lesson.sections),
        figures="".join(
            f'<figure id="{prefix}" hidden>{_figure(diagram, prefix)}</figure>' for diagram, prefix in prefixes.items()
        ),
        steps="\n".join(
            _step(step, section, prefixes) for section, steps in enumerate(lesson.sections.values()) for step in steps
        ),
        style=(files(__package__) / "page.css").read_text("utf-8"),
        script=(files(__package__) / "page.js").read_text("utf-8"),
    )


def in_frame(page: str, title: str) -> str:
    """Wrap a page in a frame, so that its ids, styles and keys never meet a notebook's or another trace's."""
    style = "width:100%;height:600px;border:1px solid #d9dee3;border-radius:6px;box-sizing:border-box"
    return f'<iframe title="{escape(title)}" style="{style}" srcdoc="{escape(page)}"></iframe>'


def _figure(diagram: Diagram, prefix: str) -> str:
    """Return the picture, with true subscripts on the factors."""
    lines = scene_svg(diagram.scene, prefix).split("\n")
    for node, symbol in diagram.symbols.items():
        start = f'<g id="{diagram.scene.node_id(diagram.key(node), prefix)}"'
        typeset = f'>{symbol.base}<tspan dy="2.5" font-size="80%">{escape(plain(symbol.below))}</tspan><'
        i = next(i for i, line in enumerate(lines) if line.startswith(start))
        lines[i] = lines[i].replace(f">{escape(plain(symbol))}<", typeset)
    return "\n".join(lines)


def _step(step: Step, section: int, prefixes: dict[Diagram, str]) -> str:
    light = _light(step.light, prefixes[step.light.diagram]) if step.light else None
    parts = [
        f"<h2>{_text(step.title)}</h2>",
        f"<p>{_text(step.text)}</p>" if step.text else "",
        *(f'<p class="formula">{_text(formula)}</p>' for formula in step.formulas),
        f'<div class="tables">{"".join(map(_table, step.tables))}</div>',
    ]
    data = escape(json.dumps(light, separators=(",", ":")), quote=False).replace("'", "&#39;")
    return f"<section data-section='{section}' data-light='{data}'>{''.join(parts)}</section>"


def _light(light: Light, prefix: str) -> dict[str, Any]:
    """Turn what to light into the ids of the picture, for page.js."""
    diagram, scene = light.diagram, light.diagram.scene
    marks = {scene.node_id(diagram.key(node), prefix): mark for node, mark in light.nodes.items()}
    for link, mark in light.edges.items():
        path = diagram.path(*link)
        marks |= {scene.node_id(key, prefix): mark for key in path[1:-1]}
        marks |= {scene.edge_id(a, b, prefix): mark for a, b in pairwise(path)}
    arrows = [[light.edges[link], _arrowhead(scene, *diagram.path(*link)[-2:])] for link in reversed(light.arrows)]
    bars = {
        scene.node_id(diagram.key(node), prefix): [[round(BAR_LENGTH * b.probability, 1), b.text] for b in bars]
        for node, bars in light.bars.items()
    }
    return {"figure": prefix, "marks": marks, "arrows": arrows, "bars": bars}


def _arrowhead(scene: Scene, source: Key, target: Key) -> str:
    edge = scene.edge(source, target)
    route = edge.route if edge.source == source else edge.route[::-1]
    head: Any = edge_marks(replace(edge, directed=True, route=route))[-1]
    return " ".join(f"{x:.1f},{scene.height - y:.1f}" for x, y in head.points)


def _table(table: StepTable) -> str:
    def cell(text: Text) -> str:
        if isinstance(text, Probability):
            return f'<td class="bar" style="--p:{text.value:.1%}">{_text(text)}</td>'
        return f'<td class="long">{_text(text)}</td>' if len(plain(text)) > 24 else f"<td>{_text(text)}</td>"

    def rows() -> Iterator[str]:
        for i, row in enumerate(table.rows):
            yield ('<tr class="chosen">' if i == table.marked else "<tr>") + "".join(map(cell, row)) + "</tr>"

    title = f"<div>{_text(table.title)}</div>" if table.title else ""
    header = "".join(f"<th>{_text(text)}</th>" for text in table.header)
    note = f"<small>{escape(table.note)}</small>" if table.note else ""
    body = f"<thead><tr>{header}</tr></thead><tbody>{''.join(rows())}</tbody>"
    return f'<div class="table">{title}<table>{body}</table>{note}</div>'


def _text(text: Text) -> str:
    if isinstance(text, (str, Probability)):
        return escape(plain(text))
    if isinstance(text, Math):
        return f'<span class="math">{_math(text)}</span>'
    return "".join(map(_text, text))


def _math(part: Part) -> str:
    if isinstance(part, str):
        spaced = escape(part).replace("·", "&#8239;·&#8239;")  # so that it is not lost among decimal points
        return re.sub(r"\b[^\W\d]\b", r"<i>\g<0></i>", spaced)
    if isinstance(part, Word):
        return f"<i>{escape(part.text)}</i>" if part.italic else escape(part.text)
    if isinstance(part, Sub) and part.is_operator:
        sign = f"<big>{part.base}</big>" if len(part.base) == 1 else part.base
        return f'<span class="operator"><span>{sign}</span><small>{_math(part.below)}</small></span>'
    if isinstance(part, Sub):
        return f"{_math(part.base)}<sub>{_math(part.below)}</sub>"
    inside = "".join(map(_math, part.parts))
    together = part.parts[-1:] == (")",) or plain(part).startswith(("Σ_", "max_"))  # on one line, if it fits
    return f'<span class="term">{inside}</span>' if together else inside
