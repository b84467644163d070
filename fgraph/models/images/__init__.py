"""Markov random fields for images: sites, priors, estimates, and ready-made calls."""
