"""Variables, factors, factor graphs, evidence, results and errors."""
