"""Names and states. Algorithms see a variable only as a number: its place in the order of declaration."""

import math
import operator
from bisect import bisect_right
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from collections.abc import Set as AbstractSet
from itertools import product
from numbers import Integral, Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..errors import EvidenceError, FGraphError, ModelError
from ..runtime.arrays import Ints
from .text import label, listing

Name: TypeAlias = Hashable
Names: TypeAlias = Name | Iterable[Name]  # one variable, several, or an array of them
State: TypeAlias = Hashable
States: TypeAlias = Sequence[State]  # a tuple of names, or a range where the states have none


def as_states(name: Name, states: int | Iterable[State], what: str = "") -> States:
    """Check a variable's states, given as a count or as names. Errors call it `what`, if that is given."""
    result: States
    if type(states) is int and states > 0:
        return range(states)
    what = what or f"variable {name!r}"
    if isinstance(states, (str, AbstractSet, bool)) or not isinstance(states, (Iterable, Integral)):
        raise ModelError(f"{what}: states must be a count or a list of names, not {states!r}")
    if isinstance(states, Iterable):
        result = tuple(states.tolist() if isinstance(states, np.ndarray) else states)
        try:
            distinct = len(set(result))
        except TypeError:
            raise ModelError(f"{what}: state names must be hashable") from None
        if distinct < len(result):
            raise ModelError(f"{what} has the same state twice: {listing(result)}")
    else:
        result = range(states)
    if not result:
        raise ModelError(f"{what} needs at least one state")
    return result


def state_index(name: Name, states: States, state: Any) -> int:
    """Find a state by its name, never by its position: in ("yes", "no"), 1 would not mean yes."""
    if isinstance(state, Hashable) and type(state).__name__ != "NAType":
        if state in states:
            return states.index(state)
        # Files and command lines hold only text, so 1 and "1" find each other.
        text = str(int(state) if isinstance(state, float) and state.is_integer() else state)
        spelled = [i for i, candidate in enumerate(states) if str(candidate) == text]
        if isinstance(state, Real):  # a column with a gap is saved as 1.0, 2.0
            spelled = spelled or [i for i, candidate in enumerate(states) if candidate == f"{text}.0"]
        if len(spelled) == 1:
            return spelled[0]
    raise EvidenceError(f"variable {name!r} has no state {state!r}; its states are {listing(states)}")


def as_names(names: Any, known: Any = ()) -> list[Name]:
    """Read a list of names. A string, or a tuple that is a `known` name, is one name."""
    if type(names) is list:
        return names.copy()
    if isinstance(names, AbstractSet) and not hasattr(names, "mapping") and names not in known:
        raise ModelError(f"give the variables {listing(names)} as a list, since a set has no order")
    if isinstance(names, (str, AbstractSet)) and isinstance(names, Hashable):
        return [names]
    if isinstance(names, VariableArray):
        return list(names.ravel())
    if not isinstance(names, Iterable) or (isinstance(names, tuple) and names in known):
        return [names]
    return names.tolist() if isinstance(names, np.ndarray) else list(names)


class Declaration(NamedTuple):
    """One variable (shape None), or an array of variables numbered from `first`."""

    name: Name
    first: int
    shape: tuple[int, ...] | None
    states: States

    def element(self, number: int) -> Name:
        if self.shape is None:
            return self.name
        rest, indices = int(number) - self.first, []
        for size in reversed(self.shape):
            rest, index = divmod(rest, size)
            indices.append(index)
        return (self.name, *reversed(indices))

    def number(self, indices: tuple[Any, ...]) -> int | None:
        """Return the number of the element at these indices, or None if there is none."""
        if self.shape is None or len(indices) != len(self.shape):
            return None
        offset = 0
        for index, size in zip(map(operator.index, indices), self.shape):
            if not 0 <= index < size:
                return None
            offset = offset * size + index
        return self.first + offset


class VariableArray:
    """Many variables with the same states, made by `add_variables`. It indexes like a NumPy array.

    A single element is just its name, which is the array's name followed by its indices.

    >>> x = fg.FactorGraph().add_variables("x", shape=(3, 4), states=2)
    >>> x[:, 1:].shape, x[2, 0]
    ((3, 3), ('x', 2, 0))
    """

    def __init__(self, declaration: Declaration, numbers: Ints | None = None) -> None:
        self.is_whole = numbers is None
        if numbers is None:
            assert declaration.shape is not None
            numbers = declaration.first + np.arange(math.prod(declaration.shape)).reshape(declaration.shape)
        self.declaration = declaration
        self.numbers = numbers

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return self.numbers.shape

    @property
    def size(self) -> int:
        """The number of variables."""
        return self.numbers.size

    @property
    def T(self) -> "VariableArray":
        """The array with its axes reversed."""
        return VariableArray(self.declaration, self.numbers.T)

    def reshape(self, *shape: Any) -> "VariableArray":
        """Return the same variables in another shape.

        >>> x = fg.FactorGraph().add_variables("x", shape=(2, 3))
        >>> x.reshape(3, 2)[1, 0]
        ('x', 0, 2)
        """
        return VariableArray(self.declaration, self.numbers.reshape(*shape))

    def ravel(self) -> "VariableArray":
        """Return the same variables along one axis.

        >>> x = fg.FactorGraph().add_variables("x", shape=(2, 3))
        >>> x.ravel()[3]
        ('x', 1, 0)
        """
        return self.reshape(-1)

    def roll(self, shift: int, axis: int = 0) -> "VariableArray":
        """Shift the elements round, as np.roll does. It gives the neighbours on a ring or a torus.

        >>> x = fg.FactorGraph().add_variables("x", shape=(2, 3))
        >>> x.roll(1, axis=1)[0, 0]
        ('x', 0, 2)
        """
        return VariableArray(self.declaration, np.roll(self.numbers, shift, axis))

    def __getitem__(self, index: Any) -> Any:
        chosen = self.numbers[index]
        return VariableArray(self.declaration, chosen) if chosen.ndim else self.declaration.element(chosen)

    def __len__(self) -> int:
        return len(self.numbers)

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __repr__(self) -> str:
        name, _, _, states = self.declaration
        return f"VariableArray({name!r}, shape={self.shape}, states={len(states)})"


class Variables:
    """The side table from names to numbers and states. An array of any size takes one entry."""

    def __init__(self) -> None:
        self._declarations: list[Declaration] = []
        self._firsts: list[int] = []
        self._singles: dict[Name, Declaration] = {}
        self._arrays: dict[Name, Declaration] = {}
        self._like_elements: dict[tuple[Name, int], Name] = {}  # singles named by tuples, by head and length
        self._count = 0
        self._names: tuple[Name, ...] = ()

    def copy(self) -> "Variables":
        other = Variables()
        other.__dict__ = {k: v.copy() if isinstance(v, (list, dict)) else v for k, v in vars(self).items()}
        return other

    def check_new(self, name: Name) -> None:
        """Raise unless `name` could be declared."""
        if isinstance(name, VariableArray):
            raise ModelError(f"{name!r} is many variables; use add_factors, or pick one element")
        try:
            taken = name in self._singles or (self._arrays and (name in self._arrays or name in self))
        except TypeError:
            raise ModelError(f"{name!r} cannot name a variable, because it is not hashable") from None
        if taken:
            raise ModelError(f"the name {name!r} is already declared")

    def add(self, name: Name, states: States, shape: tuple[int, ...] | None = None) -> Declaration:
        self.check_new(name)
        declaration = Declaration(name, self._count, shape, states)
        if shape is None:
            self._singles[name] = declaration
            if isinstance(name, tuple) and name:
                self._like_elements.setdefault((name[0], len(name)), name)
        else:
            if other := self._like_elements.get((name, len(shape) + 1)):
                raise ModelError(f"the elements of array {name!r} would clash with variable {other!r}")
            self._arrays[name] = declaration
        self._declarations.append(declaration)
        self._firsts.append(self._count)
        self._count += 1 if shape is None else math.prod(shape)
        return declaration

    def find(self, name: Any) -> int | None:
        """Return the number of a variable, or None if there is no such variable."""
        try:
            if name in self._singles:
                return self._singles[name].first
            if not (isinstance(name, tuple) and name and name[0] in self._arrays):
                return None
            return self._arrays[name[0]].number(name[1:])
        except TypeError:
            return None

    def look_up(self, names: Sequence[Any]) -> tuple[list[int | None], list[States | None]]:
        """Return each variable's number and states, or None for both if there is no such variable."""
        numbers = [*map(self.find, names)]
        return numbers, [None if number is None else self.declaration(number).states for number in numbers]

    def number(self, name: Any, error: type[FGraphError] = EvidenceError) -> int:
        """Return the number of a variable, or raise an error that suggests a near name."""
        number = self.find(name)
        if number is None:
            from difflib import get_close_matches

            known = {label(d.name).lower(): d.name for d in self._declarations[:10_000] if d.shape is None}
            near = get_close_matches(label(name).lower(), known, n=1)
            hint = f"did you mean {known[near[0]]!r}?" if near else f"there are {listing(self, 10) or 'none'}"
            if isinstance(name, tuple) and name and name[0] in self._singles:
                hint = f"a tuple is one name, so give {name[0]!r} by itself, or several variables as a list"
            raise error(f"there is no variable {name!r}; {hint}")
        return number

    def array(self, key: Any, error: type[FGraphError] = EvidenceError) -> VariableArray | None:
        """Return the array that `key` is or names, or None if it is neither."""
        if isinstance(key, VariableArray):
            if self._arrays.get(key.declaration.name) != key.declaration:
                raise error(f"{key!r} belongs to another model")
            return key
        if self._arrays and isinstance(key, Hashable) and key in self._arrays:
            return VariableArray(self._arrays[key])
        return None

    def numbers(self, names: Any, error: type[FGraphError] = EvidenceError) -> Ints:
        """Return the numbers of one name or array, or of a list or set of them."""
        if isinstance(names, AbstractSet) and names not in self:
            return np.sort(self.numbers(list(names), error))
        found: list[int] = []
        for name in [names] if self.array(names, error) is not None else as_names(names, self):
            array = self.array(name, error)
            found += [self.number(name, error)] if array is None else array.numbers.ravel().tolist()
        return np.array(found, np.int64)

    def distinct_numbers(self, names: Any) -> Ints:
        """Return `numbers`, with each only where it first comes."""
        return np.fromiter(dict.fromkeys(self.numbers(names).tolist()), np.int64)

    def name(self, number: Any) -> Name:
        return self.declaration(number).element(number)

    def states(self, number: int) -> States:
        return self.declaration(number).states

    def states_by_name(self, numbers: Iterable[int]) -> Mapping[Name, States]:
        return {self.name(number): self.states(number) for number in numbers}

    def declaration(self, number: int) -> Declaration:
        return self._declarations[bisect_right(self._firsts, number) - 1 if self._arrays else number]

    def cardinalities(self) -> Ints:
        sizes = np.array([len(d.states) for d in self._declarations], np.int64)
        return np.repeat(sizes, np.diff([*self._firsts, self._count])) if self._arrays else sizes

    def names(self) -> tuple[Name, ...]:
        if len(self._names) != self._count:
            self._names = tuple(self)
        return self._names

    def __iter__(self) -> Iterator[Name]:
        for name, _, shape, _ in self._declarations:
            yield from [name] if shape is None else product([name], *map(range, shape))

    def __contains__(self, name: Any) -> bool:
        return self.find(name) is not None

    def __len__(self) -> int:
        return self._count
