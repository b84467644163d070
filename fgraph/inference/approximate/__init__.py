"""Approximate marginals and partition functions."""
