"""A sparse linear layer: from the features of tokens to scores, and back to a gradient.

Token t has the features ids[m], with values[m], for m from token_start[t]; empty `values` means all 1.
Feature f has the weights numbered from weight_start[f], and weight w adds to the score in column slots[w].
"""

from .arrays import Floats, Offsets
from .jit import kernel


@kernel
def add_scores(
    token_start: Offsets, ids: Offsets, values: Floats,
    weight_start: Offsets, slots: Offsets, weights: Floats, scores: Floats,
) -> None:  # fmt: skip
    """scores[t, slots[w]] += value * weights[w], for each weight of each feature of each token."""
    for t in range(len(scores)):
        for m in range(token_start[t], token_start[t + 1]):
            value = values[m] if len(values) else 1.0
            for w in range(weight_start[ids[m]], weight_start[ids[m] + 1]):
                scores[t, slots[w]] += value * weights[w]


@kernel
def add_expectations(
    token_start: Offsets, ids: Offsets, values: Floats,
    weight_start: Offsets, slots: Offsets, expected: Floats, marginals: Floats,
) -> None:  # fmt: skip
    """expected[w] += value * marginals[t, slots[w]]: the transpose of `add_scores`."""
    for t in range(len(marginals)):
        for m in range(token_start[t], token_start[t + 1]):
            value = values[m] if len(values) else 1.0
            for w in range(weight_start[ids[m]], weight_start[ids[m] + 1]):
                expected[w] += value * marginals[t, slots[w]]
