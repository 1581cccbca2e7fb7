"""Studies: rows of overrides, run over targets and seeds, and reported as tables."""
