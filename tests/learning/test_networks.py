"""Learning Bayesian networks, against closed forms and plain enumeration."""

import math
from itertools import combinations, permutations, product

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from shared_data import NETWORKS, needs_data

import fgraph as fg
from fgraph.core.data import read_data
from fgraph.learning import counts
from fgraph.learning.hill_climbing import FamilyScores


def frame(bn, size, missing=0.0, seed=0):
    table = pd.DataFrame(dict(fg.sample(bn, size=size, seed=seed))).astype(object)
    return table.mask(np.random.default_rng(seed).random(table.shape) < missing)


def tables(bn):
    return np.concatenate([bn.cpd(name).values for name in bn.variables], None)


def em_step_by_enumeration(bn, rows, weights):
    """Return the log-likelihood, and the tables after one step."""
    names = bn.variables
    worlds = [dict(zip(names, states)) for states in product(*map(bn.states, names))]
    chances = np.exp([bn.log_weight(world) for world in worlds])
    expected, total = np.zeros(len(worlds)), 0.0
    for row, weight in zip(rows.to_dict("records"), weights):
        fits = chances * [all(pd.isna(v) or world[k] == v for k, v in row.items()) for world in worlds]
        expected, total = expected + weight * fits / fits.sum(), total + weight * math.log(fits.sum())
    found = []
    for name in names:
        table, family = np.zeros(bn.cpd(name).values.shape), (*bn.parents(name), name)
        for world, amount in zip(worlds, expected):
            table[tuple(bn.states(v).index(world[v]) for v in family)] += amount
        found.append(table / table.sum(axis=-1, keepdims=True))
    return total, np.concatenate(found, None)


PAIRS = {"A": ["a", "a", "a", "b"], "B": ["x", "x", "y", "y"]}


def test_counting_and_priors(both_modes):
    def fit(**options):
        return fg.BayesianNetwork().fit(PAIRS, edges=[("A", "B")], **options)

    assert tables(fit()) == pytest.approx([3 / 4, 1 / 4, 2 / 3, 1 / 3, 0, 1], abs=0)
    assert tables(fit(pseudo_count=1)) == pytest.approx([4 / 6, 2 / 6, 3 / 5, 2 / 5, 1 / 3, 2 / 3])
    assert tables(fit(equivalent_sample_size=4)) == pytest.approx([5 / 8, 3 / 8, 3 / 5, 2 / 5, 1 / 3, 2 / 3])
    assert tables(fit(pseudo_count={"A": [1, 5]})) == pytest.approx([0.4, 0.6, 2 / 3, 1 / 3, 0, 1])
    assert tables(fit(weights=[1, 0, 3, 4])) == pytest.approx([0.5, 0.5, 0.25, 0.75, 0, 1])
    likelihood = math.log(0.5 * 0.5 * 0.25 * 0.25)
    assert fit().log_likelihood(PAIRS) == pytest.approx(likelihood) == fit().training.history[-1]
    assert fit().bic(PAIRS) == pytest.approx(likelihood - 1.5 * math.log(4))
    assert fit().log_likelihood([{"A": "b", "B": "x"}]) == fit().log_likelihood([{"A": "b", "B": "x"}, {}]) == -math.inf


def test_every_form_of_data_gives_the_same_network():
    bn = fg.examples.sprinkler()
    before, rows = tables(bn), frame(bn, 40, 0.2)
    floats = rows.astype(float)
    forms = [
        rows[rows.columns[::-1]],
        floats,
        rows.astype("Int64"),
        rows.astype("category"),
        rows.to_dict("records"),
        [{k: v for k, v in row.items() if v == v} for row in rows.to_dict("records")],
        rows.to_dict("list"),
        floats.to_numpy(),
        np.ma.masked_array(floats.fillna(7).to_numpy(), floats.isna()),
        floats.to_numpy().tolist(),
        rows.assign(id=range(40)),
        fg.Dataset(rows),
    ]
    wanted = tables(bn.fit(rows, max_iterations=2, tolerance=0))
    for form in forms:
        assert tables(bn.fit(form, max_iterations=2, tolerance=0)) == pytest.approx(wanted, abs=1e-12)
    assert (tables(bn) == before).all() and bn.training is None


@pytest.mark.parametrize("size", [5, 300], ids=["row by row", "in chunks"])
def test_an_em_step_matches_enumeration(size, compiled):
    bn = fg.examples.student()
    rows, weights = frame(bn, size, 0.5), np.random.default_rng(1).uniform(0.1, 3, size)
    fitted = bn.fit(rows, weights=weights, start="model", max_iterations=1, tolerance=0, pseudo_count=0)
    with np.errstate(invalid="ignore"):
        likelihood, wanted = em_step_by_enumeration(bn, rows, weights)
    assert fitted.training.history[0] == pytest.approx(likelihood) == bn.log_likelihood(rows, weights=weights)
    assert tables(fitted)[wanted == wanted] == pytest.approx(wanted[wanted == wanted], abs=1e-12)


def test_rows_whose_chances_are_too_far_apart_for_floats(compiled):
    bn = fg.BayesianNetwork()
    bn.add_cpd("C", table=[0.5, 0.5])
    for i in range(6):
        bn.add_cpd(i, ["C"], [[1, 1e-90], [1, 2e-90]])
    rows = [dict(enumerate(bits)) for bits in product((0, 1), repeat=6)]
    fitted = bn.fit(rows, start="model", max_iterations=1, tolerance=0)
    posteriors = [2 ** sum(row.values()) / (1 + 2 ** sum(row.values())) for row in rows]
    assert fitted.cpd("C")[1] == pytest.approx(np.mean(posteriors), rel=1e-9)


@needs_data
def test_chunks_and_single_rows_agree_on_alarm(compiled, monkeypatch):
    bn = fg.read(NETWORKS["alarm"])
    rows, options = frame(bn, 300, 0.2), {"max_iterations": 2, "tolerance": 0}
    together = bn.fit(rows, **options)
    monkeypatch.setattr(counts, "rows_per_chunk", lambda *_: 1)
    assert tables(bn.fit(rows, **options)) == pytest.approx(tables(together), abs=1e-9)
    assert together.training.history[-1] == pytest.approx(fg.JunctionTree(together).infer_many(rows).log_z.sum())


def test_the_error_falls_as_incomplete_data_grow(compiled):
    bn = fg.examples.student()
    fits = [bn.fit(frame(bn, size, 0.3)) for size in (200, 20_000)]
    errors = [abs(tables(fitted) - tables(bn)).mean() for fitted in fits]
    assert errors[1] < 0.01 and errors[1] < errors[0] / 4
    assert all(f.training.converged and np.diff(f.training.history).min() > -1e-8 for f in fits)


def test_a_hidden_class_is_found_from_uniform_tables(compiled):
    truth, blank = fg.BayesianNetwork(), fg.BayesianNetwork()
    truth.add_cpd("H", table=[0.3, 0.7])
    for name in "ABCD":
        truth.add_cpd(name, ["H"], [[0.9, 0.1], [0.2, 0.8]])
    blank.add_variable("H", 2)
    rows = frame(truth, 20_000).drop(columns="H")
    fitted = blank.fit(rows, edges=truth.edges, restarts=1)
    assert sorted(fitted.cpd("H").values) == pytest.approx([0.3, 0.7], abs=0.02)
    assert fitted.log_likelihood(rows) >= truth.log_likelihood(rows)
    with pytest.warns(fg.ConvergenceWarning, match="EM did not converge in 2"):
        assert not blank.fit(rows, edges=truth.edges, max_iterations=2).training.converged


def test_a_wide_noisy_or_has_a_likelihood(compiled):
    bn = fg.BayesianNetwork()
    for i in range(40):
        bn.add_cpd(i, table=[0.9, 0.1])
    bn.add_cpd("Y", list(range(40)), fg.NoisyOr([0.5] * 40, 0.0))
    assert bn.log_likelihood([{"Y": 0}, {"Y": 0, 0: 0}]) == pytest.approx(79 * math.log(0.95) + math.log(0.9))
    with pytest.raises(fg.TooLargeError, match="every CPD as a table"):
        bn.fit([{"Y": 0}])


def test_many_states():
    rows = {"A": list(range(300)) + [299], "B": [0] * 300 + [1]}
    assert fg.BayesianNetwork().fit(rows, edges=[("A", "B")]).cpd("B").values[299].tolist() == [0.5, 0.5]


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([{"W": 1}, {"W": 2}], {}, "row 1, column 'W'.*no state 2"),
        (pd.DataFrame({"W": [1, -1]}, index=["p", "q"]), {}, "row q, column 'W'"),
        ([{"W": [0, 1]}], {}, "row 0, column 'W'"),
        ({"w": [1]}, {}, "did you mean 'W'"),
        ([dict.fromkeys("CSRW", 1), {"Wet": 1}], {}, "no variable 'Wet'"),
        ([], {}, "nothing to learn"),
        ([{"W": None}], {}, "nothing to learn"),
        ("data.csv", {}, "read_csv"),
        (np.zeros((3, 5)), {}, r"need \(rows, 4\)"),
        ({"W": [1], "R": [0, 1]}, {}, "different lengths"),
        ({"W": [1, 0]}, {"weights": [1, -1]}, "row 1: the weight"),
        ({"W": [1, 0]}, {"weights": [1, math.nan]}, "row 1: the weight"),
        ({"W": [1, 0]}, {"weights": [1]}, "there are 2 rows"),
        (pd.DataFrame({"W": [1, 0]}), {"weights": pd.Series([1, 2], index=[1, 0])}, "another index"),
        ({"W": [1, 0]}, {"weights": "n"}, "no column 'n'"),
        ({"W": [1]}, {"pseudo_count": -1}, "pseudo_count"),
        ({"W": [1]}, {"pseudo_count": {"W": [1, 2, 3]}}, "pseudo_count of 'W'"),
        ({"W": [1]}, {"edges": [("W", "R"), ("R", "W")]}, "cycle"),
        ({"W": [1]}, {"edges": [("H", "W")]}, "'H' has no column"),
        ([{"W": 1}, {"W": 1, "S": 0, "R": 0}], {"start": "model"}, "row 1 is impossible"),
    ],
)
def test_bad_input_is_named(rows, options, message):
    with pytest.raises(fg.FGraphError, match=message):
        fg.examples.sprinkler().fit(rows, **options)


def test_chow_liu_is_the_best_of_all_trees(compiled):
    rows = fg.Dataset(fg.sample(fg.examples.sprinkler(), size=300, seed=3))
    trees = [nx.Graph(edges) for edges in combinations(combinations("CSRW", 2), 3)]
    fits = [
        fg.BayesianNetwork().fit(rows, edges=nx.bfs_edges(tree, "C")).log_likelihood(rows)
        for tree in trees
        if len(tree) == 4 and nx.is_tree(tree)
    ]
    found = fg.BayesianNetwork.chow_liu(rows, root="W")
    assert len(fits) == 16 and found.log_likelihood(rows) == pytest.approx(max(fits)) and not found.parents("W")
    gappy = fg.BayesianNetwork.chow_liu(frame(fg.examples.sprinkler(), 3000, 0.1))
    assert gappy.training.method == "EM" and ("R", "W") in gappy.edges


def test_bdeu_is_the_chance_of_each_row_given_those_before(both_modes):
    bn = fg.examples.student()
    data, cards = read_data(bn._variables, frame(bn, 30)), bn.pack().cards
    seen, total = np.full(cards[:3], 5 / cards[:3].prod()), 0.0
    for a, b, c in data.codes[:3].T:
        total += math.log(seen[a, b, c] / seen[a, b].sum())
        seen[a, b, c] += 1
    scores = FamilyScores(data, cards, 5.0, 9, *np.zeros((2, 5, 5), bool))
    first, both = frozenset([0]), frozenset([0, 1])
    assert scores.score(2, both) == pytest.approx(total)
    assert scores.score(2, first) + scores.gains(2, first)[1] == pytest.approx(total)


def test_the_gain_of_a_parent_is_the_change_in_bic(both_modes):
    bn, weights = fg.examples.student(), np.random.default_rng(0).uniform(0, 3, 60)
    rows, names = frame(bn, 60), bn.variables
    data = read_data(bn._variables, rows, weights)
    gains = FamilyScores(data, bn.pack().cards, 0.0, 9, *np.zeros((2, 5, 5), bool)).gains(2, frozenset([0]))

    def bic(*parents):
        edges = [(names[u], names[2]) for u in parents]
        return bn.fit(rows, edges=edges, weights=weights).bic(rows, weights=weights)

    assert gains[[0, 1, 3, 4]] == pytest.approx(np.array([bic(), bic(0, 1), bic(0, 3), bic(0, 4)]) - bic(0))


def test_turning_arcs_gets_past_the_greedy_maximum(compiled):
    truth = fg.examples.student()
    rows = frame(truth, 5000)
    best, greedy = truth.fit(rows).bic(rows), []
    for columns in [*permutations(rows.columns)][::7]:
        assert fg.BayesianNetwork.hill_climb(rows[[*columns]]).bic(rows) == pytest.approx(best)
        greedy.append(fg.BayesianNetwork.hill_climb(rows[[*columns]], patience=0).bic(rows))
    assert min(greedy) < best - 1


def test_hill_climbing_ends_where_no_move_helps(compiled):
    rows = fg.Dataset(fg.sample(fg.examples.student(), size=2000, seed=1))
    found = fg.BayesianNetwork.hill_climb(rows)
    edges, score, tried = set(found.edges), found.bic(rows), 0
    for u, v in permutations(found.variables, 2):
        if nx.is_directed_acyclic_graph(nx.DiGraph(other := list((edges - {(v, u)}) ^ {(u, v)}))):
            assert found.fit(rows, edges=other).bic(rows) <= score + 1e-6
            tried += 1
    assert tried > 10


def test_hill_climbing_keeps_to_its_rules(compiled):
    rows, climb = fg.sample(fg.examples.sprinkler(), size=5000, seed=0), fg.BayesianNetwork.hill_climb
    a, b = np.random.default_rng(0).integers(0, 2, (2, 500))
    assert climb({"A": a, "B": b, "C": a | b}, score="bdeu").edges == [("A", "C"), ("B", "C")]
    found = climb(rows, required=[("W", "C")], forbidden=[("R", "W"), ("W", "R")], max_parents=1)
    assert ("W", "C") in found.edges and not {("R", "W"), ("W", "R")} & set(found.edges)
    assert max(len(found.parents(name)) for name in found.variables) == 1
    with pytest.raises(fg.ModelError, match="cycle"):
        climb(rows, required=[("W", "C"), ("C", "W")])
    with pytest.raises(fg.EvidenceError, match="row 1 has no value for 'B'"):
        climb([{"A": 0, "B": 1}, {"A": 1}])
    with pytest.raises(fg.EvidenceError, match="numbers of cases"):
        climb(PAIRS, weights=[0.25] * 4)
