"""Log-linear models on any factor graph, CRFs of any shape, and ready-made ones for images."""
