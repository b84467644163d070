"""The names that docstring examples may use without importing them, and what to do without PyTorch."""

import importlib.util
import math
import os
import sys

import numpy as np
import pytest

import fgraph as fg

HAS_TORCH = importlib.util.find_spec("torch") is not None
collect_ignore = [] if HAS_TORCH else ["fgraph/models/fields/crf_rnn.py"]
collect_ignore.append("docs/neighbours.md")  # its imports are slow, so tests/io/test_neighbours.py runs it


def pytest_configure():
    if os.environ.get("FGRAPH_REQUIRE_TORCH") and not HAS_TORCH:
        raise pytest.UsageError("FGRAPH_REQUIRE_TORCH is set, but torch is not installed")


@pytest.fixture(autouse=True)
def _example_names(doctest_namespace, tmp_path_factory):
    doctest_namespace.update(fg=fg, np=np, math=math, folder=tmp_path_factory.getbasetemp())


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")
