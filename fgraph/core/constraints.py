"""Logical and counting factors, which may span hundreds of variables.

In the binary ones a variable's second state means true, unless their names say otherwise, as ("yes", "no") do.
"""

from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np

from ..errors import EvidenceError, ModelError, TooLargeError
from ..runtime.memory import check_memory
from .inputs import as_floats
from .labels import Axis, check_same_index, in_order, index_of
from .locking import locked
from .potentials import Pieces, Shape, Table, log, per_factor, read_values
from .rules import Rule
from .trellis import Layer, Move, Trellis
from .variables import States, state_index

MOST_COUNTS = 2**26


class Parity(Trellis):
    """Weight 1 if an even number of the variables are true (an odd number, with `odd=True`), else 0.

    >>> g = fg.FactorGraph()
    >>> x = g.add_variables("x", shape=200)
    >>> g.add_factor(x, fg.Parity())
    >>> round(fg.log_partition(g) / math.log(2), 6)
    199.0
    """

    def __init__(self, odd: bool = False) -> None:
        if not isinstance(odd, (Integral, np.bool_)) or odd not in (0, 1):
            raise ModelError(f"odd must be True or False, not {odd!r}")
        self.odd: int = int(odd)

    def moves(self, axis: int, arity: int, memories: list[Any]) -> Iterator[Move]:
        for parity in memories:
            for bit in (0, 1):
                if axis < arity - 1 or parity ^ bit == self.odd:
                    yield parity, bit, parity ^ bit, 0.0

    def rule(self, shape: Shape, maximize: bool) -> Rule:
        odd_indices = int(self.log_values(shape, np.zeros((1, len(shape)), np.int64))[0] < 0)
        # Flipping any one bit mends the parity, so small inputs never multiply in a message's largest term.
        return super().rule(shape, maximize)._replace(depth=1, parity=odd_indices)


class Or(Trellis):
    """Weight 1 if the last variable is the OR of the others, else 0.

    >>> g = fg.FactorGraph()
    >>> x = g.add_variables("x", shape=4)
    >>> g.add_factor(x, fg.Or())
    >>> fg.infer(g)[x[3]].values
    array([0.125, 0.875])
    """

    conditional = True
    _decisive = 1  # one input in this state puts the output in it

    def moves(self, axis: int, arity: int, memories: list[Any]) -> Iterator[Move]:
        for decided in memories:
            for state in (0, 1):
                if axis < arity - 1 or (state == self._decisive) == decided:
                    yield decided, state, decided or state == self._decisive, 0.0


class And(Or):
    """Weight 1 if the last variable is the AND of the others, else 0.

    >>> g = fg.FactorGraph()
    >>> x = g.add_variables("x", shape=4)
    >>> g.add_factor(x, fg.And())
    >>> fg.infer(g)[x[3]].values
    array([0.875, 0.125])
    """

    _decisive = 0


class NoisyOr(Trellis):
    """P(last variable | the others), where true cause i makes it true with `probabilities[i]`, independently.

    `leak` is the chance that it is true with no cause. For many factors, both may have one row for each.

    >>> bn = fg.BayesianNetwork()
    >>> bn.add_cpd("flu", table=[0.9, 0.1])
    >>> bn.add_cpd("malaria", table=[0.99, 0.01])
    >>> bn.add_cpd("fever", ["flu", "malaria"], fg.NoisyOr([0.8, 0.9]))
    >>> round(bn.cpd("fever")[1, 1, 1], 6)
    0.98
    """

    conditional = True
    one_path = False

    def __init__(self, probabilities: Any, leak: Any = 0.0) -> None:
        self._causes = Axis("the causes")
        self.probabilities = locked(as_floats(probabilities, [self._causes]))
        self.leak = locked(as_floats(leak))
        if not all(((p >= 0) & (p <= 1)).all() for p in (self.probabilities, self.leak)):
            raise ModelError("the probabilities and the leak of NoisyOr must be from 0 to 1")

    def matched(self, axes: Sequence[Axis]) -> Self:
        if self._causes.labels is None:
            return self
        causes = Axis("the causes", [axis.name for axis in axes[:-1]])
        return self._changed(probabilities=self.probabilities[..., causes.order(self._causes)])

    def bind(self, layout: Shape, states: Sequence[States]) -> Self:
        if len(states) < 2:
            raise ModelError("NoisyOr needs at least one cause, followed by the effect")
        probabilities = per_factor(np.asarray(self.probabilities), layout, (len(states) - 1,))
        flat = self._changed(probabilities=probabilities, leak=per_factor(np.asarray(self.leak), layout, ()))
        return Trellis.bind(flat, layout, states)

    def moves(self, axis: int, arity: int, memories: list[Any]) -> Iterator[Move]:
        chance = self.leak[:, 0] if axis == arity - 1 else self.probabilities[:, axis]
        with np.errstate(divide="ignore"):
            fires, fails = np.log(chance), np.log1p(-chance)
        if axis == arity - 1:
            yield from [(0, 0, 0, fails), (0, 1, 0, fires), (1, 1, 0, 0.0)]
        else:  # the memory is whether some cause has fired
            yield from [(0, 0, 0, 0.0), (0, 1, 0, fails), (0, 1, 1, fires)]
            yield from [(1, 0, 1, 0.0), (1, 1, 1, 0.0)] if axis else []


class Cardinality(Trellis):
    """Weight `weights[c]` if c of the variables are true. Counts beyond the list have weight 0.

    >>> g = fg.FactorGraph()
    >>> g.add_factor(g.add_variables("x", shape=3), fg.Cardinality([1, 0, 0, 5]))
    >>> round(fg.partition_function(g), 9)
    6.0
    """

    def __init__(self, weights: Any) -> None:
        counts = Axis("the counts")
        self.weights = locked(read_values(weights, None, None, [counts])[0])
        if self.weights.ndim != 1 or not isinstance(counts.labels, range | None):
            raise ModelError("Cardinality takes a list of weights, for the counts 0, 1, ...")
        allowed = np.flatnonzero(self.weights)
        self._fewest, self._most = (int(allowed[0]), int(allowed[-1])) if len(allowed) else (2**62, -1)

    def bind(self, layout: Shape, states: Sequence[States]) -> Self:
        n = len(states)
        if (size := n * min(self._most + 1, n + 1, n - self._fewest + 1)) > MOST_COUNTS:
            raise TooLargeError(
                f"{type(self).__name__} over {n:,} variables would keep {size:,} partial counts, and the limit is "
                f"{MOST_COUNTS:,}; count over smaller groups of variables"
            )
        check_memory(64 * size, f"{type(self).__name__} over {n:,} variables")
        return super().bind(layout, states)

    def make_layers(self, arity: int) -> Iterator[Layer]:
        """The memory is the count so far, among those that can still end well."""
        if self._fewest > arity:
            zero = np.zeros(1, np.int64)
            yield from [Layer(zero, zero, zero, np.full((1, 1), -np.inf), 1)] * arity
            return
        low = high = 0
        for left in range(arity)[::-1]:
            before, bit = np.divmod(np.arange(2 * (high - low + 1)), 2)
            counts = low + before + bit
            low, high = max(self._fewest - left, 0), min(high + 1, self._most)
            kept = (low <= counts) & (counts <= high)
            before, bit, counts = before[kept], bit[kept], counts[kept]
            if left:
                yield Layer(before, bit, counts - low, np.zeros((1, len(bit))), high - low + 1)
            else:
                yield Layer(before, bit, 0 * counts, log(self.weights[counts])[None], 1)


def _count(k: int) -> int:
    if not isinstance(k, Integral) or not 0 <= k < 2**24:
        raise ModelError(f"the count must be a whole number from 0 up, not {k!r}")
    return int(k)


class Exactly(Cardinality):
    """Weight 1 if exactly k of the variables are true, else 0.

    >>> g = fg.FactorGraph()
    >>> g.add_factor(g.add_variables("x", shape=100), fg.Exactly(3))
    >>> round(fg.partition_function(g)) == math.comb(100, 3)
    True
    """

    def __init__(self, k: int) -> None:
        super().__init__(np.arange(_count(k) + 1) == k)


class AtMost(Cardinality):
    """Weight 1 if at most k of the variables are true, else 0.

    >>> g = fg.FactorGraph()
    >>> g.add_factor(g.add_variables("x", shape=100), fg.AtMost(1))
    >>> round(fg.partition_function(g))
    101
    """

    def __init__(self, k: int) -> None:
        super().__init__(np.ones(_count(k) + 1))


class Allowed(Trellis):
    """A sparse factor: the listed assignments, given by state names, have `weights` (or 1), and all others 0.

    >>> g = fg.FactorGraph()
    >>> x = g.add_variables("x", shape=3, states=list("abcdefghijklmnopqrstuvwxyz"))
    >>> g.add_factor(x, fg.Allowed(["cat", "cot", "dog"], weights=[2, 1, 1]))
    >>> round(fg.infer(g, {x[1]: "o"})[x[0]]["d"], 6)
    0.5
    """

    binary = False

    def __init__(self, assignments: Any, weights: Any = None) -> None:
        check_same_index(index_of(assignments), index_of(weights), "the assignments and their weights")
        self._columns = Axis("the variables")
        if hasattr(assignments, "iloc"):
            assignments = assignments.reset_index(drop=True).astype(object)
            weights = weights if index_of(weights) is None else weights.to_numpy()
        rows = in_order(assignments, [self._columns])
        self.assignments = tuple(map(tuple, rows.tolist() if isinstance(rows, np.ndarray) else rows))
        self.weights = locked(
            np.ones(len(self.assignments)) if weights is None else read_values(weights, None, None)[0]
        )
        if not self.assignments or self.weights.shape != (len(self.assignments),):
            raise ModelError("Allowed needs at least one assignment, and one weight for each")
        self.rows: list[tuple[int, ...]] = []

    def matched(self, axes: Sequence[Axis]) -> Self:
        order = Axis("the variables", [axis.name for axis in axes]).order(self._columns)
        if isinstance(order, slice):
            return self
        return self._changed(assignments=tuple(tuple(row[i] for i in order) for row in self.assignments))

    def bind(self, layout: Shape, states: Sequence[States]) -> Self:
        seen: dict[tuple[int, ...], int] = {}
        for i, row in enumerate(self.assignments):
            if len(row) != len(states):
                raise ModelError(f"allowed assignment {i} has {len(row)} states for {len(states)} variables")
            try:
                indices = tuple(state_index(f"at axis {axis}", *pair) for axis, pair in enumerate(zip(states, row)))
            except EvidenceError as error:
                raise ModelError(f"allowed assignment {i}: {error}") from None
            if seen.setdefault(indices, i) != i:
                raise ModelError(f"allowed assignments {seen[indices]} and {i} are the same")
        return Trellis.bind(self._changed(rows=list(seen)), layout, states)

    def moves(self, axis: int, arity: int, memories: list[Any]) -> Iterator[Move]:
        logs = log(self.weights).tolist()
        for i, row in enumerate(self.rows):  # the memory is which assignment the path spells
            yield (i if axis else 0), row[axis], i, 0.0 if axis else logs[i]

    def pieces(self, shape: Shape) -> Pieces:
        """One hidden variable says which assignment holds, and each variable must agree with it."""
        rows, which = np.array(self.rows), len(shape)
        tables = [([which], Table(self.layers[0].logs, is_log=True))]
        for axis, k in enumerate(shape):
            tables.append(
                ([which, axis], Table(1.0 * (rows[:, axis, None] == np.arange(k)).reshape(1, -1), is_log=False))
            )
        return Pieces([len(rows)], tables)
