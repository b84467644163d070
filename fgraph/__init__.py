"""Probabilistic graphical models, centred on factor graphs."""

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
from .inference.approximate.loopy import LoopyMarginals, loopy_bp, loopy_bp_many
from .inference.automatic import infer, most_probable, plan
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
from .inference.map.loopy import LoopyAssignment, loopy_max_product
from .inference.map.max_product import max_product
from .inference.map.queries import k_most_probable, marginal_map, max_marginals
from .io.files import read, read_evidence
from .models.bayesian import BayesianNetwork
from .models.markov import MarkovNetwork
from .structure.graphs import interaction_graph

__version__ = "0.1.0"

_LATER = ("structure", "explain")


def __getattr__(name: str) -> object:
    from importlib import import_module

    for folder in () if name.startswith("_") else _LATER:
        module = import_module(f"fgraph.{folder}")
        if name in getattr(module, "__all__", ()):
            return getattr(module, name)
    raise AttributeError(f"module 'fgraph' has no attribute {name!r}")
