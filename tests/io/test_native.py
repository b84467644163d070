"""The .fgraph format: exact round trips, files from its first version, and damage."""

import copy
import inspect
import json
import math
import os
import random
import struct
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pytest
from model_zoo import MODELS, answers, assert_same_answers, contents, tagging_crf, tagging_graph

import fgraph as fg
from fgraph.core.potentials import Potential, Table
from fgraph.io.native import container
from fgraph.io.native.kinds import kind_of, kinds
from fgraph.io.native.potentials import FORMS

VERSION_1 = Path(__file__).parent / "fgraph_version_1"


def saved(model, folder):
    fg.write(model, folder / "saved.fgraph")
    return fg.read(folder / "saved.fgraph")


@pytest.mark.parametrize("name", MODELS)
def test_round_trips_are_exact(tmp_path, name):
    model, first, second = MODELS[name](), tmp_path / "a.fgraph", tmp_path / "b.FGRAPH"
    fg.write(model, first)
    back = fg.read(first)
    assert contents(back) == contents(model)
    assert_same_answers(back, model)
    fg.write(back, str(second))
    assert first.read_bytes() == second.read_bytes() and len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("path", sorted(VERSION_1.glob("*.fgraph")), ids=lambda path: path.stem)
def test_saved_files_of_version_1_give_the_same_answers(path):
    """Each was written from the model of its name. Add files, but never write one again: users have such files."""
    old, new = fg.read(path), MODELS[path.stem]()
    assert type(old) is type(new)
    assert_same_answers(old, new, tolerance=1e-3)  # some are fitted


def public_classes():
    members = (getattr(fg, name) for name in fg.__all__)
    return [member for member in members if inspect.isclass(member)]


def descendants(cls):
    return {cls}.union(*map(descendants, cls.__subclasses__()))


def test_every_potential_has_a_stored_form_and_a_saved_file():
    public = {cls for cls in public_classes() if issubclass(cls, Potential)} - {fg.CustomFactor}
    ours = {cls for cls in descendants(Potential) if cls.__module__.startswith("fgraph.")}
    leaves = {cls for cls in ours if not ours & set(cls.__subclasses__()) and not inspect.isabstract(cls)}
    leaves = {cls for cls in leaves if cls.__module__ != fg.CustomFactor.__module__}  # its docstring defines one
    assert public | leaves == {Table, *FORMS}
    graphs = [fg.read(path) for path in VERSION_1.glob("*.fgraph")]
    assert {type(b.potential) for graph in graphs for b in getattr(graph, "_blocks", ())} == {Table, *FORMS}


def test_every_kind_of_model_has_a_stored_form_and_a_saved_file():
    parts = "CategoricalEmission GaussianEmission PoissonEmission Template LinearGaussian Sites"
    results = "DenseStep Estimate GaussianBeliefs Saliency SmoothedStates"
    models = {cls for cls in public_classes() if cls.__module__.startswith("fgraph.models.")}
    models -= {getattr(fg, name) for name in f"{parts} {results}".split()}
    assert models | {fg.FactorGraph} == {kind.type for kind in kinds()}
    assert {kind_of(fg.read(path)) for path in VERSION_1.glob("*.fgraph")} == set(kinds())


def test_wide_factors_stay_small_and_equal_tables_are_stored_once(tmp_path):
    g, table = fg.FactorGraph(), np.random.default_rng(0).random((50, 50))
    g.add_factor(g.add_variables("bits", 200), fg.Exactly(3))
    for i in range(100):
        g.add_factor([i, i + 1], table)
    back = saved(g, tmp_path)
    assert (tmp_path / "saved.fgraph").stat().st_size < 2 * table.nbytes
    assert len({id(block.potential) for block in back._blocks}) == 2
    assert back._blocks[0].potential.weights.tolist() == [0, 0, 0, 1] and (back.factors[100].values == table).all()


def test_many_factors_take_few_entries(tmp_path):
    g = fg.FactorGraph()
    for i in range(2000):
        g.add_factor([i, i + 1], [[1, i], [2, 3]])
    assert contents(saved(g, tmp_path)) == contents(g)
    with zipfile.ZipFile(tmp_path / "saved.fgraph") as archive:
        assert len(archive.namelist()) < 20


def test_a_model_that_was_read_can_be_changed_and_fitted(tmp_path):
    bn = saved(fg.examples.sprinkler(), tmp_path)
    assert bn.parents("W") == fg.examples.sprinkler().parents("W")
    with pytest.raises(fg.ModelError, match="cycle"):
        bn.add_cpd("C", ["W"], np.eye(2), replace=True)
    coin = fg.LogLinear()
    coin.add_variable("A")
    coin.add_features(["A"], [0, 1], weights="bias")
    assert saved(coin, tmp_path).fit({"A": [1, 1, 1, 0]}).weights["bias"] == pytest.approx(math.log(3), 1e-4)
    unfinished = fg.BayesianNetwork()
    unfinished.add_variable("A", ["no", "yes"])
    assert saved(unfinished, tmp_path).states("A") == ("no", "yes")


def test_a_failed_fit_leaves_a_grid_crf_as_it_was(tmp_path):
    crf = MODELS["grid-crf"]()
    before = contents(crf)
    with pytest.raises(fg.FGraphError, match="example 0"):
        crf.fit([np.ones((2, 2, 3))], [np.full((2, 2), 7)])
    assert contents(saved(crf, tmp_path)) == before


def test_a_dense_crf_is_saved_with_the_image_as_it_was(tmp_path):
    image, field = np.array([0.1, 0.9, 0.1, 0.9]), fg.DenseCRF.from_labels([0, 1, -1, -1])
    field.add_bilateral(image, color_sigma=0.05)
    image[:] = 0
    assert saved(field, tmp_path).infer().argmax(axis=-1).tolist() == [0, 1, 0, 1]


class AllEqual(fg.CustomFactor):
    def messages(self, incoming, maximize):
        return [sum(incoming[:i] + incoming[i + 1 :]) for i in range(len(incoming))]


def test_python_code_becomes_its_table_or_an_error(tmp_path):
    class Cubic(fg.TruncatedLinear):
        power = 3

    class OwnGrid(fg.GridCRF):
        pass

    g = fg.FactorGraph()
    x = g.add_variables("x", 30, 3)
    g.add_factor(x[:3], AllEqual())
    g.add_factor(x[3:5], Cubic(1.0, cap=100))
    equal, cubic = saved(g, tmp_path).factors
    assert np.argwhere(equal.values).tolist() == [[0] * 3, [1] * 3, [2] * 3] and cubic.log_values[0, 2] == -8
    g.add_factor(x, AllEqual())
    crf = tagging_crf()
    for model in g, crf, OwnGrid(), fg.GridCRF().with_build(print):
        with pytest.raises(fg.FormatError, match="saved.fgraph: it cannot hold .* Python"):
            saved(model, tmp_path)
    back = saved(crf.with_build(None), tmp_path)
    with pytest.raises(fg.ModelError, match="with_build"):
        back.predict([["dogs"]])
    assert back.with_build(tagging_graph).predict([["dogs", "bark"]])[0]["y"].tolist() == ["noun", "verb"]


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
        assert read("markov-chain", states=["a", "b"], start=START, transition=table).log_likelihood("aba") == 0
    for emission, likelihood in [
        ({"kind": "categorical", "table": SWAP, "symbols": None}, 1),
        ({"kind": "gaussian", "means": START, "variances": ("d", [2], 0.5 / np.pi, 1)}, 1),
        ({"kind": "poisson", "rates": START}, 1 / np.e),
    ]:
        hmm = read("hmm", states=None, start=START, transition=SWAP, stop=None, emission=emission, training=None)
        assert hmm.log_likelihood([1]) == pytest.approx(np.log(likelihood))
    chain = read(
        "linear-chain", states=None, nodes=SWAP, edges=SWAP, start=START, stop=START, inputs=None, as_scores=True
    )
    assert chain.viterbi().log_weight == 4
    assert read("chain-crf", **CRF).chain([["U:a"], ["B:b"]]).viterbi().log_weight == 3.25
    old = read("tagger", template="U:%x[0,0]\nB:%x[0,0]\nB", columns=2, label_column=1, crf=CRF)
    assert old.predict([[["a"], ["b"]]]) == [["X", ("Y", 1)]] and old.crf.training.iterations == 1


@pytest.mark.parametrize(
    ("kind", "change", "version", "message"),
    [
        ("chain-crf", {}, 3, "format version 3, and this fgraph reads up to 2; upgrade"),
        ("hologram", {}, 1, "holds a 'hologram'.*upgrade"),
        ("hmm", {}, 1, "it lacks 'emission'"),
        ("chain-crf", {"state": CRF["state"] | {"slots": ("q", [1], 2)}}, 1, "does not exist"),
        ("chain-crf", {"edge": CRF["edge"] | {"features": ("q", [1], -1)}}, 1, "does not exist"),
        ("chain-crf", {"state": CRF["state"] | {"weights": ("d", [1], np.nan)}}, 1, "not finite"),
        ("chain-crf", {"transitions": ("d", [10**12, 2], 0)}, 1, "damaged"),
        ("chain-crf", {"labels": 2**31}, 1, "wrong type"),
        ("chain-crf", {"features": ["a", "a"]}, 1, "different strings"),
        ("chain-crf", {"labels": [{"$": "pickle"}]}, 1, "damaged"),
    ],
)
def test_files_that_are_refused(tmp_path, kind, change, version, message):
    with pytest.raises(fg.FormatError, match=f"a.fgraph: .*{message}"):
        fg.read(handmade(tmp_path / "a.fgraph", kind, CRF | change, version))


def ints(*numbers):
    return "q", [len(numbers)], *numbers


def floats(*numbers):
    return "d", [len(numbers)], *numbers


def one_block(kind, numbers, scope=(0, 1), states=2, shape=(2,), conditional=0, **changes):
    """The fields of a graph with an array of variables and one factor."""
    blocks = {"counts": ints(1), "arities": ints(len(scope)), "scopes": ints(*scope), "potentials": ints(0)}
    potentials = {"kinds": [kind], "sizes": ints(len(numbers)), "numbers": floats(*numbers)}
    return {
        "variables": {"names": ["x"], "states": [states], "shapes": [list(shape)]},
        "blocks": blocks | {"conditional": ints(conditional), "names": [None]} | changes,
        "potentials": potentials | {"tempered": ints(), "temperatures": floats()},
        "positions": {"names": [], "points": ("d", [0, 2])},
        "training": None,
    }


@pytest.mark.parametrize(
    ("kind", "numbers", "table"),
    [
        ("table", [1, 2, 3, 4], [[1, 2], [3, 4]]),
        ("log-table", [0, -np.inf, 1, 0], [[1, 0], [np.e, 1]]),
        ("potts", [1], [[1, 1 / np.e], [1 / np.e, 1]]),
        ("truncated-linear", [0.5, 2], [[1, 1 / np.e], [1 / np.e, 1]]),
        ("truncated-quadratic", [np.inf, -1], [[1, np.e], [np.e, 1]]),
        ("parity", [1, 1, 1], [[0, 1], [1, 0]]),
        ("or", [0, 1], [[0, 1], [1, 0]]),
        ("and", [1, 1], [[1, 0], [0, 1]]),
        ("noisy-or", [1, 1, 0.5, 0.2], [[0.8, 0.2], [0.4, 0.6]]),
        ("cardinality", [1, 0, 5, 7], [[7, 5], [0, 7]]),
        ("exactly", [1, 1, 2], [[0, 0], [0, 1]]),
        ("at-most", [1, 1, 1], [[1, 1], [1, 0]]),
        ("allowed", [0, 1, 3, 1, 1, 4], [[0, 3], [0, 4]]),
    ],
)
def test_potentials_mean_what_the_description_says(tmp_path, kind, numbers, table):
    graph = fg.read(handmade(tmp_path / "a.fgraph", "factor-graph", one_block(kind, numbers)))
    np.testing.assert_allclose(graph.factors[0].values, table)


TABLE = "table", [1, 0, 0, 1]
CYCLE = {"counts": ints(1, 1), "arities": ints(2, 2), "scopes": ints(0, 1, 1, 0), "potentials": ints(0, 0)}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (one_block(*TABLE, scope=(0, 2)), "does not exist"),
        (one_block(*TABLE, scope=(1, 1)), "variable twice"),
        (one_block("table", [1, 1, 1]), "does not fit"),
        (one_block("table", [1] * 8), "does not fit"),
        (one_block("table", [1, 1, 1, -1]), "negative"),
        (one_block("log-table", [1, 1, 1, np.nan]), "NaN"),
        (one_block("table", [1, 2, 3, 4], conditional=1), "do not sum to 1"),
        (one_block("potts", [1], conditional=1), "do not sum to 1"),
        (one_block("hologram", []), "no potential of the kind 'hologram'; upgrade"),
        (one_block("parity", [1, 1, 0], states=3), "two states"),
        (one_block("allowed", [0, 2, 1]), "does not exist"),
        (one_block("potts", [1], states=2**31), "the limit is"),
        (one_block("potts", [1], states=1, shape=(2**20, 2**20)), "the limit is"),
        (one_block("potts", [1], shape=(0, 2**40)), "the limit is"),
        (one_block("table", [1], scope=(), counts=ints(2**40)), "many factors and no variables"),
        (one_block("table", [1], scope=range(500), shape=(500,)), "too many variables"),
        (one_block("at-most", [1] * 50 + [2**23], scope=range(50), shape=(50,)), "the limit is"),
        (one_block(*TABLE), "not one CPD"),
        (one_block(*TABLE) | {"blocks": CYCLE | {"conditional": ints(1, 1), "names": [None] * 2}}, "cycle"),
    ],
)
def test_networks_that_are_refused(tmp_path, fields, message):
    with pytest.raises(fg.FormatError, match=f"a.fgraph: .*{message}"):
        fg.read(handmade(tmp_path / "a.fgraph", "bayesian-network", fields))


def test_what_could_not_be_read_is_not_written(tmp_path):
    huge, lost = fg.FactorGraph(), fg.examples.asia()
    huge.add_variable("A", 2**31)
    lost.positions["A"] = (0, np.nan)
    for model, message in (huge, "the limit is"), (lost, "positions"):
        with pytest.raises(fg.FGraphError, match=message):
            saved(model, tmp_path)


def places(value):
    """Yield (container, key) for everything in a model's fields."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def mutated(value, chance):
    if isinstance(value, np.ndarray) and value.size and chance.random() < 0.8:
        if chance.random() < 0.25:
            return chance.choice([value[:-1], value.ravel(), value[None], value[::-1], np.r_[value, value]])
        value, odd = value.copy(), [-1, 0, 1, 2, 3, 2**31, 2**62]
        odd += [0.5, np.nan, np.inf, -np.inf, 1e300] if value.dtype.kind == "f" else []
        with np.errstate(over="ignore"):
            value.flat[chance.randrange(value.size)] = np.array(chance.choice(odd)).astype(value.dtype)
        return value
    return chance.choice([None, -1, 0, 1, 3, 2**31, 0.5, np.nan, True, "x", [], [2], {}, np.zeros(2), np.arange(2)])


@pytest.mark.parametrize("name", MODELS)
def test_mutated_fields_give_a_working_model_or_an_error(tmp_path, monkeypatch, name):
    """The checksums are right, so it is the reader's own checks that are tried."""
    model, chance, refused = MODELS[name](), random.Random(name), 0
    kind, trials = kind_of(model), int(os.environ.get("FGRAPH_MUTATIONS", 25))  # raise it to fuzz
    good = kind.fields(model)
    monkeypatch.setattr(os, "fsync", lambda _: None)
    for _ in range(trials):
        fields = copy.deepcopy(good)
        every = list(places(fields))
        arrays = [(at, key) for at, key in every if isinstance(at[key], np.ndarray)]
        parent, key = chance.choice(chance.choice([every, arrays or every]))
        parent[key] = mutated(parent[key], chance)
        damaged = kind._replace(fields=lambda _, its=fields: its)
        monkeypatch.setattr(container, "kind_of", lambda _, its=damaged: its)
        try:
            back = saved(model, tmp_path)
        except fg.FormatError:
            refused += 1
            continue
        try:
            with warnings.catch_warnings(action="ignore"):
                assert not any(np.isnan(answer).any() for answer in answers(back)), (key, parent[key])
        except fg.FGraphError:  # such as a model that has no possible assignment
            pass
    assert refused > trials / 8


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
    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o600 and fg.read(real).states == ("rain", "dry")
