"""Check the tables that an HMM is made from."""

import copy
from typing import Any

import numpy as np

from ...core.labels import Axis
from ...core.probabilities import read_table, unit_rows
from ...core.sequences import (
    axis_names,
    names_axis,
)
from ...core.text import listing
from ...core.variables import States
from ...errors import ModelError
from ...learning.emission import Emission
from ...runtime.arrays import Floats
from ...runtime.memory import check_memory
from .emissions import BuiltInEmission, CategoricalEmission, OwnEmission


def checked_moves(transition: Floats, stop: Floats | None, states: States) -> Floats:
    k = len(states)
    if transition.shape != (k, k):
        raise ModelError(f"start has {k} states, so transition must have the shape {(k, k)}, not {transition.shape}")
    if stop is None:
        return unit_rows("transition", transition, states)
    if len(stop) != k:
        raise ModelError(f"start has {k} states, but stop has {len(stop)}")
    return unit_rows("transition with stop", np.column_stack([transition, stop]), states)


def read_emission(emission: Any, symbols: Any, states: Axis, k: int) -> Emission:
    """Return the emission, with its rows in the order of the states."""
    if emission is None or isinstance(emission, Emission):
        if symbols is not None:
            raise ModelError(f"the symbols {listing(symbols)} need an emission table with a column for each")
        emission = emission or OwnEmission(k)
    else:
        columns = names_axis("symbols", symbols)
        table = read_table("emission", emission, [states, columns])
        if len(table) != k:
            raise ModelError(f"start has {k} states, but emission has rows for {len(table)}")
        names = symbols if symbols is not None or isinstance(columns.labels, range) else columns.labels
        emission = CategoricalEmission(table, names, states=axis_names("states", states, k))
    if not hasattr(emission, "state_count"):
        raise ModelError(f"{type(emission).__name__} must set state_count, the number of hidden states")
    if emission.state_count != k:
        raise ModelError(f"start has {k} states, but emission has rows for {emission.state_count}")
    if not isinstance(emission, BuiltInEmission):
        return copy.deepcopy(emission)  # the user's own may change later
    order = states.order(Axis("the emission's rows", emission._state_names))
    if (np.arange(k)[order] != np.arange(k)).any():
        emission = emission._with(*(table[order] for table in emission._tables()))
    return emission._changed(_state_names=None) if emission._state_names else emission


def flat_start(states: States, symbols: States, stop: bool) -> dict[str, Any]:
    """Return the arguments of an HMM with uniform tables."""
    k, m, ways = len(states), len(symbols), len(states) + bool(stop)
    return {
        "start": np.full(k, 1 / k),
        "transition": np.full((k, k), 1 / ways),
        "emission": np.full((k, m), 1 / m),
        "stop": np.full(k, 1 / ways) if stop else None,
        "states": states,
        "symbols": symbols,
    }


def check_table_sizes(states: int, symbols: int) -> None:
    check_memory(40 * states * (states + symbols), f"an HMM with {states:,} states and {symbols:,} symbols")
