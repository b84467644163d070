"""Files for tagging: CoNLL columns, CoNLL-U, and the feature templates of CRF++."""

import os
import re
from collections import Counter
from itertools import groupby
from typing import TYPE_CHECKING

from ..errors import FormatError
from .source import open_source

if TYPE_CHECKING:
    from ..models.chains.template import Template

Row = tuple[str, ...]
_WORD = re.compile(r"[^ \t]+")  # str.split would also cut at a no-break space, which a token may hold
_CELL = re.compile(r"[^ \t]+(?: +[^ \t]+)*")
_NOT_A_WORD = re.compile(r"#|\d+[-.]\d+\t")  # in CoNLL-U: a comment, a range of words or an empty node


def read_conll(path: str | os.PathLike[str], *, encoding: str | None = None) -> list[list[Row]]:
    r"""Read sentences of rows of columns: a token on each line, and a blank line after each sentence.

    Spaces or tabs part the columns. A cell may hold spaces only if tabs alone give every line the same number
    of columns, and spaces do not. A line that starts with -DOCSTART- is left out. In a file named .conllu, so
    are comments, ranges of words and empty nodes.

    >>> file = folder / "tiny.txt"
    >>> _ = file.write_text("He PRP\nran VBD\n\nGo VB\n")
    >>> fg.read_conll(file)
    [[('He', 'PRP'), ('ran', 'VBD')], [('Go', 'VB')]]
    """
    path, text = open_source(path, encoding)
    is_conllu = path.lower().removesuffix(".gz").endswith(".conllu")
    lines = [line.strip(" \t") for line in text.split("\n")]
    # The numbers of the lines that are kept, with 0 for one that ends a sentence.
    numbers = [
        n if line and not (line.isspace() or line.startswith("-DOCSTART-")) else 0
        for n, line in enumerate(lines, start=1)
        if not (is_conllu and _NOT_A_WORD.match(line))
    ]
    if not (filled := [lines[n - 1] for n in numbers if n]):
        raise FormatError(f"{path}: it has no tokens")
    rows = _cut(filled, _CELL if is_conllu else _WORD)
    if not is_conllu and len(set(map(len, rows))) > 1 and all("\t" in line for line in filled):
        rows = _cut(filled, _CELL)
    _check_columns(path, filled, [*filter(None, numbers)], [*map(len, rows)])
    waiting = iter(rows)
    return [[next(waiting) for _ in some] for is_sentence, some in groupby(numbers, bool) if is_sentence]


def _cut(lines: list[str], cell: re.Pattern[str]) -> list[Row]:
    """Equal lines share one row, and equal cells one string, which saves most of the time and memory."""
    known: dict[str, str] = {}
    rows = {line: tuple(map(known.setdefault, cells := cell.findall(line), cells)) for line in dict.fromkeys(lines)}
    return [*map(rows.__getitem__, lines)]


def _check_columns(path: str, lines: list[str], numbers: list[int], counts: list[int]) -> None:
    usual, _ = Counter(counts).most_common(1)[0]
    for line, number, count in zip(lines, numbers, counts):
        if count != usual:
            hint = "; comments are allowed only in a file named .conllu" if line.startswith("#") else ""
            raise FormatError(
                f"{path}, line {number}: {line!r:.60} has {count} columns, "
                f"but line {numbers[counts.index(usual)]} has {usual}{hint}"
            )


def read_template(path: str | os.PathLike[str], *, encoding: str | None = None) -> "Template":
    r"""Read a CRF++ feature template.

    >>> file = folder / "words.template"
    >>> _ = file.write_text("# The word and the one before\nU0:%x[0,0]\nU1:%x[-1,0]\nB\n")
    >>> fg.read_template(file)
    <Template: 2 features for each token>
    """
    from ..models.chains.template import Template

    path, text = open_source(path, encoding)
    return Template(text, path)
