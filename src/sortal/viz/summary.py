"""A model's clusters at each level of its tree, with their names and examples."""

import colorsys
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from sortal._utils.settings import standard_settings
from sortal._utils.types import Data, Floats, Ints
from sortal.cluster.clusterer import Clusterer, ItemScores
from sortal.cluster.head import leaf_probabilities
from sortal.cluster.tree import cut_merges
from sortal.exceptions import InputError
from sortal.nn.training import Trainer
from sortal.preprocessing.arrays import distinct_rows
from sortal.preprocessing.columns import Column
from sortal.viz.display import DisplayData
from sortal.viz.layout import LANDMARKS, lay_out
from sortal.viz.traits import Trait, Traits, name_from

MAX_SHOWN = 1_000_000  # items; of more, about N_SHOWN are drawn, and FROM_A_LEAF of any small leaf
N_SHOWN, FROM_A_LEAF = 200_000, 50
N_MOST_UNUSUAL = 500  # items that are always among those
SAMPLE = 20_000  # items that names and examples come from
LEVELS = [2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 25, 32, 40, 50, 64, 80, 100, 128, 160, 200, 250]
TYPICAL, BORDERLINE = 8, 4
PALETTE = "3b7dd8 ee8a2b 2fa36b d9485f 8f63d2 1fb0c4 c7a919 e070b8 96623c 7fae2e 4a4fb5 8793a3"


@dataclass(frozen=True)
class TreeNode:
    """A node of the tree, which is a cluster at one or more levels. Rows count shown items."""

    number: int
    name: str  # empty if nothing sets it apart
    traits: list[Trait]
    typical: Ints
    borderline: Ints
    runners_up: Ints  # for each borderline row, the likeliest leaf outside this node


@dataclass(frozen=True)
class Level:
    """A cut of the tree. All but `columns` have an entry for each cluster."""

    columns: Ints  # each leaf's cluster, as a place in the other fields; −1 for an unused leaf
    ids: Ints
    stability: Floats
    colours: list[str]
    nodes: list[TreeNode]

    @property
    def names(self) -> list[str]:
        return [b.name or f"Cluster {id}" for id, b in zip(self.ids, self.nodes, strict=True)]


class ClusterSummary:
    """What a model makes of some items. Each part is worked out when first asked for.

    `all` scores the items that could be read, and `scores` the `rows` of those that are shown.
    """

    def __init__(self, model: Clusterer, X: Data, show: Any = None) -> None:
        if not isinstance(model, Clusterer):
            raise InputError(f"This needs a Clusterer, not {type(model).__name__}.")
        self.model = model
        self.prepared = model.read(X)
        self._trainer = Trainer(model.random_state, "cpu", model.verbose, alone=True)
        kept, items = self.prepared.kept, self.prepared.items
        self.all = self.scores = model.survey(self.prepared, embeds=len(kept) <= MAX_SHOWN)
        if self.prepared.skipped:
            self.all = self.scores = ItemScores._make(part[kept] for part in self.all)
        self.rows = np.arange(len(kept))
        if len(kept) > MAX_SHOWN:
            probabilities = np.maximum(
                N_SHOWN / len(kept), FROM_A_LEAF / np.bincount(self.all.leaves).clip(min=1)
            )
            self.rows = np.flatnonzero(
                self._trainer.rng.random(len(kept)) < probabilities[self.all.leaves]
            )
            most_unusual = self.all.distance.argpartition(-N_MOST_UNUSUAL)[-N_MOST_UNUSUAL:]
            self.rows = np.union1d(self.rows, most_unusual)
            self.scores = model.survey(replace(self.prepared, items=items[self.rows], skipped={}))
        self.display = DisplayData.of(self.prepared, show, self.rows)
        self._priority = self._draw_priorities()
        self._sample = np.sort(self._priority.argsort()[:SAMPLE])
        self._nodes: dict[bytes, TreeNode] = {}

    @cached_property
    def level(self) -> Level:
        """The model's own clusters."""
        return self._level(self.model.n_clusters_)

    @cached_property
    def levels(self) -> list[Level]:
        """A ladder of levels from coarse to fine, with the model's own among them."""
        own, finest = self.level, np.count_nonzero(self.model.leaf_sizes_)
        counts = sorted({len(own.ids), *(count for count in LEVELS if count <= finest)})
        return [own if count == len(own.ids) else self._level(count) for count in counts]

    @cached_property
    def positions(self) -> Floats:
        """Each item's position on the map, within the unit square."""
        rows = self._sample[self._priority[self._sample].argsort()]
        rows = rows[distinct_rows(self.scores.embedding[rows])[0]]
        embedding, leaves, clusters = (
            self.scores.embedding,
            self.scores.leaves,
            self.scores.clusters,
        )
        return lay_out(embedding, leaves, clusters, rows[:LANDMARKS], self._trainer)

    def table(self) -> pl.DataFrame:
        """Return a row for each of the model's clusters, largest first."""
        level, n = self.level, len(self.level.ids)
        columns = level.columns[self.all.leaves]
        sizes = np.bincount(columns, minlength=n)
        return pl.DataFrame(
            {
                "cluster": level.ids,
                "size": sizes,
                "share": sizes / sizes.sum(),
                "stability": level.stability,
                "confidence": np.bincount(columns, self.all.confidence, n) / sizes.clip(min=1),
                "outliers": np.bincount(columns[self.all.outlier], minlength=n),
                "name": level.names,
            }
        ).sort("size", "cluster", descending=[True, False])

    def _draw_priorities(self) -> Floats:
        """Random priorities for a stratified sample: the lowest hold every leaf, in proportion."""
        leaves = self.scores.leaves
        rank = _rank_within(leaves, self._trainer.rng.random(len(leaves)))
        return rank / np.bincount(leaves)[leaves]

    def _level(self, n_clusters: int) -> Level:
        model, used = self.model, self.model.leaf_sizes_ > 0
        columns, stability = model.tree_.cut(n_clusters, model.leaf_sizes_)
        ids = model.clusters_ if n_clusters == model.n_clusters_ else np.arange(n_clusters)
        lines = np.zeros(n_clusters, np.int64)  # at a split, one side keeps the line and its colour
        lines[columns[used]] = cut_merges(model.tree_.merges, n_clusters, used)
        nodes: list[TreeNode] = []
        for column in range(n_clusters):
            leaves = np.flatnonzero(columns == column)
            if (key := leaves.tobytes()) not in self._nodes:
                self._nodes[key] = self._node(leaves)
            nodes.append(self._nodes[key])
        return Level(columns, ids, stability, [colour(line) for line in lines.tolist()], nodes)

    def _node(self, leaves: Ints) -> TreeNode:
        rows, probabilities, order = self._candidates
        is_own = np.isin(np.arange(probabilities.shape[1]), leaves)
        members = np.flatnonzero(is_own[self.scores.leaves[rows]])
        own = np.einsum("nl,l->n", probabilities[members], is_own.astype(np.float32))
        typical = (order[members] / (own**4 + 1e-9)).argsort()[:TYPICAL]
        borderline = own.argsort()[:BORDERLINE]
        borderline = members[
            borderline[(own[borderline] < 0.9) & ~np.isin(borderline, typical[:3])]
        ]
        runners_up = (probabilities[borderline] * (~is_own & (self.model.leaf_sizes_ > 0))).argmax(
            axis=1
        )
        traits = self._traits.of(leaves)
        typical = members[typical][~np.isin(members[typical], borderline)]
        return TreeNode(
            len(self._nodes), name_from(traits), traits, rows[typical], rows[borderline], runners_up
        )

    @cached_property
    def _candidates(self) -> tuple[Ints, Floats, Floats]:
        """Distinct rows that may be examples, their probability of each leaf, and their rank.

        The ranking takes the leaves in turn, each from its centre outwards, so examples differ.
        """
        rows = self._sample[distinct_rows(self.scores.embedding[self._sample])[0]]
        embedding, leaves = self.scores.embedding[rows], self.scores.leaves[rows]
        sums = np.zeros((leaves.max() + 1, embedding.shape[1]))
        np.add.at(sums, leaves, embedding)
        sizes = np.bincount(leaves)[leaves]
        distances = np.linalg.norm(embedding - sums[leaves] / sizes[:, None], axis=1)
        turns = (1 + _rank_within(leaves, distances)) / sizes * (1 + 99 * self.scores.outlier[rows])
        return rows, leaf_probabilities(self.model.head_, embedding), turns

    @cached_property
    def _traits(self) -> Traits:
        table, columns = self.display.table, self.display.columns
        if names := self.display.file_names():
            stems = pl.Series("file", names).str.extract(r"([^/]*?)(\.\w+)?$")
            table, columns = stems.to_frame(), [Column("file", "text")]
        leaves = self.scores.leaves[self._sample]
        sample = table[self._sample] if columns else table
        return Traits.count(sample, columns, leaves, self.model.tree_.n_leaves)


@standard_settings
def describe(model: Clusterer, X: Data, *, show: Any = None) -> pl.DataFrame:
    """Describe and name each cluster, by the words or columns that set it apart.

    Parameters
    ----------
    model : Clusterer
        A fitted model.
    X : array, sparse matrix, table, list of str, list of Path, path or Dataset
        The items, of the kind that the model was fitted on.
    show : table, list of str, list of Path or array of images, default=None
        If `X` is an embedding, what lies behind each item. Names and examples come from it.

    Returns
    -------
    clusters : polars.DataFrame of shape (n_clusters, 7)
        `cluster`, `size`, `share`, `stability`, mean `confidence`, number of `outliers` and `name`,
        largest cluster first.

    Raises
    ------
    InputError
        If the model is not a Clusterer, or `X` or `show` does not suit it.

    Examples
    --------
    >>> import sortal
    >>> X = [[0.0, 0.1], [0.2, 0.0], [0.1, 0.1], [5.0, 5.1], [5.2, 5.0]]
    >>> model = sortal.Clusterer(2).fit(X)
    >>> sortal.describe(model, X)["size"].to_list()
    [3, 2]
    """
    return ClusterSummary(model, X, show).table()


def _rank_within(groups: Ints, keys: Floats) -> Ints:
    order = np.lexsort((keys, groups))
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return ranks


def colour(number: int) -> str:
    """A dozen chosen colours, and then steps of the golden angle."""
    if number < len(chosen := PALETTE.split()):
        return f"#{chosen[number]}"
    rgb = colorsys.hls_to_rgb(number * 0.382 % 1, (0.42, 0.54, 0.64)[number % 3], 0.6)
    return "#" + bytes(round(255 * part) for part in rgb).hex()
