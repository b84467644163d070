"""Work that splits gives the same answers on any executor, and a worker is sent the model about once."""

import multiprocessing
import os
import pickle
import random
import signal
import time
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

import fgraph as fg
from fgraph.runtime import remote
from fgraph.runtime.jobs import Job

pytestmark = pytest.mark.filterwarnings("ignore::fgraph.ConvergenceWarning")  # the runs are kept short
ASIA = fg.examples.asia()


def grid(side, seed=0):
    g, draw = fg.FactorGraph(), np.random.default_rng(seed).normal
    x = g.add_variables("x", shape=(side, side), states=2)
    g.add_factors([x], log=draw(size=(side, side, 2)))
    g.add_factors([x[1:], x[:-1]], log=0.3 * draw(size=(side - 1, side, 2, 2)))
    g.add_factors([x[:, 1:], x[:, :-1]], log=0.3 * draw(size=(side, side - 1, 2, 2)))
    return g


def partly_seen(model, count):
    hide = random.Random(0).random
    rows = fg.Dataset(fg.sample(model, size=count, seed=0)).rows()
    return [{name: state for name, state in row.items() if hide() > 0.3} for row in rows]


def rows_exactly():
    batch = fg.JunctionTree(ASIA).infer_many(partly_seen(ASIA, 300))
    return batch["T"], batch.log_z


def rows_by_loopy_bp():
    batch = fg.loopy_bp_many(ASIA, partly_seen(ASIA, 6))
    return batch["T"], batch.log_z, batch.converged


def slices():
    g, tight = grid(8), {"memory_limit": 40_000}
    assert fg.plan(g, **tight).slices > 1
    tighter = {"memory_limit": 20_000}
    return (
        fg.infer(g, **tight)["x"],
        fg.log_partition(g, **tighter),
        fg.most_probable(g, order="min-fill", **tighter)["x"],
        fg.joint(g, variables=[("x", 0, 0), ("x", 4, 4)], **tighter).values,
        [best.log_weight for best in fg.k_most_probable(g, k=3, **tighter)],
        fg.max_marginals(g, **tight)["x", 2, 2].values,
    )


def chains():
    result = fg.gibbs(grid(3), sweeps=40, keep=3, seed=1)
    return result["x"], result.r_hat, result.samples["x"]


def annealing_runs():
    result = fg.annealed_importance_sampling(grid(3), runs=12, steps=30, seed=1)
    return result["x"], result.log_z


def weighted_samples():
    result = fg.likelihood_weighting(ASIA, {"D": 1}, size=60_000, seed=1)
    return result["T"].values, result.log_z


def restarts():
    steps = {"restarts": 2, "max_iterations": 3, "tolerance": 0, "seed": 0}
    hmm = fg.examples.ice_cream().fit([fg.examples.ICE_CREAM_DIARY], **steps)
    return ASIA.fit(partly_seen(ASIA, 50), **steps).cpd("D").values, hmm.transition


def em_on_rows():
    g = fg.examples.umbrella().to_bayesian_network(8)
    return g.fit(partly_seen(g, 1500), max_iterations=2, tolerance=0).training.history


def baum_welch():
    casino = fg.examples.dishonest_casino()
    rolls = [casino.sample(5000, seed=seed)[1] for seed in range(8)]
    return casino.fit(rolls, max_iterations=2, tolerance=0).transition


def chain_crf():
    draw = np.random.default_rng(0)
    y = draw.integers(3, size=(40, 500))
    X = [[[f"w{word}"] for word in words] for words in (y + draw.integers(2, size=y.shape)).tolist()]
    return fg.ChainCRF(max_iterations=3, tolerance=0).fit(X, y.tolist()).training.history


def pseudo_likelihood():
    mrf = fg.MarkovNetwork()
    for i in range(40):
        mrf.add_factor([i, (i + 1) % 40], np.ones((2, 2)))
    rows = np.random.default_rng(0).integers(2, size=(7000, 40))
    return mrf.fit(rows, objective="pseudo", max_iterations=2, tolerance=0).training.history


def log_linear_crf():
    def build(size):
        model = fg.LogLinear()
        y = model.add_variables("y", size)
        model.add_features([y[:-1], y[1:]], weights="next")
        return model

    X, y = [2, 3, 4], [[0, 1], [1, 1, 0], [0, 0, 1, 1]]
    steps = {"max_iterations": 2, "tolerance": 0}
    return fg.LogLinearCRF(build, trainer="iis", **steps).fit(X, y).weights["next"]


def large_graphs_by_bp():
    def build(size):
        model = fg.LogLinear()
        y = model.add_variables("y", size)
        model.add_features([y, y.roll(1)], weights="next")
        return model

    X = [20_000, 20_001]
    y = [np.random.default_rng(size).integers(2, size=size) for size in X]
    return fg.LogLinearCRF(build, objective="loopy").objective(X, y)(np.array([0.1, 0.0, 0.2, 0.3]))


JOBS = [
    rows_exactly,
    rows_by_loopy_bp,
    slices,
    chains,
    annealing_runs,
    weighted_samples,
    restarts,
    em_on_rows,
    baum_welch,
    chain_crf,
    pseudo_likelihood,
    log_linear_crf,
    large_graphs_by_bp,
]


class Watched(Executor):
    """Passes tasks on, and notes the size of each."""

    def __init__(self, executor):
        self.executor, self.sizes = executor, []

    def submit(self, task):
        self.sizes.append(len(pickle.dumps(task)))
        return self.executor.submit(task)


def assert_same(found, expected):
    for a, b in zip(*((found, expected) if isinstance(found, tuple) else ([found], [expected])), strict=True):
        np.testing.assert_allclose(np.asarray(a, float), np.asarray(b, float), rtol=1e-9, atol=1e-13)


@pytest.fixture(scope="module")
def client():
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.mark.filterwarnings("ignore:Sending large graph")
@pytest.mark.parametrize("job", JOBS)
def test_a_dask_cluster_gives_the_local_answers(client, job):
    expected, executor = job(), Watched(client.get_executor())
    with fg.run_on(executor, tasks=4):
        assert_same(job(), expected)
    assert len(executor.sizes) > 1


def test_the_model_is_not_sent_with_every_task(client):
    g, executor = fg.FactorGraph(), Watched(client.get_executor())
    g.add_variable("A", ["short", "long" * 25_000])
    tree, rows = fg.JunctionTree(g), [{"A": "short"}] * (64 * 256)
    with fg.run_on(executor):
        tree.infer_many(rows)
    sizes = np.array(executor.sizes)
    assert (sizes < 2000).sum() >= 64 and 1 <= (sizes > 80_000).sum() <= 10


class KillsItsWorker(Watched):
    """Kills one worker when a few results are in."""

    def __init__(self, client):
        super().__init__(client.get_executor())
        self.victim, self.finished = next(iter(client.run(os.getpid).values())), 0

    def submit(self, task):
        future = super().submit(task)
        future.add_done_callback(self.count)
        return future

    def count(self, future):
        self.finished += not future.cancelled() and isinstance(future.result(), list)
        if self.finished == 3 and self.victim:
            victim, self.victim = self.victim, None
            os.kill(victim, signal.SIGKILL)


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_a_worker_may_be_killed_midway(client):
    tree, rows = fg.JunctionTree(ASIA), partly_seen(ASIA, 256) * 64
    with fg.run_on(executor := KillsItsWorker(client)):
        found = tree.infer_many(rows)
    assert_same(found["T"], tree.infer_many(rows)["T"])
    assert executor.victim is None and executor.finished > 3


def test_an_error_on_a_worker_reaches_the_caller(client):
    with fg.run_on(client.get_executor()), pytest.raises(fg.ImpossibleEvidenceError, match="row 1"):
        ASIA.fit([{"D": 1}, {"T": 1, "E": 0}], start="model", restarts=1)


def test_a_client_is_not_an_executor(client):
    with pytest.raises(fg.OptionError, match=r"client\.get_executor\(\)"), fg.run_on(client):
        pass


def test_processes_of_the_standard_library():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as executor, fg.run_on(executor):
        found = chains()
    assert_same(found, chains())


def test_threads_need_no_copy_and_nested_work_does_not_wait_for_itself():
    with ThreadPoolExecutor(1) as pool, fg.run_on(executor := Watched(pool)):
        found = restarts()
    assert_same(found, restarts())
    assert len(executor.sizes) == 6


def test_a_time_limit_stays_here():
    with fg.run_on(executor := Watched(None)):
        assert fg.infer(grid(8), time_limit=60, memory_limit=40_000).exact
    assert not executor.sizes


class Forgetful(Executor):
    """A worker that keeps nothing from one task to the next."""

    def submit(self, task):
        remote._received.clear()
        remote._own.clear()
        future = Future()
        future.set_result(pickle.loads(pickle.dumps(task))())
        return future


def test_workers_that_keep_nothing_still_finish():
    with fg.run_on(Forgetful()):
        assert list(Job(pow).map(range(6), 2)) == [0, 1, 4, 9, 16, 25]


def test_tasks_that_wait_are_cancelled_after_an_error():
    started = []

    def fail(i):
        started.append(i)
        time.sleep(0.05)
        raise ValueError(i)

    with ThreadPoolExecutor(1) as pool, fg.run_on(pool), pytest.raises(ValueError):
        list(Job(fail).map(range(64)))
    assert len(started) < 64
