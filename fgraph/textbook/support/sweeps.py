"""The bookkeeping of an iterative method: when to stop, and what each sweep left."""

import math
from collections.abc import Mapping
from typing import Any

from ...core.factor import Factor
from ...core.results import Marginals
from ...core.text import listing
from ...core.traces import FactorNode, LoopyTrace, Sweep, Trace
from ...core.training import warn_unsettled
from ...core.variables import Name
from ...errors import OptionError
from ...runtime.options import check_iteration_options
from .graph import Graph
from .trees import Edge, arrow, check_degrees, read_edges


class Sweeps:
    """They are over once the residual is below the tolerance, or after `max_iterations`."""

    def __init__(self, graph: Graph, max_iterations: int, tolerance: float) -> None:
        check_iteration_options(max_iterations, tolerance)
        graph.log_of(graph.constant)
        self.graph, self.max_iterations, self.tolerance = graph, max_iterations, tolerance
        self.made: list[Sweep] = []

    @property
    def converged(self) -> bool:
        return bool(self.made) and self.made[-1].residual < max(self.tolerance, 1e-14)

    @property
    def are_over(self) -> bool:
        return len(self.made) >= self.max_iterations or (self.converged and self.tolerance > 0)

    def record(
        self,
        residual: float,
        beliefs: Mapping[Name, Factor],
        log_z: float,
        message: Mapping[tuple[FactorNode, Name], Factor] | None = None,
    ) -> None:
        if log_z == -math.inf:
            raise self.graph.impossible()
        sent = [(f, x, values) for (f, x), values in (message or {}).items() if len(f.scope) > 1]
        self.made.append(Sweep(dict(beliefs), residual, log_z, sent))

    def marginals(self, method: str, trace: Trace | None = None, is_lower_bound: bool = False) -> Marginals:
        """Return the last sweep's beliefs, with a warning if they had not settled."""
        last, residuals = self.made[-1], [sweep.residual for sweep in self.made]
        if not self.converged:
            warn_unsettled(method, residuals, "try more iterations, or damping if it has that", stacklevel=4)
        facts = {"method": method, "exact": False, "converged": self.converged, "residuals": residuals}
        result = self.graph.result(last.beliefs, last.log_z, trace, **facts)
        if is_lower_bound:
            result._bounds = (last.log_z, math.inf)
        return result


class LoopySweeps(Sweeps):
    """The messages of one of the `rounds` are all computed from those before it."""

    def __init__(self, graph: Graph, schedule: Any, damping: float, max_iterations: int, tolerance: float) -> None:
        super().__init__(graph, max_iterations, tolerance)
        check_iteration_options(max_iterations, tolerance, damping)
        check_degrees(graph.neighbours.values())
        edges = [(f, x) for f in graph.factors if len(f.scope) > 1 for x in f.scope]
        self.damping, self.schedule = damping, schedule if isinstance(schedule, str) else "given"
        if not isinstance(schedule, str):
            edges = _covering(graph, schedule, edges)
        elif schedule not in ("sequential", "parallel"):
            raise OptionError(f"schedule must be 'sequential', 'parallel' or a list of messages, not {schedule!r}")
        self.rounds = [edges] if self.schedule == "parallel" else [[edge] for edge in edges]

    def trace(self) -> LoopyTrace:
        settings = self.schedule, self.damping, self.converged
        return LoopyTrace(self.graph.packed, self.graph.given, False, *settings, self.made, residual_is_change=True)


def _covering(graph: Graph, schedule: Any, needed: list[Edge]) -> list[Edge]:
    """A variable's message is worked out whenever a factor needs it, so listing one changes nothing."""
    edges = [(f, x) for f, x in read_edges(graph, schedule) if isinstance(f, FactorNode)]
    listed = set(edges)
    if missing := [edge for edge in needed if edge not in listed]:
        raise OptionError(f"the schedule never sends {listing(missing, show=arrow)}; each sweep needs every message")
    return edges
