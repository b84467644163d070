"""Loops over a sparse precision matrix J in compressed rows: conjugate gradient and Gaussian BP.

Row i has the entries values[start[i]:start[i + 1]], in those `columns`. A `part` is a range of rows.
"""

import numpy as np

from .arrays import Floats, Offsets
from .jit import kernel

Part = tuple[int, int]


@kernel
def is_symmetric(start: Offsets, columns: Offsets, values: Floats, cursor: Offsets) -> bool:
    """Going down the rows meets each column's entries in order. `cursor` is a copy of `start` that tracks them."""
    for i in range(len(start) - 1):
        for entry in range(start[i], start[i + 1]):
            j = columns[entry]
            mirror = cursor[j]
            if mirror == start[j + 1] or columns[mirror] != i or values[mirror] != values[entry]:
                return False
            cursor[j] += 1
    return True


@kernel
def absolute_sums(start: Offsets, values: Floats, sums: Floats) -> None:
    for i in range(len(sums)):
        total = 0.0
        for entry in range(start[i], start[i + 1]):
            total += abs(values[entry])
        sums[i] = total


@kernel
def multiply(start: Offsets, columns: Offsets, values: Floats, p: Floats, q: Floats, part: Part) -> float:
    """Set q = J p, and return p . q."""
    curvature = 0.0
    for i in range(np.uint64(part[0]), np.uint64(part[1])):
        total, entry, end = 0.0, np.uint64(start[i]), np.uint64(start[i + np.uint64(1)])
        while entry < end:
            total += values[entry] * p[columns[entry]]
            entry += np.uint64(1)
        q[i] = total
        curvature += total * p[i]
    return curvature


@kernel
def descend(step: float, q: Floats, scaling: Floats, r: Floats, part: Part) -> tuple[float, float]:
    """Set r -= step q. With z = scaling * r, return r . z and z . z."""
    rz = zz = 0.0
    for i in range(np.uint64(part[0]), np.uint64(part[1])):
        r[i] -= step * q[i]
        z = scaling[i] * r[i]
        rz, zz = rz + r[i] * z, zz + z * z
    return rz, zz


@kernel
def turn(step: float, keep: float, scaling: Floats, r: Floats, x: Floats, p: Floats, part: Part) -> float:
    """Set x += step p, and then the next direction p = scaling * r + keep p. Return x . x."""
    xx = 0.0
    for i in range(np.uint64(part[0]), np.uint64(part[1])):
        x[i] += step * p[i]
        p[i] = scaling[i] * r[i] + keep * p[i]
        xx += x[i] * x[i]
    return xx


@kernel
def send_messages(
    order: Offsets,
    start: Offsets,
    values: Floats,
    reverse: Offsets,
    own: Floats,
    damping: float,
    messages: Floats,
    beliefs: Floats,
) -> bool:
    """Let each variable in turn send to all its neighbours. Return False if a precision is not positive.

    The rows of `own`, `messages` and `beliefs` are Gaussians as (precision, information). J comes without its
    diagonal. An entry of row i holds a message to i, and reverse[entry] the one that goes back. With (P, h) the
    belief at i without the message from j, the message to j is (-J_ij^2 / P, -J_ij h / P).
    """
    for i in order:
        precision, information = own[i, 0], own[i, 1]
        for entry in range(start[i], start[i + 1]):
            precision, information = precision + messages[entry, 0], information + messages[entry, 1]
        if not precision > 0:
            return False
        beliefs[i, 0], beliefs[i, 1] = precision, information
        for entry in range(start[i], start[i + 1]):
            gain, back = -(1 - damping) * values[entry] / (precision - messages[entry, 0]), reverse[entry]
            messages[back, 0] = damping * messages[back, 0] + gain * values[entry]
            messages[back, 1] = damping * messages[back, 1] + gain * (information - messages[entry, 1])
    return True
