"""Feature templates in the notation of CRF++."""

import re
from collections.abc import Sequence

from ...core.locking import Fixed
from ...errors import EvidenceError, FormatError

Sentence = Sequence[Sequence[str]]
_MACRO = re.compile(r"%x\[ *([-+]?\d{1,4}) *, *(\d{1,4}) *\]")


class Template(Fixed):
    """One feature for each line. In it, %x[row,column] stands for a column of the token `row` places away.

    A line that starts with U is weighted for each label, and one that starts with B for each pair of
    neighbouring labels. B alone gives the plain transitions. A line that starts with # is a comment.

    >>> fg.Template("U0:%x[0,0]\\nU1:%x[-1,1]/%x[0,1]\\nB").features([("He", "PRP"), ("ran", "VBD")])
    [('U0:He', 'U1:_B-1/PRP'), ('U0:ran', 'U1:PRP/VBD')]
    """

    def __init__(self, text: str, source: str = "the template") -> None:
        lines = [line.strip() for line in text.split("\n")]
        self.text, self._has_transitions = text, "B" in lines
        self._rules: list[tuple[str, list[tuple[int, int]]]] = []  # a format, and each (row, column) in it
        for number, line in enumerate(lines, start=1):
            if line not in ("", "B") and not line.startswith("#"):
                self._rules.append(_read_rule(line, f"{source}, line {number}"))
        if not self._rules:
            raise FormatError(f"{source}: it has no features; a line such as U00:%x[0,0] makes one")
        self._cells = sorted({cell for _, cells in self._rules for cell in cells})
        self._columns = sorted({column for _, column in self._cells})
        self._has_edge_features = any(layout.startswith("B") for layout, _ in self._rules)

    def features(self, rows: Sentence) -> list[tuple[str, ...]]:
        """Return the feature names of each token of a sentence. Beyond its ends are _B-1, _B+1 and so on.

        >>> fg.Template("U:%x[-1,0]").features([("the",), ("fish",)])
        [('U:_B-1',), ('U:the',)]
        """
        size, needed = len(rows), self._columns[-1] + 1 if self._columns else 0
        for t, row in enumerate(rows):
            if isinstance(row, str) or len(row) < needed:
                raise EvidenceError(f"the token at position {t} must be a row of {needed} columns, not {row!r:.60}")
        columns = {c: [row[c] for row in rows] for c in self._columns}
        shifted = {(offset, c): _shifted(columns[c], offset) for offset, c in self._cells}
        names = [
            map(layout.__mod__, zip(*map(shifted.__getitem__, cells))) if cells else [layout] * size
            for layout, cells in self._rules
        ]
        return list(zip(*names))

    def __repr__(self) -> str:
        return f"<Template: {len(self._rules)} features for each token>"


def _read_rule(line: str, where: str) -> tuple[str, list[tuple[int, int]]]:
    if line[0] not in "UB":
        raise FormatError(f"{where}: a line must start with U, B or #, not {line!r:.40}")
    if "%" in _MACRO.sub("", line):
        raise FormatError(f"{where}: a % must begin %x[row,column], as in %x[-1,0], but the line is {line!r:.60}")
    layout = _MACRO.sub("%s", line)
    return layout, [(int(row), int(column)) for row, column in _MACRO.findall(line)]


def _shifted(column: list[str], offset: int) -> list[str]:
    """Return column[t + offset] for each t."""
    size = len(column)
    before = [f"_B{t}" for t in range(offset, min(0, size + offset))]
    after = [f"_B+{t - size + 1}" for t in range(max(size, offset), size + offset)]
    return before + column[max(offset, 0) : max(size + offset, 0)] + after
