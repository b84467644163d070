"""Model files: one module for each format."""

from .conll import read_conll, read_template
from .files import write
from .spreadsheet import read_csv, write_csv

__all__ = ["read_conll", "read_csv", "read_template", "write", "write_csv"]
