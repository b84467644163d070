"""Inference on chains, over plain arrays. The sequence models supply the scores and the names."""
