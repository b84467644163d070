"""Edges that go round nodes, and places for their labels."""

import heapq
from collections.abc import Iterator

import numpy as np

from ...kernels.arrays import Floats

_CLEARANCE = 3.0


class Boxes:
    """Rounded boxes, as centres [n, 2], sizes [n, 2] and corner radii [n]."""

    def __init__(self, centres: Floats, sizes: Floats, radii: Floats) -> None:
        self.centres, self.sizes, self.radii = centres, sizes, radii

    def depth(self, points: Floats, which: np.ndarray | list[int]) -> Floats:
        """Return how far inside these boxes each point is, [points, boxes]. Outside, it is negative."""
        radii = self.radii[which]
        past = abs(points[:, None] - self.centres[which]) - self.sizes[which] / 2 + radii[:, None]
        outside = np.maximum(past, 0)
        return radii - np.hypot(outside[..., 0], outside[..., 1]) - np.minimum(past.max(axis=-1), 0)

    def block(self, path: Floats, ends: tuple[int, int]) -> bool:
        """Say whether a path comes too near to any box but those at its ends."""
        reach = self.sizes / 2 + _CLEARANCE
        near = ((self.centres + reach > path.min(axis=0)) & (self.centres - reach < path.max(axis=0))).all(
            axis=1
        )
        near[list(ends)] = False
        near[near] = _meets(path, self.centres[near], reach[near])
        return bool(near.any() and (self.depth(sample(path), near) > -_CLEARANCE).any())


def _meets(path: Floats, centres: Floats, halves: Floats) -> np.ndarray:
    """Say for each upright rectangle whether the path meets it, which is when no axis separates them."""
    half = np.diff(path, axis=0)[:, None] / 2
    offset = path[:-1, None] + half - centres
    across = abs(offset[..., 0] * half[..., 1] - offset[..., 1] * half[..., 0])
    overlaps = (abs(offset) <= halves + abs(half)).all(axis=-1)
    return (overlaps & (across <= (halves * abs(half[..., ::-1])).sum(axis=-1))).any(axis=0)


def sample(path: Floats, at: Floats | None = None) -> Floats:
    """Return the points at these fractions of a path's length, or else one about every 3 points."""
    along = np.concatenate([[0], np.cumsum(np.hypot(*np.diff(path, axis=0).T))])
    at = np.linspace(0, 1, int(along[-1] / 3) + 2) if at is None else at
    return np.column_stack([np.interp(at * along[-1], along, axis) for axis in path.T])


def route(boxes: Boxes, ends: tuple[int, int], way: Floats | None) -> Floats:
    """Return the simplest path that is clear of other nodes, from the border of one end to the other's."""
    path = next((path for path in _candidates(boxes, ends, way) if not boxes.block(path, ends)), None)
    if path is None:
        path = _smoothed(boxes, ends, _shortest_way(boxes, ends))
    return trim(boxes, trim(boxes, path, ends[0])[::-1], ends[1])[::-1]


def _candidates(boxes: Boxes, ends: tuple[int, int], way: Floats | None) -> Iterator[Floats]:
    start, end = boxes.centres[list(ends)]
    if way is not None:
        yield _through_layers(boxes, ends, way)
    yield np.array([start, end])
    sideways, t = (end - start)[::-1] * [1, -1], np.linspace(0, 1, 25)[:, None]
    if sideways @ (start + end - 2 * boxes.centres.mean(axis=0)) < 0:
        sideways = -sideways  # try the outer side first
    for bulge in (0.08, -0.08, 0.14, -0.14, 0.22, -0.22, 0.32, -0.32):
        yield start + t * (end - start) + 4 * t * (1 - t) * bulge * sideways


def _through_layers(boxes: Boxes, ends: tuple[int, int], path: Floats) -> Floats:
    """Follow a way that a layered layout has kept free, as directly as possible."""
    tight = _pulled_tight(boxes, ends, path)
    across, down = abs(tight[-1] - tight[-2])
    if across > 1.7 * down:  # a flat edge would cut across its siblings, so it comes in from above
        tight = np.vstack([_pulled_tight(boxes, ends, path[:-1]), path[-1]])
    return _smoothed(boxes, ends, tight)


def _pulled_tight(boxes: Boxes, ends: tuple[int, int], path: Floats) -> Floats:
    """Leave out every corner that the path does not need, the slightest first."""
    wider = Boxes(boxes.centres, boxes.sizes + 6, boxes.radii + 3)
    while len(path) > 2:
        bends = np.hypot(*np.diff(path, axis=0).T)
        detours = (bends[:-1] + bends[1:] - np.hypot(*(path[2:] - path[:-2]).T)).round(6)
        order = np.argsort(detours, kind="stable")
        spare = next((i for i in order if not wider.block(path[[i, i + 2]], ends)), None)
        if spare is None:
            break
        path = np.delete(path, spare + 1, axis=0)
    return path


def _smoothed(boxes: Boxes, ends: tuple[int, int], path: Floats) -> Floats:
    """Replace each corner by the widest parabola that stays clear."""
    pieces, t = [path[:1]], np.linspace(0, 1, 11)[:, None]
    for before, corner, after in zip(path, path[1:], path[2:]):
        legs = np.array([before - corner, after - corner])
        for size in (120, 70, 40, 20, 10, 0):
            one, other = legs * np.minimum(0.5, size / np.hypot(*legs.T))[:, None]
            curve = corner + (1 - t) ** 2 * one + t**2 * other
            if not boxes.block(curve, ends):
                break
        pieces.append(curve)
    return np.vstack([*pieces, path[-1:]])


def _shortest_way(boxes: Boxes, ends: tuple[int, int]) -> Floats:
    """Search from corner to corner of the boxes, best first. In a crowd, no simple curve gets through."""
    signs = np.array([(1, 1), (1, -1), (-1, 1), (-1, -1)])[:, None]
    corners = np.delete(boxes.centres + signs * (boxes.sizes / 2 + _CLEARANCE + 1), ends, axis=1)
    points = np.vstack([boxes.centres[list(ends)], corners.reshape(-1, 2)])
    left = np.hypot(*(points - points[1]).T)
    queue, done = [(0.0, 0.0, [0])], set()
    while queue:
        _, length, way = heapq.heappop(queue)
        if way[-1] in done or (len(way) > 1 and boxes.block(points[way[-2:]], ends)):
            continue
        if way[-1] == 1:
            return points[way]
        done.add(way[-1])
        steps = np.hypot(*(points - points[way[-1]]).T)
        for i in {1, *np.argsort(steps, kind="stable")[:40].tolist()} - done:
            if steps[i] > 0:  # each corner costs a little, and the estimate is greedy to keep this quick
                heapq.heappush(queue, (length + steps[i] + 1.5 * left[i], length + steps[i] + 10, [*way, i]))
    return points[:2]


def trim(boxes: Boxes, path: Floats, node: int) -> Floats:
    """Cut off the start of a path, where it is inside its node."""
    first_out = int((boxes.depth(path, [node])[:, 0] < 0).argmax())
    inside, outside = path[first_out - 1], path[first_out]
    for _ in range(3):
        points = np.linspace(inside, outside, 33)
        i = int((boxes.depth(points, [node])[:, 0] < 0).argmax())
        inside, outside = points[i - 1], points[i]
    return np.vstack([inside, path[first_out:]])


def place_labels(boxes: Boxes, paths: list[Floats], sizes: Floats) -> tuple[Floats, int, int]:
    """Slide each label along its edge to a free spot.

    Return the centres, how many labels still touch a node or another label, and how many hide an edge.
    """
    centres, halves, spots = boxes.centres, boxes.sizes / 2 + 4, np.zeros((len(paths), 2))
    fractions = 0.5 + np.array([0, *(side * i / 20 for i in range(1, 9) for side in (1, -1))])
    touching = hiding = 0
    for i in np.flatnonzero(sizes.any(axis=1)):
        options, half = sample(paths[i], fractions), sizes[i] / 2
        touches = (abs(options[:, None] - centres) < halves + half).all(axis=-1).any(axis=1)
        low, high = options.min(axis=0) - half, options.max(axis=0) + half
        near = (
            p for j, p in enumerate(paths) if j != i and (p.max(0) > low).all() and (p.min(0) < high).all()
        )
        hides = sum((_meets(path, options, half[None]) for path in near), np.zeros(len(options)))
        best = int((1000 * touches + hides).argmin())
        spots[i], touching, hiding = (
            options[best],
            touching + int(touches[best]),
            hiding + int(hides[best] > 0),
        )
        centres, halves = np.vstack([centres, spots[i]]), np.vstack([halves, half + 1])
    return spots, touching, hiding
