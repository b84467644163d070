"""From whatever the user wants to see, and the options of `draw`, to a scene."""

import os
from collections.abc import Mapping
from itertools import combinations
from typing import Any, TypedDict, Unpack

import numpy as np

from ..core.clique_traces import JunctionTreeTrace
from ..core.evidence import Evidence
from ..core.model import Model, pack, refuse_foreign
from ..core.packing import Packed
from ..core.results import Assignment, Marginals
from ..core.text import listing
from ..core.traces import MessageTrace, Trace
from ..core.variables import Names
from ..errors import ModelError, OptionError, TooLargeError
from ..inference.exact.junction_tree import JunctionTree
from ..models.bayesian import BayesianNetwork
from ..models.markov import MarkovNetwork
from ..structure.chordal import Triangulation
from . import overlays
from .chains import DRAWN, chain_scene
from .layout import MAX_NODES, UNPLACED, check_size
from .layout.saved import usable_positions
from .parts import Scene
from .scene import (
    CliqueKey,
    FactorKey,
    SceneOptions,
    bayesian_scene,
    factor_graph_scene,
    junction_tree_scene,
    undirected_scene,
)

VIEWS = ("directed", "undirected", "factor-graph", "junction-tree")
_VIEW_HINTS = ". The undirected one is the moral graph; for fill edges, draw triangulate(model)"
_FILE_SUFFIXES = (".png", ".pdf", ".svg")
_MOST_NUMBERED_FACTORS, _MOST_LAYERED_VARIABLES = 24, 12


class PictureOptions(TypedDict, total=False):
    """The options that `draw` and the exports share. `draw` describes them."""

    result: Marginals | Assignment | None
    view: str | None
    variables: Any
    positions: Mapping[Any, Any] | None
    layout: str
    factor_names: bool | None
    normalized: bool


def scene_of(thing: Any, evidence: Any = None, **options: Unpack[PictureOptions]) -> Scene:
    """Return the scene that `draw` would show.

    >>> scene = scene_of(fg.examples.asia(), {"D": 1})
    >>> scene.node("D").lines, scene.node("D").shade
    (('D', '= 1'), 1.0)
    """
    if unknown := [name for name in options if name not in PictureOptions.__annotations__]:
        raise OptionError(f"a picture has no option {unknown[0]!r}; it has {listing(PictureOptions.__annotations__)}")
    if isinstance(thing, DRAWN):
        return chain_scene(thing, evidence, options)
    if isinstance(evidence, os.PathLike) or (isinstance(evidence, str) and evidence.endswith(_FILE_SUFFIXES)):
        raise OptionError("the second argument is evidence; to save a picture, use draw(...).figure.savefig(path)")
    if isinstance(thing, Triangulation):
        thing = thing.graph
    if hasattr(thing, "is_directed"):
        return _networkx_scene(thing, evidence, options)
    packed = _packed(thing)
    observed, result = _what_is_known(thing, packed, evidence, options.get("result"))
    view, variables = _view(thing, packed, options.get("view")), options.get("variables")
    extras: SceneOptions = {"layout": options.get("layout", "auto"), "positions": options.get("positions")}
    _remark(extras, overlays.result_caption(result))
    if isinstance(thing, (MessageTrace, JunctionTreeTrace)):
        extras["notes"] = overlays.message_notes(thing, options.get("normalized", False))
        _remark(extras, overlays.message_caption(thing, options.get("normalized", False)))
    if view == "junction-tree":
        if result is not None or variables is not None:
            raise OptionError("a junction tree's nodes are cliques, so it takes no result or variables")
        _remark(extras, f"evidence: {overlays.evidence_text(observed)}" if observed.given else "")
        return _tree_scene(thing, packed, extras)
    shown = _shown(packed, variables, extras)
    if extras["positions"] is None and extras["layout"] == "auto" and packed.positions:
        extras["positions"] = usable_positions(packed.positions, [*map(packed.variables.name, shown)])
    extras.update(overlays.variable_overlays(packed, shown, observed, result))
    if isinstance(thing, MessageTrace):
        return _message_scene(thing, shown, options.get("factor_names"), extras)
    return _model_scene(packed, view, shown, options.get("factor_names"), extras)


def _what_is_known(thing: Any, packed: Packed, evidence: Any, result: Any) -> tuple[Evidence, Any]:
    """Return the evidence and the result, wherever among the arguments they were given."""
    answers = (Marginals, Assignment)
    if result is None and isinstance(evidence, answers):
        result, evidence = evidence, None
    if result is None and isinstance(thing, answers):
        result = thing
    if result is not None:
        result = overlays.on_model(result, packed, evidence)
        overlays.check_result(packed, result)
    brought = [each.evidence for each in (result, thing) if isinstance(each, (Trace, *answers))]
    return overlays.shared_evidence(packed, [evidence, *brought]), result


def _remark(options: SceneOptions, text: str) -> None:
    options["caption"] = "; ".join(filter(None, (options.get("caption"), text)))


def _packed(thing: Any) -> Packed:
    if isinstance(thing, Model):
        return thing._snapshot()  # a network can be drawn before it has all its CPDs
    if isinstance(thing, (JunctionTree, Trace, Marginals, Assignment)):
        return thing._packed
    if thing is None:
        raise ModelError("cannot draw None; a result has a trace only if it was run with trace=True")
    if not hasattr(thing, "to_factor_graph"):
        refuse_foreign(thing)
        raise ModelError(
            f"cannot draw a {type(thing).__name__}; give a model, a JunctionTree, a result, a trace, "
            "a Triangulation or a networkx graph (read loads a file)"
        )
    return pack(thing)


def _view(thing: Any, packed: Packed, asked: str | None) -> str:
    """Check the view that was asked for, or choose the one that a textbook would use."""
    if asked is not None and asked not in VIEWS:
        raise OptionError(f"there is no view {asked!r}; the views are {listing(VIEWS)}{_VIEW_HINTS}")
    if isinstance(thing, (MessageTrace, JunctionTreeTrace)):
        own = "factor-graph" if isinstance(thing, MessageTrace) else "junction-tree"
        if asked not in (None, own):
            raise OptionError(f"these messages travel on the view {own!r}; for {asked!r}, draw the model")
        return own
    is_directed = isinstance(thing, BayesianNetwork) or _is_network(packed)
    if asked == "directed" and not is_directed:
        raise OptionError("only a Bayesian network has a directed view; try 'undirected' or 'factor-graph'")
    if asked is not None or isinstance(thing, JunctionTree):
        return asked or "junction-tree"
    if isinstance(thing, Model) and not isinstance(thing, (BayesianNetwork, MarkovNetwork)):
        return "factor-graph"
    return "directed" if is_directed else "undirected"


def _is_network(packed: Packed) -> bool:
    return len(packed.cards) == packed.factor_count and bool(packed.conditional.all())


def _shown(packed: Packed, variables: Names, options: SceneOptions) -> list[int]:
    """Return the variables to draw. For a part, say so, and drop the positions of the others."""
    known = packed.variables
    numbers = np.arange(len(known)) if variables is None else np.unique(known.numbers(variables))
    check_size(len(numbers), layout=options["layout"])
    if len(numbers) < len(known):
        _remark(options, f"{len(numbers):,} of {len(known):,} variables")
        if isinstance(places := options["positions"], Mapping):
            kept = {None, *numbers.tolist()}
            options["positions"] = {key: place for key, place in places.items() if known.find(key) in kept}
    return numbers.tolist()


def _scopes(packed: Packed, shown: list[int], whole: bool, layout: str) -> dict[int, list[int]]:
    """Return by factor the scopes that lie wholly among the shown variables, or else the parts that do."""
    found: dict[int, list[int]] = {}
    inside, first = np.zeros(len(packed.cards), bool), 0
    inside[shown] = True
    for block in packed.blocks:
        visible = inside[block.scopes]
        rows = np.flatnonzero(visible.all(axis=1) if whole else visible.sum(axis=1) > 1)
        check_size(len(shown) + whole * (len(found) + len(rows)), layout=layout)
        found.update({first + row: block.scopes[row, visible[row]].tolist() for row in rows.tolist()})
        first += len(block.scopes)
    return found


def _model_scene(packed: Packed, view: str, shown: list[int], named: bool | None, options: SceneOptions) -> Scene:
    names = {variable: packed.variables.name(variable) for variable in shown}
    if view == "directed":
        arcs = [(parent, child) for *parents, child in packed.scope_lists() for parent in parents]
        edges = [(names[a], names[b]) for a, b in arcs if a in names and b in names]
        return bayesian_scene(names.values(), edges, **options)
    scopes = _scopes(packed, shown, view == "factor-graph", options["layout"])
    if view == "undirected":
        pairs = ((names[a], names[b]) for scope in scopes.values() for a, b in combinations(scope, 2))
        return undirected_scene(names.values(), pairs, **options)

    def title(factor: int) -> str:
        """By default, a crowd of factors that are only numbered is left without names."""
        block = packed.locate(factor)[0]
        is_own = block.conditional or (block.name is not None and len(block.scopes) == 1)
        wanted = (is_own or len(scopes) <= _MOST_NUMBERED_FACTORS) if named is None else named
        return packed.factor_name(factor) if wanted else ""

    factors = [(title(factor), [names[v] for v in scope]) for factor, scope in scopes.items()]
    is_small = len(shown) <= _MOST_LAYERED_VARIABLES  # with its factors, a network is twice as deep
    if _is_network(packed) and (is_small or options["layout"] == "layers"):
        options["downhill"] = [
            (FactorKey(i), name) if name == scope[-1] else (name, FactorKey(i))
            for i, (_, scope) in enumerate(factors)
            for name in scope
        ]
    return factor_graph_scene(names.values(), factors, **options)


def _message_scene(trace: MessageTrace, shown: list[int], named: bool | None, options: SceneOptions) -> Scene:
    if len(shown) < len(trace._packed.cards):
        raise OptionError("a trace is drawn whole, so it takes no variables")
    factors = [("" if named is False else node.name, node.scope) for node in trace.factors]
    options["roots"] = trace.roots
    return factor_graph_scene(trace._packed.variables.names(), factors, **options)


def _tree_scene(thing: Any, packed: Packed, options: SceneOptions) -> Scene:
    if not isinstance(thing, (JunctionTree, JunctionTreeTrace)):
        if len(packed.cards) > 4 * MAX_NODES and options["layout"] != UNPLACED:  # triangulating takes time
            raise TooLargeError(
                f"{len(packed.cards):,} variables are too many for a picture of their junction tree; "
                f"the limit is {MAX_NODES} nodes"
            )
        thing = JunctionTree(thing if isinstance(thing, Model) else packed)
    if isinstance(options["positions"], Mapping):  # users know a clique by its variables
        keys = {frozenset(clique): CliqueKey(i) for i, clique in enumerate(thing.cliques)}
        options["positions"] = {
            keys.get(frozenset(key), key) if isinstance(key, (tuple, frozenset)) else key: place
            for key, place in options["positions"].items()
        }
    if isinstance(thing, JunctionTreeTrace):  # so that the inward pass goes up
        options["roots"] = [*map(CliqueKey, set(range(len(thing.cliques))) - {i for i, _ in thing.separators})]
    return junction_tree_scene(thing, **options)


def _networkx_scene(graph: Any, evidence: Any, options: PictureOptions) -> Scene:
    """A bare graph has no states, so its evidence is any collection of nodes to shade."""
    if unused := [name for name in options if name not in ("layout", "positions")]:
        raise OptionError(f"{unused[0]} needs a model, not a networkx graph")
    if unknown := [node for node in evidence or () if node not in graph]:
        raise OptionError(f"the graph has no node {unknown[0]!r}")
    return (bayesian_scene if graph.is_directed() else undirected_scene)(
        graph.nodes,
        graph.edges(),
        layout=options.get("layout", "auto"),
        positions=options.get("positions"),
        shades=dict.fromkeys(evidence or (), 1.0),
        dashed=[(a, b) for a, b, is_fill in graph.edges(data="fill") if is_fill is True],
    )
