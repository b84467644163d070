"""Baum-Welch, against published steps, enumeration and hmmlearn."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fgraph as fg

ONE_STEP = {"max_iterations": 1, "tolerance": 0}
MOVES = [0.6, 0.4], [[0.7, 0.3], [0.4, 0.6]]
HMM = fg.HMM(*MOVES, [[0.9, 0.1], [0.2, 0.8]])
MEANS, COVARIANCES = [[0.0, 1], [3, -1]], [[[1, 0.6], [0.6, 1]], [[2, -0.5], [-0.5, 1]]]


def test_ice_cream(both_modes):
    hmm, days = fg.examples.ice_cream(), [fg.examples.ICE_CREAM_DIARY]
    fitted = hmm.fit(days, **ONE_STEP)
    assert_allclose([fitted.start, fitted.stop], [[0.1291, 0.8709], [0.0153, 0.0423]], atol=5e-5)
    assert_allclose(fitted.transition, [[0.8757, 0.1090], [0.0925, 0.8652]], atol=5e-5)
    assert_allclose(fitted.emission.table, [[0.6765, 0.2188, 0.1047], [0.0584, 0.4251, 0.5165]], atol=5e-5)
    history = hmm.fit(days, max_iterations=10, tolerance=0).training.history
    assert_allclose(np.exp(history[[0, 1, 10]]), [9.127565e-19, 1.104142e-16, 4.513573e-16], rtol=5e-7)
    assert hmm.training is None and hmm.start.tolist() == [0.5, 0.5]


def test_rosalind(both_modes):
    # Its rows sum to 0.999 and 1.001. A common factor changes no posterior, and a spare symbol takes the rest.
    emission = np.array([[0.175, 0.003, 0.821, 0.002], [0.196, 0.512, 0.293, 0]]) / 1.001
    hmm = fg.HMM([0.5, 0.5], [[0.019, 0.981], [0.668, 0.332]], emission, symbols="xyz?")
    fitted = hmm.fit(["xzyyzyzyxy"], frozen="start", max_iterations=10, tolerance=0)
    assert_allclose(fitted.transition[:, 0], [0.00000675, 0.78577903], atol=5e-9)
    assert_allclose(fitted.emission.table[:, 0], [0.24246492, 0.17215628], atol=5e-9)


def test_eggs(both_modes):
    fitted = fg.HMM([0.2, 0.8], [[0.5, 0.5], [0.3, 0.7]], [[0.3, 0.7], [0.8, 0.2]]).fit(["0000011000"], **ONE_STEP)
    assert np.exp(fitted.training.history[0]) == pytest.approx(0.003980722751, rel=1e-9)
    found = [fitted.start[0], *fitted.transition[:, 0], *fitted.emission.table[:, 0]]
    assert_allclose(found, [0.07187023, 0.43921478, 0.21445682, 0.46160107, 0.91501557], atol=5e-9)


def test_an_unreachable_state_keeps_its_rows(both_modes):
    fitted = fg.HMM([1, 0], [[1, 0], [0.5, 0.5]], HMM.emission).fit([[0, 1, 0, 0]])
    assert_allclose(fitted.emission.table, [[0.75, 0.25], [0.2, 0.8]])
    assert fitted.transition.tolist() == [[1, 0], [0.5, 0.5]] and fitted.training.converged
    assert fitted.log_likelihood([0, 1]) == pytest.approx(np.log(0.75 * 0.25))


def test_a_fit_that_is_cut_off_says_so():
    with pytest.warns(fg.ConvergenceWarning, match="did not converge in 2 iterations") as caught:
        fitted = HMM.fit([[0, 1, 0, 0, 1, 1, 0]], max_iterations=2)
    assert not fitted.training.converged and caught[0].filename == __file__
    assert fitted.training.history[-1] == pytest.approx(fitted.log_likelihood([0, 1, 0, 0, 1, 1, 0]))


def test_partly_labelled_data_with_gaps_and_pseudo_counts_by_enumeration(both_modes):
    sequences, labels = [[0, None, 1, 1], [], [1, 0]], [[None, 1, None, 0], [], None]
    start, moves, symbols = np.full(2, 0.5), np.full((2, 2), 0.5), np.full((2, 2), 0.5)
    for x, known in (sequences[0], labels[0]), (sequences[2], [None, None]):
        paths = list(itertools.product(*([0, 1] if y is None else [y] for y in known)))
        weights = np.exp([*map(HMM.chain(x).score, paths)])
        for path, weight in zip(paths, weights / weights.sum()):
            start[path[0]] += weight
            np.add.at(moves, (path[:-1], path[1:]), weight)
            np.add.at(symbols, tuple(zip(*((y, m) for y, m in zip(path, x) if m is not None))), weight)
    fitted = HMM.fit(sequences, labels, pseudo_count=0.5, **ONE_STEP)
    for found, counts in (fitted.start, start), (fitted.transition, moves), (fitted.emission.table, symbols):
        assert_allclose(found, counts / counts.sum(axis=-1, keepdims=True))


def test_labelled_data_is_counted():
    hmm = fg.HMM.from_labelled(["abb", "ba"], ["XYY", "YY"], states="XY", symbols="ab", stop=True)
    assert_allclose([hmm.start, hmm.stop], [[0.5, 0.5], [0, 0.5]])
    assert_allclose([hmm.transition, hmm.emission.table], [[[0, 1], [0, 0.5]], [[1, 0], [0.25, 0.75]]])
    smoothed = fg.HMM.from_labelled(["abb", "ba"], [list("XYY"), list("YY")], symbols="abc", pseudo_count=1)
    assert_allclose(smoothed.emission.table, [[2 / 4, 1 / 4, 1 / 4], [2 / 7, 4 / 7, 1 / 7]])


@pytest.mark.parametrize("kind", ["categorical", "diag", "full", "poisson"])
def test_three_steps_agree_with_hmmlearn(both_modes, kind):
    peers = pytest.importorskip("hmmlearn.hmm")
    options = {"n_components": 2, "n_iter": 3, "init_params": "", "tol": -np.inf}
    if kind == "categorical":
        emission, peer, names = HMM.emission, peers.CategoricalHMM(**options), {"table": "emissionprob_"}
    elif kind == "poisson":
        emission, peer, names = (
            fg.PoissonEmission([[1, 9], [4, 2]]),
            peers.PoissonHMM(**options),
            {"rates": "lambdas_"},
        )
    else:
        emission = fg.GaussianEmission(MEANS, COVARIANCES if kind == "full" else [[1, 2], [3, 0.5]])
        peer = peers.GaussianHMM(covariance_type=kind, covars_prior=0, **options)
        names = {"means": "means_", "variances": "_covars_"}
    hmm = fg.HMM(*MOVES, emission)
    x, lengths = hmm.sample(90, seed=0)[1].reshape(90, -1), [40, 1, 49]
    peer.startprob_, peer.transmat_ = map(np.array, MOVES)
    for ours, theirs in names.items():
        setattr(peer, theirs, np.array(getattr(emission, ours)))
    fitted, peer = hmm.fit(x, lengths=lengths, max_iterations=3, tolerance=0), peer.fit(x, lengths)
    assert_allclose(fitted.training.history, [*peer.monitor_.history, peer.score(x, lengths)], rtol=1e-10)
    assert_allclose(fitted.transition, peer.transmat_, rtol=1e-9)
    for ours, theirs in names.items():
        assert_allclose(getattr(fitted.emission, ours), getattr(peer, theirs), rtol=1e-9)


def test_counts_are_right_on_the_log_path(both_modes):
    hmm = fg.HMM([0.5, 0.5], np.eye(2), [[0.9, 0.1], [0.1, 0.9]])
    fitted = hmm.fit([[1] * 401 + [0] * 399], **ONE_STEP)
    assert_allclose(fitted.start, [1 / 82, 81 / 82], rtol=1e-9)
    assert_allclose(fitted.emission.table, [[399 / 800, 401 / 800]] * 2, rtol=1e-9)


@pytest.mark.parametrize("variances", [COVARIANCES, [[1, 2], [3, 0.5]]])
def test_missing_coordinates_reach_a_maximum_of_the_likelihood(compiled, variances):
    truth = fg.HMM(*MOVES, fg.GaussianEmission(np.add(MEANS, 1e7), variances))
    x = truth.sample(600, seed=1)[1]
    x[np.random.default_rng(0).random(x.shape) < 0.3] = np.nan
    fitted = truth.fit([x], tolerance=1e-11)
    assert np.diff(fitted.training.history).min() > -1e-7
    means, variances = fitted.emission.means, fitted.emission.variances
    for step in (-0.01, 0.01):
        for nearby in (means + step, variances), (means, variances * (1 + step)), (means, variances + step):
            other = fg.HMM(fitted.start, fitted.transition, fg.GaussianEmission(*nearby))
            assert other.log_likelihood(x) < fitted.training.history[-1]


@pytest.mark.parametrize("variances", [[[1, 1], [1, 1]], COVARIANCES])
def test_a_variance_cannot_collapse(variances):
    hmm = fg.HMM(*MOVES, fg.GaussianEmission(MEANS, variances))
    for x in ([[0, 1], [0.5, 1], [-1, 1], [30, 1]], [[2, 2]] * 3):
        fitted = hmm.fit([x], restarts=2, seed=0)
        assert np.isfinite(fitted.training.history).all() and fitted.training.converged


def test_restarts_repeat_with_their_seed():
    truth = fg.HMM([0.5, 0.5], [[0.95, 0.05], [0.05, 0.95]], fg.PoissonEmission([2, 9]))
    x, flat = ([truth.sample(2000, seed=0)[1]], fg.HMM([0.5, 0.5], np.full((2, 2), 0.5), fg.PoissonEmission([5, 5])))
    freed = flat.fit(x, restarts=3, seed=0)
    assert_allclose(sorted(freed.emission.rates), [2, 9], atol=0.3)
    assert (flat.fit(x, restarts=3, seed=0).transition == freed.transition).all()


@pytest.mark.parametrize("part", ["start", "transition", "stop", "means", "variances", "emission"])
def test_frozen_parts_and_zeros_survive_restarts(part):
    hmm = fg.HMM([0.5, 0.5], [[0.6, 0.3], [0, 0.8]], fg.GaussianEmission([0, 2], [1, 1]), stop=[0.1, 0.2])
    data = [hmm.sample(seed=seed)[1] + 0.5 for seed in range(30)]
    fitted = hmm.fit(data, frozen=[part], restarts=2, pseudo_count=0.1, seed=0, tolerance=1e-4)
    tables = [vars(model) | vars(model.emission) for model in (hmm, fitted)]
    kept = {n for n in ("start", "transition", "stop", "means", "variances") if (tables[0][n] == tables[1][n]).all()}
    assert kept == {"transition": {"transition", "stop"}, "emission": {"means", "variances"}}.get(part, {part})
    assert fitted.transition[1, 0] == 0


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (([],), {}, "no readings"),
        (([[0, 1]], [[0]]), {}, "sequence 0 has 2 readings, but 1 labels"),
        (([[0, 1]], [[0, 5]]), {}, "unknown state 5 at position 1 of sequence 0"),
        (([[0, 1]],), {"frozen": ["means"]}, "cannot freeze 'means'"),
        (([[0, 1]],), {"pseudo_count": -1}, "pseudo_count must be"),
        (([[0, 1]],), {"max_iterations": 1.5}, "max_iterations must be"),
        (([[0, 1]],), {"seed": "x"}, "seed must be"),
    ],
)
def test_bad_fits(arguments, options, message):
    with pytest.raises(fg.FGraphError, match=message):
        HMM.fit(*arguments, **options)
