"""Read a model as a pairwise energy, which is the form that cuts, moves and TRW-S work on."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ...core.evidence import Evidence
from ...core.packing import Packed
from ...core.potentials import Block
from ...core.smoothness import Smoothness
from ...core.text import listing
from ...errors import ModelError, TooLargeError
from ...runtime.arrays import Floats, Ints, Offsets, starts
from .pairwise_kernels import Pairwise, list_arcs, total_energy
from .starting import unary_terms

ANY_MODEL = "trws or most_probable, which take any model"
UNLISTED: Offsets = np.empty(0, np.uint32)


class _Forms(NamedTuple):
    """The tables [forms, entries] that one block's edges use, and the edges' weights."""

    tables: Floats
    columns: int
    power: int
    weight: Any


def is_pairwise(packed: Packed) -> bool:
    return all(len(block.shape) <= 2 for block in packed.blocks)


def read_pairwise(packed: Packed, evidence: Evidence, solver: str) -> Pairwise:
    """Return the energy with the evidence in its unary terms. Each factor of two variables is an edge.

    Its arcs are not yet listed: see `linked`.
    """
    for block, factor in zip(packed.blocks, packed.block_start.tolist()):
        if len(block.shape) > 2:
            why = f"has {len(block.shape)} variables"
            raise refusal(packed, factor, solver, "factors of at most two variables", why, ANY_MODEL)
    blocks = [block for block in packed.blocks if len(block.shape) == 2]
    edge_start = starts([len(block.scopes) for block in blocks]).tolist()
    edges, variables = edge_start[-1], len(packed.cards)
    if max(edges, variables) >= 2**30:
        raise TooLargeError(f"{solver} takes fewer than 2^30 variables and edges")
    head, weight, form = np.empty(2 * edges, np.uint32), np.empty(edges), np.zeros(edges, np.uint32)
    kept: list[_Forms] = []
    for block, low, high, (first, forms) in zip(blocks, edge_start, edge_start[1:], _forms(blocks, kept)):
        head[2 * low : 2 * high], weight[low:high] = block.scopes.ravel(), forms.weight
        if first or len(forms.tables) > 1:  # pages that are never written cost nothing
            form[low:high] = first + np.arange(len(forms.tables))
    log_unary, log_constant = unary_terms(packed, evidence)
    tables = _flatten(kept, solver)
    return Pairwise(packed.state_start, log_unary, head, UNLISTED, UNLISTED, weight, form, *tables, -log_constant)


def linked(g: Pairwise) -> Pairwise:
    """Return the energy with the arcs out of each variable listed."""
    if len(g.start):
        return g
    start, arcs = np.zeros(len(g.state_start) + 1, np.uint32), np.empty_like(g.head)
    list_arcs.prepare(2 * len(arcs) + len(start))(g.head, start, arcs)
    return g._replace(start=start, arcs=arcs)


def _forms(blocks: list[Block], kept: list[_Forms]) -> Iterator[tuple[int, _Forms]]:
    """Yield each block's forms and the number of the first, and add the new ones to `kept`."""
    shared: dict[Any, tuple[int, _Forms]] = {}
    count = 0
    for number, (_, shape, potential, *_) in enumerate(blocks):
        smooth = potential if isinstance(potential, Smoothness) else None
        key = (shape, smooth.power, smooth.cap) if smooth else number
        if key not in shared:
            tables = smooth.unit_energies(shape) if smooth else -potential.table(shape).logs()
            kept.append(_Forms(tables, shape[1], smooth.power if smooth else 0, 1.0))
            shared[key], count = (count, kept[-1]), count + len(tables)
        first, forms = shared[key]
        yield first, forms._replace(weight=smooth.weight) if smooth else forms


def _flatten(kept: list[_Forms], solver: str) -> tuple[Offsets, Offsets, Offsets, Floats]:
    facts = np.array([(*forms.tables.shape, forms.columns, forms.power) for forms in kept], np.int64)
    counts, *by_block = facts.reshape(-1, 4).T
    sizes, columns, power = (np.repeat(fact, counts).astype(np.uint32) for fact in by_block)
    first = starts(sizes)
    if first[-1] >= 2**32:
        raise TooLargeError(f"{solver} takes tables of fewer than 2^32 entries in all")
    tables = np.concatenate([np.empty(0), *(forms.tables for forms in kept)], None)
    return first[:-1].astype(np.uint32), columns, power, tables


def energy_of(g: Pairwise, labels: Offsets) -> float:
    return float(total_energy.prepare(len(labels) + 2 * len(g.form))(g, labels))


def edge_table(g: Pairwise, edge: int) -> Floats:
    """Return the table of an edge's form, which its weight multiplies."""
    rows, columns = (g.state_start[v + 1] - g.state_start[v] for v in g.head[2 * edge : 2 * edge + 2])
    return g.tables[g.first[g.form[edge]] :][: rows * columns].reshape(rows, columns)


def factor_of(packed: Packed, edge: int) -> int:
    """Return the number of the model's factor that an edge stands for."""
    return int(np.flatnonzero(np.diff(packed.scopes[0]) == 2)[edge])


def refusal(packed: Packed, factor: int, solver: str, needs: str, why: str, instead: str) -> ModelError:
    block, row = packed.locate(factor)
    scope: Ints = block.scopes[row]
    return ModelError(
        f"{solver} needs {needs}, but factor {packed.factor_name(factor)} over "
        f"({listing(map(packed.variables.name, scope.tolist()))}) {why}; use {instead}"
    )
