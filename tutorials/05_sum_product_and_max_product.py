# %% [markdown]
# # 5. Sum-product and max-product
#
# Elimination gives one marginal for each run. On a tree, the factors that it makes can be seen as messages
# along the edges, and two messages on each edge give every marginal at once. In this chapter you compute
# messages by hand, check them against a trace, and swap sum for max to find the best assignment.
#
# Read beside it: the sum-product and max-sum algorithms in Bishop, and the burglar alarm in Russell and
# Norvig, *Artificial Intelligence: A Modern Approach*.

# %%
import math

import matplotlib.pyplot as plt
import numpy as np

import fgraph as fg

# %% [markdown]
# ## Two rules
#
# A message is a factor over one variable. It sums up all of the tree that lies behind its edge.
#
#     variable to factor:  μ_{x→f}(x) = product of the messages into x, except the one from f
#     factor to variable:  μ_{f→x}(x) = sum, over f's other variables, of f times their messages to f
#
# A node can send along an edge once it has heard from all its other edges. So the leaves start.
#
# Our tree is an Alarm that a Burglary or an Earthquake may set off. John and Mary have both called to say
# that they hear it. Each observation is one more factor, δ, which is 1 at the observed state and 0 elsewhere.

# %%
bn = fg.examples.burglary()
calls = {"J": 1, "M": 1}
fg.draw(bn, calls, view="factor-graph")
plt.show()

# %% [markdown]
# ## Inwards, by hand
#
# Take B as the root, and work towards it. The *belief* at B is the product of all the messages into it.
# It equals P(B, evidence), so its sum is Z, and normalising gives a 28.4% chance of a burglary.

# %%
from_john = (bn.cpd("J") * fg.Factor(["J"], [0, 1])).sum_out("J")
from_mary = (bn.cpd("M") * fg.Factor(["M"], [0, 1])).sum_out("M")
from_alarm = from_john * from_mary
to_burglary = (bn.cpd("A") * from_alarm * bn.cpd("E")).sum_out("A", "E")
belief = bn.cpd("B") * to_burglary
print(belief, belief.normalize(), sep="\n\n")
assert round(belief.normalize()[1], 3) == 0.284

# %% [markdown]
# ## And back out
#
# `fg.sum_product` makes the same inward pass, then sends messages from the root back to the leaves. Its
# trace has the arithmetic of each. In a notebook, end a cell with `result.trace` to step through it.

# %%
result = fg.sum_product(bn, calls, root="B", trace=True)
print(result.trace)
assert np.allclose(result.trace.message("P(A | B, E)", "B"), to_burglary)

# %% [markdown]
# In the picture, blue messages go towards the root and orange ones away from it. Multiply the two messages
# on any edge, and you have the belief at its variable. Every belief sums to the same Z.

# %%
fg.draw(result.trace)
plt.show()
for name in bn.variables:
    assert math.isclose(result.trace.beliefs[name].values.sum(), result.z)

# %% [markdown]
# ## The best states need not make the best assignment
#
# To find the most probable assignment, it is tempting to take each variable's most probable state. This
# table (Bishop, Table 8.1) shows the flaw. The marginals favour x=0 and y=0, a pair of probability 0.3, but
# the pair x=1, y=0 has 0.4.

# %%
pair = fg.examples.joint_and_marginal_maxima()
print(fg.brute_force(pair).joint)
marginals = fg.sum_product(pair)
assert marginals["x"].argmax() | marginals["y"].argmax() == {"x": 0, "y": 0}
assert dict(fg.max_product(pair)) == {"x": 1, "y": 0}

# %% [markdown]
# ## Max-product
#
# Sum-product needs only the law ab + ac = a(b + c). For weights, max(ab, ac) = a max(b, c) holds too, so the
# same rules work with max in the place of sum. The belief at the root is then a *max-marginal*: for each
# state, the weight of the best assignment that has it. Pick the root's best state, and *backtrack*: at each
# factor, pick the states that gave the maximum.

# %%
best = fg.max_product(bn, calls, root="B", trace=True)
print(best.trace.beliefs["B"], end="\n\n")
for choice in best.trace.backtracking:
    print(f"at {choice.factor or 'the root'}, given {choice.given}, choose {choice.chosen}")
assert dict(best) == {"B": 0, "E": 0, "A": 1, "J": 1, "M": 1}

fg.draw(bn, best)
plt.show()

# %% [markdown]
# The best single explanation is a false alarm.
#
# Why backtrack, and not read each variable's max-marginal? Because of ties. If two variables must differ,
# every max-marginal is flat, and choosing for each alone can give a pair that is impossible.

# %%
differ = fg.FactorGraph()
differ.add_factor(["P", "Q"], [[0, 1], [1, 0]])
flat = fg.max_marginals(differ)
separately, together = flat["P"].argmax() | flat["Q"].argmax(), fg.max_product(differ)
print(f"chosen separately: {separately}\nby backtracking:   {dict(together)}")
assert separately["P"] == separately["Q"] and together["P"] != together["Q"]

# %% [markdown]
# ## Only on trees
#
# On a loop, every node waits for the one before it. Chapters 6 and 7 are the two ways out.

# %%
try:
    fg.sum_product(fg.examples.misconception())
except fg.ModelError as error:
    print(error)

# %% [markdown]
# ## Exercises
#
# 1. Compute by hand the message from P(A | B, E) to E, and from it P(E=1 | J=1, M=1). Check with the trace.
# 2. Run again with `root="J"`. Which changes: the messages, or only their order?
# 3. Remove the evidence. Which messages are now all ones, and why?
# 4. Build a chain of 2,000 variables with the factor `[[0.2, 0.1], [0.1, 0.2]]` on each link. What would
#    become of raw messages in floating point? Work out log Z on paper, and compare it with `log_z`.
