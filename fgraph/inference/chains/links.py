"""The part of a chain that joins its positions, in each form that the kernels read."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ...runtime.arrays import Floats, Offsets
from ...runtime.lanes import LANES
from .recursions import exponentiate, in_lanes, lane_rows
from .wide_recursions import as_wide


class LinkWeights(NamedTuple):
    """exp(logs - shifts), where each row's shift makes its largest weight 1."""

    values: Floats
    shifts: Floats
    least: float  # the log of the smallest weight that is not a true zero


def as_weights(logs: Floats) -> LinkWeights:
    """Exponentiate rows of log weights, once for all the steps that will use them."""
    memory, shifts = lane_rows(logs.size // LANES + 1), np.empty(len(logs))
    memory[-1] = 0.0
    values = memory.reshape(-1)[: logs.size].reshape(logs.shape)
    return LinkWeights(values, shifts, exponentiate.prepare(2 * logs.size)(logs, shifts, values, memory))


class Links:
    """Log weights for the first state, for each step and for the last state.

    `edges` is [K, K], or [T, K, K] where table t leads into position t. A model keeps its `Links`, so that
    short sequences do not each pay for laying the tables out.
    """

    def __init__(self, edges: Floats, start: Any = 0.0, stop: Any = 0.0) -> None:
        self.states, self.per_step = edges.shape[-1], int(edges.ndim == 3)
        self.edges = edges if self.per_step else edges[None]
        self.ends = np.empty((2, self.states))
        self.ends[0], self.ends[1] = start, stop

    def into(self, positions: Any) -> Any:
        """Return the number of the table that leads into each position."""
        return positions * self.per_step

    @cached_property
    def arriving(self) -> Floats:
        """The tables transposed, so that a row holds the ways into one state."""
        return self.edges.transpose(0, 2, 1).copy()

    @cached_property
    def forward_logs(self) -> Floats:
        return in_lanes(self.edges)

    @cached_property
    def forward_weights(self) -> LinkWeights:
        return as_weights(self.forward_logs.reshape(1, -1))

    @cached_property
    def backward_weights(self) -> LinkWeights:
        return as_weights(in_lanes(self.edges.transpose(0, 2, 1)).reshape(1, -1))

    @cached_property
    def end_weights(self) -> LinkWeights:
        return as_weights(self.ends)

    @cached_property
    def wide(self) -> tuple[Floats, int, Floats, Offsets]:
        """The arguments `arriving`, `per_step`, `ends` and `bands` of `wide_recursions.py`."""
        leads = self.arriving.max(axis=0) > -np.inf
        bands = np.column_stack([leads.argmax(axis=1), self.states - leads[:, ::-1].argmax(axis=1)])
        arriving = as_wide(self.arriving.reshape(-1, self.states))
        return arriving, self.per_step, as_wide(self.ends), bands.astype(np.uint32)
