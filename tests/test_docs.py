"""The site builds without a warning, and holds every page and every public name."""

import doctest
import importlib.util
import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import fgraph as fg
from fgraph.core.potentials import Potential

DOCS = Path(__file__).parents[1] / "docs"
PUBLIC = {
    name: getattr(fg, name) for name in dir(fg) if not name.startswith("_") and name not in ("examples", "textbook")
}
PUBLIC |= {f"examples.{name}": getattr(fg.examples, name) for name in fg.examples.__all__}
PUBLIC |= {f"textbook.{name}": getattr(fg.textbook, name) for name in fg.textbook.__all__}


def test_every_public_name_has_a_docstring_with_an_example():
    def is_documented(value):
        text = inspect.cleandoc(value.__doc__ or "")  # its own: an inherited example shows another class
        return not text.startswith(">>>") and doctest.DocTestParser().get_examples(text)

    assert {"infer", "draw", "d_separated"} <= PUBLIC.keys()
    assert [name for name, value in PUBLIC.items() if not is_documented(value)] == []


def test_every_public_method_has_an_example():
    classes = [cls for cls in PUBLIC.values() if inspect.isclass(cls) and not issubclass(cls, Potential)]
    methods = [method for cls in classes for name, method in inspect.getmembers(cls) if not name.startswith("_")]
    ours = [m for m in methods if (inspect.isfunction(m) or inspect.ismethod(m)) and m.__module__.startswith("fgraph")]
    assert len(ours) > 100 and {m.__qualname__ for m in ours if ">>>" not in (inspect.getdoc(m) or "")} == set()


def test_the_site_builds_with_every_page_and_name(tmp_path):
    if missing := [name for name in ("sphinx", "myst_parser", "furo") if not importlib.util.find_spec(name)]:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{missing} not installed: see the docs extra")
    command = [sys.executable, "-m", "sphinx", "--quiet", "--fail-on-warning", str(DOCS), str(tmp_path)]
    build = subprocess.run(command, capture_output=True, text=True)
    assert build.returncode == 0, build.stderr

    index = (tmp_path / "index.html").read_text(encoding="utf-8")
    pages = [page.stem for page in DOCS.glob("*.md") if page.stem != "index"]
    assert [page for page in pages if f'href="{page}.html"' not in index] == []
    assert not re.search(r'<(script|link|img)[^>]+="(https?:)?//', index), "the site needs no network"

    api = (tmp_path / "api.html").read_text(encoding="utf-8")
    names = [*PUBLIC, "Factor.sum_out", "FactorGraph.variables", "CustomFactor.messages"]
    names += ["models.fields.crf_rnn.CRFasRNN"]
    assert [name for name in names if f'id="fgraph.{name}"' not in api] == []
    assert api.count('class="highlight-pycon') >= len(PUBLIC)


def test_the_source_files_that_the_manual_names_exist():
    text = "".join((DOCS / page).read_text(encoding="utf-8") for page in ("textbook.md", "architecture.md"))
    paths = re.findall(r"`([a-z]+/[\w/]+\.py)`", text)
    roots = DOCS.parent, DOCS.parent / "fgraph"
    assert len(paths) > 40 and [path for path in paths if not any((root / path).exists() for root in roots)] == []
