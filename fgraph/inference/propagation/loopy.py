"""Loopy belief propagation: the sum-product rules, applied over and over on a graph with loops."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any

import numpy as np

from ...core.evidence import Findings
from ...core.factor import Factor
from ...core.model import ModelLike
from ...core.packing import Packed
from ...core.results import Marginals
from ...core.traces import MAX_LOOPY_MESSAGES, FactorNode, LoopyTrace, ModelFactor, Sweep
from ...core.training import warn_unsettled
from ...core.variables import Name
from ...errors import OptionError
from ...runtime.arrays import Floats
from ...runtime.options import check_iteration_options
from ...runtime.timing import clock
from ..observing import observe
from .passing import ROUNDING, Options, Passing, Scheduler, scheduler_for

STAGE_SWEEPS = 100
ADVICE = "try more damping, another schedule or more iterations"


@dataclass(eq=False, repr=False)
class LoopyMarginals(Marginals):
    """The `Marginals` of loopy belief propagation, which also have a belief for each factor.

    >>> result = fg.loopy_bp(fg.examples.misconception())
    >>> result.factor_belief(0).sum_out("B").values.round(4), result["A"].values.round(4)
    (array([0.5656, 0.4344]), array([0.5656, 0.4344]))
    """

    _: KW_ONLY
    _passing: Passing

    def factor_belief(self, index: int) -> Factor:
        """Return the belief about the scope of `model.factors[index]`: the factor times its incoming messages.

        >>> fg.loopy_bp(fg.examples.misconception()).factor_belief(1).scope
        ('B', 'C')
        """
        packed = self._packed
        if not (isinstance(index, Integral) and -packed.factor_count <= index < packed.factor_count):
            raise OptionError(
                f"give a factor's place in model.factors, from 0 to {packed.factor_count - 1}, not {index!r}"
            )
        index %= packed.factor_count
        belief, (start, scope) = packed.factor(index), packed.scopes
        if len(belief.scope) == 1:
            return self._one(scope[start[index]])
        for item in range(start[index], start[index + 1]):
            states = packed.variables.states_by_name([scope[item]])
            belief = belief * Factor._of(states, self._passing.log_cavities(np.array([item])), is_log=True)
        return belief.normalize()


def loopy_bp(
    model: ModelLike,
    evidence: Findings = None,
    *,
    schedule: str | None = None,
    damping: float | None = None,
    max_iterations: int = 2000,
    tolerance: float = 1e-10,
    warm_start: Any = None,
    stop_at_codeword: bool = False,
    trace: bool = False,
) -> LoopyMarginals:
    """Return approximate marginals, and the Bethe estimate of log Z. On a tree both are exact.

    - `schedule`: "parallel" updates all messages from the last sweep's. "sequential" uses each new message at
      once, and goes through the factors forwards and backwards in turn (through a code's, layer by layer).
      "residual" always updates the factor that would change most.
    - `damping`: the weight of the old message, in a geometric mean with the new one.
    - `tolerance`: it stops when no factor's belief in a state is more than this many nats above the variable's
      own. 0 means that it makes exactly `max_iterations` sweeps.
    - `warm_start`: an earlier result on a model with the same factors' scopes, whose messages it starts from.
    - `stop_at_codeword`: it also stops once the best states pass every `Parity` check.

    By default the schedule is sequential, and the damping changes whenever the residual stops falling. A result
    that did not converge says so, and warns.

    >>> result = fg.loopy_bp(fg.examples.misconception())
    >>> round(result["A"][1], 4), round(result.log_z, 4), result.exact, result.converged
    (0.4344, 16.867, False, True)
    """
    packed, observed = observe(model, evidence)
    scheduler = scheduler_for(packed, maximize=False)
    stages = choose_stages(scheduler, schedule, damping, max_iterations, tolerance, stop_at_codeword)
    passing = Passing(scheduler, observed, starting_messages(scheduler, warm_start))
    facts = pass_messages(passing, stages, "loopy BP", trace)
    return LoopyMarginals(packed, observed, passing.probabilities(), passing.bethe_log_z(), **facts, _passing=passing)


def choose_stages(
    scheduler: Scheduler,
    schedule: str | None,
    damping: float | None,
    max_iterations: int,
    tolerance: float,
    stop_at_codeword: bool = False,
) -> list[Options]:
    """Fill in the options that were left open. If there are several stages, `run_stages` moves between them."""
    check_iteration_options(max_iterations, tolerance, damping or 0.0)
    if stop_at_codeword and not scheduler.is_code:
        raise OptionError("stop_at_codeword needs a model with Parity factors")
    options = Options(schedule or "sequential", damping or 0.0, int(max_iterations), tolerance, stop_at_codeword)
    if damping is not None or stop_at_codeword or scheduler.is_forest():
        return [options]
    if schedule is not None or tolerance == 0:
        return [options._replace(damping=0.5 if schedule == "parallel" else 0.0)]
    return [options._replace(damping=damping) for damping in (0.0, 0.5, 0.9)]


def starting_messages(scheduler: Scheduler, earlier: Any) -> Floats | None:
    """Return the log messages of an earlier result, checked against this model."""
    if earlier is None:
        return None
    if not hasattr(earlier, "_passing"):
        raise OptionError("warm_start must be a result of loopy_bp or loopy_max_product")
    ours, theirs = scheduler.packed, earlier._passing.packed
    if not all(map(np.array_equal, (ours.cards, *ours.scopes), (theirs.cards, *theirs.scopes))):
        raise OptionError("warm_start comes from a model with other variables or scopes")
    # A zero would stay for ever, though it may have followed from evidence that no longer holds.
    return np.maximum(earlier._passing.log_messages(), -30.0)


def run_stages(passing: Passing, stages: list[Options], after_sweep: Any = None) -> bool:
    """Go on with a stage while the residual falls, and else with the next. Return whether it converged."""
    stage, limit, deadline = 0, stages[0].max_iterations, stages[0].deadline
    while True:
        length = limit if len(stages) == 1 else min(STAGE_SWEEPS, limit - len(passing.residuals))
        passing.run(stages[stage]._replace(max_iterations=length), after_sweep)
        if passing.settled or len(passing.residuals) >= limit or clock() > deadline:
            return passing.converged
        recent = passing.residuals[-STAGE_SWEEPS:]
        if max(recent[-20:]) > 0.9 * max(recent[20:40]):
            stage = (stage + 1) % len(stages)


@dataclass
class _SentMessages:
    """One sweep's messages from factors on several variables. They become `Factor`s only if they are looked at."""

    packed: Packed
    logs: Floats

    def __iter__(self) -> Iterator[tuple[FactorNode, Name, Factor]]:
        packed, start = self.packed, 0
        for f in np.flatnonzero(np.diff(packed.scopes[0]) > 1).tolist():
            node = ModelFactor(packed, f)
            for name in node.scope:
                states = packed.variables.states(packed.variables.number(name))
                own = self.logs[start : (start := start + len(states))]
                yield node, name, Factor._of({name: states}, own, is_log=True).normalize()


def pass_messages(passing: Passing, stages: list[Options], method: str, trace: bool) -> dict[str, Any]:
    """Run the stages, warn if the messages did not settle, and return the facts that a result carries."""
    sweeps: list[Sweep] = []
    maximize = passing.scheduler.maximize

    def record(now: Passing) -> None:
        beliefs = now.beliefs(method)
        is_small = now.packed.cards[now.packed.scopes[1]].sum() <= MAX_LOOPY_MESSAGES
        messages = _SentMessages(now.packed, now.log_messages()) if is_small else None
        sweeps[len(now.residuals) - 1 :] = [Sweep(beliefs, now.residuals[-1], beliefs.log_z, messages)]

    converged = run_stages(passing, stages, record if trace else None)
    if not converged:
        warn_unsettled(method, passing.residuals, ADVICE, stacklevel=4)
    last, residuals = passing.options, np.array(passing.residuals)
    exact = bool(residuals[-1] < ROUNDING and last.damping == 0 and passing.scheduler.is_forest())
    if exact and (last.schedule != "sequential" or len(residuals) < 2):
        # The residual cannot see a tiny probability that should be tinier still. Going in and out again settles it.
        passing.run(Options("sequential", 0.0, 2, 0.0))
    facts = {"method": method, "exact": exact, "converged": converged, "residuals": residuals}
    if trace:
        given = passing.evidence.given
        facts["trace"] = LoopyTrace(passing.packed, given, maximize, last.schedule, last.damping, converged, sweeps)
    return facts
