"""Linear-chain CRFs, against finite differences, enumeration and CRFsuite."""

import collections
import itertools
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fgraph as fg
from fgraph.inference.chains import tokens as features
from fgraph.inference.chains.vocabulary import Vocabulary
from fgraph.learning.chain_likelihood import ChainLikelihood
from fgraph.learning.lbfgs import lbfgs

ONE_WEIGHT = fg.ChainCRF.from_weights("XY", {("a", "X"): 1})


def data(count=12, seed=0):
    hmm, random = fg.HMM.random("ABC", "uvwxyz", seed=1), np.random.default_rng(seed)
    samples = [hmm.sample(int(random.integers(1, 7)), seed=random) for _ in range(count)]
    X = [[{"w": w, "size": random.random(), "E": {"w": w}, "odd": w in "uw"} for w in x.tolist()] for _, x in samples]
    return X, [y.tolist() for y, _ in samples]


@pytest.mark.parametrize("edge_prefix", [None, "E"])
@pytest.mark.parametrize("spread", [1, 300])
def test_the_loss_is_by_enumeration_and_its_gradient_by_differences(both_modes, edge_prefix, spread):
    X, y = data(4)
    X, y = [*X, []], [*y, []]
    objective = ChainLikelihood(X, y, all_pairs=True, transitions="all", min_count=1, edge_prefix=edge_prefix)
    random = np.random.default_rng(0)
    weights, crf = spread * random.normal(size=objective.size), fg.ChainCRF()
    (loss, gradient), crf._weights = objective(weights), objective.model(weights)
    expected = 0.0
    for chain, labels in zip(map(crf.chain, X), y):
        scores = [*map(chain.score, itertools.product(crf.classes_, repeat=len(chain)))]
        expected += np.logaddexp.reduce(scores) - chain.score(labels)
    assert loss == pytest.approx(expected) == -crf.log_probability(X, y).sum()
    for step in 1e-5 * random.normal(size=(5, objective.size)):
        change = (objective(weights + step)[0] - objective(weights - step)[0]) / 2
        assert change == pytest.approx(gradient @ step, rel=1e-5)


@pytest.mark.parametrize(("l1", "l2", "dense"), [(0, 1, False), (0, 0.1, True), (0.5, 0.01, False)])
def test_it_reaches_the_optimum_of_crfsuite(compiled, tmp_path, l1, l2, dense):
    peer = pytest.importorskip("pycrfsuite")
    (X, y), trainer, tagger = data(60), peer.Trainer(verbose=False), peer.Tagger()
    trainer.set_params({"c1": l1, "c2": l2, "epsilon": 1e-9, "delta": 1e-12})
    trainer.set_params({"feature.possible_states": dense, "feature.possible_transitions": dense})
    for pair in zip(X, y):
        trainer.append(*pair)
    trainer.train(str(tmp_path / "model"))
    tagger.open(str(tmp_path / "model"))
    crf = fg.ChainCRF(l1=l1, l2=l2, all_pairs=dense, transitions="all" if dense else "seen", tolerance=1e-11).fit(X, y)
    assert crf.training.history[-1] == pytest.approx(trainer.logparser.last_iteration["loss"], abs=1e-4)
    ours, theirs = ({(f.feature, f.label): f.weight for f in crf.top_features(None)}, tagger.info().state_features)
    assert ours == pytest.approx(theirs, abs=5e-3)
    for x in data(10, seed=1)[0]:
        assert crf.tag(x) == tagger.tag(x)
        marginals = [[tagger.marginal(label, t) for label in crf.classes_] for t in range(len(x))]
        assert_allclose(crf.predict_proba([x])[0], marginals, atol=1e-4)


def test_transitions_can_depend_on_the_input():
    X = [[["first:" + a], *([f"B:{c}"] for c in rest)] for a in "01" for rest in itertools.product("01", repeat=3)]
    y = [[*itertools.accumulate((int(token[0][-1]) for token in x), lambda a, b: a ^ b)] for x in X]
    assert fg.ChainCRF(l2=0.01, edge_prefix="B").fit(X, y).score(X, y) == 1
    assert fg.ChainCRF(l2=0.01).fit(X, y).score(X, y) < 0.7


def test_li_hang_by_named_weights(both_modes):
    nodes, edges = [(1, 0.5), (0.8, 0.5), (0.8, 0.5)], {1: [[0.6, 1], [1, 0]], 2: [[0, 1], [1, 0.2]]}
    crf = fg.ChainCRF.from_weights(
        [1, 2],
        state={(f"t{t}", y + 1): nodes[t][y] for t in range(3) for y in range(2)},
        edge={(f"t{t}", a + 1, b + 1): edges[t][a][b] for t in edges for a in range(2) for b in range(2)},
    )
    x = [["t0"], ["t1"], ["t2"]]
    assert crf.predict([x, [], x]) == [[1, 2, 1], [], [1, 2, 1]]
    assert_allclose([crf.chain(x).log_z, fg.log_partition(crf.to_factor_graph(x))], 5.564463061, atol=1e-9)
    assert [tuple(entry) for entry in crf.top_features(2, label=2)] == [("t1", 1, 2, 1), ("t2", 1, 2, 1)]


def test_dense_vectors_are_features_named_by_column(both_modes):
    random = np.random.default_rng(0)
    X = [random.normal(size=(n, 3)) for n in (4, 1, 6)]
    y = [(x[:, 0] > 0).astype(int) for x in X]
    named = [[dict(zip("012", row)) for row in x] for x in X]
    fits = [fg.ChainCRF().fit(each, y) for each in (X, named, [x.tolist() for x in X])]
    assert_allclose([crf.training.history[-1] for crf in fits], fits[0].training.history[-1])
    assert fits[0].predict(X) == fits[1].predict(named) == fits[2].predict(X)
    for x, message in (X[0][:, :2], "not vectors of 2 numbers"), (named[0], "not named features"):
        with pytest.raises(fg.EvidenceError, match=f"reads vectors of 3 numbers, {message}"):
            fits[0].tag(x)


@pytest.mark.parametrize("l1", [0, 0.1])
def test_a_huge_feature_does_not_hide_the_others(l1):
    x, y = np.array([[1e6, 1], [3e6, 0], [2e6, 1], [1e6, 0]]), [list("XYXY")] * 3
    with_it, without = (fg.ChainCRF(l1=l1).fit([each] * 3, y).training for each in (x, x[:, 1:]))
    assert with_it.converged and with_it.history[-1] < without.history[-1]


def test_rare_pairs_can_be_left_out():
    X, y = [[["a", "b"], ["a"], ["a"]]], [["X", "X", "Y"]]
    for options, kept in (
        ({}, {"aX", "aY", "bX"}),
        ({"min_count": 2}, {"aX"}),
        ({"min_count": 3, "all_pairs": True}, {"aX", "aY"}),
    ):
        assert {f.feature + f.label for f in fg.ChainCRF(**options).fit(X, y).top_features()} == kept
    assert not fg.ChainCRF(transitions="none").fit(X, y).transition_weights.any()
    assert fg.ChainCRF(l1=10).fit(X, y).top_features() == []


def test_the_weights_do_not_depend_on_the_threads(compiled, monkeypatch):
    X, y = data(100)
    found = []
    for threads in "13":
        monkeypatch.setenv("FGRAPH_THREADS", threads)
        crf = fg.ChainCRF(max_iterations=5, tolerance=0, l2=150).fit(iter(X * 150), y * 150)
        found.append(crf.top_features(None))
    assert found[0] == found[1]
    assert crf.predict(X * 150) == [*map(crf.tag, X)] * 150
    small = fg.ChainCRF(max_iterations=5, tolerance=0, l2=1).fit(X, y)
    assert_allclose(150 * small.training.history, crf.training.history, rtol=1e-9)


NAMES = ["a", "", "a:b", "a:b:c", "é雨", "k:é", "x" * 300, "\udc80", "n", "k:"]
SHARED = ["a", "n"]


@pytest.mark.parametrize(
    ("tokens", "is_plain"),
    [
        ([NAMES, (), ("a", "a", "unknown", "a:"), [], tuple(NAMES * 30)], True),
        ([{"a": "b", "a:b": "c", "k": "é"}, {}, {"k": "", "n": -2.5, "a": True, "": False}, {"n": -7}], False),
        ([{"a": "b:c", "n": 2**31 - 1}, {"a:": "b", "x" * 300: 1e-300}, {"n": 5e-324, "a": 300}], False),
        ([{"a": f"{t}", "k": "é", f"{t}": "a\0", "n": t / 7} for t in range(50)], False),
        ([SHARED, SHARED], True),
        ([{"n": 1}] * 2, False),
        ([["a\0n", "n"]], False),
        ([{"n": 1}, ["a"]], False),
        ([{"a": [], "n": 2}], False),
        ([{"a": ["b"], "n": 2}], False),
        ([{"a": {"b": ["c"]}}, {"n": 2**40}], False),
        ([{"a", "n"}], False),
        ([{"n": np.float64(2)}], False),
        ([collections.Counter("aan"), [np.str_("a")]], False),
    ],
)
def test_the_compiled_look_up_agrees_with_the_plain_one(compiled, tokens, is_plain):
    def table(found):
        values = found.values if len(found.values) else np.ones(len(found.ids))
        sums = np.bincount(found.owners * 99 + found.ids, values, 99 * len(tokens))
        return sums.reshape(-1, 99)[:, : len(NAMES)].tolist()

    vocabulary = Vocabulary(NAMES)
    assert (vocabulary._encode_compiled(tokens, None) is not None) == is_plain
    expected = table(features.encode([tokens], vocabulary._lookup, None))
    assert table(vocabulary.encode([tokens], None)) == expected and np.any(expected)


def test_a_known_name_may_hold_the_separator(compiled):
    crf = fg.ChainCRF.from_weights("XYZ", {("a\0b", "Y"): 1, ("b", "Z"): 1})
    assert crf.tag([["a\0b"], ["b"], ["a"]]) == ["Y", "Z", "X"]


def test_an_impossible_sequence_is_named(both_modes):
    crf = fg.ChainCRF.from_weights("X", {("a", "X"): 1}, {("X", "X"): -np.inf})
    with pytest.raises(fg.ImpossibleEvidenceError, match="sequence 2 is impossible: at position 1"):
        crf.predict([[["a"]], [], [["a"], ["a"]]])


def test_unseen_features_extreme_values_and_pickling(both_modes):
    crf = pickle.loads(pickle.dumps(ONE_WEIGHT))
    assert_allclose(*crf.predict_proba([[["a", "new"]], [["a"]]]))
    assert crf.predict_proba([[{"a": 1e4}]])[0].tolist() == [[1, 0]]
    assert crf.log_probability([[{"a": 1e4}]], [["Y"]]) == -1e4
    assert (crf.tag([]), crf.predict([]), crf.predict([[]])) == ([], [], [[]])


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([[["a"], {"a": np.nan}]], "position 1 of sequence 0: feature 'a' is nan"),
        ([[], [{"new": np.inf}]], "position 0 of sequence 1: feature 'new' is inf"),
        ([[{"a": 10**400}]], "feature 'a' is inf"),
        ([[{"a": None}]], "feature 'a' is None"),
        ([["cat"]], "it is 'cat', but must be a list"),
        ([[["a", 3]]], "name must be a string, not 3"),
        ([[{3: 1.0}]], "name must be a string, not 3"),
        ([{"a": 1}], "sequence 0 of X must be a list"),
        ([[[1.0, 2.0], [1.0]]], "position 1 of sequence 0: .* vector of 2 numbers"),
    ],
)
def test_bad_tokens(both_modes, X, message):
    for call in (ONE_WEIGHT.predict, lambda X: fg.ChainCRF().fit(X, [["X"] * len(x) for x in X])):
        with pytest.raises(fg.EvidenceError, match=message):
            call(X)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fg.ChainCRF().fit([], []), "no labels"),
        (lambda: fg.ChainCRF().fit([[["a"], ["b"]]], [["X"]]), "sequence 0 has 2 tokens, but 1 labels"),
        (lambda: fg.ChainCRF().fit([[["a"]]] * 2, [["X"]]), "2 sequences of tokens, but 1 of labels"),
        (lambda: fg.ChainCRF().fit([[["a"], ["b"]]], [["X", None]]), "label None at position 1"),
        (lambda: fg.ChainCRF(l2=-1).fit([[["a"]]], [["X"]]), "l2 must be"),
        (lambda: fg.ChainCRF(transitions="some").fit([[["a"]]], [["X"]]), "transitions must be"),
        (lambda: fg.ChainCRF().predict([]), "no weights yet"),
        (lambda: fg.ChainCRF().set_params(c2=1), "no option 'c2'"),
        (lambda: ONE_WEIGHT.log_probability([[["a"]]], [["Z"]]), "unknown label 'Z' at position 0 of sequence 0"),
        (lambda: fg.ChainCRF.from_weights("XY", {("a", "Z"): 1}), "unknown label 'Z'"),
        (lambda: fg.ChainCRF.from_weights("XY", {("a", "X"): np.nan}), "is nan"),
        (lambda: fg.ChainCRF.from_weights("XY", {"aX": 1}), r"must be \(feature, label\)"),
    ],
)
def test_bad_calls(call, message):
    with pytest.raises(fg.FGraphError, match=message):
        call()


def test_a_fit_that_is_cut_off_says_so():
    with pytest.warns(fg.ConvergenceWarning, match="L-BFGS did not converge in 2 iterations"):
        crf = fg.ChainCRF(max_iterations=2).fit(*data())
    assert not crf.training.converged and (np.diff(crf.training.history) < 0).all()


def test_grid_search(compiled):
    selection = pytest.importorskip("sklearn.model_selection")
    X, y = data(60)
    search = selection.GridSearchCV(fg.ChainCRF(), {"l1": [1e6, 0.01]}, cv=3, error_score="raise").fit(X, y)
    assert search.best_params_ == {"l1": 0.01}
    assert search.predict(X) == fg.ChainCRF(l1=0.01).fit(X, y).predict(X)


def test_a_small_job_imports_nothing_heavy():
    code = (
        "import sys, fgraph as fg; fg.ChainCRF().fit([[['a'], ['b']]], [['X', 'Y']]).predict([[['a']]]);"
        "fg.examples.umbrella().smooth([0, 1]); print({'numba', 'scipy', 'sklearn'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_lbfgs_on_rosenbrock_and_with_a_wrong_gradient(both_modes):
    from scipy.optimize import rosen, rosen_der

    weights, training = lbfgs(lambda w: (rosen(w), rosen_der(w)), np.array([-1.2, 1]), tolerance=1e-12)
    assert_allclose(weights, 1, atol=1e-5)
    assert training.converged
    _, training = lbfgs(lambda w: (rosen(w), -rosen_der(w)), np.array([-1.2, 1]))
    assert not training.converged and "gradient is not zero" in training.reason


def test_owl_qn_solves_the_lasso():
    random = np.random.default_rng(0)
    A, b = random.normal(size=(40, 15)), random.normal(size=40)
    weights, _ = lbfgs(lambda w: (((A @ w - b) ** 2).sum(), 2 * A.T @ (A @ w - b)), np.zeros(15), l1=8, tolerance=0)
    slope, used = 2 * A.T @ (A @ weights - b), weights != 0
    assert 0 < used.sum() < 15 and (abs(slope[~used]) <= 8).all()
    assert_allclose(slope[used], -8 * np.sign(weights[used]), atol=1e-4)
