"""The options of every log-linear fit."""

from collections.abc import Mapping
from typing import Any

from ..core.text import listing
from ..errors import OptionError
from ..runtime.options import Seed, check_amounts, check_counts, check_iteration_options, generator

OBJECTIVES = ("exact", "loopy", "trw", "pseudo")
TRAINERS = ("lbfgs", "gis", "iis", "ipf")


class TrainingOptions:
    """Checked options. `LogLinear.fit` describes them."""

    def __init__(
        self,
        *,
        objective: str = "exact",
        trainer: str = "lbfgs",
        l2: Any = 0.0,
        l1: float = 0.0,
        max_iterations: int = 1000,
        tolerance: float | None = None,
        max_sweeps: int = 1000,
        seed: Seed = 0,
        **unknown: Any,
    ) -> None:
        if unknown:
            raise OptionError(f"there is no option {next(iter(unknown))!r}; see LogLinear.fit for the options")
        for name, value, choices in ("objective", objective, OBJECTIVES), ("trainer", trainer, TRAINERS):
            if value not in choices:
                raise OptionError(f"{name} must be one of {listing(choices)}, not {value!r}")
        if trainer != "lbfgs" and (objective != "exact" or l1):
            raise OptionError(f"{trainer.upper()} takes only the exact likelihood, and no l1; use trainer='lbfgs'")
        if tolerance is None:
            tolerance = 1e-6 if trainer != "lbfgs" or objective in ("loopy", "trw") else 1e-9
        check_amounts(l1=l1)
        for amount in l2.values() if isinstance(l2, Mapping) else [l2]:
            check_amounts(l2=amount)
        check_iteration_options(max_iterations, tolerance)
        check_counts(max_sweeps=max_sweeps)
        self.objective, self.trainer, self.random = objective, trainer, generator(seed)
        self.l1, self.l2 = l1, dict(l2) if isinstance(l2, Mapping) else float(l2)
        self.max_iterations, self.tolerance, self.max_sweeps = max_iterations, tolerance, max_sweeps
