"""Markov networks."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.factor import Factor
from ..core.factor_graph import FactorGraph
from ..core.model import refuse_foreign
from ..core.potentials import MAX_TABLE_ENTRIES, Block
from ..core.text import listing
from ..errors import ModelError, TooLargeError
from ..structure.graphs import interaction_graph

if TYPE_CHECKING:
    import networkx as nx

    from ..core.training import Training


class MarkovNetwork(FactorGraph):
    """A Markov random field: an undirected graph, in which variables that share a factor are neighbours.

    It is built in the same way as a `FactorGraph`.

    >>> mrf = fg.MarkovNetwork()
    >>> mrf.add_factor(["A", "B", "C"], np.ones((2, 2, 2)))
    >>> mrf.edges
    [('A', 'B'), ('A', 'C'), ('B', 'C')]
    """

    training: "Training | None" = None  # how `fit` went, if this network came from it

    @classmethod
    def from_factor_graph(cls, graph: Any) -> "MarkovNetwork":
        """Return the Markov network with the same factors, so that each scope is a clique.

        >>> fg.MarkovNetwork.from_factor_graph(fg.examples.misconception())
        <MarkovNetwork: 4 variables, 4 factors>
        """
        refuse_foreign(graph)
        if not hasattr(graph, "to_factor_graph"):
            raise ModelError(f"expected a factor graph, not {type(graph).__name__}")
        network = graph.to_factor_graph()._as(cls)
        network._blocks = [block._replace(conditional=False) for block in network._blocks]  # no directions are left
        return network

    def fit(self, rows: Any, *, weights: Any = None, **options: Any) -> "MarkovNetwork":
        """Return a copy whose tables maximise the likelihood. The arguments are those of `LogLinear.fit`.

        The old numbers play no part. Factors that share a table still do. `Potts` and its relatives have their
        weights learned, and other structured factors stay as they are.

        >>> mrf = fg.MarkovNetwork()
        >>> mrf.add_factor(["A", "B"], np.ones((2, 2)))
        >>> fitted = mrf.fit([[0, 0], [0, 1], [1, 0], [1, 1]], weights=[1, 2, 3, 4])
        >>> fg.infer(fitted)["A"].values.round(4), fitted.training.converged
        (array([0.3, 0.7]), True)
        """
        from ..core.training import warn_if_unsettled
        from ..learning.options import TrainingOptions
        from .loglinear.tables import fit_tables

        checked = TrainingOptions(**options)
        fitted, training = fit_tables(self, rows, weights, checked)
        warn_if_unsettled(training, checked.tolerance)
        return fitted

    def log_likelihood(self, rows: Any, *, weights: Any = None) -> float:
        """Return the exact sum over rows of log P(what the row observes).

        >>> round(math.exp(fg.examples.misconception().log_likelihood([{"B": 1}])), 4)
        0.7361
        """
        from .loglinear.model import log_likelihood

        return log_likelihood(self, rows, weights)

    def to_networkx(self) -> "nx.Graph":
        """Return the undirected graph.

        >>> fg.MarkovNetwork.from_factor_graph(fg.examples.misconception()).to_networkx().degree["A"]
        2
        """
        return interaction_graph(self)

    @property
    def edges(self) -> list[tuple[Any, Any]]:
        """Each pair of neighbours, once."""
        return list(self.to_networkx().edges)

    def to_factor_graph(self, maximal_cliques: bool = False) -> FactorGraph:
        """Return a factor graph with the factors as given, or with one for each maximal clique.

        >>> mrf = fg.MarkovNetwork()
        >>> for pair in ("AB", "BC", "AC"):
        ...     mrf.add_factor(list(pair), [[2, 1], [1, 2]])
        >>> [f.scope for f in mrf.to_factor_graph(maximal_cliques=True).factors]
        [('A', 'B', 'C')]
        """
        graph = self._as(FactorGraph)
        if maximal_cliques:
            graph._blocks = [self._merge(clique, factors) for clique, factors in self._assign_to_cliques()]
        return graph

    def _assign_to_cliques(self) -> list[tuple[list[int], list[Factor]]]:
        from ..structure.chordal import maximal_cliques

        number = self._variables.number
        cliques = [list(map(number, clique)) for clique in maximal_cliques(self)]
        holding: list[set[int]] = [set() for _ in self.variables]
        for i, clique in enumerate(cliques):
            for variable in clique:
                holding[variable].add(i)
        assigned: list[tuple[list[int], list[Factor]]] = [(clique, []) for clique in cliques or [[]]]
        for factor in self.factors:
            homes = sorted((holding[number(name)] for name in factor.scope), key=len)
            assigned[min(set.intersection(*homes)) if homes else 0][1].append(factor)
        return assigned

    def _merge(self, clique: list[int], factors: list[Factor]) -> Block:
        states = self._variables.states_by_name(clique)
        shape = tuple(map(len, states.values()))
        size = np.prod(shape, dtype=float)
        if size > MAX_TABLE_ENTRIES:
            raise TooLargeError(f"the clique ({listing(states)}) would need a table of {size:.3g} entries")
        product = Factor._ones(states)
        for factor in factors:
            product = product * factor
        return Block(np.array([clique], np.int64), shape, product._as_table(states))
