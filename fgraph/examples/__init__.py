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
from .sequences import CASINO_ROLLS as CASINO_ROLLS
from .sequences import ICE_CREAM_DIARY as ICE_CREAM_DIARY
from .sequences import (
    boxes_and_balls,
    dishonest_casino,
    healthy_or_fever,
    ice_cream,
    li_hang_crf,
    li_hang_matrices,
    umbrella,
)

__all__ = [
    "asia",
    "boxes_and_balls",
    "burglar_radio",
    "burglary",
    "clouseau",
    "dishonest_casino",
    "extended_student",
    "fuel_gauge",
    "hamming_code",
    "healthy_or_fever",
    "ice_cream",
    "ising_torus",
    "joint_and_marginal_maxima",
    "li_hang_crf",
    "li_hang_matrices",
    "map_and_marginal_map",
    "misconception",
    "moussouris",
    "sprinkler",
    "student",
    "umbrella",
    "wet_grass",
]
