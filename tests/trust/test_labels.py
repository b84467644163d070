"""Labels and masks on users' arrays are honoured or refused. Shuffling a labelled table changes no answer."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import fgraph as fg

STATES = ["sun", "rain", "snow"]
SYMBOLS = ["walk", "shop"]
NODES = ["c", "a", "b"]
GRAPH = nx.Graph([("c", "a"), ("a", "b")])
PAIRS = [("c", "a"), ("a", "b")]
START, MOVES = [0.2, 0.3, 0.5], [[0.7, 0.2, 0.1], [0.1, 0.5, 0.4], [0.3, 0.1, 0.6]]
SHOWS = [[0.9, 0.1], [0.4, 0.6], [0.2, 0.8]]
XY, READINGS = ["x", "y"], [[0.0, 9.0], [1.0, 12.0], [4.0, 20.0], [3.0, 17.0]]
MEANS, VARIANCES = [[0, 10], [2, 15], [4, 20]], [[1, 4], [2, 9], [3, 5]]


def plain(values, *labels, **_):
    return np.array(values)


def shuffler(seed):
    """Return a function that labels an array and shuffles every labelled axis. None leaves an axis as it is."""
    random = np.random.default_rng(seed)

    def shuffled(values, *labels, names=(None, None)):
        orders = [np.arange(n) if its is None else random.permutation(n) for its, n in zip(labels, np.shape(values))]
        axes = [
            None if its is None else pd.Index([its[i] for i in order], name=name)
            for its, order, name in zip(labels, orders, names)
        ]
        moved = np.array(values)[np.ix_(*orders)]
        if len(labels) == 1:
            return pd.Series(moved, axes[0])
        frame = pd.DataFrame(moved, *axes)
        return frame.T if all(names) and random.random() < 0.5 else frame

    return shuffled


def graph(kind=fg.FactorGraph):
    model = kind()
    for name, states in ("A", STATES), ("B", STATES), ("C", SYMBOLS), ("p", 2), ("q", 2), ("r", 2):
        model.add_variable(name, states)
    return model


def after(model, change):
    change(model)
    return np.concatenate([factor.values.ravel() for factor in model.factors])


def array_of(model=None):
    model = model or fg.FactorGraph()
    return model, model.add_variables("x", 3, STATES)


def hmm(t):
    return fg.HMM(t(START, STATES), t(MOVES, STATES, STATES), t(SHOWS, STATES, SYMBOLS), states=STATES, symbols=SYMBOLS)


def gaussian_hmm(t):
    emission = fg.GaussianEmission(t(MEANS, STATES, XY), t(VARIANCES, STATES, XY))
    return fg.HMM(START, MOVES, emission, states=STATES)


def features(t):
    model = graph(fg.LogLinear)
    model.add_features(["A", "C"], t(SHOWS, STATES, SYMBOLS), weights="w")
    model.add_features(["B"], weights="table")
    return after(model.with_weights({"w": 2.0, "table": t(START, STATES)}), id)


def pseudo_counts(t):
    bn = fg.BayesianNetwork()
    bn.add_variable("A", STATES)
    bn.add_variable("C", SYMBOLS)
    counts = {"C": t(SHOWS, STATES, SYMBOLS), "A": t(START, STATES)}
    return bn.fit({"A": STATES, "C": ["walk"] * 3}, edges=[("A", "C")], pseudo_count=counts).cpd("C").values


def crf(t):
    model = fg.ChainCRF(l2=0.01).fit([t(READINGS, None, XY), t(READINGS, None, XY)], [list("aabb")] * 2)
    return model.predict_proba([t(READINGS, None, XY)])[0].round(3), model.chain(
        t(READINGS, None, XY)
    ).marginals().round(3)


def kalman(t):
    state = ["level", "slope"]
    return fg.kalman_smoother(
        t(READINGS, None, XY),
        t([[1, 1], [0, 0.9]], state, state),
        t([[1, 0], [3, 1]], XY, state),
        process_noise=t([0.1, 0.3], state),
        observation_noise=t([[1, 0.2], [0.2, 5]], XY, XY),
        initial_mean=t([1, 2], state),
    ).log_likelihood


def dense(t):
    field = fg.DenseCRF(t(np.array(MOVES)[[0, 1, 2, 0]], None, STATES), filter="exact")
    costs = t([[0, 1, 2], [1, 0, 3], [2, 3, 0]], STATES, STATES)
    field.add_kernel(t(READINGS, None, XY), t([1, 9], XY), compatibility=costs)
    return np.sort(field.infer()).round(5)


CALLS = {
    "Factor": lambda t: fg.Factor(["A", "C"], t(SHOWS, STATES, SYMBOLS), states={"A": STATES, "C": SYMBOLS}).values,
    "add_factor": lambda t: after(graph(), lambda g: g.add_factor(["A", "B"], t(MOVES, STATES, STATES, names="AB"))),
    "energy": lambda t: after(
        graph(), lambda g: g.add_factor(["A", "C"], energy=t(SHOWS, STATES, SYMBOLS, names="AC"))
    ),
    "numbered states": lambda t: after(graph(), lambda g: g.add_factor(["p"], t([1, 3], [0, 1]))),
    "rows in a list": lambda t: after(graph(), lambda g: g.add_factor(["A", "B"], [t(row, STATES) for row in MOVES])),
    "add_cpd": lambda t: after(
        graph(fg.BayesianNetwork), lambda b: b.add_cpd("B", ["A"], t(MOVES, STATES, STATES, names="AB"))
    ),
    "add_factors": lambda t: after(graph(), lambda g: g.add_factors([["A", "B"]], t(MOVES[:2], ["A", "B"], STATES))),
    "add_factors shared": lambda t: after(
        graph(), lambda g: g.add_factors([["A", "B"], "C"], t(SHOWS, STATES, SYMBOLS))
    ),
    "NoisyOr": lambda t: after(graph(), lambda g: g.add_factor([*"pqr"], fg.NoisyOr(t([0.2, 0.9], ["p", "q"])))),
    "NoisyMax": lambda t: after(
        graph(), lambda g: g.add_factor(["A", "B"], fg.NoisyMax([t(MOVES, STATES, STATES)], t(START, STATES)))
    ),
    "Cardinality": lambda t: after(
        graph(), lambda g: g.add_factor([*"pqr"], fg.Cardinality(t([1, 2, 3, 4], range(4))))
    ),
    "Allowed": lambda t: after(
        graph(), lambda g: g.add_factor([*"pqr"], fg.Allowed(t([[0, 0, 1], [0, 1, 1]], None, "pqr")))
    ),
    "Likelihood": lambda t: fg.infer(graph(), {"A": fg.Likelihood(t(START, STATES))})["A"].values,
    "Jeffrey": lambda t: fg.infer(graph(), {"A": fg.Jeffrey(t(START, STATES))})["A"].values,
    "array of likelihoods": lambda t: fg.infer(array_of()[0], {"x": fg.Likelihood(t(MOVES, None, STATES))})["x"],
    "array of states": lambda t: fg.infer(array_of()[0], {"x": t(STATES, list(array_of()[1]))})["x"],
    "MarkovChain": lambda t: fg.MarkovChain(t(MOVES, STATES, STATES), t(START, STATES), states=STATES).distribution(2),
    "HMM": lambda t: hmm(t).smooth(["walk", "shop", "shop"]),
    "CategoricalEmission": lambda t: fg.HMM(
        START, MOVES, fg.CategoricalEmission(t(SHOWS, STATES, SYMBOLS), SYMBOLS), states=STATES
    ).smooth(SYMBOLS),
    "GaussianEmission": lambda t: gaussian_hmm(t).smooth(t(READINGS, None, XY)),
    "many frames": lambda t: gaussian_hmm(t).log_likelihood_many([t(READINGS, None, XY), t(READINGS, None, XY)]),
    "PoissonEmission": lambda t: fg.HMM(START, MOVES, fg.PoissonEmission(t([1, 5, 9], STATES)), states=STATES).smooth(
        [1, 7]
    ),
    "own likelihoods": lambda t: fg.HMM(START, MOVES, states=STATES).smooth(t(np.log(MOVES), None, STATES)),
    "LinearChain": lambda t: fg.LinearChain(
        t(MOVES, None, STATES), t(MOVES, STATES, STATES), t(START, STATES), states=STATES
    ).marginals(),
    "from_matrices": lambda t: fg.LinearChain.from_matrices(
        t(START, STATES), [t(MOVES, STATES, STATES)], states=STATES
    ).marginals(),
    "features": features,
    "pseudo_count": pseudo_counts,
    "ChainCRF": crf,
    "kalman": kalman,
    "GaussianMRF": lambda t: fg.GaussianMRF(
        t([[3, 1, 0], [1, 4, 2], [0, 2, 5]], NODES, NODES), t(START, NODES)
    ).log_z(),
    "from_sites": lambda t: fg.GaussianMRF.from_sites(
        GRAPH, t([1, 5], PAIRS), t([1, 2, 3], NODES), t(START, NODES)
    ).mean(),
    "condition": lambda t: fg.GaussianMRF.from_sites(GRAPH).condition(t([1, np.nan, 7], NODES)).mean(),
    "auto_normal_model": lambda t: fg.auto_normal_model(GRAPH, 0.3, t(START, NODES)).log_density(t([1, 2, 4], NODES)),
    "manifold_ranking": lambda t: fg.manifold_ranking(GRAPH, t([1, 0, 0], NODES)),
    "ising_model": lambda t: fg.infer(fg.ising_model(GRAPH, t([1, -2], PAIRS), t(START, NODES)))["x"],
    "potts_model": lambda t: fg.infer(fg.potts_model(GRAPH, STATES, 1.0, t(MOVES, NODES, STATES)))["x"],
    "Sites.mrf": lambda t: fg.infer(
        fg.Sites.from_networkx(GRAPH).mrf(t(MOVES, NODES, STATES), t(MOVES, STATES, STATES), states=STATES)
    )["x"],
    "Sites.paint": lambda t: fg.Sites.from_labels([[5, 7], [9, 9]]).paint(t(START, [5, 7, 9])),
    "DenseCRF": dense,
}


@pytest.mark.parametrize("name", CALLS)
def test_shuffling_labelled_tables_changes_nothing(name):
    for seed in range(6):
        assert_allclose(CALLS[name](shuffler(seed)), CALLS[name](plain), rtol=1e-9)


def test_a_range_index_that_runs_backwards_is_labels():
    bn = fg.BayesianNetwork()
    bn.add_variable("X", [0, 1])
    bn.add_cpd("X", table=pd.Series([0.75, 0.25], pd.RangeIndex(1, -1, -1)))
    assert bn.cpd("X")[1] == 0.75


def test_row_numbers_are_not_labels():
    assert fg.Factor(["A"], pd.Series([0.2, 0.8]), states={"A": [True, False]})[True] == 0.2
    assert fg.MarkovChain(pd.DataFrame([[0.5, 0.5], [0, 1]], columns=["0", "1"])).states == range(2)
    days = pd.Series([*"aabab"])
    bn = fg.BayesianNetwork().fit({"today": days[:-1], "next": days[1:]}, edges=[("today", "next")])
    assert_allclose(bn.cpd("next"), [[1 / 3, 2 / 3], [1, 0]])


def test_each_sequence_may_start_its_times_afresh():
    series = pd.concat([BACKWARDS.sort_index()] * 2)
    assert_allclose(fg.MarkovChain.fit(series, lengths=[3, 3]).transition[1], [0.5, 0.5])


@pytest.mark.parametrize(
    "job",
    [
        lambda image, other: fg.restore(image, missing=other > 7),
        lambda image, other: fg.denoise(image, missing=other > 7).values,
        lambda image, other: fg.segment(image, 1 * (other == 0) + 2 * (other == 7)).values,
        lambda image, other: fg.matching_costs(image, other, 2),
        lambda image, other: bilateral(xr.concat([image, 8 - image], "label").transpose("y", "x", ...) / 8, other),
    ],
)
def test_a_second_image_is_matched_to_the_first(job):
    image = xr.DataArray([[0.0, 1, 8], [3, 4, 5], [6, 7, 2]], {"y": [1, 2, 3], "x": [4, 5, 6]})
    assert_allclose(job(image, image.T[::-1]), job(image, image), atol=1e-6)


def bilateral(energy, image):
    field = fg.DenseCRF(energy)
    field.add_bilateral(image, weight=1, color_sigma=2)
    return field.infer()


def test_the_entries_of_a_vector_are_matched():
    mean = pd.Series({"x": 0.0, "y": 9.0})
    field = fg.GaussianMRF.from_factors([fg.LinearGaussian({"p": 1}, its) for its in (mean, mean[::-1])])
    assert_allclose([field.mean("p"), field.condition({"p": mean[::-1]}).mean("p")], [[0, 9]] * 2, atol=1e-12)


def test_named_axes_say_which_variable_is_which():
    rows = pd.DataFrame({"Rain": ["no", "no", "no", "yes"], "Wet": ["no", "yes", "yes", "yes"], "Cold": list("abab")})
    counts = pd.crosstab(rows.Wet, rows.Rain)
    factor = fg.Factor(["Wet", "Rain"], counts)
    for table in counts, counts.stack(), xr.DataArray(counts), factor, factor.to_pandas(), counts.rename_axis(None):
        for how in "values", "log":
            g = fg.FactorGraph()
            g.add_factor(["Rain", "Wet"], **{how: table})
            found = (
                g.factors[0]
                if how == "values"
                else fg.Factor(["Rain", "Wet"], g.factors[0].log_values, states=factor._states)
            )
            assert (found["no", "yes"], found["yes", "no"]) == (2, 0)
    assert (
        fg.Factor(["Cold", "Rain", "Wet"], pd.crosstab([rows.Wet, rows.Cold], rows.Rain, dropna=False))[
            "b", "no", "yes"
        ]
        == 1
    )
    with pytest.raises(fg.ModelError, match="named 'Wet', 'Rain', but should be 'Rain', 'Cold'"):
        fg.Factor(["Rain", "Cold"], counts)
    with pytest.raises(fg.ModelError, match="3 entries.*4 combinations"):
        fg.Factor(["Rain", "Wet"], rows[["Rain", "Wet"]].value_counts())


def test_labels_name_the_states_of_a_chain():
    table = pd.DataFrame([[0.5, 0.5], [0.1, 0.9]], ["rain", "sun"], ["rain", "sun"])
    assert fg.MarkovChain(table, states=["sun", "rain"]).stationary() == pytest.approx([5 / 6, 1 / 6])
    assert fg.MarkovChain(table[["sun", "rain"]]).states == ("rain", "sun")
    with pytest.raises(fg.ModelError, match="only one of its sides"):
        fg.MarkovChain(table.reset_index(drop=True), states=["sun", "rain"])


def test_a_fitted_model_remembers_its_columns(tmp_path):
    frame = pd.DataFrame(READINGS, columns=XY)
    fitted = gaussian_hmm(plain).fit([frame], max_iterations=1, tolerance=0)
    tagger = fg.ChainCRF().fit([frame], [list("aabb")])
    for model, ask in (fitted, lambda m, x: m.smooth(x)), (tagger, lambda m, x: m.predict_proba([x])[0]):
        fg.write(model, tmp_path / "a.fgraph")
        assert_allclose(ask(fg.read(tmp_path / "a.fgraph"), frame[["y", "x"]]), ask(model, np.array(READINGS)))
        with pytest.raises(fg.EvidenceError, match="labels 'x', 'z'"):
            ask(model, frame.rename(columns={"y": "z"}))


def test_inputs_in_another_order_are_refused():
    def build(frame):
        model = fg.LogLinear()
        model.add_features([model.add_variables("y", len(frame))], [0, 1], inputs=frame, weights="w")
        return model

    frame = pd.DataFrame(READINGS, columns=XY)
    model = fg.LogLinearCRF(build).fit([frame], [[0, 0, 1, 1]])
    with pytest.raises(fg.ModelError, match="columns 'y', 'x' here"):
        model.predict([frame[["y", "x"]]])


SHUFFLED = pd.Series([0, 1, 1], [2, 0, 1])
BACKWARDS = pd.Series([0, 1, 1], pd.date_range("2020", periods=3)[::-1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fg.infer(fg.ising_model(3, 1), {"x": SHUFFLED}), "sort_index"),
        (lambda: fg.Factor(["A"], pd.Series([1, 2]), states={"A": [1, 0]}), "could be row numbers"),
        (lambda: fg.ising_model(nx.Graph([(0, 2), (2, 1)]), 1, pd.Series([0, 2, 1])), "could be row numbers"),
        (lambda: fg.MarkovChain.fit(BACKWARDS, lengths=[3]), "indexed by time"),
        (lambda: fg.examples.umbrella().smooth(xr.DataArray(BACKWARDS)), "indexed by time"),
        (lambda: fg.examples.umbrella().smooth(BACKWARDS.set_axis(BACKWARDS.index.date)), "indexed by time"),
        (lambda: fg.MarkovChain.fit([*"xxyyy"], lengths=pd.Series([*"aabbb"]).value_counts()), "by size"),
        (lambda: fg.Potts(SHUFFLED), "sort_index"),
        (lambda: fg.Potts(pd.Series([1, 2], PAIRS)), "go by position"),
        (lambda: fg.examples.asia().fit({"A": [0, 1, 1]}, weights=SHUFFLED), "sort_index"),
        (lambda: fg.Dataset({"A": SHUFFLED, "B": SHUFFLED.sort_index()}), "another index"),
        (lambda: fg.examples.umbrella().smooth(BACKWARDS), "indexed by time"),
        (lambda: fg.kalman_smoother(BACKWARDS, 1, 1, process_noise=1, observation_noise=1), "indexed by time"),
        (lambda: fg.HMM.from_labelled([SHUFFLED], [SHUFFLED.sort_index()]), "another index"),
        (lambda: fg.Factor(["A"], np.ma.masked_equal([1, 2], 2)), "masked"),
        (lambda: fg.Factor(["A", "B"], [[1, 1], np.ma.masked_equal([1, 2], 2)]), "masked"),
        (lambda: fg.Sites.from_labels(np.ma.masked_equal([[1, 2]], 2)), "masked"),
        (lambda: fg.Factor(["A"], np.array(["2020", "2021"], "M8[Y]")), "datetime"),
    ],
)
def test_what_cannot_be_matched_is_refused(call, message):
    with pytest.raises(fg.FGraphError, match=message):
        call()


GAPS = {
    "None": lambda values: [*values[:-1], None],
    "masked": lambda values: np.ma.masked_array(values, [0] * (len(values) - 1) + [1]),
    "masked item": lambda values: [*values[:-1], np.ma.masked],
    "NA": lambda values: pd.Series([*values[:-1], pd.NA], dtype="Int64"),
    "NaT": lambda values: [*values[:-1], pd.NaT],
}
WITH_GAPS = {
    "evidence": lambda x: fg.infer(fg.auto_logistic_model(3, 0.5, 1.0), {"x": x})["x"],
    "rows of evidence": lambda x: fg.JunctionTree(fg.examples.asia()).infer_many({"D": x})["B"],
    "column": lambda x: fg.BayesianNetwork().fit({"A": x, "B": [0, 1, 1]}, edges=[("B", "A")]).cpd("A").values,
    "row": lambda x: fg.auto_logistic_model(3, 0.5, 1.0).log_likelihood([{"x": x}]),
    "symbols": lambda x: fg.examples.umbrella().smooth(x),
    "numbers": lambda x: fg.HMM(START, MOVES, fg.GaussianEmission([0, 1, 2], [1, 1, 1])).smooth_many([x])[0],
    "kalman": lambda x: fg.kalman_smoother(x, 1, 1, process_noise=1, observation_noise=1).means,
    "field": lambda x: fg.GaussianMRF.from_sites(3).condition(x).mean(),
    "restore": lambda x: fg.restore([x, x]),
}


@pytest.mark.parametrize("gap", GAPS)
@pytest.mark.parametrize("name", WITH_GAPS)
def test_every_mark_for_a_gap_means_the_same(name, gap):
    assert_allclose(WITH_GAPS[name](GAPS[gap]([1, 0, 1])), WITH_GAPS[name]([1, 0, np.nan]))


def test_gaps_in_an_array_of_evidence_are_unobserved():
    model = fg.auto_logistic_model(3, 0.5, 1.0)
    assert_allclose(fg.infer(model, {"x": [1, None, None]})["x"], fg.brute_force(model, {("x", 0): 1})["x"])


def test_a_masked_pixel_is_missing():
    image = np.ma.masked_equal([[0, 0, 9], [0, 500, 9], [0, 0, 9]], 500)
    assert (fg.denoise(image).values == fg.denoise(image.data, missing=image.mask).values).all()
    rough = fg.DenseCRF.from_labels(np.ma.masked_equal([[0, 1, 7]], 7)).infer(0)
    assert rough.shape == (1, 3, 2) and rough[0, 2] == pytest.approx([0.5, 0.5])


def test_compare_matches_variables_and_states_by_name():
    def build(names, states):
        g = fg.FactorGraph()
        for name in names:
            g.add_variable(name, states)
        g.add_factor(fg.Factor(["A", "B"], [[9, 1], [0.5, 2]], states={"A": SYMBOLS, "B": SYMBOLS}))
        return g

    def other(model, evidence):
        return fg.infer(build("BA", SYMBOLS[::-1]), evidence)

    assert fg.compare(build("AB", SYMBOLS), methods=[other]).scores[0].largest_error < 1e-15
