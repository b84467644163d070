"""Orders of the variables, for elimination and for sweeps, and the trace of an elimination."""

import math
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

import numpy as np

from ...core.factor import Factor
from ...core.text import listing
from ...core.traces import EliminationStep, EliminationTrace, FactorNode
from ...core.variables import Name, Names
from ...errors import OptionError, TooLargeError
from ...runtime.arrays import starts
from ...runtime.memory import check_memory
from ...structure.clique_tree import elimination_cliques
from ...structure.ordering import Hypergraph, find_order, read_order
from .graph import Graph

_ADVICE = "the engines, such as fg.infer without a trace, need far less"


class Eliminated(NamedTuple):
    variable: Name
    used: list[FactorNode]
    new: FactorNode


def query_variables(graph: Graph, variables: Names) -> list[Name]:
    """Return the variables that are asked for and not observed."""
    asked = [] if variables is None else map(graph.names.name, graph.names.distinct_numbers(variables).tolist())
    return [x for x in asked if x in graph.variables]


def _listed(graph: Graph, order: Any, spare: Collection[Name] = (), slack: int = 0) -> list[Name]:
    """Return a user's list of variables, which must have all but the `spare` ones and `slack` others."""
    numbers = graph.names.numbers(order, OptionError)
    read_order(graph.names, names := [*map(graph.names.name, numbers.tolist())], len(graph.names))
    covered = {*names, *spare}
    if len(missing := [x for x in graph.variables if x not in covered]) > slack:
        raise OptionError(f"the order leaves out {listing(missing)}")
    return names


def sweep_order(graph: Graph, order: Any) -> list[Name]:
    """Return the variables of one sweep."""
    return list(graph.variables) if order is None else [x for x in _listed(graph, order) if x in graph.variables]


def elimination_order(graph: Graph, order: Any, last: Collection[Name] = ()) -> list[Name]:
    """Return all the graph's variables, with the `last` ones last. Raise if their tables would not fit."""
    names, scopes = graph.names, numbered_scopes(graph)
    if not (order is None or isinstance(order, str)):
        given_as_evidence = map(names.name, names.numbers(list(graph.given)).tolist())
        order = _listed(graph, order, [*last, *given_as_evidence], slack=0 if last else 1)
    stage, heuristic = read_order(names, order, len(names))
    stage[[*map(names.number, last)]] += len(names) + 1
    joined = np.array([v for scope in scopes for v in scope], np.int64)
    structure = Hypergraph(names.cardinalities(), starts(np.array([*map(len, scopes)], np.int64)), joined)
    found = find_order(structure, stage, heuristic, 2.0**30 if graph.packed else math.inf).variables
    if found is None:
        raise TooLargeError("the model is too wide for exact inference", "For an approximate answer, try loopy_bp")
    check_tables_fit(graph, elimination_cliques(scopes, found.tolist()).values())
    return [x for x in map(names.name, found.tolist()) if x in graph.variables]


def numbered_scopes(graph: Graph) -> list[list[int]]:
    return [[graph.variables[x] for x in f.scope] for f in graph.factors]


def check_tables_fit(graph: Graph, cliques: Iterable[Iterable[int]]) -> None:
    """The textbook's code writes out the table of each clique, and keeps several."""
    if graph.packed is not None:
        cards = graph.packed.cards.tolist()
        entries = sum(math.prod(cards[v] for v in clique) for clique in cliques)
        check_memory(40.0 * min(entries, 2**200), "the tables of the textbook's code", _ADVICE)


def elimination_trace(
    graph: Graph, steps: list[Eliminated], remaining: list[FactorNode], query: Any
) -> EliminationTrace:
    """Return the trace, in which each new table has its variables in the model's order."""
    shown: dict[FactorNode, FactorNode] = {}
    rows = []
    for x, used, new in steps:
        involved, entries, shown[new] = graph.in_order([x, *new.scope]), 0, new
        if isinstance(new.table, Factor) and graph.packed is not None:
            shown[new] = FactorNode(new.name, new.table.transpose(list(graph.in_order(new.scope))))
            entries = math.prod(new.table.shape) * len(graph.names.states(graph.variables[x]))
        rows.append(EliminationStep(x, tuple(shown.get(f, f) for f in used), involved, shown[new], entries))
    asked = () if query is None else graph.in_order(map(graph.names.name, graph.names.distinct_numbers(query).tolist()))
    left = [shown.get(f, f) for f in remaining]
    return EliminationTrace(graph.packed, graph.given, graph.factors, rows, left, asked, graph.observed)
