"""The tools that sortal is measured against, each at its usual settings."""

import evoc
import numpy as np
from common import timed
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import KNeighborsClassifier
from umap import UMAP


def run_peers(X, k, seed):
    """Yield each peer's name, labels and seconds. One UMAP layout is charged to all who use it."""
    yield "k-means", *timed(KMeans(k, n_init=3, random_state=seed).fit_predict, X)
    # A seed would confine UMAP and EVoC to one core, so they get none.
    layout, layout_seconds = timed(UMAP(n_components=10, min_dist=0).fit_transform, X)
    after_umap = {
        "UMAP + k-means": KMeans(k, n_init=10, random_state=seed),
        "UMAP + GMM": GaussianMixture(k, n_init=3, random_state=seed),
        "UMAP + HDBSCAN": HDBSCAN(max(15, len(X) // 500), min_samples=10, copy=True),
    }
    for name, model in after_umap.items():
        labels, seconds = timed(model.fit_predict, layout.astype(np.float64))
        yield name, fill_noise(labels, layout), layout_seconds + seconds
    labels, seconds = timed(evoc.EVoC().fit_predict, X)
    yield "EVoC", fill_noise(labels, layout), seconds


def fill_noise(labels, layout):
    """Give each point left as noise the label of the nearest point that has one."""
    noise = labels < 0
    if noise.any() and not noise.all():
        nearest = KNeighborsClassifier(1).fit(layout[~noise], labels[~noise])
        labels[noise] = nearest.predict(layout[noise])
    return labels
