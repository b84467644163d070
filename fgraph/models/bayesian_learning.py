"""Learn a Bayesian network's tables, or its graph. `BayesianNetwork` has the public methods."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from ..core.evidence import MISSING
from ..core.labels import Axis
from ..core.packing import Packed
from ..core.potentials import Block, Table, log, read_values
from ..core.variables import Variables
from ..errors import EvidenceError, ModelError, OptionError, TooLargeError
from ..inference.options import check_amounts, check_counts, check_iteration_options, generator
from ..kernels.arrays import Flags, Floats, starts
from ..learning.chow_liu import maximum_spanning_tree, mutual_informations
from ..learning.counts import ExpectedCounts, check_possible, observed_counts, weighted_sum
from ..learning.data import Data, as_dataset, read_data, spelled_like, split_weights
from ..learning.em import Expectation, expectation_maximization, twins
from ..learning.hill_climbing import FamilyScores, hill_climb
from ..learning.states import settle_states
from ..learning.training import Training
from .bayesian import BayesianNetwork

_MOST_ENTRIES = 2**26
_STARTING_TABLES = "the tables that EM starts from; use start='data'"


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


class _Layout:
    """Some tables of a network as one flat array, in which each row of a CPD is a stretch."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        self.blocks = blocks
        self.sizes = np.array([math.prod(block.shape) for block in self.blocks])
        cards = np.array([block.shape[-1] for block in self.blocks])
        self.widths = np.repeat(cards, self.sizes // cards)
        self.own = np.concatenate([np.exp(b.potential.table(b.shape).logs()) for b in self.blocks], None)

    def normalized(self, counts: Floats) -> Floats:
        """The M step: N(parents, x) / N(parents), or uniform where the parents' states never occur."""
        totals = np.repeat(np.add.reduceat(counts, starts(self.widths)[:-1]), self.widths)
        return np.divide(counts, totals, out=np.repeat(1 / self.widths, self.widths), where=totals > 0)

    def split(self, probabilities: Floats) -> list[Floats]:
        return np.split(probabilities, self.sizes.cumsum()[:-1])

    def network(self, bn: BayesianNetwork, probabilities: Floats) -> BayesianNetwork:
        network = bn.copy()
        for block, table in zip(self.blocks, self.split(probabilities)):
            fitted = Block(block.scopes, block.shape, Table(table[None], is_log=False), block.name, True)
            network._set_cpd(block.scopes[0].tolist(), fitted)
        return network


def fit_tables(
    bn: BayesianNetwork,
    data: Data,
    prior: Floats,
    start: str,
    restarts: int,
    max_iterations: int,
    tolerance: float,
    seed: Any,
) -> tuple[BayesianNetwork, Training]:
    if start not in ("data", "model"):
        raise OptionError(f"start must be 'data' or 'model', not {start!r}")
    check_counts(0, restarts=restarts)
    check_iteration_options(max_iterations, tolerance)
    random = generator(seed)
    layout, counts = _Layout(bn.pack().blocks), observed_counts(bn.pack(), data)
    tables = layout.normalized(counts + prior)
    if data.is_complete() or (start == "data" and _only_barren_are_missing(bn, data)):
        history = np.array([weighted_sum(counts, log(tables))])
        training = Training("counting", history, True, "the counts give the maximum directly")
    else:
        # A family that every row shows in full has its counts already, so EM needs only the others.
        has_gaps = (data.codes == MISSING).any(axis=1)
        is_open = np.array([has_gaps[block.scopes].any() for block in layout.blocks])
        entries = np.repeat(is_open, layout.sizes)
        steps = _Steps(bn, _Layout([*compress(layout.blocks, is_open)]), data, prior[entries])
        if start == "model":
            _check_counted_rows([*compress(layout.blocks, ~is_open)], data)
        stopping: Any = {"size": data.size, "max_iterations": max_iterations, "tolerance": tolerance}
        tables[entries], training = steps.climb(counts[entries], start, restarts, random, stopping)
        counted = np.full(len(training.history), weighted_sum(counts[~entries], log(tables[~entries])))
        if start == "model":
            counted[0] = weighted_sum(counts[~entries], log(layout.own[~entries]))
        training = replace(training, history=training.history + counted)
    network = layout.network(bn, tables)
    network.training = training
    return network, training


def _check_counted_rows(blocks: list[Block], data: Data) -> None:
    for block in blocks:
        logs = block.potential.table(block.shape).log_values(block.shape, data.codes[block.scopes[0]].T)
        check_possible(logs, data, _STARTING_TABLES)


def _only_barren_are_missing(bn: BayesianNetwork, data: Data) -> bool:
    """If no row has a variable without its parents, what is missing sums out to 1, and counting is exact."""
    absent = data.codes == MISSING
    return not any((absent[parents] & ~absent[child]).any() for child, parents in bn._parents.items())


def _first_guess(layout: _Layout, counts: Floats, hidden: Flags, random: Any) -> Floats:
    """Use smoothed counts, since EM never leaves a zero. A family with a hidden variable has no counts.

    It starts from the model's own table, which keeps the meaning of the hidden states. Noise breaks any symmetry
    between those, which EM would never do.
    """
    noise = layout.normalized(random.exponential(size=len(counts)))
    is_flat = abs(layout.own - layout.normalized(0 * counts)) < 1e-9
    unseen = np.repeat([hidden[block.scopes].any() for block in layout.blocks], layout.sizes)
    return layout.normalized(np.where(unseen, layout.own + np.where(is_flat, 1.0, 0.1) * noise, counts + 1))


class _Steps:
    """EM's two steps, for tables that lie end to end."""

    def __init__(self, bn: BayesianNetwork, layout: _Layout, data: Data, prior: Floats) -> None:
        packed = Packed(bn._variables, layout.blocks)
        # Variables that are in none of these tables must not make rows differ, or be summed over.
        unused = np.bincount(packed.scopes[1], minlength=len(packed.cards)) == 0
        self.data = data._replace(codes=np.where(unused[:, None], 0, data.codes).astype(data.codes.dtype)).distinct()
        self.layout, self.prior, self.hidden = layout, prior, data.hidden
        self.expected_counts = ExpectedCounts(packed, self.data)

    def climb(self, counts: Floats, start: str, restarts: int, random: Any, stopping: Any) -> tuple[Floats, Training]:
        def guess() -> Floats:
            return _first_guess(self.layout, counts + self.prior, self.hidden, random)

        first = self.layout.own if start == "model" else guess()
        others = [self.layout.normalized(random.exponential(size=len(first))) for _ in range(restarts)]

        def untie(tables: Floats) -> list[Floats]:
            return [guess() for _ in range(3)] if start == "model" and self._has_twins(tables) else []

        return expectation_maximization([first, *others], self.expect, self.maximize, untie=untie, **stopping)

    def _has_twins(self, tables: Floats) -> bool:
        """Return whether two states of a hidden variable have the same effect on all its children."""
        effects: dict[int, list[Floats]] = {}
        for block, table in zip(self.layout.blocks, self.layout.split(tables)):
            for axis, parent in enumerate(block.scopes[0, :-1].tolist()):
                if self.hidden[parent] and not self.hidden[block.scopes[0, -1]]:
                    by_state = np.moveaxis(table.reshape(block.shape), axis, 0)
                    effects.setdefault(parent, []).append(by_state.reshape(len(by_state), -1))
        return any(twins(np.hstack(its), 1.0).any() for its in effects.values())

    def expect(self, tables: Floats, needed: bool) -> Expectation:
        logs = log(tables)
        log_z, counts = self.expected_counts(logs, needed)
        check_possible(log_z, self.data, _STARTING_TABLES)
        log_prior = weighted_sum(self.prior, logs.clip(-1e3))
        return Expectation(weighted_sum(self.data.weights, log_z), log_prior, counts)

    def maximize(self, tables: Floats, counts: Floats) -> Floats:
        return self.layout.normalized(counts + self.prior)


def _variables_and_data(rows: Any, weights: Any) -> tuple[BayesianNetwork, Data]:
    """Return a network with a variable for each column, and the rows matched to it."""
    network, (table, amounts) = BayesianNetwork(), split_weights(as_dataset(rows), weights)
    for name in table.columns:
        network.add_variable(name, settle_states(table, name, for_structure=True))
    if not table.columns:
        raise EvidenceError("there is nothing to learn from: the rows have no columns")
    return network, read_data(network._variables, table, amounts).for_fitting()


def _with_arcs(network: BayesianNetwork, arcs: Any) -> BayesianNetwork:
    return _with_edges(network, [(network.variables[u], network.variables[v]) for u, v in arcs])


def chow_liu_structure(rows: Any, root: Any, weights: Any) -> tuple[BayesianNetwork, Data]:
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
    network, data = _variables_and_data(rows, weights)
    variables = network._variables
    if weights is not None and data.size < 2:
        raise EvidenceError(f"the weights add up to {data.size:g}, but a score needs them as numbers of cases")
    data.check_complete(variables, "hill climbing needs complete rows; chow_liu and fit take missing values")
    limit = len(variables) if max_parents is None else max_parents
    rules = _arc_table(variables, "required", required), _arc_table(variables, "forbidden", forbidden)
    if rules[0].any():
        _with_arcs(network, np.argwhere(rules[0]).tolist())  # it raises if they make a cycle
    if (rules[0] & rules[1]).any() or rules[0].sum(axis=0).max() > limit:
        raise OptionError("the required arcs conflict with the forbidden ones, or with max_parents")
    prior = float(size) if score == "bdeu" else 0.0
    scores = FamilyScores(data, variables.cardinalities(), prior, limit, *rules)
    return _with_arcs(network, hill_climb(scores, patience)), data
