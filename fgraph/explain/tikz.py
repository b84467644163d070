"""A scene as TikZ that a lecturer can edit: named nodes, a style for each kind, and edges between them."""

from collections.abc import Iterable

from ..errors import TooLargeError
from .latex import document, escape, font_lines
from .marks import COLORS, STROKE, Box, Mark, Text, caption_marks, label_marks, node_colors, node_marks
from .parts import LEADING, Edge, Node, Point, Scene, font_size

_LARGEST = 14_000  # points; TeX and PDF viewers stop a little beyond
_ANCHORS = {"left": "base west", "center": "base", "right": "base east"}


def scene_tikz(scene: Scene, standalone: bool = False) -> str:
    r"""Return a tikzpicture, or a whole document that holds one. Node i is named ni.

    >>> from fgraph.explain.scene import bayesian_scene
    >>> print(scene_tikz(bayesian_scene(["a_1", "B"], [("a_1", "B")])))
    % In the preamble: ...
    \node[variable node, circle, minimum size=...pt] (n0) at (...) {a\_1};
    ...
    \draw[link, -latex] (n0) -- (n1);
    \end{tikzpicture}
    """
    if max(scene.width, scene.height) > _LARGEST:
        raise TooLargeError("the picture is larger than TeX can measure; draw a part with variables=[...]")
    lines = [
        *(line for i, node in enumerate(scene.nodes) for line in _node(node, f"n{i}")),
        *(_edge(edge, scene) for edge in scene.edges),
        *_marks(mark for edge in scene.edges for mark in label_marks(edge)),
        *_marks(caption_marks(scene)),
    ]
    body = "\n".join([*_opening(scene, "".join(lines)), *lines, r"\end{tikzpicture}"])
    if standalone:
        return document(body, [r"\usepackage{tikz}"], "[border=6pt]{standalone}")
    needs = [r"\usepackage{tikz}", *font_lines(body)]
    return "\n".join(["% In the preamble: " + "\n%   ".join(needs), body, ""])


def _font(size: float) -> str:
    return rf"font=\sffamily\fontsize{{{size:g}}}{{{size * LEADING:g}}}\selectfont"


def _opening(scene: Scene, body: str) -> list[str]:
    styles = [f"x=1pt, y=1pt, line width={STROKE * 0.8:.1f}pt, inner sep=0pt", "link/.style={draw=fgline}"]
    for kind in dict.fromkeys(node.kind for node in scene.nodes):
        fill, ink = node_colors(Node(None, kind, (), 0, 0, 0))
        look = f"draw=fgink, fill=fg{fill}, text=fg{ink}"
        styles.append(f"{kind} node/.style={{{look}, align=center, {_font(font_size(kind))}}}")
    styles.append(f"note/.style={{{_font(font_size('factor'))}}}")
    options = ",\n  ".join(styles)
    used = (name for name in COLORS if f"fg{name}" in options + body)
    colors = [rf"\definecolor{{fg{name}}}{{HTML}}{{{COLORS[name][1:].upper()}}}%" for name in used]
    return [*colors, rf"\begin{{tikzpicture}}[{options}]"]


def _at(point: Point) -> str:
    return f"({point[0]:.1f}, {point[1]:.1f})"


def _node(node: Node, name: str) -> list[str]:
    options = [f"{node.kind} node", *([f"fill=fg{node_colors(node)[0]}"] if node.shade else [])]
    if node.is_circle:
        options.append(f"circle, minimum size={node.width:.1f}pt")
    else:
        options.append(f"minimum width={node.width:.1f}pt, minimum height={node.height:.1f}pt")
        options += [f"rounded corners={node.radius:.1f}pt"] if node.radius else []
    text = "" if node.bars else r"\\ ".join(map(escape, node.lines))
    inside = _marks(node_marks(node)[1:]) if node.bars else []
    return [rf"\node[{', '.join(options)}] ({name}) at {_at((node.x, node.y))} {{{text}}};", *inside]


def _edge(edge: Edge, scene: Scene) -> str:
    options = "link" + ", -latex" * edge.directed + ", dashed, draw=fgorange" * edge.dashed
    ends = [scene.node(edge.source), scene.node(edge.target)]
    # An edge between named nodes follows them when they are moved, but TikZ ignores rounded corners.
    is_plain = edge.source != edge.target and all(node.is_circle or not node.radius for node in ends)
    (x0, y0), (x1, y1) = ((node.x, node.y) for node in ends)
    if is_plain and all(abs((x - x0) * (y1 - y0) - (y - y0) * (x1 - x0)) < 1 for x, y in edge.route):
        stops = [f"({scene.node_id(node.key, '')[1:]})" for node in ends]
    else:
        stops = [*map(_at, edge.route)]
    return rf"\draw[{options}] {' -- '.join(stops)};"


def _marks(marks: Iterable[Mark]) -> list[str]:
    lines = []
    for mark in marks:
        if isinstance(mark, Box):
            corners = [_at((mark.x + side * mark.width / 2, mark.y + side * mark.height / 2)) for side in (-1, 1)]
            lines.append(rf"  \fill[fg{mark.fill}] {corners[0]} rectangle {corners[1]};")
        elif isinstance(mark, Text):
            font = "note" if mark.size == font_size("factor") else _font(mark.size)
            options = f"{font}, text=fg{mark.color}, anchor={_ANCHORS[mark.align]}"
            lines.append(rf"  \node[{options}] at {_at((mark.x, mark.y))} {{{escape(mark.text)}}};")
    return lines
