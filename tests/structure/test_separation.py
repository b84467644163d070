"""Separation and Markov blankets, against networkx and against checking every trail by the definition."""

import random
from itertools import combinations

import networkx as nx
import numpy as np
import pytest

import fgraph as fg


def random_question(seed, directed):
    rng = random.Random(seed)
    nodes = rng.sample("ABCDEFGH", rng.randint(3, 8))
    graph = nx.DiGraph() if directed else nx.Graph()
    graph.add_nodes_from(sorted(nodes))
    density = rng.uniform(0.2, 0.6)
    graph.add_edges_from(pair for pair in combinations(nodes, 2) if rng.random() < density)
    rng.shuffle(nodes)
    a, b = rng.choice([(1, 2), (1, 2), (1, 3), (2, 3), (2, 4)])
    return graph, set(nodes[:a]), set(nodes[a:b]), {v for v in nodes[b:] if rng.random() < 0.4}


def blocking(graph, trail, given):
    def blocks(before, v, after):
        if graph.is_directed() and graph.has_edge(before, v) and graph.has_edge(after, v):
            return not given & ({v} | nx.descendants(graph, v))
        return v in given

    return tuple(step[1] for step in zip(trail, trail[1:], trail[2:]) if blocks(*step))


def all_trails(graph, x, y, given):
    paths = (path for start in x for path in nx.all_simple_paths(graph.to_undirected(), start, y))
    return {tuple(p): blocking(graph, p, given) for p in paths if not (x | y) & set(p[1:-1])}


@pytest.mark.parametrize("directed", [True, False])
def test_answers_and_reasons_match_the_definition(directed):
    outcomes = []
    for seed in range(400):
        graph, x, y, given = question = random_question(seed, directed)
        answer, trails = (fg.d_separated if directed else fg.separated)(*question), all_trails(*question)
        active = [trail for trail, blockers in trails.items() if not blockers]
        assert bool(answer) == (not active), seed
        assert not directed or bool(answer) == nx.is_d_separator(graph, x, y, given)
        assert dict(answer.trails()) == trails
        if active:
            assert answer.active_trail in active and len(answer.active_trail) == min(map(len, active))
        else:
            assert answer.active_trail is None
            assert all(blockers[0] in answer.blockers for blockers in trails.values()), seed
        assert ("holds" in str(answer)) == bool(answer)
        outcomes.append(bool(answer))
    assert 80 < sum(outcomes) < 320


def test_d_separation_is_independence_for_generic_tables():
    rng = np.random.default_rng(0)
    for seed in range(100):
        graph, x, y, given = random_question(seed, directed=True)
        bn = fg.BayesianNetwork()
        for v in nx.topological_sort(graph):
            bn.add_cpd(v, list(graph.pred[v]), rng.dirichlet([1, 1], [2] * graph.in_degree(v)))
        assert bool(fg.d_separated(bn, x, y, given)) == bool(fg.independent(bn, x, y, given)), seed


def test_a_markov_blanket_separates_and_no_part_of_it_does():
    for seed in range(100):
        graph, x, _, _ = random_question(seed, directed=True)
        blanket = set(fg.markov_blanket(graph, x))
        rest = set(graph) - x - blanket
        assert not rest or nx.is_d_separator(graph, x, rest, blanket)
        assert not any(nx.is_d_separator(graph, x, rest | {v}, blanket - {v}) for v in blanket)
    assert fg.markov_blanket(fg.examples.hamming_code(), "x5") == ("x1", "x2", "x3")


def test_moralising_loses_an_independence_and_says_so():
    bn = fg.examples.fuel_gauge()
    assert fg.d_separated(bn, "B", "F") and not fg.separated(bn, "B", "F")
    assert "moral graph" in str(fg.separated(bn, "B", "F"))
    assert nx.utils.graphs_equal(fg.moral_graph(bn), fg.interaction_graph(bn))


def test_a_large_graph_gets_a_short_reason():
    mrf = fg.examples.ising_torus(40)
    walls = [("s", i, j) for i in range(40) for j in (10, 30)]
    answer = fg.separated(mrf, ("s", 0, 0), ("s", 20, 20), walls)
    assert answer and set(answer.blockers) == set(walls)
    assert str(answer).endswith("... and 16 more variables") and "s[0,10]" in str(answer)
    assert ("s", 0, 10) in fg.separated(mrf, ("s", 0, 0), ("s", 20, 20), walls[1:]).active_trail
    chain = fg.d_separated(nx.path_graph(3000, nx.DiGraph), 0, 2999)
    assert len(chain.active_trail) == 3000 and len(str(chain)) < 5000


def test_exponentially_many_trails_are_not_listed():
    graph = nx.DiGraph([*combinations(range(40), 2), (39, "end")])
    answer = fg.d_separated(graph, 0, "end", 39)
    assert answer.blockers == (39,) and len(str(answer).splitlines()) == 4
    assert next(answer.trails()) == ((0, 39, "end"), (39,))


def test_arrays_evidence_and_odd_names():
    g = fg.FactorGraph()
    x = g.add_variables("x", shape=5)
    g.add_factors([x[:-1], x[1:]], fg.Potts(1.0))
    assert fg.separated(g, x[:2], x[3:], {x[2]: 1})
    html = fg.separated(nx.path_graph(["<b>", "雨", "$x"]), "<b>", "$x", "雨")._repr_html_()
    assert "<b>" not in html and "&lt;b&gt; - 雨 - $x" in html
    assert "no trail joins them" in str(fg.separated(nx.empty_graph("AB"), "A", "B"))


@pytest.mark.parametrize(
    ("question", "message"),
    [
        (("D", "Q"), "no variable 'Q'"),
        (("D", "D"), "'D' is in both x and y"),
        (("D", "S", ["G", "S"]), "'S' is in both y and given"),
        (([], "S"), "x needs at least one variable"),
        (("D", "S", {"G": fg.Likelihood([1, 2, 3])}), "soft evidence on 'G'"),
    ],
)
def test_bad_questions(question, message):
    with pytest.raises(fg.EvidenceError, match=message):
        fg.d_separated(fg.examples.student(), *question)


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (fg.examples.misconception(), "use separated"),
        (nx.DiGraph(["AB", "BA"]), "cycle A -> B -> A"),
        (nx.DiGraph(["AB", "BB"]), "joins 'B' to itself"),
        ([("A", "B")], "a model or a networkx graph, not list"),
    ],
)
def test_bad_graphs(graph, message):
    with pytest.raises(fg.ModelError, match=message):
        fg.d_separated(graph, "A", "B")


def test_every_verdict_compares_as_its_truth():
    asia = fg.examples.asia()
    true = [fg.d_separated(asia, "A", "S"), fg.independent(asia, "A", "S"), fg.is_markov(asia, kind="local")]
    false = [fg.separated(asia, "A", "S"), fg.independent(asia, "A", "T"), fg.is_chordal(asia)]
    assert true == [True] * 3 and false == [False] * 3 and true[0] != false[0] and true[0] == true[1]
    assert {*true, *false} == {True, False}


def test_a_missing_value_is_not_an_observation():
    asia = fg.examples.asia()
    for question in fg.d_separated, fg.independent:
        assert question(asia, "T", "L", {"E": None, "X": np.nan}) and not question(asia, "T", "L", {"E": {1}})
        with pytest.raises(fg.EvidenceError, match="soft evidence on 'E'"):
            question(asia, "T", "L", {"E": {0, 1}})


def test_a_question_sees_the_model_as_it_is_then():
    g = fg.FactorGraph()
    g.add_factor(["A", "B"], np.ones((2, 2)))
    g.add_variable("C")
    before = fg.separated(g, "A", "C")
    fg.interaction_graph(g).add_edge("A", "C")  # the user's own copy
    assert fg.separated(g, "A", "C")
    g.add_factor(["B", "C"], np.ones((2, 2)))
    assert fg.separated(g, "A", "C").active_trail == ("A", "B", "C") and "no trail" in str(before)
