"""Growing the tree in three passes, each of which knows what the one before it found."""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from sortal._utils.types import Ints
from sortal.cluster.leaves import Leaves
from sortal.cluster.levels import level_scores, measure_levels
from sortal.cluster.merging import merge
from sortal.cluster.tree import Tree, cut_merges

SOFTNESS = 0.003  # levels whose scores differ by less are about as natural as each other
MARGIN = 0.8  # in log affinity, from the natural level to where merges start to look wrong
ACROSS = 0.5  # what a link between two natural clusters counts for in the last pass
REHOMING_ROUNDS = 3
N_RIVALS = 6
LINK_NOISE = 0.7  # the standard deviation of the logarithm of a rival's link


def grow_tree(leaves: Leaves, rng: np.random.Generator) -> Tree:
    """Merge once to learn the affinity at the natural level, then grow the tree and its rivals."""
    merges, affinities = merge(leaves)
    if len(merges) == 0:
        return Tree(merges, merges[None])
    scores = level_scores(*measure_levels(leaves, merges))[::-1]
    bar = float(softmax(scores / SOFTNESS) @ affinities) + MARGIN
    rivals = []
    for _ in range(N_RIVALS):
        noise = np.triu(rng.normal(0, LINK_NOISE, leaves.links.shape), 1)
        noisy = replace(leaves, links=leaves.links * np.exp(noise + noise.T))
        rivals.append(_grow(noisy, leaves, bar))
    return Tree(_grow(leaves, leaves, bar), np.stack(rivals))


def _grow(leaves: Leaves, judge: Leaves, bar: float) -> Ints:
    """Draft a tree, mend the level that `judge` finds natural, and merge again in its favour."""
    draft, _ = merge(leaves, bar)
    n_clusters = int(level_scores(*measure_levels(judge, draft)).argmax()) + 2
    homes = rehome(leaves, cut_merges(draft, n_clusters, np.ones(len(leaves.links), bool)))
    links = leaves.links * np.where(homes[:, None] == homes, 1, ACROSS)
    return merge(replace(leaves, links=links), bar)[0]


def rehome(leaves: Leaves, clusters: Ints) -> Ints:
    """Move each leaf to the cluster that it is most densely linked with, unless it stands alone.

    Greedy merging cannot undo a step, so two stray leaves that met early drag each other about.
    """
    homes, volumes = clusters.copy(), leaves.totals[:, 0]
    for leaf in np.tile(volumes.argsort(), REHOMING_ROUNDS):
        others = np.arange(len(homes)) != leaf
        links = np.bincount(homes, leaves.links[leaf] * others)
        sizes = np.bincount(homes, volumes * others)
        if sizes[homes[leaf]] and links.any():
            homes[leaf] = (links / sizes).argmax()
    return homes
