"""The geometry of scenes, checked without the layout's own helpers."""

import os
import subprocess
import sys
from itertools import combinations, pairwise, product

import networkx as nx
import numpy as np
import pytest
from shared_data import NETWORKS, needs_data

import fgraph as fg
from fgraph.explain.scene import CliqueKey, FactorKey, bayesian_scene, factor_graph_scene, undirected_scene
from fgraph.explain.views import VIEWS, scene_of


def beyond_border(node, points):
    """A rounded box is the set of points within its radius of a smaller rectangle."""
    core = np.array([node.width, node.height]) / 2 - node.radius
    past = abs(np.array(points) - (node.x, node.y)) - core
    return np.hypot(*np.maximum(past, 0).T) + np.minimum(past.max(axis=1), 0) - node.radius


def assert_tidy(scene):
    boxes = [(n.x, n.y, n.width, n.height) for n in scene.nodes]
    boxes += [(*e.label_at, *e.label_size) for e in scene.edges if e.notes]
    for (x, y, w, h), (x2, y2, w2, h2) in combinations(boxes, 2):
        assert abs(x - x2) >= (w + w2) / 2 or abs(y - y2) >= (h + h2) / 2
    assert all(w / 2 <= x <= scene.width - w / 2 and h / 2 <= y <= scene.height - h / 2 for x, y, w, h in boxes)
    if scene.edges:
        points = np.vstack([np.linspace(a, b, 30) for edge in scene.edges for a, b in pairwise(edge.route)])
        assert all(beyond_border(node, points).min() > -0.5 for node in scene.nodes)
    for edge in scene.edges:
        for key, end in ((edge.source, edge.route[0]), (edge.target, edge.route[-1])):
            assert abs(beyond_border(scene.node(key), [end])[0]) < 0.5


def crossings(scene):
    def side(a, b, c):
        return (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])

    return sum(
        any(
            side(a, b, c) * side(a, b, d) < -1e-6 and side(c, d, a) * side(c, d, b) < -1e-6
            for (a, b), (c, d) in product(pairwise(one.route), pairwise(other.route))
        )
        for one, other in combinations(scene.edges, 2)
    )


def random_network(seed):
    random, bn = np.random.default_rng(seed), fg.BayesianNetwork()
    names = ["v" * random.integers(1, 2 + seed % 3 * 6) + str(i) for i in range(random.integers(1, 13))]
    for i, name in enumerate(names):
        parents = [names[j] for j in random.permutation(i)[: random.integers(2 + seed % 4)]]
        bn.add_cpd(name, parents, random.dirichlet([1, 1], size=(2,) * len(parents)))
    return bn


@pytest.mark.parametrize("seed", range(12))
def test_random_networks_are_tidy_in_every_view(seed):
    bn = random_network(seed)
    result = fg.infer(bn, trace=True)
    for scene in [*(scene_of(bn, view=view) for view in VIEWS), scene_of(result), scene_of(result.trace)]:
        assert_tidy(scene)
    scene = scene_of(bn, layout="layers")
    assert all(scene.node(parent).y > scene.node(child).y for parent, child in bn.edges)


@pytest.mark.parametrize("layout", ["tree", "spring", "circle"])
def test_every_layout_keeps_edges_and_messages_clear(layout):
    assert_tidy(scene_of(nx.complete_bipartite_graph(4, 5), layout=layout))
    assert_tidy(scene_of(fg.sum_product(fg.examples.burglary(), trace=True).trace, layout=layout))


@needs_data
@pytest.mark.parametrize("name", ["asia", "child", "alarm"])
def test_real_networks_are_layered_with_few_crossings(name):
    bn = fg.read(NETWORKS[name])
    scene = scene_of(bn)
    assert_tidy(scene)
    assert all(scene.node(parent).y > scene.node(child).y for parent, child in bn.edges)
    assert crossings(scene) <= len(bn.edges) // 5
    for view in VIEWS[1:]:
        assert_tidy(scene_of(bn, view=view))


@pytest.mark.parametrize("directed", [False, True])
def test_a_tangled_graph_is_tidy(directed):
    edges = list(nx.gnm_random_graph(70, 160, seed=0).edges)
    assert_tidy(scene_of((nx.DiGraph if directed else nx.Graph)(edges)))


def test_shuffled_trees_have_no_crossings():
    for seed in range(5):
        tree = nx.bfs_tree(nx.from_prufer_sequence(np.random.default_rng(seed).integers(25, size=23).tolist()), 0)
        assert crossings(bayesian_scene(sorted(tree), tree.edges)) == 0
        scene = undirected_scene(sorted(tree), tree.edges, roots=[0])
        assert crossings(scene) == 0
        assert all(scene.node(parent).y > scene.node(child).y for parent, child in tree.edges)


def lines_of(scene, keys):
    return [len({round(scene.positions[key][axis], 6) for key in keys}) for axis in (0, 1)]


def test_an_array_is_a_grid_with_factors_between_its_variables():
    model = fg.FactorGraph()
    x = model.add_variables("x", (3, 5))
    model.add_factors([x[:, :-1], x[:, 1:]], fg.Potts(1.0))
    model.add_factors([x, x.roll(1)], fg.Potts(1.0))
    scene = scene_of(model)
    assert_tidy(scene)
    assert lines_of(scene, model.variables) == [5, 3]
    first, right, below = (np.array(scene.positions[x[at]]) for at in ((0, 0), (0, 1), (1, 0)))
    assert first[0] < right[0] and first[1] > below[1]
    assert scene.positions[FactorKey(0)] == pytest.approx((first + right) / 2)


@pytest.mark.parametrize("shape", [(5, 5), (2, 6), (3, 4), (1, 7)])
def test_a_grid_is_recognised_whatever_its_names_and_order(shape):
    cells = list(nx.grid_2d_graph(*shape))
    names = dict(zip(cells, np.random.default_rng(0).permutation(len(cells)).tolist()))
    graph = nx.relabel_nodes(nx.grid_2d_graph(*shape), names)
    scene = undirected_scene(sorted(graph), graph.edges)
    assert sorted(lines_of(scene, graph)) == list(shape)
    assert crossings(scene) == 0


def test_a_hidden_markov_model_is_a_row_above_its_observations():
    hidden, seen = [f"z{t}" for t in range(5)], [f"y{t}" for t in range(5)]
    scene = bayesian_scene(hidden + seen, [*pairwise(hidden), *zip(hidden, seen)])
    assert lines_of(scene, hidden) == [5, 1]
    assert lines_of(scene, hidden + seen) == [5, 2]
    assert scene.node("z0").y > scene.node("y0").y


def test_a_long_chain_is_folded():
    scene = scene_of(nx.path_graph(60))
    assert_tidy(scene)
    assert scene.width < 6 * scene.height


def test_own_positions_keep_their_shape_and_edges_bend_round_nodes():
    given = {"A": (0, 0), "B": (0.1, 0), "C": (0.3, 0), "D": (0.1, 0.2)}
    scene = undirected_scene("ABCD", ["AB", "BC", "AC", "AD"], positions=given)
    assert_tidy(scene)
    moved = np.array([*scene.positions.values()]) - scene.positions["A"]
    assert moved / moved[1, 0] == pytest.approx(np.array([*given.values()]) / 0.1)


def test_cliques_are_placed_by_their_variables():
    tree = fg.JunctionTree(fg.examples.misconception(), order=["A", "C", "B", "D"])
    scene = scene_of(tree, positions={("D", "B", "A"): (0, 0), ("B", "C", "D"): (0, 1)})
    assert scene.node(CliqueKey(0)).y < scene.nodes[2].y < scene.node(CliqueKey(1)).y


def test_a_scene_can_lend_its_positions():
    first = scene_of(fg.examples.asia())
    second = undirected_scene(fg.examples.asia(), positions=first.positions)
    assert_tidy(second)
    assert np.ptp([np.subtract(second.positions[key], at) for key, at in first.positions.items()], axis=0).max() < 1e-6


def test_repeated_constant_and_lonely_parts_all_get_a_place():
    factors = [("f", "AB"), ("g", "AB"), ("h", "BA"), ("constant", ""), *[("u", "A")] * 9]
    scene = factor_graph_scene("ABC", factors)
    assert len(scene.nodes) == 16
    assert_tidy(scene)


def test_a_directed_cycle_or_a_stray_edge_is_refused():
    with pytest.raises(fg.ModelError, match="cycle"):
        bayesian_scene("ABC", ["AB", "BC", "CA"])
    with pytest.raises(fg.ModelError, match="cycle"):
        bayesian_scene("AB", ["AB", "BA"])
    with pytest.raises(fg.ModelError, match="'Z'"):
        undirected_scene("AB", ["AZ"])


def test_layout_is_the_same_in_every_process():
    code = (
        "import fgraph as fg\n"
        f"for view in {VIEWS}: print(fg.to_svg(fg.examples.extended_student(), view=view).encode())"
    )
    first, second = (
        subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "12"
    )
    assert first == second
