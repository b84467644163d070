"""Pairwise energies that cuts, moves and searches are tried on."""

import enumeration
import numpy as np

import fgraph as fg


def submodular_case(seed):
    """Binary variables and a few with one state; asymmetric tables, ties, and infinite entries anywhere."""
    random = np.random.default_rng(seed)
    case = enumeration._declared(fg.FactorGraph, random.choice([1, 2, 2, 2, 2, 2], random.integers(2, 10)))
    scale, hard = random.choice([1, 1e-6, 1e6]), random.choice([0, 0.1, 0.25])
    for _ in range(random.integers(25)):
        scope = random.permutation(len(case.cards))[: random.choice([0, 1, 2, 2, 2])].tolist()
        shape = [case.cards[v] for v in scope]
        table = np.round(3 * random.standard_normal(shape), random.choice([0, 9])) * scale
        table = np.where(random.random(shape) < hard * len(scope) / 2, INF, table)
        if shape == [2, 2] and np.trace(table) > np.trace(table[::-1]):
            table = table[::-1]
        add(case, scope, table)
    return case.observe(random)


def metric_case(seed):
    random = np.random.default_rng(seed)
    k, n = random.integers(2, 5), random.integers(2, 7)
    case, distance = enumeration._declared(fg.FactorGraph, [k] * n), abs(np.arange(k)[:, None] - np.arange(k))
    for v in range(n):
        add(case, [v], np.where(random.random(k) < 0.1, INF, 3 * random.random(k)))
    for _ in range(2 * n):
        scope, weight, cap = random.permutation(n)[:2].tolist(), random.random(), random.choice([1, 2.5, INF])
        if random.random() < 0.5:
            case.model.add_factor(scope, fg.TruncatedLinear(weight, cap))
            case.logs.append((scope, -weight * np.minimum(distance, cap)))
        else:  # distances between points, with terms of each variable mixed in
            points = random.random(k)
            add(case, scope, abs(points[:, None] - points) + random.random(k) + random.random((k, 1)))
    return case.observe(random)


def grid(costs, smoothness):
    g = fg.FactorGraph()
    x = g.add_variables("x", costs.shape[:2], costs.shape[2])
    g.add_factors([x], energy=costs)
    g.add_factors([x[:, :-1], x[:, 1:]], smoothness)
    g.add_factors([x[:-1], x[1:]], smoothness)
    return g, x


INF = np.inf


def add(case, scope, energies):
    case.model.add_factor(scope, energy=energies)
    case.logs.append((scope, -np.asarray(energies, float)))
