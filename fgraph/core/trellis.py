"""Wide potentials that can be read one variable at a time, with a small memory.

Parity remembers one bit, and a count remembers a number. Such a potential is a trellis: a layered graph whose
paths spell out assignments. That one description gives its messages (forward-backward), its pieces for exact
inference (a chain of hidden memories), and its table.
"""

import math
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from ..errors import ModelError, TooLargeError
from ..runtime.arrays import Floats, Ints, starts
from ..runtime.memory import check_memory
from .locking import Fixed
from .potentials import MAX_TABLE_ENTRIES, Pieces, Potential, Shape, Table, check_table_size
from .rules import TRELLIS, Rule
from .variables import States

# (memory before, state, memory after, log weight or one for each factor)
Move = tuple[Hashable, int, Hashable, Any]
_TRUTH = dict.fromkeys(("true", "yes", "on", "present", "positive", "pos", "+", "是", "有"), 1)
_TRUTH |= dict.fromkeys(("false", "no", "off", "absent", "none", "negative", "neg", "-", "否", "无"), -1)


class Layer(NamedTuple):
    """The arcs for one variable. The memories before and after it are numbered from 0."""

    before: Ints
    state: Ints
    after: Ints
    logs: Floats  # [1 or factors, arcs]
    width: int  # the number of memories after it


class Trellis(Potential, Fixed):
    """The sum over paths of the product of their weights. A subclass gives `moves`, or else `make_layers`."""

    one_path = True  # no assignment has two paths
    binary = True
    true_states: tuple[int, ...] = ()  # once bound to binary variables, which state of each is the true one
    temperatures: tuple[float, ...] = ()  # what its logs have been divided by, in turn
    layers: Sequence[Layer] = ()  # once bound, one for each variable

    def moves(self, axis: int, arity: int, memories: list[Any]) -> Iterable[Move]:
        """Yield the arcs that leave these memories. The first memory is 0, and the last ones count as one."""
        raise NotImplementedError

    def bind(self, layout: Shape, states: Sequence[States]) -> Self:
        if not states or (self.binary and any(len(its) != 2 for its in states)):
            raise ModelError(f"{type(self).__name__} needs variables with two states")
        true_states = tuple(int(not true_first(its)) for its in states) if self.binary else ()
        layers = list(self.make_layers(len(states)))
        for axis, true_state in enumerate(true_states):
            if not true_state:
                layers[axis] = layers[axis]._replace(state=1 - layers[axis].state)
        return self._changed(layers=layers, true_states=true_states, temperatures=())

    def make_layers(self, arity: int) -> Iterator[Layer]:
        """Follow the moves from the first memory, and number the memories that they reach."""
        memories = [0]
        for axis in range(arity):
            moves: list[Move] = list(self.moves(axis, arity, memories)) or [(memories[0], 0, 0, -np.inf)]
            before, state, after, weights = zip(*moves)
            after = after if axis < arity - 1 else (0,) * len(moves)
            old, new = ({memory: i for i, memory in enumerate(dict.fromkeys(side))} for side in (memories, after))
            logs = np.array([weights], float) if all(np.isscalar(w) for w in weights) else _by_factor(weights)
            arrays = [np.array(column, np.int64) for column in ([*map(old.get, before)], state, [*map(new.get, after)])]
            yield Layer(arrays[0], arrays[1], arrays[2], logs, len(new))
            memories = list(new)

    def table_count(self) -> int:
        return max(len(layer.logs) for layer in self.layers)

    def _with_logs(self, change: Any) -> Self:
        return self._changed(layers=[layer._replace(logs=change(layer.logs)) for layer in self.layers])

    def pick(self, factor: int) -> Self:
        return self._with_logs(lambda logs: logs if len(logs) == 1 else logs[factor : factor + 1])

    def tempered(self, shape: Shape, temperature: float) -> Potential:
        if not self.one_path:
            return super().tempered(shape, temperature)
        other = self._with_logs(lambda logs: logs / temperature)
        return other._changed(temperatures=(*self.temperatures, float(temperature)))

    def log_values(self, shape: Shape, states: Ints) -> Floats:
        forward = np.zeros((1, len(states)))  # [memories, factors]
        for layer, column in zip(self.layers, states.T):
            terms = np.where(layer.state[:, None] == column, forward[layer.before] + layer.logs.T, -np.inf)
            forward = np.full((layer.width, len(states)), -np.inf)
            np.logaddexp.at(forward, layer.after, terms)
        return forward[0]

    def table(self, shape: Shape) -> Table:
        check_table_size(self, shape, max(layer.width for layer in self.layers))
        forward = np.zeros((1, self.table_count(), 1))  # [memories, factors, assignments so far]
        for layer, k in zip(self.layers, shape):
            terms = forward[layer.before] + layer.logs.T[:, :, None]
            longer = np.full((layer.width, k, *forward.shape[1:]), -np.inf)
            np.logaddexp.at(longer, (layer.after, layer.state), terms)
            forward = np.moveaxis(longer, 1, -1).reshape(layer.width, forward.shape[1], -1)
        return Table(forward[0], is_log=True)

    def rule(self, shape: Shape, maximize: bool) -> Rule:
        if maximize and not self.one_path:  # the best path is not the best assignment
            return super().rule(shape, maximize)
        check_memory(250 * sum(len(layer.state) for layer in self.layers), f"the messages of {self._title(shape)}")
        node, row = starts([1, *(layer.width for layer in self.layers)]), starts(shape)
        arcs = np.concatenate(
            [
                np.column_stack([node[i] + layer.before, row[i] + layer.state, node[i + 1] + layer.after])
                for i, layer in enumerate(self.layers)
            ]
        )
        count = self.table_count()
        logs = np.hstack([np.broadcast_to(layer.logs, (count, len(layer.state))) for layer in self.layers])
        layout = (int(node[-1]), *arcs.ravel().tolist())
        return Rule(TRELLIS, logs, 2 * int(node[-1]) + sum(shape), len(shape), layout)

    def pieces(self, shape: Shape) -> Pieces:
        arity, widths, tables = len(shape), [1, *(layer.width for layer in self.layers)], []
        entries = sum(map(math.prod, zip(widths, shape, widths[1:]))) * self.table_count()
        if entries > MAX_TABLE_ENTRIES:
            raise TooLargeError(
                f"exact inference on {self._title(shape)} needs tables of 2^{math.log2(entries):.4g} entries; "
                "try loopy_bp, which is exact on a tree"
            )
        for axis, layer in enumerate(self.layers):
            logs = np.full((widths[axis], shape[axis], layer.width, len(layer.logs)), -np.inf)
            np.logaddexp.at(logs, (layer.before, layer.state, layer.after), layer.logs.T)
            table = Table(np.ascontiguousarray(logs.reshape(-1, len(layer.logs)).T), is_log=True)
            scope = [arity + axis - 1] * (axis > 0) + [axis] + [arity + axis] * (axis < arity - 1)
            tables.append((scope, table))
        return Pieces(widths[1:-1], tables, self.one_path)

    def _title(self, shape: Shape) -> str:
        return f"{type(self).__name__} over {len(shape):,} variables"


def true_first(states: States) -> bool:
    """Return whether the names of two states say that the first is true, as in ("yes", "no") or ("ill", "none")."""
    first, second = (str(state).lower().removesuffix(".0") for state in states)
    return (first, second) in (("1", "0"), ("t", "f"), ("y", "n")) or _TRUTH.get(first, 0) > _TRUTH.get(second, 0)


def _by_factor(weights: Sequence[Any]) -> Floats:
    return np.column_stack(np.broadcast_arrays(*map(np.atleast_1d, weights))).astype(float)
