"""Pack a model for belief propagation: group like factors into batches, and connect them to their variables."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ...core.custom import CustomFactor
from ...core.errors import TooLargeError
from ...core.packing import Packed
from ...core.potentials import Block, Potential, Rule
from ...kernels import belief_propagation as bp
from ...kernels.arrays import Floats, Ints, spans, starts
from ...kernels.message_rules import GIVEN, TABLE, TRELLIS
from ...kernels.semiring import TINY
from ...kernels.wiring import levels, wire

_MOST_LANES = 120  # not a power of two, whose rows would compete for the same cache lines
_SCRATCH = 2**15  # entries; a batch's working rows should stay in the cache
_NO_RHO: Floats = np.empty(0)


class Factors(NamedTuple):
    """A model's factors, sorted by message rule. Those on one variable are folded into `log_prior`."""

    packed: Packed
    log_prior: Floats  # [all states]
    log_scale: float  # what was divided out of the parameters, and the constant factors
    groups: list[tuple[Block, Rule]]  # one example of each kind of factor
    group: Ints  # [factors] -1 if it is in the prior
    param_first: Ints  # [factors]
    params: Floats  # log weights
    floor: float  # the smallest probability that is safe to use; 1 means that it needs logs
    rho: Floats


def sort_factors(packed: Packed, maximize: bool, rho: Floats = _NO_RHO) -> Factors:
    """Find each factor's message rule. With `rho`, each is a table raised to the power 1 / rho."""
    log_prior, log_scale = unary_logs(packed)
    kinds: dict[Any, list[tuple[Block, Rule, int]]] = {}
    for block, first in zip(packed.blocks, packed.block_start.tolist()):
        if len(block.shape) > 1:
            if len(rho):
                rule = Potential.rule(block.potential, block.shape, maximize)
                rule = rule._replace(params=rule.params / rho[first : first + len(block.scopes), None])
            else:
                rule = block.potential.rule(block.shape, maximize)
            # A large block stays apart, so that its batches can share parameters.
            apart = (
                id(block.potential)
                if rule.kind == GIVEN
                else first
                if len(block.scopes) > _MOST_LANES
                else -1
            )
            kinds.setdefault((block.shape, rule.params.shape[1], apart, rule.kind, *rule[2:]), []).append(
                (block, rule, first)
            )

    group, param_first = np.full(packed.factor_count, -1), np.zeros(packed.factor_count, np.int64)
    params, stored, floor = [np.empty(0)], 0, 0.0
    for number, members in enumerate(kinds.values()):
        counts, rows, firsts = np.array([(len(b.scopes), len(r.params), f) for b, r, f in members]).T
        logs, rule = np.concatenate([r.params for _, r, _ in members]), members[0][1]
        factors = spans(firsts, counts)
        row = np.repeat(starts(rows)[:-1], counts) + np.repeat(rows > 1, counts) * (
            factors - np.repeat(firsts, counts)
        )
        if rule.kind != TRELLIS:  # a trellis multiplies its parameters together, so it has no one scale
            peaks = np.nan_to_num(_row_maxima(logs), neginf=0.0)
            logs, log_scale = logs - peaks[:, None], log_scale + float(peaks[row].sum())
        group[factors], param_first[factors] = number, stored + row * logs.shape[1]
        params.append(logs.ravel())
        stored, floor = stored + logs.size, max(floor, _floor(rule, logs))
    examples = [members[0][:2] for members in kinds.values()]
    return Factors(
        packed,
        log_prior,
        log_scale,
        examples,
        group,
        param_first,
        np.concatenate(params),
        floor or 1e-100,
        rho,
    )


def _row_maxima(logs: Floats) -> Floats:
    # NumPy is slow to reduce a short last axis.
    return np.maximum.reduce(list(logs.T)) if logs.shape[1] <= 8 else logs.max(axis=1)


def _floor(rule: Rule, logs: Floats) -> float:
    """Return how small beliefs and messages may be, if no product in this rule is to fall below TINY."""
    spread = float(abs(logs).max(where=logs > -np.inf, initial=0)) * (
        rule.depth if rule.kind == TRELLIS else 1
    )
    return 1.0 if rule.kind == GIVEN else math.exp(min(math.log(TINY) + spread, 0) / (2 * rule.depth + 1))


def unary_logs(packed: Packed) -> tuple[Floats, float]:
    """Return the sum of the one-variable factors' logs for each state, and the sum of the constant factors'."""
    places, logs, constant = [np.empty(0, np.int64)], [np.empty(0)], 0.0
    for block in packed.blocks:
        if len(block.shape) == 1:
            places.append((packed.state_start[block.scopes] + np.arange(block.shape[0])).ravel())
            table = block.potential.table(block.shape).logs()
            logs.append(np.tile(table, (len(block.scopes) // len(table), 1)).ravel())
        elif not block.shape:
            constant += float(block.potential.table(()).logs().sum())
    return np.bincount(np.concatenate(places), np.concatenate(logs), packed.state_start[-1]).astype(
        float
    ), constant


class Wiring:
    """A `Network` for one schedule, and the way back from it to the model's factors.

    `sequence` is the order of a sequential schedule. With `singly`, each batch holds one factor.
    """

    def __init__(self, factors: Factors, sequence: Ints | None = None, singly: bool = False) -> None:
        self.factors, packed = factors, factors.packed
        chosen = (
            np.flatnonzero(factors.group >= 0) if sequence is None else sequence[factors.group[sequence] >= 0]
        )
        key = factors.group[chosen]
        if sequence is not None and not singly:
            key += len(factors.groups) * levels.prepare(5 * len(chosen))(
                len(packed.cards), *packed.scopes, chosen
            )
        order = np.argsort(key, kind="stable")
        self.order = chosen[order]  # the factor in each lane of each batch
        self.net = self._allocate(key[order], singly)
        self.edge_of = np.zeros(len(packed.scopes[1]), np.uint32)
        connect = wire.prepare(10 * len(self.edge_of) + len(self.net.params))
        connect(
            self.net,
            *packed.scopes,
            self.order,
            factors.params,
            factors.param_first,
            factors.rho,
            self.edge_of,
        )
        self.structured = any(rule.kind != TABLE for _, rule in factors.groups)

    def _allocate(self, key: Ints, singly: bool) -> bp.Network:
        factors, packed = self.factors, self.factors.packed
        layouts = [
            (rule.parity, len(block.shape), *block.shape, *rule.layout) for block, rule in factors.groups
        ]
        facts = [
            (r.kind, sum(b.shape), r.work_rows, r.params.shape[1], len(b.shape)) for b, r in factors.groups
        ]
        kind, rows, work_rows, param_rows, arity = np.array(facts, np.int64).reshape(-1, 5).T
        scratch_rows = 3 * rows + 4 + work_rows
        widest = np.ones_like(rows) if singly else np.clip(_SCRATCH // scratch_rows, 1, _MOST_LANES)

        run = np.flatnonzero(np.diff(key, prepend=-1))  # cut each run of like factors into batches
        width = widest[factors.group[self.order[run]]]
        pieces = -(-np.diff(run, append=len(key)) // width)
        self.first_lane = first = np.repeat(run, pieces) + spans(0 * pieces, pieces) * np.repeat(
            width, pieces
        )
        lanes, group = np.diff(first, append=len(key)), factors.group[self.order[first]]
        at = factors.param_first[self.order]
        changes = starts(np.diff(at) != 0)
        own = (changes[first + lanes - 1] > changes[first]) | (
            kind[group] == GIVEN
        )  # parameters for each lane

        message_start, slot_start = starts(lanes * rows[group]), starts(lanes * arity[group])
        param_start = len(factors.params) + starts(own * lanes * param_rows[group])
        self.size, self.message_start = int(message_start[-1]), message_start
        if self.size >= 2**32:
            raise TooLargeError(
                f"belief propagation would need {self.size:.3g} message entries; the limit is 2^32"
            )
        self.work = float(lanes @ (param_rows + 4 * rows)[group] + 200 * len(lanes))
        batches = np.empty((len(lanes), 10), np.int64)
        batches[:, bp.KIND], batches[:, bp.LANES] = kind[group], lanes
        batches[:, bp.ROWS], batches[:, bp.WORK_ROWS] = rows[group], work_rows[group]
        batches[:, bp.LAYOUT] = starts([len(layout) for layout in layouts])[group] + 1
        batches[:, bp.MESSAGES], batches[:, bp.SLOTS] = message_start[:-1], slot_start[:-1]
        batches[:, bp.PARAMS] = np.where(own, param_start[:-1], at[first])
        batches[:, bp.PARAM_ROWS], batches[:, bp.PARAM_LANES] = param_rows[group], np.where(own, lanes, 1)

        scope_start, scope = packed.scopes
        self.on_edges = np.repeat(factors.group >= 0, np.diff(scope_start))
        edges, weighted = int(slot_start[-1]), int(slot_start[-1]) if len(factors.rho) else 0
        return bp.Network(
            batches,
            layouts=np.array([word for layout in layouts for word in layout], np.int64),
            params=np.concatenate([factors.params, np.zeros(param_start[-1] - len(factors.params))]),
            slot_state=np.empty(edges, np.uint32),
            slot_rho=np.empty(weighted),
            state_start=packed.state_start,
            edge_start=starts(np.bincount(scope[self.on_edges], minlength=len(packed.cards))),
            edge_message=np.empty(edges, np.uint32),
            edge_stride=np.empty(edges, np.uint32),
            edge_rho=np.empty(weighted),
            scratch_size=int((lanes * scratch_rows[group]).max(initial=0)),
        )

    def message_places(self, items: Any = None) -> Ints:
        """Return where the messages lie, state by state, for these items of the packed scopes (by default all)."""
        packed = self.factors.packed
        items = self.on_edges if items is None else items
        edges, cards = self.edge_of[items], packed.cards[packed.scopes[1][items]]
        first, stride = self.net.edge_message[edges], self.net.edge_stride[edges]
        return np.repeat(first, cards) + spans(0 * cards, cards) * np.repeat(stride, cards)

    @cached_property
    def weights(self) -> Floats:
        """The parameters as plain weights."""
        return np.exp(self.net.params)

    def cuts(self, parts: int) -> tuple[list[int], list[int]]:
        """Cut the batches, and the variables, into ranges with about equally many messages."""
        shares = np.arange(1, parts) / parts
        ranges = self.message_start, self.net.edge_start
        batch, variable = (
            [0, *np.searchsorted(r, (shares * r[-1]).astype(int)).tolist(), len(r) - 1] for r in ranges
        )
        return batch, variable

    def ask_custom_factors(self, net: bp.Network, state: bp.State, batches: Ints, maximize: bool) -> None:
        """Run the users' own message rules, and leave the results where the kernel will pick them up."""
        for batch in batches:
            info, block = (
                net.batches[batch],
                self.factors.groups[self.factors.group[self.order[self.first_lane[batch]]]][0],
            )
            assert isinstance(block.potential, CustomFactor)
            lanes, size = info[bp.LANES], info[bp.LANES] * info[bp.ROWS]
            slots = net.slot_state[info[bp.SLOTS] :][: len(block.shape) * lanes].reshape(-1, lanes)
            sent = np.split(
                state.messages[info[bp.MESSAGES] :][:size].reshape(-1, lanes), np.cumsum(block.shape)[:-1]
            )
            incoming = [
                divided(state.beliefs[first[:, None] + np.arange(len(m))], m.T)
                for first, m in zip(slots, sent)
            ]
            net.params[info[bp.PARAMS] :][:size] = np.hstack(
                block.potential.checked_messages(incoming, maximize)
            ).T.ravel()


def divided(a: Floats, b: Floats) -> Floats:
    """Divide in logs, where 0 / 0 is 0."""
    return np.subtract(a, b, out=np.full(a.shape, -np.inf), where=b > -np.inf)
