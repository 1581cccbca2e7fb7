"""The one training loop, and all that surrounds a trainer: hardware, optimiser, logs and files."""
