"""From hmmlearn."""

from typing import Any

import numpy as np

from ...errors import ModelError
from ...models.chains.emissions import CategoricalEmission, PoissonEmission
from ...models.chains.gaussian import GaussianEmission
from ...models.chains.hmm import HMM

_REASONS = {
    "GMMHMM": "its emissions are mixtures of Gaussians",
    "MultinomialHMM": "its emissions are vectors of counts over several trials",
    "VariationalCategoricalHMM": "it holds a distribution over parameters",
    "VariationalGaussianHMM": "it holds a distribution over parameters",
}


def from_hmmlearn(model: Any) -> HMM:
    """Return an hmmlearn `CategoricalHMM`, `GaussianHMM` or `PoissonHMM` as an `HMM`. The others are refused.

    Spherical and tied covariances are written out for each state, so a further `fit` does not keep them tied.

    >>> from hmmlearn.hmm import PoissonHMM  # doctest: +SKIP
    >>> fg.from_hmmlearn(PoissonHMM(2, random_state=0).fit([[1], [0], [9], [8]]))  # doctest: +SKIP
    <HMM: 2 states, ...>
    """
    from hmmlearn import hmm

    kind = type(model)  # a subclass may have emissions of its own
    if kind not in (hmm.CategoricalHMM, hmm.GaussianHMM, hmm.PoissonHMM):
        reason = f", because {_REASONS[kind.__name__]}" if kind.__name__ in _REASONS else ""
        raise ModelError(
            f"from_hmmlearn takes a CategoricalHMM, GaussianHMM or PoissonHMM, and not {kind.__name__}{reason}"
        )
    start, transition = _parameter(model, "startprob_"), _parameter(model, "transmat_")
    if kind is hmm.CategoricalHMM:
        return HMM(start, transition, CategoricalEmission(_parameter(model, "emissionprob_")))
    if kind is hmm.PoissonHMM:
        return HMM(start, transition, PoissonEmission(_parameter(model, "lambdas_")))
    means = _parameter(model, "means_")
    return HMM(start, transition, GaussianEmission(means, _variances(model, means)))


def _parameter(model: Any, name: str) -> np.ndarray:
    if not hasattr(model, name):
        raise ModelError(f"the {type(model).__name__} has no {name.lstrip('_')} yet; fit it, or set that")
    return np.asarray(getattr(model, name))


def _variances(model: Any, means: np.ndarray) -> np.ndarray:
    # The public `covars_` fails on a model that was set by hand, and has too many matrices for a fitted spherical one.
    stored = _parameter(model, "_covars_")
    if model.covariance_type == "tied":
        return np.stack([stored] * len(means))
    if model.covariance_type == "spherical" and stored.size == len(means):
        return np.broadcast_to(stored.reshape(-1, 1), means.shape)
    return stored
