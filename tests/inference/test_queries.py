"""Exact queries and plans, against enumeration."""

import math
from functools import cache

import enumeration
import numpy as np
import pandas
import pytest
from hard_models import lattice
from scipy.stats import chisquare

import fgraph as fg
from fgraph.inference.exact import propagation
from fgraph.runtime import memory

both_modes = pytest.mark.usefixtures("both_modes")


@cache
def cases():
    made = [enumeration.factor_graph(seed) for seed in range(100, 130)]
    made += [enumeration.bayesian_network(seed) for seed in range(100, 115)]
    made += [enumeration.structured_graph(seed) for seed in range(100, 108)]
    return [case for case in made if case.possible]


def some(case, count):
    return np.random.default_rng(len(case.logs)).permutation(len(case.cards))[:count].tolist()


def entropy(p):
    return -(p[p > 0] * np.log(p[p > 0])).sum()


@both_modes
def test_joint_conditional_and_expectation():
    for case in cases():
        chosen = some(case, 3)
        expected = case.marginal(*chosen)
        np.testing.assert_allclose(fg.joint(case.model, case.evidence, variables=chosen), expected, atol=1e-9)
        mean = fg.expectation(case.model, case.evidence, function=lambda *x: [sum(x), x[0] ** 2], variables=chosen)
        grid = np.indices(expected.shape)
        np.testing.assert_allclose(mean, [(expected * grid.sum(0)).sum(), (expected * grid[0] ** 2).sum()], atol=1e-9)
        logs, below = case.log_marginal(*chosen), case.log_marginal(chosen[0])
        expected = np.exp(logs.T - np.where(below > -np.inf, below, 0)).T
        given = fg.conditional(case.model, case.evidence, variables=chosen[1:], given=chosen[:1])
        np.testing.assert_allclose(given, expected, atol=1e-9)
        partial = fg.infer(case.model, case.evidence, variables=chosen)
        assert list(partial) == chosen and partial.log_z == pytest.approx(case.log_z)
        np.testing.assert_allclose(partial[chosen[0]], case.marginal(chosen[0]), atol=1e-9)


@both_modes
def test_entropy_and_mutual_information():
    for case in cases():
        assert fg.entropy(case.model, case.evidence) == pytest.approx(
            entropy(np.exp(case.log_joint - case.log_z)), abs=1e-8
        )
        if len(case.cards) >= 3:
            x, y, z = some(case, 3)
            h = {scope: entropy(case.marginal(*scope)) for scope in [(x, z), (y, z), (x, y, z), (z,)]}
            found = fg.entropy(case.model, case.evidence, variables=[x], given=[z], base=2)
            assert found == pytest.approx((h[x, z] - h[z,]) / math.log(2), abs=1e-9)
            found = fg.mutual_information(case.model, case.evidence, between=(x, y), given=[z])
            assert found == pytest.approx(h[x, z] + h[y, z] - h[x, y, z] - h[z,], abs=1e-9)


def check_map_queries(case, **options):
    found = fg.max_marginals(case.model, case.evidence, **options)
    for v in range(len(case.cards)):
        np.testing.assert_allclose(found[v].log_values, case.log_marginal(v, reduce=np.max), atol=1e-8)
    chosen = some(case, 5 if options else 2)
    best, logs = (fg.marginal_map(case.model, case.evidence, variables=chosen, **options), case.log_marginal(*chosen))
    assert best.log_weight == pytest.approx(logs.max()) == logs[tuple(best[v] for v in chosen)]
    ranked = fg.k_most_probable(case.model, case.evidence, k=12, **options)
    expected = np.sort(case.log_joint[case.log_joint > -np.inf])[::-1][:12]
    np.testing.assert_allclose([case.log_weight(x) for x in ranked], expected, atol=1e-8)
    assert len({tuple(x.values()) for x in ranked}) == len(ranked)


@both_modes
def test_max_marginals_marginal_map_and_k_best():
    for case in cases():
        check_map_queries(case)


def check_samples(case, size, **options):
    samples = fg.sample(case.model, case.evidence, size=size, seed=0, **options)
    drawn = np.array([samples[v] for v in range(len(case.cards))])
    assert (case.log_joint[tuple(drawn)] > -np.inf).all()
    chosen = some(case, 3)
    expected = size * case.marginal(*chosen).ravel()
    counts = np.bincount(np.ravel_multi_index(drawn[chosen], [case.cards[v] for v in chosen]), minlength=len(expected))
    common = expected > 5
    if common.sum() > 1:
        assert chisquare(counts[common], expected[common] * counts[common].sum() / expected[common].sum()).pvalue > 1e-4


def test_samples_follow_the_distribution(compiled):
    for case in cases():
        check_samples(case, 20_000)


def test_sampling_is_seeded_and_the_same_in_both_modes(both_modes):
    draw = [list(fg.sample(fg.examples.asia(), {"X": 1}, size=30, seed=seed).rows()) for seed in (1, 1, 2)]
    assert draw[0] == draw[1] != draw[2] and all(row["X"] == 1 and row["E"] == row["T"] | row["L"] for row in draw[2])
    assert fg.sample(fg.examples.asia(), size=0)["A"].shape == (0,)


def test_jeffrey_evidence_sets_the_marginals_and_keeps_the_conditionals():
    case, targets = lattice(2, states=3), {0: [0.2, 0.5, 0.3], 3: [0.6, 0.0, 0.4]}
    prior = np.exp(case.log_joint - case.log_z)
    one = fg.brute_force(case.model, {0: fg.Jeffrey(targets[0])})
    np.testing.assert_allclose(one.joint, (prior.T / case.marginal(0) * targets[0]).T)
    assert one.log_z == pytest.approx(case.log_z)
    two = fg.infer(case.model, {1: 2, **{v: fg.Jeffrey(target) for v, target in targets.items()}})
    np.testing.assert_allclose([two[0].values, two[3].values], list(targets.values()), atol=1e-10)
    with pytest.raises(fg.ImpossibleEvidenceError, match="'E' = 0"):
        fg.infer(fg.examples.asia(), {"T": 1, "E": fg.Jeffrey([0.5, 0.5])})


def test_do_follows_the_back_door_formula():
    bn, joint = fg.examples.sprinkler(), fg.brute_force(fg.examples.sprinkler()).joint
    expected = (joint.marginal("C") * joint.marginal("C", "S", "W") / joint.marginal("C", "S")).sum_out("C")
    assert fg.infer(bn.do({"S": 1}))["W"][1] == pytest.approx(expected[1, 1])
    assert bn.parents("S") == ("C",) and bn.do({"S": 1}).parents("S") == ()


@both_modes
def test_many_rows_in_every_form():
    bn = fg.examples.student()
    rows = [{"G": "g3", "D": 1}, {}, {"S": 0, "G": None}, {"D": float("nan"), "L": 1}] * 5
    frame = pandas.DataFrame(rows, index=[f"case {i}" for i in range(20)])
    for form in (
        rows,
        iter(rows),
        frame,
        frame.convert_dtypes(),
        frame.astype("category"),
        frame.convert_dtypes().to_dict("records"),
    ):
        batch = fg.JunctionTree(bn).infer_many(form)
        for i, row in enumerate(rows[:4]):
            expected = fg.brute_force(
                bn, {name: state for name, state in row.items() if state is not None and state == state}
            )
            assert batch.log_z[16 + i] == pytest.approx(expected.log_z, abs=1e-12)
            np.testing.assert_allclose(batch["G"][16 + i], expected["G"], atol=1e-12)
    assert fg.JunctionTree(bn).infer_many([])["G"].shape == (0, 3)


@pytest.mark.parametrize("count", [3, 300])
def test_a_bad_row_is_reported_by_its_index(count):
    tree, rows = fg.JunctionTree(fg.examples.asia()), [{"T": 1}] * (count - 1) + [{"T": 1, "E": 0}]
    with pytest.raises(fg.ImpossibleEvidenceError, match=f"row {count - 1};"):
        tree.infer_many(rows)
    marked = tree.infer_many(pandas.DataFrame(rows, index=range(1000, 1000 + count)), impossible="mark")
    assert marked.impossible == [999 + count] and marked.log_z[-1] == -np.inf and not marked["A"][-1].any()
    assert marked.log_z[0] == pytest.approx(math.log(0.0104))
    with pytest.raises(fg.EvidenceError, match="row 1, column 'T': variable 'T' has no state 'yes'"):
        tree.infer_many([{}, {"T": "yes"}])


def test_conditioning_keeps_within_memory_for_every_query(compiled):
    case = lattice(3, states=4)
    limit = 0.6 * fg.plan(case.model).memory
    plan, result = fg.plan(case.model, memory_limit=limit), fg.infer(case.model, memory_limit=limit)
    assert plan.conditioned and plan.slices > 1 and plan.memory <= limit and "conditioned on" in str(plan)
    np.testing.assert_allclose([result[v].values for v in range(9)], [case.marginal(v) for v in range(9)], atol=1e-12)
    assert fg.log_partition(case.model, memory_limit=limit / 3) == pytest.approx(case.log_z)
    assert fg.entropy(case.model, memory_limit=limit) == pytest.approx(entropy(np.exp(case.log_joint - case.log_z)))
    np.testing.assert_allclose(fg.joint(case.model, variables=[0, 8], memory_limit=limit / 2), case.marginal(0, 8))
    check_map_queries(case, memory_limit=limit / 2)
    check_samples(case, 5000, memory_limit=limit / 3)
    with pytest.raises(fg.TooLargeError, match="memory_limit"):
        fg.infer(case.model, memory_limit=16)


@pytest.mark.parametrize("strength", [1, 400])
def test_large_steps_are_shared_correctly(strength, compiled, monkeypatch):
    """With a low threshold, steps of both shapes are cut into parts, on probabilities and on logs."""
    monkeypatch.setattr(propagation, "_SHARED", 2**10)
    case = lattice(4, strength)
    order = [5, 6, 9, 10, 0, 3, 12, 15]  # a poor one, which makes wide steps
    for v in range(1, 16):
        case.logs.append(([0, v], np.array([[0.1 * v, 0], [0, 0.2]])))
        case.model.add_factor([0, v], log=case.logs[-1][1])
    result = fg.infer(case.model, order=order[::-1])
    assert fg.plan(case.model, order=order[::-1]).largest_clique > 2**11 and result.log_z == pytest.approx(case.log_z)
    np.testing.assert_allclose([result[v].values for v in range(16)], [case.marginal(v) for v in range(16)], atol=1e-9)
    assert fg.most_probable(case.model, order=order[::-1]).log_weight == pytest.approx(case.log_joint.max())


def test_plans_are_repeatable_and_find_the_sweep(compiled):
    g = lattice(20).model
    assert fg.plan(g, order="min-fill").width > 24
    assert fg.plan(g).width <= 21 and fg.plan(g).order == fg.plan(g.copy()).order
    assert fg.plan(g, order=list(range(400))).order == tuple(range(400))
    assert not fg.plan(lattice(45).model).feasible
    for order, message in ("best", "must be a list"), ([1, 1], "twice"), (["Q"], "no variable"):
        with pytest.raises(fg.OptionError, match=message):
            fg.plan(g, order=order)


def test_no_clique_table_is_stored():
    g = fg.FactorGraph()
    for scope in "AB", "BC", "CA":
        g.add_factor(list(scope), np.ones((200, 200)))
    assert fg.plan(g).largest_clique == 200**3 and fg.plan(g).memory < 8 * 200**3 / 20


def test_evidence_and_zeros_shrink_the_work():
    g = lattice(8).model
    full, seen = fg.plan(g), fg.plan(g, dict.fromkeys(range(24, 32), 0))
    for v in range(24, 32):
        g.add_factor([v], [1, 0])
    assert fg.plan(g).width == seen.width <= 4 < full.width


def test_barren_findings_do_not_tie_the_diseases_together(compiled):
    random, bn = np.random.default_rng(0), fg.BayesianNetwork()
    for d in range(60):
        bn.add_cpd(d, table=[0.9, 0.1])
    for f in range(150):
        bn.add_cpd(("finding", f), random.permutation(60)[:6].tolist(), fg.NoisyOr([0.5] * 6))
    bn.add_cpd("wide", list(range(60)), fg.NoisyOr([0.5] * 60, leak=0.2))
    assert fg.plan(bn).later_passes and fg.plan(bn).width < 10
    result = fg.infer(bn)
    assert result.exact and [result["finding", 7][0], result["wide"][0]] == pytest.approx([0.95**6, 0.8 * 0.95**60])
    assert fg.sample(bn, size=2000, seed=0)["wide"].mean() == pytest.approx(1 - 0.8 * 0.95**60, abs=0.02)


@pytest.mark.parametrize(
    ("folder", "limit", "usage"),
    [("job", "memory.max", "memory.current"), ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes")],
)
def test_the_default_memory_limit_respects_a_container(folder, limit, usage, tmp_path, monkeypatch):
    (tmp_path / folder).mkdir()
    for name, text in {limit: "900000\n", usage: "300000\n", "memory.stat": "anon 5\ninactive_file 100000\n"}.items():
        (tmp_path / folder / name).write_text(text)
    (tmp_path / "membership").write_text("0::/job/step\n")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "membership")
    assert memory.default_memory_limit() == 350_000
    assert [memory.read_memory_limit(text) for text in ("8 GB", "2KiB", "1.5m")] == [8e9, 2048, 1.5e6]


def test_progress_shows_only_on_a_terminal(monkeypatch, capsys):
    monkeypatch.setattr("fgraph.runtime.progress._DELAY", -1)
    fg.infer(fg.examples.asia())
    assert capsys.readouterr().err == ""
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    fg.infer(fg.examples.asia())
    assert "exact inference" in capsys.readouterr().err


def test_given_states_count_as_evidence():
    bn = fg.examples.asia()
    assert fg.entropy(bn, variables="L", given={"S": 1}) == pytest.approx(entropy(np.array([0.1, 0.9])))
    assert fg.mutual_information(bn, between=("T", "L"), given={"E": 0}) == pytest.approx(0, abs=1e-12)
    assert fg.conditional(bn, variables="L", given={"S": 1}).values == pytest.approx([0.9, 0.1])


@pytest.mark.parametrize("options", [{"oder": "sweep"}, {"method": "x"}, {"max_work": "all"}, {"time_limit": "10s"}])
def test_a_wrong_option_is_named(options):
    with pytest.raises(fg.OptionError, match=next(iter(options))):
        fg.infer(fg.examples.asia(), **options)


def test_a_long_grid_fits_a_small_memory_by_passes(compiled):
    g = lattice(16).model
    full, limit = fg.infer(g), fg.plan(g).memory / 6
    plan, result = fg.plan(g, memory_limit=limit), fg.infer(g, memory_limit=limit)
    assert plan.later_passes and plan.memory <= limit and plan.work < 12 * fg.plan(g).work
    np.testing.assert_allclose([p.values for p in result.values()], [p.values for p in full.values()], atol=1e-12)


def test_a_huge_grid_is_refused_after_a_look_at_one_part(compiled, monkeypatch):
    from fgraph.structure import ordering

    def grid(height, width):
        g = fg.FactorGraph()
        x = g.add_variables("x", (height, width))
        g.add_factors([x[1:], x[:-1]], fg.Potts(1.0))
        g.add_factors([x[:, 1:], x[:, :-1]], fg.Potts(1.0))
        return g

    assert fg.plan(grid(4, 3000)).width == 4
    monkeypatch.delattr(ordering, "_best_of_many")
    with pytest.raises(fg.TooLargeError, match="loopy_bp"):
        fg.infer(grid(300, 300))


def test_a_large_tree_is_planned_in_order_of_use(compiled):
    """With no field, a Potts tree has Z = k (1 + (k - 1) e^-w)^edges, and P(child = parent) follows from that."""
    n, g = 40_000, fg.FactorGraph()
    x, children = g.add_variables("x", n, 3), np.arange(1, n)
    parents = np.random.default_rng(0).integers(children)
    g.add_factors([x[parents], x[children]], fg.Potts(1.0))
    g.add_factor([], 2.0)
    result, total = fg.infer(g, {x[0]: 2}), 1 + 2 * math.exp(-1)
    assert result.log_z == pytest.approx(math.log(2) + (n - 1) * math.log(total), rel=1e-12)
    depth = np.zeros(n)
    for child, parent in zip(children, parents):
        depth[child] = depth[parent] + 1
    np.testing.assert_allclose(result[x][:, 2], 1 / 3 + 2 / 3 * ((1 - math.exp(-1)) / total) ** depth)
    assert (fg.most_probable(g, {x[0]: 2})[x] == 2).all()
