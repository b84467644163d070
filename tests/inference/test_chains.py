"""The chain kernels against enumeration, above all where plain rescaling fails."""

import itertools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax

import fgraph as fg
from fgraph.inference.chains import batch
from fgraph.runtime import jit


def random_chain(seed, length, k, spread, zeros=0.0, per_step=False):
    random = np.random.default_rng(seed)

    def logs(*shape):
        return np.where(random.random(shape) < zeros, -np.inf, spread * random.normal(size=shape))

    return fg.LinearChain(logs(length, k), logs(length - 1, k, k) if per_step else logs(k, k), logs(k), logs(k))


def enumerated(chain):
    paths = np.array(list(itertools.product(range(len(chain.states)), repeat=len(chain))))
    scores = chain.start[paths[:, 0]] + chain.stop[paths[:, -1]]
    for t in range(len(chain)):
        scores = scores + chain.nodes[t, paths[:, t]] + (t and chain.edges[t - 1, paths[:, t - 1], paths[:, t]])
    return paths, scores


def check_against_enumeration(chain):
    paths, scores = enumerated(chain)
    if scores.max() == -np.inf:
        assert chain.log_z == -np.inf
        for query in (chain.marginals, chain.viterbi, lambda: chain.k_best(2)):
            with pytest.raises(fg.ImpossibleEvidenceError, match="at position"):
                query()
        return
    log_z, k = logsumexp(scores), len(chain.states)
    weights = np.exp(scores - log_z)
    assert chain.log_z == pytest.approx(log_z, rel=1e-12, abs=1e-11)
    nodes = np.array([np.bincount(column, weights, k) for column in paths.T])
    pairs = [np.bincount(a * k + b, weights, k * k) for a, b in itertools.pairwise(paths.T)]
    assert_allclose(chain.marginals(), nodes, rtol=1e-9, atol=1e-100)
    assert_allclose(np.exp(chain.marginals(log=True)), nodes, rtol=1e-9, atol=1e-300)
    assert_allclose(chain.edge_marginals(), np.reshape(pairs, (-1, k, k)), rtol=1e-9, atol=1e-100)
    assert_allclose(logsumexp(chain.log_alpha() + chain.log_beta(), axis=1), log_z, atol=1e-9)
    found, expected = chain.k_best(12), np.sort(scores[scores > -np.inf])[::-1][:12]
    assert_allclose([path.log_weight for path in found], expected, atol=1e-9)
    assert_allclose([chain.score(path) for path in found], expected, atol=1e-9)
    assert len({tuple(path) for path in found}) == len(found) and found[0] == chain.viterbi()


@pytest.mark.parametrize("spread", [1, 60, 150, 1000])
@pytest.mark.parametrize("zeros", [0, 0.3])
def test_every_query_agrees_with_enumeration(both_modes, spread, zeros):
    for seed in range(20):
        check_against_enumeration(random_chain(seed, 1 + seed % 5, 1 + seed % 4, spread, zeros, seed % 3 == 0))


def test_many_chains_at_the_edge_of_underflow(compiled):
    for seed in range(400):
        check_against_enumeration(random_chain(seed, 6, 2 + seed % 2, 20 + seed / 2, seed % 3 / 10))


@pytest.mark.parametrize("k", [15, 16, 17, 33])
def test_more_states_than_one_vector_holds(both_modes, k):
    check_against_enumeration(random_chain(k, 3, k, 2, 0.1, per_step=k == 17))
    check_against_enumeration(random_chain(k, 2, k, 500))


@pytest.mark.parametrize("spread", [1, 400])
def test_the_unrolled_factor_graph_gives_the_same_answers(monkeypatch, spread):
    monkeypatch.setattr(jit, "mode", "never")  # compiling the junction tree would take far longer
    chain = random_chain(0, 30, 3, spread, per_step=True)
    result, best = fg.infer(chain.to_factor_graph()), fg.most_probable(chain)
    assert result.log_z == pytest.approx(chain.log_z, rel=1e-12)
    assert_allclose(result["y"], chain.marginals(), atol=1e-10)
    assert best["y"].tolist() == chain.viterbi().states


def test_true_zeros_and_remote_readings_stay_on_the_fast_path():
    cycle = fg.HMM([1, 0, 0], np.roll(np.eye(3), 1, axis=1), [[0.5, 0.5], [0.1, 0.9], [1, 0]])
    far_apart = fg.HMM([1, 0], [[0.9, 0.1], [0.1, 0.9]], fg.GaussianEmission([0, 1e3], [1, 1]))
    assert cycle._one([0, 1, 0] * 20)._scaled_forward(2)
    assert far_apart._one([0, 1e3, 0] * 20)._scaled_forward(2)


def test_a_left_to_right_model_returns_to_a_state_that_it_had_given_up(compiled):
    transition = 0.99 * np.eye(4) + 0.01 * np.eye(4, k=1)
    transition[-1, -1] = 1
    emission, readings = 0.01 + 0.96 * np.eye(4), np.repeat([3, 0, 1, 3], [300, 700, 50, 50])
    hmm = fg.HMM(np.eye(4)[0], transition, emission)
    with np.errstate(divide="ignore"):
        moves, nodes = np.log(transition), np.log(emission.T[readings])
        alpha, beta = [np.log(hmm.start) + nodes[0]], [np.zeros(4)]
    for t in range(1, len(readings)):
        alpha.append(logsumexp(alpha[-1][:, None] + moves, axis=0) + nodes[t])
        beta.append(logsumexp(moves + nodes[-t] + beta[-1], axis=1))
    alpha, beta, log_z = np.array(alpha), np.array(beta[::-1]), logsumexp(alpha[-1])
    assert hmm.log_likelihood(readings) == pytest.approx(log_z, rel=1e-13)
    assert_allclose(hmm.filter(readings), softmax(alpha, axis=1), rtol=1e-8, atol=1e-300)
    assert_allclose(gamma := hmm.smooth(readings), np.exp(alpha + beta - log_z), rtol=1e-8, atol=1e-100)
    assert alpha[299, 0] < alpha[299, 3] - 1000 and gamma[299, 0] > 0.99
    counts = np.exp(alpha[:-1, :, None] + moves + (nodes + beta)[1:, None] - log_z).sum(axis=0)
    fitted = hmm.fit([readings], max_iterations=1, tolerance=0)
    assert_allclose(fitted.transition, counts / counts.sum(axis=1, keepdims=True), rtol=1e-8)


@pytest.mark.parametrize("transition", [[[0.9, 0.1], [0.1, 0.9]], [[0.9, 0.1], [0, 1]]])
def test_a_wild_reading_leaves_digits_for_those_that_follow(both_modes, transition):
    hmm = fg.HMM([0.5, 0.5], transition, fg.GaussianEmission([0, 30], [1, 1]))
    wild, missing = ([0, reading, 0, 30, 0, 30, 15.1] for reading in (1e20, None))  # it is equally far from both
    assert hmm.viterbi(wild) == hmm.viterbi(missing) == hmm.k_best(wild, 2)[0]
    assert_allclose(hmm.smooth(wild), hmm.smooth(missing), atol=1e-100)
    assert_allclose(hmm.filter(wild), hmm.filter(missing), atol=1e-100)
    assert_allclose(*(hmm.chain(x).marginals(log=True) for x in (wild, missing)))
    assert_allclose(*(hmm.chain(x).log_probability([0] * 7) for x in (wild, missing)))
    assert hmm.log_likelihood(wild) == pytest.approx(-5e39)


def test_paths_that_floats_cannot_tell_apart_are_refused():
    chain = fg.LinearChain([[-1e30, 0], [0, 1]], np.zeros((2, 2)), start=[0, -np.inf])
    assert chain.log_z == pytest.approx(-1e30)
    for query in chain.viterbi, chain.marginals:
        with pytest.raises(fg.RangeError, match="no digits"):
            query()


def test_weights_too_large_for_any_digits_after_the_point(both_modes):
    chain = fg.LinearChain([[1e200, -1e30], [-1e30, -1e30], [0, 0]], [[0, -1e240], [0, 0]])
    assert chain.log_z == pytest.approx(1e200) and chain.marginals().tolist() == [[1, 0]] * 3


@pytest.mark.parametrize("spread", [1, 1000])
def test_a_pass_can_be_resumed_anywhere(both_modes, monkeypatch, spread):
    monkeypatch.setattr(batch, "_WORK_PER_CALL", 150)  # two positions for each call
    check_against_enumeration(random_chain(1, 7, 2, spread))


def test_k_best_copes_with_ties_on_a_long_chain():
    found = fg.LinearChain(np.zeros((300, 3)), np.full((3, 3), 0.1)).k_best(20)
    assert len({tuple(path) for path in found}) == 20
    assert_allclose([path.log_weight for path in found], 29.9)


def test_li_hang_feature_functions(both_modes):
    chain = fg.examples.li_hang_crf()
    scores = [chain.score(path) for path in itertools.product([1, 2], repeat=3)]
    assert_allclose(scores, [3.2, 3.9, 4.3, 3.2, 3.1, 3.8, 2.8, 1.7])
    assert chain.log_z == pytest.approx(5.564463061, abs=1e-9)
    assert_allclose(chain.marginals()[:, 0], [0.65968267, 0.53962526, 0.52445506], atol=1e-8)
    best = chain.viterbi(trace=True)
    assert best == [1, 2, 1]
    assert_allclose(best.trace.log_delta[1:], [[2.4, 2.5], [4.3, 3.9]])


def test_li_hang_matrices(both_modes):
    chain = fg.examples.li_hang_matrices()
    weights = [math.exp(chain.score(path)) for path in itertools.product([1, 2], repeat=3)]
    assert_allclose(weights, [0.075, 0.075, 0.21, 0.14, 0.175, 0.175, 0.09, 0.06])
    assert chain.log_z == pytest.approx(0, abs=1e-14) and chain.viterbi() == [1, 2, 1]


def test_an_empty_chain(both_modes):
    chain = fg.LinearChain(np.zeros((0, 2)), np.zeros((2, 2)))
    assert (chain.log_z, chain.viterbi(), chain.k_best(3), chain.score([])) == (0, [], [[]], 0)
    assert (chain.marginals().shape, chain.edge_marginals().shape) == ((0, 2), (0, 2, 2))
    assert "empty" in str(chain.forward_backward(trace=True).trace)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 2], np.eye(2)), "nodes must have the shape"),
        (([[1, np.nan]], np.eye(2)), r"nodes: the log weight at position \(0, 1\) is nan"),
        (([[1, 2]] * 3, np.zeros((3, 2, 2))), r"\(2, 2\) or \(2, 2, 2\)"),
        (([[1, 2]], np.eye(2), [0]), "each of the 2 states"),
        (([[1e308, 2]], np.eye(2)), "above the limit"),
    ],
)
def test_bad_chains(arguments, message):
    with pytest.raises(fg.ModelError, match=message):
        fg.LinearChain(*arguments)
