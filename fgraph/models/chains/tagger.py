"""Tagging from columns of text, with feature templates in the notation of CRF++."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, Self

from ...core.errors import EvidenceError, FormatError, ModelError
from ...core.variables import State
from ...kernels.arrays import Floats
from .crf import ChainCRF

Rows = Sequence[Sequence[str]]
_MACRO = re.compile(r"%x\[ *([-+]?\d{1,4}) *, *(\d{1,4}) *\]")


class Template:
    """One feature for each line. In it, %x[row,column] stands for a column of the token `row` places away.

    A line that starts with U is weighted for each label, and one that starts with B for each pair of
    neighbouring labels. B alone gives the plain transitions. A line that starts with # is a comment.

    >>> fg.Template("U0:%x[0,0]\\nU1:%x[-1,1]/%x[0,1]\\nB").features([("He", "PRP"), ("ran", "VBD")])
    [('U0:He', 'U1:_B-1/PRP'), ('U0:ran', 'U1:PRP/VBD')]
    """

    def __init__(self, text: str, source: str = "the template") -> None:
        self.text, self.has_transitions = text, False
        self._rules: list[tuple[str, list[tuple[int, int]]]] = []  # a format, and each (row, column) in it
        for number, line in enumerate(map(str.strip, text.split("\n")), start=1):
            if line == "B":
                self.has_transitions = True
            elif line and not line.startswith("#"):
                self._rules.append(_read_rule(line, f"{source}, line {number}"))
        if not self._rules:
            raise FormatError(f"{source}: it has no features; a line such as U00:%x[0,0] makes one")
        self._cells = sorted({cell for _, cells in self._rules for cell in cells})
        self.columns = sorted({column for _, column in self._cells})
        self.has_edge_features = any(layout.startswith("B") for layout, _ in self._rules)

    def features(self, rows: Rows) -> list[tuple[str, ...]]:
        """Return the feature names of each token of a sentence. Beyond its ends are _B-1, _B+1 and so on."""
        size, needed = len(rows), self.columns[-1] + 1 if self.columns else 0
        for t, row in enumerate(rows):
            if isinstance(row, str) or len(row) < needed:
                raise EvidenceError(
                    f"the token at position {t} must be a row of {needed} columns, not {row!r:.60}"
                )
        columns = {c: [row[c] for row in rows] for c in self.columns}
        shifted = {(offset, c): _shifted(columns[c], offset) for offset, c in self._cells}
        names = [
            map(layout.format, *map(shifted.__getitem__, cells)) if cells else [layout.format()] * size
            for layout, cells in self._rules
        ]
        return list(zip(*names))

    def __repr__(self) -> str:
        return f"<Template: {len(self._rules)} features for each token>"


def _read_rule(line: str, where: str) -> tuple[str, list[tuple[int, int]]]:
    if line[0] not in "UB":
        raise FormatError(f"{where}: a line must start with U, B or #, not {line!r:.40}")
    if "%" in _MACRO.sub("", line):
        raise FormatError(
            f"{where}: a % must begin %x[row,column], as in %x[-1,0], but the line is {line!r:.60}"
        )
    layout = _MACRO.sub("{}", line.replace("{", "{{").replace("}", "}}"))
    return layout, [(int(row), int(column)) for row, column in _MACRO.findall(line)]


def _shifted(column: list[str], offset: int) -> list[str]:
    """Return column[t + offset] for each t."""
    size = len(column)
    before = [f"_B{t}" for t in range(offset, min(0, size + offset))]
    after = [f"_B+{t - size + 1}" for t in range(max(size, offset), size + offset)]
    return before + column[max(offset, 0) : max(size + offset, 0)] + after


class Tagger:
    """A `ChainCRF` with the template that makes its features. A sentence is a list of rows of columns.

    >>> sentences = [[("the", "DET"), ("fish", "NOUN")], [("they", "PRON"), ("fish", "VERB")]]
    >>> tagger = fg.Tagger.train(sentences, fg.Template("U:%x[0,0]\\nB"), l2=0.1)
    >>> tagger.predict([[("the",), ("fish",)]])
    [['DET', 'NOUN']]
    """

    def __init__(self, template: Template, crf: ChainCRF, columns: int, label_column: int) -> None:
        if not 0 <= label_column < columns:
            raise ModelError(f"there is no label column {label_column}; the {columns} columns count from 0")
        if template.columns and template.columns[-1] >= columns:
            raise ModelError(
                f"the template reads column {template.columns[-1]}, but the {columns} columns count from 0"
            )
        if label_column in template.columns:
            raise ModelError(f"the template reads column {label_column}, which holds the labels")
        self.template, self.crf, self.columns, self.label_column = template, crf, columns, label_column

    @classmethod
    def train(
        cls, sentences: Iterable[Rows], template: Template, *, label_column: int = -1, **options: Any
    ) -> Self:
        """Learn to fill in one column, by default the last. The options are those of `ChainCRF`."""
        sentences = list(sentences)
        columns = _column_count(sentences)
        if columns is None:
            raise EvidenceError("there are no tokens to learn from")
        options.setdefault("transitions", "all" if template.has_transitions else "none")
        crf = ChainCRF(edge_prefix="B" if template.has_edge_features else None).set_params(**options)
        tagger = cls(template, crf, columns, label_column + columns * (-columns <= label_column < 0))
        crf.fit(map(template.features, sentences), tagger.labels(sentences))
        return tagger

    def labels(self, sentences: Sequence[Rows]) -> list[list[str]]:
        """Return the labels that the sentences come with."""
        if (found := _column_count(sentences)) not in (None, self.columns):
            raise EvidenceError(f"there are no labels: the tokens have {found} columns, not {self.columns}")
        return [[row[self.label_column] for row in rows] for rows in sentences]

    def predict(self, sentences: Sequence[Rows]) -> list[list[State]]:
        """Return the most probable labels. If the label column is the last, it may be left out."""
        return self.crf.predict(self._features(sentences))

    def predict_proba(self, sentences: Sequence[Rows]) -> list[Floats]:
        """Return each sentence's marginals, with a column for each of `crf.classes_`."""
        return self.crf.predict_proba(self._features(sentences))

    def _features(self, sentences: Sequence[Rows]) -> Iterable[Any]:
        sentences, is_last = list(sentences), self.label_column == self.columns - 1
        if (found := _column_count(sentences)) not in (None, self.columns, self.columns - is_last):
            wanted = f"{self.columns}" + f", or {self.columns - 1} without the label" * is_last
            raise EvidenceError(f"the tokens have {found} columns, but this tagger needs {wanted}")
        return map(self.template.features, sentences)

    def __repr__(self) -> str:
        return f"<Tagger: column {self.label_column} of {self.columns}, by {self.crf!r}>"


def _column_count(sentences: Sequence[Rows]) -> int | None:
    count = None
    for s, rows in enumerate(sentences):
        for t, row in enumerate(rows):
            if isinstance(row, str) or len(row) != (count := count or len(row)):
                wanted = "a row of columns" if isinstance(row, str) else f"{count} columns, like the first"
                raise EvidenceError(
                    f"the token at position {t} of sequence {s} needs {wanted}, not {row!r:.60}"
                )
    return count


def chunk_f1(wanted: Iterable[Sequence[str]], found: Iterable[Sequence[str]]) -> float:
    """Return the F1 score of whole chunks, as in the CoNLL shared tasks. Labels are O, B-type and I-type.

    >>> round(fg.chunk_f1([["B-NP", "I-NP", "B-VP"]], [["B-NP", "B-NP", "B-VP"]]), 2)
    0.4
    """
    wanted, found = list(wanted), list(found)
    if [*map(len, wanted)] != [*map(len, found)]:
        raise EvidenceError("the two lists must have a label for each of the same tokens")
    true, ours = _chunks(wanted), _chunks(found)
    return 2 * len(true & ours) / (len(true) + len(ours)) if true or ours else 1.0


def is_chunk_label(label: Any) -> bool:
    return isinstance(label, str) and re.fullmatch("O|[BI](-.*)?", label) is not None


def _chunks(sequences: Iterable[Sequence[str]]) -> set[tuple[int, int, int, str]]:
    """Return each chunk as (sentence, first token, one past its last, type)."""
    chunks = set()
    for s, labels in enumerate(sequences):
        start, kind = None, ""
        for t, label in enumerate([*labels, "O"]):
            if not is_chunk_label(label):
                raise EvidenceError(
                    f"the label {label!r} at position {t} of sequence {s} is not O, B-... or I-..."
                )
            if start is not None and label != "I" + kind:
                chunks.add((s, start, t, kind))
                start = None
            if start is None and label != "O":
                start, kind = t, label[1:]
    return chunks
