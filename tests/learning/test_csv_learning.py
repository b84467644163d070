"""Learning from CSV files, saving what was learned, and the commands that do both."""

import numpy as np
import pytest

import fgraph as fg
from fgraph.cli import main


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "rows.csv").write_bytes(text.replace(" / ", "\n").encode())
        return tmp_path / "rows.csv"

    return save


def a_to_b(path, **options):
    return fg.BayesianNetwork().fit(fg.read_csv(path, **options), edges=[("A", "B")])


def test_only_an_empty_cell_is_missing(saved):
    path = saved("A,B / NA,x / NA,y / None,x / EU,y")
    assert a_to_b(path).cpd("A").to_dict() == {"NA": 0.5, "None": 0.25, "EU": 0.25}
    assert a_to_b(path, missing="NA").states("A") == ("EU", "None")


def test_states_keep_their_spelling(saved):
    bn = a_to_b(saved("A,B / TRUE,01 / FALSE,1 / TRUE,01 / TRUE,1.0"))
    assert bn.states("B") == ("01", "1", "1.0") and bn.cpd("A")["TRUE"] == 0.75
    assert a_to_b(saved('\ufeffA,B\r\n"a,1",x\r\nb,y\r\n')).states("A") == ("a,1", "b")


def test_incomplete_rows_count(saved):
    bn = a_to_b(saved("A,B / a,x / a,x / a,y / b,y / b, / b, / b, / b,"))
    assert bn.cpd("A").values.tolist() == [3 / 8, 5 / 8]
    assert bn.cpd("B").values.tolist() == [[2 / 3, 1 / 3], [0, 1]]


def test_unseen_parents_and_states(saved):
    rows, edges, declared = (
        fg.read_csv(saved("A,B,C / a,x,0 / b,y,1 / a,y,1")),
        [("A", "C"), ("B", "C")],
        fg.BayesianNetwork(),
    )
    bn = fg.BayesianNetwork().fit(rows, edges=edges)
    assert fg.infer(bn, {"A": "b", "B": "x"})["C"].values.tolist() == [0.5, 0.5]
    with pytest.raises(fg.EvidenceError, match="its states are 'a', 'b'"):
        fg.infer(bn, {"A": "z"})
    declared.add_variable("A", ["c", "b", "a"])
    assert list(declared.fit(rows, edges=edges).cpd("A").to_dict().items()) == [("c", 0), ("b", 1 / 3), ("a", 2 / 3)]


def weather():
    bn = fg.BayesianNetwork()
    bn.add_variable("Rain", ["no", "yes, a lot"])
    bn.add_cpd("Rain", table=[0.5, 0.5])
    bn.add_cpd("Wet", ["Rain"], np.eye(2))
    return bn


@pytest.mark.parametrize(
    "text",
    [
        'Rain,Wet / no,0 / no,1 / "yes, a lot",1 / no,',
        "\ufeffRain;Wet\r\nno;0\r\nno;1\r\nyes, a lot;1\r\nno;\r\n",
        "Rain\tWet\rno\t0\rno\t1\ryes, a lot\t1\rno\t",
        'Survey, March\n\nRain,Wet / no,0\n\n,\nno,1 / "yes, a lot",1 / no,\n,\n',
        "sep=;\n;Survey;;\n;Rain;Wet;\n;no;0;\n;no;1;\n;yes, a lot;1;\n;no;;",
        ' WET , rain\n0 ,No\xa0\n1.0, NO\n1, "Yes, a lot" \n ,no',
        ',Rain,Note,Wet / 0,no,"two\nlines",0 / 1,no,,1 / 2,"yes, a lot",,1 / 3,no,,',
    ],
)
def test_every_way_of_saving_gives_the_same_model(saved, text):
    fitted = weather().fit(fg.read_csv(saved(text), weather()))
    assert fitted.cpd("Rain").values.tolist() == [0.75, 0.25]
    assert fitted.cpd("Wet").values.tolist() == [[0.5, 0.5], [0, 1]]


def test_an_accent_may_be_a_character_of_its_own(saved):
    bn = fg.BayesianNetwork()
    bn.add_variable("Place", ["caf\xe9", "bar"])
    assert bn.fit(fg.read_csv(saved("Place / cafe\u0301"))).cpd("Place").values.tolist() == [1, 0]


def test_case_matters_where_the_model_says_so(saved):
    bn = fg.BayesianNetwork()
    bn.add_variable("G", ["AA", "Aa", "aa"])
    assert bn.fit(fg.read_csv(saved("g / Aa / aa"))).cpd("G").values.tolist() == [0, 0.5, 0.5]
    with pytest.raises(fg.EvidenceError, match="row 3, column 'G'.*no state 'aA'"):
        bn.fit(fg.read_csv(saved("G / Aa / aA")))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\n\nRain,Wet / no,0 / maybe,1", "rows.csv: row 5, column 'Rain'.*no state 'maybe'"),
        ("Rain,Wett / no,0", "column 'Wett'.*did you mean 'Wet'"),
        ("Rain,Wet / no,0 / no", "row 3 has 1 cells"),
        ("Rain,Wet / yes, a lot,1", "row 2 has 3 cells"),
        ('Rain,Wet / no,0 / no,"1 / no,0', "row 3: a quote is never closed"),
        ("Rain,Wet / no,0 / Rain,Wet", "row 3 repeats the header"),
        ("Rain,Rain / no,no", "appears twice"),
        ("Rain,rain,Wet / no,no,0", "second one"),
        ("Rain,,Wet / no,x,0", "column 2 has values, but no name"),
        ("no,0 / no,1", "no row at its top names a variable"),
        ("Rain,Wet", "nothing to learn"),
        (" \n", "it is empty"),
    ],
)
def test_faults_are_named(saved, text, message):
    with pytest.raises(fg.FGraphError, match=message):
        weather().fit(fg.read_csv(saved(text), weather()))


def test_formulas_stay_text_and_read_back(tmp_path):
    names = ["=1+1", "+x", "-x", "@a", "'=b", "'tis", " =c", "\t=d", 'é, "x"', "a;b", "two\nlines", "-1", ">=7.5"]
    bn = fg.BayesianNetwork()
    bn.add_variable("=A", names)
    fg.write_csv({"=A": names}, path := tmp_path / "rows.csv")
    assert [line for line in path.read_text("utf-8").splitlines() if line.lstrip('" \t')[0] in "=+-@"] == ["-1"]
    assert bn.fit(fg.read_csv(path)).cpd("=A").values == pytest.approx([1 / 13] * 13)
    before = path.read_bytes()
    for clashing in ([1, "1"], [""], ["a", "a "]):
        with pytest.raises(fg.FormatError, match="reads back as itself"):
            fg.write_csv({"A": clashing}, path)
    assert path.read_bytes() == before


def test_sample_then_fit_then_learn(tmp_path, capsys, monkeypatch, compiled):
    monkeypatch.chdir(tmp_path)
    for example in ("student", "misconception"):
        truth = getattr(fg.examples, example)()
        assert main(["sample", example, "-n", "5000", "--seed", "0", "-o", "rows.csv"]) == 0
        assert main(["fit", example, "rows.csv", "-o", "fit.fgraph"]) == 0
        assert main(["learn", "rows.csv", "-o", "learned.fgraph"]) == 0
        wanted = fg.infer(truth)
        for found in fg.infer(fg.read("fit.fgraph")), fg.infer(fg.read("learned.fgraph")):
            for name, states in wanted.to_dict().items():
                assert [found[name][str(state)] for state in states] == pytest.approx([*states.values()], abs=0.03)
    assert "5,000 rows, 0 missing cells" in capsys.readouterr().out
    assert main(["sample", "sprinkler", "-n", "2", "-e", "W=1"]) == 0
    assert [line[-1] for line in capsys.readouterr().out.split()] == ["W", "1", "1"]


def test_fit_reports_what_it_did_and_writes_nothing_on_a_fault(saved, tmp_path, capsys):
    out = str(tmp_path / "fit.fgraph")
    assert main(["fit", "sprinkler", str(saved("C,S,R,W / 0,0,0,2")), "-o", out]) == 1
    assert "row 2, column 'W'" in capsys.readouterr().err and not (tmp_path / "fit.fgraph").exists()
    path = str(saved("id;C;W;n / 1;0;?;3 / 2;1;1;1"))
    assert main(["fit", "sprinkler", path, "-o", out, "--ignore", "id", "--missing", "?", "--weights", "n"]) == 0
    assert "1 missing cells\nhidden variables: S, R\nEM converged" in capsys.readouterr().out
    assert fg.read(out).cpd("C").values == pytest.approx([0.75, 0.25]) and fg.read(out).training.converged


def test_one_column_beside_an_index(tmp_path):
    (tmp_path / "a.csv").write_text(",A\n0,x\n1,y\n")
    assert list(fg.read_csv(tmp_path / "a.csv").rows()) == [{"A": "x"}, {"A": "y"}]


def test_large_files_are_cut_as_the_csv_module_cuts_them(both_modes, tmp_path):
    random = np.random.default_rng(0)
    cells = random.choice(["", "a", " a", "é雨", "ab", "b ", *map(str, range(300))], (400, 3)).tolist()
    cells = [[f"r{i}", *row] for i, row in enumerate(cells)]
    lines = ["Title", "", "I;A;B;C;", *(";".join(row) + "\n;;" * (i % 50 == 0) for i, row in enumerate(cells))]
    (tmp_path / "a.csv").write_text("\n".join(lines), encoding="utf-8")
    data = fg.read_csv(tmp_path / "a.csv")
    assert [[*row.values()] for row in data.rows()] == [[cell.strip() or None for cell in row] for row in cells]
    assert data.labels[:2] == [4, 6]
