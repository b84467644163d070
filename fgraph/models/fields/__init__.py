"""Dense and Gaussian random fields."""
