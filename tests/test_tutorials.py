"""Every chapter of the course runs as a script, passes its own assertions, and opens as a notebook."""

import importlib
import os
import re
import runpy
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import pytest

FOLDER = Path(__file__).parents[1] / "tutorials"
CHAPTERS = sorted(FOLDER.glob("[0-9]*.py"))
each_chapter = pytest.mark.parametrize("chapter", CHAPTERS, ids=lambda path: path.stem)


def needs(module):
    """Import a module. If it is absent, skip the test, except in CI, where that is a failure."""
    return importlib.import_module(module) if os.environ.get("CI") else pytest.importorskip(module)


@each_chapter
def test_runs_shows_its_pictures_and_writes_no_file(chapter, tmp_path, monkeypatch):
    if "\nimport torch\n" in chapter.read_text(encoding="utf-8"):
        pytest.importorskip("torch")
    shown = []

    def show():
        for number in plt.get_fignums():
            plt.figure(number).draw_without_rendering()
            shown.append(number)
        plt.close("all")

    matplotlib.use("agg")
    monkeypatch.setattr(plt, "show", show)
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(chapter), run_name="__main__")
    assert shown, "a chapter has pictures"
    assert not plt.get_fignums(), "every picture is followed by plt.show()"
    assert not list(tmp_path.iterdir())


@each_chapter
def test_opens_as_a_notebook(chapter):
    jupytext, nbformat = needs("jupytext"), needs("nbformat")
    notebook = jupytext.read(chapter)
    nbformat.validate(nbformat.reads(jupytext.writes(notebook, "ipynb"), as_version=4))
    prose = [cell.source for cell in notebook.cells if cell.cell_type == "markdown"]
    assert notebook.cells[0].source.startswith(f"# {int(chapter.name[:2])}. ")
    assert any("## Exercises" in text for text in prose)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            compile(cell.source, chapter.name, "exec")


def test_the_contents_list_every_chapter():
    listed = set(re.findall(r"\]\((\d\w+\.py)\)", (FOLDER / "README.md").read_text(encoding="utf-8")))
    assert listed == {chapter.name for chapter in CHAPTERS}
