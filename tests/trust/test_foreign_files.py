"""A file from another program is read as the model that was saved, or refused."""

import numpy as np
import pytest
from shared_data import DATA, needs_data

import fgraph as fg
from fgraph.cli import main


def network(seed):
    """Return a network whose variables have 2, 3, 4 and 5 states, so that no two orders of a table agree."""
    random, bn = np.random.default_rng(seed), fg.BayesianNetwork()
    for i, k in enumerate(random.permutation([2, 3, 4, 5]).tolist()):
        parents = random.permutation(bn.variables)[: random.integers(i > 0, i + 1)].tolist() if i else []
        bn.add_variable(f"v{k}", [f"s{j}" for j in range(k)])
        bn.add_cpd(f"v{k}", parents, random.dirichlet(np.ones(k), [len(bn.states(parent)) for parent in parents]))
    return bn


def marginals_by_size(model):
    return np.concatenate(sorted((factor.values for factor in fg.infer(model).values()), key=len))


def save_with(peer, bn, path):
    if peer == "agrum":
        import pyagrum

        return pyagrum.saveBN(fg.to_pyagrum(bn), str(path))
    from pgmpy import readwrite

    writer = {"bif": "BIF", "bifxml": "XMLBIF", "net": "NET", "xdsl": "XDSL", "uai": "UAI"}[path.suffix[1:]]
    return getattr(readwrite, f"{writer}Writer")(fg.to_pgmpy(bn)).write(str(path))


@pytest.mark.parametrize("suffix", ["bif", "bifxml", "net", "xdsl", "uai"])
@pytest.mark.parametrize("peer", ["agrum", "pgmpy"])
def test_a_peers_file_is_right_or_names_the_option_that_makes_it_so(peer, suffix, tmp_path):
    for seed in range(5):
        save_with(peer, bn := network(seed), path := tmp_path / f"a.{suffix}")
        if seed % 2:  # as an editor leaves it
            path.write_text("\n".join(line.rstrip() for line in path.read_text().split("\n")))
        try:
            found = fg.read(path)
        except fg.FormatError as error:
            assert f"table_order='{peer}'" in str(error) and suffix in ("xdsl", "uai")
            found = fg.read(path, table_order=peer)
        assert marginals_by_size(found) == pytest.approx(marginals_by_size(bn), abs=1e-3)


def test_a_table_with_the_child_slowest(tmp_path, capsys):
    (path := tmp_path / "a.uai").write_text("BAYES 2 2 2 2 1 0 2 0 1 2 .7 .3 4 .9 .2 .1 .8")
    assert fg.infer(fg.read(path, table_order="pgmpy"))[1].values == pytest.approx([0.69, 0.31])
    (tmp_path / "a.csv").write_text("0,1\n0,0\n1,1\n")
    fit = ["fit", str(tmp_path / "a.csv"), "-o", str(tmp_path / "a.fgraph")]
    for command, *more in ["infer"], ["map"], ["partition"], ["plan"], ["describe"], ["explain"], ["sample"], fit:
        assert main([command, str(path), *more]) == 1 and "--table-order pgmpy" in capsys.readouterr().err
        assert main([command, str(path), *more, "--table-order", "pgmpy"]) == 0


def test_a_table_that_is_valid_both_ways_is_refused_if_pgmpy_wrote_it(tmp_path):
    bn = fg.BayesianNetwork()
    bn.add_cpd("A", [], [0.6, 0.3, 0.1])
    bn.add_cpd("B", ["A"], [[0.1, 0.9, 0], [0, 0.1, 0.9], [0.9, 0, 0.1]])
    save_with("pgmpy", bn, tmp_path / "a.uai")
    with pytest.raises(fg.FormatError, match="pgmpy"):
        fg.read(tmp_path / "a.uai")
    fg.write(bn, tmp_path / "a.uai")
    assert (fg.read(tmp_path / "a.uai").cpd(1).values == bn.cpd("B").values).all()


@needs_data
def test_a_public_file_that_passed_through_pyagrum(tmp_path):
    import pyagrum

    pyagrum.saveBN(pyagrum.loadBN(str(DATA / "formats/xdsl/genie_hepar2.xdsl")), path := str(tmp_path / "a.xdsl"))
    with pytest.raises(fg.FormatError, match="table_order"):
        fg.read(path)
    assert fg.infer(fg.read(path, table_order="standard"))["ESR"].values == pytest.approx(
        [0.189, 0.125, 0.685], abs=1e-3
    )


@pytest.mark.parametrize("text", ["2\n1 0 1\n0\n", "2\n0\n1 1 0\n", "3\n1 0 1\n1 0 1\n0", "2\n1 0 1\n1 1 0"])
def test_evidence_with_several_samples_is_refused(text, tmp_path):
    (tmp_path / "a.evid").write_text(text)
    with pytest.raises(fg.FormatError, match="only one"):
        fg.read_evidence(tmp_path / "a.evid")


@pytest.mark.parametrize("suffix", ["net", "bif", "xml", "xdsl", "uai"])
def test_a_rounding_residue_is_zero(suffix, tmp_path):
    bn, path = fg.BayesianNetwork(), tmp_path / f"a.{suffix}"
    bn.add_cpd("A", [], [0.25, 0.75 - 1e-12, 1e-12])
    fg.write(bn, path)
    path.write_text((good := path.read_text()).replace("1e-12", "-1.2e-7"))
    assert fg.read(path).factors[0].values[2] == 0
    path.write_text(good.replace("1e-12", "-1e-3"))
    with pytest.raises(fg.FormatError, match="not negative"):
        fg.read(path)


def test_a_rounding_residue_in_python_is_zero():
    row = [0.9, 0.1, 1 - 0.9 - 0.1]
    bn = fg.BayesianNetwork()
    bn.add_cpd("A", [], row)
    assert row[2] < 0 == bn.cpd("A")[2] == fg.MarkovChain([row] * 3).transition[0, 2]


def test_a_stray_null_does_not_make_a_file_utf_16(tmp_path):
    (tmp_path / "a.csv").write_bytes(b"Rain,Wet\nyes,no\nn\0o,no\n")
    with pytest.raises(fg.FormatError, match="line 3: .* null bytes"):
        fg.read_csv(tmp_path / "a.csv")
