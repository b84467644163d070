"""Linear-chain conditional random fields (Lafferty, McCallum and Pereira, 2001)."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np

from ...core.factor_graph import FactorGraph
from ...core.locking import locked
from ...core.sequences import Numbering, check_same_items, check_same_lengths, many_sequences, read_names
from ...core.text import listing
from ...core.training import Training, warn_if_unsettled
from ...core.variables import State
from ...errors import EvidenceError, ModelError, OptionError
from ...inference.chains.batch import piece_size, split
from ...inference.chains.crf_weights import CRFWeights, FeatureWeight
from ...inference.chains.tokens import in_groups, read_tokens
from ...learning.chain_likelihood import ChainLikelihood
from ...learning.lbfgs import lbfgs
from ...runtime.arrays import Floats, starts
from ...runtime.options import check_amounts, check_counts, check_iteration_options
from ...runtime.threads import parallel_map
from .linear import LinearChain

_TRANSITIONS = ("all", "seen", "none")


class ChainCRF:
    """p(y | x) in proportion to exp sum_t (weights . features(x, t, y_t) + transition[y_{t-1}, y_t]).

    X is a list of sequences, and a sequence is a list of tokens. A token is a list of feature names, a dict as
    in python-crfsuite ({"word": "cat", "length": 0.3}), or a vector of numbers. It follows scikit-learn's
    conventions, so `fit` changes this object and returns it.

    - `l2`, `l1`: the loss is -log p(y | x) + l2 sum w^2 + l1 sum |w|, as with CRFsuite's c2 and c1.
    - `max_iterations`, `tolerance`: L-BFGS stops when ten iterations improve the loss by less than this share.
    - `min_count`: a (feature, label) pair gets a weight if it is seen this often.
    - `all_pairs`: a feature that is seen that often gets a weight for every label.
    - `transitions`: which pairs of labels get a weight: "all", those "seen", or "none".
    - `edge_prefix`: a feature whose name starts with this is weighted for each (previous label, label).

    >>> X = [[["the"], ["fish"]], [["they"], ["fish"]]]
    >>> crf = fg.ChainCRF(l2=0.1).fit(X, [["DET", "NOUN"], ["PRON", "VERB"]])
    >>> crf.predict([[["they"], ["swim"]]])
    [['PRON', 'VERB']]
    """

    training: Training | None = None  # how `fit` went
    _weights: CRFWeights

    def __init__(
        self,
        *,
        l2: float = 1.0,
        l1: float = 0.0,
        max_iterations: int = 1000,
        tolerance: float = 1e-5,
        min_count: int = 1,
        all_pairs: bool = False,
        transitions: str = "all",
        edge_prefix: str | None = None,
    ) -> None:
        self.l2, self.l1, self.max_iterations, self.tolerance = l2, l1, max_iterations, tolerance
        self.min_count, self.all_pairs = min_count, all_pairs
        self.transitions, self.edge_prefix = transitions, edge_prefix

    @classmethod
    def from_weights(
        cls,
        labels: Any,
        state: Mapping[tuple[str, State], float] | None = None,
        transition: Mapping[tuple[State, State], float] | None = None,
        edge: Mapping[tuple[str, State, State], float] | None = None,
    ) -> Self:
        """Return a CRF with weights given by hand; all others are 0. For feature functions, see `LinearChain`.

        The keys are (feature, label) for `state`, (previous, label) for `transition`, where -inf forbids the
        step, and (feature, previous, label) for `edge`, which scores the step into a token with that feature.

        >>> crf = fg.ChainCRF.from_weights("XY", state={("a", "X"): 1}, edge={("b", "X", "Y"): 2})
        >>> crf.chain([["a"], ["b"]]).viterbi()
        StatePath(['X', 'Y'], log_weight=3)
        """
        crf, names = cls(), tuple(read_names("labels", labels))
        crf._weights = CRFWeights.from_mappings(names, state or {}, transition or {}, edge or {})
        return crf

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the weights on all cores. X may be a generator. `training` then has the history of the loss.

        >>> crf = fg.ChainCRF().fit([np.array([[1.0, 0.0], [0.0, 1.0]])], [["low", "high"]])
        >>> crf.classes_, crf.training.converged
        (['high', 'low'], True)
        """
        self._check_options()
        objective = ChainLikelihood(
            X,
            y,
            all_pairs=self.all_pairs,
            transitions=self.transitions,
            min_count=self.min_count,
            edge_prefix=self.edge_prefix,
        )
        stopping: Any = {"max_iterations": self.max_iterations, "tolerance": self.tolerance}
        weights, training = lbfgs(
            objective,
            np.zeros(objective.size),
            l1=float(self.l1),
            l2=float(self.l2),
            feature_sizes=objective.feature_sizes(),
            designs=objective.designs(),
            **stopping,
        )
        self._weights, self.training = objective.model(weights), training
        warn_if_unsettled(training, self.tolerance)
        return self

    def _check_options(self) -> None:
        check_amounts(l1=self.l1, l2=self.l2)
        check_iteration_options(self.max_iterations, self.tolerance)
        check_counts(min_count=self.min_count)
        if self.transitions not in _TRANSITIONS:
            raise OptionError(f"transitions must be one of {listing(_TRANSITIONS)}, not {self.transitions!r}")
        if not isinstance(self.edge_prefix, str | None):
            raise OptionError(f"edge_prefix must be a string or None, not {self.edge_prefix!r}")

    def predict(self, X: Any) -> list[list[State]]:
        """Return the most probable labels of each sequence.

        >>> fg.ChainCRF.from_weights("XY", {("b", "Y"): 1}).predict([[["b"], ["b"]], []])
        [['Y', 'Y'], []]
        """
        return self._each(X, CRFWeights.best_labels)

    def tag(self, x: Any) -> list[State]:
        """Return the most probable labels of one sequence.

        >>> fg.ChainCRF.from_weights("XY", {("word:b", "Y"): 1}).tag([{"word": "b"}])
        ['Y']
        """
        model = self._fitted()
        return model.best_labels([read_tokens(x, model.column_axis())])

    def predict_proba(self, X: Any) -> list[Floats]:
        """Return each sequence's marginals, [T, K], with a column for each of `classes_`.

        >>> fg.ChainCRF.from_weights("XY", {("b", "Y"): math.log(3)}).predict_proba([[["b"]]])
        [array([[0.25, 0.75]])]
        """
        return self._each(X, lambda model, group, number: model.batch(group, number).posterior().nodes)

    def score(self, X: Any, y: Any) -> float:
        """Return the share of tokens that `predict` gets right. A label that it never learned counts as wrong.

        >>> fg.ChainCRF.from_weights("XY", {("b", "Y"): 1}).score([[["b"], ["b"]]], [["Y", "X"]])
        0.5
        """
        check_same_items(X, y)
        found, wanted = many_sequences(self.predict(X)), many_sequences(y)
        check_same_lengths(found.first, wanted.first, "tokens")
        if not len(found.items):
            raise EvidenceError("there are no tokens to score")
        return float(np.mean([ours == theirs for ours, theirs in zip(found.items, wanted.items)]))

    def log_probability(self, X: Any, y: Any) -> Floats:
        """Return log p(y | x) for each sequence.

        >>> fg.ChainCRF.from_weights("XY", {("a", "X"): 1}).log_probability([[{"a": 1e4}]], [["Y"]])
        array([-10000.])
        """
        check_same_items(X, y)
        groups, given = self._groups(X), many_sequences(y)
        check_same_lengths(starts([len(x) for _, group in groups for x in group]), given.first, "tokens")
        labels = given.numbered("label", self._weights.labels)

        def for_group(numbered: tuple[int, list[Any]]) -> Floats:
            number, group = numbered
            batch, low = self._weights.batch(group, number), given.first[number]
            return batch.log_probabilities(labels[low : low + batch.length])

        return np.concatenate([np.empty(0), *parallel_map(for_group, groups)])

    def chain(self, x: Any, *, inputs: Any = None) -> LinearChain:
        """Return p(y | x) for one sequence. It has log Z(x), node and edge marginals, the k best paths and traces.

        `inputs`, such as the words, label the positions in traces and pictures.

        >>> chain = fg.ChainCRF.from_weights("XY", transition={("X", "Y"): math.log(7)}).chain([[], []])
        >>> round(math.exp(chain.log_z)), chain.edge_marginals()[0, 0].round(2), len(chain.k_best(9))
        (10, array([0.1, 0.7]), 4)
        """
        model = self._fitted()
        batch = model.batch([read_tokens(x, model.column_axis())])
        edges = batch.links.edges[1:] if batch.links.per_step else batch.links.edges[0]
        return LinearChain(batch.nodes, edges, states=self.classes_, inputs=inputs)

    def to_factor_graph(self, x: Any = None) -> FactorGraph:
        """Unroll the model on one sequence. The labels are the array "y", and its Z is Z(x).

        >>> fg.ChainCRF.from_weights("XY").to_factor_graph([[], [], []])
        <FactorGraph: 3 variables, 5 factors>
        """
        if x is None:
            raise ModelError("a CRF is a factor graph only for a given input; use crf.to_factor_graph(x)")
        return self.chain(x).to_factor_graph()

    def top_features(self, count: int | None = 20, label: Any = None) -> list[FeatureWeight]:
        """Return the weights that are furthest from 0, or with count=None all, for any label or for one.

        >>> fg.ChainCRF.from_weights("XY", {("a", "X"): 1, ("b", "Y"): -2}).top_features(1)
        [FeatureWeight(feature='b', previous=None, label='Y', weight=-2.0)]
        """
        model, found = self._fitted(), []
        check_counts(0, count=0 if count is None else count)
        wanted = None if label is None else Numbering("label", model.labels)([label], lambda _: "label=")[0]
        for layer, weights in (model.state, model.state_weights), (model.edge, model.edge_weights):
            order = np.argsort(-abs(weights), kind="stable")
            order = order if wanted is None else order[layer.slots[order] % len(model.labels) == wanted]
            found += model.listed(layer, weights, order[:count])
        return sorted(found, key=lambda entry: -abs(entry.weight))[:count]

    @property
    def classes_(self) -> list[State]:
        """The labels, in the order of the columns of every table."""
        return list(self._fitted().labels)

    @property
    def transition_weights(self) -> Floats:
        """The weight of each (previous label, label), [K, K]."""
        return locked(self._fitted().transitions.view())

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the options, by name.

        >>> fg.ChainCRF(l1=0.5).get_params()["l1"]
        0.5
        """
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **options: Any) -> Self:
        """Change some options for the next `fit`.

        >>> fg.ChainCRF().set_params(l2=3)
        ChainCRF(l2=3)
        """
        if unknown := [name for name in options if name not in self.get_params()]:
            raise OptionError(f"there is no option {unknown[0]!r}; the options are {listing(self.get_params())}")
        vars(self).update(options)
        return self

    def __sklearn_tags__(self) -> Any:
        """Only scikit-learn calls this. The type is not "classifier", for which it would stratify by y."""
        from importlib import import_module

        utils = import_module("sklearn.utils")
        return utils.Tags(estimator_type=None, target_tags=utils.TargetTags(required=True))

    def __sklearn_is_fitted__(self) -> bool:
        return "_weights" in vars(self)

    def _fitted(self) -> CRFWeights:
        if "_weights" not in vars(self):
            raise NotFittedError("this CRF has no weights yet; call fit, or use ChainCRF.from_weights")
        return self._weights

    def _each(self, X: Any, answer: Callable[[CRFWeights, list[Any], int], Any]) -> list[Any]:
        """Get an answer for each token, a group of sequences at a time, and cut those into sequences."""

        def for_group(numbered: tuple[int, list[Any]]) -> list[Any]:
            number, group = numbered
            return split(answer(self._weights, group, number), starts([*map(len, group)]))

        return [each for part in parallel_map(for_group, self._groups(X)) for each in part]

    def _groups(self, X: Any) -> list[tuple[int, list[Any]]]:
        model = self._fitted()
        return list(in_groups(X, piece_size(len(model.labels), len(model.edge_weights) > 0) // 4, model.column_axis()))

    def __repr__(self) -> str:
        defaults = ChainCRF().get_params()
        changed = [f"{name}={value!r}" for name, value in self.get_params().items() if value != defaults.get(name)]
        return f"{type(self).__name__}({', '.join(changed)})"


class NotFittedError(ModelError, AttributeError):
    """A CRF was used before it had weights. It is an AttributeError too, so that `hasattr` works."""
