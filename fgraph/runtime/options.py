"""Checks on the options that several algorithms take."""

from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, TypeAlias, Union

import numpy as np

from ..errors import OptionError

if TYPE_CHECKING:
    from numpy.random import Generator

Seed: TypeAlias = Union[int, "Generator", None]  # in quotes, since numpy.random is slow to import


def check_counts(least: int = 1, **counts: Any) -> None:
    for name, count in counts.items():
        if isinstance(count, bool) or not isinstance(count, Integral) or count < least:
            raise OptionError(f"{name} must be a whole number from {least} up, not {count!r}")


def check_amounts(**amounts: Any) -> None:
    for name, amount in amounts.items():
        if not (isinstance(amount, Real) and 0 <= float(amount) < np.inf):
            raise OptionError(f"{name} must be a finite number from 0 up, not {amount!r}")


def check_iteration_options(max_iterations: Any, tolerance: Any, damping: Any = 0.0) -> None:
    if not (isinstance(damping, Real) and 0 <= float(damping) < 1):
        raise OptionError(f"damping must be at least 0 and below 1, not {damping!r}")
    whole = isinstance(max_iterations, float) and max_iterations.is_integer()  # as in 1e6
    check_counts(max_iterations=int(max_iterations) if whole else max_iterations)
    if not (isinstance(tolerance, Real) and float(tolerance) >= 0):
        raise OptionError(f"tolerance must be 0 or more, not {tolerance!r}")


def generator(seed: Seed) -> "Generator":
    """Return the random generator for a `seed` option."""
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise OptionError(f"seed must be None, a whole number from 0 up or a NumPy Generator, not {seed!r}") from None


def spawn(random: "Generator", count: int) -> list["Generator"]:
    """Return independent generators, one for each job that may run on a thread of its own."""
    return np.random.default_rng(random.integers(2**63, size=4)).spawn(count)


def check_time_limit(seconds: Any) -> None:
    if not (isinstance(seconds, Real) and 0 < float(seconds) < np.inf):
        raise OptionError(f"time_limit must be a positive number of seconds, not {seconds!r}")
