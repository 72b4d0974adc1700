"""Texts and photos → vectors, by pretrained networks."""
