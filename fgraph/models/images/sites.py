"""Sites and their neighbourhood system: the graph that an image model lives on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...core.inputs import as_floats, as_states_array, finite, numbers
from ...core.labels import Axes, Axis, index_of, is_plain
from ...core.pixels import check_channels, read_image
from ...core.potentials import Potential
from ...core.text import listing
from ...core.variables import as_states
from ...errors import ModelError
from ...runtime.arrays import Floats, Ints
from ...runtime.memory import check_memory
from ..markov import MarkovNetwork

# The squared radius that takes in so many neighbours, in each number of dimensions.
_SQUARED_RADII = {1: {2: 1}, 2: {4: 1, 8: 2}, 3: {6: 1, 18: 2, 26: 3}}
_CHUNK = 2**14  # edges at a time, which then stay in the cache


@dataclass(frozen=True, eq=False, repr=False)
class Sites:
    """A set of sites, such as pixels or superpixels, and the pairs of them that are neighbours.

    Make one with `grid`, `from_labels` or `from_networkx`. Data on sites is an array of shape `shape`, and data
    on edges is a vector in the order of `pairs`, whose rows hold flat site numbers.

    >>> sites = fg.Sites.grid((2, 3))
    >>> sites
    <Sites: shape (2, 3), 7 edges>
    >>> sites.mrf(np.zeros((2, 3, 4)), fg.Potts(1.0))
    <MarkovNetwork: 6 variables, 13 factors>
    """

    shape: tuple[int, ...]
    pairs: Ints
    strength: Floats  # 1 / distance on a grid, the length of a shared border, or a graph's weight
    directions: tuple[tuple[int, ...], ...] = ()  # a grid's offsets to neighbours, one of each opposite pair
    names: tuple[Any, ...] = ()  # the label or the node that each irregular site stands for
    _edge_counts: tuple[int, ...] = ()  # for each direction
    _site_of_pixel: Ints | None = None

    @classmethod
    def grid(
        cls, shape: Any, neighbours: int | None = None, *, radius: float | None = None, wrap: Any = False
    ) -> "Sites":
        """Return a lattice. A site's neighbours are the nearest ones, or else all within a `radius`.

        `neighbours` may be 4 or 8 in two dimensions, and 6, 18 or 26 in three. `wrap` joins opposite borders; it
        is one flag, or one for each axis. A pair that wrapping would join twice is joined once.

        >>> fg.Sites.grid((4, 4), 8, wrap=True)
        <Sites: shape (4, 4), 64 edges>
        >>> fg.Sites.grid((9, 9), radius=2).directions
        ((1, 0), (0, 1), (1, 1), (1, -1), (2, 0), (0, 2))
        """
        sizes, flags = np.atleast_1d(shape), np.atleast_1d(wrap)
        if sizes.ndim != 1 or sizes.dtype.kind not in "iu" or not len(sizes) or sizes.min() < 1:
            raise ModelError(f"a grid's shape must be whole numbers from 1 up, not {shape!r}")
        if flags.dtype != bool or flags.shape not in ((1,), sizes.shape):
            raise ModelError(f"wrap must be True, False, or one of those for each axis, not {wrap!r}")
        shape, wraps = tuple(sizes.tolist()), np.broadcast_to(flags, sizes.shape)
        check_memory(100 * math.prod(shape), f"a grid of shape {shape}")
        directions = _directions(shape, _squared_radius(len(shape), neighbours, radius))
        places = np.arange(math.prod(shape)).reshape(shape)
        pairs = [_pairs_along(places, offset, wraps) for offset in directions]
        if (wraps & (sizes <= 2 * np.abs(directions).max(axis=0))).any():
            pairs = _each_once(pairs)
        counts = tuple(map(len, pairs))
        strength = np.repeat([1 / math.hypot(*offset) for offset in directions], counts)
        return cls(shape, np.concatenate(pairs), strength, directions, _edge_counts=counts)

    @classmethod
    def from_labels(cls, labels: Any) -> "Sites":
        """Return one site for each value in an integer image, such as superpixels. Those that touch are neighbours.

        >>> sites = fg.Sites.from_labels([[1, 1, 5], [1, 1, 5], [7, 7, 7]])
        >>> sites.names, sites.pairs.tolist(), sites.strength
        ((1, 5, 7), [[0, 1], [0, 2], [1, 2]], array([2., 2., 1.]))
        """
        labels = numbers(labels, "labels")
        if labels.dtype.kind not in "iub" or not labels.size or not labels.ndim:
            raise ModelError(f"the labels must be an image of integers, not {labels.dtype} of shape {labels.shape}")
        names, site = np.unique(labels.ravel(), return_inverse=True)
        left, right = site[cls.grid(labels.shape).pairs.T]
        keys = (np.minimum(left, right) * len(names) + np.maximum(left, right))[left != right]
        keys, border = np.unique(keys, return_counts=True)
        pairs, site = np.column_stack(np.divmod(keys, len(names))), site.reshape(labels.shape)
        return cls(names.shape, pairs, border.astype(float), names=tuple(names.tolist()), _site_of_pixel=site)

    @classmethod
    def from_networkx(cls, graph: Any, weight: str = "weight") -> "Sites":
        """Return one site for each node of an undirected graph. An edge's `weight` (or 1) is its strength.

        >>> import networkx as nx
        >>> fg.Sites.from_networkx(nx.petersen_graph())
        <Sites: shape (10,), 15 edges>
        """
        if not hasattr(graph, "is_directed") or graph.is_directed():
            raise ModelError(f"expected an undirected networkx graph, not {type(graph).__name__}")
        number, edges = {node: i for i, node in enumerate(graph)}, list(graph.edges(data=weight, default=1.0))
        if loops := [u for u, v, _ in edges if u == v]:
            raise ModelError(f"node {loops[0]!r} is its own neighbour")
        pairs = np.array([(number[u], number[v]) for u, v, _ in edges], np.int64).reshape(-1, 2)
        strength = finite([w for *_, w in edges], "list of edge weights")
        return cls((len(number),), pairs, strength, names=tuple(number))

    def by_direction(self, weights: Any) -> Floats:
        """Return a weight for each edge of a grid, given one for each of its `directions`.

        >>> fg.Sites.grid((2, 2)).by_direction([1, 5])
        array([1., 1., 5., 5.])
        """
        weights = as_floats(weights, [Axis("the directions", self.directions)])
        if not self.directions or weights.shape != (len(self.directions),):
            raise ModelError(f"expected one weight for each direction of a grid ({listing(self.directions)})")
        return np.repeat(weights, self._edge_counts)

    def contrast(self, image: ArrayLike, sigma: float | None = None) -> Floats:
        """Return strength * exp(-|I_u - I_v|^2 / (2 sigma^2)) for each edge, so that a border is cheap at a step.

        The image has a value or a colour for each site. By default sigma^2 is the mean of |I_u - I_v|^2.

        >>> fg.Sites.grid(3).contrast([0, 0, 6], sigma=2).round(3)
        array([1.   , 0.011])
        """
        if sigma is not None and not (isinstance(sigma, Real) and sigma > 0):
            raise ModelError(f"sigma must be a positive number, not {sigma!r}")
        steps = self.squared_steps(image)
        variance = steps.sum() / max(len(steps), 1) if sigma is None else float(sigma) * float(sigma)
        with np.errstate(over="ignore"):
            steps /= -2 * max(variance, math.ulp(0))
        return np.multiply(self.strength, np.exp(steps, out=steps), out=steps)

    def squared_steps(self, image: ArrayLike) -> Floats:
        """Return |I_u - I_v|^2 for each edge, given a value or a colour for each site.

        >>> fg.Sites.grid(3).squared_steps([0, 1, 4])
        array([1., 9.])
        """
        steps, channels = np.zeros(len(self.pairs)), _channels(image, self.shape, self._axes())
        for first in range(0, len(steps), _CHUNK):
            u, v = self.pairs[first : first + _CHUNK].T.copy()
            for channel in channels:
                steps[first : first + _CHUNK] += (channel[u] - channel[v]) ** 2
        return steps

    def mean(self, image: ArrayLike) -> Floats:
        """Return an image's mean over each region of `from_labels`. A last axis, as of colours, is kept.

        >>> fg.Sites.from_labels([[0, 0, 1]]).mean([[2, 4, 9]])
        array([3., 9.])
        """
        site = self._regions()
        sums = [np.bincount(site.ravel(), channel) for channel in _channels(image, site.shape)]
        return (sums / np.bincount(site.ravel())).T.reshape(-1, *np.shape(image)[site.ndim :])

    def paint(self, values: Any) -> np.ndarray:
        """Return the image in which each region of `from_labels` has its site's value.

        >>> fg.Sites.from_labels([[0, 0, 1]]).paint([7, 3])
        array([[7, 7, 3]])
        """
        values = as_states_array(values, self._axes(), leading=True) if not is_plain(values) else values
        if np.shape(values)[:1] != self.shape:
            raise ModelError(f"the values have shape {np.shape(values)}, but there are {self.shape[0]} sites")
        return np.asarray(values)[self._regions()]

    def _axes(self) -> list[Axis | None]:
        """The axes of data on the sites. Where those have names, labelled data are matched to them."""
        return [Axis("the sites", self.names)] if self.names else [None] * len(self.shape)

    def _regions(self) -> Ints:
        if self._site_of_pixel is None:
            raise ModelError("these sites are not regions of an image; make them with Sites.from_labels")
        return self._site_of_pixel

    def mrf(self, costs: ArrayLike, smoothness: Any, *, states: Any = None) -> MarkovNetwork:
        """Return the field with energy sum_v costs[v, x_v] + sum_uv smoothness(x_u, x_v). Its array is named "x".

        `costs` has a last axis for the labels, which `states` may name. `smoothness` is a potential such as
        `Potts`, or a table of energies; either may be shared, or given for each edge.

        >>> fg.Sites.grid(2).mrf([[0, 1], [3, 0]], fg.Potts(2.0)).energy({"x": [0, 1]})
        2.0
        """
        labels = Axis("x", None if states is None else as_states("x", states))
        costs = numbers(costs, "costs", [*self._axes(), labels])
        if costs.shape[:-1] != self.shape:
            raise ModelError(f"the costs have shape {costs.shape}, but need {self.shape} and an axis of labels")
        mrf = MarkovNetwork()
        named = labels.labels or range(costs.shape[-1])
        x = mrf.add_variables("x", self.shape, len(named) if isinstance(named, range) else named)
        mrf.add_factors([x], energy=costs, name="data")
        given = {"values" if isinstance(smoothness, Potential) else "energy": smoothness}
        mrf.add_factors([x.ravel()[ends] for ends in self.pairs.T], **given, name="smoothness")
        return mrf

    def __repr__(self) -> str:
        return f"<Sites: shape {self.shape}, {len(self.pairs):,} edges>"


def grid_mrf(costs: ArrayLike, smoothness: Any, neighbours: int | None = None, **options: Any) -> MarkovNetwork:
    """Return the field on a grid with these costs [*shape, labels]. It is `Sites.grid` and then `Sites.mrf`.

    >>> mrf = fg.grid_mrf([[[0, 2], [1, 0]], [[0, 2], [0, 2]]], fg.Potts(1.0), neighbours=8)
    >>> fg.graph_cut(mrf)["x"]
    array([[0, 0],
           [0, 0]])
    """
    shape = numbers(costs, "costs").shape
    if len(shape) < 2 or shape[-1] == 1:
        raise ModelError(f"the costs have shape {shape}, but need the grid's axes and then one of two labels or more")
    return Sites.grid(shape[:-1], neighbours, **options).mrf(costs, smoothness)


def as_sites(sites: Any) -> Sites:
    """Return the `Sites` themselves, or those of a networkx graph, or of a grid with this shape."""
    if isinstance(sites, Sites):
        return sites
    return Sites.from_networkx(sites) if hasattr(sites, "is_directed") else Sites.grid(sites)


def on_sites(sites: Sites, values: Any, what: str) -> Floats:
    """Return a finite number for each site in turn, given one or all of them."""
    return np.broadcast_to(finite(values, what, (), sites.shape, axes=sites._axes()), sites.shape).ravel()


def on_edges(sites: Sites, values: Any, what: str) -> Floats:
    """Return a finite number for each edge in turn, given one or all of them."""
    return np.broadcast_to(edge_values(sites, values, what), len(sites.pairs))


def edge_values(sites: Sites, values: Any, what: str) -> Floats:
    """Return one number for all the edges, or one for each. A series may be indexed by the pairs of sites."""

    def axes() -> list[Axis]:
        names = sites.names or range(math.prod(sites.shape))
        pairs = [(names[u], names[v]) for u, v in sites.pairs.tolist()]
        given = set(() if index_of(values) is None else values.index)
        return [Axis("the edges", [pair if pair in given else pair[::-1] for pair in pairs], strict=bool(sites.names))]

    return finite(values, what, (), (len(sites.pairs),), axes=axes)


def _channels(image: ArrayLike, shape: tuple[int, ...], axes: Axes = ()) -> Floats:
    values = read_image(numbers(image, "image", axes, leading=True))
    check_channels(values, shape)
    return np.ascontiguousarray(values.reshape(math.prod(shape), -1).T)


def _squared_radius(dimensions: int, neighbours: Any, radius: Any) -> float:
    if radius is None:
        known = _SQUARED_RADII.get(dimensions, {2 * dimensions: 1})
        if neighbours is not None and not (isinstance(neighbours, Integral) and neighbours in known):
            raise ModelError(f"in {dimensions} dimensions, neighbours may be {listing(known)}, not {neighbours!r}")
        return 1 if neighbours is None else known[int(neighbours)]
    if neighbours is not None or not (isinstance(radius, Real) and 1 <= float(radius) < math.inf):
        raise ModelError(f"give either neighbours or a finite radius from 1 up, not {neighbours!r} and {radius!r}")
    return min(float(radius), 1e9) ** 2 + 1e-9


def _directions(shape: Sequence[int], squared_radius: float) -> tuple[tuple[int, ...], ...]:
    """Return the offsets that lead forwards, the shortest first."""
    reach = [min(math.isqrt(int(squared_radius)), max(size - 1, 1)) for size in shape]
    offsets = product(*(range(r, -r - 1, -1) for r in reach))
    lengths = {offset: sum(d * d for d in offset) for offset in offsets if offset > (0,) * len(shape)}
    return tuple(sorted((o for o in lengths if lengths[o] <= squared_radius), key=lengths.__getitem__))


def _pairs_along(places: Ints, offset: tuple[int, ...], wraps: Any) -> Ints:
    shifted = np.roll(places, [-step for step in offset], tuple(range(places.ndim)))
    inside = tuple(
        slice(None) if wrap else slice(max(-step, 0), size - max(step, 0))
        for step, size, wrap in zip(offset, places.shape, wraps)
    )
    return np.stack([places[inside], shifted[inside]], axis=-1).reshape(-1, 2)


def _each_once(pairs: list[Ints]) -> list[Ints]:
    """On a short ring, two offsets can reach the same site, or lead back to the start."""
    together = np.sort(np.concatenate(pairs), axis=1)
    keep = np.zeros(len(together), bool)
    keep[np.unique(together, axis=0, return_index=True)[1]] = True
    keep &= together[:, 0] != together[:, 1]
    return [some[kept] for some, kept in zip(pairs, np.split(keep, np.cumsum([*map(len, pairs)])))]
