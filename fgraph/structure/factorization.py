"""The Hammersley-Clifford theorem: a positive distribution that is Markov for a graph factorises over it."""

from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.factor import Factor
from ..core.factor_graph import FactorGraph
from ..core.variables import Name, State, state_index
from ..errors import ModelError, TooLargeError
from .chordal import maximal_cliques
from .graphs import read_structure
from .independence import TOLERANCE, Joint, read_joint
from .markov_properties import check_property
from .statements import names_text, states_text

if TYPE_CHECKING:
    import networkx as nx

MAX_CLIQUES = 4096


def hammersley_clifford(
    distribution: Any, graph: Any = None, *, reference: Any = None, tolerance: float = TOLERANCE
) -> FactorGraph:
    """Factorise a positive `Factor` or small model into the canonical potentials of an undirected graph.

    There is one factor for each clique, maximal or not, up to 4,096 in all. A factor is 1 wherever one of its
    variables has its `reference` state, which by default is the first. The factor of the empty clique is
    P(reference), so Z is 1. Without a `graph`, it uses the smallest one that the distribution is Markov for.

    >>> table = fg.Factor(["A", "B", "C"], [[[1, 1], [2, 6]], [[1, 1], [4, 12]]])
    >>> factors = fg.hammersley_clifford(table).factors
    >>> [factor.scope for factor in factors]
    [(), ('A',), ('B',), ('C',), ('A', 'B'), ('B', 'C')]
    >>> factors[-1].values.round(9)
    array([[1., 1.],
           [1., 3.]])

    A table that has a zero, or is not Markov for the graph, is refused with the reason:

    >>> fg.hammersley_clifford(fg.examples.moussouris(), fg.examples.misconception())
    Traceback (most recent call last):
    fgraph.ModelError: ... P(A=0, B=0, C=1, D=0) = 0. No factorisation over this graph exists: ...
    """
    joint = read_joint(distribution)
    base = _read_reference(joint, reference)
    if graph is not None and read_structure(graph).directed:
        raise ModelError("the Hammersley-Clifford theorem needs an undirected graph; see moral_graph")
    failures = [] if graph is None else check_property(joint, graph, "pairwise", tolerance).failures
    if failures:
        raise ModelError(f"the distribution is not Markov for the graph: {failures[0]}")
    _require_positive(joint.table, graph)
    graph = _smallest_graph(joint, tolerance) if graph is None else graph
    result, table = FactorGraph(), joint.table.normalize()
    for name, states in table._states.items():
        result.add_variable(name, len(states) if isinstance(states, range) else states)
    for clique in _all_cliques(joint, graph):
        result.add_factor(_canonical_potential(table, clique, base), name=f"ψ({names_text(clique)})")
    return result


def _canonical_potential(table: Factor, clique: list[Name], base: dict[Name, State]) -> Factor:
    """log ψ_C(x) = sum over subsets S of C of (-1)^|C - S| log p(x_S, reference elsewhere).

    Dividing out the reference slice along each axis in turn makes exactly that alternating sum.
    """
    potential = table.reduce({name: state for name, state in base.items() if name not in clique})
    for name in clique:
        potential = potential / potential.reduce({name: base[name]})
    return potential


def _read_reference(joint: Joint, reference: Any) -> dict[Name, State]:
    if reference is not None and not hasattr(reference, "items"):
        raise ModelError(f"the reference must map variables to states, not be a {type(reference).__name__}")
    base = {name: states[0] for name, states in joint.table._states.items()}
    for name, state in (reference or {}).items():
        states = joint.variables.states(joint.variables.number(name))
        base[name] = states[state_index(name, states, state)]
    return base


def _smallest_graph(joint: Joint, tolerance: float) -> "nx.Graph":
    """Start with no edges, and join each pair that is dependent given all the other variables."""
    import networkx as nx

    graph = nx.empty_graph(joint.table.scope)
    failures = check_property(joint, graph, "pairwise", tolerance).failures
    graph.add_edges_from((*failure.statement.x, *failure.statement.y) for failure in failures)
    return graph


def _all_cliques(joint: Joint, graph: Any) -> list[list[Name]]:
    """Return every clique, from the empty one up, with its variables in the order of the table's axes."""
    import networkx as nx

    named = read_structure(graph).to_networkx()
    found: list[list[Name]] = [[], *islice(nx.enumerate_all_cliques(named), MAX_CLIQUES)]
    if len(found) > MAX_CLIQUES:
        raise TooLargeError(f"the graph has more than {MAX_CLIQUES:,} cliques, and each would need a factor")
    cliques = [sorted(map(joint.variables.number, clique)) for clique in found]
    return [list(map(joint.variables.name, c)) for c in sorted(cliques, key=lambda c: (len(c), c))]


def _require_positive(table: Factor, graph: Any) -> None:
    zeros = _indicator(table, table._logs() == -np.inf)
    if not zeros._table.any():
        return
    why = ""
    if graph is not None:
        # A zero of the product needs a zero of one factor, which rules out its clique's states everywhere.
        unexplained = zeros
        for clique in maximal_cliques(graph):
            possible = table.marginal(*clique)
            unexplained = unexplained * _indicator(possible, possible._logs() > -np.inf)
        if unexplained._table.any():
            zeros = unexplained
            why = (
                ". No factorisation over this graph exists: on each clique those states are possible, "
                "so no factor could hold the zero"
            )
    zero = f"P({states_text(zeros.argmax())}) = 0"
    raise ModelError(f"the Hammersley-Clifford theorem needs a positive distribution, but {zero}{why}")


def _indicator(like: Factor, flags: np.ndarray) -> Factor:
    return Factor._of(like._states, np.asarray(flags, float))
