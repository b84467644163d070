"""Factor types that users define by their message rule."""

import math
from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from ..errors import ModelError
from ..runtime.arrays import Floats, Ints
from .potentials import Potential, Shape, Table, check_table_size, read_values
from .rules import GIVEN, Rule


class CustomFactor(Potential):
    """A factor type of your own: subclass this and write `messages`.

    Belief propagation calls only that rule. The other methods get the factor's values from it too, by sending
    it messages that are certain of one assignment. This factor says that all its variables are equal:

    >>> class AllEqual(fg.CustomFactor):
    ...     def messages(self, incoming, maximize):
    ...         return [sum(incoming[:i] + incoming[i + 1 :]) for i in range(len(incoming))]
    >>> g = fg.FactorGraph()
    >>> x = g.add_variables("x", shape=50, states=3)
    >>> g.add_factor(x, AllEqual())
    >>> g.add_factor([x[0]], [1, 1, 2])
    >>> fg.loopy_bp(g)[x[49]].values
    array([0.25, 0.25, 0.5 ])
    """

    may_change = True

    @abstractmethod
    def messages(self, incoming: list[Floats], maximize: bool) -> Sequence[Floats]:
        """Return the log message to each variable, given the log message from each.

        Each is an array [cases, states]; treat every case alike. Message i is, for each state of variable i, the
        log of the sum (with `maximize`, the maximum) of the factor times the other incoming messages. Do not
        normalise it, or log Z will be off. An impossible state has -inf.
        """

    def checked_messages(self, incoming: list[Floats], maximize: bool) -> list[Floats]:
        shapes = [message.shape for message in incoming]
        try:
            outgoing = [read_values(None, message, None)[0] for message in self.messages(incoming, maximize)]
            if [message.shape for message in outgoing] != shapes:
                raise ModelError(f"expected shapes {shapes}, but got {[message.shape for message in outgoing]}")
        except ModelError as error:
            raise ModelError(f"the messages of {type(self).__name__}: {error}") from None
        return outgoing

    def _check_rule(self, shape: Shape, maximize: bool) -> None:
        """Try the rule on arbitrary messages, for the slips that would otherwise give plausible wrong numbers."""
        incoming = [np.sin(np.arange(2.0 * k) + axis).reshape(2, k) for axis, k in enumerate(shape)]
        shifts, reduce = np.cos(np.arange(len(shape))), np.max if maximize else np.logaddexp.reduce
        sent = self.checked_messages([message.copy() for message in incoming], maximize)
        shifted = self.checked_messages([message + shift for message, shift in zip(incoming, shifts)], maximize)
        totals = [reduce(heard + message, axis=1) for heard, message in zip(incoming, sent)]
        if not all(
            np.allclose(new, old + shifts.sum() - own, 1e-7, 1e-7) for new, old, own in zip(shifted, sent, shifts)
        ):
            problem = "do not scale with the other incoming messages; do not normalise them, or use a variable's own"
        elif not np.allclose(totals, totals[0], 1e-7, 1e-7):
            problem = f"do not all come from the same factor (with maximize={maximize})"
        else:
            return
        raise ModelError(f"the messages of {type(self).__name__} {problem}")

    def log_values(self, shape: Shape, states: Ints) -> Floats:
        certain = [np.where(column[:, None] == np.arange(k), 0.0, -np.inf) for column, k in zip(states.T, shape)]
        return self.checked_messages(certain, False)[0][np.arange(len(states)), states[:, 0]]

    def table(self, shape: Shape) -> Table:
        check_table_size(self, shape, 2 * sum(shape))
        self._check_rule(shape, maximize=False)
        return Table(self.log_values(shape, np.indices(shape).reshape(-1, math.prod(shape)).T)[None], is_log=True)

    def rule(self, shape: Shape, maximize: bool) -> Rule:
        self._check_rule(shape, maximize)
        return Rule(GIVEN, np.zeros((1, sum(shape))), 1, len(shape))
