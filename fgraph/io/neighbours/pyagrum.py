"""To and from pyAgrum. The axes of its arrays run in the reverse of the order of a tensor's `names`."""

from typing import Any

import numpy as np

from ...core.factor import Factor
from ...core.text import label, listing
from ...core.variables import Name, State
from ...errors import ModelError
from ...models.bayesian import BayesianNetwork
from ...models.markov import MarkovNetwork
from .common import check_model, one_factor_for_each_scope


def from_pyagrum(model: Any) -> Any:
    """Return a pyAgrum `BayesNet`, `MarkovRandomField` or `Tensor` as a Bayesian network, Markov network or `Factor`.

    The states of range, integer and numerical variables are numbers. The others are their labels.

    >>> import pyagrum as gum
    >>> bn = fg.from_pyagrum(gum.fastBN("Die[1,3]->Coin{heads|tails}"))
    >>> bn.states("Die"), bn.states("Coin"), bn.edges
    ((1, 2, 3), ('heads', 'tails'), [('Die', 'Coin')])
    """
    import pyagrum as gum

    if isinstance(model, gum.Tensor):
        return _factor(model)
    if not isinstance(model, (gum.BayesNet, gum.MarkovRandomField)):
        raise ModelError(f"from_pyagrum takes a BayesNet or a MarkovRandomField, not {type(model).__name__}")
    network = BayesianNetwork() if isinstance(model, gum.BayesNet) else MarkovNetwork()
    variables = [model.variable(node) for node in sorted(model.nodes())]
    for variable in variables:
        network.add_variable(variable.name(), _states(variable))
    if isinstance(network, BayesianNetwork):
        for name in network.variables:
            network.add_cpd(name, list((cpt := model.cpt(name)).names[1:]), _factor(cpt))
    else:
        for scope in sorted(model.factors(), key=sorted):
            network.add_factor(_factor(model.factor(scope)))
    return network


def _states(variable: Any) -> list[State]:
    import pyagrum as gum

    kind = variable.varType()
    if kind == gum.VarType_NUMERICAL:
        return [variable.numerical(i) for i in range(variable.domainSize())]
    return [*map(int if kind in (gum.VarType_RANGE, gum.VarType_INTEGER) else str, variable.labels())]


def _factor(tensor: Any) -> Factor:
    states = {name: _states(tensor.variable(name)) for name in tensor.names}
    # Reorganising also writes out a noisy-OR or an aggregator, of which `toarray` alone gives arbitrary numbers.
    values = tensor.reorganize(list(states)[::-1]).toarray() if states else tensor.sum()
    return Factor(list(states), values, states=states)


def to_pyagrum(model: Any, *, as_text: bool = False) -> Any:
    """Return a Bayesian network as a pyAgrum `BayesNet`, and any other graph as a `MarkovRandomField`.

    In pyAgrum a variable's name is a string, and its states are strings or rising numbers. Other names are
    refused, unless `as_text` asks for them as they print: the element ("x", 1, 2) is then "x[1,2]". Structured
    factors become tables, and factors over the same variables are multiplied into one.

    >>> fg.to_pyagrum(fg.examples.asia()).sizeArcs()
    8
    >>> sorted(fg.to_pyagrum(fg.ising_model(2, 0.5), as_text=True).names())
    ['x[0]', 'x[1]']
    """
    import pyagrum as gum

    check_model(model, "to_pyagrum")
    directed = isinstance(model, BayesianNetwork)
    theirs = gum.BayesNet() if directed else gum.MarkovRandomField()
    text = dict(zip(model.variables, _texts(model.variables, as_text, "variable name")))
    for name in model.variables:
        theirs.add(_their_variable(name, text[name], model.states(name), as_text))
    if directed:
        for parent, child in model.edges:
            theirs.addArc(text[parent], text[child])
    for factor in model.factors if directed else one_factor_for_each_scope(model):
        names = [text[name] for name in factor.scope]
        tensor = theirs.cpt(names[-1]) if directed else theirs.addFactor(names)
        tensor.fillWith(factor.values.transpose([*map(names.index, tensor.names[::-1])]).ravel().tolist())
    return theirs


def _texts(names: Any, as_text: bool, what: str) -> list[str]:
    texts = [name if _is_text(name) else label(name) for name in names]
    if not as_text and (odd := [name for name in names if not _is_text(name)]):
        raise ModelError(f"pyAgrum cannot hold the {what} {odd[0]!r}; pass as_text=True to call it {label(odd[0])!r}")
    if len(set(texts)) < len(texts):
        raise ModelError(f"as text, each {what} would not be different: {listing(names)}")
    return texts


def _is_text(name: Any) -> bool:
    """pyAgrum ends a string at a NUL, and needs it in UTF-8."""
    return isinstance(name, str) and not any(c == "\0" or "\ud800" <= c <= "\udfff" for c in name)


def _their_variable(name: Name, text: str, states: Any, as_text: bool) -> Any:
    import pyagrum as gum

    whole = all(isinstance(s, (int, np.integer)) and type(s) is not bool and abs(int(s)) < 2**31 for s in states)
    real = all(isinstance(s, float) and np.isfinite(s) for s in states)
    if (whole or real) and list(states) == sorted(states):  # it would sort numbers, and not their tables
        if real:
            return gum.NumericalDiscreteVariable(text, "", list(states))
        if states[-1] - states[0] == len(states) - 1:
            return gum.RangeVariable(text, "", int(states[0]), int(states[-1]))
        return gum.IntegerVariable(text, "", [*map(int, states)])
    return gum.LabelizedVariable(text, "", _texts(states, as_text, f"state of {name!r}"))
