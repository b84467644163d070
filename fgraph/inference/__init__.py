"""The algorithms. Each takes (model, evidence=None, *, options) and never changes the model."""
