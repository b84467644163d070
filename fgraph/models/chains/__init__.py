"""Models of sequences: Markov chains, hidden Markov models and linear-chain CRFs."""

from ...inference.chains.results import ChainMarginals, StatePath
from .crf import ChainCRF
from .emissions import CategoricalEmission, PoissonEmission
from .gaussian import GaussianEmission
from .hmm import HMM
from .linear import LinearChain
from .markov import MarkovChain
from .tagger import Tagger, Template, chunk_f1

__all__ = [
    "HMM",
    "CategoricalEmission",
    "ChainCRF",
    "ChainMarginals",
    "GaussianEmission",
    "LinearChain",
    "MarkovChain",
    "PoissonEmission",
    "StatePath",
    "Tagger",
    "Template",
    "chunk_f1",
]
