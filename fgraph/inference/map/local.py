"""Searches that change one variable at a time: ICM (Besag, 1986) and annealing (Geman and Geman, 1984)."""

import math
from typing import Any

import numpy as np

from ...core.evidence import Evidence, Findings
from ...core.model import ModelLike
from ...core.packing import Packed
from ...core.results import Assignment
from ...errors import OptionError
from ...runtime.arrays import Floats, Ints, spans, starts
from ...runtime.options import Seed, check_counts, generator
from ...runtime.progress import Progress
from ...runtime.timing import clock
from ..observing import observe
from ..sampling.site_kernels import gibbs_sweeps
from ..sampling.sites import make_sites, sweep_work
from .starting import energy_function, largest_finite, local_answer, penalty, starting_labels

_STAGES = 50  # the temperature falls in at most this many steps
_TURN = 2**25  # steps between returns to Python, where Ctrl-C is noticed


def icm(model: ModelLike, evidence: Findings = None, *, initial: Any = None, max_iterations: int = 1000) -> Assignment:
    """Iterated conditional modes: give each variable in turn its best state given the others, until none changes.

    It takes any model, and stops at the first local optimum. The search starts from the `initial` assignment, or
    else from each variable's best state alone. `residuals` counts the changes in each sweep.

    >>> g = fg.FactorGraph()
    >>> x = g.add_variables("x", shape=2)
    >>> g.add_factors([x], energy=[0, 1])
    >>> g.add_factor(x, fg.Potts(5.0))
    >>> fg.icm(g).energy, fg.icm(g, initial={x: [1, 1]}).energy
    (0.0, 2.0)
    """
    check_counts(max_iterations=max_iterations)
    packed, observed = observe(model, evidence)
    search = SiteSearch(packed, observed)
    labels = starting_labels(packed, observed, search.sites.prior, initial)
    changes = search.descend(labels, max_iterations)
    facts: Any = {"converged": not changes[-1], "residuals": np.array(changes, float)}
    return local_answer(packed, observed, labels, search.energy(labels), "ICM", **facts)


def simulated_annealing(
    model: ModelLike,
    evidence: Findings = None,
    *,
    sweeps: int = 500,
    temperatures: Any = None,
    initial: Any = None,
    seed: Seed = None,
) -> Assignment:
    """Run a Gibbs sampler on exp(-energy / T) while the temperature T falls, and finish with ICM.

    It takes any model. The `sweeps` are shared equally among the `temperatures`, with at least one for each. By
    default those fall geometrically, over a range that suits the factors. `initial` is as for `icm`.

    >>> g = fg.FactorGraph()
    >>> x = g.add_variables("x", shape=2)
    >>> g.add_factors([x], energy=[0, 1])
    >>> g.add_factor(x, fg.Potts(2.0))
    >>> fg.simulated_annealing(g, initial={x: [1, 1]}, seed=0).energy
    0.0
    """
    check_counts(sweeps=sweeps)
    packed, observed = observe(model, evidence)
    search = SiteSearch(packed, observed)
    labels = starting_labels(packed, observed, search.sites.prior, initial)
    schedule = search.cooling(sweeps) if temperatures is None else _read_temperatures(temperatures)
    labels = search.anneal(labels, schedule, sweeps, generator(seed))
    return local_answer(packed, observed, labels, search.energy(labels), "simulated annealing")


def _read_temperatures(temperatures: Any) -> Floats:
    values = np.atleast_1d(np.ma.filled(temperatures, 0))
    if values.dtype.kind not in "iuf" or values.ndim != 1 or not len(values) or not (values > 1e-300).all():
        raise OptionError(f"temperatures must be a list of positive numbers, not {temperatures!r:.60}")
    return np.minimum(values.astype(float), 1e300)


class SiteSearch:
    """A model laid out for single changes. Hard constraints count as large penalties."""

    def __init__(self, packed: Packed, evidence: Evidence) -> None:
        self.packed, self.energy = packed, energy_function(packed, evidence)
        self.sites = sites = make_sites(packed, evidence)[0]
        self.work, self._order = sweep_work(sites), np.arange(len(packed.cards))
        terms = float(abs(sites.scale).sum()) + len(sites.arcs)
        self._log_zero = -penalty(sites.prior, len(packed.cards), sites.values, terms)
        self._visits = np.zeros(len(sites.prior), np.int64)  # the sampler counts them; nothing reads that

    def _sweep(self, labels: Ints, sweeps: int, beta: float, random: "np.random.Generator", log_zero: float) -> None:
        # The sampler tempers only the factors of several variables.
        sites = self.sites if beta == math.inf else self.sites._replace(prior=beta * self.sites.prior)
        betas, log_weights = np.full(sweeps, beta), np.empty(sweeps)
        sweep = gibbs_sweeps.prepare(sweeps * self.work)
        sweep(sites, self._order, labels, betas, log_zero, random, self._visits, log_weights)

    def descend(self, labels: Ints, max_iterations: int = 1000, deadline: float = math.inf) -> list[int]:
        """Improve the labels in place by ICM. Return the number of changes in each sweep."""
        changes: list[int] = []
        unused = np.random.default_rng(0)
        while not changes or (changes[-1] and len(changes) < max_iterations and clock() < deadline):
            before = labels.copy()
            self._sweep(labels, 1, math.inf, unused, self._log_zero)
            changes.append(int(np.count_nonzero(labels != before)))
        return changes

    def anneal(
        self, start: Ints, temperatures: Floats, sweeps: int, random: "np.random.Generator", deadline: float = math.inf
    ) -> Ints:
        """Return where cooling and then ICM lead from `start`."""
        labels, per_turn = start.copy(), _TURN // self.work + 1
        ends = np.linspace(0, max(sweeps, len(temperatures)), len(temperatures) + 1)
        counts = np.diff(ends.round().astype(int))
        # The heat must be able to break a hard constraint at first, or it might never leave the start.
        log_zero = min(-8 * temperatures.max(), -2 * self._largest_step()) if self._has_zeros() else -math.inf
        with Progress("annealing", counts.sum()) as progress:
            for temperature, count in zip(temperatures.tolist(), counts.tolist()):
                while count and clock() < deadline:
                    self._sweep(labels, turn := min(count, per_turn), 1 / temperature, random, log_zero)
                    count -= turn
                    progress.advance(turn)
        self.descend(labels, deadline=deadline)
        return labels

    def _has_zeros(self) -> bool:
        return len(self.sites.arcs) > 0 or bool(np.isinf(self.sites.values).any())

    def _largest_step(self) -> float:
        return largest_finite(self.sites.values) * largest_finite(self.sites.scale)

    def cooling(self, sweeps: int) -> Floats:
        """Return temperatures from one that mixes freely down to one that freezes the small differences too."""
        steps = self._energy_steps()
        degree = len(self.sites.first) / max(len(self._order), 1)
        hot, cold = np.quantile(steps, 0.75) * max(degree / 4, 1), np.quantile(steps, 0.1) / 6
        return np.geomspace(hot, max(cold, hot / 1000), min(sweeps, _STAGES))

    def _energy_steps(self) -> Floats:
        """Return a sample of how much one factor changes when one variable moves to its next state."""
        sites, random = self.sites, np.random.default_rng(0)
        tabled = np.flatnonzero(sites.first >= 0)
        edges = random.choice(tabled, 2000) if len(tabled) else tabled
        cards = self.packed.cards
        own = cards[np.searchsorted(sites.edge_start, edges, side="right") - 1]
        arities = sites.other_start[edges + 1] - sites.other_start[edges]
        others = spans(sites.other_start[edges], arities)
        offsets = random.integers(cards[sites.other[others]]) * sites.other_stride[others]
        rows = sites.first[edges] + np.diff(starts(offsets)[starts(arities)])
        state = random.integers(np.maximum(own - 1, 1))
        a, b = (sites.values[rows + np.minimum(s, own - 1) * sites.stride[edges]] for s in (state, state + 1))
        with np.errstate(invalid="ignore"):
            steps = abs((a - b) * sites.scale[edges])
            if not (np.isfinite(steps) & (steps > 0)).any():  # only constraints join the variables
                steps = abs(np.diff(sites.prior))
        steps = steps[np.isfinite(steps) & (steps > 0)]
        return steps if len(steps) else np.ones(1)
