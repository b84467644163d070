"""Markov chains, hidden Markov models and linear-chain CRFs."""
