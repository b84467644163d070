"""Data as people have it: measured, untidy, without a header, or in another shape."""

import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fgraph as fg
from fgraph.cli import main
from fgraph.learning import counts

BN = fg.BayesianNetwork


@pytest.fixture
def csv(tmp_path):
    def saved(text):
        (path := tmp_path / "a.csv").write_text(text.replace("/", "\n"), encoding="utf-8")
        return path

    return saved


def measured(rows=200):
    return pd.DataFrame(
        np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.99], [0.99, 1]], rows), columns=[*"AB"]
    )


@pytest.mark.parametrize("learn", [BN.hill_climb, BN.chow_liu, lambda rows: BN().fit(rows, edges=[("A", "B")])])
def test_measurements_are_not_states(learn, tmp_path):
    measured().to_csv(tmp_path / "a.csv", sep=";", decimal=",")
    for rows in measured(), measured(12), measured(5000).round(1), fg.read_csv(tmp_path / "a.csv"):
        with pytest.raises(fg.EvidenceError, match="column 'A' has .* different values.*bins"):
            learn(rows)
    assert learn(measured().apply(lambda column: pd.qcut(column, 3))).edges
    assert learn(measured().round() / 2).edges  # a few levels, such as doses, are states


def test_other_measurements_and_identifiers():
    whole = (measured() * 4).round().astype(int)
    for rows in whole, whole * 4 + [0, 1], (37 + 0.4 * measured()).round(1), whole.astype(str) + " kg":
        with pytest.raises(fg.EvidenceError, match="measurements.*link to 'B'"):
            BN.hill_climb(rows)
    for money in measured().map("${:.2f}".format), measured().map(Decimal):
        with pytest.raises(fg.EvidenceError, match="measurements"):
            BN().fit(money, edges=[("A", "B")])
    age = np.random.default_rng(0).integers(18, 70, 2000)
    assert len(BN.hill_climb({"age": age, "retired": age > 60, "region": np.arange(2000) % 50}).edges) == 1
    for learn in fg.MarkovChain.fit, lambda x: fg.HMM.from_labelled(x, [[0, 1] * 100]):
        with pytest.raises(fg.EvidenceError, match="measurements"):
            learn([measured().A])


@pytest.mark.parametrize(
    "text",
    [
        "2.5,0.7,oak/3.1,0.2,elm/2.5,0.9,elm",
        "yes,no/no,no/yes,yes/no,no",
        "1,0,1/0,0,1/1,1,0",
        "0,1/1,1/0,0",
        "a/b/a",
        "2020-01-01,sun/2020-01-02,rain/2020-01-03,sun",
        "p1,yes/p2,no/p10,yes",
    ],
)
def test_a_file_with_no_header_is_refused_and_takes_names(text, csv):
    with pytest.raises(fg.FormatError, match="no header.*names="):
        fg.read_csv(csv(text))
    first = text.split("/")[0].split(",")
    rows = fg.read_csv(csv(text), names=[*"XYZ"[: len(first)]])
    assert len(rows) == text.count("/") + 1 and [*next(rows.rows()).values()] == first
    assert fg.read_csv(csv(text.replace("1,0,1", "1,0,2")), header=1).names[:2] == tuple(first[:2])


@pytest.mark.parametrize(
    "text",
    [
        "A,B/A,x/B,y",
        "male,age/male,3/female,4",
        "0,1,2/a,b,c",
        "id,2019,name/a,5,b",
        "Rain,Wet/rain,wet/dry,dry",
        "land,2019,2020/a,0,1/b,1,1",
    ],
)
def test_a_header_that_is_a_little_like_data_is_one(text, csv):
    assert fg.read_csv(csv(text)).names == tuple(text.split("/")[0].split(","))


def test_a_total_is_not_a_case(csv):
    with pytest.raises(fg.FormatError, match="row 5 looks like a total"):
        fg.read_csv(csv("A,N/a,1/b,2/a,3/Total,6"))


def test_a_last_case_called_total_reads_back(tmp_path):
    fg.write_csv({"loss": ["none", "partial", "none", "total"], "b": [1] * 4}, tmp_path / "a.csv")
    assert len(fg.read_csv(tmp_path / "a.csv")) == 4
    with pytest.raises(fg.FormatError, match="end its name in .gz"):
        fg.write_csv({"b": [1]}, tmp_path / "a.csv.xz")


@pytest.mark.parametrize("cells", [["yes", "yes", "Yes", "no"], ["1", "1", "1.0", "0"]])
def test_a_network_scores_the_rows_that_it_was_fitted_on(cells):
    rows = pd.DataFrame({"a": cells})
    with pytest.warns(UserWarning, match="read"):
        bn = BN.hill_climb(rows)
    assert bn.log_likelihood(rows) == pytest.approx(np.log(0.75**3 * 0.25))


@pytest.mark.parametrize("cells", [["1", "1,000", "10"], ["3.1", "3.10", "3.2"]])
def test_different_numbers_that_look_alike_stay_apart(cells):
    with pytest.warns(UserWarning, match="kept apart"):
        assert set(BN.hill_climb({"a": cells}).states("a")) == set(cells)


def test_numbered_variables_do_not_find_a_header_among_the_data(csv):
    bn = BN()
    bn.add_cpd(0, [], [0.5, 0.5])
    bn.add_cpd(1, [], [0.5, 0.5])
    for text in "0,0/1,1/0,1/1,1/0,0", "1,0/0,0/1,1":
        with pytest.raises(fg.FormatError, match="looks like data"):
            fg.read_csv(csv(text), bn)


@pytest.mark.parametrize(
    "cells",
    [
        ["yes", "Yes", "yes", "no"],
        ["1", "1.0", "1", "0"],
        [1, "1", 1, 0],
        ["0.5", "0.50", "0.5", "2"],
        ["été", "e\u0301te\u0301", "été", "x"],
        ["north", "ｎｏｒｔｈ", "north", "south"],
        ["north", "north.", "north", "south"],
        ["New York", "new  york ", "New York", "Rome"],
    ],
)
@pytest.mark.filterwarnings("ignore:.*read .* as")
def test_spellings_of_one_value_are_one_state(cells, csv):
    text = "A,B/" + "/".join(f"{cell},b" for cell in cells)
    for rows in {"A": cells, "B": ["b"] * 4}, fg.read_csv(csv(text)):
        fitted = BN().fit(rows, edges=[("B", "A")])
        assert len(fitted.states("A")) == 2 and fitted.cpd("A")["b", cells[0]] == 0.75


def test_codes_keep_their_case_and_say_so(csv):
    with pytest.warns(UserWarning, match="'AA' and 'Aa' and 'aa'"):
        assert BN.chow_liu({"G": ["AA", "Aa", "aa"]}).states("G") == ("AA", "Aa", "aa")
    with warnings.catch_warnings(action="error"):
        assert len(BN.chow_liu(fg.read_csv(csv("A/yes/Yes/?"), literal=True)).states("A")) == 3


@pytest.mark.parametrize("mark", ["?", "NA", "nan", "NULL", "#VALUE!"])
def test_a_mark_for_a_gap_is_not_quietly_a_state(mark, csv, tmp_path):
    path = csv(f"A,B/yes,x/{mark},x/no,y/yes,y")
    for rows in fg.read_csv(path), pd.read_csv(path, keep_default_na=False):
        with pytest.raises(fg.EvidenceError, match="column 'A' has .*missing="):
            BN.chow_liu(rows)
    assert BN.chow_liu(fg.read_csv(path, missing=mark)).states("A") == ("no", "yes")
    assert main(["learn", str(path), "-o", str(tmp_path / "a.fgraph"), "--literal"]) == 0


@pytest.mark.parametrize("seed", range(6))
def test_every_form_of_the_same_rows_in_any_order_gives_the_same_fit(seed, tmp_path):
    random, student = np.random.default_rng(seed), fg.examples.student()
    truth = student if seed % 2 else fg.examples.sprinkler()
    frame = fg.sample(truth, size=80, seed=seed).to_pandas().astype(object)
    frame = frame.mask(random.random(frame.shape) < 0.15 * (seed > 1)).infer_objects()
    shuffled = frame.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)
    shuffled.to_csv(tmp_path / "pandas.csv")
    fg.write_csv(shuffled, tmp_path / "ours.csv.gz")
    forms = [shuffled, shuffled.to_dict("records"), shuffled.to_dict("list"), dict(shuffled.items())]
    forms += [shuffled.convert_dtypes(), shuffled.astype("category"), [row for _, row in shuffled.iterrows()]]
    forms += [fg.read_csv(tmp_path / name) for name in ("pandas.csv", "ours.csv.gz")]
    expected = truth.fit(frame)
    for rows in *forms, frame.to_numpy(), frame.to_numpy().tolist():
        assert truth.fit(rows).log_likelihood(frame) == pytest.approx(expected.log_likelihood(frame))
    for rows in forms:
        assert BN().fit(rows, edges=truth.edges).log_likelihood(rows) == pytest.approx(expected.log_likelihood(frame))
        assert BN.chow_liu(rows, root=truth.variables[0]).log_likelihood(rows) == pytest.approx(
            BN.chow_liu(frame).log_likelihood(frame)
        )


@pytest.mark.parametrize("series", [[[0], [1], [1]], np.array([[[0]], [[1]]]), pd.DataFrame({"x": [0, 1, 1]})])
def test_a_series_with_no_steps_is_refused(series):
    for fit in fg.examples.umbrella().fit, fg.MarkovChain.fit, lambda x: fg.HMM.from_labelled(x, x):
        with pytest.raises(fg.EvidenceError):
            fit(series)


@pytest.mark.parametrize(
    ("truth", "alike"),
    [
        ([[0.9, 0.1], [0.1, 0.9]], np.full((2, 2), 0.5)),
        (fg.GaussianEmission([1e6, 1e6 + 4], [1, 1]), fg.GaussianEmission([0, 0], [1, 1])),
        (fg.GaussianEmission([0, 5], [1, 1]), fg.GaussianEmission([0, 0.01], [100, 100])),
        (fg.PoissonEmission([2, 9]), fg.PoissonEmission([5, 5])),
    ],
)
def test_states_that_start_alike_are_parted(truth, alike):
    true = fg.HMM([0.5, 0.5], [[0.95, 0.05], [0.05, 0.95]], truth)
    x = true.sample(1000, seed=0)[1]
    for moves in np.full((2, 2), 0.5), true.transition:
        assert fg.HMM([0.5, 0.5], moves, alike).fit([x]).log_likelihood(x) > true.log_likelihood(x)


def test_hidden_states_that_start_alike_are_parted():
    def mixture(table):
        bn = BN()
        bn.add_cpd("H", [], [0.5, 0.5])
        for name in "ABC":
            bn.add_cpd(name, ["H"], table)
        return bn

    truth = mixture([[0.9, 0.1], [0.2, 0.8]])
    rows = fg.sample(truth, size=500, seed=0).to_pandas().drop(columns="H")
    assert mixture(np.full((2, 2), 0.5)).fit(rows, start="model").log_likelihood(rows) > truth.log_likelihood(rows)
    model = fg.LogLinear()
    for name in "HABC":
        model.add_variable(name)
    for name in "ABC":
        model.add_features(["H", name], weights=name)
    model = model.with_weights(dict.fromkeys("ABC", np.ones((2, 2))))
    assert model.fit(rows).log_likelihood(rows) > truth.log_likelihood(rows)


@pytest.mark.parametrize("shape", [(20, 30, 1), (20, 30), (1, 20, 30), (2, 20, 30)])
def test_probabilities_without_a_last_axis_of_labels_are_refused(shape):
    p = np.random.default_rng(0).random(shape)
    with pytest.raises(fg.ModelError, match="last"):
        fg.DenseCRF(probabilities=p / p.sum(axis=0) if shape[0] == 2 else p)


def test_em_leaves_out_the_families_that_have_no_gaps(monkeypatch):
    random = np.random.default_rng(0)
    pair = {
        "A": np.where(random.random(600) < 0.3, np.nan, random.integers(2, size=600)),
        "B": random.integers(2, size=600),
    }
    alone = BN().fit(pair, edges=[("A", "B")])
    sizes, planned = [], counts.ExpectedCounts.__init__
    monkeypatch.setattr(
        counts.ExpectedCounts,
        "__init__",
        lambda *its: (planned(*its), sizes.append((its[0].entries, len(its[2].weights))))[0],
    )
    rows = pair | {name: random.permutation(600) for name in "IJK"}
    whole = BN().fit(rows, edges=[("A", "B"), ("I", "J"), ("J", "K")])
    assert sizes == [(6, 6)]
    assert_allclose(whole.cpd("B").values, alone.cpd("B").values)
    assert whole.training.history[-1] == pytest.approx(alone.training.history[-1] - 600 * np.log(600))
