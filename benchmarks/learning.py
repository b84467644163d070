"""Learning Bayesian networks from samples of alarm, beside pyAgrum's BNLearner.

Both sides have their rows in memory before the clock starts, and pyAgrum counts with the better of one thread and two.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import fgraph as fg

from .harness import Comparison, duration, header, job, race, row, timed
from .networks import both


def loaded(size, missing=0.0):
    """Return the same rows as a data frame of categories, and in a pyAgrum learner."""
    import pandas as pd
    import pyagrum

    (ours, theirs), random = both("alarm"), np.random.default_rng(0)
    columns = fg.Dataset(fg.sample(ours, size=size, seed=0)).columns
    frame = pd.DataFrame(
        {
            name: pd.Categorical.from_codes(
                np.where(random.random(size) < missing, -1, codes.astype(int)), states
            )
            for name, (codes, states) in columns.items()
        }
    )
    with tempfile.TemporaryDirectory() as folder:
        fg.write_csv(frame, path := Path(folder) / "rows.csv")
        return frame, pyagrum.BNLearner(str(path), theirs, [""])


def as_ours(theirs):
    """Return a pyAgrum network as one of ours."""
    ours = fg.BayesianNetwork()
    for name in both("alarm")[0].variables:
        ours.add_variable(name, theirs.variable(name).labels())
    for name in ours.variables:
        ours.add_cpd(name, list(theirs.cpt(name).names[:0:-1]), theirs.cpt(name).toarray())
    return ours


def largest_difference(ours, theirs):
    """Compare the tables whatever the order of their parents."""
    others = as_ours(theirs)
    tables = ((ours.cpd(name), others.cpd(name)) for name in ours.variables)
    return max(abs(a.values - b.values.transpose([*map(b.scope.index, a.scope)])).max() for a, b in tables)


def on_threads(learner, call, threads):
    learner.setNumberOfThreads(threads)
    return call()


def against(ours, learner, call, **options):
    """Return our time and answer, and pyAgrum's."""
    mine, *peers = race(ours, *(partial(on_threads, learner, call, n) for n in (2, 1)), **options)
    return *mine, *min(peers, key=lambda peer: peer[0])


@job
def learning_counts():
    """the tables of alarm from a million complete rows, with one pseudo-count"""
    (ours, theirs), (frame, learner) = both("alarm"), loaded(1_000_000)
    learner.useSmoothingPrior(1)
    seconds, fitted, their_seconds, their_fit = against(
        lambda: ours.fit(frame, pseudo_count=1), learner, lambda: learner.learnParameters(theirs.dag(), False)
    )
    Comparison("pyAgrum", 1e-9).add("counting", seconds, their_seconds, largest_difference(fitted, their_fit))


def smoothed_alarm():
    """Return where EM starts on both sides, as a pyAgrum network."""
    import pyagrum

    start = pyagrum.BayesNet(both("alarm")[1])
    for name in start.names():
        start.cpt(name).translate(0.2).normalizeAsCPT()
    return start


@job
def learning_em(size=10_000, steps=1):
    """EM on alarm with 20% of the cells missing, from the same tables on both sides"""
    (frame, learner), start = loaded(size, 0.2), smoothed_alarm()
    learner.useSmoothingPrior(1e-4)  # it refuses a row of a table that has no counts
    learner.useEMWithDiffCriterion(1e-9, 0.0)
    learner.EMsetMaxIter(steps)
    their_seconds, their_fit = timed(
        lambda: learner.learnParameters(start, False)
    )  # threads do not help its EM
    fit = partial(
        as_ours(start).fit, frame, pseudo_count=1e-4, start="model", max_iterations=steps, tolerance=0
    )
    ((seconds, fitted),) = race(fit)
    # Both go over the rows once more than they iterate. Only pyAgrum gets credit for that.
    times = seconds / steps, their_seconds / (steps + 1)
    Comparison("pyAgrum", 1e-9).add(
        f"an iteration, {size:,} rows", *times, largest_difference(fitted, their_fit)
    )
    scores = [bn.log_likelihood(frame) for bn in (fitted, as_ours(their_fit))]
    print(f"\nLog-likelihood {scores[0]:.4f}, and pyAgrum's {scores[1]:.4f}.")


@job
def learning_em_to_the_end():
    """the same rows until EM converges, in fgraph alone"""
    frame, _ = loaded(10_000, 0.2)
    ((seconds, training),) = race(lambda: both("alarm")[0].fit(frame).training, rounds=2)
    each = duration(seconds / training.iterations)
    print(f"10,000 rows converge in {training.iterations} iterations of {each}, {duration(seconds)} in all.")


@job
def learning_structure():
    """greedy hill climbing on BIC, from samples of alarm"""
    header("Rows", "fgraph", "pyAgrum", "Ratio", "Our BIC", "pyAgrum's BIC")
    for size in (1_000, 10_000, 50_000):
        frame, learner = loaded(size)
        learner.useGreedyHillClimbing().useScoreBIC().useNoPrior()
        seconds, found, their_seconds, dag = against(
            partial(fg.BayesianNetwork.hill_climb, frame), learner, learner.learnDAG
        )
        edges = [(learner.nameFromId(u), learner.nameFromId(v)) for u, v in dag.arcs()]
        scores = (f"{bn.bic(frame):,.0f}" for bn in (found, found.fit(frame, edges=edges)))
        row(
            f"{size:,}",
            duration(seconds),
            duration(their_seconds),
            f"{their_seconds / seconds:.1f}x",
            *scores,
        )
