"""Ready-made Gaussian fields on sites: Besag's autoregressions, and image restoration."""

from typing import Any

import numpy as np

from ...core.inputs import positive
from ...errors import ModelError
from ...kernels.arrays import Floats
from ..images.restoration import read_pixels
from ..images.sites import Sites, as_sites, on_edges, on_sites
from .gaussian import GaussianMRF, adjacency


def auto_normal_model(sites: Any, beta: Any, mean: Any = 0.0, variance: Any = 1.0) -> GaussianMRF:
    """Return Besag's (1974) auto-normal field, also called a conditional autoregression (CAR).

    Given the rest, x_v is normal with this variance, about mean_v + sum_u B_vu (x_u - mean_u). With one variance,
    B has `beta` on each edge and J = (I - B) / variance. With one for each site, B_vu is beta times the ratio of
    their standard deviations, which keeps J symmetric. Either way, beta is the pair's partial correlation.

    >>> fg.auto_normal_model(3, beta=0.25, variance=2).condition({0: 4, 2: 8}).mean()
    array([4., 3., 8.])
    """
    sites, difference, whiten = _autoregression(sites, beta, variance)
    return _centred(sites, whiten @ difference @ whiten, mean)


def sar_model(sites: Any, beta: Any, mean: Any = 0.0, variance: Any = 1.0) -> GaussianMRF:
    """Return the simultaneous autoregression (SAR) x - mean = B (x - mean) + independent noise of this variance.

    B has `beta` on each edge. J = (I - B)^T (I - B) / variance, so neighbours' neighbours are joined too.

    >>> fg.sar_model(3, beta=0.5).precision.toarray()[0]
    array([ 1.25, -1.  ,  0.25])
    """
    sites, difference, whiten = _autoregression(sites, beta, variance)
    return _centred(sites, (whiten @ difference).T @ (whiten @ difference), mean)


def _autoregression(sites: Any, beta: Any, variance: Any) -> tuple[Sites, Any, Any]:
    """Return the sites, I - B, and the diagonal matrix of 1 / standard deviation."""
    from scipy import sparse

    sites = as_sites(sites)
    variance = on_sites(sites, variance, "variance")
    if variance.min() <= 0:
        raise ModelError(f"the variance must be positive, not {variance.min()}")
    difference = sparse.eye_array(len(variance)) - adjacency(sites, on_edges(sites, beta, "beta"))
    return sites, difference, sparse.diags_array(variance**-0.5)


def _centred(sites: Sites, precision: Any, mean: Any) -> GaussianMRF:
    return GaussianMRF(precision, mean=on_sites(sites, mean, "mean"), shape=sites.shape)._named(sites)


def restore(image: Any, smoothness: float = 2.0, *, missing: Any = None, edge: float | None = None) -> Floats:
    """Return the posterior mean of an image with continuous labels: noise is smoothed and gaps are filled.

    It minimises sum_v (x_v - image_v)^2 + smoothness sum_uv (x_u - x_v)^2. The image is [rows, columns] or [rows,
    columns, channels]. A pixel has no data term where it is NaN, or True in `missing`. With `edge`, a step much
    larger than that costs little, and so stays sharp: the fit is then repeated, with weaker couplings across the
    last fit's steps, which finds a local optimum under a Lorentzian prior.

    >>> fg.restore([[0, np.nan, 8]], smoothness=1).round(6)
    array([[2., 4., 6.]])
    """
    values, known = read_pixels(image, missing, gaps=True)
    layers = list(zip(*(np.moveaxis(np.atleast_3d(array), 2, 0) for array in (known, values))))
    sites, smoothness = Sites.grid(values.shape[:2]), positive(smoothness, "smoothness", 1)[0]

    def fit(coupling: Any) -> Floats:
        fields = (GaussianMRF.from_sites(sites, coupling, *layer) for layer in layers)
        return np.stack([field.mean() for field in fields], axis=-1)

    restored = fit(smoothness)
    for _ in range(0 if edge is None else 5):
        steps = sites.squared_steps(restored) / len(layers) / positive(edge, "edge", 1) ** 2
        restored = fit(smoothness * np.maximum(1 / (1 + steps), 1e-5))  # no gap is ever cut off from all data
    return restored.reshape(values.shape)
