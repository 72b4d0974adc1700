"""What the commands on an index share: opening it, and reading an input for it."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sortal.bulk.columns import new_items
from sortal.codes.index import Index
from sortal.files.sources import Source
from sortal.inputs.reading import FileReader, as_files
from sortal.loading import load


def open_index(path: Path, encoder: str | None, device: str = "auto") -> Index:
    """Load an index that has a fitted hasher."""
    if not isinstance(index := load(path, encoder=encoder), Index):
        raise ValueError(f"{path} is a model, not an index. Make an index with sortal index.")
    if not hasattr(index.hasher, "reader_"):
        raise ValueError(f"The index in {path} was saved before it had any items. Make a new one.")
    index.hasher.set_params(verbose=sys.stderr.isatty(), device=device)
    return index


def items_for(index: Index, source: Source, id_column: str | None, text: Sequence[str]) -> Any:
    """Return what the index should see of the input."""
    if isinstance(index.hasher.reader_, FileReader) and as_files(source.items) is None:
        raise ValueError("The index holds photos. Give it an image file, or a folder of them.")
    return new_items(source, index.hasher.reader_, id_column, text)
