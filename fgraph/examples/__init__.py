"""Models from the textbooks, ready to use. Binary states are 0 for false and 1 for true.

Each function makes a new model when called without arguments, and the first line of its docstring is what
`fgraph examples` prints.
"""

from .codes import hamming_code
from .lattices import ising_torus
from .networks import (
    asia,
    burglar_radio,
    burglary,
    clouseau,
    extended_student,
    fuel_gauge,
    joint_and_marginal_maxima,
    map_and_marginal_map,
    misconception,
    moussouris,
    sprinkler,
    student,
    wet_grass,
)

__all__ = [
    "asia",
    "burglar_radio",
    "burglary",
    "clouseau",
    "extended_student",
    "fuel_gauge",
    "hamming_code",
    "ising_torus",
    "joint_and_marginal_maxima",
    "map_and_marginal_map",
    "misconception",
    "moussouris",
    "sprinkler",
    "student",
    "wet_grass",
]
