"""Bayesian networks, Markov networks and factor graphs as the plain fields of a .fgraph file, and back."""

import math
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from ..core.errors import FormatError, ModelError
from ..core.factor_graph import FactorGraph
from ..core.model import Model
from ..core.potentials import Block, Table, read_values
from ..models.bayesian import BayesianNetwork

Fields = dict[str, Any]
G = TypeVar("G", bound=FactorGraph)
_MOST_STATES = 2**31


def network_fields(model: Model) -> Fields:
    """A structured factor is written out as its table."""
    if getattr(model, "_features", None):
        raise FormatError("it cannot hold the features of a LogLinear model; write its to_factor_graph()")
    variables = [
        {"name": name, "shape": None if shape is None else list(shape), "states": _states(states)}
        for name, _, shape, states in model._variables._declarations
    ]
    factors = []
    for scopes, shape, potential, name, _ in model.pack().blocks:
        table = potential.table(shape)
        factors.append({"scopes": scopes, "values": table.values, "is_log": table.is_log, "name": name})
    return {"variables": variables, "factors": factors}


def _states(states: Sequence[Any]) -> Any:
    return len(states) if states == range(len(states)) else list(states)


def graph_from(kind: type[G], fields: Fields) -> G:
    graph = kind()
    for variable in fields["variables"]:
        if variable["shape"] is None:
            graph.add_variable(variable["name"], variable["states"])
        elif math.prod(map(abs, variable["shape"])) > _MOST_STATES // 16:
            raise ModelError(f"the array {variable['name']!r} is too large")
        else:
            graph.add_variables(variable["name"], variable["shape"], variable["states"])
    cards = graph._variables.cardinalities()
    if cards.sum(dtype=float) > _MOST_STATES:
        raise ModelError("its variables have too many states")
    for factor in fields["factors"]:
        graph._add_block(_block(factor, cards))
    return graph


def _block(fields: Fields, cards: np.ndarray) -> Block:
    """Kernels do not check their indices, so every one is checked here."""
    scopes, values, is_log = fields["scopes"], fields["values"], bool(fields["is_log"])
    if scopes.dtype != np.int64 or scopes.ndim != 2 or not ((scopes >= 0) & (scopes < len(cards))).all():
        raise ModelError("a factor is over a variable that does not exist")
    shape = tuple(cards[scopes[0]].tolist())
    if (cards[scopes] != shape).any() or (np.diff(np.sort(scopes)) == 0).any():
        raise ModelError("the factors of a block must have the same shape, and no variable twice")
    if values.shape not in ((1, math.prod(shape)), (len(scopes), math.prod(shape))):
        raise ModelError(f"a table has shape {values.shape}, but its variables need {shape}")
    table = Table(*(read_values(None, values, None) if is_log else read_values(values, None, None)))
    return Block(scopes, shape, table, None if fields["name"] is None else str(fields["name"]))


def bayesian_network_from(fields: Fields) -> BayesianNetwork:
    graph, network = graph_from(FactorGraph, fields), BayesianNetwork()
    network._variables = graph._variables
    for factor in graph.factors:
        network.add_cpd(factor.scope[-1], list(factor.scope[:-1]), factor.values)
    network.pack()  # it raises if a variable has no CPD
    return network
