"""Markov random fields for images: sites, and the classical priors on them."""
