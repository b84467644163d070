"""SVG, TikZ and DOT, read back by the programs that they are meant for, and `fgraph draw`."""

import json
import os
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

import fgraph as fg
from fgraph.cli import main
from fgraph.explain.pictures import model_html
from fgraph.explain.scene import factor_graph_scene
from fgraph.explain.svg import scene_svg

NAMES = ["<b>", "a_1", "50% & up", "$x", "$x$", 'say "hi"', "it's", "back\\N\\", "&lt;", "[a--b]{~^#}", "node"]
ASIA = fg.examples.asia()


def run(*command, **options):
    if not shutil.which(command[0]):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{command[0]} is not installed")
    done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", **options)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr
    return done.stdout


def typeset(source, folder, program="pdflatex"):
    """Return the text in the PDF that LaTeX makes."""
    (folder / "picture.tex").write_text(source, "utf-8")
    log = run(program, "-interaction=nonstopmode", "-halt-on-error", "picture.tex", cwd=folder)
    assert "Missing character" not in log
    return run("pdftotext", "picture.pdf", "-", cwd=folder)


def network(names):
    bn = fg.BayesianNetwork()
    bn.add_cpd(names[0], table=[0.5, 0.5])
    for i, name in enumerate(names[1:]):
        bn.add_cpd(name, [names[i // 2]], [[0.9, 0.1], [0.2, 0.8]])
    return bn


def svg_texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).findall(".//{*}text")]


def test_names_stay_text_in_svg():
    names = [*NAMES, "下雨", "</svg><script>"]
    assert svg_texts(fg.to_svg(network(names))) == names
    assert svg_texts(model_html(network(names))) == names
    assert svg_texts(fg.to_svg(network(["two\nlines", "\0"]))) == [r"two\nlines", r"\x00"]


def test_every_node_and_edge_has_its_own_id():
    scene = factor_graph_scene(ASIA)
    groups = {group.get("id"): group for group in ElementTree.fromstring(scene_svg(scene, "p"))}
    assert len(groups) == 8 + 8 + 16
    assert "".join(groups[scene.node_id("E", "p")].itertext()) == "E"
    for edge in scene.edges:
        assert groups[scene.edge_id(edge.target, edge.source, "p")][0].get("class") == "line"


def test_svg_has_parents_on_top():
    heights = {t.text: float(t.get("y")) for t in ElementTree.fromstring(fg.to_svg(ASIA)).findall(".//{*}text")}
    assert all(heights[parent] < heights[child] for parent, child in ASIA.edges)


def test_notebooks_get_a_picture_or_a_summary():
    assert svg_texts(model_html(fg.JunctionTree(network("ABC")))) == ["A, B", "A, C", "A"]
    big = network([f"<{i}>" for i in range(100)])
    for shown in (model_html(big), model_html(fg.JunctionTree(big))):
        assert "<svg" not in shown and "&lt;1&gt;" in shown and "more" in shown


def test_tikz_keeps_names_as_text(tmp_path):
    text = typeset(fg.to_tikz(network(NAMES), standalone=True), tmp_path)
    assert [name for name in NAMES if name not in text] == []


def test_tikz_has_chinese_and_cyrillic(tmp_path):
    source = fg.to_tikz(network(["下雨", "Дождь", "50% & δ"]), standalone=True)
    assert source.startswith("% !TEX program = xelatex")
    assert {"下雨", "Дождь", "50%"} <= set(typeset(source, tmp_path, "xelatex").split())


def test_tikz_fragments_of_every_kind_compile_together(tmp_path):
    burglary = fg.examples.burglary()
    result = fg.sum_product(burglary, {"J": 1, "M": 1, "E": fg.Likelihood([1, 1])}, trace=True)
    fragments = [
        fg.to_tikz(result),
        fg.to_tikz(result.trace),
        fg.to_tikz(fg.infer(ASIA, {"A": 1}, trace=True).trace),
        fg.to_tikz(network(NAMES), view="factor-graph"),
        fg.to_tikz(ASIA, view="factor-graph", factor_names=False),
        fg.to_tikz(fg.FactorGraph()),
    ]
    start = r"\documentclass{article}\usepackage{tikz}\usepackage[T1]{fontenc}\usepackage{lmodern}\begin{document}"
    text = typeset("\n\n".join([start, *fragments, r"\end{document}"]), tmp_path)
    assert all(part in text for part in ("28.4%", "0.05, 0.9", "P(A | B, E)", "(J=1)", "T, L, E"))


def test_graphviz_reads_the_same_names_and_arcs():
    names = [*NAMES, "下雨", 1, "1"]
    bn = network(names)
    graph = json.loads(run("dot", "-Tjson", input=fg.to_dot(bn)))
    drawn = ["".join(step.get("text", "") for step in node["_ldraw_"]) for node in graph["objects"]]
    assert graph["directed"] and drawn == [*map(str, names)]
    assert {(names[edge["tail"]], names[edge["head"]]) for edge in graph["edges"]} == set(bn.edges)


def test_graphviz_draws_bars_and_messages():
    result = fg.sum_product(network(NAMES), trace=True)
    assert "1: 45.0%" in svg_texts(run("dot", "-Tsvg", input=fg.to_dot(result)))
    shown = svg_texts(run("dot", "-Tsvg", input=fg.to_dot(result.trace)))
    assert "to a_1: 0.55, 0.45" in shown
    assert [name for name in NAMES if not any(text.startswith(f"to {name}: ") for text in shown)] == []


def test_dot_carries_positions_only_when_asked_and_takes_big_models():
    ring = fg.examples.misconception()
    assert "pos=" not in fg.to_dot(ring)
    source = fg.to_dot(ring, positions={"A": (0, 0), "B": (1, 0), "C": (2, 0), "D": (1, 1)})
    rows = [line.split() for line in run("neato", "-n", "-Tplain", input=source).splitlines()]
    x = {row[1]: float(row[2]) for row in rows if row[0] == "node"}
    assert x["A"] < x["B"] == x["D"] < x["C"]
    assert fg.to_dot(network(range(2000))).count("->") == 1999


@pytest.mark.parametrize(
    ("suffix", "start"),
    [("png", b"\x89PNG"), ("PDF", b"%PDF"), ("svg", b"<svg"), ("tex", b"% !TEX"), ("dot", b"digraph")],
)
def test_command_writes_each_format(tmp_path, suffix, start):
    assert main(["draw", "asia", "-e", "D=1", "-o", str(tmp_path / f"asia.{suffix}")]) == 0
    assert (tmp_path / f"asia.{suffix}").read_bytes().startswith(start)


@pytest.mark.parametrize("suffix", ["png", "pdf"])
def test_a_failed_write_leaves_the_old_picture(tmp_path, monkeypatch, suffix):
    def half_written(figure, file, **options):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("matplotlib.figure.Figure.savefig", half_written)
    (path := tmp_path / f"asia.{suffix}").write_bytes(b"old")
    assert main(["draw", "asia", "-o", str(path)]) == 1
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"old"]


def test_describe_lists_every_state_and_parent(tmp_path, capsys):
    bn, levels = fg.BayesianNetwork(), [f"s{i}" for i in range(12)]
    bn.add_variable("Level", levels)
    bn.add_cpd("Level", table=[1 / 12] * 12)
    bn.add_cpd("Alarm", parents=["Level"], table=[[0.5, 0.5]] * 12)
    fg.write(bn, tmp_path / "model.bif")
    assert main(["describe", str(tmp_path / "model.bif")]) == 0
    *_, level, alarm = capsys.readouterr().out.replace(",", "").splitlines()
    assert level.split() == ["Level", *levels] and alarm.split() == ["Alarm", "0", "1", "Level"]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("burglary -e J=1 -e M=1 --show marginals", "28.4%"),
        ("misconception --show map", "most probable states"),
        ("burglary -e J=1 --show messages", "δ(J=1)"),
        ("asia --show messages", "T, L, E"),
        ("asia --view factor-graph --layout circle", "P(E | T, L)"),
        ("asia --view junction-tree -e A=1", "evidence: A = 1"),
        ("asia --only A -q T", "2 of 8 variables"),
    ],
)
def test_command_shows_what_is_asked(tmp_path, arguments, expected):
    assert main(["draw", *arguments.split(), "-o", str(tmp_path / "out.svg")]) == 0
    assert expected in svg_texts((tmp_path / "out.svg").read_text("utf-8"))


@pytest.mark.parametrize(
    ("arguments", "output", "words"),
    [
        ("asia", "out.gif", ".png"),
        ("asia", "nowhere/out.png", "No such file"),
        ("asia -e Z=1", "out.svg", "no variable 'Z'"),
        ("misconception --view directed", "out.svg", "only a Bayesian network"),
        ("asia --view factor-graph --show messages", "out.svg", "closes a loop"),
    ],
)
def test_command_refuses_in_one_line_and_writes_nothing(tmp_path, capsys, arguments, output, words):
    assert main(["draw", *arguments.split(), "-o", str(tmp_path / output)]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line
    assert not list(tmp_path.iterdir())
