"""The CRF-as-RNN layer: its values, its gradients and its devices. Its tutorial shows that training it pays."""

import io
import subprocess
import sys

import numpy as np
import pytest

import fgraph as fg

MU = np.array([[0, 1, 3], [1, 0.5, 2], [3, 2, 0]])


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def make(torch, compiled):
    from fgraph.models.fields.crf_rnn import CRFasRNN

    torch.manual_seed(0)
    return lambda **options: CRFasRNN(3, 3, smooth_weight=1, sigma=4, color_sigma=0.5, weight=2, **options)


def test_fgraph_never_imports_torch():
    code = "import sys, fgraph, fgraph.cli; dir(fgraph); print('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"


@pytest.mark.parametrize("options", [{}, {"filter": "exact"}, {"spacing": (2, 1, 0.5)}])
def test_equals_dense_crf_for_each_image_of_a_batch(torch, make, options):
    shape, colours = ((3, 4, 5), 2) if "spacing" in options else ((6, 7), 3)
    logits, images = torch.randn(2, 3, *shape), torch.rand(2, colours, *shape)
    result = make(compatibility=MU, **options)(logits, images).detach().exp()
    for scores, image, q in zip(*(t.movedim(1, -1).numpy() for t in (logits, images, result))):
        field = fg.DenseCRF(-scores, **options)
        field.add_gaussian(3, 1, compatibility=MU)
        field.add_bilateral(image, 4, 0.5, 2, compatibility=MU)
        np.testing.assert_allclose(q, field.infer(3), atol=2e-5)


def test_gradcheck(torch, make):
    layer, images = make().double(), torch.rand(2, 3, 3, 4)

    def run(logits, weights, compatibility):
        parameters = {"weights": weights, "compatibility": compatibility}
        return torch.func.functional_call(layer, parameters, (logits, images))

    inputs = [t.detach().double().requires_grad_() for t in (torch.randn(2, 3, 3, 4), *layer.parameters())]
    assert torch.autograd.gradcheck(run, inputs, fast_mode=True)
    assert torch.autograd.gradgradcheck(run, inputs, fast_mode=True)


def test_an_impossible_label_leaves_gradients_finite(torch, make):
    layer, logits = make(), torch.randn(1, 3, 4, 4)
    logits[0, 2, 1, 1] = -torch.inf
    result = layer(logits.requires_grad_(), torch.rand(1, 3, 4, 4))
    result[:, 0].sum().backward()
    assert result[0, 2, 1, 1] == -torch.inf
    assert all(t.grad.isfinite().all() and t.grad.any() for t in (logits, *layer.parameters()))


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_devices_half_precision_and_saving(torch, make, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    logits, images, saved = torch.randn(2, 3, 5, 6).bfloat16(), torch.rand(2, 3, 5, 6), io.BytesIO()
    torch.save(plain := make(), saved)
    moved = torch.load(io.BytesIO(saved.getvalue()), weights_only=False).to(device)
    with torch.autocast(device, torch.bfloat16):
        result = moved(logits.to(device), images.to(device, memory_format=torch.channels_last))
    expected = plain(logits.float(), images)
    (result[:, 0].sum() + expected[:, 0].sum()).backward()
    assert result.device.type == moved.weights.grad.device.type == device
    torch.testing.assert_close(result.cpu(), expected, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(moved.weights.grad.cpu(), plain.weights.grad, atol=1e-3, rtol=1e-4)


def test_bad_input(torch, make):
    good = torch.zeros(1, 3, 2, 4)
    for logits, images, message in [
        (good, torch.zeros(1, 3, 4, 2), r"\(1, 3, 4, 2\).*\(1, 3, 2, 4\)"),
        (good[:, :2], good, r"\(batch, 3, \*points\)"),
        (good * torch.nan, good, "is nan"),
        (good, good * torch.nan, "image has nan"),
        (good.numpy(), good, "two tensors"),
    ]:
        with pytest.raises(fg.ModelError, match=message):
            make()(logits, images)
    with pytest.raises(fg.ModelError, match="smooth_sigma"):
        make(smooth_sigma=0)


def test_a_compiled_network_can_hold_the_layer(torch):
    from fgraph.models.fields.crf_rnn import CRFasRNN

    class Network(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.convolution, self.crf = torch.nn.Conv2d(3, 2, 1), CRFasRNN(2, iterations=2)

        def forward(self, images):
            return self.crf(self.convolution(images), images) * 2

    network, images = Network(), torch.rand(2, 3, 6, 7)
    found = torch.compile(network, backend="aot_eager")(images)
    found.sum().backward()
    assert torch.allclose(found, network(images)) and network.convolution.weight.grad.abs().sum() > 0
