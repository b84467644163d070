"""Extreme sizes and options give an answer or a quick refusal, and an estimate does not claim too much."""

import _thread
import threading
import time
import warnings

import numpy as np
import pytest

import fgraph as fg

HUGE = 10**13


def counting(potential, size=100_000):
    g = fg.FactorGraph()
    g.add_factor(g.add_variables("x", size), potential)
    fg.infer(g)


def many_states():
    g = fg.FactorGraph()
    g.add_variable("A", HUGE)
    fg.infer(g)


@pytest.mark.parametrize(
    "call",
    [
        lambda: fg.sample(fg.examples.asia(), size=HUGE),
        lambda: fg.gibbs(fg.examples.misconception(), chains=HUGE),
        lambda: fg.gibbs(fg.examples.misconception(), sweeps=HUGE, keep=HUGE),
        lambda: fg.annealed_importance_sampling(fg.examples.misconception(), steps=HUGE),
        lambda: fg.annealed_importance_sampling(fg.examples.misconception(), runs=HUGE),
        lambda: fg.likelihood_weighting(fg.examples.asia(), size=HUGE**2),
        lambda: fg.examples.umbrella().sample(HUGE),
        lambda: fg.examples.umbrella().predict([1], steps=HUGE),
        lambda: fg.examples.umbrella().to_bayesian_network(HUGE),
        lambda: fg.MarkovChain(np.eye(2)).sample(HUGE),
        lambda: fg.MarkovChain(np.eye(2)).to_factor_graph(HUGE),
        lambda: fg.GaussianMRF(np.eye(2)).sample(HUGE),
        lambda: fg.FactorGraph().add_variables("x", (10**6, 10**7)),
        lambda: fg.ising_model((10**6, 10**6), 1),
        lambda: counting(fg.Cardinality(np.ones(100_001))),
        lambda: counting(fg.Exactly(50_000)),
        lambda: counting(fg.Cardinality(np.ones(1501)), 1500),
        lambda: fg.MarkovChain.fit([list(range(200_000))]),
        lambda: fg.HMM.from_labelled([[0] * 200_000], [list(range(200_000))]),
        lambda: fg.HMM.random(10**6, 3),
        lambda: fg.DenseCRF.from_labels(np.array([[0, 10**11]])),
        lambda: fg.potts_model((3, 3), 10**10, 1.0),
        many_states,
    ],
)
def test_what_cannot_fit_is_refused(call):
    with pytest.raises(fg.TooLargeError):
        call()


@pytest.mark.parametrize("seconds", [1e-9, 0.003, 0.02])
def test_any_time_limit_gives_an_answer(seconds):
    model = fg.potts_model((5, 5), 30, 0.5)
    assert fg.infer(model, time_limit=seconds)["x"].sum(axis=-1) == pytest.approx(1)
    assert fg.most_probable(model, time_limit=seconds).energy < np.inf


@pytest.mark.parametrize("leak", [0, 1e-30])
def test_annealing_that_missed_a_mode_has_not_converged(leak, compiled):
    g = fg.FactorGraph()
    g.add_factor(["a"], [1, 1e-4])
    g.add_factor(["a", "b"], np.eye(2) + leak)
    g.add_factor(["b", "c"], [[1, 1], [1e5, 1e5]])
    for seed in range(30):
        with warnings.catch_warnings(action="ignore"):
            found = fg.annealed_importance_sampling(g, seed=seed)
        assert not found.converged or abs(found.log_z - np.log(22)) < 4 * found.log_z_error


def test_likelihood_weighting_that_missed_a_rare_cause_has_not_converged():
    bn = fg.BayesianNetwork()
    bn.add_cpd("cause", table=[1 - 1e-8, 1e-8])
    bn.add_cpd("copy", ["cause"], np.eye(2))
    bn.add_cpd("sign", ["copy"], [[1 - 1e-9, 1e-9], [0, 1]])
    with pytest.warns(fg.ConvergenceWarning, match="missed a heavy mode"):
        assert not fg.likelihood_weighting(bn, {"sign": 1}, size=1000, seed=0).converged
    assert fg.likelihood_weighting(bn, {"sign": 0}, size=1000, seed=0).converged


def test_annealing_on_an_easy_model_converges(compiled):
    for seed in range(10):
        assert fg.annealed_importance_sampling(fg.ising_model((5, 5), 0.6, 0.1), seed=seed).converged


@pytest.mark.parametrize(
    "job",
    [
        lambda size: fg.annealed_importance_sampling(fg.ising_model((60, 60), 0.1), steps=size, runs=20),
        lambda size: fg.loopy_bp_many(fg.ising_model((60, 60), 0.1), [{}] * 4, max_iterations=100 * size, tolerance=0),
    ],
)
def test_ctrl_c_stops_the_other_threads_too(job, compiled):
    with warnings.catch_warnings(action="ignore"):
        job(2)
    threading.Timer(0.5, _thread.interrupt_main).start()
    began = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        job(10**6)
    assert time.monotonic() - began < 20  # the job itself would take minutes


def test_children_follow_changes_to_the_network():
    bn = fg.examples.sprinkler()
    assert bn.children("C") == ("S", "R")
    bn.add_cpd("R", [], [0.5, 0.5], replace=True)
    assert bn.children("C") == ("S",) and bn.do({"S": 1}).children("C") == () and bn.children("R") == ("W",)
