"""Likelihood weighting (Koller and Friedman, 2009, algorithm 12.2).

Sample a Bayesian network from parents to children, but set each observed variable to what was seen. To make up for
that, weigh the sample by the probability of those observations given their parents. The mean weight estimates
P(evidence).
"""

from typing import Any

from fgraph.core.algebra import log_total, restricted
from fgraph.core.evidence import Findings
from fgraph.core.results import Marginals
from fgraph.runtime.options import Seed, check_counts, generator
from fgraph.textbook.support.graph import Graph
from fgraph.textbook.support.samples import parents_first, weighted_estimates


def likelihood_weighting(model: Any, evidence: Findings = None, *, size: int = 5000, seed: Seed = None) -> Marginals:
    """Estimate the marginals and P(evidence) from `size` weighted samples.

    >>> result = fg.textbook.likelihood_weighting(fg.examples.sprinkler(), {"W": 1}, size=1000, seed=0)
    >>> round(result["R"][1], 1), result.exact
    (0.7, False)
    """
    check_counts(size=size)
    graph = Graph(model, evidence, reduce=True)
    factors = parents_first(graph)
    random = generator(seed)

    samples = []
    log_weights = []
    for _ in range(size):
        sample: dict[Any, Any] = {}
        log_weight = 0.0
        for f in factors:
            given_parents = restricted(f.table, sample)
            if given_parents.scope:  # the CPD of a variable that is not observed
                sample.update(given_parents.sample(random))
            else:  # a number: the probability of an observation
                log_weight += log_total(given_parents)
        samples.append(sample)
        log_weights.append(log_weight)

    return weighted_estimates(graph, samples, log_weights, "likelihood weighting")
