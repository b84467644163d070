"""Estimate the parameters of the classical random fields from an image."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...core.inputs import as_states_array
from ...core.variables import as_states
from ...errors import ModelError
from ..images.sites import Sites
from .model import LogLinear


def fit_ising(image: ArrayLike, sites: Sites | None = None, **options: Any) -> LogLinear:
    """Fit `ising_model` to spins of -1 and +1. The result's `weights` are its "coupling" and its "field".

    `sites` is by default the image's grid with nearest neighbours. If it is given, `image` may be a stack of them.
    The options are those of `LogLinear.fit`, but the objective is by default the pseudo-likelihood.

    >>> chain = fg.ising_model(2000, coupling=0.5)
    >>> round(fg.fit_ising(fg.sample(chain, seed=0)["x"][0]).weights["coupling"], 1)
    0.5
    """
    return _fit(image, sites, (-1, 1), {"coupling": [[1, -1], [-1, 1]], "field": [-1, 1]}, options)


def fit_auto_logistic(image: ArrayLike, sites: Sites | None = None, **options: Any) -> LogLinear:
    """Fit `auto_logistic_model` to 0s and 1s, as `fit_ising` does. The `weights` are "alpha" and "beta".

    >>> row = fg.sample(fg.auto_logistic_model(20_000, alpha=-1.0, beta=1.0), seed=0)["x"][0]
    >>> {name: round(value) for name, value in fg.fit_auto_logistic(row).weights.items()}
    {'beta': 1, 'alpha': -1}
    """
    return _fit(image, sites, (0, 1), {"beta": [[0, 0], [0, 1]], "alpha": [0, 1]}, options)


def fit_potts(image: ArrayLike, states: Any, sites: Sites | None = None, **options: Any) -> LogLinear:
    """Fit `potts_model` to labels, as `fit_ising` does. The `weights` are "coupling" and a "field" for each label.

    Only differences between the fields matter, and those returned sum to 0.

    >>> row = fg.sample(fg.potts_model(5000, states=3, coupling=1.0), seed=0)["x"][0]
    >>> round(fg.fit_potts(row, states=3).weights["coupling"], 1)
    1.0
    """
    states = as_states("x", states)
    return _fit(image, sites, states, {"coupling": np.eye(len(states)) - 1, "field": np.eye(len(states))}, options)


def _fit(image: ArrayLike, sites: Sites | None, states: Any, features: dict[str, Any], options: Any) -> LogLinear:
    """The `features` are those of an edge and then those of a site."""
    images = as_states_array(image, sites._axes() if isinstance(sites, Sites) else ())
    sites = Sites.grid(images.shape) if sites is None else sites
    if not isinstance(sites, Sites) or sites.shape not in (images.shape, images.shape[1:]):
        raise ModelError(f"the image has shape {images.shape}, which does not suit {sites!r}")
    model = LogLinear()
    x = model.add_variables("x", sites.shape, states)
    for scopes, (name, table) in zip(([x.ravel()[ends] for ends in sites.pairs.T], [x]), features.items()):
        model.add_features(scopes, table, weights=name)
    return model.fit(images.reshape(-1, *sites.shape), **{"objective": "pseudo"} | options)
