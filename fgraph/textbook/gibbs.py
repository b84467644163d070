"""Gibbs sampling (Geman and Geman, 1984).

Draw each variable in turn from its distribution given all the others. Only its own factors matter to that:

    P(x | the rest)  is in proportion to the product of the factors of x, with their other variables fixed.
"""

from typing import Any

from fgraph.core.algebra import all_but, product
from fgraph.core.evidence import Findings
from fgraph.core.results import Marginals
from fgraph.runtime.options import Seed, check_counts, generator
from fgraph.textbook.support.graph import Graph
from fgraph.textbook.support.orders import sweep_order
from fgraph.textbook.support.samples import chain_estimates
from fgraph.textbook.support.starts import starting_states


def gibbs(
    model: Any,
    evidence: Findings = None,
    *,
    sweeps: int = 2000,
    burn_in: int = 100,
    chains: int = 2,
    order: Any = None,
    start: Any = None,
    seed: Seed = None,
) -> Marginals:
    """Estimate the marginals by how often each state comes up, in so many `sweeps` of each chain after its `burn_in`.

    Each sweep draws the variables in the given `order`. A chain begins at `start`, or at a random possible assignment.
    The result counts as converged only if the chains agree, and no zero could have trapped them.

    >>> result = fg.textbook.gibbs(fg.ising_model(3, 0.3, field=0.5), sweeps=500, seed=0)
    >>> round(result[("x", 1)][1], 1), result.exact
    (0.8, False)
    """
    check_counts(sweeps=sweeps, chains=chains)
    check_counts(0, burn_in=burn_in)
    graph = Graph(model, evidence, reduce=True)
    order = sweep_order(graph, order)
    random = generator(seed)

    runs = []
    for _ in range(chains):
        state = starting_states(graph, start, random)
        samples = []
        for _ in range(burn_in + sweeps):
            for x in order:
                slices = [f.table.reduce({y: state[y] for y in all_but(f, x)}) for f in graph.neighbours[x]]
                state.update(product(*slices).sample(random))
            samples.append(dict(state))
        runs.append(samples[burn_in:])

    return chain_estimates(graph, runs, "Gibbs sampling")
