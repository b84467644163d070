"""TRW-S, ICM, annealing, regions and the time limit, against enumeration, the exact engine and the textbook."""

import warnings
from functools import cache, partial

import enumeration
import numpy as np
import pytest
from energy_cases import grid, metric_case, submodular_case
from shared_data import DATA, needs_data

import fgraph as fg
from fgraph.inference.map.regions import Regions
from fgraph.inference.observing import observe
from fgraph.runtime.timing import clock

SEARCHES = {
    "trws": partial(fg.trws, max_iterations=15),
    "icm": fg.icm,
    "annealing": partial(fg.simulated_annealing, sweeps=10, seed=0),
    "time limit": partial(fg.most_probable, time_limit=0.01, max_work=1e-9),
}


@cache
def cases():
    made = [(enumeration.factor_graph, 50), (enumeration.structured_graph, 12), (enumeration.bayesian_network, 10)]
    return [make(seed) for make, count in [*made, (submodular_case, 30), (metric_case, 10)] for seed in range(count)]


def quietly(solver, case):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fg.ConvergenceWarning)
        return solver(case.model, case.evidence)


def spin_glass(side, seed=0):
    random, sites = np.random.default_rng(seed), fg.Sites.grid((side, side))
    return fg.ising_model(sites, random.standard_normal(len(sites.pairs)), random.normal(0, 0.1, sites.shape))


@pytest.mark.parametrize("name", SEARCHES)
def test_weights_bounds_and_claims_hold(name, both_modes):
    for case in cases():
        if not case.possible:
            try:
                best = quietly(SEARCHES[name], case)
            except fg.ImpossibleEvidenceError:
                continue
            assert best.log_weight == -np.inf and not best.exact and not best.converged
            continue
        best, top = quietly(SEARCHES[name], case), case.log_joint.max()
        assert best.log_weight == pytest.approx(case.log_weight(best), rel=1e-9, abs=1e-9)
        assert best.log_weight_bound >= top - 1e-9 * max(1, abs(top))
        assert not best.exact or best.log_weight == pytest.approx(top, rel=1e-9, abs=1e-9)
        assert all(best[v] == state for v, state in case.evidence.items() if isinstance(state, int))


def test_trws_is_exact_on_trees_and_submodular_energies(both_modes):
    trees = [enumeration.factor_graph(seed, tree=True) for seed in range(40)]
    for case in filter(lambda case: case.possible, trees + [submodular_case(seed) for seed in range(40)]):
        best = quietly(partial(fg.trws, tolerance=0, max_iterations=300), case)
        assert best.log_weight_bound == pytest.approx(case.log_joint.max(), rel=1e-7, abs=1e-7)


@pytest.mark.parametrize("kind", [fg.TruncatedLinear, fg.TruncatedQuadratic])
@pytest.mark.parametrize("cap", [0.5, 1, 7.5, np.inf])
def test_distance_transforms_give_the_messages_of_the_table(kind, cap, both_modes):
    random, k = np.random.default_rng(0), 11
    costs = np.where(random.random((4, 4, k)) < 0.2, np.inf, 10 * random.random((4, 4, k)))
    table = 0.7 * np.minimum(abs(np.arange(k)[:, None] - np.arange(k)) ** kind.power, cap)
    fast, plain = (fg.trws(fg.grid_mrf(costs, pair), max_iterations=2) for pair in (kind(0.7, cap), table))
    assert fast.log_weight_bound == pytest.approx(plain.log_weight_bound, rel=1e-12)
    assert fast.energy == pytest.approx(plain.energy, rel=1e-12)


def test_the_bound_rises_and_the_gap_is_reported(compiled):
    g = spin_glass(10)
    runs = [fg.trws(g, max_iterations=n) for n in (1, 2, 5, 30)]
    bounds = [run.log_weight_bound for run in runs]
    assert bounds == sorted(bounds, reverse=True) and bounds[0] > bounds[-1] > fg.most_probable(g).log_weight
    assert runs[-1].residual == pytest.approx(bounds[-1] - runs[-1].log_weight)
    assert not runs[0].converged and fg.trws(g).converged and fg.trws(g, gap=10).iterations == 1


def test_icm_ends_at_a_local_optimum(both_modes):
    for case in filter(lambda case: case.possible, cases()):
        best = quietly(fg.icm, case)
        for v, k in enumerate(case.cards):
            others = [case.log_weight({**best, v: state}) for state in range(k)]
            assert best.log_weight == -np.inf or max(others) <= best.log_weight + 1e-9 * max(1, abs(max(others)))


def bishop(seen):
    return fg.ising_model(seen.shape, coupling=1.0, field=2.1 * seen)


def test_bishops_denoising_of_a_disc(compiled):
    clean = np.where(((np.indices((64, 64)) - 31.5) ** 2).sum(0) <= 400, 1, -1)
    seen = np.where(np.random.RandomState(0).rand(64, 64) < 0.1, -clean, clean)
    g = bishop(seen)
    assert (seen != clean).sum() == 402 and g.energy({"x": seen}) == pytest.approx(-13627.6)
    local, best = fg.icm(g, initial={"x": seen}), fg.most_probable(g)
    assert local.energy == pytest.approx(-14509.4) and (local["x"] != clean).sum() == 165
    assert best.energy == pytest.approx(-14705.6) and best.exact and best.method == "graph cut"
    assert (best["x"] == clean).mean() > 0.99
    assert best.energy <= fg.simulated_annealing(g, seed=0).energy < best.energy + 5


def test_bishops_energy_traps_icm_on_a_small_image(both_modes):
    def spins(rows):
        return np.array([[1 if sign == "+" else -1 for sign in row] for row in rows.split()])

    seen = spins("++++ ++-+ ++-+ -++-")
    local, best = fg.icm(bishop(seen)), fg.graph_cut(bishop(seen))
    assert local.energy == pytest.approx(-37.6) and (local["x"] == seen).all() and not local.exact
    assert best.energy == pytest.approx(-41.2) and (best["x"] == spins("++++ ++++ ++++ -++-")).all()


@pytest.mark.parametrize("scale", [1e-3, 1e3])
def test_annealing_finds_its_own_temperatures_and_repeats_with_a_seed(scale, compiled):
    g = spin_glass(8).at_temperature(scale)
    first, again = (fg.simulated_annealing(g, sweeps=2000, seed=1) for _ in range(2))
    assert dict(first) == dict(again) and not first.exact
    assert first.energy == pytest.approx(fg.most_probable(g).energy, rel=0.02)
    assert first.energy < fg.simulated_annealing(g, temperatures=[1e-9]).energy == fg.icm(g).energy


def test_a_region_and_a_fusion_are_solved_exactly(both_modes):
    random = np.random.default_rng(0)
    for case in (enumeration.factor_graph(seed, zeros=False) for seed in range(30)):
        if not case.possible:
            continue
        regions = Regions(*observe(case.model, case.evidence))
        labels, other = (regions.complete(random.integers(case.cards)) for _ in range(2))
        region, mixed = np.flatnonzero(random.random(len(labels)) < 0.6), labels.copy()
        best_mixture = case.log_joint[np.ix_(*zip(labels, other))].max()
        assert regions.fuse(mixed, other, 1e9) and case.log_weight(mixed) == pytest.approx(best_mixture)
        expected = case.log_joint[tuple(slice(None) if v in region else s for v, s in enumerate(labels))].max()
        before, gain = case.log_weight(labels), regions.solve(labels, region, 1e9)
        assert case.log_weight(labels) == pytest.approx(expected) == before + gain


def test_a_time_limit_is_exact_when_it_can_be_and_else_searches(compiled):
    g = spin_glass(14)
    exact = fg.most_probable(g, time_limit=5)
    assert exact.exact and exact.method == "junction tree"
    began, found = clock(), fg.most_probable(g, time_limit=1.5, max_work=100)
    assert clock() - began < 4 and not found.exact and not found.converged
    assert found.energy == pytest.approx(exact.energy, rel=0.005)
    assert exact.log_weight < found.log_weight_bound < 1.3 * exact.log_weight


def test_a_search_stops_when_it_meets_its_bound(compiled):
    costs = np.random.default_rng(0).random((40, 40, 4))
    began, best = clock(), fg.most_probable(grid(costs, fg.Potts(0.02))[0], time_limit=60)
    assert best.exact and best.converged and best.method == "anytime search" and clock() - began < 30


def test_most_probable_cuts_only_where_that_is_exact(compiled):
    costs = np.random.default_rng(0).random((5, 5, 2))
    assert fg.most_probable(grid(costs, fg.Potts(0.3))[0]).method == "graph cut"
    assert fg.most_probable(grid(costs, fg.Potts(0.3))[0], order="sweep").method == "junction tree"
    assert fg.most_probable(grid(costs, fg.Potts(-0.3))[0]).method == "junction tree"
    assert fg.most_probable(fg.ising_model(500, 1.0)).method == "junction tree"
    dense_part = fg.ising_model((8, 8), 1.0, field=0.5)
    dense_part.add_variables("lone", 100)
    assert fg.most_probable(dense_part, max_work=100).energy == -112 - 32
    with pytest.raises(fg.TooLargeError):
        fg.most_probable(spin_glass(60))


@needs_data
def test_a_higher_order_competition_model(compiled):
    path = DATA / "uai" / "map_mmap" / "Promedas_70.uai"
    model, evidence, published = fg.read(path), fg.read_evidence(f"{path}.evid"), -4.12165 * np.log(10)
    tries = (fg.most_probable(model, evidence, time_limit=t, max_work=100) for t in (0.5, 2, 10))  # if it is busy
    assert any(best.log_weight_bound >= best.log_weight >= published for best in tries)


@pytest.mark.parametrize(
    ("solver", "options"),
    [
        (fg.most_probable, {"time_limit": 0}),
        (fg.most_probable, {"time_limit": "1"}),
        (fg.most_probable, {"time_limit": 1, "trace": True}),
        (fg.most_probable, {"max_work": -1}),
        (fg.trws, {"tolerance": np.nan}),
        (fg.icm, {"initial": [0, 1]}),
        (fg.icm, {"max_iterations": 0}),
        (fg.simulated_annealing, {"temperatures": [1, 0]}),
        (fg.simulated_annealing, {"sweeps": 0.5}),
    ],
)
def test_bad_options_are_named(solver, options):
    with pytest.raises(fg.OptionError, match=next(iter(options))):
        solver(fg.ising_model((5, 5), 1.0), **options)


@pytest.mark.parametrize("name", SEARCHES)
def test_an_empty_model(name):
    assert SEARCHES[name](fg.FactorGraph()).energy == 0


@pytest.mark.parametrize("large", [1e9, 1e18, 1e250])
def test_huge_finite_energies_do_not_spoil_the_bound(large, compiled):
    for seed in range(20):
        random = np.random.default_rng(seed)
        tables = np.where(random.random((12, 3, 3)) < 0.4, large, random.random((12, 3, 3)))
        g = fg.grid_mrf(random.random((3, 3, 3)), tables)
        assert -fg.trws(g).log_weight_bound <= fg.most_probable(g).energy * (1 + 1e-9)
