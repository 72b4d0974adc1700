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
from sortal._utils.types import Bools, Data, Floats, Ints, Items
from sortal.base import CheckpointLike, Estimator
from sortal.cluster.images import ImageFeatures, shrink
from sortal.cluster.outliers import OutlierDetector
from sortal.neighbors.graph import membership
from sortal.neighbors.search import closest
from sortal.nn.networks import ImageEncoder, LeafClassifier
from sortal.nn.training import as_tensor
from sortal.preprocessing.arrays import hash_rows
from sortal.preprocessing.pca import LSA
from sortal.preprocessing.scaling import as_values
from sortal.semi_supervised.distillation import distil_images, distil_points
from sortal.semi_supervised.propagation import propagate_labels
from sortal.semi_supervised.targets import EncodedLabels, decode_labels, represent_with_labelled

SAME = 1e-4  # points this near are one item, read twice
UNFAMILIAR = 0.5  # the score below which an item is flagged
STEEPNESS = 8  # of the score's fall, around the distance that makes an outlier


class Prediction(NamedTuple):
    """What `FewLabelClassifier.assign` finds for `n` items.

    Attributes
    ----------
    labels : ndarray of shape (n,)
        Each item's class.
    confidence : ndarray of shape (n,)
        The probability of that class.
    unfamiliar : ndarray of bool, shape (n,)
        Whether the item is like no labelled class.
    """

    labels: NDArray[Any]
    confidence: Floats
    unfamiliar: Bools


@dataclass(eq=False, repr=False, kw_only=True)
class FewLabelClassifier(ClassifierMixin, Estimator):
    """Label arrays, tables, texts or photos from a few labelled items among many unlabelled ones.

        items → features → neighbour graph → label propagation → a network that learns them

    Parameters
    ----------
    scale : bool, default=True
        Whether each column gets its own scale. Turn this off when columns share a unit and their
        relative spreads matter, as with map coordinates.
    encoder : str or path-like, default=None
        For texts and photos, a pretrained model's name on the Hugging Face hub, or its folder.
        "tfidf" and "pixels" need no download. None takes the default for the kind of item.
    roles : mapping of str to str, default=None
        For a table, the role of any column that should not be guessed: "number", "category",
        "date", "text", "vector", "caption", "id" or "ignore".
    random_state : int, RandomState or None, default=0
        The seed of the fit. With None, each fit differs.
    device : str, default="auto"
        Where to train: "cpu", "cuda" or "cuda:N". "auto" takes a GPU if there is one.
    verbose : bool, default=False
        Whether to show progress bars.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels that were given, sorted, in the order of `predict_proba`'s columns.
    n_features_in_ : int
        The number of columns that `fit` was given, where the items have columns.
    feature_names_in_ : ndarray of str, shape (n_features_in_,)
        Their names, if `fit` was given a table.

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

    def fit(self, X: Data, y: Any, *, checkpoint: CheckpointLike = None) -> Self:
        """Learn from all of the items, and from the few labels.

        Parameters
        ----------
        X : array, sparse matrix, table, list of str, list of Path, path or Dataset
            All `n` items, labelled or not.
        y : array-like of shape (n,)
            Class names or whole numbers, with −1, None, NaN or "" for an item that has no label.
        checkpoint : str or path-like, default=None
            A file or folder for the fit's state. After a stop, the same call goes on from it.

        Returns
        -------
        self : FewLabelClassifier
            The fitted model.

        Raises
        ------
        InputError
            If the items cannot be read, or `y` has no labels, fractions or the wrong length.
        CheckpointError
            If the checkpoint is damaged, or belongs to a fit with other items or settings.
        DivergenceError
            If a loss becomes infinite or NaN.
        """
        prepared = self.read(X, fitting=True)
        targets = EncodedLabels.of(y, prepared)
        trainer = self._trainer(checkpoint, prepared.items, targets.codes)
        rows = np.flatnonzero(targets.codes >= 0)
        codes = targets.codes[rows]
        _, items, learned = represent_with_labelled(prepared, rows, self.scale, trainer)
        features, points, residual, graph = learned
        self._adopt(prepared)
        self.classes_, self.features_ = targets.classes, features
        self._store_labelled(items[: len(codes)], points, codes, prepared.kept[rows])
        self.outlier_detector_ = OutlierDetector.fit(points, residual, trainer.rng)
        soft_labels = propagate_labels(points, graph, codes, trainer.rng)
        if isinstance(features, ImageFeatures):
            self.network_ = distil_images(items, features, soft_labels, len(codes), trainer)
        else:
            self.network_ = distil_points(
                points, graph.edge_length, soft_labels, len(codes), trainer
            )
        return self

    def predict(self, X: Data) -> NDArray[Any]:
        """Find each item's class. An item that was labelled gets the label that it was given.

        Parameters
        ----------
        X : array, sparse matrix, table, list of str, list of Path, path or Dataset
            `n` items of the kind that the model was fitted on.

        Returns
        -------
        labels : ndarray of shape (n,)
            Each one of `classes_`. A file that could not be read gets −1 or None.

        Raises
        ------
        InputError
            If the items are not of the kind that the model was fitted on.
        """
        return self.assign(X).labels

    def predict_proba(self, X: Data) -> Floats:
        """Estimate each item's probability of each class, supposing that it is of one of them.

        Parameters
        ----------
        X : array, sparse matrix, table, list of str, list of Path, path or Dataset
            `n` items of the kind that the model was fitted on.

        Returns
        -------
        probabilities : ndarray of shape (n, n_classes)
            In the order of `classes_`. A file that could not be read gets NaN.

        Raises
        ------
        InputError
            If the items are not of the kind that the model was fitted on.
        """
        return self._answer(X, lambda chunk: self._score_items(chunk)[0])

    def score_samples(self, X: Data) -> Floats:
        """Measure how like a labelled class each item is.

        Parameters
        ----------
        X : array, sparse matrix, table, list of str, list of Path, path or Dataset
            `n` items of the kind that the model was fitted on.

        Returns
        -------
        scores : ndarray of shape (n,)
            From 0 to 1. An item below ½ is unfamiliar.

        Raises
        ------
        InputError
            If the items are not of the kind that the model was fitted on.
        """
        return self._answer(X, lambda chunk: self._score_items(chunk)[1])

    def assign(self, X: Data) -> Prediction:
        """Find classes, confidences and unfamiliar items, all in one pass.

        Parameters
        ----------
        X : array, sparse matrix, table, list of str, list of Path, path or Dataset
            `n` items of the kind that the model was fitted on.

        Returns
        -------
        prediction : Prediction
            A named tuple of three arrays of shape `(n,)`: the `labels`, their `confidence`, and
            whether each item is `unfamiliar`, that is, like no labelled class.

        Raises
        ------
        InputError
            If the items are not of the kind that the model was fitted on.
        """

        def answer(chunk: Items) -> tuple[Ints, Floats, Bools]:
            proba, scores = self._score_items(chunk)
            return proba.argmax(axis=1), proba.max(axis=1), scores < UNFAMILIAR

        codes, confidence, unfamiliar = self._answer(X, answer)
        return Prediction(decode_labels(self.classes_, codes), confidence, unfamiliar)

    def _answer_tensors(self, values: Tensor) -> tuple[Tensor, ...]:
        """Return places in `classes_`, probabilities and flags in a way that ONNX can trace."""
        proba, scores = self._classify(*self._represent(values))
        return proba.argmax(dim=1), proba, scores < UNFAMILIAR

    def _store_labelled(self, labelled: Items, points: Floats, codes: Ints, rows: Ints) -> None:
        """Remember each distinct labelled item's point, and the shares of its labels."""
        _, first, which = np.unique(hash_rows(labelled), return_index=True, return_inverse=True)
        votes = (membership(which).T @ membership(codes)).toarray()
        self.labelled_points_ = points[first]
        self.labelled_proba_ = votes / votes.sum(axis=1, keepdims=True)
        if len(mixed := rows[(self.labelled_proba_.max(axis=1) < 1)[which]]):
            warn(
                f"Equal items have different labels, in rows {listing(mixed)} (counting from 0). "
                "Each gets its commonest label."
            )

    def _score_items(self, items: Items) -> tuple[Floats, Floats]:
        """Return the probabilities and the scores."""
        if isinstance(self.features_, LSA):
            points, residual = map(as_tensor, self.features_(items))
            proba, scores = self._classify(points, points, residual)
        else:
            proba, scores = self._classify(*self._represent(as_values(items)))
        return proba.numpy(), scores.numpy()

    def _represent(self, values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return what the network reads, the points, and the length that those leave out."""
        features: Any = self.features_
        if isinstance(features, ImageFeatures):
            return (small := shrink(features.pixels, values)), *features.of_small(small)
        points, residual = features.apply(values)
        return points, points, residual

    def _classify(self, inputs: Tensor, points: Tensor, residual: Tensor) -> tuple[Tensor, Tensor]:
        logits = self.network_(inputs)
        distance = self.outlier_detector_.apply(points, residual) / self.outlier_detector_.threshold
        scores = logits[:, -1].sigmoid().minimum(1 / (1 + distance.clamp(max=1e4) ** STEEPNESS))
        nearest, gaps = closest(points, as_tensor(self.labelled_points_))
        given = as_tensor(self.labelled_proba_).index_select(0, nearest)
        proba = torch.where(gaps[:, None] < SAME, given, logits[:, :-1].softmax(dim=1))
        return proba, torch.where(gaps < SAME, 1, scores)
