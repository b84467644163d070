"""Labels and masks on users' arrays. Every array comes in through `in_order`, which honours them or refuses.

A pandas or xarray table, or a `Factor`, says which axis is which and what each place stands for. NumPy would
drop all that and read it by position. None of those libraries is imported here.
"""

import datetime
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ..errors import EvidenceError, ModelError
from ..runtime.arrays import Ints
from .text import listing
from .variables import Name, state_index

_TRUTHS = (bool, np.bool_)
_BY_POSITION = "to go by position, pass to_numpy()"
_PLAIN_ITEMS = (int, float, str, np.generic, type(None))


@dataclass(eq=False)
class Axis:
    """What one axis of an array runs over, such as the states of a variable.

    An axis with no `labels` takes those of the first array that has some, so later arrays are matched to that one.
    Unless it is `strict`, labels that have nothing to do with its own are ignored.
    """

    name: Name
    labels: Any = None
    strict: bool = True

    @property
    def what(self) -> str:
        is_phrase = isinstance(self.name, str) and self.name.startswith("the ")
        return str(self.name) if is_phrase else f"the states of {self.name!r}"

    def places(self, given: Any) -> Ints | None:
        """Return where each of the `given` labels belongs, or None if they go by position."""
        if self.labels is None:
            if given is None or _is_default(given):
                return None
            self.labels = range(len(given)) if _are_positions(given) else _distinct(given)
        if given is None:
            return None
        places = self._find(given)
        if _is_default(given):
            self._check_row_numbers(places)
            return None
        if places is not None:
            return places
        if not self.strict:
            _check_not_shuffled(given)
            return None
        raise ModelError(f"the labels {listing(given)} are not {self.what}, {listing(self.labels)}; {_BY_POSITION}")

    def _check_row_numbers(self, places: Ints | None) -> None:
        """pandas numbers the rows of a table that has no labels, so the user may never have meant them as states."""
        if places is not None and (np.diff(places) < 0).any() and not isinstance(next(iter(self.labels)), _TRUTHS):
            raise ModelError(
                f"its index 0, 1, ... could be row numbers, or {self.what}, whose order is {listing(self.labels, 6)}; "
                f"use reindex() to go by them, or {_BY_POSITION}"
            )

    def order(self, other: "Axis") -> Ints | slice:
        """Return the index that puts an array along the `other` axis into the order of this one."""
        places = self.places(other.labels)
        return slice(None) if places is None else np.argsort(places)

    def _find(self, given: Any) -> Ints | None:
        if len(given) != len(self.labels):
            return None
        own = list(self.labels)
        place = {label: i for i, label in enumerate(own)}
        try:
            places = [place[label] if label in place else state_index(self.name, own, label) for label in given]
        except EvidenceError:
            return None
        return np.array(places, np.int64) if len(set(places)) == len(own) else None


Axes = Sequence[Axis | None] | Callable[[], Sequence[Axis | None]]


class Labelled(NamedTuple):
    """A table with a name and labels for each axis. None, or a range from 0, means that it has none."""

    values: np.ndarray
    names: list[Any]
    labels: list[Any]


def in_order(values: Any, axes: Axes = (), leading: bool = False) -> Any:
    """Return the values without labels, laid out as the `axes` say. A mask stays on them, even from inside a list.

    The `axes` are the array's last ones, or its `leading` ones. Any others go by position.
    """
    if is_plain(values):
        return values
    axes = list(axes() if callable(axes) else axes)
    spare = _rank(values, len(axes)) - len(axes)
    padded: list[Axis | None] = [*axes, *[None] * spare] if leading else [*[None] * spare, *axes]
    if spare < 0:
        padded = padded[:spare] if leading else padded[-spare:]
    return _in_order(values, padded, [axis.name for axis in axes if axis])


def is_plain(values: Any) -> bool:
    """Return whether there is no label or mask anywhere in the values."""
    level = [values]
    while level and not isinstance(level[0], _PLAIN_ITEMS):
        kinds = set(map(type, level))
        if any(map(_may_have_labels, kinds)):
            return False
        if not kinds & {list, tuple}:
            break
        level = list(chain.from_iterable(item for item in level if type(item) in (list, tuple)))
    return True


def _may_have_labels(kind: type) -> bool:
    return any(hasattr(kind, mark) for mark in ("iloc", "indexes", "_labelled", "recordmask"))


def _rank(values: Any, expected: int) -> int:
    """Return the number of axes. The levels of a pandas index count as axes if that gives the number `expected`."""
    if isinstance(values, (list, tuple)):
        return 1 + (_rank(values[0], expected - 1) if values else 0)
    if hasattr(values, "iloc") and sum(index.nlevels for index in values.axes) == expected:
        return expected
    return len(getattr(values, "shape", ()))


def _in_order(values: Any, axes: list[Axis | None], all_names: list[Name]) -> Any:
    if isinstance(values, (list, tuple)):
        rows = [row if is_plain(row) else _in_order(row, axes[1:], all_names) for row in values]
        if not any(hasattr(row, "recordmask") for row in rows):
            return rows
        if len(set(map(np.shape, rows))) > 1:
            raise ModelError("its rows have different shapes")
        return np.ma.stack([np.ma.asarray(row) for row in rows])
    table = _read_labels(values, len(axes))
    if table is None:
        return values
    if len(table.labels) != len(axes):
        return table.values  # its shape will be refused
    return _arranged(_by_name(table, axes, all_names), axes)


def _read_labels(values: Any, rank: int) -> Labelled | None:
    if hasattr(values, "_labelled"):
        return values._labelled()
    if hasattr(values, "indexes"):
        return Labelled(values.values, list(values.dims), [values.indexes.get(name) for name in values.dims])
    if not hasattr(values, "iloc"):
        return None
    if rank == values.ndim or rank != sum(index.nlevels for index in values.axes):
        return Labelled(values.to_numpy(), [index.name for index in values.axes], list(values.axes))
    return _unstacked(values)


def _unstacked(table: Any) -> Labelled:
    """Give each level of a pandas table's indexes an axis of its own."""
    names, labels, codes = [], [], []
    for side, index in enumerate(table.axes):
        for level in range(index.nlevels):
            its_codes, its_labels = index.get_level_values(level).factorize(use_na_sentinel=False)
            names.append(index.names[level])
            labels.append(its_labels.tolist())
            codes.append(its_codes[:, None] if side < table.ndim - 1 else its_codes)
    shape = tuple(map(len, labels))
    if table.size != math.prod(shape) or not all(index.is_unique for index in table.axes):
        raise ModelError(
            f"it has {table.size:,} entries, but needs one for each of the {math.prod(shape):,} combinations of its "
            "labels; fill in the others, as with unstack(fill_value=0)"
        )
    given = table.to_numpy()
    values = np.empty(shape, given.dtype)
    values[tuple(codes)] = given
    return Labelled(values, names, labels)


def _by_name(table: Labelled, axes: list[Axis | None], all_names: list[Name]) -> Labelled:
    """Transpose a table whose axes are named after the variables, or whose labels fit only the other way round."""
    wanted = [axis and axis.name for axis in axes]
    known = [name is not None and name in all_names for name in table.names]
    if all(name == own for name, own, is_known in zip(table.names, wanted, known) if is_known):
        is_turned = len(axes) == 2 and not any(known) and not all(_fits(table.labels, axes))
        is_turned = is_turned and set(_fits(table.labels[::-1], axes)) == {True}
        order = [1, 0] if is_turned else list(range(len(axes)))
    else:
        unnamed = [i for i, name in enumerate(table.names) if name is None]
        spare = iter(unnamed if len(unnamed) == 1 else [])
        order = [
            table.names.index(own) if own is not None and own in table.names else next(spare, -1) for own in wanted
        ]
        if sorted(order) != list(range(len(axes))):
            raise ModelError(f"its axes are named {listing(table.names)}, but should be {listing(wanted)}; rename them")
    return Labelled(table.values.transpose(order), [table.names[i] for i in order], [table.labels[i] for i in order])


def _fits(labels: list[Any], axes: list[Axis | None]) -> Iterator[bool]:
    """Yield whether the labels are the axis's own, wherever both have some."""
    for given, axis in zip(labels, axes):
        if not (axis is None or axis.labels is None or given is None or _is_default(given)):
            yield axis._find(given) is not None


def _arranged(table: Labelled, axes: list[Axis | None]) -> np.ndarray:
    values = table.values
    if len(axes) == 2 and axes[0] is axes[1] and _is_spelled_out(*table.labels):  # as a CSV file's header is
        table.labels[1] = table.labels[0]
    found = [(axis or Axis(None, (), strict=False)).places(given) for given, axis in zip(table.labels, axes)]
    for i, places in enumerate(found):
        if places is not None and (places != np.arange(len(places))).any():
            if any(axis is axes[i] and other is None for axis, other in zip(axes, found)):
                raise ModelError("only one of its sides has labels, and they are in another order; label both")
            values = values.take(np.argsort(places), i)
    return values


def _is_spelled_out(rows: Any, columns: Any) -> bool:
    return rows is not None and columns is not None and [*map(str, rows)] == list(columns)


def _check_not_shuffled(given: Any) -> None:
    """Labels such as dates say nothing about position. The positions themselves, shuffled, could mean either."""
    if given is not None and not _is_default(given) and _are_positions(given) and list(given) != sorted(given):
        raise ModelError(
            f"its labels {listing(given, 6)} are the positions in another order; "
            "use sort_index() to go by them, or to_numpy() to keep the order as it is"
        )


def _is_default(given: Any) -> bool:
    return hasattr(given, "step") and range(given.start, given.stop, given.step) == range(len(given))


def _are_positions(given: Any) -> bool:
    return all(type(label) is int for label in given) and set(given) == set(range(len(given)))


def _distinct(given: Any) -> tuple[Any, ...]:
    labels = tuple(given)
    if len(set(labels)) < len(labels):
        raise ModelError(f"the labels {listing(labels)} have one twice")
    return labels


def index_of(values: Any) -> Any:
    """Return the index of a pandas table, or None for anything else."""
    return values.index if hasattr(values, "iloc") else None


def axes_of(values: Any) -> list[Axis | None]:
    """Return the axes of a labelled image, so that a mask or a second image can be matched to it."""
    table = None if isinstance(values, (list, tuple)) else _read_labels(values, getattr(values, "ndim", 0))
    if table is None:
        return []
    names = [f"the labels of axis {i}" if name is None else name for i, name in enumerate(table.names)]
    labels = [range(size) if its is None else its for its, size in zip(table.labels, table.values.shape)]
    return [*map(Axis, names, labels)]


def by_row_order(values: Any) -> Any:
    """Drop the index of a pandas table whose rows count in the order that they come, as those of a series do."""
    return values.reset_index(drop=True) if hasattr(values, "iloc") else values


def check_same_index(first: Any, second: Any, what: str) -> None:
    """Raise if two things that are paired by position have pandas indexes that pair them otherwise."""
    if not (hasattr(first, "equals") and hasattr(second, "equals")) or first.equals(second):
        return
    are_slices = all(getattr(index, "step", None) == 1 for index in (first, second))  # as in s[:-1] and s[1:]
    is_unlabelled = (_is_default(first) or _is_default(second)) and set(first) != set(second)
    if not (are_slices or is_unlabelled):
        raise EvidenceError(f"{what} do not match, as one has another index; reindex it, or use to_numpy()")


def check_time_order(values: Any, what: str, first: Any = ()) -> None:
    """Raise if a series is indexed by time, but does not run forwards. It may start afresh at each of `first`."""
    index = values.indexes.get(values.dims[0]) if hasattr(values, "indexes") and values.ndim else index_of(values)
    if index is None or len(index) < 2 or not (hasattr(index, "freq") or isinstance(index[0], datetime.date)):
        return
    if not np.isin(np.flatnonzero(~(index[:-1] <= index[1:])) + 1, first).all():
        raise EvidenceError(
            f"{what} is indexed by time, but is not in order; use sort_index(), or to_numpy() to keep it as it is"
        )
