"""A model's clusters at each level of its tree, with their names and examples."""

import colorsys
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from sortal._utils.types import Floats, Ints
from sortal.cluster.clusterer import Clusterer, ItemScores
from sortal.cluster.head import leaf_chances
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
N_STRANGEST = 500  # items that are always among those
SAMPLE = 20_000  # items that names and examples come from
LEVELS = [2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 25, 32, 40, 50, 64, 80, 100, 128, 160, 200, 250]
TYPICAL, BORDERLINE = 8, 4
PALETTE = "3b7dd8 ee8a2b 2fa36b d9485f 8f63d2 1fb0c4 c7a919 e070b8 96623c 7fae2e 4a4fb5 8793a3"


@dataclass(frozen=True)
class Branch:
    """A node of the tree, which is a cluster at one or more levels. Rows count shown items."""

    number: int
    name: str  # empty if nothing sets it apart
    traits: list[Trait]
    typical: Ints
    borderline: Ints
    rivals: Ints  # for each borderline row, the likeliest leaf outside this branch


@dataclass(frozen=True)
class Level:
    """A cut of the tree. All but `columns` have an entry for each cluster."""

    columns: Ints  # each leaf's cluster, as a place in the other fields; −1 for an unused leaf
    ids: Ints
    stability: Floats
    colours: list[str]
    branches: list[Branch]

    @property
    def names(self) -> list[str]:
        return [b.name or f"Cluster {id}" for id, b in zip(self.ids, self.branches, strict=True)]


class ClusterSummary:
    """What a model makes of some items. Each part is worked out when first asked for.

    `all` surveys the items that could be read, and `scores` the `rows` of those that are shown.
    """

    def __init__(self, model: Clusterer, X: Any, show: Any = None) -> None:
        if not isinstance(model, Clusterer):
            raise InputError(f"This needs a Clusterer, not {type(model).__name__}.")
        self.model = model
        self.prepared = model.read(X)
        self._trainer = Trainer(model.random_state, "cpu", model.verbose, alone=True)
        kept, items = self.prepared.kept, self.prepared.items
        self.all = self.scores = model._score_items(self.prepared, embeds=len(kept) <= MAX_SHOWN)
        if self.prepared.skipped:
            self.all = self.scores = ItemScores._make(part[kept] for part in self.all)
        self.rows = np.arange(len(kept))
        if len(kept) > MAX_SHOWN:
            chances = np.maximum(
                N_SHOWN / len(kept), FROM_A_LEAF / np.bincount(self.all.leaves).clip(min=1)
            )
            self.rows = np.flatnonzero(
                self._trainer.rng.random(len(kept)) < chances[self.all.leaves]
            )
            strangest = self.all.distance.argpartition(-N_STRANGEST)[-N_STRANGEST:]
            self.rows = np.union1d(self.rows, strangest)
            self.scores = model._score_items(
                replace(self.prepared, items=items[self.rows], skipped={})
            )
        self.display = DisplayData.of(self.prepared, show, self.rows)
        self._ticket = self._draw_tickets()
        self._sample = np.sort(self._ticket.argsort()[:SAMPLE])
        self._branches: dict[bytes, Branch] = {}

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
    def places(self) -> Floats:
        """Each item's place on the map, within the unit square."""
        rows = self._sample[self._ticket[self._sample].argsort()]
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

    def _draw_tickets(self) -> Floats:
        """Random numbers whose least few hold each leaf in proportion, and no leaf not at all."""
        leaves = self.scores.leaves
        rank = _rank_within(leaves, self._trainer.rng.random(len(leaves)))
        return rank / np.bincount(leaves)[leaves]

    def _level(self, n_clusters: int) -> Level:
        model, used = self.model, self.model.leaf_sizes_ > 0
        columns, stability = model.tree_.cut(n_clusters, model.leaf_sizes_)
        ids = model.clusters_ if n_clusters == model.n_clusters_ else np.arange(n_clusters)
        lines = np.zeros(n_clusters, np.int64)  # at a split, one side keeps the line and its colour
        lines[columns[used]] = cut_merges(model.tree_.merges, n_clusters, used)
        branches: list[Branch] = []
        for column in range(n_clusters):
            leaves = np.flatnonzero(columns == column)
            if (key := leaves.tobytes()) not in self._branches:
                self._branches[key] = self._branch(leaves)
            branches.append(self._branches[key])
        return Level(columns, ids, stability, [colour(line) for line in lines.tolist()], branches)

    def _branch(self, leaves: Ints) -> Branch:
        rows, chances, centrality = self._candidates
        is_own = np.isin(np.arange(chances.shape[1]), leaves)
        members = np.flatnonzero(is_own[self.scores.leaves[rows]])
        own = np.einsum("nl,l->n", chances[members], is_own.astype(np.float32))
        typical = (centrality[members] / (own**4 + 1e-9)).argsort()[:TYPICAL]
        doubtful = own.argsort()[:BORDERLINE]
        doubtful = members[doubtful[(own[doubtful] < 0.9) & ~np.isin(doubtful, typical[:3])]]
        rivals = (chances[doubtful] * (~is_own & (self.model.leaf_sizes_ > 0))).argmax(axis=1)
        traits = self._traits.of(leaves)
        typical = members[typical][~np.isin(members[typical], doubtful)]
        return Branch(
            len(self._branches), name_from(traits), traits, rows[typical], rows[doubtful], rivals
        )

    @cached_property
    def _candidates(self) -> tuple[Ints, Floats, Floats]:
        """Distinct rows that may be examples, their chances of each leaf, and their turn.

        Turns go round the leaves by size, each from its middle outwards, so examples differ.
        """
        rows = self._sample[distinct_rows(self.scores.embedding[self._sample])[0]]
        embedding, leaves = self.scores.embedding[rows], self.scores.leaves[rows]
        sums = np.zeros((leaves.max() + 1, embedding.shape[1]))
        np.add.at(sums, leaves, embedding)
        sizes = np.bincount(leaves)[leaves]
        distances = np.linalg.norm(embedding - sums[leaves] / sizes[:, None], axis=1)
        turns = (1 + _rank_within(leaves, distances)) / sizes * (1 + 99 * self.scores.outlier[rows])
        return rows, leaf_chances(self.model.head_, embedding), turns

    @cached_property
    def _traits(self) -> Traits:
        table, columns = self.display.table, self.display.columns
        if names := self.display.file_names():
            stems = pl.Series("file", names).str.extract(r"([^/]*?)(\.\w+)?$")
            table, columns = stems.to_frame(), [Column("file", "text")]
        leaves = self.scores.leaves[self._sample]
        sample = table[self._sample] if columns else table
        return Traits.count(sample, columns, leaves, self.model.tree_.n_leaves)


def describe(model: Clusterer, X: Any, *, show: Any = None) -> pl.DataFrame:
    """Return each cluster's size, share, stability, confidence, outliers and name, largest first.

    Names come from the words or columns that set a cluster apart. If `X` is an embedding, `show`
    can give the texts or the table behind it.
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
