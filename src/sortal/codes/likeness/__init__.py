"""What makes two items the same: a module for each type of item.

Codes and embeddings are made to overlook small differences. Two questions that mean the same lie
closer than a question and its copy with a typo, so texts and photos are judged by their surface.
"""

from sortal.codes.duplicates import Likeness
from sortal.codes.hasher import Hasher
from sortal.codes.likeness import photos, sparse_rows, texts, vectors
from sortal.inputs.projection import SparseProjection
from sortal.inputs.reading import FileReader
from sortal.inputs.tables import TableReader


def likeness_for(hasher: Hasher) -> Likeness:
    """Return the module for the items that this hasher takes."""
    reader = hasher.reader_
    if isinstance(hasher.features_, SparseProjection):
        return sparse_rows
    if isinstance(reader, FileReader):
        return photos
    return texts if isinstance(reader, TableReader) and reader.names("text") else vectors
