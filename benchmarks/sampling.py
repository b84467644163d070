"""Gibbs sampling on an Ising torus, beside pyGMs and a hand-vectorised NumPy checkerboard."""

import warnings
from functools import partial

import numpy as np

import fgraph as fg

from .harness import header, job, race, row

COUPLING, FIELD = 0.25, 0.1
PAIR, SITE = np.exp(COUPLING * np.array([[1, -1], [-1, 1]])), np.exp(FIELD * np.array([-1, 1]))


def ours(side, sweeps, chains):
    g = fg.FactorGraph()
    x = g.add_variables("x", (side, side))
    g.add_factors([x], SITE)
    for axis in (0, 1):
        g.add_factors([x, x.roll(1, axis)], PAIR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fg.ConvergenceWarning)
        return fg.gibbs(g, sweeps=sweeps, burn_in=0, chains=chains, seed=0)[x][..., 1].mean()


def checkerboard(side, sweeps):
    """Keep the two colours in separate byte arrays, and look the probability up from the neighbours' count."""
    random = np.random.default_rng(0)
    chance = (1 / (1 + np.exp(-2 * (COUPLING * (2 * np.arange(5) - 4) + FIELD)))).astype(np.float32)
    colours, ones = (
        list(random.integers(2, size=(2, side, side // 2), dtype=np.uint8)),
        np.zeros((2, side, side // 2), np.uint32),
    )
    for _ in range(sweeps):
        for own in (0, 1):
            other = colours[1 - own]
            count = other + np.roll(other, 1, 0) + np.roll(other, -1, 0)
            count[own::2] += np.roll(other[own::2], 1, 1)
            count[1 - own :: 2] += np.roll(other[1 - own :: 2], -1, 1)
            colours[own] = (random.random(count.shape, np.float32) < chance.take(count)).view(np.uint8)
            ones[own] += colours[own]
    return ones.mean() / sweeps


def in_pygms(side, sweeps):
    import pygms
    from pygms.montecarlo import GibbsSampler

    x = [[pygms.Var(side * i + j, 2) for j in range(side)] for i in range(side)]
    factors = [pygms.Factor([v], SITE) for line in x for v in line]
    for i, j in np.ndindex(side, side):
        factors += [pygms.Factor([x[i][j], x[i - 1][j]], PAIR), pygms.Factor([x[i][j], x[i][j - 1]], PAIR)]
    start = tuple(np.random.default_rng(0).binomial(1, 0.7, side**2))
    sampler = GibbsSampler(pygms.GraphModel(factors), init_states=[start])
    return np.mean([sampler.sample(1) for _ in range(sweeps)])


@job
def gibbs():
    """single-site updates a second; ours includes building the model, and the diagnostics"""
    runs = {
        "fgraph, 256x256, 4 chains": (partial(ours, 256, 500, 4), 256**2 * 2000),
        "fgraph, 256x256, 1 chain": (partial(ours, 256, 1000, 1), 256**2 * 1000),
        "NumPy checkerboard, 256x256": (partial(checkerboard, 256, 1000), 256**2 * 1000),
        "fgraph, 16x16, 4 chains": (partial(ours, 16, 10_000, 4), 16**2 * 40_000),
        "NumPy checkerboard, 16x16": (partial(checkerboard, 16, 2000), 16**2 * 2000),
        "pyGMs, 16x16": (partial(in_pygms, 16, 40), 16**2 * 40),
    }
    header("Sampler", "Million updates a second", "Share of spins up")
    results = race(*(run for run, _ in runs.values()), rounds=2)
    for (name, (_, updates)), (seconds, up) in zip(runs.items(), results):
        row(name, f"{updates / seconds / 1e6:.3g}", f"{up:.3f}")
        assert abs(up - results[0][1]) < 0.08  # pyGMs has time for only a few sweeps
