"""Exact marginals, partition functions and samples."""
