"""Write a lesson for the terminal."""

import textwrap
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from ...core.text import Grid, width
from .notation import Math, Text, plain
from .steps import Lesson, Step, StepTable

COLUMNS = 100


def write_text(lesson: Lesson) -> str:
    blocks = [f"{lesson.title}\n{plain(lesson.subtitle)}"]
    for heading, steps in lesson.sections.items():
        blocks += [f"{heading}\n{'=' * width(heading)}", *map(_step, steps)]
    return "\n\n".join(blocks)


def _step(step: Step) -> str:
    lines = _wrapped(step.text, COLUMNS)
    lines += map(plain, step.formulas)
    for row in _side_by_side(step.tables):
        lines += ["", *row] if lines else row
    return "\n".join([plain(step.title), *(f"  {line}".rstrip() for line in lines)])


def _table(table: StepTable) -> list[str]:
    rows = [line for row in table.rows for line in _lines(row)]
    lines = Grid([*map(plain, table.header)], rows, plain(table.title)).text().split("\n")
    if table.marked is not None:
        lines[table.marked - len(rows)] += "  ← chosen"
    return [*lines, table.note] if table.note else lines


def _lines(row: Sequence[Text]) -> Iterator[Sequence[str]]:
    """Fold a long list of names, so that it does not push the later columns off the screen."""
    cells = [
        _wrapped(cell, COLUMNS // 3) if isinstance(cell, Math) and i < len(row) - 1 else [plain(cell)]
        for i, cell in enumerate(row)
    ]
    return zip_longest(*cells, fillvalue="")


def _wrapped(text: Text, columns: int) -> list[str]:
    return textwrap.wrap(plain(text), columns, break_long_words=False, break_on_hyphens=False)


def _side_by_side(tables: Sequence[StepTable]) -> Iterator[list[str]]:
    """Put as many tables next to each other as the terminal has room for."""
    row: list[str] = []
    for lines in map(_table, tables):
        edge = max(map(width, row), default=0) + 5
        if row and edge + max(map(width, lines)) <= COLUMNS:
            row = [left + " " * (edge - width(left)) + right for left, right in zip_longest(row, lines, fillvalue="")]
        else:
            yield from [row] if row else []
            row = lines
    yield from [row] if row else []
