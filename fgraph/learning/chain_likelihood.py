"""The objective of a linear-chain CRF: the sum over sequences of log Z(x) - score(x, y).

Its gradient is each feature's expected count under the model, less its count in the data.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np

from ..core.labels import Axis
from ..core.sequences import check_same_items, check_same_lengths, distinct, many_sequences
from ..errors import EvidenceError
from ..inference.chains.batch import Batch, piece_size
from ..inference.chains.crf_weights import CRFWeights, SparseLayer, step_links
from ..inference.chains.links import Links
from ..inference.chains.tokens import Tokens, describe_width, encode, in_groups
from ..runtime.arrays import Flags, Floats, Ints, spans, starts
from ..runtime.jobs import Team
from ..runtime.threads import parallel_map


class _Piece:
    """Some of the training sequences. They number their own features, so that their weights fit in a cache."""

    def __init__(self, tokens: Tokens, labels: Ints, k: int) -> None:
        self.features, ids = np.unique(tokens.ids, return_inverse=True)
        self.tokens, self.labels, self.k = tokens._replace(ids=ids.astype(np.uint32)), labels, k
        self.steps = np.delete(np.arange(len(labels) + 1), tokens.first)  # the tokens that follow another
        self.pairs = labels[self.steps - 1] * k + labels[self.steps]

    def seen(self, on_edge: Flags) -> list[tuple[Ints, Ints]]:
        """Return the (feature, label) and the (feature, pair of labels) that occur, as keys with their counts."""
        features = self.features[self.tokens.ids].astype(np.int64)
        token = self.tokens.owners
        pair = np.full(len(self.labels), -1)
        pair[self.steps] = self.pairs
        state = ~on_edge[features]
        edge = ~state & (pair[token] >= 0)
        state_keys = features[state] * self.k + self.labels[token[state]]
        edge_keys = features[edge] * self.k**2 + pair[token[edge]]
        return [np.unique(each, return_counts=True) for each in (state_keys, edge_keys)]

    def adopt(self, layers: list[SparseLayer], offsets: Ints) -> None:
        """Take the rows of the whole model's layers that these sequences use. `places` finds their weights."""
        self.layers, places = [], []
        for (start, slots, width), offset in zip(layers, offsets):
            sizes = (start[self.features + 1] - start[self.features]).astype(np.int64)
            entries = spans(start[self.features].astype(np.int64), sizes)
            self.layers.append(SparseLayer(starts(sizes).astype(np.uint32), slots[entries], width))
            places.append(offset + entries)
        self.places = np.concatenate(places)
        # With features that have equally many weights side by side, the processor can predict the inner loop.
        owners, ids, values, _, _ = self.tokens
        weight_counts = np.diff(self.layers[0].start + self.layers[1].start).astype(np.uint16)
        order = np.argsort(weight_counts[ids], kind="stable")
        self.tokens = self.tokens._replace(
            owners=owners[order], ids=ids[order], values=values[order] if len(values) else values
        )

    def evaluate(self, weights: Floats, shared: Links) -> tuple[float, Floats, Floats]:
        """Return the loss, and its gradient for the weights at `places` and for the transitions."""
        (state, edge), own, every = self.layers, weights.take(self.places), np.arange(len(self.labels))
        nodes, links = state.scores(self.tokens, own[: len(state.slots)]), shared
        if len(edge.slots):
            links = step_links(edge.scores(self.tokens, own[len(state.slots) :]), shared.edges[0])
        log_z, by_node, by_pair = Batch(links, nodes, None, self.tokens.first).posterior(pairs=True)
        taken = links.into(self.steps) * self.k**2 + self.pairs
        loss = log_z.sum() - nodes[every, self.labels].sum() - links.edges.take(taken).sum()
        by_pair = np.ascontiguousarray(by_pair).reshape(-1, self.k**2)
        by_node[every, self.labels] -= 1.0
        np.subtract.at(by_pair.reshape(-1), taken, 1.0)
        gradient = state.gradient(self.tokens, by_node)
        if len(edge.slots):
            gradient = np.concatenate([gradient, edge.gradient(self.tokens, by_pair)])
        return float(loss), gradient, by_pair.sum(axis=0)


class ChainLikelihood:
    """The objective, as a function of one vector: the state weights, the edge weights and the transitions."""

    def __init__(
        self, X: Any, y: Any, *, all_pairs: bool, transitions: str, min_count: int, edge_prefix: str | None
    ) -> None:
        self._read(X, y, edge_prefix is not None)
        on_edge = np.zeros(len(self.names), bool)
        if edge_prefix is not None:
            on_edge[:] = [name.startswith(edge_prefix) for name in self.names]
        k, seen = len(self.labels), parallel_map(lambda piece: piece.seen(on_edge), self.pieces)
        self.layers = [
            SparseLayer.of(_chosen(found, width, min_count, all_pairs), len(self.names), width)
            for found, width in zip(zip(*seen), (k, k * k))
        ]
        self.moves = np.arange(0 if transitions == "none" else k * k)
        if transitions == "seen":
            self.moves = np.unique(np.concatenate([piece.pairs for piece in self.pieces]))
        self.offsets = starts([*(len(layer.slots) for layer in self.layers), len(self.moves)])
        self.size = int(self.offsets[-1])
        parallel_map(lambda piece: piece.adopt(self.layers, self.offsets), self.pieces)

    def _read(self, X: Any, y: Any, per_step: bool) -> None:
        check_same_items(X, y)
        given, self.columns = many_sequences(y), Axis("the columns")
        self.labels = distinct(given.items, "labels")
        numbers = given.numbered("label", self.labels)
        k, ids = len(self.labels), defaultdict[str, int](count().__next__)
        groups = in_groups(X, piece_size(k, per_step), self.columns)
        parts = [encode(group, lambda names: map(ids.__getitem__, names), number) for number, group in groups]
        lengths = [size for tokens in parts for size in np.diff(tokens.first).tolist()]
        check_same_lengths(starts(lengths), given.first, "tokens")
        parts = [tokens for tokens in parts if tokens.first[-1]]
        if len(widths := {tokens.width for tokens in parts}) > 1:
            raise EvidenceError(f"the tokens mix {' and '.join(sorted(map(describe_width, widths)))}")
        self.names, self.width = list(ids), widths.pop()
        bounds = starts([tokens.first[-1] for tokens in parts])
        labels = np.split(numbers, bounds[1:-1])
        self.pieces = Team(parallel_map(lambda pair: _Piece(*pair, k), [*zip(parts, labels)]))

    def __call__(self, weights: Floats) -> tuple[float, Floats]:
        links, gradient = Links(self._transitions(weights)), np.zeros(self.size)
        losses, by_place, by_move = zip(*self.pieces.each("evaluate", weights, links))
        for piece, part in zip(self.pieces, by_place):  # in a fixed order, whatever the threads did
            np.add.at(gradient, piece.places, part)
        gradient[self.offsets[2] :] = np.sum(by_move, axis=0)[self.moves]
        return sum(losses), gradient

    def feature_sizes(self) -> Floats | None:
        """Return the largest size of each weight's feature, or None if they are all 1."""
        if not any(len(piece.tokens.values) for piece in self.pieces):
            return None
        largest = np.zeros(len(self.names))
        for piece in self.pieces:
            values = abs(piece.tokens.values) if len(piece.tokens.values) else 1.0
            np.maximum.at(largest, piece.features[piece.tokens.ids], values)
        sizes = np.concatenate([*(largest[layer.features()] for layer in self.layers), np.ones(len(self.moves))])
        return None if np.isin(sizes, (0, 1)).all() else sizes

    def designs(self) -> Iterator[Any]:
        """Yield sparse blocks of rows, with each weight's feature at each token that has its label."""
        from scipy.sparse import csr_array, diags_array

        for piece in self.pieces:
            owners, ids, values, _, _ = piece.tokens
            entries = values if len(values) else np.ones(len(ids)), (owners, piece.features[ids])
            tokens = csr_array(entries, (len(piece.labels), len(self.names)))
            for layer, offset in zip(self.layers, self.offsets):
                for slot in np.unique(layer.slots):
                    own = np.flatnonzero(layer.slots == slot)
                    places = layer.features()[own], offset + own
                    yield tokens @ csr_array((np.ones(len(own)), places), (len(self.names), self.size))
            steps = np.bincount(piece.pairs, minlength=len(self.labels) ** 2)[self.moves]
            yield diags_array(np.r_[np.zeros(self.offsets[2]), np.sqrt(steps + 1)], format="csr")

    def _transitions(self, weights: Floats) -> Floats:
        table = np.zeros((len(self.labels),) * 2)
        table.flat[self.moves] = weights[self.offsets[2] :]
        return table

    def model(self, weights: Floats) -> CRFWeights:
        """Return the CRF that has these weights."""
        parts = np.split(weights, self.offsets[1:-1])
        entries = [(layer.features(), layer.slots, part) for layer, part in zip(self.layers, parts)]
        model = CRFWeights.from_entries(self.labels, self.names, self.width, self._transitions(weights), *entries)
        model.columns = self.columns.labels if self.width and isinstance(self.columns.labels, tuple) else None
        return model


def _chosen(found: Any, width: int, min_count: int, all_pairs: bool) -> Ints:
    """Return the keys, feature * width + slot, that get a weight."""
    keys, counts = map(np.concatenate, zip(*found))
    if all_pairs:
        features = np.flatnonzero(np.bincount(keys // width, counts) >= min_count)
        return (features[:, None] * width + np.arange(width)).ravel()
    if min_count > 1:
        keys = np.repeat(keys, np.minimum(counts, min_count))
    keys, counts = np.unique(keys, return_counts=True)
    return keys[counts >= min_count]
