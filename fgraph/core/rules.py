"""How belief propagation computes a potential's messages. `inference/propagation/message_rules.py` has each rule."""

from typing import NamedTuple

from ..runtime.arrays import Floats

TABLE, BANDED, LINEAR, QUADRATIC, TRELLIS, GIVEN = range(6)


class Rule(NamedTuple):
    kind: int
    params: Floats  # [1 or factors, parameters] log weights
    work_rows: int  # the scratch space that it needs for one factor
    depth: int  # how many small inputs can multiply together in one message
    layout: tuple[int, ...] = ()
    parity: int = -1  # for a parity check, what the bits must sum to
