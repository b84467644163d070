"""The same code on Gaussians in canonical form, which share no line with fgraph, against linear algebra."""

import numpy as np
import pytest
from numpy.linalg import inv, slogdet
from numpy.testing import assert_allclose

import fgraph as fg
from fgraph import textbook


class Canonical:
    """exp(g + h x - x K x / 2) (Koller and Friedman, 14.2)."""

    def __init__(self, scope, K, h, g=0.0):
        self.scope, self.K, self.h, self.log_values = tuple(scope), np.array(K, float), np.array(h, float), g

    def _over(self, scope):
        into = np.array([[a == b for b in self.scope] for a in scope], float).reshape(len(scope), len(self.scope))
        return into @ self.K @ into.T, into @ self.h

    def __mul__(self, other):
        scope = list(dict.fromkeys(self.scope + other.scope))
        (K, h), (L, k) = self._over(scope), other._over(scope)
        return Canonical(scope, K + L, h + k, self.log_values + other.log_values)

    def __pow__(self, power):
        return Canonical(self.scope, power * self.K, power * self.h, power * self.log_values)

    def __truediv__(self, other):
        return self * other**-1

    def _split(self, names):
        gone = np.array([x in names for x in self.scope], bool)
        scope = [x for x in self.scope if x not in names]
        return (
            scope,
            self.K[~gone][:, ~gone],
            self.K[~gone][:, gone],
            self.K[gone][:, gone],
            self.h[~gone],
            self.h[gone],
        )

    def sum_out(self, *names):
        scope, A, B, C, a, c = self._split(names)
        g = (c @ inv(C) @ c - slogdet(C / (2 * np.pi))[1]) / 2
        return Canonical(scope, A - B @ inv(C) @ B.T, a - B @ inv(C) @ c, self.log_values + g)

    def max_out(self, *names):
        result = self.sum_out(*names)
        result.log_values += slogdet(self._split(names)[3] / (2 * np.pi))[1] / 2
        return result

    def reduce(self, evidence):
        scope, A, B, C, a, c = self._split(evidence)
        y = np.array([evidence[x] for x in self.scope if x in evidence])
        return Canonical(scope, A, a - B @ y, self.log_values + c @ y - y @ C @ y / 2)

    def geometric_mean(self, *distributions):
        result = self.reduce({x: mean for q in distributions for x, mean in q.argmax().items()})
        result.log_values -= sum(self._over(q.scope)[0].item() / q.K.item() for q in distributions) / 2
        return result

    def normalize(self):
        return Canonical(self.scope, self.K, self.h, self.log_values - self.sum_out(*self.scope).log_values)

    def argmax(self):
        return dict(zip(self.scope, inv(self.K) @ self.h))

    def distance(self, other):
        return abs(self.K - other.K).max() + abs(self.h - other.h).max()

    def sample(self, random):
        return {self.scope[0]: random.normal(self.h[0] / self.K[0, 0], self.K[0, 0] ** -0.5)}


def field(edges):
    random = np.random.default_rng(0)
    pairs = [
        Canonical(edge, [[1, w], [w, 1]], random.normal(size=2)) for edge in edges for w in random.uniform(-1, 1, 1)
    ]
    return [Canonical("a", [[2]], [1]), *pairs]


def truth(factors, evidence):
    """Return the hidden variables' means and variances, and log Z."""
    names = sorted({x for factor in factors for x in factor.scope} - evidence.keys())
    K, h = (sum(parts) for parts in zip(*(factor._over([*names, *evidence]) for factor in factors)))
    n, y = len(names), np.array(list(evidence.values()))
    covariance, pull = inv(K[:n, :n]), h[:n] - K[:n, n:] @ y
    log_z = h[n:] @ y - y @ K[n:, n:] @ y / 2 + (pull @ covariance @ pull + slogdet(2 * np.pi * covariance)[1]) / 2
    return dict(zip(names, covariance @ pull)), dict(zip(names, covariance.diagonal())), log_z


CHAIN, TREE = field(["ab", "bc", "cd", "de"]), field(["ab", "bc", "bd", "de", "fg"])
LOOPS = field(["ab", "bc", "cd", "da", "bd", "de", "ea"])
SEEN = {"e": 1.5}


@pytest.mark.parametrize("evidence", [{}, SEEN])
@pytest.mark.parametrize(
    ("solve", "factors"),
    [
        (textbook.forward_backward, CHAIN),
        (textbook.sum_product, TREE),
        (textbook.loopy_bp, TREE),
        (textbook.variable_elimination, LOOPS),
        (textbook.junction_tree, LOOPS),
        (textbook.hugin, LOOPS),
    ],
)
def test_exact_marginals(solve, factors, evidence):
    (means, variances, log_z), result = truth(factors, evidence), solve(factors, evidence)
    assert {x: belief.argmax()[x] for x, belief in result.items()} == pytest.approx(means)
    assert {x: 1 / belief.K.item() for x, belief in result.items()} == pytest.approx(variances)
    assert result.log_z == pytest.approx(log_z) and result.converged and result.method
    assert result.trace is None or "Trace" in repr(result.trace)


@pytest.mark.parametrize(
    ("solve", "factors"), [(textbook.viterbi, CHAIN), (textbook.max_product, TREE), (textbook.max_junction_tree, LOOPS)]
)
def test_the_mode_is_the_mean(solve, factors):
    assert solve(factors, SEEN) == pytest.approx(truth(factors, SEEN)[0] | SEEN)


def test_loopy_bp_has_the_right_means():
    result = textbook.loopy_bp(LOOPS, damping=0.2)
    assert {x: belief.argmax()[x] for x, belief in result.items()} == pytest.approx(truth(LOOPS, {})[0])
    assert not result.exact


def test_gibbs_draws_real_numbers():
    means = truth(LOOPS, SEEN)[0]
    with pytest.warns(fg.ConvergenceWarning, match="not checked"):
        draws = textbook.gibbs(LOOPS, SEEN, sweeps=300, start=dict.fromkeys(means, 0.0), seed=0)
    assert_allclose([draws[x].mean() for x in means], list(means.values()), atol=0.15)


def test_mean_field_has_the_right_means_and_a_lower_bound():
    means, _, log_z = truth(LOOPS, SEEN)
    result = textbook.mean_field(LOOPS, SEEN, start={x: Canonical(x, [[1]], [0]).normalize() for x in means})
    assert {x: belief.argmax()[x] for x, belief in result.items()} == pytest.approx(means)
    assert log_z - 0.5 < result.log_z < log_z


def test_likelihood_weighting_weighs_real_numbers():
    """a ~ N(0, 1) and b ~ N(a, 1), so b ~ N(0, 2), and a given b has the mean b / 2."""
    peak = -np.log(2 * np.pi) / 2
    cpds = [Canonical("a", [[1]], [0], peak), Canonical("ab", [[1, -1], [-1, 1]], [0, 0], peak)]
    draws = textbook.likelihood_weighting(cpds, {"b": 1.0}, size=2000, seed=0)
    assert (draws["a"] @ draws.weights, draws.log_z) == pytest.approx((0.5, -1 / 4 - np.log(4 * np.pi) / 2), abs=0.05)


def test_a_trace_of_other_factors_has_its_data():
    trace = textbook.sum_product(CHAIN).trace
    assert trace.message("f1", "a").h == [1]
    with pytest.raises(fg.OptionError, match="only a trace of tables"):
        trace.to_text()
