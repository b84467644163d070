"""A Bayesian network's tables and arcs in bulk. `add_cpd` for each would cost more than parsing the file."""

from collections.abc import Sequence
from itertools import chain
from typing import Literal

import numpy as np

from ..core.potentials import ROW_TOLERANCE, Block, Potential, Shape
from ..models.bayesian import BayesianNetwork
from ..runtime.arrays import Floats, Ints

Takes = Literal["probabilities", "counts", "weights"]
_ROUNDING = 1e-12  # looser than add_cpd's, so that no row that a network holds changes on its way back in


def add_cpds(
    network: BayesianNetwork, scopes: Sequence[list[int]], shapes: Sequence[Shape], potentials: Sequence[Potential]
) -> None:
    """Add CPDs that have been checked. Each scope has the parents and then the child."""
    flat, at = np.fromiter(chain.from_iterable(scopes), np.int64)[None], 0
    for scope, shape, potential in zip(scopes, shapes, potentials):
        network._set_cpd(scope, Block(flat[:, at : at + len(scope)], shape, potential, None, True))
        at += len(scope)


def rescale_rows(values: Floats, widths: Ints, takes: Takes = "probabilities") -> tuple[int, float] | None:
    """Scale rows that lie end to end to sum to 1. If one is too far off, change none, and return its start and sum.

    If it `takes` weights, a row may have any sum but 0. With counts, so may a row of whole numbers.
    """
    if not len(values):
        return None
    first = widths.cumsum() - widths
    with np.errstate(over="ignore"):
        sums = np.add.reduceat(values, first)
    errors = abs(sums - 1)
    if (worst := errors.max()) > ROW_TOLERANCE:
        wrong = errors > ROW_TOLERANCE
        if takes != "probabilities":
            unfit = (sums == 0) | (sums > 2**53)
            wrong &= unfit if takes == "weights" else unfit | np.logical_or.reduceat(values % 1 > 0, first)
        if wrong.any():
            return int(first[wrong.argmax()]), float(sums[wrong.argmax()])
    if worst > _ROUNDING:
        values /= np.where(errors > _ROUNDING, sums, 1.0).repeat(widths)
    return None


def first_parent_fastest(rows: Floats, shape: Shape) -> Floats:
    """Return the table of rows that are listed with the first parent running fastest."""
    return rows.reshape(*shape[-2::-1], -1).transpose(*range(len(shape) - 2, -1, -1), -1)


def parents_first(parents: Sequence[Sequence[int]]) -> list[int]:
    """Return the variables with each after its parents, and otherwise in order. A cycle's are left out."""
    done, waiting, order = [False] * len(parents), dict[int, list[int]](), []
    missing = [0] * len(parents)
    for variable, its in enumerate(parents):
        for parent in its:
            if not done[parent]:
                waiting.setdefault(parent, []).append(variable)
                missing[variable] += 1
        ready = [] if missing[variable] else [variable]
        for next_one in ready:
            done[next_one] = True
            for child in waiting.pop(next_one, ()):
                missing[child] -= 1
                if not missing[child]:
                    ready.append(child)
        order += ready
    return order


def a_cycle(parents: Sequence[Sequence[int]]) -> list[int]:
    """Return the variables of a cycle, each a parent of the next, or [] if there is none."""
    stuck = set(range(len(parents))).difference(parents_first(parents))
    if not stuck:
        return []
    # Each variable that is left out has a parent that is too, so a walk among them comes round.
    variable, walk = min(stuck), dict[int, int]()
    while variable not in walk:
        walk[variable] = len(walk)
        variable = next(parent for parent in parents[variable] if parent in stuck)
    return [variable, *[*walk][: walk[variable] : -1]]
