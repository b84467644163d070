# %% [markdown]
# # 40. Hidden Markov models
#
# A hidden Markov model is the simplest factor graph that grows with its data: a chain of hidden states, each
# with one reading. In this chapter you solve its three classic problems. How likely are these readings? Which
# states lie behind them? And what are the model's tables, if nobody tells us?
#
# Read beside it: Rabiner's tutorial (1989), or the chapter on HMMs in Li Hang's Statistical Learning Methods.

# %%
import itertools

import matplotlib.pyplot as plt
import numpy as np

import fgraph as fg

# %% [markdown]
# ## A chain that we can see
#
# In a *Markov chain* the next state depends only on the present one. Row i of the table is the distribution of
# the state that follows state i. Whatever the weather today, the forecast tends to the *stationary*
# distribution, which one more step leaves as it is.

# %%
weather = fg.MarkovChain([[0.9, 0.1], [0.5, 0.5]], states=["sun", "rain"])
print(weather.n_step(2), weather.stationary(), sep="\n")
assert np.allclose(weather.n_step(50), [5 / 6, 1 / 6])
fg.draw(weather)
plt.show()

# %% [markdown]
# ## Hide the states
#
# Three boxes hold red and white balls. Someone moves from box to box by a Markov chain, draws a ball from
# each, and tells us only its colour. The bars are the *emission* probabilities.

# %%
boxes = fg.examples.boxes_and_balls()
balls = ["red", "white", "red"]
fg.draw(boxes)
plt.show()

# %% [markdown]
# ## Evaluation: the forward algorithm
#
# The likelihood of the colours is a sum over all 27 paths through the boxes. With K states and T readings
# there are $K^T$ paths, but they share their beginnings. Let $\alpha_t(j)$ be the probability of the readings
# up to t, and of being in state j then:
#
# $$\alpha_t(j) = b_t(j) \sum_i \alpha_{t-1}(i)\, a(i, j)$$
#
# That takes $T K^2$ steps, and three lines.

# %%
b = boxes.emission.table[:, [boxes.symbols.index(ball) for ball in balls]].T
alpha = boxes.start * b[0]
for likelihoods in b[1:]:
    alpha = (alpha @ boxes.transition) * likelihoods

chain = boxes.chain(balls)
by_paths = sum(np.exp(chain.score(path)) for path in itertools.product(boxes.states, repeat=3))
print(alpha.sum())
assert np.allclose([alpha.sum(), by_paths, np.exp(boxes.log_likelihood(balls))], 0.130218)

# %% [markdown]
# The backward table $\beta$ does the same from the other end, and $\alpha \beta$, normalised, is each state's
# probability given all the readings. The trace shows the arithmetic. These tables are the messages of
# chapter 5, so sum-product on the unrolled factor graph agrees.

# %%
result = boxes.forward_backward(balls, trace=True)
print(result.trace)
assert np.allclose(fg.sum_product(boxes.to_factor_graph(balls))["y"], result.nodes)

# %% [markdown]
# ## Decoding: Viterbi
#
# Put max in the place of the sum, remember where each maximum came from, and follow those arrows back. The
# best path is 3, 3, 3. Yet the likeliest box at each position, taken alone, gives 3, 2, 3: box 2 lies on
# several good paths, and none of them is the best.

# %%
best = boxes.viterbi(balls, trace=True)
fg.draw(best.trace)
plt.show()

for path in boxes.k_best(balls, 3):
    print(path.states, round(path.weight, 5))
assert best == [3, 3, 3] and boxes.posterior_decode(balls) == [3, 2, 3]

# %% [markdown]
# ## Filtering and smoothing
#
# A casino sometimes switches to a die that shows six half the time. *Filtering* uses only the rolls so far, as
# a gambler must, so it notices each switch late. *Smoothing* has hindsight, and is right more often.

# %%
casino = fg.examples.dishonest_casino()
dice, rolls = casino.sample(20_000, seed=3)
loaded = dice == "loaded"
beliefs = {"filtered": casino.filter(rolls)[:, 1], "smoothed": casino.smooth(rolls)[:, 1]}
right = {name: ((belief > 0.5) == loaded).mean() for name, belief in beliefs.items()}
print({name: f"{share:.1%}" for name, share in right.items()})
assert right["smoothed"] > right["filtered"]

fig, ax = plt.subplots(figsize=(10, 3), layout="constrained")
ax.fill_between(range(300), loaded[:300], step="mid", color="0.88", label="really loaded")
for (name, belief), width in zip(beliefs.items(), (0.8, 2)):
    ax.plot(belief[:300], linewidth=width, label=name)
ax.set(xlabel="roll", ylabel="P(loaded)")
fig.legend(loc="outside upper center", ncols=3)
plt.show()

# %% [markdown]
# The probability of 20,000 rolls is far below the smallest float, so the three lines above would return 0.
# The usual cure is to rescale $\alpha$ at each step, and it is not always enough. Here the state never
# changes, and 1,001 ones are followed by 999 zeros. Midway one state is $9^{1001}$ times less likely than the
# other, and rescaling would round it to 0 for good. fgraph notices, and works in logarithms.

# %%
stubborn = fg.HMM([0.5, 0.5], np.eye(2), [[0.9, 0.1], [0.1, 0.9]])
last = stubborn.filter([1] * 1001 + [0] * 999)[-1]
print(last)
assert np.allclose(last, [1 / 82, 81 / 82])

# %% [markdown]
# ## Learning: Baum-Welch
#
# If we saw the states, we would count. Baum-Welch counts what the present model *expects*, by forward-backward,
# normalises those counts, and repeats. The likelihood never falls, but it can stall, or stop at a local maximum, so try
# several starts. Here the readings are numbers, and each state emits a Gaussian.

# %%
sticky = [[0.96, 0.02, 0.02], [0.02, 0.96, 0.02], [0.02, 0.02, 0.96]]
truth = fg.HMM([1, 0, 0], sticky, fg.GaussianEmission([0, 3, 8], variances=[1, 1, 2]))
_, signal = truth.sample(1500, seed=0)

guess = fg.HMM([1 / 3] * 3, np.full((3, 3), 1 / 3), fg.GaussianEmission([1, 8, 9], variances=[1, 1, 1]))
fits = {"one start": guess.fit([signal], tolerance=1e-5)}
fits["best of six"] = guess.fit([signal], tolerance=1e-5, restarts=5, seed=0)
for name, fitted in fits.items():
    print(name, np.sort(fitted.emission.means).round(1), fitted.training)
    assert np.diff(fitted.training.history).min() > -1e-9
assert np.allclose(np.sort(fitted.emission.means), [0, 3, 8], atol=0.2)
assert fitted.training.history[-1] > fits["one start"].training.history[-1] + 100

fig, (left, right_side) = plt.subplots(1, 2, figsize=(11, 3.2), width_ratios=[1, 2], layout="constrained")
for name, each in fits.items():
    left.plot(each.training.history, label=name)
left.set(xlabel="iteration", ylabel="log-likelihood")
left.legend(loc="lower right")
right_side.plot(signal[:400], ".", color="0.6", markersize=3)
right_side.plot(fitted.emission.means[fitted.viterbi(signal).indices[:400]], color="C1")
right_side.set(xlabel="position", title="the readings, and the mean of each decoded state")
plt.show()

# %% [markdown]
# The states come out in any order, since nothing in the readings names them. A few known states, given as
# `labels`, fix the names and help against local maxima too.
#
# ## Exercises
#
# 1. Write the backward recursion in three lines, and check it against `boxes.backward(balls)`.
# 2. Add rescaling to the forward loop, and run it on `stubborn`. What does it answer?
# 3. Replace the white ball by `None`, a missing reading. Show that the likelihood is the sum over its colours.
# 4. Build an HMM for which `posterior_decode` gives a path of probability zero.
# 5. Fit `guess` again with the true state given at every 50th position. Are restarts still needed?
