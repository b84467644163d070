"""Find the numbers of many feature names without a Python step for each. No algorithm of inference is here.

Looking names up in a dict took four fifths of the time of tagging. Python's `marshal` copies lists and dicts of
strings into one block of bytes ten times faster, and these kernels read that block (version 4 of its format).
They give up on anything unusual, and the plain code in `models/chains/features.py` then does the work. That
module also checks that this Python writes the format as these kernels expect.

Known names lie end to end in `text`, in UTF-8, and name f starts at text_start[f]. `table` is a hash table with
linear probing, in which a place holds hash * 2^31 + f, or -1.
"""

from typing import Any, TypeAlias

import numpy as np

from .arrays import Floats, Ints, Offsets
from .jit import kernel

Bytes: TypeAlias = np.ndarray[Any, np.dtype[np.uint8]]

MARSHAL_VERSION = 4
OTHER, TEXT, LIST, DICT, END, FLOAT, INT, TRUE, FALSE, REPEAT = range(10)
# For each of marshal's type codes: its kind, how many bytes give its size, and its size if that is fixed.
_CODES = np.zeros((128, 3), np.int64)
for _letters, _meaning in {
    b"zZ": (TEXT, 1, 0),
    b"aAut": (TEXT, 4, 0),
    b")": (LIST, 1, 0),
    b"[(": (LIST, 4, 0),
    b"{": (DICT, 0, 0),
    b"0": (END, 0, 0),
    b"g": (FLOAT, 0, 8),
    b"i": (INT, 0, 4),
    b"T": (TRUE, 0, 0),
    b"F": (FALSE, 0, 0),
    b"r": (REPEAT, 0, 4),
}.items():
    _CODES[list(_letters)] = _meaning
_COLON = ord(":")
_KEY, _VALUE = -1, -2  # what comes next in a dict


@kernel
def _integer(data: Bytes, at: int, size: int) -> int:
    """Read a signed number of 4 or 8 bytes, or an unsigned one of 1, with the lowest byte first."""
    value = -1 if size > 1 and data[np.uint64(at + size - 1)] > 127 else 0
    while size:
        size -= 1
        value = value << 8 | int(np.int64(data[np.uint64(at + size)]))
    return value


@kernel
def _header(data: Bytes, at: int) -> tuple[int, int, int]:
    """Return an object's kind, where its content begins, and its size: in bytes, or for a list in items."""
    code = data[at] & 127
    width = int(_CODES[code, 1])
    return int(_CODES[code, 0]), at + 1 + width, _integer(data, at + 1, width) + int(_CODES[code, 2])


@kernel
def _hash(data: Bytes, begin: int, size: int, so_far: int) -> int:
    for i in range(size):  # FNV-1a
        so_far = (so_far ^ int(np.int64(data[np.uint64(begin + i)]))) * 16777619 & 0xFFFFFFFF
    return so_far


@kernel
def _equal(one: Bytes, begin: int, other: Bytes, other_begin: int, size: int) -> bool:
    i = 0
    while i < size and one[np.uint64(begin + i)] == other[np.uint64(other_begin + i)]:
        i += 1
    return i == size


@kernel
def fill_table(text: Bytes, text_start: Ints, table: Ints) -> None:
    """Enter all the names. The table's length is a power of two, well above their number."""
    for f in range(len(text_start) - 1):
        place = code = _hash(text, text_start[f], text_start[f + 1] - text_start[f], 1)
        while table[place & (len(table) - 1)] >= 0:
            place += 1
        table[place & (len(table) - 1)] = code << 31 | f


@kernel
def _find(
    data: Bytes, key: int, size: int, value: int, more: int, text: Bytes, text_start: Ints, table: Ints
) -> int:
    """Return the number of the name "key", or unless `more` is -1 of "key:value". An unknown name gives -1."""
    code = _hash(data, key, size, 1)
    place = code = code if more < 0 else _hash(data, value, more, (code ^ _COLON) * 16777619 & 0xFFFFFFFF)
    while table[place & (len(table) - 1)] >= 0:
        entry = table[place & (len(table) - 1)]
        f, place = entry & (2**31 - 1), place + 1
        if entry >> 31 == code and text_start[f + 1] - text_start[f] == size + 1 + more:
            colon = text_start[f] + size
            rest_fits = more < 0 or (text[colon] == _COLON and _equal(data, value, text, colon + 1, more))
            if rest_fits and _equal(data, key, text, text_start[f], size):
                return f
    return -1


@kernel
def find_features(
    data: Bytes, text: Bytes, text_start: Ints, table: Ints, largest: float,
    marked: Offsets, owners: Offsets, ids: Offsets, values: Floats, value_bits: Ints,
) -> int:  # fmt: skip
    """Read a marshalled list of tokens, and keep the features that are known. Return how many, or -1 to give up.

    The outputs are as `features.py` describes them. `value_bits` is the same memory as `values`.
    """
    at = marks = count = token = left = key = size = 0  # `left` counts a list's items down
    while at < len(data):
        if data[at] & 128:  # marshal marks an object that may come again, and then gives only its number
            marked[marks], marks = at, marks + 1
        kind, begin, length = _header(data, at)
        is_whole, at = at == 0, begin if kind == LIST else begin + length
        if kind == REPEAT:
            kind, begin, length = _header(data, int(np.int64(marked[_integer(data, begin, 4)])))
            kind = OTHER if kind in (LIST, DICT) else kind
        if is_whole:
            continue
        if left == 0:  # a token begins
            if kind not in (LIST, DICT):
                return -1
            token, left = token + 1, length if kind == LIST else _KEY
        elif left == _KEY:
            if kind not in (TEXT, END):
                return -1
            key, size, left = begin, length, _VALUE if kind == TEXT else 0
        else:
            more = length if kind == TEXT and left == _VALUE else -1
            if kind == TEXT:
                values[count] = 1.0
            elif left > 0 or kind not in (TRUE, FALSE, FLOAT, INT):
                return -1
            elif kind == FLOAT:
                value_bits[count] = _integer(data, begin, 8)
            else:
                values[count] = _integer(data, begin, 4) if kind == INT else kind == TRUE
            if not abs(values[count]) <= largest:
                return -1
            key, size, left = (begin, length, left - 1) if left > 0 else (key, size, _KEY)
            f = _find(data, key, size, begin, more, text, text_start, table) if values[count] else -1
            if f >= 0:
                owners[count], ids[count], count = token - 1, f, count + 1
    return count
