"""A shift or a change of units changes an answer only as the mathematics says."""

import warnings
from fractions import Fraction

import enumeration
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import fgraph as fg

UNITS = [(1e-9, 0.0), (1.0, 5e6), (1e9, 0.0), (1e-3, -1e3)]  # (scale, shift)
STAY = np.full((3, 3), 0.01) + 0.97 * np.eye(3)


def never_falls(history):
    return (np.diff(history) > -1e-9 * (1 + abs(history[1:]))).all()


def test_a_wide_state_does_not_widen_the_narrow_ones():
    truth = fg.HMM(np.full(3, 1 / 3), STAY, fg.GaussianEmission([0.5, 1, 2000], [0.0025, 0.0025, 400]))
    fitted = truth.fit([truth.sample(5000, seed=0)[1]])
    assert never_falls(fitted.training.history)
    assert_allclose(fitted.emission.variances, truth.emission.variances, rtol=0.15)


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize(("scale", "shift"), UNITS)
def test_baum_welch_follows_the_units(scale, shift, full):
    def model(scale, shift):
        means, variances = np.array([[0, 0], [2, 5], [4, -3]]), np.ones((3, 2)) * [scale**2, 1]
        variances = [np.diag(row) for row in variances] if full else variances
        return fg.HMM(np.full(3, 1 / 3), STAY, fg.GaussianEmission(means * [scale, 1] + [shift, 0], variances))

    x = model(1, 0).sample(400, seed=1)[1]
    plain, moved = model(1, 0).fit([x]), model(scale, shift).fit([x * [scale, 1] + [shift, 0]])
    assert_allclose((moved.emission.means - [shift, 0]) / [scale, 1], plain.emission.means, atol=1e-6)
    assert_allclose(moved.training.history + 400 * np.log(scale), plain.training.history, rtol=1e-7)


@pytest.mark.parametrize("seed", range(30))
def test_baum_welch_never_falls_on_awkward_readings(seed):
    random = np.random.default_rng(seed)
    k, d, full = random.integers(2, 5), random.integers(1, 4), seed % 2
    centres, widths = random.choice([0, 1, 1e4, 1e8], (k, d)), random.choice([0, 1e-4, 1, 100], (k, d))
    path = random.integers(k, size=12).repeat(5)
    x = centres[path] + widths[path] * random.normal(size=(60, d))
    x = x.round() if seed % 3 == 0 else x
    x[:, -1] = 2 * x[:, 0] if seed % 5 == 0 else x[:, -1]
    x[random.random(x.shape) < 0.1 * (seed % 4 == 1)] = np.nan
    variances = np.broadcast_to(np.nanvar(x, axis=0) + 1, (k, d))
    emission = fg.GaussianEmission(centres + 0.5, [np.diag(row) for row in variances] if full else variances)
    start = fg.HMM(np.full(k, 1 / k), np.full((k, k), 1 / k), emission)
    history = start.fit([x], max_iterations=40, tolerance=0).training.history
    assert np.diff(history).min() > -1e-4 * (1 + abs(history).max())


@pytest.mark.parametrize("seed", range(20))
def test_em_never_lowers_the_likelihood_plus_the_prior(seed):
    truth, random = enumeration.bayesian_network(seed).model, np.random.default_rng(seed)
    rows = [{v: s for v, s in row.items() if random.random() < 0.7} for row in fg.sample(truth, size=40, seed=0).rows()]
    count, model, objectives = seed % 2, truth, []
    assert never_falls(truth.fit(rows, start="model", max_iterations=8, tolerance=0).training.history)
    for _ in range(4):
        model = model.fit(rows, start="model", pseudo_count=count, max_iterations=1, tolerance=0)
        assert model.training.history[-1] == pytest.approx(model.log_likelihood(rows))
        objectives.append(model.log_likelihood(rows) + sum(f.log_values.sum() for f in model.factors if count))
    assert never_falls(np.array(objectives))


def constant_velocity(dt):
    return [[1, dt], [0, 1]], 0.01 * np.array([[dt**3 / 3, dt**2 / 2], [dt**2 / 2, dt]])


@pytest.mark.parametrize(
    ("dt", "origin", "noise"), [(0.01, 5e6, None), (0.001, 0, None), (1, 0, [[0.25, 0.5], [0.5, 1]]), (1e-6, 1e9, 0)]
)
def test_the_smoother_finds_a_line_anywhere(dt, origin, noise):
    (a, q), line = constant_velocity(dt), origin + 2 * dt * np.arange(200)
    q = q if noise is None else noise
    found = fg.kalman_smoother(line, a, [1, 0], process_noise=q, observation_noise=7, initial_mean=[origin, 2])
    assert abs(found.means - np.column_stack([line, np.full(200, 2)])).max() < 1e-5


def state_space(seed):
    """Return a small model whose noises may be singular, and readings of it with gaps."""
    random = np.random.default_rng(seed)
    n, m, length = random.integers(1, 4), random.integers(1, 4), 5
    q, r, p = (random.integers(-2, 3, (size, random.integers(size + 1))) for size in (n, m, n))
    a, c, mean = random.integers(-2, 3, (n, n)) / 2, random.integers(-2, 3, (m, n)), random.integers(-2, 3, n)
    x, y = mean + p @ random.integers(-3, 4, p.shape[1]), np.empty((length, m))
    for t in range(length):
        y[t] = c @ x + r @ random.integers(-3, 4, r.shape[1])
        x = a @ x + q @ random.integers(-3, 4, q.shape[1])
    y[random.random(y.shape) < 0.25] = np.nan
    return y, a, c, q @ q.T, r @ r.T, mean, p @ p.T


def by_fractions(y, a, c, q, r, mean, p):
    """Condition the joint distribution of all states and readings on one reading at a time, without rounding."""
    exact = np.vectorize(lambda number: Fraction(float(number)), otypes=[object])
    (length, m), n = y.shape, len(a)
    a, c, size = exact(a), exact(c), length * (n + m)
    loading, noise = np.zeros((size, size), object), np.zeros((size, size), object)
    for t in range(length):
        x, seen = slice(t * n, t * n + n), slice(length * n + t * m, length * n + t * m + m)
        loading[x] = a @ loading[t * n - n : t * n] if t else 0
        loading[x, x], noise[x, x] = np.eye(n, dtype=int), exact(q if t else p)
        loading[seen] = c @ loading[x]
        loading[seen, seen], noise[seen, seen] = np.eye(m, dtype=int), exact(r)
    centre, spread, log_density = loading[:, :n] @ exact(mean), loading @ noise @ loading.T, 0.0
    for i, value in enumerate(y.ravel(), length * n):
        if not np.isnan(value) and spread[i, i]:
            log_density += stats.norm.logpdf(float(Fraction(value) - centre[i]), scale=float(spread[i, i]) ** 0.5)
            gain = spread[i] / spread[i, i]
            centre, spread = centre + gain * (Fraction(value) - centre[i]), spread - np.outer(gain, spread[i])
    blocks = [spread[t * n : t * n + n, t * n : t * n + n] for t in range(length)]
    return centre[: length * n].reshape(length, n).astype(float), np.array(blocks, float), log_density


def smoothed(y, a, c, q, r, mean, p, method=fg.kalman_smoother):
    return method(y, a, c, process_noise=q, observation_noise=r, initial_mean=mean, initial_covariance=p)


@pytest.mark.parametrize("seed", range(40))
def test_the_smoother_agrees_with_exact_arithmetic_in_any_units(seed, both_modes):
    y, a, c, q, r, mean, p = model = state_space(seed)
    means, covariances, log_density = by_fractions(*model)
    assert smoothed(*model).log_likelihood == pytest.approx(log_density, abs=1e-9)
    assert_allclose(smoothed(*model, fg.kalman_filter).means[2], by_fractions(y[:3], *model[1:])[0][2], atol=1e-9)
    random = np.random.default_rng(seed)
    u, v = 10.0 ** random.integers(-9, 10, len(a)), 10.0 ** random.integers(-9, 10, len(c))
    uu, vv = np.outer(u, u), np.outer(v, v)
    found = smoothed(y * v, a * np.outer(u, 1 / u), c * np.outer(v, 1 / u), q * uu, r * vv, mean * u, p * uu)
    assert_allclose(found.means / u, means, atol=1e-8)
    assert_allclose(found.covariances / uu, covariances, atol=1e-8)


def test_a_very_wide_prior_loses_no_digits():
    a, q = constant_velocity(1.0)
    model = (
        np.array([[3.0], [4.5], [8.0], [9.0]]),
        np.array(a),
        np.array([[1, 0]]),
        q,
        [[1e-4]],
        [0, 0],
        1e18 * np.eye(2),
    )
    means, covariances, log_density = by_fractions(*model)
    found = smoothed(*model)
    assert_allclose(found.means, means, rtol=1e-9)
    assert_allclose(found.covariances, covariances, rtol=1e-7)
    assert found.log_likelihood == pytest.approx(log_density)


def test_a_reading_that_no_noise_explains_is_impossible():
    with pytest.raises(fg.ImpossibleEvidenceError, match="position 2"):
        fg.kalman_smoother([1, 1, 2], 1, 1, process_noise=0, observation_noise=0)


@pytest.mark.parametrize("side", [6, 50])
def test_a_gaussian_field_follows_its_origin(side):
    values = np.random.default_rng(0).normal(size=(side, side))
    here, there = (fg.GaussianMRF.from_sites((side, side), 1e3, 1e-3, values + shift) for shift in (0, 1e8))
    assert_allclose(there.mean() - 1e8, here.mean(), atol=1e-6)
    assert_allclose(fg.GaussianMRF(here.precision, mean=values + 1e8).mean() - 1e8, values, atol=1e-6)


def test_gaussian_bp_settles_as_well_far_from_the_origin():
    values = np.random.default_rng(0).normal(size=(6, 6))
    here, there = (fg.GaussianMRF.from_sites((6, 6), 1, 0.05, values + shift) for shift in (0, 1e7))
    assert_allclose(fg.gaussian_bp(there).mean() - 1e7, here.mean(), atol=1e-5)


def picture(seed=0):
    random, truth = np.random.default_rng(seed), np.add.outer(np.arange(16), 2 * np.arange(20)) > 25
    return truth, truth[..., None] * np.array([90, 40, -60]) + 100 + random.normal(0, 4, (16, 20, 3)), random


def refined(image):
    truth, _, random = picture()
    field = fg.DenseCRF.from_labels((truth ^ (random.random(truth.shape) < 0.3)).astype(int))
    field.add_bilateral(image)
    return field.infer()


def scribbled(image):
    marks = np.zeros((16, 20), int)
    marks[:3, :3], marks[-3:, -3:] = 1, 2
    return fg.segment(image, marks).values


IMAGE_JOBS = {
    "DenseCRF": refined,
    "segment": scribbled,
    "stereo": lambda image: fg.stereo(image, np.roll(image, -2, axis=1), 4).values,
    "superpixels": lambda image: fg.superpixels(image, 12),
    "saliency": lambda image: fg.saliency(image, 12).map,
    "GridCRF": lambda image: fg.GridCRF(l2=1.0).fit([image], [picture()[0] * 1]).predict([image])[0],
}


@pytest.mark.parametrize("name", IMAGE_JOBS)
def test_an_images_units_do_not_matter(name):
    image = picture()[1]
    expected = IMAGE_JOBS[name](image)
    for scale, shift in (1 / 255, 0), (257, 0), (0.05, -5), (1e-9, 0), (1, 1e5):
        assert_allclose(IMAGE_JOBS[name](image * scale + shift), expected, atol=0.01)  # the lattice has an origin


@pytest.mark.parametrize("hot", [6.5, 7.5, 1e4])
def test_one_hot_pixel_does_not_set_the_colour_width(hot):
    truth, image, _ = picture()
    image = (image - image.mean()) / image.std()
    image[0, 0, 0] = hot
    assert (refined(image).argmax(-1) != truth).sum() <= 1


@pytest.mark.parametrize(("scale", "shift"), UNITS)
def test_denoising_follows_the_units(scale, shift):
    image = picture()[1][..., 0]
    for job in (lambda image: fg.denoise(image).values), fg.restore:
        assert_allclose((job(image * scale + shift) - shift) / scale, job(image), atol=1e-4)


@pytest.mark.parametrize("huge", [1e9, 1e13, 1e15])
@pytest.mark.parametrize("price", [0, 1])
def test_a_huge_energy_does_not_hide_a_small_one(huge, price):
    g = fg.FactorGraph()
    x = g.add_variables("x", 22)
    g.add_factor([x[0], x[1]], energy=[[0, 0], [huge, huge + 1]])
    g.add_factor([x[0]], energy=[price * (huge + 2), 0])
    g.add_factor([x[1]], energy=[0.5, 0])
    g.add_factors([x[1:], x[1:].roll(1)], fg.Potts(1))
    best = fg.most_probable(g)
    assert best.exact and best.energy == price * (huge + 0.5)


SOLVERS = [fg.most_probable, fg.trws, fg.loopy_max_product, fg.alpha_expansion, fg.icm, fg.graph_cut]


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(("scale", "shift"), [(1e-12, 0), (1e12, 0), (1, 1e12)])
def test_a_proven_best_assignment_is_best_in_any_units(seed, scale, shift):
    def build(scale, shift):
        g, random = fg.FactorGraph(), np.random.default_rng(seed)
        x = g.add_variables("x", 7, 2 + seed % 2)
        g.add_factors([x], energy=scale * random.integers(9, size=(7, 2 + seed % 2)))
        for ends in ([x[:-1], x[1:]], [x[:-2], x[2:]])[: 1 + (seed % 3 > 0)]:
            g.add_factors(ends, fg.Potts(scale * random.integers(-5 * (seed > 5), 6, len(ends[0]))))
        g.add_factor([x[0]], energy=np.full(2 + seed % 2, shift))
        return g

    plain = build(1, 0)
    lowest = -fg.brute_force(plain).joint.log_values.max() - fg.log_partition(plain)
    for solver in SOLVERS:
        try:
            with warnings.catch_warnings(action="ignore"):
                found = solver(build(scale, shift))
        except fg.ModelError:
            continue
        assert not found.exact or plain.energy(found) == pytest.approx(lowest, abs=1e-6), solver.__name__


@pytest.mark.parametrize(("scale", "shift"), [(1, 1.7e9), (1e-9, 0), (1e6, -1e9), (1, 2000)])
@pytest.mark.parametrize("objective", ["exact", "pseudo"])
def test_a_features_origin_does_not_change_its_weight(scale, shift, objective):
    model = fg.LogLinear()
    model.add_variable("A", 3)
    model.add_features(["A"], shift + scale * np.arange(3), weights="w")
    fitted = model.fit({"A": [0, 1, 2]}, weights=[1, 2, 4], objective=objective)
    assert fitted.weights["w"] * scale == pytest.approx(np.log(2), rel=1e-4)
    matched = fg.maximum_entropy(model, {"w": shift + scale * 10 / 7})
    assert matched.weights["w"] * scale == pytest.approx(np.log(2), rel=1e-4)


def test_iterative_scaling_does_not_take_a_small_feature_for_a_matched_one():
    model = fg.LogLinear()
    model.add_variable("A", 3)
    model.add_features(["A"], 1e-9 * np.arange(3), weights="w")
    assert model.fit({"A": [0, 1, 2]}, weights=[1, 2, 4], trainer="gis").weights["w"] == pytest.approx(
        np.log(2) * 1e9, rel=1e-4
    )


@pytest.mark.parametrize("shift", [0, 2000, 1.7e9])
@pytest.mark.parametrize("kind", ["LogLinear", "ChainCRF"])
def test_an_inputs_origin_changes_only_the_bias(shift, kind):
    random = np.random.default_rng(0)
    t = random.normal(size=60).round(2)
    y = (random.random(60) < 1 / (1 + np.exp(-1.5 * t))) * 1
    inputs = np.column_stack([np.ones(60), t + shift])
    slope = optimize.minimize(lambda w: (np.logaddexp(0, w[0] + w[1] * t) - y * (w[0] + w[1] * t)).sum(), [0, 0]).x[1]
    if kind == "LogLinear":
        model = fg.LogLinear()
        model.add_features([model.add_variables("y", 60)], [0, 1], inputs=inputs, weights="w")
        found = model.fit([y]).weights["w"][1]
    else:
        crf = fg.ChainCRF(l2=0, transitions="none").fit([inputs], [y])
        found = sum(its.weight * (2 * its.label - 1) for its in crf.top_features(None) if its.feature == "1")
    assert found == pytest.approx(slope, rel=5e-3)


@pytest.mark.parametrize("energy", [100, 720, 800, 1e5])
def test_jeffreys_rule_reaches_a_state_however_rare(energy):
    g = fg.FactorGraph()
    g.add_factor(["A"], energy=[0, energy])
    g.add_factor(["A", "B"], [[0.9, 0.1], [0.2, 0.8]])
    for method in fg.infer, fg.brute_force, fg.loopy_bp, fg.sum_product:
        found = method(g, {"A": fg.Jeffrey([0.5, 0.5])})
        assert_allclose([found["A"].values, found["B"].values], [[0.5, 0.5], [0.55, 0.45]], atol=1e-9)
        assert found.log_z == pytest.approx(0, abs=1e-9)
