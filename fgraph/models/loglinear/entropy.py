"""The distribution of maximum entropy that has given moments."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...core.data import Data
from ...core.inputs import finite
from ...core.training import warn_if_unsettled
from ...core.variables import Name
from ...errors import ModelError
from ...learning.features import LARGEST_VALUE
from ...learning.log_linear import EntropyDual, TrainingProblem
from ...learning.options import TrainingOptions
from .model import LogLinear

_MATCHED = 1e-4


def maximum_entropy(model: LogLinear, moments: Mapping[Name, Any], **options: Any) -> LogLinear:
    """Return the model with the weights that give each feature, summed over its factors, the expectation asked for.

    Of all distributions with those moments it has the greatest entropy, or if the model also has ordinary factors,
    the least divergence from their product. The options are those of `LogLinear.fit`. Jaynes's die averages 4.5:

    >>> die = fg.LogLinear()
    >>> die.add_variable("face", states=range(1, 7))
    >>> die.add_features(["face"], lambda face: face, weights="mean")
    >>> fg.infer(fg.maximum_entropy(die, {"mean": 4.5}))["face"].values.round(4)
    array([0.0544, 0.0788, 0.1142, 0.1654, 0.2398, 0.3475])
    """
    if not isinstance(model, LogLinear):
        raise ModelError(f"expected a LogLinear model, not {type(model).__name__}")
    targets, checked = model._checked(moments, "moments"), TrainingOptions(**options)
    if lacking := [name for name in model._shapes if name not in targets]:
        raise ModelError(f"no moment is given for {lacking[0]!r}")
    if checked.objective != "exact":
        raise ModelError("maximum_entropy needs exact inference, to tell whether the moments can be met")
    problem = TrainingProblem([(model, Data.one_empty_row(len(model._variables)))], checked)
    problem.hidden, soft = False, bool(checked.l1 or checked.l2)
    wanted = finite(problem.vector(targets), "list of moments", largest=LARGEST_VALUE) - problem.cases[0].constants
    problem.loss = dual = EntropyDual(problem, wanted, soft)
    weights, training = problem.train()
    gaps = abs(dual(problem.vector(weights))[1]) / np.maximum(abs(wanted), problem.feature_units())
    if training.converged and not soft and gaps.max() > max(_MATCHED, checked.tolerance):
        training = dataclasses.replace(training, converged=False, reason=f"a moment is still off by {gaps.max():.3g}")
    warn_if_unsettled(training, checked.tolerance)
    fitted = model.with_weights(weights)
    fitted.training = training
    return fitted
