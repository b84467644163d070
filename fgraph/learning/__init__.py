"""Data, objectives and trainers. A trainer sees an objective, and never a model class."""

from ..core.rows import Dataset

__all__ = ["Dataset"]
