"""Graph theory: neighbourhoods, elimination orders, clique trees, separation and Markov properties."""
