"""Any graph: make distances on the page match distances in the graph, then make room for the boxes."""

import numpy as np

from ...runtime.arrays import Floats
from .graph import Layout, LayoutGraph, spread

_LANDMARKS = 64  # all the nodes of a smaller graph


def spring_layout(graph: LayoutGraph) -> Layout:
    """Lay out a connected graph by stress majorisation, keeping the least tangled of several starts."""
    n = len(graph)
    if n == 1:
        return Layout(np.zeros((1, 2)))
    hops = np.array([[depth[v] for v in range(n)] for depth in map(graph.distances, range(n))], float)
    noise = np.random.default_rng(0).normal(size=(max(1, min(12, 600 // n)), n, 2))
    starts = [_classical_scaling(hops) + 0.01 * noise[0], *noise[1:]]
    points = _upright(min(_majorise(hops, np.array(starts)), key=lambda p: _crossings(graph, p)))
    # Wide boxes get a wide picture, but less than in proportion, so that shapes can still be recognised.
    cell = graph.sizes.mean(axis=0) + graph.reach
    return Layout(spread(graph, _make_room(graph, points * np.sqrt(cell * cell.mean()))))


def circle_layout(graph: LayoutGraph) -> Layout:
    """Put the nodes clockwise round a circle, starting at the top."""
    angles = 2 * np.pi * np.arange(len(graph)) / len(graph)
    return Layout(spread(graph, np.column_stack([np.sin(angles), np.cos(angles)])))


def _classical_scaling(hops: Floats) -> Floats:
    """Place some landmarks by the top two eigenvectors, and every node by its distances from those."""
    landmarks = slice(None, None, 1 + len(hops) // _LANDMARKS)
    squares = hops[:, landmarks] ** 2
    products = -0.5 * (squares - squares[landmarks].mean(axis=0))
    products -= products.mean(axis=1, keepdims=True)
    values, vectors = np.linalg.eigh(products[landmarks])
    return products @ vectors[:, -2:] / np.sqrt(np.maximum(values[-2:], 1e-9))


def _majorise(hops: Floats, points: Floats) -> Floats:
    """Lower sum (|p_i - p_j| - hops_ij)^2 / hops_ij^2 for each start in points [starts, nodes, 2]."""
    weights = np.divide(1, hops**2, out=np.zeros_like(hops), where=hops > 0)
    # The Laplacian is singular, since moving all nodes costs nothing. Adding 1 / n keeps their mean at 0.
    inverse = np.linalg.inv(np.diag(weights.sum(axis=1)) - weights + 1 / len(hops))
    wanted = weights * hops
    for _ in range(150):
        dx, dy = (axis[:, :, None] - axis[:, None] for axis in np.moveaxis(points, -1, 0).copy())
        pull = wanted / np.sqrt(dx * dx + dy * dy + 1e-18)
        points, before = inverse @ (pull.sum(axis=-1, keepdims=True) * points - pull @ points), points
        if abs(points - before).max() < 1e-5 * len(hops):
            break
    return points


def _crossings(graph: LayoutGraph, points: Floats) -> int:
    z = points[:, 0] + 1j * points[:, 1]
    a, b = z[np.array(graph.pairs)].T
    side_a, side_b = (((end - a[:, None]) * (b - a)[:, None].conj()).imag for end in (a, b))
    straddles = side_a * side_b < -1e-12
    return int((straddles & straddles.T).sum())


def _upright(points: Floats) -> Floats:
    """Turn the long axis level, or a round shape so that node 0 is on top. Early nodes go up and left."""
    z = (points[:, 0] + 1j * points[:, 1]) - complex(*points.mean(axis=0))
    is_round = abs((z**2).sum()) < 0.05 * (abs(z) ** 2).sum()
    z = z * (1j * np.exp(-1j * np.angle(z[0])) if is_round else np.exp(-0.5j * np.angle((z**2).sum())))
    points = np.column_stack([z.real, z.imag])
    first = [next((value for value in axis if abs(value) > 0.05), 1.0) for axis in points.T]
    return points * np.sign(first) * [1 if is_round else -1, 1]


def _make_room(graph: LayoutGraph, points: Floats) -> Floats:
    """Push boxes off each other and off edges, and let the picture grow while any are still stuck."""
    needed = (graph.sizes[:, None] + graph.sizes) / 2 + graph.gap
    a, b = np.array(graph.pairs).T
    needed[a, b] = needed[b, a] = needed[a, b] - graph.gap + graph.reach
    for step in range(120):
        push = _push_apart(points, needed)
        if step < 90 and len(graph) * len(a) < 30_000:
            push += _push_off_edges(graph, points, a, b)
        if abs(push).max() < 0.05:
            break
        points = (points + np.clip(push, -8, 8)) * (1.002 if abs(push).max() > 1 else 1)
    return points


def _push_apart(points: Floats, needed: Floats) -> Floats:
    """Return the push on each node from those that are nearer than `needed` [nodes, nodes, 2]."""
    i, j = np.nonzero(abs(points[:, 0, None] - points[:, 0]) < needed[..., 0])  # most pairs end here
    apart = points[i] - points[j]
    across, down = np.square(apart / needed[i, j]).T
    room = np.sqrt(np.sqrt(across * across + down * down))
    force = 0.4 * np.maximum(1 - room, 0) / np.maximum(room, 0.05)
    return np.column_stack([np.bincount(i, force * axis, len(points)) for axis in apart.T])


def _push_off_edges(graph: LayoutGraph, points: Floats, a: np.ndarray, b: np.ndarray) -> Floats:
    along, offset = points[b] - points[a], points[:, None] - points[a]  # [edges, 2] and [nodes, edges, 2]
    length = np.maximum(np.hypot(*along.T), 1e-9)
    normal = along[:, ::-1] * [1, -1] / length[:, None]
    t, side = (offset * along).sum(axis=-1) / length**2, (offset * normal).sum(axis=-1)
    depth = np.maximum(graph.sizes / 2 @ abs(normal).T + 8 - abs(side), 0) * ((t > 0.05) & (t < 0.95))
    force = 0.2 * (depth * np.sign(side))[..., None] * normal
    push = force.sum(axis=1)
    np.subtract.at(push, a, (force * (1 - t)[..., None]).sum(axis=0))
    np.subtract.at(push, b, (force * t[..., None]).sum(axis=0))
    return push
