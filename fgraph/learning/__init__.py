"""Data, objectives and trainers. A trainer sees an objective, and never a model class."""
