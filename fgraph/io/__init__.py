"""Model files: one module for each format."""

from .conll import read_conll, read_template
from .files import write

__all__ = ["read_conll", "read_template", "write"]
