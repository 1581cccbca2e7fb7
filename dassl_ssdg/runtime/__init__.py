"""Where and how fast a run computes. Nothing here changes a result by more than rounding."""
