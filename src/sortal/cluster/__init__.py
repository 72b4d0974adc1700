"""Estimators that sort items into clusters."""
