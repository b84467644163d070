"""Estimate tables whose rows are distributions."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from ..core.potentials import log
from ..runtime.arrays import Floats


def estimate_rows(counts: np.ndarray, before: Floats, pseudo_count: float) -> Floats:
    """Normalise counts. An entry that was zero gets no pseudo-count, and a row with no counts stays as it was."""
    counts = counts + pseudo_count * (before > 0)
    sums = counts.sum(axis=-1, keepdims=True)
    return np.divide(counts, sums, out=np.array(before), where=sums > 0)


def log_prior(table: Floats, pseudo_count: float) -> float:
    """The log of the Dirichlet density that pseudo-counts stand for, up to a constant."""
    return pseudo_count and pseudo_count * float(log(table[table > 0]).sum())


def random_rows(like: Floats, random: "np.random.Generator") -> Floats:
    """Draw each row uniformly from the distributions that have the same zeros."""
    return estimate_rows(random.exponential(size=like.shape) * (like > 0), like, 0.0)


class Prior(NamedTuple):
    """What the M step knows besides the statistics."""

    pseudo_count: float
    frozen: Collection[str]
    resolution: Any  # how finely the readings were measured
