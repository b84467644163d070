"""Log-linear models and CRFs: objectives against enumeration, gradients against finite differences."""

import math
import pickle
from itertools import product

import numpy as np
import pytest
from shared_data import needs_data

import fgraph as fg
from fgraph.learning import counts, pseudo

pytestmark = pytest.mark.usefixtures("compiled")


def loopy_model(seed=0):
    """Every kind of feature, a loop, a factor on three variables, a hard zero, a constant and a lone variable."""
    random, model = np.random.default_rng(seed), fg.LogLinear()
    x = model.add_variables("x", 4)
    model.add_variable("C", ["r", "g", "b"])
    model.add_variable("lone", 2)
    model.add_features([x, x.roll(1)], lambda a, b: a == b, weights="ring")
    model.add_features([x], [0, 1], inputs=[[1, 0], [0.2, 2], [1, 1], [0.5, 0]], weights="site")
    model.add_features(["C", x[:2]], random.random((2, 3, 2, 2)), weights="own")
    model.add_features([x[0], x[2], "C"], lambda a, b, c: {("both", c): a * b, "ring": 0.5 * a})
    model.add_features([x[2:]], [1, 0], weights="apart", shared=False)
    model.add_factor([x[3], "C"], [[1, 2, 0], [1, 1, 3]])
    model.add_factor([], 2.0)
    return model


def at(model, vector):
    parts = np.split(np.asarray(vector), np.cumsum([np.size(w) for w in model.weights.values()]))
    return model.with_weights({name: p.reshape(np.shape(w)) for (name, w), p in zip(model.weights.items(), parts)})


def flat(weights):
    return np.concatenate(list(weights.values()), None)


def check_gradient(objective, point, tolerance=1e-5):
    steps = 1e-4 * np.eye(len(point))
    slopes = [(objective(point + step)[0] - objective(point - step)[0]) / 2e-4 for step in steps]
    assert objective(point)[1] == pytest.approx(slopes, abs=tolerance, rel=tolerance)


POINT = np.random.default_rng(5).normal(0, 0.5, 10)


def draws(size, missing=0.0):
    random, rows = np.random.default_rng(0), fg.sample(at(loopy_model(), POINT), size=size, seed=1).rows()
    return [{name: state for name, state in row.items() if random.random() >= missing} for row in rows]


def test_features_mean_what_they_say():
    model, inputs = fg.LogLinear(), np.array([[1.0, 2.0], [3.0, 5.0]])
    x = model.add_variables("x", 3)
    model.add_features([x[:-1], x[1:]], inputs=inputs, weights="table")
    model.add_features([x[0]], lambda a: [a, 1 - a, 2], weights="list")
    table = np.arange(8.0).reshape(2, 2, 2)
    found = model.with_weights({"table": table, "list": [1, 10, 100]}).log_weight({"x": [0, 1, 1]})
    assert found == inputs[0] @ table[:, 0, 1] + inputs[1] @ table[:, 1, 1] + 210


@pytest.mark.parametrize("missing", [0.0, 0.4])
def test_the_exact_loss_matches_enumeration(missing):
    model, rows, weights = at(loopy_model(), POINT), draws(20, missing), np.arange(1, 21) / 7
    log_z = fg.brute_force(model).log_z
    wanted = sum(w * (log_z - fg.brute_force(model, row).log_z) for w, row in zip(weights, rows))
    assert model.objective(rows, weights=weights)(POINT)[0] == pytest.approx(wanted)
    assert model.log_likelihood(rows, weights=weights) == pytest.approx(-wanted)


@pytest.mark.parametrize("size", [1, 9])
def test_pseudo_likelihood_is_the_product_of_conditionals(size, monkeypatch):
    monkeypatch.setattr(pseudo, "_STATES_PER_PART", 30 if size > 1 else 5)
    model, rows, wanted = at(loopy_model(), POINT), draws(size), 0.0
    for row, name in product(rows, model.variables):
        others = [model.log_weight(row | {name: state}) for state in model.states(name)]
        wanted += np.logaddexp.reduce(others) - model.log_weight(row)
    assert model.objective(rows, objective="pseudo")(POINT)[0] == pytest.approx(wanted)


@pytest.mark.parametrize(("objective", "missing"), [*product(["exact", "loopy", "trw"], [0.0, 0.4]), ("pseudo", 0.0)])
def test_gradients(objective, missing):
    rows = draws(12 if objective == "exact" else 3, missing)
    check_gradient(loopy_model().objective(rows, objective=objective), POINT)


def test_bp_objectives_use_the_solvers_own_log_z():
    model, rows = at(loopy_model(), POINT), draws(1)
    losses = {name: model.objective(rows, objective=name)(POINT)[0] for name in ("exact", "loopy", "trw")}
    assert losses["loopy"] == pytest.approx(fg.loopy_bp(model).log_z - model.log_weight(rows[0]))
    assert losses["trw"] > losses["exact"] != pytest.approx(losses["loopy"])


def small_model():
    model = fg.LogLinear()
    x = model.add_variables("x", 3)
    model.add_features([x, x.roll(1)], lambda a, b: a == b, weights="agree")
    model.add_features([x], [0, 1], weights="on", shared=False)
    return model


@pytest.mark.parametrize("l2", [0.0, 2.0])
def test_every_trainer_reaches_the_optimum_where_moments_match(l2):
    model = small_model()
    x = fg.sample(at(model, [0.4, -0.5, 0.2, 0.6]), size=200, seed=0)["x"]
    fits = {name: model.fit(x, trainer=name, l2=l2) for name in ("lbfgs", "gis", "iis", "ipf")}
    for fitted in fits.values():
        assert flat(fitted.weights) == pytest.approx(flat(fits["lbfgs"].weights), abs=1e-4)
        assert fitted.training.history[-1] == pytest.approx(fits["lbfgs"].training.history[-1])
        assert fitted.training.converged and np.diff(fitted.training.history).max() < 1e-9
        pull = 2 * l2 * fitted.weights["on"] / len(x)
        assert fg.brute_force(fitted)["x"][:, 1] + pull == pytest.approx(x.mean(axis=0), abs=1e-5)
    assert fits["iis"].training.iterations < fits["gis"].training.iterations


def test_l1_gives_exact_zeros():
    model = small_model()
    x = fg.sample(at(model, [0.8, 0, 0, 0]), size=500, seed=0)["x"]
    fitted = model.fit(x, l1=25)
    assert not fitted.weights["on"].any()
    assert model.objective(x)(flat(fitted.weights))[1][0] == pytest.approx(-25, abs=1e-3)


@pytest.mark.parametrize("objective", ["exact", "pseudo"])
def test_known_weights_are_recovered_better_from_more_data(objective):
    model, errors = loopy_model(), []
    for size in (300, 100_000):
        rows = fg.sample(at(model, POINT), size=size, seed=0)
        errors.append(abs(flat(model.fit(rows, objective=objective).weights) - POINT).mean())
    assert errors[1] < 0.02 and errors[1] < errors[0] / 5


def test_a_hidden_variable_explains_a_correlation():
    model = fg.LogLinear()
    x = model.add_variables("x", 3)
    model.add_variable("H")
    model.add_features(["H", x], weights="link", shared=False)
    amounts = np.array([40, 3, 3, 3, 3, 3, 3, 40])
    rows = {"x": np.array(list(product((0, 1), repeat=3)))}
    best = (amounts * np.log(amounts / amounts.sum())).sum()
    assert model.fit(rows, weights=amounts).log_likelihood(rows, weights=amounts) == pytest.approx(best)


def test_fits_say_when_they_or_their_inference_did_not_converge():
    model, rows = loopy_model(), draws(30)
    with pytest.warns(fg.ConvergenceWarning, match="BP did not converge in .* final weights"):
        assert not model.fit(rows, objective="loopy", max_sweeps=1, max_iterations=30).training.converged
    for trainer in ("lbfgs", "gis"):
        with pytest.warns(fg.ConvergenceWarning, match="still improving"):
            assert len(model.fit(rows, trainer=trainer, max_iterations=2).training.history) == 3
    assert all(model.fit(rows, objective=name, l2=0.1).training.converged for name in ("loopy", "trw"))


@pytest.mark.parametrize("trainer", ["lbfgs", "ipf"])
def test_a_markov_network_gets_the_datas_marginals(trainer):
    mrf = fg.MarkovNetwork()
    for pair in ("AB", "BC", "CD", "DA"):
        mrf.add_factor(list(pair), np.eye(2))  # the old numbers do not matter, not even the zeros
    mrf.add_variable("E", 3)
    rows = np.random.default_rng(0).integers(0, 2, (60, 5))
    rows[:, 1] |= rows[:, 0]
    fitted = mrf.fit(rows, trainer=trainer)
    for i in range(4):
        wanted = np.bincount(2 * rows[:, i] + rows[:, (i + 1) % 4], minlength=4) / 60
        assert fg.joint(fitted, variables=list("ABCDA"[i : i + 2])).values.ravel() == pytest.approx(wanted, abs=1e-5)
    assert type(fitted) is fg.MarkovNetwork and fg.infer(fitted)["E"].values == pytest.approx([1 / 3] * 3)
    assert trainer == "lbfgs" or fitted.factors[0][1, 0] == 0
    assert mrf.factors[0][1, 0] == 0 and mrf.training is None


def test_a_markov_network_learns_a_potts_weight_and_keeps_a_constraint():
    def network(weight):
        mrf = fg.MarkovNetwork()
        x = mrf.add_variables("x", 6)
        mrf.add_factors([x[:-1], x[1:]], fg.Potts(weight))
        mrf.add_factor(x[:3], fg.Parity())
        return mrf

    fitted = network(5.0).fit(fg.sample(network(-0.7), size=20_000, seed=0))
    assert fitted.factors[0].log_values.ravel() == pytest.approx([0, 0.7, 0.7, 0], abs=0.03)
    with pytest.raises(fg.ImpossibleEvidenceError, match="row 1 is ruled out"):
        fitted.fit([[0] * 6, [1] * 6])


@pytest.mark.parametrize("trainer", ["lbfgs", "gis", "iis"])
def test_maximum_entropy(trainer):
    """Berger, Della Pietra and Della Pietra's (1996) five translations, with two constraints."""
    model = fg.LogLinear()
    model.add_variable("word", ["dans", "en", "a", "au cours de", "pendant"])
    model.add_features(["word"], lambda w: {"first": w in ("dans", "en"), "second": w in ("dans", "a")})
    p = fg.infer(fg.maximum_entropy(model, {"first": 0.3, "second": 0.5}, trainer=trainer))["word"].values
    dans = (1.8 - math.sqrt(1.8**2 - 1.2)) / 2  # the entropy is flat where 2 (0.3 - p)(0.5 - p) = p (0.2 + p)
    assert p == pytest.approx([dans, 0.3 - dans, 0.5 - dans, 0.1 + dans / 2, 0.1 + dans / 2], abs=1e-5)
    with pytest.raises(fg.ModelError, match="no distribution has these moments"):
        fg.maximum_entropy(model, {"first": 1.3, "second": 0.5}, trainer=trainer)


def chain(features):
    model = fg.LogLinear()
    y = model.add_variables("y", len(features), states=3)
    model.add_features([y], inputs=features, weights="state")
    model.add_features([y[:-1], y[1:]], weights="move")
    return model


def sequences(count=12):
    random = np.random.default_rng(0)
    y = [random.integers(0, 3, 1 + i % 4) for i in range(count)]
    return [np.eye(3)[labels][:, :2] + random.random((len(labels), 2)) for labels in y], y


def test_a_chain_built_by_hand_is_the_chain_crf():
    X, y = sequences()
    ours = fg.LogLinearCRF(chain, l2=0.5).fit(X, y)
    tokens = [[{"p": p, "q": q} for p, q in x.tolist()] for x in X]
    theirs = fg.ChainCRF(l2=0.5, all_pairs=True, transitions="all", tolerance=1e-12).fit(tokens, [list(s) for s in y])
    assert ours.training.history[-1] == pytest.approx(theirs.training.history[-1], rel=1e-7)
    ours = pickle.loads(pickle.dumps(ours))
    assert [best["y"].tolist() for best in ours.predict(X)] == [list(labels) for labels in theirs.predict(tokens)]
    penalty = 0.5 * (flat(ours.weights) ** 2).sum()
    assert penalty - ours.log_likelihood(X, y) == pytest.approx(ours.training.history[-1])


def test_a_crf_with_weights_and_missing_labels():
    X, y = sequences()
    y[3], y[5], weights = [0, None, 2, None], {("y", 1): 2}, [1, 2, 0, 1] * 3
    crf, point = fg.LogLinearCRF(chain), np.random.default_rng(0).normal(size=15)
    objective = crf.objective(X, y, weights=weights)
    check_gradient(objective, point)
    crf.weights = at(chain(X[1]), point).weights
    wanted = sum(w * crf.log_likelihood([x], [labels]) for x, labels, w in zip(X, y, weights))
    assert objective(point)[0] == pytest.approx(-wanted)


def test_an_empty_example_changes_nothing():
    X, y = sequences(4)
    crf, wanted = (fg.LogLinearCRF(chain).fit([np.zeros((0, 2)), *X], [[], *y]), fg.LogLinearCRF(chain).fit(X, y))
    assert flat(crf.weights) == pytest.approx(flat(wanted.weights))
    assert crf.predict([np.zeros((0, 2))])[0]["y"].shape == (0,)


def test_iterative_scaling_trains_a_crf_and_plans_once_for_each_structure(monkeypatch):
    X, y = sequences(8)
    best, plans, make_plan = fg.LogLinearCRF(chain, l2=5).fit(X, y), [], counts.make_plan
    monkeypatch.setattr(counts, "make_plan", lambda *arguments: plans.append(1) or make_plan(*arguments))
    monkeypatch.setenv("FGRAPH_THREADS", "1")
    scaled = fg.LogLinearCRF(chain, l2=5, trainer="iis").fit(X, y)
    assert flat(scaled.weights) == pytest.approx(flat(best.weights), abs=1e-4) and len(plans) == 4


def test_the_parameters_of_an_image_are_recovered():
    for model, fit, wanted in [
        (fg.ising_model((6, 6), 0.3, -0.1), fg.fit_ising, [0.3, -0.1]),
        (fg.auto_logistic_model((6, 6), -1.0, 0.6), fg.fit_auto_logistic, [0.6, -1.0]),
        (
            fg.potts_model((4, 4), 3, 0.7, [0.2, 0, -0.2]),
            lambda x, s, **o: fg.fit_potts(x, 3, s, **o),
            [0.7, 0.2, 0, -0.2],
        ),
    ]:
        images = fg.sample(model, size=2000, seed=0)["x"]
        for objective in ("pseudo", "exact"):
            fitted = fit(images, fg.Sites.grid(images.shape[1:]), objective=objective)
            assert flat(fitted.weights) == pytest.approx(wanted, abs=0.04)


@pytest.mark.parametrize("kind", ["GridCRF", "DiscriminativeRandomField"])
@pytest.mark.parametrize("objective", ["pseudo", "trw"])
def test_the_gradients_of_image_crfs(kind, objective):
    random = np.random.default_rng(0)
    X, y = [random.random((3, 4, 2)), random.random((2, 2, 2))], [random.integers(0, 2, (3, 4)), np.eye(2)]
    point = random.normal(0, 0.3, 8 if kind == "GridCRF" else 6)
    check_gradient(getattr(fg, kind)(objective=objective).objective(X, y), point)


def test_a_drf_without_interaction_is_logistic_regression():
    random = np.random.default_rng(0)
    image, drf = random.normal(size=(5, 6, 2)), fg.DiscriminativeRandomField(quadratic=True)
    drf.weights = {"association": np.array([0.5, 1, 0, 0, -2, 0]), "interaction": np.zeros(3)}
    score = 0.5 + image[..., 0] - 2 * image[..., 0] * image[..., 1]
    assert drf.predict_proba([image])[0][..., 1] == pytest.approx(1 / (1 + np.exp(-score)))


@needs_data
def test_image_crfs_beat_their_per_pixel_classifier_on_other_images():
    from benchmarks.learning_images import held_out_errors

    errors = held_out_errors(step=8)
    assert max(errors["GridCRF"].mean(), errors["DRF"].mean()) < 0.85 * errors["per pixel"].mean()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.add_features(["x"], [0, 1]), "name the weights"),
        (lambda m: m.add_features(["x"], [0, 1, 2], weights="w"), r"shape \(3,\)"),
        (lambda m: m.add_features(["x"], [0, math.nan], weights="w"), r"nan at \(1,\)"),
        (lambda m: m.add_features(["x"], [0, 1], inputs=[1, 2], weights="w"), "inputs have shape"),
        (lambda m: m.add_features(["x"], weights="agree"), "'agree' have shape"),
        (lambda m: m.add_features(["z"], weights="w"), "no variable 'z'"),
        (lambda m: m.with_weights({"agre": 1}), "no weights named 'agre'"),
        (lambda m: m.fit([[0, 1, 2]]), "row 0, column 'x'.*no state 2"),
        (lambda m: m.fit([[0, 1, None]], objective="pseudo"), r"row 0 has no value for \('x', 2\)"),
        (lambda m: m.fit([[0, 1, 1]], objective="bp"), "objective must be"),
        (lambda m: m.fit([[0, 1, 1]], trainer="gis", l1=1), "no l1"),
        (lambda m: m.fit([[0, 1, 1]], l3=1), "no option 'l3'"),
        (lambda m: m.fit([[0, 1, 1]], l2={"of": 1}), "no weights named 'of'"),
        (lambda m: fg.maximum_entropy(m, {"agree": 2}), "no moment is given for 'on'"),
        (lambda _: fg.fit_ising([[1, -1]], objective="exact", trainer="gis"), "'coupling' is negative"),
        (lambda _: fg.fit_ising(np.eye(2)), "no state 0"),
        (lambda _: fg.fit_ising(np.ones((60, 60)), objective="exact"), "objective='pseudo'"),
        (lambda _: fg.LogLinearCRF(chain).predict([np.ones((1, 2))]), "call fit first"),
        (lambda _: fg.LogLinearCRF(chain).fit([], []), "nothing to learn"),
        (lambda _: fg.LogLinearCRF(chain).fit([np.ones((2, 2))], [[0]]), "example 0"),
        (lambda _: fg.GridCRF().fit([np.ones((2, 2, 3)), np.ones((2, 2))], [np.eye(2)] * 2), "example 1.*1 features"),
    ],
)
def test_bad_input_is_named(call, message):
    model = small_model()
    with pytest.raises(fg.FGraphError, match=message):
        call(model)
    assert len(model.factors) == 6 and list(model.weights) == ["agree", "on"]


def test_a_value_is_not_taken_for_the_name_of_a_weight():
    model = fg.LogLinear()
    model.add_variable("A")
    with pytest.raises(fg.ModelError, match="with_weights"):
        model.add_features(["A"], [0, 1], weights=0.5)
    with pytest.raises(fg.ModelError, match="returned None"):
        model.add_features(["A"], lambda a: None, weights="w")
