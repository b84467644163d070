"""Markov random fields on grids and other image sites."""
