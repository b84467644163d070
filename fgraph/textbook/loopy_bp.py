"""Loopy belief propagation: the rules of sum-product, repeated until the messages settle (Murphy et al., 1999).

With loops, no node ever hears from all its neighbours first. So every message starts as 1, and each sweep sends them
all again. At a fixed point the beliefs are a stationary point of the Bethe free energy (Yedidia et al., 2005).
"""

from typing import Any

from fgraph.core.algebra import all_but, log_total, product
from fgraph.core.evidence import Findings
from fgraph.core.factor import Factor
from fgraph.core.results import Marginals
from fgraph.core.traces import FactorNode
from fgraph.core.variables import Name
from fgraph.textbook.support.graph import Graph
from fgraph.textbook.support.sweeps import LoopySweeps


def loopy_bp(
    model: Any,
    evidence: Findings = None,
    *,
    schedule: Any = "sequential",
    damping: float = 0.0,
    max_iterations: int = 1000,
    tolerance: float = 1e-10,
    trace: bool = True,
) -> Marginals:
    """Return approximate marginals, and the Bethe estimate of log Z.

    The `schedule` is "sequential", "parallel", or a list of the (factor, variable) messages of one sweep. `damping`
    is the weight of the old message. It stops when no message's logs change by as much as the `tolerance`.

    >>> result = fg.textbook.loopy_bp(fg.examples.misconception())
    >>> round(result["A"][1], 4), result.converged, result.exact
    (0.4344, True, False)
    """
    graph = Graph(model, evidence)
    sweeps = LoopySweeps(graph, schedule, damping, max_iterations, tolerance)

    message = {}
    for f in graph.factors:
        for x in f.scope:  # a factor on one variable always sends itself
            message[f, x] = graph.normalize(f.table if len(f.scope) == 1 else graph.ones(x))

    def heard(x: Name, without: FactorNode | None = None) -> Factor:
        """The product of the messages into x. Without that from f, it is the message from x to f."""
        return product(graph.ones(x), *(message[g, x] for g in graph.neighbours[x] if g is not without))

    def update(f: FactorNode, x: Name) -> Factor:
        others = all_but(f, x)
        new = product(f.table, *(heard(y, without=f) for y in others)).sum_out(*others)
        if damping:
            new = product(new ** (1 - damping), message[f, x] ** damping)
        return graph.normalize(new)

    def bethe_log_z() -> float:
        of_factors = sum(log_total(product(f.table, *(heard(x, without=f) for x in f.scope))) for f in graph.factors)
        return of_factors - sum((len(graph.neighbours[x]) - 1) * log_total(heard(x)) for x in graph.variables)

    while not sweeps.are_over:
        before = dict(message)
        for together in sweeps.rounds:  # one round of all the messages if parallel, and otherwise one for each
            message.update({(f, x): update(f, x) for f, x in together})
        residual = max((before[edge].distance(message[edge]) for edge in message), default=0.0)
        belief = {x: graph.normalize(heard(x)) for x in graph.variables}
        sweeps.record(residual, belief, bethe_log_z(), message)

    return sweeps.marginals("loopy BP", sweeps.trace() if trace else None)
