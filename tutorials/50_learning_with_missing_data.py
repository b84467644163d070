# %% [markdown]
# # 50. Learning a Bayesian network with missing data
#
# With complete rows, the most likely tables are just counts. With gaps, it is tempting to drop the rows that
# have them. This chapter shows how that goes wrong, and how expectation-maximisation (EM) puts it right.

# %%
import matplotlib.pyplot as plt
import numpy as np

import fgraph as fg

# %% [markdown]
# ## Counting
#
# We draw patients from a known network, so that every estimate can be checked. `fit` keeps a network's arcs,
# and returns a copy with new tables: P(x | parents) = N(x, parents) / N(parents).

# %%
truth = fg.BayesianNetwork()
truth.add_cpd("Flu", table=[0.8, 0.2])
truth.add_cpd("Fever", ["Flu"], [[0.9, 0.1], [0.2, 0.8]])
truth.add_cpd("Cough", ["Flu"], [[0.7, 0.3], [0.1, 0.9]])
truth.add_cpd("Ache", ["Flu"], [[0.8, 0.2], [0.3, 0.7]])

patients = dict(fg.sample(truth, size=5000, seed=0))
counted = truth.fit(patients)
print(counted.cpd("Fever"))
assert np.isclose(counted.cpd("Fever")[1, 1], patients["Fever"][patients["Flu"] == 1].mean())

# %% [markdown]
# A count of zero declares an event impossible, which a few rows cannot prove. A Dirichlet prior adds imaginary
# counts. fgraph adds none unless you ask.

# %%
few = {name: column[:6] for name, column in patients.items()}
print(truth.fit(few).cpd("Fever"))
print(truth.fit(few, pseudo_count=1).cpd("Fever"))

# %% [markdown]
# ## Gaps
#
# Doctors test nearly everyone who has a fever, and few of the others. The tested patients are therefore sicker
# than the rest, and dropping the untested ones more than doubles the apparent rate of flu.

# %%
tested = np.random.default_rng(1).random(5000) < np.where(patients["Fever"] == 1, 0.9, 0.1)
records = patients | {"Flu": np.where(tested, patients["Flu"], np.nan)}
dropped = truth.fit({name: column[tested] for name, column in records.items()})
print(f"P(Flu) from the complete rows alone: {dropped.cpd('Flu')[1]:.3f}")
assert dropped.cpd("Flu")[1] > 0.4

# %% [markdown]
# EM repeats two steps. The E step infers each row's missing values under the present tables. The M step counts
# as before, but with those probabilities as fractional counts. Here is one round by hand, for P(Flu).

# %%
posteriors = fg.JunctionTree(dropped).infer_many(records)["Flu"]
one_round = dropped.fit(records, start="model", max_iterations=1, tolerance=0)
print(f"after one round: {posteriors[:, 1].mean():.3f}")
assert np.isclose(one_round.cpd("Flu")[1], posteriors[:, 1].mean())

# %% [markdown]
# No round lowers the likelihood. `fit` goes on until it stops rising.

# %%
fitted = truth.fit(records)
print(fitted.training)
assert abs(fitted.cpd("Flu")[1] - 0.2) < 0.02

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.2), layout="constrained")
left.plot(fitted.training.history, marker=".")
left.set(xlabel="round of EM", ylabel="log-likelihood")
right.bar(["truth", "rows dropped", "EM"], [bn.cpd("Flu")[1] for bn in (truth, dropped, fitted)])
right.set(ylabel="P(Flu)")
plt.show()

# %% [markdown]
# This works because whether a value is missing depends only on what was recorded, the fever. Such data are
# "missing at random". If doctors went by something that the records lack, EM would be biased too.
#
# ## A variable that is never seen
#
# Leave out the column, and Flu is hidden. Three symptoms are enough to find it, though nothing in the data says
# which state means what. EM climbs to a local maximum, so it is wise to try several starts.

# %%
symptoms = {name: column for name, column in patients.items() if name != "Flu"}
blank = fg.BayesianNetwork()
blank.add_variable("Cause", states=2)
hidden = blank.fit(symptoms, edges=[("Cause", name) for name in symptoms], restarts=2)
print(hidden.cpd("Cause"))
assert abs(hidden.cpd("Cause").values.min() - 0.2) < 0.05

# %% [markdown]
# ## Learning the arcs
#
# More arcs never lower the likelihood, so hill climbing uses BIC, which charges for each parameter. It finds the
# right links. It cannot find all their directions, since several graphs state the same independences.

# %%
learned = fg.BayesianNetwork.hill_climb(patients)
assert set(map(frozenset, learned.edges)) == set(map(frozenset, truth.edges))
print(f"BIC {learned.bic(patients):.1f}, and with no arcs {truth.fit(patients, edges=[]).bic(patients):.1f}")
fg.draw(learned)
plt.show()

# %% [markdown]
# ## Exercises
#
# 1. Make the chance of a test depend on Flu itself. How far off is EM now?
# 2. Give the hidden cause three states. What happens to the likelihood, and to BIC?
# 3. With only two symptoms, run EM from several seeds. Why do equal likelihoods come with different tables?
