"""The public names. `__init__.py` reads this file, and imports each on first use."""

from . import examples, textbook
from .core.chain_results import ChainMarginals, StatePath
from .core.constraints import Allowed, And, AtMost, Cardinality, Exactly, NoisyOr, Or, Parity
from .core.custom import CustomFactor
from .core.datasets import Dataset, Samples
from .core.evidence import Jeffrey, Likelihood
from .core.factor import Factor
from .core.factor_graph import FactorGraph
from .core.noisy_max import NoisyMax
from .core.results import Assignment, Marginals
from .core.rows import BatchMarginals
from .core.smoothness import Potts, TruncatedLinear, TruncatedQuadratic
from .core.variables import VariableArray
from .errors import (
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
from .explain.comparison import Comparison, compare
from .explain.pictures import draw, to_dot, to_svg, to_tikz
from .explain.plots import plot_convergence, plot_marginals
from .inference.automatic import infer, plan
from .inference.bounds.mean_field import mean_field
from .inference.bounds.regions import join_graph_bp, mini_bucket
from .inference.bounds.reweighted import trw_bp
from .inference.estimates import Estimate, bayes_estimate
from .inference.exact.brute_force import brute_force, gibbs_distribution
from .inference.exact.junction_tree import JunctionTree
from .inference.exact.planning import Plan
from .inference.exact.queries import conditional, entropy, expectation, joint, mutual_information
from .inference.exact.sampling import sample
from .inference.exact.sum_product import sum_product
from .inference.exact.variable_elimination import log_partition, partition_function, probability, variable_elimination
from .inference.map.automatic import most_probable
from .inference.map.cuts import graph_cut
from .inference.map.local import icm, simulated_annealing
from .inference.map.loopy import LoopyAssignment, loopy_max_product
from .inference.map.max_product import max_product
from .inference.map.moves import alpha_beta_swap, alpha_expansion
from .inference.map.queries import k_most_probable, marginal_map, max_marginals
from .inference.map.reweighted import trws
from .inference.propagation.loopy import LoopyMarginals, loopy_bp
from .inference.propagation.loopy_batch import loopy_bp_many
from .inference.sampling.estimates import SampledMarginals
from .inference.sampling.gibbs import gibbs
from .inference.sampling.importance import annealed_importance_sampling, likelihood_weighting
from .io.conll import read_conll, read_template
from .io.files import read, register_format, write
from .io.neighbours.hmmlearn import from_hmmlearn
from .io.neighbours.networkx import from_networkx, to_networkx
from .io.neighbours.pgmpy import from_pgmpy, to_pgmpy
from .io.neighbours.pyagrum import from_pyagrum, to_pyagrum
from .io.spreadsheet import read_csv, write_csv
from .io.uai_tasks import UAIResult, read_evidence, read_query, read_result, write_evidence, write_query, write_result
from .learning.emission import Emission
from .models.bayesian import BayesianNetwork
from .models.chains.chunks import chunk_f1
from .models.chains.crf import ChainCRF
from .models.chains.emissions import CategoricalEmission, PoissonEmission
from .models.chains.gaussian import GaussianEmission
from .models.chains.hmm import HMM
from .models.chains.linear import LinearChain
from .models.chains.markov import MarkovChain
from .models.chains.tagger import Tagger
from .models.chains.template import Template
from .models.fields.beliefs import GaussianBeliefs, gaussian_bp
from .models.fields.dense import DenseCRF, DenseStep
from .models.fields.factors import LinearGaussian
from .models.fields.gaussian import GaussianMRF
from .models.fields.spatial import auto_normal_model, sar_model
from .models.fields.state_space import SmoothedStates, kalman_filter, kalman_smoother
from .models.images.priors import auto_logistic_model, ising_model, line_process_model, potts_model
from .models.images.sites import Sites, grid_mrf
from .models.loglinear.crf import LogLinearCRF
from .models.loglinear.entropy import maximum_entropy
from .models.loglinear.grids import DiscriminativeRandomField, GridCRF
from .models.loglinear.lattices import fit_auto_logistic, fit_ising, fit_potts
from .models.loglinear.model import LogLinear
from .models.markov import MarkovNetwork
from .runtime.jit import kernel
from .runtime.jobs import run_on
from .structure.chordal import Chordality, Triangulation, is_chordal, maximal_cliques, triangulate
from .structure.factorization import hammersley_clifford
from .structure.graphs import interaction_graph, markov_blanket, moral_graph
from .structure.independence import Independence, independent
from .structure.markov_properties import MarkovCheck, Statements, is_markov, markov_property
from .structure.separation import Separation, d_separated, separated
from .structure.statements import Statement
from .vision.disparity import matching_costs, stereo, stereo_model
from .vision.ranking import Saliency, manifold_ranking, saliency
from .vision.restoration import denoise, denoising_model, restore
from .vision.segmentation import segment, segmentation_model
from .vision.superpixels import superpixels

__version__: str
__all__ = [
    "Allowed",
    "And",
    "Assignment",
    "AtMost",
    "BatchMarginals",
    "BayesianNetwork",
    "Cardinality",
    "CategoricalEmission",
    "ChainCRF",
    "ChainMarginals",
    "Chordality",
    "Comparison",
    "ConvergenceWarning",
    "CustomFactor",
    "Dataset",
    "DenseCRF",
    "DenseStep",
    "DiscriminativeRandomField",
    "Emission",
    "Estimate",
    "EvidenceError",
    "Exactly",
    "FGraphError",
    "Factor",
    "FactorGraph",
    "FormatError",
    "GaussianBeliefs",
    "GaussianEmission",
    "GaussianMRF",
    "GridCRF",
    "HMM",
    "ImpossibleEvidenceError",
    "Independence",
    "Jeffrey",
    "JunctionTree",
    "Likelihood",
    "LinearChain",
    "LinearGaussian",
    "LogLinear",
    "LogLinearCRF",
    "LoopyAssignment",
    "LoopyMarginals",
    "Marginals",
    "MarkovChain",
    "MarkovCheck",
    "MarkovNetwork",
    "ModelError",
    "NoisyMax",
    "NoisyOr",
    "OptionError",
    "Or",
    "Parity",
    "Plan",
    "PoissonEmission",
    "Potts",
    "RangeError",
    "Saliency",
    "SampledMarginals",
    "Samples",
    "Separation",
    "Sites",
    "SmoothedStates",
    "StatePath",
    "Statement",
    "Statements",
    "Tagger",
    "Template",
    "TooLargeError",
    "Triangulation",
    "TruncatedLinear",
    "TruncatedQuadratic",
    "UAIResult",
    "VariableArray",
    "alpha_beta_swap",
    "alpha_expansion",
    "annealed_importance_sampling",
    "auto_logistic_model",
    "auto_normal_model",
    "bayes_estimate",
    "brute_force",
    "chunk_f1",
    "compare",
    "conditional",
    "d_separated",
    "denoise",
    "denoising_model",
    "draw",
    "entropy",
    "examples",
    "expectation",
    "fit_auto_logistic",
    "fit_ising",
    "fit_potts",
    "from_hmmlearn",
    "from_networkx",
    "from_pgmpy",
    "from_pyagrum",
    "gaussian_bp",
    "gibbs",
    "gibbs_distribution",
    "graph_cut",
    "grid_mrf",
    "hammersley_clifford",
    "icm",
    "independent",
    "infer",
    "interaction_graph",
    "is_chordal",
    "is_markov",
    "ising_model",
    "join_graph_bp",
    "joint",
    "k_most_probable",
    "kalman_filter",
    "kalman_smoother",
    "kernel",
    "likelihood_weighting",
    "line_process_model",
    "log_partition",
    "loopy_bp",
    "loopy_bp_many",
    "loopy_max_product",
    "manifold_ranking",
    "marginal_map",
    "markov_blanket",
    "markov_property",
    "matching_costs",
    "max_marginals",
    "max_product",
    "maximal_cliques",
    "maximum_entropy",
    "mean_field",
    "mini_bucket",
    "moral_graph",
    "most_probable",
    "mutual_information",
    "partition_function",
    "plan",
    "plot_convergence",
    "plot_marginals",
    "potts_model",
    "probability",
    "read",
    "read_conll",
    "read_csv",
    "read_evidence",
    "read_query",
    "read_result",
    "read_template",
    "register_format",
    "restore",
    "run_on",
    "saliency",
    "sample",
    "sar_model",
    "segment",
    "segmentation_model",
    "separated",
    "simulated_annealing",
    "stereo",
    "stereo_model",
    "sum_product",
    "superpixels",
    "textbook",
    "to_dot",
    "to_networkx",
    "to_pgmpy",
    "to_pyagrum",
    "to_svg",
    "to_tikz",
    "triangulate",
    "trw_bp",
    "trws",
    "variable_elimination",
    "write",
    "write_csv",
    "write_evidence",
    "write_query",
    "write_result",
]
