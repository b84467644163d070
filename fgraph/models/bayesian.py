"""Bayesian networks."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.factor import Factor
from ..core.factor_graph import FactorGraph, factor_as_table
from ..core.labels import Axis
from ..core.model import Model
from ..core.packing import Packed
from ..core.potentials import RESIDUE, ROW_TOLERANCE, Block, Potential, Table, read_values
from ..core.probabilities import _ROUNDING, rescaled_rows
from ..core.scopes import axis_states
from ..core.text import label, listing
from ..core.variables import Name, State, States, as_names, state_index
from ..errors import ModelError
from ..runtime.arrays import Floats
from ..runtime.options import Seed
from .markov import MarkovNetwork

if TYPE_CHECKING:
    import networkx as nx

    from ..core.training import Training


class BayesianNetwork(Model):
    """A directed acyclic graph with a conditional probability distribution (CPD) for each variable.

    >>> bn = fg.BayesianNetwork()
    >>> bn.add_variable("Rain", states=["no", "yes"])
    >>> bn.add_cpd("Rain", table=[0.8, 0.2])
    >>> bn.add_cpd("Wet", parents=["Rain"], table=[[0.9, 0.1], [0.2, 0.8]])
    >>> round(fg.infer(bn, {"Wet": 1})["Rain"]["yes"], 4)
    0.6667
    """

    training: "Training | None" = None  # how `fit` went, if this network came from it

    def __init__(self) -> None:
        super().__init__()
        self._cpds: dict[int, int] = {}  # variable -> its block
        self._parents: dict[int, list[int]] = {}
        self._used_as_parent: set[int] = set()
        self._children: dict[int, list[int]] | None = None  # found when they are first asked for

    def add_cpd(self, child: Name, parents: Any = (), table: Any = None, *, replace: bool = False) -> None:
        """Give P(child | parents). The table has an axis for each parent in order, then one for the child.

        The table may also be a function of the parents' states and the child's, or `NoisyOr`, `NoisyMax`, `Or`
        or `And`. A new child is declared from the table's shape. Each row must sum to 1 within 0.002, and is
        rescaled to sum to 1. A variable that has a CPD gets another only with `replace=True`.

        >>> bn = fg.BayesianNetwork()
        >>> bn.add_cpd("A", table=[0.7, 0.3])
        >>> bn.add_cpd("B", parents=["A"], table=[[0.9, 0.2], [0.1, 0.8]])
        Traceback (most recent call last):
        fgraph.ModelError: CPD of 'B': the row for A=0 sums to 1.1, not 1; the table looks transposed...
        """
        try:
            if table is None:
                raise ModelError("give its probabilities with table=")
            names = [*as_names(parents, self._variables), child]
            numbers, known = self._variables.look_up(names)
            self._check_arcs([self._variables.number(name, ModelError) for name in names[:-1]], numbers[-1], replace)
            states, potential = _read_cpd(table, [*map(Axis, names, known)])
            scopes = self._declare(names, numbers, states)
        except ModelError as error:
            raise ModelError(f"CPD of {child!r}: {error}") from None
        self._set_cpd(scopes[0].tolist(), Block(scopes, tuple(map(len, states)), potential, conditional=True))

    def _set_cpd(self, scope: list[int], block: Block) -> None:
        *parents, child = scope
        if child in self._cpds:
            self._blocks[self._cpds[child]] = block
            self._packed = None
        else:
            self._cpds[child] = len(self._blocks)
            self._add_block(block)
        self._parents[child] = parents
        self._used_as_parent.update(parents)
        self._children = None

    def _cycle(self, parents: list[int], child: int) -> list[int]:
        """Return a cycle that arcs from these parents would close, or [] if there is none."""
        if child not in self._used_as_parent:
            return []
        towards, stack = dict.fromkeys(parents, child), list(parents)
        while stack and child not in towards:
            variable = stack.pop()
            for parent in self._parents.get(variable, ()):
                if parent not in towards:
                    towards[parent] = variable
                    stack.append(parent)
        cycle = [child, towards[child]] if child in towards else []
        while cycle and cycle[-1] != child:
            cycle.append(towards[cycle[-1]])
        return cycle

    def _check_arcs(self, parents: list[int], child: int | None, replace: bool) -> None:
        if child is not None and (cycle := self._cycle(parents, child)):
            path = listing(map(self._variables.name, cycle), show=label).replace(", ", " -> ")
            raise ModelError(f"its parents would make the cycle {path}")
        if child in self._cpds and not replace:
            raise ModelError("it has one already; pass replace=True to change it")

    def parents(self, name: Name) -> tuple[Name, ...]:
        """Return the parents of a variable, in the order of its table's axes.

        >>> fg.examples.sprinkler().parents("W")
        ('S', 'R')
        """
        return tuple(map(self._variables.name, self._parents.get(self._variables.number(name, ModelError), ())))

    def children(self, name: Name) -> tuple[Name, ...]:
        """Return the children of a variable.

        >>> fg.examples.sprinkler().children("C")
        ('S', 'R')
        """
        number = self._variables.number(name, ModelError)
        if self._children is None:
            self._children = {}
            for child, parents in self._parents.items():
                for parent in parents:
                    self._children.setdefault(parent, []).append(child)
        return tuple(map(self._variables.name, self._children.get(number, ())))

    @property
    def edges(self) -> list[tuple[Name, Name]]:
        """Every arc, as (parent, child)."""
        name = self._variables.name
        return [(name(parent), name(child)) for child, its in self._parents.items() for parent in its]

    def cpd(self, name: Name) -> Factor:
        """Return P(variable | parents), with the variable's own axis last.

        >>> fg.examples.sprinkler().cpd("R").values
        array([[0.8, 0.2], [0.2, 0.8]])
        """
        number = self._variables.number(name, ModelError)
        if number not in self._cpds:
            raise ModelError(f"variable {name!r} has no CPD")
        return self._snapshot().headed_factor(self._cpds[number])

    def do(self, interventions: Mapping[Name, State]) -> "BayesianNetwork":
        """Return the network in which these variables are set from outside, so they lose their parents.

        Seeing the sprinkler on says something about the clouds, but turning it on does not:

        >>> bn = fg.examples.sprinkler()
        >>> round(fg.infer(bn, {"S": 1})["C"][1], 3), round(fg.infer(bn.do({"S": 1}))["C"][1], 3)
        (0.167, 0.5)
        """
        other = self.copy()
        for name, state in interventions.items():
            number = self._variables.number(name)
            states = self._variables.states(number)
            table = Table(np.eye(1, len(states), state_index(name, states, state)), is_log=False)
            other._set_cpd([number], Block(np.array([[number]]), (len(states),), table, conditional=True))
        return other

    def fit(
        self,
        rows: Any,
        *,
        edges: Any = None,
        weights: Any = None,
        pseudo_count: float | Mapping[Name, Any] = 0.0,
        equivalent_sample_size: float = 0.0,
        start: str = "data",
        restarts: int = 0,
        max_iterations: int = 1000,
        tolerance: float = 1e-8,
        seed: Seed = 0,
    ) -> "BayesianNetwork":
        """Return a copy with maximum-likelihood tables: by counting, or by EM where values are missing.

        - `rows`: a data frame, a list of dicts, a dict of columns, an array [rows, variables], `Samples`, or
          what `read_csv` returns. None or NaN is a missing value, and a variable with no column is hidden.
        - `edges`: (parent, child) pairs to use in place of this network's. A new variable gets the states that
          the data show.
        - `weights`: a number for each row, or the name of a column that holds them.
        - `pseudo_count` is added to every count (1 is Laplace's rule); it may map variables to tables of counts.
          `equivalent_sample_size` is spread evenly over each table (the BDeu prior). By default there is no
          prior, and the row for parents' states that never occur is uniform.
        - `start`: EM starts from the counts of the "data", or from this "model". The best of that climb and
          `restarts` random ones is kept. A climb ends when a step gains less than `tolerance` for each row.

        >>> rows = [{"A": "a", "B": "x"}, {"A": "a", "B": "y"}, {"A": "b", "B": "y"}, {"A": "b"}]
        >>> bn = fg.BayesianNetwork().fit(rows, edges=[("A", "B")])
        >>> bn.cpd("B").values, bn.training.converged
        (array([[0.5, 0.5], [0. , 1. ]]), True)
        """
        from ..core.training import warn_if_unsettled
        from ..learning.cpds import fit_tables
        from . import bayesian_learning as learning

        network, data = learning.structure_and_data(self, rows, edges, weights)
        prior = learning.prior_counts(network, pseudo_count, equivalent_sample_size)
        blocks, training = fit_tables(network.pack(), data, prior, start, restarts, max_iterations, tolerance, seed)
        for block in blocks:
            network._set_cpd(block.scopes[0].tolist(), block)
        network.training = training
        warn_if_unsettled(training, tolerance)
        return network

    def log_likelihood(self, rows: Any, *, weights: Any = None) -> float:
        """Return the sum over rows of log P(what the row observes). It is -inf if a row is impossible.

        >>> round(math.exp(fg.examples.sprinkler().log_likelihood([{"W": 1}])), 4)
        0.6471
        """
        from ..core.data import read_data
        from ..learning.counts import log_weight_of_rows

        return log_weight_of_rows(self.pack(), read_data(self._variables, rows, weights))

    @property
    def parameter_count(self) -> int:
        """The number of free parameters in its tables."""
        return sum(math.prod(block.shape[:-1]) * (block.shape[-1] - 1) for block in self.pack().blocks)

    def bic(self, rows: Any, *, weights: Any = None) -> float:
        """Return the log-likelihood less (parameters / 2) log(rows). Higher is better. Fit the network first.

        >>> coin = fg.BayesianNetwork()
        >>> coin.add_cpd("C", table=[0.5, 0.5])
        >>> round(coin.bic({"C": [0, 1, 1, 0]}) / math.log(2), 9)
        -5.0
        """
        from ..core.data import read_data
        from ..learning.counts import log_weight_of_rows

        data = read_data(self._variables, rows, weights).for_fitting()
        return log_weight_of_rows(self.pack(), data) - self.parameter_count / 2 * math.log(data.size)

    @classmethod
    def chow_liu(cls, rows: Any, *, root: Name = None, weights: Any = None, **options: Any) -> "BayesianNetwork":
        """Return the most likely tree over the columns (Chow and Liu, 1968). The options are those of `fit`.

        Arcs point away from the `root`, by default the first column. Where values are missing, each pair's
        mutual information comes from the rows that have both.

        >>> rows = fg.sample(fg.examples.student(), size=5000, seed=0)
        >>> len(fg.BayesianNetwork.chow_liu(rows).edges)
        4
        """
        from . import bayesian_learning as learning

        network, data = learning.chow_liu_structure(rows, root, weights)
        return network.fit(data, **options)

    @classmethod
    def hill_climb(
        cls,
        rows: Any,
        *,
        score: str = "bic",
        max_parents: int | None = None,
        required: Any = (),
        forbidden: Any = (),
        patience: int = 2,
        weights: Any = None,
        **options: Any,
    ) -> "BayesianNetwork":
        """Add, delete or reverse the arc that raises the `score` most, until none does. Then `fit` the tables.

        The score is "bic" or "bdeu", whose `equivalent_sample_size` is 1 unless that option of `fit` is given.
        `required` and `forbidden` list (parent, child) pairs. The rows must be complete.

        At a local maximum it tries reversing each arc with new parents for both ends, and climbs on. It stops when
        `patience` rounds of that have gained nothing, so 0 gives the plain greedy search.

        >>> rows = fg.sample(fg.examples.student(), size=5000, seed=0)
        >>> found = fg.BayesianNetwork.hill_climb(rows)
        >>> set(map(frozenset, found.edges)) == set(map(frozenset, fg.examples.student().edges))
        True
        """
        from . import bayesian_learning as learning

        size = options.get("equivalent_sample_size", 1.0)
        network, data = learning.climbed_structure(
            rows, weights, score, size, max_parents, required, forbidden, patience
        )
        return network.fit(data, **options)

    def pack(self) -> Packed:
        if len(self._cpds) < len(self._variables):
            missing = (name for number, name in enumerate(self._variables) if number not in self._cpds)
            raise ModelError(f"the Bayesian network has no CPD for {listing(missing)}")
        return super().pack()

    def to_networkx(self) -> "nx.DiGraph":
        """Return the directed graph.

        >>> fg.examples.sprinkler().to_networkx().has_edge("C", "R")
        True
        """
        import networkx as nx

        graph = nx.DiGraph()
        graph.add_nodes_from(self.variables)
        graph.add_edges_from(self.edges)
        return graph

    def to_factor_graph(self) -> FactorGraph:
        """Return the factor graph with one factor for each CPD.

        >>> fg.examples.asia().to_factor_graph()
        <FactorGraph: 8 variables, 8 factors>
        """
        self.pack()
        return self._as(FactorGraph)

    def to_markov_network(self) -> MarkovNetwork:
        """Moralise: join the parents of each variable and drop the directions.

        >>> len(fg.examples.asia().to_markov_network().edges)
        10
        """
        return MarkovNetwork.from_factor_graph(self)

    def at_temperature(self, temperature: float) -> FactorGraph:
        """Return the factor graph of the Gibbs distribution exp(-energy / temperature) / Z.

        >>> round(fg.infer(fg.examples.burglary().at_temperature(1e9))["B"][1], 3)
        0.5
        """
        return self.to_factor_graph().at_temperature(temperature)


def _read_cpd(table: Any, axes: list[Axis]) -> tuple[list[States], Potential]:
    if isinstance(table, Potential):
        if not table.conditional:
            raise ModelError(f"{type(table).__name__} is not a conditional distribution")
        states = axis_states(axes, tuple(len(axis.labels or range(2)) for axis in axes))
        return states, table.matched(axes).bind((), states)
    if isinstance(table, Factor):
        states, numbers = factor_as_table(table, axes)
        values = Factor._of(dict(enumerate(states)), numbers.values, numbers.is_log).values
    else:
        values, _ = read_values(table, None, None, axes, residue=RESIDUE)
        states = axis_states(axes, values.shape)
    values = _with_unit_rows(np.asarray(values), [axis.name for axis in axes], states)
    return states, Table(values.reshape(1, -1), is_log=False)


def _with_unit_rows(values: Floats, names: list[Name], states: list[States]) -> Floats:
    """Check that each row is a distribution, and rescale those that are off by more than float rounding."""
    sums = values.sum(axis=-1, keepdims=True)
    errors = abs(sums - 1)
    worst = errors.max()
    if worst > ROW_TOLERANCE:
        row = tuple(np.argwhere(errors > ROW_TOLERANCE)[0])
        given = ", ".join(f"{label(name)}={label(s[i])}" for name, s, i in zip(names[:-1], states, row))
        message = f"the row for {given}" if given else "the table"
        message += f" sums to {sums[row]:.6g}, not 1"
        if any(abs(values.sum(axis) - 1).max() <= ROW_TOLERANCE for axis in range(values.ndim - 1)):
            message += "; the table looks transposed, as the child's axis must come last"
        raise ModelError(message)
    return values if worst <= _ROUNDING else rescaled_rows(values, sums)
