"""The sum-product algorithm on a factor graph without loops (Kschischang, Frey and Loeliger, 2001)."""

import numpy as np

from ...core.evidence import Findings
from ...core.model import ModelLike
from ...core.packing import Packed
from ...core.results import Marginals
from ...core.text import listing
from ...core.variables import Name
from ...errors import ModelError
from ...structure.ordering import Hypergraph, Order, visit
from ..observing import observe
from .planning import Goal, make_plan
from .problem import simplify
from .slices import sum_slices


def sum_product(model: ModelLike, evidence: Findings = None, *, root: Name = None, trace: bool = False) -> Marginals:
    """Pass messages from the leaves to a root and back, which gives every marginal of a tree or forest.

    A factor graph with a loop raises `ModelError`. The root is the first variable unless one is named.
    With `trace=True`, the result's `.trace` holds every message.

    >>> round(fg.sum_product(fg.examples.burglary(), {"J": 1, "M": 1})["B"][1], 3)
    0.284
    """
    packed, observed = observe(model, evidence)
    order = leaves_first(packed, root, "sum_product", "infer or JunctionTree (exact), or loopy_bp (approximate)")
    if trace:
        from ... import textbook

        return textbook.sum_product(packed, observed, root=root)
    plan = make_plan(simplify(packed, observed), Goal(np.arange(len(packed.cards))), order=order)
    return Marginals(packed, observed, *sum_slices(plan), method="sum-product", exact=True)


def leaves_first(packed: Packed, root: Name, method: str, alternatives: str) -> Order:
    """Return the schedule for a tree. Eliminating variables in this order sends exactly its messages."""
    roots = np.arange(len(packed.cards))
    if root is not None:
        roots = np.append(packed.variables.number(root), roots)
    reached, _, loop = visit(Hypergraph(packed.cards, *packed.scopes), roots)
    if loop >= 0:
        block, row = packed.locate(loop)
        raise ModelError(
            f"{method} needs a tree or forest, but the factor over "
            f"({listing(map(packed.variables.name, block.scopes[row]))}) closes a loop; use {alternatives}"
        )
    return Order(reached[::-1].copy(), 0.0)
