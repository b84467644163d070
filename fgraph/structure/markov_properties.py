"""The pairwise, local and global Markov properties: what a graph says about a distribution."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from typing import TYPE_CHECKING, Any

from ..core.factor import Factor
from ..core.text import Grid, Tabular, listing, more
from ..errors import ModelError, OptionError, TooLargeError
from .graphs import read_structure
from .independence import TOLERANCE, Independence, Joint, check_statement, check_tolerance, read_joint
from .statements import Statement, Verdict, statement_of

if TYPE_CHECKING:
    import networkx as nx

Groups = tuple[set[int], set[int], set[int]]  # x, y and given

MAX_VARIABLES = {"pairwise": 200, "local": 2000, "global": 12}
MAX_DIRECTED_GLOBAL = 9
MAX_WORK = 2**28  # statements times table entries


def markov_property(model: Any, kind: str) -> "Statements":
    """List the independences that a model's graph, or a networkx graph, asserts. `kind` is one of:

    - "pairwise": two variables that are not neighbours are independent given all the others.
    - "local": a variable is independent of all the others given its neighbours.
    - "global": any two sets are independent given a set that separates them. It lists each piece that a set
      cuts off against all that is left. Every other separation follows from those.

    In a directed graph, "the others" are the non-descendants, parents take the place of neighbours, and
    separation is d-separation. The three lists allow 200, 2,000 and 12 variables (9 if directed).

    >>> fg.markov_property(fg.examples.student(), "local")
    local Markov property
    ---------------------
    D ⊥ I, S
    I ⊥ D
    G ⊥ S | D, I
    S ⊥ D, G, L | I
    L ⊥ D, I, S | G
    """
    if not isinstance(kind, str) or kind not in MAX_VARIABLES:
        raise OptionError(f"kind must be one of {listing(MAX_VARIABLES)}, not {kind!r}")
    structure = read_structure(model)
    _check_size(len(structure.nodes), MAX_VARIABLES[kind], kind)
    graph = structure.to_networkx(numbered=True)
    found = {"pairwise": _pairwise, "local": _local, "global": _global}[kind](graph)
    return Statements(kind, [statement_of(structure.variables, *groups) for groups in found])


def _check_size(size: int, limit: int, kind: str) -> None:
    if size > limit:
        raise TooLargeError(
            f"the {kind} Markov property is listed for up to {limit:,} variables, not {size:,}; "
            "separated and d_separated decide one statement in a graph of any size"
        )


def _others_and_boundary(graph: "nx.Graph", v: int) -> tuple[set[int], set[int]]:
    import networkx as nx

    if graph.is_directed():
        return set(graph) - {v} - nx.descendants(graph, v), set(graph.predecessors(v))
    return set(graph) - {v}, set(graph[v])


def _pairwise(graph: "nx.Graph") -> Iterator[Groups]:
    for v in graph:
        others, boundary = _others_and_boundary(graph, v)
        for u in sorted(others - boundary):
            if graph.is_directed() or v < u:  # without directions, (u, v) would say the same again
                yield {v}, {u}, others - {u}


def _local(graph: "nx.Graph") -> Iterator[Groups]:
    for v in graph:
        others, boundary = _others_and_boundary(graph, v)
        if others != boundary:
            yield {v}, others - boundary, boundary


def _global(graph: "nx.Graph") -> Iterator[Groups]:
    import networkx as nx

    if not graph.is_directed():
        yield from _cuts(graph)
        return
    _check_size(len(graph), MAX_DIRECTED_GLOBAL, "directed global")
    # d-separation is separation in the moral graph of the variables named and their ancestors.
    for ancestral in _subsets(graph):
        if all(ancestral.issuperset(graph.predecessors(v)) for v in ancestral):
            yield from _cuts(nx.moral_graph(graph.subgraph(ancestral)))


def _cuts(graph: "nx.Graph") -> Iterator[Groups]:
    import networkx as nx

    for given in _subsets(graph):
        rest = set(graph) - given
        pieces = sorted(nx.connected_components(graph.subgraph(rest)), key=min)
        for piece in pieces if len(pieces) > 2 else pieces[:-1]:  # two pieces make one statement; one, none
            yield piece, rest - piece, given


def _subsets(nodes: Iterable[int]) -> Iterator[set[int]]:
    ordered = sorted(nodes)
    return (set(subset) for size in range(len(ordered) + 1) for subset in combinations(ordered, size))


class Statements(Tabular, Sequence[Statement]):
    """The answer of `markov_property`: a sequence of `Statement`s.

    >>> list(fg.markov_property(fg.examples.misconception(), "global"))
    [B ⊥ D | A, C, A ⊥ C | B, D]
    """

    def __init__(self, kind: str, statements: list[Statement]) -> None:
        self.kind, self._statements = kind, statements

    def __len__(self) -> int:
        return len(self._statements)

    def __getitem__(self, index: Any) -> Any:
        return self._statements[index]

    def _grid(self, limit: int | None) -> Grid:
        rows = [[str(statement)] for statement in self[:limit]]
        note = more(len(self), limit, "statements") if self else "The graph asserts no independence"
        return Grid([f"{self.kind} Markov property"], rows, note=note)


def is_markov(
    distribution: Any, graph: Any = None, kind: str = "global", *, tolerance: float = TOLERANCE
) -> "MarkovCheck":
    """Test each statement of `markov_property(graph, kind)` on a `Factor` or a small model.

    The graph is a networkx graph or a model, and by default the distribution's own. Global implies local, and
    local implies pairwise. If the distribution has no zeros, pairwise implies global as well.

    >>> fg.is_markov(fg.examples.moussouris(), fg.examples.misconception())
    The global Markov property holds
    statement     verdict  because
    ------------  -------  -------
    B ⊥ D | A, C  holds
    A ⊥ C | B, D  holds
    """
    if graph is None and isinstance(distribution, Factor):
        raise ModelError("a Factor has no graph of its own; give one as the second argument")
    return check_property(read_joint(distribution), distribution if graph is None else graph, kind, tolerance)


def check_property(joint: Joint, graph: Any, kind: str, tolerance: float) -> "MarkovCheck":
    check_tolerance(tolerance)
    nodes = read_structure(graph).variables
    if missing := listing(name for name in joint.variables if name not in nodes):
        raise ModelError(f"the graph has no node for {missing}")
    if stray := listing(name for name in nodes if name not in joint.variables):
        raise ModelError(f"the distribution has no variable {stray}")
    statements, entries = markov_property(graph, kind), joint.table._table.size
    if len(statements) * entries > MAX_WORK:
        raise TooLargeError(
            f"{len(statements):,} statements are too many to test on a table of {entries:,} entries; "
            "their product may be up to 2^28"
        )
    return MarkovCheck(kind, [check_statement(joint.table, statement, tolerance) for statement in statements])


class MarkovCheck(Verdict):
    """The answer of `is_markov`, true or false in an `if`. It keeps all the `results`, and the `failures`.

    >>> import networkx as nx
    >>> answer = fg.is_markov(fg.examples.misconception(), nx.path_graph("ABCD"), "pairwise")
    >>> bool(answer), [failure.statement for failure in answer.failures]
    (False, [A ⊥ D | B, C])
    """

    def __init__(self, kind: str, results: list[Independence]) -> None:
        self.kind, self.results = kind, results
        self.failures = [result for result in results if not result]

    def __bool__(self) -> bool:
        return not self.failures

    def _grid(self, limit: int | None) -> Grid:
        shown = sorted(self.results, key=bool)[:limit]  # failures first, so that shortening cannot hide them
        rows = [[str(result.statement), "holds" if result else "fails", result.reason] for result in shown]
        title = f"The {self.kind} Markov property {'holds' if self else 'fails'}"
        return Grid(["statement", "verdict", "because"], rows, title, more(len(self.results), limit, "statements"))
