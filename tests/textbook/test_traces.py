"""The data in a trace: against the textbooks, against its own formulas, and against enumeration."""

import math
from functools import reduce
from itertools import combinations
from operator import mul

import networkx as nx
import numpy as np
import pytest
from trace_cases import random_case

import fgraph as fg
from fgraph.core.traces import FactorNode

SEEDS = range(40)


def ones(g, names):
    return fg.Factor(list(names), np.ones([len(g.states(name)) for name in names]))


def joint_weights(g, evidence):
    table = reduce(mul, g.factors, ones(g, g.variables))
    for name, seen in evidence.items():
        weights = seen.weights if isinstance(seen, fg.Likelihood) else np.eye(len(g.states(name)))[seen]
        table = table * fg.Factor([name], weights)
    return table


def onto(factor, names, maximize=False):
    others = [name for name in factor.scope if name not in names]
    return (factor.max_out if maximize else factor.sum_out)(others).transpose(list(names))


def assert_same(found, expected):
    assert set(found.scope) == set(expected.scope)
    np.testing.assert_allclose(found.transpose(list(expected.scope)).values, expected.values, rtol=1e-10)


def assert_inputs_come_first(trace):
    when = {(m.source, m.target): i for i, m in enumerate(trace.messages)}
    assert len(when) == len(trace.messages)
    for i, message in enumerate(trace.messages):
        assert all(when[m.source, m.target] < i for m in trace.inputs(message))
        assert message.inward == (i < len(when) / 2) == (i < when[message.target, message.source])


def test_calibrated_clique_tree_of_koller_and_friedman():
    trace = fg.infer(fg.examples.misconception(), order=["A", "C", "B", "D"], trace=True).trace
    assert trace.cliques == [("A", "B", "D"), ("B", "C", "D")]
    assert trace.belief(0).values.ravel().tolist() == [600000, 300030, 5000500, 1000, 200, 1000100, 100010, 200000]
    assert trace.belief(1).values.ravel().tolist() == [300100, 1300000, 300100, 130, 510, 100500, 5100000, 100500]
    assert trace.separator_belief(0, 1).values.ravel().tolist() == [600200, 1300130, 5100510, 201000]
    assert float(trace.total) == 7201840


@pytest.mark.parametrize(
    ("order", "involved", "width"),
    [("CDIHGSL", "CD DGI GIS GHJ GJLS JLS JL", 3), ("GISLHCD", "DGHIJL DHIJLS DHJLS DHJL DHJ CD DJ", 5)],
)
def test_elimination_tables_of_koller_and_friedman(order, involved, width):
    trace = fg.variable_elimination(
        fg.examples.extended_student(), variables=["J"], order=list(order), trace=True
    ).trace
    assert [step.variable for step in trace.steps] == list(order)
    assert ["".join(sorted(step.involved)) for step in trace.steps] == involved.split()
    assert [step.entries for step in trace.steps] == [
        math.prod(3 if name == "G" else 2 for name in scope) for scope in involved.split()
    ]
    assert trace.width == width


@pytest.mark.parametrize("maximize", [False, True])
def test_messages_on_a_forest_follow_their_formulas(maximize):
    for seed in SEEDS:
        g, evidence = random_case(seed, loops=False)
        root = g.variables[seed % len(g.variables)]
        trace = (fg.max_product if maximize else fg.sum_product)(g, evidence, root=root, trace=True).trace
        assert trace.roots[0] == root
        assert len(trace.messages) == 2 * sum(len(node.scope) for node in trace.factors)
        assert_inputs_come_first(trace)
        for message in trace.messages:
            from_factor = isinstance(message.source, FactorNode)
            start = message.source.table if from_factor else ones(g, [message.source])
            product = reduce(mul, (m.values for m in trace.inputs(message)), start)
            variable = message.target if from_factor else message.source
            assert_same(message.values, onto(product, [variable], maximize))
        joint = joint_weights(g, evidence)
        assert_same(trace.total, onto(joint, [], maximize))
        for name, belief in trace.beliefs.items():
            assert_same(belief, reduce(mul, (m.values for m in trace.arriving(name)), ones(g, [name])))
            assert_same(belief.normalize(), onto(joint, [name], maximize).normalize())


def test_backtracking_chooses_a_best_state_at_every_step():
    for seed in SEEDS:
        g, evidence = random_case(seed, loops=False)
        best = fg.max_product(g, evidence, trace=True)
        trace, fixed = best.trace, {}
        for factor, given, chosen in trace.backtracking:
            assert given.items() <= fixed.items() and not chosen.keys() & fixed.keys()
            if factor is None:
                scores = trace.beliefs[next(iter(chosen))]
            else:
                below = (m.values for m in trace.arriving(factor) if m.inward)
                scores = reduce(mul, below, factor.table).reduce(given)
            assert scores[chosen] == pytest.approx(scores.values.max())
            fixed |= chosen
        assert fixed == dict(best)
        assert best.weight == pytest.approx(joint_weights(g, evidence).values.max())


def test_elimination_steps_follow_their_formulas():
    for seed in SEEDS:
        g, evidence = random_case(seed, loops=True)
        query = list(g.variables[: seed % 3])
        trace = fg.variable_elimination(g, evidence, variables=query or None, trace=True).trace
        waiting = list(trace.factors)
        for step in trace.steps:
            assert set(step.used) == {node for node in waiting if step.variable in node.scope}
            product = reduce(mul, (node.table for node in step.used), ones(g, [step.variable]))
            assert (set(step.involved), step.entries) == (set(product.scope), product.values.size)
            assert_same(step.new.table, product.sum_out(step.variable))
            waiting = [node for node in waiting if node not in step.used] + [step.new]
        assert set(waiting) == set(trace.remaining)
        certain = {name: 0 for name in g.variables if len(g.states(name)) == 1}
        assert trace.observed == certain | {name: s for name, s in evidence.items() if isinstance(s, int)}
        assert set(trace.result.scope) == set(query) - set(trace.observed)
        assert_same(trace.result, onto(joint_weights(g, evidence), trace.result.scope))


def test_junction_tree_has_the_structure_of_the_textbook():
    for seed in SEEDS:
        g, evidence = random_case(seed, loops=True)
        trace = fg.infer(g, evidence, order=list(g.variables) if seed % 2 else None, trace=True).trace
        graph = nx.empty_graph(g.variables)
        graph.add_edges_from(pair for factor in g.factors for pair in combinations(factor.scope, 2))
        assert set(map(frozenset, trace.moral_edges)) == set(map(frozenset, graph.edges))
        for _, a, b in trace.fill_edges:
            assert not graph.has_edge(a, b)
            graph.add_edge(a, b)
        assert nx.is_chordal(graph)
        assert sorted(map(sorted, trace.cliques)) == sorted(map(sorted, nx.find_cliques(graph)))

        cliques = [set(clique) for clique in trace.cliques]
        shared = {(i, j): len(a & b) for (i, a), (j, b) in combinations(enumerate(cliques), 2) if a & b}
        assert trace.clique_graph == shared
        overlaps, tree = nx.empty_graph(len(cliques)), nx.empty_graph(len(cliques))
        overlaps.add_weighted_edges_from((i, j, weight) for (i, j), weight in shared.items())
        tree.add_edges_from(trace.separators)
        assert nx.is_forest(tree)
        assert all(set(names) == cliques[i] & cliques[j] for (i, j), names in trace.separators.items())
        assert sum(map(len, trace.separators.values())) == nx.maximum_spanning_tree(overlaps).size("weight")
        for name in g.variables:  # running intersection
            assert nx.is_connected(tree.subgraph(i for i, clique in enumerate(cliques) if name in clique))

        placed = [(node, clique) for nodes, clique in zip(trace.assignment, cliques) for node in nodes]
        assert all(set(node.scope) <= clique for node, clique in placed)
        assert sorted(id(node) for node, _ in placed) == sorted(id(n) for n in trace.factors if n.scope)


@pytest.mark.parametrize("maximize", [False, True])
def test_junction_tree_messages_and_beliefs(maximize):
    for seed in SEEDS:
        g, evidence = random_case(seed, loops=True)
        trace = (fg.most_probable if maximize else fg.infer)(g, evidence, trace=True).trace
        assert_inputs_come_first(trace)
        for message in trace.messages:
            product = reduce(mul, (m.values for m in trace.inputs(message)), trace.potential(message.source))
            shared = set(trace.cliques[message.source]) & set(trace.cliques[message.target])
            assert_same(message.values, onto(product, list(shared), maximize))
        joint = joint_weights(g, evidence)
        assert_same(trace.total, onto(joint, [], maximize))
        for i, clique in enumerate(trace.cliques):
            assert_same(trace.belief(i).normalize(), onto(joint, clique, maximize).normalize())
            for name in clique:
                assert_same(trace.beliefs[name], onto(trace.belief(i), [name], maximize))
        for (i, j), names in trace.separators.items():
            assert_same(trace.separator_belief(i, j), onto(trace.belief(i), names, maximize))
            assert_same(trace.separator_belief(i, j), onto(trace.belief(j), names, maximize))


@pytest.mark.parametrize("method", ["sum_product", "variable_elimination", "infer"])
def test_a_trace_does_not_change_the_marginals(method):
    for seed in SEEDS:
        g, evidence = random_case(seed, loops=method != "sum_product")
        plain, traced = (getattr(fg, method)(g, evidence, trace=flag) for flag in (False, True))
        assert plain.trace is None
        assert traced.log_z == pytest.approx(plain.log_z)
        assert traced.log_z == pytest.approx(math.log(joint_weights(g, evidence).values.sum()))
        for name in g.variables:
            assert_same(traced[name], plain[name])


@pytest.mark.parametrize("method", ["max_product", "most_probable"])
def test_a_trace_does_not_change_the_best_weight(method):
    for seed in SEEDS:
        g, evidence = random_case(seed, loops=method != "max_product")
        plain, traced = (getattr(fg, method)(g, evidence, trace=flag) for flag in (False, True))
        assert traced.log_weight == pytest.approx(plain.log_weight)
        assert joint_weights(g, evidence)[traced] == pytest.approx(plain.weight)


def test_any_clique_can_be_the_root():
    for seed in SEEDS[:15]:
        trace = fg.infer(*random_case(seed, loops=True), trace=True).trace
        for i, clique in enumerate(trace.cliques):
            rooted = trace.rooted_at(clique[::-1])
            assert_inputs_come_first(rooted)
            assert all(message.inward for message in rooted.arriving(i))
            assert list(rooted.separators) == [(m.source, m.target) for m in rooted.messages if m.inward]
            assert all(rooted.message(m.source, m.target) is m.values for m in trace.messages)
    with pytest.raises(KeyError, match="no clique 'C9'; 0 is C1"):
        trace.belief("C9")


def test_loopy_messages_follow_the_parallel_rule():
    g, evidence = fg.FactorGraph(), {"C": fg.Likelihood([1, 4])}
    for scope in "AB", "A", "BC", "CDA":
        g.add_factor(list(scope), np.random.default_rng(len(g.factors)).random([2] * len(scope)))
    trace = fg.loopy_bp(g, evidence, schedule="parallel", damping=0, trace=True).trace
    own = {name: ones(g, [name]) for name in "BD"} | {"A": g.factors[1], "C": fg.Factor(["C"], [1, 4])}
    sent = {(f, name): ones(g, [name]) for f in (0, 2, 3) for name in g.factors[f].scope}

    def by_hand(f, name):
        others = [v for v in g.factors[f].scope if v != name]
        heard = [message for (e, v), message in sent.items() if e != f and v in others]
        return reduce(mul, heard + [own[v] for v in others], g.factors[f]).marginal(name).normalize()

    for sweep in range(3):
        sent = {edge: by_hand(*edge) for edge in sent}
        assert [(node.number, name) for node, name, _ in trace.messages(sweep)] == list(sent)
        for (f, name), expected in sent.items():
            assert_same(trace.message(f"f{f + 1}", name, sweep), expected)


@pytest.mark.filterwarnings("ignore::fgraph.ConvergenceWarning")
@pytest.mark.parametrize("schedule", ["sequential", "residual"])
@pytest.mark.parametrize("method", [fg.loopy_bp, fg.loopy_max_product])
def test_loopy_beliefs_are_the_products_of_the_messages(method, schedule):
    ring = fg.examples.misconception()
    trace = method(ring, schedule=schedule, damping=0.3, max_iterations=2, tolerance=0, trace=True).trace
    for i, sweep in enumerate(trace.sweeps):
        for name in ring.variables:
            product = reduce(mul, (values for _, to, values in trace.messages(i) if to == name))
            assert_same(sweep.beliefs[name], product.normalize())
