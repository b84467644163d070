"""Column files, templates, and the commands train-crf and tag."""

import gzip

import pytest
from shared_data import DATA, needs_data

import fgraph as fg
from fgraph.cli import main

COLUMNS = "The DT B-NP\n# # I-NP\nfell VBD B-VP\n\nCafé NN B-NP\nfell VBD B-VP\n"
ROWS = [[tuple(line.split()) for line in part.splitlines()] for part in COLUMNS.split("\n\n")]
CONLLU = "# text = Don't\n1-2\tDon't\t_\t_\n1\tDo\tdo\tAUX\n2\tn't\tnot\tPART\n2.1\tgo\tgo\tVERB\n3\t10 000\t#\tNUM\n"


@pytest.fixture
def fgraph(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data.txt").write_text(COLUMNS, "utf-8")
    (tmp_path / "t").write_text("U0:%x[0,0]\nU1:%x[0,1]\nB\n")

    def run(line):
        status = main(line.split())
        out, err = capsys.readouterr()
        assert bool(status) == bool(err and "warning" not in err)
        return out + err

    return run


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + COLUMNS.replace("\n", "\r\n"),
        COLUMNS.replace(" ", "\t").replace("\n", "\t\n"),
        COLUMNS.replace(" ", "   ").replace("\n", " \n ").rstrip(),
        COLUMNS.replace(" B-", "\tB-").replace(" I-", "\tI-"),
        "\n-DOCSTART- -X- -X- O\n\n" + COLUMNS.replace("\n\n", "\n\n\n") + "\n\n",
    ],
)
def test_columns_as_people_save_them(tmp_path, text):
    (tmp_path / "a.txt.gz").write_bytes(gzip.compress(text.encode()))
    assert fg.read_conll(tmp_path / "a.txt.gz") == ROWS


def test_tabs_let_a_word_hold_a_space(tmp_path):
    (tmp_path / "a.tsv").write_text("in\tO\nNew York \tB\n")
    assert fg.read_conll(tmp_path / "a.tsv") == [[("in", "O"), ("New York", "B")]]


def test_conllu_keeps_only_words(tmp_path):
    (tmp_path / "a.CONLLU").write_text(CONLLU)
    assert [row[1] for row in fg.read_conll(tmp_path / "a.CONLLU")[0]] == ["Do", "n't", "10 000"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (COLUMNS.replace("Café NN", "Café"), "line 5: 'Café B-NP' has 2 columns, but line 1 has 3"),
        ("\n \n", "a.txt: it has no tokens"),
        ("# made by me\n" + COLUMNS, "line 1: .* comments are allowed only"),
    ],
)
def test_ragged_columns(tmp_path, text, message):
    (tmp_path / "a.txt").write_text(text, "utf-8")
    with pytest.raises(fg.FormatError, match=message):
        fg.read_conll(tmp_path / "a.txt")


def test_macros_beyond_the_ends_and_braces():
    template = fg.Template("U{0}:%x[-3,0]/%x[-1,0]\n  U1:%x[+1,0]/%x[3, 0]\r\nU{}")
    expected = [("U{0}:_B-3/_B-1", "U1:{b}/_B+2", "U{}"), ("U{0}:_B-2/a", "U1:_B+1/_B+3", "U{}")]
    assert template.features([["a"], ["{b}"]]) == expected and template.features([]) == []


@pytest.mark.parametrize(
    ("text", "message"),
    [("U0:%x[0,0]\nword", "line 2: a line must start"), ("U0:%x[0]", "line 1: a % must"), ("# B\nB", "no features")],
)
def test_bad_templates(text, message):
    with pytest.raises(fg.FormatError, match=message):
        fg.Template(text)


def test_b_lines_choose_the_transitions():
    plain, with_b = (fg.Tagger.train(ROWS, fg.Template(text)).crf for text in ("U:%x[0,0]", "U:%x[0,0]\nB\nB1:%x[0,1]"))
    assert not plain.transition_weights.any() and with_b.transition_weights.all()
    edges = {entry[:3] for entry in with_b.top_features(None) if entry.previous}
    assert edges == {("B1:#", "B-NP", "I-NP"), ("B1:VBD", "I-NP", "B-VP"), ("B1:VBD", "B-NP", "B-VP")}


def test_chunks_may_begin_with_i():
    wanted, found = [["B-A", "I-A", "O", "B-B"], ["I-B"]], [["I-A", "I-A", "I-B", "I-B"], ["B-B"]]
    assert fg.chunk_f1(wanted, found) == pytest.approx(2 / 3)


def test_a_whole_job(fgraph, tmp_path):
    assert "2 sentences, 5 tokens, 3 labels\nconverged" in fgraph("train-crf data.txt -t t -o m.fgraph --l2 0.1")
    assert fgraph("tag m.fgraph data.txt --score") == "accuracy 100.00% (5 of 5 tokens)\nchunk F1 100.00%\n"
    (tmp_path / "new.txt").write_text("Tea NN\nrose VBD\n\nThe DT\n")
    assert fgraph("tag m.fgraph new.txt") == "Tea\tNN\tB-NP\nrose\tVBD\tB-VP\n\nThe\tDT\tB-NP\n\n"
    fgraph("tag m.fgraph data.txt --probability -o out.txt")
    rows = fg.read_conll("out.txt")[0]
    assert [row[:4] for row in rows] == [(*row, row[2]) for row in ROWS[0]]
    assert float(rows[0][4]) == pytest.approx(fg.read("m.fgraph").predict_proba(ROWS)[0][0].max(), abs=1e-6)
    assert "new.txt: there are no labels" in fgraph("tag m.fgraph new.txt --score")
    (tmp_path / "words.txt").write_text("Tea\n")
    assert "have 1 columns, but this tagger needs 3, or 2 without" in fgraph("tag m.fgraph words.txt")


def test_mistakes_get_one_line(fgraph):
    assert "reads column 1, which holds the labels" in fgraph("train-crf data.txt -t t -o m.fgraph --label-column 1")
    assert "no label column 7" in fgraph("train-crf data.txt -t t -o m.fgraph --label-column 7")
    assert "must end in .fgraph" in fgraph("train-crf data.txt -t t -o m.pkl")
    assert "No such folder" in fgraph("train-crf data.txt -t t -o absent/m.fgraph")
    assert "did not converge" in fgraph("train-crf data.txt -t t -o m.fgraph --max-iterations 1")
    fg.write(fg.examples.umbrella(), "hmm.fgraph")
    assert "not a Tagger" in fgraph("tag hmm.fgraph data.txt")


@needs_data
def test_chunking_agrees_with_crfsuite(compiled, tmp_path):
    peer = pytest.importorskip("pycrfsuite")
    template, sentences = (
        fg.read_template(DATA / "text/crfpp/chunking.template"),
        fg.read_conll(DATA / "text/conll2000/test.txt.gz"),
    )
    assert (len(sentences), sum(map(len, sentences))) == (2012, 47377)
    ours, trainer, theirs = (
        fg.Tagger.train(sentences[:250], template, transitions="seen"),
        peer.Trainer(verbose=False),
        peer.Tagger(),
    )
    for rows in sentences[:250]:
        trainer.append(template.features(rows), [row[2] for row in rows])
    trainer.train(str(tmp_path / "model"))
    theirs.open(str(tmp_path / "model"))
    assert ours.crf.training.history[-1] == pytest.approx(trainer.logparser.last_iteration["loss"], rel=1e-5)
    expected = [theirs.tag(template.features(rows)) for rows in sentences[250:500]]
    assert fg.chunk_f1(expected, ours.predict(sentences[250:500])) > 0.998
