"""A known scene, and how far a result is from it."""

import numpy as np


def scene(noise=0.0, seed=0):
    """Three flat regions, as labels and as a colour image."""
    rows, columns = np.indices((40, 50))
    labels = np.where((rows - 20) ** 2 + (columns - 15) ** 2 < 100, 1, np.where(columns > 34, 2, 0))
    image = np.array([[60, 90, 150], [200, 80, 60], [90, 190, 100]])[labels]
    return labels, (image + np.random.default_rng(seed).normal(0, noise, image.shape)).clip(0, 255).astype(np.uint8)


def error(a, b):
    return np.sqrt(np.mean((np.asarray(a, float) - b) ** 2))
