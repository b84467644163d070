"""Conversions to and from the real pgmpy, pyAgrum, hmmlearn, networkx and pandas."""

import doctest
import itertools
import subprocess
import sys
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from model_zoo import gates, structured

import fgraph as fg

STATES = {"A": ["yes", "no"], "B": ["low", "mid", "high"], "C": [3, 5, 8, 9], "D": list("vwxyz")}
EVIDENCE = {"D": "x"}


def table(random, scope):
    return random.random([len(STATES[name]) for name in scope]) + 0.05


def network(kind):
    """No two variables have as many states, and no scope is in the order declared."""
    random, model = np.random.default_rng(0), kind()
    for name in "DBAC":
        model.add_variable(name, STATES[name])
    for *parents, child in "A", "AC", "B", "CABD":
        values = table(random, [*parents, child])
        if kind is fg.BayesianNetwork:
            model.add_cpd(child, parents, values / values.sum(-1, keepdims=True))
        else:
            model.add_factor([*parents, child], values)
    return model


def awkward(kind):
    """It has what neither library can hold as it stands: equal factors, a constant, a lone variable."""
    model = network(kind)
    for _ in range(2):
        model.add_factor(["A", "B"], [[1, 2, 3], [6, 5, 0]])
    model.add_factor(["C", "A"], energy=np.arange(8).reshape(4, 2) / 5)
    model.add_factor([], 7.0)
    model.add_variable("lone", 3)
    return model


GRAPHS = {
    "bayesian": lambda: network(fg.BayesianNetwork),
    "markov": lambda: awkward(fg.MarkovNetwork),
    "factor graph": lambda: awkward(fg.FactorGraph),
}


def assert_same(ours, other):
    assert other.variables == ours.variables
    assert [other.states(name) for name in other.variables] == [ours.states(name) for name in ours.variables]
    one, two = fg.brute_force(ours), fg.brute_force(other)
    assert one.log_z == pytest.approx(two.log_z, abs=1e-12)
    np.testing.assert_allclose(one.joint.values, two.joint.values, rtol=1e-12)


@pytest.mark.parametrize("name", GRAPHS)
def test_pgmpy_gives_our_answers(name):
    from pgmpy.inference import VariableElimination

    ours = GRAPHS[name]()
    theirs, result = fg.to_pgmpy(ours), fg.infer(ours, EVIDENCE)
    assert theirs.check_model()
    engine = VariableElimination(theirs.to_markov_model() if name == "factor graph" else theirs)
    for variable in "ABC":
        found = engine.query([variable], EVIDENCE, show_progress=False)
        assert found.state_names[variable] == STATES[variable]
        np.testing.assert_allclose(found.values / found.values.sum(), result[variable].values)
    if name != "bayesian":
        assert theirs.get_partition_function() == pytest.approx(fg.partition_function(ours))
    back = fg.from_pgmpy(theirs)
    assert type(back) is type(ours)
    assert_same(ours, back)


def pgmpy_network(names=("b0", "b1", "b2")):
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.models import DiscreteBayesianNetwork

    model = DiscreteBayesianNetwork([("A", "C"), ("B", "C")])
    rows = np.arange(1, 7) / 10
    model.add_cpds(
        TabularCPD("C", 2, [rows, 1 - rows], ["B", "A"], [3, 2], {"A": [0, 1], "B": list(names), "C": ["t", "f"]}),
        TabularCPD("A", 2, [[0.2], [0.8]]),
        TabularCPD("B", 3, [[0.1], [0.3], [0.6]], state_names={"B": ["b0", "b1", "b2"]}),
    )
    return model


def test_a_network_that_was_built_in_pgmpy():
    from pgmpy.inference import VariableElimination

    theirs = pgmpy_network()
    ours, engine = fg.from_pgmpy(theirs), VariableElimination(theirs)
    assert ours.parents("C") == ("B", "A") and ours.cpd("C")["b1", 0, "t"] == 0.3
    for model in ours, fg.from_pgmpy(theirs.to_markov_model()), fg.from_pgmpy(theirs.to_junction_tree()):
        for name in "AB":
            expected = fg.from_pgmpy(engine.query([name], {"C": "f"}, show_progress=False))
            np.testing.assert_allclose(fg.infer(model, {"C": "f"})[name].values, expected.values)
    assert fg.from_pgmpy(pgmpy_network(["b2", "b0", "b1"])).cpd("C")["b2", 0, "t"] == 0.1  # by name
    assert fg.from_pgmpy(fg.to_pgmpy(ours.cpd("C"))) == ours.cpd("C")


def test_pgmpy_takes_structured_factors_and_tuples_as_names():
    for ours in gates(), fg.potts_model((2, 2), ["a", "b", "c"], 0.4), fg.examples.hamming_code():
        theirs = fg.to_pgmpy(ours)
        assert theirs.check_model()
        assert_same(ours, fg.from_pgmpy(theirs))


def test_a_pgmpy_edge_without_a_factor_is_kept():
    theirs = fg.to_pgmpy(fg.examples.misconception())
    theirs.add_edge("A", "C")
    assert fg.from_pgmpy(theirs).to_networkx().has_edge("A", "C")


def test_what_pgmpy_and_we_cannot_exchange():
    from pgmpy import models

    rewired, huge = pgmpy_network(), fg.FactorGraph()
    rewired.add_edge("A", "B")
    huge.add_factor(["A"], log=[0, 1000])
    for theirs, message in [
        (models.LinearGaussianBayesianNetwork([("A", "B")]), "not LinearGaussianBayesianNetwork"),
        (models.DynamicBayesianNetwork(), "not DynamicBayesianNetwork"),
        (models.DiscreteBayesianNetwork([("A", "B")]), "no CPD for 'A', 'B'"),
        (models.DiscreteMarkovNetwork([("A", "B")]), "states are not known"),
        (pgmpy_network(["x", "y", "z"]), "'B' has states"),
        (rewired, r"CPD of 'B' has the parents \(\)"),
    ]:
        with pytest.raises(fg.ModelError, match=message):
            fg.from_pgmpy(theirs)
    for convert in fg.to_pgmpy, fg.to_pyagrum:
        with pytest.raises(fg.RangeError):
            convert(huge)
        with pytest.raises(fg.ModelError, match="not HMM; call its to_factor_graph"):
            convert(fg.examples.umbrella())


def test_a_foreign_model_is_told_its_converter(tmp_path):
    from hmmlearn.hmm import GaussianHMM

    foreign = [("hmmlearn", GaussianHMM())]
    for make in GRAPHS.values():
        foreign += [("pgmpy", fg.to_pgmpy(make())), ("pyagrum", fg.to_pyagrum(make()))]
    calls = (fg.infer, fg.most_probable, fg.JunctionTree, fg.loopy_bp, fg.sample, fg.gibbs_distribution, fg.compare)
    calls += (fg.from_networkx, fg.MarkovNetwork.from_factor_graph, lambda m: fg.write(m, tmp_path / "m.fgraph"))
    for (library, model), call in itertools.product(foreign, calls):
        with pytest.raises(fg.ModelError, match=f"fg.from_{library}"):
            call(model)
    with pytest.raises(fg.ModelError, match="fg.from_networkx"):
        fg.infer(nx.path_graph(2))


def pyagrum_marginals(model, evidence):
    import pyagrum as gum

    engine = (gum.LazyPropagation if isinstance(model, gum.BayesNet) else gum.ShaferShenoyMRFInference)(model)
    engine.setEvidence(evidence)
    engine.makeInference()
    return {name: engine.posterior(name).toarray() for name in model.names()}


@pytest.mark.parametrize("name", GRAPHS)
def test_pyagrum_gives_our_answers(name):
    ours = GRAPHS[name]()
    theirs, result = fg.to_pyagrum(ours), fg.infer(ours, EVIDENCE)
    for variable, found in pyagrum_marginals(theirs, EVIDENCE).items():
        np.testing.assert_allclose(found, result[variable].values)
    back = fg.from_pyagrum(theirs)
    assert_same(ours, back)
    assert name != "bayesian" or back.parents("D") == ("C", "A", "B")


def test_models_that_were_built_in_pyagrum():
    import pyagrum as gum

    gum.initRandom(1)
    bn = gum.fastBN("A[3]->C{x|y}<-B[2,5];C->D[0.0,1.0,2.5]<-E{1|5|9};F{0.5|1.5}->E")
    bn.addNoisyOR(gum.LabelizedVariable("N", "", 2), 0.1)
    bn.addWeightedArc("C", "N", 0.7)
    bn.addMAX(gum.RangeVariable("M", "", 0, 3))
    bn.addArcs([("A", "M"), ("B", "M")])
    for theirs in bn, gum.fastMRF("B[3]--C{x|y}--A[4];D[5]--C;A--D"):
        result = fg.infer(fg.from_pyagrum(theirs), {"C": "y"})
        for name, expected in pyagrum_marginals(theirs, {"C": "y"}).items():
            np.testing.assert_allclose(result[name].values, expected)
    ours = fg.from_pyagrum(bn)
    assert [ours.states(name) for name in "BDEF"] == [(2, 3, 4, 5), ("[0;1[", "[1;2.5]"), (1, 5, 9), (0.5, 1.5)]
    assert_same(ours, fg.from_pyagrum(fg.to_pyagrum(ours)))
    assert float(fg.from_pyagrum(gum.Tensor().fillWith(2))) == 2
    with pytest.raises(fg.ModelError, match="not InfluenceDiagram"):
        fg.from_pyagrum(gum.fastID("A->*B->$C"))


@pytest.mark.parametrize(
    ("name", "states", "text"),
    [
        (("x", 1), [0, 1], ("x[1]", (0, 1))),
        ("a\0b", [0.1, 1 / 3], ("a\\x00b", (0.1, 1 / 3))),
        ("A", [1, 0], ("A", ("1", "0"))),
        ("A", [False, True], ("A", ("False", "True"))),
        ("雨", [0, 2**40], ("雨", ("0", str(2**40)))),
    ],
)
def test_pyagrum_changes_names_only_when_asked(name, states, text):
    ours = fg.BayesianNetwork()
    ours.add_variable(name, states)
    ours.add_cpd(name, table=[0.25, 0.75])
    with pytest.raises(fg.ModelError, match="as_text=True"):
        fg.to_pyagrum(ours)
    back = fg.from_pyagrum(fg.to_pyagrum(ours, as_text=True))
    assert back.cpd(text[0]).to_dict() == dict(zip(text[1], [0.25, 0.75]))


def test_names_that_are_the_same_as_text_are_refused():
    ours = fg.MarkovNetwork()
    ours.add_factor([1, "1"], np.ones((2, 2)))
    with pytest.raises(fg.ModelError, match="not be different"):
        fg.to_pyagrum(ours, as_text=True)


@pytest.mark.parametrize("width", [1, 2, 3])
@pytest.mark.parametrize("kind", ["categorical", "poisson", "spherical", "diag", "tied", "full"])
def test_hmmlearn_gives_our_answers(kind, width):
    from hmmlearn import hmm

    random, options = np.random.default_rng(0), {"n_components": 3, "n_iter": 3, "random_state": 0}
    if kind == "categorical":
        theirs, data = hmm.CategoricalHMM(**options), random.integers(3 + width, size=(60, 1))
    elif kind == "poisson":
        theirs, data = hmm.PoissonHMM(**options), random.poisson(4, (60, width))
    else:
        theirs, data = (hmm.GaussianHMM(covariance_type=kind, **options), random.normal(size=(60, width)).cumsum(1))
    ours = fg.from_hmmlearn(theirs.fit(data))
    assert ours.log_likelihood(data) == pytest.approx(theirs.score(data))
    np.testing.assert_allclose(ours.smooth(data), theirs.predict_proba(data), atol=1e-9)
    assert ours.viterbi(data).log_weight == pytest.approx(theirs.decode(data)[0])


def test_hmmlearn_models_that_are_set_by_hand_or_refused():
    from hmmlearn import hmm, vhmm

    theirs, data = hmm.GaussianHMM(2, "spherical"), np.arange(9.0).reshape(3, 3)
    theirs.startprob_, theirs.transmat_, theirs.means_ = [0.4, 0.6], [[0.9, 0.1], [0.3, 0.7]], np.eye(2, 3)
    for model, message in [
        (theirs, "no covars_ yet"),
        (hmm.GMMHMM(), "mixtures"),
        (hmm.MultinomialHMM(), "counts"),
        (vhmm.VariationalGaussianHMM(), "distribution over parameters"),
    ]:
        with pytest.raises(fg.ModelError, match=message):
            fg.from_hmmlearn(model)
    theirs.covars_ = [2.0, 5.0]
    assert fg.from_hmmlearn(theirs).log_likelihood(data) == pytest.approx(theirs.score(data))


@pytest.mark.parametrize("make", [*GRAPHS.values(), gates, structured])
def test_networkx_round_trips(make):
    ours = make()
    back = fg.from_networkx(fg.to_networkx(ours).copy())
    assert type(back) is type(ours) and back.positions == ours.positions and len(back.factors) == len(ours.factors)
    assert_same(ours, back)


def test_plain_networkx_graphs():
    ring = fg.from_networkx(nx.cycle_graph(5), ["r", "g", "b"], edge_factor=fg.Potts(np.log(2)))
    assert fg.partition_function(ring) == pytest.approx(2**5 + 2 * 0.5**5)  # by its transfer matrix
    assert len(fg.from_networkx(nx.complete_bipartite_graph(2, 3)).edges) == 6
    pair = nx.Graph([("B", "A", {"factor": [[1, 2], [3, 4], [5, 6]]})])
    pair.add_node("B", states=3, factor=[1, 0, 1])
    assert fg.infer(fg.from_networkx(pair))["A"][0] == pytest.approx(6 / 14)
    arcs = nx.DiGraph([("B", "C"), ("A", "C")])
    fitted = fg.from_networkx(arcs).fit({"A": [0, 1, 1], "B": [0, 0, 0], "C": [1, 0, 1]})
    assert fitted.cpd("C")[{"A": 1, "B": 0, "C": 1}] == 0.5 and fitted.parents("C") == ("B", "A")
    graph = fg.to_networkx(structured())
    assert nx.is_bipartite(graph) and graph.nodes["factor", 1]["name"] == "data[1]"


def test_networkx_graphs_that_are_refused():
    cut = {name: fg.to_networkx(make()) for name, make in GRAPHS.items()}
    cut["bayesian"].remove_edge("A", "C"), cut["markov"].remove_edge("A", "C")
    cut["factor graph"].remove_edge("A", ("factor", 1))
    partial = nx.DiGraph([("A", "B")])
    partial.add_node("A", factor=[0.5, 0.5])
    for graph, message in [
        (cut["bayesian"], "CPD of 'C' has the parents"),
        (cut["markov"], "not on a clique"),
        (cut["factor graph"], "is over .* instead"),
        (partial, "but not 'B'"),
        (nx.DiGraph([(0, 1), (1, 0)]), "cycle"),
        (nx.Graph([(0, 0)]), "to itself"),
        (nx.MultiGraph(), "not MultiGraph"),
        (nx.DiGraph([(0, 1, {"factor": np.eye(2)})]), "only nodes"),
        (nx.DiGraph((i, "sink") for i in range(40)), "too many"),
    ]:
        with pytest.raises(fg.FGraphError, match=message):
            fg.from_networkx(graph)


def test_factors_and_results_as_pandas():
    model = network(fg.BayesianNetwork)
    series = model.cpd("D").to_pandas()
    assert list(series.index.names) == list("CABD") and series.to_dict() == model.cpd("D").to_dict()
    assert fg.Factor([], 2.0).to_pandas().tolist() == [2]
    result = fg.loopy_bp(model, EVIDENCE).only(["A", "C"])
    frame = result.to_pandas()
    assert frame.values.tolist() == [[name, state, p] for name in "AC" for state, p in result[name].items()]
    assert frame.attrs["exact"] is False
    best = fg.most_probable(model, EVIDENCE)
    assert best.to_pandas().to_dict() == dict(best) and best.to_pandas().attrs["exact"]
    rows = pd.DataFrame({"D": ["x", None]}, index=["Ann", "Bo"])
    frame = fg.JunctionTree(model).infer_many(rows).to_pandas()
    assert frame.loc["Ann", ("C", 8)] == pytest.approx(fg.brute_force(model, EVIDENCE)["C"][8])
    assert list(frame["B"].columns) == STATES["B"]
    scores = fg.compare(model, ["brute_force", "sum_product"]).to_pandas()
    assert scores.loc["brute_force", "largest_error"] < 1e-12 and np.isnan(scores.loc["sum_product", "log_z"])


def test_tuples_and_mixed_states_stay_as_they_are():
    model = fg.FactorGraph()
    x = model.add_variables("x", (1, 2), [(0, 0), (0, 1)])
    model.add_variable("n", [2**60 + 1, 3])
    model.add_variable("r", [0.5, 1.5])
    model.add_factors([x], [1, 3])
    result, best, samples = fg.infer(model), fg.most_probable(model), fg.sample(model, size=6, seed=0)
    assert result.to_pandas().values.tolist()[1] == [x[0, 0], (0, 1), 0.75]
    assert result[x[0, 0]].to_pandas().to_dict() == {(0, 0): 0.25, (0, 1): 0.75}
    assert best.to_pandas().to_dict() == dict(best)
    assert result.only(["n", "r"]).to_pandas()["state"].tolist() == [2**60 + 1, 3, 0.5, 1.5]
    assert samples.to_pandas().to_dict("records") == list(samples.rows())
    assert fg.JunctionTree(model).infer_many([{}]).to_pandas().columns[1] == (x[0, 0], (0, 1))


def test_rows_as_pandas():
    samples = fg.sample(network(fg.BayesianNetwork), EVIDENCE, size=5, seed=0)
    frame = samples.to_pandas()
    assert list(frame["D"].cat.categories) == STATES["D"] and frame["C"].mean() == samples["C"].mean()
    rows = [{"A": 2**60 + 1, "B": "x", "C": 0.5}, {"A": None, "B": np.nan, "C": 1.5}]
    assert list(fg.Dataset(fg.Dataset(rows).to_pandas()).rows()) == list(fg.Dataset(rows).rows())
    given = pd.DataFrame({"A": pd.Categorical(["b", None], ["b", "a"]), "B": [1.5, 2.5]}, index=[7, 9])
    pd.testing.assert_frame_equal(fg.Dataset(given).to_pandas(), given)


def test_the_examples_that_need_slow_imports():
    """They are skipped as plain doctests."""
    page = Path(__file__).parents[2] / "docs" / "neighbours.md"
    texts = [function.__doc__ for function in (fg.from_pgmpy, fg.to_pgmpy, fg.from_hmmlearn)]
    for text in *texts, page.read_text(encoding="utf-8"):
        text = text.replace("# doctest: +SKIP", "")
        examples = doctest.DocTestParser().get_doctest(text, {"fg": fg}, text[:40], None, None)
        failed, tried = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE).run(examples)
        assert tried and not failed


def test_no_neighbour_is_imported_until_it_is_needed():
    code = (
        "import sys, fgraph as fg; [getattr(fg, name) for name in fg.__all__]; fg.infer(fg.examples.asia());"
        "assert not {'pandas', 'pgmpy', 'pyagrum', 'hmmlearn'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("sparse", [False, True])
def test_a_markov_chain_is_its_state_diagram(sparse):
    import networkx as nx
    from scipy.sparse import csr_array

    table = np.array([[0.5, 0.5, 0], [0, 0, 1], [0.25, 0, 0.75]])
    graph = fg.to_networkx(fg.MarkovChain(csr_array(table) if sparse else table, [0, 1, 0], states=[*"cab"]))
    steps = {("c", "c"): 0.5, ("c", "a"): 0.5, ("a", "b"): 1, ("b", "c"): 0.25, ("b", "b"): 0.75}
    assert nx.get_edge_attributes(graph, "weight") == steps
    back = fg.from_networkx(graph)
    assert list(back.states) == [*"cab"] and back.start.tolist() == [0, 1, 0]
    assert back.transition.toarray().tolist() == table.tolist()
    graph.remove_edge("b", "b")
    with pytest.raises(fg.ModelError, match="0.25"):
        fg.from_networkx(graph)
