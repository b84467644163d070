"""What the conformance suite does not try: the user's schedules, orders and trees, sampling, chains and EM."""

import inspect
import itertools
import pickle
import runpy

import numpy as np
import pytest
from numpy.testing import assert_allclose
from trace_cases import random_case

import fgraph as fg
from fgraph import textbook

RING, ASIA, BURGLARY = fg.examples.misconception(), fg.examples.asia(), fg.examples.burglary()
PAIR = [fg.Factor(["A"], [1, 3]), fg.Factor(["A", "B"], [[2, 1], [1, 4]])]
RINGS_TREE = [["A", "B", "D"], ["B", "C", "D"]]


def assert_like_enumeration(result, model, evidence=None, atol=1e-9):
    truth = fg.brute_force(model, evidence)
    assert all(result[name].allclose(truth[name], atol=atol) for name in truth)
    assert result.log_z is None or result.log_z == pytest.approx(truth.log_z, abs=5 * atol)


def test_any_valid_schedule_gives_the_same_messages_in_its_own_order():
    for seed in range(20):
        g, evidence = random_case(seed, loops=False)
        usual, random = textbook.sum_product(g, evidence).trace, np.random.default_rng(seed)
        sent, waiting = [], [usual.messages[i] for i in random.permutation(len(usual.messages))]
        while waiting:
            done = {message[:2] for message in sent}
            ready = next(i for i, its in enumerate(waiting) if all(m[:2] in done for m in usual.inputs(its)))
            sent.append(waiting.pop(ready))
        result = textbook.sum_product(g, evidence, schedule=[message[:2] for message in sent])
        assert_like_enumeration(result, g, evidence)
        assert [repr(m[:2]) for m in result.trace.messages] == [repr(m[:2]) for m in sent]
        assert all(ours.values.allclose(theirs.values) for ours, theirs in zip(result.trace.messages, sent))
        best = textbook.max_product(g, evidence, schedule=sent)
        assert best.log_weight == pytest.approx(fg.most_probable(g, evidence).log_weight)
        assert "Message" in result.trace.to_text() and "Backtracking" in best.trace.to_text() or not sent


def test_a_schedule_may_leave_out_the_evidence():
    schedule = [("f1", "A"), ("A", "f2"), ("f2", "B"), ("B", "f2"), ("f2", "A")]
    assert textbook.sum_product(PAIR, {"B": 1}, schedule=schedule)["A"][1] == pytest.approx(12 / 13)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: textbook.sum_product(PAIR, schedule=[("A", "f2")]), "step 1 .* A → f2 too early.* f1 → A"),
        (lambda: textbook.sum_product(PAIR, schedule=[("f1", "A")] * 2), "step 2 .* second time"),
        (lambda: textbook.sum_product(PAIR, schedule=[("f1", "A")]), "never sends A → f2"),
        (lambda: textbook.sum_product(PAIR, schedule=[("f1", "B")]), "no edge joins f1 and B; the factors of B are f2"),
        (lambda: textbook.sum_product(PAIR, schedule=[("f1", "f2")]), "neither 'f1' nor 'f2' is a variable"),
        (lambda: textbook.sum_product(PAIR, schedule=["A"]), "must be a pair"),
        (lambda: textbook.sum_product(PAIR, root="Q"), "no variable 'Q'"),
        (lambda: textbook.sum_product(RING), "closes a loop"),
        (lambda: textbook.sum_product(PAIR, {"A": fg.Jeffrey([0.5, 0.5])}), "Jeffrey"),
        (lambda: textbook.loopy_bp(RING, schedule=[("f1", "A")]), "never sends f1 → B"),
        (lambda: textbook.loopy_bp(RING, schedule="residual"), "'sequential', 'parallel' or a list"),
        (lambda: textbook.variable_elimination(RING, order=[*"ABA"]), "'A' twice"),
        (lambda: textbook.variable_elimination(RING, order=[*"AB"], variables=["D"]), "leaves out 'C'"),
        (lambda: textbook.variable_elimination(RING, order=[*"ABCQ"]), "no variable 'Q'"),
        (lambda: textbook.gibbs(RING, order=[*"ABC"]), "leaves out 'D'"),
        (lambda: textbook.gibbs(ASIA, start=dict.fromkeys(ASIA.variables, 0) | {"E": 1}), r"zero in P\(E \|"),
        (lambda: textbook.mean_field(ASIA, start=dict.fromkeys(ASIA.variables, [0.5, 0.5])), "bound is -inf"),
        (lambda: textbook.junction_tree(RING, cliques=RINGS_TREE[:1]), "no clique has 'C'"),
        (lambda: textbook.junction_tree(RING, cliques=[[*"ABD"], [*"BC"]]), "family-preserving.* f3"),
        (lambda: textbook.hugin(RING, cliques=[[*"AB"], [*"BC"], [*"CD"], [*"DA"]]), "triangulate"),
        (lambda: textbook.junction_tree(RING, cliques=RINGS_TREE, edges=[]), "'B' is in C1 .* no path"),
        (lambda: textbook.hugin(RING, cliques=[*RINGS_TREE, ["B"]], edges=[(0, 2), (2, 1)]), r"'D' .* not in C3 \(B\)"),
        (lambda: textbook.hugin(RING, cliques=[*RINGS_TREE, ["B"]], edges=[(0, 2), (2, 1), (0, 1)]), "cycle"),
        (lambda: textbook.hugin(RING, cliques=RINGS_TREE, edges=[(0, 2)]), "no clique 2"),
        (lambda: textbook.hugin(RING, cliques=RINGS_TREE, order=[*"ABCD"]), "not both"),
        (lambda: textbook.hugin(RING).trace.rooted_at(0), "root="),
        (lambda: textbook.junction_tree(fg.ising_model((60, 60), 1)), "too wide|memory"),
        (lambda: textbook.likelihood_weighting(RING), "Bayesian network"),
        (lambda: textbook.viterbi(fg.examples.umbrella()), "without readings"),
        (lambda: textbook.forward_backward(RING.factors[:]), "f1.* does not go on with the chain"),
        (lambda: textbook.em(ASIA, [{"E": 1}, {"E": 0, "L": 1}]), "row 1 is impossible"),
    ],
)
def test_what_is_invalid_is_named(call, message):
    with pytest.raises(fg.FGraphError, match=message):
        call()


@pytest.mark.parametrize("solve", [textbook.junction_tree, textbook.hugin])
def test_a_given_tree_with_any_root(solve):
    evidence, tree = {"D": 1, "A": fg.Likelihood([1, 50])}, fg.JunctionTree(ASIA)
    for root in tree.cliques:
        for given in {"cliques": tree.to_networkx()}, {"cliques": [*tree.cliques, ["E"]]}, {}:
            result = solve(ASIA, evidence, root=root, **given)
            assert_like_enumeration(result, ASIA, evidence)
            half = len(result.trace.messages) // 2
            assert result.trace.cliques[result.trace.messages[half].source] == root
            assert result.trace.belief(root).normalize().allclose(fg.joint(ASIA, evidence, variables=root))
    assert "The tree that was given" in solve(RING, cliques=RINGS_TREE).trace.to_text()


def test_hugin_keeps_the_model_as_cliques_over_separators():
    trace = textbook.hugin(RING, cliques=RINGS_TREE).trace
    inward, outward = trace.absorptions
    assert outward.new_separator.values.ravel().tolist() == [600200, 1300130, 5100510, 201000]  # Koller and Friedman
    assert (outward.after * inward.after / outward.new_separator).normalize().allclose(fg.brute_force(RING).joint)


def test_a_trace_from_an_engine_is_the_textbooks():
    evidence = {"J": 1, "M": fg.Jeffrey([0.1, 0.9])}
    assert_like_enumeration(fg.sum_product(BURGLARY, evidence, trace=True), BURGLARY, evidence)
    assert str(fg.sum_product(BURGLARY, root="A", trace=True).trace) == str(
        textbook.sum_product(BURGLARY, root="A").trace
    )


@pytest.mark.parametrize("damping", [0, 0.3])
def test_loopy_bp_sends_the_engines_messages(damping):
    model = fg.potts_model((2, 3), 3, 0.7, np.random.default_rng(0).normal(size=(2, 3, 3)))
    ours, theirs = (
        solve(model, schedule="parallel", damping=damping, trace=True) for solve in (textbook.loopy_bp, fg.loopy_bp)
    )
    for sweep in 0, 1, 2, -1:
        assert all(a[2].allclose(b[2]) for a, b in zip(*(r.trace.messages(sweep) for r in (ours, theirs)), strict=True))
    assert ours.log_z == pytest.approx(theirs.log_z) and "largest change" in " ".join(str(ours.trace).split())


def test_loopy_bp_that_oscillates_says_so():
    model = fg.ising_model((3, 3), -2.0, 0.1)
    with pytest.warns(fg.ConvergenceWarning) as caught:
        assert not textbook.loopy_bp(model, schedule="parallel", max_iterations=20).converged
    assert caught[0].filename == __file__


def test_mean_field_climbs_to_the_engines_bound():
    model = fg.ising_model((3, 3), 0.2, np.random.default_rng(0).normal(size=(3, 3)))
    ours, theirs = textbook.mean_field(model, {("x", 0, 0): 1}), fg.mean_field(model, {("x", 0, 0): 1})
    assert_allclose(ours["x"], theirs["x"], atol=1e-6)
    assert ours.log_z_bounds == pytest.approx(theirs.log_z_bounds)


def test_samplers_approach_the_exact_marginals():
    bn, evidence = fg.examples.student(), {"L": 1, "S": fg.Likelihood([1, 3])}
    for result in (
        textbook.gibbs(bn, evidence, sweeps=1000, seed=0),
        textbook.likelihood_weighting(bn, evidence, size=2000, seed=0),
    ):
        assert_like_enumeration(result, bn, evidence, atol=0.06)
        assert result.converged and not result.exact


@pytest.mark.parametrize("model", [ASIA, fg.ising_model(4, 9.0)])
def test_a_chain_that_may_be_stuck_has_not_converged(model):
    for seed in range(4):
        with pytest.warns(fg.ConvergenceWarning):
            assert not textbook.gibbs(model, sweeps=50, burn_in=5, seed=seed).converged


@pytest.mark.parametrize("length", [0, 1, 4])
def test_chains_against_enumeration(length):
    random = np.random.default_rng(length)
    edges = np.where(np.eye(3), -np.inf, 500 * random.normal(size=(max(length - 1, 0), 3, 3)))
    chain = fg.LinearChain(random.normal(size=(length, 3)), edges, *random.normal(size=(2, 3)))
    paths = list(itertools.product(range(3), repeat=length))
    scores = np.array([chain.score(path) for path in paths])
    result, best = textbook.forward_backward(chain), textbook.viterbi(chain)
    assert result.log_z == pytest.approx(np.logaddexp.reduce(scores))
    for t in range(length):
        assert_allclose(
            result.nodes[t], np.bincount([path[t] for path in paths], np.exp(scores - result.log_z)), atol=1e-12
        )
    assert best == paths[scores.argmax()] and best.log_weight == pytest.approx(scores.max())
    assert_allclose([result.trace.log_alpha, result.trace.log_beta], [chain.log_alpha(), chain.log_beta()])
    assert_allclose(best.trace.log_delta, chain.log_delta())


def test_em_takes_the_engines_steps():
    bn = fg.examples.student()
    rows = fg.sample(bn, size=40, seed=0).to_pandas().astype(object).drop(columns="I")
    rows = rows.mask(np.random.default_rng(0).random(rows.shape) < 0.2)
    ours = textbook.em(bn, rows, max_iterations=3, tolerance=0)
    theirs = bn.fit(rows, start="model", max_iterations=3, tolerance=0)
    assert_allclose(ours.training.history, theirs.training.history)
    assert all(a.allclose(b) for a, b in zip(ours.factors, theirs.factors)) and bn.training is None


def test_a_copy_of_an_algorithms_file_runs_elsewhere(tmp_path):
    (tmp_path / "mine.py").write_text(inspect.getsource(inspect.getmodule(textbook.hugin)), encoding="utf-8")
    result = runpy.run_path(str(tmp_path / "mine.py"))["hugin"](RING)
    assert_like_enumeration(pickle.loads(pickle.dumps(result)), RING)
