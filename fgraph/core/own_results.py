"""Check the plain dicts that a user's algorithm returns, and lay them out as results are."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from ..errors import EvidenceError, ModelError
from ..runtime.arrays import Floats, Ints
from .evidence import Evidence, Findings, read_assignment, read_evidence, read_state_weights
from .factor import Factor
from .labels import Axis
from .model import ModelLike, pack
from .packing import Packed
from .probabilities import read_table, unit_rows
from .text import listing
from .variables import Name, States, Variables, as_states


def read_marginals(tables: Any, model: ModelLike, evidence: Findings) -> tuple[Packed, Evidence, Floats, Ints | None]:
    """Return the model, the evidence, all the probabilities, and the variables that have some unless all do."""
    _check_mapping(tables, "their distributions")
    packed = _model_of({name: _states_of(name, its) for name, its in tables.items()}) if model is None else pack(model)
    observed, known = read_evidence(packed, evidence), dict[int, None]()
    probabilities = np.zeros(packed.state_start[-1])
    for key, table in tables.items():
        array, numbers = packed.variables.array(key), packed.variables.numbers([key])
        if isinstance(table, Factor) and table.scope != (key,):
            raise ModelError(f"the marginal of {key!r} is a factor over ({listing(table.scope)})")
        states = packed.variables.states(numbers[0])
        try:
            rows = read_state_weights(table, key, states, array, "the marginal of").reshape(-1, len(states))
        except EvidenceError as error:
            raise ModelError(str(error)) from None
        places = packed.state_start[numbers, None] + np.arange(len(states))
        probabilities[places] = unit_rows(f"the marginal of {key!r}", rows)
        known |= dict.fromkeys(numbers.tolist())
    for variable, state in observed.certain(packed).items():
        if variable not in known:
            probabilities[packed.state_start[variable] + state], known[variable] = 1.0, None
    return packed, observed, probabilities, None if len(known) == len(packed.cards) else np.fromiter(known, np.int64)


def read_states(
    states: Any, log_weight: float | None, model: ModelLike, evidence: Findings
) -> tuple[Packed, Evidence, Ints, float | None]:
    """Return the model, the evidence, the index of each variable's state, and the log weight if that is known."""
    _check_mapping(states, "their states")
    packed = _model_of({name: as_states(name, [its]) for name, its in states.items()}) if model is None else pack(model)
    observed = read_evidence(packed, evidence)
    indices = read_assignment(packed, {**observed.certain_states(packed), **states})
    if model is None:
        return packed, observed, indices, log_weight
    total = packed.log_weight(indices) + observed.log_weight(packed, indices)
    if log_weight is not None and not math.isclose(log_weight, total, rel_tol=1e-6, abs_tol=1e-6):
        raise ModelError(f"the log weight is given as {log_weight:.10g}, but in the model it is {total:.10g}")
    return packed, observed, indices, total


def read_log(name: str, value: Any) -> float | None:
    if value is not None and not (isinstance(value, Real) and float(value) < math.inf):
        raise ModelError(f"{name} must be a number or None, not {value!r:.60}; a model goes by name, as model=")
    return None if value is None else float(value)


def _check_mapping(given: Any, what: str) -> None:
    if not hasattr(given, "items") or isinstance(given, Factor):
        raise ModelError(f"expected a dict from variables to {what}, not a {type(given).__name__}")


def _states_of(name: Name, table: Any) -> States:
    if isinstance(table, Mapping):
        return as_states(name, list(table))
    axis = Axis(name)
    count = len(read_table(f"the marginal of {name!r}", table, [axis]))
    return axis.labels or range(count)


def _model_of(states: Mapping[Name, States]) -> Packed:
    """Return a model that has these variables, and no factors."""
    variables = Variables()
    for name, its in states.items():
        variables.add(name, its)
    return Packed(variables, ())
