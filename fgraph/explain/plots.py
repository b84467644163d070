"""Charts of answers: marginals as bars, the residuals of iterative methods, and their errors."""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.results import Assignment, Marginals
from ..core.text import label
from ..core.variables import Names
from ..errors import OptionError, TooLargeError
from .marks import COLORS
from .overlays import are_tables, check_result, evidence_text, on_model
from .parts import Bar, text_width

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_BARS = 250
_MEASURES = {
    "largest_error": "largest error in a marginal",
    "log_z_error": "log Z minus the truth",
    "seconds": "seconds",
}
_SERIES = (COLORS["blue"], "#e08a2e", "#2f8f6b", "#8a5cb0", "#7b8794", "#c2453d")


def plot_marginals(results: Any, variables: Names = None, *, ax: "Axes | None" = None) -> "Axes":
    """Draw a bar for each state of each variable, or of those named, and return the matplotlib Axes.

    `results` is one `Marginals`, or several to compare, as a list or as a dict from their legends. A plain dict
    from variables to their distributions serves as a `Marginals`.

    >>> asia = fg.examples.asia()
    >>> ax = fg.plot_marginals({"prior": fg.infer(asia), "smoker": fg.infer(asia, {"S": 1})}, ["B"])
    >>> [round(float(bar.get_width()), 2) for bar in ax.patches]
    [0.55, 0.45, 0.4, 0.6]
    """
    series = _named(results, (Marginals,))
    first = series[0][1]
    for _, result in series:
        check_result(first._packed, result)
    entries = _entries(first, variables, len(series))
    ticks = [f"{label(name)} = {label(state)}" for name, state in entries]
    chances = [[result[name][state] for name, state in entries] for _, result in series]
    # Half a row is left empty between variables.
    rows = np.cumsum([1.0 if i and entries[i - 1][0] == name else 1.5 for i, (name, _) in enumerate(entries)])

    from .fonts import literal_style
    from .painting import axes_for

    inches = 4.5 + max((text_width(tick, 10) for tick in ticks), default=0) / 72
    ax = axes_for(ax, (inches, 1.1 + (0.09 + 0.15 * len(series)) * rows[-1]))
    style, thickness = literal_style([*ticks, *(name for name, _ in series)]), 0.8 / len(series)
    for i, values in enumerate(chances):
        bars = ax.barh(rows - 0.4 + (i + 0.5) * thickness, values, thickness, color=_SERIES[i % len(_SERIES)])
        ax.bar_label(bars, [Bar("", p).text for p in values], padding=3, fontsize=9, **style)
    ax.set_yticks(rows, ticks, **style)
    ax.set(xlim=(0, 1.14), xticks=np.linspace(0, 1, 5), xlabel="probability", ylim=(rows[-1] + 0.8, rows[0] - 0.8))
    ax.tick_params(axis="y", length=0)
    ax.spines["bottom"].set_bounds(0, 1)
    return _finish(ax, ax.containers[-len(series) :], series, style)


def _entries(result: Marginals, variables: Names, copies: int) -> list[tuple[Any, Any]]:
    """Return each (variable, state) to plot, in the order asked for."""
    known = result._packed.variables
    names = result if variables is None else map(known.name, known.numbers(variables).tolist())
    every = ((name, state) for name in names for state in result[name].states(name))
    entries = list(islice(every, MAX_BARS + 1))
    if not entries:
        raise OptionError("there are no variables to plot")
    if copies * len(entries) > MAX_BARS:
        raise TooLargeError(f"the plot would have more than {MAX_BARS} bars; choose some with variables=[...]")
    return entries


def plot_convergence(results: Any, *, ax: "Axes | None" = None) -> "Axes":
    """Plot the residual after each sweep on a log scale, and return the matplotlib Axes.

    `results` is the result of an iterative method, or several, as a list or as a dict from their legends.

    >>> ring = fg.examples.misconception()
    >>> ax = fg.plot_convergence({f"damping {d}": fg.loopy_bp(ring, damping=d) for d in (0.2, 0.5)})
    >>> len(ax.lines), ax.get_xlabel()
    (2, 'sweep')
    """
    series = _named(results, (Marginals, Assignment))
    for _, result in series:
        if not len(result.residuals):
            raise OptionError(f"{result.method} has no residuals to plot; loopy_bp and mean_field do")

    from matplotlib.ticker import MaxNLocator

    from .fonts import literal_style
    from .painting import axes_for

    ax = axes_for(ax, (6, 3.4 + 0.2 * len(series)))
    for i, (_, result) in enumerate(series):
        sweeps, marker = np.arange(1, result.iterations + 1), "o" if result.iterations <= 40 else ""
        ax.plot(sweeps, result.residuals, color=_SERIES[i % len(_SERIES)], marker=marker, markersize=3.5)
    residuals = np.concatenate([result.residuals for _, result in series])
    if (residuals > 0).all():
        ax.set_yscale("log")
    else:  # a log scale would hide an exact fixed point, so keep a linear foot for 0
        smallest = max(residuals[residuals > 0].min(initial=1), 1e-200)
        ax.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(smallest)))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    ax.set(xlabel="sweep", ylabel="residual")
    ax.grid(axis="y", color=COLORS["track"])
    return _finish(ax, ax.lines[-len(series) :], series, literal_style(name for name, _ in series))


def plot_scores(scores: Sequence[Any], axes: Any, is_exact: bool) -> "list[Axes]":
    """Draw a chart for each measure of a `Comparison`, with a bar for each method."""
    from matplotlib import pyplot

    from .fonts import literal_style

    if axes is None:
        axes = pyplot.subplots(1, 3, sharey=True, figsize=(10, 1.2 + 0.4 * len(scores)), layout="constrained")[1]
    if np.shape(axes) != (len(_MEASURES),):
        raise OptionError("axes must be three matplotlib Axes, as from subplots(1, 3)")
    remarks = [" (failed)" if s.result is None else "" if s.result.converged else " (not converged)" for s in scores]
    colors = [_SERIES[bool(remark)] for remark in remarks]
    for ax, (measure, title) in zip(axes, _MEASURES.items()):
        values = [getattr(score, measure) for score in scores]
        bars = ax.barh(range(len(values)), [value or 0 for value in values], color=colors, height=0.6)
        ax.bar_label(bars, ["none" if v is None else f"{v:.2g}" for v in values], padding=3, fontsize=9)
        ax.axvline(0, color="0.3", linewidth=0.8)
        ax.use_sticky_edges = measure != "log_z_error"
        ax.margins(x=0.3)
        ax.locator_params("x", nbins=4)
        ax.set(title=title if is_exact else title.replace("truth", "reference"), ylim=(len(values) - 0.5, -0.5))
        ax.spines[["top", "right"]].set_visible(False)
    names = [label(score.method) + remark for score, remark in zip(scores, remarks)]
    axes[0].set_yticks(range(len(names)), names, **literal_style(names))
    return list(axes)


def _named(results: Any, kinds: tuple[type, ...]) -> list[tuple[str, Any]]:
    """Return each result with its legend, which always tells if it did not converge."""
    is_one = (
        isinstance(results, (Marginals, Assignment))
        or are_tables(results)
        or not isinstance(results, (Mapping, list, tuple))
    )
    results = [results] if is_one else results
    named = list(results.items()) if isinstance(results, Mapping) else [(None, result) for result in results]
    if model := next((r._packed for _, r in named if isinstance(r, Marginals) and r._packed.factor_count), None):
        named = [(name, on_model(result, model)) for name, result in named]
    named = [(name, Marginals.from_dict(result) if are_tables(result) else result) for name, result in named]
    if wrong := [type(r).__name__ for _, r in named if not isinstance(r, kinds)] if named else ["nothing"]:
        wanted = " or ".join(kind.__name__ for kind in kinds)
        raise OptionError(f"expected {wanted}, such as infer or loopy_bp returns, not {wrong[0]}")
    return [(_legend(name, result), result) for name, result in named]


def _legend(name: Any, result: Marginals | Assignment) -> str:
    if name is not None:
        return label(name) + ("" if result.converged else " (NOT converged)")
    return result._status() + (f"\nevidence: {evidence_text(result._evidence)}" if result.evidence else "")


def _finish(ax: "Axes", handles: Any, series: list[tuple[str, Any]], style: dict[str, Any]) -> "Axes":
    """Put the legend above the plot, where it covers nothing."""
    ax.spines[["top", "right"]].set_visible(False)
    legend = ax.legend(
        handles,
        ["."] * len(series),
        loc="lower right",
        bbox_to_anchor=(1, 1),
        frameon=False,
        fontsize=9,
        borderaxespad=0,
    )
    for text, (name, _) in zip(legend.get_texts(), series):
        text.set(text=name, **style)  # given to legend(), a name that starts with _ would be dropped
    return ax
