"""A sparse linear layer: from the features of tokens to scores, and back to a gradient.

Occurrence m says that token owners[m] has the feature ids[m], with values[m]; empty `values` means all 1.
Feature f has the weights numbered from weight_start[f], and weight w adds to the score in column slots[w].
"""

import numpy as np

from ...runtime.arrays import Floats, Offsets
from ...runtime.jit import kernel


@kernel
def add_scores(
    owners: Offsets,
    ids: Offsets,
    values: Floats,
    weight_start: Offsets,
    slots: Offsets,
    weights: Floats,
    scores: Floats,
) -> None:
    """scores[t, slots[w]] += value * weights[w], for each weight of each feature of each token."""
    for m in range(len(ids)):
        t, f, value = owners[m], ids[m], values[m] if len(values) else 1.0
        for w in range(np.uint64(weight_start[f]), np.uint64(weight_start[np.uint64(f + 1)])):
            scores[t, slots[w]] += value * weights[w]


@kernel
def add_expectations(
    owners: Offsets,
    ids: Offsets,
    values: Floats,
    weight_start: Offsets,
    slots: Offsets,
    expected: Floats,
    marginals: Floats,
) -> None:
    """expected[w] += value * marginals[t, slots[w]]: the transpose of `add_scores`."""
    for m in range(len(ids)):
        t, f, value = owners[m], ids[m], values[m] if len(values) else 1.0
        for w in range(np.uint64(weight_start[f]), np.uint64(weight_start[np.uint64(f + 1)])):
            expected[w] += value * marginals[t, slots[w]]
