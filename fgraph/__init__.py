"""Probabilistic graphical models, centred on factor graphs."""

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
from .core.potentials import Potts
from .core.results import Assignment, Marginals
from .core.variables import VariableArray
from .models.bayesian import BayesianNetwork
from .models.markov import MarkovNetwork
from .structure.graphs import interaction_graph

__version__ = "0.1.0"
