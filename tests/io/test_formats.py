"""XMLBIF, NET, XDSL, libDAI and the UAI task files: what each format's description says, and bad input."""

import gc
import gzip
import math
import warnings
from itertools import product

import numpy as np
import pytest
from sample_files import ALIST, BIF, UAI  # noqa: F401
from shared_data import DATA, needs_data

import fgraph as fg
from fgraph.cli import main
from fgraph.io import source

# ruff: noqa: F811

# One network in every format: that of UAI, in which P(C) = (.68, .32), and .672 if the parents are swapped.
ROWS = ".9 .1 .8 .2 .7 .3 .4 .6 .3 .7 .2 .8"
XML = f"""<?xml version="1.0"?>
<!DOCTYPE BIF [ <!ELEMENT BIF ( NETWORK )*> ]>
<BIF VERSION="0.3"><NETWORK><NAME>n</NAME>
<VARIABLE TYPE="nature"><NAME>A</NAME><OUTCOME>a</OUTCOME><OUTCOME>b</OUTCOME>
  <PROPERTY>position = (10, 20)</PROPERTY></VARIABLE>
<VARIABLE><NAME>B</NAME><OUTCOME>p</OUTCOME><OUTCOME>q</OUTCOME><OUTCOME>r</OUTCOME></VARIABLE>
<VARIABLE><NAME>C</NAME><OUTCOME>x</OUTCOME><OUTCOME>y</OUTCOME></VARIABLE>
<DEFINITION><FOR>A</FOR><TABLE>.7 <!-- b --> .3</TABLE></DEFINITION>
<DEFINITION><FOR>B</FOR><TABLE>.5 .3 .2</TABLE></DEFINITION>
<DEFINITION><FOR>C</FOR><GIVEN>A</GIVEN><GIVEN>B</GIVEN><TABLE>{ROWS}</TABLE></DEFINITION>
</NETWORK></BIF>
"""
OLD_XML = (
    XML.replace('xml version="1.0"', 'XML VERSION="1.0"')
    .replace(' VERSION="0.3"', "")
    .replace("OUTCOME", "VALUE")
    .replace("DEFINITION", "PROBABILITY")
    .replace(ROWS, ".9 .8 .7 .4 .3 .2 .1 .2 .3 .6 .7 .8")
)
ENTRIES = "<DEFAULT><TABLE>.2 .8</TABLE></DEFAULT>" + "".join(
    f"<ENTRY><VALUE>{a}</VALUE><VALUE>{b}</VALUE><TABLE>{p} {1 - p}</TABLE></ENTRY>"
    for (a, b), p in zip(product("ab", "pqr"), [0.9, 0.8, 0.7, 0.4, 0.3])
)
NET = """net { HR_Desc = "50% {of} \\"it\\"; "; }
node A { states = ("a" "b"); position = (10 -20); }
discrete node B { label = ""; states = ("p" "q" "r"); }
node C { states = (x y); }
potential (A) { data = (.7 .3); }
potential (B |) { data = (.5 .3 .2); experience = (9); }
potential (C | A B) {
  data = (((.9 .1) (.8 .2) (.7 .3))  % A="a
          ((.4 .6) (.3 .7) (.2 .8)));
}
"""
XDSL = f"""<?xml version="1.0"?>
<smile version="1.0" id="n"><nodes>
<cpt id="A"><state id="a"/><state id="b"/><probabilities>.7 .3</probabilities></cpt>
<cpt id="B"><state id="p"/><state id="q"/><state id="r"/><probabilities>.5 .3 .2</probabilities></cpt>
<cpt id="C"><state id="x"/><state id="y"/><parents>A B</parents><probabilities>{ROWS}</probabilities></cpt>
</nodes><extensions><genie app="GeNIe"><submodel id="s">
<node id="A"><position>0 10 20 30</position></node></submodel></genie></extensions></smile>
"""
FG = "# two variables\n1\n\n2\n0 1\n2 3\n2\n1 2\n4 3\n"
SAMPLES = {"a.bif": BIF, "a.xml": XML, "b.xml": OLD_XML, "a.net": NET, "a.xdsl": XDSL}
SAMPLES |= {"a.uai": UAI, "a.fg": FG, "a.alist": ALIST}


def with_node(node):
    return XDSL.replace("</nodes>", f"{node}</nodes>")


DETERMINISTIC = with_node(
    '<deterministic id="D"><state id="u"/><state id="v"/><parents>A B</parents>'
    "<resultingstates>u v v v v u</resultingstates></deterministic>"
)
NOISY = with_node(
    '<noisymax id="D"><state id="high"/><state id="mild"/><state id="none"/><parents>A B</parents>'
    "<strengths>0 1 1 2 0</strengths>"
    "<parameters>.2 .3 .5 0 0 1  .1 .1 .8 .6 0 .4 0 0 1  0 .1 .9</parameters></noisymax>"
)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.xml", XML),
        ("a.XMLBIF", "\n " + XML.replace("<BIF ", '<BIF xmlns="urn:example" ')),
        ("a.bifxml", XML.replace("TABLE", "table").replace("<NETWORK>", "<!-- <!ENTITY --><NETWORK>")),
        ("weka.bif", XML),
        ("a.xml", XML.replace("DEFINITION", "PROBABILITY")),
        ("a.xml", OLD_XML),
        ("a.xml", OLD_XML.replace("<TABLE>.9 .8 .7 .4 .3 .2 .1 .2 .3 .6 .7 .8</TABLE>", ENTRIES)),
        ("a.net", NET),
        ("a.net", NET.replace("(.7 .3);", "(70 30); model_nodes = (); model_data = (Distribution (7, 3));")),
        ("a.net", "class Model {\n inputs = ();\n" + NET.split("\n", 1)[1] + "} % the end"),
        ("a.xdsl", XDSL),
    ],
)
@pytest.mark.filterwarnings("ignore:.*as Hugin scales them")
def test_table_order_and_the_direction_of_y(name, text, saved):
    bn = fg.read(saved(name, text))
    assert fg.infer(bn)["C"].to_dict() == pytest.approx({"x": 0.68, "y": 0.32})
    assert bn.positions == {"A": (10, -20)}


def test_libdai_runs_fastest_in_the_first_variable(saved):
    result = fg.infer(fg.read(saved("a.fg", FG)))
    assert result[0].values == pytest.approx([0.6, 0.4]) and result[1].values == pytest.approx([0.4, 0, 0.6])
    graph = fg.read(saved("b.fg", FG.replace("0 1\n", "70 5\n")))
    assert graph.variables == (5, 70) and fg.infer(graph)[70].values == pytest.approx([0.6, 0.4])


def test_hugin_defaults(saved):
    text = """node A { states = ("" ""); subtype = boolean; }
        node B { states = ("" ""); subtype = interval; state_values = (0 1 infinity); }
        node C { states = ("" "" ""); subtype = number; state_values = (2 4 8); }
        potential (A) {} potential (B | A) { data = ((1 1) (.2 .8)); } potential (C | A) {}"""
    with pytest.warns(UserWarning) as caught:
        bn = fg.read(saved("a.net", text))
    assert "line 4: CPD of 'B': the row for A=false sums to 2" in str(caught[0].message)
    assert "no data for 'A', 'C'" in str(caught[1].message)
    assert [*map(bn.states, "ABC")] == [("false", "true"), ("0 - 1", "1 - infinity"), ("2", "4", "8")]
    assert fg.infer(bn)["B"].values == pytest.approx([0.35, 0.65])


def test_only_a_file_from_hugin_itself_may_have_rows_of_any_weights(saved):
    text = NET.replace("(.7 .3);", "(.35 .15);")
    with pytest.warns(UserWarning, match="line 5: CPD of 'A': .*sums to 0.5"):
        assert fg.read(saved("a.net", text)).cpd("A").values == pytest.approx([0.7, 0.3])
    with pytest.raises(fg.FormatError, match="line 5: CPD of 'A': .*sums to 0.5"):
        fg.read(saved("a.net", text.replace("HR_Desc", "note")))


def test_parentheses_that_contradict_the_parents_are_an_error(saved):
    data = "data = (((.9 .1) (.4 .6)) ((.8 .2) (.3 .7)) ((.7 .3) (.2 .8))); }"
    path = saved("a.net", NET[: NET.index("data = (((")] + data)
    with pytest.raises(fg.FormatError, match="line 8: .*opposite order"):
        fg.read(path)
    assert gc.isenabled()
    assert fg.infer(fg.read(path, table_order="agrum"))["C"]["x"] == pytest.approx(0.68)
    assert fg.read(path, table_order="standard").cpd("C")["a", "q", "x"] == 0.4


def test_genie_gates(saved):
    assert fg.infer(fg.read(saved("a.xdsl", DETERMINISTIC)))["D"]["u"] == pytest.approx(0.7 * 0.5 + 0.3 * 0.2)
    bn = fg.read(saved("a.xdsl", NOISY))
    for _ in range(2):  # the strengths give B's rows to q, r and p
        assert bn.cpd("D").values[1, 0] == pytest.approx([0, 0.1, 0.9])
        assert bn.cpd("D").values[0, 2] == pytest.approx([1 - 0.8 * 0.4, 0.32 - 0.18, 0.5 * 0.4 * 0.9])
        fg.write(bn, path := saved("b.xdsl", ""))
        bn = fg.read(path)
        assert "<noisymax" in path.read_text()


@pytest.mark.parametrize("reverse", [False, True])
def test_noisy_max_is_the_maximum_of_independent_draws(reverse):
    random, bn, cards = np.random.default_rng(0), fg.BayesianNetwork(), [2, 3, 2, 3, 3]
    effects, leak = [random.dirichlet(np.ones(3), k) for k in cards], np.array([0.5, 0, 0.5])
    effects[0][0] = 0, 1, 0
    expected = np.zeros([*cards, 3])
    for draws in product(range(3), repeat=6):
        chance = math.prod(np.ix_(*(rows[:, draw] for rows, draw in zip(effects, draws)))) * leak[draws[-1]]
        expected[..., min(draws) if reverse else max(draws)] += chance
    for i, k in enumerate(cards):
        bn.add_cpd(i, table=random.dirichlet(np.ones(k)))
    bn.add_variable("Y", 3)
    plain = bn.copy()
    bn.add_cpd("Y", range(5), fg.NoisyMax(effects, leak, reverse))
    plain.add_cpd("Y", range(5), expected)
    assert bn.cpd("Y").values == pytest.approx(expected)
    for method in fg.infer, fg.loopy_bp:
        assert method(bn, {"Y": 1})[1].values == pytest.approx(fg.brute_force(plain, {"Y": 1})[1].values)
    assert fg.most_probable(bn).log_weight == pytest.approx(fg.most_probable(plain).log_weight)
    with pytest.raises(fg.ModelError, match="shapes"):
        bn.add_cpd("Y", range(4), fg.NoisyMax(effects, leak), replace=True)
    with pytest.raises(fg.ModelError, match="sum to 1"):
        fg.NoisyMax(effects, [0.5, 0.6, 0])


def test_a_noisy_max_of_forty_causes_needs_no_table(saved):
    causes, states = [f"c{i}" for i in range(40)], '<state id="yes"/><state id="no"/>'
    nodes = "".join(f'<cpt id="{c}">{states}<probabilities>.1 .9</probabilities></cpt>' for c in causes)
    gate = f"<parents>{' '.join(causes)}</parents><strengths>{'0 1 ' * 40}</strengths>"
    gate = f'<noisymax id="Y">{states}{gate}<parameters>{".5 .5 0 1 " * 40} .2 .8</parameters></noisymax>'
    bn = fg.read(saved("a.xdsl", f"<smile><nodes>{nodes}{gate}</nodes></smile>"))
    for name in "b.xdsl", "b.fgraph":
        fg.write(bn, path := saved(name, ""))
        assert fg.infer(fg.read(path))["Y"]["no"] == pytest.approx(0.8 * 0.95**40)
    with pytest.raises(fg.FormatError, match=r"P\(Y \| c0.*as a table"):
        fg.write(bn, saved("b.bif", ""))


@pytest.mark.parametrize("count", [2, 25])
def test_bif_noisy_max_rows_include_the_leak(count, saved):
    names = [f"c{i}" for i in range(count)]
    text = "".join(f"variable {name} {{ type discrete [2] {{0, 1}}; }}\n" for name in [*names, "Y"])
    text += "".join(f"probability ({name}) {{ table .9, .1; }}\n" for name in names)
    text += f"probability (Y | {', '.join(names)}) {{ property function max; ({'0 ' * count}) .8, .2;"
    text += "".join(f"({'0 ' * i}1 {'0 ' * (count - 1 - i)}) .4, .6;" for i in range(count)) + "}"
    assert fg.infer(fg.read(saved("a.bif", text)))["Y"]["0"] == pytest.approx(0.8 * 0.95**count)


LAUGHS = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(9))
FAULTS = [
    ("a.xml", XML[:-40], "line 10: .*cut short"),
    ("a.xml", XML.replace("<FOR>B", "<FOR>b"), "line 9: .*did you mean 'B'"),
    ("a.xml", XML.replace(".2 .8<", ".2<"), "line 10: .*should have 12 numbers, but has 11"),
    ("a.xml", XML.replace(".3 .7", ".3 .8"), "line 10: .*A=b, B=q sums to 1.1"),
    ("a.xml", XML.replace("nature", "decision"), "line 4: 'A' is a decision node"),
    ("a.xml", XML.replace(">q<", ">p<"), "line 6: .*different names"),
    ("a.xml", XML.replace("<GIVEN>B", "<GIVEN>C").replace(ROWS, ".5 " * 8), "line 10: .*appears twice"),
    ("a.xml", XML.replace("<!ELEMENT", f'<!ENTITY e0 "ha">{LAUGHS}<!ELEMENT'), "line 2: .*entities are refused"),
    ("a.xml", XML.replace("<NAME>n", "<a>" * 200 + "</a>" * 200 + "<NAME>n"), "line 3: .*nested"),
    ("a.xml", "<a>" * 10**6, "line 1: .*nested"),
    ("a.xml", XDSL, "line 2: .*looks like a .xdsl"),
    ("a.xml", "", "line 1: it is not XML"),
    ("a.net", NET[:-20], "line 8: .*cut short"),
    ("a.net", NET[: NET.index("potential (C")], "line 4: .*'C' has no probabilities"),
    ("a.net", NET.replace("(.2 .8)", "(.2 .8"), "line 8: the parentheses"),
    ("a.net", NET.replace(".4 .6", ".4 .6x"), "line 9: .*'.6x'"),
    ("a.net", NET.replace("(.7 .3);", "(" * 9999 + ".7 .3" + ")" * 9999), "line 5: .*nested"),
    ("a.net", NET.replace("data = (.7 .3)", "model_data = (Distribution (7, 3))"), "line 5: .*never evaluated"),
    ("a.net", NET.replace("data = (.7 .3)", "date = (.7 .3)"), "line 5: .*'date', but no data"),
    ("a.net", NET.replace("(.7 .3);", "(0 0);"), "line 5: .*sums to 0"),
    ("a.net", NET.replace('"b");', '"b")'), "line 2: expected states"),
    ("a.net", NET.replace("discrete node", "continuous node"), "line 3: 'B' is a continuous node"),
    ("a.net", NET.replace("node C", "utility C"), "line 4: 'C' is a utility node"),
    ("a.net", NET + "instance I : Other (a = b) {}", "line 11: it is an object-oriented"),
    ("a.xdsl", with_node('<noisyadder id="D"/>'), "line 6: 'D' is a noisyadder node"),
    ("a.xdsl", with_node('<equation id="D"/>'), "line 6: 'D' is a continuous"),
    ("a.xdsl", XDSL.replace('cpt id="B"', 'cpt id="B" dynamic="plate"'), "line 4: it is a dynamic network"),
    ("a.xdsl", DETERMINISTIC.replace("v u<", "v w<"), "line 6: 'D' has no state 'w'"),
    ("a.xdsl", NOISY.replace("1 2 0<", "1 2 1<"), "line 6: the strengths of 'D'"),
    ("a.xdsl", NOISY.replace(".6 0 .4", ".6 0 .5"), "line 6: .*sums to 1.1"),
    ("a.fg", FG[:-3], "line 9: the file ends before factor 0"),
    ("a.fg", FG.replace("4 3", "6 3"), "line 9: an index of factor 0 must be from 0 to 5"),
    ("a.fg", FG.replace("4 3", "1 3"), "line 9: .*index 1 twice"),
    ("a.fg", FG.replace("4 3", "4 -3"), "line 9: .*not negative"),
    ("a.fg", "2  1 7 2 0\n1 7 3 0", "line 2: variable 7 has 3 states in factor 1, but 2"),
    ("a.fg", "1 3 0 1 2 9999 9999 9999 0", "line 1: .*limit"),
    ("a.alist", "99999999 99999999 3 6", "line 1: the file ends"),
]


@pytest.mark.parametrize(("name", "text", "message"), FAULTS, ids=range(len(FAULTS)))
def test_a_fault_gives_its_file_line_and_cause(name, text, message, saved):
    with pytest.raises(fg.FormatError, match=f"{name}, {message}"):
        fg.read(saved(name, text))


def test_a_compression_bomb_is_refused(saved, monkeypatch):
    monkeypatch.setattr(source, "MAX_UNZIPPED_BYTES", 2**20)
    with pytest.raises(fg.FormatError, match="limit of 1 MiB"):
        fg.read(saved("a.uai.gz", gzip.compress(b" " * 2**20) * 5000))


@pytest.mark.parametrize("name", [*SAMPLES, "noisy.xdsl"])
def test_a_damaged_file_loads_or_gives_a_format_error(name, saved):
    text, random, refused = SAMPLES.get(name, NOISY), np.random.default_rng(0), 0
    for _ in range(200):
        at, length = random.integers(len(text)), random.integers(4)
        damage = random.choice(["", "0", "9", ";", "}", "(", '"', " ", "-", "e", "/*", "<", "%", "nan"])
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*(says BAYES|as Hugin scales them|uniform is assumed)")
                model = fg.read(saved(name, text[:at] + damage + text[at + length :]))
            assert not math.isnan(fg.log_partition(model))
        except fg.FormatError as error:
            refused += 1
            assert f"{name}, line " in str(error)
    assert refused > 60


@pytest.mark.parametrize(
    ("word", "encoding"),
    [
        *product(["été", "naïve", "Größe", "año"], ["cp1252"]),
        *product(["é", "肺癌"], ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"]),
    ],
)
@pytest.mark.filterwarnings("ignore:.*guessed to be cp1252")
def test_encodings_change_nothing(word, encoding, saved):
    for name, text in [
        ("a.bif", BIF.replace("été", "z").replace("<5", word)),
        ("a.net", NET.replace("(x y)", f'("{word}" "y")')),
        ("a.xdsl", XDSL.replace('"x"', f'"{word}"').replace("?>", f' encoding="{encoding}"?>')),
    ]:
        bn = fg.read(saved(name, text.replace("\n", "\r\n").encode(encoding)))
        assert bn.states(bn.variables[-1])[0] == word
    assert next(fg.read_csv(saved("a.csv", f"A,B\n{word},b\n".encode(encoding))).rows())["A"] == word


@pytest.mark.parametrize("declared", ["", "UTF-8", "US-ASCII", "ISO-8859-1"])
def test_utf8_with_one_odd_name_is_utf8_whatever_is_declared(declared, saved):
    for word in "é", "São", "€", "是", "да":
        text = XML.replace(">x<", f">{word}<").replace("?>", f' encoding="{declared}"?>' if declared else "?>")
        with warnings.catch_warnings(action="error"):
            assert fg.read(saved("a.xml", text.encode())).states("C")[0] == word


def test_genie_declares_latin_1_for_windows_1252(saved):
    text = XDSL.replace('"x"', '"cœur_€"').replace("?>", ' encoding="ISO-8859-1"?>')
    with warnings.catch_warnings(action="error"):
        assert fg.read(saved("a.xdsl", text.encode("cp1252"))).states("C")[0] == "cœur_€"


@pytest.mark.parametrize(("word", "encoding"), [("肺癌", "gbk"), ("да", "cp1251"), ("żółć", "cp1250")])
def test_a_guess_at_a_code_page_is_never_silent(word, encoding, saved):
    for name, text in (("a.net", NET.replace("(x y)", f'("{word}" "y")')), ("a.xml", XML.replace(">x<", f">{word}<"))):
        with pytest.warns(UserWarning, match=f"{name} is not UTF-8.*encoding="):
            fg.read(saved(name, text.encode(encoding)))


@pytest.mark.parametrize("odd", ["0.25", ".25", "+0.25", "25E-2", "00.25"])
def test_a_long_table_takes_any_spelling_of_a_number(odd, saved):
    weights = np.random.default_rng(0).integers(2**63 - 2**52, size=999).view(float).tolist()
    text = f"MARKOV 1 1000 1 1 0 1000 {' '.join(map(repr, weights))}\n{odd}"
    assert fg.read(saved("a.uai", text)).factors[0].values.tolist() == [*weights, 0.25]
    for bad in "nan", "1e999", "null", "-1":
        with pytest.raises(fg.FormatError, match=f"line 2: .*{bad}"):
            fg.read(saved("a.uai", text.removesuffix(odd) + bad))


@pytest.mark.parametrize(("word", "encoding"), [("是", "GBK"), ("да", "windows-1251"), ("żółć", "ISO-8859-2")])
def test_a_declared_or_given_encoding_is_used(word, encoding, saved, capsys):
    text = XML.replace(">x<", f">{word}<").replace("?>", f' encoding="{encoding}"?>')
    assert fg.read(saved("a.xml", text.encode(encoding))).states("C")[0] == word
    path = saved("a.bif", BIF.replace("été", word).encode(encoding))
    assert fg.read(path, encoding=encoding).states("B")[1] == word
    assert main(["infer", str(path), "--encoding", encoding]) == 0 and word in capsys.readouterr().out
    with pytest.raises(fg.FormatError, match="not utf-8"):
        fg.read(path, encoding="utf-8")
    with pytest.raises(fg.OptionError, match="no text encoding"):
        fg.read(path, encoding="rot13")


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("PR\n-1\n-BEGIN-\n-0.2008\n", {"log10_z": -0.2008}),
        ("PR\n1\n-0.5", {"log10_z": -0.5}),
        ("MPE\n3 0 1 0", {"variables": [0, 1, 2], "states": [0, 1, 0]}),
        ("MMAP\n3 2 0 3 1 4 0", {"variables": [2, 3, 4], "states": [0, 1, 0]}),
        ("MMAP\n3 0 1 0", {"states": [0, 1, 0]}),
    ],
)
def test_result_files(text, fields, saved):
    assert fg.read_result(saved("a.result", text)) == fg.UAIResult(text.split()[0], **fields)


@pytest.mark.parametrize("text", ["", "PR", "PR nan", "MAP 3 0 1", "MAR 2 2 .5 .5", "MAR 1 2 .5 .5 7", "Z 1"])
def test_bad_result_files(text, saved):
    with pytest.raises(fg.FormatError, match="line 1"):
        fg.read_result(saved("a.result", text))


def test_the_command_line_answers_competition_tasks(saved, tmp_path, capsys):
    model, out = fg.read(saved("a.xml", XML)), tmp_path / "out"
    fg.write_evidence({"C": "x"}, tmp_path / "a.evid", model)
    fg.write_query(["B"], tmp_path / "a.query", model)
    assert (tmp_path / "a.evid").read_text() == "1 2 0\n" and (tmp_path / "a.query").read_text() == "1 1\n"

    def answer(command, *more):
        files = "--evidence-file", tmp_path / "a.evid", "--result-file", out
        return main([*map(str, (command, tmp_path / "a.xml", *files, *more))]) or fg.read_result(out)

    assert answer("partition").log10_z == pytest.approx(math.log10(0.68))
    assert np.concatenate(answer("infer").marginals)[[0, 5, 6]] == pytest.approx([0.7 * 0.83 / 0.68, 1, 0])
    assert answer("map").states == [0, 0, 0] and out.read_text() == "MAP\n3 0 0 0\n"
    assert answer("map", "--query-file", tmp_path / "a.query") and out.read_text() == "MMAP\n1 1 0\n"
    assert answer("infer", "-q", "A") == 1 and "only some of the variables" in capsys.readouterr().err
    with pytest.raises(fg.FormatError, match="pass the model"):
        fg.write_evidence({"C": "x"}, out)


@needs_data
def test_public_files_load_or_are_refused_with_the_reason():
    refused = {}
    for path in DATA.glob("formats/*/*"):
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", UserWarning)
                (fg.read_evidence if path.suffix == ".evid" else fg.read)(path)
        except fg.FormatError as error:
            refused[path.name] = str(error).split(" is a ")[1].split()[0]
    assert refused == {
        "hugin_continuous.net": "continuous",
        "hugin_mildew3-2.net": "utility",
        "genie_umbrella.xdsl": "decision",
    }
    for path in DATA.glob("uai/*/*.uai.*"):
        if path.suffix[1:] in ("PR", "MAR", "MAP", "MMAP"):
            assert fg.read_result(path).task == path.suffix[1:]


@needs_data
@pytest.mark.parametrize(
    "paths",
    [
        "bif/javabayes_dog-problem.bif xmlbif/javabayes_dog-problem.xml xmlbif/javabayes_dog_v03.xml",
        "xdsl/genie_noisyor_cancer.xdsl xdsl/genie_noisyor_cancer_cpt.xdsl",
        "net/bnlearn_child.net ../networks/child.bif",
        "xdsl/genie_hepar2.xdsl ../networks/hepar2.bif",
        "../networks/asia.bif xmlbif/javabayes_asia.xml net/hugin_chest_clinic.net net/unbbayes_chest_clinic.net",
    ],
)
def test_public_files_of_one_network_agree(paths):
    first, *others = (
        np.sort(np.concatenate([p.values for p in fg.infer(fg.read(DATA / "formats" / path)).values()]))
        for path in paths.split()
    )
    assert all(other == pytest.approx(first, abs=1e-6) for other in others)


@needs_data
def test_carpo_keeps_every_row_that_it_states():
    import pyagrum as gum

    path = DATA / "formats/bif/agrum_carpo.bif"
    with pytest.warns(UserWarning, match="'N117'; uniform"):
        ours, theirs = fg.read(path), gum.loadBN(str(path))
    for name in ours.variables:  # pyAgrum leaves the other rows at zero
        table = theirs.cpt(name).reorganize([name, *ours.parents(name)[::-1]]).toarray()
        stated = table.sum(axis=-1) > 0
        assert ours.cpd(name).values[stated] == pytest.approx(table[stated], abs=1e-6)
    assert ours.cpd("N42")["1", "1", "0", "0", "0", "0"] == pytest.approx(0.4 * 0.25 / 0.95)
