"""Colours in CIELAB, and SLIC superpixels (Achanta et al., 2012)."""

import math

import numpy as np
from numpy.typing import ArrayLike

from ..core.inputs import positive
from ..core.pixels import read_image, value_range
from ..errors import ModelError
from ..runtime.arrays import Floats, Ints
from ..runtime.options import check_counts

_XYZ_OF_RGB = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])


def to_lab(image: ArrayLike) -> Floats:
    """Return CIELAB colours, in which distance is roughly as the eye sees it.

    The image's range stands for black to white, so its units do not matter.
    """
    rgb = read_image(image)
    if rgb.ndim < 2 or rgb.shape[2:] not in ((), (1,), (3,)):
        raise ModelError(f"expected a grey or RGB image, not shape {rgb.shape}")
    black, white = value_range(rgb)
    rgb = ((np.atleast_3d(rgb) - black) / (white - black or 1)).clip(0, 1) * np.ones(3)
    linear = np.where(rgb > 0.04045, ((rgb + 0.055) / 1.055) ** 2.4, rgb / 12.92)
    xyz = np.einsum("ij,rcj->irc", _XYZ_OF_RGB / _XYZ_OF_RGB.sum(axis=1, keepdims=True), linear)
    x, y, z = np.where(xyz > (6 / 29) ** 3, np.cbrt(xyz), xyz * 841 / 108 + 4 / 29)
    return np.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)], axis=-1)


def superpixels(image: ArrayLike, count: int = 200, compactness: float = 20.0) -> Ints:
    """Return an image of about `count` connected regions, numbered from 0, by k-means on colour and position.

    The image is grey or RGB. A larger `compactness` gives squarer regions, which follow edges less closely.

    >>> fg.superpixels([[0, 0, 0, 0, 255, 255]] * 3, count=2)[0]
    array([0, 0, 0, 0, 1, 1])
    """
    check_counts(count=count)
    lab = to_lab(image)
    shape = lab.shape[:2]
    side = max(math.sqrt(math.prod(shape) / count), math.prod(shape) / count / min(shape), 1)
    cells, places = [max(round(size / side), 1) for size in shape], np.indices(shape)
    labels = np.ravel_multi_index([p * n // size for p, n, size in zip(places, cells, shape)], cells)
    scale = positive(compactness, "compactness", 1)[0] / side
    points = np.concatenate([np.moveaxis(lab, 2, 0), places * scale]).astype(np.float32)
    for _ in range(5):
        sizes = np.bincount(labels.ravel())
        sums = np.column_stack([np.bincount(labels.ravel(), p.ravel()) for p in points])
        centres = (sums / np.maximum(sizes, 1)[:, None]).astype(np.float32)
        nearest = np.full(shape, np.inf, np.float32)
        for k in np.flatnonzero(sizes):  # a centre competes only for the pixels near it
            near = tuple(slice(max(int(c - side), 0), int(c + side) + 2) for c in centres[k, 3:] / scale)
            distance = np.square(points[:, *near] - centres[k, :, None, None]).sum(axis=0)
            labels[near][distance < nearest[near]] = k
            np.minimum(nearest[near], distance, out=nearest[near])
    return _connected(labels)


def _connected(labels: Ints) -> Ints:
    """Keep each label's largest piece, and grow those pieces over the stray ones."""
    from scipy import ndimage

    kept = np.zeros(labels.shape, np.int64)
    for number, (k, box) in enumerate((p for p in enumerate(ndimage.find_objects(labels + 1)) if p[1]), 1):
        pieces = ndimage.label(labels[box] == k)[0]
        kept[box][pieces == np.bincount(pieces[pieces > 0]).argmax()] = number
    cross = ndimage.generate_binary_structure(2, 1)
    while not kept.all():
        kept = np.where(kept, kept, ndimage.grey_dilation(kept, footprint=cross))
    return kept - 1
