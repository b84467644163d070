"""What the searches share: where they begin, how they treat hard constraints, and how they report."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from ...core.evidence import Evidence, read_assignment
from ...core.packing import Packed
from ...core.potentials import Block, log
from ...core.results import Assignment
from ...core.tables import Tables
from ...errors import ConvergenceWarning, OptionError
from ...runtime.arrays import Floats, Ints, spans, transpose
from ..exact.problem import table_sizes
from ..propagation.rules import unary_logs
from ..sampling.sites import best_states


def unary_terms(packed: Packed, evidence: Evidence) -> tuple[Floats, float]:
    """Return each state's log weight from its own factors and the evidence, and that of the constant factors."""
    small = [block for block in packed.blocks if len(block.shape) < 2]
    if len(small) == 1 and _covers_in_order(small[0], len(packed.cards)):
        # An image's data term is the largest array of all, and is used where it lies.
        logs, constant = small[0].potential.table(small[0].shape).logs().reshape(-1), 0.0
    else:
        logs, constant = unary_logs(packed)
    return logs + log(evidence.weights) if evidence.given else logs, constant


def _covers_in_order(block: Block, count: int) -> bool:
    """Return whether the block has a table of its own for each of so many variables in turn."""
    variables = block.scopes.ravel()
    one_each = len(variables) == block.potential.table_count() == count
    return one_each and bool((variables[1:] > variables[:-1]).all())


def starting_labels(packed: Packed, evidence: Evidence, log_unary: Floats, initial: Any) -> Ints:
    """Return the `initial` assignment where it is given and possible, else each variable's best state alone."""
    first = packed.state_start[:-1]
    labels = best_states(packed.state_start, log_unary)
    if (stuck := log_unary[first + labels] == -np.inf).any():
        raise no_possible_state(packed, evidence, int(stuck.argmax()))
    if initial is None:
        return labels
    if not hasattr(initial, "items"):
        raise OptionError(f"initial must map variables to states, not be a {type(initial).__name__}")
    same_model = isinstance(initial, Assignment) and initial._packed is packed and initial._known is None
    given = initial._indices if same_model else read_assignment(packed, initial)
    return np.where(log_unary[first + given] > -np.inf, given, labels)


def no_possible_state(packed: Packed, evidence: Evidence, variable: int) -> Exception:
    return evidence.impossible(f" (no state of {packed.variables.name(variable)!r} is possible)")


def largest_finite(values: Floats) -> float:
    return float(abs(values).max(initial=0, where=np.isfinite(values)))


def penalty(unary: Floats, variables: int, entries: Floats, weight: float) -> float:
    """Return an energy that can stand in for infinity: more than all the finite terms can differ by together.

    `weight` is the total that multiplies the table `entries`. A search that starts by breaking hard constraints
    can then tell that breaking fewer is better.
    """
    return min(4 * (largest_finite(unary) * variables + largest_finite(entries) * weight) + 1, 1e290)


def as_energies(tables: Tables) -> Tables:
    """Return the tables with energies for values. Those that were shared still are."""
    values, plain = -tables.values, np.flatnonzero(~tables.is_log)
    first, which = np.unique(tables.first[plain], return_index=True)
    entries = spans(first, table_sizes(tables)[plain[which]])
    values[entries] = -log(tables.values[entries])
    return tables._replace(values=values, is_log=np.ones(len(tables.first), bool))


def factors_around(tables: Tables) -> tuple[Ints, Ints]:
    """Return each variable's factors, as a ragged array."""
    return transpose.prepare(len(tables.scope))(tables.scope_start, tables.scope, len(tables.cards))


def energy_function(packed: Packed, evidence: Evidence) -> Callable[[Any], float]:
    """Return a function from labels to their energy. Labels beyond the model's own variables are ignored."""

    def energy(labels: Any) -> float:
        labels = labels[: len(packed.cards)].astype(np.int64)
        return 0.0 - packed.log_weight(labels) - evidence.log_weight(packed, labels)

    return energy


def meets_bound(energy: float, bound: float) -> bool:
    """Return whether the two differ by no more than rounding, which proves that the energy is the lowest."""
    return energy < math.inf and energy - bound <= min(1e-12 * abs(energy), 1e-6)


def local_answer(
    packed: Packed, evidence: Evidence, labels: Any, energy: float, method: str, bound: float = -math.inf, **facts: Any
) -> Assignment:
    """Return the result of a search that has this lower bound. Warn if it breaks a hard constraint."""
    if energy == math.inf:
        facts["converged"] = False
        message = f"{method} found no assignment with a weight above zero; try most_probable"
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    exact = meets_bound(energy, bound)
    facts |= {"method": method, "exact": exact, "_bound": 0.0 - (energy if exact else bound)}
    return Assignment(packed, evidence, labels.astype(np.int64), 0.0 - energy, **facts)
