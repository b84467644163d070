"""Approximate methods: that each computes what its definition says, and is honest about its errors."""

import math
from functools import partial

import enumeration
import numpy as np
import pytest
from hard_models import lattice
from scipy.optimize import brentq
from scipy.special import logsumexp

import fgraph as fg

unsettled = pytest.mark.filterwarnings("ignore::fgraph.ConvergenceWarning")


def textbook_bp(case, sweeps, damping, reduce=logsumexp):
    """Parallel belief propagation in logs, with a dict of messages. Return the beliefs."""
    prior = [sum((logs for scope, logs in case.logs if scope == [v]), np.zeros(k)) for v, k in enumerate(case.cards)]
    factors = [(scope, logs) for scope, logs in case.logs if len(scope) > 1]
    sent = {(f, v): np.zeros(case.cards[v]) for f, (scope, _) in enumerate(factors) for v in scope}
    around = [[f for f, u in sent if u == v] for v in range(len(prior))]

    def product(v, but=None):
        return prior[v] + sum(sent[f, v] for f in around[v] if f != but)

    def message(f, v):
        scope, total = factors[f]
        for axis, u in enumerate(scope):
            total = total if u == v else np.moveaxis(np.moveaxis(total, axis, -1) + product(u, f), -1, axis)
        logs = reduce(np.moveaxis(total, scope.index(v), 0).reshape(case.cards[v], -1), axis=1)
        return logs - logs.max()

    for _ in range(sweeps):
        sent = {edge: damping * old + (1 - damping) * message(*edge) for edge, old in sent.items()}
    return [np.exp(product(v) - logsumexp(product(v))) for v in range(len(prior))]


@unsettled
@pytest.mark.usefixtures("both_modes")
@pytest.mark.parametrize("damping", [0, 0.3, 0.5])
def test_parallel_sweeps_are_the_textbooks(damping):
    for seed in range(8):
        case = enumeration.factor_graph(seed, zeros=False, extreme=False)
        case.logs, options = (case.logs[: len(case.model.factors)], {"schedule": "parallel", "damping": damping})
        summed = fg.loopy_bp(case.model, max_iterations=3, tolerance=0, **options)
        maximized = fg.loopy_max_product(case.model, max_iterations=3, tolerance=0, **options).beliefs
        assert summed.iterations == 3
        for ours, reduce in (summed, logsumexp), (maximized, np.max):
            for v, expected in enumerate(textbook_bp(case, 3, damping, reduce)):
                np.testing.assert_allclose(ours[v], expected, atol=1e-12)


@unsettled
@pytest.mark.parametrize(("states", "strength"), [(2, 1), (2, 20), (3, 1)])
def test_the_unrolled_kernels_equal_the_general_one(states, strength, monkeypatch, both_modes):
    """A large model of one small shape gets kernels of its own; here a small one is made to use them."""
    case, evidence = lattice(5, strength, states), {3: 1, 7: 0}
    options = {"schedule": "parallel", "damping": 0.5, "max_iterations": 6, "tolerance": 0}
    solvers = [fg.loopy_bp, fg.loopy_max_product] if states == 2 else [fg.loopy_bp]
    general = [solve(case.model.copy(), evidence, **options) for solve in solvers]
    monkeypatch.setattr("fgraph.inference.propagation.network._WORTH_UNROLLING", 0)
    for solve, expected in zip(solvers, general):
        result = solve(case.model.copy(), evidence, **options)
        assert result._passing.wiring.constants["STATES"] == states and result._passing._odds == (states == 2)
        np.testing.assert_allclose(result.residuals, expected.residuals, atol=1e-9)
        ours, theirs = (getattr(answer, "beliefs", answer) for answer in (result, expected))
        assert ours.log_z == pytest.approx(theirs.log_z)
        np.testing.assert_allclose([p.values for p in ours.values()], [p.values for p in theirs.values()], atol=1e-12)


def test_schedules_reach_one_fixed_point_with_the_bethe_value():
    case = lattice(4, 0.4, states=3)
    expected = textbook_bp(case, 40, 0)
    for schedule in "parallel", "sequential", "residual":
        result = fg.loopy_bp(case.model, schedule=schedule)
        np.testing.assert_allclose([p.values for p in result.values()], expected, atol=1e-8)
        bethe = -sum((p * np.log(p)).sum() for p in expected)
        for f, ((u, v), logs) in enumerate(case.logs):
            belief = result.factor_belief(f).values
            np.testing.assert_allclose(belief.sum(1), expected[u], atol=1e-8)
            bethe += (belief * (logs - np.log(belief / np.outer(expected[u], expected[v])))).sum()
        assert result.log_z == pytest.approx(bethe, abs=1e-7)


def test_a_warm_start_saves_sweeps_and_forgets_old_zeros():
    g = lattice(4, 0.7).model
    first = fg.loopy_bp(g, schedule="parallel")
    assert fg.loopy_bp(g, schedule="sequential", warm_start=first).iterations == 1 < first.iterations
    bn = fg.examples.asia()
    warm = fg.loopy_bp(bn, {"T": 1}, warm_start=fg.loopy_bp(bn, {"E": 0}))
    assert warm["E"][1] == 1 and warm["D"][1] == pytest.approx(fg.loopy_bp(bn, {"T": 1})["D"][1])
    with pytest.raises(fg.OptionError, match="other variables"):
        fg.loopy_bp(bn, warm_start=first)


def test_a_hub_stays_in_range(both_modes):
    g = fg.FactorGraph()
    hub, x = g.add_variables("hub", 1), g.add_variables("x", 1201)
    g.add_factors([hub, x], [[0.9, 0.1], [0.1, 0.9]])
    result = fg.loopy_bp(g, {x: np.arange(1201) % 2}, schedule="parallel")
    assert result[hub[0]][0] == pytest.approx(0.9) and result.log_z == pytest.approx(600 * math.log(0.09))


@pytest.mark.parametrize(
    ("potential", "count"),
    [
        (fg.Exactly(7), math.comb(300, 7)),
        (fg.AtMost(2), 45151),
        (fg.Parity(odd=True), 2**299),
        (fg.Or(), 2**299),
        (fg.And(), 2**299),
    ],
)
def test_factors_over_hundreds_of_variables(potential, count, compiled):
    g = fg.FactorGraph()
    x = g.add_variables("x", 300)
    g.add_factor(x, potential)
    for solve in fg.infer, fg.sum_product, fg.loopy_bp, lambda g: fg.JunctionTree(g).infer():
        assert solve(g).log_z == pytest.approx(math.log(count))
    g.add_factors([x], log=np.column_stack([np.zeros(300), np.cos(np.arange(300))]))
    assert fg.loopy_max_product(g).log_weight == pytest.approx(fg.most_probable(g).log_weight)


class Different(fg.CustomFactor):
    """Two variables may not be equal."""

    def messages(self, incoming, maximize):
        reduce, k = np.max if maximize else np.logaddexp.reduce, incoming[0].shape[1]
        return [reduce(np.where(np.eye(k), -np.inf, message[:, None, :]), axis=2) for message in incoming[::-1]]


@pytest.mark.parametrize("schedule", ["parallel", "sequential", "residual"])
def test_a_custom_rule_acts_like_its_table(schedule):
    custom, table = fg.FactorGraph(), fg.FactorGraph()
    for g, potential in (custom, Different()), (table, 1 - np.eye(4)):
        x = g.add_variables("x", 20, 4)
        g.add_factors([x], log=np.random.default_rng(0).standard_normal((20, 4)).round())
        g.add_factors([x[1:], x[:-1]], potential)
    expected, result = fg.infer(table), fg.loopy_bp(custom, schedule=schedule)
    np.testing.assert_allclose(result[x], expected[x], atol=1e-9)
    assert [result.log_z, fg.log_partition(custom)] == pytest.approx([expected.log_z] * 2)
    assert fg.loopy_max_product(custom, schedule=schedule).log_weight == pytest.approx(
        fg.most_probable(table).log_weight
    )


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (lambda a, b: [b * np.nan, a], "nan"),
        (lambda a, b: [b], "shapes"),
        (lambda a, b: [b - b.max(1, keepdims=True), a - a.max(1, keepdims=True)], "normalise"),
        (lambda a, b: [a + b, a + b], "own"),
        (lambda a, b: [b + [0, 1], a], "same factor"),
    ],
)
def test_a_faulty_custom_rule_is_caught(rule, message):
    g, faulty = (
        fg.FactorGraph(),
        type("Faulty", (fg.CustomFactor,), {"messages": lambda _, incoming, maximize: rule(*incoming)}),
    )
    g.add_factor(g.add_variables("x", 2), faulty())
    for solve in fg.loopy_bp, fg.infer:
        with pytest.raises(fg.ModelError, match=f"Faulty.*{message}"):
            solve(g)


def test_decoding_stops_at_a_codeword(both_modes):
    random, code = np.random.default_rng(0), fg.FactorGraph()
    x = code.add_variables("x", 96)
    for _ in range(3):
        code.add_factors([x[column] for column in random.permutation(96).reshape(6, 16)], fg.Parity())
    channel = np.array([[0.96, 0.04], [0.04, 0.96]])
    rows = [{x: fg.Likelihood(channel[np.isin(np.arange(96), flipped) * 1])} for flipped in ([5], [40, 77], [])]
    for schedule in None, "parallel", "residual":
        result = fg.loopy_bp(code, rows[1], schedule=schedule, stop_at_codeword=True)
        assert result.converged and result.iterations < 6 and not result[x].argmax(-1).any()
    assert not fg.loopy_bp_many(code, rows, stop_at_codeword=True)[x].argmax(-1).any()


@unsettled
@pytest.mark.parametrize("options", [{}, {"schedule": "parallel", "max_iterations": 3}])
def test_a_batch_equals_its_rows_one_by_one(options, both_modes, monkeypatch):
    monkeypatch.setattr("fgraph.inference.propagation.loopy_batch._WORTH_A_KERNEL", 0)
    bn, tiny = fg.examples.asia(), fg.Likelihood([1e-250, 3])
    rows = [
        {"X": 1},
        {"T": 1, "E": 0},
        {"D": tiny},
        {},
        {"A": fg.Likelihood([0, 0])},
        {"D": 1, "S": 0},
        {"E": 0},
        {"B": 1},
    ]
    batch = fg.loopy_bp_many(bn, rows, impossible="mark", **options)
    assert batch.impossible == [1, 4] or options
    for i in {*range(len(rows))} - {1, 4}:
        alone = fg.loopy_bp(bn, rows[i], **options)
        assert (batch.converged[i], batch.log_z[i]) == (alone.converged, pytest.approx(alone.log_z, abs=1e-12))
        np.testing.assert_allclose([batch[v][i] for v in alone], [p.values for p in alone.values()], atol=1e-12)


def test_mean_field_solves_the_curie_weiss_equation(both_modes):
    coupling, field, g = 0.3, 0.1, fg.FactorGraph()
    x = g.add_variables("x", (4, 4))
    g.add_factors([x], log=[-field, field])
    for axis in 0, 1:
        g.add_factors([x, x.roll(1, axis)], log=coupling * np.array([[1, -1], [-1, 1]]))
    m = brentq(lambda m: math.tanh(4 * coupling * m + field) - m, 0.1, 1)
    q, result = np.array([1 - m, 1 + m]) / 2, fg.mean_field(g)
    np.testing.assert_allclose(result[x], np.broadcast_to(q, (4, 4, 2)), atol=1e-7)
    assert result.log_z == pytest.approx(16 * (2 * coupling * m**2 + field * m - q @ np.log(q)))


def test_mean_field_has_a_finite_bound_despite_zeros():
    assert -math.inf < fg.mean_field(fg.examples.asia(), {"E": 1}).log_z <= math.log(0.064828)


def test_reweighted_bp_is_exact_on_a_tree_and_tightens_on_a_grid(compiled):
    for seed in range(5):
        case = enumeration.factor_graph(seed, tree=True, zeros=False)
        if case.possible:
            assert fg.trw_bp(case.model, case.evidence).log_z == pytest.approx(case.log_z)
    case = lattice(4)
    with pytest.warns(fg.ConvergenceWarning):
        early = fg.trw_bp(case.model, max_iterations=1)
    assert case.log_z < fg.trw_bp(case.model).log_z < early.log_z


def test_larger_clusters_do_better():
    case = lattice(4, 1.5)
    bounds = [fg.mini_bucket(case.model, i_bound=i).log_z for i in (2, 3, 4, 5)]
    assert bounds == sorted(bounds, reverse=True) and bounds[-1] == pytest.approx(case.log_z)
    assert fg.mini_bucket(case.model, memory_limit=4000).log_z > fg.mini_bucket(case.model, memory_limit="1 MB").log_z
    case = lattice(4, 0.7)
    results = [fg.join_graph_bp(case.model, i_bound=i) for i in (2, 4)]
    assert results[0].log_z == pytest.approx(fg.loopy_bp(case.model).log_z, abs=1e-6)  # pairs are the Bethe regions
    assert abs(results[1].log_z - case.log_z) < abs(results[0].log_z - case.log_z)


def test_more_mini_bucket_passes_never_hurt_on_a_dense_model():
    random, g = np.random.default_rng(0), fg.FactorGraph()
    visible, hidden = g.add_variables("v", (10, 1)), g.add_variables("h", 10)
    g.add_factors([visible, hidden], log=2 * random.standard_normal((10, 10, 2, 2)))
    bounds = [fg.mini_bucket(g, i_bound=3, max_iterations=n).log_z for n in (1, 3, 8)]
    assert bounds[0] + 1e-9 >= bounds[1] >= bounds[2] - 1e-9 > fg.log_partition(g) and bounds[2] < bounds[0]


def sampled_cases():
    made = [enumeration.factor_graph(seed, zeros=False, extreme=False) for seed in range(10)]
    wide = enumeration.Case(fg.FactorGraph(), [2] * 14)
    chances = np.linspace(0.05, 0.4, 13)
    off = 0.9 * np.prod(np.where(np.indices([2] * 13).T, 1 - chances, 1), axis=-1).T
    wide.logs = [(list(range(14)), np.log(np.stack([off, 1 - off], axis=-1)))]
    for v in range(14):
        wide.model.add_variable(v)
    wide.model.add_factor(list(range(14)), fg.NoisyOr(chances, leak=0.1))
    return [case for case in made if case.possible] + [lattice(3, 0.6), wide.observe(np.random.default_rng(3))]


def check_errors(pairs):
    """The errors must be of the size that the standard errors claim: neither far larger nor far smaller."""
    scores = []
    for case, result in pairs:
        assert result.converged and not result.exact and result.log_z_bounds == (-math.inf, math.inf)
        for v in range(len(case.cards)):
            error, claimed = result[v].values - case.marginal(v), result.standard_error(v)
            assert (abs(error) <= 5 * claimed + 1e-12).all()
            scores += (error[claimed > 1e-3] / claimed[claimed > 1e-3]).tolist()
        if result.log_z is not None:
            assert abs(result.log_z - case.log_z) <= 5 * result.log_z_error + 1e-9
    assert 0.5 < np.std(scores) < 1.5


@pytest.mark.parametrize(
    "solve", [partial(fg.gibbs, sweeps=2000), partial(fg.annealed_importance_sampling, runs=200, steps=40)]
)
def test_samplers_know_their_errors(solve, compiled):
    check_errors((case, solve(case.model, case.evidence, seed=0)) for case in sampled_cases())


def test_likelihood_weighting_knows_its_errors(compiled):
    cases = [case for case in map(enumeration.bayesian_network, range(25)) if case.possible and case.log_z > -6]
    check_errors((case, fg.likelihood_weighting(case.model, case.evidence, size=20_000, seed=0)) for case in cases)
    with pytest.raises(fg.ModelError, match="needs a Bayesian network"):
        fg.likelihood_weighting(fg.examples.misconception())


def test_annealing_crosses_zeros(compiled):
    result = fg.annealed_importance_sampling(fg.examples.asia(), {"X": 1}, runs=400, steps=100, seed=0)
    assert abs(result.log_z - math.log(0.1102900)) < 4 * result.log_z_error < 0.5


@unsettled
@pytest.mark.parametrize("states", [2, 3])
def test_gibbs_depends_on_the_seed_alone(states, monkeypatch):
    draws = []
    for mode, threads, seed in ("never", "1", 5), ("always", "2", 5), ("always", "2", 6):
        monkeypatch.setattr("fgraph.runtime.jit.mode", mode)
        monkeypatch.setenv("FGRAPH_THREADS", threads)
        draws.append(list(fg.gibbs(lattice(3, states=states).model, sweeps=30, keep=3, seed=seed).samples.rows()))
    assert draws[0] == draws[1] != draws[2] and len(draws[0]) == 12


def test_a_trapped_chain_is_not_called_converged(compiled):
    with pytest.warns(fg.ConvergenceWarning, match="zeros around '[TLE]'"):
        assert not fg.gibbs(fg.examples.asia(), seed=0).converged
    assert fg.gibbs(fg.examples.asia(), {"E": 1}, seed=0).converged  # then T = 1 is always safe


def test_chains_in_different_modes_are_not_called_converged(compiled):
    with pytest.warns(fg.ConvergenceWarning, match="R-hat"):
        result = fg.gibbs(fg.examples.ising_torus(8, 1.0), seed=0)
    assert not result.converged and result.r_hat > 2
    with pytest.warns(fg.ConvergenceWarning, match="one chain"):
        assert not fg.gibbs(fg.examples.ising_torus(8, 1.0), chains=1, seed=0).converged


def test_mean_field_leaves_a_symmetric_saddle():
    assert fg.mean_field(fg.examples.ising_torus(4, 1.0)).log_z > 32  # one ground state alone has that log weight


def test_a_time_limit_gives_bounds_that_hold(compiled, monkeypatch):
    g = lattice(12).model
    exact = fg.infer(g, time_limit=60)
    assert exact.exact
    by_clusters = fg.infer(g, time_limit=1, max_work=1000)
    monkeypatch.setattr("fgraph.inference.anytime._MarginalSearch.by_clusters", lambda self: None)
    for result in by_clusters, fg.infer(g, time_limit=1, max_work=1000):
        low, high = result.log_z_bounds
        assert not result.exact and -math.inf < low <= min(exact.log_z, result.log_z)
        assert max(exact.log_z, result.log_z) <= high + 1e-9 < math.inf


def test_compare_tells_evidence_from_methods():
    g = fg.FactorGraph()
    g.add_variable("A", ["gibbs", "other"])  # a state that is spelled like a method
    g.add_factor(["A", "B"], [[1, 2], [3, 4]])
    seen, methods = {"A": "gibbs"}, {"A bound": "mean_field"}
    for comparison in fg.compare(g, seen, methods), fg.compare(g, seen, methods=methods):
        assert comparison.exact.z == pytest.approx(3) and comparison.scores[0].method == "A bound"
    assert fg.compare(g, methods).exact.z == pytest.approx(10)
    with pytest.raises(fg.OptionError, match="a LoopyMarginals is not a method"):
        fg.compare(g, [fg.loopy_bp(g)])


def test_compare_tabulates_and_plots():
    comparison = fg.compare(
        fg.examples.misconception(), {"$x$ <b>": "loopy-bp", "tree only": fg.sum_product, "MF": "mean_field"}
    )
    loopy, failed, mean_field = comparison.scores
    assert loopy.log_z_error == pytest.approx(16.867026411 - 15.789847107)
    assert loopy.largest_error == pytest.approx(0.43444232 - 0.18055247)
    assert "closes a loop" in failed.failure and mean_field.log_z_error < 0 and "lower bound" in str(comparison)
    axes = comparison.plot()
    axes[0].figure.canvas.draw()
    assert [tick.get_text() for tick in axes[0].get_yticklabels()] == ["$x$ <b>", "tree only (failed)", "MF"]


@pytest.mark.parametrize("schedule", ["parallel", "sequential", "residual"])
def test_max_product_goes_on_while_beliefs_only_fall(schedule):
    """With no one-variable factors the beliefs start flat, so no state can rise."""
    random = np.random.default_rng(0)
    for _ in range(15):
        g, joint = fg.FactorGraph(), fg.Factor([], 1.0)
        for child in range(1, 6):
            factor = fg.Factor([int(random.integers(child)), child], random.integers(1, 9, (2, 2)))
            g.add_factor(factor)
            joint = joint * factor
        best = fg.loopy_max_product(g, schedule=schedule)
        assert best.exact and best.weight == pytest.approx(joint.values.max()) and best.iterations > 1
        for v in range(6):
            expected = joint.max_out([u for u in range(6) if u != v]).normalize()
            np.testing.assert_allclose(best.beliefs[v], expected)


def test_max_product_on_odds_goes_on_while_beliefs_only_fall(monkeypatch):
    monkeypatch.setattr("fgraph.inference.propagation.network._WORTH_UNROLLING", 0)
    g = fg.FactorGraph()
    for scope, table in ("AB", [[1, 2], [3, 1]]), ("BC", [[1, 2], [9, 1]]), ("CD", [[1, 1], [1, 20]]):
        g.add_factor(list(scope), table)
    best = fg.loopy_max_product(g, schedule="parallel")
    assert best._passing.scheduler.wiring("parallel").suits_odds() and best.iterations > 2
    assert best.exact and best.weight == pytest.approx(3 * 2 * 20)


@pytest.mark.parametrize("schedule", ["parallel", "sequential", "residual"])
def test_tiny_probabilities_are_exact_on_a_tree(schedule):
    g, tiny = fg.FactorGraph(), [1, 1e-20]
    for v in range(5):
        g.add_factor([v], tiny)
        g.add_factor([v, v + 1], np.eye(2))
    g.add_factor([5], tiny)
    result = fg.loopy_bp(g, schedule=schedule)
    assert result.exact and [result[v][1] for v in range(6)] == pytest.approx([1e-120] * 6, rel=1e-9, abs=0)
