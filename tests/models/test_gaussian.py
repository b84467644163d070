"""Gaussian fields against dense linear algebra and a textbook Kalman smoother."""

import pickle

import networkx as nx
import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import spsolve
from scipy.stats import multivariate_normal

import fgraph as fg
from fgraph.inference.gaussian import iterative
from fgraph.inference.gaussian import precision as linear_algebra


def close(ours, expected, tolerance=1e-9):
    np.testing.assert_allclose(ours, expected, rtol=tolerance, atol=tolerance)


def random_model(seed, size=14):
    """Sparse, positive definite, and not diagonally dominant."""
    rng = np.random.default_rng(seed)
    root = rng.normal(size=(size, size)) * (rng.random((size, size)) < 0.15)
    return root @ root.T + 0.1 * np.eye(size), rng.normal(size=size)


def dense_log_z(j, h):
    return (h @ np.linalg.solve(j, h) + len(h) * np.log(2 * np.pi) - np.linalg.slogdet(j)[1]) / 2


@pytest.mark.parametrize("seed", range(4))
def test_answers_equal_dense_algebra(seed, both_modes):
    j, h = random_model(seed)
    field, covariance = fg.GaussianMRF(sparse.coo_matrix(j), h), np.linalg.inv(j)
    close(field.mean(), covariance @ h)
    close(field.variances(), covariance.diagonal())
    close(field.covariance(slice(2, 5), [0, 9]), covariance[2:5][:, [0, 9]])
    close(field.log_z(), dense_log_z(j, h))
    close(field.log_density(h), multivariate_normal(covariance @ h, covariance).logpdf(h))
    close(pickle.loads(pickle.dumps(field)).covariance(3), covariance[3, 3])

    seen, rest, values = [1, 6], np.delete(np.arange(14), [1, 6]), np.array([0.5, -2.0])
    given, mean = field.condition({1: 0.5}).condition({6: -2}), covariance @ h
    gain = covariance[:, seen] @ np.linalg.inv(covariance[np.ix_(seen, seen)])
    close(given.mean(), mean + gain @ (values - mean[seen]))
    close(given.variances(), (covariance - gain @ covariance[seen]).diagonal())
    close(given.precision.toarray(), j[np.ix_(rest, rest)])
    marginal = multivariate_normal(mean[seen], covariance[np.ix_(seen, seen)])
    close(given.log_z() - field.log_z(), marginal.logpdf(values))


def test_variances_where_the_factor_has_cancelled_or_underflowed(both_modes):
    root = np.eye(6) + np.tril(np.random.default_rng(1).integers(0, 2, (6, 6)), -1)
    weak = fg.GaussianMRF.from_sites((5, 5), 1e-200).precision.toarray()
    for j in root @ root.T, weak, np.eye(3):
        close(fg.GaussianMRF(j).variances(), np.linalg.inv(j).diagonal())


def test_overlapping_evidence_must_agree():
    field = fg.GaussianMRF.from_sites((2, 2))
    assert field.condition({(0, 0): 1, 0: [np.nan, 2]}).mean(0).tolist() == [1, 2]
    with pytest.raises(fg.EvidenceError, match="contradicts"):
        field.condition({(0, 0): 1, 0: [3, 2]})


def test_everything_observed():
    j, h = random_model(0)
    field = fg.GaussianMRF(j, h).condition(h)
    close([field.mean(), field.sample()[0], fg.gaussian_bp(field).mean()], [h] * 3)
    close(field.variances(), 0)
    close(field.log_z(), h @ h - h @ j @ h / 2)


def test_samples_have_the_right_moments():
    field = fg.GaussianMRF(*random_model(5, 8)).condition({2: 1.0})
    samples, scale = field.sample(100_000, seed=0), np.sqrt(field.variances()) + 1e-9
    assert (abs(samples.mean(axis=0) - field.mean()) < 0.02 * scale).all()
    assert (abs(np.cov(samples.T) - field.covariance(None)) < 0.02 * np.outer(scale, scale)).all()
    close(field.sample(2, 3, seed=1), field.sample(2, seed=1)[:, 3])


@pytest.mark.parametrize("known", [1.0, 0.1])
def test_conjugate_gradient_equals_a_direct_solve_on_any_threads(known, both_modes, monkeypatch):
    monkeypatch.setattr(linear_algebra, "MOST_FACTORED", 0)
    monkeypatch.setattr(iterative, "_PART", 50)
    rng, means = np.random.default_rng(0), []
    weights, values = rng.random((12, 12)) < known, 1e150 * rng.normal(size=(12, 12))
    for threads in "1", "3":
        monkeypatch.setenv("FGRAPH_THREADS", threads)
        field = fg.GaussianMRF.from_sites((12, 12), 3.0, weights, values)
        means.append(field.mean().ravel())
        assert "_factors" not in vars(field._precision)
    np.testing.assert_array_equal(*means)
    close(means[0] / 1e150, spsolve(field.precision, field.information) / 1e150, 1e-10)


def test_conjugate_gradient_with_mixed_signs_and_scales(both_modes, monkeypatch):
    monkeypatch.setattr(linear_algebra, "MOST_FACTORED", 0)
    monkeypatch.setattr(iterative, "_PART", 25)
    rng = np.random.default_rng(0)
    links = np.triu(rng.normal(size=(60, 60)) * (rng.random((60, 60)) < 0.1), 1)
    links += links.T
    j, x = links + np.diag(abs(links).sum(1) + 10 ** rng.uniform(-3, 12, 60)), rng.normal(size=60)
    field = fg.GaussianMRF(j, j @ x)
    close(field.mean(), x, 1e-10)
    assert "_factors" not in vars(field._precision)


def test_a_mean_that_outlasts_conjugate_gradient_is_still_right(compiled, monkeypatch):
    monkeypatch.setattr(iterative, "_PART", 5)
    line = fg.GaussianMRF.from_sites(2101, precision=0).condition({0: 0, 2100: 1})
    close(line.mean(), np.linspace(0, 1, 2101))
    assert "_factors" in vars(line._precision)


def test_an_untidy_matrix_is_read_and_left_as_it_was(both_modes):
    given = sparse.csr_array(([-1, 1, 1, 0, -1, 2, 1], [1, 0, 0, 2, 0, 1, 2], [0, 4, 6, 7]), dtype=float)
    close(fg.GaussianMRF(given, [1, 1, 1]).mean(), [1, 1, 1])
    assert given.indices.tolist() == [1, 0, 0, 2, 0, 1, 2] and given.data.tolist() == [-1, 1, 1, 0, -1, 2, 1]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: fg.GaussianMRF([[1, 2], [2, 1]]), "negative eigenvalue"),
        (lambda: fg.GaussianMRF([[0, 1], [1, 0]]), "diagonal is 0"),
        (lambda: fg.GaussianMRF([[1, 1], [1, 1]]), "singular"),
        (lambda: fg.auto_normal_model((50, 50), 0.3), "negative eigenvalue"),
        (lambda: fg.GaussianMRF.from_sites((50, 50), np.geomspace(1e-3, 1e3, 4900), 0), "singular"),
        (lambda: fg.GaussianMRF.from_sites(3000, np.arange(2999) != 7, np.arange(3000) == 0), "singular"),
    ],
)
def test_not_positive_definite(make, cause):
    model = fg.GaussianMRF
    for query in model.mean, model.variances, model.log_z, model.sample, fg.gaussian_bp:
        with pytest.raises(fg.ModelError, match=f"not positive definite.*{cause}"):
            query(make())


PAIR = [[2, -1], [-1, 2]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fg.GaussianMRF([[2, 1], [0, 2]]), r"symmetric.*\(0, 1\)"),
        (lambda: fg.GaussianMRF([[np.nan]]), "finite"),
        (lambda: fg.GaussianMRF([1, 2]), "square"),
        (lambda: fg.GaussianMRF(PAIR, [1, 2, 3]), "2 rows"),
        (lambda: fg.GaussianMRF(PAIR, [1, 2], mean=[1, 2]), "not both"),
        (lambda: fg.GaussianMRF(PAIR, shape=(3,)), "does not fit"),
        (lambda: fg.GaussianMRF([[1e-300]], [1e300]).mean(), "too large"),
        (lambda: fg.GaussianMRF(PAIR).mean("a"), "no variable 'a'"),
        (lambda: fg.GaussianMRF(PAIR).condition({0: [1, 2]}), r"needs \(\)"),
        (lambda: fg.GaussianMRF(PAIR).condition({0: 1}).condition({0: 2}), "already observed"),
        (lambda: fg.GaussianMRF.from_sites(3, -1), "negative"),
        (lambda: fg.GaussianMRF.from_factors([]), "one or more"),
        (lambda: fg.LinearGaussian({"a": 1}, 0, -1), "positive definite"),
        (lambda: fg.LinearGaussian({"a": np.eye(2), "b": np.eye(3)}), "2 rows"),
        (lambda: fg.GaussianMRF.from_factors(fg.LinearGaussian({"a": np.eye(n)}) for n in (2, 3)), "size 2"),
        (lambda: fg.gaussian_bp(fg.examples.asia()), "loopy_bp"),
        (lambda: fg.sar_model(3, 0.1, variance=0), "positive"),
        (lambda: fg.kalman_smoother([1], np.eye(2), 1, process_noise=1, observation_noise=1), "shapes"),
        (lambda: fg.kalman_smoother([1], 1, 1, process_noise=-1, observation_noise=1), "process noise"),
        (lambda: fg.restore([[np.nan]]), "every pixel is missing"),
        (lambda: fg.manifold_ranking(3, [1, 0, 0], alpha=1), "alpha"),
        (lambda: fg.saliency(np.zeros((4, 4, 2))), "grey or RGB"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(fg.FGraphError, match=message):
        call()


def test_bp_is_exact_on_a_forest_in_one_iteration(both_modes):
    forest, rng = (nx.disjoint_union(*(nx.random_labeled_tree(n, seed=n) for n in (25, 9))), np.random.default_rng(0))
    field = fg.GaussianMRF.from_sites(forest, 5 * rng.random(32), rng.random(34), rng.normal(size=34))
    beliefs, given = fg.gaussian_bp(field, {4: 2.0}, damping=0.5), field.condition({4: 2.0})
    assert beliefs.exact and beliefs.iterations == 1
    close([beliefs.mean(), beliefs.variances()], [given.mean(), given.variances()])


@pytest.mark.parametrize("damping", [0, 0.3])
def test_loopy_bp_has_exact_means_and_overconfident_variances(damping, both_modes):
    field = fg.GaussianMRF.from_sites((4, 5), 2.0, values=np.random.default_rng(0).normal(size=(4, 5)))
    beliefs = fg.gaussian_bp(field, damping=damping)
    assert beliefs.converged and not beliefs.exact and (beliefs.variances() < field.variances()).all()
    close(beliefs.mean(), field.mean(), 1e-8)
    assert fg.gaussian_bp(field, tolerance=0, max_iterations=70).iterations == 70
    with pytest.warns(fg.ConvergenceWarning, match="had not converged"):
        assert not fg.gaussian_bp(field, max_iterations=2).diverged


def test_bp_reports_divergence(both_modes):
    field = fg.GaussianMRF(0.4 * np.eye(4) + 0.6, [1, 2, 3, 4])  # positive definite, but far from dominant
    with pytest.warns(fg.ConvergenceWarning, match="diverged"):
        beliefs = fg.gaussian_bp(field)
    assert beliefs.diverged and not beliefs.converged and np.isfinite(beliefs.mean()).all()


def test_car_and_sar_follow_their_definitions():
    graph, variance, mean = nx.cycle_graph("abcd"), np.array([1, 2, 3, 4.0]), np.array([1, 0, -1, 5.0])
    car = fg.auto_normal_model(graph, 0.3, mean, variance).condition({"b": 2, "c": 7, "d": 3})
    close([car.mean("a"), car.variances("a")], [1 + 0.3 * (2 / 2**0.5 - 2 / 4**0.5), 1])
    mixing = np.linalg.inv(np.eye(4) - 0.3 * nx.to_numpy_array(graph))
    sar = fg.sar_model(graph, 0.3, mean, variance)
    close(sar.covariance(None), mixing @ np.diag(variance) @ mixing.T)
    close(sar.mean(), mean)


def rauch_tung_striebel(y, a, c, q, r, mean, covariance):
    predicted, filtered, log_likelihood = [], [], 0.0
    for row in y:
        predicted.append((mean, covariance))
        if (seen := ~np.isnan(row)).any():
            spread = c[seen] @ covariance @ c[seen].T + r[np.ix_(seen, seen)]
            log_likelihood += multivariate_normal(c[seen] @ mean, spread).logpdf(row[seen])
            gain = covariance @ c[seen].T @ np.linalg.inv(spread)
            mean, covariance = (mean + gain @ (row[seen] - c[seen] @ mean), covariance - gain @ c[seen] @ covariance)
        filtered.append((mean, covariance))
        mean, covariance = a @ mean, a @ covariance @ a.T + q
    smoothed = [filtered[-1]]
    for (mean, covariance), ahead in zip(filtered[-2::-1], predicted[:0:-1]):
        gain, later = covariance @ a.T @ np.linalg.inv(ahead[1]), smoothed[-1]
        smoothed.append((mean + gain @ (later[0] - ahead[0]), covariance + gain @ (later[1] - ahead[1]) @ gain.T))
    return *map(np.array, zip(*smoothed[::-1])), log_likelihood


A, C = np.array([[1, 1, 0], [0, 0.9, 0], [0, 0, 0.5]]), np.array([[1, 0, 1], [0, 2, 0.0]])
Q, R = np.diag([0.1, 0.2, 0.3]), np.array([[1, 0.4], [0.4, 2]])


@pytest.mark.parametrize(("steps", "offset"), [(1, 0), (20, 0), (20, 1e7)])
def test_kalman_smoother_with_gaps_and_far_from_the_origin(steps, offset, both_modes):
    y, start = np.random.default_rng(0).normal(size=(steps, 2)) + [offset, 0], np.array([offset, 0, 1])
    y[2::3, 0] = y[2::4, 1] = np.nan
    ours = fg.kalman_smoother(y, A, C, process_noise=Q, observation_noise=R, initial_mean=start)
    expected = rauch_tung_striebel(y, A, C, Q, R, start, np.eye(3))
    for answer, reference in zip((ours.means, ours.covariances, ours.log_likelihood), expected):
        close(answer, reference, 1e-6 if offset else 1e-9)


def test_a_chain_of_named_factors_is_a_kalman_smoother():
    y = np.random.default_rng(0).normal(size=(6, 2))
    factors = [fg.LinearGaussian({("x", 0): 1}, [0, 0, 0])]
    factors += [fg.LinearGaussian({("x", t): 1, ("x", t - 1): -A}, covariance=Q) for t in range(1, 6)]
    factors += [fg.LinearGaussian({("y", t): 1, ("x", t): -C}, covariance=R) for t in range(6)]
    prior = fg.GaussianMRF.from_factors(factors)
    field = prior.condition({("y", t): y[t] for t in range(6)})
    means, covariances, log_likelihood = rauch_tung_striebel(y, A, C, Q, R, np.zeros(3), np.eye(3))
    close([field.mean(("x", t)) for t in range(6)], means)
    close([field.covariance(("x", t)) for t in range(6)], covariances)
    close([prior.log_z(), field.log_z()], [0, log_likelihood])
