"""Put graphs and their data together as one objective over one vector of weights, and hand it to a trainer."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from ..core.data import Data
from ..core.evidence import MISSING
from ..core.inputs import finite
from ..core.potentials import Block, Shape
from ..core.text import label, listing
from ..core.training import Training
from ..core.variables import Name, States, Variables
from ..errors import ImpossibleEvidenceError, ModelError, OptionError, TooLargeError
from ..runtime.arrays import Floats, starts
from .cases import Case, Example, Terms, side_by_side
from .features import LARGEST_VALUE, Features, check_same_inputs, check_shape, plain_weight
from .lbfgs import lbfgs
from .likelihood import LikelihoodLoss, Moments
from .options import TrainingOptions
from .pseudo import PseudoLikelihood
from .scaling import iterative_scaling


class Featured(Protocol):
    """What training reads of a `LogLinear` model."""

    _variables: Variables
    _blocks: list[Block]
    _features: dict[int, Features]
    _shapes: dict[Name, Shape]
    _weights: dict[Name, Floats]
    _inputs: dict[Name, States]

    def with_weights(self, weights: Mapping[Name, Any]) -> Any: ...


class TrainingProblem:
    """Graphs with their rows. Weights of the same name are shared between all of them."""

    def __init__(self, pairs: Sequence[tuple[Featured, Data]], options: TrainingOptions) -> None:
        self.pairs, self.options = pairs, options
        self.size = 0  # of the vector of weights
        self.shapes: dict[Name, Shape] = {}
        self.first: dict[Name, int] = {}  # where each name's weights begin in it
        self._tables: dict[Name, int] = {}  # how many factors have their own set of them
        self._given: dict[Name, Floats] = {}  # their values to start from
        self.inputs: dict[Name, States] = {}  # the names of the inputs that they multiply, where those have names
        for graph, data in pairs:
            self._enrol(graph)
            _check_rows(graph, data, options.objective)
        self.hidden = any(data.hidden.any() for _, data in pairs)
        self._rows = sum(data.size for _, data in pairs)
        examples: Any = [self._example(graph, data) for graph, data in pairs if len(graph._variables)]
        if options.trainer == "lbfgs":  # scaling takes longer steps when each graph has few features
            examples = side_by_side(examples)
        self.cases = [Case(example, self.size, options.trainer == "lbfgs") for example in examples]
        self.loss: Any = (
            PseudoLikelihood(self.cases)
            if options.objective == "pseudo"
            else LikelihoodLoss(self.cases, options.objective, options.max_sweeps)
        )

    def _enrol(self, graph: Featured) -> None:
        for name, shape in graph._shapes.items():
            if name not in self.shapes:
                self.shapes[name], self.first[name] = shape, self.size
                self.size += math.prod(shape)
            check_shape(name, shape, self.shapes[name])
        check_same_inputs(self.inputs, graph._inputs)
        self.inputs |= graph._inputs
        self._given |= graph._weights
        self._tables |= {name: its.tables for its in graph._features.values() if its.tables > 1 for name in its.shapes}

    def _places(self, name: Name) -> slice:
        return slice(self.first[name], self.first[name] + math.prod(self.shapes[name]))

    def _example(self, graph: Featured, data: Data) -> Example:
        terms, none = [], np.empty(0, np.int64)
        for i, (scopes, shape, potential, *_) in enumerate(graph._blocks):
            if (features := graph._features.get(i)) is None:
                base = np.broadcast_to(potential.table(shape).logs(), (len(scopes), math.prod(shape))).ravel()
                terms.append(Terms(scopes, shape, base, np.zeros(len(base), np.int64), none, np.empty(0)))
            else:
                sizes = np.array([*map(math.prod, features.shapes.values())], np.int64)
                moves = np.array([*map(self.first.get, features.shapes)], np.int64) - starts(sizes)[:-1]
                columns = features.columns + np.repeat(moves, sizes)[features.columns]
                base = np.zeros(len(features.lengths))
                terms.append(Terms(scopes, shape, base, features.lengths, columns, features.values))
        return Example(graph._variables.cardinalities(), terms, data)

    def vector(self, by_name: Mapping[Name, Any]) -> Floats:
        """Return the values end to end, with 0 for a name that is not given."""
        vector = np.zeros(self.size)
        for name, values in by_name.items():
            if name not in self.shapes:
                raise OptionError(f"there are no weights named {name!r}; there are {listing(self.shapes)}")
            vector[self._places(name)] = np.ravel(values)
        return vector

    def named(self, vector: Floats) -> dict[Name, Any]:
        return {name: plain_weight(vector[self._places(name)].reshape(its)) for name, its in self.shapes.items()}

    def checked_loss(self, weights: Any) -> tuple[float, Floats]:
        return self.loss(finite(weights, "vector of weights", (self.size,), largest=LARGEST_VALUE))

    def train(self) -> tuple[dict[Name, Any], Training]:
        if not self.size:
            raise ModelError("the model has nothing to learn; it needs features, or factors with tables")
        options, start = self.options, self.vector(self._given)
        start[start == -np.inf] = 0.0  # other data may allow what the last fit ruled out
        if self.hidden:  # hidden states that start alike would stay alike
            spread = 0.03 if start.any() else 0.3
            start += options.random.normal(0, spread, self.size) / np.maximum(self.largest_features(), 1)
        l2 = self.vector(options.l2) if isinstance(options.l2, dict) else np.full(self.size, options.l2)
        try:
            weights, training = (self._descend if options.trainer == "lbfgs" else self._scale)(start, l2)
        except TooLargeError as error:
            raise TooLargeError(error.cause, "Try objective='pseudo', 'trw' or 'loopy'") from None
        return self.named(weights), training

    def largest_features(self) -> Floats:
        largest = np.zeros(self.size)
        for case in self.cases:
            np.maximum.at(largest, case.features.indices, abs(case.features.data))
        return largest

    def feature_units(self) -> Floats:
        """Return the size of each feature, against which its moment is judged."""
        return np.where((largest := self.largest_features()) > 0, largest, 1.0)

    def _descend(self, start: Floats, l2: Floats) -> tuple[Floats, Training]:
        options, unit = (self.options, min(self._rows, 1.0))  # L-BFGS judges progress against a loss of at least 1

        def in_units(weights: Floats) -> tuple[float, Floats]:
            loss, gradient = self.loss(weights)
            return loss / unit, gradient / unit

        weights, training = lbfgs(
            in_units,
            start,
            l1=options.l1 / unit,
            l2=l2 / unit,
            feature_sizes=self.largest_features(),
            designs=(case.features * math.sqrt(case.data.size / unit) for case in self.cases),
            max_iterations=options.max_iterations,
            tolerance=options.tolerance,
            memory=20,
        )
        training = dataclasses.replace(training, history=training.history * unit)
        if getattr(self.loss, "failures", 0):
            training = self._with_failures_of_bp(training, weights)
        return weights, training

    def _with_failures_of_bp(self, training: Training, weights: Floats) -> Training:
        self.loss(weights)  # the last evaluation may have been of a step that was not taken
        where = "" if self.loss.settled else ", including at the final weights"
        note = f"BP did not converge in {self.loss.failures} of {self.loss.calls} evaluations{where}"
        converged = training.converged and self.loss.settled
        return dataclasses.replace(training, converged=converged, reason=f"{training.reason}; {note}")

    def _scale(self, start: Floats, l2: Floats) -> tuple[Floats, Training]:
        method = self.options.trainer.upper()
        for case in self.cases:
            if len(negative := case.features.indices[case.features.data < 0]):
                name = next(name for name in self.shapes if negative[0] < self._places(name).stop)
                raise OptionError(f"{method} needs features from 0 up, but one for {name!r} is negative; use 'lbfgs'")
        groups = []
        for name in self.shapes:
            places, tables = self._places(name), self._tables.get(name, 1)
            size = (places.stop - places.start) // tables
            groups += [slice(places.start + i * size, places.start + (i + 1) * size) for i in range(tables)]
        return iterative_scaling(
            self.loss,
            start,
            method,
            groups=groups,
            l2=l2,
            max_iterations=self.options.max_iterations,
            tolerance=self.options.tolerance * self._rows * self.feature_units().clip(max=1),
        )


def _check_rows(graph: Featured, data: Data, objective: str) -> None:
    """Raise if a row lacks a value that the objective needs, or if a fixed factor rules out what it has."""
    if objective == "pseudo":
        data.check_complete(
            graph._variables, "pseudo-likelihood needs them all; use objective='exact', 'trw' or 'loopy'"
        )
    for i, (scopes, shape, potential, *_) in enumerate(graph._blocks):
        if i not in graph._features and shape and (zeros := potential.table(shape).logs() == -np.inf).any():
            states = data.codes[scopes.T]  # [arity, factors, rows]
            table = np.arange(len(scopes))[:, None] % len(zeros)
            barred = zeros.reshape(-1, *shape)[table, *states] & (states > MISSING).all(axis=0)
            if barred.any():
                row, factor = np.argwhere(barred.T)[0].tolist()
                names = listing(map(graph._variables.name, scopes[factor].tolist()))
                raise ImpossibleEvidenceError(
                    f"row {label(data.labels[row])} is ruled out by the factor over ({names})"
                )


class EntropyDual:
    """log Z(w) - w . moments, which is the likelihood's loss for any data that have those moments."""

    def __init__(self, problem: TrainingProblem, targets: Floats, soft: bool) -> None:
        self.targets, self.likelihood = targets, problem.loss
        self.tilted, self.most_active = self.likelihood.tilted, self.likelihood.most_active
        # If some q has the moments, the loss is at least H(q) + E_q[log of the ordinary factors].
        base, first = problem.cases[0].base, problem.cases[0].packed.tables.first
        least = np.minimum.reduceat(np.where(base > -np.inf, base, np.inf), first)
        self.floor = -np.inf if soft else least.sum()

    def moments(self, weights: Floats) -> Moments:
        (part,) = self.likelihood.parts
        (log_z,), beliefs = part.free(part.case.log_weights(weights))
        loss = log_z - (self.targets * np.where(self.targets != 0, weights, 0.0)).sum()
        if loss < self.floor - 1e-6 * (1 + abs(self.floor)) or log_z == -np.inf:
            raise ModelError("no distribution has these moments")
        return Moments(loss, self.targets, part.case.features.T @ beliefs)

    def __call__(self, weights: Floats) -> tuple[float, Floats]:
        loss, observed, expected, _ = self.moments(weights)
        return float(loss), expected - observed
