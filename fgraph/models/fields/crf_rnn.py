"""Dense mean field as a layer of a neural network (Zheng et al., 2015). This module alone needs PyTorch."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...core.inputs import positive
from ...errors import ModelError
from ...inference.dense.coordinates import colours, positions
from ...inference.dense.filters import GaussianFilter, filter_class
from ...inference.dense.unaries import read_unaries
from ...runtime.options import check_counts
from .dense import read_compatibility, read_weight

try:
    import torch  # type: ignore[import-not-found, unused-ignore]
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("CRFasRNN needs PyTorch: install fgraph's 'torch' extra", name="torch") from error


class CRFasRNN(torch.nn.Module):
    """The iterations of mean field in a `DenseCRF`, unrolled, so that gradients flow through them.

    It maps logits [batch, labels, *points] and images [batch, channels, *points] to log marginals of the logits'
    shape, which serve as logits again. The `weights` of the smoothness and appearance kernels and the
    `compatibility` matrix are trained, as is whatever made the logits. The widths are fixed, and the images get
    no gradient. `color_sigma` is in the images' own units, with the default of `DenseCRF.add_bilateral`.

    Tensors may be on any device. The filtering itself runs on the CPU.

    >>> import torch
    >>> from fgraph.models.fields.crf_rnn import CRFasRNN
    >>> layer = CRFasRNN(states=3, iterations=5)
    >>> logits, images = torch.zeros(2, 3, 4, 4, requires_grad=True), 255 * torch.rand(2, 3, 4, 4)
    >>> loss = torch.nn.functional.cross_entropy(layer(logits, images), torch.ones(2, 4, 4, dtype=torch.long))
    >>> loss.backward()
    >>> logits.grad.shape, layer.weights.grad.shape, layer.compatibility.grad.shape
    (torch.Size([2, 3, 4, 4]), torch.Size([2]), torch.Size([3, 3]))
    """

    def __init__(
        self,
        states: int,
        iterations: int = 5,
        *,
        smooth_sigma: Any = 3.0,
        smooth_weight: float = 3.0,
        sigma: ArrayLike = 80.0,
        color_sigma: ArrayLike | None = None,
        weight: float = 10.0,
        compatibility: ArrayLike | None = None,
        spacing: ArrayLike = 1.0,
        filter: str = "lattice",
    ) -> None:
        super().__init__()
        check_counts(2, states=states)
        check_counts(0, iterations=iterations)
        self.states, self.iterations, self._make_filter = states, iterations, filter_class(filter)
        self.smooth_sigma, self.sigma = smooth_sigma, sigma
        self.color_sigma, self.spacing = color_sigma, spacing
        for name in "smooth_sigma", "sigma", "color_sigma", "spacing":
            if (width := getattr(self, name)) is not None:
                positive(width, name, np.size(width))
        matrix = read_compatibility(1 - np.eye(states) if compatibility is None else compatibility, states)
        self.weights = torch.nn.Parameter(torch.tensor([read_weight(smooth_weight), read_weight(weight)]))
        self.compatibility = torch.nn.Parameter(torch.tensor(matrix, dtype=self.weights.dtype))

    @torch.compiler.disable  # its filters run outside PyTorch, so a compiled network calls it as it is
    def forward(self, logits: torch.Tensor, images: torch.Tensor) -> torch.Tensor:
        """Return log Q. Half-precision logits are worked on, and returned, in float32."""
        self._check_shapes(logits, images)
        kind = torch.promote_types(logits.dtype, torch.float32)
        unary = logits.to(kind).movedim(1, -1)
        if not unary.amax(-1).isfinite().all():
            read_unaries(-_on_cpu(unary), None)  # it raises the error that names the place
        unary, filters = unary.flatten(1, -2), self._filters(images)
        weights, matrix = self.weights.to(unary), self.compatibility.to(unary)
        if not (weights.isfinite().all() and matrix.isfinite().all()):
            raise ModelError("the layer's parameters are not finite; has training diverged?")
        matrix = (matrix + matrix.T) / 2  # a pair of points has no order

        scores = unary
        with torch.autocast(unary.device.type, enabled=False):
            for _ in range(self.iterations):
                q = scores.softmax(-1)
                smooth, similar = (_Filtering.apply(q, kernel, False) for kernel in filters)
                scores = unary - (weights[0] * smooth + weights[1] * similar) @ matrix
        return scores.log_softmax(-1).movedim(-1, 1).reshape(logits.shape)

    def _filters(self, images: torch.Tensor) -> tuple[list[GaussianFilter], list[GaussianFilter]]:
        """Return each image's smoothness filter, and each one's appearance filter."""
        shape = tuple(images.shape[2:])
        spacing = positive(self.spacing, "spacing", len(shape))
        smoothness = self._make_filter(positions(shape, self.smooth_sigma, spacing))
        places = positions(shape, self.sigma, spacing)
        appearance = [
            self._make_filter(places + colours(image, shape, self.color_sigma))
            for image in _on_cpu(images.movedim(1, -1))
        ]
        return [smoothness] * len(images), appearance

    def _check_shapes(self, logits: Any, images: Any) -> None:
        if not (torch.is_tensor(logits) and torch.is_tensor(images)):
            raise ModelError(f"expected two tensors, not {type(logits).__name__} and {type(images).__name__}")
        ours, theirs = tuple(logits.shape), tuple(images.shape)
        if len(ours) < 3 or ours[1] != self.states or not logits.numel():
            raise ModelError(f"the logits have shape {ours}, but need (batch, {self.states}, *points)")
        if (ours[:1], ours[2:]) != (theirs[:1], theirs[2:]):
            raise ModelError(f"the images have shape {theirs}, but the logits {ours}; only axis 1 may differ")

    def extra_repr(self) -> str:
        return f"states={self.states}, iterations={self.iterations}"


class _Filtering(torch.autograd.Function):
    """Filter values[batch, points, labels]. That is linear, so its gradient is the transposed filter."""

    @staticmethod
    def forward(context: Any, values: torch.Tensor, filters: list[GaussianFilter], transposed: bool) -> Any:
        context.filters, context.transposed = filters, transposed
        filtered = [one.apply(table, transposed) for one, table in zip(filters, _on_cpu(values))]
        return torch.from_numpy(np.stack(filtered)).to(values)

    @staticmethod
    def backward(context: Any, *gradients: Any) -> Any:
        return _Filtering.apply(gradients[0], context.filters, not context.transposed), None, None


def _on_cpu(tensor: torch.Tensor) -> np.ndarray:
    return tensor.detach().cpu().to(torch.promote_types(tensor.dtype, torch.float32)).contiguous().numpy()
