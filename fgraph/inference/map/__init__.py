"""Most probable assignments."""
