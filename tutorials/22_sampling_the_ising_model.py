# %% [markdown]
# # 22. Sampling the Ising model
#
# If you cannot sum over all assignments, you can wander among them, so that each is visited in proportion to
# its probability. In this chapter you use Gibbs sampling to watch a magnet go through its phase transition,
# and learn to tell when a sampler should not be believed.
#
# Read beside it: Monte Carlo methods and Ising models in MacKay, *Information Theory, Inference, and Learning
# Algorithms*.

# %%
import math
import warnings

import matplotlib.pyplot as plt
import numpy as np

import fgraph as fg

# %% [markdown]
# ## The model and the sampler
#
# Spins of -1 or +1 sit on a grid whose edges wrap round. Each pair of neighbours has the factor exp(K s s').
# The coupling K is an inverse temperature: a small K is hot, and a large one is cold.
#
# Gibbs sampling redraws one variable at a time, given all the others. Only its Markov blanket matters, so Z
# is never needed. If the four neighbours of a spin add up to h, then
#
#     P(s = +1 | the rest) = exp(K h) / (exp(K h) + exp(-K h))
#
# A *sweep* redraws every spin once. Early sweeps remember the start, so we discard them as *burn-in*. On a
# 4 x 4 torus we can check how often two neighbours agree against the exact answer.

# %%
n, coupling, rng = 4, 0.3, np.random.default_rng(0)
spins, agreement = np.ones((n, n)), []
for _ in range(3000):
    for i, j in np.ndindex(n, n):
        h = spins[i - 1, j] + spins[(i + 1) % n, j] + spins[i, j - 1] + spins[i, (j + 1) % n]
        spins[i, j] = 1 if rng.random() < 1 / (1 + math.exp(-2 * coupling * h)) else -1
    agreement.append(np.mean(spins == np.roll(spins, 1, axis=0)))

small = fg.examples.ising_torus(n, coupling)
exact = fg.expectation(small, function=lambda a, b: a == b, variables=[("s", 0, 0), ("s", 1, 0)])
print(f"P(neighbours agree) = {exact:.3f}, and sampling gives {np.mean(agreement[100:]):.3f}")
assert abs(np.mean(agreement[100:]) - exact) < 0.02

# %% [markdown]
# `fg.gibbs` does this for any model, with four chains. Successive sweeps are alike, so it reports how many
# independent samples they are worth, and a standard error. Here one spin is fixed, and we ask about the spin
# furthest from it.

# %%
fixed, far = {("s", 0, 0): 1}, ("s", 2, 2)
result = fg.gibbs(small, fixed, sweeps=5000, seed=0)
estimate, error, exact = result[far][1], result.standard_error(far)[1], fg.infer(small, fixed)[far][1]
print(f"{estimate:.3f} ± {error:.3f}, against the exact {exact:.3f}")
print(f"20,000 sweeps are worth {result.effective_sample_size:,.0f} independent samples")
assert result.converged and abs(estimate - exact) < 4 * error

# %% [markdown]
# ## The phase transition
#
# Onsager showed that the infinite grid changes its nature at Kc = ln(1 + √2) / 2, about 0.44. When it is
# hotter, a spin's influence dies within a few sites. When it is colder, one sign takes over the whole grid.
# At Kc there are islands of every size.
#
# Some of the runs below do not converge, and would warn. We come back to that.

# %%
critical = math.log(1 + math.sqrt(2)) / 2


def run(n, coupling, sweeps, keep):
    """Return the result, and its samples as an array [chain, draw, n, n]."""
    with warnings.catch_warnings(action="ignore", category=fg.ConvergenceWarning):
        result = fg.gibbs(fg.examples.ising_torus(n, coupling), sweeps=sweeps, keep=keep, seed=0)
    return result, result.samples["s"].reshape(4, keep, n, n)


fig, axes = plt.subplots(1, 3, figsize=(10, 3.7), layout="constrained")
for ax, (name, k) in zip(axes, {"hot": 0.3, "critical": critical, "cold": 0.55}.items()):
    _, draws = run(96, k, sweeps=2000, keep=1)
    ax.imshow(draws[0, -1], cmap="Greys_r", vmin=-1, vmax=1)
    ax.set(title=f"{name}: K = {k:.2f}", xticks=[], yticks=[])
plt.show()

# %% [markdown]
# The *magnetisation* m is the mean of all the spins. On the infinite grid, its size is 0 up to Kc, and
# (1 - sinh(2K)⁻⁴)^(1/8) beyond. A 32 x 32 grid rounds off the corner. We take the median of |m|, since a cold
# chain can be caught for a long time in stripes that wrap round the torus.

# %%
couplings = np.linspace(0.3, 0.6, 16)
runs = [run(32, k, sweeps=4000, keep=200) for k in couplings]
magnetisation = np.array([draws.mean(axis=(2, 3)) for _, draws in runs])  # [coupling, chain, draw]
typical = np.median(abs(magnetisation), axis=(1, 2))
r_hat = [result.r_hat for result, _ in runs]


def infinite_grid(k):
    return np.maximum(1 - np.sinh(2 * k) ** -4.0, 0) ** (1 / 8)


assert typical[0] < 0.1 and np.allclose(typical[-5:], infinite_grid(couplings[-5:]), atol=0.02)

fig, (left, right) = plt.subplots(1, 2, figsize=(10, 3.4), layout="constrained")
fine = np.linspace(0.3, 0.6, 600)
left.plot(fine, infinite_grid(fine), color="black", linewidth=1, label="infinite grid")
left.plot(couplings, typical, "o", label="32 x 32, sampled")
left.set(xlabel="coupling K", ylabel="|m|")
left.legend()
right.plot(couplings, r_hat, "o-")
right.axvline(critical, color="grey", linestyle=":", label="Kc")
right.set(xlabel="coupling K", ylabel="R-hat")
right.legend()
plt.show()

# %% [markdown]
# ## When not to believe a sampler
#
# Flipping every spin leaves the weight unchanged, so each true marginal is exactly 0.5 at any K. But a cold
# chain that is mostly up would have to pass through very unlikely states to become mostly down, and it never
# does. Alone, it looks perfectly steady, and it is wrong.
#
# That is why `fg.gibbs` starts its chains far apart, and compares them. *R-hat*, on the right above, is near 1
# when they agree, and grows when they differ more from each other than each varies within itself.

# %%
fig, axes = plt.subplots(1, 3, figsize=(11, 3), sharey=True, layout="constrained")
for ax, index in zip(axes, (0, 7, 15)):
    ax.plot(np.arange(1, 201) * 20, magnetisation[index].T, linewidth=1)
    ax.set(title=f"K = {couplings[index]:.2f}, R-hat = {r_hat[index]:.2f}", xlabel="sweep")
axes[0].set_ylabel("m, in each chain")
plt.show()

hot, cold = runs[0][0], runs[-1][0]
print(f"hot: converged is {hot.converged}; cold: converged is {cold.converged}")
assert hot.converged and not cold.converged
assert (magnetisation[-1, 0] < -0.9).all() and (magnetisation[-1, 1] > 0.9).all()

# %% [markdown]
# The plot of |m| survived because it is the same in both modes. R-hat can expose a failure but cannot prove
# success: had all the chains fallen into one mode, they would have agreed.
#
# ## Sampling for Z
#
# Gibbs sampling gives no Z. *Annealed importance sampling* does. It starts at K = 0, where Z is just the
# number of assignments, cools slowly, and multiplies together estimates of the ratio of each Z to the last.

# %%
model = fg.examples.ising_torus(8, critical)
annealed = fg.annealed_importance_sampling(model, runs=200, steps=500, seed=0)
log_z = 60.141780789  # from Kaufman's formula for a finite torus
print(f"log Z = {annealed.log_z:.2f} ± {annealed.log_z_error:.2f}, against the exact {log_z:.2f}")
assert abs(annealed.log_z - log_z) < 4 * annealed.log_z_error < 1

# %% [markdown]
# ## Exercises
#
# 1. Plot the variance of |m|, times the number of spins, against K for grids of side 8, 16 and 32. Where is
#    the peak, and how does it grow?
# 2. At Kc, how does `effective_sample_size` fall as the grid grows? This is called critical slowing down.
# 3. Add a move to the sampler at the top: after each sweep, flip every spin with probability 1/2. Why is it
#    valid? Is it still valid in a field?
# 4. Check Kaufman's value with `fg.log_partition`. Then anneal in 5, 50 and 500 steps, with several seeds.
#    In which direction does log Z tend to err?
