"""Graph theory: neighbourhoods, elimination orders, clique trees, separation and Markov properties."""

from .chordal import Chordality, Triangulation, is_chordal, maximal_cliques, triangulate
from .factorization import hammersley_clifford
from .graphs import interaction_graph, markov_blanket, moral_graph
from .independence import Independence, independent
from .markov_properties import MarkovCheck, Statements, is_markov, markov_property
from .separation import Separation, d_separated, separated
from .statements import Statement

__all__ = [
    "Chordality",
    "Independence",
    "MarkovCheck",
    "Separation",
    "Statement",
    "Statements",
    "Triangulation",
    "d_separated",
    "hammersley_clifford",
    "independent",
    "interaction_graph",
    "is_chordal",
    "is_markov",
    "markov_blanket",
    "markov_property",
    "maximal_cliques",
    "moral_graph",
    "separated",
    "triangulate",
]
