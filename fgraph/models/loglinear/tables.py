"""Fit a Markov network, as the log-linear model that has an indicator for each entry of each table."""

from typing import Any

import numpy as np

from ...core.potentials import Table
from ...core.smoothness import Smoothness
from ...learning.data import read_data
from ..markov import MarkovNetwork
from .features import read_features
from .model import LogLinear
from .training import Problem, TrainingOptions


def fit_tables(mrf: MarkovNetwork, rows: Any, weights: Any, options: TrainingOptions) -> MarkovNetwork:
    model, fitted = LogLinear(), mrf.copy()
    model._variables = mrf._variables.copy()
    for i, block in enumerate(mrf._blocks):
        scopes, shape, potential, *_ = block
        if shape and isinstance(potential, (Table, Smoothness)):
            # Iterative scaling needs features from 0 up, and adding a constant changes no probability.
            energies = (
                potential.unit_energies(shape).reshape(shape) if isinstance(potential, Smoothness) else None
            )
            features = None if energies is None else energies.max() - energies
            shared = potential.table_count() == 1
            model._add_features(
                scopes, shape, read_features(features, None, i, shared, (len(scopes),), [*map(range, shape)])
            )
        else:
            model._add_block(block)
    found, fitted.training = Problem(
        [(model, read_data(mrf._variables, rows, weights).for_fitting())], options
    ).train()
    for i, block in enumerate(mrf._blocks):
        if i in found:
            values, old = np.reshape(found[i], (block.potential.table_count(), -1)), block.potential
            new = old._with(values[:, 0]) if isinstance(old, Smoothness) else Table(values, is_log=True)
            fitted._blocks[i] = block._replace(potential=new, conditional=False)
    return fitted
