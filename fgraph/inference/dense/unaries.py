"""A dense field's unary energies, from energies, probabilities or rough labels."""

import math
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ...core.inputs import numbers
from ...core.labels import Axis, by_row_order
from ...core.potentials import log
from ...errors import ModelError, OptionError
from ...runtime.lanes import Matrix
from ...runtime.memory import check_memory
from ...runtime.options import check_counts
from ...runtime.threads import parallel_map
from . import filter_kernels
from .coordinates import Shape
from .filters import bands


class Unaries(NamedTuple):
    shape: Shape  # of the points
    energy: Matrix  # [points, labels] in float32, with a least value of 0 in each row
    offset: float  # the sum of what was taken from the rows to make that so


def read_unaries(energy: Any, probabilities: Any, labels: Axis | None = None) -> Unaries:
    if (energy is None) == (probabilities is None):
        raise ModelError("give exactly one of energy= and probabilities=")
    what = "probabilities" if energy is None else "energies"
    given = numbers(by_row_order(probabilities if energy is None else energy), what, [labels])
    if given.ndim < 2 or not given.size:
        raise ModelError(f"the {what} have shape {given.shape}, but need the points' axes and then one of labels")
    if energy is None:
        _check_label_axis(given)
    elif given.shape[-1] == 1:
        raise ModelError(f"the energies have shape {given.shape}, but need a last axis with two labels or more")
    rows = given.reshape(-1, given.shape[-1])
    lowered = np.empty(rows.shape, np.float32)
    lower = filter_kernels.lower_to_zero.prepare(10 * len(rows), WIDTH=rows.shape[1])

    def read(band: slice) -> float:
        with np.errstate(invalid="ignore"):
            part = -log(rows[band].astype(float)) if energy is None else rows[band]
        # Only differences matter, so they are taken before any digits are dropped.
        return lower(
            np.require(part, np.float32 if part.dtype == np.float32 else float, ["C", "A", "W"]), lowered[band]
        )

    offset = sum(parallel_map(read, bands(len(rows))))
    if math.isnan(offset):
        raise ModelError(_fault(given, energy is None))
    return Unaries(given.shape[:-1], lowered, float(offset))


def _check_label_axis(probabilities: np.ndarray) -> None:
    """A network's output often has its labels first, or only the probability of the second label."""

    def sums_to_one(axis: int) -> bool:
        some = np.moveaxis(probabilities, axis, -1)[:4]
        return bool((abs(some.sum(axis=-1, dtype=float) - 1) < 0.01).all())

    shape = probabilities.shape
    is_an_image = math.prod(shape[:-2]) == 1 and shape[-1] > 16 and probabilities.max() <= 1
    if shape[-1] > 1 and not sums_to_one(-1) and shape[0] > 1 and sums_to_one(0):
        raise ModelError(
            f"the probabilities of shape {shape} sum to 1 along their first axis, but the labels must be on the last; "
            "pass np.moveaxis(p, 0, -1)"
        )
    if shape[-1] == 1 or (is_an_image and not sums_to_one(-1)):
        raise ModelError(
            f"the probabilities have shape {shape}, but need a last axis with one for each label; "
            "for a sigmoid's output p, pass np.stack([1 - p, p], axis=-1).squeeze()"
        )


def _fault(given: np.ndarray, are_probabilities: bool) -> str:
    if are_probabilities:
        name, rule = "probability", "finite and not negative"
        bad, impossible = ~(given >= 0) | np.isinf(given), given == 0
    else:
        name, rule = "energy", "finite or +inf"
        bad, impossible = ~(given > -np.inf), given == np.inf
    if bad.any():
        place = tuple(np.argwhere(bad)[0].tolist())
        return f"the {name} at {place} is {given[place]}; it must be {rule}"
    if len(places := np.argwhere(impossible.all(axis=-1))):
        return f"every label is impossible at {tuple(places[0].tolist())}"
    return "the energies are too large to add up"


def energy_of_labels(labels: Any, states: int | None, confidence: float, unknown: int | None) -> np.ndarray:
    """Return -log P, where a label is right with probability `confidence` and the others share the rest."""
    masked = np.ma.getmask(labels)
    labels = numbers(labels.data if hasattr(labels, "recordmask") else by_row_order(labels), "labels")
    if labels.dtype.kind not in "biu" or not labels.size or not labels.ndim:
        raise ModelError(f"the labels must be an array of integers, not {labels.dtype} of shape {labels.shape}")
    known, labels = (labels != unknown) & ~masked, labels.astype(np.int64)
    states = max(int(labels[known].max(initial=0)) + 1, 2) if states is None else states
    check_counts(2, states=states)
    if len(outside := labels[known & ((labels < 0) | (labels >= states))]):
        raise ModelError(f"the label {outside[0]} is not in 0 to {states - 1}, and unknown is {unknown}")
    if not (isinstance(confidence, Real) and 1 / states < confidence <= 1):
        raise OptionError(f"confidence must be above 1/{states}, which is chance, and at most 1, not {confidence!r}")
    check_memory(12 * labels.size * states, f"{labels.size:,} points with {states:,} labels")
    energy = np.full((*labels.shape, states), -log((1 - confidence) / (states - 1)), np.float32)
    np.put_along_axis(energy, np.where(known, labels, 0)[..., None], -math.log(confidence), axis=-1)
    energy[~known] = math.log(states)
    return energy
