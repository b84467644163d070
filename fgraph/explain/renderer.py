"""The forms that `core.display.render` may ask for."""

from .pictures import model_html
from .traces import trace_html, trace_in_notebook, trace_latex, trace_text
from .traces.as_latex import grid_latex

__all__ = ["grid_latex", "model_html", "trace_html", "trace_in_notebook", "trace_latex", "trace_text"]
