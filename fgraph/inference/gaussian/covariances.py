"""Square roots of covariance matrices."""

import math

import numpy as np

from ...errors import ModelError
from ...runtime.arrays import Floats


def covariance_root(covariance: Floats, what: str) -> tuple[Floats, bool]:
    """Return a lower triangular L with L L^T = covariance, and whether that is singular.

    It works on the correlations, so that variables in very different units do not look singular.
    """
    deviations = np.sqrt(abs(covariance.diagonal()))
    units = np.where(deviations > 0, deviations, 1.0)
    values, vectors = np.linalg.eigh(covariance / units / units[:, None])
    if values[0] < -1e-8 or covariance[deviations == 0].any():
        raise ModelError(f"the {what} must be positive semi-definite, not {covariance.tolist()}")
    values[values < 1e-15 * len(values) * values[-1]] = 0.0
    _, upper = np.linalg.qr((vectors * np.sqrt(values)).T)
    return deviations[:, None] * upper.T.copy(), not values[0] > 0


def whitening(covariance: Floats, what: str = "covariance") -> tuple[Floats, float]:
    """Return the W that makes noise of this covariance white, and the log of its density at 0."""
    try:
        root = np.linalg.cholesky(covariance)
    except np.linalg.LinAlgError:
        raise ModelError(f"the {what} must be positive definite, not {covariance.tolist()}") from None
    return np.linalg.inv(root), -float(np.log(math.sqrt(math.tau) * root.diagonal()).sum())
