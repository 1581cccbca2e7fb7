"""Batched image operations, each with a fresh draw for every image."""
