"""The long run of a Markov chain: its classes, its period and the solution of pi P = pi."""

from typing import Any

import numpy as np

from ...errors import RangeError
from ...runtime.arrays import Floats, Ints

_MOST_DENSE_STATES = 500
_MOST_SWEEPS = 2000


def closed_classes(transition: Any) -> list[Ints]:
    """Return the sets of states that reach each other and cannot be left, ordered by their first states."""
    from scipy.sparse import csgraph, csr_array

    moves = csr_array(transition).tocoo()
    count, group = csgraph.connected_components(moves, connection="strong")
    leaving = group[moves.row[group[moves.row] != group[moves.col]]]
    members = np.split(np.argsort(group, kind="stable"), np.cumsum(np.bincount(group))[:-1])
    return sorted((members[g] for g in np.setdiff1d(np.arange(count), leaving)), key=lambda states: states[0])


def period(transition: Any) -> int:
    """Return the greatest common divisor of the lengths of the cycles of an irreducible chain."""
    from scipy.sparse import csgraph, csr_array

    moves = csr_array(transition).tocoo()
    depth = csgraph.dijkstra(moves.tocsr(), indices=0, unweighted=True).astype(np.int64)
    return int(np.gcd.reduce(depth[moves.row] + 1 - depth[moves.col]))


def solve_stationary(transition: Any) -> Floats:
    """Return the stationary distribution of an irreducible chain."""
    is_dense = isinstance(transition, np.ndarray)
    with np.errstate(all="ignore"):
        if transition.shape[0] <= _MOST_DENSE_STATES:
            weights = _by_state_reduction(np.array(transition) if is_dense else transition.toarray())
        else:
            weights, is_settled = _by_iteration(transition)
            weights = weights if is_settled else _by_elimination(transition, int(weights.argmax()))
        if not (np.isfinite(total := weights.sum()) and weights.min() > -1e-9 * total):
            raise RangeError("the chain's parts are too weakly joined to find its stationary distribution in floats")
    return np.maximum(weights, 0.0) / total


def _by_state_reduction(table: Floats) -> Floats:
    """Grassmann, Taksar and Heyman (1985): watch the chain on ever fewer states, and then put them back.

    Nothing is subtracted, so even a chain that nearly falls apart keeps all its digits.
    """
    for last in range(len(table) - 1, 0, -1):
        table[:last, last] /= table[last, :last].sum()
        table[:last, :last] += np.outer(table[:last, last], table[last, :last])
    weights = np.ones(len(table))
    for state in range(1, len(table)):
        weights[state] = (weights[:state] * table[:state, state]).sum()
        weights[: state + 1] /= weights[: state + 1].sum()
    return weights


def _by_iteration(transition: Any) -> tuple[Floats, bool]:
    """Run the chain from two starts. A slow chain also changes little in a step, but its runs stay apart."""
    from scipy.sparse import csr_array

    count, backwards = transition.shape[0], csr_array(transition.T)
    sweeps = min(_MOST_SWEEPS, 100 + count**3 // (30 * backwards.nnz))  # beyond that, elimination is cheaper
    runs = np.column_stack([np.full(count, 1 / count), np.eye(1, count)[0]])
    for _ in range(sweeps // 10):
        for _ in range(10):
            # Sometimes staying put ends any period.
            before, runs = runs, 0.25 * runs + 0.75 * (backwards @ runs)
        if abs(runs[:, 0] - runs[:, 1]).sum() + abs(runs - before).sum() < 1e-12:
            return runs[:, 0], True
    return runs[:, 0], False


def _by_elimination(transition: Any, pinned: int) -> Floats:
    """Give one likely state the weight 1, and solve the balance equations of the others."""
    from scipy.sparse import csr_array, diags_array
    from scipy.sparse.linalg import splu

    moves = csr_array(transition)
    moves = moves - diags_array(moves.diagonal())
    balance = (diags_array(moves.sum(axis=1)) - moves).T.tocsc()  # flow out, less flow in
    others = np.delete(np.arange(moves.shape[0]), pinned)
    try:
        factors = splu(balance[others][:, others])
    except RuntimeError:  # singular, to the precision of floats
        return np.full(moves.shape[0], np.nan)
    # Its pivots come from subtractions. One that is far below its state's flow has lost its digits.
    flows = balance.diagonal()[others][np.argsort(factors.perm_c)]
    solution = factors.solve(moves[[pinned]].toarray()[0, others])
    is_sound = (abs(factors.U.diagonal()) > 1e-9 * flows).all()
    return np.insert(solution if is_sound else solution * np.nan, pinned, 1.0)
