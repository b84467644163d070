"""Fit a Markov network, as the log-linear model that has an indicator for each entry of each table."""

from typing import Any

import numpy as np

from ...core.data import read_data
from ...core.labels import Axis
from ...core.potentials import Table
from ...core.smoothness import Smoothness
from ...core.training import Training
from ...learning.features import read_features
from ...learning.log_linear import TrainingProblem
from ...learning.options import TrainingOptions
from ..markov import MarkovNetwork
from .model import LogLinear


def fit_tables(mrf: MarkovNetwork, rows: Any, weights: Any, options: TrainingOptions) -> tuple[MarkovNetwork, Training]:
    data, fitted = read_data(mrf._variables, rows, weights).for_fitting(), mrf.copy()
    found, training = TrainingProblem([(_as_log_linear(mrf), data)], options).train()
    for i in filter(found.__contains__, range(len(mrf._blocks))):
        block = mrf._blocks[i]
        values, old = np.reshape(found[i], (block.potential.table_count(), -1)), block.potential
        new = old._with(values[:, 0]) if isinstance(old, Smoothness) else Table(values, is_log=True)
        fitted._blocks[i] = block._replace(potential=new, conditional=False)
    fitted.training = training
    return fitted, training


def _as_log_linear(mrf: MarkovNetwork) -> LogLinear:
    """Each block's weights are named by its number."""
    model = LogLinear()
    model._variables = mrf._variables.copy()
    for i, block in enumerate(mrf._blocks):
        scopes, shape, potential, *_ = block
        if not (shape and isinstance(potential, (Table, Smoothness))):
            model._add_block(block)
            continue
        table = None
        if isinstance(potential, Smoothness):
            # Iterative scaling needs features from 0 up, and adding a constant changes no probability.
            energies = potential.unit_energies(shape).reshape(shape)
            table = energies.max() - energies
        shared, axes = potential.table_count() == 1, [Axis(None, range(k)) for k in shape]
        model._add_features(scopes, shape, read_features(table, None, i, shared, (len(scopes),), axes))
    return model
