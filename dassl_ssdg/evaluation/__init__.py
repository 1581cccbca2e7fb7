"""Scores of a network, of its pseudo-labels, and under simulated shifts. All are percentages."""
