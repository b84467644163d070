"""Tagging from columns of text."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

from ...core.variables import State
from ...errors import EvidenceError, ModelError
from ...runtime.arrays import Floats
from .crf import ChainCRF
from .template import Sentence, Template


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
        if template._columns and template._columns[-1] >= columns:
            raise ModelError(
                f"the template reads column {template._columns[-1]}, but the {columns} columns count from 0"
            )
        if label_column in template._columns:
            raise ModelError(f"the template reads column {label_column}, which holds the labels")
        self.template, self.crf, self.columns, self.label_column = template, crf, columns, label_column

    @classmethod
    def train(
        cls, sentences: Iterable[Sentence], template: Template, *, label_column: int = -1, **options: Any
    ) -> Self:
        """Learn to fill in one column, by default the last. The options are those of `ChainCRF`.

        >>> sentences = [[("the", "DET"), ("fish", "NOUN")]]
        >>> tagger = fg.Tagger.train(sentences, fg.Template("U:%x[0,0]"))
        >>> tagger.crf.classes_
        ['DET', 'NOUN']
        """
        sentences = list(sentences)
        columns = _column_count(sentences)
        if columns is None:
            raise EvidenceError("there are no tokens to learn from")
        options.setdefault("transitions", "all" if template._has_transitions else "none")
        crf = ChainCRF(edge_prefix="B" if template._has_edge_features else None).set_params(**options)
        tagger = cls(template, crf, columns, label_column + columns * (-columns <= label_column < 0))
        crf.fit(map(template.features, sentences), tagger.labels(sentences))
        return tagger

    def labels(self, sentences: Sequence[Sentence]) -> list[list[str]]:
        """Return the labels that the sentences come with.

        >>> sentences = [[("the", "DET"), ("fish", "NOUN")]]
        >>> tagger = fg.Tagger.train(sentences, fg.Template("U:%x[0,0]"))
        >>> tagger.labels(sentences)
        [['DET', 'NOUN']]
        """
        if (found := _column_count(sentences)) not in (None, self.columns):
            raise EvidenceError(f"there are no labels: the tokens have {found} columns, not {self.columns}")
        return [[row[self.label_column] for row in rows] for rows in sentences]

    def predict(self, sentences: Sequence[Sentence]) -> list[list[State]]:
        """Return the most probable labels. If the label column is the last, it may be left out.

        >>> sentences = [[("the", "DET"), ("fish", "NOUN")]]
        >>> tagger = fg.Tagger.train(sentences, fg.Template("U:%x[0,0]"))
        >>> tagger.predict([[("fish",)]])
        [['NOUN']]
        """
        return self.crf.predict(self._features(sentences))

    def predict_proba(self, sentences: Sequence[Sentence]) -> list[Floats]:
        """Return each sentence's marginals, with a column for each of `crf.classes_`.

        >>> sentences = [[("the", "DET"), ("fish", "NOUN")]]
        >>> tagger = fg.Tagger.train(sentences, fg.Template("U:%x[0,0]"))
        >>> tagger.predict_proba([[("unseen",)]])[0]
        array([[0.5, 0.5]])
        """
        return self.crf.predict_proba(self._features(sentences))

    def _features(self, sentences: Sequence[Sentence]) -> Iterable[Any]:
        sentences, is_last = list(sentences), self.label_column == self.columns - 1
        if (found := _column_count(sentences)) not in (None, self.columns, self.columns - is_last):
            wanted = f"{self.columns}" + f", or {self.columns - 1} without the label" * is_last
            raise EvidenceError(f"the tokens have {found} columns, but this tagger needs {wanted}")
        return map(self.template.features, sentences)

    def __repr__(self) -> str:
        return f"<Tagger: column {self.label_column} of {self.columns}, by {self.crf!r}>"


def _column_count(sentences: Sequence[Sentence]) -> int | None:
    count = None
    for s, rows in enumerate(sentences):
        for t, row in enumerate(rows):
            if isinstance(row, str) or len(row) != (count := count or len(row)):
                wanted = "a row of columns" if isinstance(row, str) else f"{count} columns, like the first"
                raise EvidenceError(f"the token at position {t} of sequence {s} needs {wanted}, not {row!r:.60}")
    return count
