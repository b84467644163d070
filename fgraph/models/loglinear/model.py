"""`LogLinear`: a factor graph whose log weights are linear in parameters that can be learned."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from itertools import starmap
from typing import Any, Self

import numpy as np

from ...core.data import read_data
from ...core.factor_graph import FactorGraph, stacking
from ...core.labels import Axis, in_order
from ...core.locking import LockedDict, locked
from ...core.potentials import Block, Shape, Table, read_values
from ...core.text import listing
from ...core.training import Training, warn_if_unsettled
from ...core.variables import Name, States, VariableArray
from ...errors import ModelError
from ...inference.exact.variable_elimination import log_partition
from ...learning.counts import log_weight_of_rows
from ...learning.features import Features, check_same_inputs, check_shape, read_features
from ...learning.log_linear import TrainingProblem
from ...learning.options import TrainingOptions
from ...runtime.arrays import Floats


class LogLinear(FactorGraph):
    """The distribution p(x) = (1/Z) exp(sum_i w_i f_i(x)), times any ordinary factors, which stay as given.

    Every algorithm takes it, with its present weights. They are 0 until it is fitted.

    >>> model = fg.LogLinear()
    >>> x = model.add_variables("x", 3)
    >>> model.add_features([x[:-1], x[1:]], lambda a, b: a == b, weights="agree")
    >>> fitted = model.fit([[0, 0, 0], [0, 0, 1]])
    >>> round(math.exp(fitted.weights["agree"]), 4), fitted.training.converged
    (3.0, True)
    """

    training: Training | None = None  # how `fit` went, if this model came from it

    def __init__(self) -> None:
        super().__init__()
        self._features: dict[int, Features] = {}  # by block
        self._shapes: dict[Name, Shape] = {}
        self._weights: dict[Name, Floats] = {}  # those that have been set
        self._inputs: dict[Name, States] = {}  # the names of the inputs that they multiply, where those have names

    def add_features(
        self, scopes: Any, features: Any = None, *, weights: Name = None, inputs: Any = None, shared: bool = True
    ) -> None:
        """Add factors exp(weights . features). `scopes` has a variable, or an array of them, for each axis.

        All factors that give the same name for their `weights` share them, unless `shared=False` asks for a set
        for each factor. The `features` are one of these:

        - a function of the states, which returns a number, a list, or a dict {name of a weight: value};
        - an array with an axis for each variable, and maybe a last axis of features;
        - such arrays, with that last axis, stacked in the shape of the scopes;
        - None, for an indicator of each combination of states. The weights are then a table of log weights.

        `inputs` has a number or a vector for each factor, which multiplies its features. A vector of m inputs
        gives the weights a first axis of length m.

        >>> model = fg.LogLinear()
        >>> y = model.add_variables("y", (4, 5), states=3)
        >>> model.add_features([y], inputs=np.ones((4, 5, 7)), weights="pixel")
        >>> model.add_features([y[:-1], y[1:]], np.eye(3), weights="smooth")
        >>> model.weights["pixel"].shape, model.weights["smooth"]
        ((7, 3), 0.0)
        """
        if isinstance(scopes, (VariableArray, str)) or not hasattr(scopes, "__len__") or not len(scopes):
            raise ModelError("add_features takes a list with a variable or an array for each axis, such as [x]")
        try:
            columns, axes = zip(*map(self._read_column, scopes))
            layout, rows = self._stack(columns)
            named = {weights: tuple(inputs.columns)} if hasattr(inputs, "columns") and len(layout) == 1 else {}
            checked = read_features(
                features, in_order(inputs, stacking(scopes, layout), True), weights, shared, layout, axes
            )
            check_same_inputs(self._inputs, named)
            self._add_features(rows, tuple(len(axis.labels) for axis in axes), checked)
            self._inputs |= named
        except ModelError as error:
            shown = listing(scopes, show=lambda column: f"{column!r:.60}")
            raise ModelError(f"features over ({shown}): {error}") from None

    def _add_features(self, scopes: Any, shape: Shape, features: Features) -> None:
        for name, its in features.shapes.items():
            check_shape(name, its, self._shapes.get(name, its))
        if len(scopes):
            block = self._block(scopes, shape, features)
            self._features[len(self._blocks)] = features
            self._add_block(block)
        self._shapes |= features.shapes

    def _block(self, scopes: Any, shape: Shape, features: Features) -> Block:
        logs = read_values(None, features.log_weights(self._weights), None)[0]
        return Block(scopes, shape, Table(logs.reshape(len(scopes), -1), is_log=True))

    @property
    def weights(self) -> dict[Name, Any]:
        """A number or an array for each name, in the order that they were first used."""
        arrays = {name: self._weights.get(name, np.zeros(shape)) for name, shape in self._shapes.items()}
        advice = "a model's weights cannot be changed; with_weights returns a copy that has others"
        return LockedDict({name: locked(its) if its.ndim else float(its) for name, its in arrays.items()}, advice)

    def with_weights(self, weights: Mapping[Name, Any]) -> Self:
        """Return a copy in which the named weights have these values.

        >>> model = fg.LogLinear()
        >>> model.add_variable("A")
        >>> model.add_features(["A"], [0, 1], weights="bias")
        >>> fg.infer(model.with_weights({"bias": math.log(3)}))["A"].values
        array([0.25, 0.75])
        """
        other = self.copy()
        other._weights |= self._checked(weights)
        for i, features in self._features.items():
            other._blocks[i] = other._block(*self._blocks[i][:2], features)
        return other

    def _checked(self, given: Mapping[Name, Any], what: str = "weights") -> dict[Name, Floats]:
        if not hasattr(given, "items"):
            raise ModelError(f"the {what} must map the weights' names to numbers, not be a {type(given).__name__}")
        checked = {}
        for name, value in given.items():
            if name not in self._shapes:
                raise ModelError(f"there are no weights named {name!r}; there are {listing(self._shapes) or 'none'}")
            try:
                checked[name] = read_values(None, in_order(value, partial(self._weight_axes, name)), None)[0]
            except ModelError as error:
                raise ModelError(f"the {what} {name!r}: {error}") from None
            check_shape(name, checked[name].shape, self._shapes[name])
        return checked

    def _weight_axes(self, name: Name) -> list[Axis]:
        """Weights go by the names of their inputs, and a table of them by its factor's states."""
        axes = [Axis("the inputs", self._inputs[name])] if name in self._inputs else []
        block = next((self._blocks[i] for i, its in self._features.items() if name in its.shapes), None)
        if block is not None and self._shapes[name][len(axes) :] == block.shape:
            axes += starmap(Axis, self._variables.states_by_name(block.scopes[0].tolist()).items())
        return axes

    def fit(self, rows: Any, *, weights: Any = None, **options: Any) -> Self:
        """Return a copy with the weights that minimise the loss, summed over the rows, plus the penalties.

        `rows` and their `weights` are as for `BayesianNetwork.fit`, so values may be missing and variables hidden.
        The search starts from the present weights. The options are:

        - `objective`: the "exact" likelihood, that with log Z from "loopy" BP or tree-reweighted BP ("trw"),
          or the "pseudo" likelihood.
        - `trainer`: "lbfgs", or for the exact likelihood and features that are not negative, "gis", "iis" or "ipf".
        - `l2` times the sum of the squared weights is added to the loss; it may map names of weights to amounts.
          `l1` does the same for their sizes. Both are 0 by default.
        - `max_iterations` and `tolerance` end the search, and `max_sweeps` ends each run of BP.
        - `seed` is for the noise that starts the search when a variable is hidden.

        >>> coin = fg.LogLinear()
        >>> coin.add_features([coin.add_variables("toss", 1)], [0, 1], weights="bias")
        >>> round(math.exp(coin.fit([[1], [0]], weights=[3, 1], trainer="gis").weights["bias"]), 4)
        3.0
        """
        data = read_data(self._variables, rows, weights).for_fitting()
        problem = TrainingProblem([(self, data)], TrainingOptions(**options))
        found, training = problem.train()
        warn_if_unsettled(training, problem.options.tolerance)
        fitted = self.with_weights(found)
        fitted.training = training
        return fitted

    def objective(self, rows: Any, *, weights: Any = None, **options: Any) -> Callable[[Floats], tuple[float, Floats]]:
        """Return the function from a vector of all the weights, end to end, to the loss and its gradient.

        It is what `fit` minimises with the same options, without the penalties.

        >>> model = fg.LogLinear()
        >>> model.add_variable("A")
        >>> model.add_features(["A"], [0, 1], weights="bias")
        >>> loss, gradient = model.objective({"A": [1, 1, 1, 0]})([0.0])
        >>> round(loss / math.log(2), 9), gradient
        (4.0, array([-1.]))
        """
        data = read_data(self._variables, rows, weights).for_fitting()
        return TrainingProblem([(self, data)], TrainingOptions(**options)).checked_loss

    def log_likelihood(self, rows: Any, *, weights: Any = None) -> float:
        """Return the exact sum over rows of log P(what the row observes).

        >>> model = fg.LogLinear()
        >>> _ = model.add_variables("x", 3)
        >>> round(math.exp(model.log_likelihood([[0, 1, None]])), 9)
        0.25
        """
        return log_likelihood(self, rows, weights)

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, {sum(map(math.prod, self._shapes.values())):,} weights>"


def log_likelihood(model: FactorGraph, rows: Any, weights: Any) -> float:
    data, log_z = read_data(model._variables, rows, weights), log_partition(model)
    if log_z == -math.inf:
        raise ModelError("the model gives every assignment weight zero")
    return log_weight_of_rows(model.pack(), data) - data.size * log_z
