"""Traces, trellises and state diagrams."""

import itertools
import re
import xml.etree.ElementTree as ET

import numpy as np
import pytest

import fgraph as fg
from fgraph.cli import main
from fgraph.explain.views import scene_of

BALLS = ["red", "white", "red"]


def test_the_working_in_a_trace_gives_the_value_beside_it():
    hmm, checked = fg.examples.ice_cream(), 0
    traces = [method([2, None, 3], trace=True).trace for method in (hmm.forward_backward, hmm.viterbi)]
    for trace in [*traces, fg.examples.li_hang_crf().viterbi(trace=True).trace]:
        for value, working in re.findall(r"^  \w+ +([\d.]+) +(?:\w+ +)?((?:max)?[(\d].*[·+].*)$", str(trace), re.M):
            assert eval(working.replace("·", "*"), {"max": max}) == pytest.approx(float(value), rel=1e-4)
            checked += 1
    assert checked == 22


def test_the_trellis_shows_delta_and_the_pointers():
    scene = scene_of(fg.examples.boxes_and_balls(), BALLS)
    assert [scene.node((2, j)).lines for j in range(3)] == [("0.00756",), ("0.0101",), ("0.0147",)]
    assert [node.key for node in scene.nodes if node.shade] == [(0, 2), (1, 2), (2, 2)]
    assert [edge.source for edge in scene.edges] == [(0, 2)] * 3 + [(1, 1), (1, 1), (1, 2)]
    assert scene_of(fg.examples.li_hang_crf()).node((2, 0)).lines == ("4.3",)


@pytest.mark.parametrize("method", ["viterbi", "forward_backward"])
@pytest.mark.parametrize(("states", "length"), [(1, 1), (2, 1500), (20, 3)])
def test_traces_of_any_size_render_briefly(method, states, length):
    trace = getattr(fg.HMM.random(states, 3, seed=0), method)([1] * length, trace=True).trace
    assert len(trace.to_text(normalized=True)) < 30_000 and "nan" not in str(trace)
    assert ("<svg" in trace.to_html()) == (states <= 12)
    assert trace.to_latex(standalone=True).rstrip().endswith(r"\end{document}")


def test_tables_that_underflow_say_so():
    trace = fg.examples.umbrella().viterbi([0, 1] * 600, trace=True).trace
    with pytest.raises(fg.RangeError, match="use log_alpha"):
        _ = trace.alpha
    assert "the first 12 of 1,200 positions" in fg.to_svg(trace)


def test_names_stay_text():
    hmm = fg.HMM([1, 0], [[0.5, 0.5], [0, 1]], np.eye(2), states=["<b>", "$a_1$"], symbols=["<i>&", r"\x"])
    trace = hmm.viterbi(["<i>&", r"\x"], trace=True).trace
    assert "<b>" not in trace.to_html() and "<i>&<" not in trace.to_html() and "$a_1$" not in trace.to_latex()
    for thing in (hmm, trace):
        assert "<b>" in [element.text for element in ET.fromstring(fg.to_svg(thing)).iter()]
        assert "$a_1$" in [text.get_text() for text in fg.draw(thing).texts]


@pytest.mark.parametrize("count", [1, 2, 3, 5])
def test_a_state_diagram_has_an_arrow_with_room_for_each_move(count):
    table = np.random.default_rng(count).dirichlet(np.ones(count), count)
    chain = fg.MarkovChain(table)
    scene = scene_of(chain)
    for i, j in np.ndindex(count, count):
        assert float(scene.edge(i, j).notes[0].text) == pytest.approx(table[i, j], rel=0.01)
    boxes = [(*e.label_at, *e.label_size) for e in scene.edges] + [(n.x, n.y, n.width, n.height) for n in scene.nodes]
    for one, other in itertools.combinations(np.array(boxes), 2):
        assert (abs(one[:2] - other[:2]) >= (one[2:] + other[2:]) / 2).any()
    ids = re.findall(r'id="([^"]+)"', fg.to_svg(chain))
    assert len(ids) == len(set(ids))
    assert fg.to_dot(chain).count("->") == fg.to_tikz(chain).count("-latex") == count**2
    assert "(n0) -- (n0)" not in fg.to_tikz(chain)


@pytest.mark.parametrize(("example", "text"), [("umbrella", ">0.7<"), ("li_hang_crf", ">4.3<")])
def test_the_command_line_draws_them(tmp_path, example, text):
    assert main(["draw", example, "-o", str(tmp_path / "a.svg")]) == 0
    assert text in (tmp_path / "a.svg").read_text("utf-8")


def test_pictures_that_cannot_be_drawn():
    with pytest.raises(fg.TooLargeError, match="13 states"):
        fg.draw(fg.MarkovChain(np.eye(13)))
    with pytest.raises(fg.OptionError, match="no option 'layout'"):
        fg.draw(fg.examples.umbrella(), layout="tree")
