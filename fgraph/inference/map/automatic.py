"""`most_probable`, which chooses the method."""

from typing import Any, Unpack

from ...core.results import Assignment
from ..exact.assignment import exact_map
from ..exact.planning import PlanOptions
from ..exact.recording import traced_junction_tree
from ..observing import observe


def most_probable(
    model: Any, evidence: Any = None, *, trace: bool = False, **options: Unpack[PlanOptions]
) -> Assignment:
    """Return an assignment of all variables that has the highest weight (the MAP or MPE assignment).

    It raises `TooLargeError`, before allocating, if that is out of reach. The options are those of `plan`.
    With `trace=True`, the result's `.trace` holds each stage of the junction tree algorithm.

    >>> dict(fg.most_probable(fg.examples.misconception(), {"A": 1}))
    {'A': 1, 'B': 0, 'C': 0, 'D': 1}
    """
    if trace:
        return traced_junction_tree(*observe(model, evidence), None, True, options)
    return exact_map(*observe(model, evidence), "junction tree", **options)
