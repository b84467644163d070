"""`most_probable`, which chooses the method."""

import contextlib
import math
from typing import Unpack

from ...core.evidence import Evidence, Findings
from ...core.model import ModelLike
from ...core.packing import Packed
from ...core.results import Assignment
from ...errors import ModelError, OptionError, TooLargeError
from ...runtime.jobs import run_on
from ...runtime.memory import read_memory_limit
from ...runtime.options import Seed, check_time_limit
from ...runtime.timing import clock
from ..exact.assignment import exact_map
from ..exact.planning import PlanOptions
from ..exact.propagation import OutOfTime
from ..exact.tracing import traced_junction_tree
from ..observing import observe
from ..timed import TimedSearch
from .anytime import search_until
from .cuts import graph_cut
from .pairwise import is_pairwise

_FEW_VARIABLES = 20  # with no more than this, a junction tree is quick whatever the graph
_FACTORS_PER_SECOND = 5e4  # a cautious rate for planning


def most_probable(
    model: ModelLike,
    evidence: Findings = None,
    *,
    time_limit: float | None = None,
    seed: Seed = 0,
    trace: bool = False,
    **options: Unpack[PlanOptions],
) -> Assignment:
    """Return an assignment of all variables that has the highest weight (the MAP or MPE assignment).

    It uses a `graph_cut` where that is exact, and otherwise a junction tree. It raises `TooLargeError`, before
    allocating, if that is out of reach. The options are those of `plan`. With `trace=True`, the result's `.trace`
    holds each stage of the junction tree algorithm.

    With a `time_limit` in seconds, it is exact if that fits. Otherwise it returns the best assignment that it
    finds, by a random search that `seed` starts, and a guaranteed `log_weight_bound`. Compiling, which happens
    once, is not counted.

    >>> dict(fg.most_probable(fg.examples.misconception(), {"A": 1}))
    {'A': 1, 'B': 0, 'C': 0, 'D': 1}
    """
    if time_limit is not None:
        check_time_limit(time_limit)
        if trace:
            raise OptionError("trace=True needs the exact method, so it cannot go with a time_limit")
    began, (packed, observed) = clock(), observe(model, evidence)
    if trace:
        return traced_junction_tree(packed, observed, None, True, options)
    if _may_suit_a_cut(packed, observed, options):
        with contextlib.suppress(ModelError):
            return graph_cut(packed, observed)
    if time_limit is None:
        return _junction_tree_or_cut(packed, observed, options)
    if _table_entries(packed) < max(100 * _FACTORS_PER_SECOND * time_limit, 10**6):
        limits = TimedSearch(packed, observed, began + time_limit).exact_options(options, 0.5)
        with contextlib.suppress(TooLargeError, OutOfTime), run_on(None):  # it goes by this process's clock
            return exact_map(packed, observed, "junction tree", **limits)
    return search_until(packed, observed, began + time_limit, seed)


def _junction_tree_or_cut(packed: Packed, evidence: Evidence, options: PlanOptions) -> Assignment:
    """A model with few edges in all can still have a dense part."""
    try:
        return exact_map(packed, evidence, "junction tree", **options)
    except TooLargeError:
        if len(packed.cards) > _FEW_VARIABLES and "order" not in options:
            with contextlib.suppress(ModelError, TooLargeError):
                return graph_cut(packed, evidence)
        raise


def _may_suit_a_cut(packed: Packed, evidence: Evidence, options: PlanOptions) -> bool:
    """Options that only a plan can honour, or reject, leave the work to the junction tree."""
    if options.keys() - {"memory_limit", "max_work"} or not options.get("max_work", 1) > 0:
        return False
    read_memory_limit(options.get("memory_limit") or 1)
    binary = len(packed.cards) > _FEW_VARIABLES and (packed.cards.max() <= 2 or bool(evidence.given))
    # On a forest the junction tree takes linear time, while a cut's paths can be as long as the model.
    edges = sum(len(block.scopes) for block in packed.blocks if len(block.shape) == 2) if binary else 0
    return binary and edges >= len(packed.cards) and is_pairwise(packed)


def _table_entries(packed: Packed) -> float:
    """Return the size of the factors as tables, counting each factor's overhead as 100 entries."""
    return sum(len(block.scopes) * (100 + min(math.prod(block.shape), 10**5)) for block in packed.blocks)
