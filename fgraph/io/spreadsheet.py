"""Rows of data in CSV files, as spreadsheets save them."""

import csv
import io
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, count, islice
from typing import Any, NamedTuple

import numpy as np

from ..core.data import spelled_like
from ..core.datasets import Dataset
from ..core.inputs import factorize, is_missing
from ..core.states import as_number, plain
from ..core.text import label, listing
from ..errors import FormatError
from ..runtime.arrays import Flags, Ints, starts
from .source import open_source, writing

_SEPARATORS = ",;\t|"
_TOP_ROWS, _CHUNK = 100, 512
_NEEDS_QUOTES = re.compile(f'["\n{_SEPARATORS}]')
_FORMULA = re.compile(r"['\s]*[=+\-@]")
_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?(e[+-]?\d+)?")
_ALL_MISSING = "\0"  # stands for a row of "" cells, which unlike a blank row is a case. No file holds this character.
_NO_HEADER = "if it has no header, name the columns with names= (--names); otherwise give header= (--header)"


class _Row(NamedTuple):
    number: int  # as a spreadsheet shows it
    cells: list[str]
    text: str


def read_csv(
    path: str | os.PathLike[str],
    model: Any = None,
    *,
    names: Sequence[str] | None = None,
    header: int | None = None,
    missing: str | Iterable[str] = (),
    ignore: str | Iterable[str] = (),
    literal: bool = False,
    separator: str | None = None,
    encoding: str | None = None,
) -> Dataset:
    """Read a table of cases, for `fit` and its relatives. Cells stay text, and only an empty one is missing.

    - The header is the row that names the most variables of the `model`, or without one, the first row that fills
      two cells. One that looks like data is refused. `header` gives its row, from 1; `names` stands in for it.
    - `missing` lists other marks for a missing value, such as "NA", and `ignore` lists columns to leave out.
    - With `literal=True`, learning takes every different cell as a state, however much it looks like a slip.
    - The `separator` is found from the top of the file.

    >>> _ = (folder / "rows.csv").write_text("Rain;Wet\\nyes;yes\\nno;\\n")
    >>> list(fg.read_csv(folder / "rows.csv").rows())
    [{'Rain': 'yes', 'Wet': 'yes'}, {'Rain': 'no', 'Wet': None}]
    """
    if separator is not None and not (isinstance(separator, str) and re.fullmatch(r'[^"\r\n]', separator)):
        raise FormatError(f"the separator must be one character, not {separator!r}")
    if header is not None and (type(header) is not int or header < 1):
        raise FormatError(f"header must be the number of a row, from 1, not {header!r}")
    path, text = open_source(path, encoding)
    known = [] if names is not None else [plain(name) for name in getattr(model, "variables", ())]
    try:
        if hint := re.match(r'"?sep=([^"\n])"?\n', text):  # Excel's own way to say it, which is not a row
            separator, text = separator or hint[1], text[hint.end() :]
        lines = [*io.StringIO(text, newline="\n"), "\n"]  # the last one is an empty row, unless a quote is still open
        separator, top, at = _find_header(lines, separator, set(known), header)
        first = top[at] if names is None else _Row(header or 0, _as_list(names), "")
        is_sure = names is not None or header is not None or _is_marked(top[at:], separator)
        if not is_sure:
            _check_header(top, at, known)
        data = _read_body(lines, separator, first, {"", *_as_list(missing)}, is_sure)
        for name in _as_list(ignore):
            if (column := spelled_like(name, data.columns)) is None:
                raise FormatError(f"there is no column {name!r} to ignore; there are {listing(data.columns)}")
            del data.columns[column]
    except FormatError as error:
        raise FormatError(f"{path}: {error}") from None
    data.source, data.literal = path, literal
    return data


def _as_list(names: str | Iterable[Any]) -> list[str]:
    return [names] if isinstance(names, str) else [name if isinstance(name, str) else label(name) for name in names]


def _records(lines: list[str], separator: str) -> Iterator[tuple[list[str], str]]:
    """Yield the cells of every row, and its text."""
    reader, number, first = csv.reader(lines, delimiter=separator, skipinitialspace=True), 0, 0
    try:
        for cells in reader:
            number, last = number + 1, reader.line_num
            if last == len(lines):
                break
            if not any(cells) and lines[first][0] == '"':
                cells = [_ALL_MISSING] * len(cells)
            yield cells, lines[first] if last == first + 1 else "".join(lines[first:last])
            first = last
    except csv.Error as error:
        raise FormatError(f"row {number + 1}: {error}; is a quote left open?") from None
    if cells:
        raise FormatError(f"row {number}: a quote is never closed")


def _find_header(
    lines: list[str], given: str | None, names: set[str], header: int | None
) -> tuple[str, list[_Row], int]:
    """Return the separator, the rows at the top, and the header's place among them.

    It chooses the separator that reveals the most names, and then that gives most rows the header's width.
    """
    candidates, faults = [], []
    for separator in given or _SEPARATORS:
        try:
            rows = (_Row(number, *record) for number, record in enumerate(_records(lines, separator), 1))
            filled = (row for row in rows if "".join(row.cells).strip() and row.number >= (header or 0))
            top = list(islice(filled, _TOP_ROWS))
        except FormatError as fault:
            faults.append(fault)
            continue
        known = [len(names.intersection(plain(_cell(cell)) for cell in row.cells)) for row in top]
        wide = [_may_be_header(row.cells) for row in top]
        if top:
            at = 0 if header else max(range(len(top)), key=lambda i: (known[i], wide[i]))
            width = len(top[at].cells)
            alike = sum(len(row.cells) == width for row in top[at:]) if wide[at] else 0
            candidates.append(((known[at], alike, width), separator, top, at))
    if not candidates:
        raise faults[0] if faults else FormatError(f"it has no row {header}" if header else "it is empty")
    (known_names, alike, _), separator, top, at = max(candidates, key=lambda candidate: candidate[0])
    if faults and not (known_names or alike):
        raise faults[0]
    if names and not known_names:
        raise FormatError(
            f"no row at its top names a variable of the model, such as {listing(sorted(names), 3)}; {_NO_HEADER}"
        )
    return separator, top, at


def _may_be_header(cells: list[str]) -> bool:
    """A title fills one cell. So does a header of one column, beside an unnamed index."""
    filled = [bool(cell.strip()) for cell in cells]
    return sum(filled) > 1 or filled == [False, True]


def _check_header(top: list[_Row], at: int, variables: list[str]) -> None:
    """Raise if the row that was taken for the header may be the first case of a file that has none."""
    header, width = top[at], len(top[at].cells)
    names = [*map(_cell, header.cells)]
    below = [[*map(_cell, row.cells)] for row in top[at + 1 :] if len(row.cells) == width]
    if not below:
        return
    others = [row for row in below if row != names]  # a repeated header has a message of its own
    like_data = [_looks_like(name, column) for name, column in zip(names, zip(*others or below)) if name]
    if variables:
        is_doubtful = all(like_data) and (at > 0 or [plain(name) for name in names if name] != variables)
    elif [name for name in names if name] == [*map(str, range(len(like_data)))]:  # as pandas numbers columns
        is_doubtful = all(name in column for name, column in zip(names, zip(*below)) if name)
    else:
        is_doubtful = 2 * sum(like_data) >= len(like_data) + (len(like_data) > 1 and not any(map(as_number, names)))
    if is_doubtful:
        shown = listing(map(_cell, header.cells), 6, str)
        raise FormatError(f"row {header.number} ({shown:.100}) looks like data, not names; {_NO_HEADER}")


def _is_marked(rows: list[_Row], separator: str) -> bool:
    """Return whether quotes set the first row apart from the next, as `write_csv` and R mark a header."""

    def is_quoted(row: _Row) -> bool:
        return row.text.strip() == separator.join(map(_quoted, row.cells))

    def needs_quotes(row: _Row) -> bool:
        return all(map(_NEEDS_QUOTES.search, row.cells))

    if len(rows) < 2 or not is_quoted(rows[0]):
        return False
    if needs_quotes(rows[0]):  # as decimal commas do
        return not any(as_number(cell) is not None for cell in rows[0].cells)
    return not is_quoted(rows[1]) or needs_quotes(rows[1])


def _looks_like(cell: str, column: Sequence[str]) -> bool:
    """Return whether a cell could belong in a column: it is there already, or has the form of most that are."""
    if cell in column or not re.search(r"\d", cell):
        return cell in column
    alike = [other for other in column if _form(other) == _form(cell)]
    if re.fullmatch(r"(19|20)\d\d", cell):  # years often head the columns of numbers
        return any(abs((as_number(other) or 0) - int(cell)) < 500 for other in alike)
    return 2 * len(alike) > sum(map(bool, column))


def _form(cell: str) -> str:
    """Numbers are all of one form, and so are dates, times, and identifiers such as p1 and p20."""
    return "0" if as_number(cell) is not None else re.sub(r"\d+", "0", cell)


def _read_body(lines: list[str], separator: str, header: _Row, missing: set[str], is_sure: bool) -> Dataset:
    names = [*map(_cell, header.cells)]
    while names and not names[-1]:
        names.pop()
    spellings, codes, sizes = _numbered_cells(lines, separator)
    cells, data = [*map(_cell, spellings)], Dataset([])
    rows, table = _as_table(np.array([*map(bool, cells)], bool), codes, sizes, header.number, len(names))
    if not is_sure:
        _check_not_repeated(table, rows, [cells.index(name) if name in cells else -1 for name in names])
        _check_no_total(table, rows, cells)
    data.labels, data.ragged = (rows + 1).tolist(), False
    for i, (name, column) in enumerate(zip(names, table)):
        at, values = _distinct(column, cells, missing | {_ALL_MISSING})
        is_index = i == 0 and len(values) == len(rows)  # pandas and R leave that column unnamed
        if name in data.columns:
            raise FormatError(f"row {header.number}: column {name!r} appears twice")
        if name:
            data.columns[name] = at, values
        elif values and not is_index:
            raise FormatError(f"row {header.number}: column {i + 1} has values, but no name in the header")
    return data


def _check_not_repeated(table: np.ndarray, rows: Ints, header: list[int]) -> None:
    """Files that were joined end to end repeat the header. Where names are states too, such a row is just a case."""
    same = table == np.array(header)[:, None]
    again = same.all(axis=0)
    if again.any() and not same[:, ~again].any() and not again.all():
        raise FormatError(f"row {rows[again.argmax()] + 1} repeats the header; delete it, or {_NO_HEADER}")


def _is_total(cell: str) -> bool:
    return plain(cell).rstrip(":") in ("total", "totals", "grand total", "sum")


def _check_no_total(table: np.ndarray, rows: Ints, cells: list[str]) -> None:
    if len(rows) > 2 and _is_total(cells[table[0, -1]]) and table[0, -1] not in table[0, :-1]:
        raise FormatError(f"row {rows[-1] + 1} looks like a total; delete it, or keep it with header= (--header)")


def _numbered_cells(lines: list[str], separator: str) -> tuple[list[str], np.ndarray, Ints]:
    """Return the different spellings, the number of each cell's spelling, and how many cells each row has."""
    numbers, records = defaultdict[str, int](count().__next__), _records(lines, separator)
    codes, sizes = [], list[int]()
    while rows := [cells for cells, _ in islice(records, _CHUNK)]:
        codes.append(np.fromiter(map(numbers.__getitem__, chain.from_iterable(rows)), np.int32))
        sizes += map(len, rows)
    return list(numbers), np.concatenate(codes), np.array(sizes)


def _as_table(is_filled: Flags, codes: np.ndarray, sizes: Ints, header: int, width: int) -> tuple[Ints, np.ndarray]:
    """Return the places of the rows below the header that are not blank, and their codes as [width, rows]."""
    first, blanks = starts(sizes), np.flatnonzero(~is_filled.take(codes))

    def filled_before(places: Ints) -> Ints:
        return places - np.searchsorted(blanks, places)

    rows = header + np.flatnonzero(np.diff(filled_before(first[header:])))
    odd = rows[sizes[rows] != width]
    if len(wrong := odd[(sizes[odd] < width) | (filled_before(first[odd + 1]) > filled_before(first[odd] + width))]):
        wanted = f"the header (row {header}) has {width}" if header else f"there are {width} names"
        raise FormatError(f"row {wrong[0] + 1} has {sizes[wrong[0]]} cells, but {wanted}")
    return rows, codes[first[rows] + np.arange(width)[:, None]]


def _distinct(column: np.ndarray, cells: list[str], missing: set[str]) -> tuple[np.ndarray, list[str]]:
    """Return a column as `Dataset` keeps it. Spellings that differ only in stray spaces become one value."""
    if len(cells) > len(column):
        column, used = factorize(column)
        cells = [cells[code] for code in used]
    values, lookup = dict[str, int](), np.full(len(cells), -1, np.int32)
    for code in np.flatnonzero(np.bincount(column)).tolist():
        if cells[code] not in missing:
            lookup[code] = values.setdefault(cells[code], len(values))
    return lookup.take(column), list(values)


def _cell(text: str) -> str:
    """Drop stray spaces, and the apostrophe that keeps a formula as text."""
    text = text.strip()
    return text[1:].strip() if text.startswith("'") and _FORMULA.match(text) else text


def write_csv(rows: Any, path: str | os.PathLike[str]) -> None:
    """Save samples, or any other rows, as UTF-8 CSV, which is zipped if the name ends in .gz.

    A name that a spreadsheet would run as a formula gets an apostrophe before it, which `read_csv` takes off.
    If writing fails, a file that was there stays as it was.

    >>> fg.write_csv([{"A": "=1+1", "B": -1}, {"A": "x, y"}], folder / "rows.csv")
    >>> (folder / "rows.csv").read_text().splitlines()
    ['A,B', "'=1+1,-1", '"x, y",']
    """
    lines = csv_lines(rows)
    with writing(path) as file:
        while chunk := list(islice(lines, _CHUNK)):
            file.write(("\n".join(chunk) + "\n").encode())


def csv_lines(rows: Any) -> Iterator[str]:
    """Return the header and then each row, as lines of CSV."""
    data = Dataset(rows)
    header = _spell(data.columns, "the header")
    if not header:
        raise FormatError("there are no columns to write")
    spelled = [_spell(values, f"column {name!r}") for name, (_, values) in data.columns.items()]
    # Quotes show a reader that a header which looks like data is none, and that a row of empty cells is a case.
    has_total = any(map(_is_total, spelled[0]))
    if has_total or any(map(_could_be_data, header, spelled)):
        header = [name if name.startswith('"') else _quoted(name) for name in header]
    columns = [np.array([*cells, ""], object)[codes] for cells, (codes, _) in zip(spelled, data.columns.values())]
    nothing = ",".join(['""'] * len(header))
    return chain([",".join(header)], (",".join(cells) if any(cells) else nothing for cells in zip(*columns)))


def _could_be_data(name: str, cells: list[str]) -> bool:
    return as_number(name) is not None or _form(plain(name)) in {_form(plain(cell)) for cell in cells}


def _spell(names: Iterable[Any], where: str) -> list[str]:
    """Return each name as a cell, or raise if it would not read back as itself."""
    cells, taken = [], {""}
    for name in names:
        text = "" if is_missing(name) else name if isinstance(name, str) else label(name)
        if not is_missing(name) and (text.strip() in taken or re.search("[\0\r\ud800-\udfff]", text)):
            raise FormatError(f"{where}: {name!r} cannot be written so that it reads back as itself")
        taken.add(text.strip())
        if _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text):
            text = f"'{text}"
        cells.append(_quoted(text) if _NEEDS_QUOTES.search(text) else text)
    return cells


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
