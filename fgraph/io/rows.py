"""Tables as BIF and XMLBIF 0.2 give them: row by row under the parents' states, or with the child slowest."""

from typing import Any

import numpy as np

from ..core.text import listing
from ..errors import ModelError
from ..runtime.arrays import Floats
from .draft import Draft, DraftNode, row_states


class RowsByState:
    """A table that is given row by row, in any order, with perhaps a default for the rest."""

    def __init__(self, family: list[DraftNode]) -> None:
        self.family, self.width = family, len(family[-1].states)
        self.given: dict[tuple[int, ...] | None, list[str]] = {}  # the default has the key None
        self._indices = [{state: i for i, state in enumerate(node.states)} for node in family[:-1]]

    def add(self, states: list[str] | None, words: list[str]) -> None:
        """Add the row for these states of the parents, or the default. A fault raises `ModelError`."""
        key = None if states is None else self._key(states)
        if len(words) != self.width:
            raise ModelError(f"expected {self.width} probabilities, but found {len(words)}")
        if self.given.setdefault(key, words) is not words:
            raise ModelError("these probabilities were given already")

    def _key(self, states: list[str]) -> tuple[int, ...]:
        if len(states) != len(self._indices):
            raise ModelError(
                f"the row ({listing(states)}) should name a state for each of {len(self._indices)} parents"
            )
        try:
            return tuple(map(dict.__getitem__, self._indices, states))
        except KeyError:
            state, node = next(pair for pair in zip(states, self.family) if pair[0] not in pair[1].states)
            raise ModelError(f"{node.name!r} has no state {state!r}; it has {listing(node.states)}") from None

    def add_to(self, draft: Draft, where: Any) -> None:
        count, numbers = draft.row_count(self.family, where), {}
        for i, key in enumerate(self.given):
            row = 0
            for state, index in zip(key or (), self._indices):
                row = row * len(index) + state
            numbers[-1 if key is None else row] = i
        default = numbers.pop(-1, None)
        if default is None and len(numbers) < count:
            states = row_states(next(row for row in range(count) if row not in numbers), self.family[:-1])
            cause = f"the row ({', '.join(states)}) is missing, and there is no default"
            raise draft.error(where, cause if states else "the table is missing")

        def table(rows: Floats, _: object) -> Floats:
            chosen = np.full(count, default or 0, np.int32)
            chosen[list(numbers)] = list(numbers.values())
            return rows[chosen]

        draft.add(self.family, [word for words in self.given.values() for word in words], where, table)


def transposed(words: list[str], rows: int) -> list[str]:
    """Read the words as this many rows, and return them column by column. Words that do not fit stay as they are."""
    if len(words) % rows:
        return words
    columns, result = len(words) // rows, words.copy()
    for row in range(rows):
        result[row::rows] = words[row * columns : (row + 1) * columns]
    return result
