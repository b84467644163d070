"""MacKay's alist format for the parity-check matrix of a code.

It gives the numbers of bits and checks; the largest degrees; each bit's degree; each check's; each bit's checks;
and each check's bits. The lists count from 1, and may be padded with zeros.
"""

import numpy as np

from ..core.constraints import Parity
from ..core.factor_graph import FactorGraph
from ..core.model import Model
from ..core.potentials import Block, Table
from ..errors import FormatError
from .source import Source
from .spelling import factor_title
from .words import Words


def read_alist(source: Source) -> FactorGraph:
    """Return the code as an array "x" of bits, with a `Parity` factor for each check, in the file's order."""
    words = Words(source)
    bits, checks = words.integer("the number of bits", 1), words.integer("the number of checks")
    most = words.integer("the largest bit degree"), words.integer("the largest check degree")
    bit_degrees = words.integers(bits, "the degree of a bit", 0, most[0])
    check_degrees = words.integers(checks, "the degree of a check", 0, most[1])
    by_bit = {(i, j) for i, degree in enumerate(bit_degrees) for j in _list(words, degree, f"bit {i + 1}", checks)}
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
    items = [item - 1 for item in words.integers(length, f"an entry of {owner}", 1, count)]
    if len(set(items)) < length:
        raise words.error(f"{owner} lists the same entry twice")
    return items


def write_alist(model: Model) -> str:
    """Return a code whose every factor is an even parity check, with its lists padded."""
    packed = model.pack()
    if not len(packed.cards):
        raise FormatError("an alist file needs at least one bit")
    for v in np.flatnonzero(packed.cards != 2)[:1].tolist():
        raise FormatError(f"an alist file holds only bits, but {packed.variables.name(v)!r} is not binary")
    for block in packed.blocks:
        if (row := _first_other_factor(block)) is not None:
            raise FormatError(f"an alist file holds only even parity checks, unlike {factor_title(packed, block, row)}")
    checks, bits = packed.scope_lists(), [list[int]() for _ in packed.cards]
    for check, scope in enumerate(checks):
        for bit in scope:
            bits[bit].append(check)
    degrees = [[*map(len, side)] for side in (bits, checks)]
    most = [max(side, default=0) for side in degrees]
    lines = [[len(bits), len(checks)], most, *degrees]
    for side, width in zip((bits, checks), most):
        lines += [[item + 1 for item in items] + [0] * (width - len(items)) for items in side]
    return "".join([" ".join(map(str, line)) + "\n" for line in lines])


def _first_other_factor(block: Block) -> int | None:
    """Return the first factor of the block that is not an even parity check, as a rule or as a table."""
    potential, zeros = block.potential, np.zeros((1, len(block.shape)), np.int64)
    if type(potential) is Parity:
        return None if potential.log_values(block.shape, zeros)[0] == 0 else 0
    if not (isinstance(potential, Table) and block.shape):
        return 0
    even = np.where(np.bitwise_count(np.arange(2 ** len(block.shape))) % 2, -np.inf, 0.0)
    return next(iter(np.flatnonzero((potential.logs() != even).any(axis=1)).tolist()), None)
