# %% [markdown]
# # 2. From Bayesian and Markov networks to factor graphs
#
# Textbooks draw a product of factors in three ways: with arrows, with plain edges, and with a node for each
# factor. In this chapter you build a model of each kind, convert between them, and see what each picture
# keeps and what it hides.
#
# Read beside it: the Student network in Koller and Friedman, and factor graphs in Bishop, *Pattern
# Recognition and Machine Learning*.

# %%
import math
from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np

import fgraph as fg

# %% [markdown]
# ## A Bayesian network
#
# A student's Grade depends on their Intelligence and on the Difficulty of the course. Their SAT score
# depends on intelligence alone, and the Letter that their teacher writes depends on the grade alone.
#
# Each variable gets a conditional probability distribution (CPD), P(variable | parents). Its table has an
# axis for each parent, in order, and the variable's own axis last. So each innermost list sums to 1.

# %%
bn = fg.BayesianNetwork()
bn.add_variable("Difficulty", states=["easy", "hard"])
bn.add_variable("Intelligence", states=["low", "high"])
bn.add_variable("Grade", states=["A", "B", "C"])
bn.add_variable("SAT", states=["low", "high"])
bn.add_variable("Letter", states=["weak", "strong"])

bn.add_cpd("Difficulty", table=[0.6, 0.4])
bn.add_cpd("Intelligence", table=[0.7, 0.3])
bn.add_cpd(
    "Grade",
    parents=["Intelligence", "Difficulty"],
    table=[
        [[0.3, 0.4, 0.3], [0.05, 0.25, 0.7]],  # low intelligence: an easy course, then a hard one
        [[0.9, 0.08, 0.02], [0.5, 0.3, 0.2]],  # high intelligence
    ],
)
bn.add_cpd("SAT", parents=["Intelligence"], table=[[0.95, 0.05], [0.2, 0.8]])
bn.add_cpd("Letter", parents=["Grade"], table=[[0.1, 0.9], [0.4, 0.6], [0.99, 0.01]])
print(bn.cpd("Grade"))

# %% [markdown]
# Evidence flows against the arrows as well as along them. A grade of C lowers the chance of high
# intelligence from 30% to 8%. Add a high SAT score, and it rises to 58%, while a hard course takes the blame.

# %%
poor_grade = fg.infer(bn, {"Grade": "C"})
evidence = {"Grade": "C", "SAT": "high"}
posterior = fg.infer(bn, evidence)
assert round(poor_grade["Intelligence"]["high"], 2) == 0.08
assert round(posterior["Intelligence"]["high"], 2) == 0.58
assert posterior["Difficulty"]["hard"] > poor_grade["Difficulty"]["hard"]

fg.draw(bn, posterior)
plt.show()

# %% [markdown]
# ## The same model, three ways
#
# A CPD is a factor over a variable and its parents, so the **factor graph** has one square for each CPD.
#
# A **Markov network**, or Markov random field, joins any two variables that share a factor. The parents of
# Grade share its CPD, so they gain an edge. This "marrying" of parents is called *moralising*.

# %%
graph, mrf = bn.to_factor_graph(), bn.to_markov_network()
assert mrf.to_networkx().has_edge("Difficulty", "Intelligence")

places = {"Difficulty": (0, 2), "Intelligence": (2, 2), "Grade": (1, 1), "SAT": (3, 1), "Letter": (1, 0)}
fig, axes = plt.subplots(1, 3, figsize=(12, 4), layout="constrained")
fg.draw(bn, ax=axes[0], positions=places).set_title("Bayesian network")
fg.draw(mrf, ax=axes[1], positions=places).set_title("Markov network")
fg.draw(graph, ax=axes[2]).set_title("factor graph")
plt.show()

# %% [markdown]
# All three define one distribution, and every algorithm in fgraph takes any of them.

# %%
for model in (mrf, graph):
    assert np.allclose(fg.infer(model, evidence)["Letter"], posterior["Letter"])

# %% [markdown]
# ## Where Z went
#
# Sum a Bayesian network from the children upwards, and each CPD sums to 1 in its turn. So Z = 1. Evidence
# spoils that: what remains is the weight of the assignments that agree with it, which is P(evidence).
# Conditioning turns a Bayesian network into a product of factors with an unknown Z, like any other.

# %%
print(f"Z = {fg.partition_function(bn):.4f} with no evidence")
print(f"Z = {posterior.z:.4f} with {evidence}")
assert math.isclose(fg.partition_function(bn), 1)
assert math.isclose(posterior.z, fg.probability(bn, evidence))

# %% [markdown]
# ## What a Markov network hides
#
# Four variables, each joined to every other, could come from six factors on pairs or from one factor on
# all four. The undirected graph is the same. The factor graph tells them apart, and the difference matters:
# with 5 states each, the six tables hold 150 numbers and the single one holds 625.

# %%
complete = fg.MarkovNetwork()
for pair in combinations("WXYZ", 2):
    complete.add_factor(pair, 1 + np.eye(5))

as_given = complete.to_factor_graph()
merged = complete.to_factor_graph(maximal_cliques=True)
sizes = [sum(factor.values.size for factor in model.factors) for model in (as_given, merged)]
assert sizes == [150, 625]
assert math.isclose(fg.partition_function(as_given), fg.partition_function(merged))

fig, axes = plt.subplots(1, 3, figsize=(10, 3.2), layout="constrained")
for ax, model, title in zip(axes, (complete, as_given, merged), ("Markov network", "pairs", "one clique")):
    fg.draw(model, ax=ax).set_title(title)
plt.show()

# %% [markdown]
# ## What only the arrows say
#
# If the arrows are causes, a Bayesian network also says what happens when we *set* a variable. `do` cuts the
# arrows into it. Seeing an A is news about the student, but handing out an A is not.

# %%
seen = fg.infer(bn, {"Grade": "A"})["Intelligence"]["high"]
forced = fg.infer(bn.do({"Grade": "A"}))["Intelligence"]["high"]
print(f"P(high intelligence | Grade=A)     = {seen:.2f}")
print(f"P(high intelligence | do(Grade=A)) = {forced:.2f}")
assert seen > 0.6 and math.isclose(forced, 0.3)

# %% [markdown]
# ## Exercises
#
# 1. Work out by hand the probability of an easy course, high intelligence, a B, a high SAT score and a weak
#    letter. Check it with `fg.probability`; you should get 0.004608.
# 2. How many free numbers do the five CPDs have? How many has a full table over the same variables?
# 3. Add a variable Job, with the parents Letter and SAT. Predict the new edges of the Markov network, then
#    draw it. Does the factor graph now have a loop?
# 4. Does P(Letter | do(Grade=A)) differ from P(Letter | Grade=A)? Say why before you run it.
