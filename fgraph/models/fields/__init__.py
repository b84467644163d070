"""Dense and Gaussian random fields. The PyTorch layer is imported by name, from `crf_rnn`."""

from .dense import DenseCRF, DenseStep

__all__ = ["DenseCRF", "DenseStep"]
