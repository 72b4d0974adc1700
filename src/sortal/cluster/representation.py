"""The first two stages of the default recipe, on which the few-label estimators also stand."""

from collections.abc import Callable
from typing import NamedTuple

from sortal._utils.types import Floats, Items
from sortal.base import map_chunks
from sortal.cluster.images import learn_images
from sortal.neighbors.graph import Graph, build_graph
from sortal.nn.training import Trainer
from sortal.preprocessing.pca import fit_projection

COMPONENTS = 64, 128  # the fewest and the most

#: Items → points `(n, d)` of about unit length, and the length `(n,)` that those leave out.
Features = Callable[[Items], tuple[Floats, Floats]]


class Representation(NamedTuple):
    """The features, what they give for the items they were learned from, and those items' graph."""

    features: Features
    points: Floats
    residual: Floats
    graph: Graph


def represent(
    items: Items, per_column: bool, trainer: Trainer, size: int = COMPONENTS[1]
) -> Representation:
    """Learn a network for images, or else `size` principal components, and link neighbours."""
    if items.ndim > 2:
        return Representation(*learn_images(items, trainer))
    features = fit_projection(items, size, trainer.rng, per_column=per_column)
    points, residual = map_chunks(features, items, trainer.verbose)
    return Representation(features, points, residual, build_graph(points, trainer.rng))
