"""The first step of every algorithm: pack the model, and turn the evidence into weights."""

from typing import Any

import numpy as np

from ..core.evidence import Evidence, Findings, read_evidence
from ..core.model import ModelLike, pack
from ..core.packing import Packed
from ..errors import EvidenceError
from ..runtime.jit import begin_query
from .exact.jeffrey import apply_jeffreys_rule


def observe(model: ModelLike, evidence: Findings) -> tuple[Packed, Evidence]:
    """Return the packed model, and the evidence as a weight for each state. Either may be so already."""
    if not isinstance(packed := model, Packed):
        begin_query()
        packed = pack(model)
    if isinstance(evidence, Evidence):
        return packed, evidence
    checked = read_evidence(packed, evidence)
    return apply_jeffreys_rule(packed, checked) if checked.targets else (packed, checked)


def observe_both(model: ModelLike, evidence: Findings, more: Any) -> tuple[Packed, Evidence]:
    """Observe two sets of evidence as one. A Jeffrey finding holds given all the rest, so they cannot go in turn."""
    begin_query()
    packed = pack(model)
    first, second = read_evidence(packed, evidence), read_evidence(packed, more)
    for variable in first.targets.keys() & second.targets.keys():
        if not np.array_equal(first.targets[variable], second.targets[variable]):
            raise EvidenceError(f"there are two different Jeffrey findings on {packed.variables.name(variable)!r}")
    both = Evidence(first.weights * second.weights, {**first.given, **second.given}, first.targets | second.targets)
    return apply_jeffreys_rule(packed, both) if both.targets else (packed, both)
