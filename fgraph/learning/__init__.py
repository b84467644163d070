"""Trainers. Each sees an objective, and never a model class."""
