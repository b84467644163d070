"""Mean field in fully connected CRFs, and the Gaussian filters that it needs."""
