"""From a model file back to its estimator."""

from os import PathLike

from sortal import storage
from sortal.graph.tree import Tree
from sortal.inputs.projection import Projection, SparseProjection
from sortal.inputs.scaling import ColumnScaling, PixelScaling
from sortal.kinds.clusterer import Clusterer
from sortal.kinds.images import EdgeComponents, ImageFeatures
from sortal.kinds.imsat import IMSAT
from sortal.kinds.novelty import Novelty
from sortal.nn.networks import Head, ImageEncoder, Perceptron

# Files name these classes and their fields. Renaming one needs a new format and a migration.
ESTIMATORS: dict[str, type[Clusterer | IMSAT]] = {"Clusterer": Clusterer, "IMSAT": IMSAT}
PARTS = [
    ColumnScaling,
    EdgeComponents,
    Head,
    ImageEncoder,
    ImageFeatures,
    Novelty,
    Perceptron,
    PixelScaling,
    Projection,
    SparseProjection,
    Tree,
]


def load(path: str | PathLike[str]) -> Clusterer | IMSAT:
    """Read a model that `save` wrote. No code in the file is run."""
    state = storage.read(path, PARTS)
    try:
        model = ESTIMATORS[state["estimator"]](**state["arguments"])
        model.__dict__.update(state["fitted"], item_shape_=tuple(state["fitted"]["item_shape_"]))
    except (KeyError, TypeError) as error:
        raise storage.ModelFileError(
            f"{path} holds a kind of model that this sortal does not know. Try upgrading sortal."
        ) from error
    return model
