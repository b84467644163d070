"""Denoising and inpainting: the labels are grey levels."""

import math
from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.inputs import numbers, positive
from ..core.labels import axes_of
from ..core.pixels import read_image
from ..core.smoothness import Potts, TruncatedLinear
from ..errors import ModelError, OptionError
from ..inference.estimates import Estimate, solve
from ..models.fields.gaussian import GaussianMRF
from ..models.images.sites import Sites
from ..models.markov import MarkovNetwork
from ..runtime.arrays import Flags, Floats
from ..runtime.options import check_counts
from .checks import check_size, check_weight


def denoise(
    image: ArrayLike, *, loss: str = "map", solver: Callable[..., Any] | None = None, **settings: Any
) -> Estimate:
    """Remove noise from an image, and fill in any pixels that are `missing`. See `denoising_model` for the settings.

    The values have the image's shape and type, except that a posterior mean is always floats. `loss` and `solver`
    are as for `bayes_estimate`. By default a two-valued image gets an exact cut, and any other gets expansion moves.

    >>> clean = np.zeros((6, 6), bool)
    >>> clean[:, 3:] = True
    >>> noisy = clean.copy()
    >>> noisy[2, 1] = noisy[4, 4] = not clean[2, 1]
    >>> np.array_equal(fg.denoise(noisy), clean)
    True
    """
    estimate, kind = solve(denoising_model(image, **settings), loss, solver), np.asarray(image).dtype
    if loss == "mean":
        return estimate
    values = estimate.values if kind.kind == "f" else estimate.values.round()
    return replace(estimate, values=values.astype(kind))


def denoising_model(
    image: ArrayLike,
    *,
    noise: float | None = None,
    smoothness: Any = 1.0,
    missing: Any = None,
    levels: int = 64,
    neighbours: int | None = None,
) -> MarkovNetwork:
    """Return the posterior over the clean image "x", whose states are its possible values.

    The image is (rows, columns), with or without an axis of colours, which are restored independently. Pixels that
    are True in `missing` have no data term, and may hold NaN.

    - An image with two values has had each pixel flipped with probability `noise` (by default 0.1). The prior is
      Ising's, on 8 `neighbours` by default.
    - Any other has Gaussian noise with standard deviation `noise`, which by default is estimated. Its range is cut
      into at most `levels` steps, and the prior is total variation, on 4 neighbours by default.

    `smoothness` multiplies the prior's default strength, or is a potential over the levels' positions to use instead.

    >>> fg.denoising_model([[0, 10, 20], [0, 10, 30]], levels=4).states(("x", 0, 0))
    (0.0, 10.0, 20.0, 30.0)
    """
    check_counts(2, levels=levels)
    values, known = read_pixels(image, missing)
    low, high = values[known].min(), values[known].max()
    binary = low < high and bool(((values == low) | (values == high))[known].all())
    whole = np.asarray(image).dtype.kind != "f"
    if whole and max(-low, high) > 2**53:
        raise ModelError("the image has integers above 2^53, which a float cannot tell apart; rescale it")
    count = 2 if binary else 1 if low == high else min(levels, int(high - low) + 1) if whole else levels
    check_size(values.size, count, "fewer levels")
    greys = np.unique(np.linspace(low, high, count))
    if binary:
        costs, weight = _flip_costs(values, greys, noise), 1.5
    else:
        costs, weight = _gaussian_costs(values, known, greys, noise)
    costs[~known] = 0
    sites = _within_channels(values.shape, (8 if binary else 4) if neighbours is None else neighbours)
    if isinstance(smoothness, Real):
        weights = check_weight(smoothness) * weight * sites.strength * 2 / _per_site(sites)
        smoothness = Potts(weights) if binary else TruncatedLinear(weights)
    return sites.mrf(costs, smoothness, states=greys)


def _per_site(sites: Sites) -> float:
    """Return the strength of the edges for each site, far from the border. It is 2 with four neighbours."""
    return sum(1 / math.hypot(*offset) for offset in sites.directions)


def read_pixels(image: ArrayLike, missing: Any, gaps: bool = False) -> tuple[Floats, Flags]:
    """Return the image, with 0 where it is `missing`, and which entries are known. With `gaps`, NaN is missing too."""
    values = numbers(image, "image", gaps=True)
    shape = values.shape
    if len(shape) not in (2, 3):
        raise ModelError(f"the image has shape {shape}, but needs rows, columns and perhaps colours")
    absent = (
        np.zeros(shape, bool)
        if missing is None
        else numbers(missing, "mask of missing pixels", axes_of(image), leading=True)
    )
    if absent.dtype != bool or absent.shape not in (shape, shape[:2]):
        raise ModelError(f"missing must be booleans of shape {shape[:2]}, not {absent.dtype} of shape {absent.shape}")
    absent = (np.isnan(values) & gaps) | (absent if absent.shape == shape else absent[..., None])
    absent = absent | np.ma.getmask(image)
    values = read_image(np.where(absent, 0, values))
    if np.atleast_3d(absent).all(axis=(0, 1)).any():
        raise ModelError("every pixel is missing" + ("" if absent.all() else " in one channel"))
    return values, ~absent


def _flip_costs(values: Floats, greys: Floats, noise: Any) -> Floats:
    noise = 0.1 if noise is None else noise
    if not (isinstance(noise, Real) and 0 <= float(noise) < 0.5):
        raise OptionError(f"in a two-valued image, noise is the chance of a flip, from 0 to below 0.5, not {noise!r}")
    return np.where(values[..., None] == greys, 0.0, math.log(1 / float(noise) - 1) if noise else np.inf)


def _gaussian_costs(values: Floats, known: Flags, greys: Floats, noise: Any) -> tuple[Floats, float]:
    """Return the data term, and the prior's weight for one step between levels."""
    if noise is not None and not (isinstance(noise, Real) and 0 <= float(noise) < math.inf):
        raise OptionError(f"noise must be a standard deviation from 0 up, not {noise!r}")
    step = greys[1] - greys[0] if len(greys) > 1 else 1.0
    # Rounding to a level is noise too.
    sigma = math.hypot(_noise_level(values, known) if noise is None else noise, step / math.sqrt(12))
    costs = np.subtract.outer(values / (math.sqrt(2) * sigma), greys / (math.sqrt(2) * sigma))
    return np.square(costs, out=costs), 0.6 * step / sigma


def _noise_level(values: Floats, known: Flags) -> float:
    """Estimate sigma from the median size of a - b - c + d over 2 x 2 squares, where smooth shading cancels."""
    detail = np.diff(np.diff(np.where(known, values, np.nan), axis=0), axis=1) / 2
    detail = abs(detail[np.isfinite(detail)])
    return float(np.median(detail)) / 0.6745 if len(detail) else 0.0  # 0.6745 is the median of |N(0, 1)|


def _within_channels(shape: tuple[int, ...], neighbours: int) -> Sites:
    plane, channels = Sites.grid(shape[:2], neighbours), math.prod(shape[2:])
    if len(shape) == 2:
        return plane
    pairs = (channels * plane.pairs[:, None] + np.arange(channels)[:, None]).reshape(-1, 2)
    return Sites(shape, pairs, np.repeat(plane.strength, channels), plane.directions)


def restore(image: ArrayLike, smoothness: float = 2.0, *, missing: Any = None, edge: float | None = None) -> Floats:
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

    def fit(coupling: ArrayLike) -> Floats:
        fields = (GaussianMRF.from_sites(sites, coupling, *layer) for layer in layers)
        return np.stack([field.mean() for field in fields], axis=-1)

    restored = fit(smoothness)
    for _ in range(0 if edge is None else 5):
        steps = sites.squared_steps(restored) / len(layers) / positive(edge, "edge", 1) ** 2
        restored = fit(smoothness * np.maximum(1 / (1 + steps), 1e-5))  # no gap is ever cut off from all data
    return restored.reshape(values.shape)
