"""Saved models, indexes and checkpoints."""
