"""The classical random fields. Each takes `Sites`, a networkx graph, or the shape of a grid."""

import math
from collections.abc import Iterable
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...core.inputs import finite, numbers
from ...core.labels import Axis
from ...core.smoothness import Potts
from ...core.variables import as_states
from ...errors import ModelError
from ...runtime.arrays import Floats
from ...runtime.memory import check_memory
from ..markov import MarkovNetwork
from .sites import as_sites, edge_values, on_sites


def ising_model(sites: Any, coupling: ArrayLike, field: ArrayLike = 0.0) -> MarkovNetwork:
    """Return spins "x" of -1 or +1, with weight exp(sum_uv coupling x_u x_v + sum_v field x_v).

    The coupling is one number or one for each edge, and the field is one number or one for each site.

    >>> torus = fg.ising_model(fg.Sites.grid((3, 3), wrap=True), coupling=0.2)
    >>> round(fg.log_partition(torus), 6)
    6.669745
    """
    return _binary_field(sites, (-1, 1), field=field, coupling=coupling)


def auto_logistic_model(sites: Any, alpha: ArrayLike, beta: ArrayLike) -> MarkovNetwork:
    """Return Besag's (1974) field of 0s and 1s "x", with weight exp(sum_v alpha x_v + sum_uv beta x_u x_v).

    Given its neighbours, a site is a logistic regression on them: its log odds are alpha + sum_u beta x_u.

    >>> row = fg.auto_logistic_model(3, alpha=-1.0, beta=0.5)
    >>> fg.infer(row, {("x", 0): 1, ("x", 2): 1})["x", 1].values
    array([0.5, 0.5])
    """
    return _binary_field(sites, (0, 1), alpha=alpha, beta=beta)


def _binary_field(sites: Any, states: tuple[int, int], **parameters: Any) -> MarkovNetwork:
    """The parameters are that of the sites and then that of the edges, under the names that errors should use."""
    (site_name, single), (edge_name, pair) = parameters.items()
    sites, values = as_sites(sites), np.array(states)
    costs = -np.multiply.outer(on_sites(sites, single, site_name).reshape(sites.shape), values)
    tables = -np.multiply.outer(edge_values(sites, pair, edge_name), np.outer(values, values))
    return sites.mrf(costs, tables, states=states)


def potts_model(sites: Any, states: int | Iterable[Any], coupling: ArrayLike, field: ArrayLike = 0.0) -> MarkovNetwork:
    """Return labels "x" with weight exp(sum_v field[x_v] - sum_uv coupling [x_u != x_v]).

    The coupling is one number or one for each edge. The field has a number for each label, or for each site and label.

    >>> fg.infer(fg.potts_model(2, states=3, coupling=math.log(2)), {("x", 0): 2})["x", 1].values
    array([0.25, 0.25, 0.5 ])
    """
    sites, states = as_sites(sites), as_states("x", states)
    shape = (*sites.shape, len(states))
    check_memory(24 * math.prod(shape), f"a field of shape {shape}")
    costs = -np.broadcast_to(
        finite(field, "field", (), shape[-1:], shape, axes=[*sites._axes(), Axis("x", states)]), shape
    )
    return sites.mrf(costs, Potts(edge_values(sites, coupling, "coupling")), states=states)


def line_process_model(
    costs: ArrayLike,
    stiffness: float,
    line_cost: float,
    *,
    ending: float = 0.0,
    turn: float = 0.0,
    junction: float = 0.0,
) -> MarkovNetwork:
    """Return pixels "x" with costs [rows, columns, levels], coupled to lines that may break the smoothness.

    Between two pixels lies a binary line site (Geman and Geman, 1984): "horizontal"[i, j] is below pixel (i, j) and
    "vertical"[i, j] is on its right. With no line the pair's energy is stiffness (x_u - x_v)^2, and with one it is
    `line_cost`. Where four line sites meet, an `ending`, a `turn` or a `junction` costs extra. Without those
    extras, minimising over the lines leaves `TruncatedQuadratic(stiffness, cap=line_cost / stiffness)`.

    >>> step = np.array([[0, 0, 3], [0, 0, 3]])
    >>> mrf = fg.line_process_model(4 * (step[..., None] - np.arange(4)) ** 2, stiffness=1, line_cost=2, ending=1)
    >>> fg.most_probable(mrf)["vertical"]
    array([[0, 1],
           [0, 1]])
    """
    costs = numbers(costs, "costs")
    if costs.ndim != 3 or not costs.size:
        raise ModelError(f"the costs have shape {costs.shape}, but need (rows, columns, levels)")
    given = {"stiffness": stiffness, "line_cost": line_cost, "ending": ending, "turn": turn, "junction": junction}
    spring, line, *extras = (float(finite(value, name, ())) for name, value in given.items())
    (rows, columns, k), mrf = costs.shape, MarkovNetwork()
    x = mrf.add_variables("x", (rows, columns), k)
    horizontal = mrf.add_variables("horizontal", (rows - 1, columns))
    vertical = mrf.add_variables("vertical", (rows, columns - 1))
    mrf.add_factors([x], energy=costs, name="data")
    unbroken = spring * (np.arange(k)[:, None] - np.arange(k)) ** 2
    table = np.stack([unbroken, np.full((k, k), line)], axis=-1)
    mrf.add_factors([x[:-1], x[1:], horizontal], energy=table, name="down")
    mrf.add_factors([x[:, :-1], x[:, 1:], vertical], energy=table, name="across")
    if any(extras):
        corners = [vertical[:-1], vertical[1:], horizontal[:, :-1], horizontal[:, 1:]]
        mrf.add_factors(corners, energy=_corner_energies(*extras), name="corner")
    return mrf


def _corner_energies(ending: float, turn: float, junction: float) -> Floats:
    def energy(up: int, down: int, left: int, right: int) -> float:
        return (0.0, ending, 0.0 if up == down else turn, junction, junction)[up + down + left + right]

    return np.reshape([energy(*lines) for lines in product((0, 1), repeat=4)], (2, 2, 2, 2))
