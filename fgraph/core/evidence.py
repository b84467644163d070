"""Evidence. Every kind ends up as one weight for each state of each variable."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..errors import EvidenceError, ImpossibleEvidenceError, ModelError
from ..runtime.arrays import Floats, Ints
from .factor import Factor
from .inputs import as_states_array, factorize, is_missing
from .labels import Axis
from .packing import Packed
from .potentials import read_values
from .text import label, listing
from .variables import Name, State, States, VariableArray, state_index

MISSING = -1  # in place of a state's index


class _SoftEvidence:
    def __init__(self, weights: Any) -> None:
        self.weights = weights

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.weights!r})"


class Likelihood(_SoftEvidence):
    """Virtual evidence: P(what was seen | state), as a list or a mapping from states.

    It multiplies the distribution, so the prior still counts. Compare `Jeffrey`.

    >>> g = fg.FactorGraph()
    >>> g.add_factor(["A"], [0.9, 0.1])
    >>> fg.infer(g, {"A": fg.Likelihood([0.25, 0.75])})["A"].values
    array([0.75, 0.25])
    """


class Jeffrey(_SoftEvidence):
    """Evidence by Jeffrey's rule: the distribution that the variable must have afterwards.

    Everything else keeps its distribution given this variable, and `log_z` is that of the other evidence.

    >>> g = fg.FactorGraph()
    >>> g.add_factor(["A"], [0.9, 0.1])
    >>> fg.infer(g, {"A": fg.Jeffrey([0.25, 0.75])})["A"].values
    array([0.25, 0.75])
    """


class Evidence(NamedTuple):
    """Checked evidence. A state that was ruled out has weight 0, and an unobserved state has weight 1."""

    weights: Floats
    given: Mapping[Any, Any]
    targets: dict[int, Floats]  # Jeffrey's-rule distributions, which only inference can turn into weights

    @property
    def is_event(self) -> bool:
        """Whether it could have happened or not, so that in a Bayesian network its weight is a probability."""
        return not self.targets and self.weights.max(initial=0) <= 1

    def log_weight(self, packed: Packed, assignment: Ints) -> float:
        chosen = self.weights[packed.state_start[:-1] + assignment]
        return float(np.log(chosen).sum()) if chosen.all() else -np.inf

    def certain(self, packed: Packed) -> dict[int, int]:
        """Return {variable: the index of its state} for those that have only one possible state."""
        possible = np.flatnonzero(self.weights > 0)
        owners = np.searchsorted(packed.state_start, possible, "right") - 1
        alone = np.bincount(owners)[owners] == 1
        return dict(zip(owners[alone].tolist(), (possible - packed.state_start[owners])[alone].tolist()))

    def certain_states(self, packed: Packed) -> dict[Name, State]:
        """Return `certain` by the names of the variables and states."""
        variables = packed.variables
        return {variables.name(v): variables.states(v)[i] for v, i in self.certain(packed).items()}

    def impossible(self, cause: str = "") -> ImpossibleEvidenceError:
        """Return the error to raise when Z is 0."""
        if not self.given:
            return ImpossibleEvidenceError(f"the model gives every assignment weight zero{cause}")
        shown = listing(self.given.items(), 12, lambda item: f"{label(item[0])}={label(item[1]):.60}")
        return ImpossibleEvidenceError(
            f"the evidence {shown} is impossible: every assignment that agrees with it has weight zero{cause}"
        )


Findings: TypeAlias = Mapping[Any, Any] | Evidence | None  # from a variable or an array to what is known of it


def read_evidence(packed: Packed, evidence: Findings) -> Evidence:
    """Check a mapping from variables, or arrays of them, to states or soft evidence."""
    if isinstance(evidence, Evidence):
        return evidence
    if evidence is None and packed.state_start[-1] > 2**16:  # ones would take as much room as an image
        return Evidence(np.broadcast_to(1.0, packed.state_start[-1]), {}, {})
    evidence = {} if evidence is None else evidence
    if not hasattr(evidence, "items") or isinstance(evidence, Factor):
        raise EvidenceError(
            f"the second argument is the evidence, which maps variables to states, not {evidence!r:.40}; "
            "options such as variables= and size= go by name"
        )
    given = dict(evidence.items())
    if len(given) < len(list(evidence.items())):
        raise EvidenceError("the evidence names a variable twice")
    result = Evidence(np.ones(packed.state_start[-1]), given, {})
    variables, weights = packed.variables, result.weights
    for key, value in evidence.items():
        array = variables.array(key)
        if array is not None:
            if (view := packed.view_of(weights, array)) is not None:
                view *= array_weights(array, value)
            else:
                np.multiply.at(weights, packed.states_of_array(array), array_weights(array, value))
            continue
        number = variables.number(key)
        if is_unobserved(value, variables.states(number)):
            del given[key]  # as in a row of data
        elif isinstance(value, Jeffrey):
            result.targets[number] = target = read_state_weights(value.weights, key, variables.states(number))
            if abs(target.sum() - 1) > 1e-6:
                raise EvidenceError(f"Jeffrey evidence on {key!r} must sum to 1, not {target.sum():g}")
        else:
            weights[packed.states_of(number)] *= state_weights(key, variables.states(number), value)
    return result


def read_state_weights(
    given: Any, name: Name, states: States, array: VariableArray | None = None, what: str = "evidence on"
) -> Floats:
    """Check a weight for each state, as a list or a mapping. An array's variables may each have their own."""
    layout = () if array is None else array.shape
    if isinstance(given, Mapping):
        by_index = {state_index(name, states, state): weight for state, weight in given.items()}
        if missing := [state for i, state in enumerate(states) if i not in by_index]:
            raise EvidenceError(f"{what} {name!r} gives no weight for {listing(missing)}")
        given = [by_index[i] for i in range(len(states))]
    try:
        vector = read_values(given, None, None, [*_elements(array), Axis(name, states)])[0]
    except ModelError as error:
        raise EvidenceError(f"{what} {name!r}: {error}") from None
    if vector.shape not in ((len(states),), (*layout, len(states))):
        raise EvidenceError(
            f"{what} {name!r} has shape {vector.shape}, but needs a weight for each of {listing(states)}"
        )
    return vector


def state_weights(name: Name, states: States, value: Any) -> Floats:
    """Return the weight that one observation or likelihood gives to each state."""
    if isinstance(value, Likelihood):
        return read_state_weights(value.weights, name, states)
    if isinstance(value, Jeffrey):
        raise EvidenceError("Jeffrey evidence cannot be part of a batch")
    if isinstance(value, (list, np.ndarray, dict, Factor)) or hasattr(value, "iloc"):
        raise EvidenceError(
            f"evidence on {name!r} must be a state, or a set of possible ones; wrap weights in Likelihood(...) "
            "to multiply by them, or in Jeffrey(...) to make them the variable's distribution"
        )
    weights = np.zeros(len(states))
    for state in value if isinstance(value, set) else [value]:
        weights[state_index(name, states, state)] = 1
    return weights


def array_weights(array: VariableArray, value: Any) -> Floats:
    """Return the weights [*the array's shape, states] that states or likelihoods give to an array."""
    name, _, _, states = array.declaration
    if isinstance(value, Jeffrey):
        raise EvidenceError(f"give Jeffrey evidence for one element of {name!r} at a time")
    if isinstance(value, Likelihood):
        return np.broadcast_to(read_state_weights(value.weights, name, states, array), (*array.shape, len(states)))
    indices = state_indices(array, value)[..., None]
    return 1.0 * ((indices == np.arange(len(states))) | (indices == MISSING))


def state_indices(array: VariableArray, value: Any) -> Ints:
    """Return the index of the state that is given for each variable of an array, or MISSING."""
    name, _, _, states = array.declaration
    try:
        values = as_states_array(value, _elements(array))
    except ModelError as error:
        raise EvidenceError(f"the states given for {array!r}: {error}") from None
    if values.shape not in ((), array.shape):
        raise EvidenceError(f"the states given for {array!r} have shape {values.shape}")
    are_indices = states == range(len(states)) and values.dtype.kind in "iub" and values.size
    if are_indices and 0 <= values.min() <= values.max() < len(states):
        return np.broadcast_to(values.astype(np.int64), array.shape)
    codes, distinct = factorize(values.ravel())
    indices = [MISSING if is_unobserved(state, states) else state_index(name, states, state) for state in distinct]
    return np.broadcast_to(np.array(indices, np.int64)[codes].reshape(values.shape), array.shape)


def _elements(array: VariableArray | None) -> list[Axis | None]:
    """The axes of an array of variables. A series may name the variables in its index."""
    if array is None:
        return []
    return [Axis("the variables", array, strict=False)] if len(array.shape) == 1 else [None] * len(array.shape)


def is_unobserved(value: Any, states: States) -> bool:
    """Return whether evidence is a missing value. None is one unless it names a state."""
    return is_missing(value) and not (value is None and None in states)


def read_assignment(packed: Packed, assignment: Mapping[Any, Any]) -> Ints:
    """Return the state index of every variable, from a mapping that must cover them all."""
    if not hasattr(assignment, "items"):
        raise EvidenceError(f"an assignment must map variables to states, not be a {type(assignment).__name__}")
    variables = packed.variables
    indices = np.full(len(variables), -1)
    for key, value in assignment.items():
        array = variables.array(key)
        if array is not None:
            indices[array.numbers] = state_indices(array, value)
        else:
            number = variables.number(key)
            indices[number] = state_index(key, variables.states(number), value)
    if (indices < 0).any():
        missing = map(variables.name, np.flatnonzero(indices < 0))
        raise EvidenceError(f"the assignment gives no state for {listing(missing)}")
    return indices
