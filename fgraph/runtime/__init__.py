"""Compiling, vector types, threads, jobs, time budgets, progress and memory. The only folder that imports numba."""
