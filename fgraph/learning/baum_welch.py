"""Baum-Welch: EM for an HMM. Forward-backward gives expected counts, and those are normalised."""

from collections.abc import Collection
from functools import reduce
from operator import add
from typing import Any, Protocol, Self, TypeVar

import numpy as np

from ..core.sequences import Numbering, Sequences, as_sequence, check_has_steps, check_same_lengths, many_sequences
from ..core.text import listing
from ..core.variables import States
from ..errors import EvidenceError, OptionError
from ..inference.chains.batch import Batch
from ..runtime.arrays import Floats, Ints, Offsets
from ..runtime.jobs import Job
from ..runtime.options import check_amounts
from .em import Expectation
from .emission import Emission
from .rows import Prior, estimate_rows, log_prior, random_rows

_UNTIED_STARTS = 5


class Trainable(Protocol):
    """What training reads of a hidden Markov model."""

    states: States
    start: Floats
    transition: Floats
    stop: Floats | None
    emission: Emission
    _moves: Floats  # `transition`, and then `stop` if there is one

    def _with(self, start: Floats, moves: Floats, emission: Emission) -> Self: ...

    def _pieces(self, first: Ints) -> list[tuple[int, int]]: ...

    def _piece(self, x: np.ndarray, first: Ints, low: int, high: int, known: Offsets | None = None) -> Batch: ...


H = TypeVar("H", bound=Trainable)


class BaumWelch:
    """The two steps, on one set of sequences. Where every state is known, the first M step is plain counting."""

    def __init__(self, hmm: Trainable, readings: Sequences, pseudo_count: float, frozen: Collection[str]) -> None:
        self.x, self.first, self.states = hmm.emission._encode(readings), readings.first, hmm.states
        if not len(self.x):
            raise EvidenceError("there are no readings to learn from")
        check_amounts(pseudo_count=pseudo_count)
        self.pseudo_count = float(pseudo_count)
        self.frozen = {frozen} if isinstance(frozen, str) else set(frozen)
        parts = ("start", "transition", "stop", "emission", *hmm.emission._parts)
        if unknown := self.frozen - set(parts):
            raise OptionError(f"cannot freeze {unknown.pop()!r}; the parts are {listing(parts)}")
        if len(self.states) > 1 and "transition" not in self.frozen:
            check_has_steps(self.first)
        self.prior = Prior(self.pseudo_count, self.frozen, hmm.emission._resolution(self.x))
        self.known: Offsets | None = None
        self._job = Job(self._count)

    def observe(self, labels: Any, lengths: Any) -> None:
        """Take the states that are known. None stands for an unknown one, or for a whole sequence of them."""
        rows = as_sequence(labels, "the labels", timed=False)
        if lengths is None and len(rows) == len(self.first) - 1:
            rows = [[None] * size if row is None else row for row, size in zip(rows, np.diff(self.first))]
        given = many_sequences(rows, lengths, self.states)
        check_same_lengths(self.first, given.first, "readings")
        self.known = Numbering("state", self.states)(given.items, given.where, missing=True)

    def expect(self, hmm: Trainable, needed: bool) -> Expectation:
        """The E step: how often each start, move and emission is expected to have been used."""
        log_likelihood, *counts = (
            reduce(add, its) for its in zip(*self._job.map(hmm._pieces(self.first), hmm, needed))
        )
        prior = log_prior(hmm.start, self.pseudo_count) + log_prior(hmm._moves, self.pseudo_count)
        return Expectation(float(log_likelihood), prior + hmm.emission._log_prior(self.pseudo_count), counts)

    def _count(self, ends: tuple[int, int], hmm: Trainable, needed: bool) -> tuple[Any, ...]:
        batch = hmm._piece(self.x, self.first, *ends, self.known)
        if not needed:
            return (batch.log_z().sum(),)
        log_z, gamma, xi = batch.posterior(pairs=True)
        bounds = np.unique(batch.first)  # an empty sequence has no first or last state
        moves = xi[0] if hmm.stop is None else np.column_stack([xi[0], gamma[bounds[1:] - 1].sum(axis=0)])
        readings = hmm.emission._statistics(self.x[self.first[ends[0]] : self.first[ends[1]]], gamma)
        return log_z.sum(), gamma[bounds[:-1]].sum(axis=0), moves, readings

    def maximize(self, hmm: H, counts: list[Any]) -> H:
        """The M step: each row becomes its share of the expected counts."""
        starts, moves, readings = counts
        return self._unless_frozen(
            hmm,
            estimate_rows(starts, hmm.start, self.pseudo_count),
            estimate_rows(moves, hmm._moves, self.pseudo_count),
            hmm.emission if "emission" in self.frozen else hmm.emission._estimate(readings, self.prior),
        )

    def randomized(self, hmm: H, random: "np.random.Generator") -> H:
        """Return another starting point, with the same zeros and the same frozen parts."""
        start, moves = random_rows(hmm.start, random), random_rows(hmm._moves, random)
        return self._unless_frozen(hmm, start, moves, hmm.emission._randomized(self.x, random, self.frozen))

    def untied(self, random: "np.random.Generator", hmm: H) -> list[H]:
        """If some states emit alike, return starting points at which they differ. A known state needs none."""
        tied = hmm.emission._twins(self.x)
        if self.known is not None:
            tied &= np.bincount(self.known, minlength=len(tied) + 1)[:-1] == 0
        if tied.sum() < 2 or "emission" in self.frozen:
            return []
        others = [self.randomized(hmm, random) for _ in range(_UNTIED_STARTS)]
        return [hmm._with(its.start, its._moves, hmm.emission._mixed_with(its.emission, tied)) for its in others]

    def _unless_frozen(self, hmm: H, start: Floats, moves: Floats, emission: Emission) -> H:
        if "transition" in self.frozen:  # which leaves `stop` no freedom either
            moves = hmm._moves
        elif "stop" in self.frozen and hmm.stop is not None:
            sums, room = moves[:, :-1].sum(axis=1, keepdims=True), 1 - hmm.stop[:, None]
            onward = np.divide(moves[:, :-1] * room, sums, out=np.array(hmm.transition), where=sums > 0)
            moves = np.column_stack([onward, hmm.stop])
        start = hmm.start if "start" in self.frozen else start
        return hmm._with(start, moves, hmm.emission if "emission" in self.frozen else emission)
