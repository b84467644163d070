"""Manifold ranking on a graph, and saliency detection with it (Yang, Zhang, Lu, Ruan and Yang, 2013)."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.inputs import numbers, positive
from ..errors import ModelError, OptionError
from ..models.fields.gaussian import GaussianMRF, adjacency
from ..models.images.sites import Sites, as_sites, on_edges, on_sites
from ..runtime.arrays import Floats, Ints
from .superpixels import superpixels, to_lab


def manifold_ranking(sites: Any, queries: ArrayLike, weights: Any = None, *, alpha: float = 0.99) -> Floats:
    """Return how relevant each site is to the `queries` y: f = (D - alpha W)^-1 y, the mean of a Gaussian field.

    W has the `weights` on the edges, by default their strength, and D has W's row sums. y is 1 at a query and 0
    elsewhere. Relevance spreads further as `alpha` nears 1. A site without edges keeps its y.

    >>> fg.manifold_ranking(3, [1, 0, 0], alpha=0.5).round(3)
    array([1.167, 0.333, 0.167])
    """
    return _ranking_field(as_sites(sites), queries, weights, alpha).mean()


def _ranking_field(sites: Sites, queries: ArrayLike, weights: Any, alpha: float) -> GaussianMRF:
    from scipy import sparse

    if not (isinstance(alpha, Real) and 0 <= float(alpha) < 1):
        raise OptionError(f"alpha must be at least 0 and below 1, not {alpha!r}")
    weights = on_edges(sites, sites.strength if weights is None else weights, "weights")
    if (weights < 0).any():
        raise ModelError("the weights must not be negative")
    affinity = adjacency(sites, weights)
    degree = affinity.sum(axis=1)
    precision = sparse.diags_array(np.where(degree, degree, 1)) - alpha * affinity
    return GaussianMRF(precision, on_sites(sites, queries, "queries"), shape=sites.shape)


@dataclass(frozen=True, eq=False)
class Saliency:
    """The answer of `saliency`: the `map` from 0 to 1, the map after the first stage, and the superpixels.

    >>> fg.saliency(np.zeros((20, 30))).first_stage.shape
    (20, 30)
    """

    map: Floats
    first_stage: Floats
    regions: Ints


def saliency(image: ArrayLike, regions: Any = 200, *, alpha: float = 0.99, sigma2: float = 0.1) -> Saliency:
    """Return the `Saliency` of a grey or RGB image: how far each pixel stands out from the borders.

    First, superpixels are ranked against each of the four borders, which are mostly background. Then they are
    ranked against those that the first stage found salient. `regions` is a number of superpixels, or an image of
    your own. An edge's weight is exp(-distance / sigma2), with colour distances scaled to run from 0 to 1.

    >>> image = np.zeros((40, 40))
    >>> image[12:28, 12:28] = 255
    >>> np.array_equal(fg.saliency(image, 100).map > 0.5, image > 0)
    True
    """
    lab = to_lab(image)
    regions = superpixels(image, int(regions)) if isinstance(regions, Integral) else numbers(regions, "regions")
    if regions.shape != lab.shape[:2]:
        raise ModelError(f"the regions have shape {regions.shape}, but the image has {lab.shape[:2]}")
    sites = Sites.from_labels(regions)
    every = np.arange(sites.shape[0])
    site = sites.paint(every)
    borders = [np.isin(every, side) for side in (site[0], site[-1], site[:, 0], site[:, -1])]
    graph = _close_loop_graph(sites, np.any(borders, axis=0))
    distance = np.sqrt(graph.squared_steps(sites.mean(lab))).round(6)  # rounding error is no contrast
    weights = np.exp(-_stretched(distance) / positive(sigma2, "sigma2", 1))
    if not distance.any():
        return Saliency(np.zeros(site.shape), np.zeros(site.shape), regions)

    def relevance(queries: ArrayLike) -> Floats:
        # As in the paper, a query's relevance to itself is left out, or it would outrank everything.
        return _stretched(manifold_ranking(graph, queries, weights, alpha=alpha) - own * queries)

    own = _ranking_field(graph, 0, weights, alpha).variances()
    first = _stretched(np.prod([1 - relevance(border) for border in borders], axis=0))
    return Saliency(sites.paint(relevance(first > first.mean())), sites.paint(first), regions)


def _close_loop_graph(sites: Sites, on_border: np.ndarray) -> Sites:
    """Join each region to its neighbours and to theirs, and join all those on the border to each other."""
    from scipy import sparse

    touching, border = adjacency(sites, np.ones(len(sites.pairs))), sparse.csr_array(on_border[None] * 1.0)
    joined = sparse.triu(touching + touching @ touching + border.T @ border, 1)
    return Sites(sites.shape, np.column_stack(joined.coords).astype(np.int64), np.ones(joined.nnz))


def _stretched(values: Floats) -> Floats:
    return (values - values.min()) / (np.ptp(values) or 1) if len(values) else values
