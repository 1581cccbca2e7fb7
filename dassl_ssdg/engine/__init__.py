"""The one training loop, and all that surrounds a trainer: assembly, optimiser, logs and files."""
