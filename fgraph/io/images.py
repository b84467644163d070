"""Image files, through Pillow, for the `denoise`, `segment` and `refine` commands."""

import os
from typing import Any, NamedTuple

import numpy as np

from ..errors import FormatError
from .atomic import replacing

FilePath = str | os.PathLike[str]
_MOST_LABELS = 32


class Picture(NamedTuple):
    pixels: np.ndarray  # [rows, columns] or [rows, columns, 3]
    alpha: np.ndarray | None = None
    palette: list[int] | None = None


def read_picture(path: FilePath, keep_palette: bool = False) -> Picture:
    """Read an image the way up that a viewer shows it, as grey levels or RGB."""
    from PIL import Image, ImageOps

    with open(path, "rb") as file:
        try:
            image: Any = ImageOps.exif_transpose(Image.open(file))
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            cause = "it is not an image" if isinstance(error, Image.UnidentifiedImageError) else error
            raise FormatError(f"{path}: {cause}") from None
    if image.mode == "P" and keep_palette:
        return Picture(np.asarray(image), palette=image.getpalette())
    if image.mode in ("1", "I", "F") or image.mode.startswith("I;16"):
        return Picture(np.asarray(image))
    alpha = np.asarray(image.convert("RGBA"))[..., 3] if image.has_transparency_data else None
    pixels = np.asarray(image.convert("RGB"))
    return Picture(pixels[..., 0] if (pixels == pixels[..., :1]).all() else pixels, alpha)


def picture_format(path: FilePath) -> str:
    """Return Pillow's name for the format that a file's suffix asks for."""
    from PIL import Image

    kind = Image.registered_extensions().get(os.path.splitext(path)[1].lower())
    if kind not in Image.SAVE:
        raise FormatError(f"{path}: the name must end in the suffix of an image format, such as .png")
    return kind


def write_picture(picture: Picture, path: FilePath) -> None:
    from PIL import Image

    pixels, kind = picture.pixels, picture_format(path)
    image = Image.fromarray(pixels if picture.alpha is None else np.dstack([pixels, picture.alpha]))
    if picture.palette:
        image.putpalette(picture.palette)
    with replacing(path) as file:
        try:
            image.save(file, kind)
        except (OSError, ValueError) as error:
            if getattr(error, "errno", None):  # the disk is at fault, not the format
                raise
            raise FormatError(f"{path}: {error}; use .png or .tiff") from None


def read_beside(path: FilePath, image: Picture, keep_palette: bool = False) -> Picture:
    """Read a mask or scribbles, which must be as large as the image."""
    other = read_picture(path, keep_palette)
    if other.pixels.shape[:2] != image.pixels.shape[:2]:
        sizes = [f"{p.pixels.shape[1]} x {p.pixels.shape[0]}" for p in (other, image)]
        raise FormatError(f"{path}: it is {sizes[0]} pixels, but the image is {sizes[1]}")
    return other


def read_scribbles(path: FilePath, image: Picture) -> tuple[np.ndarray, Picture]:
    """Return a label for each pixel, with 0 for unmarked, and the labels' colours as a picture of one row.

    Strokes may be on a transparent layer, on a copy of the image, or on black or white.
    """
    strokes = read_beside(path, image, keep_palette=True)
    pixels = np.atleast_3d(strokes.pixels)
    colours = pixels if strokes.palette is None else np.reshape(strokes.palette, (-1, 3))[strokes.pixels]
    blank = (colours == np.atleast_3d(image.pixels)).all(axis=2)
    if strokes.alpha is not None and (strokes.alpha < 128).mean() > 0.25:
        blank = strokes.alpha < 128
    elif blank.mean() < 0.5 or len(np.unique(colours[blank], axis=0)) < 2:
        black, white = (colours == 0).all(axis=2), (colours == 255).all(axis=2)
        blank = black if black.sum() >= white.sum() else white
        if strokes.palette is not None:
            blank = strokes.pixels == np.bincount(strokes.pixels.ravel()).argmax()
    used, labels = np.unique(pixels[~blank], axis=0, return_inverse=True)
    if not 2 <= len(used) <= _MOST_LABELS:
        raise FormatError(
            f"{path}: it needs strokes in 2 to {_MOST_LABELS} flat colours, but has {len(used):,}; paint with a "
            "hard brush on black, white or a transparent layer, and save as PNG"
        )
    marks = np.zeros(blank.shape, np.int64)
    marks[~blank] = labels.ravel() + 1
    return marks, Picture(used.reshape(1, -1, *strokes.pixels.shape[2:]), palette=strokes.palette)
