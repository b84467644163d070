"""A chain of hidden states as factors, and the results of forward-backward and Viterbi on it."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...core.algebra import ONE, log_total, product
from ...core.chain_results import ChainMarginals, StatePath, TrellisTrace
from ...core.factor import Factor
from ...core.text import listing
from ...core.variables import Name, State
from ...errors import ImpossibleEvidenceError, ModelError
from ...runtime.arrays import Floats
from .graph import Graph


class Chain:
    """Position t has `variables[t]`, the factor `transitions[t]` that leads into it, and the factor `emissions[t]`.

    The model may also be a list of factors in order of time, whose readings are then its evidence.
    """

    def __init__(self, model: Any, readings: Any) -> None:
        self.variables: list[Name] = []
        self.transitions: list[Factor] = []
        self.emissions: list[Factor] = []
        self.stop: Factor = ONE
        self.graph = Graph(model, readings, reduce=True) if isinstance(model, (list, tuple)) else None
        if self.graph:
            self._read_factors(self.graph)
        else:
            self._read_logs(_linear_chain(model, readings))

    def _read_logs(self, linear: Any) -> None:
        def factor(logs: Floats, *positions: int) -> Factor:
            return Factor._of(dict.fromkeys(positions, range(len(linear.states))), logs, is_log=True)

        self.linear, self.variables = linear, list(range(len(linear)))
        self.emissions = [factor(logs, t) for t, logs in enumerate(linear.nodes)]
        if len(linear):
            self.transitions = [factor(linear.start, 0), *(factor(a, t, t + 1) for t, a in enumerate(linear.edges))]
            self.stop = factor(linear.stop, len(linear) - 1)

    def _read_factors(self, graph: Graph) -> None:
        seen: set[Name] = set()
        for f in graph.factors:
            new = [x for x in f.scope if x not in seen]
            if len(new) > 1 or not {*f.scope} <= {*new, *self.variables[-1:]}:
                raise ModelError(
                    f"factor {f.name}, over ({listing(f.scope)}), does not go on with the chain: in order of time, "
                    "each may have only the latest variable and one new one"
                )
            if new:
                seen.update(new)
                self.variables += new
                self.transitions.append(f.table)
                self.emissions.append(ONE)
            elif f.scope:
                self.emissions[-1] = product(self.emissions[-1], f.table)
        self.stop = graph.constant

    def _logs(self, factors: list[Factor]) -> Floats:
        return np.reshape([factor.log_values for factor in factors], self.linear.nodes.shape)

    def _log_of(self, total: Factor) -> float:
        if (log_z := log_total(total)) == -math.inf:
            raise ImpossibleEvidenceError("the sequence is impossible: every path has weight zero")
        return log_z

    def trace(self, **tables: list[Factor]) -> TrellisTrace | None:
        if self.graph:
            return None
        trace = TrellisTrace(self.linear.to_factor_graph().pack(), {}, "delta" in tables, self.linear)
        vars(trace).update({f"log_{name}": self._logs(factors) for name, factors in tables.items()})
        return trace

    def marginals(self, gamma: list[Factor], z: Factor, trace: TrellisTrace | None) -> ChainMarginals:
        if self.graph:
            result: Any = self.graph.marginals(dict(zip(self.variables, gamma)), z, "forward-backward", None)
            return result
        log_z = self._log_of(z)
        nodes = np.exp(self._logs([belief.normalize() for belief in gamma]))
        return ChainMarginals(self.linear.states, log_z, nodes, self.linear.edge_marginals, trace)

    def path(self, states: Mapping[Name, State], weight: Factor, trace: TrellisTrace | None) -> StatePath:
        if self.graph:
            result: Any = self.graph.assignment(states, weight, "Viterbi", None)
            return result
        path = StatePath(self.linear.states, np.array([states[t] for t in self.variables], int), self._log_of(weight))
        if trace is not None:
            path.trace, trace.path = trace, StatePath(self.linear.states, path.indices, path.log_weight)
        return path


def _linear_chain(model: Any, readings: Any) -> Any:
    if hasattr(model, "log_alpha") and readings is None:
        return model
    if not hasattr(model, "chain") or readings is None:
        raise ModelError(
            "expected an HMM or a ChainCRF and its readings, or else a LinearChain or a list of factors, "
            f"not a {type(model).__name__} {'without' if readings is None else 'with'} readings"
        )
    return model.chain(readings)
