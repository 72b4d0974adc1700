"""From a model file back to its estimator."""

import dataclasses
from collections.abc import Callable
from os import PathLike
from pathlib import Path

from sortal import storage
from sortal.encoders.photos import PhotoEncoder, Pixels
from sortal.encoders.pretrained import Pretrained
from sortal.encoders.sentences import SentenceEncoder
from sortal.graph.tree import Tree
from sortal.inputs.categories import Category
from sortal.inputs.items import ArrayReader
from sortal.inputs.projection import Projection, SparseProjection
from sortal.inputs.roles import Column
from sortal.inputs.scaling import ColumnScaling, PixelScaling
from sortal.inputs.tables import Block, TableReader
from sortal.inputs.tfidf import Tfidf
from sortal.kinds.clusterer import Clusterer
from sortal.kinds.images import EdgeComponents, ImageFeatures
from sortal.kinds.imsat import IMSAT
from sortal.kinds.novelty import Novelty
from sortal.nn.networks import Head, ImageEncoder, Perceptron

# Files name these classes and their fields. Renaming one needs a new format and a migration.
ESTIMATORS: dict[str, type[Clusterer | IMSAT]] = {"Clusterer": Clusterer, "IMSAT": IMSAT}
PARTS = [
    ArrayReader,
    Block,
    Category,
    Column,
    ColumnScaling,
    EdgeComponents,
    Head,
    ImageEncoder,
    ImageFeatures,
    Novelty,
    Perceptron,
    PhotoEncoder,
    Pixels,
    PixelScaling,
    Pretrained,
    Projection,
    SentenceEncoder,
    SparseProjection,
    TableReader,
    Tfidf,
    Tree,
]


def load(
    path: str | PathLike[str], *, encoder: str | PathLike[str] | None = None
) -> Clusterer | IMSAT:
    """Read a model that `save` wrote. No code in the file is run.

    `encoder` is a folder that holds the model's pretrained encoder, if that has moved or the hub is
    out of reach. Its weights must be the same.
    """

    def move(source: Pretrained) -> Pretrained:
        return dataclasses.replace(source, name=str(Path(str(encoder)).resolve()), revision=None)

    builders: dict[str, Callable[..., object]] = {part.__name__: part for part in PARTS}
    if encoder is not None:
        builders["Pretrained"] = lambda **fields: move(Pretrained(**fields))
    state = storage.read(path, builders)
    try:
        model = ESTIMATORS[state["estimator"]](**state["arguments"])
        model.__dict__.update(state["fitted"])
    except (KeyError, TypeError) as error:
        raise storage.ModelFileError(
            f"{path} holds a kind of model that this sortal does not know. Try upgrading sortal."
        ) from error
    return model
