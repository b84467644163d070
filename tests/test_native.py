"""The .fgraph format: exact round trips, files from its first version, and damage."""

import json
import os
import struct
import zipfile

import numpy as np
import pytest
from scipy import sparse

import fgraph as fg

NAMES = [
    'été, "x"\n',
    ("a", (1, 2.5)),
    1,
    "1",
    10**30,
    b"\xff",
    frozenset({1, "a"}),
    -np.inf,
    "\udc80",
    False,
    "",
]
MOVES = [1 / 3, 2 / 3], [[1e-300, 1], [0.1 + 0.2, 0.7]]


def tagger():
    rows = [[("a", "X"), ("雨", "Y"), ("a", "Y")]]
    return fg.Tagger.train(rows, fg.Template("U:%x[0,0]\nB:%x[0,0]\nB"), l1=0.01)


MODELS = {
    "chain": lambda: fg.MarkovChain(MOVES[1], states="ab"),
    "sparse chain": lambda: fg.MarkovChain(sparse.csr_array(MOVES[1]), MOVES[0]),
    "names": lambda: fg.HMM.random(NAMES, NAMES[::-1], seed=0),
    "fitted, with stop": lambda: fg.examples.ice_cream().fit([[1, 3, 2]], max_iterations=2, tolerance=0),
    "gaussian": lambda: fg.HMM(*MOVES, fg.GaussianEmission([[0.1], [-0.0]], [[[np.pi]], [[1e-12]]])),
    "poisson": lambda: fg.HMM(*MOVES, fg.PoissonEmission([0, np.e])),
    "own": lambda: fg.HMM(*MOVES),
    "linear": fg.examples.li_hang_crf,
    "by hand": lambda: fg.ChainCRF.from_weights(NAMES, {("\0", 1): 5e-324}, {(1, "1"): -np.inf}),
    "dense": lambda: fg.ChainCRF(l2=np.float64(0.5)).fit([np.eye(2)], [np.array([3, 4])]),
    "tagger": tagger,
}


def contents(thing):
    """Everything in a model, down to its types and the bits of its numbers."""
    if isinstance(thing, np.ndarray) or sparse.issparse(thing):
        return thing.shape, (thing.toarray() if sparse.issparse(thing) else thing).tobytes()
    if isinstance(thing, (list, tuple)):
        return [*map(contents, thing)]
    if hasattr(thing, "__dict__"):
        return type(thing), {k: contents(v) for k, v in vars(thing).items() if k == "_weights" or k[0] != "_"}
    return type(thing := thing.item() if isinstance(thing, np.generic) else thing), thing


@pytest.mark.parametrize("name", MODELS)
def test_round_trips_are_exact(tmp_path, name):
    model, first, second = MODELS[name](), tmp_path / "a.fgraph", tmp_path / "b.FGRAPH"
    fg.write(model, first)
    assert contents(fg.read(first)) == contents(model)
    fg.write(fg.read(first), str(second))
    assert first.read_bytes() == second.read_bytes() and len(list(tmp_path.iterdir())) == 2


def handmade(path, kind, model, version=1, compression=zipfile.ZIP_STORED):
    """Write a file from the format's description alone. A tuple (type, shape, numbers...) is an array."""
    with zipfile.ZipFile(path, "w", compression) as archive:

        def spelled(value):
            if isinstance(value, tuple):
                code, shape, *numbers = value
                entry = f"arrays/{len(archive.namelist())}"
                archive.writestr(entry, struct.pack(f"<{len(numbers)}{code}", *numbers))
                return {"$": "array", "entry": entry, "type": {"d": "<f8", "q": "<i8"}[code], "shape": shape}
            return {key: spelled(item) for key, item in value.items()} if isinstance(value, dict) else value

        description = {"format": "fgraph", "version": version, "kind": kind, "model": spelled(model)}
        archive.writestr("fgraph.json", json.dumps(description))
    return path


# Version 1, as it was first written. Never edit these: users have such files.
START, SWAP = ("d", [2], 1, 0), ("d", [2, 2], 0, 1, 1, 0)
CRF = {
    "labels": ["X", {"$": "tuple", "value": ["Y", 1]}],
    "features": ["U:a", "B:b"],
    "width": None,
    "transitions": ("d", [2, 2], 0, 0.25, 0, 0),
    "state": {"features": ("q", [1], 0), "slots": ("q", [1], 0), "weights": ("d", [1], 1)},
    "edge": {"features": ("q", [1], 1), "slots": ("q", [1], 1), "weights": ("d", [1], 2)},
    "options": {"l2": 1.0, "l1": 0.0, "max_iterations": 9, "tolerance": 0, "min_count": 1}
    | {"all_pairs": False, "transitions": "all", "edge_prefix": "B"},
    "training": {"method": "L-BFGS", "history": ("d", [2], 2, 1), "converged": True, "reason": ""},
}


def test_files_of_version_1_still_open(tmp_path):
    def read(kind, **model):
        return fg.read(handmade(tmp_path / "old.fgraph", kind, model, compression=zipfile.ZIP_DEFLATED))

    for table in SWAP, {"rows": ("q", [2], 0, 1), "columns": ("q", [2], 1, 0), "values": ("d", [2], 1, 1)}:
        assert (
            read("markov-chain", states=["a", "b"], start=START, transition=table).log_likelihood("aba") == 0
        )
    for emission, likelihood in [
        ({"kind": "categorical", "table": SWAP, "symbols": None}, 1),
        ({"kind": "gaussian", "means": START, "variances": ("d", [2], 0.5 / np.pi, 1)}, 1),
        ({"kind": "poisson", "rates": START}, 1 / np.e),
    ]:
        hmm = read(
            "hmm", states=None, start=START, transition=SWAP, stop=None, emission=emission, training=None
        )
        assert hmm.log_likelihood([1]) == pytest.approx(np.log(likelihood))
    chain = read(
        "linear-chain",
        states=None,
        nodes=SWAP,
        edges=SWAP,
        start=START,
        stop=START,
        inputs=None,
        as_scores=True,
    )
    assert chain.viterbi().log_weight == 4
    assert read("chain-crf", **CRF).chain([["U:a"], ["B:b"]]).viterbi().log_weight == 3.25
    old = read("tagger", template="U:%x[0,0]\nB:%x[0,0]\nB", columns=2, label_column=1, crf=CRF)
    assert old.predict([[["a"], ["b"]]]) == [["X", ("Y", 1)]] and old.crf.training_.iterations == 1


@pytest.mark.parametrize(
    ("kind", "change", "version", "message"),
    [
        ("chain-crf", {}, 2, "format version 2, and this fgraph reads up to 1; upgrade"),
        ("hologram", {}, 1, "holds a 'hologram'.*upgrade"),
        ("hmm", {}, 1, "it lacks 'emission'"),
        ("chain-crf", {"state": CRF["state"] | {"slots": ("q", [1], 2)}}, 1, "does not exist"),
        ("chain-crf", {"edge": CRF["edge"] | {"features": ("q", [1], -1)}}, 1, "does not exist"),
        ("chain-crf", {"state": CRF["state"] | {"weights": ("d", [1], np.nan)}}, 1, "not finite"),
        ("chain-crf", {"transitions": ("d", [10**12, 2], 0)}, 1, "damaged"),
        ("chain-crf", {"features": ["a", "a"]}, 1, "different strings"),
        ("chain-crf", {"labels": [{"$": "pickle"}]}, 1, "damaged"),
    ],
)
def test_files_that_are_refused(tmp_path, kind, change, version, message):
    with pytest.raises(fg.FormatError, match=f"a.fgraph: .*{message}"):
        fg.read(handmade(tmp_path / "a.fgraph", kind, CRF | change, version))


def test_a_damaged_file_never_gives_another_model(tmp_path):
    model, path = fg.examples.umbrella(), tmp_path / "a.fgraph"
    fg.write(model, path)
    good, refused = path.read_bytes(), 0
    flipped = [good[:i] + bytes([good[i] ^ 1 << i % 8]) + good[i + 1 :] for i in range(len(good))]
    for data in [*flipped, *(good[:i] for i in range(0, len(good), 7)), b"text"]:
        path.write_bytes(data)
        try:
            assert contents(fg.read(path)) == contents(model)  # the bit was in a date, say
        except fg.FormatError:
            refused += 1
    assert refused > len(good) / 2


def test_a_file_that_unzips_too_far_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.fgraph", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("fgraph.json", b" " * (2**26 + 1))
    with pytest.raises(fg.FormatError, match="would unzip"):
        fg.read(tmp_path / "a.fgraph")


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    path = tmp_path / "a.fgraph"
    path.write_bytes(b"old")
    for model, message in [
        (fg.Factor(["A"], [1, 2]), "cannot hold a Factor"),
        (fg.MarkovChain([[1]], states=[object()]), "cannot hold <object"),
        (fg.ChainCRF(), "no weights yet"),
    ]:
        with pytest.raises(fg.FGraphError, match=message):
            fg.write(model, path)
    with pytest.raises(fg.FormatError, match="must end in .fgraph"):
        fg.write(fg.examples.umbrella(), tmp_path / "a.bif")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space.*a.fgraph"):
        fg.write(fg.examples.umbrella(), path)
    assert path.read_bytes() == b"old" and list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="links and modes")
def test_writing_keeps_a_link_and_the_permissions(tmp_path):
    real, link = tmp_path / "real.fgraph", tmp_path / "link.fgraph"
    real.touch(0o600)
    link.symlink_to(real)
    fg.write(fg.examples.umbrella(), link)
    assert (
        link.is_symlink() and real.stat().st_mode & 0o777 == 0o600 and fg.read(real).states == ("rain", "dry")
    )
