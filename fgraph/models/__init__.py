"""Families of models, each of which converts to a factor graph."""
