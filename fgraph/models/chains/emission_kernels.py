"""Loops for the readings of a hidden Markov model, and for random walks. NaN marks a missing reading."""

import numpy as np

from ...runtime.arrays import Floats, Offsets
from ...runtime.jit import kernel


@kernel
def add_rows(totals: Floats, row_of: Offsets, rows: Floats) -> None:
    """totals[row_of[t]] += rows[t]."""
    for t in range(len(rows)):
        for k in range(rows.shape[1]):
            totals[row_of[t], k] += rows[t, k]


@kernel
def normal_logs(x: Floats, means: Floats, precisions: Floats, peaks: Floats, out: Floats) -> None:
    """out[t, k] += sum_d peaks[d, k] - precisions[d, k] (x[t, d] - means[d, k])^2 / 2."""
    for t in range(len(x)):
        for d in range(x.shape[1]):
            value = x[t, d]
            if not np.isnan(value):
                for k in range(out.shape[1]):
                    gap = value - means[d, k]
                    out[t, k] += peaks[d, k] - 0.5 * precisions[d, k] * gap * gap


@kernel
def add_moments(x: Floats, centres: Floats, gamma: Floats, moments: Floats) -> None:
    """moments[n, d, k] += sum_t gamma[t, k] (x[t, d] - centres[d, k])^n, for n = 0, 1, 2."""
    for t in range(len(x)):
        for d in range(x.shape[1]):
            value = x[t, d]
            if not np.isnan(value):
                for k in range(gamma.shape[1]):
                    weight, gap = gamma[t, k], value - centres[d, k]
                    moments[0, d, k] += weight
                    moments[1, d, k] += weight * gap
                    moments[2, d, k] += weight * gap * gap
