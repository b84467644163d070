"""DenseCRF against its equations written out, against pydensecrf, and on bad input."""

import itertools
import math

import numpy as np
import pytest
from PIL import Image
from scipy.special import logsumexp, softmax
from shared_data import DATA, needs_data

import fgraph as fg
from fgraph.cli import main
from fgraph.inference.dense import filter_kernels, filters
from fgraph.inference.dense.coordinates import channels

MU = np.array([[0, 1, 3], [1, 0.5, 2], [3, 2, 0]])


def normalised_kernel(features):
    points = features.reshape(-1, features.shape[-1])
    kernel = np.exp(-((points[:, None] - points) ** 2).sum(-1) / 2)
    return kernel / np.sqrt(np.outer(kernel.sum(1), kernel.sum(1)))


def coordinates(*shape):
    return np.moveaxis(np.indices(shape), 0, -1).astype(float)


def scene(height, width, states=3, seed=0):
    rng = np.random.default_rng(seed)
    truth = (coordinates(height, width).sum(-1) * states // (height + width)).astype(int)
    image = (truth[..., None] * [60, 30, 45] + rng.integers(40, size=(height, width, 3))).astype(np.uint8)
    return image, rng.normal(size=(height, width, states)) - np.eye(states)[truth], truth


def standard(energy, image, **options):
    field = fg.DenseCRF(energy, **options)
    field.add_gaussian(sigma=3, weight=3)
    field.add_bilateral(image, sigma=80, color_sigma=13, weight=10)
    return field


def test_the_exact_filter_follows_the_update_equation_in_a_volume(both_modes):
    rng, shape, spacing = np.random.default_rng(0), (2, 3, 4), np.array([2.5, 1, 0.5])
    energy, image, extra = rng.normal(size=(*shape, 3)), rng.random((*shape, 2)), rng.random((*shape, 1))
    field = fg.DenseCRF(energy, spacing=spacing, filter="exact")
    field.add_gaussian([3, 1, 2], 2)
    field.add_bilateral(image, 4, [0.3, 0.6], 1.5, compatibility=MU)
    field.add_kernel(extra[..., 0], 0.2, -1)
    places = coordinates(*shape) * spacing
    terms = [
        (normalised_kernel(places / [3, 1, 2]), 2 * (1 - np.eye(3))),
        (normalised_kernel(np.concatenate([places / 4, image / [0.3, 0.6]], -1)), 1.5 * MU),
        (normalised_kernel(extra / 0.2), np.eye(3) - 1),
    ]
    unary = energy.reshape(-1, 3)
    q = before = softmax(-unary, axis=1)
    for step in field.steps(4):
        messages = sum(kernel @ q @ mu for kernel, mu in terms)
        np.testing.assert_allclose(step.marginals.reshape(-1, 3), q, atol=1e-5)
        assert step.free_energy == pytest.approx((q * (unary + messages / 2 + np.log(q))).sum(), abs=1e-3)
        assert step.change == pytest.approx(abs(q - before).max() if step.iteration else math.inf, abs=1e-5)
        q, before = softmax(-unary - messages, axis=1), q
    np.testing.assert_array_equal(field.infer(4), step.marginals)


def test_without_kernels_the_objective_is_minus_log_z(both_modes):
    energy = np.random.default_rng(0).normal(size=(5, 3)) + 100
    energy[2, 1] = np.inf
    assert next(fg.DenseCRF(energy).steps()).free_energy == pytest.approx(-logsumexp(-energy, axis=1).sum())


@pytest.mark.parametrize("dimensions", [2, 5])
def test_the_lattice_is_close_to_the_gaussian_and_knows_its_transpose(dimensions, both_modes):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(150, dimensions))
    lattice = filters.LatticeFilter(channels(points, (150,), 1.5, "", ""))
    x, y = np.ascontiguousarray(softmax(points[:, [0, 1, 1]] * [1, 1, -1], axis=1)), rng.random((150, 3))
    exact = normalised_kernel(points / 1.5) @ x
    assert np.linalg.norm(lattice.apply(x) - exact) < 0.08 * np.linalg.norm(exact)
    assert (y * lattice.apply(x)).sum() == pytest.approx((x * lattice.apply(y, True)).sum(), rel=1e-12)


def test_the_lattice_labels_as_the_exact_filter_does_and_the_objective_falls(compiled):
    image, energy, truth = scene(30, 40)
    fast, exact = (list(standard(energy, image, filter=name).steps(5)) for name in ("lattice", "exact"))
    labels = fast[-1].marginals.argmax(-1)
    assert np.mean(labels == exact[-1].marginals.argmax(-1)) > 0.99
    assert np.mean(energy.argmin(-1) == truth) < 0.7 and np.mean(labels == truth) > 0.98
    assert all(b.free_energy <= a.free_energy + 1e-3 for a, b in itertools.pairwise(exact))


def test_neither_threads_nor_bands_change_the_answer(compiled, monkeypatch):
    image, energy, _ = scene(31, 43)
    whole, answers = standard(energy, image).infer(2), []
    monkeypatch.setattr(filters, "BAND", 100)
    for threads in "1", "3":
        monkeypatch.setenv("FGRAPH_THREADS", threads)
        answers.append(standard(energy, image).infer(2))
    np.testing.assert_array_equal(*answers)
    np.testing.assert_allclose(answers[0], whole, atol=1e-4)


@pytest.mark.parametrize("width", [1, 3, 21])
def test_softmin_over_the_whole_range(width, both_modes):
    energy = (np.random.default_rng(0).normal(size=(200, width)) * np.logspace(-2, 3, 200)[:, None]).astype("f")
    energy[::7, 1::2], out = np.inf, np.empty_like(energy)
    filter_kernels.softmin.prepare(0, WIDTH=width)(energy, out)
    np.testing.assert_allclose(out, softmax(-energy.astype(float), axis=1), rtol=2e-5, atol=1e-29)


def test_marginals_equal_pydensecrf(compiled):
    peer = pytest.importorskip("pydensecrf.densecrf").DenseCRF2D(40, 30, 3)
    image, energy, _ = scene(30, 40)
    peer.setUnaryEnergy(np.ascontiguousarray(energy.reshape(-1, 3).T, np.float32))
    peer.addPairwiseGaussian(sxy=(2, 5), compat=MU.astype(np.float32))
    peer.addPairwiseBilateral(sxy=20, srgb=13, rgbim=image, compat=2)
    field = fg.DenseCRF(energy)
    field.add_gaussian((5, 2), 1, compatibility=MU)
    field.add_bilateral(image, 20, 13, 2)
    np.testing.assert_allclose(field.infer(5).reshape(-1, 3), np.array(peer.inference(5)).T, atol=1e-3)


@needs_data
def test_the_published_images_agree_with_pydensecrf(compiled, capsys):
    pytest.importorskip("pydensecrf")
    assert (DATA / "vision/densecrf").is_dir()
    from benchmarks.fields import dense_crf_agreement

    dense_crf_agreement()  # it asserts 99% for each
    assert capsys.readouterr().out.count("| im") == 3


PROBABILITIES, GUIDE = np.tile([0.25, 0.75], (2, 3, 1)), np.arange(18).reshape(2, 3, 3)


def test_a_weight_of_zero_changes_nothing(both_modes):
    field = fg.DenseCRF(probabilities=PROBABILITIES)
    field.add_gaussian(3, 0)
    field.add_bilateral(GUIDE, weight=0)
    np.testing.assert_allclose(field.infer(), PROBABILITIES, atol=1e-6)


@pytest.mark.parametrize("guide", [GUIDE, GUIDE[..., 0], np.arange(30).reshape(2, 3, 5)])
def test_type_and_layout_change_nothing(guide):
    def frozen(array):
        return np.broadcast_to(array, array.shape)

    energy = np.arange(12).reshape(2, 3, 2) % 5
    expected = standard(energy.astype("f"), guide.astype("B")).infer(1)
    kinds = [lambda a, t=t: a.astype(t) for t in (float, ">f4", np.float16, np.uint8, np.longdouble)]
    for change in *kinds, np.asfortranarray, frozen, np.ndarray.tolist, lambda a: a[::-1].copy()[::-1]:
        np.testing.assert_array_equal(standard(change(energy), change(guide)).infer(1), expected)


@pytest.mark.parametrize("scale", [1 / 255, 257])
def test_the_default_colour_width_follows_the_images_units(scale):
    image, marginals = np.array([[0, 9, 20, 200, 215, 255]]), []
    for given, options in (image, {"color_sigma": 13}), (image, {}), (scale * image, {}):
        field = fg.DenseCRF.from_labels([[0, 1, 0, 1, 0, 1]], filter="exact")
        field.add_bilateral(given, weight=1, **options)
        marginals.append(field.infer(3))
    np.testing.assert_allclose(marginals[1:], 2 * marginals[:1], atol=1e-6)


def test_a_certain_pixel_stays_certain(both_modes):
    probabilities = PROBABILITIES[..., ::-1].copy()
    probabilities[0, 1] = 0, 1
    field = standard(None, GUIDE, probabilities=probabilities)
    assert field.infer()[0, 1].tolist() == [0, 1] and np.isfinite(field.infer()).all()
    assert all(math.isfinite(step.free_energy) for step in field.steps(2))


@pytest.mark.parametrize(("shape", "width"), [((1, 1), 13), ((2, 3), 0.001), ((2, 3), 1e-9), ((2, 3), 1e300)])
def test_extreme_sizes_give_distributions(shape, width, both_modes):
    field = fg.DenseCRF(probabilities=PROBABILITIES[: shape[0], : shape[1]])
    field.add_bilateral(GUIDE[: shape[0], : shape[1]], color_sigma=width, weight=1e15)
    np.testing.assert_allclose(field.infer().sum(-1), 1, atol=1e-6)


def test_large_offsets_lose_no_digits_and_the_input_is_copied(both_modes):
    energy = 1e12 - np.log([[0.25, 0.75]]) * [[1], [1]]
    field = fg.DenseCRF(energy)
    energy[:] = np.nan
    np.testing.assert_allclose(field.infer(), [[0.25, 0.75]] * 2, atol=1e-4)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"energy": [[0, 1], [0, np.nan]]}, r"energy at \(1, 1\) is nan"),
        ({"energy": [[np.nan, 1]]}, "is nan"),
        ({"energy": [[0, -np.inf]]}, "is -inf"),
        ({"energy": [[0, 0], [np.inf, np.inf]]}, r"impossible at \(1,\)"),
        ({"probabilities": [[0, 0]]}, "impossible"),
        ({"probabilities": [[-1, 2]]}, "not negative"),
        ({"energy": [1, 2]}, "axes"),
        ({"energy": [["a"]]}, "real numbers"),
        ({}, "exactly one"),
        ({"energy": [[0, 1]], "spacing": 0}, "spacing"),
        ({"energy": [[0, 1]], "filter": "fast"}, "'lattice' or 'exact'"),
    ],
)
def test_bad_unaries(given, message, both_modes):
    with pytest.raises(fg.FGraphError, match=message):
        fg.DenseCRF(**given)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f: f.add_bilateral(np.zeros((3, 2))), r"\(3, 2\).*\(2, 3\)"),
        (lambda f: f.add_bilateral(np.full((2, 3), np.nan)), r"nan at \(0, 0\)"),
        (lambda f: f.add_gaussian(0), "sigma must be a positive"),
        (lambda f: f.add_gaussian([1, 2, 3]), "or 2 of them"),
        (lambda f: f.add_bilateral(GUIDE, color_sigma=0), "color_sigma must be"),
        (lambda f: f.add_bilateral(GUIDE, color_sigma=1e-30), "too small"),
        (lambda f: f.add_gaussian(3, np.nan), "weight must be"),
        (lambda f: f.add_gaussian(compatibility=MU), "2 labels"),
        (lambda f: f.add_gaussian(compatibility=[[0, 1], [2, 0]]), "symmetric"),
        (lambda f: f.add_gaussian(compatibility=[[0, np.inf], [np.inf, 0]]), "finite"),
        (lambda f: f.infer(-1), "iterations"),
        (lambda f: f.from_labels([0, 5], 3), "label 5"),
        (lambda f: f.from_labels([0.5]), "integers"),
        (lambda f: f.from_labels([0, 1], confidence=0.3), "chance"),
        (lambda f: fg.DenseCRF(np.zeros((10_001, 2)), filter="exact").add_gaussian(), "10,000 points"),
    ],
)
def test_bad_kernels_and_options(call, message):
    with pytest.raises(fg.FGraphError, match=message):
        call(fg.DenseCRF(probabilities=PROBABILITIES))


@pytest.mark.parametrize("kind", ["colour", "palette", "deep"])
def test_refine_recovers_the_regions_in_the_labels_own_colours(kind, tmp_path, capsys, compiled):
    image, energy, truth = scene(30, 40)
    key = np.array([[200, 0, 0], [0, 90, 0], [5, 5, 250], [0, 0, 0]], np.uint8)
    rough = energy.argmin(-1).astype(np.uint8)
    rough[::3] = 3
    labels = Image.fromarray(key[rough] if kind == "colour" else rough)
    if kind == "palette":
        labels.putpalette(key.ravel().tolist())
    paths = [str(tmp_path / f"{name}.png") for name in ("image", "labels", "out")]
    Image.fromarray(image[..., 0].astype(np.uint16) * 16 if kind == "deep" else image).save(paths[0])
    labels.save(paths[1])
    command = ["refine", *paths[:2], "-o", paths[2], "--unknown"]
    assert main([*command, "3" if kind == "deep" else "0,0,0"]) == 0
    assert "approximate, 3 labels" in capsys.readouterr().out
    with Image.open(paths[2]) as out:
        assert out.mode == labels.mode
        assert np.mean(np.asarray(out) == (key[truth] if kind == "colour" else truth)) > 0.98
    for unknown, message in ("77", "no pixel is 77"), ("red", "R,G,B"):
        assert main([*command, unknown]) == 1 and message in capsys.readouterr().err


def test_refine_refuses_a_photograph_as_labels(tmp_path, capsys):
    Image.fromarray(scene(30, 40)[0]).save(path := str(tmp_path / "image.png"))
    assert main(["refine", path, path, "-o", str(tmp_path / "out.png")]) == 1
    assert "2 to 200 labels" in capsys.readouterr().err and not (tmp_path / "out.png").exists()
