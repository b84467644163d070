"""Pictures of models, junction trees, results and traces, in each format."""

import html
import math
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Unpack

from ..core.packing import Packed
from ..core.text import MAX_ROWS
from ..errors import OptionError, TooLargeError
from ..inference.exact.junction_tree import JunctionTree
from .dot import scene_dot
from .layout import UNPLACED
from .parts import Scene
from .summary import summary
from .svg import scene_svg
from .tikz import scene_tikz
from .views import PictureOptions, scene_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NOTEBOOK_VARIABLES, _NOTEBOOK_EDGES, _NOTEBOOK_ROWS = 64, 300, 10


def draw(thing: Any, evidence: Any = None, *, ax: "Axes | None" = None, **options: Unpack[PictureOptions]) -> "Axes":
    """Draw a model, a `JunctionTree`, a result, a trace, a `Triangulation` or a networkx graph.

    It returns the matplotlib Axes. Observed variables are shaded, fill edges are dashed, and a trace of message
    passing has its messages on the edges. The options:

    - `result`: `Marginals` put bars on the nodes, and an `Assignment` its states. It brings its own
      evidence, and may be given in the place of `evidence`.
    - `view`: "directed", "undirected" (for a Bayesian network, the moral graph), "factor-graph" or
      "junction-tree". The default is the model's own kind.
    - `variables`: draw only these, and what lies wholly among them.
    - `positions`: {name: (x, y)} in any unit, with y up. Nodes that are left out go near their neighbours.
      The default is the model's own `positions`, unless a `layout` is named.
    - `layout`: "auto", "layers", "tree", "grid", "spring" or "circle".
    - `factor_names`: True or False. By default, factors that are only numbered show it if there are few.
    - `normalized`: scale each message to sum to 1.

    A `MarkovChain` or an `HMM` is drawn as a state diagram. A `LinearChain`, its trace, or an `HMM` with its
    readings in the place of `evidence` is drawn as a trellis. These take no options.

    A picture of more than 500 nodes or 1,000 edges is refused with `TooLargeError`.

    >>> asia = fg.examples.asia()
    >>> ax = fg.draw(asia, fg.infer(asia, {"A": 1, "D": 1}))
    >>> "81.1%" in [text.get_text() for text in ax.texts]
    True
    >>> ax.figure.savefig(folder / "asia.png")
    """
    scene = placed_scene(thing, evidence, options)
    from .painting import axes_for, figure_size, paint

    return paint(scene, axes_for(ax, figure_size(scene)))


def to_svg(thing: Any, evidence: Any = None, **options: Unpack[PictureOptions]) -> str:
    """Return the picture that `draw` makes as SVG, in which text is still text.

    >>> fg.to_svg(fg.examples.sprinkler(), {"W": 1}).count('class="node variable"')
    4
    """
    return scene_svg(placed_scene(thing, evidence, options))


def to_tikz(thing: Any, evidence: Any = None, *, standalone: bool = False, **options: Unpack[PictureOptions]) -> str:
    r"""Return the picture that `draw` makes as a tikzpicture, or with `standalone` as a whole document.

    >>> print(fg.to_tikz(fg.examples.burglary(), standalone=True))
    % !TEX program = pdflatex
    \documentclass[border=6pt]{standalone}
    ...
    \draw[link, -latex] (n0) -- (n2);
    ...
    """
    return scene_tikz(placed_scene(thing, evidence, options), standalone)


def to_dot(thing: Any, evidence: Any = None, **options: Unpack[PictureOptions]) -> str:
    """Return the picture that `draw` makes in Graphviz's DOT language.

    Placing is left to Graphviz, so it may be 100 times as large as `draw` allows. If `layout` or
    `positions` is given, the nodes carry their places, which `neato -n` keeps.

    >>> print(fg.to_dot(fg.examples.misconception()))
    graph {
    ...
      "A" -- "B";
    ...
    """
    if options.get("positions") is None:
        options.setdefault("layout", UNPLACED)
    return scene_dot(scene_of(thing, evidence, **options))


def placed_scene(thing: Any, evidence: Any, options: PictureOptions) -> Scene:
    """Return a scene that has been laid out, as every format but DOT needs."""
    if options.get("layout") == UNPLACED:
        raise OptionError(f"layout={UNPLACED!r} is only for to_dot")
    return scene_of(thing, evidence, **options)


def model_html(model: Any) -> str:
    """Return what a notebook shows for a model or a `JunctionTree`: a picture, or if it is big a summary.

    >>> "<svg" in fg.examples.asia()._repr_html_()
    True
    """
    is_tree = isinstance(model, JunctionTree)
    packed = model._packed if is_tree else model._snapshot()
    title = f"Junction tree of width {model.width}" if is_tree else repr(model).strip("<>")
    if 0 < len(packed.cards) <= _NOTEBOOK_VARIABLES and _edge_count(packed) <= _NOTEBOOK_EDGES:
        with suppress(TooLargeError):
            return f"<div><p>{html.escape(title)}</p>{scene_svg(scene_of(model), title=title)}</div>"
    return (model._grid(MAX_ROWS) if is_tree else summary(model, _NOTEBOOK_ROWS)).html()


def _edge_count(packed: Packed) -> int:
    """Return a bound on the edges in any view: a factor has one for each variable, or for each pair."""
    return sum(len(b.scopes) * max(len(b.shape), math.comb(len(b.shape), 2)) for b in packed.blocks)
