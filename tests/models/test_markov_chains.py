"""Markov chains, against closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import fgraph as fg

forms = pytest.mark.parametrize("form", [np.array, sparse.csr_array, sparse.coo_matrix])


def birth_and_death(n, up):
    stay = np.zeros(n)
    stay[[0, -1]] = 1 - up, up
    return sparse.diags_array([np.full(n - 1, 1 - up), stay, np.full(n - 1, up)], offsets=[-1, 0, 1])


@forms
def test_two_states_in_closed_form(form):
    a, b = 0.1, 0.5
    chain, limit = fg.MarkovChain(form([[1 - a, a], [b, 1 - b]]), [0, 1]), np.array([b, a]) / (a + b)
    for n in (0, 1, 7, 10**30):
        expected = limit + (1 - a - b) ** n * (np.eye(2) - limit)
        assert_allclose(sparse.csr_array(chain.n_step(n)).toarray(), expected, atol=1e-14)
        assert_allclose(chain.distribution(n), expected[1], atol=1e-14)
    assert_allclose(chain.stationary(), limit)
    assert chain.log_likelihood([1, 0, 0]) == pytest.approx(np.log(0.5 * 0.9))
    assert (chain.log_likelihood([0]), chain.log_likelihood([])) == (-np.inf, 0)
    assert_allclose(fg.infer(chain.to_factor_graph(8))["y"][7], chain.distribution(7))


@forms
def test_a_reducible_chain_is_reported(form):
    ruin = fg.MarkovChain(form([[1, 0, 0], [0.5, 0, 0.5], [0, 0, 1]]), states=["lost", "on", "won"])
    with pytest.raises(fg.ModelError, match="reducible, with 2 closed classes: {'lost'}, {'won'}"):
        ruin.stationary()
    assert ruin.stationary_distributions().tolist() == [[1, 0, 0], [0, 0, 1]]
    leaking = fg.MarkovChain(form([[0.5, 0.5], [0, 1]]))
    assert leaking.stationary().tolist() == [0, 1] and "reducible" in repr(leaking)


@pytest.mark.parametrize("n", [5, 700])
def test_a_periodic_chain(n):
    chain = fg.MarkovChain(np.roll(np.eye(n), 1, axis=1))
    assert chain.period == n and chain.is_irreducible
    assert_allclose(chain.stationary(), 1 / n)


@pytest.mark.parametrize(("n", "up"), [(400, 0.9), (5000, 0.6), (5000, 0.3), (5000, 0.5)])
def test_queues_whose_probabilities_span_any_range(n, up):
    logs = np.arange(n) * np.log(up / (1 - up))
    expected = np.exp(logs - np.logaddexp.reduce(logs))
    assert_allclose(fg.MarkovChain(birth_and_death(n, up)).stationary(), expected, rtol=1e-8, atol=1e-13)


def test_a_walk_on_a_large_random_graph_visits_by_degree():
    ends = np.random.default_rng(0).integers(20_000, size=(2, 200_000))
    links = sparse.coo_array((np.ones(200_000), ends), (20_000, 20_000)).tocsr()
    degrees = (links + links.T).sum(axis=1)
    chain = fg.MarkovChain((links + links.T) / degrees[:, None])
    assert_allclose(chain.stationary(), degrees / degrees.sum(), rtol=1e-8)


def test_a_chain_that_nearly_falls_apart_is_right_or_refused():
    assert_allclose(fg.MarkovChain([[1, 1e-20], [3e-20, 1]]).stationary(), [0.75, 0.25])
    table = np.kron(np.eye(2), np.full((300, 300), 1 / 300))
    table[0, 300], table[300, 0] = 1e-20, 3e-20
    with pytest.raises(fg.RangeError, match="too weakly joined"):
        fg.MarkovChain(table).stationary()


@forms
def test_fitting_a_sample_recovers_the_chain(both_modes, form):
    table = [[0.7, 0.3, 0], [0, 0.2, 0.8], [0.5, 0.25, 0.25]]
    chain = fg.MarkovChain(form(table), [0, 1, 0], states="abc")
    walk = chain.sample(20_000, seed=0)
    fitted = fg.MarkovChain.fit([walk])
    assert_allclose(fitted.transition, table, atol=0.02)
    assert fitted.transition[0, 2] == fitted.transition[1, 0] == 0 and fitted.start.tolist() == [0, 1, 0]
    assert walk.tolist() == chain.sample(20_000, seed=0).tolist()


def test_counts_do_not_cross_from_one_sequence_to_the_next():
    chain = fg.MarkovChain.fit(["aab", "", "ba"], states="abc", pseudo_count=1)
    assert_allclose(chain.transition, [[2 / 5, 2 / 5, 1 / 5], [2 / 4, 1 / 4, 1 / 4], [1 / 3] * 3])
    assert_allclose(chain.start, [2 / 5, 2 / 5, 1 / 5])


def test_words_are_not_taken_for_sequences_of_letters():
    for states, message in (None, "one name or many letters"), (["sun", "rain"], "put it in a list"):
        with pytest.raises(fg.EvidenceError, match=message):
            fg.MarkovChain.fit(["sun", "rain", "sun"], states=states)


@forms
def test_bad_tables(form):
    with pytest.raises(fg.ModelError, match="the row for state 'x' sums to 1.1, not 1; the table looks transposed"):
        fg.MarkovChain(form([[0.9, 0.2], [0.1, 0.8]]), states="xy")
    with pytest.raises(fg.ModelError, match="-1"):
        fg.MarkovChain(form([[2, -1], [0, 1]]))
    with pytest.raises(fg.ModelError, match="must be square"):
        fg.MarkovChain(form([[0.5, 0.5]]))
