"""Small inputs with known right answers that trip inference code: range, zeros, structure, names, ties and size."""

import copy
import math
import pickle
from functools import partial
from itertools import combinations

import numpy as np
import pytest
from hard_models import complete, frustrated, graph

import fgraph as fg

M = np.array([[1.0, 2], [3, 4]])
NOISY, STEP = [[0.9, 0.1], [0.1, 0.9]], [[0.9, 0.1], [0.2, 0.8]]
ON_LOOPS = [fg.infer, fg.variable_elimination, lambda model, evidence=None: fg.JunctionTree(model).infer(evidence)]
ON_TREES = [*ON_LOOPS, fg.sum_product, fg.loopy_bp, partial(fg.loopy_bp, schedule="parallel", damping=0)]
exact = pytest.mark.parametrize("solve", [*ON_LOOPS, fg.brute_force])
on_trees = pytest.mark.parametrize("solve", [*ON_TREES, fg.brute_force])
on_large_trees = pytest.mark.parametrize("solve", ON_TREES[:-1])
every_map = pytest.mark.parametrize("solve", [fg.most_probable, fg.max_product, fg.loopy_max_product])
both_modes = pytest.mark.usefixtures("both_modes")


def network(*cpds):
    bn = fg.BayesianNetwork()
    for child, parents, table in cpds:
        bn.add_cpd(child, list(parents), table)
    return bn


def pair(a="A", b="B", states=2):
    bn = fg.BayesianNetwork()
    bn.add_variable(a, states)
    bn.add_cpd(a, table=[0.7, 0.3])
    bn.add_cpd(b, [a], STEP)
    return bn


def either():
    return network(("A", "", [0.7, 0.3]), ("B", "", [0.6, 0.4]), ("C", "AB", [[[1, 0], [0, 1]], [[0, 1], [0, 1]]]))


def chain(n):
    return network((0, "", [0.6, 0.4]), *((i, [i - 1], STEP) for i in range(1, n)))


def check(result, log_z=None, **marginals):
    for name, expected in marginals.items():
        np.testing.assert_allclose(result[name], expected, atol=1e-9, rtol=0)
    if log_z is not None:
        assert result.log_z == pytest.approx(log_z, rel=1e-9, abs=1e-12)


@on_large_trees
@pytest.mark.parametrize(("n", "log_z"), [(2000, -2406.429261162504), (70, -82.76174881344744)])
def test_a1_a_state_falls_far_behind_and_recovers(solve, n, log_z):
    bn = network(("C", "", [0.5, 0.5]), *((i, "C", NOISY) for i in range(n)))
    check(solve(bn, {i: int(i <= n // 2) for i in range(n)}), log_z, C=[1 / 82, 81 / 82])


@on_large_trees
def test_a1_along_a_chain_of_copies(solve):
    copies = [(("C", i), [("C", i - 1)], np.eye(2)) for i in range(1, 2000)]
    bn = network((("C", 0), "", [0.5, 0.5]), *copies, *((i, [("C", i)], NOISY) for i in range(2000)))
    result = solve(bn, {i: int(i <= 1000) for i in range(2000)})
    check({"C": result["C", 1500]}, C=[1 / 82, 81 / 82])
    check(result, -2406.429261162504)


@on_large_trees
def test_a2_a_long_hidden_markov_model(solve):
    steps = [(("z", t), [("z", t - 1)], [[0.7, 0.3], [0.4, 0.6]]) for t in range(1, 1200)]
    bn = network((("z", 0), "", [0.6, 0.4]), *steps, *((t, [("z", t)], STEP) for t in range(1200)))
    result = solve(bn, {t: t % 2 for t in range(1200)})
    check({"z": result["z", 1199]}, z=[0.179710859472, 0.820289140528])
    check(result, -1017.402164016962)


@both_modes
@on_trees
def test_a3_huge_and_tiny_weights(solve):
    for s, log_z in (1e200, 925.0230212441825), (1e-200, -917.0450531510539):
        check(solve(graph(("AB", s * M), ("BC", s * M))), log_z, A=[17 / 54, 37 / 54])
    g = fg.FactorGraph()
    g.add_factor("A", log=[1000, 1001])
    check(solve(g), 1001.313261687518, A=[0.268941421370, 0.731058578630])


@pytest.mark.parametrize("s", [1e200, 1e-200])
def test_a3_z_out_of_range_is_neither_inf_nor_zero(s):
    with pytest.raises(fg.RangeError, match=r"5\.4e.*log_partition"):
        fg.partition_function(graph(("AB", s * M), ("BC", s * M)))


@both_modes
@pytest.mark.parametrize("solve", [*ON_TREES, fg.brute_force, partial(fg.loopy_bp, schedule="parallel", damping=0.5)])
def test_a4_opposed_tiny_weights_are_not_impossible(solve):
    t = 1e-200
    g = graph(("AB", [[1, 1], [t, t]]), ("AC", [[1, 1], [t, t]]), ("AD", [[t, t], [1, 1]]), ("AE", [[t, t], [3, 3]]))
    check(solve(g), -916.8751541142586, A=[0.25, 0.75])


@both_modes
@on_trees
def test_b1_zeros_stay_exact(solve):
    result = solve(either(), {"C": 1, "A": 0})
    check(result, math.log(0.28), B=[0, 1])
    assert result["B"][0] == 0
    check(solve(either(), {"C": 1}), math.log(0.58), A=[14 / 29, 15 / 29])


@both_modes
@pytest.mark.parametrize(
    "ask",
    [
        *ON_TREES,
        fg.brute_force,
        fg.most_probable,
        fg.max_product,
        fg.loopy_max_product,
        fg.sample,
        fg.max_marginals,
        fg.entropy,
        fg.gibbs,
        fg.mean_field,
        fg.mini_bucket,
        partial(fg.infer, variables=["A"]),
        partial(fg.joint, variables=["A"]),
        partial(fg.marginal_map, variables=["A"]),
        partial(fg.k_most_probable, k=2),
    ],
)
def test_b2_b3_impossible_evidence_is_an_error(ask):
    with_child = either()
    with_child.add_cpd("D", ["C"], STEP)
    contradiction = graph(("AB", np.eye(2)), ("A", [1, 0]), ("B", [0, 1]))
    for model, evidence in ((either(), {"C": 0, "A": 1}), (with_child, {"C": 0, "A": 1}), (contradiction, None)):
        with pytest.raises(fg.ImpossibleEvidenceError):
            ask(model, evidence)
        assert fg.log_partition(model, evidence) == -math.inf
        assert fg.partition_function(model, evidence) == 0


def test_b2_pruning_does_not_hide_a_contradiction():
    bn = either()
    bn.add_cpd("D", ["C"], STEP)
    with pytest.raises(fg.ImpossibleEvidenceError, match="C=0, A=1"):
        fg.infer(bn, {"C": 0, "A": 1}, variables=["D"])
    odd_cycle = graph(("Q", [1, 2]), *((scope, 1 - np.eye(2)) for scope in ("AB", "BC", "CA")))
    with pytest.raises(fg.ImpossibleEvidenceError):
        fg.joint(odd_cycle, variables=["Q"])


@pytest.mark.parametrize(
    "table",
    [
        {"values": [1, -2]},
        {"values": [1, np.nan]},
        {"values": [1, np.inf]},
        {"log": [0, np.inf]},
        {"log": [np.nan, 0]},
        {"energy": [0, -np.inf]},
    ],
)
def test_b4_invalid_entries(table):
    g = fg.FactorGraph()
    with pytest.raises(fg.ModelError, match="'A'.*position"):
        g.add_factor(["A"], **table)
    assert g.variables == ()


def test_b4_rows_must_sum_to_one(tmp_path):
    with pytest.raises(fg.ModelError, match=r"'B'.*A=0 sums to 1\.1.*transposed"):
        network(("A", "", [0.7, 0.3]), ("B", "A", [[0.9, 0.2], [0.1, 0.8]]))
    path = tmp_path / "thirds.bif"
    path.write_text("variable A { type discrete [3] {a, b, c}; } probability (A) { table .3333, .3333, .3333; }")
    check(fg.infer(fg.read(path)), 0, A=[1 / 3] * 3)


@both_modes
@on_trees
def test_c1_components_and_lone_variables(solve):
    check(solve(graph(("AB", M), ("CD", [[5, 1], [1, 1]]))), math.log(80), A=[0.3, 0.7], C=[0.75, 0.25])
    g = graph(("AB", M))
    g.add_variable("C", 3)
    for model in (
        g,
        g.copy(),
        pickle.loads(pickle.dumps(g)),
        fg.MarkovNetwork.from_factor_graph(g).to_factor_graph(True),
    ):
        check(solve(model), math.log(30), C=[1 / 3] * 3)


@both_modes
@exact
def test_c2_every_factor_counts(solve):
    check(solve(graph(("AB", M), ("BA", [[1, 5], [2, 1]]))), math.log(24), A=[5 / 24, 19 / 24])
    check(solve(graph(("AB", M), ("AB", M))), math.log(30), A=[1 / 6, 5 / 6])
    g, factor = fg.FactorGraph(), fg.Factor(["A", "B"], M)
    g.add_factor(factor)
    g.add_factor(factor)
    check(solve(g), math.log(30), A=[1 / 6, 5 / 6])
    twins = network(("A", "", [0.5, 0.5]), ("B", "A", STEP), ("C", "A", STEP))
    check(solve(twins, {"B": 1, "C": 1}), math.log(0.325), A=[1 / 65, 64 / 65])


@exact
def test_c3_one_state_variables(solve):
    check(solve(network(("A", "", [1]), ("B", "A", [[0.25, 0.75]]))), 0, A=[1], B=[0.25, 0.75])
    g = graph(
        ("A", [1, 3]), *((("A", i), [[1], [1]]) for i in range(70)), *((s, [[1]]) for s in combinations(range(70), 2))
    )
    check(solve(g), math.log(4), A=[0.25, 0.75])
    check(
        solve(fg.MarkovNetwork.from_factor_graph(g).to_factor_graph(maximal_cliques=True)), math.log(4), A=[0.25, 0.75]
    )


def test_d1_states_match_by_name():
    f, g = (fg.Factor(["A", "B"], M, states={"A": ["lo", "hi"]}), fg.Factor(["A"], [9, 1], states={"A": ["hi", "lo"]}))
    model = fg.FactorGraph()
    model.add_factor(f)
    model.add_factor(g)
    assert fg.infer(model)["A"].to_dict() == pytest.approx({"lo": 1 / 22, "hi": 21 / 22})
    assert (f * g).marginal("A").normalize().to_dict() == pytest.approx({"lo": 1 / 22, "hi": 21 / 22})


@on_trees
def test_d2_to_d4_names(solve):
    for states in (1, 0), (1, 2):
        check(solve(pair(states=states), {"A": 1}), B=[0.9, 0.1])
    with pytest.raises(fg.EvidenceError, match="states are 1, 2"):
        solve(pair(states=(1, 2)), {"A": 0})
    for a, b in (("x", 0), ("x", 1)), ("AB", "BA"):
        check({"A": solve(pair(a, b), {b: 1})[a]}, A=[7 / 31, 24 / 31])
        check({"A": fg.joint(pair(a, b), {b: 1}, variables=a)}, A=[7 / 31, 24 / 31])
    check(solve(pair(), {"A": 1}), math.log(0.3), A=[0, 1])


def test_d5_slips_are_errors():
    with pytest.raises(fg.EvidenceError, match="no variable 'b'; did you mean 'B'"):
        fg.infer(pair(), {"b": 1})
    with pytest.raises(fg.EvidenceError, match="no state -1"):
        fg.infer(pair(), {"B": -1})
    with pytest.raises(fg.ModelError, match="'B' has 2 states"):
        pair().to_factor_graph().add_factor(["B"], [1, 1, 1])
    with pytest.raises(fg.ModelError, match="'A' appears twice"):
        pair().to_factor_graph().add_factor(["A", "A"], M)
    with pytest.raises(fg.ModelError, match="cycle A -> B -> A"):
        pair().add_cpd("A", ["B"], STEP, replace=True)


@both_modes
@every_map
def test_e1_ties_give_a_consistent_assignment(solve):
    flip = [[0, 1], [1, 0]]
    for n in 2, 4:
        bn = network((0, "", [0.5, 0.5]), *((i, [i - 1], flip) for i in range(1, n)))
        best = solve(bn)
        assert list(best.values()) in ([0, 1, 0, 1][:n], [1, 0, 1, 0][:n])
        assert best.weight == pytest.approx(0.5) and dict(solve(bn)) == dict(best)


def test_e2_three_questions_have_three_answers():
    bn = network(("A", "", [0.4, 0.6]), ("B", "A", [[0, 1], [0.5, 0.5]]))
    best, alone = fg.most_probable(bn), fg.marginal_map(bn, variables=["A"])
    assert (dict(best), best.weight) == ({"A": 0, "B": 1}, pytest.approx(0.4))
    assert (dict(alone), alone.weight) == ({"A": 1}, pytest.approx(0.6))
    assert [marginal.argmax() for marginal in fg.infer(bn).values()] == [{"A": 1}, {"B": 1}]


@every_map
def test_e3_map_of_a_long_chain(solve):
    best = solve(chain(100))
    assert set(best.values()) == {0} and best.log_weight == pytest.approx(-10.94151667389079, rel=1e-9)


@pytest.mark.parametrize(
    "solve", [fg.infer, fg.most_probable, fg.log_partition, fg.JunctionTree, fg.brute_force, fg.sample]
)
def test_f1_refusal_gives_the_size_and_an_alternative(solve):
    with pytest.raises(fg.TooLargeError, match=r"2\^40 entries \(8 TiB\).*loopy_bp"):
        # A cut solves the attractive model's MAP, so that gets the repulsive one.
        solve(complete(40, [[1, 2], [2, 1]] if solve is fg.most_probable else [[2, 1], [1, 2]]))


def test_f1_a_time_limit_still_brackets_the_truth():
    result = fg.infer(complete(40, [[2, 1], [1, 2]]), time_limit=0.3)
    assert not result.exact and result.log_z_bounds[0] <= 541.3479480173901 <= result.log_z_bounds[1] < math.inf


def test_f2_a_chain_of_ten_thousand():
    bn = chain(10_000)
    for model in bn, copy.deepcopy(bn), pickle.loads(pickle.dumps(bn)):
        check({"last": fg.infer(model)[9999]}, last=[2 / 3, 1 / 3])
    assert fg.sample(bn, size=400, seed=0)[9999].mean() == pytest.approx(1 / 3, abs=0.1)


@both_modes
def test_f3_oscillation_is_reported():
    flips = []
    for sweeps in 100, 101:
        with pytest.warns(fg.ConvergenceWarning, match="residual"):
            result = fg.loopy_bp(frustrated(), schedule="parallel", damping=0, max_iterations=sweeps)
        assert not result.converged and not result.exact and result.residual > 1 and len(result.residuals) == sweeps
        flips.append(result[0][0])
    assert sorted(flips) == pytest.approx([0.00029, 0.99993], abs=1e-5)
    damped = fg.loopy_bp(frustrated(), schedule="parallel", damping=0.5)
    assert damped.converged and damped[0][0] == pytest.approx(0.515201, abs=1e-6)
    check({"X": fg.infer(frustrated())[0]}, X=[2 / 3, 1 / 3])
    check(fg.infer(frustrated()), 14.24469414581285)


def test_f4_the_default_is_exact_and_the_rest_say_so():
    g = graph(*((scope, [[4, 1], [1, 4]]) for scope in ("AB", "BC", "CA")), ("A", [1, 3]))
    check(fg.infer(g), math.log(304), B=[23 / 76, 53 / 76])
    assert fg.infer(g).exact and not fg.loopy_bp(g).exact and "approximate" in str(fg.loopy_bp(g))
    for solve, alternative in (fg.sum_product, "loopy_bp"), (fg.max_product, "most_probable"):
        with pytest.raises(fg.ModelError, match=f"closes a loop.*{alternative}"):
            solve(g)
