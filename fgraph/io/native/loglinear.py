"""Log-linear models and the CRFs that are built on them as plain fields, and back."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...core.variables import Name
from ...errors import FormatError
from ...learning.features import Features, finite, plain_weight
from ...models.images.sites import Sites
from ...models.loglinear.crf import LogLinearCRF
from ...models.loglinear.grids import DiscriminativeRandomField, GridCRF
from ...models.loglinear.model import LogLinear
from ...runtime.arrays import Floats
from .networks import graph_fields, graph_from, states_field
from .parts import (
    Fields,
    Kind,
    array,
    cut,
    indices,
    integers,
    joined,
    listed,
    read_shape,
    require,
    training_fields,
    training_from,
    value,
)
from .potentials import entry_count

_MOST_LABELS = 2**12  # of a grid CRF, whose edges have a table of labels x labels


def _weight_fields(weights: Mapping[Name, Any]) -> Fields:
    shapes = [list(np.shape(its)) for its in weights.values()]
    return {"names": list(weights), "shapes": shapes, "values": joined(weights.values(), float)}


def _weights(fields: Fields) -> dict[Name, Floats]:
    names, values = value(fields, "names", list), array(fields, "values", float, None)
    require(len(set(names)) == len(names), "two weights have the same name")
    require((values < np.inf).all(), "a weight is NaN or infinite")
    shapes = [*map(read_shape, listed(fields, "shapes", len(names)))]
    parts = cut(values, [*map(math.prod, shapes)], "weights")
    return {name: its.reshape(shape) for name, its, shape in zip(names, parts, shapes)}


def _input_fields(model: LogLinear | LogLinearCRF) -> Fields:
    return {"column_names": [*model._inputs.items()]} if model._inputs else {}


def _inputs(fields: Fields) -> dict[Name, Any]:
    return {name: tuple(columns) for name, columns in fields.get("column_names", ())}


def log_linear_fields(model: LogLinear) -> Fields:
    number = {name: i for i, name in enumerate(model._shapes)}
    every = [model._features[block] for block in sorted(model._features)]
    return graph_fields(model, model._features) | {
        **_input_fields(model),
        "weights": _weight_fields(model.weights),
        "given": integers(name in model._weights for name in model._shapes),
        "features": {
            "counts": integers(len(its.shapes) for its in every),
            "weights": integers(number[name] for its in every for name in its.shapes),
            "sets": integers(its.tables for its in every),
            "lengths": joined((its.lengths for its in every), np.int64),
            "columns": joined((its.columns for its in every), np.int64),
            "values": joined((its.values for its in every), float),
        },
        "training": training_fields(model.training),
    }


def log_linear_from(fields: Fields) -> LogLinear:
    model, weights = graph_from(LogLinear, fields, derived=True), _weights(fields["weights"])
    given = indices(fields, "given", len(weights), 2)
    model._inputs = _inputs(fields)
    model._shapes = {name: its.shape for name, its in weights.items()}
    model._weights = {name: its for (name, its), is_set in zip(weights.items(), given) if is_set}
    derived = {i: block for i, block in enumerate(model._blocks) if block.potential is None}
    for (i, block), features in zip(derived.items(), _features(fields["features"], derived, model._shapes)):
        model._features[i] = features
        model._blocks[i] = model._block(block.scopes, block.shape, features)
    model.training = training_from(fields)
    return model


def _features(fields: Fields, blocks: dict[int, Any], shapes: dict[Name, Any]) -> list[Features]:
    counts, sets = (array(fields, key, np.int64, len(blocks)) for key in ("counts", "sets"))
    owned = cut(indices(fields, "weights", None, len(shapes)), counts, "features")
    values = finite(array(fields, "values", float, None), "features")
    require(values.all(), "a feature is listed with the value 0")
    entries = [len(block.scopes) * entry_count(block.shape) for block in blocks.values()]
    lengths = cut(indices(fields, "lengths", None, len(values) + 1), entries, "features")
    totals, named, found = [its.sum() for its in lengths], list(shapes.items()), []
    parts = cut(array(fields, "columns", np.int64, None), totals, "features"), cut(values, totals, "features")
    for block, numbers, tables, its, columns, own in zip(blocks.values(), owned, sets.tolist(), lengths, *parts):
        used = dict(named[i] for i in numbers.tolist())
        size = sum(map(math.prod, used.values()))
        require(((columns >= 0) & (columns < size)).all(), "a feature has a weight that does not exist")
        shared_out = tables == 1 or (tables == len(block.scopes) and len(used) == 1 and not size % tables)
        require(len(used) == len(numbers) and shared_out, "a block's weights do not fit it")
        found.append(Features(used, its, columns, own, tables))
    return found


def _penalty_field(l2: Any) -> Any:
    return [[name, amount] for name, amount in l2.items()] if isinstance(l2, Mapping) else l2


def _penalty(field: Any) -> Any:
    return dict(field) if type(field) is list else field


def _crf_fields(crf: LogLinearCRF) -> Fields:
    return {
        **_input_fields(crf),
        "options": crf.options | {"l2": _penalty_field(crf.options["l2"])},
        "weights": None if crf.weights is None else _weight_fields(crf.weights),
        "training": training_fields(crf.training),
    }


def _options(fields: Fields) -> Fields:
    return value(fields, "options", dict) | {"l2": _penalty(fields["options"]["l2"])}


def _trained(crf: Any, fields: Fields) -> Any:
    crf._inputs = _inputs(fields)
    if fields["weights"] is not None:
        crf.weights = {name: plain_weight(its) for name, its in _weights(fields["weights"]).items()}
    crf.training = training_from(fields)
    return crf


def crf_fields(crf: LogLinearCRF) -> Fields:
    if crf.build is not None:
        raise FormatError(
            "it cannot hold a LogLinearCRF's build, which is a Python function; to save the rest, write "
            "crf.with_build(None), and after reading call .with_build(build)"
        )
    return _crf_fields(crf)


def crf_from(fields: Fields) -> LogLinearCRF:
    return _trained(LogLinearCRF(None, **_options(fields)), fields)


def grid_fields(crf: GridCRF) -> Fields:
    if crf.build not in (None, crf._graph):
        raise FormatError("it cannot hold the build that this CRF was given, which is a Python function")
    _check_labels(len(crf.states))
    own = {"quadratic": bool(crf.quadratic)} if isinstance(crf, DiscriminativeRandomField) else {}
    return _crf_fields(crf) | {
        "states": states_field(crf.states),
        "neighbours": crf.neighbours,
        "mean": crf._mean,
        "spread": crf._spread,
        "chooses_l2": crf._choosing,
        "l2": _penalty_field(crf.l2),
        **own,
    }


def _check_labels(count: int) -> None:
    if count > _MOST_LABELS:
        raise FormatError(f"its CRF has {count:,} labels, and the limit is {_MOST_LABELS:,}")


def grid_from(fields: Fields, kind: type[GridCRF] = GridCRF, **own: Any) -> GridCRF:
    crf = kind(value(fields, "states", int, list), neighbours=fields["neighbours"], **own, **_options(fields))
    _check_labels(len(crf.states))
    Sites.grid((2, 2), crf.neighbours)  # it raises unless a grid can have so many
    crf._mean = finite(array(fields, "mean", float, None), "means")
    crf._spread = finite(array(fields, "spread", float, len(crf._mean)), "spreads")
    require((crf._spread > 0).all(), "a feature's spread is not positive")
    crf._choosing, crf.l2 = value(fields, "chooses_l2", bool), _penalty(fields["l2"])
    return _trained(crf, fields)


def discriminative_field_from(fields: Fields) -> GridCRF:
    return grid_from(fields, DiscriminativeRandomField, quadratic=value(fields, "quadratic", bool))


KINDS = (
    Kind("log-linear", LogLinear, log_linear_fields, log_linear_from),
    Kind("log-linear-crf", LogLinearCRF, crf_fields, crf_from),
    Kind("grid-crf", GridCRF, grid_fields, grid_from),
    Kind("discriminative-field", DiscriminativeRandomField, grid_fields, discriminative_field_from),
)
