"""The order in which variables, states, factors and rows are given changes no answer."""

import warnings

import enumeration
import numpy as np
import pytest
from numpy.testing import assert_allclose

import fgraph as fg


def named(model, random=None):
    """Return the model with named states, and with everything in another order if `random` is given."""

    def order(items):
        items = list(items)
        return items if random is None else [items[i] for i in random.permutation(len(items))]

    other, states = type(model)(), {v: [f"s{i}" for i in range(len(model.states(v)))] for v in model.variables}
    for v in order(model.variables):
        other.add_variable(v, order(states[v]))
    for factor in order(model.factors):
        table = fg.Factor(list(factor.scope), log=factor.log_values, states={v: states[v] for v in factor.scope})
        if isinstance(model, fg.BayesianNetwork):
            other.add_cpd(factor.scope[-1], order(factor.scope[:-1]), table)
        else:
            other.add_factor(order(factor.scope), table)
    return other


def by_name(table):
    table = table.transpose(*sorted(table.scope))
    return [weight for _, weight in sorted(table.items())]


def marginals(result):
    return [p for v in sorted(result) for p in by_name(result[v])]


QUERIES = {
    "infer": lambda m, e: marginals(fg.infer(m, e)),
    "variable_elimination": lambda m, e: marginals(fg.variable_elimination(m, e, variables=[0])),
    "infer_many": lambda m, e: marginals(fg.JunctionTree(m).infer_many([e] * 9).row(4)),
    "log_partition": fg.log_partition,
    "probability": lambda m, e: fg.probability(m, {0: "s0"}, given=e),
    "joint": lambda m, e: by_name(fg.joint(m, e, variables=list(range(len(m.variables)))[:2])),
    "conditional": lambda m, e: by_name(fg.conditional(m, e, variables=[0], given=[1] * (len(m.variables) > 1))),
    "entropy": fg.entropy,
    "mutual_information": lambda m, e: fg.mutual_information(m, e, between=(0, len(m.variables) - 1)),
    "most_probable": lambda m, e: m.log_weight(fg.most_probable(m, e)),
    "marginal_map": lambda m, e: fg.marginal_map(m, e, variables=[0]).log_weight,
    "k_most_probable": lambda m, e: [best.log_weight for best in fg.k_most_probable(m, e, k=3)],
    "max_marginals": lambda m, e: marginals(fg.max_marginals(m, e)),
    "gibbs_distribution": lambda m, e: by_name(fg.gibbs_distribution(m, e, temperature=2)),
}


@pytest.mark.parametrize("kind", ["factor graph", "network"])
@pytest.mark.parametrize("query", QUERIES)
def test_exact_queries(query, kind):
    for seed in range(12):
        case = (
            enumeration.bayesian_network(seed)
            if kind == "network"
            else enumeration.factor_graph(seed, zeros=False, extreme=False)
        )
        model, shuffled = named(case.model), named(case.model, np.random.default_rng(seed))
        evidence = {v: state for v, state in next(fg.sample(model, seed=seed).rows()).items() if v % 3 == 2}
        if seed % 2 and query != "infer_many":
            evidence[0] = fg.Jeffrey(fg.infer(model.at_temperature(3), evidence)[0])
        assert_allclose(QUERIES[query](shuffled, evidence), QUERIES[query](model, evidence), atol=1e-9)


@pytest.mark.parametrize("method", [fg.loopy_bp, fg.mean_field])
def test_approximate_methods_with_one_fixed_point(method):
    for seed in range(6):
        model = enumeration.factor_graph(seed, zeros=False, extreme=False).model.at_temperature(8)
        found = [marginals(method(named(model, random))) for random in (None, np.random.default_rng(seed))]
        assert_allclose(*found, atol=1e-6)


@pytest.mark.parametrize("potential", [fg.Or(), fg.And(), fg.Parity(), fg.Exactly(1), fg.NoisyOr([0.3, 0.8], 0.1)])
def test_logical_factors_find_the_true_state(potential):
    def answer(orders):
        g = fg.FactorGraph()
        for name, way, p in zip("abc", orders, (2, 3, 5)):
            g.add_variable(name, ["no", "yes"][::way])
            g.add_factor([name], lambda state, p=p: p if state == "yes" else 1)
        g.add_factor([*"abc"], potential)
        return marginals(fg.infer(g))

    assert_allclose(answer([-1, 1, -1]), answer([1, 1, 1]))


@pytest.mark.parametrize("seed", range(4))
def test_hmms(seed):
    random, hmm = np.random.default_rng(seed), fg.HMM.random(list("abc"), list("wxyz"), seed=seed)
    s, m = random.permutation(3), random.permutation(4)
    tables = hmm.start[s], hmm.transition[np.ix_(s, s)], hmm.emission.table[np.ix_(s, m)]
    other = fg.HMM(*tables, states=[hmm.states[i] for i in s], symbols=[hmm.symbols[i] for i in m])
    x = [hmm.sample(length, seed=length)[1] for length in (5, 9, 20)]
    assert_allclose(other.smooth(x[2]), hmm.smooth(x[2])[:, s])
    assert other.viterbi(x[2]).states == hmm.viterbi(x[2]).states
    fits = [model.fit(rows, max_iterations=5, tolerance=0) for model, rows in ((hmm, x), (other, x[::-1]))]
    assert_allclose(fits[1].transition, fits[0].transition[np.ix_(s, s)])


@pytest.mark.parametrize("seed", range(4))
def test_learning_from_shuffled_rows_and_columns(seed):
    frame = fg.sample(fg.examples.student(), size=400, seed=seed).to_pandas().astype(str)
    shuffled = frame.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)
    for learn in fg.BayesianNetwork.hill_climb, fg.BayesianNetwork.chow_liu:
        assert learn(shuffled).bic(frame) == pytest.approx(learn(frame).bic(frame))
    mrf = fg.examples.student().to_markov_network()
    with warnings.catch_warnings(action="error"):
        assert_allclose(*(marginals(fg.infer(mrf.fit(rows, l2=0.1))) for rows in (frame, shuffled)), atol=1e-6)


def test_a_crf_from_shuffled_sequences_and_features():
    random = np.random.default_rng(0)
    X = [[list(random.choice(list("abcde"), 2, replace=False)) for _ in range(4)] for _ in range(12)]
    X = [[[*map(str, token)] for token in x] for x in X]
    y = [list(random.choice(["N", "V", "D"], 4)) for _ in X]
    other = fg.ChainCRF(tolerance=1e-10).fit([[token[::-1] for token in x] for x in X[::-1]], y[::-1])
    assert_allclose(other.predict_proba(X), fg.ChainCRF(tolerance=1e-10).fit(X, y).predict_proba(X), atol=1e-5)
