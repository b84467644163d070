"""Building the permutohedral lattice of Adams, Baek and Davis (2010).

The lattice lies in the plane of R^(d+1) where coordinates sum to 0, and tiles it with simplices. Its axes are
u_j = (1, ..., 1) - (d + 1) e_j. A vertex sum_j n_j u_j is known by its code sum_j n_j steps[j] modulo 2^64,
for random `steps` that sum to 0. A neighbour is then one addition away, and no coordinates are kept.
"""

from typing import Any, TypeAlias

import numpy as np

from ...runtime.arrays import Floats, Offsets
from ...runtime.jit import kernel

Codes: TypeAlias = np.ndarray[Any, np.dtype[np.uint64]]
TILE = 256  # points at a time, so that the loops over them vectorise and stay in the cache
DIMENSIONS = 2  # d, which is fixed anew in each compiled variant


@kernel
def elevate(features: Floats, first: int, count: int, position: Floats) -> None:
    """Embed features[d, first:first + count] in the plane as position[d + 1, count], in units of d + 1."""
    for i in range(count):
        position[0, i] = 0.0
    for j in range(len(features), 0, -1):
        scale = np.sqrt(2 / 3 / (j * (j + 1)))  # splat, blur and slice then have a variance of 1 in all
        feature = features[j - 1, first:]
        for i in range(count):
            position[j, i] = position[0, i] - j * scale * feature[i]
            position[0, i] += scale * feature[i]


@kernel
def find_simplex(position: Floats, count: int, origin: Floats, rank: Floats) -> None:
    """Find each point's nearest remainder-0 vertex, and rank the coordinates of its offset from there.

    These two name the simplex. `position` becomes the offset. All arrays are [d + 1, count].
    """
    corners = len(position)
    for j in range(corners):
        for i in range(count):
            origin[j, i] = np.rint(position[j, i])
            position[j, i] -= origin[j, i]
            rank[j, i] = origin[j, i]
    # Rounding leaves the plane by the sum of the origin's coordinates, so ranks count from there.
    for j in range(corners):
        for k in range(j):
            for i in range(count):
                below = 1.0 if position[k, i] < position[j, i] else 0.0
                rank[k, i] += origin[j, i] + below
                rank[j, i] += origin[k, i] + 1.0 - below
    for j in range(corners):  # the coordinates that were rounded furthest go the other way
        for i in range(count):
            shift = (1.0 if rank[j, i] < 0 else 0.0) - (1.0 if rank[j, i] >= corners else 0.0)
            rank[j, i] += shift * corners
            origin[j, i] += shift
            position[j, i] -= shift


@kernel
def locate(features: Floats, steps: Codes, codes: Codes, weights: np.ndarray, scratch: Floats) -> None:
    """Give the corners of each point's simplex, and its barycentric weights in it: both are [points, d + 1].

    `features` is [d, points], and `scratch` is [3, d + 1, TILE].
    """
    position, origin, rank, d = scratch[0], scratch[1], scratch[2], DIMENSIONS
    walk, ordered = np.empty(d + 1, np.uint64), np.empty(d + 1, np.float64)
    for first in range(0, len(codes), TILE):
        count = min(TILE, len(codes) - first)
        elevate(features, first, count, position)
        find_simplex(position, count, origin, rank)
        for i in range(count):
            code, point = np.uint64(0), np.uint64(first + i)
            for j in range(d + 1):
                code -= np.uint64(np.int64(origin[j, i])) * steps[j]
                k = np.uint64(d - np.int64(rank[j, i]))
                walk[k], ordered[k] = steps[j], position[j, i]
            # One step along each axis, from the smallest offset to the largest, goes round the simplex.
            before = ordered[d] - 1.0
            for corner in range(d + 1):
                codes[point, corner], weights[point, corner] = code, ordered[corner] - before
                code, before = code + walk[corner], ordered[corner]


@kernel
def find_slot(code: np.uint64, slots: Offsets, known: Codes) -> np.uint64:
    """Return the slot of a hash table that holds this code's number, or the empty one where it would go."""
    mask = np.uint64(len(slots) - 1)
    slot = ((code ^ (code >> np.uint64(29))) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32) & mask
    while slots[slot] and known[slots[slot]] != code:
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel
def number(codes: Codes, slots: Offsets, known: Codes, numbers: Offsets) -> int:
    """Number the distinct codes from 1, and list them in `known`. Return their count, or 0 if it is full."""
    count = 0
    for i in range(len(codes)):
        slot = find_slot(codes[i], slots, known)
        if not slots[slot]:
            count += 1
            if count == len(known):
                return 0
            slots[slot], known[count] = count, codes[i]
        numbers[i] = slots[slot]
    return count


@kernel
def link(step: np.uint64, slots: Offsets, known: Codes, neighbours: Offsets) -> None:
    """Fill neighbours[vertex] with the next and the previous vertex along an axis. 0 stands for none."""
    for vertex in range(1, len(known)):
        following = slots[find_slot(known[vertex] + step, slots, known)]
        neighbours[vertex, 0], neighbours[following, 1] = following, vertex
    neighbours[0, 1] = 0
