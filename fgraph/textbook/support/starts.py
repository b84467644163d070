"""Where mean field and Gibbs sampling begin. Neither can leave a start that has weight zero."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ...core.algebra import all_but, log_total, product, restricted
from ...core.factor import Factor
from ...core.results import Marginals
from ...core.text import listing
from ...core.variables import Name, State
from ...errors import ModelError, OptionError
from ...runtime.arrays import Floats
from .graph import Graph

_MOST_DEAD_ENDS = 10_000


def has_zeros(graph: Graph, least_variables: int = 0) -> bool:
    return any(len(f.scope) >= least_variables and np.isinf(f.table.log_values).any() for f in graph.factors)


def _given(graph: Graph, start: Any) -> dict[Name, Any]:
    if start is None:
        raise OptionError("factors of your own type need a start=, with an entry for each variable")
    if not isinstance(start, Mapping):
        raise OptionError(f"start must be a dict with an entry for each variable, not {start!r:.60}")
    graph.names.numbers(list(start), OptionError)
    if missing := [x for x in graph.variables if x not in start]:
        raise OptionError(f"start has nothing for {listing(missing)}")
    return {x: start[x] for x in graph.variables}


def starting_states(graph: Graph, start: Any, random: "np.random.Generator") -> dict[Name, State]:
    """Return the user's assignment, or a random one that is possible."""
    graph.log_of(graph.constant)
    if start is None and graph.packed is not None:
        return _search(graph, lambda logs: random.random(len(logs)))
    states = _given(graph, start)
    for f in graph.factors if graph.packed else ():
        if log_total(restricted(f.table, states)) == -math.inf:
            raise OptionError(f"the start has weight zero in {f.name}")
    return states


def _search(graph: Graph, liking: Callable[[Floats], Floats]) -> dict[Name, State]:
    """Try the best liked states first, and go back when a variable has none that its factors allow."""
    order, dead_ends = list(graph.variables), 0
    states: dict[Name, State] = {}
    untried: list[list[State]] = []
    while len(states) < len(order):
        untried.append(_allowed(graph, order[len(states)], states, liking))
        while not untried[-1]:
            if not states:
                raise graph.impossible()
            untried.pop()
            states.popitem()
            dead_ends += 1
        if dead_ends > _MOST_DEAD_ENDS:
            raise ModelError("no assignment with a weight above zero was found; give one as start=")
        states[order[len(states)]] = untried[-1].pop()
    return states


def _allowed(graph: Graph, x: Name, states: dict[Name, State], liking: Callable[[Floats], Floats]) -> list[State]:
    slices = [restricted(f.table, states) for f in graph.neighbours[x]]
    best = product(*(table.max_out(all_but(table, x)) for table in slices))
    return [best.states(x)[i] for i in np.argsort(liking(best.log_values)) if best.log_values[i] > -math.inf]


def starting_marginals(graph: Graph, start: Any) -> dict[Name, Factor]:
    """Return the user's marginals, or nearly uniform ones, or with zeros in the model those of a likely assignment."""
    if graph.packed is None:
        return _given(graph, start)
    if start is None:
        states = {x: graph.names.states(v) for x, v in graph.variables.items()}
        # Exactly uniform marginals are a fixed point of a symmetric model, even where they are the worst one.
        weights = {x: 1 + 0.01 * np.arange(len(its)) / len(its) for x, its in states.items()}
        if has_zeros(graph):
            chosen = _search(graph, lambda logs: logs)
            weights = {x: np.eye(1, len(its), its.index(chosen[x])) for x, its in states.items()}
        return {x: Factor._of({x: states[x]}, weights[x]).normalize() for x in graph.variables}
    q = Marginals.from_dict(_given(graph, start), model=graph.packed)
    for f in graph.factors:
        if log_total(f.table.geometric_mean(*(q[x] for x in f.scope))) == -math.inf:
            raise OptionError(f"the start gives some probability to a zero of {f.name}, so its bound is -inf")
    return {x: q[x] for x in graph.variables}
