"""`Model`: what factor graphs, Markov networks and Bayesian networks have in common."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, Protocol, Self, TypeAlias, TypeVar

import numpy as np

from ..errors import ModelError
from .display import render
from .evidence import read_assignment
from .factor import Factor
from .locking import HOW_TO_CHANGE
from .packing import Packed
from .potentials import Block
from .text import listing
from .variables import Name, State, States, Variables, as_states

M = TypeVar("M", bound="Model")


class Model:
    """Variables, and factors over them whose product is an unnormalised distribution.

    `positions` is a dict {name: (x, y)}, in any unit and with y up, of where to draw variables.
    """

    def __init__(self) -> None:
        self.positions: dict[Name, tuple[float, float]] = {}
        self._variables = Variables()
        self._blocks: list[Block] = []
        self._packed: Packed | None = None

    def add_variable(self, name: Name, states: int | Iterable[State] = 2) -> None:
        """Declare a variable, with a number of states or a list of their names.

        >>> g = fg.FactorGraph()
        >>> g.add_variable("Rain", states=["no", "yes"])
        >>> g.variables, g.states("Rain")
        (('Rain',), ('no', 'yes'))
        """
        wanted, (known,) = as_states(name, states), self._variables.look_up([name])[1]
        if known is None:
            self._variables.add(name, wanted)
            self._packed = None
        elif tuple(known) != tuple(wanted):
            raise ModelError(f"variable {name!r} is already declared, with states {listing(known)}")

    @property
    def variables(self) -> tuple[Name, ...]:
        """The names of the variables, in the order declared."""
        return self._variables.names()

    def states(self, name: Name) -> tuple[State, ...]:
        """Return the states of a variable, in the order declared.

        >>> fg.examples.student().states("G")
        ('g1', 'g2', 'g3')
        """
        return tuple(self._variables.states(self._variables.number(name, ModelError)))

    @property
    def factors(self) -> Sequence[Factor]:
        """The factors in the order added. Each becomes a `Factor` only when it is looked at.

        >>> fg.examples.misconception().factors[0].scope
        ('A', 'B')
        """
        return _Factors(self._snapshot())

    def log_weight(self, assignment: Mapping[Any, Any]) -> float:
        """Return the log of the product of all factors at a full assignment.

        >>> round(math.exp(fg.examples.misconception().log_weight({"A": 0, "B": 1, "C": 1, "D": 0})))
        5000000
        """
        packed = self.pack()
        return packed.log_weight(read_assignment(packed, assignment))

    def energy(self, assignment: Mapping[Any, Any]) -> float:
        """Return the energy of a full assignment, which is minus its log weight.

        >>> g = fg.FactorGraph()
        >>> g.add_factor(["A", "B"], energy=[[0, 3], [3, 0]])
        >>> g.energy({"A": 0, "B": 1})
        3.0
        """
        return 0.0 - self.log_weight(assignment)

    def copy(self) -> Self:
        """Return a copy that can be changed without changing this model.

        >>> g = fg.examples.misconception()
        >>> g.copy().add_variable("E")
        >>> len(g.variables)
        4
        """
        other = self._as(type(self))
        vars(other).update({k: v.copy() for k, v in vars(self).items() if isinstance(v, (dict, set))})
        return other

    __copy__ = copy

    def pack(self) -> Packed:
        """Return the model as the flat arrays that algorithms read. Only an algorithm of your own needs this.

        >>> fg.examples.student().pack().factor_count
        5
        """
        return self._snapshot()

    def _snapshot(self) -> Packed:
        if self._packed is None or self._packed.may_change:
            self._packed = Packed(self._variables.copy(), tuple(self._blocks))
        self._packed.positions = self.positions
        return self._packed

    def _as(self, kind: type[M]) -> M:
        """Return a model of another class with the same variables and factors. Tables are shared."""
        other = kind()
        other._variables, other._blocks = self._variables.copy(), self._blocks.copy()
        other.positions = self.positions.copy()
        return other

    def _declare(self, names: list[Name], numbers: list[int | None], states: list[States]) -> np.ndarray:
        """Declare the variables that have no number yet, all or none. Return the scope as a block has it."""
        if None in numbers:
            new = [i for i, number in enumerate(numbers) if number is None]
            for i in new[1:]:  # `add` checks the first before it changes anything
                self._variables.check_new(names[i])
            for i in new:
                numbers[i] = self._variables.add(names[i], states[i]).first
        return np.array([numbers], np.int64)

    def _add_block(self, block: Block) -> None:
        if len(block.scopes):
            self._blocks.append(block)
        self._packed = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_packed": None}

    def _repr_html_(self) -> str:
        return render("model_html", self)

    def __repr__(self) -> str:
        variables, factors = len(self._variables), sum(len(block.scopes) for block in self._blocks)
        return f"<{type(self).__name__}: {variables:,} variables, {factors:,} factors>"


class _Factors(Sequence[Factor]):
    def __init__(self, packed: Packed) -> None:
        self._packed = packed

    def __len__(self) -> int:
        return self._packed.factor_count

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        return [self[i] for i in chosen] if isinstance(chosen, range) else self._packed.headed_factor(chosen)

    def __setitem__(self, index: int, factor: Factor) -> None:
        raise ModelError(f"a model's factors cannot be changed; take the values of one, {HOW_TO_CHANGE}")

    def __repr__(self) -> str:
        return f"[{listing(self, show=lambda factor: f'<Factor over ({listing(factor.scope)})>')}]"


def refuse_foreign(model: Any) -> None:
    """Raise, with the name of its converter, if this is another library's model."""
    for cls in type(model).__mro__:
        if (library := cls.__module__.partition(".")[0]) in ("pgmpy", "pyagrum", "hmmlearn"):
            raise ModelError(
                f"this {type(model).__name__} is {library}'s; convert it first, with fg.from_{library}(model)"
            )


class HasFactorGraph(Protocol):
    def to_factor_graph(self) -> Model: ...


ModelLike: TypeAlias = Model | Packed | HasFactorGraph


def pack(model: ModelLike) -> Packed:
    """Pack a model, or anything else that can give a factor graph."""
    if isinstance(model, Model):
        return model.pack()
    if isinstance(model, Packed):
        return model
    refuse_foreign(model)
    if not hasattr(model, "to_factor_graph"):
        hint = (
            "; call it first"
            if callable(model)
            else "; to load a file, use fg.read"
            if isinstance(model, (str, PathLike))
            else "; convert it first, with fg.from_networkx"
            if hasattr(model, "is_multigraph")
            else ""
        )
        raise ModelError(f"expected a factor graph or a network, not {type(model).__name__}{hint}")
    return model.to_factor_graph().pack()
