"""The default recipe. docs/methods.md explains each stage."""

import copy
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
import torch
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from sortal._utils.chunks import in_chunks
from sortal._utils.messages import warn
from sortal._utils.parameters import EncoderName, Range, check_parameters
from sortal._utils.types import Bools, Data, Floats, Ints, Items
from sortal.base import CheckpointLike, Estimator, map_chunks
from sortal.cluster.head import fit_head, leaf_probabilities
from sortal.cluster.hierarchy import grow_tree
from sortal.cluster.leaves import count_leaves, find_leaves
from sortal.cluster.levels import count_clusters
from sortal.cluster.lineage import find_sources
from sortal.cluster.outliers import OutlierDetector
from sortal.cluster.representation import COMPONENTS, represent
from sortal.cluster.sampling import PART, learning_sample
from sortal.exceptions import InputError
from sortal.nn.training import Trainer, as_tensor
from sortal.preprocessing.arrays import distinct_rows, items_at, require_items

MAX_CLUSTERS = 1000
FEW_VALUES = 20
MANY_COPIES = 10


class Assignment(NamedTuple):
    """Each item's cluster, the probability of that cluster, and whether the item is far out."""

    clusters: Ints
    confidence: Floats
    outlier: Bools


class ItemScores(NamedTuple):
    """All that one pass tells about each item: its `Assignment`, and what a report draws on."""

    clusters: Ints
    confidence: Floats
    outlier: Bools
    leaves: Ints
    embedding: Floats
    distance: Floats  # minus `score_samples`


@dataclass(eq=False, repr=False)
class Clusterer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Estimator):
    """Find clusters of any size and shape in arrays, tables, texts or photos.

        items → features → neighbour graph → leaves → tree → a network over the leaves

    Parameters
    ----------
    n_clusters : int, default=None
        The number of clusters, from 1 to 1,000. By default it is found from the data.
    scale : bool, default=True
        Whether each column gets its own scale. Turn this off when columns share a unit and their
        relative spreads matter, as with map coordinates or principal components.
    encoder : str or path, default=None
        For texts and photos, a model's name on the Hugging Face hub or its folder. "tfidf" and
        "pixels" need no download. By default a small pretrained encoder is used.
    roles : dict of str to str, default=None
        For a table, the role of any column that should not be guessed: "number", "category",
        "date", "text", "vector", "caption", "id" or "ignore".
    random_state : int, RandomState or None, default=0
        The seed. With None, each fit differs.
    device : str, default="auto"
        Where networks run: "cpu", "cuda", "cuda:N", or "auto" for a GPU if there is one.
    verbose : bool, default=False
        Whether to show progress.

    Attributes
    ----------
    labels_ : ndarray of int, of shape (n,)
        Each training item's cluster, equal to `predict(X)`.
    n_clusters_ : int
        The number of clusters.
    clusters_ : ndarray of int, of shape (n_clusters_,)
        Their ids, in the order of the next two attributes and of `predict_proba`'s columns. They
        count from 0, largest cluster first, unless `fit` was given a `previous` model.
    proportions_ : ndarray of shape (n_clusters_,)
        Each cluster's share of the training items.
    stability_ : ndarray of shape (n_clusters_,)
        How well each cluster survives noise in the graph, from 0 to 1.
    n_features_in_ : int
        The number of input columns, where the items have columns.
    feature_names_in_ : ndarray of str
        Their names, if the items were a table.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, _ = make_blobs([120, 60], centers=[[0, 0], [20, 20]], random_state=0)
    >>> model = Clusterer().fit(X)
    >>> model.proportions_.round(2), model.predict([[19, 21]])
    (array([0.67, 0.33]), array([1]))
    """

    n_clusters: Annotated[int, Range(1, MAX_CLUSTERS)] | None = None
    _: KW_ONLY
    scale: bool = True
    encoder: EncoderName = None

    def fit(
        self,
        X: Data,
        y: None = None,
        *,
        previous: "Clusterer | None" = None,
        checkpoint: CheckpointLike = None,
    ) -> Self:
        """Learn the clusters. Copies of an item count once, except in `proportions_`.

        Parameters
        ----------
        X : array-like, sparse matrix, table, list of texts or photos, path or Dataset
            The items: vectors `(n, d)`, images `(n, h, w)` or `(n, h, w, c)`, a table, texts or
            photos.
        y : None, default=None
            Ignored. It is there for scikit-learn's pipelines.
        previous : Clusterer, default=None
            An earlier fit to items of this kind. Clusters that continue its clusters keep their
            ids, and others get ids that it never used.
        checkpoint : str or path, default=None
            A file, or a folder of such files, in which the fit keeps its state. After a stop, the
            same call goes on from there.

        Returns
        -------
        Clusterer
            This model, fitted.

        Raises
        ------
        InputError
            If the items cannot be read or are too few, or a parameter is not allowed.
        CheckpointError
            If the checkpoint is damaged, or belongs to another fit.

        Warns
        -----
        sklearn.exceptions.ConvergenceWarning
            If too few items can be told apart to make `n_clusters`.
        """
        if not isinstance(previous, Clusterer | None):
            raise InputError(f"previous must be a Clusterer, not {type(previous).__name__}.")
        previous = copy.copy(previous)  # it may be this very model
        as_before = previous.read(X) if previous else None
        prepared = self.read(X, fitting=True)
        items = prepared.items
        require_items(items, self.n_clusters or 1)
        self._adopt(prepared)
        trainer = self._trainer(checkpoint, items)
        distinct, copies = distinct_rows(items)
        n_clusters = self.n_clusters
        if n_clusters is None and len(distinct) <= FEW_VALUES and np.median(copies) >= MANY_COPIES:
            n_clusters = len(distinct)  # a few values, over and over, are their own kinds

        per_column = self.scale and not prepared.is_scaled
        sample = learning_sample(items, distinct, per_column, trainer)
        n_clusters = self._learn(items_at(items, sample), per_column, n_clusters, trainer)
        self.leaf_sizes_ = np.ones(self.tree_.n_leaves, dtype=np.int64)  # all are open at first
        parts = [partial(map_chunks, self._leaves, part) for part in in_chunks(items, PART)]
        leaves = trainer.gather(parts, "Labelling items")
        self.leaf_labels_ = prepared.spread(leaves)
        self.leaf_sizes_ = np.bincount(leaves, minlength=self.tree_.n_leaves)
        self._set_level(n_clusters)
        if previous and as_before:
            self._inherit_ids(
                previous, as_before.items[sample], self.leaf_clusters_[leaves[sample]]
            )
        self._label()
        return self

    def predict(self, X: Data) -> Ints:
        """Return each item's cluster.

        Parameters
        ----------
        X : array-like, sparse matrix, table, list of texts or photos, path or Dataset
            `n` items of the kind that the model was fitted on.

        Returns
        -------
        ndarray of int, of shape (n,)
            Ids from `clusters_`. A file that cannot be read gets −1.

        Raises
        ------
        sklearn.exceptions.NotFittedError
            If `fit` has not been called.
        InputError
            If the items differ in kind, shape or columns from those of the fit.
        """
        return self._answer(
            X, lambda block: self.clusters_[self.leaf_clusters_[self._leaves(block)]]
        )

    def predict_proba(self, X: Data) -> Floats:
        """Return each item's probability of each cluster.

        They tell how near a border an item is. `score_samples` tells whether it belongs at all.

        Parameters
        ----------
        X : array-like, sparse matrix, table, list of texts or photos, path or Dataset
            `n` items of the kind that the model was fitted on.

        Returns
        -------
        ndarray of shape (n, n_clusters_)
            Rows that sum to 1, with columns in the order of `clusters_`.

        Raises
        ------
        sklearn.exceptions.NotFittedError
            If `fit` has not been called.
        InputError
            If the items differ in kind, shape or columns from those of the fit.
        """
        return self._answer(X, lambda block: self._descend(self._embed(block))[1])

    def transform(self, X: Data) -> Floats:
        """Return the network's embedding of each item, in which clusters lie apart.

        Parameters
        ----------
        X : array-like, sparse matrix, table, list of texts or photos, path or Dataset
            `n` items of the kind that the model was fitted on.

        Returns
        -------
        ndarray of float32, of shape (n, 32)
            A file that cannot be read gets NaN.

        Raises
        ------
        sklearn.exceptions.NotFittedError
            If `fit` has not been called.
        InputError
            If the items differ in kind, shape or columns from those of the fit.
        """
        return self._answer(X, self._embed)

    def score_samples(self, X: Data) -> Floats:
        """Return how like the training items each item is.

        Parameters
        ----------
        X : array-like, sparse matrix, table, list of texts or photos, path or Dataset
            `n` items of the kind that the model was fitted on.

        Returns
        -------
        ndarray of shape (n,)
            Minus the distance to the nearest prototype. Low is unusual, and 0 is the most.

        Raises
        ------
        sklearn.exceptions.NotFittedError
            If `fit` has not been called.
        InputError
            If the items differ in kind, shape or columns from those of the fit.
        """
        return -self._answer(
            X, lambda block: self.outlier_detector_.distance(*self.features_(block))
        )

    def assign(self, X: Data) -> Assignment:
        """Return clusters, confidences and outlier flags as a named tuple, from one pass.

        Parameters
        ----------
        X : array-like, sparse matrix, table, list of texts or photos, path or Dataset
            `n` items of the kind that the model was fitted on.

        Returns
        -------
        clusters : ndarray of int, of shape (n,)
            What `predict` returns.
        confidence : ndarray of shape (n,)
            The probability of that cluster.
        outlier : ndarray of bool, of shape (n,)
            Whether the item lies far from all the training items.

        Raises
        ------
        sklearn.exceptions.NotFittedError
            If `fit` has not been called.
        InputError
            If the items differ in kind, shape or columns from those of the fit.
        """
        return Assignment(*self.survey(X, embeds=False)[:3])

    def survey(self, X: Data, *, embeds: bool = True) -> ItemScores:
        """Return all that one pass tells about each item, as a named tuple.

        Parameters
        ----------
        X : array-like, sparse matrix, table, list of texts or photos, path or Dataset
            `n` items of the kind that the model was fitted on.
        embeds : bool, default=True
            Whether to return the embedding, which takes most of the memory.

        Returns
        -------
        clusters : ndarray of int, of shape (n,)
            What `predict` returns.
        confidence : ndarray of shape (n,)
            The probability of that cluster.
        outlier : ndarray of bool, of shape (n,)
            Whether the item lies far from all the training items.
        leaves : ndarray of int, of shape (n,)
            The item's leaf in the tree.
        embedding : ndarray of shape (n, 32), or (n, 0) without `embeds`
            What `transform` returns.
        distance : ndarray of shape (n,)
            Minus what `score_samples` returns.

        Raises
        ------
        sklearn.exceptions.NotFittedError
            If `fit` has not been called.
        InputError
            If the items differ in kind, shape or columns from those of the fit.
        """

        def answer(block: Items) -> ItemScores:
            points, residual = self.features_(block)
            embedding = self.head_.embed(as_tensor(points)).numpy()
            leaves, probabilities = self._descend(embedding)
            distance = self.outlier_detector_.distance(points, residual)
            clusters = self.clusters_[self.leaf_clusters_[leaves]]
            outlier = distance > self.outlier_detector_.threshold
            kept = embedding if embeds else embedding[:, :0]
            return ItemScores(clusters, probabilities.max(axis=1), outlier, leaves, kept, distance)

        return ItemScores(*self._answer(X, answer))

    def _answer_tensors(self, values: Tensor) -> tuple[Tensor, ...]:
        """Return clusters, probabilities and outlier flags in a way that ONNX can trace."""
        features: Any = self.features_
        points, residual = features.apply(values)
        by_leaf = self.head_(points).softmax(dim=1)
        own = torch.zeros_like(residual, dtype=torch.int64)
        if self.n_clusters_ > 1:
            sides, ways = map(as_tensor, self.tree_.decision_matrices(self.leaf_clusters_))
            turns = torch.where(by_leaf @ sides.T >= 0, 1.0, -1.0)
            own = (turns @ ways - ways.abs().sum(dim=0)).argmax(dim=1)  # no turn leads away
        outlier = self.outlier_detector_.apply(points, residual) > self.outlier_detector_.threshold
        return (
            as_tensor(self.clusters_).index_select(0, own),
            self._cluster_probabilities(by_leaf, own),
            outlier,
        )

    def cut(self, n_clusters: int) -> Self:
        """Return a fitted copy at another level of the tree. It needs no items and no training.

        Levels nest: each cluster lies wholly inside one cluster of any coarser level.

        Parameters
        ----------
        n_clusters : int
            The number of clusters, from 1 to the number of leaves that hold items.

        Returns
        -------
        Clusterer
            A copy whose ids count from 0, largest cluster first.

        Raises
        ------
        sklearn.exceptions.NotFittedError
            If `fit` has not been called.
        InputError
            If the tree has no such level.
        """
        check_is_fitted(self)
        other = copy.deepcopy(self).set_params(n_clusters=n_clusters)
        check_parameters(other)
        if n_clusters > (finest := np.count_nonzero(self.leaf_sizes_)):
            raise InputError(
                f"This tree has at most {finest} clusters. Fit again with n_clusters={n_clusters}."
            )
        other._set_level(n_clusters)
        other._label()
        return other

    def _learn(
        self, items: Items, per_column: bool, n_clusters: int | None, trainer: Trainer
    ) -> int:
        """Run the stages, and return the number of clusters."""
        rng, size = trainer.rng, int(np.clip(2 * (n_clusters or 0), *COMPONENTS))
        self.features_, points, residual, graph = represent(items, per_column, trainer, size)
        at_least = n_clusters or 2
        leaves = find_leaves(points, graph, count_leaves(len(points), at_least), at_least, rng)
        self.tree_ = grow_tree(leaves, rng)
        self.head_ = fit_head(points, graph, leaves.labels, trainer)
        self.outlier_detector_ = OutlierDetector.fit(points, residual, rng)
        return n_clusters or count_clusters(points, leaves, self.tree_.merges, rng)

    def _set_level(self, n_clusters: int) -> None:
        self.leaf_clusters_, self.stability_ = self.tree_.cut(n_clusters, self.leaf_sizes_)
        self.n_clusters_ = self.next_id_ = len(self.stability_)
        self.clusters_ = np.arange(self.n_clusters_)
        used = self.leaf_sizes_ > 0
        sizes = np.bincount(self.leaf_clusters_[used], self.leaf_sizes_[used])
        self.proportions_ = sizes / sizes.sum()
        if self.n_clusters_ < (self.n_clusters or 0):
            warn(
                f"Made {self.n_clusters_} of the {self.n_clusters} clusters asked for: too few "
                "items can be told apart.",
                ConvergenceWarning,
            )

    def _label(self) -> None:
        self.labels_ = np.where(
            self.leaf_labels_ < 0, -1, self.clusters_[self.leaf_clusters_[self.leaf_labels_]]
        )

    def _inherit_ids(self, previous: "Clusterer", items: Items, labels: Ints) -> None:
        def old_label(points: Floats) -> Ints:
            return previous._descend(previous.head_.embed(as_tensor(points)).numpy())[1].argmax(1)

        points, residual = map_chunks(previous.features_, items, self.verbose)
        sources = find_sources(points, residual, labels, previous.outlier_detector_, old_label)
        is_new = sources < 0
        self.clusters_ = previous.clusters_[sources]
        self.clusters_[is_new] = previous.next_id_ + np.arange(is_new.sum())
        self.next_id_ = previous.next_id_ + int(is_new.sum())

    def _embed(self, items: Items) -> Floats:
        return self.head_.embed(as_tensor(self.features_(items)[0])).numpy()

    def _leaves(self, items: Items) -> Ints:
        probabilities = leaf_probabilities(self.head_, self._embed(items))
        return self.tree_.descend(probabilities, self.leaf_sizes_).astype(np.int16)

    def _descend(self, embedding: Floats) -> tuple[Ints, Floats]:
        """Return each item's leaf, and its probability of each cluster."""
        by_leaf = leaf_probabilities(self.head_, embedding)
        leaves = self.tree_.descend(by_leaf, self.leaf_sizes_)
        return leaves, self._cluster_probabilities(
            as_tensor(by_leaf), as_tensor(self.leaf_clusters_[leaves])
        ).numpy()

    def _cluster_probabilities(self, by_leaf: Tensor, own: Tensor) -> Tensor:
        """Return the probability of each cluster, given those of the leaves and the item's own."""
        columns = torch.arange(self.n_clusters_)
        probabilities = (
            by_leaf @ (as_tensor(self.leaf_clusters_)[:, None] == columns).float() + 1e-12
        )
        # Torn between three clusters, an item can descend to one that is not the likeliest. Such
        # an item keeps its place in the tree, and the two probabilities are drawn level.
        most, likeliest = probabilities.max(dim=1, keepdim=True)
        is_raised = (columns == own[:, None]) & (likeliest != own[:, None])
        probabilities = torch.where(is_raised, 1.001 * most, probabilities)
        return probabilities / probabilities.sum(dim=1, keepdim=True)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        return self.head_.leaves.in_features
