"""Decoding an LDPC code, beside the `ldpc` package."""

import warnings
from functools import partial

import numpy as np

import fgraph as fg

from .harness import DATA, duration, header, job, race, row

FLIP_RATE, SWEEPS, WORDS = 0.065, 50, 1000


@job
def ldpc():
    """MacKay's 1008-bit code at flip rate 0.065: up to 50 sweeps of product-sum, stopping at a codeword"""
    from ldpc import BpDecoder

    code = fg.read(DATA / "formats/alist/mackay_504_1008.alist")
    x, checks = code.array("x"), np.zeros((len(code.factors), len(code.variables)), np.uint8)
    for j, factor in enumerate(code.factors):
        checks[j, [name[1] for name in factor.scope]] = 1
    # Both decoders treat 0 and 1 alike, so sending the zero word loses no generality.
    received = (np.random.default_rng(0).random((WORDS, len(x))) < FLIP_RATE).astype(np.uint8)
    channel = np.array([[1 - FLIP_RATE, FLIP_RATE], [FLIP_RATE, 1 - FLIP_RATE]])

    def together():
        rows = [{x: fg.Likelihood(channel[word])} for word in received]
        return fg.loopy_bp_many(code, rows, max_iterations=SWEEPS, stop_at_codeword=True)[x].argmax(-1)

    def one_by_one():
        decode = partial(fg.loopy_bp, code, max_iterations=SWEEPS, stop_at_codeword=True)
        return np.array([decode({x: fg.Likelihood(channel[word])})[x].argmax(-1) for word in received])

    def theirs(schedule):
        decoder = BpDecoder(
            checks,
            error_rate=FLIP_RATE,
            max_iter=SWEEPS,
            bp_method="product_sum",
            schedule=schedule,
            input_vector_type="received_vector",
        )
        return np.array([decoder.decode(word) for word in received])

    names = [
        "fgraph, all words in one call",
        "fgraph, one call for each word",
        "ldpc, parallel schedule",
        "ldpc, serial schedule",
    ]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fg.ConvergenceWarning)
        results = race(together, one_by_one, partial(theirs, "parallel"), partial(theirs, "serial"), rounds=2)
    best = min(seconds for seconds, _ in results[2:])
    header("Decoder", "Time for each word", "Ratio to the faster ldpc", f"Words that fail, of {WORDS}")
    for name, (seconds, decoded) in zip(names, results):
        row(name, duration(seconds / WORDS), f"{best / seconds:.1f}x", decoded.any(axis=1).sum())
