"""A factor graph without loops, hung from a root: its schedule, and the trace of its messages."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from ...core.factor import Factor
from ...core.text import label, listing
from ...core.traces import Choice, FactorNode, Message, MessageTrace, names_of
from ...core.variables import Name, State
from ...errors import ModelError, OptionError, TooLargeError
from .graph import Graph

Edge = tuple[Any, Any]  # (sender, receiver)
MOST_NEIGHBOURS = 3000


class Branch(NamedTuple):
    parent: Name
    factor: FactorNode
    children: list[Name]


class Tree:
    """`roots` has a variable of each tree. `outwards` has each factor that has children, after the one above it."""

    def __init__(self, graph: Graph, root: Name | None, schedule: Any) -> None:
        check_degrees(graph.neighbours.values())
        first = [] if root is None else [graph.names.name(graph.names.number(root))]
        self.graph = graph
        self.roots: list[Name] = []
        self.outwards: list[Branch] = []
        self._above: dict[Any, Any] = {}  # the neighbour towards the root
        reached = [y for x in (*first, *graph.variables) if x in graph.variables for y in self._search(x)]
        inward = [edge for x in reversed(reached) for edge in self._sent_with(x)]
        self.schedule = inward + [(receiver, sender) for sender, receiver in reversed(inward)]
        if schedule is not None:
            self.schedule = checked_schedule(graph, read_edges(graph, schedule))

    def _search(self, root: Name) -> list[Name]:
        """Return the variables of a new tree, nearest to its root first."""
        if root in self._above:
            return []
        self.roots.append(root)
        self._above[root] = None
        reached = [root]
        for x in reached:
            for f in self.graph.neighbours[x]:
                if f is not self._above[x]:
                    reached += self._hang(f, x)
        return reached

    def _hang(self, f: FactorNode, parent: Name) -> list[Name]:
        children = [x for x in f.scope if x != parent]
        if any(x in self._above for x in children):
            raise ModelError(
                f"this needs a tree or forest, but the factor over ({listing(f.scope)}) closes a loop; "
                "use junction_tree (exact), or loopy_bp (approximate)"
            )
        self._above |= {f: parent} | dict.fromkeys(children, f)
        if children:
            self.outwards.append(Branch(parent, f, children))
        return children

    def _sent_with(self, x: Name) -> Iterator[Edge]:
        """Yield the inward messages from a variable's own factors, from itself, and from the factor above if it may."""
        above = self._above[x]
        yield from ((f, x) for f in self.graph.neighbours[x] if len(f.scope) == 1)
        if above is not None:
            yield x, above
            if x == next(y for y in above.scope if y != self._above[above]):  # the first child sends last
                yield above, self._above[above]

    def trace(
        self,
        message: Mapping[Edge, Factor],
        beliefs: dict[Name, Factor],
        total: Factor,
        best: Mapping[Name, State] | None = None,
    ) -> MessageTrace:
        graph, choices = self.graph, []
        messages = [Message(a, b, values, self._above[a] == b) for (a, b), values in message.items()]
        if best is not None:
            choices = [Choice(None, {}, {x: best[x]}) for x in self.roots]
            choices += [
                Choice(f, {parent: best[parent]}, {x: best[x] for x in graph.in_order(children)})
                for parent, f, children in self.outwards
            ]
        maximize = best is not None
        return MessageTrace(
            graph.packed, graph.given, maximize, graph.factors, messages, total, beliefs, self.roots, choices
        )


def check_degrees(neighbours: Iterable[list[Any]]) -> None:
    """A node with d neighbours multiplies d^2 messages, where the engines share that work."""
    if (most := max(map(len, neighbours), default=0)) > MOST_NEIGHBOURS:
        raise TooLargeError(
            f"a node has {most:,} neighbours, and the textbook's code takes at most {MOST_NEIGHBOURS:,}",
            "Use the engine, without a trace",
        )


def read_edges(graph: Graph, schedule: Any) -> list[Edge]:
    """Return the messages that a user lists. A factor goes by its name, or as a trace prints it."""
    if isinstance(schedule, str) or not isinstance(schedule, Iterable):
        raise OptionError(f"the schedule must be a list of (sender, receiver) pairs, not {schedule!r:.60}")
    return [_read_edge(graph, pair, f"step {i} of the schedule") for i, pair in enumerate(schedule, 1)]


def _read_edge(graph: Graph, pair: Any, where: str) -> Edge:
    if not (isinstance(pair, (tuple, list)) and len(pair) in (2, len(Message._fields))):
        raise OptionError(f"{where} must be a pair (sender, receiver), not {pair!r:.60}")
    a, b = (end.name if isinstance(end, FactorNode) else end for end in pair[:2])

    def factors(x: Any, name: Any) -> list[FactorNode]:
        around = graph.neighbours.get(x, []) if x in graph.names else []
        return [f for f in around if name in names_of(f, graph.packed)]

    found: list[Edge] = [*((a, f) for f in factors(a, b)), *((f, b) for f in factors(b, a))]
    if len(found) == 1:
        return found[0]
    if found:
        raise OptionError(f"{where}: several edges join {label(a)} and {label(b)}; give the factors different names")
    for x in a, b:
        if x in graph.names and x in graph.variables:
            around = listing(graph.neighbours[x])
            raise OptionError(
                f"{where}: no edge joins {label(a)} and {label(b)}; the factors of {label(x)} are {around}"
            )
    raise OptionError(f"{where}: a message joins a variable and a factor, but neither {a!r} nor {b!r} is a variable")


def arrow(edge: Edge) -> str:
    return " → ".join(end.name if isinstance(end, FactorNode) else label(end) for end in edge)


def checked_schedule(graph: Graph, edges: list[Edge]) -> list[Edge]:
    """Raise unless each message comes after those that it is made from.

    The messages from evidence may be left out, and so may those to a factor on one variable, which nothing uses.
    """
    listed, leaves = set(edges), [f for f in graph.factors if len(f.scope) == 1]
    from_evidence: list[Edge] = [(f, f.scope[0]) for f in leaves if f.is_evidence]
    sent = dict.fromkeys(edge for edge in from_evidence if edge not in listed)
    for i, (sender, receiver) in enumerate(edges, 1):
        where = f"step {i} of the schedule sends {arrow((sender, receiver))}"
        if (sender, receiver) in sent:
            raise OptionError(f"{where} for the second time")
        needed = [(other, sender) for other in graph.neighbours[sender] if other != receiver]
        if late := [edge for edge in needed if edge not in sent]:
            raise OptionError(f"{where} too early: it is made from {listing(late, show=arrow)}, which must come first")
        sent[sender, receiver] = None
    sent |= dict.fromkeys((f.scope[0], f) for f in leaves)
    if missing := [(a, b) for a, around in graph.neighbours.items() for b in around if (a, b) not in sent]:
        raise OptionError(
            f"the schedule never sends {listing(missing, show=arrow)}; each edge needs a message each way"
        )
    return list(sent)
