"""The Viterbi algorithm (Rabiner, 1989): max-product on a chain of hidden states y_0, y_1, ...

    delta_t(j) = the weight of the best path that ends with y_t = j  =  b_t(j) max_i delta_{t-1}(i) a(i, j)

Here a is the transition, and b_t is the likelihood of reading t. The best path is then read from its end.
"""

from typing import Any

from fgraph.core.algebra import ONE, all_but, product
from fgraph.core.chain_results import StatePath
from fgraph.textbook.support.chains import Chain


def viterbi(model: Any, readings: Any = None, *, trace: bool = True) -> StatePath:
    """Return the most probable path of an HMM or a CRF with its readings, or of a `LinearChain`.

    >>> fg.textbook.viterbi(fg.examples.healthy_or_fever(), ["normal", "cold", "dizzy"])
    StatePath(['healthy', 'healthy', 'fever'], log_weight=-4.19174)
    """
    chain = Chain(model, readings)
    y = chain.variables
    a = chain.transitions  # a[t] leads into y[t], so a[0] is the start
    b = chain.emissions

    delta = []
    forward = ONE
    for t in range(len(y)):
        step = product(forward, a[t])
        forward = product(step.max_out(*all_but(step, y[t])), b[t])
        delta.append(forward)

    at_the_end = product(forward, chain.stop)
    best_weight = at_the_end.max_out(*at_the_end.scope)

    # The best state before y_t is the one that gave the maximum in delta_t. The books store it as a pointer, psi.
    path = at_the_end.argmax()
    for t in reversed(range(1, len(y))):
        into_chosen = a[t].reduce({y[t]: path[y[t]]})
        path.update(product(delta[t - 1], into_chosen).argmax())

    return chain.path(path, best_weight, chain.trace(delta=delta) if trace else None)
