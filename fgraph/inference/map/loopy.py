"""Loopy max-product belief propagation, which on energies is called min-sum."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...core.evidence import Findings
from ...core.model import ModelLike
from ...core.results import Assignment
from ...errors import ConvergenceWarning
from ...runtime.arrays import Ints, starts
from ...runtime.lanes import LANES
from ..observing import observe
from ..propagation.loopy import choose_stages, pass_messages, starting_messages
from ..propagation.network import empty_rows
from ..propagation.passing import Passing, scheduler_for
from ..propagation.schedules import decimate
from ..sampling.sites import best_states

_TIE = 1e-6


@dataclass(eq=False, repr=False)
class LoopyAssignment(Assignment):
    """The `Assignment` of loopy max-product, which also has its beliefs.

    >>> fg.loopy_max_product(fg.examples.burglary(), {"A": 1}).beliefs["B"].values.round(3)
    array([0.515, 0.485])
    """

    _: KW_ONLY
    _passing: Passing

    @cached_property
    def beliefs(self) -> Mapping[Any, Any]:
        """The estimated max-marginals, scaled to sum to 1. They are indexed like `Marginals`."""
        return self._passing.beliefs(self.method)


def loopy_max_product(
    model: ModelLike,
    evidence: Findings = None,
    *,
    schedule: str | None = None,
    damping: float | None = None,
    max_iterations: int = 1000,
    tolerance: float = 1e-10,
    warm_start: Any = None,
    trace: bool = False,
) -> LoopyAssignment:
    """Return a good assignment, which on a tree is the best. The options are those of `loopy_bp`.

    Where beliefs tie, variables are fixed one at a time, so that their states go together.

    >>> best = fg.loopy_max_product(fg.examples.asia(), {"D": 1})
    >>> best["B"], best.exact
    (1, False)
    """
    packed, observed = observe(model, evidence)
    scheduler = scheduler_for(packed, maximize=True)
    stages = choose_stages(scheduler, schedule, damping, max_iterations, tolerance)
    passing = Passing(scheduler, observed, starting_messages(scheduler, warm_start))
    facts = pass_messages(passing, stages, "loopy max-product", trace)
    indices, log_weight = decode(passing)
    if log_weight == -math.inf:
        facts |= {"exact": False, "converged": False}
        message = "loopy max-product found no assignment with a weight above zero; try most_probable"
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return LoopyAssignment(packed, observed, indices, log_weight, **facts, _passing=passing)


def decode(passing: Passing) -> tuple[Ints, float]:
    """Return an assignment that follows the beliefs, and its log weight."""
    packed, beliefs = passing.packed, passing.wiring.flat_beliefs(passing.state.beliefs)

    def score(indices: Ints) -> tuple[Ints, float]:
        return indices, packed.log_weight(indices) + passing.evidence.log_weight(packed, indices)

    best = score(best_states(packed.state_start, beliefs))
    near_top = beliefs > -_TIE  # each variable's beliefs are scaled to a peak of log 1
    if np.count_nonzero(near_top) > len(packed.cards):
        tied = np.diff(starts(near_top)[packed.state_start]) > 1
        best = max(score(_one_at_a_time(passing, best[0], tied)), best, key=lambda pair: pair[1])
    if best[1] == -math.inf:  # the states break a constraint, which fixing them all in turn may avoid
        best = score(_one_at_a_time(passing, best[0], packed.cards > 0))
    return best


def _one_at_a_time(passing: Passing, indices: Ints, chosen: np.ndarray) -> Ints:
    wiring, indices, order = passing.wiring, indices.copy(), passing.scheduler.search()[0]
    state = passing.state._replace(beliefs=passing.state.beliefs.copy(), messages=passing.state.messages.copy())
    order, (_, _, on_start, on) = order[chosen[order]], passing.scheduler.neighbours
    variables = np.column_stack([order, passing.packed.cards[order], wiring.belief_places[order]])
    kernel, scratch = passing.prepare(decimate, 2 * LANES), empty_rows(wiring.scratch_rows)
    for some in np.array_split(variables, len(order) if len(passing.custom) else len(order) // 20_000 + 1):
        if len(passing.custom):
            batches = wiring.seats[on[on_start[some[0, 0]] : on_start[some[0, 0] + 1]]] // LANES
            wiring.ask_custom_factors(passing.net, state, np.intersect1d(batches, passing.custom), maximize=True)
        kernel(passing.net, state, wiring.seats, on_start, on, some, indices, scratch)
    return indices
