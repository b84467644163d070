"""Models that strain a solver, for the tests of several."""

from itertools import combinations

import enumeration
import numpy as np

import fgraph as fg


def lattice(side, strength=1.0, states=2):
    """Return a grid as a case; with more than a few sites, only its model is of use."""
    random, case = np.random.default_rng(side), enumeration.Case(fg.FactorGraph(), [states] * side**2)
    for v in range(side**2):
        case.model.add_variable(v, states)
    for v in range(side**2):
        for u in [v + 1] * (v % side < side - 1) + [v + side] * (v + side < side**2):
            case.logs.append(([v, u], strength * random.standard_normal((states, states))))
            case.model.add_factor([v, u], log=case.logs[-1][1])
    return case


def frustrated():
    g = complete(4, [[1, 20], [20, 1]])
    g.add_factor([0], [2, 1])
    return g


def complete(n, table):
    return graph(*((scope, table) for scope in combinations(range(n), 2)))


def graph(*factors):
    g = fg.FactorGraph()
    for scope, table in factors:
        g.add_factor(list(scope), table)
    return g
