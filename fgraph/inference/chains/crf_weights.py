"""A CRF's weights, and how they turn tokens into a chain."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np

from ...core.labels import Axis
from ...core.variables import State, States
from ...errors import EvidenceError, ModelError
from ...runtime.arrays import Floats, Ints, Offsets, starts
from ...runtime.jit import is_compiled
from . import tagging
from .batch import Batch
from .links import Links
from .score_kernels import add_expectations, add_scores
from .tokens import LARGEST_VALUE, Tokens, describe_width, joined
from .vocabulary import Vocabulary


class SparseLayer(NamedTuple):
    """A sparse matrix from features to `width` scores. Feature f has the entries from start[f] to start[f + 1].

    A last feature with no entries stands for all those that were never seen.
    """

    start: Offsets
    slots: Offsets  # the score that each entry adds to: a label, or for a pair (i, j) of labels, i K + j
    width: int

    @classmethod
    def of(cls, keys: Ints, features: int, width: int) -> Self:
        """Make the layer whose entries are these sorted numbers: feature * width + slot."""
        sizes = np.bincount(keys // width, minlength=features + 1)
        return cls(starts(sizes).astype(np.uint32), (keys % width).astype(np.uint32), width)

    def features(self) -> Ints:
        """Return the feature of each entry."""
        return np.repeat(np.arange(len(self.start) - 1), np.diff(self.start))

    def scores(self, tokens: Tokens, weights: Floats) -> Floats:
        """Return the [tokens, width] sums of weight times value."""
        out = np.zeros((tokens.first[-1], self.width))
        add_scores.prepare(8 * len(tokens.ids))(*tokens[:3], self.start, self.slots, weights, out)
        return out

    def gradient(self, tokens: Tokens, by_score: Floats) -> Floats:
        """Turn a gradient with respect to the scores into one with respect to the weights."""
        out = np.zeros(len(self.slots))
        add_expectations.prepare(8 * len(tokens.ids))(*tokens[:3], self.start, self.slots, out, by_score)
        return out


class FeatureWeight(NamedTuple):
    """One weight of a CRF. `previous` is None unless the feature is for a step from that label to `label`."""

    feature: str
    previous: Any
    label: Any
    weight: float


@dataclass(eq=False)
class CRFWeights:
    """Everything that a fitted CRF knows. `state` scores labels, and `edge` scores pairs of labels."""

    labels: States
    names: list[str]
    width: int | None  # of its vectors, if it reads dense tokens
    transitions: Floats
    state: SparseLayer
    state_weights: Floats
    edge: SparseLayer
    edge_weights: Floats
    columns: States | None = None  # the names of its vectors' entries, if it learned from data frames

    @classmethod
    def from_entries(
        cls, labels: States, names: list[str], width: int | None, transitions: Floats, *entries: Any
    ) -> Self:
        """Keep the weights that are not zero. `entries` are (features, slots, weights) for `state`, then `edge`."""
        kept = [[array[weights != 0] for array in (f, slots, weights)] for f, slots, weights in entries]
        used, k = np.flatnonzero(np.bincount(np.concatenate([kept[0][0], kept[1][0]]))), len(labels)
        parts: list[Any] = []
        for (features, slots, weights), size in zip(kept, (k, k * k)):
            keys = np.searchsorted(used, features) * size + slots
            order = np.argsort(keys, kind="stable")
            parts += [SparseLayer.of(keys[order], len(used), size), weights[order]]
        return cls(labels, [names[f] for f in used.tolist()], width, transitions, *parts)

    @classmethod
    def from_mappings(cls, labels: States, state: Any, transition: Any, edge: Any) -> Self:
        """Read weights that were given by hand. See `ChainCRF.from_weights`."""
        ids: dict[str, int] = {}
        layers = (
            _read_entries(state, ("feature", "label"), labels, ids),
            _read_entries(edge, ("feature", "previous", "label"), labels, ids),
        )
        _, slots, weights = _read_entries(transition, ("previous", "label"), labels, ids)
        transitions = np.zeros((len(labels), len(labels)))
        transitions.flat[slots] = weights
        return cls.from_entries(labels, list(ids), None, transitions, *layers)

    def column_axis(self) -> Axis | None:
        return Axis("the columns that the CRF learned from", self.columns) if self.columns else None

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self.names)

    @cached_property
    def _links(self) -> Links:
        return Links(self.transitions)

    def batch(self, sequences: list[Any], number: int | None = None) -> Batch:
        """Score some sequences. A feature that has no weights is the same as none."""
        tokens = self._vocabulary.encode(sequences, number)
        if tokens.width != self.width and tokens.first[-1]:
            raise EvidenceError(f"this CRF reads {describe_width(self.width)}, not {describe_width(tokens.width)}")
        links = self._links
        if len(self.edge_weights):
            links = step_links(self.edge.scores(tokens, self.edge_weights), self.transitions)
        return Batch(links, self.state.scores(tokens, self.state_weights), None, tokens.first, number)

    def best_labels(self, sequences: list[Any], number: int | None = None) -> list[State]:
        """Return the most probable labels of some sequences, end to end."""
        path = self._best_in_one_call(*joined(sequences))
        if path is None:
            path, _ = self.batch(sequences, number).viterbi()
        return [*map(self.labels.__getitem__, path.tolist())]

    def _best_in_one_call(self, tokens: Any, first: Ints) -> Ints | None:
        """The usual case, once there has been enough work to be worth compiling it."""
        if self.width is not None or len(self.edge_weights):
            return None
        run = tagging.best_labels.prepare(len(tokens) * (100 + 12 * len(self.labels)), MAXIMIZE=True, IN_LOGS=True)
        if not (is_compiled(run) and (given := self._vocabulary.for_kernels(tokens))):
            return None
        layer, links = (self.state.start, self.state.slots, self.state_weights), self._links
        path = np.empty(len(tokens), np.int64)
        return path if run(*given, layer, (links.forward_logs, links.arriving, links.ends), first, path) else None

    def listed(self, layer: SparseLayer, weights: Floats, chosen: Ints) -> list[FeatureWeight]:
        """Name some entries of a layer."""
        before, after = np.divmod(layer.slots[chosen], len(self.labels))
        rows = zip(layer.features()[chosen].tolist(), before.tolist(), after.tolist(), weights[chosen].tolist())
        return [
            FeatureWeight(self.names[f], self.labels[i] if layer is self.edge else None, self.labels[j], weight)
            for f, i, j, weight in rows
        ]

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}


def _read_entries(
    given: Mapping[Any, float], form: tuple[str, ...], labels: States, ids: dict[str, int]
) -> tuple[Ints, Ints, Floats]:
    """Return the features, slots and weights of a mapping whose keys have this form. New features join `ids`."""
    number, has_feature = {label: i for i, label in enumerate(labels)}, form[0] == "feature"
    features, slots = [], []
    for key, weight in given.items():
        fits = isinstance(key, tuple) and len(key) == len(form)
        if not fits or (has_feature and not isinstance(key[0], str)):
            raise ModelError(f"the key {key!r} must be ({', '.join(form)}); features are strings")
        *previous, label = own = key[1:] if has_feature else key
        if unknown := [name for name in own if name not in number]:
            raise ModelError(f"the key {key!r} has the unknown label {unknown[0]!r}")
        is_finite = isinstance(weight, Real) and abs(weight) <= LARGEST_VALUE
        if not is_finite and (has_feature or weight != -np.inf):
            raise ModelError(f"the weight of {key!r} is {weight!r}, but must be within ±{LARGEST_VALUE}")
        features.append(ids.setdefault(key[0], len(ids)) if has_feature else 0)
        slots.append(number[label] + (len(labels) * number[previous[0]] if previous else 0))
    return np.array(features, np.int64), np.array(slots, np.int64), np.fromiter(given.values(), float)


def step_links(edge_scores: Floats, transitions: Floats) -> Links:
    """Return a table for each step: the shared transitions, plus what the token's own features add."""
    tables = edge_scores.reshape(-1, *transitions.shape)
    tables += transitions
    return Links(tables)
