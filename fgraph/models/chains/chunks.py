"""Scoring a tagger by whole chunks, such as noun phrases or names."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from ...errors import EvidenceError

_LABEL = re.compile("O|[BI](-.*)?")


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
    return isinstance(label, str) and _LABEL.fullmatch(label) is not None


def _chunks(sequences: Iterable[Sequence[str]]) -> set[tuple[int, int, int, str]]:
    """Return each chunk as (sentence, first token, one past its last, type)."""
    chunks = set()
    for s, labels in enumerate(sequences):
        start, kind = None, ""
        for t, label in enumerate([*labels, "O"]):
            if not is_chunk_label(label):
                raise EvidenceError(f"the label {label!r} at position {t} of sequence {s} is not O, B-... or I-...")
            if start is not None and label != "I" + kind:
                chunks.add((s, start, t, kind))
                start = None
            if start is None and label != "O":
                start, kind = t, label[1:]
    return chunks
