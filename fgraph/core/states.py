"""Find a variable's states in a column of data, which may hold slips of typing, marks for gaps, or measurements."""

import re
import unicodedata
import warnings
from collections.abc import Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from ..errors import EvidenceError
from .datasets import Dataset
from .inputs import factorize, is_missing
from .text import label, listing
from .variables import Name

MOST_LEVELS = 30  # more different fractions than this are measurements, however many rows there are

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_QUANTITY = re.compile(r"[$€£¥]?\s*([-+]?[\d.,]+)\s*[^\d\s]{0,6}")
_GAP_MARKS = frozenset({"", "?", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "\\n"})
_GAP_MARKS |= {"#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}  # a spreadsheet's errors
_GAP_MARKS_AMONG_NUMBERS = _GAP_MARKS | {"none", "missing", ".", "-", "--"}
_AS_THEY_ARE = (
    "To keep every value as a state, declare the variable, make the column categorical, "
    "or read the file with literal=True (--literal)"
)
CUT_INTO_BINS = f"Cut them into bins, as with pandas.qcut, or leave the column out (--ignore). {_AS_THEY_ARE}"


def settle_states(table: Dataset, column: Name, *, for_structure: bool = False) -> list[Any]:
    """Return the states that a column shows, and make its cells agree with them.

    They are sorted, so that the order of the rows does not matter. `for_structure` also refuses identifiers,
    which could show no arc.
    """
    codes, values = table.columns[column]
    where = f"{table.source}: " * bool(table.source) + f"column {column!r}"
    counts = np.bincount(codes + 1, minlength=len(values) + 1)[1:].tolist()
    seen = {_whole(value): count for value, count in zip(values, counts) if not is_missing(value)}
    if not seen:
        raise EvidenceError(f"{where} is empty, so its states are not known")
    if column in table.declared:
        return [value for value in values if not is_missing(value)]
    if not table.literal:
        _check_gap_marks(list(seen), where)
        check_discrete(list(seen), sum(seen.values()), where, CUT_INTO_BINS, for_structure)
        if merged := _merged_spellings(seen, where):
            table.columns[column] = _recoded(codes, [merged.get(value, value) for value in values])
            seen = {value: count for value, count in seen.items() if value not in merged}
    return sorted(seen, key=lambda state: ((number := as_number(state)) is None, number or 0, label(state)))


def check_discrete(values: Sequence[Any], rows: int, where: str, advice: str, for_structure: bool = False) -> None:
    """Raise if the different values of so many rows are measurements. A state for each would teach nothing."""
    are_mostly_single = len(values) > rows / 2
    if len(values) <= (5 if are_mostly_single else MOST_LEVELS):
        return
    numbers = [number for number in map(as_quantity, values) if number is not None]
    is_measured = len(numbers) > len(values) / 2 and any(number % 1 for number in numbers)
    if is_measured or (for_structure and are_mostly_single and len(values) > MOST_LEVELS):
        raise EvidenceError(
            f"{where} has {len(values):,} different values in {rows:,} rows, such as {listing(values[:3])}, so they "
            "look like measurements or identifiers, not states. " + advice
        )


def as_number(value: Any) -> float | None:
    """Return the number that a value is or spells, if any."""
    if isinstance(value, str):
        return float(value.replace(",", ".")) if _NUMBER.fullmatch(value.strip()) else None
    return float(value) if isinstance(value, (Real, Decimal)) else None


def as_quantity(value: Any) -> float | None:
    """Like `as_number`, but it may have a unit, as in "53%", "54 kg" or "$12.34"."""
    found = _QUANTITY.fullmatch(value.strip()) if isinstance(value, str) else None
    return as_number(found[1] if found else value)


def plain(name: Any) -> str:
    """Return a name as text, without what typing tends to vary: letter case, spaces, and how accents are encoded."""
    return _tidy(name).casefold()


def _tidy(name: Any) -> str:
    return " ".join(unicodedata.normalize("NFC", name if isinstance(name, str) else label(name)).split())


def _whole(value: Any) -> Any:
    """One NaN turns a column of whole numbers into floats."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _check_gap_marks(values: list[Any], where: str) -> None:
    words = [value for value in values if isinstance(value, str) and as_number(value) is None]
    marks = [word for word in words if plain(word) in _GAP_MARKS]
    if len(words) < len(values) and all(plain(word) in _GAP_MARKS_AMONG_NUMBERS for word in words):
        marks = words if len(values) > len(words) + 2 else marks  # a few numbers with "none" are levels
    if marks == ["NA"] and any(re.fullmatch("(?!NA|NO)[A-Z]{2}", word) for word in words):
        message = f"{where}: 'NA' is taken as a state, like the other two-letter codes; if it marks a gap, say so"
        warnings.warn(f"{message} with missing='NA' (--missing NA)", stacklevel=5)
    elif marks:
        raise EvidenceError(
            f"{where} has {listing(marks)}, which often marks a missing value. If it does, pass missing={marks[0]!r} "
            f"to read_csv (--missing), or replace it with None. {_AS_THEY_ARE}"
        )


def spelled_otherwise(cell: Any, states: Sequence[Any]) -> list[Any]:
    """Return the states that learning would have merged a cell with."""
    key = _tidy if _is_code(cell) else _meaning
    return [state for state in states if key(state) == key(cell)]


def _merged_spellings(seen: dict[Any, int], where: str) -> dict[Any, Any]:
    """Return {spelling: the commonest spelling of the same word or number}, for those that are to change."""
    groups = _look_alikes(seen, _meaning)
    if any(_is_code(spelling) for group in groups for spelling in group):
        groups, alike = _look_alikes(seen, _tidy), groups
        if groups != alike:
            shown = listing(alike, 5, lambda group: " and ".join(map(repr, group)))
            warnings.warn(f"{where}: {shown} look alike, but are kept apart as codes", stacklevel=5)
    merged: dict[Any, Any] = {}
    for group in groups:
        usual = min(group, key=lambda spelling: (-seen[spelling], len(label(spelling)), repr(spelling)))
        merged |= {spelling: usual for spelling in group if spelling is not usual}
    if changes := [f"{old!r} as {new!r}" for old, new in merged.items() if _tidy(old) != _tidy(new)]:
        warnings.warn(f"{where}: read {listing(changes, 5, str)}. {_AS_THEY_ARE}", stacklevel=5)
    return merged


def _look_alikes(seen: dict[Any, int], key: Any) -> list[list[Any]]:
    groups: dict[Any, list[Any]] = {}
    for value in seen:
        groups.setdefault(key(value), []).append(value)
    return [group for group in groups.values() if len(group) > 1]


def _meaning(value: Any) -> Any:
    number = as_number(value)
    if number is not None and abs(number) < 1e15:
        return number
    return unicodedata.normalize("NFKC", plain(value)).removesuffix(".")


def _is_code(value: Any) -> bool:
    """Return whether its spelling is likely to matter, as in the genotypes Aa and AaBb, or the number 01."""
    text = _tidy(value)
    if as_number(value) is not None:
        return bool(re.match(r"0\d|.*(\.10|,\d{3})$", text))  # the version 3.10 is not 3.1, and 1,000 is not 1
    is_short = len(text) <= 2 and text.casefold() not in ("no", "on", "ok", "y", "n")
    return is_short or text not in (text.lower(), text.upper(), text.title(), text.capitalize())


def _recoded(codes: np.ndarray, values: list[Any]) -> tuple[np.ndarray, list[Any]]:
    new_codes, distinct = factorize(values)
    return np.append(new_codes, -1)[codes], distinct
