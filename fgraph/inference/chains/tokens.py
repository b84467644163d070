"""From a CRF's tokens to arrays of feature numbers and values."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from collections.abc import Set as AbstractSet
from itertools import chain, repeat
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ...core.inputs import as_floats
from ...core.labels import Axis
from ...core.sequences import as_sequence
from ...errors import EvidenceError, ModelError
from ...runtime.arrays import Floats, Ints, Offsets, starts

ALL_ONES = np.empty(0)
Lookup = Callable[[list[str]], Iterable[int]]
_NUMBERS = (Real, np.bool_)


class Tokens(NamedTuple):
    """Some sequences, end to end. Token owners[m] has the feature ids[m], with values[m]."""

    owners: Offsets
    ids: Offsets
    values: Floats  # or ALL_ONES
    first: Ints  # the first token of each sequence
    width: int | None  # of the vectors, if the tokens are dense


class _BadToken(Exception):
    pass


def in_groups(sequences: Any, size: int, columns: Axis | None = None) -> Iterator[tuple[int, list[Any]]]:
    """Yield (the number of the first, some whole sequences) with about `size` tokens. It may read a generator."""
    group: list[Any] = []
    number = tokens = 0
    for sequence in sequences if isinstance(sequences, Iterator) else as_sequence(sequences, "X", timed=False):
        group.append(read_tokens(sequence, columns, f"sequence {number + len(group)} of X"))
        tokens += len(group[-1])
        if tokens >= size:
            yield number, group
            group, number, tokens = [], number + len(group), 0
    if group:
        yield number, group


def read_tokens(sequence: Any, columns: Axis | None, what: str = "a sequence") -> Any:
    """Return the tokens of one sequence. The columns of a data frame are matched by name."""
    return sequence if type(sequence) is list else as_sequence(sequence, what, columns)


def joined(sequences: list[Any]) -> tuple[Any, Ints]:
    """Return the tokens of some sequences end to end, and where each sequence begins."""
    if len(sequences) == 1:
        return sequences[0], np.array([0, len(sequences[0])])
    return list(chain.from_iterable(sequences)), starts([*map(len, sequences)])


def encode(sequences: list[Any], lookup: Lookup, number: int | None) -> Tokens:
    """Number the features of some sequences. `number` is that of the first, for messages."""
    tokens, first = joined(sequences)
    try:
        return _encode(tokens, first, lookup)
    except _BadToken as fault:
        for s, sequence in enumerate(sequences):  # find it, now that speed does not matter
            for t, token in enumerate(sequence):
                try:
                    _encode([tokens[0], token], first, lambda names: [0] * len(names))
                except _BadToken as cause:
                    where = f"position {t}" + ("" if number is None else f" of sequence {number + s}")
                    raise EvidenceError(f"the token at {where}: {cause}") from None
        raise EvidenceError(str(fault)) from None


def _encode(tokens: Any, first: Ints, lookup: Lookup) -> Tokens:
    width = None
    if len(tokens) and _is_vector(tokens[0]):
        table = _read_vectors(tokens)
        width, values = table.shape[1], table.ravel()
        names = [str(column) for column in range(width)]
        ids = np.tile(np.fromiter(lookup(names), np.uint32, width), len(table))
        sizes: Iterable[int] = repeat(width)
    else:
        names, values, sizes = _read_named(tokens)
        ids = np.fromiter(lookup(names), np.uint32, len(names))
    if len(values) and not (fine := abs(values) <= LARGEST_VALUE).all():
        i = int(fine.argmin())
        raise _BadToken(f"feature {names[i % len(names)]!r} is {values[i]}, but must be within ±{LARGEST_VALUE}")
    owners = np.repeat(np.arange(len(tokens), dtype=np.uint32), np.fromiter(sizes, np.int64, len(tokens)))
    return Tokens(owners, ids, values, first, width)


def _is_vector(token: Any) -> bool:
    if not (isinstance(token, (list, tuple, np.ndarray)) and getattr(token, "ndim", True) and len(token)):
        return False
    return type(token[0]) is not str and isinstance(token[0], _NUMBERS)


def _read_vectors(tokens: Any) -> Floats:
    try:
        return as_floats(tokens).reshape(len(tokens), len(tokens[0]))
    except (ModelError, ValueError):
        raise _BadToken(f"like the first, it must be a vector of {len(tokens[0])} numbers") from None


def _read_named(tokens: Any) -> tuple[list[str], Floats, Iterable[int]]:
    """Return all the names, their values and how many each token has. The usual forms take short cuts."""
    kinds = set(map(type, tokens))
    if kinds <= {list, tuple} or kinds == {dict}:
        names = list(chain.from_iterable(tokens))
        if _all_text(names) and dict not in kinds:
            return names, ALL_ONES, map(len, tokens)
        given = list(chain.from_iterable(map(dict.values, tokens))) if dict in kinds else [None]
        if _all_text(names) and set(map(type, given)) <= {str, float, bool}:
            names = [f"{key}:{value}" if type(value) is str else key for key, value in zip(names, given)]
            values = np.fromiter([1.0 if type(value) is str else value for value in given], float, len(given))
            return names, values, map(len, tokens)
    items = [list(_features(token, "")) for token in tokens]
    pairs = list(chain.from_iterable(items))
    return [name for name, _ in pairs], np.array([value for _, value in pairs], float), map(len, items)


def _all_text(names: list[Any]) -> bool:
    try:
        "".join(names)  # several times faster than asking each
    except TypeError:
        return False
    return True


def _features(token: Any, prefix: str) -> Iterator[tuple[str, float]]:
    """Yield (name, value) by the conventions of python-crfsuite: {"word": "cat"} is the feature "word:cat"."""
    if isinstance(token, Mapping):
        for key, value in token.items():
            name = prefix + _name(key)
            if isinstance(value, _NUMBERS):
                yield name, float(value) if not abs(value * 1) > 1e308 else np.inf  # type: ignore[operator]
            else:
                yield from _features([value] if isinstance(value, str) else value, f"{name}:")
    elif isinstance(token, (list, tuple, AbstractSet)) or (isinstance(token, np.ndarray) and token.ndim):
        names = [prefix + _name(name) for name in token]
        yield from ((name, 1.0) for name in (sorted(names) if isinstance(token, AbstractSet) else names))
    elif prefix:
        raise _BadToken(f"feature {prefix[:-1]!r} is {token!r:.60}, but must be a number or a string")
    else:
        raise _BadToken(
            f"it is {token!r:.60}, but must be a list of feature names, a dict or a vector "
            "(X is a list of sequences, and a sequence is a list of tokens)"
        )


def _name(name: Any) -> str:
    if not isinstance(name, str):
        raise _BadToken(f"a feature's name must be a string, not {name!r:.60}")
    return name


def describe_width(width: int | None) -> str:
    """Say what kind of tokens these are, for a message."""
    return "named features" if width is None else f"vectors of {width} numbers"


LARGEST_VALUE = 1e100  # for features and for weights, so that no score can overflow
