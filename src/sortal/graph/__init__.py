"""Neighbours, and the cluster tree that is built on them."""
