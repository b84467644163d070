"""Rounded boxes, and whether a path runs into them. A point (x, y) is the complex number x + iy."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise, product
from typing import Any

import numpy as np

from ...runtime.arrays import Floats

Path = list[complex]
Ends = tuple[int, int]  # the boxes that a path joins

CLEARANCE, WIDE_CLEARANCE = 3.0, 6.0


def as_complex(rows: Floats) -> Path:
    """Return the points of an array [n, 2]."""
    return (rows[:, 0] + 1j * rows[:, 1]).tolist()


def meets(a: Any, b: Any, half: complex) -> Any:
    """Say whether the segment ab meets the rectangle from -half to half, which is when no axis separates them.

    The ends may be arrays.
    """
    middle, reach = (a + b) / 2, (b - a) / 2
    x, y, dx, dy = middle.real, middle.imag, reach.real, reach.imag
    overlaps = (abs(x) <= half.real + abs(dx)) & (abs(y) <= half.imag + abs(dy))
    return overlaps & (abs(x * dy - y * dx) <= half.real * abs(dy) + half.imag * abs(dx))


def _from_rectangle(point: complex, half: complex) -> float:
    return math.hypot(max(abs(point.real) - half.real, 0), max(abs(point.imag) - half.imag, 0))


def _from_segment(point: complex, a: complex, b: complex) -> float:
    along = min(max(((point - a) / (b - a)).real, 0), 1) if a != b else 0
    return abs(a + along * (b - a) - point)


def _corners(half: complex) -> Path:
    return [half, half.conjugate(), -half.conjugate(), -half]


class Boxes:
    """Boxes from centres [n, 2], sizes [n, 2] and corner radii. Each is the points within its radius of a core."""

    def __init__(self, centres: Floats, sizes: Floats, radii: Sequence[float]) -> None:
        self.centres, self.halves, self._radii = as_complex(centres), as_complex(sizes / 2), radii
        self._cores = [half - radius * (1 + 1j) for half, radius in zip(self.halves, radii)]
        self._cell = max(float(sizes.mean()), 40.0) if len(sizes) else 40.0
        self.middle = sum(self.centres) / max(len(sizes), 1)

    @cached_property
    def corners(self) -> np.ndarray:
        """Four points round each box, just clear of it."""
        margin = (CLEARANCE + 1) * (1 + 1j)
        return np.array([at + c for at, half in zip(self.centres, self.halves) for c in _corners(half + margin)])

    def holds(self, box: int, point: complex) -> bool:
        return _from_rectangle(point - self.centres[box], self._cores[box]) <= self._radii[box]

    def block(self, path: Path, ends: Ends, clearance: float = CLEARANCE) -> bool:
        """Say whether a path comes too near to any box but those at its ends."""
        margin = clearance * (1 + 1j)
        for a, b in pairwise(path):
            for box in self._near(a, b, set(ends)):
                one, other = a - self.centres[box], b - self.centres[box]
                if meets(one, other, self.halves[box] + margin) and self._gap(box, one, other) < clearance:
                    return True
        return False

    def _gap(self, box: int, a: complex, b: complex) -> float:
        """Return how far a segment, measured from the box's centre, stays from it."""
        core = self._cores[box]
        if not core or meets(a, b, core):
            return (0 if core else _from_segment(0, a, b)) - self._radii[box]
        from_corners = (_from_segment(corner, a, b) for corner in _corners(core))
        return min(_from_rectangle(a, core), _from_rectangle(b, core), *from_corners) - self._radii[box]

    def _near(self, a: complex, b: complex, seen: set[int]) -> Iterator[int]:
        """Yield the boxes that a segment might touch, from the cells in the middle of each short piece of it."""
        pieces, cells = int(abs(b - a) / self._cell) + 1, self._cells
        step = (b - a) / (pieces * self._cell)
        at = a / self._cell - step / 2
        for _ in range(pieces):
            at += step
            for box in cells.get((at.real // 1, at.imag // 1), ()):
                if box not in seen:
                    seen.add(box)
                    yield box

    @cached_property
    def _cells(self) -> dict[tuple[float, float], list[int]]:
        """For each cell of a square grid, the boxes that are within reach of a piece centred there."""
        cells: dict[tuple[float, float], list[int]] = {}
        margin = (WIDE_CLEARANCE + self._cell / 2) * (1 + 1j)
        for box, (centre, half) in enumerate(zip(self.centres, self.halves)):
            low, high = (centre - half - margin) / self._cell, (centre + half + margin) / self._cell
            columns = range(math.floor(low.real), math.floor(high.real) + 1)
            rows = range(math.floor(low.imag), math.floor(high.imag) + 1)
            for cell in product(columns, rows):
                cells.setdefault(cell, []).append(box)
        return cells

    def trim(self, path: Path, box: int) -> Path:
        """Cut off the start of a path, where it is inside this box."""
        first_out = next((i for i, point in enumerate(path) if not self.holds(box, point)), 0)
        inside, outside = path[first_out - 1], path[first_out]
        while abs(outside - inside) > 0.01:
            middle = (inside + outside) / 2
            inside, outside = (middle, outside) if self.holds(box, middle) else (inside, middle)
        return [inside, *path[first_out:]]

    def between(self, path: Path, ends: Ends) -> Path:
        """Return the part of a path from the border of one end to the other's."""
        return self.trim(self.trim(path, ends[0])[::-1], ends[1])[::-1]
