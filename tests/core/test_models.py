"""Factors, the ways to build a model, conversions between models, and results."""

import math
import pickle
from itertools import product

import enumeration
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fgraph as fg

CARDS = {"A": 2, "B": 3, "C": 1, "D": 2}


@st.composite
def factors(draw):
    scope = draw(st.lists(st.sampled_from(list(CARDS)), unique=True))
    shape = [CARDS[name] for name in scope]
    entries = st.sampled_from([0, 1, 3, 0.25, 1e-200, 1e250])
    return fg.Factor(
        scope, np.reshape(draw(st.lists(entries, min_size=math.prod(shape), max_size=math.prod(shape))), shape)
    )


def log_at(factor, assignment):
    return factor.log_values[tuple(assignment[name] for name in factor.scope)]


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(factors(), factors())
def test_factor_algebra_agrees_entry_by_entry(f, g):
    both = f * g
    quotient, summed, maximized = both / g, both.sum_out(*g.scope), both.max_out(*g.scope)
    for states in product(*map(range, CARDS.values())):
        x = dict(zip(CARDS, states))
        assert log_at(both, x) == pytest.approx(log_at(f, x) + log_at(g, x))
        assert log_at(quotient, x) == pytest.approx(log_at(f, x) if log_at(g, x) > -np.inf else -np.inf, abs=1e-9)
        assert log_at(both.reduce({name: x[name] for name in g.scope}), x) == log_at(both, x)
        terms = [log_at(both, x | dict(zip(g.scope, its))) for its in product(*map(range, g.shape))]
        assert log_at(summed, x) == pytest.approx(np.logaddexp.reduce(terms))
        assert log_at(maximized, x) == pytest.approx(max(terms))


def test_factor_lookups_and_errors():
    f = fg.Factor(["A", "B"], lambda a, b: len(a) + b, states={"A": ["no", "yes"], "B": 2})
    assert (f["yes", 1], f[{"B": 0, "A": "no"}], f.transpose("B", "A")[1, "no"]) == (4, 2, 3)
    with pytest.raises(fg.EvidenceError, match="its states are 'no', 'yes'"):
        f[1, 1]
    with pytest.raises(fg.ModelError, match="by zero"):
        f / fg.Factor(["B"], [0, 1])
    with pytest.raises(fg.ModelError, match="all zeros"):
        (f * 0).normalize()
    with pytest.raises(fg.ModelError, match="'A' has states"):
        f * fg.Factor(["A"], [1, 1], states={"A": ["lo", "hi"]})
    with pytest.raises(TypeError):
        np.ones(2) * f


def test_displays_keep_names_as_text_and_cut_long_tables():
    g = fg.FactorGraph()
    g.add_variable("<b>", ["50% & up", "雨\n"])
    g.add_variables("x", 500)
    for shown in (
        fg.infer(g),
        fg.infer(g)["<b>"],
        fg.most_probable(g),
        fg.sample(g, size=3),
        fg.plan(g, order=["<b>"]),
    ):
        assert "&lt;b&gt;" in shown._repr_html_() and "<b>" not in shown._repr_html_()
        assert "<b>" in str(shown) and len(str(shown).splitlines()) < 140
    assert "雨\\n" in str(fg.infer(g)) and "437 more variables" in str(fg.infer(g))


def test_a_model_keeps_its_own_copy_of_everything():
    g, table = fg.FactorGraph(), np.array([1.0, 3.0])
    g.add_factor(["A"], table)
    result, tree, other = fg.infer(g), fg.JunctionTree(g), g.copy()
    table[0] = 100
    other.add_factor(["A", "B"], np.ones((2, 2)))
    assert fg.partition_function(g) == 4
    g.add_factor(["A"], [3, 1])
    assert [fg.infer(g)["A"][1], result["A"][1], tree.infer()["A"][1], len(result)] == [0.5, 0.75, 0.75, 1]


def test_bulk_calls_equal_single_calls():
    random, bulk, single = np.random.default_rng(0), fg.FactorGraph(), fg.FactorGraph()
    x, costs, weights = (
        bulk.add_variables("x", (2, 3), ["a", "c"] + ["z"]),
        random.random((2, 3, 3)),
        random.random((2, 2)),
    )
    tables, shared = random.random((3, 3, 3)), random.random((3, 3))
    bulk.add_factors([x], energy=costs)
    bulk.add_factors([x[:, :-1], x[:, 1:]], fg.Potts(weights))
    bulk.add_factors([x[0], x[1]], log=tables)
    bulk.add_factors([x[0, 0], x[1, 1:]], shared)
    for i, j in np.ndindex(2, 3):
        single.add_variable(x[i, j], ["a", "c", "z"])
        single.add_factor([x[i, j]], energy=costs[i, j])
    for i, j in np.ndindex(2, 2):
        single.add_factor([x[i, j], x[i, j + 1]], lambda a, b, w=weights[i, j]: math.exp(-w * (a != b)))
    for j in range(3):
        single.add_factor([x[0, j], x[1, j]], log=tables[j])
    for j in 1, 2:
        single.add_factor([x[0, 0], x[1, j]], shared)
    seen, expected = {x[1, 1:]: ["z", "a"]}, fg.brute_force(single, {x[1, 1]: "z", x[1, 2]: "a"})
    result, best = fg.infer(bulk, seen), fg.most_probable(bulk, seen)
    assert bulk.variables == single.variables and result.log_z == pytest.approx(expected.log_z)
    np.testing.assert_allclose(result[x], [[expected[name].values for name in row] for row in x])
    assert best[x].tolist() == [[expected.joint.argmax()[name] for name in row] for row in x]
    assert bulk.energy({x: best[x]}) == pytest.approx(single.energy(best)) == pytest.approx(best.energy)
    np.testing.assert_allclose(
        fg.loopy_bp(bulk)[x], [[fg.loopy_bp(single)[name].values for name in row] for row in x], atol=1e-8
    )


def test_bulk_calls_make_no_object_for_each_element():
    g = fg.FactorGraph()
    x = g.add_variables("x", (1000, 1000))
    g.add_factors([x[1:], x[:-1]], fg.Potts(1.0))
    assert len(g.factors) == 999_000 and g.factors[-1].scope == (("x", 999, 999), ("x", 998, 999))
    assert len(g.pack().blocks) == 1


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        (lambda g, x: g.add_factors([x, x], fg.Potts(1)), r"\('x', 0\) appears twice"),
        (lambda g, x: g.add_factors([x[:2], x], fg.Potts(1)), "do not match"),
        (lambda g, x: g.add_factors([x], log=np.zeros((2, 3))), r"shape \(2, 3\).*\(3, 2\)"),
        (lambda g, x: g.add_factors([x[1:], x[:-1]], fg.Potts([1, 2, 3])), r"shape \(3,\)"),
        (lambda g, x: g.add_factors(x, log=np.zeros((3, 2))), r"such as \[x\]"),
        (lambda g, x: g.add_factors([fg.FactorGraph().add_variables("x", 5)], [1, 1]), "another model"),
        (lambda g, x: g.add_factor(["new", "x"], np.ones((2, 2))), "'x' is already declared"),
        (lambda g, x: g.add_factor(["new", x[0]], np.ones((2, 3))), "has 2 states"),
        (lambda g, x: g.add_factor({"A", "B"}, np.ones((2, 2))), "a set has no order"),
        (lambda g, x: g.add_factor(["new"], lambda s: 1), "no variable 'new'"),
        (lambda g, x: g.add_factor(["new"], [[1], [1, 2]]), "rectangular"),
        (lambda g, x: g.add_factor(["new"], [1j, 1]), "complex"),
        (lambda g, x: g.add_factor(["new"], [1, 1], log=[0, 0]), "exactly one"),
        (lambda g, x: g.add_variable("new", "ab"), "count or a list"),
        (lambda g, x: g.add_variable("new", ["a", "a"]), "same state twice"),
        (lambda g, x: g.add_variable(["new"]), "not hashable"),
        (lambda g, x: g.add_variable(x[0], 3), "already declared"),
        (lambda g, x: g.add_factor(x, fg.Potts(1)), "two variables"),
        (lambda g, x: g.add_factor(x, fg.NoisyOr([0.5])), r"shape \(1,\)"),
        (lambda g, x: g.add_factor(x, fg.Allowed([(0, 1, 2)])), "assignment 0.*no state 2"),
    ],
)
def test_a_slip_is_named_and_changes_nothing(slip, message):
    g = fg.FactorGraph()
    x = g.add_variables("x", 3)
    with pytest.raises(fg.ModelError, match=message):
        slip(g, x)
    assert (len(g.variables), len(g.factors)) == (3, 0)


@pytest.mark.parametrize(
    ("evidence", "message"),
    [
        ({"G": 1}, "no state 1; its states are 'g1'"),
        ({"D": [0.3, 0.7]}, "Likelihood.*Jeffrey"),
        ({"D": {0, 2}}, "no state 2"),
        ({"D": 0.5}, "no state 0.5"),
        ({"D": fg.Likelihood([1, 2, 3])}, "shape"),
        ({"D": fg.Likelihood([1, -1])}, "negative"),
        ({"G": fg.Likelihood({"g1": 1})}, "no weight for 'g2', 'g3'"),
        ({"D": fg.Jeffrey([1, 2])}, "sum to 1"),
        (["D"], "maps variables to states"),
    ],
)
def test_bad_evidence(evidence, message):
    with pytest.raises(fg.EvidenceError, match=message):
        fg.infer(fg.examples.student(), evidence)


def test_a_network_needs_every_cpd_once():
    bn = fg.examples.student()
    with pytest.raises(fg.ModelError, match="replace=True"):
        bn.add_cpd("D", table=[0.5, 0.5])
    with pytest.raises(fg.ModelError, match="no variable 'Q'"):
        bn.add_cpd("R", ["Q"], np.eye(2))
    bn.add_cpd("D", table=[0.5, 0.5], replace=True)
    assert fg.infer(bn)["D"][0] == pytest.approx(0.5) and (bn.parents("G"), bn.children("I")) == (
        ("I", "D"),
        ("G", "S"),
    )
    bn.add_variable("R")
    with pytest.raises(fg.ModelError, match="no CPD for 'R'"):
        fg.infer(bn)


@pytest.mark.parametrize("seed", range(8))
def test_conversions_keep_the_distribution(seed):
    for case in enumeration.bayesian_network(seed), enumeration.factor_graph(seed, zeros=False):
        mrf = fg.MarkovNetwork.from_factor_graph(case.model)
        merged = mrf.to_factor_graph(maximal_cliques=True)
        for model in case.model.to_factor_graph(), mrf, mrf.to_factor_graph(), merged:
            assert fg.log_partition(model, case.evidence) == pytest.approx(case.log_z)
        assert sorted(f.scope for f in merged.factors) == sorted(fg.maximal_cliques(mrf))


@pytest.mark.parametrize("make", [enumeration.factor_graph, enumeration.structured_graph])
def test_temperature_divides_the_energy(make):
    for seed in range(6):
        case = make(seed)
        own = enumeration.Case(case.model, case.cards, case.logs[: len(case.model.factors)])
        if own.possible:
            expected = np.exp(own.log_joint / 4 - np.logaddexp.reduce(own.log_joint.ravel() / 4))
            np.testing.assert_allclose(fg.gibbs_distribution(case.model, temperature=4), expected, atol=1e-12)


def test_results_are_mappings_and_pickle():
    bn = fg.examples.asia()
    for result in (fg.infer(bn, {"D": 1}), fg.loopy_bp(bn), fg.most_probable(bn), fg.infer(bn, variables=["T", "A"])):
        assert str(pickle.loads(pickle.dumps(result))) == str(result)
        assert "A" in result and "Q" not in result and result.get("Q") is None
    with pytest.raises(KeyError, match="not among the variables asked for"):
        result["S"]


def test_an_empty_model_has_z_one():
    for solve in (fg.infer, fg.brute_force, fg.sum_product, fg.loopy_bp, fg.mean_field, fg.mini_bucket, fg.trw_bp):
        assert (solve(fg.FactorGraph()).log_z, len(solve(fg.FactorGraph()))) == (0, 0)
    assert dict(fg.most_probable(fg.FactorGraph())) == {}


def test_labelled_tables_go_by_label():
    import pandas

    bn = fg.BayesianNetwork()
    bn.add_variable("A", ["x", "y"])
    bn.add_variable("B", ["u", "v"])
    bn.add_cpd("A", table=pandas.Series({"y": 0.9, "x": 0.1}))
    bn.add_cpd("B", ["A"], pandas.DataFrame({"v": {"y": 1.0, "x": 0.5}, "u": {"y": 0.0, "x": 0.5}}))
    assert fg.infer(bn)["B"]["u"] == pytest.approx(0.05)
    assert fg.infer(bn, {"A": fg.Likelihood(pandas.Series({"y": 1, "x": 9}))})["A"]["x"] == pytest.approx(0.5)
    with pytest.raises(fg.ModelError, match="labels 'p', 'q' are not the states"):
        bn.to_factor_graph().add_factor(["A"], pandas.Series({"p": 1, "q": 2}))


TRUE_FIRST = [(True, False), ("yes", "no"), (1, 0), (1.0, 0.0), ("T", "F"), ("ill", "none"), ("Positive", "fine")]


@pytest.mark.parametrize("states", [*TRUE_FIRST, ("no", "yes"), (1, 2), ("y", "z"), ("none", "ill")])
def test_logical_factors_know_which_state_is_true(states):
    true = states[states not in TRUE_FIRST]
    for potential, chance in (
        (fg.Exactly(1), 1 / 3),
        (fg.Or(), 3 / 4),
        (fg.And(), 1 / 4),
        (fg.Parity(odd=True), 1 / 2),
    ):
        g = fg.FactorGraph()
        x = g.add_variables("x", 3, states)
        g.add_factor(x, potential)
        assert fg.infer(g)[x[2]][true] == pytest.approx(chance)
    assert g.log_weight({x: true}) == 0


def test_factors_compare_by_value_and_work_with_numpy():
    f = fg.Factor(["A", "B"], [[1, 2], [3, 4]])
    assert f == f.transpose("B", "A") != f * 2 == np.float64(2) * f
    assert np.sum(f) == 10 and np.log(f)[0, 0] == 0


def test_a_set_of_states_and_a_missing_value_as_evidence():
    bn = fg.examples.student()
    result = fg.infer(bn, {"G": {"g2", "g3"}, "L": None, "S": float("nan")})
    # P(g1) = 0.362, and P(g1, I=1) = 0.3 * (0.6 * 0.9 + 0.4 * 0.5).
    assert result.z == pytest.approx(0.638) and result["I"][1] == pytest.approx((0.3 - 0.222) / 0.638)
    assert list(result.evidence) == ["G"] and "P(evidence) = 0.638" in repr(result)
    assert fg.JunctionTree(bn).infer_many([{"G": {"g2", "g3"}}]).log_z == pytest.approx([math.log(0.638)])
    assert "<svg" in fg.to_svg(bn, result)
    g = fg.FactorGraph()
    g.add_variable("A", [None, "some"])
    assert fg.infer(g, {"A": None})["A"]["some"] == 0
    with pytest.raises(fg.ImpossibleEvidenceError):
        fg.infer(bn, {"G": set()})


def test_results_keep_the_order_asked_for():
    bn = fg.examples.student()
    for result in fg.infer(bn, variables=["L", "I", "L"]), fg.infer(bn).only(["L", "I"]):
        assert list(result) == ["L", "I"]
        assert result.to_pandas()["probability"].tolist() == pytest.approx([0.497664, 0.502336, 0.7, 0.3])
    assert list(fg.marginal_map(bn, variables=["L", "I"])) == ["L", "I"]


def test_conditional_tables_say_what_they_are():
    bn = fg.examples.student()
    assert "P(G | I, D)" in repr(bn.cpd("G")) and "P(I)" in repr(bn.cpd("I"))
    assert "P(L | I)" in repr(fg.conditional(bn, variables=["L"], given=["I"]))


def test_samples_as_an_array_have_a_row_for_each_draw():
    samples = fg.sample(fg.examples.student(), size=7, seed=0)
    assert np.asarray(samples).tolist() == [list(row.values()) for row in samples.rows()]
