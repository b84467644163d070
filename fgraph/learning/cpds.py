"""Fit the tables of a Bayesian network: by counting, or by EM where values are missing."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from ..core.data import Data
from ..core.evidence import MISSING
from ..core.packing import Packed
from ..core.potentials import Block, Table, log
from ..core.training import Training
from ..core.variables import Variables
from ..errors import OptionError
from ..runtime.arrays import Flags, Floats, starts
from ..runtime.options import Seed, check_counts, check_iteration_options, generator
from .counts import ExpectedCounts, check_possible, observed_counts, weighted_sum
from .em import Expectation, expectation_maximization, twins

_STARTING_TABLES = "the tables that EM starts from; use start='data'"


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

    def fitted(self, probabilities: Floats) -> list[Block]:
        tables = [Table(table[None], is_log=False) for table in self.split(probabilities)]
        return [block._replace(potential=table) for block, table in zip(self.blocks, tables)]


def fit_tables(
    packed: Packed,
    data: Data,
    prior: Floats,
    start: str,
    restarts: int,
    max_iterations: int,
    tolerance: float,
    seed: Seed,
) -> tuple[list[Block], Training]:
    """Return the network's CPDs with new tables. `BayesianNetwork.fit` describes the options."""
    if start not in ("data", "model"):
        raise OptionError(f"start must be 'data' or 'model', not {start!r}")
    check_counts(0, restarts=restarts)
    check_iteration_options(max_iterations, tolerance)
    random = generator(seed)
    layout, counts = _Layout(packed.blocks), observed_counts(packed, data)
    tables = layout.normalized(counts + prior)
    if data.is_complete() or (start == "data" and _only_barren_are_missing(packed, data)):
        history = np.array([weighted_sum(counts, log(tables))])
        training = Training("counting", history, True, "the counts give the maximum directly")
    else:
        # A family that every row shows in full has its counts already, so EM needs only the others.
        has_gaps = (data.codes == MISSING).any(axis=1)
        is_open = np.array([has_gaps[block.scopes].any() for block in layout.blocks])
        entries = np.repeat(is_open, layout.sizes)
        steps = _TableSteps(packed.variables, _Layout([*compress(layout.blocks, is_open)]), data, prior[entries])
        if start == "model":
            _check_counted_rows([*compress(layout.blocks, ~is_open)], data)
        stopping: Any = {"size": data.size, "max_iterations": max_iterations, "tolerance": tolerance}
        tables[entries], training = steps.climb(counts[entries], start, restarts, random, stopping)
        counted = np.full(len(training.history), weighted_sum(counts[~entries], log(tables[~entries])))
        if start == "model":
            counted[0] = weighted_sum(counts[~entries], log(layout.own[~entries]))
        training = replace(training, history=training.history + counted)
    return layout.fitted(tables), training


def _check_counted_rows(blocks: list[Block], data: Data) -> None:
    for block in blocks:
        logs = block.potential.table(block.shape).log_values(block.shape, data.codes[block.scopes[0]].T)
        check_possible(logs, data, _STARTING_TABLES)


def _only_barren_are_missing(packed: Packed, data: Data) -> bool:
    """If no row has a variable without its parents, what is missing sums out to 1, and counting is exact."""
    absent = data.codes == MISSING
    return not any((absent[parents] & ~absent[child]).any() for *parents, child in packed.scope_lists())


def _first_guess(layout: _Layout, counts: Floats, hidden: Flags, random: "np.random.Generator") -> Floats:
    """Use smoothed counts, since EM never leaves a zero. A family with a hidden variable has no counts.

    It starts from the model's own table, which keeps the meaning of the hidden states. Noise breaks any symmetry
    between those, which EM would never do.
    """
    noise = layout.normalized(random.exponential(size=len(counts)))
    is_flat = abs(layout.own - layout.normalized(0 * counts)) < 1e-9
    unseen = np.repeat([hidden[block.scopes].any() for block in layout.blocks], layout.sizes)
    return layout.normalized(np.where(unseen, layout.own + np.where(is_flat, 1.0, 0.1) * noise, counts + 1))


class _TableSteps:
    """EM's two steps, for tables that lie end to end."""

    def __init__(self, variables: Variables, layout: _Layout, data: Data, prior: Floats) -> None:
        packed = Packed(variables, layout.blocks)
        # Variables that are in none of these tables must not make rows differ, or be summed over.
        unused = np.bincount(packed.scopes[1], minlength=len(packed.cards)) == 0
        self.data = data._replace(codes=np.where(unused[:, None], 0, data.codes).astype(data.codes.dtype)).distinct()
        self.layout, self.prior, self.hidden = layout, prior, data.hidden
        self.expected_counts = ExpectedCounts(packed, self.data)

    def climb(
        self, counts: Floats, start: str, restarts: int, random: "np.random.Generator", stopping: Any
    ) -> tuple[Floats, Training]:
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
