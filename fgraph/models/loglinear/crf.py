"""Conditional random fields of any shape: a log-linear model whose graph and features depend on an input."""

import copy
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Self

import numpy as np

from ...core.data import Data, read_case, read_weights
from ...core.inputs import as_states_array
from ...core.labels import Axis, check_same_index, index_of
from ...core.training import Training, warn_if_unsettled
from ...core.variables import Name, States
from ...errors import EvidenceError, ModelError, TooLargeError
from ...inference.automatic import infer
from ...inference.bounds.reweighted import trw_bp
from ...inference.map.automatic import most_probable
from ...inference.map.loopy import loopy_max_product
from ...inference.propagation.loopy import loopy_bp
from ...learning.features import check_same_inputs
from ...learning.log_linear import TrainingProblem
from ...learning.options import TrainingOptions
from .model import LogLinear

_QUICK = 1e9  # multiplications


class LogLinearCRF:
    """p(y | x) = (1/Z(x)) exp(sum_i w_i f_i(x, y)), where `build(x)` returns the `LogLinear` model for one input.

    Each input may have its own graph, and weights are shared by name. The options are those of `LogLinear.fit`,
    but `l2` is 1, as for `ChainCRF`. After `fit`, it has `weights` and `training`.

    >>> def build(words):
    ...     model = fg.LogLinear()
    ...     y = model.add_variables("y", len(words), states=["noun", "verb"])
    ...     for i, word in enumerate(words):
    ...         model.add_features([y[i]], lambda tag: {(word, tag): 1})
    ...     model.add_features([y[:-1], y[1:]], weights="next")
    ...     return model
    >>> X, y = [["dogs", "bark"], ["cats"]], [["noun", "verb"], ["noun"]]
    >>> crf = fg.LogLinearCRF(build).fit(X, y)
    >>> crf.predict([["cats", "purr"]])[0]["y"].tolist(), crf.predict_proba(X)[0]["y"].shape
    (['noun', 'verb'], (2, 2))
    """

    weights: dict[Name, Any] | None = None  # by name, as for `LogLinear`
    training: Training | None = None  # how `fit` went

    def __init__(self, build: Callable[[Any], LogLinear] | None, *, l2: Any = 1.0, **options: Any) -> None:
        self.build, self.options = build, {"l2": l2, **options}
        self._inputs: dict[Name, States] = {}
        TrainingOptions(**self.options)  # it raises now, rather than in `fit`

    def with_build(self, build: Callable[[Any], LogLinear] | None) -> Self:
        """Return a copy with the same weights and another `build`. A file holds no function, so save it with None.

        >>> fg.write(fg.LogLinearCRF(print, l2=0.5).with_build(None), folder / "crf.fgraph")
        >>> fg.read(folder / "crf.fgraph").with_build(print).options
        {'l2': 0.5}
        """
        other = copy.copy(self)
        other.build = build
        return other

    def fit(self, X: Any, y: Any, *, weights: Any = None) -> Self:
        """Learn the weights from inputs and their labels, and return this CRF. `weights` has one for each example.

        An example's labels map variables, or names of arrays, to states; or they list the states of all variables.
        What they leave out, or give as None or NaN, is summed over.

        >>> def build(x):  # logistic regression
        ...     model = fg.LogLinear()
        ...     model.add_variable("y")
        ...     model.add_features(["y"], [0, x], weights="w")
        ...     return model
        >>> crf = fg.LogLinearCRF(build, l2=0).fit([1, 1, 1, 1], [[1], [1], [1], [0]])
        >>> round(math.exp(crf.weights["w"]), 3)
        3.0
        """
        problem = self._problem(X, y, weights)
        self.weights, self.training = self._train(problem)
        self._inputs = problem.inputs
        warn_if_unsettled(self.training, problem.options.tolerance)
        return self

    def _train(self, problem: TrainingProblem) -> tuple[dict[Name, Any], Training]:
        return problem.train()

    def objective(self, X: Any, y: Any, *, weights: Any = None) -> Callable[[Any], tuple[float, Any]]:
        """Return the function from all weights, end to end in order of first use, to the loss and its gradient.

        >>> def build(x):  # logistic regression
        ...     model = fg.LogLinear()
        ...     model.add_variable("y")
        ...     model.add_features(["y"], [0, x], weights="w")
        ...     return model
        >>> crf = fg.LogLinearCRF(build, l2=0).fit([1, 1, 1, 1], [[1], [1], [1], [0]])
        >>> crf.objective([1], [[1]])([0.0])[1]
        array([-0.5])
        """
        return self._problem(X, y, weights).checked_loss

    def _problem(self, X: Any, y: Any, weights: Any) -> TrainingProblem:
        examples, pairs = _paired(X, y), []
        rows = range(len(examples)) if index_of(X) is None else X.index
        for i, ((x, labels), weight) in enumerate(zip(examples, read_weights(weights, rows))):
            with naming_example(i):
                graph = self._build(x)
                data = _read_labels(graph, labels)._replace(weights=np.array([weight]), labels=[i])
            pairs += [(graph, data)] if weight else []
        if all(data.hidden.all() for _, data in pairs):
            raise EvidenceError("there is nothing to learn from: no example has both a label and a weight above 0")
        return TrainingProblem(pairs, TrainingOptions(**self.options))

    def _build(self, x: Any) -> LogLinear:
        if self.build is None:
            raise ModelError("the CRF has no function to build its graphs; use crf.with_build(build)")
        if not isinstance(graph := self.build(x), LogLinear):
            raise ModelError(f"build must return a LogLinear model, not {type(graph).__name__}")
        return graph

    def model(self, x: Any) -> LogLinear:
        """Return p(y | x) for one input, which any algorithm takes. A weight that training never saw is 0.

        >>> def build(x):  # logistic regression
        ...     model = fg.LogLinear()
        ...     model.add_variable("y")
        ...     model.add_features(["y"], [0, x], weights="w")
        ...     return model
        >>> crf = fg.LogLinearCRF(build, l2=0).fit([1, 1, 1, 1], [[1], [1], [1], [0]])
        >>> round(fg.partition_function(crf.model(2)), 2)
        10.0
        """
        if self.weights is None:
            raise ModelError("the CRF has no weights yet; call fit first")
        graph = self._build(x)
        check_same_inputs(self._inputs, graph._inputs)
        return graph.with_weights({name: self.weights[name] for name in graph._shapes if name in self.weights})

    def predict(self, X: Any) -> list[Any]:
        """Return the most probable labels of each input, as an `Assignment`.

        If it was trained without exact inference and that would be slow here too, max-product BP stands in.

        >>> def build(x):  # logistic regression
        ...     model = fg.LogLinear()
        ...     model.add_variable("y")
        ...     model.add_features(["y"], [0, x], weights="w")
        ...     return model
        >>> crf = fg.LogLinearCRF(build, l2=0).fit([1, 1, 1, 1], [[1], [1], [1], [0]])
        >>> [best["y"] for best in crf.predict([1, -1])]
        [1, 0]
        """
        return self._each(X, lambda graph: self._solve(graph, most_probable, loopy_max_product))

    def predict_proba(self, X: Any) -> list[Any]:
        """Return the `Marginals` of each input. They come from the kind of BP that it was trained with, if any.

        >>> def build(x):  # logistic regression
        ...     model = fg.LogLinear()
        ...     model.add_variable("y")
        ...     model.add_features(["y"], [0, x], weights="w")
        ...     return model
        >>> crf = fg.LogLinearCRF(build, l2=0).fit([1, 1, 1, 1], [[1], [1], [1], [0]])
        >>> crf.predict_proba([1])[0]["y"].values.round(3)
        array([0.25, 0.75])
        """
        own: Any = {"trw": trw_bp, "loopy": loopy_bp}.get(self.options.get("objective", ""))
        return self._each(X, own or (lambda graph: self._solve(graph, infer, loopy_bp)))

    def _solve(self, graph: LogLinear, exact: Any, approximate: Any) -> Any:
        if self.options.get("objective", "exact") == "exact":
            return exact(graph)
        try:
            return exact(graph, max_work=_QUICK)
        except TooLargeError:
            return approximate(graph)

    def _each(self, X: Any, query: Callable[[LogLinear], Any]) -> list[Any]:
        answers = []
        for i, x in enumerate(_items(X)):
            with naming_example(i):
                answers.append(query(self.model(x)))
        return answers

    def log_likelihood(self, X: Any, y: Any) -> float:
        """Return the exact sum over examples of log p(y | x).

        >>> def build(x):  # logistic regression
        ...     model = fg.LogLinear()
        ...     model.add_variable("y")
        ...     model.add_features(["y"], [0, x], weights="w")
        ...     return model
        >>> crf = fg.LogLinearCRF(build, l2=0).fit([1, 1, 1, 1], [[1], [1], [1], [0]])
        >>> round(math.exp(crf.log_likelihood([1], [[0]])), 3)
        0.25
        """
        total = 0.0
        for i, (x, labels) in enumerate(_paired(X, y)):
            with naming_example(i):
                graph = self.model(x)
                total += graph.log_likelihood(_read_labels(graph, labels))
        return total


def _paired(X: Any, y: Any) -> list[tuple[Any, Any]]:
    if not (hasattr(X, "__iter__") and hasattr(y, "__iter__")):
        raise EvidenceError("give a list of inputs, and a list with the labels of each")
    check_same_index(index_of(X), index_of(y), "the inputs and the labels")
    X, y = _items(X), _items(y)
    if len(X) != len(y):
        raise EvidenceError(f"there are {len(X)} inputs, but labels for {len(y)}")
    return list(zip(X, y))


def _items(examples: Any) -> list[Any]:
    """The examples of a data frame are its rows, though iterating over it gives the names of its columns."""
    return [row for _, row in examples.iterrows()] if hasattr(examples, "iterrows") else list(examples)


def _read_labels(graph: LogLinear, labels: Any) -> Data:
    if not len(graph._variables) and not np.size(labels):
        labels = {}
    if hasattr(labels, "iloc") and labels.ndim == 1 and all(name in graph._variables for name in labels.index):
        labels = dict(labels.items())
    if isinstance(labels, Mapping):
        return read_case(graph._variables, [labels])
    axes = [Axis("the variables", graph._variables, strict=False)] if getattr(labels, "ndim", 0) == 1 else []
    states = as_states_array(labels, axes)
    return read_case(graph._variables, np.atleast_1d(states)[None])


@contextmanager
def naming_example(example: int) -> Iterator[None]:
    """Put the number of the example before any message about it."""
    try:
        yield
    except (EvidenceError, ModelError) as error:
        raise type(error)(f"example {example}: {error}") from None
