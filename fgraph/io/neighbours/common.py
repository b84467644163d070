"""What the converters share."""

from collections.abc import Iterable
from typing import Any

from ...core.factor import Factor
from ...core.model import Model, refuse_foreign
from ...core.text import listing
from ...core.variables import Name
from ...errors import ModelError


def check_model(model: Any, converter: str) -> None:
    """Raise unless it is one of our discrete graphs, and complete."""
    refuse_foreign(model)
    if not isinstance(model, Model):
        hint = "; call its to_factor_graph first" if hasattr(model, "to_factor_graph") else ""
        raise ModelError(f"{converter} takes a network or a factor graph, not {type(model).__name__}{hint}")
    model.pack()


def one_factor_for_each_scope(model: Model) -> list[Factor]:
    """Return factors with the model's product: none constant, no two over the same variables, and no variable left out.

    pyAgrum refuses a second factor over the same variables, and pgmpy counts two equal factors as one.
    """
    merged: dict[frozenset[Name], Factor] = {}
    for factor in model.factors:
        scope = frozenset(factor.scope)
        merged[scope] = merged[scope] * factor if scope in merged else factor
    constant, covered = merged.pop(frozenset(), None), set[Name]().union(*merged)
    factors = [*merged.values(), *(ones(model, [name]) for name in model.variables if name not in covered)]
    if constant is not None:
        if not factors:
            raise ModelError("the model has a constant factor, and no variable to carry it")
        factors[0] = factors[0] * constant
    return factors


def ones(model: Model, scope: Iterable[Name]) -> Factor:
    return Factor._ones({name: model.states(name) for name in scope})


def keep_edges(network: Any, edges: Iterable[tuple[Name, Name]]) -> None:
    """Our Markov networks have an edge only where there is a factor, so give each other edge a factor of ones."""
    joined = network.to_networkx()
    for edge in edges:
        if edge[0] == edge[1]:
            raise ModelError(f"the graph joins {edge[0]!r} to itself")
        if not joined.has_edge(*edge):
            network.add_factor(ones(network, edge))


def check_parents(child: Name, in_table: Iterable[Name], in_graph: Iterable[Name]) -> None:
    if set(in_table := list(in_table)) != set(in_graph := list(in_graph)):
        raise ModelError(
            f"the CPD of {child!r} has the parents ({listing(in_table)}), but the graph has ({listing(in_graph)})"
        )
