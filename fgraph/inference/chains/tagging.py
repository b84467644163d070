"""From a CRF's tokens to their best labels in one call. On a sentence, calling a kernel costs more than its work."""

import numpy as np

from ...runtime.arrays import Floats, Ints, Offsets
from ...runtime.jit import kernel
from ...runtime.lanes import LANES
from .lookup import Known, find_features
from .recursions import PRECISE_SCORE, backtrack, viterbi
from .score_kernels import add_scores


@kernel
def best_labels(
    data: bytes,
    sizes: Ints,
    known: Known,
    layer: tuple[Offsets, Offsets, Floats],
    links: tuple[Floats, Floats, Floats],
    first: Ints,
    path: Ints,
) -> bool:
    """Look the features up, add their weights, and run Viterbi. Prepare it with MAXIMIZE and IN_LOGS.

    Return False if the tokens are unusual or a score is huge or -inf. The separate steps deal with those.
    """
    (weight_start, slots, weights), (edges, arriving, ends), count = layer, links, 0
    length, states, node_of = len(sizes), ends.shape[1], np.empty(len(sizes), np.uint32)
    nodes, delta, best = np.empty((length, states)), np.empty((length, states)), np.empty(len(first) - 1)
    for t in range(length):
        node_of[t], count = t, count + sizes[t]
        for j in range(states):
            nodes[t, j] = 0.0
    owners, ids = np.empty(count, np.uint32), np.empty(count, np.uint32)
    count = find_features(data, sizes, known, owners, ids)
    if count < 0:
        return False
    add_scores(owners, ids[:count], np.empty(0), weight_start, slots, weights, nodes)
    work_lanes = np.empty((states // LANES + 1, LANES))
    work = work_lanes.reshape(1, -1)
    viterbi(first, 0, length, node_of, nodes, edges, 0, ends, work, work_lanes, delta, path, best)
    backtrack(first, arriving, 0, delta, path)
    for s in range(len(best)):  # noqa: SIM110  (numba has no generators here)
        if first[s] < first[s + 1] and abs(best[s]) > PRECISE_SCORE:
            return False
    return True
