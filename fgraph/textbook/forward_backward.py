"""The forward-backward algorithm (Rabiner, 1989): sum-product on a chain of hidden states y_0, y_1, ...

    alpha_t(j) = P(readings up to t, y_t = j)   = b_t(j) sum_i alpha_{t-1}(i) a(i, j)
    beta_t(i)  = P(readings after t | y_t = i)  = sum_j a(i, j) b_{t+1}(j) beta_{t+1}(j)

Here a is the transition, and b_t is the likelihood of reading t. Factors change to logs by themselves, so the
recursions need no scaling.
"""

from typing import Any

from fgraph.core.algebra import ONE, all_but, product
from fgraph.core.chain_results import ChainMarginals
from fgraph.textbook.support.chains import Chain


def forward_backward(model: Any, readings: Any = None, *, trace: bool = True) -> ChainMarginals:
    """Return the marginal of each state, and Z, for an HMM or a CRF with its readings, or for a `LinearChain`.

    >>> result = fg.textbook.forward_backward(fg.examples.boxes_and_balls(), ["red", "white", "red"])
    >>> round(result.z, 6), result.trace.alpha[1]
    (0.130218, array([0.077 , 0.1104, 0.0606]))
    """
    chain = Chain(model, readings)
    y = chain.variables
    a = chain.transitions  # a[t] leads into y[t], so a[0] is the start
    b = chain.emissions

    alpha = []
    forward = ONE
    for t in range(len(y)):
        step = product(forward, a[t])
        forward = product(step.sum_out(*all_but(step, y[t])), b[t])
        alpha.append(forward)

    beta = []
    backward = chain.stop  # 1, unless sequences have a probability of ending
    for t in reversed(range(len(y))):
        beta.append(backward)
        backward = product(a[t], b[t], backward).sum_out(y[t])
    beta.reverse()

    z = backward  # nothing is left to sum over
    gamma = [product(alpha[t], beta[t]) for t in range(len(y))]
    return chain.marginals(gamma, z, chain.trace(alpha=alpha, beta=beta) if trace else None)  # each gamma, normalised
