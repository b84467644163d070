"""The operations that elimination and message passing need of a factor, whatever its type (Shenoy and Shafer, 1990)."""

import math
from collections.abc import Mapping
from functools import reduce
from operator import mul
from typing import Any, Protocol, Self, TypeVar

from .variables import Name


class Valuation(Protocol):
    """Any type of factor. `Factor` is the one for tables."""

    @property
    def scope(self) -> tuple[Name, ...]: ...

    def __mul__(self, other: Self) -> Self: ...

    def sum_out(self, *names: Name) -> Self: ...

    def reduce(self, evidence: Mapping[Name, Any]) -> Self: ...

    def normalize(self) -> Self: ...


F = TypeVar("F", bound=Valuation)


class _One:
    """The constant 1 of every type of factor, so that no type has to supply its own."""

    scope, log_values = (), 0.0

    def _itself(self, *_: Any) -> Self:
        return self

    sum_out = max_out = reduce = normalize = __pow__ = _itself

    def argmax(self) -> dict[Name, Any]:
        return {}

    def distance(self, other: Any) -> float:
        return 0.0 if isinstance(other, _One) else math.inf

    def __repr__(self) -> str:
        return "1"


ONE: Any = _One()


def product(*factors: F) -> F:
    """Return the product of any number of factors."""
    return reduce(mul, [factor for factor in factors if not isinstance(factor, _One)] or [ONE])


def quotient(numerator: Any, denominator: Any) -> Any:
    """Return one factor divided by another."""
    return numerator if isinstance(denominator, _One) else numerator / denominator


def log_total(factor: Any) -> float:
    """Return the log of the sum of a factor's weights."""
    return float(factor.sum_out(*factor.scope).log_values)


def all_but(factor: Any, *kept: Name) -> list[Name]:
    """Return a factor's variables, except these."""
    return [name for name in factor.scope if name not in kept]


def restricted(factor: F, states: Mapping[Name, Any]) -> F:
    """Fix those of the variables that the factor has."""
    own = {name: states[name] for name in factor.scope if name in states}
    return factor.reduce(own) if own else factor
