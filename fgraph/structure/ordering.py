"""Search for a good elimination order."""

import math
from collections.abc import Iterator
from functools import cached_property, partial
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from ..core.text import listing
from ..core.variables import Variables
from ..errors import OptionError
from ..runtime.arrays import Floats, Ints, starts
from ..runtime.threads import parallel_map
from ..runtime.timing import clock
from .ordering_kernels import FINISHED, OUT_OF_ROOM, Heuristic, graph_search, greedy_order

HEURISTICS = ("min-fill", "weighted-min-fill", "min-degree", "sweep")
BEYOND_COUNTING = 2.0**100

# Effort is counted in table entries, never in seconds, so that a model always gets the same order.
_ENTRIES_PER_STEP = 4
_ENTRIES_PER_TRY = 20_000
_SHARE_FOR_SEARCH = 0.25
_MOST_EFFORT = 2e10
_PATIENCE = 3e8
_LARGE, _SAMPLE = 1000, 8000  # variables


class Hypergraph(NamedTuple):
    """The structure of a problem: each variable's number of states, and each factor's scope."""

    cards: Ints
    start: Ints
    scope: Ints


class Order(NamedTuple):
    variables: Ints | None  # None if the search gave up
    entries: float  # in all the cliques together; if it gave up, only as far as it got
    effort: float = 0
    rule: Any = None  # the one that made it


def visit(graph: Hypergraph, roots: Ints, *, depth_first: bool = False) -> tuple[Ints, Ints, int]:
    """Search the graph. Return the variables as reached, their depths, and a factor on a loop or -1."""
    kernel = graph_search.prepare(4 * (len(graph.cards) + len(graph.scope)))
    return kernel(len(graph.cards), graph.start, graph.scope, roots, depth_first)


def read_order(variables: Variables, order: Any, count: int) -> tuple[Ints, str]:
    """Turn the `order` option into a stage for each of `count` variables, and a heuristic for within a stage."""
    if order is None or isinstance(order, str):
        if order not in (None, "auto", *HEURISTICS):
            raise OptionError(f"order must be a list of variables or one of {listing(HEURISTICS)}, not {order!r}")
        return np.zeros(count, np.int64), order or "auto"
    given = variables.numbers(order, OptionError)
    if (counts := np.bincount(given, minlength=1)).max() > 1:
        raise OptionError(f"the order has {variables.name(counts.argmax())!r} twice")
    stage = np.full(count, len(given))
    stage[given] = np.arange(len(given))
    return stage, "min-fill"


def find_order(
    graph: Hypergraph,
    stage: Ints,
    heuristic: str = "auto",
    max_entries: float = math.inf,
    effort: float = _MOST_EFFORT,
    deadline: float = math.inf,
) -> Order:
    """Return an order that goes through the stages in turn, by one heuristic or the best of many tries.

    The search stops once it has cost a fixed share of what running its best order would, or has
    cost as much as `effort` table entries, or at the `deadline`.
    """
    if heuristic != "auto":
        search = _Search(graph, stage)
        return search.run(search.rule(heuristic), BEYOND_COUNTING)
    if len(stage) > _LARGE and not stage.any():
        roots = np.roll(np.arange(len(stage)), len(stage) // 2)
        reached, _, loop = visit(graph, roots, depth_first=True)  # a subtree's tables then stay in the cache
        if loop < 0:  # on a forest no order beats leaves first
            return Order(reached[::-1].copy(), 0.0)
        if len(stage) > _SAMPLE and _is_hopeless(_part_of(graph, visit(graph, roots)[0][:_SAMPLE]), max_entries):
            return Order(None, math.inf)
    return _best_of_many(_Search(graph, stage), max_entries, effort, deadline)


def _part_of(graph: Hypergraph, variables: Ints) -> Hypergraph:
    """Return the subgraph on these variables."""
    number = np.full(len(graph.cards), -1)
    number[variables] = np.arange(len(variables))
    inside = number[graph.scope] >= 0
    return Hypergraph(graph.cards[variables], np.unique(starts(inside)[graph.start]), number[graph.scope[inside]])


def _is_hopeless(part: Hypergraph, max_entries: float) -> bool:
    """No graph is narrower than its parts, so a huge one can be refused after a look at one neighbourhood."""
    search, bound = _Search(part, 0 * part.cards), min(max(2**16 * max_entries, 2**50), BEYOND_COUNTING)
    return all(search.run(search.rule(name), bound).variables is None for name in ("min-degree", "sweep", "min-fill"))


def _best_of_many(search: "_Search", max_entries: float, effort: float, deadline: float) -> Order:
    first = "min-fill" if search.pairs < 50_000 else "min-degree"  # counting fill is slow on a dense graph
    best = search.run(search.rule(first), BEYOND_COUNTING)
    cost_of_a_try = spent = spent_at_gain = best.effort
    rules, at_gain = search.more_rules(first), best.entries
    for rounds in count(1):
        # A little search can save a factor of thousands, but no more than that, and none once it has stalled.
        useful = min(best.entries, max_entries) if best.entries < 2**12 * max_entries else 0
        budget = min(_SHARE_FOR_SEARCH * useful, effort, 3 * spent_at_gain + _PATIENCE)
        if best.entries > max_entries and rounds <= 2:
            budget = math.inf  # try every kind of heuristic before refusing
        if spent + cost_of_a_try > budget or clock() > deadline or search.smallest_clique() > max_entries:
            break
        size = min(2 * rounds, 8) if cost_of_a_try * 16 < budget < math.inf else 2 if budget == math.inf else 1
        # Fresh starts find a promising rule. Small changes to it then do far more than further fresh starts.
        batch = [search.vary(best.rule) if rounds > 6 and i else next(rules) for i in range(size)]
        found = parallel_map(partial(search.run, give_up=best.entries * (1 + 1e-9)), batch)
        spent += sum(order.effort for order in found)
        best = min([*(order for order in found if order.variables is not None), best], key=_cost)
        if best.entries < 0.8 * at_gain:
            at_gain, spent_at_gain = best.entries, spent
    return best


def _cost(order: Order) -> float:
    return math.inf if order.variables is None else order.entries


class _Search:
    def __init__(self, graph: Hypergraph, stage: Ints) -> None:
        self.graph, self.stage = graph, stage
        self.log_cards = np.log2(graph.cards)
        self.ones = np.ones(len(stage))
        arities = graph.start[1:] - graph.start[:-1]
        self.pairs = int(arities @ (arities - 1)) // 2
        self.room = 1 << (2 * self.pairs + 16).bit_length()
        self._smallest: float | None = None

    def run(self, rule: Heuristic, give_up: float) -> Order:
        greedy = greedy_order.prepare(40 * (self.pairs + len(self.stage)))
        room = self.room
        while True:
            status, order, entries, steps = greedy(self.log_cards, *self.graph[1:], rule, give_up, room)
            if status != OUT_OF_ROOM:
                effort = _ENTRIES_PER_TRY + _ENTRIES_PER_STEP * steps
                return Order(order if status == FINISHED else None, entries, effort, rule)
            room = self.room = 4 * room

    def smallest_clique(self) -> float:
        """Return the entries in the smallest table that any order could start with: a lower bound."""
        if self._smallest is None:
            rule = self.rule("min-degree")._replace(stage=0 * self.stage, weight=self.log_cards)
            self._smallest = self.run(rule, 0.0).entries
        return self._smallest

    def rule(self, heuristic: str) -> Heuristic:
        level = self._levels(np.arange(len(self.stage))) if heuristic == "sweep" else 0 * self.stage
        weight = self.graph.cards.astype(float) if heuristic == "weighted-min-fill" else self.ones
        return Heuristic(self.stage, level, 0.0, heuristic != "min-degree", weight, self.ones)

    def _levels(self, roots: Ints) -> Ints:
        """Return distances from a far end of each component, such as the corner of a grid."""
        for _ in range(2):
            reached, distance, _ = visit(self.graph, roots)
            roots = reached[::-1].copy()
        return distance

    @cached_property
    def random(self) -> Any:
        return np.random.default_rng(0)

    def vary(self, rule: Heuristic) -> Heuristic:
        """Return the rule with new noise for a few variables."""
        noise = rule.noise.copy()
        chosen = self.random.integers(len(noise), size=2 + len(noise) // 40)
        noise[chosen] = np.exp(0.6 * self.random.standard_normal(len(chosen)))
        return rule._replace(noise=noise)

    def more_rules(self, first: str) -> Iterator[Heuristic]:
        """Yield the other heuristics, and then randomised ones without end."""
        uniform = len(set(self.graph.cards.tolist()) - {1}) <= 1
        others = ["sweep", "min-fill"] if uniform else ["weighted-min-fill", "sweep", "min-fill"]
        yield from (self.rule(name) for name in others if name != first)
        random, n = self.random, len(self.stage)
        weights: list[Floats] = [self.ones, self.graph.cards.astype(float), np.ceil(8 * self.log_cards)]
        plain = self.rule("min-fill")
        for turn in count():
            noise = np.exp(random.choice([0.01, 0.1, 0.2, 0.4]) * random.standard_normal(n))
            rule = plain._replace(weight=weights[turn % 3], noise=noise)
            if turn % 4 == 3:
                rule = rule._replace(level=self._levels(random.permutation(n)), free_below=random.uniform(0, 20))
            yield rule
