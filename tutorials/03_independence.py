# %% [markdown]
# # 3. Independence
#
# The edges that a graph lacks are claims about its distribution. X ⊥ Y | Z says that once Z is known, X
# tells you nothing more about Y. In this chapter you read such claims off a graph, test them on the numbers,
# and find out when the two disagree.
#
# Read beside it: d-separation and the Markov properties in Koller and Friedman, and the fuel gauge in
# Bishop, equations 8.30-8.33.

# %%
import matplotlib.pyplot as plt
import networkx as nx

import fgraph as fg

# %% [markdown]
# ## Undirected graphs: look for a way round
#
# In a Markov network, X ⊥ Y | Z holds if every trail from X to Y passes through Z. On the ring of chapter 1,
# observing B leaves a way from A to C through D. Observing both cuts the ring.

# %%
ring = fg.examples.misconception()
for given in (["B"], ["B", "D"]):
    print(fg.separated(ring, "A", "C", given=given), end="\n\n")
assert not fg.separated(ring, "A", "C", given=["B"]) and fg.separated(ring, "A", "C", given=["B", "D"])

# %% [markdown]
# ## Directed graphs: three kinds of step
#
# With arrows, it matters how a trail meets each variable. A *chain* and a *fork* let dependence through
# until their middle is observed. A *collider* does the opposite: it blocks until its middle, or a descendant
# of its middle, is observed. If every trail is blocked somewhere, X and Y are *d-separated*.

# %%
steps = {"chain": ["XZ", "ZY"], "fork": ["ZX", "ZY"], "collider": ["XZ", "YZ"]}
fig, axes = plt.subplots(1, 3, figsize=(9, 2.4), layout="constrained")
for ax, (kind, arrows) in zip(axes, steps.items()):
    dag = nx.DiGraph([tuple(arrow) for arrow in arrows])
    alone, given_z = bool(fg.d_separated(dag, "X", "Y")), bool(fg.d_separated(dag, "X", "Y", given="Z"))
    assert (alone, given_z) == ((True, False) if kind == "collider" else (False, True))
    fg.draw(dag, ax=ax, positions={"X": (0, 0), "Z": (1, 0.6), "Y": (2, 0)})
    ax.set_title(f"{kind}: X ⊥ Y | Z" if given_z else f"{kind}: X ⊥ Y")
plt.show()

# %% [markdown]
# ## Explaining away
#
# Why should observing a collider join its parents? A fuel Gauge reads empty (0) if the Fuel tank is empty,
# or if the Battery is flat. The two faults are independent. An empty reading raises the chance of an empty
# tank from 0.1 to 0.257. Learning that the battery is flat explains the reading, and it drops to 0.111.

# %%
car = fg.examples.fuel_gauge()
cases = [{}, {"G": 0}, {"G": 0, "B": 0}]
assert [round(fg.infer(car, case)["F"][0], 3) for case in cases] == [0.1, 0.257, 0.111]

fig, axes = plt.subplots(1, 3, figsize=(12, 2.8), layout="constrained")
for ax, case, title in zip(axes, cases, ["no evidence", "the gauge reads empty", "and the battery is flat"]):
    fg.draw(car, fg.infer(car, case), ax=ax).set_title(title)
plt.show()

# %% [markdown]
# ## A larger network
#
# In the Asia network, a visit to Asia may cause Tuberculosis, and Smoking may cause Lung cancer and
# Bronchitis. E is true if Either T or L is. The symptoms are an abnormal X-ray and Dyspnoea (short breath).
# Travel and smoking are independent, until an X-ray opens the collider above it.

# %%
asia = fg.examples.asia()
print(fg.d_separated(asia, "A", "S"), fg.d_separated(asia, "A", "S", given="X"), sep="\n\n")
assert fg.d_separated(asia, "A", "S") and not fg.d_separated(asia, "A", "S", given="X")

# %% [markdown]
# A variable's *Markov blanket* shields it from all the rest: its parents, its children, and its children's
# other parents. The blanket of L is shaded here.

# %%
blanket = fg.markov_blanket(asia, "L")
assert set(blanket) == {"S", "E", "T"}
assert fg.d_separated(asia, "L", ["A", "B", "X", "D"], given=blanket)

fg.draw(asia.to_networkx(), blanket)
plt.show()

# %% [markdown]
# ## The graph and the numbers
#
# Separation guarantees independence, whatever the tables hold. An open trail only *allows* dependence, and
# particular numbers may have more independences than their graph shows. `fg.independent` tests the numbers.
# Given E=1, T and L explain each other away. Given E=0, both are false, and neither is news about the other.

# %%
print(fg.independent(asia, "T", "L", given={"E": 1}))
print(fg.independent(asia, "T", "L", given={"E": 0}))
assert fg.independent(asia, "T", "L", given={"E": 0}) and not fg.d_separated(asia, "T", "L", given="E")

# %% [markdown]
# ## Three Markov properties
#
# An undirected graph can be read in three ways. The *pairwise* property separates two non-neighbours by all
# the rest. The *local* one separates a variable from the rest by its neighbours. The *global* one is every
# separation. Global implies local, which implies pairwise. With no zero probabilities, all three are the same.

# %%
path = nx.path_graph("ABCD")
for kind in ("pairwise", "local", "global"):
    print(fg.markov_property(path, kind), end="\n\n")

# %% [markdown]
# The ring's distribution obeys the ring's statements, but not those of this path, which lacks the edge D - A.

# %%
print(fg.is_markov(ring, path, "pairwise"))
assert fg.is_markov(ring, nx.cycle_graph("ABCD")) and not fg.is_markov(ring, path, "pairwise")

# %% [markdown]
# ## From independence back to factors
#
# A product of factors is always Markov for its graph. The Hammersley-Clifford theorem is the converse: a
# distribution *with no zeros* that is Markov for a graph is a product of factors on its cliques. Given only
# the 16 numbers of the joint table, we can recover the ring.

# %%
recovered = fg.hammersley_clifford(fg.brute_force(ring).joint)
pairs = [factor.scope for factor in recovered.factors if len(factor.scope) > 1]
print(pairs)
assert pairs == [("A", "B"), ("A", "D"), ("B", "C"), ("C", "D")]

# %% [markdown]
# The condition about zeros is needed. Moussouris found a distribution, uniform on 8 of the 16 assignments,
# that is Markov for the ring and yet is no product of factors on its edges.

# %%
awkward = fg.examples.moussouris()
assert fg.is_markov(awkward, ring)
try:
    fg.hammersley_clifford(awkward, ring)
except fg.ModelError as error:
    print(error)

# %% [markdown]
# ## Exercises
#
# 1. In Asia, decide by eye: T ⊥ B; T ⊥ B | D; X ⊥ D | E; L ⊥ B | S, D. Check with `fg.d_separated`.
# 2. `fg.separated(asia, "T", "L")` is false, and `fg.d_separated(asia, "T", "L")` is true. Which edge of the
#    moral graph loses that independence?
# 3. Let X and Y be fair coins, and Z their exclusive or. Show that X ⊥ Z holds in the numbers, although an
#    arrow joins them.
# 4. Let A, B and C be copies of one fair coin. With `fg.is_markov`, show that the pairwise property holds
#    for the graph with no edges, and that the local one fails.
