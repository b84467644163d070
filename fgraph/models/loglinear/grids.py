"""Ready-made CRFs that label each pixel of an image."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ...core.data import Data, array_codes
from ...core.pixels import read_image
from ...core.training import Training
from ...core.variables import Name, VariableArray, as_states
from ...errors import ModelError
from ...inference.estimates import solve
from ...learning.log_linear import TrainingProblem
from ...runtime.arrays import Floats
from ..images.sites import Sites
from .crf import LogLinearCRF, naming_example
from .model import LogLinear

_PENALTIES = (1.0, 0.1, 0.03, 0.01, 0.003, 0.001, 0.0001)  # for each pixel; of equals, the least smooth wins


class GridCRF(LogLinearCRF):
    """A linear classifier at each pixel, and a Potts term on each edge that weakens where the features change.

    An input is an array [rows, columns, features], and its labels are [rows, columns]. The weights are "site"
    [1 + features, labels] and "edge": the reward for equal labels, and its part that goes with `Sites.contrast`.
    The options are those of `LogLinearCRF`, but the objective is by default the pseudo-likelihood.

    That sees the neighbours' true labels, so it trusts them far too much. Unless `l2` is given, the penalty on the
    edges' weights is therefore chosen to label the training images best. It is kept as `l2`.

    >>> truth = np.arange(16)[:, None] // 8 + np.zeros(16, int)
    >>> noisy = truth + np.random.default_rng(0).normal(0, 0.6, (4, 16, 16))
    >>> crf = fg.GridCRF(states=2).fit(noisy[:3], [truth] * 3)
    >>> bool((crf.predict(noisy[3:])[0] == truth).mean() > 0.95 > ((noisy[3] > 0.5) == truth).mean())
    True
    """

    l2: Any = None  # the penalties that `fit` used

    def __init__(self, states: Any = 2, *, neighbours: int = 4, **options: Any) -> None:
        self._choosing = "l2" not in options
        self.states, self.neighbours = as_states("x", states), neighbours
        self._mean, self._spread = np.zeros(0), np.ones(0)
        super().__init__(self._graph, **{"objective": "pseudo"} | options)

    def fit(self, X: Any, y: Any, *, weights: Any = None) -> Self:
        """Learn the weights, and return this CRF. They apply to features scaled to mean 0 and variance 1.

        >>> crf = fg.GridCRF(l2=1).fit([[[0.1, 0.9], [0.2, 0.8]]], [np.array([[0, 1], [0, 1]])])
        >>> crf.weights["site"].shape
        (2, 2)
        """
        before = vars(self).copy()
        try:
            return super().fit(self._learn_scales(X), y, weights=weights)
        except BaseException:
            self.__dict__ = before  # the old weights need the old scales
            raise

    def _learn_scales(self, X: Any) -> list[Floats]:
        images, self._mean = [], np.zeros(0)
        for i, image in enumerate(X):
            with naming_example(i):
                images.append(self._read(image))
                self._mean = np.zeros(images[0].shape[-1])
        if images:
            pixels = np.concatenate([image.reshape(-1, len(self._mean)) for image in images])
            varies = np.ptp(pixels, axis=0) > 0
            self._mean, self._spread = pixels.mean(axis=0), np.where(varies, pixels.std(axis=0), 1.0)
        return images

    def _train(self, problem: TrainingProblem) -> tuple[dict[Name, Any], Training]:
        self.l2 = problem.options.l2
        if not (self._choosing and problem.options.objective == "pseudo"):
            return problem.train()
        (site, edge), fits = problem.shapes, []
        pixels = sum(data.size * len(data.codes) for _, data in problem.pairs)
        for share in _PENALTIES:
            problem.options.l2 = {site: 1.0, edge: share * pixels}
            weights, training = problem.train()
            errors = sum(_errors(graph.with_weights(weights), data) for graph, data in problem.pairs)
            fits.append((errors, problem.options.l2, weights, training))
        _, self.l2, weights, training = min(fits, key=lambda fit: fit[0])
        return weights, training

    def _read(self, image: ArrayLike) -> Floats:
        values = read_image(image)
        if values.ndim not in (2, 3):
            raise ModelError(f"the image has shape {values.shape}, but needs (rows, columns, features)")
        values = np.atleast_3d(values)
        if len(self._mean) not in (0, values.shape[-1]):
            raise ModelError(f"the image has {values.shape[-1]} features, but the others have {len(self._mean)}")
        return values

    def _graph(self, image: ArrayLike) -> LogLinear:
        features, model = self._read(image), LogLinear()
        features = (features - self._mean) / self._spread if len(self._mean) else features
        sites = Sites.grid(features.shape[:2], self.neighbours)
        x = model.add_variables("x", sites.shape, self.states)
        self._add_potentials(model, x, [x.ravel()[ends] for ends in sites.pairs.T], sites, features)
        return model

    def _add_potentials(
        self, model: LogLinear, x: VariableArray, edges: list[VariableArray], sites: Sites, features: Floats
    ) -> None:
        model.add_features([x], inputs=_with_bias(features), weights="site")
        inputs = np.column_stack([sites.strength, sites.contrast(features)])
        model.add_features(edges, np.eye(len(self.states)), inputs=inputs, weights="edge")

    def predict(self, X: Any, *, loss: str = "map") -> list[Any]:
        """Return the labels [rows, columns] of each image. The `loss` is that of `bayes_estimate`.

        They may be approximate. `fg.most_probable(crf.model(image))` also gives a bound, and says if it is exact.

        >>> crf = fg.GridCRF(l2=1).fit([[[0.1, 0.9], [0.2, 0.8]]], [np.array([[0, 1], [0, 1]])])
        >>> crf.predict([[[0.9, 0.1]]])[0]
        array([[1, 0]])
        """
        return self._each(X, lambda graph: solve(graph, loss, None).values)

    def predict_proba(self, X: Any) -> list[Any]:
        """Return the marginals [rows, columns, labels] of each image.

        >>> crf = fg.GridCRF(l2=1).fit([[[0.1, 0.9], [0.2, 0.8]]], [np.array([[0, 1], [0, 1]])])
        >>> crf.predict_proba([[[0.9, 0.1]]])[0].shape
        (1, 2, 2)
        """
        return [marginals["x"] for marginals in super().predict_proba(X)]


class DiscriminativeRandomField(GridCRF):
    """Kumar and Hebert's field for two labels, y = -1 and +1, which stand for the first state and the second.

    The association potential is log sigmoid(y_i w . h_i), where h_i has 1, the features and, if `quadratic`,
    their products in pairs. The interaction potential is y_i y_j v . mu_ij, where mu_ij has 1 and how much each
    feature differs. The weights are "association" and "interaction". Training is by penalised pseudo-likelihood,
    with the penalty on v chosen as for `GridCRF`.

    >>> truth = np.arange(16)[:, None] // 8 + np.zeros(16, int)
    >>> noisy = truth + np.random.default_rng(0).normal(0, 0.6, (4, 16, 16))
    >>> drf = fg.DiscriminativeRandomField().fit(noisy[:3], [truth] * 3)
    >>> bool((drf.predict(noisy[3:])[0] == truth).mean() > 0.95)
    True
    """

    def __init__(self, states: Any = 2, *, quadratic: bool = False, **options: Any) -> None:
        super().__init__(states, **options)
        self.quadratic = quadratic
        if len(self.states) != 2:
            raise ModelError(f"a discriminative random field has two labels, not {len(self.states)}; use GridCRF")

    def _add_potentials(
        self, model: LogLinear, x: VariableArray, edges: list[VariableArray], sites: Sites, features: Floats
    ) -> None:
        h = _with_bias(features)
        if self.quadratic:
            first, second = np.triu_indices(h.shape[-1])
            h = h[..., first] * h[..., second]
        # log sigmoid(y a) is y a / 2 plus a term without y, which Z absorbs.
        model.add_features([x], [-0.5, 0.5], inputs=h, weights="association")
        left, right = features.reshape(-1, features.shape[-1])[sites.pairs.T]
        model.add_features(edges, [[1, -1], [-1, 1]], inputs=_with_bias(abs(left - right)), weights="interaction")


def _errors(graph: LogLinear, data: Data) -> float:
    found = array_codes(graph.array("x"), solve(graph, "map", None).values)
    return data.size * int((found != data.codes[:, 0]).sum())


def _with_bias(features: Floats) -> Floats:
    return np.concatenate([np.ones((*features.shape[:-1], 1)), features], axis=-1)
