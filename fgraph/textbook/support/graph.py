"""A model and its evidence as a graph of variables and factors, and the results that are made from beliefs on it."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from ...core.algebra import log_total, product, restricted
from ...core.evidence import Findings, read_evidence
from ...core.factor import Factor
from ...core.factor_graph import FactorGraph
from ...core.model import pack
from ...core.results import Assignment, Marginals
from ...core.text import label
from ...core.traces import FactorNode, Trace, ones
from ...core.variables import Name, Names, State, Variables
from ...errors import EvidenceError, ImpossibleEvidenceError, ModelError


class Beliefs(dict[Name, Any]):
    """The result where the factors are of your own type: a dict from each variable to its factor, state or samples."""

    def __init__(self, values: Mapping[Name, Any], **facts: Any) -> None:
        super().__init__(values)
        vars(self).update({"converged": True, "log_z": None, "trace": None} | facts)


class Graph:
    """`variables` are names, `factors` are `FactorNode`s, and `neighbours` has those of each.

    Evidence becomes further factors, unless it is to `reduce` the model's own. Then the `observed` variables leave the
    graph. Factors that are not tables are always reduced.
    """

    def __init__(self, model: Any, evidence: Findings = None, *, reduce: bool = False) -> None:
        self.packed: Any = None  # if the factors are tables
        self.observed: dict[Name, State] = {}
        if isinstance(model, (list, tuple)) and not all(type(factor) is Factor for factor in model):
            self._read_own_type(model, {} if evidence is None else evidence)
        else:
            self._read_tables(_as_model(model), evidence, reduce)
        self.variables = {x: number for number, x in enumerate(self.names) if x not in self.observed}
        self.neighbours: dict[Any, list[Any]] = {x: [] for x in self.variables}
        for f in self.factors:
            self.neighbours[f] = list(f.scope)
            for x in f.scope:
                self.neighbours[x].append(f)
        self._ones: dict[tuple[Name, ...], Factor] = {}
        self.constant = product(self.ones(), *(f.table for f in self.factors if not f.scope))

    def _read_tables(self, model: Any, evidence: Findings, reduce: bool) -> None:
        self.packed = packed = pack(model)
        self.names, self.evidence = packed.variables, read_evidence(packed, evidence)
        self.given = self.evidence.given
        if self.evidence.targets and self.evidence is not evidence:  # an engine has turned them into weights
            raise EvidenceError(
                "Jeffrey evidence takes several runs of inference; give it to an engine such as fg.infer, "
                "which runs the textbook's code with trace=True"
            )
        if reduce:
            self.observed = self.evidence.certain_states(packed)
        tables = (restricted(packed.factor(f), self.observed) for f in range(packed.factor_count))
        self.factors = [FactorNode(packed.factor_name(f), table, f) for f, table in enumerate(tables)]
        self.factors += self._evidence_factors(reduce)

    def _evidence_factors(self, reduce: bool) -> Iterator[FactorNode]:
        has_a_factor = {x for f in self.factors for x in f.scope}
        for v, x in enumerate(self.names):
            weights, states = self.evidence.weights[self.packed.states_of(v)], self.names.states(v)
            table = restricted(Factor._of({x: states}, weights.copy()), self.observed)
            if (weights == 1).all():
                if reduce and table.scope and x not in has_a_factor:  # Z counts its states
                    yield FactorNode(f"1({label(x)})", table)
            elif not weights.sum() == weights.max() == 1:
                yield FactorNode(f"λ({label(x)})", table, is_evidence=True)
            elif not reduce:
                yield FactorNode(f"δ({label(x)}={label(states[int(weights.argmax())])})", table, is_evidence=True)

    def _read_own_type(self, factors: Iterable[Any], evidence: Findings) -> None:
        self.names = Variables()
        for i, factor in enumerate(factors):
            if not hasattr(factor, "scope"):
                raise ModelError(f"item {i} of the model is a {type(factor).__name__}, which has no scope")
            for x in factor.scope:
                if x not in self.names:
                    self.names.add(x, range(2))  # so that an order's cost goes by the size of its cliques
        if not isinstance(evidence, Mapping):
            raise EvidenceError(f"the evidence must map variables to their values, not be {evidence!r:.40}")
        self.names.numbers(list(evidence))
        self.given = self.observed = dict(evidence)
        self.factors = [FactorNode(f"f{i + 1}", restricted(f, self.observed)) for i, f in enumerate(factors)]

    def ones(self, *names: Name) -> Factor:
        """Return the factor that is 1 for every state of these variables."""
        if names not in self._ones:
            self._ones[names] = ones(self.packed, names)
        return self._ones[names]

    def in_order(self, names: Iterable[Name]) -> tuple[Name, ...]:
        """Sort variables as the model declares them."""
        return tuple(sorted(names, key=self.names.number))

    def impossible(self) -> ImpossibleEvidenceError:
        if self.packed is None:
            return ImpossibleEvidenceError("every assignment that agrees with the evidence has weight zero")
        return self.evidence.impossible()

    def normalize(self, factor: Factor) -> Factor:
        """Scale a message or a belief to sum to 1. If it is all zeros, the evidence is impossible."""
        try:
            return factor.normalize()
        except ModelError:
            raise self.impossible() from None

    def log_of(self, total: Any) -> float | None:
        """Return the log of Z, which is a factor over no variables, if its type can give that."""
        log_z = log_total(total) if hasattr(total, "log_values") else None
        if log_z == -math.inf:
            raise self.impossible()
        return log_z

    def marginals(
        self, beliefs: Mapping[Name, Factor], z: Factor, method: str, trace: Trace | None, variables: Names = None
    ) -> Marginals:
        """Return an exact result, with each belief normalised."""
        result = self.result(beliefs, self.log_of(z), trace, method=method, exact=True)
        if self.packed is None:
            result.z = z
        elif variables is not None:
            result = result.only(variables)
        return result

    def result(self, beliefs: Mapping[Name, Factor], log_z: float | None, trace: Trace | None, **facts: Any) -> Any:
        marginals = {x: self.normalize(belief) for x, belief in beliefs.items()}
        if self.packed is None:
            return Beliefs(marginals, log_z=log_z, trace=trace, **facts)
        tables = {x: np.asarray(marginal.values) for x, marginal in marginals.items()}
        result = Marginals.from_dict(tables, log_z, model=self.packed, evidence=self.evidence, **facts)
        result.trace = trace
        return result

    def assignment(self, best: Mapping[Name, State], weight: Factor, method: str, trace: Trace | None) -> Assignment:
        """Return the result of an exact search."""
        log_weight = self.log_of(weight)
        result: Any
        if self.packed is None:
            result = Beliefs({**self.observed, **best}, method=method, exact=True, weight=weight, log_weight=log_weight)
        else:
            result = Assignment.from_dict(best, model=self.packed, evidence=self.evidence, method=method, exact=True)
        result.trace = trace
        return result


def _as_model(model: Any) -> Any:
    if not isinstance(model, (list, tuple)):
        return model
    graph = FactorGraph()
    for factor in model:
        graph.add_factor(factor)
    return graph
