"""The loss of many small softmax classifiers, one for each variable of each row."""

import math

import numpy as np

from ..runtime.arrays import Floats, Ints
from ..runtime.jit import kernel


@kernel
def softmax_loss(scores: Floats, cards: Ints, codes: np.ndarray, weights: Floats) -> float:
    """Return the sum of -weight * log softmax(scores)[state], and overwrite the scores with its gradient.

    `scores` is [rows, all states], flat, and `codes` is [variables, rows].
    """
    loss, at = 0.0, 0
    for row in range(len(weights)):
        for v in range(len(cards)):
            own, peak, total = scores[at : at + cards[v]], -np.inf, 0.0
            for score in own:
                peak = max(peak, score)
            seen = own[codes[v, row]] - peak
            for s in range(len(own)):
                own[s] = math.exp(own[s] - peak) if own[s] < peak else 1.0
                total += own[s]
            for s in range(len(own)):
                own[s] *= weights[row] / total
            own[codes[v, row]] -= weights[row]
            loss, at = loss + weights[row] * (math.log(total) - seen), at + cards[v]
    return loss
