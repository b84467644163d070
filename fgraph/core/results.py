"""The two kinds of answer: `Marginals` and `Assignment`."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import RangeError, UnknownKeyError
from ..runtime.arrays import Flags, Floats, Ints, spans
from . import frames
from .evidence import Evidence, Findings
from .factor import Factor
from .inputs import numbers
from .own_results import read_log, read_marginals, read_states
from .packing import Packed
from .text import Grid, Tabular, exp_text, label, more, number
from .variables import Name, Names, State, VariableArray

if TYPE_CHECKING:
    import pandas as pd


OWN_METHOD = "own method"


def checked_exp(log_value: float, what: str, instead: str) -> float:
    """Return exp(log_value), or raise rather than pass off an overflow as inf or an underflow as 0."""
    if math.isfinite(log_value) and not -708 < log_value < 709:
        raise RangeError(f"{what} is {exp_text(log_value)}, which a float cannot hold; use {instead}")
    return math.exp(log_value)


@dataclass(eq=False, repr=False)
class _Result(Tabular, Mapping[Name, Any]):
    _packed: Packed
    _evidence: Evidence
    _: KW_ONLY
    method: str
    exact: bool
    converged: bool = True
    residuals: Floats = field(default_factory=lambda: np.empty(0))
    trace: Any = None
    _known: Ints | None = None  # the variables that it covers, in the order asked for, if not all

    @property
    def evidence(self) -> Mapping[Any, Any]:
        """The evidence, as it was given."""
        return self._evidence.given

    @property
    def iterations(self) -> int:
        """The number of sweeps that an iterative method made."""
        return len(self.residuals)

    @property
    def residual(self) -> float:
        """How far the last sweep was from a fixed point. `residuals` has every sweep's."""
        return float(self.residuals[-1]) if len(self.residuals) else 0.0

    def __getitem__(self, key: Any) -> Any:
        variables = self._packed.variables
        if isinstance(key, list):
            raise UnknownKeyError(f"look up one variable at a time, not {key!r:.60}; `only` keeps several")
        array = variables.array(key, UnknownKeyError)
        numbers = variables.number(key, UnknownKeyError) if array is None else array.numbers
        if self._known is not None and not self._covers[numbers].all():
            raise UnknownKeyError(f"{key!r} was not among the variables asked for")
        return self._one(int(numbers)) if array is None else self._many(array)

    @cached_property
    def _covers(self) -> Flags:
        if self._known is None:
            return np.ones(len(self._packed.cards), bool)
        return np.bincount(np.asarray(self._known), minlength=len(self._packed.cards)) > 0

    def _one(self, variable: int) -> Any:
        raise NotImplementedError

    def _many(self, array: VariableArray) -> np.ndarray:
        raise NotImplementedError

    def __iter__(self) -> Iterator[Name]:
        variables = self._packed.variables
        return iter(variables) if self._known is None else map(variables.name, self._known.tolist())

    def __len__(self) -> int:
        return len(self._packed.variables) if self._known is None else len(self._known)

    def _status(self) -> str:
        if self.exact:
            return f"{self.method}, exact"
        if not len(self.residuals):
            return f"{self.method}, approximate" + ("" if self.converged else ", NOT converged")
        state = "converged" if self.converged else "NOT converged"
        return f"{self.method}, approximate, {state} after {self.iterations} sweeps (residual {self.residual:.2g})"


@dataclass(eq=False, repr=False)
class Marginals(_Result):
    """The distribution of each variable given the evidence: a mapping from names to `Factor`s.

    Indexing with an array of variables gives an array with one more axis, for the states. `log_z` is the
    natural log of the total weight, evidence included; for a Bayesian network that is log P(evidence).
    `exact`, `converged` and `method` say how far to trust it.

    >>> result = fg.infer(fg.examples.misconception(), {"C": 0})
    >>> result["B"]
    B  probability
    -  -----------
    0  0.940621
    1  0.0593789
    >>> result.exact, round(result.z)
    (True, 1701110)
    """

    _probabilities: Floats
    log_z: Any  # a float, or None from a method that has no estimate of it
    _: KW_ONLY
    _bounds: tuple[float, float] = (-math.inf, math.inf)
    _joint: Factor | None = None

    @classmethod
    def from_dict(
        cls,
        tables: Mapping[Name, Any],
        log_z: float | None = None,
        *,
        model: Any = None,
        evidence: Findings = None,
        method: str = OWN_METHOD,
        exact: bool = False,
        converged: bool = True,
        residuals: Any = (),
    ) -> "Marginals":
        """Return the result of an algorithm of your own. Each table is a list, a dict from states, or a `Factor`.

        With a `model`, the tables are checked against its states, and those of observed variables may be left out.

        >>> fg.Marginals.from_dict({"Rain": {"no": 0.8, "yes": 0.2}}, method="a guess")
        Marginals (a guess, approximate)
        variable  state  probability
        --------  -----  -----------
        Rain      no     0.8
                  yes    0.2
        """
        packed, observed, probabilities, known = read_marginals(tables, model, evidence)
        facts = _facts(method, exact, converged, residuals)
        return Marginals(packed, observed, probabilities, read_log("log_z", log_z), **facts, _known=known)

    @property
    def log_z_bounds(self) -> tuple[float, float]:
        """Guaranteed lower and upper bounds on log Z. They are infinite where the method has none."""
        return (self.log_z, self.log_z) if self.exact and self.log_z is not None else self._bounds

    @property
    def z(self) -> float:
        """The total weight itself."""
        if self.log_z is None:
            raise AttributeError(f"{self.method} gives no estimate of Z")
        return checked_exp(self.log_z, "Z", "log_z")

    @property
    def joint(self) -> Factor:
        """The whole joint distribution. Only `brute_force` has it; see `fg.joint` for the other methods."""
        if self._joint is None:
            raise AttributeError(f"{self.method} does not build the joint table; use brute_force or joint")
        return self._joint

    def only(self, variables: Names) -> "Marginals":
        """Return the same answer for just these variables.

        >>> list(fg.infer(fg.examples.misconception()).only(["A", "C"]))
        ['A', 'C']
        """
        known = self._packed.variables.distinct_numbers(variables)
        if self._known is not None and len(missing := known[~self._covers[known]]):
            name = self._packed.variables.name(missing[0])
            raise UnknownKeyError(f"{name!r} was not among the variables asked for")
        return replace(self, _known=known)

    def to_dict(self) -> dict[Name, dict[Any, float]]:
        """Return the marginals as plain dicts: {variable: {state: probability}}.

        >>> fg.infer(fg.examples.sprinkler(), {"W": 1}).to_dict()["W"]
        {0: 0.0, 1: 1.0}
        """
        return {name: factor.to_dict() for name, factor in self.items()}

    def to_pandas(self) -> "pd.DataFrame":
        """Return a data frame with a row for each state of each variable. Its `attrs` say whether it is exact.

        >>> fg.infer(fg.examples.sprinkler(), variables=["R"]).to_pandas()
          variable  state  probability
        0        R      0          0.5
        1        R      1          0.5
        """
        packed = self._packed
        known = np.arange(len(packed.cards)) if self._known is None else self._known
        states = [state for v in known.tolist() for state in packed.variables.states(v)]
        columns = {
            "variable": frames.index(self).repeat(packed.cards[known]),
            "state": frames.index(states),
            "probability": self._probabilities[spans(packed.state_start[known], packed.cards[known])],
        }
        return frames.with_status(frames.frame(columns, range(len(states))), self, "converged", "log_z")

    def _one(self, variable: int) -> Factor:
        declared, first = (self._packed.variables.declaration(variable), self._packed.state_start.item(variable))
        states = {declared.element(variable): declared.states}
        return Factor._of(states, self._probabilities[first : first + len(declared.states)])

    def _many(self, array: VariableArray) -> Floats:
        view = self._packed.view_of(self._probabilities, array)
        return self._probabilities[self._packed.states_of_array(array)] if view is None else view.copy()

    def _grid(self, limit: int | None) -> Grid:
        rows = [
            [label(name) if i == 0 else "", label(state), number(p)]
            for name in islice(self, limit)
            for i, (state, p) in enumerate(self[name].items())
        ]
        title = f"Marginals ({self._status()})"
        if self.log_z is not None:
            title += f", log Z = {self.log_z:.10g}"
        if (
            self.exact
            and self.log_z is not None
            and self.evidence
            and self._evidence.is_event
            and self._packed.is_normalized
        ):
            title += f", P(evidence) = {exp_text(self.log_z)}"
        if not self.exact and self._bounds != (-math.inf, math.inf):
            title += ", with the truth between {:.10g} and {:.10g}".format(*self._bounds)
        return Grid(["variable", "state", "probability"], rows, title, more(len(self), limit, "variables"))


@dataclass(eq=False, repr=False)
class Assignment(_Result):
    """One state for each variable, the observed ones included: a mapping from names to states.

    Indexing with an array of variables gives an array of states. `log_weight` is the natural log of its
    unnormalised weight, and no assignment's is above `log_weight_bound`. `exact` means proven best,
    or for `k_most_probable`, proven to have its rank.

    >>> best = fg.most_probable(fg.examples.misconception())
    >>> dict(best), round(best.weight), best.exact
    ({'A': 0, 'B': 1, 'C': 1, 'D': 0}, 5000000, True)
    """

    _indices: Ints
    log_weight: Any  # a float, or None from `from_dict` with no model
    _: KW_ONLY
    _bound: float = math.inf

    @classmethod
    def from_dict(
        cls,
        states: Mapping[Name, State],
        log_weight: float | None = None,
        *,
        model: Any = None,
        evidence: Findings = None,
        method: str = OWN_METHOD,
        exact: bool = False,
        converged: bool = True,
        residuals: Any = (),
    ) -> "Assignment":
        """Return the result of a search of your own. A `model` checks the states, and gives the log weight.

        >>> guess = fg.Assignment.from_dict({"A": 0, "B": 1, "C": 1, "D": 0}, model=fg.examples.misconception())
        >>> round(guess.weight), guess.exact
        (5000000, False)
        """
        packed, observed, indices, total = read_states(states, read_log("log_weight", log_weight), model, evidence)
        return Assignment(packed, observed, indices, total, **_facts(method, exact, converged, residuals))

    @property
    def log_weight_bound(self) -> float:
        """A guaranteed upper bound on the best log weight. It is infinite where the method has none."""
        return (
            self.log_weight if self.exact and self._bound == math.inf and self.log_weight is not None else self._bound
        )

    @property
    def weight(self) -> float:
        """The unnormalised weight. For a Bayesian network it is P(assignment), evidence included."""
        return checked_exp(-self.energy, "the weight", "log_weight")

    @property
    def energy(self) -> float:
        """Minus the log weight."""
        if self.log_weight is None:
            raise AttributeError("this assignment has no weight; give from_dict its model or its log_weight")
        return 0.0 - self.log_weight

    def to_pandas(self) -> "pd.Series":
        """Return a series of states, indexed by variable. Its `attrs` say whether it is proven best.

        >>> fg.most_probable(fg.examples.misconception()).to_pandas().tolist()
        [0, 1, 1, 0]
        """
        import pandas as pd

        states = pd.Series(frames.index(self.values()), frames.index(self, "variable"), name="state")
        return frames.with_status(states, self, "converged", "log_weight")

    def _one(self, variable: int) -> Any:
        return self._packed.variables.states(variable)[self._indices[variable]]

    def _many(self, array: VariableArray) -> np.ndarray:
        return state_array(array.declaration.states)[self._indices[array.numbers]]

    def _grid(self, limit: int | None) -> Grid:
        rows = [[label(name), label(self[name])] for name in islice(self, limit)]
        title = f"Assignment ({self._status()})"
        if self.log_weight is not None:
            title += f", log weight = {self.log_weight:.10g}"
        if not self.exact and self._bound < math.inf:
            title += f", and none is above {self._bound:.10g}"
        return Grid(["variable", "state"], rows, title, more(len(self), limit, "variables"))


def _facts(method: str, exact: bool, converged: bool, residuals: Any) -> dict[str, Any]:
    changes = numbers(residuals, "residuals").astype(float).ravel()
    return {"method": str(method), "exact": bool(exact), "converged": bool(converged), "residuals": changes}


def as_marginals(result: Any, packed: Packed, evidence: Findings = None, method: str = OWN_METHOD) -> Marginals:
    """Return marginals as this model lays them out. They may be a plain dict, or a result that was made without it."""
    if not isinstance(result, Marginals):
        return Marginals.from_dict(result, model=packed, evidence=evidence, method=method)
    if result._packed is packed:
        return result
    packed, observed, probabilities, known = read_marginals(result, packed, evidence)
    facts = _facts(result.method, result.exact, result.converged, result.residuals)
    return Marginals(packed, observed, probabilities, result.log_z, **facts, _known=known, _bounds=result._bounds)


def state_array(states: Any) -> np.ndarray:
    """Return states as a 1-D array, without letting NumPy turn mixed names into one type."""
    plain = len(set(map(type, states))) == 1 and isinstance(states[0], (int, float, str))
    return np.array(states) if plain else np.fromiter(states, object, len(states))


ENOUGH_SAMPLES = 50  # with a smaller effective size, even the standard errors are not to be trusted
