"""A scene on matplotlib axes."""

from typing import Any, BinaryIO

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, FancyBboxPatch, Patch, Polygon, Rectangle

from ..errors import OptionError
from .fonts import literal_style
from .marks import COLORS, STROKE, Box, Head, Line, Text, scene_marks
from .parts import Scene

_MOST_INCHES, _MOST_ZOOM = 40, 1.5


def axes_for(ax: Any, size: tuple[float, float]) -> Axes:
    """Return the user's axes, or else new ones on a pyplot figure of this size in inches."""
    if ax is None:
        from matplotlib import pyplot

        return pyplot.figure(figsize=size, layout="constrained").add_subplot()
    if not isinstance(ax, Axes):
        raise OptionError(f"ax must be one matplotlib Axes, not {type(ax).__name__}")
    return ax


def figure_size(scene: Scene) -> tuple[float, float]:
    """Return the size in inches at which the scene's text is as large as it was laid out."""
    shrink = min(1, 72 * _MOST_INCHES / max(scene.width, scene.height))
    return max(1.5, shrink * scene.width / 72 + 0.1), max(1, shrink * scene.height / 72 + 0.1)


def save(scene: Scene, file: BinaryIO, format: str, dpi: float) -> None:
    """Write a scene in one of matplotlib's formats, with no window and no pyplot."""
    figure = Figure(figsize=figure_size(scene))
    paint(scene, figure.add_axes((0, 0, 1, 1)))
    figure.savefig(file, format=format, dpi=dpi)


def paint(scene: Scene, ax: Axes) -> Axes:
    """Fit a scene into the axes. Data coordinates are the scene's own."""
    room = ax.get_position(original=True).transformed(ax.figure.transSubfigure)
    least = 72 / ax.figure.dpi / _MOST_ZOOM  # a tiny graph should not be blown up to fill large axes
    width, height = max(scene.width, least * room.width), max(scene.height, least * room.height)
    ax.set_xlim((scene.width - width) / 2, (scene.width + width) / 2)
    ax.set_ylim((scene.height - height) / 2, (scene.height + height) / 2)
    ax.set_aspect("equal")
    ax.set_axis_off()
    marks, scaler = scene_marks(scene), _Scaler()
    style = literal_style(mark.text for mark in marks if isinstance(mark, Text))
    for mark in marks:
        artist: Any
        if isinstance(mark, Text):
            artist = ax.text(mark.x, mark.y, mark.text, color=COLORS[mark.color], ha=mark.align, va="baseline", **style)
            scaler.sizes.append((artist, "fontsize", mark.size))
        elif isinstance(mark, Line):
            xs, ys = zip(*mark.points)
            artist = ax.add_line(
                Line2D(xs, ys, color=COLORS[mark.color], linestyle="--" if mark.dashed else "-", zorder=1)
            )
            artist.set_solid_capstyle("butt")
            scaler.sizes.append((artist, "linewidth", STROKE))
        else:
            artist = ax.add_artist(_patch(mark))
            scaler.sizes.append((artist, "linewidth", STROKE))
        artist.set(in_layout=False, clip_on=True)
    ax.add_artist(scaler)
    ax.apply_aspect()
    scaler.rescale()
    return ax


def _patch(mark: Box | Head) -> Patch:
    if isinstance(mark, Head):
        return Polygon(mark.points, facecolor=COLORS[mark.color], edgecolor="none", zorder=1)
    x, y, width, height, radius, fill, outline = mark
    style: dict[str, Any] = {
        "facecolor": COLORS[fill],
        "edgecolor": COLORS[outline] if outline else "none",
        "zorder": 2,
    }
    corner = (x - width / 2, y - height / 2)
    if width == height == 2 * radius:
        return Circle((x, y), radius, **style)
    if not radius:
        return Rectangle(corner, width, height, **style)
    return FancyBboxPatch(corner, width, height, f"round,pad=0,rounding_size={radius}", **style)


class _Scaler(Artist):
    """Keeps text and lines in proportion to the nodes, however the axes are resized or zoomed.

    Matplotlib sizes them in points, not data units. This artist is drawn first, and only adjusts them.
    """

    zorder = -1

    def __init__(self) -> None:
        super().__init__()
        self.sizes: list[tuple[Artist, str, float]] = []
        self._scale = 0.0
        self.set_in_layout(False)

    def draw(self, renderer: Any) -> None:
        self.rescale()

    def rescale(self) -> None:
        assert self.axes is not None
        scale = self.axes.transData.get_matrix()[0, 0] * 72 / self.axes.figure.dpi
        if abs(scale - self._scale) > 1e-3 * scale:
            self._scale = scale
            for artist, name, size in self.sizes:
                getattr(artist, f"set_{name}")(max(size * scale, 1.0 if name == "fontsize" else 0.3))
