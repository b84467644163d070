"""Where a local search begins, and how it reports where it ended."""

import math
import warnings
from numbers import Integral
from typing import Any

import numpy as np

from ...core.errors import ConvergenceWarning, OptionError
from ...core.evidence import Evidence, read_assignment
from ...core.packing import Packed
from ...core.results import Assignment
from ...kernels.arrays import Floats, Ints


def check_count(name: str, count: Any) -> None:
    if not isinstance(count, Integral) or count < 1:
        raise OptionError(f"{name} must be a whole number from 1 up, not {count!r}")


def starting_labels(packed: Packed, evidence: Evidence, log_unary: Floats, initial: Any) -> Ints:
    """Return the `initial` assignment where it is given and possible, else each variable's best state alone."""
    first = packed.state_start[:-1]
    if len(first) and packed.cards.min() == packed.cards.max():
        labels = log_unary.reshape(len(first), -1).argmax(axis=1)
    else:
        ranked = np.lexsort((-log_unary, np.repeat(first, packed.cards)))
        labels = ranked[first] - first
    if (stuck := log_unary[first + labels] == -np.inf).any():
        raise evidence.impossible(f" (no state of {packed.variables.name(stuck.argmax())!r} is possible)")
    if initial is None:
        return labels
    if not hasattr(initial, "items"):
        raise OptionError(f"initial must map variables to states, not be a {type(initial).__name__}")
    same_model = isinstance(initial, Assignment) and initial._packed is packed and initial._known is None
    given = initial._indices if same_model else read_assignment(packed, initial)
    return np.where(log_unary[first + given] > -np.inf, given, labels)


def local_answer(packed: Packed, evidence: Evidence, labels: Any, energy: float, **facts: Any) -> Assignment:
    """Return the result of an approximate search, with a warning if it breaks a hard constraint."""
    if energy == math.inf:
        facts["converged"] = False
        message = f"{facts['method']} found no assignment with a weight above zero; try most_probable"
        warnings.warn(message, ConvergenceWarning, stacklevel=4)
    return Assignment(packed, evidence, labels.astype(np.int64), -energy, **{"exact": False} | facts)


def penalty(spread: float) -> float:
    """Return the energy that stands in for infinity, given how much all the finite terms can vary.

    A search that starts by breaking hard constraints can then tell that breaking fewer is better.
    """
    return min(2 * spread + 1, 1e290)
