"""The positions that a model brings. Files often have nodes on top of each other, or all at the origin."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...errors import OptionError
from ..parts import Key


def usable_positions(positions: Mapping[Key, Any], shown: Sequence[Key]) -> dict[Key, Any] | None:
    """Return the positions that can be drawn as they are, or None if those are too few to be worth keeping.

    A node that is far nearer to an earlier one than is usual is left out, to be placed near its neighbours.

    >>> usable_positions({"A": (0, 0), "B": (9, 0), "C": (0, 9), "D": (9, 0)}, "ABCD")
    {'A': (0, 0), 'B': (9, 0), 'C': (0, 9)}
    """
    names = [name for name in shown if name in positions]
    if len(names) < 2:
        return None
    try:
        points = np.asarray_chkfinite([positions[name] for name in names], float).reshape(len(names), 2)
    except (TypeError, ValueError):
        raise OptionError("each of the model's positions must be two finite numbers") from None
    apart = abs(points[:, None] / 2 - points / 2).max(axis=-1)
    usual = np.median(np.where(apart > 0, apart, np.inf).min(axis=0))
    kept: list[int] = []
    for node in range(len(names)):
        if (apart[node, kept] > usual / 3).all():
            kept.append(node)
    if 2 * len(kept) <= len(shown) or len(kept) < 2 or apart.max() / 200 > usual:
        return None
    return {names[node]: positions[names[node]] for node in kept}
