"""Dense and Gaussian random fields. The PyTorch layer is imported by name, from `crf_rnn`."""

from .dense import DenseCRF, DenseStep
from .factors import LinearGaussian
from .gaussian import GaussianMRF
from .kalman import SmoothedStates, kalman_smoother
from .propagation import GaussianBeliefs, gaussian_bp
from .ranking import Saliency, manifold_ranking, saliency
from .slic import superpixels
from .spatial import auto_normal_model, restore, sar_model

__all__ = [
    "DenseCRF",
    "DenseStep",
    "GaussianBeliefs",
    "GaussianMRF",
    "LinearGaussian",
    "Saliency",
    "SmoothedStates",
    "auto_normal_model",
    "gaussian_bp",
    "kalman_smoother",
    "manifold_ranking",
    "restore",
    "saliency",
    "sar_model",
    "superpixels",
]
