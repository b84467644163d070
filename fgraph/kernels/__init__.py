"""Loops over plain arrays. This is the only folder that knows numba."""
