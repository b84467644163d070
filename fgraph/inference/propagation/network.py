"""Seat like factors in batches, and like variables too, and connect the two."""

from functools import cached_property, partial
from operator import call

import numpy as np

from ...core.custom import CustomFactor
from ...core.rules import GIVEN, TABLE
from ...errors import TooLargeError
from ...runtime.arrays import Floats, Ints, spans, starts
from ...runtime.lanes import LANES
from ...runtime.memory import byte_size, default_memory_limit
from ...runtime.threads import parallel_map
from . import message_updates as bp
from .rules import Factors
from .wiring import levels, seat_parameters, unseat, wire

_WORTH_UNROLLING = 2**17
_REGIONS = 8


def empty_rows(count: int) -> Floats:
    """Return an array [count, LANES] that starts on a cache line, so that no vector straddles two."""
    raw = np.empty(count * LANES + 8)
    return raw[-raw.ctypes.data % 64 // 8 :][: count * LANES].reshape(count, LANES)


def _seat(kinds: Ints, items: Ints) -> Ints:
    """Return the items, which come sorted by kind, as [batches, LANES], with one kind in a batch and -1 for none."""
    runs = np.split(items, np.flatnonzero(kinds[1:] != kinds[:-1]) + 1)
    return np.concatenate([part for run in runs for part in (run, np.full(-len(run) % LANES, -1))]).reshape(-1, LANES)


def _filled(seated: Ints) -> Ints:
    """Return the number of lanes in use in each batch."""
    return LANES - np.bincount(np.flatnonzero(seated < 0) // LANES, minlength=len(seated))


def _seats(seated: Ints, count: int) -> Ints:
    """Return the seat (batch * LANES + lane) of each item, or -1."""
    seats = np.full(count + 1, -1)
    seats[seated.ravel()] = np.arange(seated.size)
    return seats[:count]


def _stable_order(keys: Ints) -> Ints:
    return np.argsort(keys.astype(np.uint16) if keys.max(initial=0) < 2**16 else keys, kind="stable")  # a radix sort


class Wiring:
    """A `Network`, the tasks of one sweep over it, and the way back to the model's factors and variables.

    `sequence` is the order of the factors in a sequential schedule.
    """

    def __init__(self, factors: Factors, sequence: Ints | None = None) -> None:
        self.factors, self.packed = factors, factors.packed
        variable_batches, variable_seats = self._seat_variables()
        self._seat_factors(sequence, variable_seats)
        factor_batches, layouts, writes, (message_rows, slot_rows, param_rows) = self._describe_batches()
        edge_rows, weighted = int(variable_batches[:, bp.DEGREE].sum()), len(factors.rho) > 0
        self._check_size(message_rows + 2 * param_rows + self.scratch_rows)
        self.message_rows = message_rows
        self.work = LANES * (4 * message_rows + int(factor_batches[:, bp.PARAM_ROWS].sum()))
        self.net = bp.MessageGraph(
            factor_batches,
            layouts,
            params=empty_rows(param_rows),
            slots=np.empty((slot_rows, LANES), np.uint32),
            slot_rho=np.ones((slot_rows * weighted, LANES)),
            variable_batches=variable_batches,
            edges=np.zeros((edge_rows, LANES), np.uint32),  # the first rows of messages are the constant 1
            edge_rho=np.ones((edge_rows * weighted, LANES)),
        )
        self.message_places = np.zeros(len(self.packed.scopes[1]), np.uint32)  # for each item of the packed scopes
        self.custom = np.flatnonzero(factor_batches[:, bp.KIND] == GIVEN)  # batches with a user's own rule
        seated = self.seated.ravel()
        variables = self.packed.cards, seated, variable_seats, self.belief_places
        connect = partial(wire.prepare(5 * LANES * slot_rows), self.net, *self.packed.scopes, *variables)
        fill = partial(seat_parameters.prepare(LANES * param_rows), self.net, seated, factors.params)
        jobs = [partial(connect, factors.rho, self.message_places), partial(fill, factors.param_first, writes)]
        if param_rows > 4096:
            parallel_map(call, jobs)
        else:
            for job in jobs:
                job()

    @cached_property
    def constants(self) -> dict[str, int]:
        """What the kernels may take as fixed. Compiling for one small shape pays only on a large model."""
        groups, cards = self.factors.groups, self.packed.cards
        arities = {len(block.shape) for block, _ in groups}
        fixed = self.work > _WORTH_UNROLLING and len(arities) == 1 and cards.min() == cards.max() <= 4 >= max(arities)
        structured, reweighted = any(rule.kind != TABLE for _, rule in groups), len(self.factors.rho) > 0
        plain = fixed and not (structured or reweighted)
        return {
            "STRUCTURED": structured,
            "REWEIGHTED": reweighted,
            "POSITIVE": bool(plain and self.factors.params.min() > np.log(self.factors.floor)),
            "ARITY": arities.pop() if fixed else 0,
            "STATES": int(cards[0]) if fixed else 0,
        }

    def _seat_factors(self, sequence: Ints | None, variable_seats: Ints) -> None:
        """Set `seated`, and the tasks: a run of lanes in one batch, whose factors may be updated together."""
        group = self.factors.group
        chosen = np.flatnonzero(group >= 0) if sequence is None else sequence[group[sequence] >= 0]
        if sequence is not None:
            level = np.full(len(group) + 1, -1)
            level[chosen] = levels.prepare(5 * len(chosen))(len(self.packed.cards), *self.packed.scopes, chosen)
            chosen = chosen[_stable_order(level[chosen])]
        elif len(chosen) > 4096:
            chosen = self._by_region(chosen, variable_seats)
        kinds = group[chosen]
        if (kinds[1:] < kinds[:-1]).any():
            order = _stable_order(kinds)
            kinds, chosen = kinds[order], chosen[order]
        self.seated = _seat(kinds, chosen)
        filled = _filled(self.seated)
        self.tasks = self.whole_batches = np.column_stack([np.arange(len(filled)), 0 * filled, filled])
        if sequence is not None:
            by_seat = level[self.seated]
            edges = np.flatnonzero(np.diff(by_seat, prepend=-2))
            lengths, when = np.diff(edges, append=by_seat.size), by_seat.ravel()[edges]
            tasks = np.column_stack([edges // LANES, edges % LANES, edges % LANES + lengths])[when >= 0]
            self.tasks = tasks[_stable_order(when[when >= 0])]

    def _by_region(self, chosen: Ints, variable_seats: Ints) -> Ints:
        """Sort factors by which regions their first two variables are in, so that threads seldom share a cache line."""
        start, scope = self.packed.scopes
        region = (variable_seats // (variable_seats.max() // _REGIONS + 1)).astype(np.uint8)[scope]
        first = start[chosen]
        return chosen[np.argsort(region[first] * _REGIONS + region[1:][first], kind="stable")]

    def _seat_variables(self) -> tuple[Ints, Ints]:
        """Batch the variables by their number of states, with similar degrees together."""
        cards, degree = (self.packed.cards, np.bincount(self.packed.scopes[1], minlength=len(self.packed.cards)))
        for block in self.packed.blocks:
            if len(block.shape) == 1:
                np.subtract.at(degree, block.scopes[:, 0], 1)
        order = _stable_order(cards * (degree.max(initial=0) + 1) + degree)
        seated = _seat(cards[order], order)
        states, most = cards[seated[:, 0]], degree[seated[np.arange(len(seated)), _filled(seated) - 1]]
        row_start, seats = starts(states), _seats(seated, len(cards))
        self.belief_rows = int(row_start[-1])
        self.belief_places = (LANES * row_start[:-1, None] + np.arange(LANES)).ravel()[seats]
        batches = np.column_stack([states, most, row_start[:-1], starts(most)[:-1]])
        self._partly_empty = batches[seated[:, -1] < 0].tolist()
        return batches, seats

    def _describe_batches(self) -> tuple[Ints, Ints, Ints, list[int]]:
        """Return the factor batches, their layouts, those that have parameters of their own, and the row counts."""
        factors, most_states = self.factors, int(self.packed.cards.max(initial=0))
        layouts = [(rule.parity, len(block.shape), *block.shape, *rule.layout) for block, rule in factors.groups]
        facts = [(r.kind, sum(b.shape), r.params.shape[1], len(b.shape), r.work_rows) for b, r in factors.groups]
        group = factors.group[self.seated[:, 0]]
        kind, rows, param_rows, arity, work_rows = np.array(facts, np.int64).reshape(-1, 5)[group].T
        self.scratch_rows = int((3 * rows + work_rows).max(initial=most_states))
        # A batch with the same parameters in every lane as the batch before shares its rows.
        first, own = factors.param_first[self.seated], kind == GIVEN
        own[np.flatnonzero(first[1:] != first[:-1]) // LANES + 1] = True
        own[:1] = True
        message_start, slot_start, param_start = (most_states + starts(rows), starts(arity), starts(own * param_rows))
        at = starts([len(layout) for layout in layouts])[group] + 1
        batches = np.column_stack(
            [kind, at, rows, param_rows, message_start[:-1], slot_start[:-1], param_start[1:] - param_rows]
        )
        words = np.array([word for layout in layouts for word in layout], np.int64)
        return (
            batches,
            words,
            np.flatnonzero(own),
            [int(start[-1]) for start in (message_start, slot_start, param_start)],
        )

    def _check_size(self, rows: int) -> None:
        if rows > 2**20 and (rows * LANES >= 2**32 or 8 * LANES * rows > 1.5 * default_memory_limit()):
            raise TooLargeError(
                f"belief propagation would need {byte_size(8 * LANES * rows)}, which is more than is free"
            )

    @cached_property
    def seats(self) -> Ints:
        """Each factor's seat, or -1 if it is in the prior."""
        return _seats(self.seated, self.packed.factor_count)

    @cached_property
    def weights(self) -> Floats:
        """The parameters as plain weights."""
        return np.exp(self.net.params, out=empty_rows(len(self.net.params)))

    def cuts(self, parts: int, tasks: int) -> Ints:
        """Cut the tasks (whole batches, if parts > 1) and the variable batches into parts of about equal work."""
        if parts == 1:
            return np.array([[0, tasks], [0, len(self.net.variable_batches)]])
        cuts = np.array([np.searchsorted(done, done[-1] * np.arange(parts + 1) // parts) for done in self._work_done])
        return np.minimum(cuts, [[tasks], [len(self.net.variable_batches)]])

    @cached_property
    def _work_done(self) -> tuple[Ints, Ints]:
        factors, variables = self.net.factor_batches, self.net.variable_batches
        return starts(4 * factors[:, bp.ROWS] + factors[:, bp.PARAM_ROWS]), starts(
            variables[:, bp.CARD] * (variables[:, bp.DEGREE] + 2)
        )

    def suits_odds(self) -> bool:
        """Return whether each message can be one ratio: there are only binary pairs, with no weight near zero."""
        return bool(self.constants["POSITIVE"]) and self.constants["ARITY"] == self.constants["STATES"] == 2

    def blank_rows(self) -> tuple[Floats, Floats, Floats, Floats]:
        """Return rows for a log prior, the beliefs, the messages and scratch space.

        Only the prior's empty lanes are filled in: each has just its first state.
        """
        k, scratch = self.belief_rows, self.scratch_rows
        rows = empty_rows(2 * k + scratch + self.message_rows)
        for states, _, row, _ in self._partly_empty:
            rows[row], rows[row + 1 : row + states] = 0.0, -np.inf
        return rows[:k], rows[k : 2 * k], rows[2 * k + scratch :], rows[2 * k : 2 * k + scratch]

    def flat_beliefs(self, beliefs: Floats) -> Floats:
        """Return rows of beliefs as one number for each state of each variable."""
        flat = np.empty(self.packed.state_start[-1])
        unseat.prepare(len(flat))(self.packed.state_start, self.belief_places, beliefs.reshape(-1), flat)
        return flat

    def places(self, items: Ints | None = None) -> tuple[Ints, Ints]:
        """Return where the messages and beliefs lie, state by state, for these items of the packed scopes.

        By default they are all the items that have a message.
        """
        items = np.flatnonzero(self.message_places) if items is None else items
        variables = self.packed.scopes[1][items]
        cards = self.packed.cards[variables]
        steps = LANES * spans(0 * cards, cards)
        return np.repeat(self.message_places[items], cards) + steps, np.repeat(
            self.belief_places[variables], cards
        ) + steps

    def ask_custom_factors(self, net: bp.MessageGraph, state: bp.State, batches: Ints, maximize: bool) -> None:
        """Run the users' own message rules, and leave the results where the kernel will pick them up."""
        if not len(batches):
            return
        groups = self.factors.group[self.seated[batches, 0]]
        for group in np.unique(groups):
            block, info = self.factors.groups[group][0], net.factor_batches[batches[groups == group]]
            assert isinstance(block.potential, CustomFactor)
            first, incoming = starts(block.shape), []
            for axis, k in enumerate(block.shape):
                beliefs = state.beliefs.reshape(-1)[net.slots[info[:, bp.SLOTS] + axis, :, None] + LANES * np.arange(k)]
                sent = state.messages[info[:, bp.MESSAGES, None] + first[axis] + np.arange(k)]
                incoming.append(divided(beliefs, sent.swapaxes(1, 2)).reshape(-1, k))
            outgoing = np.hstack(block.potential.checked_messages(incoming, maximize))
            net.params[info[:, bp.PARAMS, None] + np.arange(first[-1])] = outgoing.reshape(
                len(info), LANES, -1
            ).swapaxes(1, 2)


def divided(a: Floats, b: Floats) -> Floats:
    """Divide in logs, where 0 / 0 is 0."""
    return np.subtract(a, b, out=np.full(a.shape, -np.inf), where=b > -np.inf)
