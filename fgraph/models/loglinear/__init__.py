"""Log-linear models on any factor graph, CRFs of any shape, and ready-made ones for images."""

from .crf import LogLinearCRF
from .entropy import maximum_entropy
from .grids import DiscriminativeRandomField, GridCRF
from .lattices import fit_auto_logistic, fit_ising, fit_potts
from .model import LogLinear

__all__ = [
    "DiscriminativeRandomField",
    "GridCRF",
    "LogLinear",
    "LogLinearCRF",
    "fit_auto_logistic",
    "fit_ising",
    "fit_potts",
    "maximum_entropy",
]
