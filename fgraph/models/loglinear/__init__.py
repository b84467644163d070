"""Log-linear models on any factor graph."""
