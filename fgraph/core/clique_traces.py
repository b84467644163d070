"""What the junction tree algorithm did, as plain data."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from numbers import Integral
from typing import Any, NamedTuple, NoReturn

from ..errors import OptionError, UnknownKeyError
from .algebra import product
from .factor import Factor
from .text import label, listing
from .traces import FactorNode, Message, _Passing
from .variables import Name, State


@dataclass(eq=False, repr=False)
class JunctionTreeTrace(_Passing):
    """Every stage of the junction tree algorithm. Cliques are numbered from 0, and shown as C1, C2, ...

    A method takes a clique as its number, as it is shown, or as its variables in any order.

    >>> trace = fg.infer(fg.examples.misconception(), trace=True).trace
    >>> trace.cliques, trace.separator_belief(1, 0).values.ravel()
    ([('A', 'B', 'D'), ('B', 'C', 'D')], array([ 600200., 1300130., 5100510.,  201000.]))
    """

    moral_edges: list[tuple[Name, Name]]
    order: tuple[Name, ...]  # empty if the cliques were given
    fill_edges: list[tuple[Name, Name, Name]]  # (the variable being eliminated, one end, the other end)
    cliques: list[tuple[Name, ...]]
    separators: dict[tuple[int, int], tuple[Name, ...]]  # the maximum spanning tree, as (child, parent)
    assignment: list[list[FactorNode]]  # for each clique, its factors
    best: dict[Name, State]  # the assignment that backtracking found; empty unless `maximize`

    @cached_property
    def clique_graph(self) -> dict[tuple[int, int], int]:
        """For each two cliques that overlap, the number of variables that they share."""
        return dict(self._overlaps())

    def _overlaps(self) -> Iterator[tuple[tuple[int, int], int]]:
        """Yield the items of `clique_graph` one by one, since they can be quadratically many."""
        holding = cliques_holding(self.cliques)
        for i, clique in enumerate(self.cliques):
            shared = Counter(j for name in clique for j in holding[name] if j > i)
            yield from (((i, j), shared[j]) for j in sorted(shared))

    def message(self, source: Any, target: Any) -> Factor:
        """Return the raw message between two neighbouring cliques.

        >>> fg.infer(fg.examples.misconception(), trace=True).trace.message("C1", "C2").scope
        ('B', 'D')
        """
        return super().message(self._number(source), self._number(target))

    def potential(self, clique: Any) -> Factor:
        """Return the product of a clique's factors.

        >>> fg.infer(fg.examples.misconception(), trace=True).trace.potential(["A", "B", "D"])[0, 0, 0]
        3000.0
        """
        i = self._number(clique)
        return self._over(i, [node.table for node in self.assignment[i]])

    def belief(self, clique: Any) -> Factor:
        """Return a clique's calibrated belief: its potential times all its messages, not normalised.

        >>> round(fg.infer(fg.examples.misconception(), trace=True).trace.belief("C1").values.sum())
        7201840
        """
        i = self._number(clique)
        return self._over(i, [self.potential(i), *(message.values for message in self.arriving(i))])

    def separator_belief(self, clique: Any, other: Any) -> Factor:
        """Return the product of the two messages between neighbouring cliques.

        >>> round(fg.infer(fg.examples.misconception(), trace=True).trace.separator_belief(0, 1)[0, 0])
        600200
        """
        return self.message(clique, other) * self.message(other, clique)

    def rooted_at(self, clique: Any) -> "JunctionTreeTrace":
        """Return the trace with another clique as the root. The messages are the same, in another order.

        >>> trace = fg.infer(fg.examples.misconception(), trace=True).trace
        >>> [(m.source, m.target) for m in trace.rooted_at(["B", "C", "D"]).messages]
        [(0, 1), (1, 0)]
        """
        links = turned_towards(list(self.separators), self._number(clique))
        shared = self.separators | {(j, i): names for (i, j), names in self.separators.items()}
        values = {(message.source, message.target): message.values for message in self.messages}
        inward = [Message(i, j, values[i, j], True) for i, j in links]
        outward = [Message(j, i, values[j, i], False) for i, j in links[::-1]]
        return replace(self, messages=inward + outward, separators={link: shared[link] for link in links})

    def _number(self, clique: Any) -> int:
        return clique_number(self.cliques, clique)

    def _over(self, clique: int, factors: Sequence[Factor]) -> Factor:
        return product(self._ones(*self.cliques[clique]), *factors)


class Absorption(NamedTuple):
    """One step of Hugin: the receiver's table is multiplied by the new separator over the old."""

    sender: Factor
    old_separator: Factor
    new_separator: Factor
    before: Factor  # the receiver's table
    after: Factor


@dataclass(eq=False, repr=False)
class HuginTrace(JunctionTreeTrace):
    """The junction tree algorithm in the Hugin form. Each message is the ratio of a separator's tables."""

    absorptions: list[Absorption]  # one for each message

    def rooted_at(self, clique: Any) -> NoReturn:
        raise OptionError("Hugin's messages depend on the root, so give root= to hugin itself")


def cliques_holding(cliques: Sequence[tuple[Name, ...]]) -> dict[Name, list[int]]:
    """Return, for each variable, the numbers of the cliques that have it."""
    holding: dict[Name, list[int]] = {}
    for i, clique in enumerate(cliques):
        for name in clique:
            holding.setdefault(name, []).append(i)
    return holding


def clique_number(cliques: Sequence[tuple[Name, ...]], clique: Any) -> int:
    """Find a clique that is given as its number, as it is shown, or as its variables in any order."""
    if isinstance(clique, Integral) and 0 <= int(clique) < len(cliques):
        return int(clique)
    members = set(clique) if isinstance(clique, (list, tuple, set, frozenset)) else None
    for i, names in enumerate(cliques):
        if set(names) == members or (isinstance(clique, str) and clique == f"C{i + 1}"):
            return i
    known = (f"{i} is C{i + 1} ({listing(names, show=label)})" for i, names in enumerate(cliques))
    raise UnknownKeyError(f"there is no clique {clique!r}; {listing(known, 8, str)}")


def turned_towards(inward: list[tuple[int, int]], root: int) -> list[tuple[int, int]]:
    """Return the inward edges for another root. Only those between the two roots turn round, and they go last."""
    parent, path = dict(inward), [root]
    while path[-1] in parent:
        path.append(parent[path[-1]])
    on_path = set(path)
    return [edge for edge in inward if edge[0] not in on_path] + [(j, i) for i, j in pairwise(path)][::-1]
