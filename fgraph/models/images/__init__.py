"""Markov random fields for images: sites, priors, estimates, and ready-made calls."""

from .disparity import matching_costs, stereo, stereo_model
from .estimates import Estimate, bayes_estimate
from .priors import auto_logistic_model, ising_model, line_process_model, potts_model
from .restoration import denoise, denoising_model
from .segmentation import segment, segmentation_model
from .sites import Sites, grid_mrf

__all__ = [
    "Estimate",
    "Sites",
    "auto_logistic_model",
    "bayes_estimate",
    "denoise",
    "denoising_model",
    "grid_mrf",
    "ising_model",
    "line_process_model",
    "matching_costs",
    "potts_model",
    "segment",
    "segmentation_model",
    "stereo",
    "stereo_model",
]
