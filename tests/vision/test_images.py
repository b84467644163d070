"""Sites, priors, estimates and the ready-made calls, against definitions, closed forms and known scenes."""

import math
from itertools import combinations, product

import networkx as nx
import numpy as np
import pytest
from image_cases import error, scene
from scipy.special import expit
from shared_data import DATA, needs_data

import fgraph as fg
from fgraph.runtime import jit

pytestmark = pytest.mark.usefixtures("compiled")


@pytest.fixture
def interpreted(compiled, monkeypatch):
    """A tiny model is solved exactly long before the engine would have compiled."""
    monkeypatch.setattr(jit, "mode", "never")


@pytest.mark.parametrize("shape", [(5,), (1, 1), (2, 3), (4, 5), (1, 6), (3, 2, 4)])
@pytest.mark.parametrize("radius", [1, math.sqrt(2), math.sqrt(3), 2.3, 9])
@pytest.mark.parametrize("wrap", [False, True, "first"])
def test_a_grid_joins_each_pair_within_the_radius_once(shape, radius, wrap):
    wraps = [axis == 0 if wrap == "first" else wrap for axis in range(len(shape))]
    expected = {}
    for (i, a), (j, b) in combinations(enumerate(np.ndindex(shape)), 2):
        steps = abs(np.subtract(a, b))
        if (distance := math.hypot(*np.where(wraps, np.minimum(steps, shape - steps), steps))) <= radius + 1e-9:
            expected[i, j] = pytest.approx(1 / distance)
    sites = fg.Sites.grid(shape, radius=radius, wrap=wraps)
    assert len(sites.pairs) == len(expected)
    assert dict(zip(map(tuple, np.sort(sites.pairs).tolist()), sites.strength)) == expected


@pytest.mark.parametrize(("dimensions", "neighbours"), [(2, 4), (2, 8), (3, 6), (3, 18), (3, 26)])
def test_every_site_of_a_torus_has_so_many_neighbours(dimensions, neighbours):
    assert set(np.bincount(fg.Sites.grid((4,) * dimensions, neighbours, wrap=True).pairs.ravel())) == {neighbours}


def test_weights_by_direction_and_by_contrast():
    sites = fg.Sites.grid((3, 4))
    mrf = sites.mrf(np.zeros((3, 4, 2)), fg.Potts(sites.by_direction([1, 10])))
    assert mrf.energy({"x": np.indices((3, 4))[0] > 0}) == 4 and mrf.energy({"x": np.indices((3, 4))[1] > 0}) == 30
    step = np.where(np.indices((3, 4, 3))[1] > 1, 200, 0).astype(np.uint8)  # 3 of 17 edges cross it
    assert sorted(sites.contrast(step)) == pytest.approx([math.exp(-17 / 6)] * 3 + [1] * 14)
    assert (sites.contrast(np.ones((3, 4))) == 1).all()


def test_contrast_at_extreme_widths():
    assert fg.Sites.grid(3).contrast([0, 1, 1], sigma=1e-200).tolist() == [0, 1]
    assert fg.Sites.grid(3).contrast([0, 1, 1], sigma=1e200).tolist() == [1, 1]
    with pytest.raises(fg.ModelError, match="image reaches 1e"):
        fg.Sites.grid(3).contrast([0, 1e200, 0])
    with pytest.raises(fg.ModelError, match="above 2"):
        fg.denoise(np.array([[0, 5, 2**64 - 1]], np.uint64))


def test_regions_and_graphs_as_sites(interpreted):
    labels, image = scene()
    sites = fg.Sites.from_labels(10 * labels)
    assert sites.names == (0, 10, 20) and sites.pairs.tolist() == [[0, 1], [0, 2]] and sites.strength[1] == 40
    assert (sites.paint(sites.mean(image)) == image).all()
    graph = nx.Graph([("a", "b", {"weight": 2}), ("b", "c")])
    sites = fg.Sites.from_networkx(graph)
    z = fg.partition_function(fg.ising_model(graph, sites.strength))
    assert sites.names == ("a", "b", "c") and z == pytest.approx(8 * math.cosh(2) * math.cosh(1))


def test_the_priors_have_their_closed_forms(interpreted):
    torus = fg.Sites.grid((4, 4), wrap=True)
    assert fg.log_partition(fg.ising_model(torus, 0.6)) == pytest.approx(20.056532884)  # Kaufman's formula
    ring = fg.potts_model(fg.Sites.grid(7, wrap=True), states=["r", "g", "b"], coupling=0.8)
    assert fg.partition_function(ring) == pytest.approx((1 + 2 * math.exp(-0.8)) ** 7 + 2 * (1 - math.exp(-0.8)) ** 7)
    assert fg.infer(fg.potts_model(1, 2, 1.0, field=[0, math.log(3)]))["x"][0] == pytest.approx([0.25, 0.75])
    field = fg.auto_logistic_model((3, 3), alpha=-0.7, beta=0.4)
    around = {("x", 0, 1): 1, ("x", 1, 0): 1, ("x", 1, 2): 0, ("x", 2, 1): 1}
    assert fg.infer(field, around)["x", 1, 1][1] == pytest.approx(expit(-0.7 + 3 * 0.4))


def test_lines_minimise_out_to_a_truncated_quadratic(interpreted):
    costs = 6 * np.random.default_rng(0).random((3, 3, 4))
    lines, plain = (fg.line_process_model(costs, 0.5, 1.5), fg.grid_mrf(costs, fg.TruncatedQuadratic(0.5, cap=3)))
    assert fg.most_probable(lines).energy == pytest.approx(fg.most_probable(plain).energy)


def test_the_cost_of_each_meeting_of_lines():
    mrf = fg.line_process_model(np.zeros((2, 2, 1)), 1, 0, ending=1, turn=10, junction=100)
    energies = {
        lines: mrf.energy({"x": 0, "vertical": [[lines[0]], [lines[1]]], "horizontal": [lines[2:]]})
        for lines in product((0, 1), repeat=4)
    }
    assert energies[0, 0, 0, 0] == energies[1, 1, 0, 0] == energies[0, 0, 1, 1] == 0
    assert sorted(energies.values()) == [0] * 3 + [1] * 4 + [10] * 4 + [100] * 5


def test_each_estimate_has_the_least_expected_loss(interpreted):
    mrf = fg.Sites.grid(3).mrf(np.random.default_rng(5).random((3, 3)), fg.Potts(0.6), states=[0, 2, 5])
    every = np.array(list(product([0, 2, 5], repeat=3)))
    p = np.exp([mrf.log_weight({"x": row}) - fg.log_partition(mrf) for row in every])
    wrong = every[:, None] != every
    assert (fg.bayes_estimate(mrf).values == every[(wrong.any(-1) @ p).argmin()]).all()
    assert (fg.bayes_estimate(mrf, loss="mpm").values == every[(wrong.sum(-1) @ p).argmin()]).all()
    assert np.asarray(fg.bayes_estimate(mrf, loss="mean", solver=fg.loopy_bp)) == pytest.approx(p @ every)


@pytest.mark.parametrize(("kind", "low", "high"), [(bool, 0, 1), (np.uint8, 0, 255), (np.int8, -1, 1), (float, 0, 0.5)])
def test_a_two_valued_image_keeps_its_values_and_type(kind, low, high):
    clean = scene()[0] > 0
    noisy = np.where(clean ^ (np.random.default_rng(0).random(clean.shape) < 0.1), high, low).astype(kind)
    estimate = fg.denoise(noisy)
    assert estimate.values.dtype == kind and estimate.result.exact
    assert (estimate.values == np.where(clean, high, low)).mean() > 0.985
    assert (fg.denoise(noisy, noise=0).values == noisy).all()


@pytest.mark.parametrize("colours", [0, slice(None)])
@pytest.mark.parametrize("scale", [np.uint8(1), 1 / 255])
def test_denoising_finds_the_noise_level_on_any_scale(colours, scale):
    clean, noisy = (scale * scene(noise)[1][..., colours] for noise in (0, 15))
    estimate = fg.denoise(noisy, levels=32)
    assert estimate.values.dtype == noisy.dtype and error(estimate, clean) < 0.45 * error(noisy, clean)
    assert estimate.model.energy({"x": estimate.result["x"]}) == pytest.approx(estimate.result.energy)


def test_other_priors_and_losses():
    clean, noisy = (scene(noise)[1][..., 0] for noise in (0, 15))
    quadratic = fg.denoise(noisy, levels=16, smoothness=fg.TruncatedQuadratic(0.5, cap=5))
    mean = fg.denoise(noisy, levels=16, loss="mean")
    assert quadratic.result.method == "TRW-S" and mean.values.dtype == float
    assert max(error(quadratic, clean), error(mean, clean)) < 0.65 * error(noisy, clean)


def test_inpainting_ignores_what_the_missing_pixels_hold():
    clean = scene()[1][..., 0].astype(float)
    missing = np.zeros(clean.shape, bool)
    missing[5:9, 25:45] = missing[18:22, 12:18] = True
    filled = fg.denoise(np.where(missing, np.nan, clean), missing=missing, levels=15).values
    assert filled == pytest.approx(clean)


@pytest.mark.parametrize("image", [[[7]], np.full((3, 4), 0.5), [[1, 2, 3]]])
def test_images_with_nothing_to_remove(image):
    assert (fg.denoise(image).values == image).all()


@pytest.mark.parametrize("count", [2, 3])
def test_segmentation_spreads_the_scribbles_and_obeys_them(count):
    labels, image = scene(noise=25)
    wanted = np.array([4, 9, 200 if count == 3 else 4])[labels]
    scribbles = np.zeros_like(labels)
    scribbles[20, 8:22], scribbles[3] = 9, wanted[3]
    scribbles[38, 2] = 9  # against all the evidence
    estimate = fg.segment(image, scribbles, smoothness=5)
    assert (estimate.values == wanted).mean() > 0.99 and estimate.result.exact == (count == 2)
    assert (estimate.values == scribbles)[scribbles > 0].all()


def test_segmenting_a_volume():
    ball = ((np.indices((12, 12, 12)) - 6) ** 2).sum(0) < 16
    scribbles = np.zeros(ball.shape, int)
    scribbles[5:8, 5:8, 5:8], scribbles[0] = 1, 2
    volume = ball + np.random.default_rng(0).normal(0, 0.1, ball.shape)
    assert ((fg.segment(volume, scribbles, smoothness=2).values == 1) == ball).all()


def test_stereo_recovers_a_random_dot_stereogram():
    right, truth = np.random.default_rng(0).random((30, 60, 3)), np.full((30, 60), 1)
    truth[8:22, 20:45] = 5
    left = np.take_along_axis(right, np.maximum(np.arange(60) - truth, 0)[..., None], axis=1)
    assert (fg.stereo(left, right, 8).values == truth).mean() > 0.97
    assert fg.matching_costs(left[:, :3], right[:, :3], 8).shape == (30, 3, 8)


@needs_data
def test_accuracy_on_public_ground_truth():
    from PIL import Image

    def read(*names):
        return [np.asarray(Image.open(DATA / "vision" / f"{name}.png")) for name in names]

    left, right, truth = read("stereo/tsukuba-imL", "stereo/tsukuba-imR", "stereo/tsukuba-truedispL")
    assert (abs(fg.stereo(left, right, 16).values - truth / 16) > 1)[truth > 0].mean() < 0.05
    image, scribbles, truth = read("grabcut/teddy", "grabcut/teddy-scribbles2", "grabcut/teddy-gt")
    assert ((fg.segment(image, scribbles).values == 1) == (truth == 255))[truth != 128].mean() > 0.98


IMAGE, GRID = np.arange(12.0).reshape(3, 4), fg.Sites.grid((3, 4))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fg.Sites.grid((3, 0)), "whole numbers from 1"),
        (lambda: fg.Sites.grid((3, 3), 6), "may be 4, 8, not 6"),
        (lambda: fg.Sites.grid((3, 3), 4, radius=2), "either neighbours or"),
        (lambda: fg.Sites.grid((3, 3), wrap=[True] * 3), "wrap must be"),
        (lambda: fg.Sites.from_labels(IMAGE), "integers"),
        (lambda: fg.Sites.from_networkx(nx.DiGraph()), "undirected"),
        (lambda: fg.Sites.from_networkx(nx.Graph([(1, 1)])), "node 1 is its own"),
        (lambda: GRID.by_direction([1, 2, 3]), r"\(1, 0\), \(0, 1\)"),
        (lambda: GRID.contrast(IMAGE.T), r"\(4, 3\), but needs \(3, 4\)"),
        (lambda: GRID.mean(IMAGE), "from_labels"),
        (lambda: GRID.mrf(IMAGE, fg.Potts(1)), "axis of labels"),
        (lambda: GRID.mrf(np.ones((3, 4, 2)), fg.Potts([1, 2])), r"\(17,\)"),
        (lambda: fg.grid_mrf(np.full((2, 2, 2), np.nan), fg.Potts(1)), r"\(0, 0, 0\) is nan"),
        (lambda: fg.ising_model((3, 4), 1, field=[1, 2]), "field has shape"),
        (lambda: fg.line_process_model(IMAGE, 1, 1), "rows, columns, levels"),
        (lambda: fg.bayes_estimate(fg.potts_model(2, ["a", "b"], 1), loss="mean"), "numbers"),
        (lambda: fg.bayes_estimate(fg.potts_model(2, 2, 1), loss="mpm", solver=fg.icm), "returns Marginals"),
        (lambda: fg.bayes_estimate(fg.potts_model(2, 2, 1), loss="l2"), "one of"),
        (lambda: fg.bayes_estimate(fg.examples.asia()), "no array"),
        (lambda: fg.denoise([1, 2, 3]), "rows, columns"),
        (lambda: fg.denoise("photo.png"), "real numbers"),
        (lambda: fg.denoise(np.empty((0, 3))), "empty"),
        (lambda: fg.denoise([[1, np.nan]]), r"nan at \(0, 1\)"),
        (lambda: fg.denoise(IMAGE, missing=IMAGE), "booleans"),
        (lambda: fg.denoise(IMAGE, missing=IMAGE >= 0), "every pixel"),
        (lambda: fg.denoise(IMAGE, noise=-1), "standard deviation"),
        (lambda: fg.denoise(IMAGE > 3, noise=10), "chance of a flip"),
        (lambda: fg.denoise(IMAGE, smoothness=-1), "smoothness"),
        (lambda: fg.denoise(np.arange(1e6).reshape(1000, -1), levels=10**6), "fewer levels"),
        (lambda: fg.segment(IMAGE, IMAGE > 5), "at least two labels"),
        (lambda: fg.segment(IMAGE, IMAGE / 7), "whole numbers"),
        (lambda: fg.segment(IMAGE, IMAGE.T), r"\(4, 3\).*\(3, 4\)"),
        (lambda: fg.stereo(IMAGE, IMAGE.T, 2), "same shape"),
        (lambda: fg.stereo(IMAGE, IMAGE, 0), "disparities"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(fg.FGraphError, match=message):
        call()
