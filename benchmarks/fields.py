"""DenseCRF beside pydensecrf2, from arrays to labels with the lattices' building included."""

import statistics
from functools import partial

import numpy as np

import fgraph as fg

from .harness import DATA, duration, header, isolated, job, peak_bytes, race, row, timed


def picture(name, size=None):
    from PIL import Image

    image = Image.open(DATA / f"vision/densecrf/{name}.png").convert("RGB")
    return np.array(image.resize(size, Image.BICUBIC) if size else image)


def problem(width, height, labels):
    """A photograph at this size, with noisy energies [labels, height, width] that favour bands of brightness."""
    image, rng = picture("im2", (width, height)), np.random.default_rng(0)
    rough = (image.mean(axis=2) * labels / 256).astype(np.uint8)
    energy = rng.random((labels, height, width), np.float32)
    for label in range(labels):
        energy[label] += rough != label
    return image, energy


def ours(image, energy, iterations):
    field = fg.DenseCRF(energy=energy)
    field.add_gaussian(sigma=3, weight=3)
    field.add_bilateral(image, sigma=80, color_sigma=13, weight=10)
    return field.infer(iterations).argmax(axis=-1)


def theirs(image, energy, iterations):
    from pydensecrf.densecrf import DenseCRF2D

    field = DenseCRF2D(image.shape[1], image.shape[0], len(energy))
    field.setUnaryEnergy(energy.reshape(len(energy), -1))
    field.addPairwiseGaussian(sxy=3, compat=3)
    field.addPairwiseBilateral(sxy=80, srgb=13, rgbim=image, compat=10)
    return np.argmax(field.inference(iterations), axis=0).reshape(image.shape[:2])


def labels_last(energy):
    """Each side is given the layout that it works in."""
    return np.ascontiguousarray(np.moveaxis(energy, 0, -1))


def once(*contenders):
    return [timed(function) for function in contenders]


def compare(cases, contest=race):
    ratios = []
    header("Pixels", "Labels", "Iterations", "fgraph", "pydensecrf2", "Ratio", "Labels that agree")
    for width, height, labels, iterations in cases:
        image, energy = problem(width, height, labels)
        (fast, mine), (slow, other) = contest(
            partial(ours, image, labels_last(energy), iterations), partial(theirs, image, energy, iterations)
        )
        ratios.append(slow / fast)
        times, agreement = [duration(fast), duration(slow), f"{slow / fast:.1f}x"], np.mean(mine == other)
        row(f"{width} x {height}", labels, iterations, *times, f"{agreement:.3%}")
        assert agreement > 0.99
    print(f"\nGeometric mean {statistics.geometric_mean(ratios):.1f}x, lowest {min(ratios):.1f}x.")


@job
def dense_crf():
    """Smoothness and appearance kernels on a photograph of 0.1 and 1 megapixels"""
    small = [(400, 250, labels, iterations) for labels in (2, 5, 21) for iterations in (5, 10)]
    compare([*small, (1250, 800, 2, 10), (1250, 800, 8, 5), (1250, 800, 21, 5)])


@job
def dense_crf_large():
    """The same at 4 megapixels, each timed once after a small run has loaded the code"""
    for labels in 2, 21:
        image, energy = problem(64, 64, labels)
        ours(image, labels_last(energy), 1), theirs(image, energy, 1)
    compare([(2500, 1600, 2, 5), (2500, 1600, 21, 10)], once)


def extra_memory(side, width, height, labels):
    """Return how far a run raises the memory in use, once its input is there and its code is loaded."""
    function, layout = (ours, labels_last) if side == "ours" else (theirs, np.asarray)
    for size in (64, 64), (width, height):
        image, energy = problem(*size, labels)
        energy = layout(energy)
        with open("/proc/self/clear_refs", "w") as file:
            file.write("5")  # the peak starts again from the present size
        before = peak_bytes()
        function(image, energy, 3)
    return peak_bytes() - before


@job
def dense_crf_memory():
    """Peak memory beyond the input and the loaded libraries"""
    header("Pixels", "Labels", "fgraph", "pydensecrf2")
    for case in (400, 250, 21), (1250, 800, 2), (1250, 800, 21):
        sizes = [isolated(extra_memory, side, *case)[1] for side in ("ours", "theirs")]
        row(f"{case[0]} x {case[1]}", case[2], *(f"{size / 1e6:.0f} MB" for size in sizes))


@job
def dense_crf_agreement():
    """Krähenbühl and Koltun's three images, from their rough labels, after 5 iterations"""
    from pydensecrf.utils import unary_from_labels

    header("Image", "Labels that agree")
    for n in 1, 2, 3:
        image, marks = picture(f"im{n}"), picture(f"anno{n}")
        colours, labels = np.unique(marks.reshape(-1, 3), axis=0, return_inverse=True)
        blank = not colours[0].any()
        energy = unary_from_labels(labels, len(colours) - blank, 0.7, zero_unsure=blank)
        energy = energy.reshape(-1, *image.shape[:2])
        agreement = np.mean(ours(image, labels_last(energy), 5) == theirs(image, energy, 5))
        row(f"im{n}", f"{agreement:.3%}")
        assert agreement > 0.99
