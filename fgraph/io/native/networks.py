"""Factor graphs, Markov networks and Bayesian networks as plain fields, and back.

Fields are columns, with an item for each variable or block, so that many small factors take few arrays.
"""

import math
from collections.abc import Container
from itertools import compress
from typing import Any, TypeVar

import numpy as np

from ...core.factor_graph import FactorGraph
from ...core.inputs import as_floats
from ...core.model import Model
from ...core.potentials import Block, Shape
from ...core.variables import Variables, as_states
from ...errors import FormatError, ModelError
from ...models.bayesian import BayesianNetwork
from ...models.markov import MarkovNetwork
from ...runtime.arrays import Ints
from ..cpds import a_cycle
from .parts import (
    Fields,
    Kind,
    array,
    cut,
    indices,
    integers,
    joined,
    listed,
    read_shape,
    require,
    training_fields,
    training_from,
    value,
)
from .potentials import Stored, are_conditional, potential_fields, potentials_from, stored

M = TypeVar("M", bound=Model)
MOST_STATES = 2**27  # beyond one for each number in its potentials
_DERIVED = -1  # in place of a potential, for a block whose table comes from features


def graph_fields(model: Model, derived: Container[int] = ()) -> Fields:
    blocks, numbered = model._blocks, dict[Stored, int]()
    used = [
        _DERIVED if i in derived else numbered.setdefault(stored(block), len(numbered))
        for i, block in enumerate(blocks)
    ]
    potentials = potential_fields(list(numbered))
    _check_size(model._variables, potentials)
    declarations = model._variables._declarations
    return {
        "variables": {
            "names": [its.name for its in declarations],
            "states": [states_field(its.states) for its in declarations],
            "shapes": [None if its.shape is None else list(its.shape) for its in declarations],
        },
        "blocks": {
            "counts": integers(len(block.scopes) for block in blocks),
            "arities": integers(len(block.shape) for block in blocks),
            "scopes": joined((block.scopes for block in blocks), np.int64),
            "potentials": integers(used),
            "conditional": integers(block.conditional for block in blocks),
            "names": [block.name for block in blocks],
        },
        "potentials": potentials,
        "positions": _position_fields(model.positions),
    }


def states_field(states: Any) -> Any:
    return len(states) if type(states) is range and states == range(len(states)) else list(states)


def _position_fields(positions: dict[Any, Any]) -> Fields:
    points = as_floats(list(positions.values()) or np.empty((0, 2)))
    if points.shape != (len(positions), 2) or not np.isfinite(points).all():
        raise ModelError("each of the model's positions must be two finite numbers")
    return {"names": list(positions), "points": points}


def _check_size(variables: Variables, potentials: Fields) -> None:
    """A few bytes can declare any number of states, and inference allocates for each."""
    states = sum(len(its.states) * math.prod(n or 1 for n in its.shape or ()) for its in variables._declarations)
    if states > MOST_STATES + len(array(potentials, "numbers", float, None)):
        raise FormatError(
            f"its variables have {states:,} states, and the limit is {MOST_STATES:,} more than its tables have entries"
        )


def graph_from(kind: type[M], fields: Fields, derived: bool = False) -> M:
    """With `derived`, a block may come with None for its potential, which the caller must fill in."""
    model = kind()
    model._variables = _variables(fields["variables"])
    _check_size(model._variables, fields["potentials"])
    model._blocks = _blocks(fields, model._variables, _DERIVED if derived else 0)
    names = value(fields["positions"], "names", list)
    points = array(fields["positions"], "points", float, len(names), 2)
    require(np.isfinite(points).all(), "a position is not finite")
    model.positions = {name: (x, y) for name, (x, y) in zip(names, points.tolist())}
    return model


def _variables(fields: Fields) -> Variables:
    variables, names = Variables(), value(fields, "names", list)
    states, shapes = listed(fields, "states", len(names)), listed(fields, "shapes", len(names))
    for name, its, shape in zip(names, states, shapes):
        require(type(its) in (int, list), "a variable's states are neither a count nor a list")
        variables.add(name, as_states(name, its), None if shape is None else read_shape(shape))
    return variables


def _blocks(model: Fields, variables: Variables, lowest: int) -> list[Block]:
    fields = model["blocks"]
    names = value(fields, "names", list)
    hash(tuple(names))
    scopes, shapes = _scopes(fields, len(names), variables)
    used = indices(fields, "potentials", len(names), len(names), lowest).tolist()
    flags = indices(fields, "conditional", len(names), 2).astype(bool).tolist()
    shape_of = {i: shape for i, shape in zip(used, shapes) if i != _DERIVED}
    potentials: list[Any] = [*potentials_from(model["potentials"], shape_of), None]
    cpds = set(compress(used, flags))
    fine = _DERIVED not in cpds and are_conditional([potentials[i] for i in cpds], [shape_of[i] for i in cpds])
    require(fine, "a CPD's rows do not sum to 1")
    tables = [*(potential.table_count() for potential in potentials[:-1]), 1]
    for i, its, shape in zip(used, scopes, shapes):
        fits = shape_of.get(i, shape) == shape and tables[i] in (1, len(its))
        require(fits, "a potential does not fit its block")
    return [*map(Block, scopes, shapes, map(potentials.__getitem__, used), names, flags)]


def _scopes(fields: Fields, count: int, variables: Variables) -> tuple[list[Ints], list[Shape]]:
    """Return the scopes [factors, arity] and the shape of each block."""
    flat = indices(fields, "scopes", None, len(variables))
    counts, arities = indices(fields, "counts", count, 2**48, 1), indices(fields, "arities", count, 2**48)
    require((counts[arities == 0] == 1).all(), "a block has many factors and no variables")
    sizes = counts * arities.astype(float)
    declared = integers(len(its.states) for its in variables._declarations)
    cards = declared[np.searchsorted(variables._firsts, flat, side="right") - 1]
    scopes, shapes = [], []
    for its, states, rows, arity in zip(
        cut(flat, sizes, "blocks"), cut(cards, sizes, "blocks"), counts.tolist(), arities.tolist()
    ):
        scopes.append(its := its.reshape(rows, arity))
        shapes.append(tuple(states[:arity].tolist()))
        if rows == 1:
            twice = len(set(its[0].tolist())) < arity
        else:
            twice = not np.diff(np.sort(its)).all()
            require((states.reshape(rows, arity) == shapes[-1]).all(), "a block's factors differ in shape")
        require(not twice, "a factor has a variable twice")
    return scopes, shapes


def factor_graph_from(fields: Fields) -> FactorGraph:
    return graph_from(FactorGraph, fields)


def network_fields(network: Any) -> Fields:
    return graph_fields(network) | {"training": training_fields(network.training)}


def markov_network_from(fields: Fields) -> MarkovNetwork:
    network = graph_from(MarkovNetwork, fields)
    network.training = training_from(fields)
    return network


def bayesian_network_from(fields: Fields) -> BayesianNetwork:
    network = graph_from(BayesianNetwork, fields)
    blocks, network._blocks = network._blocks, []
    for block in blocks:
        require(block.conditional and len(block.scopes) == 1, "a block of a Bayesian network is not one CPD")
        network._set_cpd(block.scopes[0].tolist(), block)
    require(len(network._blocks) == len(blocks), "a variable has two CPDs")
    parents = network._parents
    inner = {child: i for i, child in enumerate(parents)}  # only a variable with a CPD can be in a cycle
    arcs = [[inner[parent] for parent in its if parent in inner] for its in parents.values()]
    require(not a_cycle(arcs), "its arcs make a cycle")
    network.training = training_from(fields)
    return network


KINDS = (
    Kind("factor-graph", FactorGraph, graph_fields, factor_graph_from),
    Kind("markov-network", MarkovNetwork, network_fields, markov_network_from),
    Kind("bayesian-network", BayesianNetwork, network_fields, bayesian_network_from),
)
