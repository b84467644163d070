"""The features that a CRF has weights for, and a short cut to their numbers.

`tokens.encode` says what a token means, and reports what is wrong with one. The short cut gives the same
result for plain lists of names, and leaves the rest to it.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np

from ...runtime.arrays import Ints
from ...runtime.jit import is_compiled
from .lookup import Known, fill_table, find_features
from .tokens import ALL_ONES, Tokens, encode, joined


class Vocabulary:
    def __init__(self, names: list[str]) -> None:
        self.names = names

    def encode(self, sequences: list[Any], number: int | None) -> Tokens:
        """Number the features of some sequences. An unknown one is left out, or gets the number after the last."""
        tokens, first = joined(sequences)
        return self._encode_compiled(tokens, first) or encode(sequences, self._lookup, number)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return dict(zip(self.names, range(len(self.names))))

    def _lookup(self, names: list[str]) -> Iterator[int]:
        return map(self._numbers.get, names, repeat(len(self.names)))

    def _encode_compiled(self, tokens: Any, first: Ints) -> Tokens | None:
        run = find_features.prepare(20 * len(tokens))
        if not (is_compiled(run) and (given := self.for_kernels(tokens))):
            return None
        owners, ids = np.empty((2, given[1].sum()), np.uint32)
        count = run(*given, owners, ids)
        return None if count < 0 else Tokens(owners[:count], ids[:count], ALL_ONES, first, None)

    def for_kernels(self, tokens: Any) -> tuple[bytes, Ints, Known] | None:
        """Return the first arguments of `find_features`, if the tokens are all plain lists of names."""
        kinds = set(map(type, tokens)) if type(tokens) is list else None
        if not (kinds and kinds <= {list, tuple} and self._known):
            return None
        try:
            data = _zero_ended(map("\0".join, filter(None, tokens)))
        except TypeError:
            return None
        return data, np.fromiter(map(len, tokens), np.int64, len(tokens)), self._known

    @cached_property
    def _known(self) -> Known | None:
        text, count = _zero_ended(self.names), len(self.names)
        if text.count(0) != count:
            return None
        known = text, np.zeros(count + 1, np.int64), np.full(1 << (2 * count).bit_length(), -1)
        fill_table.prepare(len(text))(*known)
        return known


def _zero_ended(names: Any) -> bytes:
    return "\0".join([*names, ""]).encode("utf-8", "surrogatepass")
