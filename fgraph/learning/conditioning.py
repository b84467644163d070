"""Keep a feature's origin from stalling the search for weights.

A timestamp is about 1.7e9 plus something small. Beside that constant, the part that matters is lost in the gradient,
and the search would stop at once as if it had converged.
"""

from collections.abc import Iterable
from functools import reduce
from typing import Any

import numpy as np

from ..runtime.arrays import Floats

_MOST_WEIGHTS = 1000
_NEARLY_ALIKE, _ALIKE = 1e-2, 1e-13  # singular values of the features, when each has length 1


def without_constants(features: Any, size: int) -> tuple[Any, Floats]:
    """Take from each feature what all the entries of a factor have in common, which changes no probability.

    The sparse `features` have `size` rows for each factor. Also return each feature's total of what was taken.
    """
    from scipy import sparse

    count = features.shape[0] // size
    by_factor = sparse.csr_array((np.ones(count * size), np.arange(count * size), size * np.arange(count + 1)))
    signs = by_factor @ features.sign()
    signs.data = np.trunc(signs.data / size)
    if not signs.data.any():
        return features, np.zeros(features.shape[1])
    least = reduce(lambda a, b: a.minimum(b), (abs(features[entry::size]) for entry in range(size)))
    constants = least.multiply(signs)
    return (features - by_factor.T @ constants).tocsr(), constants.sum(axis=0)


def search_directions(designs: Iterable[Any], penalties: Floats) -> Floats | None:
    """Return a matrix whose columns are better directions to search in, if some features nearly repeat others.

    An input that is nearly constant does that beside a bias. The features are summed into a few random rows, which
    keeps their angles, and the directions in which they hardly change are stretched.
    """
    from scipy import sparse

    count = len(penalties)
    if not 1 < count <= _MOST_WEIGHTS:
        return None
    random, rows = np.random.default_rng(0), 8 * count + 200
    sketch, first = np.zeros((rows, count)), 0
    for design in designs:
        entries = design.shape[0]
        mixing = (random.normal(size=entries), (first + np.arange(entries)) % rows, np.arange(entries + 1))
        sketch += (sparse.csc_array(mixing, (rows, entries)) @ design).toarray()
        first += entries
    sketch = np.vstack([sketch, np.diag(np.sqrt(penalties))])
    lengths = np.linalg.norm(sketch, axis=0)
    lengths[lengths == 0] = 1.0
    _, values, vectors = np.linalg.svd(sketch / lengths, full_matrices=False)
    is_flat = (values > _ALIKE) & (values < _NEARLY_ALIKE)
    if not is_flat.any():
        return None
    return vectors.T / np.where(is_flat, values, 1.0) / lengths[:, None]
