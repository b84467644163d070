"""BIF blocks with "property function max", which come from Microsoft's tools."""

import math
from itertools import accumulate
from typing import Any

import numpy as np

from ..core.noisy_max import NoisyMax
from ..errors import ModelError
from ..runtime.arrays import Floats
from .draft import Draft
from .rows import RowsByState

_WIDEST_NOISY_TABLE = 2**16


def add_noisy_max(draft: Draft, rows: RowsByState, where: int) -> bool:
    """Complete the shorthand of Microsoft's DSC files, or return False if the rows are not that.

    It gives the row with every parent in its first state, which is the leak, and the rows with one parent in
    another. Each of those includes the leak, so P(Y <= y | x) = leak(y) prod_i [P(Y <= y | x_i alone) / leak(y)].
    """
    shape = [len(node.states) for node in rows.family[:-1]]
    if len(rows.given) != 1 + sum(shape) - len(shape) or not all(
        key and len(key) - key.count(0) <= 1 for key in rows.given
    ):
        return False
    keys = sorted(filter(None, rows.given), key=lambda key: (any(key), key.index(max(key)), max(key)))
    firsts = accumulate((k - 1 for k in shape), initial=1)
    alone = [[0, *range(first, first + k - 1)] for first, k in zip(firsts, shape)]
    is_wide = math.prod(shape) * rows.width > _WIDEST_NOISY_TABLE
    if is_wide:
        draft.reserve(100 * sum(shape) * rows.width**2, where)
    else:
        draft.row_count(rows.family, where)

    def complete(given: Floats, _: object) -> Any:
        below = given.cumsum(axis=1)
        ratios = np.divide(below, below[0], out=1.0 * (below == 0), where=below[0] > 1e-100)
        if is_wide:
            return NoisyMax([_differences(ratios[its]) for its in alone], given[0])
        cumulative = below[0]
        with np.errstate(over="ignore", invalid="ignore"):
            for its in alone:
                cumulative = cumulative[..., None, :] * ratios[its]
            table = _differences(cumulative)
        table[tuple(zip(*keys))] = given
        return table

    draft.add(rows.family, [word for key in keys for word in rows.given[key]], where, complete)
    return True


def _differences(cumulative: Floats) -> Floats:
    rows = np.diff(cumulative, prepend=0.0)
    if not rows.min() > -1e-6:
        raise ModelError("no noisy-max has these rows, as together they would give a negative probability")
    rows = rows.clip(0)
    return rows / rows.sum(axis=-1, keepdims=True)
