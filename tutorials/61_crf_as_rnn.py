# %% [markdown]
# # 61. A CRF as a layer of a network
#
# In chapter 60 we chose the kernels' weights by hand, and the classifier knew nothing of the CRF after it. But an
# iteration of mean field is a filter, a matrix product and a softmax, and all three have gradients. In this
# chapter you unroll the iterations into a recurrent layer, and train it together with the network below.
#
# This chapter needs PyTorch. Read beside it: Zheng et al., *Conditional Random Fields as Recurrent Neural
# Networks* (2015).

# %%
import matplotlib.pyplot as plt
import numpy as np
import torch
from torch import nn

import fgraph as fg
from fgraph.models.fields.crf_rnn import CRFasRNN

torch.set_num_threads(1)  # these tensors are too small to share out

# %% [markdown]
# ## A task that needs context
#
# Each image is a patchwork of flat colours. The colours are random, and say nothing about the labels. A patch's
# label shows only in a second sensor, which has a channel for each label and is very noisy. A good answer must
# average that sensor over a whole patch, and stop at its border.

# %%
rng, size = np.random.default_rng(0), 32


def scenes(count):
    """Return inputs [count, 6, size, size], with the colours first, and labels [count, size, size]."""
    centres = rng.uniform(0, size, (count, 7, 2, 1, 1))
    patch = ((np.indices((size, size)) - centres) ** 2).sum(axis=2).argmin(axis=1)
    scene = np.arange(count)[:, None, None]
    labels = rng.integers(3, size=(count, 7))[scene, patch]
    colour = rng.random((count, 7, 3))[scene, patch] + rng.normal(0, 0.02, (*patch.shape, 3))
    sensor = np.eye(3)[labels] + rng.normal(0, 1.5, colour.shape)
    inputs = torch.tensor(np.concatenate([colour, sensor], axis=-1), dtype=torch.float32)
    return inputs.movedim(-1, 1), torch.tensor(labels)


(train_x, train_y), (test_x, test_y) = scenes(64), scenes(32)

# %% [markdown]
# ## The layer is the same CRF
#
# It takes logits, which are minus the energies, with labels on axis 1. It returns log Q.

# %%
layer = CRFasRNN(3, iterations=5, smooth_sigma=1, smooth_weight=1, sigma=20, color_sigma=0.1, weight=2)
colour, sensor = test_x[:1, :3], test_x[:1, 3:]
field = fg.DenseCRF(-sensor[0].movedim(0, -1).numpy())
field.add_gaussian(sigma=1, weight=1)
field.add_bilateral(colour[0].movedim(0, -1).numpy(), sigma=20, color_sigma=0.1, weight=2)
assert np.allclose(layer(sensor, colour)[0].detach().exp().movedim(0, -1), field.infer(5), atol=1e-4)

# %% [markdown]
# ## Training with it and without it
#
# The filter is linear, so the gradient goes back through it as one more filtering, with the blurs in the reverse
# order. The two networks below start from the same weights and see the same batches.


# %%
class Segmenter(nn.Module):
    def __init__(self, crf=None):
        super().__init__()
        torch.manual_seed(0)
        self.network = nn.Sequential(nn.Conv2d(6, 8, 5, padding=2), nn.ReLU(), nn.Conv2d(8, 3, 5, padding=2))
        self.crf = crf

    def forward(self, inputs):
        logits = self.network(inputs)
        return logits if self.crf is None else self.crf(logits, inputs[:, :3])


def train(model, steps=120):
    """Return the trained model's labels for the held-out scenes."""
    optimiser = torch.optim.Adam(model.parameters(), lr=0.01)
    for step in range(steps):
        batch = slice(step * 4 % 64, step * 4 % 64 + 4)
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(train_x[batch]), train_y[batch]).backward()
        optimiser.step()
    return model(test_x).argmax(dim=1)


answers = {"network alone": train(Segmenter()), "with the CRF": train(Segmenter(layer))}
accuracy = {name: (labels == test_y).float().mean().item() for name, labels in answers.items()}
for name in answers:
    print(f"{name}: {accuracy[name]:.1%} of held-out pixels are right")
assert 1 - accuracy["with the CRF"] < (1 - accuracy["network alone"]) / 2

pictures = {"colours": test_x[:, :3], "sensor": test_x[:, 3:]}
pictures = {name: x.movedim(1, -1).clamp(0, 1) for name, x in pictures.items()} | answers | {"truth": test_y}
_, axes = plt.subplots(3, 5, figsize=(10, 6.3), layout="constrained")
for column, (name, batch) in zip(axes.T, pictures.items()):
    column[0].set_title(name)
    for ax, picture in zip(column, batch):
        ax.imshow(picture.numpy(), vmin=0, vmax=2)
        ax.axis("off")
plt.show()

# %% [markdown]
# ## What it learned
#
# The network sees 9 x 9 pixels, and the appearance kernel a whole patch. The kernels' weights began as 1 and 2,
# and the compatibility matrix as Potts, with 0 on its diagonal. Now agreeing earns a reward.

# %%
print("smoothness and appearance weights:", layer.weights.detach().numpy().round(2))
print("compatibility:", layer.compatibility.detach().numpy().round(2), sep="\n")
assert layer.compatibility.diagonal().mean() < 0

# %% [markdown]
# ## Exercises
#
# 1. Put an untrained layer after the network that was trained alone. How much of the gain needs joint training?
# 2. Train with 5 iterations, then set `layer.iterations` to 1 and to 10. What happens to the accuracy?
# 3. Make the network deeper. How far must it see to match the CRF, and how many weights does that take?
# 4. Change `scenes` so that labels 0 and 2 never touch. Does the compatibility matrix find out?
