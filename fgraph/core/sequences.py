"""From named states and symbols to their numbers, for many sequences at once."""

from collections.abc import Callable, Iterable, Mapping, Sized
from collections.abc import Set as AbstractSet
from itertools import chain, repeat
from typing import Any, NamedTuple

import numpy as np

from ..errors import EvidenceError, ModelError
from ..runtime.arrays import Ints, Offsets, starts
from .inputs import as_states_array, is_missing
from .labels import Axis, by_row_order, check_same_index, check_time_order, in_order, index_of, is_plain
from .states import check_discrete
from .text import listing
from .variables import States, as_states, state_index

ONE_OR_MANY = "for several sequences, use the method whose name ends in _many"


class Sequences(NamedTuple):
    """Sequences that lie end to end in `items`. Number s begins at first[s]."""

    items: Any
    first: Ints
    many: bool = True

    def where(self, index: Any) -> str:
        """Say where an item is, for a message."""
        s = int(np.searchsorted(self.first, index, "right")) - 1
        return f"position {index - self.first[s]}" + (f" of sequence {s}" if self.many else "")

    def numbered(self, what: str, names: States) -> Ints:
        """Return the number of each item among the names. No item may be missing."""
        return Numbering(what, names)(self.items, self.where).astype(np.int64)


def names_axis(what: str, names: Any) -> Axis:
    """Return the axis of the states or the symbols. Without `names`, it takes those of the first labelled table."""
    return Axis(f"the {what}", None if names is None else read_names(what, names))


def axis_names(what: str, axis: Axis, count: int) -> States:
    """Return the names on an axis of this length. Without names, they are numbered from 0."""
    return read_names(what, len(axis.labels) if isinstance(axis.labels, range) else axis.labels, count)


def read_names(what: str, names: Any, count: Any = None) -> States:
    """Check the names of states or symbols. Without names, they are numbered from 0."""
    given = tuple(names) if isinstance(names, str) else names
    result = as_states(what, count if names is None else given, f"the list of {what}")
    if count is not None and len(result) != count:
        raise ModelError(f"there are {len(result)} names for {count} {what}: {listing(result)}")
    if not isinstance(result, range) and any(map(is_missing, result)):
        raise ModelError(f"None and NaN mean a missing value, so they cannot be among the {what}")
    return result


def as_sequence(sequence: Any, what: str = "a sequence", columns: Axis | None = None, timed: bool = True) -> Any:
    """Return a list or an array of the items, in their order. A string is a sequence of letters.

    Items that are vectors are matched to the `columns` by their labels. What is masked becomes None.
    """
    if type(sequence) is np.ndarray and sequence.ndim:
        return sequence
    if timed:
        check_time_order(sequence, what)
    if columns is not None and not is_plain(sequence):
        sequence = _matched(sequence, what, columns)
    if type(sequence) is list:
        return sequence
    if isinstance(sequence, np.ma.MaskedArray):
        return sequence.tolist()
    unordered = isinstance(sequence, (Mapping, AbstractSet))
    if unordered or not isinstance(sequence, Iterable) or getattr(sequence, "ndim", 1) == 0:
        raise EvidenceError(f"{what} must be a list or an array, not {sequence!r:.60}")
    return np.asarray(sequence) if hasattr(sequence, "__array__") else list(sequence)


def _matched(sequence: Any, what: str, columns: Axis) -> Any:
    """The rows of a sequence stay in their order, whatever their labels."""
    try:
        if isinstance(sequence, (list, tuple)):
            return [as_states_array(item, [columns]) if np.ndim(item) == 1 else item for item in sequence]
        if getattr(sequence, "ndim", 0) != 2:
            return sequence
        return in_order(by_row_order(sequence), [None, columns])
    except ModelError as error:
        raise EvidenceError(f"{what}: {error}") from None


def one_sequence(sequence: Any, columns: Axis | None = None) -> Sequences:
    """Read one sequence."""
    items = as_sequence(sequence, columns=columns)
    return Sequences(items, np.array([0, len(items)]), many=False)


def many_sequences(sequences: Any, lengths: Any = None, names: Any = (), columns: Axis | None = None) -> Sequences:
    """Read a list of sequences, or with `lengths` one long sequence that holds them all.

    A string is read as letters only if the `names` are known, since it might otherwise be a single name.
    """
    rows = as_sequence(sequences, "the sequences", None if lengths is None else columns, timed=False)
    if lengths is not None:
        first = _read_lengths(lengths, len(rows))
        check_time_order(sequences, "one of the sequences", first)
        return Sequences(rows, first)
    if len(rows) and _is_one_sequence(rows, names):
        raise EvidenceError("expected a list of sequences, but this is one sequence; put it in a list: [sequence]")
    if len(rows) and isinstance(rows[0], str) and not names:
        raise EvidenceError(
            f"sequence 0 is the string {rows[0]!r:.40}, which could be one name or many letters; "
            "give each sequence as a list"
        )
    if isinstance(rows, np.ndarray) and rows.ndim > 1:
        return Sequences(rows.reshape(-1, *rows.shape[2:]), rows.shape[1] * np.arange(len(rows) + 1))
    kinds = set(map(type, rows))
    if not kinds <= {list, np.ndarray} or (columns is not None and list in kinds):
        rows = [as_sequence(row, f"sequence {s}", columns) for s, row in enumerate(rows)]
        kinds = set(map(type, rows))
    first = starts(np.fromiter(map(len, rows), np.int64, len(rows)))
    # NumPy would turn numbers into text to join them to text, so only like arrays are joined that way.
    if kinds == {np.ndarray} and len({row.dtype for row in rows}) == 1:
        try:
            filled = [row for row in rows if len(row)] or rows[:1]
            return Sequences(filled[0] if len(filled) == 1 else np.concatenate(filled), first)
        except ValueError as error:
            raise EvidenceError(f"the sequences have readings of different sizes ({error})") from None
    return Sequences(list(chain.from_iterable(rows)), first)


def _is_one_sequence(rows: Any, names: Any) -> bool:
    if isinstance(rows, np.ndarray) and rows.ndim == 2:
        return rows.shape[1] == 1 < len(rows)  # a column of readings
    if isinstance(rows[0], str):
        known = set(names)
        return all(isinstance(row, str) and (len(row) == 1 or row in known) for row in rows)
    return not isinstance(rows[0], (Sized, Iterable))


def _read_lengths(lengths: Any, total: int) -> Ints:
    sizes = np.asarray(as_sequence(lengths, "lengths", timed=False) if np.ndim(lengths) else lengths)
    if sizes.ndim != 1 or (sizes.size and (sizes.dtype.kind not in "iu" or sizes.min() < 0)):
        raise EvidenceError(f"lengths must be a list of whole numbers from 0 up, not {lengths!r:.60}")
    is_ranked = getattr(lengths, "name", None) == "count" and (np.diff(sizes) <= 0).all() and sizes[-1] < sizes[0]
    if is_ranked and not lengths.index.is_monotonic_increasing:
        raise EvidenceError(
            "the lengths look sorted by size, as value_counts leaves them; use value_counts(sort=False).array"
        )
    if (added := sum(sizes.tolist())) != total:
        raise EvidenceError(f"the lengths add up to {added}, but there are {total} readings")
    return starts(sizes.astype(np.int64))


class Numbering:
    """Finds the numbers of names. Where that is allowed, a missing value gets the number after the last."""

    def __init__(self, what: str, names: States) -> None:
        self.what, self.names = what, names
        self._numbers = {name: i for i, name in enumerate(names)}
        self._is_plain = all(type(name) is int and name == i for i, name in enumerate(names))

    def __call__(self, items: Any, where: Callable[[int], str], missing: bool = False) -> Offsets:
        count = len(self.names)
        if isinstance(items, np.ndarray):
            items = items[:, 0] if items.shape[1:] == (1,) else items
            is_whole = items.ndim == 1 and items.dtype.kind in "iu" and len(items)
            if self._is_plain and is_whole and items.min() >= 0 and items.max() < count:
                return items.astype(np.uint32)
            items = items.tolist()
        try:
            numbers = np.fromiter(map(self._numbers.get, items, repeat(count)), np.uint32, len(items))
        except TypeError:  # something is not hashable, which the search below will name
            numbers = np.full(len(items), count, np.uint32)
        found: dict[str, int] = {}
        for i in np.flatnonzero(numbers == count).tolist():
            if not (missing and is_missing(items[i])):
                if (spelling := repr(items[i])) not in found:
                    found[spelling] = self._search(items[i], where(i))
                numbers[i] = found[spelling]
        return numbers

    def _search(self, item: Any, where: str) -> int:
        try:
            return state_index(self.what, self.names, item)
        except EvidenceError:
            hint = f"; an item is one name, and {ONE_OR_MANY}" if isinstance(item, (list, np.ndarray)) else ""
            raise EvidenceError(
                f"unknown {self.what} {item!r:.60} at {where}; the {self.what}s are {listing(self.names)}{hint}"
            ) from None


def distinct(items: Any, what: str) -> States:
    """Return the names that occur, sorted if they can be, and otherwise in the order met."""
    try:
        met = dict.fromkeys(items.tolist() if isinstance(items, np.ndarray) else items)
    except TypeError as error:
        raise EvidenceError(f"{what} must be names such as strings or numbers ({error})") from None
    names = [name.item() if isinstance(name, np.generic) else name for name in met if not is_missing(name)]
    if not names:
        raise EvidenceError(f"there are no {what} to learn from")
    check_discrete(names, len(items), f"the list of {what}", advice=f"Cut them into bins, or give the {what}")
    try:
        return tuple(sorted(names))
    except TypeError:
        return tuple(names)


def check_has_steps(first: Ints) -> None:
    """Raise unless some sequence makes a step, from which transitions could be learned."""
    if len(first) > 2 and np.diff(first).max() == 1:
        raise EvidenceError(
            f"none of the {len(first) - 1:,} sequences has more than one item, so they show no transitions; "
            "if they are one series, pass it as [series]"
        )
    if first[-1] == 1:
        raise EvidenceError("there is only one item, which shows no transition")


def check_same_items(data: Any, labels: Any) -> None:
    """Raise if pandas would pair the sequences, or the items of one, with other labels than their order does."""
    check_same_index(index_of(data), index_of(labels), "the data and the labels")
    if isinstance(data, (list, tuple)) and isinstance(labels, (list, tuple)) and data and index_of(data[0]) is not None:
        for s, (items, its_labels) in enumerate(zip(data, labels)):
            check_same_index(index_of(items), index_of(its_labels), f"sequence {s} and its labels")


def check_same_lengths(data: Ints, labels: Ints, things: str) -> None:
    """Raise unless each sequence has one label for each of its items."""
    if len(data) != len(labels):
        raise EvidenceError(f"there are {len(data) - 1} sequences of {things}, but {len(labels) - 1} of labels")
    if (differ := np.diff(data) != np.diff(labels)).any():
        s = differ.argmax()
        raise EvidenceError(
            f"sequence {s} has {data[s + 1] - data[s]} {things}, but {labels[s + 1] - labels[s]} labels"
        )
