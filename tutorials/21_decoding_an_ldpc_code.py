# %% [markdown]
# # 21. Decoding an LDPC code
#
# A low-density parity-check (LDPC) code protects a message with many small parity checks. Decoding it is
# inference in a factor graph that is far too tangled for an exact method, and loopy BP does it so well that
# such codes are in Wi-Fi and 5G. In this chapter you build a code, send a picture through noise, and find
# how much noise the decoder can stand.
#
# Read beside it: MacKay, *Information Theory, Inference, and Learning Algorithms*. It builds on chapter 7.

# %%
import warnings

import matplotlib.pyplot as plt
import numpy as np

import fgraph as fg

rng = np.random.default_rng(0)

# %% [markdown]
# ## Decoding is inference
#
# Start with the (7,4) Hamming code. A *codeword* has 7 bits, and passes three checks: each check's bits must
# hold an even number of ones. Each bit also has a factor from the channel, which is the likelihood of what
# arrived. With the likelihoods of MacKay's Figures 25.2 and 25.3, the bits taken alone suggest 0010000. That
# is no codeword, and the most probable one is 0110001.

# %%
hamming = fg.examples.hamming_code()
best = fg.most_probable(hamming)
assert list(best.values()) == [0, 1, 1, 0, 0, 0, 1]

fg.draw(hamming, best)
plt.show()

# %% [markdown]
# ## A random code
#
# Good codes are long. We follow Gallager's recipe for 1,200 bits: deal the bits into groups of 6, make each
# group a check, and do that three times with different shuffles. Each bit is then in 3 of the 600 checks.
#
# Two checks that share two bits make a loop of four edges, the kind that misleads BP most. So we swap bits
# between groups until there is none.


# %%
def random_checks(n):
    checks, together = [], np.zeros((n, n), bool)
    for _ in range(3):
        groups = rng.permutation(n).reshape(-1, 6)
        while len(clashes := np.argwhere(together[groups[:, :, None], groups[:, None, :]])):
            here, there = tuple(clashes[0, :2]), (rng.integers(len(groups)), rng.integers(6))
            groups[here], groups[there] = groups[there], groups[here]
        together[groups[:, :, None], groups[:, None, :]] = True
        np.fill_diagonal(together, False)
        checks.append(groups)
    return np.concatenate(checks)


n = 1200
checks = random_checks(n)

code = fg.FactorGraph()
x = code.add_variables("x", shape=n, states=2)
code.add_factors([x[column] for column in checks.T], fg.Parity())
print(code)

# %% [markdown]
# ## Encoding
#
# The checks are linear equations, modulo 2. Gaussian elimination solves them for about half of the bits, in
# terms of the others. Those others are free to carry the message, so the *rate* of the code is about 1/2.

# %%
matrix = np.zeros((len(checks), n), bool)
np.put_along_axis(matrix, checks, True, axis=1)
solved = []
for bit in range(n):
    row = len(solved)
    if len(below := row + np.flatnonzero(matrix[row:, bit])):
        matrix[[row, below[0]]] = matrix[[below[0], row]]
        matrix[matrix[:, bit] & (np.arange(len(matrix)) != row)] ^= matrix[row]
        solved.append(bit)
free = np.setdiff1d(np.arange(n), solved)
print(f"{len(free)} message bits in each word of {n}")


def encode(message):
    word = np.zeros(n, int)
    word[free[: len(message)]] = message
    word[solved] = matrix[: len(solved)] @ word % 2
    return word


def failed_checks(word):
    return int((word[checks].sum(axis=1) % 2).sum())


distance = np.hypot(*(np.indices((24, 24)) - 11.5))
picture = (distance < 3) | ((distance > 6) & (distance < 10))
sent = encode(picture.ravel())
assert failed_checks(sent) == 0

# %% [markdown]
# ## The channel and the decoder
#
# The channel flips each bit with probability 0.07. What arrives is likelihood evidence: 0.93 for the state
# that was received, and 0.07 for the other. With `stop_at_codeword`, BP stops as soon as each bit's best state
# passes every check.


# %%
def transmit(word, flip):
    return word ^ (rng.random(n) < flip)


def evidence(received, flip):
    return {x: fg.Likelihood(np.where(received[:, None] == [0, 1], 1 - flip, flip))}


received = transmit(sent, 0.07)
result = fg.loopy_bp(code, evidence(received, 0.07), schedule="parallel", stop_at_codeword=True, trace=True)
guesses = [received, *(sweep.beliefs[x].argmax(axis=1) for sweep in result.trace.sweeps)]
print(f"{(received != sent).sum()} bits were flipped, and {result.iterations} sweeps put them right")
assert (guesses[-1] == sent).all()

fig, axes = plt.subplots(1, 4, figsize=(10, 3.2), layout="constrained")
for ax, sweep in zip(axes, np.linspace(0, result.iterations, 4).astype(int)):
    word = guesses[sweep]
    ax.imshow(word[free[: picture.size]].reshape(picture.shape), cmap="Greys")
    ax.set(title=f"sweep {sweep}" if sweep else "received", xticks=[], yticks=[])
    ax.set_xlabel(f"{(word != sent).sum()} wrong bits in the word\n{failed_checks(word)} failed checks")
plt.show()

# %% [markdown]
# ## How much noise can it stand?
#
# `fg.loopy_bp_many` decodes many words in one call. The code is linear and the channel treats 0 and 1 alike,
# so every codeword is equally hard, and we can send the same one each time. A word that BP cannot decode
# raises a `ConvergenceWarning`. Here we expect those, and count them.

# %%
flips, words = [0.05, 0.06, 0.07, 0.08, 0.09, 0.10, 0.11], 40
failures = []
for flip in flips:
    rows = [evidence(transmit(sent, flip), flip) for _ in range(words)]
    with warnings.catch_warnings(action="ignore", category=fg.ConvergenceWarning):
        batch = fg.loopy_bp_many(code, rows, max_iterations=50, stop_at_codeword=True)
    decoded = batch[x].argmax(axis=2)
    wrong = (decoded != sent).any(axis=1)
    print(f"flip probability {flip:.2f}: {wrong.sum():2} of {words} words fail")
    assert all(failed_checks(word) > 0 for word in decoded[wrong])
    failures.append(wrong.mean())
assert failures[0] == 0 and failures[-1] > 0.9

fig, ax = plt.subplots(figsize=(6, 3.2), layout="constrained")
ax.plot(flips, failures, marker="o")
ax.axvline(0.11, color="grey", linestyle=":", label="Shannon's limit at rate 1/2")
ax.set(xlabel="flip probability", ylabel="share of words that fail")
ax.legend()
plt.show()

# %% [markdown]
# The decoder goes from no failures to hardly any successes over a narrow range. In this run it also knew each
# time that it had failed, since some check was unmet, so a receiver could ask for the word again.
#
# No code of rate 1/2 can be reliable beyond a flip probability of 0.11, where the channel's capacity falls to
# half a bit. A random code and a local rule have come most of the way to that limit.
#
# ## Exercises
#
# 1. Use 300 bits and then 4,800, with a message of zeros. What happens to the slope of the curve?
# 2. Decode with `schedule="sequential"`. How many sweeps does the picture take now?
# 3. Let the channel erase bits and never flip them: an erased bit has the likelihood (1, 1), and any other
#    has (1, 0) or (0, 1). What share of erasures can the code stand?
# 4. Tell the decoder that the flip probability is 0.01, or 0.2, when it is 0.07. How much does that cost?
