"""MacKay's alist format for the parity-check matrix of a code.

It gives the numbers of bits and checks; the largest degrees; each bit's degree; each check's; each bit's checks;
and each check's bits. The lists count from 1, and may be padded with zeros.
"""

import numpy as np

from ..core.constraints import Parity
from ..core.factor_graph import FactorGraph
from .source import Source
from .words import Words


def read_alist(source: Source) -> FactorGraph:
    """Return the code as an array "x" of bits, with a `Parity` factor for each check, in the file's order."""
    words = Words(source)
    bits, checks = words.integer("the number of bits", 1), words.integer("the number of checks")
    most = words.integer("the largest bit degree"), words.integer("the largest check degree")
    bit_degrees = [words.integer(f"the degree of bit {i + 1}", 0, most[0]) for i in range(bits)]
    check_degrees = [words.integer(f"the degree of check {j + 1}", 0, most[1]) for j in range(checks)]
    by_bit = {
        (i, j) for i, degree in enumerate(bit_degrees) for j in _list(words, degree, f"bit {i + 1}", checks)
    }
    scopes = []
    for j, degree in enumerate(check_degrees):
        scopes.append(_list(words, degree, f"check {j + 1}", bits))
        if stray := [i for i in scopes[-1] if (i, j) not in by_bit]:
            raise words.error(f"check {j + 1} lists bit {stray[0] + 1}, but that bit does not list the check")
    if len(by_bit) != sum(check_degrees):
        raise words.error(f"the bits list {len(by_bit)} edges, but the checks list {sum(check_degrees)}")
    words.skip("0")
    words.finish("the last check")

    graph, even = FactorGraph(), Parity()
    x = graph.add_variables("x", bits)
    for run in np.split(np.arange(checks), np.flatnonzero(np.diff(check_degrees)) + 1):
        if len(run) and check_degrees[run[0]]:
            graph.add_factors([x[column] for column in np.array([scopes[j] for j in run]).T], even)
    return graph


def _list(words: Words, length: int, owner: str, count: int) -> list[int]:
    words.skip("0")
    items = [words.integer(f"an entry of {owner}", 1, count) - 1 for _ in range(length)]
    if len(set(items)) < length:
        raise words.error(f"{owner} lists the same entry twice")
    return items
