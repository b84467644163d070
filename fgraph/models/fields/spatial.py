"""Ready-made Gaussian fields on sites: Besag's autoregressions, and image restoration."""

from typing import Any

from numpy.typing import ArrayLike

from ...errors import ModelError
from ..images.sites import Sites, as_sites, on_edges, on_sites
from .gaussian import GaussianMRF, adjacency


def auto_normal_model(sites: Any, beta: ArrayLike, mean: Any = 0.0, variance: Any = 1.0) -> GaussianMRF:
    """Return Besag's (1974) auto-normal field, also called a conditional autoregression (CAR).

    Given the rest, x_v is normal with this variance, about mean_v + sum_u B_vu (x_u - mean_u). With one variance,
    B has `beta` on each edge and J = (I - B) / variance. With one for each site, B_vu is beta times the ratio of
    their standard deviations, which keeps J symmetric. Either way, beta is the pair's partial correlation.

    >>> fg.auto_normal_model(3, beta=0.25, variance=2).condition({0: 4, 2: 8}).mean()
    array([4., 3., 8.])
    """
    sites, difference, whiten = _autoregression(sites, beta, variance)
    return _centred(sites, whiten @ difference @ whiten, mean)


def sar_model(sites: Any, beta: ArrayLike, mean: Any = 0.0, variance: Any = 1.0) -> GaussianMRF:
    """Return the simultaneous autoregression (SAR) x - mean = B (x - mean) + independent noise of this variance.

    B has `beta` on each edge. J = (I - B)^T (I - B) / variance, so neighbours' neighbours are joined too.

    >>> fg.sar_model(3, beta=0.5).precision.toarray()[0]
    array([ 1.25, -1.  ,  0.25])
    """
    sites, difference, whiten = _autoregression(sites, beta, variance)
    return _centred(sites, (whiten @ difference).T @ (whiten @ difference), mean)


def _autoregression(sites: Any, beta: ArrayLike, variance: Any) -> tuple[Sites, Any, Any]:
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
