"""What makes two items the same: a module for each type of item.

Codes and embeddings are made to overlook small differences. Two questions that mean the same lie
closer than a question and its copy with a typo, so texts and photos are judged by their surface.
"""

from sortal.preprocessing.pca import LSA
from sortal.search.duplicates import images, sparse, texts, vectors
from sortal.search.duplicates.groups import Comparator
from sortal.search.hasher import Hasher


def comparator_for(hasher: Hasher) -> Comparator:
    """Return the module for the items that this hasher takes."""
    if isinstance(hasher.features_, LSA):
        return sparse
    if hasher.reader_.kind == "images":
        return images
    return texts if hasher.reader_.names("text") else vectors
