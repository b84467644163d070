"""Reading images, and the range of their values."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..errors import ModelError
from ..runtime.arrays import Floats
from .inputs import finite
from .labels import axes_of

_LARGEST = 1e100  # so that sums of squares stay finite


def read_image(image: ArrayLike, what: str = "image", gaps: bool = False, like: Any = None) -> Floats:
    """Return a copy as floats, with its labels matched to those of `like`. With `gaps`, NaN or a mask is fine."""
    values = finite(image, what, axes=axes_of(like), leading=True, gaps=gaps, largest=_LARGEST)
    if not values.size:
        raise ModelError(f"the {what} is empty: it has shape {values.shape}")
    return values


def check_channels(values: np.ndarray, shape: tuple[int, ...], what: str = "image") -> None:
    """Raise unless there is a number or a vector for each point of this shape."""
    if shape not in (values.shape, values.shape[:-1]) or not values.size:
        raise ModelError(f"the {what} has shape {values.shape}, but needs {shape}, and may add a last axis of channels")


def value_range(values: np.ndarray) -> tuple[float, float]:
    """Return the darkest and the brightest value, which give an image's units.

    A few hot or dead pixels should not set those. So neither end lies further from the middle 98% of the values
    than half of their spread.
    """
    low, high = float(values.min()), float(values.max())
    tail = values.size // 100
    first, last = map(float, np.partition(values, [tail, -1 - tail], None)[[tail, -1 - tail]])
    reach = (last - first) / 2 or np.inf
    return max(low, first - reach), min(high, last + reach)
