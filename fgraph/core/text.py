"""Names, numbers and tables as text and HTML."""

import html
import math
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any, NamedTuple

from .display import render

MAX_ROWS = 64


def label(name: Any) -> str:
    """Return a name as one line of text. The array element ("x", 1, 2) reads x[1,2]."""
    if isinstance(name, tuple) and len(name) > 1 and type(name[0]) is not int and all(type(i) is int for i in name[1:]):
        return f"{label(name[0])}[{','.join(map(str, name[1:]))}]"
    text = str(name)
    if text.isprintable():
        return text
    return "".join(repr(c)[1:-1] if unicodedata.category(c) in ("Cc", "Cs", "Zl", "Zp") else c for c in text)


def listing(items: Iterable[Any], limit: int = 20, show: Any = repr) -> str:
    """Join items with commas for a message, and cut a long list short."""
    first = [show(item) for item in islice(items, limit + 1)]
    return ", ".join(first[:limit]) + (", ..." if len(first) > limit else "")


def exp_text(log_value: float) -> str:
    """Return exp(log_value) as text, also where a float cannot hold it."""
    if abs(log_value) < 700 or math.isinf(log_value):
        return number(math.exp(log_value))
    exponent, fraction = divmod(log_value / math.log(10), 1)
    digits, carry = f"{10**fraction:.5e}".split("e")
    return f"{float(digits):g}e{int(exponent) + int(carry):+d}"


def number(value: float) -> str:
    """Show whole numbers in full, as the textbooks do, and the others to six digits."""
    whole = 1 <= abs(value) < 1e12 and abs(value - round(value)) <= 1e-14 * abs(value)
    return str(round(value)) if whole else f"{value:.6g}"


def width(text: str) -> int:
    """Return the number of terminal columns that the text fills."""
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") - bool(unicodedata.combining(c)) for c in text)


class Grid(NamedTuple):
    """A table of text cells, with an optional line above and below it."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    title: str = ""
    note: str = ""

    def text(self) -> str:
        widths = [max(map(width, column)) for column in zip(self.header, *self.rows)]
        lines = [
            "  ".join(cell + " " * (size - width(cell)) for cell, size in zip(row, widths)).rstrip()
            for row in (self.header, ["-" * size for size in widths], *self.rows)
        ]
        return "\n".join(line for line in (self.title, *lines, self.note) if line)

    def html(self) -> str:
        def cells(tag: str, row: Sequence[str]) -> str:
            return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row) + "</tr>"

        title, note = (f"<p>{html.escape(line)}</p>" if line else "" for line in (self.title, self.note))
        body = "".join(cells("td", row) for row in self.rows)
        table = f"<table><thead>{cells('th', self.header)}</thead><tbody>{body}</tbody></table>"
        # These classes stop a notebook from typesetting names that hold dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{title}{table}{note}</div>'


class Tabular:
    """Gives a class that can lay itself out as a `Grid` its terminal and notebook display."""

    def _grid(self, limit: int | None) -> Grid:
        raise NotImplementedError

    def to_text(self, limit: int | None = None) -> str:
        """Return the table as text: all of it, or the first `limit` entries.

        >>> len(fg.Factor(["A"], np.ones(500)).to_text().splitlines())
        502
        """
        return self._grid(limit).text()

    def to_latex(self, limit: int | None = None, *, standalone: bool = False) -> str:
        r"""Return the table as a LaTeX fragment, or as a whole document if `standalone`.

        >>> r"0 & 0.25 \\" in fg.Factor(["A"], [0.25, 0.75]).to_latex()
        True
        """
        return render("grid_latex", self._grid(limit), standalone)

    def __repr__(self) -> str:
        return self.to_text(MAX_ROWS)

    def _repr_html_(self) -> str:
        return self._grid(MAX_ROWS).html()


def more(total: int, limit: int | None, things: str) -> str:
    """Return the note for a table that was cut short."""
    return f"... and {total - limit:,} more {things}" if limit is not None and total > limit else ""
