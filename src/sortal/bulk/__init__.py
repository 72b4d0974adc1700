"""Applying a model to a file of any size: a part at a time, resumably, and on Ray if asked."""
