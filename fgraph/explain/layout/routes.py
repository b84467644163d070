"""Edges that go round nodes."""

import heapq
from collections.abc import Iterator

import numpy as np

from ...runtime.arrays import Floats
from .boxes import WIDE_CLEARANCE, Boxes, Ends, Path, as_complex

_BULGES = (0.08, -0.08, 0.14, -0.14, 0.22, -0.22, 0.32, -0.32)  # as parts of the edge's length
_NEAREST_CORNERS = 40


def route(boxes: Boxes, ends: Ends, way: Floats | None) -> Path:
    """Return the simplest path that is clear of other nodes, from the border of one end to the other's."""
    path = next((path for path in _candidates(boxes, ends, way) if not boxes.block(path, ends)), None)
    return boxes.between(path or _smoothed(boxes, ends, _shortest_way(boxes, ends)), ends)


def parabola(start: complex, control: complex, end: complex, pieces: int) -> Path:
    """Return the quadratic Bézier curve, which leaves each end towards the control point."""
    fractions = (i / pieces for i in range(pieces + 1))
    return [control + (1 - t) ** 2 * (start - control) + t**2 * (end - control) for t in fractions]


def _candidates(boxes: Boxes, ends: Ends, way: Floats | None) -> Iterator[Path]:
    start, end = boxes.centres[ends[0]], boxes.centres[ends[1]]
    if way is not None:
        yield _through_layers(boxes, ends, as_complex(way))
    yield [start, end]
    middle, sideways = (start + end) / 2, -1j * (end - start)
    if ((middle - boxes.middle) / sideways).real < 0:
        sideways = -sideways  # try the outer side first
    for bulge in _BULGES:
        yield parabola(start, middle + 2 * bulge * sideways, end, 24)


def _through_layers(boxes: Boxes, ends: Ends, path: Path) -> Path:
    """Follow a way that a layered layout has kept free, as directly as possible."""
    tight = _pulled_tight(boxes, ends, path)
    last = tight[-1] - tight[-2]
    if abs(last.real) > 1.7 * abs(last.imag):  # a flat edge would cut across its siblings, so come from above
        tight = [*_pulled_tight(boxes, ends, path[:-1]), path[-1]]
    return _smoothed(boxes, ends, tight)


def _pulled_tight(boxes: Boxes, ends: Ends, path: Path) -> Path:
    """Leave out every corner that the path does not need, the slightest first."""
    path, blocked = path.copy(), set()

    def detour(i: int) -> float:
        before, corner, after = path[i - 1 : i + 2]
        return round(abs(corner - before) + abs(after - corner) - abs(after - before), 6)

    while corners := [i for i in range(1, len(path) - 1) if (path[i - 1], path[i + 1]) not in blocked]:
        i = min(corners, key=detour)
        if boxes.block([path[i - 1], path[i + 1]], ends, WIDE_CLEARANCE):
            blocked.add((path[i - 1], path[i + 1]))
        else:
            del path[i]
    return path


def _smoothed(boxes: Boxes, ends: Ends, path: Path) -> Path:
    """Replace each corner by the widest parabola that stays clear."""
    smooth = path[:1]
    for before, corner, after in zip(path, path[1:], path[2:]):
        legs = before - corner, after - corner
        for size in (120, 70, 40, 20, 10):
            start, end = (corner + leg * (size / max(abs(leg), 2 * size)) for leg in legs)
            if not boxes.block(curve := parabola(start, corner, end, 10), ends):
                smooth += curve
                break
        else:
            smooth.append(corner)
    return smooth + path[-1:]


def _shortest_way(boxes: Boxes, ends: Ends) -> Path:
    """Search from corner to corner of the boxes, best first. In a crowd, no simple curve gets through."""
    start, end = boxes.centres[ends[0]], boxes.centres[ends[1]]
    corners = np.delete(boxes.corners.reshape(-1, 4), ends, axis=0).ravel()
    came_from: dict[complex, complex] = {}
    queue = [(0.0, 0, 0.0, start, start)]  # the estimate, a count to break ties, the length, and the last leg
    while queue:
        _, _, length, before, point = heapq.heappop(queue)
        if point in came_from or boxes.block([before, point], ends):
            continue
        came_from[point] = before
        if point == end:
            way = [end]
            while way[-1] != start:
                way.append(came_from[way[-1]])
            return way[::-1]
        for i, corner in enumerate([end, *_nearest(corners, point)], (_NEAREST_CORNERS + 1) * len(came_from)):
            if corner not in came_from:  # each corner costs a little, and the estimate is greedy to be quick
                far = length + abs(corner - point)
                heapq.heappush(queue, (far + 1.5 * abs(end - corner), i, far + 10, point, corner))
    return [start, end]


def _nearest(corners: np.ndarray, point: complex) -> Path:
    if len(corners) > _NEAREST_CORNERS:
        distances = abs(corners - point)
        corners = corners[distances < np.partition(distances, _NEAREST_CORNERS)[_NEAREST_CORNERS]]
    return corners.tolist()
