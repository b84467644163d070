"""Most probable assignments."""

from .cuts import graph_cut
from .moves import alpha_beta_swap, alpha_expansion

__all__ = ["alpha_beta_swap", "alpha_expansion", "graph_cut"]
