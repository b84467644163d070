"""Bayesian networks."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.errors import ModelError
from ..core.factor import Factor, axis_states
from ..core.factor_graph import FactorGraph
from ..core.model import Model
from ..core.packing import Packed
from ..core.potentials import Block, Potential, Table, read_values
from ..core.text import label, listing
from ..core.variables import Name, State, States, as_names, state_index
from ..kernels.arrays import Floats
from .markov import MarkovNetwork

if TYPE_CHECKING:
    import networkx as nx

# Printed tables are rounded, as in (0.333, 0.333, 0.333). A row this near to 1 is rescaled, not refused.
ROW_TOLERANCE = 2e-3
_ROUNDING = 1e-14


class BayesianNetwork(Model):
    """A directed acyclic graph with a conditional probability distribution (CPD) for each variable.

    >>> bn = fg.BayesianNetwork()
    >>> bn.add_variable("Rain", states=["no", "yes"])
    >>> bn.add_cpd("Rain", table=[0.8, 0.2])
    >>> bn.add_cpd("Wet", parents=["Rain"], table=[[0.9, 0.1], [0.2, 0.8]])
    >>> round(fg.infer(bn, {"Wet": 1})["Rain"]["yes"], 4)
    0.6667
    """

    def __init__(self) -> None:
        super().__init__()
        self._cpds: dict[int, int] = {}  # variable -> its block
        self._parents: dict[int, list[int]] = {}
        self._used_as_parent: set[int] = set()

    def add_cpd(self, child: Name, parents: Any = (), table: Any = None, *, replace: bool = False) -> None:
        """Give P(child | parents). The table has an axis for each parent in order, then one for the child.

        The table may also be a function of the parents' states and the child's, or `NoisyOr`, `Or` or `And`.
        A new child is declared
        from the table's shape. Each row must sum to 1 within 0.002, and is rescaled to sum to 1. A variable
        that has a CPD gets another only with `replace=True`.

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
            numbers = [self._variables.number(name, ModelError) for name in names[:-1]]
            self._check_arcs(numbers, self._variables.find(child), replace)
            known = [*map(self._variables.states, numbers), self._known_states(child)]
            states, potential = self._read_cpd(table, names, known)
            scopes = self._declare(names, states)
        except ModelError as error:
            raise ModelError(f"CPD of {child!r}: {error}") from None
        self._set_cpd(scopes[0].tolist(), Block(scopes, tuple(map(len, states)), potential, conditional=True))

    def _read_cpd(
        self, table: Any, names: list[Name], known: list[States | None]
    ) -> tuple[list[States], Potential]:
        if isinstance(table, Potential):
            if not table.conditional:
                raise ModelError(f"{type(table).__name__} is not a conditional distribution")
            states = axis_states(names, known, tuple(2 if its is None else len(its) for its in known))
            return states, table.bind((), states)
        if isinstance(table, Factor):
            known = [*known[:-1], known[-1] or table._states.get(names[-1])]
            table = self._from_factor(table, names, known)
        values, _ = read_values(table, None, None, lambda: [self.states(name) for name in names])
        states = axis_states(names, known, values.shape)
        return states, Table(_with_unit_rows(values, names, states).reshape(1, -1), is_log=False)

    @staticmethod
    def _from_factor(factor: Factor, names: list[Name], known: Sequence[States | None]) -> Floats:
        if set(factor.scope) != set(names):
            raise ModelError(f"the Factor is over ({listing(factor.scope)}), not ({listing(names)})")
        states = {name: ours or factor._states[name] for name, ours in zip(names, known)}
        table = factor._as_table(states)
        return Factor._of(states, table.values, table.is_log).values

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

    def _accepts(self, scope: list[int]) -> bool:
        """Return whether scope[-1] has no CPD yet, and could have these parents."""
        return scope[-1] not in self._cpds and not self._cycle(scope[:-1], scope[-1])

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
        """Return the parents of a variable, in the order of its table's axes."""
        return tuple(
            map(self._variables.name, self._parents.get(self._variables.number(name, ModelError), ()))
        )

    def children(self, name: Name) -> tuple[Name, ...]:
        """Return the children of a variable."""
        number = self._variables.number(name, ModelError)
        return tuple(self._variables.name(child) for child, its in self._parents.items() if number in its)

    @property
    def edges(self) -> list[tuple[Name, Name]]:
        """Every arc, as (parent, child)."""
        name = self._variables.name
        return [(name(parent), name(child)) for child, its in self._parents.items() for parent in its]

    def cpd(self, name: Name) -> Factor:
        """Return P(variable | parents), with the variable's own axis last."""
        number = self._variables.number(name, ModelError)
        if number not in self._cpds:
            raise ModelError(f"variable {name!r} has no CPD")
        return self._snapshot().factor(self._cpds[number])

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

    def pack(self) -> Packed:
        if len(self._cpds) < len(self._variables):
            missing = (name for number, name in enumerate(self._variables) if number not in self._cpds)
            raise ModelError(f"the Bayesian network has no CPD for {listing(missing)}")
        return super().pack()

    def to_networkx(self) -> "nx.DiGraph":
        """Return the directed graph."""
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
        """Return the factor graph of the Gibbs distribution exp(-energy / temperature) / Z."""
        return self.to_factor_graph().at_temperature(temperature)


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


def rescaled_rows(values: Floats, sums: Floats) -> Floats:
    """Divide by the row sums, except where they are 1 up to rounding: there the user's numbers stay as given."""
    return values / np.where(abs(sums - 1) > _ROUNDING, sums, 1.0)
