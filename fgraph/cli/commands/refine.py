"""fgraph refine."""

import argparse
from typing import Any

import numpy as np

import fgraph as fg

from ...core.text import listing
from ...inference.dense.coordinates import grey_level
from ...io.images import Picture, picture_format, read_beside, read_picture, write_picture

_MOST_LABELS = 200  # a photograph or a blurred mask, given as labels by mistake, has more
_SETTINGS = {
    "confidence": (0.7, "the probability that a rough label is right"),
    "iterations": (10, "of mean field"),
    "sigma": (80.0, "the appearance kernel's width in pixels"),
    "color-sigma": (13.0, "its width in colour, where the image's range is 255"),
    "weight": (10.0, "its weight"),
    "smooth-sigma": (3.0, "the smoothness kernel's width in pixels"),
    "smooth-weight": (3.0, "its weight"),
}


def add_commands(commands: Any) -> None:
    summary = "snap rough labels to an image's edges, with a fully connected CRF"
    command = commands.add_parser("refine", help=summary, description=summary)
    command.set_defaults(run=_refine)
    add = command.add_argument
    add("image", metavar="IMAGE", help="an image file, such as a PNG, JPEG or TIFF")
    add("labels", metavar="LABELS", help="an image with a flat colour, grey or palette index for each label")
    add("-o", "--output", required=True, metavar="OUT", help="the image of labels to write")
    add("--unknown", metavar="VALUE", help="the R,G,B, grey or palette index of unlabelled pixels; default: none")
    for name, (default, meaning) in _SETTINGS.items():
        add(f"--{name}", type=type(default), default=default, help=f"{meaning}; default: %(default)s")


def _refine(options: argparse.Namespace) -> str:
    picture_format(options.output)  # a bad name should be reported before the work, not after
    image = read_picture(options.image)
    rough = read_beside(options.labels, image, keep_palette=True)
    labels, key = _read_labels(rough, options.labels, options.unknown)

    field = fg.DenseCRF.from_labels(labels, len(key), confidence=options.confidence)
    field.add_gaussian(options.smooth_sigma, options.smooth_weight)
    color_sigma = options.color_sigma * grey_level(image.pixels)
    field.add_bilateral(image.pixels, options.sigma, color_sigma, options.weight)
    refined = field.infer(options.iterations).argmax(axis=-1)

    write_picture(Picture(key[refined], palette=rough.palette), options.output)
    changed = np.mean((refined != labels)[labels >= 0])
    summary = f"{len(key)} labels, {changed:.1%} of the labelled pixels changed"
    return f"wrote {options.output} (mean field, approximate, {summary})"


def _read_labels(rough: Picture, path: str, unknown: str | None) -> tuple[np.ndarray, np.ndarray]:
    """Return a number for each pixel, with -1 for unknown, and the pixel value that each number stands for."""
    pixels = rough.pixels
    codes = pixels if pixels.ndim == 2 else np.ravel_multi_index(tuple(np.moveaxis(pixels, 2, 0)), (256,) * 3)
    known = np.ones(codes.shape, bool) if unknown is None else ~_marked(rough, path, unknown)
    _, first, numbers = np.unique(codes[known], return_index=True, return_inverse=True)
    if not 2 <= len(first) <= _MOST_LABELS:
        raise fg.FormatError(
            f"{path}: it needs 2 to {_MOST_LABELS} labels, but has {len(first):,}; save flat colours as PNG"
        )
    labels = np.full(codes.shape, -1)
    labels[known] = numbers
    return labels, pixels[known][first]


def _marked(rough: Picture, path: str, unknown: str) -> np.ndarray:
    try:
        value = [int(part) for part in unknown.split(",")]
    except ValueError:
        value = []
    if len(value) not in (1, 3):
        raise fg.OptionError(f"--unknown must be a whole number or R,G,B, not {unknown!r}")
    pixels = rough.pixels
    if rough.palette is not None and len(value) == 3:
        pixels = np.reshape(rough.palette, (-1, 3)).take(pixels, axis=0, mode="clip")
    marked = np.equal(np.atleast_3d(pixels), value).all(axis=2)
    if not marked.any():
        present = np.unique(np.atleast_3d(pixels).reshape(marked.size, -1), axis=0)
        names = listing(present, 8, lambda colour: ",".join(map(str, colour)))
        raise fg.OptionError(f"{path}: no pixel is {unknown}; its values are {names}")
    return marked
