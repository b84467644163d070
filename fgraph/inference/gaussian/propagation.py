"""Belief propagation in a Gaussian field (Weiss and Freeman, 2001)."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from ...runtime.arrays import Floats, Offsets
from ...runtime.jit import kernel
from ...runtime.progress import Progress
from .precision import Precision, unsigned

_RUNAWAY = 1e6  # a step this many times the size of the first is divergence


class Outcome(NamedTuple):
    moments: tuple[Floats, Floats]  # the means and the variances
    iterations: int
    converged: bool
    is_forest: bool


def propagate(
    precision: Precision, information: Floats, max_iterations: int, tolerance: float, damping: float
) -> Outcome:
    """Sweep until the beliefs settle, run away, or stop being Gaussians."""
    from scipy import sparse

    own = np.column_stack([precision.diagonal, information])
    moments = own[:, 1] / own[:, 0], 1 / own[:, 0]
    edges = (precision.matrix - sparse.diags_array(precision.diagonal)).tocsr()
    if not edges.nnz:
        return Outcome(moments, 0, True, True)

    components = sparse.csgraph.connected_components(edges, connection="strong")[0]
    exact = bool(edges.nnz // 2 == len(own) - components)  # it is a forest
    converged, first, iterations = False, 0.0, 0
    sweeps = _sweeps(edges, own, 0.0 if exact else float(damping), on_forest=exact)
    with Progress("Gaussian BP", max_iterations) as progress:
        for latest in islice(sweeps, int(max_iterations)):
            step = abs(latest[0] - moments[0]).max()
            size = abs(latest[0]).max()
            first = first or max(step, size)
            if not step <= _RUNAWAY * first:
                break
            settled = step <= tolerance * size and abs(latest[1] / moments[1] - 1).max() <= tolerance
            settled = settled and _each_is_settled(precision.matrix, moments[0], *latest, tolerance)
            moments, iterations = latest, iterations + 1
            converged = exact or bool(tolerance and settled)
            if converged:
                break
            progress.advance(1)
    return Outcome(moments, iterations, converged, exact)


def _each_is_settled(precision: Any, before: Floats, means: Floats, variances: Floats, tolerance: float) -> bool:
    """Judge each mean by its own standard deviation, which neither the origin nor another variable's units change."""
    rounding = 1e-14 * (abs(precision) @ abs(means)) * variances
    return bool((abs(means - before) <= tolerance * np.sqrt(variances) + rounding).all())


def _sweeps(edges: Any, own: Floats, damping: float, on_forest: bool) -> Iterator[tuple[Floats, Floats]]:
    """Yield the means and variances after each iteration, for as long as every belief is a Gaussian."""
    from scipy import sparse

    edges.sort_indices()
    inwards = unsigned(sparse.csgraph.reverse_cuthill_mckee(edges, True) if on_forest else np.arange(len(own)))
    order, start = np.concatenate([inwards, inwards[::-1]]), unsigned(edges.indptr)
    reverse = np.argsort(edges.indices, kind="stable").astype(np.uint32)
    messages, beliefs = np.zeros((edges.nnz, 2)), own.copy()
    arguments = order, start, edges.data, reverse, own, damping, messages, beliefs
    while send_messages.prepare(10 * edges.nnz)(*arguments):
        yield beliefs[:, 1] / beliefs[:, 0], 1 / beliefs[:, 0]


@kernel
def send_messages(
    order: Offsets,
    start: Offsets,
    values: Floats,
    reverse: Offsets,
    own: Floats,
    damping: float,
    messages: Floats,
    beliefs: Floats,
) -> bool:
    """Let each variable in turn send to all its neighbours. Return False if a precision is not positive.

    The rows of `own`, `messages` and `beliefs` are Gaussians as (precision, information). J comes without its
    diagonal. An entry of row i holds a message to i, and reverse[entry] the one that goes back. With (P, h) the
    belief at i without the message from j, the message to j is (-J_ij^2 / P, -J_ij h / P).
    """
    for i in order:
        precision, information = own[i, 0], own[i, 1]
        for entry in range(start[i], start[i + 1]):
            precision, information = precision + messages[entry, 0], information + messages[entry, 1]
        if not precision > 0:
            return False
        beliefs[i, 0], beliefs[i, 1] = precision, information
        for entry in range(start[i], start[i + 1]):
            gain, back = -(1 - damping) * values[entry] / (precision - messages[entry, 0]), reverse[entry]
            messages[back, 0] = damping * messages[back, 0] + gain * values[entry]
            messages[back, 1] = damping * messages[back, 1] + gain * (information - messages[entry, 1])
    return True
