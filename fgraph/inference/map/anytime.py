"""The best assignment that a given time allows, with a guaranteed bound on how much better one can be."""

import contextlib
import math
from functools import partial

import numpy as np

from ...core.evidence import Evidence
from ...core.packing import Packed
from ...core.results import Assignment
from ...errors import ModelError, TooLargeError
from ...runtime.arrays import Ints
from ...runtime.options import Seed, generator, spawn
from ...runtime.threads import parallel_map
from ...runtime.timing import clock
from ..timed import TimedSearch
from .local import SiteSearch
from .moves import Expansions, check_moves
from .pairwise import read_pairwise
from .regions import Regions
from .reweighted import make_dual
from .starting import energy_function, local_answer, meets_bound, starting_labels, unary_terms

# Cautious rates, used only to choose what to try. The clock decides when to stop.
_TABLE_ENTRIES_PER_SECOND = 5e6
_FACTORS_PER_SECOND = 5e5
_SAMPLER_STEPS_PER_SECOND = 2e8
_REGION_WORK = 1e6
_ROUNDS, _LONGEST_ROUND = 80, 0.5  # a round takes about this share of the time, but no more seconds than this


def search_until(packed: Packed, evidence: Evidence, end: float, seed: Seed) -> Assignment:
    """Make moves if they apply, raise the bound, and then search until the gap closes or the time ends."""
    search = _AssignmentSearch(packed, evidence, end)
    search.by_moves()
    search.by_messages()
    search.by_restarts(generator(seed))
    closed = meets_bound(search.energy, search.bound)
    return local_answer(
        packed, evidence, search.labels, search.energy, "anytime search", search.bound, converged=closed
    )


class _AssignmentSearch(TimedSearch):
    def __init__(self, packed: Packed, evidence: Evidence, end: float) -> None:
        super().__init__(packed, evidence, end)
        self._energy = energy_function(packed, evidence)
        self.labels = starting_labels(packed, evidence, unary_terms(packed, evidence)[0], None)
        self.energy, self.bound = self._energy(self.labels), -math.inf

    def left(self) -> float:
        return 0.0 if meets_bound(self.energy, self.bound) else super().left()

    def _offer(self, labels: Ints) -> None:
        if (energy := self._energy(labels)) < self.energy:
            self.labels, self.energy = labels[: len(self.labels)].astype(np.int64), energy

    def _tables_are_affordable(self) -> bool:
        blocks = self.packed.in_pieces(summing=False).blocks
        entries = sum(math.prod(block.shape) * block.potential.table_count() for block in blocks)
        seconds = entries / _TABLE_ENTRIES_PER_SECOND + self.packed.factor_count / _FACTORS_PER_SECOND
        return entries < 2**26 and seconds < self.left()

    def by_moves(self) -> None:
        with contextlib.suppress(ModelError, TooLargeError):
            g = read_pairwise(self.packed, self.evidence, "alpha_expansion")
            check_moves(self.packed, g, "alpha_expansion", expanding=True)
            moves = Expansions(g, self.labels)
            moves.run(100, self.after(0.6))
            self._offer(moves.labels)

    def by_messages(self) -> None:
        with contextlib.suppress(TooLargeError):
            dual = make_dual(self.packed, self.evidence)
            small = dual.work < 1e6 * self.left() and self._tables_are_affordable()
            dual.ascend(10**6, 1e-5, deadline=self.after(0.4 if small else 0.85))
            self.bound = dual.bound
            self._offer(dual.labels)

    def by_restarts(self, random: "np.random.Generator") -> None:
        """In each round one thread anneals afresh, while another polishes and fuses what the last round found."""
        if self.left() <= self.packed.factor_count / _FACTORS_PER_SECOND:
            return
        try:
            sites = SiteSearch(self.packed, self.evidence)
        except TooLargeError:
            return
        labels = self.labels.copy()
        sites.descend(labels, deadline=self.end)
        self._offer(labels)
        regions = Regions(self.packed, self.evidence) if self._tables_are_affordable() else None
        fresh, seconds = self.labels, min(self.left() / _ROUNDS, _LONGEST_ROUND)
        while self.left():
            stop, (ours, theirs) = min(clock() + seconds, self.end), spawn(random, 2)
            tasks = [partial(self._anneal, sites, stop, ours)]
            tasks += [partial(self._polish, regions, fresh, stop + seconds, theirs)] if regions else []
            found = parallel_map(lambda task: task(), tasks)
            fresh = found[0]
            for labels in found:
                self._offer(labels)

    def _anneal(self, sites: SiteSearch, stop: float, random: "np.random.Generator") -> Ints:
        """Return the best of some runs. No one schedule suits every model, so each round draws its own."""
        most = max(_SAMPLER_STEPS_PER_SECOND * (stop - clock()) / sites.work, 10)
        sweeps = int(most ** random.choice([0, 0.3, 0.7, 1, 1]))
        temperatures = sites.cooling(sweeps)
        temperatures *= np.geomspace(2 ** random.uniform(-2.5, 1), 1, len(temperatures))
        runs: list[tuple[float, Ints]] = []
        while not runs or clock() < stop:
            start = random.integers(self.packed.cards)
            labels = sites.anneal(start, temperatures, sweeps, random, self.end)
            runs = [min([*runs, (self._energy(labels), labels)], key=lambda run: run[0])]
        return runs[0][1]

    def _polish(self, regions: Regions, fresh: Ints, stop: float, random: "np.random.Generator") -> Ints:
        """Improve fresh labels, take the best mixture of them and the best so far, and improve that."""
        fresh, best, stop = regions.complete(fresh), regions.complete(self.labels), min(stop, self.end)
        regions.improve(fresh, _REGION_WORK, 1, random, clock() + 0.7 * (stop - clock()))
        if not regions.fuse(best, fresh, 30 * _REGION_WORK):
            best = min(best, fresh, key=self._energy)
        regions.improve(best, 10 * _REGION_WORK, 1, random, stop)
        return best
