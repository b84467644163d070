"""The BIF, UAI and alist readers, on files of our own and on public models."""

import gzip

import pytest
from sample_files import ALIST, BIF, UAI
from shared_data import DATA, NETWORKS, needs_data

import fgraph as fg


@pytest.mark.parametrize(
    "text",
    [
        BIF,
        BIF.replace("(no) 0.9, 0.1;\n  (yes) 0.2, 0.8;", "(yes) 0.2, 0.8;\n  (no) 9e-1, 1E-1;"),
        BIF.replace("(yes)", "default"),
        BIF.replace("(no) 0.9, 0.1;\n  (yes) 0.2, 0.8;", "table 0.9 0.2 0.1 0.8 ;").replace("B | A", '"B" "A"'),
        BIF.replace("{\n", '{ // (yes) 1, 0;\n /* a\n{ b } */ property note = "a; }";\n property x = (1, 2)\n'),
        BIF.replace("\n", "").replace(" [ 2 ] ", "[2]"),
        "\ufeff" + BIF.replace("\n", "\r\n"),
        BIF.replace("\n", " // end\r"),
        "\n".join(BIF.split("\n", 3)[::-1]),
    ],
)
def test_bif_spellings(text, saved):
    for path in saved("pair.bif", text), saved("PAIR.BIF.GZ", gzip.compress(text.encode())):
        assert fg.infer(fg.read(path))["B"].to_dict() == pytest.approx({"<5": 0.69, "été": 0.31})


def test_bif_names_may_hold_spaces_and_keywords(saved):
    text = (
        BIF.replace("yes", '"a, (b)"')
        .replace("no", "not now")
        .replace('not now, "', '"not now" "')
        .replace("A", "property")
    )
    assert fg.read(saved("pair.bif", text)).states("property") == ("not now", "a, (b)")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.bif", BIF.replace("(yes) 0.2, 0.8;", ""), r"line 5: the row \(yes\) is missing"),
        ("a.bif", BIF.replace("(yes)", "(no)"), "line 7: .*given already"),
        ("a.bif", BIF.replace("(yes)", "(maybe)"), "line 7: .*'maybe'"),
        ("a.bif", BIF.replace("0.2, 0.8", "0.2"), "line 7: expected 2 probabilities, but found 1"),
        ("a.bif", BIF.replace("0.2, 0.8", "0.2, 0.8o"), "line 7: .*'0.8o'"),
        ("a.bif", BIF.replace("0.2, 0.8", "0.2, 0.9"), "line 5: .*A=yes sums to 1.1"),
        ("a.bif", BIF.replace("0.2, 0.8", "nan, 1"), "line 7: .*nan"),
        ("a.bif", BIF.replace("0.2, 0.8", "-1, 2"), "line 7: .*negative"),
        ("a.bif", BIF.replace("B | A", "B | a"), "line 5: .*did you mean 'A'"),
        ("a.bif", BIF.replace("[ 2 ] { no", "[ 3 ] { no"), "line 2: .*should have 3"),
        ("a.bif", BIF.replace("variable B", "variable A"), "line 3: .*declared twice"),
        ("a.bif", BIF.replace("( A ) { table", "( A | B ) { default"), "line 5: .*cycle"),
        ("a.bif", BIF + "probability ( A ) { table 1, 0; }", "line 9: .*has one already$"),
        ("a.bif", BIF.replace("probability ( A ) { table 0.7, 0.3; }", ""), "line 2: .*'A' has no probabilities"),
        ("a.bif", BIF[:-5], "line 5: .*cut short"),
        ("a.bif", "", "no variables"),
        ("a.bif", bytes(range(256)), "not text"),
        ("a.bif.gz", gzip.compress(BIF.encode())[:-20], "not a whole gzip"),
        ("a.uai", UAI[:-10], "line 12: the file ends before table 2"),
        ("a.uai", UAI + "7", "line 13: unexpected '7'"),
        ("a.uai", UAI.replace("12\n", "8\n"), "line 10: table 2 has 8 entries"),
        ("a.uai", UAI.replace("0 1 2", "0 1 3"), "line 7: .*from 0 to 2, not 3"),
        ("a.uai", UAI.replace("0 1 2", "0 1 0"), "appears twice"),
        ("a.uai", UAI.replace(".4 .6", "0,4 0,6"), "line 12: .*'0,4'"),
        ("a.uai", "MARKOV 99999999999", "line 1: the variable count"),
        ("a.uai", "MARKOV 2 100000000 100000000 0", "limit"),
        ("a.alist", ALIST.replace("1 3 4 7", "1 3 4 6"), "line 14: check 3 lists bit 6"),
        ("a.alist", ALIST[:-4], "ends before"),
    ],
)
def test_a_fault_gives_its_file_line_and_cause(name, text, message, saved):
    with pytest.raises(fg.FormatError, match=f"{name}.*{message}"):
        fg.read(saved(name, text))


def test_a_huge_default_table_is_refused_quickly(saved):
    names = [f"v{i}" for i in range(40)]
    text = "".join(f"variable {name} {{ type discrete [2] {{a, b}}; }}\n" for name in names)
    with pytest.raises(fg.FormatError, match="limit"):
        fg.read(saved("huge.bif", text + f"probability ({', '.join(names)}) {{ default 1, 0; }}"))


def test_uai_tables_run_fastest_in_the_last_variable(saved):
    bn = fg.read(saved("a.uai", "c a comment\n" + UAI.replace("1 1\n", "1 1 # another\n")))
    assert isinstance(bn, fg.BayesianNetwork) and fg.infer(bn)[2].values == pytest.approx([0.68, 0.32])
    mrf = fg.read(saved("b.uai", "MARKOV 2 2 3 1 2 1 0 6 1 2 3 4 5 6e0"))
    assert fg.infer(mrf)[0].values == pytest.approx([3 / 7, 4 / 7])
    with pytest.warns(UserWarning, match="read as a Markov network.*sums to 2"):
        assert fg.partition_function(fg.read(saved("c.uai", UAI.replace(".7 .3\n3", "1.7 .3\n3")))) == pytest.approx(2)


@pytest.mark.parametrize(
    ("text", "evidence"),
    [
        ("", {}),
        ("0", {}),
        ("0\n0", {}),
        ("1\n0", {}),
        ("1 6 0", {6: 0}),
        ("1\n1 6 0", {6: 0}),
        ("2 1 1 0 2\r\n", {1: 1, 0: 2}),
    ],
)
def test_evidence_layouts(text, evidence, saved):
    assert fg.read_evidence(saved("a.evid", text)) == evidence


@pytest.mark.parametrize("text", ["2 1 1", "2 1 1 1 0", "2\n1 0 1\n1 0 0", "1 0 -1", "1 a b"])
def test_bad_evidence_files(text, saved):
    with pytest.raises(fg.FormatError, match="line"):
        fg.read_evidence(saved("a.evid", text))


def test_alist_gives_the_hamming_code(saved):
    for text in ALIST, "# a comment\n" + ALIST.replace(" 0", ""):
        code = fg.read(saved("hamming.alist", text))
        assert [[name[1] + 1 for name in f.scope] for f in code.factors] == [[1, 2, 3, 5], [2, 3, 4, 6], [1, 3, 4, 7]]
        assert fg.partition_function(code) == pytest.approx(16)


@needs_data
@pytest.mark.parametrize("name", NETWORKS)
def test_public_networks_agree_with_pyagrum(name, compiled):
    from benchmarks import networks

    ours = fg.read(NETWORKS[name])
    (evidence,) = networks.cases(ours, 1, seed=1)
    result = fg.infer(ours, evidence)
    if name in networks.HARD:  # pyAgrum cannot do these, so check one marginal against a ratio of partition functions
        first = ours.variables[len(ours.variables) // 2]
        assert result[first].values[0] == pytest.approx(
            fg.probability(ours, {first: ours.states(first)[0]}, given=evidence)
        )
        return
    expected = networks.their_marginals(networks.engine(networks.both(name)[1], 1), ours.variables, evidence)
    assert networks.difference(networks.our_marginals(result), expected) < 1e-5


@needs_data
@pytest.mark.parametrize(
    "name", ["Promedus_13", "Grids_12", "Segmentation_11", "Pedigree_11", "Grids_14", "linkage_16"]
)
def test_competition_instances_match_their_published_answers(name, compiled):
    from benchmarks import competition

    model, evidence, log_z, marginals = competition.instance(name)
    result = fg.infer(model, evidence)
    assert result.log_z == pytest.approx(log_z, rel=1e-5) and competition.marginal_error(result, marginals) < 1e-5


@needs_data
def test_other_programs_files():
    formats = DATA / "formats"
    dog = fg.read(formats / "bif/javabayes_dog-problem.bif")  # Charniak's numbers
    assert dog.cpd("dog_out")[{"bowel_problem": "false", "family_out": "true", "dog_out": "true"}] == 0.9
    assert fg.infer(fg.read(formats / "bif/agrum_WaterSprinkler.bif"))["w"][1] == pytest.approx(0.6471)
    for path in "bif/javabayes_asia.bif", "uai/agrum_asia.uai", "uai/merlin_ChestClinic.uai":
        assert any(p.values[0] == pytest.approx(0.4359706) for p in fg.infer(fg.read(formats / path)).values())
    assert fg.read_evidence(formats / "uai/uai2010_or_chain_111.uai.evid") == {63: 1, 25: 1, 66: 1, 44: 1}
    for path in formats.glob("alist/*"):
        code = fg.read(path)
        assert str(len(code.variables)) in path.name and code.log_weight({"x": 0}) == 0
