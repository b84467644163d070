"""Factors as explicit tables in flat arrays."""

from typing import NamedTuple

from ..runtime.arrays import Flags, Floats, Ints


class Tables(NamedTuple):
    """Factor f is over scope[scope_start[f]:scope_start[f + 1]], and its last variable runs fastest."""

    cards: Ints  # [variables] number of states
    state_start: Ints  # [variables + 1] each variable's slice in arrays that have a number for each state
    scope_start: Ints  # [factors + 1]
    scope: Ints
    first: Ints  # [factors] where its table starts in `values`
    is_log: Flags  # [factors] whether the table holds logs
    values: Floats
