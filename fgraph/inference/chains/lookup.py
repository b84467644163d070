"""Find the numbers of many feature names without a Python step for each. No algorithm of inference is here.

Looking names up in a dict would take four fifths of the time of tagging. So lists of names come as one block of
UTF-8, with a zero byte after each name.

The known names lie in `text`, also with a zero after each, and name f starts at text_start[f]. `table` is a hash
table with linear probing, in which a place holds hash * 2^31 + f, or -1.
"""

from typing import TypeAlias

import numpy as np

from ...runtime.arrays import Ints, Offsets
from ...runtime.jit import kernel

Known: TypeAlias = tuple[bytes, Ints, Ints]  # text, text_start, table


@kernel
def hash_step(so_far: int, byte: int) -> int:
    return (so_far ^ byte) * 16777619 & 0xFFFFFFFF  # FNV-1a


@kernel
def fill_table(text: bytes, text_start: Ints, table: Ints) -> None:
    """Enter the names. The table's length is a power of two, well above their number."""
    f, code = 0, 1
    for at in range(len(text)):
        if text[at]:
            code = hash_step(code, text[at])
            continue
        place = code
        while table[place & (len(table) - 1)] >= 0:
            place += 1
        table[place & (len(table) - 1)] = code << 31 | f
        f, code = f + 1, 1
        text_start[f] = at + 1


@kernel
def _find(data: bytes, first: int, size: int, known: Known) -> int:
    """Return the number of the name in the `size` bytes of the data from `first`, or -1 if it is unknown."""
    (text, text_start, table), code = known, 1
    for i in range(size):
        code = hash_step(code, data[np.uint64(first + i)])
    place = code & (len(table) - 1)
    while table[place] >= 0:
        f = table[place] & (2**31 - 1)
        if table[place] >> 31 == code and text_start[f + 1] - text_start[f] == size + 1:
            start, differences = text_start[f], 0
            for i in range(size):
                differences |= text[np.uint64(start + i)] ^ data[np.uint64(first + i)]
            if not differences:
                return f
        place = (place + 1) & (len(table) - 1)
    return -1


@kernel
def find_features(data: bytes, sizes: Ints, known: Known, owners: Offsets, ids: Offsets) -> int:
    """Read tokens with these numbers of features, and keep the known ones. Return how many, or -1 to give up.

    The outputs are those of `Tokens`, with room for every feature.
    """
    at = kept = 0
    for t in range(len(sizes)):
        for _ in range(sizes[t]):
            first = at
            while data[np.uint64(at)]:
                at += 1
            f = _find(data, first, at - first, known)
            at += 1
            if f >= 0:
                owners[kept], ids[kept] = t, f
                kept += 1
    return kept if at == len(data) else -1  # a zero within a name would leave some over
