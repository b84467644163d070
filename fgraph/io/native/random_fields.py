"""Dense CRFs and Gaussian fields as plain fields, and back."""

import math
from typing import Any

import numpy as np

from ...core.inputs import finite
from ...errors import FormatError
from ...inference.gaussian.precision import Precision, read_precision
from ...models.fields.dense import DenseCRF
from ...models.fields.factors import Residuals
from ...models.fields.gaussian import GaussianMRF, _Canonical, _Centred
from .parts import Fields, Kind, array, cut, listed, read_shape, require, sparse_fields, sparse_from, value

MOST_PAIRS = 2**30  # of points, over all exact kernels: each keeps a matrix far larger than its features
MOST_FEATURES = 2**10  # of a lattice kernel, whose work grows with their square
_FORMS = {"canonical": _Canonical, "centred": _Centred, "residuals": Residuals}


def dense_fields(field: DenseCRF) -> Fields:
    kernels = []
    for kernel in field._kernels:
        features = np.stack([its.values for its in kernel.features], axis=-1)
        compact = features.dtype in (np.uint8, np.uint16, np.float32)
        kernels.append(
            {
                "features": features if compact else features.astype(float),
                "sigmas": np.array([its.sigma for its in kernel.features]),
                "weight": kernel.weight,
                "compatibility": kernel.compatibility,
            }
        )
    _check_size(field, kernels)
    return {
        "energy": field._energy.reshape(*field.shape, -1),
        "offset": field._offset,
        "spacing": field._spacing,
        "filter": field.filter,
        "kernels": kernels,
    }


def _check_size(field: DenseCRF, kernels: list[Fields]) -> None:
    if field.filter == "exact" and (pairs := len(kernels) * len(field._energy) ** 2) > MOST_PAIRS:
        raise FormatError(f"its exact kernels have {pairs:,} pairs of points, and the limit is {MOST_PAIRS:,}")
    if field.filter == "lattice" and any(len(kernel["sigmas"]) > MOST_FEATURES for kernel in kernels):
        raise FormatError(f"a kernel has more features than the limit of {MOST_FEATURES:,}")


def dense_from(fields: Fields) -> DenseCRF:
    energy, kernels = value(fields, "energy", np.ndarray), value(fields, "kernels", list)
    field = DenseCRF(energy, spacing=fields["spacing"], filter=value(fields, "filter", str))
    field._offset += float(finite(fields["offset"], "offset", ()))
    _check_size(field, kernels)
    for kernel in kernels:
        sigmas = array(kernel, "sigmas", float, None)
        features = array(kernel, "features", None, len(field._energy), len(sigmas)).reshape(*field.shape, -1)
        field.add_kernel(features, sigmas, kernel["weight"], compatibility=kernel["compatibility"])
    return field


def gaussian_fields(field: GaussianMRF) -> Fields:
    matrix, vector, *constant = field._weight
    is_precision = not constant and field._free.all()
    return {
        "shape": list(field.shape),
        "names": list(field._names),
        "sizes": [len(places) if np.ndim(places) else None for places in field._names.values()],
        "observed": np.where(field._free, np.nan, field._observed),
        "precision": sparse_fields(field._precision.matrix),
        "information": field._information,
        "weight": {
            "form": next(form for form, cls in _FORMS.items() if type(field._weight) is cls),
            "matrix": None if is_precision else sparse_fields(matrix),
            "vector": vector,
            "constant": float(sum(constant)),
        },
    }


def gaussian_from(fields: Fields) -> GaussianMRF:
    from scipy.sparse import csr_array

    shape = read_shape(fields["shape"])
    observed = array(fields, "observed", float, size := math.prod(shape))
    require(not np.isinf(observed).any(), "an observed value is infinite")
    field = GaussianMRF(csr_array((size, size)), shape=shape)
    field._free, field._observed = np.isnan(observed), np.nan_to_num(observed)
    free = int(field._free.sum())
    precision = sparse_from(fields["precision"], free, free)
    field._precision = Precision(read_precision(precision) if free else precision)
    field._information = finite(array(fields, "information", float, free), "information")
    field._weight, field._names = _weight(fields["weight"], field), _names(fields, size)
    return field


def _weight(fields: Fields, field: GaussianMRF) -> Any:
    form, size = _FORMS[fields["form"]], len(field._free)
    vector = finite(array(fields, "vector", float, None if form is Residuals else size), "vector")
    matrix = fields["matrix"]
    matrix = field._precision.matrix if matrix is None else sparse_from(matrix, len(vector), size)
    require(matrix.shape == (len(vector), size), "its weight lacks a matrix")
    constant = [float(finite(fields["constant"], "constant", ()))] if form is Residuals else []
    return form(matrix, vector, *constant)


def _names(fields: Fields, size: int) -> dict[Any, Any]:
    names = value(fields, "names", list)
    sizes = listed(fields, "sizes", len(names))
    require(len(set(names)) == len(names), "two variables have the same name")
    require(all(n is None or type(n) is int for n in sizes), "a variable's size is not whole")
    places = cut(np.arange(size), [1 if n is None else n for n in sizes], "variables") if names else []
    return {name: its[0] if n is None else its for name, n, its in zip(names, sizes, places)}


KINDS = (
    Kind("dense-crf", DenseCRF, dense_fields, dense_from),
    Kind("gaussian-field", GaussianMRF, gaussian_fields, gaussian_from),
)
