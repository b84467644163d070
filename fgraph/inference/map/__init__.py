"""Most probable assignments."""

from .cuts import graph_cut
from .local import icm, simulated_annealing
from .moves import alpha_beta_swap, alpha_expansion
from .reweighted import trws

__all__ = ["alpha_beta_swap", "alpha_expansion", "graph_cut", "icm", "simulated_annealing", "trws"]
