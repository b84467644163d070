"""What the readers of Bayesian networks share: declaring variables, and checking all the tables at once."""

import math
import re
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..core.potentials import RESIDUE, Potential, Shape, Table
from ..core.text import listing
from ..errors import FormatError, ModelError
from ..models.bayesian import BayesianNetwork
from ..runtime.arrays import Floats
from .cpds import Takes, a_cycle, add_cpds, first_parent_fastest, rescale_rows
from .numerals import as_numbers, first_non_number, first_non_weight
from .source import MAX_AXES, MAX_ENTRIES, Source

if TYPE_CHECKING:
    from .markup import Document

# From the rows as a file gives them, and the family's shape, to the table or a potential.
Arrange = Callable[[Floats, Shape], Floats | Potential]
_POSITION = re.compile(r"\bposition\s*+=\s*+\(([^()]*+)\)")


class DraftNode(NamedTuple):
    """A variable. `where` is whatever its reader needs to point at a place in the file."""

    name: str
    number: int
    states: tuple[str, ...]
    where: Any


class _Cpd(NamedTuple):
    family: list[DraftNode]  # the parents, and then the child
    scope: list[int]
    shape: Shape
    start: int  # in the draft's words
    stop: int
    where: Any
    arrange: Arrange | None


class Draft:
    """A network as it is read. Numbers stay words until `finish`: NumPy's overhead for each table would cost
    more than parsing it."""

    def __init__(self, file: "Source | Document", takes: Takes = "probabilities") -> None:
        self.file, self.takes, self.network = file, takes, BayesianNetwork()
        self.error: Callable[[Any, object], FormatError] = file.error
        self.nodes: dict[str, DraftNode] = {}
        self._words: list[str] = []
        self._entries = 0
        self._cpds: list[_Cpd] = []

    def declare(self, name: str, states: Sequence[str], where: Any) -> DraftNode:
        if not name or name in self.nodes:
            cause = f"variable {name!r} is declared twice" if name else "a variable has no name"
            raise self.error(where, cause)
        if not 0 < len(states) == len(set(states)) or "" in states:
            found = listing(states) or "none"
            raise self.error(where, f"variable {name!r} needs states with different names, but lists {found}")
        node = self.nodes[name] = DraftNode(name, len(self.nodes), tuple(states), where)
        self.network._variables.add(name, node.states)
        return node

    def refuse(self, name: str, kind: str, where: Any) -> FormatError:
        return self.error(where, f"{name!r} is a {kind} node; only discrete chance nodes can be read")

    def family(self, parents: Sequence[str], child: str, where: Any) -> list[DraftNode]:
        """Return the parents and then the child."""
        try:
            return [*map(self.nodes.__getitem__, parents), self.nodes[child]]
        except KeyError as missing:
            try:
                self.network._variables.number(missing.args[0], ModelError)
            except ModelError as error:  # it suggests a near name
                raise self.error(where, error) from None
            raise

    def place(self, name: str, point: Sequence[float], y_down: bool) -> None:
        if len(point) == 2:
            self.network.positions[name] = point[0], 0.0 - point[1] if y_down else point[1]

    def place_by_property(self, name: str, text: str) -> None:
        """Take "position = (x, y)", as JavaBayes and Weka write it."""
        if found := _POSITION.search(text):
            self.place(name, coordinates(found[1]), y_down=True)

    def reserve(self, entries: int, where: Any) -> None:
        self._entries += entries
        if self._entries > MAX_ENTRIES:
            cause = f"with this table the network would have more than the limit of {MAX_ENTRIES:,} entries"
            raise self.error(where, cause)

    def row_count(self, family: list[DraftNode], where: Any) -> int:
        """Return the number of rows in a family's table, if there is room for it."""
        if len(family) > MAX_AXES:
            raise self.error(where, f"{family[-1].name!r} has more than the limit of {MAX_AXES - 1} parents")
        entries = math.prod([len(node.states) for node in family])
        self.reserve(entries, where)
        return entries // len(family[-1].states)

    def add_table(self, family: list[DraftNode], words: list[str], where: Any, arrange: Arrange | None = None) -> None:
        """Add a whole table in which the child runs fastest, and then the last parent unless it is to be arranged."""
        entries = self.row_count(family, where) * len(family[-1].states)
        if len(words) != entries:
            cause = f"should have {entries:,} numbers, but has {len(words):,}"
            raise self.error(where, f"the table of {family[-1].name!r} {cause}")
        self.add(family, words, where, arrange)

    def add(self, family: list[DraftNode], words: list[str], where: Any, arrange: Arrange | None) -> None:
        """Add a CPD that is made from these rows of probabilities."""
        start, scope, shape = len(self._words), [], []
        for node in family:
            scope.append(node.number)
            shape.append(len(node.states))
        self._words += words
        self._cpds.append(_Cpd(family, scope, tuple(shape), start, len(self._words), where, arrange))

    def add_uniform(self, family: list[DraftNode], where: Any) -> None:
        count, width = self.row_count(family, where), len(family[-1].states)
        self.add(family, [], where, lambda *_: np.full((count, width), 1 / width))

    def unconnected(self) -> list[DraftNode]:
        """Return the variables that are in no family so far."""
        used = {number for cpd in self._cpds for number in cpd.scope}
        return [node for node in self.nodes.values() if node.number not in used]

    def finish(self, start: Any) -> BayesianNetwork:
        """Return the network, or raise a `FormatError` at the line of its first fault."""
        if not self.nodes:
            raise self.error(start, "the file declares no variables")
        values = self._values()
        self._check_arcs()
        if len(self._cpds) < len(self.nodes):
            given = {cpd.scope[-1] for cpd in self._cpds}
            node = next(node for node in self.nodes.values() if node.number not in given)
            raise self.error(node.where, f"variable {node.name!r} has no probabilities; is the file cut short?")
        _, scopes, shapes, *_ = zip(*self._cpds)
        add_cpds(self.network, scopes, shapes, [self._potential(cpd, values) for cpd in self._cpds])
        return self.network

    def _potential(self, cpd: _Cpd, values: Floats) -> Potential:
        given = values[None, cpd.start : cpd.stop]
        if cpd.arrange is None:
            return Table(given, False)
        try:
            made = cpd.arrange(given.reshape(-1, cpd.shape[-1]), cpd.shape)
            if isinstance(made, Potential):
                return made.bind((), [node.states for node in cpd.family])
        except ModelError as error:
            raise self._fault(cpd, error) from None
        return Table(np.ascontiguousarray(made).reshape(1, -1), False)

    def _check_arcs(self) -> None:
        parents: list[list[int]] = [[]] * len(self.nodes)
        seen = set()
        for cpd in self._cpds:
            if (child := cpd.scope[-1]) in seen:
                raise self._fault(cpd, "it has one already")
            if len(set(cpd.scope)) < len(cpd.scope):
                raise self._fault(cpd, "a variable appears twice in it")
            seen.add(child)
            parents[child] = cpd.scope[:-1]
        if cycle := a_cycle(parents):
            names, members = [*self.nodes], set(cycle)
            path = listing([names[v] for v in (*cycle, cycle[0])], show=str).replace(", ", " -> ")
            last = next(cpd for cpd in reversed(self._cpds) if cpd.scope[-1] in members)
            raise self._fault(last, f"its parents would make the cycle {path}")

    def _values(self) -> Floats:
        """Return all the rows end to end, once each is known to be a distribution."""
        try:
            values = as_numbers(self._words)
        except ValueError:
            raise self._bad_word(*first_non_number(self._words)) from None
        if (at := first_non_weight(values, RESIDUE)) is not None:
            raise self._bad_word(at, f"a probability must be finite and not negative, not {self._words[at]:.40}")
        widths = np.array([cpd.shape[-1] for cpd in self._cpds], np.int64)
        counts = [(cpd.stop - cpd.start) // cpd.shape[-1] for cpd in self._cpds]
        if fault := rescale_rows(values, widths.repeat(counts)):
            if worse := rescale_rows(values, widths.repeat(counts), self.takes):
                raise self._bad_row(*worse)
            warnings.warn(f"{self._bad_row(*fault)}; such rows are scaled, as Hugin scales them", stacklevel=5)
        return values

    def _fault(self, cpd: _Cpd, cause: object) -> FormatError:
        return self.error(cpd.where, f"CPD of {cpd.family[-1].name!r}: {cause}")

    def _bad_word(self, word: int, cause: str) -> FormatError:
        cpd = next(cpd for cpd in self._cpds if cpd.stop > word)
        if isinstance(self.file, Source):
            cpd = cpd._replace(where=max(cpd.where, self.file.text.find(self._words[word], cpd.where)))
        return self._fault(cpd, cause)

    def _bad_row(self, word: int, total: float) -> FormatError:
        cpd = next(cpd for cpd in self._cpds if cpd.stop > word)
        width, row = cpd.shape[-1], ""
        if cpd.arrange in (None, first_parent_fastest):
            parents = cpd.family[-2::-1] if cpd.arrange else cpd.family[:-1]
            states = row_states((word - cpd.start) // width, parents)
            row = ", ".join(f"{node.name}={state}" for node, state in zip(parents, states))
        row = f"for {row}" if row else " ".join(self._words[word : word + width])
        return self._fault(cpd, f"the row {row:.200} sums to {total:.6g}, not 1")


def row_states(row: int, parents: Sequence[DraftNode]) -> list[str]:
    """Return the parents' states in this row of a table, in which the last parent runs fastest."""
    states = []
    for parent in parents[::-1]:
        row, state = divmod(row, len(parent.states))
        states.append(parent.states[state])
    return states[::-1]


def coordinates(text: str) -> list[float]:
    """Return the numbers of a position. One that makes no sense is dropped, as it is no part of the model."""
    try:
        numbers = [float(word) for word in text.strip().strip("()").replace(",", " ").split()]
    except ValueError:
        return []
    return numbers if math.isfinite(sum(numbers)) else []
