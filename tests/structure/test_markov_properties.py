"""Numerical independence, the Markov properties and the Hammersley-Clifford factorisation."""

import math
from fractions import Fraction
from itertools import combinations, product

import networkx as nx
import numpy as np
import pytest

import fgraph as fg

KINDS = ("pairwise", "local", "global")
RING = nx.cycle_graph("ABCD")


def random_field(seed):
    rng = np.random.default_rng(seed)
    graph, mrf = nx.gnp_random_graph(5, 0.5, seed), fg.MarkovNetwork()
    for v in graph:
        mrf.add_variable(v, list("abc"[: rng.integers(2, 4)]))
    for clique in nx.find_cliques(graph):
        mrf.add_factor(clique, log=rng.normal(size=[len(mrf.states(v)) for v in clique]))
    return graph, mrf


def uniform_on(names, *assignments):
    table = np.zeros([2] * len(names))
    for assignment in assignments:
        table[tuple(map(int, assignment))] = 1
    return fg.Factor(list(names), table)


def test_independence_matches_integer_arithmetic():
    rng, outcomes = np.random.default_rng(0), []
    for _ in range(300):
        counts = rng.integers(0, 4, (2, 1, 3, 1)) * rng.integers(0, 4, (1, 3, 3, 2))
        counts[tuple(rng.integers(0, counts.shape))] += rng.integers(0, 2) or not counts.any()
        xyz = counts.sum(3)
        expected = (xyz * xyz.sum((0, 1)) == xyz.sum(1, keepdims=True) * xyz.sum(0, keepdims=True)).all()
        answer = fg.independent(fg.Factor(list("XYZW"), counts), "X", "Y", "Z")
        assert bool(answer) == expected
        if not answer:
            x, y, z = map(answer.counterexample.get, "XYZ")
            ratio = Fraction(int(xyz[x, y, z] * xyz[..., z].sum()), int(xyz[x, :, z].sum() * xyz[:, y, z].sum()))
            assert answer.gap == pytest.approx(abs(math.log(ratio)) if ratio else math.inf)
        outcomes.append(expected)
    assert 50 < sum(outcomes) < 250


@pytest.mark.parametrize("rarity", [30, 700, 5000, 1e6])
def test_rare_states_neither_hide_nor_invent_a_dependence(rarity):
    g = fg.FactorGraph()
    for name in "XY":
        g.add_factor(["Z", name], energy=[[0, rarity], [rarity + 0.3, 2 * rarity + 0.7]])
    assert fg.independent(g, "X", "Y", "Z")
    g.add_factor(["X", "Y", "Z"], lambda x, y, z: 1.001 if x and y and z else 1)
    assert fg.independent(g, "X", "Y", "Z").counterexample == {"X": 1, "Y": 1, "Z": 1}


def test_it_refuses_where_rounding_would_hide_a_dependence():
    g = fg.FactorGraph()
    g.add_factor(["Z"], energy=[0, 1e18])
    g.add_factor(["X", "Y", "Z"], [[[1, 9], [1, 1]], [[1, 1], [1, 9]]])
    with pytest.raises(fg.RangeError, match="too coarse"):
        fg.independent(g, "X", "Y", "Z")


def test_a_rounded_table_needs_a_tolerance():
    table = fg.Factor(["A", "B"], np.outer([1 / 3, 2 / 3], [1 / 7, 6 / 7]).round(8))
    assert "differs from" in str(fg.independent(table, "A", "B"))
    assert fg.independent(table, "A", "B", tolerance=1e-6)


def test_independence_in_one_context():
    asia = fg.examples.asia()  # E is "T or L", so E=0 settles both
    assert fg.independent(asia, "T", "L", {"E": 0})
    assert not fg.independent(asia, "T", "L", {"E": 1}) and not fg.independent(asia, "T", "L", "E")
    with pytest.raises(fg.ImpossibleEvidenceError, match="E=0, T=1"):
        fg.independent(asia, "A", "S", {"E": 0, "T": 1})


def test_pairs_can_be_independent_when_sets_are_not():
    xor = uniform_on("ABC", "000", "011", "101", "110")
    assert fg.independent(xor, "A", "B") and fg.independent(xor, "A", "C")
    assert not fg.independent(xor, "A", ["B", "C"])


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("directed", [False, True])
def test_the_lists_hold_only_separations_and_the_global_one_implies_them_all(seed, directed):
    graph = nx.gnp_random_graph(5, 0.4, seed)
    graph = nx.DiGraph({v: [u for u in graph[v] if u > v] for v in graph}) if directed else graph

    def separates(x, y, given):
        if directed:
            return nx.is_d_separator(graph, x, y, given)
        rest = graph.subgraph(set(graph) - given)
        return not any(nx.has_path(rest, a, b) for a in x for b in y)

    lists = {kind: [tuple(map(set, s)) for s in fg.markov_property(graph, kind)] for kind in KINDS}
    assert all(separates(*statement) for kind in KINDS for statement in lists[kind])
    assert directed or len(lists["pairwise"]) == 10 - graph.number_of_edges()
    for roles in product("xyz-", repeat=5):
        x, y, given = ({v for v in graph if roles[v] == role} for role in "xyz")
        if len(x) == 1 and y and separates(x, y, given):
            sides = [pair for a, b, z in lists["global"] if z == given for pair in [(a, b), (b, a)]]
            assert any(x <= a and y <= b for a, b in sides)


@pytest.mark.parametrize("seed", range(8))
def test_a_field_is_markov_for_its_graph_and_for_no_smaller_one(seed):
    graph, mrf = random_field(seed)
    smaller = nx.restricted_view(graph, [], list(graph.edges)[:1])
    for kind in KINDS:
        assert fg.is_markov(mrf, kind=kind) and not fg.is_markov(mrf, smaller, kind)


@pytest.mark.parametrize("kind", KINDS)
def test_a_bayesian_network_is_markov_for_its_graph(kind):
    assert fg.is_markov(fg.examples.asia(), kind=kind)


def test_zeros_pull_the_three_properties_apart():
    def verdicts(table, graph):
        return [bool(fg.is_markov(table, graph, kind)) for kind in KINDS]

    one_edge = nx.empty_graph("XYZ")
    one_edge.add_edge("Y", "Z")
    assert verdicts(uniform_on("XYZ", "000", "111"), one_edge) == [True, False, False]
    assert verdicts(uniform_on("ABCD", "0000", "1111"), nx.Graph(["AB", "CD"])) == [True, True, False]
    assert verdicts(fg.examples.moussouris(), RING) == [True, True, True]


@pytest.mark.parametrize("seed", range(10))
def test_hammersley_clifford_recovers_the_graph_and_the_distribution(seed):
    graph, mrf = random_field(seed)
    table = fg.brute_force(mrf).joint
    for result in (fg.hammersley_clifford(table), fg.hammersley_clifford(mrf, graph, reference={0: "b"})):
        assert nx.utils.edges_equal(fg.interaction_graph(result).edges, graph.edges)
        assert result.states(0) == mrf.states(0)
        rebuilt = fg.brute_force(result)
        assert rebuilt.z == pytest.approx(1)
        np.testing.assert_allclose(rebuilt.joint.values, table.values, rtol=1e-11)


def test_the_potentials_are_those_of_moebius_inversion():
    logs = np.log(np.random.default_rng(0).dirichlet(np.ones(12))).reshape(2, 3, 2)
    factors = fg.hammersley_clifford(fg.Factor([0, 1, 2], log=logs), reference={1: 2}).factors
    assert len(factors) == 8
    for factor in factors:
        for states in np.ndindex(factor.shape):
            pairs, expected = list(zip(factor.scope, states)), 0
            for size in range(len(pairs) + 1):
                for subset in combinations(pairs, size):
                    cell = {0: 0, 1: 2, 2: 0} | dict(subset)
                    expected += (-1) ** (len(pairs) - size) * logs[tuple(cell.values())]
            assert factor.log_values[states] == pytest.approx(expected, abs=1e-12)


def test_hammersley_clifford_says_why_it_refuses():
    with pytest.raises(fg.ModelError, match=r"P\(A=0, B=0, C=1, D=0\) = 0. No factorisation"):
        fg.hammersley_clifford(fg.examples.moussouris(), RING)
    with pytest.raises(fg.ModelError, match=r"P\(x=1, y=1\) = 0$"):  # this one does factorise
        fg.hammersley_clifford(fg.examples.joint_and_marginal_maxima(), nx.Graph(["xy"]))
    with pytest.raises(fg.ModelError, match=r"not Markov for the graph: A ⊥ D \| B, C fails: P"):
        fg.hammersley_clifford(fg.examples.misconception(), nx.path_graph("ABCD"))


MRF, PAIR = fg.examples.misconception(), fg.Factor(["A", "B"], [[1, 2], [3, 4]])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: fg.independent(PAIR, "A", "Q"), fg.EvidenceError, "no variable 'Q'"),
        (lambda: fg.independent(PAIR * 0, "A", "B"), fg.ModelError, "weight zero"),
        (lambda: fg.independent(PAIR, "A", "B", tolerance=math.nan), fg.OptionError, "tolerance"),
        (lambda: fg.independent(RING, "A", "B"), fg.ModelError, "a Factor or a model"),
        (lambda: fg.is_markov(fg.examples.ising_torus(100)), fg.TooLargeError, r"limit is 2\^20"),
        (lambda: fg.is_markov(PAIR), fg.ModelError, "no graph of its own"),
        (lambda: fg.is_markov(PAIR, RING), fg.ModelError, "no variable 'C', 'D'"),
        (lambda: fg.is_markov(MRF, nx.Graph(["AB", "BC"])), fg.ModelError, "no node for 'D'"),
        (lambda: fg.markov_property(RING, "Local"), fg.OptionError, "'pairwise', 'local', 'global'"),
        (lambda: fg.markov_property(nx.path_graph(13), "global"), fg.TooLargeError, "up to 12"),
        (lambda: fg.markov_property(nx.path_graph(10, nx.DiGraph), "global"), fg.TooLargeError, "up to 9"),
        (lambda: fg.hammersley_clifford(PAIR, nx.DiGraph(["AB"])), fg.ModelError, "undirected"),
        (lambda: fg.hammersley_clifford(PAIR, reference={"A": 2}), fg.EvidenceError, "'A' has no state 2"),
        (
            lambda: fg.hammersley_clifford(fg.Factor(range(13), np.ones([2] * 13)), nx.complete_graph(13)),
            fg.TooLargeError,
            "4,096 cliques",
        ),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()
