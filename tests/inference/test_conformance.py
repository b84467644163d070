"""The suite that every solver runs, interpreted and compiled. Add a new solver to the tables below."""

import warnings
from functools import cache, partial

import enumeration
import numpy as np
import pytest

import fgraph as fg

pytestmark = pytest.mark.usefixtures("both_modes")


def sliced(solver, model, evidence):
    """Leave too little memory, so that the solver has to condition."""
    try:
        limit = 0.9 * fg.plan(model, evidence).memory
        return solver(model, evidence, memory_limit=limit)
    except fg.TooLargeError:
        return solver(model, evidence)


def batched(solve_many, model, evidence):
    return solve_many(model, [{}, evidence, *[{}] * 7], impossible="mark").row(1)


EXACT_MARGINALS = {
    "brute_force": fg.brute_force,
    "infer": fg.infer,
    "infer sliced": partial(sliced, fg.infer),
    "infer traced": partial(fg.infer, trace=True),
    "variable_elimination": partial(fg.variable_elimination, order=[0]),
    "variable_elimination traced": partial(fg.variable_elimination, trace=True),
    "textbook variable_elimination": fg.textbook.variable_elimination,
    "textbook junction_tree": fg.textbook.junction_tree,
    "textbook hugin": fg.textbook.hugin,
    "sweep order": partial(fg.infer, order="sweep"),
    "infer in time": partial(fg.infer, time_limit=60),
    "mini_bucket, never split": fg.mini_bucket,
    "join_graph_bp, never split": fg.join_graph_bp,
    "JunctionTree": lambda model, evidence: fg.JunctionTree(model).infer(evidence),
    "infer_many": partial(batched, lambda model, rows, **k: fg.JunctionTree(model).infer_many(rows, **k)),
}
TREE_MARGINALS = {
    "sum_product": fg.sum_product,
    "textbook sum_product": fg.textbook.sum_product,
    "textbook loopy_bp": fg.textbook.loopy_bp,
    "textbook loopy_bp parallel": partial(fg.textbook.loopy_bp, schedule="parallel"),
    "loopy_bp": fg.loopy_bp,
    "loopy_bp parallel": partial(fg.loopy_bp, schedule="parallel", damping=0),
    "loopy_bp damped": partial(fg.loopy_bp, schedule="parallel", damping=0.5, tolerance=1e-12),
    "loopy_bp damped 0.2": partial(fg.loopy_bp, schedule="sequential", damping=0.2, tolerance=1e-12),
    "loopy_bp residual": partial(fg.loopy_bp, schedule="residual"),
    "loopy_bp_many": partial(batched, fg.loopy_bp_many),
}
APPROXIMATE_MARGINALS = {
    "loopy_bp": partial(fg.loopy_bp, max_iterations=20),
    "loopy_bp parallel": partial(fg.loopy_bp, schedule="parallel", max_iterations=20),
    "loopy_bp residual": partial(fg.loopy_bp, schedule="residual", max_iterations=5),
    "mean_field": partial(fg.mean_field, max_iterations=5),
    "textbook loopy_bp": partial(fg.textbook.loopy_bp, damping=0.5, max_iterations=3),
    "textbook mean_field": partial(fg.textbook.mean_field, max_iterations=3),
    "textbook gibbs": partial(fg.textbook.gibbs, sweeps=3, burn_in=1, seed=0),
    "trw_bp": partial(fg.trw_bp, max_iterations=4),
    "mini_bucket": partial(fg.mini_bucket, i_bound=2),
    "join_graph_bp": partial(fg.join_graph_bp, i_bound=2, max_iterations=4),
    "gibbs": partial(fg.gibbs, sweeps=4, chains=2, seed=0),
    "infer in time": partial(fg.infer, time_limit=0.05, max_work=1),
}
EXACT_MAP = {
    "most_probable": fg.most_probable,
    "most_probable sliced": partial(sliced, fg.most_probable),
    "JunctionTree": lambda model, evidence: fg.JunctionTree(model).most_probable(evidence),
    "textbook max_junction_tree": fg.textbook.max_junction_tree,
    "k_most_probable": lambda model, evidence: fg.k_most_probable(model, evidence, k=1)[0],
}
TREE_MAP = {
    "max_product": fg.max_product,
    "textbook max_product": fg.textbook.max_product,
    "loopy_max_product": fg.loopy_max_product,
    "loopy_max_product parallel": partial(fg.loopy_max_product, schedule="parallel"),
    "loopy_max_product residual": partial(fg.loopy_max_product, schedule="residual"),
}
APPROXIMATE_MAP = {
    "loopy_max_product": partial(fg.loopy_max_product, max_iterations=20),
    "trws": partial(fg.trws, max_iterations=3),
    "icm": fg.icm,
    "simulated_annealing": partial(fg.simulated_annealing, sweeps=5, seed=0),
    "most_probable in time": partial(fg.most_probable, time_limit=0.01, max_work=1),
}
# These take only pairwise models of a certain kind, and must refuse the others.
RESTRICTED_MAP = {
    "graph_cut": fg.graph_cut,
    "alpha_expansion": fg.alpha_expansion,
    "alpha_beta_swap": fg.alpha_beta_swap,
}


@cache
def cases(tree):
    graphs = [enumeration.factor_graph(seed, tree) for seed in range(60)]
    structured = [enumeration.structured_graph(seed, tree) for seed in range(16)]
    return graphs + structured + ([] if tree else [enumeration.bayesian_network(seed) for seed in range(20)])


def solved(solver, tree):
    """Yield each possible case with its answer. An impossible one must be refused."""
    for case in cases(tree):
        if case.possible:
            yield case, solver(case.model, case.evidence)
        else:
            with pytest.raises(fg.ImpossibleEvidenceError):
                solver(case.model, case.evidence)


def approximated(solver):
    """An approximate method may miss that evidence is impossible, but may not claim so wrongly."""
    for case in cases(False):
        if case.possible:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", fg.ConvergenceWarning)
                answer = solver(case.model, case.evidence)
            yield case, answer


def check_marginals(case, result):
    assert result.log_z == pytest.approx(case.log_z, rel=1e-9, abs=1e-9)
    for v in range(len(case.cards)):
        np.testing.assert_allclose(result[v], case.marginal(v), atol=1e-9, rtol=0)
        assert not np.asarray(result[v])[case.log_marginal(v) == -np.inf].any(), "zeros must be exact"


def check_best(case, best):
    assert case.log_weight(best) == pytest.approx(case.log_joint.max(), rel=1e-9, abs=1e-9)
    assert best.log_weight == pytest.approx(case.log_joint.max(), rel=1e-9, abs=1e-9)


def test_the_cases_cover_possible_and_impossible_evidence():
    for tree in (False, True):
        assert 5 <= sum(not case.possible for case in cases(tree)) <= len(cases(tree)) / 2


@pytest.mark.parametrize("name", EXACT_MARGINALS)
def test_exact_marginals(name):
    for case, result in solved(EXACT_MARGINALS[name], tree=False):
        check_marginals(case, result)
        assert result.exact
        assert result.log_z_bounds == (result.log_z, result.log_z)


@pytest.mark.parametrize("name", TREE_MARGINALS)
def test_marginals_on_trees(name):
    for case, result in solved(TREE_MARGINALS[name], tree=True):
        check_marginals(case, result)
        assert result.converged


@pytest.mark.parametrize("name", APPROXIMATE_MARGINALS)
def test_approximate_marginals(name):
    for case, result in approximated(APPROXIMATE_MARGINALS[name]):
        low, high = result.log_z_bounds
        slack = 1e-9 * max(1, abs(case.log_z))
        assert low - slack <= case.log_z <= high + slack
        assert result.log_z is None or not np.isnan(result.log_z)
        if result.exact:
            check_marginals(case, result)
        for v in range(len(case.cards)):
            assert np.sum(result[v].values) == pytest.approx(1) and min(result[v]) >= 0
            if isinstance(case.evidence.get(v), int):
                assert result[v][case.evidence[v]] == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize("name", EXACT_MAP)
def test_exact_map(name):
    for case, best in solved(EXACT_MAP[name], tree=False):
        check_best(case, best)
        assert best.exact and best.log_weight_bound == best.log_weight


@pytest.mark.parametrize("name", TREE_MAP)
def test_map_on_trees(name):
    for case, best in solved(TREE_MAP[name], tree=True):
        check_best(case, best)


@pytest.mark.parametrize("name", APPROXIMATE_MAP)
def test_approximate_map(name):
    for case, best in approximated(APPROXIMATE_MAP[name]):
        check_bounded(case, best)


@pytest.mark.parametrize("name", RESTRICTED_MAP)
def test_restricted_map(name):
    def unless_refused(model, evidence):
        try:
            return RESTRICTED_MAP[name](model, evidence)
        except fg.ModelError:
            return None

    answered = [check_bounded(case, best) for case, best in approximated(unless_refused) if best is not None]
    assert len(answered) >= 5


def check_bounded(case, best):
    assert best.log_weight == pytest.approx(case.log_weight(best), rel=1e-9, abs=1e-9)
    assert best.log_weight_bound >= case.log_joint.max() - 1e-9 * max(1, abs(case.log_joint.max()))
    if best.exact:
        check_best(case, best)


def test_log_partition():
    for case in cases(False):
        assert fg.log_partition(case.model, case.evidence) == pytest.approx(case.log_z, rel=1e-9, abs=1e-9)
