"""What the commands on an index share: opening it, and reading an input for it."""

import sys
from pathlib import Path

from sortal.exceptions import InputError
from sortal.loading import load
from sortal.search.index import Index


def open_index(path: Path, encoder: str | None, device: str = "auto") -> Index:
    """Load an index that has a fitted hasher."""
    if not isinstance(index := load(path, encoder=encoder), Index):
        raise InputError(f"{path} is a model, not an index. Make an index with sortal index.")
    if not hasattr(index.hasher, "reader_"):
        raise InputError(f"The index in {path} was saved before it had any items. Make a new one.")
    index.hasher.set_params(verbose=sys.stderr.isatty(), device=device)
    return index
