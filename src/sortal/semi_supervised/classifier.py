"""From a few labels to all of them. docs/methods.md explains each stage."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from torch import Tensor

from sortal._utils.messages import listing, warn
from sortal._utils.parameters import EncoderName
from sortal._utils.types import Bools, Floats, Ints, Items
from sortal.base import CheckpointLike, Estimator
from sortal.cluster.images import ImageFeatures, shrink
from sortal.cluster.novelty import OutlierDetector
from sortal.neighbors.graph import membership
from sortal.neighbors.search import closest
from sortal.nn.networks import ImageEncoder, LeafClassifier
from sortal.nn.training import as_tensor
from sortal.preprocessing.arrays import hash_rows
from sortal.preprocessing.pca import LSA
from sortal.preprocessing.scaling import as_values
from sortal.semi_supervised.distillation import teach_images, teach_points
from sortal.semi_supervised.propagation import spread_labels
from sortal.semi_supervised.sampling import represent_around
from sortal.semi_supervised.targets import Given, name_classes

SAME = 1e-4  # points this near are one item, read twice
UNFAMILIAR = 0.5  # the score below which an item is flagged
STEEPNESS = 8  # of the score's fall, around the distance that makes an outlier


class Verdict(NamedTuple):
    """Each item's class, that class's probability, and whether it is like no labelled class."""

    labels: NDArray[Any]
    confidence: Floats
    unfamiliar: Bools


@dataclass(eq=False, repr=False, kw_only=True)
class FewLabelClassifier(ClassifierMixin, Estimator):
    """Label arrays, tables, texts or photos from a few labelled items among many unlabelled ones.

        items → features → neighbour graph → labels spread along it → a network that learns them

    Parameters
    ----------
    scale, roles, encoder, random_state, device, verbose
        As for `Clusterer`.

    Attributes
    ----------
    classes_
        The labels that were given, sorted, in the order of `predict_proba`'s columns.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> X, _ = make_moons(400, shuffle=False, noise=0.05, random_state=0)
    >>> y = ["upper", *[None] * 398, "lower"]
    >>> FewLabelClassifier().fit(X, y).predict([[-1, 0.1], [0, 0.4]]).tolist()
    ['upper', 'lower']
    """

    scale: bool = True
    encoder: EncoderName = None
    network_: LeafClassifier | ImageEncoder = field(init=False)

    def fit(self, X: Any, y: Any, *, checkpoint: CheckpointLike = None) -> Self:
        """Learn from all of `X`, and from the labels in `y`, which has −1 or None elsewhere.

        `checkpoint` is as for `Clusterer`.
        """
        prepared = self.read(X, fitting=True)
        given = Given.of(y, prepared)
        trainer = self._trainer(checkpoint, prepared.items, given.codes)
        rows = np.flatnonzero(given.codes >= 0)
        codes = given.codes[rows]
        _, items, learned = represent_around(prepared, rows, self.scale, trainer)
        features, points, left_out, graph = learned
        self._adopt(prepared)
        self.classes_, self.features_ = given.classes, features
        self._keep(items[: len(codes)], points, codes, prepared.kept[rows])
        self.outlier_detector_ = OutlierDetector.fit(points, left_out, trainer.rng)
        spread = spread_labels(points, graph, codes, trainer.rng)
        if isinstance(features, ImageFeatures):
            self.network_ = teach_images(items, features, spread, len(codes), trainer)
        else:
            self.network_ = teach_points(points, graph.step, spread, len(codes), trainer)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each item's class. An item that was labelled gets the label it was given."""
        return self.assign(X).labels

    def predict_proba(self, X: Any) -> Floats:
        """Return each item's probability of each of `classes_`, if it is of one of them."""
        return self._answer(X, lambda block: self._judge(block)[0])

    def score_samples(self, X: Any) -> Floats:
        """Return how like a labelled class each item is, from 0 to 1. Below ½ is unfamiliar."""
        return self._answer(X, lambda block: self._judge(block)[1])

    def assign(self, X: Any) -> Verdict:
        """Return classes, confidences and flags, all from one pass over the items."""

        def answer(block: Items) -> tuple[Ints, Floats, Bools]:
            chances, scores = self._judge(block)
            return chances.argmax(axis=1), chances.max(axis=1), scores < UNFAMILIAR

        codes, confidence, unfamiliar = self._answer(X, answer)
        return Verdict(name_classes(self.classes_, codes), confidence, unfamiliar)

    def answer_tensors(self, values: Tensor) -> tuple[Tensor, ...]:
        """Return places in `classes_`, probabilities and flags in a way that ONNX can trace."""
        chances, scores = self._weigh(*self._see(values))
        return chances.argmax(dim=1), chances, scores < UNFAMILIAR

    def _keep(self, labelled: Items, points: Floats, codes: Ints, rows: Ints) -> None:
        """Remember each distinct labelled item's point, and the shares of its labels."""
        _, first, which = np.unique(hash_rows(labelled), return_index=True, return_inverse=True)
        votes = (membership(which).T @ membership(codes)).toarray()
        self.anchors_ = points[first]
        self.anchor_chances_ = votes / votes.sum(axis=1, keepdims=True)
        if len(torn := rows[(self.anchor_chances_.max(axis=1) < 1)[which]]):
            warn(
                f"Equal items have different labels, in rows {listing(torn)} (counting from 0). "
                "Each gets its commonest label."
            )

    def _judge(self, items: Items) -> tuple[Floats, Floats]:
        """Return the probabilities and the scores."""
        if isinstance(self.features_, LSA):
            points, left_out = map(as_tensor, self.features_(items))
            chances, scores = self._weigh(points, points, left_out)
        else:
            chances, scores = self._weigh(*self._see(as_values(items)))
        return chances.numpy(), scores.numpy()

    def _see(self, values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return what the network reads, the points, and the length that those leave out."""
        features: Any = self.features_
        if isinstance(features, ImageFeatures):
            return (small := shrink(features.pixels, values)), *features.of_small(small)
        points, left_out = features.apply(values)
        return points, points, left_out

    def _weigh(self, seen: Tensor, points: Tensor, left_out: Tensor) -> tuple[Tensor, Tensor]:
        logits = self.network_(seen)
        distance = self.outlier_detector_.apply(points, left_out) / self.outlier_detector_.threshold
        scores = logits[:, -1].sigmoid().minimum(1 / (1 + distance.clamp(max=1e4) ** STEEPNESS))
        nearest, gaps = closest(points, as_tensor(self.anchors_))
        given = as_tensor(self.anchor_chances_).index_select(0, nearest)
        chances = torch.where(gaps[:, None] < SAME, given, logits[:, :-1].softmax(dim=1))
        return chances, torch.where(gaps < SAME, 1, scores)
