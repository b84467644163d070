"""The page of a trace in a real browser, and its LaTeX through a real TeX."""

import math
import os
import re
import shutil
import subprocess
from importlib import import_module

import numpy as np
import pytest
from trace_cases import AWKWARD, awkward_traces, chain

import fgraph as fg

OFFLINE = "--disable-gpu --disable-quic --no-first-run --disable-background-networking"
OFFLINE += " --disable-component-update --disable-sync"
STEP, FIGURE = "section:not([hidden])", "figure:not([hidden])"


def needs_program(*names):
    """Return the first of these programs that is installed. Without one, skip; in CI, fail."""
    found = next(filter(None, map(shutil.which, names)), None)
    if found is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not installed")
    return found


def burglary():
    return fg.sum_product(fg.examples.burglary(), {"J": 1, "M": 1}, root="B", trace=True).trace


@pytest.fixture(scope="module")
def browser():
    program = needs_program("chromium", "chromium-browser", "google-chrome")
    playwright = (import_module if os.environ.get("CI") else pytest.importorskip)("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=OFFLINE.split())


@pytest.fixture
def visit(browser, tmp_path):
    """Open HTML from a file. The test fails if a script does, or if the page asks for anything else."""
    page, faults = browser.new_page(viewport={"width": 1200, "height": 700}), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))

    def opened(html, fragment=""):
        (path := tmp_path / f"{len(list(tmp_path.iterdir()))}.html").write_text(html, "utf-8")
        page.goto(path.as_uri() + fragment)
        return page

    yield opened
    page.close()
    assert faults == []


def title(page):
    return page.locator(f"{STEP} h2").text_content()


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_buttons_and_keys_step_both_ways(visit):
    page = visit(burglary().to_html())
    page.keyboard.press("ArrowLeft")
    assert title(page) == "7 factors"
    page.click("#next")
    page.keyboard.press("ArrowRight")
    assert title(page).startswith("Message 2:") and page.text_content("#position") == "3 / 29"
    page.click("#back")
    assert title(page).startswith("Message 1:")
    page.click("nav >> text=Outward pass")
    assert title(page).startswith("Message 12:")
    page.keyboard.press("End")
    page.keyboard.press("ArrowRight")
    assert "0.0020841" in page.inner_text(STEP)
    page.focus("#slider")
    page.keyboard.press("ArrowLeft")
    assert page.text_content("#position") == "28 / 29" and page.locator("section:visible").count() == 1


@pytest.mark.parametrize("kind", ["sum-product", "junction tree"])
def test_each_message_is_lit_with_its_direction(visit, kind):
    trace = burglary() if kind == "sum-product" else fg.infer(fg.examples.asia(), trace=True).trace
    page = visit(trace.to_html())
    page.click("nav >> text=Inward pass")
    for _ in trace.messages:
        source, target = title(page).split(": ")[1].split(" → ")
        nodes = page.locator(f"{FIGURE} .node")
        names = [text.split(":")[0] for text in nodes.all_text_contents()]
        start, end = (nodes.nth(names.index(name)) for name in (source, target))
        arrow = centre(page.locator(".arrow.lit"))
        assert "lit" in start.get_attribute("class")
        assert page.locator(".edge.lit").count() == (1 if kind == "sum-product" else 2)
        assert math.dist(arrow, centre(end)) < math.dist(arrow, centre(start))
        page.keyboard.press("ArrowRight")
    assert page.locator(".arrow.lit").count() == 0


def test_a_fill_edge_appears_with_its_step(visit):
    trace = fg.variable_elimination(fg.examples.misconception(), order=list("ABCD"), trace=True).trace
    page, drawn = (visit(trace.to_html()), "parts => parts.filter(p => getComputedStyle(p).display != 'none').length")
    assert page.eval_on_selector_all(".edge", drawn) == 4
    page.click("nav >> text=Elimination")
    assert page.eval_on_selector_all(".edge", drawn) == 5
    assert page.locator(".node.near").all_text_contents() == ["B", "D"]


def test_bars_follow_the_sweeps(visit):
    trace = fg.loopy_bp(fg.examples.misconception(), trace=True).trace
    page = visit(trace.to_html(), "#3")
    for sweep in trace.sweeps[:3]:
        node, belief = page.locator(f"{FIGURE} .node").first, sweep.beliefs["A"][1]
        track, bar = (float(rect.get_attribute("width")) for rect in node.locator("rect").all()[-2:])
        assert node.text_content().endswith(f"{belief:.1%}") and bar / track == pytest.approx(belief, abs=0.01)
        page.keyboard.press("ArrowRight")


def test_a_large_picture_follows_the_message(visit):
    page = visit(fg.sum_product(chain(40), trace=True).trace.to_html(), "#30")
    lit, frame = page.locator(".node.lit"), page.locator(FIGURE).bounding_box()
    close = lit.bounding_box()
    assert all(0 < close[axis] - frame[axis] < frame[size] for axis, size in (("x", "width"), ("y", "height")))
    page.click(FIGURE)
    assert lit.bounding_box()["width"] < close["width"] / 2


def test_traces_in_one_notebook_step_apart(visit):
    page = visit('<meta charset="utf-8">' + 2 * burglary()._repr_html_())
    first, second = page.frames[1:]
    second.click("#next")
    page.keyboard.press("ArrowRight")
    assert [frame.text_content("#position") for frame in (first, second)] == ["1 / 29", "3 / 29"]
    assert [frame.locator(".arrow.lit").count() for frame in (first, second)] == [0, 1]


def test_names_stay_text_on_every_step(visit):
    names = [*AWKWARD, "下雨"]
    for trace in awkward_traces(names):
        frame = visit('<meta charset="utf-8">' + trace._repr_html_()).frames[1]
        frame.evaluate("steps.forEach((_, i) => show(i))")
        assert frame.locator("b").count() == 0 and frame.locator("script").count() == 1
        for part in "#steps", "#figures":
            text = frame.text_content(part)
            assert all(name in text for name in names)


def compiled(folder, source, engine="pdflatex"):
    """Return the text of the PDF, having checked that nothing was too wide or too tall for its page."""
    (folder / "trace.tex").write_text(source, "utf-8")
    command = [needs_program(engine), "-interaction=nonstopmode", "-halt-on-error", "trace.tex"]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert run.returncode == 0, run.stdout[-2000:]
    assert re.findall(r"Overfull.*|Missing character.*", (folder / "trace.log").read_text("utf-8", "replace")) == []
    return subprocess.check_output([needs_program("pdftotext"), "trace.pdf", "-"], cwd=folder).decode()


def test_a_standalone_document_compiles(tmp_path):
    trace = fg.infer(fg.examples.misconception(), trace=True).trace
    text = compiled(tmp_path, trace.to_latex(standalone=True))
    assert all(number in text for number in ["5000500", "1300130", "7201840"])
    assert "C1: A, B, D" in text  # a label in the picture of the tree
    assert "tikzpicture" not in trace.to_latex(pictures=False)


def test_fragments_with_awkward_names_compile_together(tmp_path):
    fragments = [trace.to_latex(normalized=True, max_steps=8) for trace in awkward_traces()]
    fragments += [
        fg.Factor([AWKWARD[3]], [0.125, 7]).to_latex(),
        fg.d_separated(fg.examples.asia(), "A", "S").to_latex(),
    ]
    preamble = re.findall("%   (.*)", fragments[0].partition("providecommand")[0])
    lines = [r"\documentclass{article}", *preamble, r"\begin{document}", *fragments, r"\end{document}"]
    text = compiled(tmp_path, "\n".join(lines))
    assert all(name in text for name in [*AWKWARD[:5], "0.125", "collider, neither"])


def test_long_names_and_wide_tables_stay_on_the_page(tmp_path):
    g, names = (fg.FactorGraph(), [f"{letter}_rather_long_name" * (12 if letter == "a" else 1) for letter in "abcdefg"])
    g.add_factor(names, np.random.default_rng(0).random([2] * 7))
    text = compiled(tmp_path, fg.sum_product(g, trace=True).trace.to_latex(standalone=True, full=True))
    assert names[1] in text


def test_chinese_names_compile(tmp_path):
    source = awkward_traces(["下雨", "草地湿", "洒水"])[0].to_latex(standalone=True)
    assert source.startswith("% !TEX program = xelatex")
    assert "草地湿" in compiled(tmp_path, source, "xelatex")
