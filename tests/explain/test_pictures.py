"""What `draw` and the plots show, read back from the matplotlib figure."""

import os
import subprocess
import sys
import time
import warnings
from itertools import combinations

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pytest
from matplotlib.colors import to_rgb
from matplotlib.patches import Circle, Rectangle
from shared_data import NETWORKS, needs_data

import fgraph as fg
from fgraph.explain import fonts
from fgraph.explain.parts import text_width
from fgraph.explain.pictures import model_html
from fgraph.explain.scene import CliqueKey, FactorKey, SeparatorKey
from fgraph.explain.views import VIEWS, scene_of

ASIA, RING, BURGLARY = fg.examples.asia(), fg.examples.misconception(), fg.examples.burglary()


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def grid(kind, rows, columns):
    model = kind()
    x = model.add_variables("x", (rows, columns))
    model.add_factors([x], [1, 2])
    model.add_factors([x[:, :-1], x[:, 1:]], fg.Potts(0.5))
    model.add_factors([x[:-1], x[1:]], fg.Potts(0.5))
    return model, x


def texts(ax):
    return [text.get_text() for text in ax.texts]


def outlines(ax):
    return [patch for patch in ax.patches if patch.get_edgecolor()[3]]


def assert_readable(ax):
    """With the real extents of the glyphs: no two texts or nodes meet, and no text crosses an outline."""
    ax.figure.draw_without_rendering()
    words = [text.get_window_extent().padded(-0.5) for text in ax.texts]
    shapes = [patch.get_window_extent() for patch in outlines(ax)]
    for boxes in (words, shapes):
        low, high = np.array([box.get_points() for box in boxes]).transpose(1, 0, 2)
        meets = (low[:, None] < high).all(axis=-1)
        assert (meets & meets.T).sum() == len(boxes)
    for word in words:
        assert ax.bbox.padded(1).count_contains(word.corners()) == 4
        assert all(shape.count_contains(word.corners()) == 4 for shape in shapes if shape.overlaps(word))


@needs_data
@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("name", ["asia", "child", "alarm"])
def test_nothing_overlaps_on_real_networks(name, view):
    assert_readable(fg.draw(fg.read(NETWORKS[name]), view=view))


@needs_data
def test_nothing_overlaps_on_alarm_with_bars_or_messages():
    result = fg.infer(fg.read(NETWORKS["alarm"]), {"BP": "LOW"}, trace=True)
    assert_readable(fg.draw(result))
    assert_readable(fg.draw(result.trace))


def test_nothing_overlaps_on_a_grid_or_with_messages():
    assert_readable(fg.draw(grid(fg.FactorGraph, 5, 5)[0], factor_names=True))
    assert_readable(fg.draw(fg.sum_product(BURGLARY, {"J": 1, "M": 1}, trace=True).trace))


def test_text_shrinks_with_the_users_axes():
    figure, (left, right) = plt.subplots(1, 2, figsize=(12, 6), dpi=200)
    assert fg.draw(ASIA, fg.infer(ASIA), ax=right) is right
    assert not left.texts
    figure.set_size_inches(6, 3)
    assert_readable(right)


def test_estimated_widths_bound_the_real_ones():
    ax = plt.figure(dpi=72).add_subplot()
    for letter in [*map(chr, range(33, 127)), *"δλτωΩé→↘∅Ж"]:
        real = ax.text(0, 0, letter * 10, size=100, family="DejaVu Sans", parse_math=False).get_window_extent()
        assert real.width <= 1.03 * text_width(letter * 10, 100), letter


def test_factor_graphs_are_circles_and_squares():
    shapes = outlines(fg.draw(RING.to_factor_graph()))
    assert [type(shape) for shape in shapes] == [Circle] * 4 + [Rectangle] * 4
    assert all(square.get_width() == square.get_height() for square in shapes[4:])


def test_evidence_is_shaded_and_soft_evidence_less():
    ax = fg.draw(BURGLARY, {"J": 1, "M": fg.Likelihood([1, 3]), "E": fg.Jeffrey([0.5, 0.5])})
    light = dict(zip(BURGLARY.variables, (sum(to_rgb(shape.get_facecolor())) for shape in outlines(ax))))
    assert light["J"] < light["M"] == light["E"] < light["A"] == light["B"] == 3
    assert texts(ax) == ["B", "E", "A", "J", "= 1", "M"]


def test_bars_have_the_posterior():
    """Russell and Norvig give P(burglary | both call) = 0.284."""
    ax = fg.draw(BURGLARY, result=fg.infer(BURGLARY, {"J": 1, "M": 1}))
    assert texts(ax)[:5] == ["B", "0", "71.6%", "1", "28.4%"]
    track, no, _, yes = [patch.get_width() for patch in ax.patches if type(patch) is Rectangle][:4]
    assert (no / track, yes / track) == pytest.approx((0.716, 0.284), abs=5e-4)


def test_many_states_are_pooled_and_a_rare_one_is_not_zero():
    model = fg.FactorGraph()
    model.add_factor(["wide"], range(1, 11))
    model.add_factor(["rare"], [1, 1e-9, 0])
    scene = scene_of(fg.infer(model))
    assert [bar.state for bar in scene.node("wide").bars] == [*"3456789", "3 others"]
    assert scene.node("wide").bars[-1].probability == pytest.approx(6 / 55)
    assert [bar.text for bar in scene.node("rare").bars] == [">99.9%", "<0.1%", "0%"]


def test_an_assignment_shows_its_states():
    shown = texts(fg.draw(RING, fg.most_probable(RING)))
    assert shown == ["A", "= 0", "B", "= 1", "C", "= 1", "D", "= 0", "most probable states"]


def test_an_approximate_answer_says_so():
    with pytest.warns(fg.ConvergenceWarning):
        unsettled = fg.loopy_bp(RING, max_iterations=2)
    assert "NOT converged" in scene_of(unsettled).caption
    assert "approximate" in scene_of(fg.loopy_bp(RING)).caption
    assert not scene_of(fg.infer(RING)).caption
    assert fg.plot_marginals({"BP": unsettled}).get_legend().texts[0].get_text() == "BP (NOT converged)"


def test_messages_have_their_numbers_and_directions():
    model = fg.FactorGraph()
    model.add_factor(["A", "B"], [[30, 5], [1, 10]])
    trace = fg.sum_product(model, trace=True).trace
    shown = {t.get_text(): t.get_position()[0] for t in fg.draw(trace, positions={"A": (0, 0), "B": (1, 0)}).texts}
    assert shown["A"] < shown["← 35, 11"] < shown["f1"] < shown["→ 31, 15"] < shown["B"]  # row and column sums
    notes = scene_of(trace, normalized=True).edge("A", FactorKey(0)).notes
    assert {(note.text, note.towards) for note in notes} == {("0.761, 0.239", "A"), ("0.5, 0.5", FactorKey(0))}


def test_a_message_beyond_the_range_of_floats_is_still_shown():
    model = fg.FactorGraph()
    model.add_factor(["A"], log=np.log(10) * np.array([400, 401]))
    assert "1e+400, 1e+401" in fg.to_svg(fg.sum_product(model, trace=True).trace)


def test_junction_tree_has_cliques_separators_and_messages():
    """With A eliminated, the message over (B, D) is the sum over A of f(A, B) f(D, A)."""
    trace = fg.JunctionTree(RING, order=["A", "C", "B", "D"]).infer(trace=True).trace
    scene = scene_of(trace)
    assert [(n.kind, *n.lines) for n in scene.nodes] == [
        ("clique", "A, B, D"),
        ("clique", "B, C, D"),
        ("separator", "B, D"),
    ]
    notes = {note.text: note.towards for edge in scene.edges for note in edge.notes}
    assert notes["3001, 130, 510, 1005"] in (SeparatorKey(0, 1), CliqueKey(1))


def test_a_triangulation_has_its_fill_edges_dashed():
    triangulation = fg.triangulate(RING, order=["A"])
    for thing in triangulation, triangulation.graph:
        dashed = {edge.source + edge.target: edge.dashed for edge in scene_of(thing).edges}
        assert dashed == {"AB": False, "AD": False, "BC": False, "CD": False, "BD": True}


def test_views_have_the_right_edges():
    def edges(view):
        return {edge.source + edge.target for edge in scene_of(BURGLARY, view=view).edges}

    assert edges("directed") == {"BA", "EA", "AJ", "AM"}
    assert edges("undirected") == edges("directed") | {"BE"}


def test_a_network_can_be_drawn_before_it_is_finished():
    bn = fg.BayesianNetwork()
    bn.add_variable("Rain")
    bn.add_cpd("Wet", ["Rain"], [[0.9, 0.1], [0.2, 0.8]])
    assert texts(fg.draw(bn)) == ["Rain", "Wet"]
    assert "Wet" in model_html(bn)
    assert texts(fg.draw(fg.FactorGraph())) == []


def test_a_huge_model_is_refused_at_once_but_a_part_is_drawn():
    model, x = grid(fg.FactorGraph, 300, 300)
    start = time.process_time()
    for view in VIEWS[1:]:
        with pytest.raises(fg.TooLargeError, match="limit is 500 nodes"):
            fg.draw(model, view=view)
    assert "array of 300 × 300" in model_html(model)
    assert time.process_time() - start < 1
    assert not plt.get_fignums()
    scene = scene_of(model, {x[6, 7]: 1}, variables=x[5:8, 5:9])
    assert sum(node.kind == "factor" for node in scene.nodes) == 12 + 3 * 3 + 2 * 4
    assert (scene.caption, scene.node(x[6, 7]).shade) == ("12 of 90,000 variables", 1)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: fg.draw("asia.bif"), fg.ModelError, "cannot draw a str"),
        (lambda: fg.draw(ASIA, {"Z": 1}), fg.EvidenceError, "no variable 'Z'"),
        (lambda: fg.draw(ASIA, fg.infer(RING)), fg.OptionError, "another model"),
        (lambda: fg.draw(ASIA, {"A": 0}, result=fg.infer(ASIA)), fg.EvidenceError, "not what the answer"),
        (lambda: fg.draw(ASIA, result=[1]), fg.OptionError, "not list"),
        (lambda: fg.draw(ASIA, result={"A": 1}), fg.EvidenceError, "no state for 'S'"),
        (lambda: fg.draw(ASIA, view="moral"), fg.OptionError, "'undirected'"),
        (lambda: fg.draw(RING, view="directed"), fg.OptionError, "only a Bayesian network"),
        (lambda: fg.draw(RING, layout="layers"), fg.OptionError, "directed graph"),
        (lambda: fg.draw(ASIA, layout="grid"), fg.OptionError, "neither a grid"),
        (lambda: fg.draw(ASIA, layout="neat"), fg.OptionError, "'spring'"),
        (lambda: fg.draw(ASIA, pos={}), fg.OptionError, "'positions'"),
        (lambda: fg.draw(ASIA, positions={"Z": (0, 0)}), fg.OptionError, "not in the picture"),
        (lambda: fg.draw(ASIA, positions={"A": (0, np.nan)}), fg.OptionError, "two finite numbers"),
        (lambda: fg.draw(ASIA, positions={"A": (1, 1), "S": (1, 1)}), fg.OptionError, "same position"),
        (lambda: fg.draw(ASIA, ax=plt.subplots(2)[1]), fg.OptionError, "one matplotlib Axes"),
        (lambda: fg.draw(fg.JunctionTree(ASIA), fg.infer(ASIA)), fg.OptionError, "takes no result"),
        (lambda: fg.draw(nx.complete_graph(50)), fg.TooLargeError, "1,000 edges"),
        (lambda: fg.plot_marginals(ASIA), fg.OptionError, "not BayesianNetwork"),
        (lambda: fg.plot_marginals([]), fg.OptionError, "not nothing"),
        (lambda: fg.plot_marginals([fg.infer(ASIA), fg.infer(RING)]), fg.OptionError, "another model"),
        (lambda: fg.plot_marginals(fg.infer(grid(fg.FactorGraph, 1, 130)[0])), fg.TooLargeError, "250 bars"),
        (lambda: fg.plot_convergence(fg.infer(ASIA)), fg.OptionError, "no residuals"),
        (lambda: fg.draw(fg.infer(ASIA).trace), fg.ModelError, "trace=True"),
        (lambda: fg.draw(ASIA, "asia.png"), fg.OptionError, "savefig"),
        (lambda: fg.draw(ASIA, view="moral"), fg.OptionError, "undirected one is the moral graph"),
    ],
)
def test_bad_input_names_its_cause(call, error, words):
    with pytest.raises(error, match=words):
        call()


def one_variable(name):
    model = fg.MarkovNetwork()
    model.add_variable(name, [name, "other"])
    return model


@pytest.mark.parametrize("name", ["$x$", r"$\nonsense{$", "_a"])
def test_names_are_not_read_as_mathematics(name):
    result = fg.infer(one_variable(name))
    picture, chart = fg.draw(result), fg.plot_marginals({name: result})
    chart.figure.canvas.draw()
    assert_readable(picture)
    for text in (picture.texts[0], chart.get_yticklabels()[0], chart.get_legend().texts[0]):
        assert name in text.get_text()
        assert not text.get_parse_math()


def test_chinese_names_have_glyphs():
    if fonts._families(frozenset("雨"))[1] and not os.environ.get("CI"):
        pytest.skip("no Chinese font is installed")
    with warnings.catch_warnings():
        warnings.simplefilter("error")  # matplotlib warns of each missing glyph
        assert_readable(fg.draw(fg.infer(one_variable("今天下雨了吗"))))
        fg.plot_marginals(fg.infer(one_variable("下雨"))).figure.canvas.draw()


def test_a_missing_font_is_reported(monkeypatch):
    monkeypatch.setattr(fonts, "_installed", list)
    with pytest.warns(UserWarning, match="no installed font has '雪'.*Noto Sans CJK") as caught:
        fg.draw(one_variable("雪"))
    assert caught[0].filename == __file__


def test_marginals_plot_compares_results_in_the_order_asked():
    """Koller and Friedman's ring has P(A=1) = 1300310 / 7201840 and P(B=1) = 5301510 / 7201840."""
    ax = fg.plot_marginals([fg.infer(RING), fg.infer(RING, {"A": 1, "B": 0})], ["B", "A"])
    assert [tick.get_text() for tick in ax.get_yticklabels()] == ["B = 0", "B = 1", "A = 0", "A = 1"]
    a, b = 1300310 / 7201840, 5301510 / 7201840
    assert [bar.get_width() for bar in ax.patches] == pytest.approx([1 - b, b, 1 - a, a, 1, 0, 0, 1])
    assert "A = 1, B = 0" in ax.get_legend().texts[1].get_text()
    ax.figure.draw_without_rendering()
    assert not any(p.get_window_extent().overlaps(q.get_window_extent()) for p, q in combinations(ax.texts, 2))


def test_convergence_plot_keeps_every_sweep_even_an_exact_zero():
    result = fg.loopy_bp(RING)
    ax = fg.plot_convergence(result)
    assert ax.get_yscale() == "log"
    assert ax.lines[0].get_xydata().tolist() == [[i + 1, r] for i, r in enumerate(result.residuals)]
    result.residuals = np.array([0.5, 1e-3, 0])
    low, high = fg.plot_convergence(result).get_ylim()
    assert low <= 0 < 0.5 <= high


def test_exports_and_notebook_display_import_nothing_heavy():
    code = (
        "import sys, fgraph as fg, fgraph.cli.commands.draw; m = fg.examples.asia();"
        "m._repr_html_(), fg.to_tikz(m), fg.to_dot(m);"
        "print(sorted({'matplotlib', 'networkx', 'numba', 'scipy'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"
