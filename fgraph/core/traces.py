"""What an algorithm did, as plain data. `trace=True` puts one of these in `result.trace`.

Every number here is read from the tables that the engine computed for the answer.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import mul
from typing import Any, NamedTuple

from .errors import UnknownKeyError
from .factor import Factor
from .packing import Packed
from .text import label
from .variables import Name, State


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
        from ..explain.traces import trace_text

        return trace_text(self, **options)

    def to_html(self, **options: Any) -> str:
        """Return a self-contained page that steps through the algorithm. The options are as for text.

        >>> fg.infer(fg.examples.asia(), trace=True).trace.to_html()[:15]
        '<!DOCTYPE html>'
        """
        from ..explain.traces import trace_html

        return trace_html(self, **options)

    def to_latex(self, **options: Any) -> str:
        """Return the steps as LaTeX: a fragment, or a document with `standalone=True`.

        >>> "documentclass" in fg.infer(fg.examples.asia(), trace=True).trace.to_latex(standalone=True)
        True
        """
        from ..explain.traces import trace_latex

        return trace_latex(self, **options)

    def _repr_html_(self) -> str:
        from ..explain.traces import trace_in_notebook

        return trace_in_notebook(self)

    def __repr__(self) -> str:
        return self.to_text()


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
        """Return all the messages into a node."""
        return self._arriving.get(node, [])

    def inputs(self, message: Message) -> list[Message]:
        """Return the messages that this one is computed from: all into its source, but the one coming back."""
        return [other for other in self.arriving(message.source) if other.source != message.target]

    def message(self, source: Any, target: Any) -> Factor:
        """Return the raw message between two nodes. A factor may be given by its name, or as it is printed."""
        for message in self.arriving(target) or self.messages:
            ends = zip((message.source, message.target), (source, target))
            if all(wanted in self._names(end) for end, wanted in ends):
                return message.values
        raise UnknownKeyError(f"no message goes from {label(source)} to {label(target)}")

    def _names(self, end: Any) -> list[Any]:
        if not isinstance(end, FactorNode):
            return [end]
        is_cpd = end.number is not None and self._packed.conditional[end.number]
        letter = "f" if is_cpd else end.name[0] if end.is_evidence else None
        return [end, end.name, *([f"{letter}_{label(end.scope[-1])}"] if letter and end.scope else [])]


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
        return dict(self.overlaps())

    def overlaps(self) -> Iterator[tuple[tuple[int, int], int]]:
        """Yield the items of `clique_graph` one by one, since they can be quadratically many."""
        holding: dict[Name, list[int]] = {}
        for i, clique in enumerate(self.cliques):
            for name in clique:
                holding.setdefault(name, []).append(i)
        for i, clique in enumerate(self.cliques):
            shared = Counter(j for name in clique for j in holding[name] if j > i)
            yield from (((i, j), shared[j]) for j in sorted(shared))

    def potential(self, clique: int) -> Factor:
        """Return the product of a clique's factors."""
        return self._over(clique, [node.table for node in self.assignment[clique]])

    def belief(self, clique: int) -> Factor:
        """Return a clique's calibrated belief: its potential times all its messages, not normalised."""
        return self._over(
            clique, [self.potential(clique), *(message.values for message in self.arriving(clique))]
        )

    def separator_belief(self, clique: int, other: int) -> Factor:
        """Return the product of the two messages between neighbouring cliques."""
        return self.message(clique, other) * self.message(other, clique)

    def _over(self, clique: int, factors: Sequence[Factor]) -> Factor:
        variables = self._packed.variables
        return reduce(
            mul, factors, Factor._ones(variables.states_by_name(map(variables.number, self.cliques[clique])))
        )


class Sweep(NamedTuple):
    """The state of loopy belief propagation after one sweep."""

    beliefs: Mapping[Name, Factor]
    residual: float
    log_z: float | None  # the Bethe estimate; max-product has none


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
