"""Gibbs sampling and importance sampling."""
