"""Sparse linear algebra, Gaussian belief propagation and the Kalman recursions."""
