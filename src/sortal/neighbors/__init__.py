"""Nearest-neighbour search, k-means, and the neighbour graph."""
