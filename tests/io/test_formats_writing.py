"""Round trips through every format, the peers in both directions, `fgraph convert`, and positions."""

import re
import subprocess
import sys
import warnings
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fgraph as fg
from fgraph.cli import main
from fgraph.explain.views import scene_of
from fgraph.io.atomic import replacing

NAMED = ["bif", "javabayes", "xmlbif", "xmlbif-0.2", "net", "xdsl"]
seeded = settings(max_examples=40, derandomize=True, deadline=None, database=None)


def random_network(seed, size=6, fewest_states=1):
    """Variables are declared in no useful order, and tables have zeros and tiny numbers."""
    random, bn = np.random.default_rng(seed), fg.BayesianNetwork()
    for i in random.permutation(size):
        bn.add_variable(f"v{i}", [f"s{j}" for j in range(random.choice([fewest_states, 2, 3, 4, 10]))])
        bn.positions[f"v{i}"] = 100.0 * i + 50, -float(random.integers(30, 500))
    for i in range(size):
        parents = [f"v{j}" for j in random.permutation(i)[: random.integers(4)]]
        *rows, width = (len(bn.states(name)) for name in (*parents, f"v{i}"))
        bn.add_cpd(f"v{i}", parents, random.dirichlet(np.full(width, random.choice([0.02, 1])), rows or None))
    return bn


def through(model, folder, format, **options):
    fg.write(model, folder / "model", format=format, **options)
    return fg.read(folder / "model", format=format)


def tables(model):
    number = {name: i for i, name in enumerate(model.variables)}
    return sorted(([number[name] for name in f.scope], f.values.shape, f.values.tobytes()) for f in model.factors)


@pytest.mark.parametrize("format", [*NAMED, "uai", "fg"])
def test_networks_come_back_to_the_bit(format, tmp_path):
    for seed in range(25):
        bn = random_network(seed)
        back = through(bn, tmp_path, format)
        assert tables(back) == tables(bn) and isinstance(back, fg.BayesianNetwork) == (format != "fg")
        if format in NAMED:
            assert back.variables == bn.variables and back.positions == bn.positions
            assert [*map(back.states, bn.variables)] == [*map(bn.states, bn.variables)]


@pytest.mark.parametrize("suffix", ["bif", "xml", "net", "xdsl", "uai", "fg", "BIF.GZ", "xdsl.gz"])
def test_tiny_probabilities_and_rounded_rows_stay(suffix, tmp_path):
    bn = fg.BayesianNetwork()
    rows = [[1e-12, 1 / 3, 2 / 3 - 1e-12], [5e-324, 0.5, 0.5 + 9e-15], [0.333, 0.333, 0.333]]
    bn.add_cpd("A", table=rows[0])
    bn.add_cpd("B", ["A"], rows)
    fg.write(bn, tmp_path / f"a.{suffix}")
    assert tables(fg.read(tmp_path / f"a.{suffix}")) == tables(bn)


PIECES = ["<5", "5 to 10", 'été, "x"', "property", "table", "default", "//", "/*", "*/", "position = (1, 2)"]
PIECES += [*"aB_1 ,;(){}[]|\"'%\\&<>=#\n\xa0肺\ufeff"]
names = st.lists(st.sampled_from(PIECES), max_size=3).map("".join) | st.text(max_size=3)


@pytest.mark.parametrize("format", NAMED)
@seeded
@given(variable=names | st.just("A"), states=st.lists(names, min_size=1, max_size=2, unique=True))
def test_a_name_comes_back_or_is_an_error(format, tmp_path_factory, variable, states):
    bn, folder = fg.BayesianNetwork(), tmp_path_factory.getbasetemp()
    bn.add_variable(variable, states)
    bn.add_cpd(variable, table=np.eye(len(states))[0])
    bn.add_cpd("Child", [variable], np.eye(len(states)))
    try:
        fg.write(bn, folder / "model", format=format)
    except fg.FormatError as error:
        assert any(repr(name) in str(error) for name in (variable, *states))
        with pytest.warns(UserWarning, match="renamed"):
            assert tables(through(bn, folder, format, rename=True)) == tables(bn)
    else:
        back = fg.read(folder / "model", format=format)
        assert back.variables == bn.variables and back.states(variable) == tuple(states)
        assert tables(back) == tables(bn) and not back.positions


@pytest.mark.parametrize("format", ["uai", "fg"])
def test_factor_graphs_become_tables(format, tmp_path):
    g, random = fg.FactorGraph(), np.random.default_rng(0)
    x, y = g.add_variables("x", 3, states=3), g.add_variables("y", 3)
    g.add_factors([x, y], log=random.normal(size=(3, 3, 2)) * 100)
    g.add_factors([y[:2], x[1:]], [[0, 1e300, 2], [3, 0, 1e-300]])
    g.add_factors([x[:2], x[1:]], fg.Potts(2.0))
    g.add_factor(y, fg.Parity())
    g.add_factor([], 2.5)
    assert tables(through(g, tmp_path, format)) == tables(g)
    g.add_variable("alone", 5)
    assert fg.log_partition(through(g, tmp_path, format)) == pytest.approx(fg.log_partition(g))
    for log in 1000, -1000:
        other = g.copy()
        other.add_factor(["Z"], log=[0, log], name="steep")
        with pytest.raises(fg.FormatError, match=f"factor steep over .'Z'. has the log weight {log}"):
            through(other, tmp_path, format)


def test_alist_is_written_as_mackay_lays_it_out(tmp_path):
    from sample_files import ALIST

    (tmp_path / "a.alist").write_text(ALIST)
    code = fg.read(tmp_path / "a.alist")
    for model in code, through(code, tmp_path, "uai"):
        fg.write(model, tmp_path / "b.alist")
        assert (tmp_path / "b.alist").read_text() == ALIST
    code.add_factor(code.array("x")[:2], fg.Parity(odd=True), name="odd one")
    with pytest.raises(fg.FormatError, match="odd one"):
        fg.write(code, tmp_path / "b.alist")
    assert (tmp_path / "b.alist").read_text() == ALIST


def test_what_a_format_cannot_hold_is_an_error_and_nothing_is_lost(tmp_path):
    (path := tmp_path / "a.bif").write_text("as it was")
    clash, paired = fg.BayesianNetwork(), fg.BayesianNetwork()
    clash.add_cpd(1, table=[1])
    clash.add_cpd("1", table=[1])
    paired.add_cpd(("x", 0), table=[1])
    for model, message in [
        (fg.examples.misconception(), "only Bayesian networks"),
        (fg.examples.umbrella(), "must end in .fgraph"),
        (clash, "'1' is spelled like another"),
        (paired, r"\('x', 0\) is not text"),
    ]:
        with pytest.raises(fg.FormatError, match=f"a.bif: .*{message}"):
            fg.write(model, path)
    assert path.read_text() == "as it was" and len([*tmp_path.iterdir()]) == 1


def test_convert_goes_through_every_format(tmp_path, capsys):
    before = "asia"
    for suffix in "bif", "xml.gz", "xdsl", "fgraph", "uai", "net", "fg":
        assert main(["convert", before, before := str(tmp_path / f"asia.{suffix}")]) == 0
    assert tables(fg.read(before)) == tables(fg.examples.asia())
    assert "renamed 0 to x0" in capsys.readouterr().err
    assert main(["convert", before, str(tmp_path / "asia.bif")]) == 1
    assert main(["convert", "asia", str(tmp_path / "old.txt"), "--to", "xmlbif-0.2"]) == 0
    assert main(["convert", str(tmp_path / "old.txt"), before, "--from", "xmlbif"]) == 0


def assert_like_pyagrum(ours, theirs, names, tolerance):
    for name, their_name in zip(ours.variables, names):
        axes = [names[ours.variables.index(v)] for v in ours.cpd(name).scope]
        table = theirs.cpt(their_name).reorganize(axes[::-1]).toarray()
        assert ours.cpd(name).values == pytest.approx(table, abs=tolerance)


@pytest.mark.parametrize("suffix", ["bif", "bifxml", "net", "xdsl", "uai"])
def test_pyagrum_in_both_directions(suffix, tmp_path):
    import pyagrum as gum

    path, in_its_own_order = str(tmp_path / f"a.{suffix}"), suffix in ("xdsl", "uai")
    for seed in range(5):
        theirs = gum.fastBN("b[3]->d[2]<-a[2]->c[4]->d;b->c")
        gum.saveBN(theirs, path)
        ours = fg.read(path, table_order="agrum" if in_its_own_order else None)
        assert_like_pyagrum(ours, theirs, [*"bdac"] if suffix == "uai" else ours.variables, 1e-5)
        # It reads those two formats in its own order too, which is the format's only for a single parent.
        ours = random_network(seed, 2 if in_its_own_order else 6, fewest_states=2)
        fg.write(ours, path)
        assert_like_pyagrum(ours, gum.loadBN(path), ["0", "1"] if suffix == "uai" else ours.variables, 1e-6)


@pytest.mark.parametrize("suffix", ["xdsl", "uai"])
def test_a_file_that_only_passed_through_pyagrum_can_be_read_by_the_rules(suffix, tmp_path):
    import pyagrum as gum

    ours, first, second = fg.examples.student(), str(tmp_path / f"a.{suffix}"), str(tmp_path / f"b.{suffix}")
    fg.write(ours, first)
    gum.saveBN(theirs := gum.loadBN(first), second)
    with pytest.raises(fg.FormatError, match="table_order='agrum'.*table_order='standard'"):
        fg.read(second)
    with warnings.catch_warnings(action="error"):
        by_the_rules, as_agrum = fg.read(second, table_order="standard"), fg.read(first, table_order="agrum")
    grade = "G" if suffix == "xdsl" else ours.variables.index("G")
    assert by_the_rules.cpd(grade).values == pytest.approx(ours.cpd("G").values)
    for model in fg.read(second, table_order="agrum"), as_agrum:
        assert_like_pyagrum(model, theirs, [*map(str, model.variables)], 1e-6)
    assert main(["convert", second, str(tmp_path / "c.fgraph"), "--table-order", "standard"]) == 0
    assert tables(fg.read(tmp_path / "c.fgraph")) == tables(by_the_rules)


def test_a_private_file_is_never_open_to_others(tmp_path):
    (path := tmp_path / "a.bif").touch(0o600)
    with replacing(path):
        assert [file.stat().st_mode & 0o077 for file in tmp_path.iterdir()] == [0, 0]


@pytest.mark.parametrize("suffix", ["bif", "fgraph"])
def test_a_small_network_imports_no_other_kind_of_model(suffix, tmp_path):
    fg.write(fg.examples.asia(), path := tmp_path / f"a.{suffix}")
    code = "import sys, fgraph.cli; fgraph.cli.main(['infer', sys.argv[1]]); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True, check=True).stdout
    assert "Marginals" in modules
    assert not re.findall(r"\b(?:msgspec|numba|scipy|fgraph\.examples|models\.(?:chains|loglinear))\b", modules)


@pytest.mark.parametrize("kind", ["BIF", "XMLBIF", "NET", "XDSL"])
def test_pgmpy_in_both_directions(kind, tmp_path):
    from pgmpy import readwrite

    ours, path = random_network(3, fewest_states=2), str(tmp_path / f"a.{kind}")
    assert max(len(ours.parents(name)) for name in ours.variables) > 1
    fg.write(ours, path)
    theirs = getattr(readwrite, f"{kind}Reader")(path).get_model()
    getattr(readwrite, f"{kind}Writer")(theirs).write(path)
    back = fg.read(path)
    for name in ours.variables:
        cpd = theirs.get_cpds(name)
        for model, tolerance in (ours, 1e-15), (back, 1e-3):  # it writes NET with four digits
            table = cpd.values.transpose([cpd.variables.index(v) for v in model.cpd(name).scope])
            assert model.cpd(name).values == pytest.approx(table, abs=tolerance)


def test_pgmpy_reads_a_markov_network(tmp_path):
    from pgmpy.readwrite import UAIReader

    g, table = fg.MarkovNetwork(), np.arange(1.0, 25).reshape(2, 3, 4)
    g.add_factor([0, 1, 2], table)
    fg.write(g, path := str(tmp_path / "a.uai"))
    assert np.array_equal(UAIReader(path).get_model().get_factors()[0].values, table)


def test_a_markov_network_from_pyagrum_is_refused(tmp_path):
    import pyagrum as gum

    gum.saveMRF(gum.fastMRF("a[2]--b[3]--c[4]"), str(tmp_path / "a.uai"))
    with pytest.raises(fg.FormatError, match="does not record.*from_pyagrum"):
        fg.read(tmp_path / "a.uai")


def test_positions_are_kept_and_drawn():
    bn = fg.examples.sprinkler()
    bn.positions = dict(zip(bn.variables, [(0, 0), (1, 1), (1, -1), (2, 0)]))
    rows = fg.sample(bn, size=20, seed=0)
    for model in bn.copy(), bn.fit(rows), bn.fit(rows, edges=[]), bn.to_markov_network().fit(rows, l2=1):
        assert model.positions == bn.positions
    for thing in bn, fg.infer(bn), bn.to_factor_graph():
        at = np.array([scene_of(thing).positions[name] for name in bn.variables])
        assert (at - at[0]) / (at[1, 0] - at[0, 0]) == pytest.approx(np.array([*bn.positions.values()]))
    assert fg.to_svg(bn, layout="circle") == fg.to_svg(fg.examples.sprinkler(), layout="circle")
    assert scene_of(bn, view="junction-tree").nodes and len(scene_of(bn, variables=["C", "W"]).nodes) == 2


@pytest.mark.parametrize(
    "places", [[(0, 0)] * 4, [(0, 0), (1e-9, 0), (90, 0), (0, 90)], [(0, 0), (1, 0), (0, 1), (1e9, 0)]]
)
def test_crowded_positions_never_overlap(places):
    bn = fg.examples.sprinkler()
    bn.positions = dict(zip(bn.variables, places))
    scene = scene_of(bn)
    assert scene.width < 1000
    for a, b in combinations(scene.nodes, 2):
        assert abs(a.x - b.x) > (a.width + b.width) / 2 or abs(a.y - b.y) > (a.height + b.height) / 2
