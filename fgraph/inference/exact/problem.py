"""A model and its evidence, cut down to what a query needs."""

from typing import NamedTuple

import numpy as np

from ...core.evidence import Evidence
from ...core.packing import Packed
from ...core.potentials import log
from ...core.tables import Tables
from ...runtime.arrays import Flags, Floats, Ints, spans, starts
from ...structure.ordering import Hypergraph, visit
from .pruning import barren_factors, prune_states, with_zeros

NONE: Ints = np.empty(0, np.int64)


class Problem(NamedTuple):
    """Its tables may have hidden variables, which are numbered after the model's own."""

    packed: Packed
    evidence: Evidence
    tables: Tables  # the factors that matter, then one for each variable in `weighted`
    alive: Flags  # for each state, whether it is still possible
    weighted: Ints  # the variables whose evidence is a factor
    barren: Ints = NONE  # the CPDs that were dropped, children first

    def cards(self) -> Ints:
        """Return each variable's number of live states."""
        first = self.tables.state_start[:-1]
        return np.add.reduceat(self.alive, first, dtype=np.int64) if len(first) else NONE

    def state_indices(self, live_states: Ints, alive: Flags | None = None) -> Ints:
        """Turn places among the live states, [variables, draws], into the model's own variables' state indices."""
        alive = self.alive if alive is None else alive
        first = self.packed.state_start[:-1, None]
        return np.flatnonzero(alive)[starts(alive)[first] + live_states[: len(first)]] - first

    def structure(self, cards: Ints) -> Hypergraph:
        """Return the scopes without the variables that have one state, since those join nothing."""
        stays = cards[self.tables.scope] > 1
        return Hypergraph(cards, starts(stays)[self.tables.scope_start], self.tables.scope[stays])


def simplify(packed: Packed, evidence: Evidence, needed: Ints | None = None, *, summing: bool = True) -> Problem:
    """Drop the states that cannot occur and, given the `needed` variables, the barren ones among the rest.

    Z stays the same, so impossible evidence is never hidden. Wide structured factors are split into pieces;
    `summing` says that their hidden variables will only be summed over.
    """
    split, extended = with_hidden(packed, evidence, summing)
    tables, alive = split.tables, extended.weights > 0
    barren = NONE if needed is None else barren_cpds(packed, evidence, needed)
    if len(barren):
        dropped = np.isin(split.owner, barren)
        inside = select_factors(tables, np.flatnonzero(dropped)).scope
        gone = np.concatenate([children(packed, barren), inside[inside >= len(packed.cards)]])
        alive[spans(split.state_start[gone] + 1, split.cards[gone] - 1)] = False
        tables = select_factors(tables, np.flatnonzero(~dropped))
    empty = prune_states.prepare(3 * len(tables.values) + 10 * len(tables.scope))(tables, alive)
    if empty >= 0:
        raise _impossible(packed, evidence, empty)
    return _with_evidence(Problem(packed, evidence, tables, alive, NONE, barren))


def with_hidden(packed: Packed, evidence: Evidence, summing: bool = True) -> tuple[Packed, Evidence]:
    """Return the model with its wide factors in pieces, and the evidence extended to their hidden variables."""
    split = packed.in_pieces(summing)
    if split is packed:
        return packed, evidence
    return split, evidence._replace(
        weights=np.append(evidence.weights, np.ones(split.state_start[-1] - len(evidence.weights)))
    )


def reduced(packed: Packed, evidence: Evidence) -> Problem:
    """Return the problem with the factors reduced by the evidence, and no more."""
    return _with_evidence(Problem(packed, evidence, packed.tables, evidence.weights > 0, NONE))


def barren_cpds(packed: Packed, evidence: Evidence, needed: Ints) -> Ints:
    """Return the CPDs that bear on neither the evidence nor the needed variables, children first."""
    if not packed.conditional.any():
        return NONE
    keep = _any_state(packed, evidence.weights != 1)
    keep[needed] = True
    return barren_factors.prepare(3 * len(packed.scopes[1]))(*packed.scopes, packed.conditional, keep)


def children(packed: Packed, cpds: Ints) -> Ints:
    start, scope = packed.scopes
    return scope[start[cpds + 1] - 1]


def _impossible(packed: Packed, evidence: Evidence, variable: int) -> Exception:
    named = variable < len(packed.cards)
    return evidence.impossible(f" (no state of {packed.variables.name(variable)!r} is possible)" if named else "")


def _with_evidence(problem: Problem) -> Problem:
    """Hard evidence only selects slices of tables. A likelihood needs a factor, as does a lone variable."""
    packed, weights, cards = problem.packed, problem.evidence.weights, problem.cards()
    if not cards.all():
        raise _impossible(packed, problem.evidence, int(cards.argmin()))
    lone = (np.bincount(problem.tables.scope, minlength=len(cards)) == 0) & (cards > 1)
    soft = _any_state(packed, problem.alive[: len(weights)] & (weights != 1))
    return _with_weights(problem, lone[: len(soft)] | soft)


def without_unrelated(problem: Problem, variables: Ints) -> Problem:
    """Drop the parts that are independent of `variables` given the evidence. This changes Z.

    A part with zeros stays, because it might make the evidence impossible.
    """
    tables, graph = problem.tables, problem.structure(problem.cards())
    lengths = np.diff(graph.start)
    risky = with_zeros.prepare(len(tables.values))(tables) > 0
    related = visit(graph, np.concatenate([variables, graph.scope[np.repeat(risky, lengths)]]))[1] >= 0
    if related[graph.scope].all():
        return problem
    stays = (lengths == 0) | np.append(related[graph.scope], False)[graph.start[:-1]]
    live_before = starts(problem.alive)
    first_live = live_before[:-1] == np.repeat(live_before[tables.state_start[:-1]], tables.cards)
    alive = problem.alive & (first_live | np.repeat(related, tables.cards))
    return problem._replace(tables=select_factors(tables, np.flatnonzero(stays)), alive=alive)


def as_written(packed: Packed, evidence: Evidence) -> Problem:
    """Return the problem with nothing cut away, and with evidence as factors, as a textbook draws it."""
    problem = Problem(packed, evidence, packed.tables, np.ones(len(evidence.weights), bool), NONE)
    lone = np.bincount(packed.tables.scope, minlength=len(packed.cards)) == 0
    return _with_weights(problem, lone | _any_state(packed, evidence.weights != 1))


def _any_state(packed: Packed, flags: Flags) -> Flags:
    return np.logical_or.reduceat(flags, packed.state_start[:-1]) if len(flags) else flags


def _with_weights(problem: Problem, chosen: Flags) -> Problem:
    if not chosen.any():
        return problem
    weighted, tables = np.flatnonzero(chosen), problem.tables
    tables = add_tables(tables, weighted[:, None], tables.state_start[weighted], problem.evidence.weights)
    return problem._replace(tables=tables, weighted=weighted)


def add_tables(tables: Tables, scopes: Ints, first: Ints, values: Floats, is_log: bool = False) -> Tables:
    """Append factors over scopes[factors, arity], whose weights start at values[first]."""
    count, arity = scopes.shape
    return tables._replace(
        scope_start=np.concatenate([tables.scope_start, len(tables.scope) + arity * np.arange(1, count + 1)]),
        scope=np.concatenate([tables.scope, scopes.ravel()]),
        first=np.concatenate([tables.first, len(tables.values) + first]),
        is_log=np.concatenate([tables.is_log, np.full(count, is_log)]),
        values=np.concatenate([tables.values, values]),
    )


def table_sizes(tables: Tables) -> Ints:
    """Return the number of entries of each factor."""
    products = np.multiply.reduceat(np.append(tables.cards[tables.scope], 1), tables.scope_start)
    return np.where(np.diff(tables.scope_start), products[:-1], 1)


def entry_logs(tables: Tables) -> Floats:
    """Return the log of every entry of every factor, end to end."""
    sizes = table_sizes(tables)
    values, is_log = tables.values[spans(tables.first, sizes)], np.repeat(tables.is_log, sizes)
    return np.where(is_log, values, log(np.where(is_log, 1.0, values)))


def select_factors(tables: Tables, factors: Ints) -> Tables:
    """Return only these factors."""
    arities = np.diff(tables.scope_start)[factors]
    return tables._replace(
        scope_start=starts(arities),
        scope=tables.scope[spans(tables.scope_start[factors], arities)],
        first=tables.first[factors],
        is_log=tables.is_log[factors],
    )
