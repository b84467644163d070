"""The names that docstring examples may use without importing them."""

import math
import sys

import numpy as np
import pytest

import fgraph as fg


@pytest.fixture(autouse=True)
def _example_names(doctest_namespace, tmp_path_factory):
    doctest_namespace.update(fg=fg, np=np, math=math, folder=tmp_path_factory.getbasetemp())


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")
