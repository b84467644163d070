"""The names that docstring examples may use without importing them."""

import math

import numpy as np
import pytest

import fgraph as fg


@pytest.fixture(autouse=True)
def _example_names(doctest_namespace):
    doctest_namespace.update(fg=fg, np=np, math=math)
