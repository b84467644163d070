"""Segmentation from scribbles (Boykov and Jolly, 2001): the labels are objects."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.pixels import read_image, value_range
from ..core.smoothness import Potts
from ..errors import ModelError
from ..inference.estimates import Estimate, solve
from ..models.images.sites import Sites
from ..models.markov import MarkovNetwork
from ..runtime.arrays import Floats, Ints
from ..runtime.options import check_counts
from .checks import check_size, check_weight

_BINS = {1: 64, 2: 48, 3: 32, 4: 16}  # on each axis of a colour histogram, by the number of channels


def segment(
    image: ArrayLike,
    scribbles: ArrayLike,
    *,
    rounds: int = 2,
    solver: Callable[..., Any] | None = None,
    **settings: Any,
) -> Estimate:
    """Give every pixel one of the labels in `scribbles`, where 0 is unmarked. See `segmentation_model`.

    Each round after the first learns the colours again, from the labels of the round before, as GrabCut does.
    Two labels get an exact cut, and more get expansion moves.

    >>> image = np.array([[10, 12, 11, 90, 91], [11, 10, 92, 93, 90]])
    >>> fg.segment(image, [[1, 0, 0, 0, 0], [0, 0, 0, 0, 2]]).values
    array([[1, 1, 1, 2, 2],
           [1, 1, 2, 2, 2]])
    """
    check_counts(rounds=rounds)
    estimate = solve(segmentation_model(image, scribbles, **settings), "map", solver)
    for _ in range(rounds - 1):
        settings["examples"] = estimate.values
        estimate = solve(segmentation_model(image, scribbles, **settings), "map", solver)
    return estimate


def segmentation_model(
    image: ArrayLike,
    scribbles: ArrayLike,
    *,
    smoothness: float = 50.0,
    neighbours: int | None = None,
    examples: ArrayLike | None = None,
) -> MarkovNetwork:
    """Return the field of labels "x" for an image or a volume, which may have a last axis of up to four channels.

    `scribbles` is an integer for each pixel: 0 if it is unmarked, else the label that it must have. A pixel's cost
    is -log P(its colour | label), from a smoothed histogram of the `examples`, which by default are the scribbles. A
    border costs `smoothness` times `Sites.contrast`, on 8 `neighbours` by default, or 6 in a volume.

    >>> fg.segmentation_model(np.arange(6).reshape(2, 3), [[7, 0, 0], [0, 0, 9]]).states(("x", 0, 1))
    (7, 9)
    """
    marks, values = _read_marks(scribbles, "scribbles", image), read_image(image)
    if marks.shape not in (values.shape, values.shape[:-1]) or values.size > 4 * marks.size:
        raise ModelError(
            f"the scribbles have shape {marks.shape}, so the image needs that shape and at most 4 channels, "
            f"not {values.shape}"
        )
    labels = np.unique(marks[marks != 0])
    if len(labels) < 2:
        raise ModelError(f"the scribbles must mark at least two labels besides 0, but have {labels.tolist()}")
    examples = marks if examples is None else _read_marks(examples, "examples", image)
    if examples.shape != marks.shape:
        raise ModelError(f"the examples have shape {examples.shape}, but the scribbles have {marks.shape}")
    check_size(marks.size, len(labels), "fewer labels")
    costs = _colour_costs(values.reshape(marks.size, -1), examples.ravel(), labels).reshape(*marks.shape, -1)
    costs[(marks[..., None] != labels) & (marks[..., None] != 0)] = np.inf
    sites = Sites.grid(marks.shape, 8 if neighbours is None and marks.ndim == 2 else neighbours)
    return sites.mrf(costs, Potts(check_weight(smoothness) * sites.contrast(values)), states=labels)


def _read_marks(given: Any, what: str, image: ArrayLike) -> Ints:
    values = read_image(given.filled(0) if hasattr(given, "recordmask") else given, what, like=image)
    if not values.ndim or (values != values.round()).any() or not 0 <= values.min() <= values.max() < 2**53:
        raise ModelError(f"the {what} must be an image of whole numbers: 0 where unmarked, and labels from 1 up")
    return values.astype(np.int64)


def _colour_costs(colours: Floats, examples: Ints, labels: Ints) -> Floats:
    """Return -log P(colour | label) for each pixel and label."""
    from scipy.ndimage import gaussian_filter

    channels, bins = colours.shape[1], _BINS[colours.shape[1]]
    low, high = np.transpose([*map(value_range, colours.T)])
    span = high - low
    places = ((colours - low) * (bins / np.where(span > 0, span, 1))).clip(0, bins - 1).astype(np.int64)
    cells = np.ravel_multi_index(tuple(places.T), (bins,) * channels)
    costs = np.empty((len(colours), len(labels)))
    for i, label in enumerate(labels):
        counts = np.bincount(cells[examples == label], minlength=bins**channels).reshape((bins,) * channels)
        counts = counts / max(counts.sum(), 1)
        # Mostly the colours seen, partly those like them, and a little of every colour.
        density = 0.9 * gaussian_filter(counts, 0.75) + 0.09 * gaussian_filter(counts, bins / 10) + 0.01 / counts.size
        costs[:, i] = -np.log(density).ravel()[cells]
    return costs
