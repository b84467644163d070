# %% [markdown]
# # 51. Likelihood against pseudo-likelihood
#
# A Markov network's likelihood contains Z, which ties all its weights together and is often out of reach. This
# chapter learns the coupling of an Ising model with Z, with estimates of Z, and with no Z at all.

# %%
import matplotlib.pyplot as plt
import numpy as np

import fgraph as fg

# %% [markdown]
# ## Matching moments
#
# In a log-linear model, p(x) = exp(w f(x)) / Z(w). Here the one feature f is the sum of x_u x_v over the edges of
# a grid, for spins of -1 and +1. All the edges share the weight.

# %%
model = fg.LogLinear()
x = model.add_variables("x", (5, 5), states=(-1, 1))
for edges in [x[:-1], x[1:]], [x[:, :-1], x[:, 1:]]:
    model.add_features(edges, lambda u, v: u * v, weights="coupling")


def feature(images):
    return (images[:, :-1] * images[:, 1:]).sum((1, 2)) + (images[:, :, :-1] * images[:, :, 1:]).sum((1, 2))


COUPLING = 0.45
truth = model.with_weights({"coupling": COUPLING})
images = fg.sample(truth, size=500, seed=0)["x"]

# %% [markdown]
# The derivative of log Z is the model's expectation of f. So the likelihood is highest where that equals the mean
# of f in the data, and each step towards there needs inference.

# %%
exact = model.fit(images)
print(exact.training, exact.weights)
expected = feature(fg.sample(exact, size=20_000, seed=1)["x"]).mean()
print(f"the feature's mean is {feature(images).mean():.2f} in the data, and {expected:.2f} in the model")
assert abs(expected - feature(images).mean()) < 0.3

# %% [markdown]
# ## Doing without Z
#
# Besag's pseudo-likelihood is the product of P(spin | its neighbours) over all sites. Z cancels from each term, which
# is a logistic regression. Or we can keep the likelihood, and put an estimate in the place of log Z: that of loopy
# BP, or the upper bound of tree-reweighted BP.

# %%
couplings = np.linspace(0.25, 0.75, 26)
for name in ("exact", "pseudo", "loopy", "trw"):
    objective, best = model.objective(images, objective=name), model.fit(images, objective=name)
    losses = np.array([objective([coupling])[0] for coupling in couplings]) - best.training.history[-1]
    plt.plot(couplings, losses / len(images), label=f"{name}: {best.weights['coupling']:.3f}")
plt.axvline(COUPLING, color="grey", linestyle=":", label="truth")
plt.gca().set(xlabel="coupling", ylabel="loss for each image, above its minimum", ylim=(0, 0.5))
plt.legend()
plt.show()

# %% [markdown]
# The likelihood and the pseudo-likelihood both have their minimum near the truth. The BP objectives do not, and more
# data would not help: they find the weight at which BP's own beliefs match the data. That is the weight you want if
# the same BP will make the predictions.
#
# ## What the shortcut costs
#
# Both errors fall as one over the root of the amount of data. Pseudo-likelihood needs somewhat more of it.

# %%
sizes, errors = [10, 100, 1000], {"exact": [], "pseudo": []}
for size in sizes:
    datasets = [fg.sample(truth, size=size, seed=seed)["x"] for seed in range(30)]
    for name, found in errors.items():
        estimates = np.array([model.fit(data, objective=name).weights["coupling"] for data in datasets])
        found.append(np.sqrt(np.mean((estimates - COUPLING) ** 2)))
for name, found in errors.items():
    plt.loglog(sizes, found, marker="o", label=name)
    assert found[-1] < found[0] / 4
plt.gca().set(xlabel="images", ylabel="root mean square error of the coupling")
plt.tight_layout()
plt.legend()
plt.show()

# %% [markdown]
# In return its cost is linear in the pixels, while the junction tree's is exponential in the width of the grid. One
# large image is as good as many small ones. Here is one of 40,000 pixels, made by updating the black and the white
# squares of a chessboard in turn.

# %%
random = np.random.default_rng(0)
spins, black = random.choice([-1, 1], (200, 200)), np.indices((200, 200)).sum(axis=0) % 2 == 0
for turn in range(400):
    around = sum(np.roll(spins, step, axis) for step in (-1, 1) for axis in (0, 1))
    drawn = np.where(random.random(spins.shape) < 1 / (1 + np.exp(-2 * 0.35 * around)), 1, -1)
    spins = np.where(black == turn % 2, drawn, spins)

found = fg.fit_ising(spins, fg.Sites.grid(spins.shape, wrap=True)).weights
print(found)
assert abs(found["coupling"] - 0.35) < 0.015

# %% [markdown]
# ## Exercises
#
# 1. Repeat the comparison at couplings of 0.1 and 0.8. Where does pseudo-likelihood lose most, and why?
# 2. Change the feature to `u == v` and train with `trainer="gis"` and `"iis"`. Plot `training.history` for both
#    beside that of L-BFGS. How does the new weight relate to the old?
# 3. On a chain, which of the four objectives agree exactly?
