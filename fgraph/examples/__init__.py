"""Models from the textbooks, ready to use. Binary states are 0 for false and 1 for true."""

from .networks import asia, burglary, misconception, sprinkler, student

__all__ = ["asia", "burglary", "misconception", "sprinkler", "student"]
