"""Max-product: sum-product with maxima for sums, followed by backtracking."""

from ...core.evidence import Findings
from ...core.model import ModelLike
from ...core.results import Assignment
from ...core.variables import Name
from ..exact.assignment import exact_map
from ..exact.sum_product import leaves_first
from ..observing import observe


def max_product(model: ModelLike, evidence: Findings = None, *, root: Name = None, trace: bool = False) -> Assignment:
    """Find a most probable assignment of a tree or forest. A loop raises `ModelError`.

    It backtracks from the root, so when several assignments tie it returns one of them and not a mixture.
    `root` and `trace` are as for `sum_product`.

    >>> dict(fg.max_product(fg.examples.burglary(), {"J": 1, "M": 1}))
    {'B': 0, 'E': 0, 'A': 1, 'J': 1, 'M': 1}
    """
    packed, observed = observe(model, evidence)
    order = leaves_first(packed, root, "max_product", "most_probable (exact) or loopy_max_product (approximate)")
    if trace:
        from ... import textbook

        return textbook.max_product(packed, observed, root=root)
    return exact_map(packed, observed, "max-product", order=order)
