"""Recordings as users keep them → runs of steps."""
