"""Semi-supervised domain generalization from parts that combine by config."""

__version__ = "0.1.0"
