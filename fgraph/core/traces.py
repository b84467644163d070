"""What an algorithm did, as plain data. `trace=True` puts one of these in `result.trace`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple

from ..errors import OptionError, TooLargeError, UnknownKeyError
from .algebra import ONE, product
from .display import render
from .factor import Factor
from .packing import Packed
from .text import label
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

    _packed: Any  # the model, `Packed`, or None if its factors are not tables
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

    def _repr_html_(self) -> str | None:
        return None if self._packed is None else render("trace_in_notebook", self)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>" if self._packed is None else self.to_text()

    def _ones(self, *names: Name) -> Factor:
        return ones(self._packed, names)

    def _names(self, end: Any) -> list[Any]:
        return names_of(end, self._packed)


def ones(packed: Packed | None, names: Sequence[Name]) -> Factor:
    """Return the factor that is 1 everywhere. A table has these variables, so that it can be shown."""
    if packed is None:
        return ONE
    return Factor._ones(packed.variables.states_by_name(map(packed.variables.number, names)))


def names_of(end: Any, packed: Packed) -> list[Any]:
    """Return the ways in which a user may name one end of a message."""
    if not isinstance(end, FactorNode):
        return [end]
    is_cpd = end.number is not None and packed.conditional[end.number]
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
        return product(*(node.table for node in self.remaining), self._ones())


class Sweep(NamedTuple):
    """The state of loopy belief propagation after one sweep."""

    beliefs: Mapping[Name, Factor]
    residual: float
    log_z: float | None  # the Bethe estimate; max-product has none
    messages: Iterable[tuple[FactorNode, Name, Factor]] | None = None  # None if they were too many to keep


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
    residual_is_change: bool = False  # of a message; otherwise it is how far the factors' and variables' beliefs differ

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
        if (messages := self.sweeps[sweep].messages) is None:
            raise TooLargeError(f"messages are recorded only up to {MAX_LOOPY_MESSAGES:,} entries a sweep")
        return iter(messages)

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
