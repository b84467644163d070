"""Read the arguments of `fit`, `chow_liu` and `hill_climb`, and build the networks that `learning` finds."""

import math
from typing import Any

import numpy as np

from ..core.data import Data, as_dataset, read_data, spelled_like, split_weights
from ..core.datasets import Dataset
from ..core.labels import Axis
from ..core.potentials import read_values
from ..core.states import CUT_INTO_BINS, as_quantity, settle_states
from ..core.variables import Name, Variables
from ..errors import EvidenceError, ModelError, OptionError, TooLargeError
from ..learning.chow_liu import maximum_spanning_tree, mutual_informations
from ..learning.hill_climbing import FamilyScores, hidden_by_fine_levels, hill_climb
from ..runtime.arrays import Flags, Floats
from ..runtime.options import check_amounts, check_counts
from .bayesian import BayesianNetwork

_MOST_ENTRIES = 2**26
_FEW_LEVELS = 10


def structure_and_data(bn: BayesianNetwork, rows: Any, edges: Any, weights: Any) -> tuple[BayesianNetwork, Data]:
    """Return the network to fit, with a table for every variable, and the rows matched to it."""
    network = bn.copy()
    if edges is not None:
        rows, edges = as_dataset(rows, bn._variables), _pairs("edges", edges)
        for name in dict.fromkeys(name for edge in edges for name in edge):
            if name not in network._variables:
                column = spelled_like(name, rows.columns) if rows.source else name
                if column not in rows.columns:
                    raise EvidenceError(f"{name!r} has no column; to make it hidden, declare it with add_variable")
                network.add_variable(name, settle_states(rows, column))
        network = _with_edges(network, edges)
    if not network.variables:
        raise ModelError("the network has no variables; pass edges=, or learn them with BayesianNetwork.hill_climb")
    for number, name in enumerate(network.variables):
        if number not in network._cpds:
            _add_uniform(network, name, [])
    return network, read_data(network._variables, rows, weights).for_fitting()


def _pairs(what: str, edges: Any) -> list[tuple[Any, Any]]:
    pairs = list(edges) if hasattr(edges, "__iter__") and not hasattr(edges, "columns") else [edges]
    for pair in pairs:
        if not (isinstance(pair, (tuple, list)) and len(pair) == 2):
            raise OptionError(f"{what} must list (parent, child) pairs, not {pair!r:.60}")
    return list(dict.fromkeys(map(tuple, pairs)))


def _with_edges(bn: BayesianNetwork, edges: list[tuple[Any, Any]]) -> BayesianNetwork:
    network, parents = BayesianNetwork(), dict[Any, list[Any]]()
    network._variables, network.positions = bn._variables.copy(), bn.positions.copy()
    for parent, child in edges:
        parents.setdefault(child, []).append(parent)
    for name in network.variables:
        _add_uniform(network, name, parents.get(name, []))
    return network


def _add_uniform(network: BayesianNetwork, child: Any, parents: list[Any]) -> None:
    shape = [len(network.states(name)) for name in (*parents, child)]
    if math.prod(shape) > _MOST_ENTRIES:
        raise TooLargeError(f"the table of {child!r} would have {math.prod(shape):.3g} entries")
    network.add_cpd(child, parents, np.full(shape, 1 / shape[-1]))


def prior_counts(bn: BayesianNetwork, pseudo_count: Any, equivalent_sample_size: float) -> Floats:
    """Return what the Dirichlet priors add to each count."""
    by_name, each = (pseudo_count, 0.0) if hasattr(pseudo_count, "items") else ({}, pseudo_count)
    check_amounts(pseudo_count=each, equivalent_sample_size=equivalent_sample_size)
    blocks, total = bn.pack().blocks, float(equivalent_sample_size)
    if (entries := sum(math.prod(block.shape) for block in blocks)) > _MOST_ENTRIES:
        raise TooLargeError(f"fitting needs every CPD as a table, and they would have {entries:.3g} entries")
    tables = [np.full(block.shape, each + total / math.prod(block.shape)) for block in blocks]
    for name, given in by_name.items():
        table = tables[bn._cpds[bn._variables.number(name, OptionError)]]
        family = [Axis(member, bn.states(member)) for member in (*bn.parents(name), name)]
        try:
            counts = read_values(given, None, None, family)[0]
            if counts.shape not in ((), table.shape[-1:], table.shape):
                raise ModelError(f"it has shape {counts.shape}, but the CPD has {table.shape}")
        except ModelError as error:
            raise OptionError(f"the pseudo_count of {name!r}: {error}") from None
        table += counts
    return np.concatenate(tables, None)


def _variables_and_data(rows: Any, weights: Any) -> tuple[BayesianNetwork, Data]:
    """Return a network with a variable for each column, and the rows matched to it."""
    network, (table, amounts) = BayesianNetwork(), split_weights(as_dataset(rows), weights)
    for name in table.columns:
        network.add_variable(name, settle_states(table, name, for_structure=True))
    if not table.columns:
        raise EvidenceError("there is nothing to learn from: the rows have no columns")
    return network, read_data(network._variables, table, amounts).for_fitting()


def _check_not_too_fine(table: Dataset, network: BayesianNetwork, data: Data) -> None:
    """Rounded readings can have few enough values to pass for states, and still too many to show an arc."""
    names, values = network.variables, {}
    for v, name in enumerate(names):
        if len(network.states(name)) > _FEW_LEVELS and not (table.literal or name in table.declared):
            values[v] = np.array([*map(as_quantity, network.states(name))], float)
    values = {v: numbers for v, numbers in values.items() if not np.isnan(numbers).any()}
    if pair := hidden_by_fine_levels(data, network._variables.cardinalities(), values):
        fine, other = (names[v] for v in pair)
        raise EvidenceError(
            f"column {fine!r} has {len(network.states(fine)):,} different values in {len(table):,} rows, which look "
            f"like measurements: as states, they are too many to show its link to {other!r}. {CUT_INTO_BINS}"
        )


def _with_arcs(network: BayesianNetwork, arcs: Any) -> BayesianNetwork:
    return _with_edges(network, [(network.variables[u], network.variables[v]) for u, v in arcs])


def chow_liu_structure(rows: Any, root: Name, weights: Any) -> tuple[BayesianNetwork, Data]:
    network, data = _variables_and_data(rows, weights)
    first, cards = 0 if root is None else network._variables.number(root), network._variables.cardinalities()
    if (entries := np.sort(cards)[-2:].prod()) > _MOST_ENTRIES:
        name = network.variables[cards.argmax()]
        raise TooLargeError(f"column {name!r} has {cards.max():,} states, so a table would have {entries:,} entries")
    arcs = maximum_spanning_tree(mutual_informations(data, cards), first)
    return _with_arcs(network, arcs), data


def _arc_table(variables: Variables, what: str, edges: Any) -> Flags:
    arcs = np.zeros((len(variables),) * 2, bool)
    for parent, child in _pairs(what, edges):
        arcs[variables.number(parent, OptionError), variables.number(child, OptionError)] = True
    return arcs


def climbed_structure(
    rows: Any,
    weights: Any,
    score: str,
    size: float,
    max_parents: int | None,
    required: Any,
    forbidden: Any,
    patience: int,
) -> tuple[BayesianNetwork, Data]:
    if score not in ("bic", "bdeu"):
        raise OptionError(f"score must be 'bic' or 'bdeu', not {score!r}")
    check_amounts(equivalent_sample_size=size)
    check_counts(0, patience=patience, max_parents=0 if max_parents is None else max_parents)
    if not size and score == "bdeu":
        raise OptionError("BDeu needs an equivalent_sample_size above 0")
    table = as_dataset(rows)
    network, data = _variables_and_data(table, weights)
    variables = network._variables
    if weights is not None and data.size < 2:
        raise EvidenceError(f"the weights add up to {data.size:g}, but a score needs them as numbers of cases")
    data.check_complete(variables, "hill climbing needs complete rows; chow_liu and fit take missing values")
    _check_not_too_fine(table, network, data)
    limit = len(variables) if max_parents is None else max_parents
    rules = _arc_table(variables, "required", required), _arc_table(variables, "forbidden", forbidden)
    if rules[0].any():
        _with_arcs(network, np.argwhere(rules[0]).tolist())  # it raises if they make a cycle
    if (rules[0] & rules[1]).any() or rules[0].sum(axis=0).max() > limit:
        raise OptionError("the required arcs conflict with the forbidden ones, or with max_parents")
    prior = float(size) if score == "bdeu" else 0.0
    scores = FamilyScores(data, variables.cardinalities(), prior, limit, *rules)
    return _with_arcs(network, hill_climb(scores, patience)), data
