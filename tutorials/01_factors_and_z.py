# %% [markdown]
# # 1. Factors and Z
#
# A table over n binary variables has 2ⁿ entries, which is soon too many to write down. A graphical model
# builds that table as a product of small ones, called factors. In this chapter you multiply, sum and
# reduce factors by hand, and meet Z, the number that turns their product into a distribution.
#
# Read beside it: the Misconception example in Koller and Friedman, *Probabilistic Graphical Models*.

# %%
import math

import matplotlib.pyplot as plt
import numpy as np

import fgraph as fg

# %% [markdown]
# ## A factor is a table of weights
#
# Four students, A, B, C and D, work in pairs round a ring. Each has misunderstood the lecture (state 1) or
# has not (state 0). For each pair, a factor says how well their states go together. The variables of a
# factor are its *scope*, and the table has one axis for each, in that order.

# %%
ab = fg.Factor(["A", "B"], [[30, 5], [1, 10]])
bc = fg.Factor(["B", "C"], [[100, 1], [1, 100]])
cd = fg.Factor(["C", "D"], [[1, 100], [100, 1]])
da = fg.Factor(["D", "A"], [[100, 1], [1, 100]])
print(ab)

# %% [markdown]
# Weights are not probabilities. They cannot be negative, but they need not sum to anything, and only their
# ratios matter. Three of the pairs like to agree, while C and D like to differ.
#
# ## Three operations
#
# The **product** of two factors covers the variables of both. Each entry multiplies the two entries that
# agree with it: for A=0, B=1, C=1 that is 5 · 100.

# %%
abc = ab * bc
print(abc)
assert abc[0, 1, 1] == 5 * 100

# %% [markdown]
# **Summing out** a variable adds the rows that differ only in that variable. **Reducing** keeps the rows
# that agree with an observation. Either way, the variable leaves the scope.

# %%
print(abc.sum_out("B"), abc.reduce({"B": 1}), sep="\n\n")
assert abc.sum_out("B")[0, 1] == 30 * 1 + 5 * 100

# %% [markdown]
# ## From weights to probabilities
#
# Multiply all four factors, and every assignment has a weight. Their total is the *partition function* Z:
#
#     P(a, b, c, d) = f1(a, b) f2(b, c) f3(c, d) f4(d, a) / Z

# %%
weights = ab * bc * cd * da
z = weights.values.sum()
joint = weights.normalize()
print(joint)
print(f"Z = {z:,.0f}, and the most probable assignment is {joint.argmax()}")
assert z == 7_201_840

# %% [markdown]
# ## The factor graph
#
# A `FactorGraph` keeps the factors apart, and leaves the multiplying to an algorithm. Its picture has a
# circle for each variable and a square for each factor, joined to its scope.

# %%
ring = fg.FactorGraph()
for factor in (ab, bc, cd, da):
    ring.add_factor(factor)

fg.draw(ring)
plt.show()
assert fg.partition_function(ring) == z

# %% [markdown]
# ## A factor is not a marginal
#
# The factor on A and B is largest at A=0, B=0. Yet their marginal, which sums out C and D, is largest at
# A=0, B=1. The long way round the ring says that B agrees with C, who differs from D, who agrees with A.
# That pushes A and B apart, harder than their own factor pulls them together.

# %%
pair = joint.marginal("A", "B")
print(pair)
assert ab.argmax() == {"A": 0, "B": 0} and pair.argmax() == {"A": 0, "B": 1}

# %% [markdown]
# ## Evidence
#
# To condition on C=0, reduce and normalise again. `fg.infer` gets the same answer without the whole table.
# The chance that B has misunderstood falls from 74% to 6%.

# %%
before, after = fg.infer(ring), fg.infer(ring, {"C": 0})
by_hand = weights.reduce({"C": 0}).marginal("B").normalize()
assert np.allclose(by_hand, after["B"])
assert (round(before["B"][1], 2), round(after["B"][1], 2)) == (0.74, 0.06)

fg.draw(ring, after)
plt.show()

# %% [markdown]
# With evidence, a result's `z` is the total weight of the assignments that agree with it. So the
# probability of the evidence is a ratio of two partition functions.

# %%
print(f"P(C=0) = {after.z:,.0f} / {before.z:,.0f} = {after.z / before.z:.4f}")
assert math.isclose(after.z / before.z, before["C"][0])

# %% [markdown]
# ## Energy and temperature
#
# Physicists write a weight as exp(-energy), so that multiplying factors adds their energies. Dividing the
# energy by a temperature T gives the *Gibbs distribution*. When T is low, the best assignment takes all of
# the probability. When T is high, each of the 16 assignments has about 1/16.

# %%
temperatures = np.geomspace(0.1, 1000, 40)
share = [fg.gibbs_distribution(ring, temperature=t)[0, 1, 1, 0] for t in temperatures]
assert share[0] > 0.999 and abs(share[-1] - 1 / 16) < 0.001

fig, ax = plt.subplots(figsize=(6, 3), layout="constrained")
ax.semilogx(temperatures, share)
ax.axhline(1 / 16, color="grey", linestyle=":")
ax.set(xlabel="temperature", ylabel="P(A=0, B=1, C=1, D=0)", ylim=(0, 1.05))
plt.show()

# %% [markdown]
# In a large model, Z is too big or too small for a float. That is why results carry `log_z`, its natural
# logarithm, and why a factor may be given as `log=` or `energy=`.
#
# ## Exercises
#
# 1. Multiply every entry of `ab` by 10. Predict what happens to Z and to P(A), then check.
# 2. Compute P(A=1 | B=1, D=0) with `reduce` and `normalize`. Which factors did you not need?
# 3. Make C and D like to agree. Which pair of states is now the most probable for A and B?
# 4. Show that `(ab * bc).sum_out("A")` equals `ab.sum_out("A") * bc`, and count the multiplications on
#    each side. Every exact algorithm in this course rests on that saving.
