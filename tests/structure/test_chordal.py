"""Cliques, chordality and triangulation, against networkx and against elimination done by the definition."""

import random
from itertools import combinations

import networkx as nx
import pytest

import fgraph as fg

GRAPHS = [nx.gnp_random_graph(seed % 10 + 1, 0.2 + seed % 7 / 10, seed) for seed in range(200)]


def fill_by_elimination(graph, order):
    graph, added = graph.copy(), set()
    assert sorted(order) == sorted(graph)
    for v in order:
        new = [pair for pair in combinations(graph[v], 2) if not graph.has_edge(*pair)]
        graph.add_edges_from(new)
        graph.remove_node(v)
        added.update(map(frozenset, new))
    return added


def test_maximal_cliques_match_enumeration():
    for graph in GRAPHS[:60]:
        subsets = (s for size in range(len(graph)) for s in combinations(graph, size + 1))
        cliques = [s for s in subsets if all(graph.has_edge(*pair) for pair in combinations(s, 2))]
        maximal = [s for s in cliques if not any(set(s) < set(other) for other in cliques)]
        assert fg.maximal_cliques(graph) == sorted(maximal)


def test_chordality_comes_with_a_proof():
    for graph in GRAPHS:
        answer = fg.is_chordal(graph)
        assert bool(answer) == nx.is_chordal(graph)
        if answer:
            assert not fill_by_elimination(graph, answer.order)
        else:
            cycle = answer.cycle
            assert len(set(cycle)) == graph.subgraph(cycle).number_of_edges() == len(cycle) >= 4
            assert all(graph.has_edge(cycle[i - 1], v) for i, v in enumerate(cycle))


@pytest.mark.parametrize("order", ["min-fill", "weighted-min-fill", "min-degree", "sweep", "auto", "shuffled"])
def test_triangulation(order):
    for graph in GRAPHS[:80]:
        before, first = graph.copy(), random.Random(0).sample(list(graph), len(graph) // 2)
        result = fg.triangulate(graph, first if order == "shuffled" else order)
        assert order != "shuffled" or list(result.order[: len(first)]) == first
        fill = fill_by_elimination(graph, result.order)
        assert set(map(frozenset, result.fill_edges)) == fill
        assert {frozenset((a, b)) for a, b, added in result.graph.edges(data="fill") if added} == fill
        assert nx.is_chordal(result.graph) and nx.utils.graphs_equal(graph, before)
        assert sorted(result.cliques) == sorted(tuple(sorted(c)) for c in nx.find_cliques(result.graph))
        assert order != "min-fill" or bool(fill) != nx.is_chordal(graph)


def test_large_and_empty_graphs():
    assert len(fg.is_chordal(nx.cycle_graph(3000)).cycle) == 3000
    assert len(str(fg.is_chordal(nx.path_graph(3000)))) < 1000
    assert fg.is_chordal(nx.Graph()) and fg.maximal_cliques(nx.Graph()) == []
    assert fg.triangulate(nx.Graph()).cliques == []


def test_refusals():
    with pytest.raises(fg.TooLargeError, match="maximal cliques"):
        fg.maximal_cliques(nx.complete_multipartite_graph(*[3] * 20))  # it has 3^20
    with pytest.raises(fg.TooLargeError, match=r"2\^100"):
        fg.triangulate(nx.star_graph(120), order=[0])
    for order, message in [("best", "min-fill"), (["A", "A"], "'A' twice"), (["Q"], "no variable 'Q'")]:
        with pytest.raises(fg.OptionError, match=message):
            fg.triangulate(fg.examples.misconception(), order)
