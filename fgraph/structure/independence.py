"""Conditional independence in the numbers, whatever the graph says."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ..core.factor import Factor
from ..core.model import pack
from ..core.potentials import log_sum_exp
from ..core.text import Grid, exp_text
from ..core.variables import Name, State, Variables
from ..errors import ImpossibleEvidenceError, ModelError, OptionError, RangeError, TooLargeError
from ..runtime.arrays import Floats
from .graphs import observations, read_groups
from .statements import Statement, Verdict, conditioned, statement_of, states_text

MAX_ENTRIES = 2**20
TOLERANCE = 1e-9
_ROUNDING = 32 * np.finfo(float).eps  # in a log, relative to its size
_MOST_ROUNDING = 1e-6


def independent(distribution: Any, x: Any, y: Any, given: Any = (), *, tolerance: float = TOLERANCE) -> "Independence":
    """Decide whether P(x, y | given) = P(x | given) P(y | given) for all states that `given` can have.

    The distribution is a `Factor`, which need not be normalised, or a model, with up to 2^20 assignments.
    If `given` maps variables to states, only those states are tested. The two sides are compared by the log
    of their ratio, which must be within `tolerance` of 0, so a dependence among rare states counts in full.

    >>> fg.independent(fg.examples.fuel_gauge(), "B", "F")
    B ⊥ F holds
    >>> fg.independent(fg.examples.fuel_gauge(), "B", "F", given="G")
    B ⊥ F | G fails: P(B=0, F=0 | G=0) = 0.0285714, but P(B=0 | G=0) P(F=0 | G=0) = 0.0661224
    """
    joint = read_joint(distribution)
    statement = statement_of(joint.variables, *read_groups(joint.variables, x, y, given))
    if not hasattr(given, "items"):
        return check_statement(joint.table, statement, tolerance)
    given = observations(joint.variables, given)
    table = joint.table.reduce(given)
    if table._logs().max() == -np.inf:
        raise ImpossibleEvidenceError(f"the evidence {states_text(given)} is impossible")
    return check_statement(table, statement._replace(given=()), tolerance, given)


@dataclass(frozen=True, eq=False, repr=False)
class Independence(Verdict):
    """The answer of `independent`. It is true or false in an `if`, and prints its reason.

    `gap` is the largest |log P(x, y | given) - log P(x | given) P(y | given)|. If the statement fails,
    `counterexample` has the states at which the gap is largest.

    >>> answer = fg.independent(fg.Factor(["A", "B"], [[1, 3], [3, 3]]), "A", "B")
    >>> bool(answer), answer.counterexample, round(answer.gap, 2)
    (False, {'A': 0, 'B': 0}, 0.47)
    """

    statement: Statement
    gap: float
    counterexample: dict[Name, State] | None
    _claim: str
    reason: str = ""

    def __bool__(self) -> bool:
        return self.counterexample is None

    def _grid(self, limit: int | None) -> Grid:
        return Grid([], [], f"{self._claim} holds" if self else f"{self._claim} fails: {self.reason}")


class Joint(NamedTuple):
    """A whole distribution as one table of log weights."""

    variables: Variables
    table: Factor


def read_joint(distribution: Any) -> Joint:
    """Return a factor as it is, or the product of a model's factors."""
    if isinstance(distribution, Factor):
        variables, factors = Variables(), iter([distribution])
        for name, states in distribution._states.items():
            variables.add(name, states)
    elif hasattr(distribution, "to_factor_graph"):
        packed = pack(distribution)
        variables, factors = packed.variables, map(packed.factor, range(packed.factor_count))
    else:
        raise ModelError(f"expected a Factor or a model, not {type(distribution).__name__}")
    if (bits := np.log2(variables.cardinalities()).sum()) > math.log2(MAX_ENTRIES):
        raise TooLargeError(
            f"the joint table would have 2^{bits:.4g} entries, and the limit is 2^20; "
            "pass joint(model, variables=...) for just the variables that matter"
        )
    table = Factor._ones(variables.states_by_name(range(len(variables))))
    for factor in factors:
        table = table * _peak_at_one(factor)
    if table._logs().max() == -np.inf:
        raise ModelError("every assignment has weight zero, so there is no distribution")
    return Joint(variables, table)


def _peak_at_one(factor: Factor) -> Factor:
    """Logs that are all at most 0 cannot cancel, so the size of their sum tells how much it was rounded."""
    logs = factor._logs()
    return Factor._of(factor._states, logs - (logs.max() if logs.max() > -np.inf else 0), is_log=True)


def check_tolerance(tolerance: float) -> None:
    if not isinstance(tolerance, Real) or not 0 <= tolerance < math.inf:
        raise OptionError(f"the tolerance must be a finite number from 0 up, not {tolerance!r}")


def check_statement(
    table: Factor, statement: Statement, tolerance: float, context: Mapping[Name, State] | None = None
) -> Independence:
    """Test a statement on a joint table. `context` has any states that the table was already reduced to."""
    check_tolerance(tolerance)
    context = dict(context or {})
    claim = conditioned(str(statement), states_text(context))
    zxy = _grouped(table, statement.given, statement.x, statement.y)
    together, apart = _both_sides(zxy)
    # Where P(x, z) or P(y, z) is 0, so is P(x, y, z), and there is nothing to compare.
    gaps = abs(np.subtract(together, apart, out=np.zeros_like(zxy), where=apart > -np.inf))
    rounding = _ROUNDING * (1 + abs(np.where(zxy > -np.inf, zxy, 0)))
    failures = np.where(gaps > tolerance + rounding, gaps, 0)
    whole = statement._replace(given=(*statement.given, *context))
    if not failures.any():
        if rounding.max() > max(tolerance, _MOST_ROUNDING):
            raise RangeError(f"log weights as low as {-rounding.max() / _ROUNDING:.3g} are too coarse to test {claim}")
        return Independence(whole, float(gaps.max()), None, claim)
    cell = np.unravel_index(failures.argmax(), zxy.shape)
    z, x, y = map(_states_at, [table] * 3, (statement.given, statement.x, statement.y), cell)
    reason = _reason(x, y, z | context, together[cell], apart[cell])
    return Independence(whole, float(gaps.max()), x | y | z | context, claim, reason)


def _grouped(table: Factor, *groups: tuple[Name, ...]) -> Floats:
    """Return the log marginal of some groups of variables, with one axis for each group."""
    kept = [name for group in groups for name in group]
    rest = [name for name in table.scope if name not in kept]
    shape = [math.prod(len(table._states[name]) for name in group) for group in groups]
    logs = table.transpose(*kept, *rest)._logs().reshape(*shape, -1)
    return log_sum_exp(logs, 3) if rest else logs[..., 0]


def _both_sides(zxy: Floats) -> tuple[Floats, Floats]:
    """Return log P(x, y | z) and log P(x | z) P(y | z), from log weights with the axes z, x, y."""
    z = log_sum_exp(zxy, (1, 2))[:, None, None]
    together = zxy - np.where(z > -np.inf, z, 0)
    return together, log_sum_exp(together, 2)[:, :, None] + log_sum_exp(together, 1)[:, None, :]


def _states_at(table: Factor, group: tuple[Name, ...], position: Any) -> dict[Name, State]:
    states = {}
    for name in reversed(group):  # the last variable runs fastest
        position, index = divmod(int(position), len(table._states[name]))
        states[name] = table._states[name][index]
    return {name: states[name] for name in group}


def _reason(x: dict, y: dict, z: dict, together: float, apart: float) -> str:
    def p(event: dict) -> str:
        return f"P({conditioned(states_text(event), states_text(z))})"

    left, right = exp_text(together), exp_text(apart)
    if left == right:  # six digits do not show the difference
        return f"{p(x | y)} = {left} differs from {p(x)} {p(y)} by {abs(together - apart):.2g} of itself"
    return f"{p(x | y)} = {left}, but {p(x)} {p(y)} = {right}"
