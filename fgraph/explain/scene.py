"""Scenes: pictures that are laid out but belong to no format. Matplotlib, SVG, TikZ and DOT all read them.

Each builder takes a model, or plain nodes and edges. A variable's key is its name; the other keys are
`FactorKey(i)`, `CliqueKey(i)` and `SeparatorKey(i, j)`. All builders take the options of `SceneOptions`.
For any other picture, pass your own `Node.fitted(...)` and `Edge(...)` to `arrange`.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, TypedDict, Unpack

from ..core.model import Model, pack
from ..core.packing import Packed
from ..core.text import label
from ..core.variables import Name
from ..errors import ModelError
from ..models.bayesian import BayesianNetwork
from .layout import arrange, check_size
from .parts import Bar, Edge, Key, Node, Note, Scene

Pair = tuple[Key, Key]


@dataclass(frozen=True)
class FactorKey:
    """The key of a factor: its place in the list of factors. It can never equal a variable's name."""

    number: int


@dataclass(frozen=True)
class CliqueKey:
    """The key of a clique: its place in the list of cliques."""

    number: int


@dataclass(frozen=True)
class SeparatorKey:
    """The key of the separator between two cliques, which may be given in either order."""

    one: int
    other: int

    def __post_init__(self) -> None:
        for field, value in zip(("one", "other"), sorted((self.one, self.other))):
            object.__setattr__(self, field, value)


class SceneOptions(TypedDict, total=False):
    """What every builder takes. Mappings are by node key, or by a pair of keys for an edge."""

    layout: str  # "auto", "layers", "tree", "grid", "spring" or "circle"
    positions: Mapping[Key, Any] | None  # (x, y) with y up, such as another scene's `positions`
    roots: Sequence[Key]  # the nodes that trees hang from
    caption: str
    lines: Mapping[Key, Sequence[str]]  # text in place of a node's own
    shades: Mapping[Key, float]  # 1 for observed, 0.5 for soft evidence
    bars: Mapping[Key, Sequence[Bar]]
    notes: Mapping[Pair, Sequence[Note]]  # labels on edges
    dashed: Iterable[Pair]  # edges to draw dashed, such as fill edges
    downhill: Iterable[Pair]  # (upper, lower) for every edge, to get layers without arrows


def bayesian_scene(nodes: Any, edges: Iterable[Pair] = (), **options: Unpack[SceneOptions]) -> Scene:
    """Lay out a Bayesian network, or names and (parent, child) pairs, with parents above their children.

    >>> scene = bayesian_scene(["Rain", "Wet"], [("Rain", "Wet")], shades={"Wet": 1})
    >>> scene.node("Rain").y > scene.node("Wet").y, scene.edge("Rain", "Wet").directed
    (True, True)
    """
    if isinstance(nodes, Model):
        if not isinstance(nodes, BayesianNetwork):
            raise ModelError(f"a {type(nodes).__name__} has no directed edges")
        nodes, edges = nodes.variables, nodes.edges
    return _build(_variables(nodes), edges, options, directed=True)


def undirected_scene(nodes: Any, edges: Iterable[Pair] = (), **options: Unpack[SceneOptions]) -> Scene:
    """Lay out names and pairs, or the graph that joins a model's variables when they share a factor.

    >>> len(undirected_scene(fg.examples.asia()).edges)  # the moral graph
    10
    >>> undirected_scene("ABC", ["AB", "BC", "AC"], dashed=[("C", "A")]).edge("A", "C").dashed
    True
    """
    if _is_model(nodes):
        packed = _packed(nodes)
        check_size(len(packed.variables))
        nodes = packed.variables.names()
        edges = ((nodes[a], nodes[b]) for scope in packed.scope_lists() for a, b in combinations(scope, 2))
    return _build(_variables(nodes), edges, options)


def factor_graph_scene(
    variables: Any, factors: Iterable[tuple[str, Sequence[Name]]] = (), **options: Unpack[SceneOptions]
) -> Scene:
    """Lay out a model's factor graph, or variable names and a (name, scope) for each factor.

    Factor i has the key `FactorKey(i)`. One whose name is "" is a small square.

    >>> scene = factor_graph_scene(["A", "B"], [("f", ["A", "B"]), ("δ(B=1)", ["B"])])
    >>> scene.node(FactorKey(1)).lines, scene.edge_id("B", FactorKey(1))
    (('δ(B=1)',), 'fg-e2')
    """
    if _is_model(variables):
        packed = _packed(variables)
        check_size(len(packed.variables) + packed.factor_count)
        variables = packed.variables.names()
        factors = [(packed.factor_name(f), [variables[v] for v in s]) for f, s in enumerate(packed.scope_lists())]
    nodes, edges = _variables(variables), []
    for i, (name, scope) in enumerate(factors):
        nodes[FactorKey(i)] = "factor", _wrapped(label(name), 18)
        edges += [(FactorKey(i), variable) for variable in scope]
    return _build(nodes, edges, options)


def junction_tree_scene(
    cliques: Any,
    separators: Mapping[tuple[int, int], Sequence[Name]] | None = None,
    *,
    numbered: bool = False,
    **options: Unpack[SceneOptions],
) -> Scene:
    """Lay out a `JunctionTree` or its trace, or a list of cliques and {(i, j): their shared variables}.

    The tree's edge (i, j) becomes two edges, which join `SeparatorKey(i, j)` to `CliqueKey(i)` and to
    `CliqueKey(j)`. With `numbered`, the cliques are headed C1, C2, ...

    >>> scene = junction_tree_scene([("A", "B"), ("B", "C")], {(1, 0): ("B",)}, numbered=True)
    >>> scene.node(CliqueKey(0)).lines, scene.node(SeparatorKey(0, 1)).lines
    (('C1: A, B',), ('B',))
    """
    if hasattr(cliques, "separators"):
        cliques, separators = cliques.cliques, cliques.separators
    nodes: dict[Key, tuple[str, Sequence[str]]] = {
        CliqueKey(i): ("clique", clique_lines(clique, f"C{i + 1}: " if numbered else ""))
        for i, clique in enumerate(cliques)
    }
    edges = []
    for (i, j), shared in (separators or {}).items():
        nodes[SeparatorKey(i, j)] = "separator", clique_lines(shared)
        edges += [(CliqueKey(i), SeparatorKey(i, j)), (SeparatorKey(i, j), CliqueKey(j))]
    return _build(nodes, edges, options)


def clique_lines(names: Iterable[Name], heading: str = "") -> list[str]:
    """Return a set of variables as lines of text. No name is ever split.

    >>> clique_lines(["Smoking", "Bronchitis", "Cancer"])
    ['Smoking,', 'Bronchitis, Cancer']
    """
    words = [label(name) for name in names] or ["∅"]
    return _filled([heading + words[0], *words[1:]], 18)


def _wrapped(name: str, limit: int) -> list[str]:
    """Break a long name such as P(child | parents) after the bar and the commas."""
    if len(name) <= limit:
        return [name] if name else []
    child, bar, parents = name.partition(" | ")
    return [f"{child} |", *_filled(parents.split(", "), limit)] if bar else [name]


def _filled(words: list[str], limit: int) -> list[str]:
    limit = max(limit, int(2 * sum(map(len, words)) ** 0.5))  # a big clique grows wider as well as taller
    lines = words[:1]
    for word in words[1:]:
        lines[-1:] = [f"{lines[-1]}, {word}"] if len(lines[-1] + word) + 2 <= limit else [f"{lines[-1]},", word]
    return lines


def _is_model(thing: Any) -> bool:
    return isinstance(thing, Packed) or hasattr(thing, "to_factor_graph")


def _packed(model: Any) -> Packed:
    return model if isinstance(model, Packed) else pack(model)


def _variables(names: Iterable[Name]) -> dict[Key, tuple[str, Sequence[str]]]:
    return {name: ("variable", [label(name)]) for name in names}


def _build(
    texts: Mapping[Key, tuple[str, Sequence[str]]], pairs: Iterable[Pair], options: SceneOptions, directed: bool = False
) -> Scene:
    layout = options.get("layout", "auto")
    check_size(len(texts), layout=layout)
    lines, shades, bars = options.get("lines", {}), options.get("shades", {}), options.get("bars", {})
    nodes = [
        Node.fitted(key, kind, lines.get(key, own), shades.get(key, 0.0), bars.get(key, ()))
        for key, (kind, own) in texts.items()
    ]
    notes, dashed = options.get("notes", {}), set(map(frozenset, options.get("dashed", ())))
    edges: dict[frozenset[Key], Edge] = {}
    downhill = set(options.get("downhill", ()))
    for pair in pairs:
        a, b = pair[::-1] if tuple(pair[::-1]) in downhill else pair
        if a == b or a not in texts or b not in texts:
            raise ModelError(f"the edge ({a!r}, {b!r}) must join two different nodes of the picture")
        ends, its_notes = frozenset((a, b)), (*notes.get((a, b), ()), *notes.get((b, a), ()))
        if edges.setdefault(ends, Edge(a, b, directed, ends in dashed, its_notes)).source != a and directed:
            raise ModelError(f"the arcs between {a!r} and {b!r} make a cycle, which one arrow cannot show")
        check_size(len(nodes), len(edges), layout)
    return arrange(
        _matched(nodes),
        list(edges.values()),
        layout=layout,
        positions=options.get("positions"),
        roots=options.get("roots", ()),
        downhill=bool(downhill),
        caption=options.get("caption", ""),
    )


def _matched(nodes: list[Node]) -> list[Node]:
    """Give all variables one shape: circles of one size if every name fits in one, and otherwise pills."""
    plain = [node for node in nodes if node.kind == "variable" and not node.bars]
    size = max((node.width for node in plain), default=0.0)
    if all(node.is_circle for node in plain):
        changed = {node.key: replace(node, width=size, height=size, radius=size / 2) for node in plain}
    else:
        changed = {n.key: replace(Node.fitted(n.key, "clique", n.lines, n.shade), kind="variable") for n in plain}
    return [changed.get(node.key, node) for node in nodes]
