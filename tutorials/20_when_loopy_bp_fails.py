# %% [markdown]
# # 20. When loopy BP fails
#
# Loopy BP comes with no guarantee. It can settle on a wrong answer, settle on several, or never settle. In
# this chapter you provoke each failure on a model small enough to solve exactly, and then try methods that
# can say how far off they are.
#
# Read beside it: inference as optimisation in Koller and Friedman, or Wainwright and Jordan, *Graphical
# Models, Exponential Families, and Variational Inference*. It builds on chapter 7.

# %%
import math
import warnings
from functools import partial

import matplotlib.pyplot as plt
import numpy as np

import fgraph as fg

# A method that does not converge gives a warning. Here that is the subject, so we read `converged` instead.
warnings.simplefilter("ignore", fg.ConvergenceWarning)

# %% [markdown]
# ## Too sure of itself
#
# Take a 6 x 6 torus of spins, each -1 or +1. Neighbours like to agree, with the factor exp(K s s'), and a
# faint field favours +1. The true marginal never rises much above 0.5. But a message that returns round a
# loop is taken for fresh support. Each spin passes on what it hears from 3 neighbours, weakened by tanh K, so
# once 3 tanh K > 1 the echo grows, and BP talks itself into near certainty.


# %%
def magnet(coupling, field):
    model = fg.examples.ising_torus(6, coupling)
    model.add_factors([model.array("s")], log=[-field, field])
    return model


spin, couplings = ("s", 0, 0), np.linspace(0.1, 0.7, 25)
truth = [fg.infer(magnet(k, 0.002))[spin][1] for k in couplings]
runs = [fg.loopy_bp(magnet(k, 0.002)) for k in couplings]
assert max(truth) < 0.54 and runs[-1].converged and runs[-1][spin][1] > 0.99

fig, ax = plt.subplots(figsize=(6, 3.2), layout="constrained")
ax.plot(couplings, truth, color="black", linestyle="--", label="true marginal")
ax.plot(couplings, [run[spin][1] for run in runs], marker=".", label="belief")
ax.axvline(math.atanh(1 / 3), color="grey", linestyle=":", label="3 tanh K = 1")
ax.set(xlabel="coupling K", ylabel="P(s = +1)")
ax.legend()
plt.show()

# %% [markdown]
# ## More than one answer
#
# The true distribution has two modes, mostly up and mostly down, and BP describes only one. Start it from
# the messages of a model whose field points down, and it converges to the other. Each fixed point accounts
# for about half of Z.

# %%
model = magnet(0.6, 0.002)
exact, up = fg.infer(model), fg.loopy_bp(model)
down = fg.loopy_bp(model, warm_start=fg.loopy_bp(magnet(0.6, -1)))
for name, run in {"exact": exact, "BP, up": up, "BP, down": down}.items():
    print(f"{name:9} P(s = +1) = {run[spin][1]:.3f}, with {run.z / exact.z:.0%} of Z")
assert up.converged and down.converged and down[spin][1] < 0.02 < 0.98 < up[spin][1]
assert abs(up.z / exact.z - 0.5) < 0.1 and abs(down.z / exact.z - 0.5) < 0.1

# %% [markdown]
# ## Blind to a contradiction
#
# Three binary variables cannot all differ, so this model has Z = 0. But each factor alone can be met, and BP
# checks only that neighbours agree about the variable that they share. It converges, and reports Z = 1.

# %%
triangle = fg.FactorGraph()
for pair in (["A", "B"], ["B", "C"], ["C", "A"]):
    triangle.add_factor(pair, [[0, 1], [1, 0]])

fooled = fg.loopy_bp(triangle)
print(fooled)
assert fg.partition_function(triangle) == 0 and fooled.converged and math.isclose(fooled.z, 1)

# %% [markdown]
# ## No answer at all
#
# In a *spin glass*, some links favour agreement and some disagreement, so many loops are *frustrated*, like
# that triangle: no assignment pleases every link. With weak links BP converges. With strong ones the messages
# chase each other for ever, and neither damping nor the residual schedule stops them here.


# %%
def glass(n, strength):
    rng, model = np.random.default_rng(0), fg.FactorGraph()
    s = model.add_variables("s", shape=(n, n), states=[-1, 1])
    model.add_factors([s], log=rng.normal(0, 0.1, size=(n, n, 1)) * [-1, 1])
    for one, other in ((s[:-1], s[1:]), (s[:, :-1], s[:, 1:])):
        links = rng.normal(0, strength, size=(*one.shape, 1, 1))
        model.add_factors([one, other], log=links * [[1, -1], [-1, 1]])
    return model


settings = {"parallel": ("parallel", 0), "damped": ("parallel", 0.5), "residual": ("residual", 0)}
fig, axes = plt.subplots(1, 2, figsize=(10, 3.8), sharey=True, layout="constrained")
for ax, strength in zip(axes, (0.6, 1.5)):
    runs = {
        name: fg.loopy_bp(glass(10, strength), schedule=schedule, damping=damping, max_iterations=300)
        for name, (schedule, damping) in settings.items()
    }
    assert all(run.converged == (strength < 1) for run in runs.values())
    fg.plot_convergence(runs, ax=ax).set_title(f"strength {strength}", loc="left")
plt.show()

# %% [markdown]
# ## What else to try
#
# - **Mean field** fits a distribution in which the variables are independent. It gives a lower bound on log Z.
# - **Tree-reweighted BP** writes the model as an average of trees, which gives an upper bound.
# - **Mini-bucket** runs elimination, but splits any product of more than `i_bound` variables. That gives an
#   upper bound too.
# - **Gibbs sampling** is right in the long run, which may be very long. It is the subject of chapter 22.
#
# `fg.compare` scores them against the exact answer. On the strong glass, the marginals from the two upper
# bounds are far better than BP's. Yet BP's log Z, which guarantees nothing, is closer than the cheap bounds
# of mean field and tree-reweighting.

# %%
model = glass(10, 1.5)
methods = {
    "loopy BP": fg.loopy_bp,
    "mean field": fg.mean_field,
    "tree-reweighted": fg.trw_bp,
    "mini-bucket 6": partial(fg.mini_bucket, i_bound=6),
    "Gibbs": fg.gibbs,
}
comparison = fg.compare(model, methods)
print(comparison)
bp, lower, trees, buckets, _ = comparison.scores
assert max(trees.mean_error, buckets.mean_error) < bp.mean_error / 2
assert lower.log_z_error < 0 < min(trees.log_z_error, buckets.log_z_error)
assert abs(bp.log_z_error) < min(-lower.log_z_error, trees.log_z_error)

comparison.plot()
plt.show()

# %% [markdown]
# ## Paying for a guarantee
#
# Mini-bucket's cost doubles with each step of `i_bound`, and its bound tightens. When nothing has to be split
# any more, it is exact.

# %%
sizes = range(2, 15)
gaps = [fg.mini_bucket(model, i_bound=size).log_z - comparison.exact.log_z for size in sizes]
assert min(gaps) > -1e-9 and gaps[0] > 10 and gaps[-1] < 1e-9

fig, ax = plt.subplots(figsize=(6, 3), layout="constrained")
ax.plot(sizes, gaps, marker="o")
ax.set(xlabel="i_bound", ylabel="upper bound - true log Z")
plt.show()

# %% [markdown]
# On a model that is too large to check, give `fg.infer` a time limit in seconds. It is exact if it can be.
# Otherwise it returns an estimate, with bounds that hold whatever became of the messages.

# %%
result = fg.infer(glass(40, 1.5), time_limit=1)
low, high = result.log_z_bounds
print(f"{result.method} estimates log Z = {result.log_z:.0f}, and it lies between {low:.0f} and {high:.0f}")
assert not result.exact and low <= result.log_z <= high

# %% [markdown]
# ## Exercises
#
# 1. With no field, BP on the magnet stays at 0.5 for every K, which is the true marginal. Is its log Z any
#    good? What does a field of 1e-6 tell you about that fixed point?
# 2. Find the strength at which BP stops converging on the glass. How far does damping move it?
# 3. Make every link of the glass favour agreement. Is BP's log Z now above or below the truth?
# 4. `fg.join_graph_bp` passes messages between clusters of variables. Which `i_bound` makes it exact on the
#    ring of chapter 7? What does it say about the triangle?
