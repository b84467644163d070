"""What an algorithm did, as plain data. `trace=True` puts one of these in `result.trace`.

Every number here is read from the tables that the engine computed for the answer.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from numbers import Integral
from operator import mul
from typing import Any, NamedTuple

import numpy as np

from ..errors import OptionError, TooLargeError, UnknownKeyError
from ..runtime.arrays import Floats
from .display import render
from .factor import Factor
from .packing import Packed
from .text import label, listing
from .variables import Name, State

MAX_LOOPY_MESSAGES = 2**16  # entries in one sweep's messages; a larger run records only its beliefs


@dataclass(frozen=True, eq=False)
class FactorNode:
    """A factor with a name: one of the model's, one that stands for evidence, or one made by elimination.

    >>> fg.sum_product(fg.examples.burglary(), {"J": 1}, trace=True).trace.factors[-2:]
    [P(M | A), δ(J=1)]
    """

    name: str
    table: Factor
    number: int | None = None  # its place in `model.factors`, if it is one of those
    is_evidence: bool = False

    @property
    def scope(self) -> tuple[Name, ...]:
        return self.table.scope

    def __repr__(self) -> str:
        return self.name


class ModelFactor(FactorNode):
    """One of the model's factors, with no table until it is looked at. A wide structured one has none that fits."""

    number: int
    _packed: Packed

    def __init__(self, packed: Packed, number: int) -> None:
        vars(self).update(name=packed.factor_name(number), number=number, _packed=packed)

    @cached_property
    def table(self) -> Factor:
        return self._packed.factor(self.number)

    @property
    def scope(self) -> tuple[Name, ...]:
        block, row = self._packed.locate(self.number)
        return tuple(map(self._packed.variables.name, block.scopes[row].tolist()))


@dataclass(eq=False, repr=False)
class Trace:
    """The base of all traces. Each prints as text, and renders as an HTML page or as LaTeX."""

    _packed: Packed
    evidence: Mapping[Any, Any]

    def to_text(self, **options: Any) -> str:
        """Return the steps as text. The options are `normalized`, `full`, `max_steps` and `max_rows`.

        >>> print(fg.sum_product(fg.examples.burglary(), trace=True).trace.to_text(normalized=True))
        Sum-product
        ...
        """
        return render("trace_text", self, **options)

    def to_html(self, **options: Any) -> str:
        """Return a self-contained page that steps through the algorithm. The options are as for text.

        >>> fg.infer(fg.examples.asia(), trace=True).trace.to_html()[:15]
        '<!DOCTYPE html>'
        """
        return render("trace_html", self, **options)

    def to_latex(self, **options: Any) -> str:
        """Return the steps as LaTeX: a fragment, or a document with `standalone=True`.

        >>> "documentclass" in fg.infer(fg.examples.asia(), trace=True).trace.to_latex(standalone=True)
        True
        """
        return render("trace_latex", self, **options)

    def _repr_html_(self) -> str:
        return render("trace_in_notebook", self)

    def __repr__(self) -> str:
        return self.to_text()

    def _names(self, end: Any) -> list[Any]:
        """Return the ways in which a user may name one end of a message."""
        if not isinstance(end, FactorNode):
            return [end]
        is_cpd = end.number is not None and self._packed.conditional[end.number]
        letter = "f" if is_cpd else end.name[0] if end.is_evidence else None
        return [end, end.name, *([f"{letter}_{label(end.scope[-1])}"] if letter and end.scope else [])]


class Message(NamedTuple):
    """One message. Each end is a variable's name or a `FactorNode`; in a junction tree, a clique's number.

    >>> last = fg.sum_product(fg.examples.burglary(), trace=True).trace.messages[-1]
    >>> last.source, last.target, last.inward
    (P(M | A), 'M', False)
    """

    source: Any
    target: Any
    values: Factor  # raw, as the textbooks print it; `.normalize()` gives the other convention
    inward: bool  # towards the root


class Choice(NamedTuple):
    """One step of backtracking: the best states for some variables, given those chosen before.

    >>> fg.max_product(fg.examples.burglary(), {"J": 1, "M": 1}, trace=True).trace.backtracking[1]
    Choice(factor=P(A | B, E), given={'B': 0}, chosen={'E': 0, 'A': 1})
    """

    factor: FactorNode | None  # None at a root, whose state maximises its max-marginal
    given: dict[Name, State]
    chosen: dict[Name, State]


@dataclass(eq=False, repr=False)
class _Passing(Trace):
    maximize: bool
    factors: list[FactorNode]  # the model's, then those for evidence
    messages: list[Message]  # in schedule order: inward, then outward
    total: Factor  # over no variables: Z, or with `maximize` the best weight
    beliefs: dict[Name, Factor]  # of each variable, from its own component alone and not normalised

    @cached_property
    def _arriving(self) -> dict[Any, list[Message]]:
        arriving: dict[Any, list[Message]] = {}
        for message in self.messages:
            arriving.setdefault(message.target, []).append(message)
        return arriving

    def arriving(self, node: Any) -> list[Message]:
        """Return all the messages into a node.

        >>> [m.source for m in fg.sum_product(fg.examples.burglary(), trace=True).trace.arriving("B")]
        [P(A | B, E), P(B)]
        """
        return self._arriving.get(node, [])

    def inputs(self, message: Message) -> list[Message]:
        """Return the messages that this one is computed from: all into its source, but the one coming back.

        >>> trace = fg.sum_product(fg.examples.burglary(), trace=True).trace
        >>> [(m.source, m.target) for m in trace.inputs(trace.messages[-1])]
        [('A', P(M | A))]
        """
        return [other for other in self.arriving(message.source) if other.source != message.target]

    def message(self, source: Any, target: Any) -> Factor:
        """Return the raw message between two nodes. A factor may be given by its name, or as it is printed.

        >>> fg.sum_product(fg.examples.burglary(), {"J": 1}, trace=True).trace.message("f_J", "A").values
        array([0.05, 0.9 ])
        """
        for message in self.arriving(target) or self.messages:
            ends = zip((message.source, message.target), (source, target))
            if all(wanted in self._names(end) for end, wanted in ends):
                return message.values
        raise UnknownKeyError(f"no message goes from {label(source)} to {label(target)}")


@dataclass(eq=False, repr=False)
class MessageTrace(_Passing):
    """Sum-product or max-product on a tree: every message, in both directions.

    >>> trace = fg.sum_product(fg.examples.burglary(), {"J": 1, "M": 1}, trace=True).trace
    >>> trace.message("f_J", "A").values, trace.beliefs["B"].values.round(8)
    (array([0.05, 0.9 ]), array([0.00149186, 0.00059224]))
    """

    roots: list[Name]  # one for each component
    backtracking: list[Choice]  # empty for sum-product


class EliminationStep(NamedTuple):
    """One row of Koller and Friedman's table.

    >>> fg.variable_elimination(fg.examples.misconception(), order=["A"], trace=True).trace.steps[0]
    EliminationStep(variable='A', used=(f1, f4), involved=('A', 'B', 'D'), new=τ1, entries=8)
    """

    variable: Name
    used: tuple[FactorNode, ...]
    involved: tuple[Name, ...]  # the scope of their product
    new: FactorNode
    entries: int  # in that product, which is what the step costs


@dataclass(eq=False, repr=False)
class EliminationTrace(Trace):
    """Variable elimination: the factors that each step used and made.

    >>> result = fg.variable_elimination(fg.examples.misconception(), variables=["D"], trace=True)
    >>> [(step.variable, step.used, step.involved) for step in result.trace.steps]
    [('A', (f1, f4), ('A', 'B', 'D')), ('B', (f2, τ1), ('B', 'C', 'D')), ('C', (f3, τ2), ('C', 'D'))]
    """

    factors: list[FactorNode]  # the model's, reduced by the evidence, then those for likelihoods
    steps: list[EliminationStep]
    remaining: list[FactorNode]  # their product is over the query variables, and sums to Z
    query: tuple[Name, ...]
    observed: dict[Name, State]  # the variables with one possible state, which are in no table

    @property
    def width(self) -> int:
        """The induced width of the steps."""
        return max((len(step.involved) for step in self.steps), default=1) - 1

    @cached_property
    def result(self) -> Factor:
        """The product of the remaining factors, not normalised."""
        return reduce(mul, (node.table for node in self.remaining), Factor([], 1.0))


@dataclass(eq=False, repr=False)
class JunctionTreeTrace(_Passing):
    """Every stage of the junction tree algorithm. Cliques are numbered from 0, and shown as C1, C2, ...

    A method takes a clique as its number, as it is shown, or as its variables in any order.

    >>> trace = fg.infer(fg.examples.misconception(), trace=True).trace
    >>> trace.cliques, trace.separator_belief(1, 0).values.ravel()
    ([('A', 'B', 'D'), ('B', 'C', 'D')], array([ 600200., 1300130., 5100510.,  201000.]))
    """

    moral_edges: list[tuple[Name, Name]]
    order: tuple[Name, ...]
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
        holding: dict[Name, list[int]] = {}
        for i, clique in enumerate(self.cliques):
            for name in clique:
                holding.setdefault(name, []).append(i)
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
        parent, path = dict(self.separators.keys()), [self._number(clique)]
        while path[-1] in parent:
            path.append(parent[path[-1]])
        # Only the edges between the old root and the new one turn round, and they go last.
        turned = list(zip(path, path[1:]))[::-1]
        on_path = set(path)
        links = [link for link in self.separators if link[0] not in on_path] + [(j, i) for i, j in turned]
        shared = self.separators | {(j, i): self.separators[i, j] for i, j in turned}
        values = {(message.source, message.target): message.values for message in self.messages}
        inward = [Message(i, j, values[i, j], True) for i, j in links]
        outward = [Message(j, i, values[j, i], False) for i, j in links[::-1]]
        return replace(self, messages=inward + outward, separators={link: shared[link] for link in links})

    def _number(self, clique: Any) -> int:
        if isinstance(clique, Integral) and 0 <= int(clique) < len(self.cliques):
            return int(clique)
        members = set(clique) if isinstance(clique, (list, tuple, set, frozenset)) else None
        for i, names in enumerate(self.cliques):
            if set(names) == members or (isinstance(clique, str) and clique == f"C{i + 1}"):
                return i
        known = (f"{i} is C{i + 1} ({listing(names, show=label)})" for i, names in enumerate(self.cliques))
        raise UnknownKeyError(f"there is no clique {clique!r}; {listing(known, 8, str)}")

    def _over(self, clique: int, factors: Sequence[Factor]) -> Factor:
        variables = self._packed.variables
        return reduce(mul, factors, Factor._ones(variables.states_by_name(map(variables.number, self.cliques[clique]))))


class Sweep(NamedTuple):
    """The state of loopy belief propagation after one sweep."""

    beliefs: Mapping[Name, Factor]
    residual: float
    log_z: float | None  # the Bethe estimate; max-product has none
    log_messages: Floats | None = None  # flat, for `LoopyTrace.messages` to read


@dataclass(eq=False, repr=False)
class LoopyTrace(Trace):
    """Loopy belief propagation, sweep by sweep.

    >>> trace = fg.loopy_bp(fg.examples.misconception(), trace=True).trace
    >>> round(trace.sweeps[-1].beliefs["A"][1], 4), round(trace.sweeps[-1].log_z, 4)
    (0.4344, 16.867)
    """

    maximize: bool
    schedule: str
    damping: float
    converged: bool
    sweeps: list[Sweep]

    def messages(self, sweep: int = -1) -> Iterator[tuple[FactorNode, Name, Factor]]:
        """Yield (factor, variable, message) as they stood after `sweeps[sweep]`, each scaled to sum to 1.

        A factor on one variable always sends itself, and is left out. A variable sends the product of its
        other messages.

        >>> trace = fg.loopy_bp(fg.examples.misconception(), trace=True).trace
        >>> [(factor, variable) for factor, variable, _ in trace.messages()][:3]
        [(f1, 'A'), (f1, 'B'), (f2, 'B')]
        """
        if not (isinstance(sweep, Integral) and -len(self.sweeps) <= sweep < len(self.sweeps)):
            raise OptionError(f"sweep must be from 0 to {len(self.sweeps) - 1}, not {sweep!r}")
        if (logs := self.sweeps[sweep].log_messages) is None:
            raise TooLargeError(f"messages are recorded only up to {MAX_LOOPY_MESSAGES:,} entries a sweep")
        packed, start = self._packed, 0
        for f in np.flatnonzero(np.diff(packed.scopes[0]) > 1).tolist():
            node = ModelFactor(packed, f)
            for name in node.scope:
                states = packed.variables.states(packed.variables.number(name))
                own = logs[start : (start := start + len(states))]
                yield node, name, Factor._of({name: states}, own, is_log=True).normalize()

    def message(self, factor: Any, variable: Name, sweep: int = -1) -> Factor:
        """Return one of `messages`. The factor is given by its name, or as it is printed.

        >>> ring = fg.examples.misconception()
        >>> trace = fg.loopy_bp(ring, schedule="parallel", damping=0, trace=True).trace
        >>> (46 * trace.message("f1", "A", sweep=0).values).round()
        array([35., 11.])
        """
        for node, name, values in self.messages(sweep):
            if name == variable and factor in self._names(node):
                return values
        raise UnknownKeyError(
            f"no message from {label(factor)} to {label(variable)} is recorded; give a factor over two or more "
            "variables, and then one of them"
        )
