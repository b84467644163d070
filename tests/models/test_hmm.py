"""Evaluation and decoding: published values, the numerical traps, and bad input."""

import itertools
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import fgraph as fg
from fgraph.runtime import jit

TABLES = [0.6, 0.4], [[0.7, 0.3], [0.4, 0.6]], [[0.9, 0.1], [0.2, 0.8]]
HMM = fg.HMM(*TABLES)


def test_umbrella(both_modes):
    hmm, days = fg.examples.umbrella(), [1, 1, 0, 1, 1]
    assert_allclose(hmm.filter(days)[:, 0], [0.818182, 0.883357, 0.190668, 0.730794, 0.867339], atol=5e-7)
    assert_allclose(hmm.smooth(days)[:3, 0], [0.86733889, 0.82041905, 0.30748358], atol=5e-9)
    assert math.exp(hmm.log_likelihood(days)) == pytest.approx(0.0343037005, abs=1e-10)
    best = hmm.viterbi(days, trace=True)
    assert best == ["rain", "rain", "dry", "rain", "rain"] and best.weight == pytest.approx(0.011573604)
    assert_allclose(best.trace.delta.max(axis=1) / 0.55, [0.818182, 0.515455, 0.123709, 0.033401, 0.021043], atol=5e-7)
    assert hmm.viterbi([1, 0, 1, 0, 1]) == ["rain", "dry", "dry", "dry", "rain"]
    assert hmm.smooth([1, 0, 1, 0, 1])[2, 0] == pytest.approx(0.60719492, abs=5e-9)
    assert_allclose(hmm.predict(days, 3), hmm.filter([*days, None, None, None])[5:])
    assert_allclose(hmm.predict([], 1), [hmm.start])


def test_boxes_and_balls(both_modes):
    hmm, balls = fg.examples.boxes_and_balls(), ["red", "white", "red"]
    assert_allclose(hmm.forward(balls), [[0.1, 0.16, 0.28], [0.077, 0.1104, 0.0606], [0.04187, 0.035512, 0.052836]])
    assert_allclose((hmm.forward(balls) * hmm.backward(balls)).sum(axis=1), 0.130218)
    delta = hmm.viterbi(balls, trace=True).trace.delta
    assert_allclose(delta, [[0.1, 0.16, 0.28], [0.028, 0.0504, 0.042], [0.00756, 0.01008, 0.0147]])
    best = hmm.k_best(balls, 3)
    assert best == [[3, 3, 3], [3, 2, 2], [2, 2, 2]] and hmm.posterior_decode(balls) == [3, 2, 3]
    assert_allclose([path.weight for path in best], [0.0147, 0.01008, 0.0096])
    assert math.exp(hmm.log_likelihood(["red", "white"] * 2)) == pytest.approx(0.0600908)
    assert hmm.viterbi(["red", "white"] * 2) == [3, 2, 2, 2]
    other = fg.HMM(
        [0.2, 0.3, 0.5], [[0.5, 0.1, 0.4], [0.3, 0.5, 0.2], [0.2, 0.2, 0.6]], hmm.emission.table, symbols="rw"
    )
    assert other.smooth("rwrrwrww")[3, 2] == pytest.approx(0.53695182, abs=5e-9)


def test_healthy_or_fever(both_modes):
    hmm, feelings = fg.examples.healthy_or_fever(), ["normal", "cold", "dizzy"]
    assert hmm.viterbi(feelings) == ["healthy", "healthy", "fever"]
    assert math.exp(hmm.log_likelihood(feelings)) == pytest.approx(0.03628)
    ending = fg.HMM(hmm.start, [[0.69, 0.3], [0.4, 0.59]], hmm.emission, stop=[0.01, 0.01])
    expected = [0.8770110375573259, 0.6232280309509539, 0.2109527048413057]
    assert_allclose(ending.smooth(feelings)[:, 0], expected, rtol=1e-14)
    assert math.exp(ending.log_likelihood(feelings)) == pytest.approx(0.0003563832)


def test_ice_cream(both_modes):
    hmm, days = fg.examples.ice_cream(), fg.examples.ICE_CREAM_DIARY
    assert math.exp(hmm.log_likelihood(days)) == pytest.approx(9.127565e-19, rel=1e-7, abs=0)
    assert_allclose(hmm.smooth(days)[:2, 1], [0.87094213, 0.97692560], atol=5e-9)
    assert_allclose(hmm.smooth((1, *days[1:]))[:2, 1], [0.49085215, 0.91763852], atol=5e-9)


def test_dishonest_casino(both_modes):
    hmm, rolls = fg.examples.dishonest_casino(), fg.examples.CASINO_ROLLS
    best = hmm.viterbi(rolls)
    assert [len(list(run)) for _, run in itertools.groupby(best)] == [48, 18, 12, 34, 67, 13, 78, 19, 11]
    assert best.log_weight == pytest.approx(-539.494002646, abs=1e-9)
    assert hmm.log_likelihood(rolls) == pytest.approx(-516.927712279, abs=1e-9)


def test_a_state_that_falls_far_behind_and_recovers(both_modes):
    hmm, readings = fg.HMM([0.5, 0.5], np.eye(2), [[0.9, 0.1], [0.1, 0.9]]), [1] * 1001 + [0] * 999
    assert hmm.log_likelihood(readings) == pytest.approx(-2406.429261162504, rel=1e-12)
    assert_allclose(hmm.smooth(readings), [[1 / 82, 81 / 82]] * 2000, rtol=1e-9)
    assert_allclose(hmm.filter(readings)[-1], [1 / 82, 81 / 82], rtol=1e-9)
    assert_allclose(hmm.log_likelihood_many([[0], readings]), [math.log(0.5), -2406.429261162504])


def test_a_long_sequence_by_all_three_routes(monkeypatch):
    monkeypatch.setattr(jit, "mode", "never")  # compiling the junction tree would take far longer
    readings, last = [0, 1] * 600, [0.179710859472, 0.820289140528]
    network = fg.infer(HMM.to_bayesian_network(1200), {("x", t): x for t, x in enumerate(readings)})
    graph = fg.infer(HMM.to_factor_graph(readings))
    assert_allclose([HMM.log_likelihood(readings), network.log_z, graph.log_z], -1017.402164016962, rtol=1e-12)
    assert_allclose([HMM.smooth(readings)[-1], network["y", 1199], graph["y"][-1]], [last] * 3, rtol=1e-10)
    assert_allclose(HMM.smooth(readings), graph["y"], rtol=1e-10)


def test_ties_give_a_possible_path(both_modes):
    hmm = fg.HMM([0.5, 0.5], [[0, 1], [1, 0]], [[1], [1]])
    assert hmm.viterbi([0] * 4) == [1, 0, 1, 0] and hmm.viterbi([0] * 4).weight == pytest.approx(0.5)
    assert hmm.k_best([0] * 4, 5) == [[1, 0, 1, 0], [0, 1, 0, 1]]
    assert hmm.posterior_decode([0] * 4).log_weight == -np.inf


def test_impossible_readings(both_modes):
    hmm = fg.HMM([1, 0], np.eye(2), np.eye(2))
    assert hmm.log_likelihood([0, 1, 0]) == -np.inf
    assert hmm.log_likelihood_many([[0, 1], [0]]).tolist() == [-np.inf, 0]
    for query in (hmm.smooth, hmm.filter, hmm.viterbi, hmm.predict, hmm.posterior_decode, hmm.forward_backward):
        with pytest.raises(fg.ImpossibleEvidenceError, match="the sequence is impossible: at position 1"):
            query([0, 1, 0])
    for query in (hmm.smooth_many, hmm.viterbi_many, hmm.fit):
        with pytest.raises(fg.ImpossibleEvidenceError, match="sequence 2 is impossible: at position 1"):
            query([[0], [], [0, 1]])
    with pytest.raises(fg.ImpossibleEvidenceError, match="position 0, .* cannot end it"):
        fg.HMM([1, 0], [[0.5, 0.5], [0, 0.5]], np.eye(2), stop=[0, 0.5]).viterbi([0])


def test_empty_and_short_sequences(both_modes):
    assert (HMM.log_likelihood([]), HMM.viterbi([]), HMM.smooth([]).shape) == (0, [], (0, 2))
    assert_allclose(HMM.log_likelihood_many([[], [0, 1]]), [0, -1.565421027017326])
    assert (HMM.log_likelihood_many([]).tolist(), HMM.smooth_many([]), HMM.viterbi_many([])) == ([], [], [])
    assert HMM.log_likelihood([1]) == pytest.approx(math.log(0.38))
    assert_allclose(HMM.smooth([1]), [[3 / 19, 16 / 19]])


@pytest.mark.parametrize(
    "readings",
    [
        [0, None, 1],
        np.array([0, np.nan, 1]),
        np.array([[0], [np.nan], [1]], np.float32),
        pd.Series([0, None, 1], [5, 3, 9], dtype="Int64"),
        pd.Series(["0", None, "1"], dtype="string"),
        np.ma.masked_array([0, 7, 1], [0, 1, 0]),
    ],
)
def test_a_missing_reading(readings):
    assert HMM.log_likelihood(readings) == pytest.approx(-1.44265309478925, rel=1e-13)
    assert_allclose(HMM.smooth(readings)[1], [0.537875581887, 0.462124418113], rtol=1e-11)


def test_names_win_over_positions():
    swapped = fg.HMM(*TABLES, symbols=[1, 0])
    for form in (list, np.array):
        assert swapped.log_likelihood(form([1, 1, 0])) == HMM.log_likelihood([0, 0, 1])


@pytest.mark.parametrize("states", [3, 20])
def test_many_at_once_is_one_at_a_time_on_any_number_of_threads(compiled, monkeypatch, states):
    hmm, random = fg.HMM.random(states, 5, seed=0), np.random.default_rng(0)
    sequences = [random.integers(5, size=n) for n in random.integers(0, 200, 400)]
    monkeypatch.setenv("FGRAPH_THREADS", "3")
    likelihoods, fitted = (hmm.log_likelihood_many(sequences), hmm.fit(sequences, max_iterations=2, tolerance=0))
    assert_allclose(likelihoods, [*map(hmm.log_likelihood, sequences)], rtol=1e-13)
    assert_allclose(np.vstack(hmm.smooth_many(sequences)), np.vstack([*map(hmm.smooth, sequences)]), rtol=1e-12)
    assert hmm.viterbi_many(sequences) == [*map(hmm.viterbi, sequences)]
    monkeypatch.setenv("FGRAPH_THREADS", "1")
    assert (hmm.log_likelihood_many(np.concatenate(sequences), [*map(len, sequences)]) == likelihoods).all()
    assert (hmm.fit(sequences, max_iterations=2, tolerance=0).transition == fitted.transition).all()


def test_each_emission_has_the_density_that_scipy_gives(both_modes):
    x = np.array([[1, 2], [np.nan, 4], [np.nan, np.nan], [0, 30]])
    means, variances = np.array([[1.0, 2], [3, 5]]), np.array([[1.0, 4], [2, 0.5]])
    covariances = np.array([np.diag(v) + 0.4 - 0.4 * np.eye(2) for v in variances])
    apart = np.nansum(stats.norm(means, np.sqrt(variances)).logpdf(x[:, None]), axis=2)
    joint = np.array([stats.multivariate_normal(*pair).logpdf(np.nan_to_num(x)) for pair in zip(means, covariances)]).T
    joint[1:3] = apart[1:3]
    cases = [
        (fg.GaussianEmission(means, variances), x, apart),
        (fg.GaussianEmission(means, covariances), x, joint),
        (fg.GaussianEmission(means, variances), [[1, 2], [None, 4], None, (0, 30)], apart),
        (fg.PoissonEmission(means), x, np.nansum(stats.poisson(means).logpmf(x[:, None]), axis=2)),
        (fg.PoissonEmission([0, 3]), [0, None, 2], [[0, -3], [0, 0], [-np.inf, stats.poisson(3).logpmf(2)]]),
    ]
    own = fg.HMM(*TABLES[:2])
    for emission, readings, logs in cases:
        hmm = fg.HMM(*TABLES[:2], emission)
        assert_allclose(hmm.chain(readings).nodes, logs, rtol=1e-12)
        assert hmm.log_likelihood(readings) == pytest.approx(own.log_likelihood(logs), rel=1e-12)
        assert hmm.log_likelihood([]) == 0


def test_samples_follow_the_model(both_modes):
    hmm, random = fg.examples.ice_cream(), np.random.default_rng(0)
    diaries = [tuple(hmm.sample(seed=random)[1]) for _ in range(1500)]
    assert np.mean([*map(len, diaries)]) == pytest.approx(10, abs=0.7)
    assert diaries.count((3,)) / 1500 == pytest.approx(math.exp(hmm.log_likelihood([3])), abs=0.015)
    covariance = [[2, -1], [-1, 1]]
    gaussian = fg.HMM([0, 1], np.eye(2), fg.GaussianEmission([[0, 0], [5, 1]], [np.eye(2), covariance]))
    states, readings = gaussian.sample(5000, seed=0)
    assert states.all() and gaussian.sample(0)[1].shape == (0, 2)
    assert_allclose([readings.mean(axis=0), *np.cov(readings.T)], [[5, 1], *covariance], atol=0.1)


def test_a_model_pickles_and_cannot_be_changed():
    assert pickle.loads(pickle.dumps(HMM)).viterbi([0, 1]) == [0, 1]
    for model, name in (HMM, "transition"), (HMM, "stop"), (GAUSSIAN.emission, "means"):
        with pytest.raises(fg.ModelError, match="cannot be changed"):
            setattr(model, name, [0, 1])
    for table in (HMM.start, HMM.transition, HMM.emission.table):
        with pytest.raises(ValueError, match="read-only"):
            table[0] = 0


GAUSSIAN = fg.HMM(*TABLES[:2], fg.GaussianEmission([0, 1], [1, 1]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: HMM.smooth([0, 2]), "unknown symbol 2 at position 1; the symbols are 0, 1"),
        (lambda: HMM.smooth(np.array([0, -1])), "unknown symbol -1 at position 1"),
        (lambda: HMM.smooth([0, 0.5]), "unknown symbol 0.5 at position 1"),
        (lambda: HMM.smooth_many([[0], [], [1, "x"]]), "'x' at position 1 of sequence 2"),
        (lambda: HMM.log_likelihood([[0, 1], [1]]), "ends in _many"),
        (lambda: HMM.log_likelihood({0, 1}), "must be a list or an array"),
        (lambda: HMM.log_likelihood_many([0, 1, 0], [1, 1]), "add up to 2, but there are 3"),
        (lambda: HMM.log_likelihood_many([0, 1, 0], [4, -1]), "whole numbers from 0 up"),
        (lambda: HMM.fit([0, 1]), "put it in a list"),
        (lambda: HMM.fit("0110"), "put it in a list"),
        (lambda: fg.examples.boxes_and_balls().fit(["red", "white"]), "put it in a list"),
        (lambda: GAUSSIAN.fit(np.zeros((5, 1))), "put it in a list"),
        (lambda: GAUSSIAN.smooth([0, np.inf]), "position 1 is inf"),
        (lambda: GAUSSIAN.smooth([0, "1,5"]), "position 1 must be a number"),
        (lambda: GAUSSIAN.smooth(np.zeros((3, 2))), r"shape \(positions, 1\)"),
        (lambda: fg.HMM([1], [[1]], fg.PoissonEmission([1])).smooth([1, 2.5]), "position 1 is 2.5"),
        (lambda: fg.HMM(*TABLES[:2]).smooth([[0, 0], [0, np.nan]]), "position 1 is nan"),
    ],
)
def test_bad_readings(call, message):
    with pytest.raises(fg.EvidenceError, match=message):
        call()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fg.HMM([0.5, 0.4], np.eye(2), np.eye(2)), "start sums to 0.9"),
        (lambda: fg.HMM([1, 0], np.eye(3), np.eye(2)), r"shape \(2, 2\)"),
        (lambda: fg.HMM([1, 0], np.eye(2), np.eye(3)), "rows for 3"),
        (lambda: fg.HMM([1, 0], np.eye(2), [[0.9, 0.2], [0.1, 0.8]], states="ab"), "state 'a' sums to 1.1.*transposed"),
        (lambda: fg.HMM([1, 0], np.eye(2), stop=[0.1, 0]), "transition with stop: .* sums to 1.1"),
        (lambda: fg.HMM([1, np.nan], np.eye(2)), "start: .* is nan"),
        (lambda: fg.HMM(*TABLES, states="aa"), "same state twice"),
        (lambda: fg.HMM(*TABLES, symbols="abc"), "3 names for 2 symbols"),
        (lambda: fg.HMM(*TABLES, symbols=["a", None]), "missing value"),
        (lambda: fg.GaussianEmission([0, 1], [1, 0]), "state 1 must be positive"),
        (lambda: fg.GaussianEmission([[0, 1]], [[[1, 2], [2, 1]]]), "positive definite"),
        (lambda: fg.infer(HMM), r"to_factor_graph\(readings\)"),
    ],
)
def test_bad_models(call, message):
    with pytest.raises(fg.ModelError, match=message):
        call()
