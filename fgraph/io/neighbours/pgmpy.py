"""To and from pgmpy. Its CPDs have the child's axis first, and ours have it last."""

from typing import Any

import numpy as np

from ...core.factor import Factor
from ...core.factor_graph import FactorGraph
from ...core.text import listing
from ...core.variables import Name
from ...errors import ModelError
from ...models.bayesian import BayesianNetwork
from ...models.markov import MarkovNetwork
from .common import check_model, check_parents, keep_edges, one_factor_for_each_scope


def from_pgmpy(model: Any) -> Any:
    """Return a pgmpy Bayesian network, Markov network, factor graph or `DiscreteFactor` as the same kind of ours.

    Variables and states keep their names. A junction tree becomes a Markov network. Continuous and dynamic
    networks are refused.

    >>> fg.from_pgmpy(fg.to_pgmpy(fg.examples.asia()))  # doctest: +SKIP
    <BayesianNetwork: 8 variables, 8 factors>
    """
    from pgmpy import models
    from pgmpy.factors.discrete import DiscreteFactor

    if isinstance(model, DiscreteFactor):
        return _factor(model)
    if isinstance(model, models.DiscreteBayesianNetwork):
        return _bayesian_network(model)
    if isinstance(model, models.DiscreteMarkovNetwork):
        network = _with_factors(MarkovNetwork(), list(model), model.factors)
        keep_edges(network, model.edges())
        return network
    if isinstance(model, models.FactorGraph):
        names = [node for node in model if not isinstance(node, DiscreteFactor)]
        if stray := list(set(model).difference(names, model.factors)):
            raise ModelError(f"the factor over ({listing(stray[0].variables)}) is a node, but was never added")
        return _with_factors(FactorGraph(), names, model.factors)
    if isinstance(model, models.ClusterGraph):
        return _with_factors(MarkovNetwork(), [name for clique in model for name in clique], model.factors)
    raise ModelError(
        f"from_pgmpy takes a discrete Bayesian network, Markov network or factor graph, not {type(model).__name__}"
    )


def _factor(theirs: Any) -> Factor:
    if not hasattr(theirs, "cardinality"):
        raise ModelError(f"a {type(theirs).__name__} is not a table over discrete variables")
    names = list(theirs.variables)
    states = {name: list(theirs.state_names[name]) for name in names}
    return Factor(names, np.asarray(theirs.values).reshape(theirs.cardinality), states=states)


def _with_factors(graph: Any, names: list[Name], theirs: list[Any]) -> Any:
    """In pgmpy only a factor knows a variable's states."""
    factors = [*map(_factor, theirs)]
    states = {name: factor.states(name) for factor in reversed(factors) for name in factor.scope}
    if unknown := [name for name in names if name not in states]:
        raise ModelError(f"no factor is over {listing(unknown)}, so the states are not known")
    for name in names:
        graph.add_variable(name, states[name])
    for factor in factors:
        graph.add_factor(factor)
    return graph


def _bayesian_network(model: Any) -> BayesianNetwork:
    cpds, network = {cpd.variable: _factor(cpd) for cpd in model.get_cpds()}, BayesianNetwork()
    if missing := [name for name in model if name not in cpds]:
        raise ModelError(f"the pgmpy network has no CPD for {listing(missing)}")
    for name in model:
        network.add_variable(name, cpds[name].states(name))
    for name in model:
        parents = [other for other in cpds[name].scope if other != name]
        check_parents(name, parents, model.predecessors(name))
        network.add_cpd(name, parents, cpds[name])
    return network


def to_pgmpy(model: Any) -> Any:
    """Return a Bayesian network, Markov network, factor graph or `Factor` as the same kind of pgmpy's.

    Structured factors become tables. Factors over the same variables are multiplied into one, because pgmpy
    would count equal ones only once.

    >>> fg.to_pgmpy(fg.examples.asia()).check_model()  # doctest: +SKIP
    True
    """
    from pgmpy import models

    if isinstance(model, Factor):
        return _their_factor(model)
    check_model(model, "to_pgmpy")
    if None in model.variables:
        raise ModelError("pgmpy cannot hold a variable named None")
    if isinstance(model, BayesianNetwork):
        theirs = models.DiscreteBayesianNetwork()
        theirs.add_nodes_from(model.variables)
        theirs.add_edges_from(model.edges)
        theirs.cpds = [_their_cpd(model.cpd(name)) for name in model.variables]  # add_cpds is quadratic
        return theirs
    factors = [*map(_their_factor, one_factor_for_each_scope(model))]
    if isinstance(model, MarkovNetwork):
        theirs, edges = models.DiscreteMarkovNetwork(), model.edges
    else:
        theirs, edges = models.FactorGraph(), [(name, f) for f in factors for name in f.variables]
    theirs.add_nodes_from(model.variables)
    theirs.add_edges_from(edges)
    theirs.add_factors(*factors)
    return theirs


def _state_names(factor: Factor) -> dict[Name, list[Any]]:
    return {name: list(factor.states(name)) for name in factor.scope}


def _their_factor(factor: Factor) -> Any:
    from pgmpy.factors.discrete import DiscreteFactor

    return DiscreteFactor(list(factor.scope), factor.shape, factor.values.copy(), _state_names(factor))


def _their_cpd(cpd: Factor) -> Any:
    from pgmpy.factors.discrete import TabularCPD

    (*parents, child), (*sizes, k) = cpd.scope, cpd.shape
    columns = cpd.values.reshape(-1, k).T.copy()
    return TabularCPD(child, k, columns, parents or None, sizes or None, _state_names(cpd))
