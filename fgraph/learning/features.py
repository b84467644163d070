"""Turn feature functions and arrays into the sparse form that learning uses."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ..core.inputs import finite
from ..core.labels import Axis
from ..core.potentials import MAX_FUNCTION_CALLS, MAX_TABLE_ENTRIES, Shape
from ..core.text import listing
from ..core.variables import Name, States
from ..errors import ModelError, TooLargeError
from ..runtime.arrays import Floats, Ints

LARGEST_VALUE = 1e30


class Features(NamedTuple):
    """The features of one block of factors. Their columns number the block's own weights, end to end."""

    shapes: dict[Name, Shape]  # the name and the shape of each array of weights
    lengths: Ints  # [factors * entries] how many features each entry has
    columns: Ints
    values: Floats
    tables: int = 1  # how many sets of weights there are, if each factor has its own

    def log_weights(self, weights: Mapping[Name, Any]) -> Floats:
        """Return the log of each entry. A weight that is not given is 0."""
        if not any(name in weights for name in self.shapes):
            return np.zeros(len(self.lengths))
        own = np.concatenate([weights.get(name, np.zeros(shape)) for name, shape in self.shapes.items()], None)
        entries = np.repeat(np.arange(len(self.lengths)), self.lengths)
        return np.bincount(entries, self.values * own[self.columns], len(self.lengths)).astype(float)


def read_features(
    features: Any, inputs: Any, name: Name, shared: bool, layout: Shape, axes: Sequence[Axis]
) -> Features:
    """Check the arguments of `LogLinear.add_features`, for factors laid out as `layout`."""
    states = [axis.labels for axis in axes]
    shape, count = tuple(map(len, states)), math.prod(layout)
    size, keys = math.prod(shape), None
    if count * size > MAX_TABLE_ENTRIES:
        raise TooLargeError(f"these features would need tables with {count * size:.3g} entries")
    if callable(features):
        features, keys = _tabulate(features, states)
    if keys is not None and (name is not None or inputs is not None or not shared):
        raise ModelError("a function that returns dicts names the weights, so give no weights=, inputs= or shared=")
    if keys is None and name is None:
        raise ModelError("name the weights, as in weights='w'")
    if isinstance(name, (float, list, np.ndarray)):
        raise ModelError(f"weights= takes their name, not {name!r:.40}; give their values to with_weights")
    vector, factor, entry, feature, value = _nonzero(features, layout, axes)
    given = np.ones(layout) if inputs is None else finite(inputs, "table of inputs", largest=LARGEST_VALUE)
    if given.shape[: len(layout)] != layout or given.ndim > len(layout) + 1:
        raise ModelError(f"the inputs have shape {given.shape}, but need {layout}, and may add one axis")
    own = given.shape[len(layout) :] + vector
    m, d = math.prod(given.shape[len(layout) :]), math.prod(vector)
    columns = (feature if shared else feature + factor * (m * d))[:, None] + d * np.arange(m)
    values = value[:, None] * given.reshape(count, m)[factor]
    lengths = np.bincount(factor * size + entry, minlength=count * size) * m
    if not values.all():  # zeros are left out, so that a weight of -inf never meets one
        lengths = np.bincount((factor * size + entry).repeat(m)[values.ravel() != 0], minlength=count * size)
        columns, values = columns[values != 0], values[values != 0]
    shapes: Any = {name: own if shared else layout + own} if keys is None else dict.fromkeys(keys, ())
    return Features(shapes, lengths, columns.ravel(), values.ravel(), 1 if shared else count)


def _nonzero(features: Any, layout: Shape, axes: Sequence[Axis]) -> tuple[Shape, Ints, Ints, Ints, Floats]:
    """Return the shape of one entry's features, and the factor, entry, index and value of each that is not 0."""
    shape = tuple(len(axis.labels) for axis in axes)
    size, count = math.prod(shape), math.prod(layout)
    if features is None:
        vector, entry, feature, value = shape, np.arange(size), np.arange(size), np.ones(size)
    else:
        table = finite(features, "table of features", axes=axes, leading=True, largest=LARGEST_VALUE)
        if table.shape != shape and table.shape[:-1] not in (shape, layout + shape):
            each = f"; for each factor, {layout + shape} and an axis of features" if layout else ""
            raise ModelError(f"the features have shape {table.shape}, but need {shape}, and may add one axis{each}")
        vector = () if table.shape == shape else table.shape[-1:]
        table = table.reshape(count if table.ndim > len(shape) + 1 else 1, size, math.prod(vector))
        factor, entry, feature = np.nonzero(table)
        value = table[factor, entry, feature]
        if len(table) == count:
            return vector, factor, entry, feature, value
    factor = np.arange(count).repeat(len(entry))
    return vector, factor, np.tile(entry, count), np.tile(feature, count), np.tile(value, count)


def _tabulate(function: Callable[..., Any], states: Sequence[States]) -> tuple[Floats, list[Name] | None]:
    """Call a function for every combination of states. If it returns dicts, also return their keys."""
    shape, keys = tuple(map(len, states)), None
    if math.prod(shape) > MAX_FUNCTION_CALLS:
        raise ModelError(f"the function would be called {math.prod(shape):,} times; split it into smaller ones")
    results = [function(*combination) for combination in product(*states)]
    if any(result is None for result in results):
        raise ModelError("the function returned None; it must return a number, a list or a dict")
    if all(hasattr(result, "items") for result in results):
        keys = list({key: None for result in results for key, _ in result.items()})
        results = [[result.get(key, 0.0) for key in keys] for result in results]
    table = finite(results, "table of the function's results", largest=LARGEST_VALUE)
    return table.reshape(shape + table.shape[1:]), keys


def check_same_inputs(known: Mapping[Name, States], given: Mapping[Name, States]) -> None:
    """Raise if data frames of inputs have other columns than those that the same weights had elsewhere."""
    for name in known.keys() & given.keys():
        if known[name] != given[name]:
            raise ModelError(
                f"the inputs of {name!r} have the columns {listing(given[name])} here, but {listing(known[name])} "
                "elsewhere; put them in the same order"
            )


def check_shape(name: Name, shape: Shape, known: Shape) -> None:
    if shape != known:
        raise ModelError(f"the weights {name!r} have shape {shape} here, but {known} elsewhere")


def plain_weight(values: Floats) -> Any:
    """Return a number, or an array that the caller may change."""
    return values.copy() if values.ndim else float(values)
