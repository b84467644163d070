"""Restoration, manifold ranking, superpixels and saliency."""

import networkx as nx
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from shared_data import DATA, needs_data

import fgraph as fg
from fgraph.vision.superpixels import to_lab


def test_restoration_solves_its_normal_equations_in_each_channel():
    rng = np.random.default_rng(0)
    image, missing = rng.integers(256, size=(4, 5, 3), dtype=np.uint8), rng.random((4, 5)) < 0.3
    data, laplacian = np.diag(~missing.ravel()), nx.laplacian_matrix(nx.grid_2d_graph(4, 5)).toarray()
    expected = np.linalg.solve(data + 1.5 * laplacian, data @ image.reshape(20, 3))
    np.testing.assert_allclose(fg.restore(image, 1.5, missing=missing).reshape(20, 3), expected)


def test_the_edge_option_keeps_a_step_sharp():
    truth = np.tile(100.0 * (np.arange(20) >= 10), (20, 1))
    noisy = truth + np.random.default_rng(0).normal(0, 10, truth.shape)
    assert np.std(fg.restore(noisy, 8, edge=4) - truth) < 3 < 10 < np.std(fg.restore(noisy, 8) - truth)


def test_ranking_equals_the_papers_formula():
    graph = nx.karate_club_graph()
    affinity, queries = nx.to_numpy_array(graph), np.arange(34) % 11 == 0
    expected = np.linalg.inv(np.diag(affinity.sum(1)) - 0.99 * affinity) @ queries
    np.testing.assert_allclose(fg.manifold_ranking(graph, queries), expected)
    assert fg.manifold_ranking(nx.empty_graph(2), [1, 0]).tolist() == [1, 0]


def test_cielab_of_the_primaries():
    published = [[53.24, 80.09, 67.20], [87.73, -86.18, 83.18], [32.30, 79.19, -107.86]]
    for white in 1, 255, 65535:
        np.testing.assert_allclose(to_lab(white * np.eye(3)[None])[0], published, atol=0.05)


def test_superpixels_are_connected_and_follow_an_edge():
    rows, columns = np.indices((60, 80))
    disc = np.hypot(rows - 30, columns - 35) < 18
    regions = fg.superpixels(50 + 120 * disc + np.random.default_rng(0).integers(30, size=disc.shape), 48)
    assert 40 <= regions.max() + 1 <= 48
    assert all(ndimage.label(regions == k)[1] == 1 for k in range(regions.max() + 1))
    sites = fg.Sites.from_labels(regions)
    assert np.mean(sites.paint(sites.mean(disc) > 0.5) == disc) > 0.99


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (2, 2), (3, 400, 3)])
def test_saliency_of_tiny_and_flat_images(shape):
    result = fg.saliency(np.random.default_rng(0).random(shape), 20).map
    assert result.shape == shape[:2] and ((result >= 0) & (result <= 1)).all()
    assert not fg.saliency(np.full(shape, 77), 20).map.any()


@needs_data
@pytest.mark.parametrize("name", ["flower", "stone2", "teddy"])
def test_saliency_finds_the_object_in_a_photograph(name):
    image, truth = (
        np.asarray(Image.open(DATA / f"vision/grabcut/{name}{end}.png").convert("RGB"))[::2, ::2] for end in ("", "-gt")
    )
    found, truth = fg.saliency(image).map > 0.5, truth[..., 0] > 0
    assert (found & truth).sum() / (found | truth).sum() > 0.7
