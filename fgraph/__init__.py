"""Probabilistic graphical models, centred on factor graphs."""

from collections.abc import Iterator
from importlib import import_module
from types import ModuleType
from typing import Any

from . import examples as examples
from .core.constraints import Allowed, And, AtMost, Cardinality, Exactly, NoisyOr, Or, Parity
from .core.custom import CustomFactor
from .core.errors import (
    ConvergenceWarning,
    EvidenceError,
    FGraphError,
    FormatError,
    ImpossibleEvidenceError,
    ModelError,
    OptionError,
    RangeError,
    TooLargeError,
)
from .core.evidence import Jeffrey, Likelihood
from .core.factor import Factor
from .core.factor_graph import FactorGraph
from .core.results import Assignment, Marginals
from .core.rows import BatchMarginals, Samples
from .core.smoothness import Potts, TruncatedLinear, TruncatedQuadratic
from .core.variables import VariableArray
from .inference.approximate.estimates import SampledMarginals
from .inference.approximate.gibbs import gibbs
from .inference.approximate.importance import annealed_importance_sampling, likelihood_weighting
from .inference.approximate.loopy import LoopyMarginals, loopy_bp
from .inference.approximate.loopy_batch import loopy_bp_many
from .inference.approximate.mean_field import mean_field
from .inference.approximate.regions import join_graph_bp, mini_bucket
from .inference.approximate.reweighted import trw_bp
from .inference.automatic import infer, plan
from .inference.exact.brute_force import brute_force, gibbs_distribution
from .inference.exact.junction_tree import JunctionTree
from .inference.exact.planning import Plan
from .inference.exact.queries import conditional, entropy, expectation, joint, mutual_information
from .inference.exact.sampling import sample
from .inference.exact.sum_product import sum_product
from .inference.exact.variable_elimination import (
    log_partition,
    partition_function,
    probability,
    variable_elimination,
)
from .inference.map.automatic import most_probable
from .inference.map.loopy import LoopyAssignment, loopy_max_product
from .inference.map.max_product import max_product
from .inference.map.queries import k_most_probable, marginal_map, max_marginals
from .io.files import read, read_evidence
from .models.bayesian import BayesianNetwork
from .models.markov import MarkovNetwork

__version__ = "0.1.0"

# These folders list their public names in `__all__`. They load on first use, to keep `import fgraph` quick.
_ON_FIRST_USE = (
    "structure",
    "inference.map",
    "models.chains",
    "models.images",
    "models.loglinear",
    "models.fields",
    "learning",
    "io",
    "explain",
    "explain.comparison",
)


def _later_names() -> Iterator[tuple[str, ModuleType]]:
    for folder in _ON_FIRST_USE:
        module = import_module(f"{__name__}.{folder}")
        yield from ((name, module) for name in getattr(module, "__all__", ()))


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return [name for name in __dir__() if not name.startswith("_")]
    for candidate, module in () if name.startswith("_") else _later_names():
        if candidate == name:
            return globals().setdefault(name, getattr(module, name))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    ours = [
        name for name, value in globals().items() if getattr(value, "__module__", "").startswith(__name__)
    ]
    return sorted({"__version__", "examples", *ours, *(name for name, _ in _later_names())})
