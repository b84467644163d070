"""Graph cuts and moves, against enumeration, the textbook and SciPy's maximum flow."""

from itertools import combinations, product

import enumeration
import numpy as np
import pytest
from energy_cases import INF, add, grid, metric_case, submodular_case
from scipy.sparse import coo_array
from scipy.sparse.csgraph import maximum_flow

import fgraph as fg
from fgraph.inference.map import flow

pytestmark = pytest.mark.usefixtures("both_modes")


def scipys_flow(tails, heads, forward, backward, costs):
    n = len(costs)
    nodes = np.arange(n)
    arcs = np.r_[tails, heads, np.full(n, n), nodes], np.r_[heads, tails, nodes, np.full(n, n + 1)]
    capacities = np.r_[forward, backward, costs[:, 1], costs[:, 0]].astype(np.int32)
    return maximum_flow(coo_array((capacities, arcs), shape=(n + 2, n + 2)).tocsr(), n, n + 1).flow_value


def test_a_cut_matches_enumeration():
    cases = [submodular_case(seed) for seed in range(250)]
    assert 30 < sum(not case.possible for case in cases) < 150
    for case in cases:
        if not case.possible:
            with pytest.raises(fg.ImpossibleEvidenceError):
                fg.graph_cut(case.model, case.evidence)
            continue
        best = fg.graph_cut(case.model, case.evidence)
        assert best.exact and best.log_weight_bound == best.log_weight
        assert case.log_weight(best) == pytest.approx(case.log_joint.max(), rel=1e-12, abs=1e-15)
        assert best.log_weight == pytest.approx(case.log_joint.max(), rel=1e-12, abs=1e-15)


@pytest.mark.parametrize("seed", range(6))
def test_a_cut_in_parts_equals_scipys_maximum_flow(seed, monkeypatch):
    monkeypatch.setattr(flow, "_PART", 20)
    monkeypatch.setattr(flow, "_TURN", 50)  # so that every search is paused and resumed many times
    random, n = np.random.default_rng(seed), 500
    tails = random.integers(n, size=3 * n)
    heads = (tails + random.choice([1, 2, 20, 21, 170], len(tails))) % n
    forward, backward = random.integers(0, 12, (2, len(tails)))
    costs = random.integers(0, 40, (n, 2)) * (random.random((n, 1)) < [0.1, 1][seed % 2])
    g = fg.FactorGraph()
    x = g.add_variables("x", n)
    g.add_factors([x], energy=costs)
    tables = np.stack([0 * forward, forward, backward, 0 * forward], axis=1).reshape(-1, 2, 2)
    g.add_factors([x[tails], x[heads]], energy=tables)
    best = fg.graph_cut(g)
    assert best.energy == g.energy({x: best[x]}) == scipys_flow(tails, heads, forward, backward, costs)


@pytest.mark.parametrize("layout", ["lattice", "reversed", "doubled", "wrapped"])
@pytest.mark.parametrize("as_tables", [False, True])
def test_a_cut_of_an_image_equals_scipys_maximum_flow(layout, as_tables, monkeypatch):
    """Wide areas lean one way, so their nodes start asleep."""
    monkeypatch.setattr(flow, "_PART", 60)
    random, (rows, columns) = np.random.default_rng(len(layout)), np.indices((60, 11))
    leaning = np.where(np.sin(rows / 4) + np.sin(columns / 3 + rows / 9) > 0, 1, -1).ravel()
    costs = np.maximum(np.outer(leaning * random.integers(1, 6, 660), [1, -1]), 0)
    pairs = fg.Sites.grid(rows.shape, 8, wrap=layout == "wrapped").pairs
    pairs = np.where(random.random((len(pairs), 1)) < 0.5 * (layout == "reversed"), pairs[:, ::-1], pairs)
    pairs = np.r_[pairs, pairs[:50] if layout == "doubled" else pairs[:0]]
    weights, g = random.integers(0, 9, len(pairs)), fg.FactorGraph()
    x = g.add_variables("x", 660)
    g.add_factors([x], energy=costs)
    back = random.integers(0, 9, len(pairs)) if as_tables else weights
    tables = np.stack([0 * back, weights, back, 0 * back], axis=1).reshape(-1, 2, 2)
    g.add_factors([x[ends] for ends in pairs.T], **{"energy": tables} if as_tables else {"values": fg.Potts(weights)})
    assert fg.graph_cut(g).energy == scipys_flow(*pairs.T, weights, back, costs)


@pytest.mark.parametrize("solver", [fg.graph_cut, fg.alpha_expansion, fg.alpha_beta_swap])
def test_a_repulsive_pair_is_refused_by_name(solver):
    g = fg.FactorGraph()
    g.add_factor(["A"], energy=[0, 1])
    g.add_factor(["B"], energy=[0, 1])
    g.add_factor(["A", "B"], energy=[[5, 0], [0, 5]], name="rivals")
    with pytest.raises(fg.ModelError, match=r"factor rivals over \('A', 'B'\).*not submodular.*trws"):
        solver(g)
    assert fg.most_probable(g).energy == 1


def test_a_negative_capacity_and_an_unknown_node_are_errors():
    g, x = grid(np.zeros((2, 2, 2)), fg.Potts(1.0))
    g.add_factors([x[0], x[1, ::-1]], fg.Potts([0.0, -1.0]), name="diagonal")
    with pytest.raises(fg.ModelError, match=r"diagonal\[1\]"):
        fg.graph_cut(g)
    with pytest.raises(fg.ModelError, match="no variable 2"):
        g.add_factor([x[0, 0], 2], fg.Potts(1.0))


def test_other_refusals_name_a_solver_that_can():
    g, x = grid(np.zeros((2, 2, 3)), fg.TruncatedQuadratic(1.0))
    with pytest.raises(fg.ModelError, match=r"\('x', 0, 0\) has 3 possible states; use alpha_expansion"):
        fg.graph_cut(g)
    with pytest.raises(fg.ModelError, match=r"metrics, but factor f5 .* use alpha_beta_swap"):
        fg.alpha_expansion(g)
    g.add_factor([x[0, 0], "y"], np.ones((3, 2)))
    with pytest.raises(fg.ModelError, match=r"has shape \(3, 2\); use trws"):
        fg.alpha_beta_swap(g)
    g.add_factor(["y", "z", "w"], np.ones((2, 2, 2)))
    with pytest.raises(fg.ModelError, match="f10 .* has 3 variables; use trws"):
        fg.graph_cut(g)
    with pytest.raises(fg.OptionError, match="max_iterations"):
        fg.alpha_expansion(g, max_iterations=0)


@pytest.mark.parametrize("large", [1e9, 1e300, INF])
@pytest.mark.parametrize("solver", [fg.graph_cut, fg.alpha_expansion, fg.alpha_beta_swap])
def test_small_costs_survive_beside_large_ones(solver, large):
    g, x = grid(np.array([[[0, large], [2, 0]]]), fg.Potts(1.0))
    best = solver(g)
    assert best[x].tolist() == [[0, 1]] and best.energy == 1


@pytest.mark.parametrize("solver", [fg.graph_cut, fg.alpha_expansion, fg.alpha_beta_swap])
def test_an_infinite_weight_ties_variables_together(solver):
    g, x = grid(np.array([[[0, 1], [3, 0], [0, 1.5]]]), fg.Potts(INF))
    best = solver(g)
    assert best[x].tolist() == [[1, 1, 1]] and best.energy == 2.5
    assert solver(fg.FactorGraph()).energy == 0


@pytest.mark.parametrize("line", [0, 1, (slice(None), 0), (slice(None), 1)])
def test_small_costs_survive_beside_a_huge_row_or_column(line):
    for seed in range(20):
        random = np.random.default_rng(seed)
        case, table = enumeration._declared(fg.FactorGraph, [2, 2]), random.random((2, 2))
        table[line] = 1e30
        for scope, energies in ([0], random.random(2)), ([1], random.random(2)), ([0, 1], table):
            add(case, scope, energies)
        assert fg.graph_cut(case.model).log_weight == pytest.approx(case.log_joint.max())


def test_moves_in_parts_give_the_same_labels(monkeypatch):
    g, x = grid(np.random.default_rng(0).random((10, 10, 4)), fg.Potts(0.3))
    whole = fg.alpha_expansion(g)
    monkeypatch.setattr(flow, "_PART", 10)
    assert (fg.alpha_expansion(g)[x] == whole[x]).all()


def test_labels_above_127():
    costs = np.ones((2, 2, 200))
    costs[..., 150] = 0
    g, x = grid(costs, fg.Potts(1.0))
    best = fg.alpha_expansion(g, initial={x: 3})
    assert (best[x] == 150).all() and best.energy == 0


@pytest.mark.parametrize("solver", [fg.alpha_expansion, fg.alpha_beta_swap])
def test_no_move_improves_on_the_answer(solver):
    for case in filter(lambda case: case.possible, map(metric_case, range(60))):
        best, k = solver(case.model, case.evidence), case.cards[0]
        labels = list(best.values())
        assert best.converged and not best.exact and best.log_weight == pytest.approx(case.log_weight(best))
        if solver is fg.alpha_expansion:
            moves = [[{label, alpha} for label in labels] for alpha in range(k)]
        else:
            moves = [[pair if a in pair else [a] for a in labels] for pair in combinations(range(k), 2)]
        reachable = [case.log_joint[other] for move in moves for other in product(*move)]
        assert max(reachable) <= best.log_weight + 1e-9


def test_no_swap_that_was_skipped_would_help():
    g, _ = grid(np.random.default_rng(0).random((7, 7, 12)), fg.TruncatedQuadratic(0.02, cap=20))
    best = fg.alpha_beta_swap(g)
    assert best.iterations > 2 and fg.alpha_beta_swap(g, initial=best).residuals.tolist() == [0]


def test_a_search_goes_on_from_where_one_stopped():
    g, x = grid(np.random.default_rng(0).random((8, 8, 5)), fg.Potts(0.3))
    first = fg.alpha_expansion(g, max_iterations=1)
    assert not first.converged and first.iterations == 1
    assert fg.alpha_expansion(g, initial=first).energy == pytest.approx(fg.alpha_expansion(g).energy)


def test_a_broken_constraint_is_reported():
    g, x = grid(np.array([[[0, INF], [INF, 0]]]), fg.Potts(INF))
    with pytest.warns(fg.ConvergenceWarning, match="no assignment with a weight above zero"):
        assert fg.alpha_expansion(g).energy == INF
