"""Pictures and traces. Matplotlib is imported only when something is drawn with it."""

from .pictures import draw, model_html, to_dot, to_svg, to_tikz
from .plots import plot_convergence, plot_marginals

__all__ = ["draw", "model_html", "plot_convergence", "plot_marginals", "to_dot", "to_svg", "to_tikz"]
