"""Traces as text, as a page that steps through them, and as LaTeX.

Each kind of trace has one function that turns it into a `Lesson`: steps with formulas, tables and a lit
diagram, and no markup. Three writers then spell any lesson. A new kind of trace needs only its function,
and a line in `LESSONS`.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from ...core.chain_results import TrellisTrace
from ...core.clique_traces import HuginTrace, JunctionTreeTrace
from ...core.text import listing
from ...core.traces import EliminationTrace, LoopyTrace, MessageTrace, Trace
from ...errors import OptionError
from .as_html import in_frame, write_html
from .as_latex import write_latex
from .as_text import write_text
from .elimination import elimination_lesson
from .junction_tree import junction_tree_lesson
from .loopy import loopy_lesson
from .messages import message_lesson
from .steps import Lesson, View
from .trellis import trellis_lesson

__all__ = ["trace_html", "trace_in_notebook", "trace_latex", "trace_text"]

LESSONS: dict[type, Callable[[Any, View], Lesson]] = {
    MessageTrace: message_lesson,
    EliminationTrace: elimination_lesson,
    JunctionTreeTrace: junction_tree_lesson,
    HuginTrace: junction_tree_lesson,
    LoopyTrace: loopy_lesson,
    TrellisTrace: trellis_lesson,
}


class _Limits(NamedTuple):
    variables: int  # the most in a model that counts as small
    small: View
    large: View


_IN_PRINT = _Limits(30, View(max_steps=40, max_rows=32), View(max_steps=8, max_rows=8))
_ON_A_PAGE = _Limits(60, View(max_steps=100, max_rows=32), View(max_steps=24, max_rows=16))


def trace_text(trace: Trace, **options: Any) -> str:
    """Return every step as text, with its formula and the arithmetic for each number.

    - `normalized=True` scales each message to sum to 1. By default they are raw, as in the books.
    - `max_steps` limits the steps of each kind, and `max_rows` the rows of each table of numbers. They are
      40 and 32, or 8 and 8 for a model of more than 30 variables. Whatever is left out is said in its place.
    - `full=True` lifts those limits.

    >>> g = fg.FactorGraph()
    >>> g.add_factor(["A", "B"], [[30, 5], [1, 10]])
    >>> print(trace_text(fg.sum_product(g, trace=True).trace))
    Sum-product
    ...
    Message 2: f1 → A
      μ_{f1→A}(A) = Σ_B f1(A, B) μ_{B→f1}(B)
    <BLANKLINE>
      A  value  working
      -  -----  ----------
      0  35     30·1 + 5·1
      1  11     1·1 + 10·1
    ...
    """
    return write_text(_lesson(trace, options))


def trace_html(trace: Trace, **options: Any) -> str:
    """Return one page that steps through the trace, offline. The options are those of `trace_text`.

    A page shows one step at a time, so its limits are 100 steps and 32 rows, or 24 and 16 beyond 60 variables.

    >>> page = trace_html(fg.infer(fg.examples.asia(), trace=True).trace)
    >>> (folder / "asia.html").write_text(page, encoding="utf-8") > 0
    True
    """
    return write_html(_lesson(trace, options, _ON_A_PAGE))


def trace_in_notebook(trace: Trace, **options: Any) -> str:
    """Return the page of `trace_html` as an element that can sit beside others in a notebook.

    >>> trace_in_notebook(fg.sum_product(fg.examples.burglary(), trace=True).trace)[:27]
    '<iframe title="Sum-product"'
    """
    lesson = _lesson(trace, options, _ON_A_PAGE)
    return in_frame(write_html(lesson), lesson.title)


def trace_latex(trace: Trace, *, standalone: bool = False, pictures: bool = True, **options: Any) -> str:
    r"""Return the steps as a LaTeX fragment, or as a whole document if `standalone`.

    `pictures=False` leaves out the TikZ graphs. The other options are those of `trace_text`.

    >>> trace = fg.variable_elimination(fg.examples.misconception(), variables=["D"], trace=True).trace
    >>> r"\sum_{A}" in trace_latex(trace), trace_latex(trace, standalone=True).splitlines()[0]
    (True, '% !TEX program = pdflatex')
    """
    return write_latex(_lesson(trace, options), standalone, pictures)


def _lesson(trace: Trace, options: dict[str, Any], limits: _Limits = _IN_PRINT) -> Lesson:
    if type(trace) not in LESSONS:
        raise OptionError(
            f"expected a trace, not a {type(trace).__name__}; run with trace=True and pass the result's .trace"
        )
    if trace._packed is None:
        raise OptionError("only a trace of tables can be laid out; read this one's data, such as its messages or steps")
    if unknown := [name for name in options if name not in View.__annotations__]:
        raise OptionError(f"there is no option {unknown[0]!r}; the options are {listing(View.__annotations__)}")
    view = limits.small if len(trace._packed.cards) <= limits.variables else limits.large
    return LESSONS[type(trace)](trace, replace(view, **options))
