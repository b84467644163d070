"""Write a lesson as LaTeX. Long formulas and cells wrap, long tables split, and the rest shrinks to fit."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...core.text import Grid, width
from ..latex import document, escape, font_lines
from ..tikz import scene_tikz
from .notation import Math, Part, Probability, Sub, Text, plain
from .steps import Lesson, Light, Step, StepTable

PACKAGES = r"\usepackage{booktabs,graphicx,tikz}"
COLUMNS, LINES = 92, 32  # roughly the characters across a page, and the lines in one piece of a table

_MACROS = r"""\providecommand{\fgfit}[2][\linewidth]{\resizebox{\ifdim\width>#1 #1\else\width\fi}{!}{#2}}
\providecommand{\fgstep}[1]{\par\addpenalty{-100}\addvspace{\bigskipamount}\noindent\textbf{\boldmath#1}\par\nopagebreak}
\providecommand{\fgformula}[1]{\par\nopagebreak\smallskip{\lineskiplimit=2pt \lineskip=3pt \interlinepenalty=9000
  \leftskip=3em \noindent\hspace*{-2em}$\displaystyle#1$\par}\nopagebreak}"""

# A line may break at a space between terms or, less gladly, after a comma; TeX itself allows it after + and =.
_SYMBOLS = {
    "Σ": r"\sum",
    "Π": r"\prod",
    "max": r"\max",
    "argmax": r"\operatorname*{arg\,max}",
    "ln ": r"\ln ",
    " | ": r"\mid ",
    ", ": r",\penalty300 ",
    "–": r"\text{--}",
    "~": r"{\sim}",
    "{": r"\{",
    "}": r"\}",
    "…": r"\ldots ",
    "⇒": r"\quad\Rightarrow\quad ",
    "=": "{=}",
    " = ": " = ",
}
_TOKENS = re.compile("|".join([r"[\d.]+e[-+]\d+", *map(re.escape, sorted(_SYMBOLS, key=len)[::-1]), r"[^ -~]"]))


def write_latex(lesson: Lesson, standalone: bool, pictures: bool) -> str:
    lines = [rf"\section*{{{escape(lesson.title)}}}", _text(lesson.subtitle)]
    for heading, steps in lesson.sections.items():
        lines.append(f"\n\\subsection*{{{escape(heading)}}}")
        lines += [line for step in steps for line in _step(step, pictures)]
    return _finished(lines, standalone)


def grid_latex(grid: Grid, standalone: bool) -> str:
    """Typeset a factor, a result or any other table in the style of the traces."""
    tables = [StepTable(grid.header, grid.rows)] if grid.header else []
    space = r"\par\addvspace{\bigskipamount}"
    lines = [space, escape(grid.title), *_tables(tables), escape(grid.note), space]
    return _finished(lines, standalone)


def _finished(lines: list[str], standalone: bool) -> str:
    body = "\n".join([_MACROS, r"\begingroup\raggedright", *lines, r"\par\endgroup"])
    if standalone:
        return document(body, [r"\usepackage[a4paper,margin=2.2cm]{geometry}", PACKAGES])
    needs = [r"\usepackage{amsmath}", PACKAGES, *font_lines(body)]
    return "\n%   ".join(["% In the preamble:", *needs]) + f"\n{body}\n"


def _step(step: Step, pictures: bool) -> Iterator[str]:
    yield rf"\fgstep{{{_text(step.title)}}}"
    if step.text:
        yield _text(step.text)
    yield from (rf"\fgformula{{{_math(formula)}}}" for formula in step.formulas)
    if pictures and step.light and step.light.in_print:
        yield _picture(step.light)
    yield from _tables(step.tables)


def _tables(tables: Sequence[StepTable]) -> Iterator[str]:
    """They flow like the words of a paragraph."""
    if tables:
        yield r"\par\nopagebreak\smallskip{\small\lineskip=8pt"
        yield from (rf"\fgfit{{{piece}}}\hskip2em" for table in tables for piece in _table(table))
        yield r"\par}"


def _picture(light: Light) -> str:
    """Paper has no fading, so edges that are not there yet, or no longer matter, are left out."""
    scene = light.diagram.scene
    absent = {frozenset(light.diagram.path(*link)) for link, mark in light.edges.items() if mark in ("hidden", "faded")}
    scene = replace(scene, edges=tuple(e for e in scene.edges if frozenset((e.source, e.target)) not in absent))
    tikz = scene_tikz(scene).strip()
    for symbol in light.diagram.symbols.values():
        label, typeset = f"{{{escape(plain(symbol))}}};", f"{{${_math(symbol)}$}};"
        tikz = "\n".join(s.replace(label, typeset) if "factor" in s.partition("]")[0] else s for s in tikz.split("\n"))
    widest = min(1.0, 0.8 * scene.width / 470, 0.9 * scene.width / scene.height)  # as parts of the line
    fitted = f"\\fgfit[{widest:.2f}\\linewidth]{{%\n{tikz}}}"
    return rf"\par\nopagebreak\medskip{{\centering{fitted}\par}}\allowbreak\medskip"


def _table(table: StepTable) -> Iterator[str]:
    """Yield a table in pieces that each fit on a page."""
    lengths = [[_length(cell) for cell in row] for row in (table.header, *table.rows)]
    room = _column_widths([max(column) for column in zip(*lengths)])

    def line(cells: Sequence[Text], bold: bool = False) -> str:
        texts = map(_cell, cells, room)
        return " & ".join(rf"\textbf{{\boldmath {text}}}" if bold else text for text in texts) + r" \\"

    pieces: list[list[str]] = [[]]
    used, tallest = 0, LINES // 2 if 2 * sum(size + 3 for size in room) < COLUMNS else LINES  # two abreast
    for i, (row, sizes) in enumerate(zip(table.rows, lengths[1:])):
        height = max(math.ceil(1.2 * size / limit) if size > limit else 1 for size, limit in zip(sizes, room))
        if used and used + height > tallest:
            pieces, used = [*pieces, []], 0
        pieces[-1].append(line(row, i == table.marked))
        used += height
    for piece in pieces:
        grid = [rf"\begin{{tabular}}[t]{{{'l' * len(room)}}}\toprule", line(table.header), r"\midrule"]
        parts = [_text(table.title), "\n".join([*grid, *piece, r"\bottomrule\end{tabular}"])]
        parts.append(escape(table.note) if piece is pieces[-1] else "")
        yield r"\begin{tabular}[t]{@{}l@{}}" + "\\\\[2pt]\n".join(filter(None, parts)) + r"\end{tabular}"


def _cell(cell: Text, room: int) -> str:
    """Wrap a formula that is longer than its column has room for."""
    if not isinstance(cell, Math) or _length(cell) <= room:
        return _text(cell)
    return rf"\parbox[t]{{{room / 2:g}em}}{{\raggedright ${_math(cell, room // 2)}$\strut}}"


def _length(cell: Text) -> int:
    text = plain(cell)
    return width(text) + text.count("·") + text.count("+")  # TeX puts space round these


def _column_widths(wanted: list[int]) -> list[int]:
    """Narrow the widest columns until the table fits, but never so far that they cannot be read."""
    cap = min(max(wanted), COLUMNS)
    while cap > 30 and sum(min(size, cap) + 3 for size in wanted) > COLUMNS:
        cap -= 1
    return [max(1, min(size, cap)) for size in wanted]


def _text(text: Text) -> str:
    if isinstance(text, (str, Probability)):
        return escape(plain(text))
    if isinstance(text, Math):
        return f"${_math(text)}$" if text.parts else ""
    return "".join(map(_text, text))


def _math(part: Part, longest: float = 36) -> str:
    """A name or a subscript cannot break, so one of more than `longest` characters shrinks if it must."""
    if isinstance(part, Math):
        return "".join(_math(inner, longest) for inner in part.parts)
    if isinstance(part, str):
        return r"\,\allowbreak " if part == " " else _TOKENS.sub(_symbol, part)
    if isinstance(part, Sub):
        below = _math(part.below, math.inf).replace(r"\penalty300 ", "")
        latex = f"{_math(part.base)}_{{{below}}}"
    elif part.italic and re.fullmatch("[A-Za-z]", part.text):
        latex = part.text
    else:
        latex = rf"\text{{\{'textit' if part.italic else 'textup'}{{{escape(part.text)}}}}}"
    if width(plain(part)) <= longest:
        return latex
    return rf"\penalty900 \fgfit[0.8\linewidth]{{$\displaystyle {latex}$}}"


def _symbol(match: re.Match[str]) -> str:
    token = match[0]
    if token[0].isdigit():
        return rf"\text{{{token}}}"
    return _SYMBOLS.get(token) or re.sub(r"\\ensuremath\{(.*)\}", r"\1 ", escape(token))
