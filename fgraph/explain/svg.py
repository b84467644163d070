"""A scene as SVG that can sit inside a web page or a notebook."""

from collections.abc import Iterable
from html import escape

from .marks import COLORS, STROKE, Box, Head, Line, Mark, caption_marks, edge_marks, label_marks, node_marks
from .parts import Point, Scene

_FONTS = "'DejaVu Sans', 'Helvetica Neue', Arial, 'Noto Sans CJK SC', sans-serif"
_ANCHORS = {"left": "start", "center": "middle", "right": "end"}


def scene_svg(scene: Scene, prefix: str = "fg", title: str = "graph") -> str:
    """Return one <svg> element, with no styles or scripts of its own. It shrinks to fit its container.

    Each node is `<g id=scene.node_id(key, prefix) class="node KIND">`, whose outline is `rect.shape`.
    Each edge is `<g id=scene.edge_id(a, b, prefix) class="edge">`, which holds a `polyline.line` that runs
    from source to target, and a `polygon.head` if it is directed. Its notes, if any, are in a `g.label`
    whose id is the edge's plus "-label". Colours are attributes, so any CSS rule overrides them, such as
    `.lit .shape, .lit .line {stroke: red}`. Give each picture on a page its own `prefix`.

    >>> from fgraph.explain.scene import undirected_scene
    >>> svg = scene_svg(undirected_scene(["<b>", "B"], [("<b>", "B")]), prefix="moral")
    >>> '<g id="moral-n0" class="node variable">' in svg, "&lt;b&gt;" in svg
    (True, True)
    """

    def group(name: str, kind: str, marks: Iterable[Mark]) -> str:
        inside = "".join(_element(mark, scene.height) for mark in marks)
        return f'<g id="{escape(name)}" class="{kind}">{inside}</g>' if inside else ""

    edges = [(scene.edge_id(edge.source, edge.target, prefix), edge) for edge in scene.edges]
    size = f'width="{scene.width * 4 / 3:.0f}" height="{scene.height * 4 / 3:.0f}"'  # points to pixels
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {scene.width:.1f} {scene.height:.1f}" {size} '
        f'role="img" aria-label="{escape(title)}" font-family="{_FONTS}" stroke-width="{STROKE}" '
        # The classes stop a notebook from typesetting names that hold dollar signs.
        'class="scene tex2jax_ignore mathjax_ignore" style="max-width:100%;height:auto;background:#fff">',
        *(group(name, "edge", edge_marks(edge)) for name, edge in edges),
        *(group(f"{name}-label", "label", label_marks(edge)) for name, edge in edges),
        *(group(scene.node_id(n.key, prefix), f"node {n.kind}", node_marks(n)) for n in scene.nodes),
        group(f"{prefix}-caption", "caption", caption_marks(scene)),
        "</svg>",
    ]
    return "\n".join(filter(None, parts))


def _element(mark: Mark, top: float) -> str:
    """SVG measures y downwards from the top."""

    def points(route: Iterable[Point]) -> str:
        return " ".join(f"{x:.1f},{top - y:.1f}" for x, y in route)

    if isinstance(mark, Box):
        outline = f' class="shape" stroke="{COLORS[mark.outline]}"' if mark.outline else ""
        return (
            f'<rect x="{mark.x - mark.width / 2:.1f}" y="{top - mark.y - mark.height / 2:.1f}" '
            f'width="{mark.width:.1f}" height="{mark.height:.1f}" rx="{mark.radius:.1f}" '
            f'fill="{COLORS[mark.fill]}"{outline}/>'
        )
    color = COLORS[mark.color]
    if isinstance(mark, Line):
        dashes = ' stroke-dasharray="4 3"' if mark.dashed else ""
        return f'<polyline class="line" points="{points(mark.points)}" fill="none" stroke="{color}"{dashes}/>'
    if isinstance(mark, Head):
        return f'<polygon class="head" points="{points(mark.points)}" fill="{color}"/>'
    return (
        f'<text x="{mark.x:.1f}" y="{top - mark.y:.1f}" font-size="{mark.size:g}" fill="{color}" '
        f'text-anchor="{_ANCHORS[mark.align]}" xml:space="preserve">{escape(mark.text)}</text>'
    )
