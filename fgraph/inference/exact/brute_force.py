"""Inference by enumeration: multiply everything out, then sum. It shares no code with the kernels."""

import math
from functools import reduce
from operator import mul
from typing import Any

import numpy as np

from ...core.evidence import Findings
from ...core.factor import Factor
from ...core.model import ModelLike, pack
from ...core.results import Marginals
from ...errors import TooLargeError
from ...runtime.memory import byte_size
from ..observing import observe

MAX_JOINT_ENTRIES = 2**25


def brute_force(model: ModelLike, evidence: Findings = None) -> Marginals:
    """Compute marginals and Z from the full joint table, which the result keeps as `.joint`.

    The table may have up to 2^25 entries.

    >>> result = fg.brute_force(fg.examples.misconception())
    >>> round(result.z), round(result.joint[0, 1, 1, 0], 6)
    (7201840, 0.694267)
    """
    packed, observed = observe(model, evidence)
    bits = float(np.log2(packed.cards).sum())
    if bits > math.log2(MAX_JOINT_ENTRIES):
        size = f" ({byte_size(8 * 2**bits)})" if bits < 80 else ""
        raise TooLargeError(
            f"the joint table would have 2^{bits:.4g} entries{size}, and the limit is 2^25; "
            "try infer, which never builds it, or loopy_bp for an approximate answer"
        )
    states_of = packed.variables.states_by_name
    weights = [Factor._of(states_of([v]), observed.weights[packed.states_of(v)]) for v in range(len(packed.cards))]
    product = reduce(mul, [*weights, *map(packed.factor, range(packed.factor_count))], Factor([], 1.0))
    log_z = float(product.marginal().log_values)
    if log_z == -math.inf:
        raise observed.impossible()
    joint = product.normalize()
    marginals = np.concatenate([np.empty(0), *(joint.marginal(name).values for name in joint.scope)])
    return Marginals(
        packed, observed, packed.normalized(marginals), log_z, method="brute force", exact=True, _joint=joint
    )


def gibbs_distribution(model: Any, evidence: Any = None, *, temperature: float = 1.0) -> Factor:
    """Return exp(-energy / temperature) / Z as one table. For a large model, see `at_temperature`.

    >>> g = fg.FactorGraph()
    >>> g.add_factor(["A"], energy=[0, math.log(9)])
    >>> fg.gibbs_distribution(g, temperature=2).values
    array([0.75, 0.25])
    """
    pack(model)  # it says what is wrong with anything else
    return brute_force(model.to_factor_graph().at_temperature(temperature), evidence).joint
