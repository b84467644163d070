"""The algorithms as the books print them, one to a file, on the factor algebra alone.

They are for reading, tracing and changing. The functions of the same names in `fgraph` give the same answers much
faster. `support/` holds what the books leave out: reading the input, checking a schedule, and building the result.
"""

from .em import em
from .forward_backward import forward_backward
from .gibbs import gibbs
from .hugin import hugin
from .junction_tree import junction_tree
from .likelihood_weighting import likelihood_weighting
from .loopy_bp import loopy_bp
from .max_junction_tree import max_junction_tree
from .max_product import max_product
from .mean_field import mean_field
from .sum_product import sum_product
from .variable_elimination import variable_elimination
from .viterbi import viterbi

__all__ = [
    "em",
    "forward_backward",
    "gibbs",
    "hugin",
    "junction_tree",
    "likelihood_weighting",
    "loopy_bp",
    "max_junction_tree",
    "max_product",
    "mean_field",
    "sum_product",
    "variable_elimination",
    "viterbi",
]
